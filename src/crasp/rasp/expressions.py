"""RASP's sequences and selectors as Python objects, in RASPy's notation and the paper's."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import replace
from functools import cached_property
from itertools import chain, repeat
from typing import Any, NoReturn, Self, cast

from crasp.base.alphabet import is_spaced_comment
from crasp.base.alphabet import listed as word_list
from crasp.base.collector import collector_paused
from crasp.base.errors import RaspError, each_word, natural
from crasp.base.graphs import postorder
from crasp.base.outputs import Value, ValueOutput
from crasp.base.text import composed, shortened
from crasp.program.interface import BaseProgram, LineFormat
from crasp.program.patches import Patch, patched_rows
from crasp.program.trace import known_row
from crasp.rasp import forms as f
from crasp.rasp import structure
from crasp.rasp.evaluation import evaluate, evaluate_all
from crasp.rasp.evaluation.growing import decoded
from crasp.rasp.plan import Plan
from crasp.rasp.results import RaspTrace, Sel, Seq
from crasp.rasp.scalars import RELATIONS, plain

EXAMPLE = "hello"
_COMPARE_SIDES = "compare a key(…) with a query(…), as in key(tokens) == query('a')"
Input = Iterable[Value]
Operand = Any
"""A sequence, a constant, or a list with a value for each position."""


class _Expression:
    __array_ufunc__ = None  # NumPy numbers on the left defer to the operators here.

    def __init__(self, node: f.Node) -> None:
        self.node = node

    @cached_property
    def plan(self) -> Plan:
        """The distinct steps of the expression, in order."""
        return Plan.of(self.node)

    def name(self, name: str) -> Self:
        """The same under a name, which traces and messages show."""
        if not isinstance(name, str) or not name:
            raise RaspError(f"a name is a string that is not empty, not {shortened(repr(name))}")
        return type(self)(f.Named((self.node,), name))

    def __call__(self, tokens: Input) -> Seq:
        raise NotImplementedError

    def input(self, tokens: Input) -> Seq:
        return self(tokens)

    def __bool__(self) -> NoReturn:
        raise RaspError(
            "Python's and, or, not, if, in, min, max and chained comparisons cannot take a RASP "
            "expression; use &, |, ~, where and .has, with brackets around each comparison"
        )

    def __hash__(self) -> int:
        return id(self)

    def __repr__(self) -> str:
        """The value on the example, as in RASPy, or else the expression."""
        try:
            return repr(self(EXAMPLE))
        except RaspError:
            return f"<RASP {self.plan.describe(len(self.plan.steps) - 1)}>"

    def _repr_html_(self) -> str | None:
        from crasp.display import notebook

        try:
            return self(EXAMPLE)._repr_html_()
        except RaspError:
            return notebook.source(self.plan.listing(), "RASP")

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        """As a list of nodes, because pickle would recurse over the tree."""
        places = {x: k for k, x in enumerate(postorder(self.node, lambda node: node.operands))}
        nodes = [(replace(x, operands=()), [places[y] for y in x.operands]) for x in places]
        return _rebuilt, (type(self), nodes)


def _rebuilt(kind: type[_Expression], flattened: list[tuple[f.Node, list[int]]]) -> _Expression:
    nodes: list[f.Node] = []
    for node, operands in flattened:
        nodes.append(replace(node, operands=tuple(nodes[k] for k in operands)))
    return kind(nodes[-1])


def _forward(operator: str) -> Callable[[SOp, Operand], SOp]:
    return lambda self, other: applied(operator, self, other)


def _both(operator: str) -> tuple[Callable[[SOp, Operand], SOp], Callable[[SOp, Operand], SOp]]:
    return _forward(operator), lambda self, other: applied(operator, other, self)


def _unary(operator: str) -> Callable[[SOp], SOp]:
    return lambda self: applied(operator, self)


class SOp(_Expression, BaseProgram):
    """A sequence operator: a function from an input to a value at each of its positions."""

    language, kind, needs_bounds, output = "RASP", "RASP program", True, ValueOutput()

    __add__, __radd__ = _both("+")
    __sub__, __rsub__ = _both("-")
    __mul__, __rmul__ = _both("*")
    __truediv__, __rtruediv__ = _both("/")
    __floordiv__, __rfloordiv__ = _both("//")
    __mod__, __rmod__ = _both("%")
    __pow__, __rpow__ = _both("**")
    __lshift__, __rlshift__ = _both("<<")
    __rshift__, __rrshift__ = _both(">>")
    __and__, __rand__ = _both("&")
    __or__, __ror__ = _both("|")
    __xor__, __rxor__ = _both("^")
    __lt__, __le__, __ge__, __gt__ = _forward("<"), _forward("<="), _forward(">="), _forward(">")
    __eq__, __ne__ = _forward("=="), _forward("!=")  # type: ignore[assignment]
    __neg__, __pos__, __invert__, __abs__ = map(_unary, ["neg", "pos", "not", "abs"])
    __floor__, __ceil__, __trunc__ = map(_unary, ["floor", "ceil", "trunc"])
    __hash__ = _Expression.__hash__

    def __divmod__(self, other: Operand) -> tuple[SOp, SOp]:
        return self // other, self % other

    def __rdivmod__(self, other: Operand) -> tuple[SOp, SOp]:
        return applied("//", other, self), applied("%", other, self)

    def __round__(self, digits: int | None = None) -> SOp:
        return applied("round", self) if digits is None else applied("round", self, digits)

    round = __round__

    def __iter__(self) -> NoReturn:
        raise RaspError('a sequence has values only on an input, as in sop("hello")')

    def __call__(self, tokens: Input) -> Seq:
        """The values on an input: a string's characters, or the items of a list."""
        listed = as_tokens(tokens)
        return Seq(evaluate(self.plan, listed)[-1], (self.plan, listed))

    def run_all(self, words: Iterable[Input]) -> list[Seq]:
        """The values on each of many inputs, much faster than one call for each."""
        inputs = _inputs(words)
        with collector_paused():
            origins = zip(repeat(self.plan), inputs)
            return list(map(Seq, evaluate_all(self.plan, inputs), origins))

    def answers(self, words: Iterable[Input]) -> list[list[Value]]:
        with collector_paused():
            return evaluate_all(self.plan, _inputs(words))

    def map(self, function: Callable[[Value], Value]) -> SOp:
        """The function of each value. It may be called only once for equal values."""
        return SOp.zip(function, self)

    @staticmethod
    def zip(function: Callable[..., Value], first: Operand, *others: Operand) -> SOp:
        """The function of several sequences, position by position."""
        if not callable(function) or isinstance(function, _Expression):
            raise RaspError(f"expected a function of values, not {type(function).__name__}")
        return SOp(f.Call(tuple(sequence(x).node for x in (first, *others)), function))

    def has(self, values: Iterable[Value]) -> SOp:
        """Whether each value is one of these; a string stands for its characters."""
        if not isinstance(values, Iterable):
            raise RaspError(f"expected a collection of values, not {shortened(repr(values))}")
        return applied("in", self, tuple(values))

    def trace(self, tokens: Input, patch: Patch | None = None) -> RaspTrace:
        """The values of every named sequence that this one uses.

        `patch` gives some rows other values, which every user of those names then sees.
        """
        listed = as_tokens(tokens)
        if patch is None:
            return RaspTrace.of(self.plan, listed)
        plan = self._plan_apart.patched(patched_rows(patch, self._row, len(listed)))
        trace = RaspTrace.of(plan, listed)
        return RaspTrace(listed, {name: trace[name] for name in self.plan.rows})

    @cached_property
    def _plan_apart(self) -> Plan:
        return Plan.of(self.node, apart=True)

    def _row(self, name: str) -> str:
        if name in self.plan.names and name not in self.plan.rows:
            raise RaspError(f"{shortened(name)} is a selector, and only a sequence can be patched")
        return known_row(name, self.plan.rows)

    @property
    def heads(self) -> tuple[int, ...]:
        """The number of heads in each layer."""
        return structure.heads(self.plan)

    @property
    def num_layers(self) -> int:
        return len(self.heads)

    @property
    def is_causal(self) -> bool:
        """Whether its selectors show that no value depends on a later token."""
        return structure.looking_ahead(self.plan) is None

    @cached_property
    def source(self) -> str:
        return self.plan.listing()

    def answer(self, tokens: Input) -> list[Value]:
        return self(tokens).toseq()

    def facts(self) -> dict[str, Any]:
        plan, ahead = self.plan, structure.looking_ahead(self.plan)
        return {
            "language": self.language,
            "output": plan.labels.get(len(plan.steps) - 1),
            "layers": self.num_layers,
            "heads": list(self.heads),
            "causal": ahead is None,
            "looks_ahead": None if ahead is None else plan.place(ahead),
        }

    def line_format(self, split: bool = False, spaces: str | None = None) -> LineFormat:
        """Spaces at the ends of a line are kept if the program mentions a space."""
        values = (x.value for x, _ in self.plan.steps if isinstance(x, f.Constant))
        groups = (x if isinstance(x, tuple | list | dict) else [x] for x in values)
        own = "keep" if any(isinstance(x, str) and x == " " for x in chain(*groups)) else None
        if split:
            return LineFormat(is_spaced_comment, spaces or "strip", lambda x: composed(x).split())
        return LineFormat(is_spaced_comment, spaces or own, composed)

    def decode(self, prompt: Input, max_tokens: int, stop: Value = None) -> list[Value]:
        """The tokens that follow the prompt, each the value at the last position so far.

        The program sees only the tokens so far, so it may look both ways. Decoding ends after
        `max_tokens`, or before the value `stop`. It takes near-linear time if it `is_causal`.
        """
        if not (tokens := as_tokens(prompt)):
            raise RaspError("decoding needs a prompt of at least one token")
        return decoded(self.plan, tokens, natural("max_tokens", max_tokens), stop)


