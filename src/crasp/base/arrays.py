"""Names for NumPy's arrays, sets as bit masks, and Numba. Importing this loads NumPy."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Flags = NDArray[np.bool_]
Integers = NDArray[np.int64]
Matrix = NDArray[np.float32]
Reals = NDArray[np.float64]

# glibc hands freed memory back until it has once freed a large block (M_MMAP_THRESHOLD in
# mallopt(3)). Until then, each piece of a batch faults its pages in anew, at twice the cost.
np.empty(1 << 24, np.uint8)


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function through Numba, which compiles it at its first call. It releases the GIL."""
    import numba

    compiled: Callable[..., Any] = numba.njit(nogil=True, error_model="numpy")(function)
    return compiled


def mask_of(flags: Flags) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def flags_of(mask: int, size: int) -> Flags:
    data = np.frombuffer(mask.to_bytes(size // 8 + 1, "little"), np.uint8)
    return np.unpackbits(data, count=size, bitorder="little").view(bool)


def hashed(rows: Array) -> Array:
    """64 bits for each row, whose bytes are a multiple of 8."""
    limbs = np.ascontiguousarray(rows).view(np.uint64)
    factors = np.cumprod(np.full(limbs.shape[1], 0x9E3779B97F4A7C15, np.uint64))
    factors ^= factors >> np.uint64(29) << np.uint64(1)
    return np.dot(limbs ^ (limbs >> np.uint64(31)), factors)  # type: ignore[no-any-return]
