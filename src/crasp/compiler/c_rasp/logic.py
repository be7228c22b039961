"""Compiling Boolean formulas into as few MLPs as possible.

A conjunction is one neuron: P and Q is ReLU(P + Q − 1). A Boolean is kept as an integer sum of
conjunctions, such as P + Q − (P and Q) for P or Q, so a whole formula takes one MLP. A test of the
current token costs nothing, as any set of tokens is one column of the embedding.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from crasp.base.linear import LinearForm, collected, weighted
from crasp.circuit.forms import UNIT, complement, single, split_constant
from crasp.circuit.signals import Neuron
from crasp.compiler.c_rasp.builder import CraspBuilder

# A formula past these sizes is stored in a dimension and used as one literal. That costs a layer
# and keeps the model polynomial in the program.
_MAX_TERMS = 8
_MAX_LITERALS = 64
# A layer's weights grow as the square of its width, so a wider conjunction goes a group a layer.
_MAX_OPERANDS = 256

_MARGIN_GAIN = 16  # any margin above 1/16 switches a conjunction off


class Conjunction(NamedTuple):
    """A set of tokens, and literals. Literal 2k is atom k, and 2k + 1 is its negation."""

    mask: int
    literals: frozenset[int] = frozenset()


class _Atom(NamedTuple):
    """form > 0. A stored form is exactly 0 or 1, and needs no margin."""

    form: LinearForm
    stored: bool


Boolean = frozenset[tuple[Conjunction, int]]
"""Conjunctions with integer coefficients, whose sum is always 0 or 1."""

FALSE: Boolean = frozenset()


def one_of(booleans: Iterable[Boolean]) -> Boolean:
    """The disjunction of Booleans of which at most one holds."""
    return frozenset(collected((boolean, 1) for boolean in booleans))


def _size(boolean: Boolean) -> int:
    return sum(abs(coefficient) for _, coefficient in boolean)


def _order(boolean: Boolean) -> list[tuple[int, list[int], int]]:
    return sorted((c.mask, sorted(c.literals), coefficient) for c, coefficient in boolean)


def _join(conjunctions: Iterable[Conjunction]) -> Conjunction | None:
    """The conjunction of them all, unless it can never hold."""
    mask, literals = -1, set[int]()
    for conjunction in conjunctions:
        mask &= conjunction.mask
        literals |= conjunction.literals
    if not mask or any(literal ^ 1 in literals for literal in literals):
        return None
    return Conjunction(mask, frozenset(literals))


def _product(left: Boolean, right: Boolean) -> Boolean:
    terms = ((both, j * k) for a, j in left for b, k in right if (both := _join((a, b))))
    return frozenset(collected([(terms, 1)]))


class Logic:
    def __init__(self, builder: CraspBuilder) -> None:
        self.builder = builder
        self.true = self.tokens(builder.every_token)
        self.names: dict[Boolean, str] = {}
        self.atoms: list[_Atom] = []
        self._atom_indices: dict[_Atom, int] = {}
        self.forms: dict[Boolean, LinearForm] = {FALSE: ()}  # where each stored Boolean is
        self.margins: dict[int, int] = {}  # the literal that fails where each margin is positive
        self.gates: dict[int, Boolean] = {}  # what each of the other gates computes

    def tokens(self, mask: int) -> Boolean:
        return frozenset([(Conjunction(mask), 1)]) if mask else FALSE

    def positive(self, form: LinearForm) -> Boolean:
        """form > 0, for an integer form that is known to within 7/16."""
        constant, terms = split_constant(form)
        if not terms:
            return self.true if constant > 0 else FALSE
        if terms[0][1] < 0:
            return self.negation(self.positive(complement(form)))
        return self._atom(_Atom(form, stored=False))

    def negation(self, boolean: Boolean) -> Boolean:
        if len(boolean) == 1:
            (((mask, literals), _),) = boolean
            if not literals:
                return self.tokens(self.builder.every_token - mask)
            if len(literals) == 1 and mask == self.builder.every_token:
                return self._literal(min(literals) ^ 1)
        return frozenset(collected([(self.true, 1), (boolean, -1)]))

    def all(self, booleans: Iterable[Boolean]) -> Boolean:
        operands = [operand for operand in dict.fromkeys(booleans) if operand != self.true]
        if FALSE in operands:
            return FALSE
        if len(operands) <= 1:
            return operands[0] if operands else self.true
        ordered = sorted(map(self._bounded, operands), key=_order)
        if len(ordered) <= _MAX_OPERANDS:
            return self._conjoin(ordered)
        result = self.true
        for start in range(0, len(ordered), _MAX_LITERALS):
            result = self._conjoin([self.stored(result), *ordered[start : start + _MAX_LITERALS]])
        return result

    def _conjoin(self, ordered: list[Boolean]) -> Boolean:
        if FALSE in ordered:
            return FALSE
        joined = _join(
            c for operand in (self.true, *ordered) if len(operand) == 1 for c, _ in operand
        )
        result = frozenset([(joined, 1)]) if joined else FALSE
        for operand in ordered:
            if len(operand) > 1:
                product = _product(result, operand)
                small = _size(product) <= _MAX_TERMS
                result = product if small else _product(result, self.stored(operand))
        return result

    def stored(self, boolean: Boolean) -> Boolean:
        """The same Boolean as a single literal."""
        form = self.form(boolean)
        constant, terms = split_constant(form)
        if not terms:
            return self.true if constant else FALSE
        atom = self._atom(_Atom(single(terms[0][0]), stored=True))
        return self.negation(atom) if constant else atom

    def form(self, boolean: Boolean) -> LinearForm:
        """A signal that holds the Boolean, or 1 minus one that holds its negation."""
        if boolean not in self.forms:
            name = self.names.get(boolean, "")
            opposite = None if name else self.forms.get(self.negation(boolean))
            if opposite is not None:
                self.forms[boolean] = complement(opposite)
            else:
                self.forms[boolean] = single(self._signal(boolean, name))
        return self.forms[boolean]

    def holder(self, boolean: Boolean, create: bool) -> int | None:
        """The signal that holds the Boolean itself, if there is one or is to be."""
        if create or (len(boolean) == 1 and not next(iter(boolean))[0].literals):
            return self._signal(boolean, "") if boolean else self.builder.indicator(0)
        form = self.forms.get(boolean, ())
        return form[0][0] if len(form) == 1 else None

    def _signal(self, boolean: Boolean, name: str) -> int:
        terms = _order(boolean)
        if len(terms) == 1 and not terms[0][1]:
            return self.builder.indicator(terms[0][0], name)
        neurons: dict[Neuron, int] = defaultdict(int)
        for mask, literals, coefficient in terms:
            violations = [self._violation(literal) for literal in literals]
            violations.append(complement(self.form(self.tokens(mask))))
            gate = weighted((UNIT, 1), *((violation, -1) for violation in violations))
            neurons[Neuron(gate)] += coefficient
        self.gates[signal := self.builder.boolean(neurons, name)] = boolean
        return signal

    def against(self, literal: int) -> LinearForm:
        """A form that is positive where the literal fails."""
        form = self.atoms[literal >> 1].form
        return form if literal & 1 else complement(form)

    def _violation(self, literal: int) -> LinearForm:
        """A form that is exactly 0 when the literal holds, and at least 1 when it does not."""
        if self.atoms[literal >> 1].stored:
            return self.against(literal)
        self.margins[margin := self.builder.margin(self.against(literal))] = literal
        return ((margin, _MARGIN_GAIN),)

    def _bounded(self, boolean: Boolean) -> Boolean:
        large = (
            len(boolean) > _MAX_TERMS
            or _size(boolean) > _MAX_TERMS
            or any(len(conjunction.literals) > _MAX_LITERALS for conjunction, _ in boolean)
        )
        return self.stored(boolean) if large else boolean

    def _atom(self, atom: _Atom) -> Boolean:
        index = self._atom_indices.setdefault(atom, len(self.atoms))
        if index == len(self.atoms):
            self.atoms.append(atom)
        return self._literal(2 * index)

    def _literal(self, literal: int) -> Boolean:
        return frozenset([(Conjunction(self.builder.every_token, frozenset([literal])), 1)])
