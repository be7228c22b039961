"""Reading a flat chain of operators and terms: the reach of `#`, then Python's precedence."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from lark import Token

from crasp.base.text import shortened
from crasp.language import nodes as n
from crasp.language.diagnostics import Diagnostic, Span
from crasp.language.terms import Term, combine, leaf

RELATIONS: dict[str, n.Relation] = {
    "<": "<", ">": ">", "=": "=", "==": "=", "!=": "!=", "≠": "!=",
    "<=": "<=", "≤": "<=", "⩽": "<=", ">=": ">=", "≥": ">=", "⩾": ">=",
}  # fmt: skip

_COMPARISON = 4
_PREFIX: dict[str, tuple[int, n.Operator]] = {"NOT": (3, n.Not), "MINUS": (7, n.Negate)}
_INFIX: dict[str, tuple[int, n.Operator]] = {
    "IFF": (-1, n.Iff),
    "IMPLIES": (0, n.Implies),
    "OR": (1, n.Or),
    "AND": (2, n.And),
    "PLUS": (5, n.Add),
    "MINUS": (5, n.Subtract),
    "TIMES": (6, n.Multiply),
}


@dataclass(frozen=True)
class CountPrefix:
    """The prefix `#`, `∃` or `∀`, with its range."""

    span: Span
    nearest: int = 0
    farthest: int | None = None
    matches: tuple[n.Match, ...] = ()
    sign: str = "#"


Item = Token | CountPrefix | Term


def read_chain(items: Sequence[Item], source: str, tight: bool) -> Term:
    """Replace each `#` and its body with one term, then apply the other operators.

    Where a body has several well-typed lengths, `tight` takes the shortest instead of objecting.
    """
    plain: list[Item] = []
    operand_start = None  # where the current operand of and/or starts
    compared = False  # whether that operand has had a relation
    index = 0
    while index < len(items):
        item = items[index]
        index += 1
        if _parts_formulas(item) or (isinstance(item, CountPrefix) and item.sign != "#"):
            operand_start, compared = None, False
        elif operand_start is None:
            operand_start = _span(item).start
        if isinstance(item, CountPrefix) and item.sign == "#":
            comparison_start = operand_start if compared else None
            item, index = _read_count(item, items, index, comparison_start, source, tight)
        elif isinstance(item, Token) and item in RELATIONS:
            compared = True
        plain.append(item)
    return _apply_operators(_quantified(plain, source))


def _read_count(
    counter: CountPrefix,
    items: Sequence[Item],
    start: int,
    comparison_start: int | None,
    source: str,
    tight: bool,
) -> tuple[Term, int]:
    """The count whose body starts at `start`, and the index after the body."""
    first = _after_nots(items, start)
    if not isinstance(items[first], Term):
        message = "expected a Boolean to count, but this starts a count"
        raise Diagnostic(_span(items[first]), message, "bracket a comparison, as in #(#P > 0)")

    ends = [first + 1]  # the body could end before any of these
    while ends[-1] < len(items) and _is_connective(items[ends[-1]]):
        last = _after_nots(items, ends[-1] + 1)
        operand = items[last]
        if not (isinstance(operand, Term) and operand.type.boolean):
            break
        ends.append(last + 1)

    # A shorter body is well typed only if the count closes a comparison, and if the Booleans
    # that it leaves out do not become operands of arithmetic or of a relation.
    end, doubt = ends[-1], None
    closed = end == len(items) or _parts_formulas(items[end])
    if len(ends) > 1 and comparison_start is not None and closed:
        terms = [_term(items[end - 1]) for end in ends]
        outside = (k for k, term in enumerate(terms) if k and (term.i_mark or term.says_i or tight))
        most = next(outside, len(ends)) - 1
        least = max((k for k, term in enumerate(terms) if term.j_mark), default=0)
        stops = [term.span.end for term in terms]
        ambiguity = partial(_ambiguity, source, comparison_start, _span(items[start]).start, stops)
        if least < most:
            raise ambiguity(least, most)
        end, doubt = ends[max(least, most)], None if tight else ambiguity(0, len(ends) - 1)

    return counted(counter, _apply_operators([*map(_true_if_one, items[start:end])]), doubt), end


def _quantified(items: Sequence[Item], source: str) -> list[Token | Term]:
    """Replace each quantifier and its body with one term, from the right.

    The body is one operand of and, or and the arrows, and as many more as the marks show.
    """
    rest: list[Token | Term] = []  # what follows, backwards
    made: set[int] = set()
    for item in reversed(items):
        if not isinstance(item, CountPrefix):
            rest.append(item)
            continue
        operands = list(_operands_within_reach(rest, made))
        stops = [_span(rest[-size]).end for size, _ in operands]
        least = max((k for k, (_, says_j) in enumerate(operands) if says_j), default=0)
        ambiguity = partial(_ambiguity, source, item.span.start, _span(rest[-1]).start, stops)
        if least < len(operands) - 1:
            raise ambiguity(least, len(operands) - 1)
        body = _apply_operators([rest.pop() for _ in range(operands[-1][0])])
        rest.append(counted(item, body, ambiguity(0, least) if least else None))
        made.add(id(rest[-1]))
    return rest[::-1]


def _operands_within_reach(
    backwards: Sequence[Token | Term], quantified: Container[int]
) -> Iterator[tuple[int, bool]]:
    """How many items there are up to the end of each, and whether it has a (j) mark."""
    size, says_j, first = 0, False, True
    for item in reversed(backwards):
        if _parts_formulas(item):
            yield size, says_j
            says_j, first = False, False
        elif isinstance(item, Term):
            if not first and (item.i_mark or item.says_i or id(item) in quantified):
                return
            says_j |= item.j_mark is not None
        size += 1
    yield size, says_j


def counted(counter: CountPrefix, body: Term, doubt: Diagnostic | None = None) -> Term:
    """A count or, for a quantifier, the comparison that it stands for."""
    if body.i_mark is not None:
        hint = "write (j), which is the position being counted"
        raise Diagnostic(body.i_mark, "(i) cannot be used inside a count", hint)
    if body.doubt is not None:
        raise body.doubt
    span, sign = counter.span.to(body.span), counter.sign
    body = combine(n.Not, body.span, body) if sign == "∀" else body
    term = combine(
        lambda x: n.Count(x, counter.nearest, counter.farthest, counter.matches), span, body
    )
    if sign != "#":
        compare = partial(n.Compare, relations=("=" if sign == "∀" else ">=",))
        term = combine(compare, span, term, leaf(n.Number(int(sign == "∃")), span))
    return Term(term.node, term.type, term.span, doubt=doubt)


def _ambiguity(
    source: str, start: int, body_start: int, stops: list[int], *readings: int
) -> Diagnostic:
    def bracketed(taken: int) -> str:
        body = source[body_start : stops[taken]]
        comparison = source[start:body_start] + (f"({body})" if taken else body)
        rest = source[stops[taken] : stops[-1]]
        return shortened(" ".join((f"({comparison}){rest}" if rest else comparison).split()), 200)

    hint = "write one of these:\n" + "\n".join(f"  {bracketed(taken)}" for taken in readings)
    return Diagnostic(Span(start, stops[-1]), "this can be read in two ways", hint)


def _apply_operators(items: Sequence[Token | Term]) -> Term:
    terms: list[Term] = []
    pending: list[tuple[int, list[Token], bool]] = []  # precedence, operators, whether a prefix

    def reduce(lowest: int) -> None:
        while pending and pending[-1][0] >= lowest:
            precedence, tokens, prefix = pending.pop()
            arity = 1 if prefix else len(tokens) + 1
            operands = terms[-arity:]
            span = (Span.of(tokens[0]) if prefix else operands[0].span).to(operands[-1].span)
            if precedence == _COMPARISON:
                relations = tuple(RELATIONS[token] for token in tokens)
                term = combine(partial(n.Compare, relations=relations), span, *operands)
            else:
                make = (_PREFIX if prefix else _INFIX)[_kind(tokens[0])][1]
                term = combine(make, span, *operands)
            terms[-arity:] = [term]

    after_term = False
    for item in items:
        if isinstance(item, Term):
            terms.append(item)
        elif not after_term:
            pending.append((_PREFIX[item.type][0], [item], True))
        elif item in RELATIONS:
            reduce(_COMPARISON + 1)
            if not pending or pending[-1][0] != _COMPARISON:
                pending.append((_COMPARISON, [], False))
            pending[-1][1].append(item)
        else:
            precedence = _INFIX[kind := _kind(item)][0]
            reduce(precedence + (kind == "IMPLIES"))  # which groups to the right
            pending.append((precedence, [item], False))
        after_term = isinstance(item, Term)
    reduce(-1)
    return terms[0]


def _kind(operator: Token) -> str:
    if operator.type != "ARROW":
        return operator.type
    return "IFF" if operator[0] in "<↔⇔⟺" else "IMPLIES"


def _true_if_one(item: Item) -> Token | Term:
    assert not isinstance(item, CountPrefix)
    if isinstance(item, Term) and isinstance(item.node, n.Number) and item.node.value == 1:
        return leaf(n.Truth(True), item.span)
    return item


def _after_nots(items: Sequence[Item], index: int) -> int:
    while isinstance(item := items[index], Token) and item.type == "NOT":
        index += 1
    return index


def _is_connective(item: Item) -> bool:
    return isinstance(item, Token) and item.type in ("AND", "OR")


def _parts_formulas(item: Item) -> bool:
    return isinstance(item, Token) and item.type in ("AND", "OR", "ARROW")


def _span(item: Item) -> Span:
    return Span.of(item) if isinstance(item, Token) else item.span


def _term(item: Item) -> Term:
    assert isinstance(item, Term)
    return item
