"""A program as a list of distinct steps, which is what evaluators and analyses walk."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from crasp.base.errors import RaspError
from crasp.base.graphs import postorder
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


@dataclass(frozen=True)
class Plan:
    """Equal subexpressions share a step, and the last step is the output."""

    steps: tuple[Step, ...]
    names: dict[str, int]

    @staticmethod
    def of(root: f.Node) -> Plan:
        steps: list[Step] = []
        indices: dict[f.Node, int] = {}
        known: dict[tuple[object, ...], int] = {}
        names: dict[str, int] = {}
        for node in postorder(root, lambda node: node.operands):
            operands = tuple(indices[operand] for operand in node.operands)
            if isinstance(node, f.Named):
                (indices[node],) = operands
                name = node.name
                if names.get(name, operands[0]) != operands[0]:
                    name = fresh(f"{name} ({len(names) + 1})", names)
                names[name] = operands[0]
                continue
            details = (_identity(v) for k, v in vars(node).items() if k != "operands")
            indices[node] = known.setdefault((type(node), operands, *details), len(steps))
            if indices[node] == len(steps):
                steps.append(Step(node, operands))
        return Plan(tuple(steps), names)

    def flattened(self) -> list[tuple[f.Node, tuple[int, ...], list[str]]]:
        """For pickling, which would otherwise recurse."""
        names = defaultdict(list)
        for name, index in self.names.items():
            names[index].append(name)
        steps = enumerate(self.steps)
        return [(replace(node, operands=()), operands, names[k]) for k, (node, operands) in steps]

    @staticmethod
    def rebuilt(flattened: list[tuple[f.Node, tuple[int, ...], list[str]]]) -> f.Node:
        nodes: list[f.Node] = []
        for node, operands, names in flattened:
            nodes.append(replace(node, operands=tuple(nodes[k] for k in operands)))
            for name in names:
                nodes[-1] = f.Named((nodes[-1],), name)
        return nodes[-1]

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
            owners[index] = self.labels.get(index, owners[index])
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
