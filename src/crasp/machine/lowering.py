"""Lowering definitions to the counter machine, with hash-consing and constant folding."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import groupby
from math import gcd
from typing import assert_never

from crasp.base.alphabet import Alphabet
from crasp.base.collector import collector_paused
from crasp.base.deadline import check_time
from crasp.base.errors import CraspError
from crasp.base.graphs import postorder
from crasp.base.linear import primitive, weighted
from crasp.base.progress import Task
from crasp.base.text import shortened
from crasp.language import nodes as n
from crasp.language.listing import Listing
from crasp.language.names import symbol_test
from crasp.machine import operations as m
from crasp.machine.loop import initial_values

# A sum or conjunction this wide is used as one operand instead of being copied into its users,
# so that a chain of definitions lowers in linear time.
_INLINE_WIDTH = 64


def lower(listing: Listing, alphabet: Alphabet, verdict: bool = True) -> m.Machine:
    """A generator's `verdict` tests every symbol. Without it, that output is false."""
    with Task("preparing the program"), collector_paused():
        return Lowering(alphabet).machine(listing, verdict)


def lower_apart(
    listing: Listing, alphabet: Alphabet, names: Sequence[str]
) -> tuple[m.Machine, dict[str, int]]:
    """A machine in which these rows are opaque, and the operation that would compute each.

    Every mention of `names[k]`, a definition or a symbol test, reads `Given(k)`, and nothing else
    does. That operation is the row's value, and comes after the one that would compute it.

    The machine cannot multiply two rows, so a named constant that multiplies a count is refused.
    """
    lowering = Apart(listing, alphabet, names)
    machine = lowering.machine(listing)
    if lowering.products:
        user = machine.origins[lowering.indices[m.Given(len(names))]]
        raise CraspError(
            f"{shortened(user)} multiplies by a named constant, which cannot be kept as a variable"
        )
    return machine, lowering.bodies


def _spread(root: n.Node) -> list[tuple[n.Node, int]]:
    """A node's operands with their signs, looking through a run of the same operator."""
    family = next((f for f in n.RUNS if isinstance(root, f)), None)
    if family is None:
        return [(operand, 1) for operand in root.operands]
    found, stack = [], [(root, 1)]
    while stack:
        node, sign = stack.pop()
        if isinstance(node, family):
            left, right = node.operands
            stack += [(right, -sign if isinstance(node, n.Subtract) else sign), (left, sign)]
        else:
            found.append((node, sign))
    return found


