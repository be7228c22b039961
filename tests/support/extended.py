"""Generated programs with families, quantifiers, matches and labels.

Each is made twice over: as text, and written out for every symbol in the form of reference.py.
"""

import math
from dataclasses import dataclass, field
from random import Random

from support import reference

SYMBOLS = ("a", "b", "1", "2", "3", "(")
LABELS = ("a", "2", "(", "yes", "EOS", "i")
RELATIONS = list(reference.RELATIONS)


@dataclass
class Extended:
    text: str = ""
    definitions: dict = field(default_factory=dict)
    lines: list = field(default_factory=list)  # of labels

    def answers(self, word):
        """The verdict or the label at positions 0 to len(word)."""
        if self.lines:
            return reference.labels(self.definitions, self.lines, word)
        return reference.evaluate(self.definitions, word)["Y"]


def extended(seed):
    return _Maker(Random(seed), matches=seed % 2, labels=seed % 4 > 1).program()


def some_words(seed, longest, count=4):
    """Some have few different symbols, so that they have many matches."""
    random = Random(seed)
    lengths = [longest, *(random.randint(1, longest) for _ in range(count - 1))]
    return [random.choices(random.sample(SYMBOLS, random.choice([2, 3, 6])), k=k) for k in lengths]


def member(stem, symbol):
    return f"{stem}_{symbol}" if symbol.isalnum() else f"{stem}_{{{symbol}}}"


