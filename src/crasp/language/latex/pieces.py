"""From LaTeX's tokens to pieces of plain text: signs, names with their subscripts, and breaks."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise, takewhile
from typing import Literal, NamedTuple

from crasp.base.alphabet import quote
from crasp.language.diagnostics import Diagnostic
from crasp.language.latex import signs
from crasp.language.latex.macros import Bit, Bits
from crasp.language.names import OUTPUT, markup_in, subscripted
from crasp.language.statements import KEYWORDS

MAX_NESTING = 50  # of subscripts and of macros' arguments

# `prose` is in \text or the like, `outside` is outside any formula, and `literal` is in typewriter
# type. A `gap` is a wide space or a new cell, and a `newline` one that does not end its row.
Kind = Literal[
    "math", "prose", "outside", "literal", "unknown", "remark", "space", "gap", "newline", "row"
]
BLANK = ("space", "gap", "newline")


class Piece(NamedTuple):
    text: str
    start: int
    end: int
    kind: Kind


def translated(bits: list[Bit]) -> list[Piece]:
    return _Translator(bits).run(bits)


def _piece(text: str, first: Bit | Piece, last: Bit | Piece, kind: Kind = "math") -> Piece:
    return Piece(text, first.start, max(first.end, last.end), kind)


def _tight(pieces: Sequence[Piece]) -> str:
    return "".join("".join(piece.text for piece in pieces).split())


def _unknown(pieces: Sequence[Piece]) -> list[Piece]:
    """Only the parser reports such a macro, as it does no harm in a comment."""
    return [piece for piece in pieces if piece.kind == "unknown"][:1]


class _Translator:
    def __init__(self, bits: list[Bit]) -> None:
        texts = {bit.text for bit in bits}
        has_math = not texts.isdisjoint(["\\begin", *signs.DELIMITERS])
        self.mode: Kind = "outside" if has_math else "math"
        self.has_cells = (
            has_math
            or "\\\\" in texts
            or any(
                a.text == "&" and b.text in (":=", "=", "\\coloneqq")
                for a, b in pairwise(x for x in bits if x.text.strip())
            )
        )
        self.open: list[tuple[str, Kind]] = []  # what closes each formula or environment
        self.depth = 0

    def run(self, tokens: list[Bit]) -> list[Piece]:
        bits, done = Bits(tokens), list[Piece]()
        while bits.stack:
            bit = bits.stack.pop()
            if bit.text in ("_", "^", "'"):
                bits.stack.append(bit)
                self._scripts(bits, done)
            elif bit.text == "(" and self._ends_with(done, OUTPUT):
                inside = [bits.take()] if bits.peek() == ")" else []
                label = self._inner(inside + bits.until(")", bit), bit)
                done[-1:] = _unknown(label) or [
                    _piece(f"{OUTPUT}({_symbol(label)})", done[-1], label[-1] if label else bit)
                ]
            else:
                for piece in self._token(bit, bits, done):
                    _append(done, piece)
        return done

    @staticmethod
    def _ends_with(done: list[Piece], word: str) -> bool:
        last = next((piece for piece in reversed(done) if piece.kind != "space"), None)
        if last is None or last.text.strip() != word:
            return False
        while done[-1] is not last:
            done.pop()
        return True

    def _inner(self, tokens: list[Bit], user: Bit, mode: Kind | None = None) -> list[Piece]:
        if self.depth == MAX_NESTING:
            raise Diagnostic(
                user.span, f"this is nested over {MAX_NESTING} deep, which is the limit"
            )
        before, self.mode, self.depth = self.mode, mode or self.mode, self.depth + 1
        opened, self.open = self.open, [("}", self.mode)]
        pieces = self.run(tokens)
        self.mode, self.open, self.depth = before, opened, self.depth - 1
        return pieces

    def _token(self, bit: Bit, bits: Bits, done: list[Piece]) -> list[Piece]:
        text = bit.text

        def one(text: str, kind: Kind = self.mode) -> list[Piece]:
            return [_piece(text, bit, bit, kind)]

        in_cases = bool(self.open) and self.open[-1][0] == "cases"
        if text == "\n":
            return one(" ", "newline" if self.open else "row")
        if (
            text in signs.GAPS
            or (text == "&" and self.has_cells)
            or ("\t" in text and self.mode == "outside")
        ):
            return one(" ", "space" if in_cases else "gap")
        if text.isspace() or text in signs.SPACES:
            return one(" ", "space")
        if text in signs.ROWS:
            bits.optional()
            return one(" else ") * (bits.peek() != "\\end") if in_cases else one(" ", "row")
        if in_cases and text in (",", "."):
            return []
        if text in ("$", "$$", "\\(", "\\)", "\\[", "\\]", "\\begin", "\\end"):
            return self._delimiter(bit, bits)
        if text in ("\\{", "\\lbrace") or (text == "{" and self._follows_in(done) and _lists(bits)):
            return self._set(bit, bits)
        if text in ("{", "}"):
            return []
        if text.startswith("//"):
            return one(text[2:], "remark")
        if text == "\\backslash" and bits.peek() == "\\{":
            return one("∖")
        if text in signs.CHARACTERS:
            return one(signs.CHARACTERS[text])
        if text in signs.OPERATORS:
            return one(f" {signs.OPERATORS[text]} ", "math")
        return self._macro(bit, bits, in_cases) if text[0] == "\\" else one(text)

    @staticmethod
    def _follows_in(done: list[Piece]) -> bool:
        last = next((piece for piece in reversed(done) if piece.kind != "space"), None)
        return last is not None and last.text.strip() in ("in", "∈", "=")

    def _macro(self, bit: Bit, bits: Bits, in_cases: bool) -> list[Piece]:
        name = bit.text
        if name in signs.SILENT:
            if name in ("\\left", "\\right"):
                bits.accept(".")
            return []
        if name in signs.DROPPING:
            bits.accept("*")
            bits.optional()
            for _ in range(signs.DROPPING[name]):
                bits.argument(bit)
            return [_piece(" ", bit, bit, "gap")] * (name == "\\hspace")
        if name == "\\not" and bits.peek() in ("=", "\\equiv"):
            return [_piece(" ≠ ", bit, bits.take())]
        if name in signs.TYPEWRITER:
            return _literal(bits.argument(bit), bit)
        if name in signs.ARROWS:
            return [
                _piece(f" {signs.ARROWS[name]}", bit, bit),
                *self._inner(bits.argument(bit), bit),
            ]
        if name in ("\\overset", "\\stackrel"):
            above, below = (self._inner(bits.argument(bit), bit) for _ in range(2))
            return (
                [_piece(" := ", bit, bit)] if _tight(below) == "=" else _arrow(above, bit) + below
            )
        if name == "\\pmod":
            return [_piece(f" (mod {_tight(self._inner(bits.argument(bit), bit))}) ", bit, bit)]
        if name not in (*signs.FONTS, *signs.TEXT, *signs.REMARKS):
            return [_piece(f" {name} ", bit, bit, "unknown")]
        bits.accept("*")
        mode: Kind = "math" if name in signs.FONTS else "prose"
        pieces = self._inner(bits.argument(bit), bit, mode)
        text = "".join(piece.text for piece in pieces)
        if name in signs.REMARKS:
            return [_piece(text, bit, bit, "remark"), _piece(" ", bit, bit, "row")]
        hyphens = {x.kind for x in pieces if "-" in x.text}
        if not self.depth and hyphens == {"prose"} and re.fullmatch(r"\w+(-\w+)+", text):
            return [_piece(text.replace("-", "_"), pieces[0], pieces[-1], mode)]
        if in_cases and text.strip(" .,") in ("otherwise", "else"):
            return []
        if pieces and text.split() and set(text.split()) <= signs.KEYWORDS:
            return [_piece(f" {text} ", pieces[0], pieces[-1])]
        return list(_phrases(pieces))

    def _delimiter(self, bit: Bit, bits: Bits) -> list[Piece]:
        """A formula in the text goes on with its row. A display has rows of its own."""
        name, opens = bit.text, bit.text == "\\begin"
        if name in ("\\begin", "\\end"):
            name = "".join(x.text for x in bits.argument(bit)).strip(" *")
            if opens and name not in signs.MATH - {"array", "aligned"}:
                bits.optional()
            for _ in range(signs.ARGUMENTS.get(name, 0) * opens):
                bits.argument(bit)
            if name not in (*signs.MATH, *signs.TABLES):
                return [_piece(" ", bit, bit, "row")]
        if not opens and self.open and self.open[-1][0] == name:
            self.mode = self.open.pop()[1]
        elif opens or name in signs.DELIMITERS:
            self.open.append((signs.DELIMITERS.get(name, name), self.mode))
            self.mode = self.mode if name in signs.TABLES else "math"
        if name == "cases":
            return [_piece("(" if opens else ")", bit, bit)]
        return [_piece(" ", bit, bit, "space" if name in ("$", "\\(", "\\)") else "row")]

    def _set(self, opener: Bit, bits: Bits) -> list[Piece]:
        closer = {"{": "}", "\\{": "\\}", "\\lbrace": "\\rbrace"}[opener.text]
        items: list[list[Piece]] = [[]]
        for piece in self._inner(bits.until(closer, opener), opener, "math"):
            if piece.text == "," and piece.kind != "literal" and items[-1]:
                items.append([])
            elif piece.kind not in (*BLANK, "row"):
                items[-1].append(piece)
        pieces = [_piece(" {", opener, opener)]
        for number, item in enumerate(filter(None, items)):
            dots = _tight(item) in ("…", "...") and item[0].kind != "literal"
            text = ", " * bool(number) + ("…" if dots else _symbol(item))
            pieces += _unknown(item) or [_piece(text, item[0], item[-1])]
        return [*pieces, _piece("} ", pieces[-1], pieces[-1])]

    def _scripts(self, bits: Bits, done: list[Piece]) -> None:
        """The subscript, superscript and primes that follow the last piece become part of it."""
        if self.mode == "prose" or (self.mode == "outside" and bits.stack[-1].text == "'"):
            mark = bits.stack.pop()
            return _append(done, _piece(mark.text, mark, mark, self.mode))
        scripts: dict[str, list[Piece]] = {"_": [], "^": [], "'": []}
        first = last = bits.stack[-1]
        while bits.stack and bits.stack[-1].text in scripts:
            last, found = bits.stack.pop(), list[Piece]()
            if last.text != "'":
                found = self._inner(self._script(last, bits), last, "math")
            is_prime = last.text == "'" or (last.text == "^" and set(_tight(found)) == {"'"})
            again = [_piece("_", last, last)] * bool(scripts[last.text] and not is_prime)
            scripts["'" if is_prime else last.text] += again + (
                found or [_piece("'" * is_prime, last, last)]
            )
        while done and done[-1].kind == "space":
            done.pop()
        base = (
            done.pop()
            if done and done[-1].kind not in (*BLANK, "row")
            else _piece("", first, first)
        )
        done += _with_scripts(base, scripts["_"], scripts["^"], _tight(scripts["'"]), first)
        return None

    @staticmethod
    def _script(mark: Bit, bits: Bits) -> list[Bit]:
        """`C_ab` is read as it was meant, and `Q_\\text{a}` as TeX reads it."""
        if bits.peek() not in (*signs.FONTS, *signs.TEXT, *signs.TYPEWRITER):
            return bits.argument(mark, whole_word=True)
        font = bits.take()
        return [font, font._replace(text="{"), *bits.argument(font), font._replace(text="}")]


def _lists(bits: Bits) -> bool:
    """Whether the group that has just begun is a set, typed with bare braces."""
    inside = takewhile(lambda bit: bit.text not in ("{", "}"), reversed(bits.stack))
    return any(bit.text == "," for bit in inside)


def _append(done: list[Piece], piece: Piece) -> None:
    """Letters that touch are one name, whatever their fonts, and “a” is a symbol in quotes."""
    if piece.text == "”" and piece.kind != "literal" and [x.text for x in done[-2:-1]] == ["“"]:
        done[-2:] = [_piece(quote(done[-1].text), done[-2], piece)]
        return
    touch = done and re.fullmatch(r"\w\w", done[-1].text[-1:] + piece.text[:1])
    if touch and {piece.kind, done[-1].kind}.isdisjoint(["remark", "literal"]):
        done[-1] = _piece(done[-1].text + piece.text, done[-1], piece, done[-1].kind)
    else:
        done.append(piece)


def _phrases(pieces: list[Piece]) -> Iterator[Piece]:
    """Each run of prose as one piece."""
    has_prose = any(piece.kind == "prose" for piece in pieces)
    for is_prose, group in groupby(
        pieces, lambda x: has_prose and x.kind in ("prose", "space", "newline")
    ):
        run = list(group)
        text = "".join(piece.text for piece in run)
        if is_prose and text.strip():
            words = set(text.split()) <= signs.KEYWORDS
            yield _piece(
                f" {text} " if words else text, run[0], run[-1], "math" if words else "prose"
            )
        else:
            yield from run


def _literal(bits: list[Bit], user: Bit) -> list[Piece]:
    """The text of \\texttt, where crasp writes `{\\char38}` for & and `[U+8A9E]` for 語."""

    def character(found: re.Match[str]) -> str:
        point = int(found[1], 16) if found[1] else int(found[2] or -1)
        if 0 <= point <= sys.maxunicode:
            return chr(point)
        if found[0] in ("{", "}", "$", "\\ensuremath", *signs.SPACES):
            return ""
        return {"\\{": "{", "\\}": "}"}.get(found[0]) or signs.CHARACTERS[found[0]]

    pattern = r"\[U\+([0-9A-F]{4,6})\]|\\char([0-9]{1,7}) ?|\\[A-Za-z]+|\\.|[{}$]"
    try:
        text = re.sub(pattern, character, "".join(bit.text for bit in bits).strip())
    except KeyError as error:
        return [_piece(f" {error.args[0]} ", user, user, "unknown")]
    return [_piece(text, user, (bits or [user])[-1], "literal")]


def _symbol(pieces: Sequence[Piece]) -> str:
    """In quotes, unless it could be a variable."""
    text = _tight(pieces)
    if any(piece.kind == "literal" for piece in pieces):
        return quote(text)
    is_name = text.isidentifier() and text not in KEYWORDS
    return text if is_name or re.fullmatch('".+"', text) else quote(text)


def _arrow(above: Sequence[Piece], place: Bit | Piece) -> list[Piece]:
    """The direction of a count, from what is drawn over its sign."""
    text = _tight(above)
    sign = "◁" if set(text) & set("←↼◁") else "▷" if set(text) & set("→⇀▷") else "^"
    return [_piece(f" {sign}", place, place)]


def _with_scripts(
    base: Piece, below: list[Piece], above: list[Piece], primes: str, mark: Bit
) -> list[Piece]:
    stem, lower, upper = base.text.strip(), _tight(below), _tight(above)
    last = max([base, *below, *above], key=lambda piece: piece.end)
    spaced = [
        x._replace(text=", ", kind="math")
        if x.kind == "row"
        else x._replace(kind="space")
        if x.kind in BLANK
        else x
        for x in below
    ]
    if stem in ("#", "∃", "∀"):
        brackets = [_piece("[", mark, mark), *spaced, _piece("]", last, last)] * bool(below)
        return [*_arrow(above, base) * bool(above), base._replace(text=stem), *brackets]
    if not above and (stem in ("⋀", "⋁", "∑") or (stem in ("min", "max", "Σ") and "∈" in lower)):
        everything = [_piece(" ∈ Σ", last, last)] * ("∈" not in lower)
        return [base._replace(text=f" {stem}_{{ "), *spaced, *everything, _piece(" } ", last, last)]
    if unknown := _unknown([base, *below, *above]):
        return unknown
    if stem.upper() == "MOD" and lower.isdigit() and upper.isdigit():
        return [_piece(f"MOD_{lower}^{upper}", base, last)]
    if not re.fullmatch(
        r"\w+", stem[-1:] + upper
    ):  # The parser will object, unless it is a comment.
        return [
            base,
            _piece(f"^{upper}" * bool(upper) + f"_{lower}" * bool(lower) + primes, mark, last),
        ]
    name = stem + upper
    if re.fullmatch('".+"', lower) and below[0].kind != "literal":
        name += f"_{lower}"
    elif lower:
        exact = any(x.kind == "literal" for x in below) and markup_in(subscripted(name, lower))
        name = f"{name}_{quote(lower)}" if exact else subscripted(name, lower)
    return [_piece(" " * base.text.startswith(" ") + name + primes + " ", base, last)]
