"""Claims with known answers, which the tests check and the benchmarks time."""

from crasp import empty, equivalent, included, load, parse
from crasp.library import bounded_dyck

DYCK = """
alphabet "(" ")"
Early := ")" and (#[j < i] "(") <= (#[j < i] ")")
Y := #Early = 0 and 2 * #"(" = #true
"""
ANBNCN = """
alphabet "a" "b" "c"
V := (Q_a and #Q_b + #Q_c > 0) or (Q_b and #Q_c > 0)
Y := #V = 0 and #Q_a = #Q_b and #Q_b = #Q_c
"""
ANBN = """
alphabet "(" ")"
V := "(" and #")" >= 1
C_V := #V
Y := C_V = 0 and #"(" = #")"
"""


def nested(depth):
    """The regex of Dyck to this depth."""
    return r"(\(" * depth + r"\))*" * depth


def misprinted():
    return parse(str(load("anbncn")).replace("C_a(i) = C_b(i) = C_c(i)", "C_a(i) < C_b(i)"))


# Each claim is a function and its arguments.
PROVED = {
    "two Dyck-1 programs": (equivalent, load("dyck1"), parse(DYCK)),
    "two aⁿbⁿcⁿ programs": (equivalent, load("anbncn"), parse(ANBNCN)),
    "aⁿbⁿ ⊆ Dyck-1": (included, parse(ANBN), load("dyck1")),
    "Dyck to depth 12 ⊆ Dyck-1": (included, bounded_dyck(12), load("dyck1")),
    "`a*b*` and its regex": (equivalent, load("astar_bstar"), "a*b*"),
    "`a*b*a*` and its regex": (equivalent, load("astar_bstar_astar"), "a*b*a*"),
    "`hello` and its regex": (equivalent, load("hello"), "hello"),
    "Dyck to depth 50 and its regex": (equivalent, bounded_dyck(50), nested(50)),
}
# These come with a shortest counterexample.
REFUTED = {
    "Dyck to depth 50 and Dyck-1": (
        (equivalent, bounded_dyck(50), load("dyck1")),
        "(" * 51 + ")" * 51,
    ),
    "`#a = 1000` is empty": ((empty, parse("Y := #Q_a = 1000")), "a" * 1000),
    "`#a = 1000000` is empty": ((empty, parse("Y := #Q_a = 1000000")), "a" * 10**6),
    "the misprinted aⁿbⁿcⁿ and the right one": ((equivalent, misprinted(), load("anbncn")), ""),
    "the misprinted aⁿbⁿcⁿ ⊆ the right one": ((included, misprinted(), load("anbncn")), "b"),
}
