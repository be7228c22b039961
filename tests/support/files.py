"""Damaging the files of a saved model."""


def spoil(path, damage):
    """`damage` is "missing", "truncated", or the text to put in the file's place."""
    if damage == "missing":
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[:-20] if damage == "truncated" else damage.encode())
