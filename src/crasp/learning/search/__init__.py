"""The search for one short formula that separates two sets of words. `descent.py` drives it."""
