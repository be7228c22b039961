"""What all transformers have: tokens, named dimensions, exact lengths and a forward pass.

It may use `base`, and knows no language and no architecture.
"""
