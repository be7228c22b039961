"""Compiled models: their weights, the NumPy runtime, and Hugging Face folders."""
