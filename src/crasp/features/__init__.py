"""Features, which stand between a program of either language and ordinary weights.

A feature is one dimension of the residual stream: a flag that is 0 or 1, or a mean that attention
took. It is only ever nearly right, so each test of one states its margin, from which the target
works out how steep the test must be. It may use `network` and `base`, and knows no language.
"""
