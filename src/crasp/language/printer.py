"""Programs in canonical form, which parses back to the same program."""

from __future__ import annotations

import re
from collections.abc import Collection, Container, Iterable, Sequence
from dataclasses import dataclass
from typing import assert_never

from crasp.base.alphabet import quote, unquote
from crasp.base.text import padded, visible, width
from crasp.language import nodes as n
from crasp.language.listing import Listing
from crasp.language.names import OUTPUT, label_name, subscripted, symbol_test, variables_in
from crasp.language.runs import abridged

# How tightly each form binds. A count is bracketed wherever an operator could follow its body.
_COUNT, _CONDITIONAL, _ARROW, _OR, _AND, _NOT, _COMPARE, _SUM, _PRODUCT, _NEGATE, _ATOM = range(11)
LOOSEST = _COUNT
_BINARY = {
    n.Or: (_OR, " or "),
    n.And: (_AND, " and "),
    n.Add: (_SUM, " + "),
    n.Subtract: (_SUM, " - "),
    n.Multiply: (_PRODUCT, " * "),
}
_ALIGNED = 60  # longer lines do not push the other lines' comments to the right

_Piece = str | tuple[n.Node, int]  # fixed text, or an operand and the binding that it needs


@dataclass(frozen=True)
class Notation:
    """Plain text. Another notation writes the same parts in its own way.

    A test that would read as one of the `defined` names is put in quotes.
    """

    defined: Container[str] = ()

    def name(self, text: str) -> str:
        return text

    def symbol(self, text: str) -> str:
        return quote(text)

    def quoted(self, symbol: str) -> str:
        """A symbol where a name or a variable could also stand."""
        return quote(symbol)

    def fixed(self, text: str) -> str:
        """Operators, keywords and punctuation."""
        return text

    def test(self, symbol: str, variables: Collection[str]) -> str:
        if self.has_variable(symbol, variables):
            return f"Q_{quote(symbol)}"
        return symbol_test(symbol, self.defined)

    @staticmethod
    def has_variable(symbol: str, variables: Collection[str]) -> bool:
        return bool(variables and variables_in(subscripted("Q", symbol), variables))

    def label(self, head: str, variables: Collection[str]) -> str:
        return f"{OUTPUT}({head})" if head in variables else label_name(unquote(head), variables)

    def over(self, node: n.Over) -> tuple[int, str, str]:
        """How tightly it binds, and what stands before and after its body."""
        return _ATOM, f"{node.function}(", f"{self.binders(node.binders)})"

    def binders(self, binders: n.Binders) -> str:
        ranges, conditions = self.clauses(binders)
        text = "".join(self.fixed(" for ") + clause for clause in ranges)
        return text + self.fixed(" if ") * bool(conditions) + self.fixed(" and ").join(conditions)

    def clauses(self, binders: n.Binders) -> tuple[list[str], list[str]]:
        def side(text: str) -> str:
            return self.quoted(unquote(text)) if text[0] == '"' else self.name(text)

        return [
            self.name(variable) + self.fixed(" in ") + self.set(symbols)
            for variable, symbols in binders.variables
        ], [
            side(a) + self.fixed(f" {relation} ") + side(b) for a, relation, b in binders.conditions
        ]

    def set(self, symbols: Sequence[str] | None) -> str:
        return self.name("Σ") if symbols is None else f"{{{', '.join(self.items(symbols))}}}"

    def items(self, symbols: Sequence[str]) -> list[str]:
        return [self.fixed("...") if x is None else self.symbol(x) for x in abridged(symbols)]


def format_line(definition: n.Definition, notation: Notation) -> tuple[str, str]:
    """The two sides of the line that has this definition."""
    name, label = definition.name, definition.label
    line = definition.line or n.Line(
        name if label is None else quote(label),
        definition.value,
        n.Binders(),
        is_label=label is not None,
    )
    variables = tuple(variable for variable, _ in line.binders.variables)
    head = (
        notation.label(line.head, variables) if line.is_label else notation.name(line.head) + "(i)"
    )
    value = format_expression(line.value, notation, variables=variables)
    return head, value + notation.binders(line.binders) if variables else value


def format_expression(
    root: n.Node, notation: Notation, as_operand: bool = False, variables: tuple[str, ...] = ()
) -> str:
    text: list[str] = []
    stack: list[str | tuple[_Piece, str, tuple[str, ...]]] = []  # A bare string is finished text.
    stack.append(((root, _ATOM if as_operand else _COUNT), "(i)", variables))
    while stack:
        if isinstance(item := stack.pop(), str):
            text.append(item)
            continue
        piece, mark, variables = item
        if isinstance(piece, str):
            text.append(notation.fixed(piece))
            continue
        node, needed = piece
        if isinstance(node, n.Name | n.Member):
            text.append(notation.name(node.name) + mark)
        elif isinstance(node, n.Symbol):
            text.append(notation.test(node.symbol, variables) + mark)
        elif isinstance(node, n.Over):
            binding, before, after = notation.over(node)
            variables += tuple(variable for variable, _ in node.binders.variables)
            text.append("(" * (binding < needed) + before)
            stack += [
                after + ")" * (binding < needed),
                ((node.operands[0], _COUNT), mark, variables),
            ]
        else:
            binding, pieces = _layout(node, mark)
            if binding < needed:
                pieces = ["(", *pieces, ")"]
            inner = "(j)" if isinstance(node, n.Count) else mark
            stack += [(piece, inner, variables) for piece in reversed(pieces)]
    return "".join(text)


