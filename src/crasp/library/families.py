"""Programs with a parameter."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from numbers import Integral

from crasp.base.alphabet_text import symbols_of
from crasp.base.errors import ProgramError
from crasp.base.text import shortened
from crasp.program import Program
from crasp.program.builder import Builder
from crasp.program.expressions import Expression, count, symbol

MAX_BLOCKS = 20_000


def piecewise_testable(pattern: Iterable[str], alphabet: Iterable[str] | None = None) -> Program:
    """Σ*a₁Σ*…aₙΣ*: the words that have the pattern as a subsequence.

    Without an alphabet, any symbol may stand between those of the pattern.
    """
    symbols = symbols_of(pattern)
    builder = Builder(alphabet, f"The words that have the subsequence {' '.join(symbols)}.")
    builder.define("Y", _subsequence(builder, "S", symbols) > 0 if symbols else True)
    return builder.build()


def bounded_dyck(depth: int, brackets: Iterable[str] = "()") -> Program:
    """Balanced brackets, nested at most `depth` deep."""
    _check_size("depth", depth, least=0)
    pair = symbols_of(brackets)
    if len(pair) != 2:
        raise ProgramError("brackets must be two symbols: the opening one and the closing one")
    builder = Builder(pair, f"Balanced brackets, nested at most {depth} deep.")
    height = builder.define("H", count(pair[0]) - count(pair[1]), "brackets still open")
    violation = builder.define("V", (height < 0) | (height > depth), "too few or too many")
    builder.define("Y", (count(violation) == 0) & (height == 0))
    return builder.build()


def alternating_blocks(k: int, symbols: Iterable[str] = "ab") -> Program:
    """a⁺b⁺a⁺…: exactly k non-empty blocks, of which the first is of the first symbol."""
    _check_size("k", k, least=1)
    pair = symbols_of(symbols)
    if len(pair) != 2 or k > MAX_BLOCKS:
        raise ProgramError(
            f"alternating_blocks takes two symbols and at most {MAX_BLOCKS:,} blocks"
        )
    builder = Builder(pair, f"Exactly {k} alternating blocks, starting with {pair[0]}.")
    enough = _subsequence(builder, "A", [pair[n % 2] for n in range(k)])
    excess = _subsequence(builder, "B", [pair[1 - n % 2] for n in range(k)])
    builder.define("Y", (enough > 0) & (excess == 0), "B needs a wrong start or one more block")
    return builder.build()


def _subsequence(builder: Builder, stem: str, pattern: Sequence[str]) -> Expression:
    """The number of positions at which the pattern, as a subsequence, can end."""
    ends = symbol(pattern[0])
    for length, following in enumerate(pattern[1:], start=1):
        # Only a repeated symbol could be matched at the position of the one before it.
        earlier = count(ends, strict=following == pattern[length - 1])
        ends = symbol(following) & (builder.define(f"{stem}_{length}", earlier) > 0)
    comment = f"ends of {shortened(' '.join(pattern))}"
    return builder.define(f"{stem}_{len(pattern)}", count(ends), comment)


def _check_size(name: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ProgramError(
            f"{name} must be an integer, at least {least}, not {shortened(repr(value))}"
        )
