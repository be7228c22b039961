"""C-RASP's `Program` with its builder, streams and traces, and the interfaces of all programs.

It may use `machine` and the packages below that.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from operator import itemgetter, mul
from typing import TYPE_CHECKING, Any, Self

from crasp.base.alphabet import Word
from crasp.base.alphabet_text import read_alphabet
from crasp.base.errors import ProgramError, UnknownName
from crasp.base.outputs import SharedNextTokens
from crasp.language.listing import Listing
from crasp.language.names import OUTPUT, plain_name
from crasp.language.nodes import count_depth
from crasp.language.printer import format_listing
from crasp.machine.interpreter import Interpreter
from crasp.machine.loop import Loop
from crasp.machine.lowering import Apart, lower
from crasp.machine.matching import Matcher
from crasp.machine.operations import Given, Machine
from crasp.program.interface import BaseProgram
from crasp.program.patches import Patch, integers, patched_rows
from crasp.program.recognizer import Recognizer
from crasp.program.stream import Stream
from crasp.program.trace import Trace, row_name

if TYPE_CHECKING:
    from crasp.base.arrays import Array, Flags


def parse(text: str, filename: str = "<string>") -> Program:
    """Read and check a program. `filename` appears in error messages."""
    if not isinstance(text, str):
        raise ProgramError(
            f"parse takes a program's text, not {type(text).__name__}; crasp.load reads a file"
        )
    return _parsed(text, str(filename), limited=True)


@lru_cache(maxsize=16)
def reparse(text: str) -> Program:
    """A program from the text saved in a pickle or a model.

    A worker that is sent the same program with every task parses and compiles it once.
    """
    return _parsed(text, "the saved program", limited=False)


def _parsed(text: str, filename: str, limited: bool) -> Program:
    from crasp.language.parser import parse_listing  # RASP and models do without Lark.

    return Program(parse_listing(text, filename, limited))


class Program(Recognizer, BaseProgram):
    """A checked C-RASP program. Get one from `parse`, `load` or a `Builder`.

    Two programs are equal when their canonical forms are, comments aside.
    """

    needs_bounds = False

    def __init__(self, listing: Listing) -> None:
        self.listing, self.output = listing, listing.output
        self.encoding = listing.encoding

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the definitions, in order."""
        return tuple(self.listing.types)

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
        return lower(self.listing, self.encoding)

    @cached_property
    def output_machine(self) -> Machine:
        """For what needs no verdict of a generator, as that alone has to test every symbol."""
        return lower(self.listing, self.encoding, False) if self.is_generator else self.machine

    @cached_property
    def source(self) -> str:
        return format_listing(self.listing)

    def facts(self) -> dict[str, Any]:
        return {
            "alphabet": list(self.alphabet),
            "alphabet_declared": self.encoding.declared,
            "generator": self.is_generator,
            **({"labels": list(self.output.labels)} if self.output.labels else {}),
            "definitions": len(self.names),
            "depth": self.depth,
        }

    def defined(self, name: object) -> str:
        """A definition's name as the program spells it."""
        if (plain := plain_name(str(name))) not in self.listing.types:
            raise UnknownName("the program has no definition", name, self.names)
        return plain

    def accepts(self, word: Word) -> bool:
        """The verdict on a word."""
        return self._verdict.outputs(word)[0] == 1

    def accepts_all(self, words: Iterable[Word]) -> Flags:
        """The verdict on each word."""
        import numpy as np

        return np.frombuffer(self._verdict.outputs_of_all(words), dtype=bool)

    def answers(self, words: Iterable[Word]) -> list[Any]:
        if self.output.labels:
            return super().answers(words)
        return memoryview(self._verdict.outputs_of_all(words, patient=True)).cast("?").tolist()

    def run_all(self, words: Iterable[Word]) -> list[Flags]:
        """The verdict on each non-empty prefix of each word."""
        return self._prefixes.flags_of_all(words, itemgetter(0))

    def labels_all(self, words: Iterable[Word]) -> list[list[str | None]]:
        """The label at each position of each word."""
        return self._claims.flags_of_all(words, self._first_claims)

    def allowed_all(self, words: Iterable[Word]) -> list[Flags]:
        """A generator's Next_ lines after each prefix of each word, the empty one first.

        Each array has a row for each prefix, and a column for each symbol and then the end.
        """
        import numpy as np

        first = self.stream().allowed
        start = np.array([[symbol in first for symbol in (*self.alphabet, None)]])
        return [
            np.vstack([start, x]) for x in self._later_outputs.flags_of_all(words, np.transpose)
        ]

    def run(self, word: Word) -> Flags:
        """The verdict on each non-empty prefix."""
        return self._prefixes.record(word)[0]

    def labels(self, word: Word) -> list[str | None]:
        """The label at each position, which is None where no OUTPUT line holds."""
        return self._first_claims(self._claims.record(word))

    def _final_outputs(self, words: Iterable[Word]) -> Flags:
        import numpy as np

        flags = np.frombuffer(self._outputs.outputs_of_all(words, patient=True), dtype=bool)
        return flags.reshape(-1, len(self.machine.outputs)).T

    def over(self, alphabet: Iterable[str]) -> Program:
        """The same program with an alphabet line, which also has the symbols that it tests."""
        symbols = read_alphabet(alphabet, self.encoding.codes)
        if not self.encoding.declared:
            listing = replace(
                self.listing, declared=tuple(dict.fromkeys([*symbols, *self.alphabet]))
            )
            return reparse(format_listing(listing))
        if set(symbols) != set(self.alphabet):
            raise ProgramError("the program declares another alphabet; change its alphabet line")
        return self

    def trace(self, word: Word, patch: Patch | None = None) -> Trace:
        """The value of every symbol test and definition at every position.

        `patch` gives some rows other values, which every mention of those names then sees.
        """
        if patch is None:
            return self.trace_from(word, {})
        word = word if isinstance(word, str) else self.encoding.split(word)
        size = len(self.encoding.encode(word))
        rows = patched_rows(patch, lambda name: row_name(name, self.machine.rows), size)
        given = [integers(x, row, self.listing.types.get(x, True)) for x, row in rows.items()]
        recorder, products = _with_given_rows(self, tuple(rows))
        for factors in products:
            left, right = (row.tolist() for row in factors.record(word, given))
            given.append(list(map(mul, left, right)))
        return self._trace(word, recorder, given)

    def initial_values(self) -> dict[str, int]:
        """Each row of a trace at position 0, before the first symbol. A Boolean is a bool."""
        rows, types = self.machine.rows, self.listing.types
        loop, values = Loop(self.machine, list(rows.values()), False), [0] * len(rows)
        loop.run(b"", loop.start[:], bytearray(), values, loop.matcher())
        found = zip(rows, values, strict=True)
        return {name: bool(x) if types.get(name, True) else int(x) for name, x in found}

    def trace_from(self, word: Word, known: Mapping[str, Array]) -> Trace:
        """The trace that follows from taking some of its rows as known."""
        word = word if isinstance(word, str) else self.encoding.split(word)
        given = {self.machine.rows[name]: row.tolist() for name, row in known.items()}
        if given:
            operations = list(self.machine.operations)
            for row, index in enumerate(given):
                operations[index] = Given(row)
            interpreter = self._recorder(replace(self.machine, operations=tuple(operations)))
        else:
            interpreter = self._all_rows
        return self._trace(word, interpreter, list(given.values()))

    def _trace(self, word: Word, recorder: Interpreter, given: list[list[int]]) -> Trace:
        recorded = recorder.record(word, given)
        values, (verdicts, *claims) = (
            recorded[: len(self.machine.rows)],
            recorded[len(self.machine.rows) :],
        )
        rows = {
            name: row.astype(bool, copy=False) if self.listing.types.get(name, True) else row
            for name, row in zip(self.machine.rows, values, strict=True)
        }
        if self.output.labels:
            labels = self._first_claims(claims)
            trace = Trace(word, self.encoding, rows, None, families=self._families)
            return trace.with_labels(labels, (labels or self.answers([""]))[-1])
        accepted = bool(verdicts[-1]) if len(verdicts) else self.accepts("")
        return Trace(word, self.encoding, rows, accepted, families=self._families)

    def to_latex(self) -> str:
        """The program as an `align*` environment, for a paper."""
        from crasp.display.latex import format_program

        return format_program(self.listing)

    def _at_empty_word(self) -> _Cursor:
        return _Cursor.start(self, drawing=False)

    def _drawing_stream(self) -> Stream:
        if not self.is_generator:
            return self.stream()
        return Stream(self.encoding, self._next_tokens[1], _Cursor.start(self, drawing=True))

    @cached_property
    def _next_tokens(self) -> tuple[Interpreter, SharedNextTokens]:
        """Symbols that are allowed alike share one root."""
        machine = self.output_machine
        output = SharedNextTokens(roots := machine.outputs[1:])
        loop = Loop(machine, [roots[k] for k in output.firsts], every_position=False)
        return Interpreter(loop, self.encoding), output

    def _interpreter(self, *roots: int, every_position: bool = False) -> Interpreter:
        return Interpreter(Loop(self.machine, roots, every_position), self.encoding)

    def _recorder(self, machine: Machine) -> Interpreter:
        outputs = machine.outputs if self.output.labels else [machine.verdict]
        return Interpreter(Loop(machine, [*machine.rows.values(), *outputs], True), self.encoding)

    @cached_property
    def _families(self) -> list[tuple[str, list[str]]]:
        """The rows of each family, by its head. If there is one, the symbol tests are another."""
        lines = ((x[0].line, [y.name for y in x]) for x in self.listing.lines if x[1:])
        found = [
            (f"{OUTPUT}({x.head})" if x.is_label else x.head, names) for x, names in lines if x
        ]
        tests = [name for name in self.machine.rows if name not in self.listing.types]
        return [("Q_σ", tests), *found] if found else []

    @cached_property
    def _claims(self) -> Interpreter:
        self.output.require_labels()
        return self._later_outputs

    @cached_property
    def _later_outputs(self) -> Interpreter:
        return self._interpreter(*self.machine.outputs[1:], every_position=True)

    @cached_property
    def _verdict(self) -> Interpreter:
        self.output.require_verdict()
        return self._interpreter(self.machine.verdict)

    @cached_property
    def _outputs(self) -> Interpreter:
        outputs = self.machine.outputs
        return self._interpreter(*outputs) if outputs[1:] else self._verdict

    @cached_property
    def _prefixes(self) -> Interpreter:
        self.output.require_verdict()
        return self._interpreter(self.machine.verdict, every_position=True)

    @cached_property
    def _all_rows(self) -> Interpreter:
        return self._recorder(self.machine)

    @cached_property
    def _code(self) -> str:
        return format_listing(self.listing, comments=False)

    def __str__(self) -> str:
        return self.source

    def __repr__(self) -> str:
        kind = self.kind if self.output.continues else self.names[-1]
        return f"<crasp.Program {kind}: {len(self.names)} definitions, depth {self.depth}>"

    def _repr_html_(self) -> str:
        from crasp.display import notebook

        return notebook.source(self.source, self.language)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Program) and self._code == other._code

    def __hash__(self) -> int:
        return hash(self._code)

    def __reduce__(self) -> tuple[Callable[[str], Program], tuple[str]]:
        return reparse, (str(self),)


