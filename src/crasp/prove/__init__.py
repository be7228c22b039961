"""Proving claims about programs for words of every length. It may use `states` and below."""
