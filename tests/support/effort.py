"""How many examples each generated search tries, and how large the largest inputs are."""

import os

EXAMPLES = int(os.environ.get("CRASP_EXAMPLES", 40))


def sized(usual, full):
    """The full size is for the longer search. Both cross the same thresholds in the code."""
    return full if "CRASP_EXAMPLES" in os.environ else usual
