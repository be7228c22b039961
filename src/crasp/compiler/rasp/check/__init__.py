"""Checking a RASP model step by step, so that a wrong step cannot hide behind a rare output.

The model runs on some words, and each step's values are compared with the interpreter's. Each step
is then taken on its own, with chosen operands: a table over its whole domain, an operator or a
function over its arguments, and a selector's heads over pairs of key and query.
"""
