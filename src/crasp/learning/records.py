"""What a record, as `crasp sample` writes it or a table's row becomes, gives a learner."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from itertools import takewhile
from typing import Any, NamedTuple, TypeVar

from crasp.base.errors import CraspError
from crasp.base.outputs import EOS
from crasp.base.text import composed, counted
from crasp.learning.examples import Row, are_spaced, rows_of

T = TypeVar("T")
Record = Mapping[str, Any]

WORD_NAMES = ("word", "input", "string", "sequence", "text", "tokens", "x")
LABEL_NAMES = ("label", "output", "accepted", "accept", "verdict", "class", "target", "y")
_NO_NEXT = "a generator is learned from next symbols, which `crasp sample --next-symbols` gives"


class Records(NamedTuple):
    items: list[Any]
    place: Callable[[int], str]

    def each(self, function: Callable[[Any], T]) -> list[T]:
        """An error says which record it was."""
        found: list[T] = []
        try:
            found.extend(map(function, self.items))
        except KeyError as error:
            cause = f"this record has no {error.args[0]}"
        except CraspError as error:
            cause = str(error)
        except (TypeError, ValueError, AttributeError):
            cause = "this is not a record as `crasp sample` writes it"
        else:
            return found
        raise CraspError(f"{self.place(len(found))}: {cause}")

    def renamed(self) -> Records:
        return Records(self.each(_with_usual_names), self.place)

    def are_rasp(self) -> bool:
        """Whether each has an output, with a value for each token."""
        if not all("output" in x and isinstance(x["output"], list | str) for x in self.items):
            return False
        sizes = [tuple(map(len, pair)) for pair in self.pairs()]
        are_lists = all(isinstance(x["output"], list) for x in self.items)
        return are_lists or (all(a == b for a, b in sizes) and max(sizes)[0] > 1)

    def pairs(self) -> list[tuple[Any, Any]]:
        """A space in a word is a token only if the outputs have a value for it."""
        is_spaced = any(self.each(_has_spare_space))
        return self.each(lambda record: _pair(record, is_spaced))

    def rows(self, generator: bool) -> list[Row]:
        words = (x.get("word", x.get("prompt")) for x in self.items)
        is_spaced = are_spaced([word for word in words if isinstance(word, str)])
        return self.each(lambda record: (_next_row if generator else _row)(record, is_spaced))


def known_name(known: tuple[str, ...], names: Any) -> str | None:
    """The first that is among the names, in the singular or the plural."""
    return next((y for x in known for y in (x, f"{x}s") if y in names), None)


def symbols_in(word: Any, is_spaced: bool) -> list[str]:
    if not isinstance(word, str):
        return list(word)
    return word.split() if is_spaced else list(composed("".join(word.split())))


def _with_usual_names(record: Record) -> Record:
    found = dict(record.items())
    for known in (WORD_NAMES, LABEL_NAMES):
        if name := known_name(known, record):
            found[known[0]] = found[name.removesuffix("s")] = record[name]
    return found


def _row(record: Record, is_spaced: bool) -> Row:
    if "prompt" in record:
        prompt, answer = (symbols_in(record[x], is_spaced) for x in ("prompt", "answer"))
        return Row([*prompt, *answer], [*answer, EOS])
    (row,) = rows_of([record["word"]], [record["label"]])
    more = record.get("may_end") or record.get("prefix_labels")
    if not more or row.is_whole:
        return row
    if more[-1] != record["label"]:
        raise CraspError("its label is not that of its last prefix")
    return Row(row.word, list(more), is_whole="may_end" not in record)


def _next_row(record: Record, is_spaced: bool) -> Row:
    if "next_symbols" not in record:
        raise CraspError(_NO_NEXT)
    word, pairs = symbols_in(record["word"], is_spaced), (record["next_symbols"], record["may_end"])
    sets = [frozenset([*x, *[None] * end]) for x, end in zip(*pairs, strict=True)]
    if len(sets) != len(word) + 1:
        raise CraspError(
            f"{counted(len(word), 'symbol')} need {len(word) + 1:,} lists of next ones"
        )
    return while_allowed(word, sets)


def while_allowed(word: Any, sets: Any) -> Row:
    """Nothing is learned from what follows a symbol that a generator does not allow."""
    kept = len(list(takewhile(bool, map(frozenset.__contains__, sets, word))))
    return Row(word[:kept], list(sets[: kept + 1]))


def _has_spare_space(record: Record) -> bool:
    word, output = record["word"], record["label"]
    is_spaced = isinstance(word, str) and len(word.split()) > 1
    return is_spaced and len(word.split()) == len(
        output.split() if isinstance(output, str) else output
    )


def _pair(record: Record, is_spaced: bool) -> tuple[Any, Any]:
    word, output = record["word"], record["label"]
    tokens = word.split() if is_spaced and isinstance(word, str) else word
    is_parted = isinstance(output, str) and (is_spaced or len(output) != len(tokens))
    return tokens, output.split() if is_parted else output
