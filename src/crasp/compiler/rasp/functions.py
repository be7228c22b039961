"""What the compiler can find out about a user's Python function, besides its table."""

from __future__ import annotations

import dis
import inspect
import operator
from collections.abc import Callable, Collection, Iterable
from itertools import product
from typing import NamedTuple

from crasp.base.errors import CompileError
from crasp.base.outputs import Value
from crasp.base.text import shortened
from crasp.rasp import forms as f
from crasp.rasp.expressions import SOp, raw
from crasp.rasp.plan import Plan
from crasp.rasp.scalars import RELATIONS, is_number, plain

_ARITHMETIC = (operator.add, operator.sub, operator.mul, operator.truediv, operator.neg, abs)
_AS_IN_PYTHON = ("+", "-", "*", "/", "//", "%", "neg", "pos", "abs", "round", *RELATIONS)
# Instructions that branch, look at an argument, or hide code from the test of names
_NOT_ARITHMETIC = ("JUMP", "IS_OP", "CONTAINS", "MAP", "SET", "ATTR", "EXC", "FORMAT", "MAKE_")
_REPEATS = 8


class CallLog(NamedTuple):
    """A function, and a listing of the arguments that it was given with what it gave."""

    function: Callable[..., Value]
    results: Callable[[], Iterable[tuple[tuple[Value, ...], Value]]]
    step: int = 0  # of the plan

    def refuse_if_unsteady(self, place: str) -> None:
        """If the function now gives something else for some arguments."""
        for arguments, result in self.results():
            for _ in range(_REPEATS):
                again = outcome(self.function, arguments)
                if not same(again, result):
                    raise CompileError(
                        f"{place} cannot be compiled: it gave {shown([result])} and then "
                        f"{shown([again])} for {shown(arguments)}, and a function must give equal "
                        "results for equal arguments"
                    ) from None


class NoValue(NamedTuple):
    cause: str

    def __repr__(self) -> str:
        return self.cause


def outcome(function: Callable[..., Value], arguments: Iterable[Value]) -> Value:
    try:
        return plain(function(*arguments))
    except Exception as error:  # A user's function may raise anything.
        return NoValue(f"no value ({type(error).__name__})")


def same(a: Value, b: Value) -> bool:
    """Whether two values are equal, as far as can be told. A NaN equals a NaN."""
    if isinstance(a, NoValue) or isinstance(b, NoValue):
        return type(a) is type(b)
    try:
        return bool(a is b or a == b or (a != a and b != b)) or _opaque(a, b)
    except ValueError:  # arrays
        return repr(a) == repr(b)


def _opaque(a: Value, b: Value) -> bool:
    """Objects with no equality of their own cannot be told apart."""
    if isinstance(a, tuple | list) and type(a) is type(b):
        return len(a) == len(b) and all(map(same, a, b))
    return type(a) is type(b) and not any("__eq__" in vars(kind) for kind in type(a).__mro__[:-1])


def shown(values: Iterable[Value]) -> str:
    return " and ".join(shortened(repr(value), 40) for value in values)


class BoolOrIntProbe:
    """A function, tried with True and with 1 where an argument may be either.

    A row that mixes Booleans with numbers holds 0 and 1, so which of the two a position holds can
    depend on the rest of the word. A model has only one value for both.
    """

    def __init__(self, function: Callable[..., Value], mixed: Collection[int]) -> None:
        self.function, self.mixed = function, mixed
        self.passes_on = False  # whether the results differ in type, as the arguments do
        self.difference: str | None = None

    @property
    def refusal(self) -> str:
        return (
            f"{self.difference}, and which of those it gets depends on the rest of the word; put + "
            "before its argument to make that a number"
        )

    def __call__(self, *arguments: Value) -> Value:
        choices = [
            (bool(x), int(x)) if k in self.mixed and type(x) in (bool, int) and x in (0, 1) else [x]
            for k, x in enumerate(arguments)
        ]
        cases = list(product(*choices))
        if len(cases) > 1:
            first, *others = (outcome(self.function, case) for case in cases)
            for case, other in zip(cases[1:], others, strict=True):
                self.passes_on |= type(other) is not type(first)
                if not same(first, other):
                    self.difference = (
                        f"it gives {shown([first])} for {shown(cases[0])}, but {shown([other])} "
                        f"for {shown(case)}"
                    )
        return self.function(*arguments)


def as_formula(function: Callable[..., Value], arity: int) -> Plan | None:
    """The function's formula, if it does nothing but arithmetic on its arguments and on numbers.

    It is called once with sequences, where `Row((k,))` stands for argument k. A function that could
    tell those from numbers is not tried.
    """
    if inspect.isfunction(function):
        names = inspect.getclosurevars(function)
        constants = (*names.nonlocals.values(), *names.globals.values())
        defaults = (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
        if names.unbound or names.builtins.keys() - {"abs", "round"}:
            return None
        if not all(map(is_number, (*constants, *defaults))):
            return None
        for step in dis.get_instructions(function):
            if any(word in step.opname for word in _NOT_ARITHMETIC):
                return None
    elif function not in _ARITHMETIC:
        return None
    arguments = [raw([k]) for k in range(arity)]
    try:
        result = function(*arguments)
    except Exception:  # A user's function may raise anything.
        return None
    if not isinstance(result, SOp):
        return None
    for node, _ in result.plan.steps:
        if not (
            any(node is argument.node for argument in arguments)
            or (isinstance(node, f.Constant) and is_number(node.value))
            or (isinstance(node, f.Apply) and node.operator in _AS_IN_PYTHON)
        ):
            return None
    return result.plan
