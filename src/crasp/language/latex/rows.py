"""Telling the code in a row of LaTeX from the words beside it, which become a comment.

Words are a comment only where no formula could go on with them. In doubt they stay code, so that
the parser objects.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from crasp.language.latex.pieces import BLANK, Piece
from crasp.language.latex.signs import KEYWORDS

_DEFINES = (":=", "≔", "←", "≜")
_JOINING = KEYWORDS - {"true", "false"}
# Before a formula, these words may be part of the program.
_CONNECTING = re.compile(
    r"\s*(and|or|not|if|else|iff|implies|xor|nor|unless|when|whenever|provided|then|but|otherwise"
    r"|plus|minus|times)\b"
)
# After a formula, these go on with it even if only words follow.
_CONTINUING = re.compile(r"\s*(and|or|xor|nor|but|unless|except|provided|else|plus|minus|times)\b")
_WORDS = ("prose", "outside")


def lines(pieces: list[Piece]) -> Iterator[Piece]:
    """A line of plain text for each row."""
    for row in filter(None, map(_stripped, _rows(pieces))):
        code, comment = _parts(row)
        yield from (code := _stripped(code))
        if words := " ".join("".join(piece.text for piece in comment).split()):
            yield comment[0]._replace(text=f" // {words}")
        last = (code or comment)[-1]
        yield last._replace(text="\n", start=last.end, end=last.end + 1)


def _rows(pieces: list[Piece]) -> Iterator[list[Piece]]:
    """A second definition in a row starts a new one, from the cell or line that has its name."""
    start = last_break = head = 0
    has_definition = False
    for index, piece in enumerate(pieces):
        if piece.kind == "row":
            yield pieces[start:index]
            start, has_definition = index + 1, False
        elif piece.kind in ("gap", "newline"):
            last_break = index
        elif _defines(piece):
            if has_definition and head > start:
                yield pieces[start:head]
                start = head
            has_definition, last_break = True, start
        elif piece.kind != "space":
            head = last_break
    yield pieces[start:]


def _defines(piece: Piece) -> bool:
    return piece.text.strip() in _DEFINES and piece.kind not in ("prose", "remark", "literal")


def _stripped(row: list[Piece]) -> list[Piece]:
    filled = [k for k, piece in enumerate(row) if piece.kind not in BLANK]
    return row[filled[0] : filled[-1] + 1] if filled else []


def _parts(row: list[Piece]) -> tuple[list[Piece], list[Piece]]:
    """The code and the comment, which never has a definition in it."""
    sign = max((k for k, piece in enumerate(row) if _defines(piece)), default=-1)
    if sign < 0 and (heading := _alphabet_in_heading(row)):
        return heading, []
    formulas = max((k for k, piece in enumerate(row) if piece.kind == "math"), default=-1)
    for start in _comment_starts(row):
        piece = row[start]
        goes_on = (start < formulas and _CONNECTING.match(piece.text)) or (
            start and piece.kind == "prose" and _CONTINUING.match(piece.text)
        )
        if start > sign and not goes_on:
            return row[:start], row[start:]
    return row, []


def _alphabet_in_heading(row: Sequence[Piece]) -> list[Piece]:
    """As in "a*b* over Σ = {a, b}"."""
    filled = [piece for piece in row if piece.kind not in BLANK and piece.text != ":"]
    last = max((k for k, x in enumerate(filled) if x.text.split()[-1:] == ["over"]), default=None)
    after = [] if last is None else filled[last + 1 :]
    return after if re.fullmatch(r"Σ *= *\{.*\} *\.?", "".join(x.text for x in after)) else []


def _comment_starts(row: Sequence[Piece]) -> Iterator[int]:
    if _is_sentence(row):
        yield 0
    last_code = max((k for k, x in enumerate(row) if x.kind not in (*BLANK, "prose")), default=0)
    previous, depth, has_gap, has_letter, in_range = None, 0, False, False, False
    for index, piece in enumerate(row):
        text = piece.text.strip()
        if piece.kind in BLANK:
            has_gap |= piece.kind == "gap"
            continue
        if piece.kind == "remark":
            yield index
        elif previous and has_letter and not depth and not in_range and _ends_operand(previous):
            words = (
                row[index + 1] if text == "(" and has_gap and row[index + 1 : index + 2] else piece
            )
            if words.kind in _WORDS and _are_words(words.text):
                after_formula = words.kind == "outside" and previous.kind != "outside"
                if has_gap or after_formula or (" " in text and index > last_code):
                    yield index
        if piece.kind not in ("literal", "prose") and text in ("(", "[", ")", "]"):
            depth += 1 if text in "([" else -1
        is_position = text in ("i", "j") and previous is not None and previous.text == "["
        in_range = is_position or (in_range and (depth > 0 or text == "]"))  # The body is to come.
        previous, has_gap, has_letter = piece, False, has_letter or any(map(str.isalpha, text))


def _ends_operand(piece: Piece) -> bool:
    text = piece.text.strip()
    return bool(re.search(r"""[\w)\]}'"⊤⊥.,]$""", text)) and text.split()[-1] not in _JOINING


def _are_words(text: str) -> bool:
    return bool(re.match(r"\s*[\w#(]", text)) and text.strip() not in _JOINING - {"for", "where"}


def _is_sentence(row: Sequence[Piece]) -> bool:
    """Whether a row is all comment: words with at most some formulas among them."""
    first, text = row[0], "".join(piece.text for piece in row)
    formulas = "".join(piece.text for piece in row if piece.kind == "math")
    if "=" in formulas and re.search(r"[_#∧∨<>≤≥]|\(i\)", formulas):  # It may define something.
        return False
    if first.kind == "prose":
        words = " ".join(piece.text for piece in row if piece.kind == "prose").split()
        return " " in first.text and len(words) > 1 and _are_words(first.text)
    outside = "".join(piece.text if piece.kind == "outside" else " " for piece in row)
    starts = re.match(r"(?:[-#]+ +)+\S|([^\W\d_]{2,})(?![\w(])|A [a-z]{2}", text)
    if text in KEYWORDS:  # as between two displays
        return first.kind == "outside"
    is_code = starts is None or starts[1] in (
        *KEYWORDS - {"where"},
        "alphabet",
        "ALPHABET",
        "exists",
        "forall",
    )
    return first.kind == "outside" and not is_code and not re.search("[=<>≤≥]", outside)
