"""Programs in canonical form, which parses back to the same program."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import assert_never

from crasp.base.alphabet import quote
from crasp.base.text import padded, visible, width
from crasp.language import nodes as n
from crasp.language.listing import Listing
from crasp.language.names import symbol_test

# How tightly each form binds. A count is bracketed wherever an operator could follow its body.
_COUNT, _CONDITIONAL, _OR, _AND, _NOT, _COMPARE, _SUM, _PRODUCT, _NEGATE, _ATOM = range(10)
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
    """How to write names, symbol tests and the fixed text between them."""

    name: Callable[[str], str]
    symbol: Callable[[str], str]
    fixed: Callable[[str], str] = str


def format_expression(root: n.Node, notation: Notation, as_operand: bool = False) -> str:
    text: list[str] = []
    stack: list[tuple[_Piece, str]] = [((root, _ATOM if as_operand else _COUNT), "(i)")]
    while stack:
        piece, mark = stack.pop()
        if isinstance(piece, str):
            text.append(notation.fixed(piece))
            continue
        node, needed = piece
        if isinstance(node, n.Name):
            text.append(notation.name(node.name) + mark)
        elif isinstance(node, n.Symbol):
            text.append(notation.symbol(node.symbol) + mark)
        else:
            binding, pieces = _layout(node, mark)
            if binding < needed:
                pieces = ["(", *pieces, ")"]
            inner = "(j)" if isinstance(node, n.Count) else mark
            stack += [(piece, inner) for piece in reversed(pieces)]
    return "".join(text)


def _layout(node: n.Node, mark: str) -> tuple[int, list[_Piece]]:
    match node:
        case n.Name() | n.Symbol():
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
        case n.Compare(operands, relations):
            return _COMPARE, _joined(operands, _SUM, [f" {relation} " for relation in relations])
        case n.Count(operands, nearest, farthest):
            return _COUNT, [f"#[{_range(nearest, farthest)}] ", (operands[0], _ATOM)]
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


def _joined(operands: tuple[n.Node, ...], needed: int, signs: Iterable[str]) -> list[_Piece]:
    pieces: list[_Piece] = [(operands[0], needed)]
    for sign, operand in zip(signs, operands[1:], strict=True):
        pieces += [sign, (operand, needed)]
    return pieces


def format_listing(listing: Listing, comments: bool = True) -> str:
    defined = {definition.name for definition in listing.definitions}
    notation = Notation(str, lambda symbol: symbol_test(symbol, defined))
    heads = [f"{definition.name}(i)" for definition in listing.definitions]
    column = _column(heads)
    code = [
        f"{padded(head, column)} := {format_expression(definition.value, notation)}"
        for head, definition in zip(heads, listing.definitions, strict=True)
    ]
    declaration = (
        [" ".join(["alphabet", *map(quote, listing.declared)])] if listing.declared else []
    )
    if not comments:
        return "\n".join(declaration + code) + "\n"

    column = _column(c for c, d in zip(code, listing.definitions, strict=True) if d.beside)
    lines = [*map(_comment, listing.header), *declaration]
    for line, definition in zip(code, listing.definitions, strict=True):
        lines += map(_comment, definition.above)
        beside = _comment(definition.beside)
        lines.append(f"{padded(line, column)}  {beside}" if beside else line)
    lines += map(_comment, listing.footer)
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines).strip("\n")) + "\n"


def _comment(text: str) -> str:
    return visible(" ".join(text.split()) if not text.isprintable() else text)


def _column(lines: Iterable[str]) -> int:
    return max((width(line) for line in lines if len(line) <= _ALIGNED), default=0)