def _layout(node: n.Node, mark: str) -> tuple[int, list[_Piece]]:
    match node:
        case n.Name() | n.Symbol() | n.Member() | n.Over():
            raise AssertionError("written by the notation")
        case n.Truth(value):
            return _ATOM, ["true" if value else "false"]
        case n.Number(value):
            return _NEGATE if value < 0 else _ATOM, [str(value)]
        case n.Periodic(period, residue):
            return _COMPARE, [f"{mark[1]} % {period} = {residue}"]
        case n.Not(operands):
            return _NOT, ["not ", (operands[0], _NOT)]
        case n.Negate(operands):
            return _NEGATE, ["-", (operands[0], _NEGATE)]
        case n.Or() | n.And() | n.Add() | n.Subtract() | n.Multiply():
            binding, sign = _BINARY[type(node)]
            return binding, [(node.operands[0], binding), sign, (node.operands[1], binding + 1)]
        case n.Implies(operands) | n.Iff(operands):
            return _ARROW, _joined(operands, _OR, [" <-> " if isinstance(node, n.Iff) else " -> "])
        case n.Compare(operands, relations):
            return _COMPARE, _joined(operands, _SUM, [f" {relation} " for relation in relations])
        case n.Count(operands, nearest, farthest, matches):
            conditions = ", ".join([_range(nearest, farthest), *map(format_match, matches)])
            return _COUNT, [f"#[{conditions}] ", (operands[0], _ATOM)]
        case n.Minimum(operands) | n.Maximum(operands):
            call = "min(" if isinstance(node, n.Minimum) else "max("
            return _ATOM, [call, *_joined(operands, _COUNT, [", "] * (len(operands) - 1)), ")"]
        case n.Conditional(operands):
            return _CONDITIONAL, _joined(operands, _OR, [" ? ", " : "])
        case _:
            assert_never(node)


def _range(nearest: int, farthest: int | None) -> str:
    def back(distance: int) -> str:
        return f"i - {distance}" if distance else "i"

    if farthest is None:
        return "j < i" if nearest == 1 else f"j <= {back(nearest)}"
    if farthest == nearest:
        return f"j = {back(nearest)}"
    return f"{back(farthest)} <= j <= {back(nearest)}"


def format_pattern(matches: Iterable[n.Match]) -> str:
    return ", ".join(map(format_match, matches))


def format_match(match: n.Match) -> str:
    key, query = (
        f"c_{{{x}-{back}}}" if back else f"c_{x}" for x, back in zip("ji", match[:2], strict=True)
    )
    shift = "" if match.shift is None else f" {'-' if match.shift < 0 else '+'} {abs(match.shift)}"
    return f"{key} = {query}{shift}"


def _joined(operands: tuple[n.Node, ...], needed: int, signs: Iterable[str]) -> list[_Piece]:
    pieces: list[_Piece] = [(operands[0], needed)]
    for sign, operand in zip(signs, operands[1:], strict=True):
        pieces += [sign, (operand, needed)]
    return pieces


def format_listing(listing: Listing, comments: bool = True) -> str:
    notation, firsts = Notation(listing.types), [line[0] for line in listing.lines]
    sides = [format_line(definition, notation) for definition in firsts]
    column = _column(head for head, _ in sides)
    code = [f"{padded(head, column)} := {value}" for head, value in sides]
    declaration = ["#cstar"] * listing.objects
    if symbols := listing.declared:
        short = any(definition.line for definition in firsts)
        items = notation.items(symbols) if short else map(quote, symbols)
        declaration.append(" ".join(["alphabet", *items]))
    if not comments:
        return "\n".join(declaration + code) + "\n"

    column = _column(c for c, d in zip(code, firsts, strict=True) if d.beside)
    lines = [*map(_comment, listing.header), *declaration]
    for line, definition in zip(code, firsts, strict=True):
        lines += map(_comment, definition.above)
        beside = _comment(definition.beside)
        lines.append(f"{padded(line, column)}  {beside}" if beside else line)
    lines += map(_comment, listing.footer)
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines).strip("\n")) + "\n"


def _comment(text: str) -> str:
    return visible(" ".join(text.split()) if not text.isprintable() else text)


def _column(lines: Iterable[str]) -> int:
    return max((width(line) for line in lines if len(line) <= _ALIGNED), default=0)
