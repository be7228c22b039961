"""A program as a list of distinct steps, which is what evaluators and analyses walk."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from crasp.base.errors import RaspError
from crasp.base.graphs import postorder, reachable
from crasp.base.outputs import Value
from crasp.base.text import shortened
from crasp.language.names import fresh
from crasp.rasp import forms as f
from crasp.rasp.scalars import OPERATORS

_DESCRIBED, _LISTED = 3, 6  # levels of an expression that a message shows, and a listing
_PREFIXES = {"~": "~", "not": "~", "neg": "-", "pos": "+"}


class Step(NamedTuple):
    """The node says what to do. Its operands are the earlier steps with these indices."""

    node: f.Node
    operands: tuple[int, ...]


class Fault(Exception):
    """A step has no value at this position, for this cause."""

    def __init__(self, position: int | None, cause: Exception, arguments: Iterable[Value] = ()):
        self.position, self.cause, self.arguments = position, cause, tuple(arguments)


class _Sharing:
    """Steps as they are added, and the index of each node's. Equal nodes share one."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.indices: dict[f.Node, int] = {}
        self._known: dict[tuple[object, ...], int] = {}

    def add(self, node: f.Node) -> int:
        operands = tuple(map(self.indices.__getitem__, node.operands))
        details = (_identity(v) for k, v in vars(node).items() if k != "operands")
        index = self._known.setdefault((type(node), operands, *details), len(self.steps))
        if index == len(self.steps):
            self.steps.append(Step(node, operands))
        self.indices[node] = index
        return index


