"""The meaning of C-RASP, as slowly and plainly as it can be written.

It shares nothing with the package. An expression is a tuple that starts with its operator, and a
program is a dict from names to expressions.
"""

import itertools
import operator
from functools import cache

RELATIONS = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
FOLDS = {"all": all, "any": any, "sum": sum, "min": min, "max": max}


def evaluate(definitions, word, patch=None):
    """Each definition's values at positions 0 to len(word).

    `patch` gives names, and tests such as Q_a, other values at positions 1 to len(word).
    """
    patch = patch or {}

    def same(j, i, before_j, before_i, shift):
        if j <= before_j or i <= before_i:
            return False
        left, right = word[j - before_j - 1], word[i - before_i - 1]
        if shift is None:
            return left == right
        return left.isdigit() and right.isdigit() and int(left) == int(right) + shift

    @cache
    def value(expression, i):
        match expression:
            case ("symbol", symbol) if i > 0 and f"Q_{symbol}" in patch:
                return patch[f"Q_{symbol}"][i - 1]
            case ("name", name) if i > 0 and name in patch:
                return patch[name][i - 1]
            case ("symbol", symbol):
                return i > 0 and word[i - 1] == symbol
            case ("constant", constant):
                return constant
            case ("name", name):
                return value(definitions[name], i)
            case ("not", p):
                return not value(p, i)
            case ("and", p, q):
                return value(p, i) and value(q, i)
            case ("or", p, q):
                return value(p, i) or value(q, i)
            case ("compare", relations, counts):
                pairs = zip(relations, itertools.pairwise(counts), strict=True)
                return all(RELATIONS[r](value(c, i), value(d, i)) for r, (c, d) in pairs)
            case ("#", p):
                return sum(value(p, j) for j in range(1, i + 1))
            case ("#<", p):
                return sum(value(p, j) for j in range(1, i))
            case ("window", nearest, farthest, p):
                return sum(value(p, j) for j in range(1, i + 1) if nearest <= i - j <= farthest)
            case ("matching", nearest, farthest, matches, p):
                within = [j for j in range(1, i + 1) if nearest <= i - j <= farthest]
                return sum(value(p, j) for j in within if all(same(j, i, *x) for x in matches))
            case ("exists" | "forall" as kind, nearest, p):
                values = [value(p, j) for j in range(1, i - nearest + 1)]
                return any(values) if kind == "exists" else all(values)
            case ("implies", p, q):
                return value(p, i) <= value(q, i)
            case ("iff", p, q):
                return value(p, i) == value(q, i)
            case ("fold", function, parts):
                return FOLDS[function]([value(part, i) for part in parts])
            case ("periodic", period, residue):
                return i % period == residue
            case ("negate", c):
                return -value(c, i)
            case ("+", c, d):
                return value(c, i) + value(d, i)
            case ("-", c, d):
                return value(c, i) - value(d, i)
            case ("*", c, d):
                return value(c, i) * value(d, i)
            case ("min", c, d):
                return min(value(c, i), value(d, i))
            case ("max", c, d):
                return max(value(c, i), value(d, i))
            case ("?", p, c, d):
                return value(c, i) if value(p, i) else value(d, i)
        raise AssertionError(expression)

    positions = range(len(word) + 1)
    return {name: [value(("name", name), i) for i in positions] for name in definitions}


def labels(definitions, lines, word):
    """The label at positions 0 to len(word), given pairs of a label and its formula."""
    rows = evaluate(definitions | {k: formula for k, (_, formula) in enumerate(lines)}, word)
    return [
        next((label for k, (label, _) in enumerate(lines) if rows[k][i]), None)
        for i in range(len(word) + 1)
    ]


def all_words(symbols, longest):
    """Every word up to a length, the empty one first."""
    for length in range(longest + 1):
        for word in itertools.product(symbols, repeat=length):
            yield "".join(word)