def _connective(operator: Any) -> Callable[[Selector, Selector], Selector]:
    return lambda a, b: Selector(f.Combine((a.node, _selector(b, operator).node), operator))


class Selector(_Expression):
    """For each query position, a set of key positions."""

    __and__, __or__, __xor__ = _connective("&"), _connective("|"), _connective("^")
    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__

    def __invert__(self) -> Selector:
        return Selector(f.Combine((self.node,), "~"))

    def __eq__(self, other: object) -> NoReturn:
        raise RaspError("selectors cannot be compared; put brackets around each key == query")

    __hash__ = _Expression.__hash__

    def __call__(self, tokens: Input) -> Sel:
        return Sel(self.plan, as_tokens(tokens))

    def value(self, values: Operand, default: Value = 0) -> SOp:
        """The sum of the selected values. A single one passes through, even if not a number."""
        return self.reduce("sum", values, default)

    def first(self, values: Operand, default: Value = 0) -> SOp:
        """The value at the leftmost selected position."""
        return self.reduce("first", values, default)

    def last(self, values: Operand, default: Value = 0) -> SOp:
        """The value at the rightmost selected position."""
        return self.reduce("last", values, default)

    def min(self, values: Operand, default: Value = 0) -> SOp:
        """The least selected value."""
        return self.reduce("min", values, default)

    def max(self, values: Operand, default: Value = 0) -> SOp:
        """The greatest selected value."""
        return self.reduce("max", values, default)

    def reduce(self, reduction: f.Reduction, values: Operand, default: Value) -> SOp:
        if isinstance(default, SOp):  # which can differ from one position to the next
            found = self.reduce(reduction, values, 0)
            return where(selector_width(self) > 0, found, default)
        if isinstance(default, _Expression | Key | Query):
            raise RaspError("a default is a constant or a sequence")
        return SOp(f.Attend((self.node, sequence(values).node), reduction, plain(default)))


