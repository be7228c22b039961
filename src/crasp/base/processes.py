"""Running one of crasp's modules in a process of its own, which can be killed."""

import os
import sys


def module_command(module: str) -> tuple[list[str], dict[str, str]]:
    """The command and its environment. It imports what this process would, from any folder."""
    path = os.pathsep.join(map(os.path.abspath, sys.path))
    return [sys.executable, "-P", "-m", module], os.environ | {"PYTHONPATH": path}
