"""The meaning of RASP, with every n×n matrix written out, and random programs to try it on.

A program is a tuple that starts with its operator. The evaluator shares nothing with the package.
"""

import math
import operator
from fractions import Fraction

from crasp import rasp

RELATIONS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
}
LOGIC = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
UNARY = {"neg": operator.neg, "abs": abs, "round": round, "floor": math.floor, "ceil": math.ceil}
FUNCTIONS = {"square": lambda x: x * x, "ord": ord, "halve": lambda x: x / 2.0}
PREDICATES = {"near": lambda k, q: abs(k - q) <= 1, "odd": lambda k, q: (k + q) % 2 == 1}


def compare(relation, a, b):
    if {type(a), type(b)} == {float, Fraction}:
        a, b = float(a), float(b)
    return RELATIONS[relation](a, b)


def whole(value):
    return int(value) if isinstance(value, Fraction) and value.denominator == 1 else value


def evaluate(program, word, patch=None):
    """A list, or a list of rows for a selector. Python's own error if there is no value.

    `patch` gives other values to the sequences ("name", name, program) that it names.
    """
    kind, *parts = program
    if kind == "name":
        return (
            list(patch[parts[0]]) if parts[0] in (patch or {}) else evaluate(parts[1], word, patch)
        )
    positions = range(len(word))
    rows = [evaluate(part, word, patch) for part in parts if isinstance(part, tuple)]
    if kind in ("tokens", "indices", "length", "constant"):
        each = {"tokens": word, "indices": positions, "length": [len(word)] * len(word)}
        return list(each.get(kind, parts * len(word)))
    if kind == "select":
        test = PREDICATES.get(parts[0]) or (lambda k, q: compare(parts[0], k, q))
        return [[bool(test(k, q)) for k in rows[0]] for q in rows[1]]
    if kind == "combine":
        logic = LOGIC.get(parts[0], operator.not_)
        return [list(map(logic, *(matrix[i] for matrix in rows))) for i in positions]
    if kind == "width":
        return list(map(sum, rows[0]))
    if kind == "attend":
        picks = ([v for v, on in zip(rows[1], row, strict=True) if on] for row in rows[0])
        return [whole(reduce(parts[0], pick)) if pick else parts[3] for pick in picks]
    return [whole(apply(kind, parts, *values)) for values in zip(*rows, strict=True)]


def apply(kind, parts, *values):
    if kind == "where":
        return values[1] if values[0] else values[2]
    if kind in RELATIONS:
        return compare(kind, *values)
    if kind == "/" and float not in map(type, values):
        return Fraction(values[0]) / values[1]
    function = FUNCTIONS[parts[0]] if kind == "map" else (ARITHMETIC | LOGIC | UNARY).get(kind)
    return (function or operator.not_)(*values)


def reduce(reduction, values):
    if len(values) == 1 or reduction in ("first", "last"):
        return values[-1 if reduction == "last" else 0]
    if reduction in ("min", "max"):
        return {"min": min, "max": max}[reduction](values)
    if str in map(type, values):
        raise TypeError
    total = sum(map(Fraction, values)) / (len(values) if reduction == "mean" else 1)
    return float(total) if float in map(type, values) else total


def built(program, named=False):
    """The same program from crasp.rasp's names. If `named`, a trace shows each attention."""
    kind, *parts = program
    result = _built(kind, parts, [built(x, named) for x in parts if isinstance(x, tuple)])
    return result.name(kind) if named and kind in ("width", "attend") else result


def _built(kind, parts, operands):
    match kind:
        case "tokens" | "indices" | "length":
            return getattr(rasp, kind)
        case "name":
            return operands[0].name(parts[0])
        case "constant":
            return rasp.toseq(parts[0])
        case "select" if parts[0] in RELATIONS:
            return RELATIONS[parts[0]](rasp.key(operands[0]), rasp.query(operands[1]))
        case "select":
            return rasp.select(*operands, PREDICATES[parts[0]])
        case "combine":
            return LOGIC.get(parts[0], operator.invert)(*operands)
        case "width":
            return rasp.selector_width(*operands)
        case "attend" if parts[0] == "mean":
            return rasp.aggregate(*operands, parts[3])
        case "attend":
            return getattr(operands[0], parts[0].replace("sum", "value"))(operands[1], parts[3])
        case "map":
            return operands[0].map(FUNCTIONS[parts[0]])
    return (RELATIONS | ARITHMETIC | LOGIC | UNARY | {"~": operator.invert, "where": rasp.where})[
        kind
    ](*operands)


