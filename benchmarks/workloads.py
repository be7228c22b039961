"""Programs and words for the benchmarks. The programs are spelled so that the peer reads them."""

from collections.abc import Callable
from typing import NamedTuple


class Workload(NamedTuple):
    text: str
    word: Callable
    longest: int = 10_000_000


def uniform(*symbols):
    return lambda generator, length: generator.choices(symbols, k=length)


def blocks(generator, length):
    size = length // 3
    word = ["a"] * size + ["b"] * size + ["c"] * (length - 2 * size)
    if generator.random() < 0.5:
        word[generator.randrange(length)] = generator.choice("abc")
    return word


def brackets(opening, closing):
    text = f"""
        opened = #"{opening}"
        closed = #"{closing}"
        early = opened < closed
        mistakes = #early
        matched = mistakes == 0
        level = opened == closed
        verdict = matched && level
    """
    return Workload(text, uniform(opening, closing))


PROGRAMS = {
    "Dyck-1": brackets("(", ")"),
    "aⁿbⁿcⁿ": Workload(
        """
        late_a = #("a" && (#"b" + #"c" > 0))
        late_b = #("b" && (#"c" > 0))
        verdict = (late_a + late_b == 0) && (#"a" == #"b") && (#"b" == #"c")
        """,
        blocks,
    ),
    "conditionals": Workload(
        """
        #import pos_even
        lead = (max(#"a", #"b")) - (min(#"c", #"d"))
        score = (lead if pos_even else (3 * (#"e")))
        high = #((score > #"a") || "d")
        verdict = (#((high > #"b") && "c")) > #"e"
        """,
        uniform(*"abcde"),
    ),
    "whole words": brackets("open", "close"),
    "non-ASCII": brackets("⟨", "⟩"),
    # The peer is quadratic here, so the long word is shorter.
    "local count": Workload(
        """
        #import pred4
        repeats = #("a" && ((#[pred4] "a") == 1))
        verdict = (4 * repeats) > #true
        """,
        uniform(*"ab"),
        longest=10_000,
    ),
}


def deep(size):
    return "P0 := Q_a\n" + "".join(f"P{k} := #P{k - 1} > #Q_b\n" for k in range(1, size))


def shallow(size):
    lines = [f"P{k} := {k % 97 + 1} * #Q_a > {k % 89 + 1} * #Q_b + {k % 7}" for k in range(1, size)]
    return "\n".join([*lines, "Y := " + " or ".join(f"P{k}" for k in range(1, size))])


def large_generator(size):
    """Words of 8 symbols, from an alphabet of this size."""
    alphabet = " ".join(f'"w{k}"' for k in range(size))
    lines = "".join(f"Next_w{k} := #true < 8\n" for k in range(size))
    return f"alphabet {alphabet}\n{lines}Next_EOS := #true >= 8\n"


def exclusive_or(size):
    lines = [
        f"P{k} := #Q_a > #Q_b + {k}\nX{k + 1} := X{k} and not P{k} or not X{k} and P{k}"
        for k in range(size)
    ]
    return "\n".join(["X0 := false", *lines])


def conditionals(size):
    return "Y := " + " + ".join(f"(#Q_a > {k} ? #Q_b : #Q_c)" for k in range(size)) + " > 20 * #Q_a"


LARGE_PROGRAMS = {
    "a 40-way XOR of comparisons": exclusive_or(40),
    "a sum of 40 conditionals": conditionals(40),
    "1,000 definitions, deep": deep(1000),
    "10,000 definitions, deep": deep(10_000),
    "1,000 definitions, shallow": shallow(1000),
    "10,000 definitions, shallow": shallow(10_000),
}


# Words that go far from a threshold and then pass through it.
BOUNDARY_WORDS = {
    "dyck1": lambda n: ("(" * (n // 4) + ")" * (n // 4) + "()" * n)[:n],
    "anbncn": lambda n: ("a" * ((n - 1) // 3) + "b" * ((n - 1) // 3)).ljust(n, "c"),
    "aa_star": lambda n: "a" * n,
}