@lru_cache(maxsize=32)
def _with_given_rows(
    program: Program, names: tuple[str, ...]
) -> tuple[Interpreter, list[Interpreter]]:
    """What records a trace when these rows are given, and the factors of each further given row."""
    lowering = Apart(program.listing, program.encoding, names)
    machine = lowering.machine(program.listing)
    loops = (Loop(machine, pair, every_position=True) for pair in lowering.products)
    return program._recorder(machine), [Interpreter(loop, program.encoding) for loop in loops]


@dataclass
class _Cursor:
    program: Program
    state: list[int]
    ring: bytearray
    matcher: Matcher | None
    outputs: bytearray
    drawing: bool

    @classmethod
    def start(cls, program: Program, drawing: bool) -> Self:
        cursor = cls(program, [], bytearray(), None, bytearray(), drawing)
        loop = cursor._interpreter.loop
        cursor.state, cursor.matcher = loop.start[:], loop.matcher()
        cursor.advance("")
        return cursor

    @property
    def _interpreter(self) -> Interpreter:
        return self.program._next_tokens[0] if self.drawing else self.program._outputs

    @property
    def length(self) -> int:
        return self.state[0]

    def advance(self, word: Word) -> None:
        self.outputs = self._interpreter.advance(word, self.state, self.ring, self.matcher)

    def copy(self) -> Self:
        matcher = self.matcher and self.matcher.copy()
        return replace(self, state=self.state[:], ring=self.ring[:], matcher=matcher)
