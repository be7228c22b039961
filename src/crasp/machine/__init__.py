"""The counter machine that C-RASP is lowered to, and the interpreter that runs it.

The compiler and the prover start from the same machine. It may use `language` and `base`.
"""
