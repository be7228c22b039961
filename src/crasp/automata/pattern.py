"""Reading a regex into postfix form, in the syntax of Python's `re` or in that of textbooks."""

from __future__ import annotations

import re
import unicodedata
from typing import Literal, NamedTuple, NoReturn

from crasp.automata import notation
from crasp.automata.notation import CONSTANTS, OPERATORS, Syntax
from crasp.base.alphabet import Alphabet, combines, symbol_fault
from crasp.base.errors import RegexError
from crasp.base.text import shortened, visible, width

MAX_PATTERN = 200_000  # characters
MAX_CLASS = 1000  # symbols that a class may bring into an alphabet

_REPEAT = re.compile(r"\{(?=[0-9,])([0-9]*)(,?)([0-9]*)\}")
_SPACED_REPEAT = re.compile(r"\{(?=\s*[0-9,])[0-9,\s]*\}")
_DIGIT_PAIR = re.compile(r"\{\s*([0-9])\s*,\s*([0-9])\s*\}")
_SET = re.compile(r"\{\s*[^{}\s|)*+?][^{}]*[,}]")
_OPERAND = re.compile(r"\s*[^\s|)*+?]")
_SIGNS = "".join(OPERATORS) + notation.SUPERSCRIPTS
_WORD, *_PLAIN_WORDS = (  # with any signs in it; without them; and that inside a set
    re.compile(rf"(?:[^\s\\|()\[*+?{{.^${ends}]|\\[^A-Za-z0-9\s])+")
    for ends in ("", _SIGNS, _SIGNS + ",}")
)
_WORD_END = re.compile(f"[{_SIGNS},}}]")
_CLASS = re.compile(r"\[(\^?+)((?:\\.|[^\\])(?:\\.|[^\\\]])*+)\]", re.DOTALL)
_CLASS_ITEM = re.compile(r"(\\.|.)(?:-(\\.|.))?", re.DOTALL)
_CATEGORY = re.compile(r"\\(?!Sigma|dots|star)[dswDSW]")
_SHOWN = 40  # characters on each side of a fault


class PatternError(RegexError):
    offset = 0


class Atom(NamedTuple):
    """One symbol out of a set. `.` is the negation of the empty set."""

    literal: str | None = None
    ranges: tuple[tuple[str, str], ...] = ()
    categories: tuple[str, ...] = ()
    negated: bool = False

    def matches(self, symbol: str) -> bool:
        if self.literal is not None:
            return symbol == self.literal
        listed = len(symbol) == 1 and any(low <= symbol <= high for low, high in self.ranges)
        return self.negated != (listed or any(re.fullmatch(c, symbol) for c in self.categories))


class Repeat(NamedTuple):
    least: int
    most: int | None


PostfixItem = Atom | Repeat | Literal["empty", "then", "or"]