def _relation(relation: str) -> Callable[[_Side, _Side], Selector]:
    def compare(self: _Side, other: _Side) -> Selector:
        if {type(self), type(other)} != {Key, Query}:
            raise RaspError(_COMPARE_SIDES)
        if isinstance(self, Key):
            return select(self.sop, other.sop, relation)
        return select(other.sop, self.sop, relation.translate(str.maketrans("<>", "><")))

    return compare


class _Side:
    __lt__, __le__ = _relation("<"), _relation("<=")
    __gt__, __ge__ = _relation(">"), _relation(">=")
    __eq__, __ne__ = _relation("=="), _relation("!=")  # type: ignore[assignment]

    def __init__(self, values: Operand) -> None:
        self.sop = sequence(values)

    def _misused(self, other: object) -> NoReturn:
        raise RaspError(
            "a key or a query can only be compared; do arithmetic inside it, as in "
            "query(indices - 1), and put brackets around each comparison before & or |"
        )

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _misused
    __and__ = __rand__ = __or__ = __ror__ = _misused

    def __repr__(self) -> str:
        return f"{type(self).__name__.lower()}({self.sop!r})"

    def _repr_html_(self) -> str | None:
        return self.sop.name(type(self).__name__.lower())._repr_html_()


class Key(_Side):
    """The values that are looked at."""