class Lowering:
    """Programs that are defined in one lowering share their equal operations."""

    def __init__(self, alphabet: Alphabet) -> None:
        self.alphabet = alphabet
        self.operations: list[m.Operation] = []
        self.indices: dict[m.Operation, int] = {}
        self.names: dict[str, int] = {}
        self.sources: dict[int, n.Node] = {}  # the first expression that gave each operation
        self._values: dict[n.Node, int] = {}  # of whole definitions, which may share them
        self.true = self.add(m.All(()))
        self.false = self.add(m.Negation(self.true))

    def machine(self, listing: Listing, verdict: bool = True) -> m.Machine:
        origins: list[str] = []
        for definition in listing.definitions:
            self.define(definition)
            origins += [definition.name] * (len(self.operations) - len(origins))
        codes = sorted(op.code for op in self.operations if isinstance(op, m.Test))
        tested = (self.alphabet.symbols[code] for code in codes)
        rows = {symbol_test(symbol, self.names): self.test(symbol) for symbol in tested}
        outputs = self.outputs(listing, verdict)
        origins += [listing.definitions[-1].name] * (len(self.operations) - len(origins))
        operations = tuple(self.operations)
        return m.Machine(operations, outputs, self.names, tuple(origins), rows | self.names)

    def add(self, operation: m.Operation) -> int:
        check_time()
        index = self.indices.setdefault(operation, len(self.operations))
        if index == len(self.operations):
            self.operations.append(operation)
        return index

    def define(self, definition: n.Definition) -> None:
        if (root := definition.value) not in self._values:
            self._values[root] = self._lowered(root)
        self.names[definition.name] = self._values[root]

    def _lowered(self, root: n.Node) -> int:
        spread: dict[n.Node, list[tuple[n.Node, int]]] = {}
        lowered: dict[n.Node, int] = {}
        for node in postorder(root, lambda x: [y for y, _ in spread.setdefault(x, _spread(x))]):
            lowered[node] = self.node(node, [(lowered[x], sign) for x, sign in spread[node]])
            self.sources.setdefault(lowered[node], node)
        return lowered[root]

    def node(self, node: n.Node, signed: list[tuple[int, int]]) -> int:
        operands = [index for index, _ in signed]
        match node:
            case n.Symbol(symbol):
                return self.test(symbol)
            case n.Truth(value):
                return self.truth(value)
            case n.Number(number):
                return self.linear([], number)
            case n.Name(name):
                return self.names[name]
            case n.Not():
                return self.negation(operands[0])
            case n.And():
                return self.all(operands)
            case n.Or():
                return self.any(operands)
            case n.Implies():
                return self.any([self.negation(operands[0]), operands[1]])
            case n.Iff():
                return self.negation(self.differ(*operands))
            case n.Compare(relations=relations):
                return self.all(map(self.compare, operands, relations, operands[1:]))
            case n.Periodic(period, residue):
                return self.add(m.Phase(period, residue)) if period > 1 else self.true
            case n.Count(nearest=nearest, farthest=farthest, matches=matches) if matches:
                ends = [(nearest, 1)] + ([] if farthest is None else [(farthest + 1, -1)])
                return self.linear(
                    (self.matched_up_to(operands[0], matches, x), k) for x, k in ends
                )
            case n.Count(nearest=nearest, farthest=farthest):
                return self.count(operands[0], nearest, farthest)
            case n.Add() | n.Subtract():
                return self.linear(signed)
            case n.Negate():
                return self.linear([(operands[0], -1)])
            case n.Multiply():
                return self.product(*operands)
            case n.Minimum() | n.Maximum():
                beats: n.Relation = "<" if isinstance(node, n.Minimum) else ">"
                return reduce(lambda a, b: self.choice(self.compare(a, beats, b), a, b), operands)
            case n.Conditional():
                return self.choice(*operands)
            case n.Member() | n.Over():
                raise AssertionError("a definition is written out")
            case _:
                assert_never(node)

    def test(self, symbol: str) -> int:
        return self.add(m.Test(self.alphabet.codes[symbol]))

    def truth(self, value: bool) -> int:
        return self.true if value else self.false

    def negation(self, index: int) -> int:
        operation = self.operations[index]
        if isinstance(operation, m.Negation):
            return operation.operand
        return self.add(m.Negation(index))

    def all(self, operands: Iterable[int]) -> int:
        parts: set[int] = set()
        for index in operands:
            operation = self.operations[index]
            inline = isinstance(operation, m.All) and len(operation.operands) < _INLINE_WIDTH
            parts.update(m.operands(operation) if inline else [index])
        if self.false in parts:
            return self.false
        return parts.pop() if len(parts) == 1 else self.add(m.All(tuple(sorted(parts))))

    def any(self, operands: Iterable[int]) -> int:
        return self.negation(self.all(map(self.negation, operands)))

    def differ(self, first: int, second: int) -> int:
        sides = (first, self.negation(second)), (self.negation(first), second)
        return self.any(map(self.all, sides))

    def delay(self, formula: int, distance: int) -> int:
        if not distance or formula == self.false:
            return formula
        return self.add(m.Delay(self.add(m.History(formula)), distance))

    def count(self, formula: int, nearest: int = 0, farthest: int | None = None) -> int:
        """A window is what has entered it minus what has left it, whatever its size."""
        if formula == self.false:
            return self.linear([], 0)
        if farthest == nearest == 0:  # Position 0 is never counted.
            formula = self.all([formula, self.compare(self.count(self.true), ">", self.linear([]))])
        if farthest == nearest:
            return self.choice(self.delay(formula, nearest), self.linear([], 1), self.linear([], 0))
        if farthest is not None:
            entered, left = self.count(formula, nearest), self.count(formula, farthest + 1)
            return self.linear([(entered, 1), (left, -1)])
        if nearest == 1:
            return self.add(m.Before(self.add(m.Counter(formula))))
        return self.add(m.Counter(self.delay(formula, nearest)))

    def matched_up_to(self, formula: int, matches: Sequence[n.Match], back: int) -> int:
        """A range that ends `back` positions ago counts what was so that much earlier."""
        if formula == self.false:
            return self.linear([], 0)
        later = sorted((match._replace(key=match.key + back) for match in matches), key=repr)
        return self.matched(self.delay(formula, back), tuple(later))

    def matched(self, formula: int, matches: tuple[n.Match, ...]) -> int:
        return self.add(m.Matched(formula, matches))

    def claims(self, listing: Listing) -> list[int]:
        """For each label, a Boolean. The label at a position is the first whose Boolean holds.

        That is just the label's line unless it has another one further down, which has to give way
        to all the lines above it.
        """
        claims: dict[str, int] = {}
        earlier: list[int] = []
        lines = (x for x in listing.definitions if x.label is not None)
        for label, run in groupby(lines, lambda definition: str(definition.label)):
            holds = self.any(self.names[definition.name] for definition in run)
            if label in claims:
                earlier = [self.any(earlier)]
                wins = self.all([holds, self.negation(earlier[0])])
                claims[label] = self.any([claims[label], wins])
            claims.setdefault(label, holds)
            earlier.append(holds)
        return list(claims.values())

    def labels(self, listing: Listing) -> dict[str | None, int]:
        """Where each label is the label."""
        found, free = dict[str | None, int](), self.true
        for label, claim in zip(listing.output.labels, self.claims(listing), strict=True):
            found[label], free = self.all([claim, free]), self.all([self.negation(claim), free])
        return found | {None: free}

    def never(self, formula: int) -> int:
        return self.compare(self.count(formula), "=", self.linear([]))

    def outputs(self, listing: Listing, verdict: bool = True) -> tuple[int, ...]:
        """The Booleans that the program's `Output` describes. A generator may be incomplete."""
        if listing.output.labels:
            claims = self.claims(listing)
            return self.any(claims), *claims
        if not (listing.output.generates and set(listing.next_names) <= set(self.names)):
            return (self.names[listing.definitions[-1].name],)
        *following, may_end = (self.names[name] for name in listing.next_names)
        if not verdict:
            return self.false, *following, may_end
        # The word is accepted if each symbol was allowed by the prefix before it, and it may end.
        first = self.compare(self.count(self.true), "=", self.linear([], 1))
        permitted = []
        at_start = self.allowed_first(following)
        for symbol, allowed, starts in zip(listing.symbols, following, at_start, strict=True):
            permission = self.any([self.delay(allowed, 1), first if starts else self.false])
            permitted.append(self.all([self.test(symbol), permission]))
        accepts = self.all([may_end, self.never(self.negation(self.any(permitted)))])
        return accepts, *following, may_end

    def allowed_first(self, following: Sequence[int]) -> list[int]:
        """Whether a word may start with each symbol, given the operation that allows each."""
        return initial_values(m.Machine(tuple(self.operations)), following)

    def view(self, index: int) -> m.Linear:
        """Any count as a linear form."""
        operation = self.operations[index]
        if isinstance(operation, m.Linear) and len(operation.terms) < _INLINE_WIDTH:
            return operation
        return m.Linear(((index, 1),), 0)

    def collect(self, terms: Iterable[tuple[int, int]], constant: int = 0) -> m.Linear:
        parts = [(self.view(index), factor) for index, factor in terms]
        constant += sum(factor * form.constant for form, factor in parts)
        return m.Linear(weighted(*((form.terms, factor) for form, factor in parts)), constant)

    def linear(self, terms: Iterable[tuple[int, int]], constant: int = 0) -> int:
        form = self.collect(terms, constant)
        if len(form.terms) == 1 and form.terms[0][1] == 1 and form.constant == 0:
            return form.terms[0][0]
        return self.add(form)

    def product(self, left: int, right: int) -> int:
        factor, other = (right, left) if self.view(left).terms else (left, right)
        return self.linear([(other, self.view(factor).constant)])

    def compare(self, left: int, relation: n.Relation, right: int) -> int:
        difference = self.collect([(left, 1), (right, -1)])
        if len(difference.terms) == 1:  # Comparing a choice of two constants tests its condition.
            ((index, factor),) = difference.terms
            choice = self.operations[index]
            if isinstance(choice, m.Choice) and not any(
                self.view(branch).terms for branch in (choice.then, choice.otherwise)
            ):
                bound = self.linear([], -difference.constant)
                then, otherwise = (
                    self.compare(self.linear([(branch, factor)]), relation, bound)
                    for branch in (choice.then, choice.otherwise)
                )
                if then == otherwise:
                    return then
                return choice.condition if then == self.true else self.negation(choice.condition)
        if relation in ("=", "!="):
            holds = self.zero(difference)
        else:
            holds = self.positive(difference, 1 if relation in (">", "<=") else -1)
        return self.negation(holds) if relation in ("!=", "<=", ">=") else holds

    def zero(self, form: m.Linear) -> int:
        if not form.terms:
            return self.truth(form.constant == 0)
        terms, divisor = primitive(form.terms)
        if form.constant % divisor:
            return self.false
        return self.add(m.Zero(self.linear(terms, form.constant // divisor)))

    def positive(self, form: m.Linear, sign: int) -> int:
        """Whether sign·form > 0. Over the integers, g·x + c > 0 exactly when x + ⌈c/g⌉ > 0."""
        if not form.terms:
            return self.truth(sign * form.constant > 0)
        divisor = gcd(*(k for _, k in form.terms))
        terms = [(index, sign * k // divisor) for index, k in form.terms]
        return self.add(m.Positive(self.linear(terms, -(-sign * form.constant // divisor))))

    def choice(self, condition: int, then: int, otherwise: int) -> int:
        if condition == self.true or then == otherwise:
            return then
        if condition == self.false:
            return otherwise
        return self.add(m.Choice(condition, then, otherwise))


class Apart(Lowering):
    """A lowering in which `names[k]` is `Given(k)`, and cannot be seen through.

    The machine cannot multiply two rows, which a constant that is kept apart may call for. Each
    pair of operands in `products` then has a further given row, for its product.
    """

    def __init__(self, listing: Listing, alphabet: Alphabet, names: Sequence[str]) -> None:
        super().__init__(alphabet)
        self.listing = listing
        self.given = {name: m.Given(row) for row, name in enumerate(names)}
        self.bodies: dict[str, int] = {}
        self.products: list[tuple[int, int]] = []

    def define(self, definition: n.Definition) -> None:
        super().define(definition)
        self.names[definition.name] = self.row(definition.name, self.names[definition.name])

    def test(self, symbol: str) -> int:
        return self.row(symbol_test(symbol, self.listing.types), super().test(symbol))

    def row(self, name: str, body: int) -> int:
        if name not in self.given:
            return body
        self.bodies[name] = body
        return self.add(self.given[name])

    def product(self, left: int, right: int) -> int:
        if not (self.view(left).terms and self.view(right).terms):
            return super().product(left, right)
        self.products.append((left, right))
        return self.add(m.Given(len(self.given) + len(self.products) - 1))

    def allowed_first(self, following: Sequence[int]) -> list[int]:
        """The empty prefix has no given values, so it keeps its own."""
        machine = lower(self.listing, self.alphabet)
        return initial_values(machine, machine.outputs[1:-1])
