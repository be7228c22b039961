"""Telling the code in a row of LaTeX from the words beside it, which become a comment.

Words are a comment only where no formula could go on with them. In doubt they stay code, so that
the parser objects.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from crasp.language.latex.pieces import BLANK, Piece
from crasp.language.latex.signs import KEYWORDS

_DEFINES = (":=", "≔", "←", "≜")
_JOINING = KEYWORDS - {"true", "false"}
_WORDS = ("prose", "outside")


def lines(pieces: list[Piece]) -> Iterator[Piece]:
    """A line of plain text for each row."""
    for is_break, run in groupby(pieces, lambda piece: piece.kind == "row"):
        row = list(run)
        while not is_break and (row := _stripped(row)):
            code, comment, row = _parts(row)
            yield from (code := _stripped(code))
            if words := " ".join("".join(piece.text for piece in comment).split()):
                yield comment[0]._replace(text=f" // {words}")
            last = (comment or code)[-1]
            yield last._replace(text="\n", start=last.end, end=last.end + 1)


def _stripped(row: list[Piece]) -> list[Piece]:
    filled = [k for k, piece in enumerate(row) if piece.kind not in BLANK]
    return row[filled[0] : filled[-1] + 1] if filled else []


def _parts(row: list[Piece]) -> tuple[list[Piece], list[Piece], list[Piece]]:
    """The code, the comment, and what is left if a further definition follows that."""
    defining = [k for k, x in enumerate(row) if x.text.strip() in _DEFINES and x.kind != "prose"]
    if not defining and (heading := _alphabet_in_heading(row)):
        return heading, [], []
    for start in _comment_starts(row):
        if row[start].kind == "remark":
            return row[:start], row[start : start + 1], row[start + 1 :]
        following = next((k for k in defining if k > start), None)
        if following is None:
            return row[:start], row[start:], []
        breaks = [k for k in range(start + 1, following) if row[k].kind in ("gap", "newline")]
        head = max(k for k in range(following) if row[k].kind not in BLANK)
        if cut := next((k for k in reversed(breaks) if k < head), None):
            return row[:start], row[start:cut], row[cut:]
    return row, [], []


def _alphabet_in_heading(row: Sequence[Piece]) -> list[Piece]:
    """As in "a*b* over Σ = {a, b}"."""
    filled = [piece for piece in row if piece.kind not in BLANK]
    for index, piece in enumerate(filled):
        after = (
            "".join(x.text for x in filled[index + 1 :])
            if piece.text.split()[-1:] == ["over"]
            else ""
        )
        if re.fullmatch(r"Σ *= *\{.*\} *[.:]?", after):
            return [x for x in filled[index + 1 :] if x.text != ":"]
    return []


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