class Query(_Side):
    """The values that look."""


key, query = Key, Query
tokens, indices, length = SOp(f.Tokens(())), SOp(f.Indices(())), SOp(f.Length(()))


def sequence(value: Operand) -> SOp:
    """Any operand as a sequence. A string or a tuple is one constant."""
    if isinstance(value, SOp):
        return value
    if isinstance(value, Selector):
        raise RaspError("a selector is not a sequence; use its .value, or selector_width")
    if isinstance(value, _Side):
        raise RaspError(_COMPARE_SIDES)
    if isinstance(value, list | range | Seq) or getattr(value, "ndim", 0) == 1:
        return raw(value)
    return SOp(f.Constant((), plain(value)))


def raw(values: Input) -> SOp:
    """These values, on any input of their length."""
    return SOp(f.Row((), tuple(as_tokens(values))))


def applied(operator: str, *operands: Operand) -> SOp:
    return SOp(f.Apply(tuple(sequence(operand).node for operand in operands), operator))


def where(condition: Operand, then: Operand, otherwise: Operand) -> SOp:
    """Both branches are evaluated at every position."""
    return applied("where", condition, then, otherwise)


def select(keys: Operand, queries: Operand, test: str | Callable[[Any, Any], object]) -> Selector:
    """Where key `test` query: a relation such as "<", or a function of a key and a query."""
    test = next((name for name, function in RELATIONS.items() if function is test), test)
    if isinstance(test, _Expression) or not (callable(test) or str(test) in RELATIONS):
        choices = " ".join(RELATIONS)
        raise RaspError(f"select takes one of {choices} or a function, not {shortened(repr(test))}")
    return Selector(f.Select((sequence(keys).node, sequence(queries).node), cast("Any", test)))


def aggregate(selector: Selector, values: Operand, default: Value = 0) -> SOp:
    """The exact mean of the selected values. A single one passes through, even if not a number."""
    return _selector(selector, "aggregate").reduce("mean", values, default)


def selector_width(selector: Selector) -> SOp:
    """How many positions each query selects."""
    return SOp(f.Width((_selector(selector, "selector_width").node,)))


def as_tokens(tokens: Input) -> Sequence[Value]:
    if type(tokens) in (str, tuple):
        return cast("Sequence[Value]", tokens)
    if type(tokens) is list:
        return tokens[:]  # A result keeps its input, to draw it.
    if isinstance(tokens, _Expression | Set | Mapping) or not isinstance(tokens, Iterable):
        raise RaspError(f"an input is a string or a list of tokens, not {type(tokens).__name__}")
    return list(tokens.tolist() if hasattr(tokens, "tolist") else tokens)


def _inputs(words: Iterable[Input]) -> Sequence[Sequence[Value]]:
    given: Sequence[Any] = word_list(words)
    if set(map(type, given)) <= {str, tuple}:
        return given
    return each_word(as_tokens, given)


def _selector(value: object, user: str) -> Selector:
    if not isinstance(value, Selector):
        raise RaspError(
            f"{user} takes a selector, such as (key(tokens) == query(tokens)), "
            f"not {'a sequence' if isinstance(value, SOp) else type(value).__name__}"
        )
    return value