class Pattern:
    """If `alphabet` has whole words, so does the pattern, with white space between them.

    A sign that is in the alphabet is a symbol, unless it is an ASCII operator. Where the syntax is
    only `guessed`, what belongs to the other one is refused.
    """

    def __init__(
        self,
        text: str,
        alphabet: tuple[str, ...] = (),
        syntax: Syntax = "python",
        guessed: bool = False,
    ) -> None:
        if len(text) > MAX_PATTERN:
            raise RegexError(f"the pattern is longer than the limit of {MAX_PATTERN:,} characters")
        encoding = Alphabet(alphabet, declared=True)
        self.text, self.syntax, self.guessed = encoding.normalized(text), syntax, guessed
        self._alphabet, self._whole_words = encoding.codes, not encoding.by_character
        self._longest, self._textbook = encoding.longest, syntax == "textbook"
        self.steps: list[PostfixItem] = []
        self.atoms: dict[Atom, int] = {}  # and where each first stands
        self.signs: dict[str, int] = {}  # likewise, the notation that tells the syntaxes apart
        self._counts: list[tuple[int, int]] = []  # sets that Python would read as repeats
        self._parse()
        if guessed and self._textbook:
            self._refuse_python()

    def symbols(self, classes: bool) -> tuple[str, ...]:
        """The literals and, with `classes`, the symbols that the classes list."""
        found: dict[str, None] = {}
        for atom, offset in self.atoms.items():
            if atom.literal is not None:
                found[atom.literal] = None
            elif classes:
                codes = [range(ord(low), ord(high) + 1) for low, high in atom.ranges]
                if atom.categories or sum(map(len, codes)) > MAX_CLASS:
                    self.fail(offset, "this class has too many symbols; give an alphabet")
                listed = (chr(code) for span in codes for code in span)
                found |= dict.fromkeys(symbol for symbol in listed if not symbol_fault(symbol))
        return tuple(found)

    def fail(self, offset: int, message: str) -> NoReturn:
        start = max(offset - _SHOWN, 0)
        before, after = visible(self.text[start:offset]), visible(self.text[offset:][:_SHOWN])
        error = PatternError(
            f"character {offset + 1} of the pattern: {message}\n"
            f"  {before}{after}\n  {' ' * width(before)}^"
        )
        error.offset = offset
        raise error

    def _parse(self) -> None:
        """Each branch starts as the empty word, and an item joins it once no repeat can follow."""
        text, steps = self.text, self.steps
        groups: list[tuple[int, bool]] = []  # where each opened, and `branched` outside it
        branched = False
        last: Literal["nothing", "item", "repeat"] = "nothing"
        owing: int | None = None  # an operator that still needs its right operand
        steps.append("empty")
        at = 0
        while at < len(text):
            start = at
            at += 1
            if text[start].isspace():
                continue
            in_set = bool(groups) and text[groups[-1][0]] == "{"
            sign = self._sign(start, in_set)
            if sign == "repeat":
                if last != "item":
                    self._misplaced_repeat(start, last == "repeat")
                repeat, at = self._repeat(start)
                steps.append(repeat)
                last = "repeat"
                continue
            if owing is not None and sign in ("|", "∪", "·", ")", "}"):
                self._lone_operator(owing)
            if sign in ("∪", "·") and last == "nothing":
                self._lone_operator(start)
            owing = start if sign in ("∪", "·", "{") else None
            if last != "nothing":
                steps.append("then")
            if sign in ("|", "∪", ")", "}") and branched:
                steps.append("or")
            if sign == "·":
                last = "nothing"
            elif sign in ("|", "∪"):
                steps.append("empty")
                branched, last = True, "nothing"
            elif sign in ("(", "{"):
                at = self._opening(start, last != "nothing")
                groups.append((start, branched))
                steps.append("empty")
                branched, last = False, "nothing"
            elif sign in (")", "}"):
                if not groups or in_set != (sign == "}"):
                    self.fail(start, rf"this bracket closes nothing; write \{sign} for the symbol")
                branched, last = groups.pop()[1], "item"
            else:
                item, at = self._item(start, in_set)
                steps.append(item)
                if isinstance(item, Atom):
                    self.atoms.setdefault(item, start)
                last = "item"
        if groups:
            opened = groups[-1][0]
            self.fail(
                opened, rf"this bracket is never closed; write \{text[opened]} for the symbol"
            )
        if owing is not None:
            self._lone_operator(owing)
        if last != "nothing":
            steps.append("then")
        if branched:
            steps.append("or")

    def _sign(self, at: int, in_set: bool) -> str:
        """The operator that starts here, or an empty string. ∪ is a union that needs both sides."""
        text, character = self.text, self.text[at]
        if character in "()":
            return character
        if not character.isascii() and self._known_word(at):
            return ""
        sign = OPERATORS.get(character, character)
        if sign in "|?":
            self.signs.setdefault("python", at)
        if sign in "|·":
            return sign
        if sign in "*?⁺":
            return "repeat"
        if not self._textbook:
            if sign == "+" and _OPERAND.match(text, at + 1):
                self.signs.setdefault("x+y", at)
            return "repeat" if sign == "+" or (sign == "{" and _REPEAT.match(text, at)) else ""
        if sign == "+":
            self.signs.setdefault("x+y", at)
        if sign in "+∪" or (sign == "," and in_set):
            return "∪"
        if sign == "^" or sign in notation.SUPERSCRIPTS:
            return "repeat"
        return sign if sign in "{}" and (in_set or not self._known_word(at)) else ""

    def _known_word(self, at: int) -> str:
        """The longest symbol of the alphabet that stands here, whatever signs it has in it."""
        if not self._whole_words:
            return self.text[at] * (self.text[at] in self._alphabet)
        found = _WORD.match(self.text, at, at + self._longest + 1)
        word = found[0] if found else ""
        ends = [len(word), *reversed([sign.start() for sign in _WORD_END.finditer(word)])]
        return next((word[:end] for end in ends if word[:end] in self._alphabet), "")

    def _opening(self, at: int, follows: bool) -> int:
        """Where the inside of a group or a set starts."""
        if self.text[at] == "{":
            self.signs.setdefault("{x,y}", at)
            if follows and (count := _SPACED_REPEAT.match(self.text, at)):
                self._counts.append(count.span())
        elif self.text.startswith("?", at + 1):
            if not self.text.startswith("?:", at + 1):
                self.fail(at, "of the groups that start with (?, only (?:…) is supported")
            self.signs.setdefault("python", at)
            return at + 3
        return at + 1

    def _refuse_python(self) -> None:
        """Nobody writes a union as + beside Python's own signs, or means a set by `a{2,3}`."""
        if "x+y" in self.signs and "python" in self.signs:
            self.fail(
                max(self.signs["x+y"], self.signs["python"]),
                "this mixes + as union with Python's signs; give the syntax if that is meant",
            )
        inside = {offset for span in self._counts for offset in range(*span)}
        used = (self.text[k] for k in range(len(self.text)) if k not in inside)
        known = set(self._alphabet or filter(str.isalnum, used))
        for start, end in self._counts:
            pair = _DIGIT_PAIR.fullmatch(self.text, start, end)
            digits = set(pair.groups() if pair else ())
            if len(digits) < 2 or not (digits <= known or (known <= digits and not self._alphabet)):
                self.fail(start, "this looks like a repeat; for a set, give the syntax")

    def _lone_operator(self, at: int) -> NoReturn:
        sign = self.text[at]
        need = "is followed by no word" if sign in "{," else "needs a pattern on each side"
        self.fail(at, f"{sign} {need}; write \\{sign} for the symbol")

    def _misplaced_repeat(self, at: int, repeated: bool) -> NoReturn:
        if repeated:
            self.fail(at, "a repeat cannot follow a repeat; put the first in brackets")
        self.fail(at, f"there is nothing to repeat; write \\{self.text[at]} for the symbol")

    def _repeat(self, at: int) -> tuple[Repeat, int]:
        text, end = self.text, at + 1
        sign = OPERATORS.get(text[at], text[at])
        if sign == "⁺":
            self.signs.setdefault(sign, at)
        elif sign == "{" and (found := _REPEAT.match(text, at)):
            sign, end = found[0][1:-1], found.end()
            self.signs.setdefault("{x,y}", at)
        elif sign not in "*+?":
            if not (found := notation.POWER.match(text, at)):
                self.fail(at, r"after ^ comes *, +, one digit or {12}; write \^ for the symbol")
            sign = unicodedata.normalize("NFKC", found[str(found.lastgroup)]).replace("∗", "*")
            end = found.end()
        if text.startswith("?", end):  # A lazy repeat matches the same whole words.
            if self._textbook:
                self._misplaced_repeat(end, repeated=True)
            end += 1
        if sign in ("*", "+", "⁺", "?"):
            return Repeat(int(sign in "+⁺"), 1 if sign == "?" else None), end
        least, comma, most = sign.partition(",")
        if max(len(least), len(most)) > 9:
            self.fail(at, "this repeat is too large")
        repeat = Repeat(int(least or 0), int(most or least) if most or not comma else None)
        if repeat.most is not None and repeat.most < repeat.least:
            self.fail(at, "the least number of repeats is above the greatest")
        return repeat, end

    def _item(self, at: int, in_set: bool) -> tuple[PostfixItem, int]:
        text, character = self.text, self.text[at]
        if character.isascii() and character.isalnum() and not self._whole_words:
            return Atom(character), at + 1
        if character == ".":
            if self._textbook:
                self.fail(at, r"write Σ for any symbol, · to join, or \. for the symbol")
            return Atom(negated=True), at + 1
        if character == "[":
            self.signs.setdefault("python", at)
            return self._class(at)
        if category := _CATEGORY.match(text, at):
            self.signs.setdefault("python", at)
            return Atom(categories=(category[0],)), category.end()
        if character in "^$":
            self.fail(
                at,
                f"anchors are not supported, as a pattern matches the whole word; "
                f"write \\{character} for the symbol",
            )
        if _SPACED_REPEAT.match(text, at):
            self.fail(at, r"write a repeat as {m,n} with no spaces, or \{ for the symbol")
        written = self._written(at, in_set)
        if written not in self._alphabet:
            if self._textbook and (constant := CONSTANTS.get(written)):
                return "empty" if constant == "ε" else Atom(negated=constant == "Σ"), at + 1
            self._refuse_notation(written, at)
        if written[0] == "\\":
            self._character(written[:2], at)
        symbol = re.sub(r"(?s)\\(.)", r"\1", written)
        if fault := symbol_fault(symbol):
            self.fail(at, fault)
        return Atom(literal=symbol), at + len(written)

    def _written(self, at: int, in_set: bool) -> str:
        """The text of one symbol. A whole word ends at a sign, unless the alphabet has it so."""
        if self._whole_words and (word := _PLAIN_WORDS[in_set].match(self.text, at)):
            return max(word[0], self._known_word(at), key=len)
        plain = self.text[at : at + 1 + (self.text[at] == "\\")]
        return max(plain, self._known_word(at), key=len)

    def _refuse_notation(self, written: str, at: int) -> None:
        escaped = f"\\{written} for the symbol"
        if advice := notation.IN_PYTHON.get(CONSTANTS.get(written) or OPERATORS.get(written, "")):
            self.fail(at, f"write {advice}, or {escaped} {written}, or use the textbook syntax")
        if written == "{" and self.guessed and _SET.match(self.text, at):
            self.fail(
                at, f"this set is never closed, or stands in Python's syntax; write {escaped}"
            )
        if len(written) == 1 and combines(written):
            self.fail(at, "this accent is not part of its letter; give an alphabet of whole words")
        if len(written) == 1 and notation.looks_like_notation(written):
            self.fail(at, f"{visible(written)} is not supported; write {visible(escaped)}")

    def _character(self, written: str, at: int) -> str:
        if written == "\\":
            self.fail(at, r"the pattern ends in a backslash; write \\ for the symbol")
        if len(written) == 2 and written.isascii() and written[1].isalnum():
            self.fail(
                at, rf"{written} is not supported; the escapes are \d, \w, \s and punctuation"
            )
        return written[-1]

    def _class(self, at: int) -> tuple[Atom, int]:
        found = _CLASS.match(self.text, at)
        if not found:
            self.fail(at, r"this class is never closed; write \[ for the symbol")
        ranges, categories = [], []
        for item in _CLASS_ITEM.finditer(self.text, *found.span(2)):
            if not item[2] and _CATEGORY.fullmatch(item[1]):
                categories.append(item[1])
                continue
            ends = item[1], item[2] or item[1]
            if any(map(_CATEGORY.fullmatch, ends)):
                self.fail(item.start(), f"{shortened(item[0])} is not a range of characters")
            low, high = (self._character(end, item.start()) for end in ends)
            if low > high:
                self.fail(item.start(), f"the range {shortened(item[0])} runs backwards")
            ranges.append((low, high))
        return Atom(None, tuple(ranges), tuple(categories), bool(found[1])), found.end()