def random_program(random, size, wild=True):
    """Over one-letter tokens. A `wild` one has floats, huge numbers and errors."""
    choice = random.choice

    def number(size):
        kinds = ["arithmetic", "arithmetic", "unary", "map", "where", "width", "attend", "attend"]
        match choice(kinds) if size > 0 else "leaf":
            case "leaf":
                extreme = [10**18, 2**40, -(2**62), 0.5, 0.1] * (wild and random.random() < 0.2)
                constant = ("constant", choice([0, 1, 2, 3, -1, Fraction(1, 2), *extreme]))
                code = ("-", ("map", "ord", ("tokens",)), ("constant", 98))
                return choice([("indices",), ("indices",), ("length",), constant, code, code])
            case "arithmetic" if wild:
                return (choice(list(ARITHMETIC)), number(size - 1), number(size - 2))
            case "arithmetic":
                divisor = ("constant", choice([2, 3]))
                name = choice(list(ARITHMETIC))
                return (name, number(size - 1), number(size - 2) if name in "+-*" else divisor)
            case "unary":
                return (choice(list(UNARY)), number(size - 1))
            case "map":
                return ("map", choice(["square", "halve"][: 1 + wild]), number(size - 2))
            case "where":
                return ("where", boolean(size - 1), number(size - 2), number(size - 2))
            case "width":
                return ("width", selector(size - 1))
        reduction = choice(["sum", "mean", "mean", "first", "last", "min", "max"])
        values = choice([number, number, boolean])(size - 1)
        keys = choice([selector, selector, lookup])(size - 1)
        return ("attend", reduction, keys, values, choice([0, -1, 7]))

    def boolean(size):
        match choice(["compare", "compare", "logic", "~", "text"]) if size > 0 else "text":
            case "compare":
                return (choice(list(RELATIONS)), number(size - 1), number(size - 2))
            case "logic":
                return (choice(list(LOGIC)), boolean(size - 1), boolean(size - 2))
            case "~":
                return ("~", boolean(size - 1))
        return (choice(["==", "!=", "<="]), text(size - 1), ("constant", choice("abc")))

    def text(size):
        match choice(["where", "attend", "attend", "tokens"]) if size > 0 else "tokens":
            case "where":
                return ("where", boolean(size - 1), text(size - 2), ("constant", choice("ab_")))
            case "attend":
                reduction = choice(["first", "last", "min", "max", "sum", "mean"])
                one = lookup(size)
                several = reduction not in ("sum", "mean") or (wild and random.random() < 0.1)
                default = choice(["_", "_", "_", 0][: 3 + wild])
                return (
                    "attend",
                    reduction,
                    selector(size - 1) if several else one,
                    text(size - 1),
                    default,
                )
        return ("tokens",)

    def lookup(size):
        """It picks at most one position, by an index or a rank, and is often joined with a mask."""
        index, shift = ("indices",), ("constant", choice([1, 1, 2, 7, 9, 65]))
        opposite = ("-", ("-", ("length",), index), ("constant", 1))
        unique = ("+", ("*", ("map", "ord", ("tokens",)), ("constant", 1024)), index)
        rank = ("width", ("select", choice(["<", ">="]), unique, unique))
        wanted = [("-", index, shift), ("+", index, shift), opposite, shift, number(size - 2)]
        found = ("select", "==", choice([index, index, index, opposite, rank]), choice(wanted))
        while random.random() < 0.5:
            masks = [
                ("select", choice(list(RELATIONS)), index, choice([index, index, shift])),
                ("select", choice(["==", "!="]), ("tokens",), ("constant", "a")),
                selector(size - 2),
            ]
            found = ("combine", "&", *random.sample([found, choice(masks)], 2))
        return found

    def selector(size, parts=3):
        if parts > 1 and random.random() < 0.55:
            name = choice(["&", "&", "|", "^", "~"])
            operands = [selector(size, parts - 1) for _ in range(1 if name == "~" else 2)]
            return ("combine", name, *operands)
        values = choice([number, number, number, text, boolean])
        keys = values(size - 1)
        tests = [
            *RELATIONS,
            "==",
            *(PREDICATES if values is number and random.random() < 0.2 else ()),
        ]
        return ("select", choice(tests), keys, choice([keys, values(size - 1)]))

    return choice([number, number, number, boolean, text])(size)
