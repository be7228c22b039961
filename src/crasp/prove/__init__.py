"""Proving claims about programs for words of every length."""
