"""Circuits, which stand between a program and its weights.

A circuit's signals are integers, each computed by the embedding, an attention head or an MLP.
It may use `network` and `base`, and knows no language.
"""
