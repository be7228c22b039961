"""`Program`, which ties the language to the interpreter."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from crasp.alphabet import Alphabet, Codes, Word
from crasp.errors import ProgramError
from crasp.interpreter.loop import recording_loop, verdict_loop
from crasp.interpreter.lowering import lower
from crasp.interpreter.machine import Machine, Test
from crasp.interpreter.trace import Trace
from crasp.language.listing import Listing
from crasp.language.nodes import count_depth, tested_symbols
from crasp.language.parser import parse_listing
from crasp.language.printer import format_listing, symbol_test

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


def parse(text: str, filename: str = "<string>") -> Program:
    """Read and check a program. `filename` appears in error messages."""
    if not isinstance(text, str):
        raise ProgramError(
            f"parse takes a program's text, not {type(text).__name__}; crasp.load reads a file"
        )
    return Program(parse_listing(text, str(filename)))


class Program:
    """A checked C-RASP program. Get one from `parse`, `load` or a `Builder`.

    Two programs are equal when their canonical forms are, comments aside.
    """

    def __init__(self, listing: Listing) -> None:
        self.listing = listing
        symbols = listing.declared or tested_symbols(listing.definitions)
        self.encoding = Alphabet(symbols, declared=listing.declared is not None)

    @property
    def alphabet(self) -> tuple[str, ...]:
        """The declared symbols or, with no `alphabet` line, those that the program tests."""
        return self.encoding.symbols

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the definitions, in order. The last is the verdict."""
        return tuple(definition.name for definition in self.listing.definitions)

    @cached_property
    def depth(self) -> int:
        """The deepest nesting of `#`."""
        return count_depth(self.listing.definitions)

    @property
    def description(self) -> str:
        """The program's opening comment line."""
        comments = (*self.listing.header, *self.listing.definitions[0].above)
        return next(filter(None, comments), "").lstrip("/").strip()

    @cached_property
    def machine(self) -> Machine:
        return lower(self.listing.definitions, self.encoding)

    def accepts(self, word: Word) -> bool:
        """The verdict on a word."""
        return self._verdict(self.encoding.encode(word))

    def accepts_all(self, words: Iterable[Word]) -> NDArray[np.bool_]:
        """The verdict on each word."""
        import numpy as np

        return np.fromiter(map(self._verdict, self.encoding.encode_all(words)), dtype=bool)

    def run(self, word: Word) -> NDArray[np.bool_]:
        """The verdict on each non-empty prefix."""
        (verdicts,) = self._prefix_verdicts(self.encoding.encode(word))
        return _array(verdicts, boolean=True)

    def trace(self, word: Word) -> Trace:
        """The value of every symbol test and definition at every position."""
        symbols = tuple(self.encoding.split(word))
        codes = self.encoding.encode(word if isinstance(word, str) else symbols)
        booleans = {definition.name: definition.boolean for definition in self.listing.definitions}
        rows = {
            name: _array(values, booleans.get(name, True))
            for name, values in zip(self._rows, self._all_values(codes), strict=True)
        }
        accepted = bool(rows[self.names[-1]][-1]) if codes else self._verdict(codes)
        return Trace(symbols, rows, accepted)

    def to_latex(self) -> str:
        """The program as an `align*` environment, for a paper."""
        from crasp.display.latex import format_program

        return format_program(self.listing)

    @cached_property
    def _rows(self) -> dict[str, int]:
        names = self.machine.names
        tests = {op.code: k for k, op in enumerate(self.machine.operations) if isinstance(op, Test)}
        return {symbol_test(self.alphabet[c], names): tests[c] for c in sorted(tests)} | dict(names)

    @cached_property
    def _verdict(self) -> Callable[[Codes], bool]:
        return verdict_loop(self.machine)

    @cached_property
    def _prefix_verdicts(self) -> Callable[[Codes], list[list[Any]]]:
        return recording_loop(self.machine, [self.machine.verdict])

    @cached_property
    def _all_values(self) -> Callable[[Codes], list[list[Any]]]:
        return recording_loop(self.machine, list(self._rows.values()))

    @cached_property
    def _code(self) -> str:
        return format_listing(self.listing, comments=False)

    def __str__(self) -> str:
        return format_listing(self.listing)

    def __repr__(self) -> str:
        return (
            f"<crasp.Program {self.names[-1]}: {len(self.names)} definitions, depth {self.depth}>"
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Program) and self._code == other._code

    def __hash__(self) -> int:
        return hash(self._code)

    def __reduce__(self) -> tuple[Callable[[str], Program], tuple[str]]:
        return parse, (str(self),)


def _array(values: list[Any], boolean: bool) -> NDArray[Any]:
    import numpy as np

    if boolean:
        return np.frombuffer(bytearray(values), dtype=bool)
    try:
        return np.fromiter(values, dtype=np.int64, count=len(values))
    except OverflowError:
        return np.array(values, dtype=object)
