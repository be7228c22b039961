"""RASP programs from examples.

`growth.py` enumerates sequences by size, and keeps one for each behaviour on a few examples.
`endings.py` works back from the outputs to a last step over those. `learner.py` runs the result on
all the examples, and starts again with some on which it is wrong.
"""
