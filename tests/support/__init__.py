"""What several test files, and the benchmarks, share."""

from pathlib import Path

DATA = Path(__file__).parent.parent / "data"
