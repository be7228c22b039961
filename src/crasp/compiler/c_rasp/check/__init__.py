"""Checking a C-RASP model step by step, so that a wrong step cannot hide behind a rare output.

The model runs on words that take each comparison through its threshold (`probes.py`), and every
value that it stores is compared with the interpreter's (`steps.py`). Each logic gate is then tried
on its own (`gates.py`).
"""
