"""From LaTeX's tokens to pieces of plain text: signs, names, sets, words and breaks."""

from __future__ import annotations

import re
from itertools import pairwise, takewhile

from crasp.language.diagnostics import Diagnostic
from crasp.language.latex import signs
from crasp.language.latex.macros import Bit, Bits
from crasp.language.latex.pieces import (
    BLANK,
    Kind,
    Piece,
    append,
    literal,
    phrases,
    spanning,
    symbol,
    tight,
    unknown,
)
from crasp.language.latex.scripts import arrow, with_scripts
from crasp.language.names import OUTPUT

MAX_NESTING = 50  # of subscripts and of macros' arguments


def translated(bits: list[Bit]) -> list[Piece]:
    return _Translator(bits).run(bits)


class _Translator:
    def __init__(self, bits: list[Bit]) -> None:
        texts = {bit.text for bit in bits}
        has_math = not texts.isdisjoint(["\\begin", *signs.DELIMITERS])
        self.mode: Kind = "outside" if has_math else "math"
        pairs = pairwise(bit.text for bit in bits if bit.text.strip())
        aligns = any(a == "&" and b in (":=", "=", "\\coloneqq") for a, b in pairs)
        self.has_cells = has_math or aligns or "\\\\" in texts  # Otherwise & means and.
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
                done[-1:] = unknown(label) or [
                    spanning(f"{OUTPUT}({symbol(label)})", done[-1], label[-1] if label else bit)
                ]
            else:
                for piece in self._token(bit, bits, done):
                    append(done, piece)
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
            return [spanning(text, bit, bit, kind)]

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
            return [spanning(" ", bit, bit, "gap")] * (name == "\\hspace")
        if name == "\\not" and bits.peek() in ("=", "\\equiv"):
            return [spanning(" ≠ ", bit, bits.take())]
        if name in signs.TYPEWRITER:
            return literal(bits.argument(bit), bit)
        if name in signs.ARROWS:
            return [
                spanning(f" {signs.ARROWS[name]}", bit, bit),
                *self._inner(bits.argument(bit), bit),
            ]
        if name in ("\\overset", "\\stackrel"):
            above, below = (self._inner(bits.argument(bit), bit) for _ in range(2))
            return (
                [spanning(" := ", bit, bit)] if tight(below) == "=" else arrow(above, bit) + below
            )
        if name == "\\pmod":
            return [spanning(f" (mod {tight(self._inner(bits.argument(bit), bit))}) ", bit, bit)]
        if name not in (*signs.FONTS, *signs.TEXT, *signs.REMARKS):
            return [spanning(f" {name} ", bit, bit, "unknown")]
        bits.accept("*")
        mode: Kind = "math" if name in signs.FONTS else "prose"
        pieces = self._inner(bits.argument(bit), bit, mode)
        text = "".join(piece.text for piece in pieces)
        if name in signs.REMARKS:
            return [spanning(text, bit, bit, "remark"), spanning(" ", bit, bit, "row")]
        hyphens = {x.kind for x in pieces if "-" in x.text}
        if not self.depth and hyphens == {"prose"} and re.fullmatch(r"\w+(-\w+)+", text):
            return [spanning(text.replace("-", "_"), pieces[0], pieces[-1], mode)]
        if in_cases and text.strip(" .,") in ("otherwise", "else"):
            return []
        if text.split() and set(text.split()) <= signs.KEYWORDS:
            return [spanning(f" {text} ", pieces[0], pieces[-1])]
        return list(phrases(pieces))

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
                return [spanning(" ", bit, bit, "row")]
        if not opens and self.open and self.open[-1][0] == name:
            self.mode = self.open.pop()[1]
        elif opens or name in signs.DELIMITERS:
            self.open.append((signs.DELIMITERS.get(name, name), self.mode))
            self.mode = self.mode if name in signs.TABLES else "math"
        if name == "cases":
            return [spanning("(" if opens else ")", bit, bit)]
        return [spanning(" ", bit, bit, "space" if name in ("$", "\\(", "\\)") else "row")]

    def _set(self, opener: Bit, bits: Bits) -> list[Piece]:
        closer = {"{": "}", "\\{": "\\}", "\\lbrace": "\\rbrace"}[opener.text]
        items: list[list[Piece]] = [[]]
        for piece in self._inner(bits.until(closer, opener), opener, "math"):
            if piece.text == "," and piece.kind != "literal" and items[-1]:
                items.append([])
            elif piece.kind not in (*BLANK, "row"):
                items[-1].append(piece)
        pieces = [spanning(" {", opener, opener)]
        for number, item in enumerate(filter(None, items)):
            dots = tight(item) in ("…", "...") and item[0].kind != "literal"
            text = ", " * bool(number) + ("…" if dots else symbol(item))
            pieces += unknown(item) or [spanning(text, item[0], item[-1])]
        return [*pieces, spanning("} ", pieces[-1], pieces[-1])]

    def _scripts(self, bits: Bits, done: list[Piece]) -> None:
        """The subscript, superscript and primes that follow the last piece become part of it."""
        if self.mode == "prose" or (self.mode == "outside" and bits.stack[-1].text == "'"):
            mark = bits.stack.pop()
            return append(done, spanning(mark.text, mark, mark, self.mode))
        scripts: dict[str, list[Piece]] = {"_": [], "^": [], "'": []}
        first = last = bits.stack[-1]
        while bits.stack and bits.stack[-1].text in scripts:
            last, found = bits.stack.pop(), list[Piece]()
            if last.text != "'":
                found = self._inner(self._script(last, bits), last, "math")
            is_prime = last.text == "'" or (last.text == "^" and set(tight(found)) == {"'"})
            again = [spanning("_", last, last)] * bool(scripts[last.text] and not is_prime)
            scripts["'" if is_prime else last.text] += again + (
                found or [spanning("'" * is_prime, last, last)]
            )
        while done and done[-1].kind == "space":
            done.pop()
        base = (
            done.pop()
            if done and done[-1].kind not in (*BLANK, "row")
            else spanning("", first, first)
        )
        done += with_scripts(base, scripts["_"], scripts["^"], tight(scripts["'"]), first)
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
