"""A claim about programs as a transition system, for the prover and for drawing words.

It may use `automata`, `library` and the packages below those.
"""
