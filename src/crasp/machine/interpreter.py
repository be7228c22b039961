"""Running a generated loop on words: in plain Python, in NumPy for many, or in Numba for much."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import accumulate, chain, pairwise
from operator import length_hint
from typing import TYPE_CHECKING, Any, TypeVar

from crasp.base.alphabet import Alphabet, Codes, Word, concatenated
from crasp.base.errors import WordError
from crasp.base.progress import Task
from crasp.base.threads import cores, in_threads
from crasp.machine.loop import Loop, Scan
from crasp.machine.matching import Matcher

if TYPE_CHECKING:
    from crasp.base.arrays import Array, Flags
    from crasp.machine.native import WordEncoder

T = TypeVar("T")

# Work is measured in operations of the machine, of which Python does about 200 million a second.
SMALL = 1000  # symbols in a call that always stays in Python, and never causes a compilation
_WORTH_COMPILING = 25_000_000  # plus a share for each operation that Numba has to compile
_WORTH_PER_OPERATION = 400_000  # which itself grows, doubling by 2,000 operations
_MOST_OPERATIONS = 10_000  # Numba's time grows about as the square of a loop's length
_RECORDING_COST = 10  # of storing one value
_WORD_COST = 100
_SLICE = 16_384  # words that one thread takes at a time
_FEWEST_LANES = 100  # words, below which a call of NumPy costs more than Python's steps for them
_LANE_CODES, _LANE_VALUES = 1 << 20, 1 << 24  # at a time: symbols, and lanes times operations
_LANE_REACH = 256  # of a window, all of whose positions are cut whenever a word ends
_LANES_GAIN = 150  # times the work that would start Numba in place of Python


class Interpreter:
    def __init__(self, loop: Loop, alphabet: Alphabet) -> None:
        self.loop, self.alphabet = loop, alphabet
        self._cost = len(loop.needed) + loop.every_position * _RECORDING_COST * len(loop.roots)
        size = len(loop.needed)
        self._credit = _WORTH_COMPILING + _WORTH_PER_OPERATION * size * (1 + size / 2000)
        self._native: tuple[Scan, WordEncoder] | None = None
        self._had_a_batch = False

    def outputs(self, word: Word) -> bytearray:
        """The roots' values after a word."""
        return self.advance(word, self.loop.start[:], bytearray(), self.loop.matcher())

    def advance(
        self, word: Word, state: list[int], ring: bytearray, matcher: Matcher | None
    ) -> bytearray:
        """Move a state, its ring and its matcher past a word. An error leaves them as they were."""
        loop = self.loop
        flags = bytearray(len(loop.roots))
        size = length_hint(word)
        if size > SMALL and (native := self._choose(size, 1, state[0] + size)):
            import numpy as np

            scan, encoder = native
            self._grow(ring, state[0] + size)
            new_state, new_ring = np.array(state, np.int64), ring[:]
            with suppress(WordError):  # Python's reader will say where it is.
                if all(
                    scan(*x, new_state, new_ring, flags, None) < 0 for x in encoder.pieces(word)
                ):
                    state[:], ring[:] = new_state.tolist(), new_ring
                    return flags
        symbols = self.alphabet.split(word) if matcher else ()
        codes = self.alphabet.encode(symbols or word)
        if loop.histories:
            self._grow(ring, state[0] + len(codes))
        loop.run(codes, state, ring, flags, matcher, symbols)
        return flags

    def outputs_of_all(self, words: Iterable[Word], patient: bool = False) -> bytearray:
        """The roots' values after each word, end to end.

        Numba takes half a second to start, and is then up to twice as fast as lanes. So the first
        batch stays in lanes, as do those of a `patient` caller, who has more to do for each word.
        """
        batch = self.alphabet.batch(words)
        if (size := _size(batch)) + len(batch) <= SMALL:
            return self._in_python(batch)
        lanes = self._fills_lanes(batch)
        stays = lanes and (patient or not self._had_a_batch)
        stays = stays and not self._encoder.needs_numba(batch[0])
        self._had_a_batch, share = True, _LANES_GAIN if stays else 1
        try:
            if self._choose(size // share, len(batch) // share, 0):
                return self._in_threads(batch)
            run = self._in_lanes if lanes else self._in_python
            return bytearray().join(self._in_parts(run, batch))
        except WordError:
            self.alphabet.encode_all(batch)  # This says which word and which symbol.
            raise

    def flags_of_all(self, words: Iterable[Word], split: Callable[[Flags], Any]) -> list[Any]:
        """Boolean roots at every position. `split` turns their rows into one that can be sliced."""

        def run(part: Sequence[Word]) -> Iterator[Any]:
            flags, starts, ends = self._flags(part)
            return map(split(flags).__getitem__, map(slice, starts, ends))

        batch = self.alphabet.batch(words)
        try:
            return list(chain.from_iterable(self._in_parts(run, batch)))
        except WordError:
            self.alphabet.encode_all(batch)
            raise

    def _flags(self, words: Sequence[Word]) -> tuple[Flags, list[int], list[int]]:
        """The rows, and each word's start and end in them."""
        if self._fills_lanes(words):
            from crasp.machine.lanes import all_flags

            codes, starts, ends = self._encoder.codes(words)
            longest = max(int((ends - starts).max()), 1)
            if _FEWEST_LANES * longest <= len(codes) and longest <= self.loop.longest_in_int64:
                return all_flags(self.loop, codes, starts, ends), starts.tolist(), ends.tolist()
        encoded = self.alphabet.encode_all(words)
        flags, _ = self.record_encoded(encoded, (), map(self.alphabet.split, words))
        bounds = [0, *accumulate(map(len, encoded))]
        return flags, bounds[:-1], bounds[1:]

    def _fills_lanes(self, words: Sequence[Word]) -> bool:
        loop = self.loop
        return len(words) >= 2 * _FEWEST_LANES and not loop.matched and loop.reach <= _LANE_REACH

    def _in_parts(self, run: Callable[[Sequence[Word]], T], words: Sequence[Word]) -> list[T]:
        """Parts that stay in the cache if they can, and have enough words for lanes."""
        cached = max(_LANE_CODES * len(words) // (_size(words) + 1), 16 * _FEWEST_LANES)
        most = max(min(cached, _LANE_VALUES // self._cost, 4 * _SLICE), 4 * _FEWEST_LANES)
        parts = max(round(len(words) / most), 1)
        bounds = pairwise(len(words) * k // parts for k in range(parts + 1))
        with Task("running", parts) as task:
            return [run(words[start:end]) for start, end in task.counting(bounds)]

    def record(self, word: Word, given: Sequence[Sequence[int]] = ()) -> list[Array]:
        """Each root's values, position by position."""
        size = length_hint(word)
        if size > SMALL and not given and (native := self._choose(size, 1, size)):
            rows = self._record_in_numba(word, *native)
            if rows is not None:
                return rows
        word = self.alphabet.split(word) if self.loop.matched else word
        tables = self.record_encoded([self.alphabet.encode(word)], given, [word])
        return list(map(_narrowed, self.rows(*tables)))

    def _record_in_numba(self, word: Word, scan: Scan, encoder: WordEncoder) -> list[Array] | None:
        """None if the word has a foreign symbol, which Python's reader will then name."""
        import numpy as np

        loop, batch = self.loop, encoder.read([word])
        size, state = len(batch.text), np.array(loop.start, np.int64)
        flags = np.empty((loop.numeric.count(False), size), bool)
        numbers = np.empty((loop.numeric.count(True), size), np.int64)
        if (
            scan(*batch, state, bytearray(loop.ring_size(size)), flags.ravel(), numbers.ravel())
            >= 0
        ):
            return None
        return [row[: state[0]] for row in self.rows(flags, numbers)]

    def record_encoded(
        self,
        words: Sequence[Codes],
        given: Sequence[Sequence[int]] = (),
        symbols: Iterable[Sequence[str]] | None = None,
    ) -> tuple[Array, Array]:
        """A table of the Boolean roots and one of the counts, over the words end to end.

        Matches need the words' `symbols` too, unless the alphabet has them all.
        """
        import numpy as np

        loop, size = self.loop, sum(map(len, words))
        booleans, counts = loop.numeric.count(False), loop.numeric.count(True)
        flags, values = bytearray(booleans * size), [0] * (counts * size)
        values += chain.from_iterable(given)
        self._scan_in_python(words, flags, values, symbols or map(self.alphabet.decode, words))
        # A given value is bounded as a count at that position would be.
        largest = max(chain([size], map(abs, chain(*given)))) if given else size
        numbers = np.array(values, np.int64 if largest <= loop.longest_in_int64 else object)
        numbers = numbers.reshape(counts + len(given), size)
        return np.frombuffer(flags, bool).reshape(booleans, size), numbers

    def rows(self, *tables: Array) -> list[Array]:
        """Each root's row, out of those two tables."""
        rows = list(map(iter, tables))
        return [next(rows[numeric]) for numeric in self.loop.numeric]

    def _choose(self, symbols: int, words: int, position: int) -> tuple[Scan, WordEncoder] | None:
        """Numba, once the large calls so far would have paid for a good part of compiling."""
        if (
            self.loop.matched
            or len(self.loop.needed) > _MOST_OPERATIONS
            or max(position, 1) > self.loop.longest_in_int64
        ):
            return None
        if self._native is None:
            self._credit -= symbols * self._cost + words * _WORD_COST
            if self._credit <= 0:
                from crasp.base.arrays import jit

                self._native = jit(self.loop.function(native=True)), self._encoder
        return self._native

    def _grow(self, ring: bytearray, position: int) -> None:
        """A ring that is not yet full size has not wrapped, so it can simply be extended."""
        ring += bytes(max(self.loop.ring_size(position) - len(ring), 0))

    def _in_python(self, words: Sequence[Word]) -> bytearray:
        flags = bytearray(len(words) * len(self.loop.roots))
        encoded = self.alphabet.encode_all(words)
        self._scan_in_python(encoded, flags, None, map(self.alphabet.split, words))
        return flags

    def _scan_in_python(
        self,
        words: Sequence[Codes],
        flags: bytearray,
        numbers: object,
        symbols: Iterable[Sequence[str]],
    ) -> None:
        ring = bytearray(self.loop.ring_size(max(map(len, words), default=0)))
        text, ends = concatenated(words), list(accumulate(map(len, words)))
        further = [map(Matcher.feed, iter(self.loop.matcher, None), symbols)] * bool(
            self.loop.matched
        )
        self.loop.python(text, ends, None, self.loop.start[:], ring, flags, numbers, *further)

    @cached_property
    def _encoder(self) -> WordEncoder:
        from crasp.machine.native import WordEncoder

        return WordEncoder(self.alphabet)

    def _in_lanes(self, words: Sequence[Word]) -> bytearray:
        """The few longest words would leave too few lanes to pay for NumPy's calls."""
        import numpy as np

        from crasp.machine.lanes import final_flags

        codes, starts, ends = self._encoder.codes(words)
        lengths = ends - starts
        longest = int(np.partition(lengths, -_FEWEST_LANES)[-_FEWEST_LANES])
        if max(longest, 1) > self.loop.longest_in_int64:
            return self._in_python(words)
        flags = final_flags(self.loop, codes, starts, np.minimum(ends, starts + longest))
        for index in np.flatnonzero(lengths > longest).tolist():
            flags[index] = self.outputs(words[index])
        return bytearray(flags)

    def _in_threads(self, words: Sequence[Word]) -> bytearray:
        cached = max(_LANE_CODES // (length_hint(words[0]) + 1), 1)
        step = min(-(-len(words) // cores()), _SLICE, cached)
        if len(words) * length_hint(words[0]) * self._cost < 1_000_000 and len(words) <= _SLICE:
            return self._in_numba(words)
        slices = (words[start : start + step] for start in range(0, len(words), step))
        return bytearray().join(in_threads(self._in_numba, slices))

    def _in_numba(self, words: Sequence[Word]) -> bytearray:
        import numpy as np

        assert self._native is not None
        loop, (scan, encoder) = self.loop, self._native
        batch = encoder.read(words)
        longest = int(np.diff(batch.ends, prepend=0).max())
        if longest > loop.longest_in_int64:
            return self._in_python(words)
        flags, ring = bytearray(len(words) * len(loop.roots)), bytearray(loop.ring_size(longest))
        if scan(*batch, np.array(loop.start, np.int64), ring, flags, None) >= 0:
            raise WordError("a symbol is not in the alphabet")
        return flags


def _size(words: Sequence[Word]) -> int:
    """A sample is enough to choose by, and measuring every word takes as long as running it."""
    sample = words[:: len(words) // 1000 + 1]
    return sum(map(length_hint, sample)) * len(words) // max(len(sample), 1)


def _narrowed(row: Array) -> Array:
    """A row of Python integers as int64, if they fit."""
    if row.dtype == object and all(-(2**63) <= value < 2**63 for value in row):
        return row.astype("int64")
    return row
