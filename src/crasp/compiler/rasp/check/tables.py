"""Checking every entry of a table, by running its neurons on every value of its roots."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from crasp.base.arrays import Flags, Integers
from crasp.circuit.signals import NeuronSum
from crasp.compiler.rasp.builder import Int
from crasp.compiler.rasp.check.samples import Domain, Samples
from crasp.compiler.rasp.values import Square, TableLookup
from crasp.targets.interface import Mismatch

_SPOT_CHECKS = 64


def check_table(table: TableLookup, words: Samples, generator: np.random.Generator) -> None:
    """A square has too many neurons to run on every entry, so it is taken in two parts."""
    domain, square = Domain(words, table.roots, table.made_of), table.square
    right = []
    for samples in domain.samples(_SPOT_CHECKS if square else domain.size, generator):
        places, fits = _places(samples, table.roots)
        right.append((samples.form(table.result.form) == table.entries[places])[fits].all())
    if square:
        for samples in domain.samples(domain.size, generator) if square.is_folded else ():
            places, fits = _places(samples, table.roots)
            row, column = (samples.form(root.form) for root in square.roots)
            _, in_square = _places(samples, square.roots)
            entry = np.ravel_multi_index(places, table.entries.shape)
            found = (row * square.roots[1].size + column == entry) & in_square
            right.append(found[fits].all())
        right.append(_has_entries(table, square, words, generator))
    if not all(right):
        origin = words.builder.signals[table.result.form[-1][0]].origin
        raise Mismatch(f"the model has a wrong entry in a table for {origin}")


def _has_entries(
    table: TableLookup, square: Square, words: Samples, generator: np.random.Generator
) -> bool:
    """A neuron's gate reads the row and its other input the column, so they can be paired."""
    source = words.builder.signals[table.result.form[0][0]].source
    assert isinstance(source, NeuronSum)
    domains = (Domain(words, [root], square.made_of) for root in square.roots)
    (rows,), (columns,) = (x.samples(x.size, generator, x.size) for x in domains)
    found = np.zeros((len(rows), len(columns)), np.float32)
    for neuron, weight in source.neurons:
        active = (switch := rows.form(neuron.gate)) > 0
        found[active] += np.outer(switch[active] * weight, columns.form(neuron.up))
    (row,), in_rows = _places(rows, square.roots[:1])
    (column,), in_columns = _places(columns, square.roots[1:])
    entry = np.add.outer(row * square.roots[1].size, column)
    wanted = np.outer(in_rows, in_columns) & (entry < table.entries.size)
    return bool((found[wanted] == table.entries.flat[entry[wanted]]).all())


def _places(samples: Samples, roots: Sequence[Int]) -> tuple[tuple[Integers, ...], Flags]:
    """Each sample's index along each axis of a table, and whether it is in the table."""
    columns, fits = zip(*map(samples.integers, roots), strict=True)
    return tuple(x - root.low for x, root in zip(columns, roots, strict=True)), np.all(fits, axis=0)
