"""Smaller programs that are proved equal to a given one. `minimizer.py` tries three ways."""