@dataclass(frozen=True)
class Plan:
    """Equal subexpressions share a step, and the last step is the output.

    `lines` has the line of a `.rasp` text that gave each name, counting from 1.
    """

    steps: tuple[Step, ...]
    names: dict[str, int]
    lines: dict[str, int] = field(default_factory=dict, compare=False)

    @staticmethod
    def of(root: f.Node, apart: bool = False) -> Plan:
        """With `apart`, each named sequence is a `Named` step, which only that name's users read.

        The names and the rows are the same either way.
        """
        shared = _Sharing()
        names: dict[str, int] = {}
        lines: dict[str, int] = {}
        keys: dict[f.Node, str] = {}
        for node in postorder(root, lambda node: node.operands):
            if not isinstance(node, f.Named):
                shared.add(node)
                continue
            index = shared.indices[node] = shared.indices[node.operands[0]]
            name = node.name
            if names.get(name, index) != index:
                name = fresh(f"{name} ({len(names) + 1})", names)
            names[name], keys[node] = index, name
            if node.line is not None:
                lines.setdefault(name, node.line)
        plan = Plan(tuple(shared.steps), names, lines)
        return plan._apart(root, keys) if apart else plan

    def _apart(self, root: f.Node, keys: dict[f.Node, str]) -> Plan:
        """Equal sequences of one name are one row, which the first of them defines, or the root."""
        defining: dict[str, f.Node] = {}
        for node, name in keys.items():
            if name not in defining or node is root:
                defining[name] = node
        rows = {node: name for node, name in keys.items() if not self.is_selector(self.names[name])}

        def read(node: f.Node) -> tuple[f.Node, ...]:
            first = defining[rows[node]] if node in rows else node
            return node.operands if first is node or first is root else (first,)

        shared = _Sharing()
        everything: f.Node = f.Named((*defining.values(), root), "")
        *nodes, _ = postorder(everything, read)
        for node in nodes:
            if not isinstance(node, f.Named):
                shared.add(node)
            elif node in rows and defining[rows[node]] is node:
                shared.indices[node] = shared.add(replace(node, name=rows[node]))
            else:
                shared.indices[node] = shared.indices[read(node)[0]]
        return Plan(tuple(shared.steps), {name: shared.indices[x] for name, x in defining.items()})

    def patched(self, rows: Mapping[str, Iterable[Value]]) -> Plan:
        """A plan of names kept apart, with these values in place of those rows' definitions."""
        given = {self.rows[name]: f.Row((), tuple(values)) for name, values in rows.items()}
        needed = set(
            reachable(self.rows.values(), lambda k: () if k in given else self.steps[k].operands)
        )
        # What only those definitions used is left out, as it might have no value.
        unused = f.Constant((), 0)
        steps = (
            Step(given.get(k, node) if k in needed else unused, operands)
            for k, (node, operands) in enumerate(self.steps)
        )
        return Plan(tuple(steps), self.names)

    @cached_property
    def labels(self) -> dict[int, str]:
        """The last name of each step that has one."""
        return {index: name for name, index in self.names.items()}

    @cached_property
    def rows(self) -> dict[str, int]:
        """What a trace shows: the named sequences, and the output."""
        rows = {name: k for name, k in self.names.items() if not self.is_selector(k)}
        if (last := len(self.steps) - 1) not in self.labels:
            rows[fresh("output", rows)] = last
        return dict(sorted(rows.items(), key=lambda row: row[1]))

    @cached_property
    def owners(self) -> dict[int, str]:
        """The first name that each step goes into."""
        owners = {len(self.steps) - 1: "output"}
        for index in reversed(range(len(self.steps))):
            owners[index] = self.labels.get(index) or owners[index]
            owners |= dict.fromkeys(self.steps[index].operands, owners[index])
        return owners

    def listing(self) -> str:
        """A line for each name. It is for reading, and does not parse back."""
        named = sorted({**self.names, **self.rows}.items(), key=lambda item: item[1])
        lines = (f"{name} = {self.describe(index, _LISTED)}" for name, index in named)
        return "".join(shortened(line, 1000) + "\n" for line in lines)

    @cached_property
    def last_uses(self) -> dict[int, int]:
        return {x: index for index, step in enumerate(self.steps) for x in step.operands}

    def is_selector(self, index: int) -> bool:
        return isinstance(self.steps[index].node, f.Select | f.Combine)

    def describe(self, index: int, levels: int = _DESCRIBED) -> str:
        """A step in Python's notation, down to named parts."""
        node, operands = self.steps[index]
        if isinstance(node, f.Named):
            return self._part(operands[0], levels)
        parts = [self._part(operand, levels - 1) for operand in operands]
        listed = ", ".join(parts)
        first, *others = [
            f"({part})" if _is_infix(self.steps[operand]) and " " in part else part
            for operand, part in zip(operands, parts, strict=True)
        ] or [""]
        match node:
            case f.Constant(value=value):
                return "table" if isinstance(value, dict | list) else _shown(value)
            case f.Row(values=values):
                return _shown(list(values[:20]))
            case f.Apply(operator=operator) | f.Combine(operator=operator):
                if operator in _PREFIXES:
                    return _PREFIXES[operator] + first
                infix = _is_infix(self.steps[index])
                return f"{first} {operator} {others[0]}" if infix else f"{operator}({listed})"
            case f.Call(function=function):
                return f"{_called(function)}({listed})"
            case f.Select(test=test) if callable(test):
                return f"select({listed}, {_called(test)})"
            case f.Select(test=test):
                return f"key({parts[0]}) {test} query({parts[1]})"
            case f.Attend(reduction=reduction, default=default):
                rest = parts[1] if _shown(default) == "0" else f"{parts[1]}, {_shown(default)}"
                if reduction == "mean":
                    return f"aggregate({parts[0]}, {rest})"
                return f"{first}.{'value' if reduction == 'sum' else reduction}({rest})"
            case f.Width():
                return f"selector_width({listed})"
        return type(node).__name__.lower()

    def _part(self, index: int, levels: int) -> str:
        if index in self.labels:
            return shortened(self.labels[index])
        return self.describe(index, levels) if levels or not self.steps[index].operands else "…"

    def place(self, index: int) -> str:
        """A step for a message: its expression, and the first name that it goes into."""
        owner, described = self.owners[index], shortened(self.describe(index), 200)
        return f"{described}, in {shortened(owner)}," if owner in self.names else described

    def error(self, index: int, fault: Fault) -> RaspError:
        where = "" if fault.position is None else f" at index {fault.position}"
        shown = [_shown(value) for value in fault.arguments if not isinstance(value, dict | list)]
        given = f", given {' and '.join(shown)}" if shown else ""
        cause = shortened(str(fault.cause) or type(fault.cause).__name__, 400)
        return RaspError(f"{self.place(index)} has no value{where}{given}: {cause}")


def _is_infix(step: Step) -> bool:
    match step.node:
        case f.Apply(operator=operator) | f.Combine(operator=operator):
            return len(step.operands) == 2 and operator not in ("lookup", "round")
    return isinstance(step.node, f.Select) and not callable(step.node.test)


def function_of(node: f.Apply | f.Call) -> Callable[..., Value]:
    return node.function if isinstance(node, f.Call) else OPERATORS[node.operator]


def _identity(value: object) -> Hashable:
    if type(value) in (bool, int, str, Fraction, type(None)):
        return type(value), value
    return value.hex() if type(value) is float else id(value)


def _shown(value: Value) -> str:
    try:
        return shortened(str(value) if isinstance(value, Fraction) else repr(value), 40)
    except ValueError:  # more digits than Python prints
        return "a huge number"


def _called(function: object) -> str:
    name = str(getattr(function, "__name__", type(function).__name__))
    return "function" if name == "<lambda>" else shortened(name)
