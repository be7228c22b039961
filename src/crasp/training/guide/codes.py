"""How a variable's values stand in its subspace: as points on a sphere, which training moves."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from crasp.base.arrays import Array
from crasp.base.outputs import Value
from crasp.training.problems import ordered
from crasp.training.readouts import TOLERANCE, is_number

_SHARPNESS, _TIGHTNESS = 16, 4  # of the two losses: telling codes apart, and being near one
_REACH = 0.9  # of the first coordinate, for the largest number


def first_codes(
    values: Sequence[Value], size: int, is_measured: bool, generator: np.random.Generator
) -> Array:
    """A row for each value, and a last one for BOS and EOS.

    A measurement is the first coordinate of its code. Other codes start orthogonal if there is
    room. If there is not, numbers start in order along an arc.
    """
    if is_measured:
        numbers = np.array(values, float)
        shares = _REACH * numbers / abs(numbers).max()
        return np.vstack([np.column_stack([shares, np.sqrt(1 - shares**2)]), [0, -1]])
    codes = generator.normal(0, size**-0.5, (len(values) + 1, size))
    if len(values) < size:
        return np.asarray(np.linalg.qr(codes.T)[0].T)
    if all(map(is_number, values)):
        ranks = {value: rank for rank, value in enumerate(ordered(values))}
        angles = np.array([ranks[value] for value in values]) * 1.5 * np.pi / len(values)
        codes[:-1] *= 0.05
        codes[:-1, :2] = np.column_stack([np.cos(angles), np.sin(angles)])
    return codes


def unit(codes: Tensor) -> Tensor:
    return F.normalize(codes, dim=1)


def compared(
    found: Tensor, codes: Tensor, wanted: Tensor, is_measured: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """For what a subspace holds: the loss, where it is misread, and what it should hold."""
    goal = F.embedding(wanted, codes)
    gaps = found - goal
    loss = _TIGHTNESS * gaps.square().sum(-1).mean()
    if is_measured:
        misses = gaps[..., 0].abs()
        return loss + _TIGHTNESS * misses.mean(), misses.detach() > _REACH * TOLERANCE, goal
    scores = found @ (_SHARPNESS * codes.T)
    with torch.no_grad():
        misread = scores.argmax(-1) != wanted
    return loss + F.cross_entropy(scores.flatten(0, 1), wanted.flatten()), misread, goal
