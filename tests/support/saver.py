"""What each of two processes does in the test of saving at the same time."""

import time

import crasp


def save_repeatedly(name, root):
    """Each round starts when the other process has begun it too."""
    model = crasp.compile(crasp.load(name), check=False)
    for number in range(20):
        (root.parent / f"{root.name}-{number}-{name}").touch()
        deadline = time.monotonic() + 30
        while len(list(root.parent.glob(f"{root.name}-{number}-*"))) < 2:
            assert time.monotonic() < deadline
        for _ in range(2):
            model.save(root / str(number))
