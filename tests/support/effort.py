"""How many examples each generated search tries."""

import os

EXAMPLES = int(os.environ.get("CRASP_EXAMPLES", 40))
