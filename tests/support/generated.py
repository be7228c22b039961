"""Hypothesis strategies for programs in the form of reference.py, and their text."""

import math
from dataclasses import dataclass

from hypothesis import strategies as st

from support.reference import RELATIONS, evaluate

SYMBOLS = "abc"
SPELLINGS = {
    "not": ["not ", "¬", "!"],
    "and": ["and", "∧", "&&", "&"],
    "or": ["or", "∨", "||", "|"],
    "<=": ["<=", "≤"],
    ">=": [">=", "≥"],
    "=": ["=", "=="],
    "!=": ["!=", "≠"],
    "#": ["#", "#[j <= i] ", "#[j≤i]"],
    "#<": ["#[j < i] "],
    ":=": [":=", "="],
}
# Python's precedence. Brackets are written only where it calls for them.
BINDING = {"?": 0, "or": 1, "and": 2, "not": 3, "compare": 4, "+": 5, "-": 5, "*": 6, "negate": 7}


@dataclass
class Generated:
    text: str
    definitions: dict
    declared: bool

    def __repr__(self):
        return self.text


@st.composite
def programs(draw, depths=(0, 5), positions=True, scale=1):
    random = draw(st.randoms(use_true_random=False))
    depth = draw(st.sampled_from(range(depths[0], depths[1] + 1)))
    return written(random_definitions(random, depth, positions, scale), draw(st.booleans()), random)


def random_definitions(random, depth, positions=True, scale=1):
    """A program whose verdict depends on a chain of so many nested counts."""
    definitions, booleans, counts = {}, [], []

    def boolean(size):
        kind = random.choice(["leaf", "not", "and", "or", "compare", "compare"]) if size else "leaf"
        if kind == "leaf" and positions and random.random() > 0.8:
            period = random.choice([2, 3, 1, 4, 5, 7, 12, 36])
            return ("periodic", period, random.randrange(min(period, 9)))
        if kind == "leaf":
            symbols = [("symbol", symbol) for symbol in SYMBOLS]
            return random.choice(
                [*symbols, *symbols, *booleans, ("constant", random.random() < 0.5)]
            )
        if kind == "compare":
            return comparison(count(size - 1), size - 1)
        return (kind, *(boolean(size - 1) for _ in range(1 if kind == "not" else 2)))

    def comparison(first, size):
        relations = tuple(
            random.choice(list(RELATIONS)) for _ in range(random.choice([1, 1, 1, 2]))
        )
        return ("compare", relations, (first, *(count(size) for _ in relations)))

    def count(size):
        kinds = ["leaf", "#", "#<", "+", "-", "*", "min", "max", "?", "negate"]
        kind = random.choice(kinds) if size else "leaf"
        if kind == "leaf":
            constant = ("constant", random.randint(-2, 4) + random.choice([0, 0, scale - 1]))
            return random.choice([("#", boolean(0)), constant, *counts[-2:]])
        if kind in ("#", "#<"):
            return counted(kind, boolean(size - 1))
        if kind == "*":
            factors = [("constant", random.randint(-3, 3)), count(size - 1)]
            return ("*", *factors[:: random.choice([1, -1])])
        operands = [count(size - 1) for _ in range(1 if kind == "negate" else 2)]
        return (kind, boolean(size - 1), *operands) if kind == "?" else (kind, *operands)

    def counted(kind, body):
        if not positions or random.random() < 0.6:
            return (kind, body)
        nearest = random.randint(0, 4)
        return ("window", nearest, nearest + random.choice([0, 0, 1, 2, 6, math.inf]), body)

    def define(names, expression):
        name = f"D_{len(definitions)}"
        definitions[name] = expression
        names.append(("name", name))
        return names[-1]

    def either(p, q):
        """Exclusive or, through which no operand's value is lost."""
        return ("or", ("and", p, ("not", q)), ("and", ("not", p), q))

    spine = define(booleans, ("symbol", "a"))
    for _ in range(depth):
        other = define(booleans, boolean(1))
        body = random.choice([spine, either(spine, other), ("or", spine, other)])
        total = define(counts, counted(random.choice(["#", "#<"]), body))
        total = random.choice([total, ("-", total, count(2)), ("+", count(1), total)])
        spine = define(booleans, comparison(total, random.choice([0, 1, 2])))
    last = define(booleans, boolean(3))
    define(booleans, random.choice([spine, either(spine, last), either(spine, last)]))
    return definitions


def written(definitions, declared, random):
    lines = ['alphabet "a" "b" "c"'] if declared else []
    for name, expression in definitions.items():
        head = name + random.choice(["", "(i)"])
        lines.append(f"{head} {random.choice(SPELLINGS[':='])} {render(expression, random)}")
    return Generated("\n".join(lines), definitions, declared)


def render(expression, random, needed=0, mark="(i)"):
    def spell(operator):
        return random.choice(SPELLINGS.get(operator, [operator]))

    def operand(expression, needed=0):
        return render(expression, random, needed, mark)

    kind, *parts = expression
    binding = BINDING.get(kind, 8)
    match kind:
        case "symbol":
            text = random.choice(["Q_{}", 'Q_"{}"', '"{}"']).format(*parts)
            text += random.choice(["", mark])
        case "name":
            text = random.choice([parts[0], parts[0].replace("_", "_{") + "}"])
            text += random.choice(["", mark])
        case "constant":
            text = str(parts[0]).lower()
        case "#" | "#<":
            text = f"({spell(kind)}{render(parts[0], random, 8, '(j)')})"
        case "periodic":
            text = f"{random.choice(['i', mark[1]])} % {parts[0]} {spell('=')} {parts[1]}"
        case "window":
            nearest, farthest, body = parts
            ranges = [f"j <= i - {nearest}", f"j + {nearest} < i + 1"]
            if farthest < math.inf:
                ranges = [f"i - {farthest} <= {ranges[0]}", f"{ranges[1]}, j > i - {farthest + 1}"]
            ranges += [f"j = i - {nearest}"] * (nearest == farthest)
            text = f"(#[{random.choice(ranges)}] {render(body, random, 8, '(j)')})"
        case "not":
            text = spell("not") + operand(parts[0], binding)
        case "negate":
            text = "-" + operand(parts[0], binding)
        case "min" | "max":
            text = f"{kind}({operand(parts[0])}, {operand(parts[1])})"
        case "?":
            p, c, d = operand(parts[0], 1), operand(parts[1], 1), operand(parts[2])
            text = random.choice([f"{p} ? {c} : {d}", f"{c} if {p} else {d}"])
        case "compare":
            text = operand(parts[1][0], 5)
            for relation, count in zip(parts[0], parts[1][1:], strict=True):
                text += f" {spell(relation)} {operand(count, 5)}"
        case _:
            text = f"{operand(parts[0], binding)} {spell(kind)} {operand(parts[1], binding + 1)}"
    return f"({text})" if binding < needed else text


def words(program):
    symbols = SYMBOLS if program.declared else SYMBOLS + "x"
    return st.lists(st.text(symbols, min_size=3, max_size=30), min_size=4, max_size=6)


def piece_lists(pieces, most):
    """A hundred lists at a time, as Hypothesis is slow to draw each by itself."""

    def lists(random):
        return [[], *(random.choices(pieces, k=random.randint(1, most)) for _ in range(99))]

    return st.randoms(use_true_random=True).map(lists)


def expected_verdicts(generated, word):
    return list(evaluate(generated.definitions, word).values())[-1]