class _Maker:
    """An expression is its text, and a function from the variables' symbols to its meaning."""

    def __init__(self, random, matches, labels):
        self.random, self.matches, self.labels = random, matches, labels
        self.names = {True: [], False: []}  # by whether they are Booleans
        self.families = {True: [], False: []}

    def program(self):
        random, made = self.random, Extended()
        text = [random.choice(['alphabet a b 1 ... 3 "("', 'Σ = {a, b, 1, 2, 3, "("}'])]
        for number in range(random.randint(2, 3)):
            is_boolean, name = random.random() < 0.5, f"D{number}"
            make = self.boolean if is_boolean else self.count
            if random.random() < 0.6:
                body, meaning = make(2, ["σ"])
                text.append(f"{name}_σ := {body} for σ {random.choice(['in Σ', '∈ alphabet'])}")
                made.definitions |= {member(name, x): meaning({"σ": x}) for x in SYMBOLS}
                self.families[is_boolean].append(name)
            else:
                body, meaning = make(2, [])
                text.append(f"{name} := {body}")
                made.definitions[name] = meaning({})
                self.names[is_boolean].append(name)
        for _ in range(random.randint(2, 4) * self.labels):
            if random.random() < 0.4:
                clause, choices = self.binder("σ", [])
                body, meaning = self.boolean(2, ["σ"])
                text.append(f"OUTPUT(σ) := {body} for {clause}")
                made.lines += [(x, meaning({"σ": x})) for x in choices({})]
            else:
                label, (body, meaning) = random.choice(LABELS), self.boolean(2, [])
                text.append(f'OUTPUT("{label}") := {body}')
                made.lines.append((label, meaning({})))
        if not self.labels:
            body, meaning = self.apply(
                "iff", "({} <-> {})", self.boolean(3, []), self.compare(2, [])
            )
            text.append(f"Y := {body}")
            made.definitions["Y"] = meaning({})
        made.text = "\n".join(text)
        return made

    def apply(self, head, template, *parts):
        head = head if isinstance(head, tuple) else (head,)
        text = template.format(*(text for text, _ in parts))
        return text, lambda values: (*head, *(meaning(values) for _, meaning in parts))

    def binder(self, variable, outer):
        """It leaves at least one symbol."""
        random = self.random
        symbols = SYMBOLS if random.random() < 0.4 else random.sample(SYMBOLS, random.randint(2, 3))
        listed = "Σ" if symbols is SYMBOLS else "{" + ", ".join(f'"{x}"' for x in symbols) + "}"
        if outer and random.random() < 0.5:
            other = random.choice(outer)
            clause = random.choice([f" if {variable} != {other}", f" ∖ {{{other}}}"])
            return f"{variable} in {listed}{clause}", lambda v: [
                x for x in symbols if x != v[other]
            ]
        return f"{variable} in {listed}", lambda _: symbols

    def over(self, functions, make, size, variables):
        function, variable = self.random.choice(list(functions)), "τρκ"[len(variables)]
        (clause, choices), (body, meaning) = (
            self.binder(variable, variables),
            make(size, [*variables, variable]),
        )
        text = f"{function}({body} for {clause})"
        if self.random.random() < 0.4:
            below = clause.replace(" in ", " ∈ ").replace(" if", ",")
            text = f"({functions[function]}_{{{below}}} {body})"
        return text, lambda v: (
            "fold",
            function,
            tuple(meaning(v | {variable: x}) for x in choices(v)),
        )

    def leaf(self, is_boolean, variables):
        random = self.random
        if self.families[is_boolean] and random.random() < 0.6:
            stem, symbol = (
                random.choice(self.families[is_boolean]),
                random.choice([*variables * 9, *SYMBOLS]),
            )
            return member(stem, symbol), lambda v: ("name", member(stem, v.get(symbol, symbol)))
        if self.names[is_boolean] and random.random() < 0.5:
            return (name := random.choice(self.names[is_boolean])), lambda _: ("name", name)
        if not is_boolean:
            return self.counted(0, variables)
        symbol = random.choice([*variables * 9, *SYMBOLS])
        return member("Q", symbol), lambda v: ("symbol", v.get(symbol, symbol))

    def boolean(self, size, variables):
        random = self.random
        kinds = [
            "compare",
            "compare",
            "and",
            "or",
            "not",
            "arrow",
            "quantifier",
            "periodic",
            "over",
        ]
        kind = random.choice(kinds[: None if len(variables) < 2 else -1]) if size else "leaf"
        if kind in ("leaf", "compare"):
            return self.compare(size - 1, variables) if size else self.leaf(True, variables)
        if kind == "over":
            return self.over({"all": "⋀", "any": "⋁"}, self.boolean, size - 1, variables)
        if kind == "periodic":
            text = random.choice(["(i mod 3 = 1)", "(i ≡ 1 (mod 3))", "MOD_3^1"])
            return text, lambda _: ("periodic", 3, 1)
        first, second = (self.boolean(size - 1, variables) for _ in range(2))
        if kind == "quantifier":
            kind, nearest = random.choice(["exists", "forall"]), random.randint(0, 1)
            sign = random.choice([kind, {"exists": "∃", "forall": "∀"}[kind]])
            return self.apply((kind, nearest), f"({sign}[j {'≤<'[nearest]} i] {{}})", first)
        if kind == "arrow":
            kind, sign = random.choice([("implies", "→"), ("implies", "->"), ("iff", "↔")])
            return self.apply(kind, f"({{}} {sign} {{}})", first, second)
        if kind == "not":
            return self.apply("not", "(not {})", first)
        return self.apply(kind, f"[{{}} {kind} {{}}]", first, second)

    def compare(self, size, variables):
        relation, bound = self.random.choice(RELATIONS), self.random.randint(0, 2)
        left, right = self.count(size, variables), (str(bound), lambda _: ("constant", bound))
        right = self.count(0, variables) if self.random.random() < 0.4 else right
        text = f"({left[0]} {relation} {right[0]})"
        return text, lambda v: ("compare", (relation,), (left[1](v), right[1](v)))

    def count(self, size, variables):
        kinds = ["#", "#", "#", "-", "*", "?", "over"]
        kind = self.random.choice(kinds[: None if len(variables) < 2 else -1]) if size else "leaf"
        if kind in ("leaf", "#"):
            return self.counted(size - 1, variables) if size else self.leaf(False, variables)
        if kind == "over":
            return self.over(
                {"sum": "∑", "min": "min", "max": "max"}, self.count, size - 1, variables
            )
        first, second = (self.count(size - 1, variables) for _ in range(2))
        if kind == "?":
            return self.apply("?", "({} ? {} : {})", self.boolean(0, variables), first, second)
        if kind == "*":
            return self.apply(("*", ("constant", 2)), "(2({} + 0))", first)
        return self.apply("-", "({} - {})", first, second)

    def counted(self, size, variables):
        random, body = self.random, self.boolean(size, variables)
        if not self.matches or random.random() < 0.3:
            return self.apply("#", random.choice(["#[{}]", "◁#[{}]", "(#[j ≤ i, ⊤] {})"]), body)
        nearest, span = random.choice([0, 0, 1, 1, 2]), random.choice([math.inf] * 4 + [0, 3])
        conditions = [f"j <= i - {nearest}", *[f"j >= i - {nearest + span}"] * (span < math.inf)]
        matches = []
        for _ in range(random.choice([1, 1, 1, 2])):
            key, query = random.choice([0, 0, 1, 2]), random.choice([0, 0, 1])
            matches.append((key, query, shift := random.choice([None, None, None, 0, 1, -1])))
            forms = [
                f"c_{{{{j-{key}}}}} = c_{{{{i - {query}}}}}"
                + ("" if shift is None else f" {shift:+}")
            ]
            conditions.append(
                random.choice(forms + [f"match([{matches[-1]}])"] * (shift is not None))
            )
        head = "matching", nearest, nearest + span, tuple(matches)
        return self.apply(head, f"(#[{', '.join(conditions)}] {{}})", body)
