"""The product of a claim's sides: one counter machine, in which they share their counters."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import chain

from crasp.automata.automaton import Automaton, nothing
from crasp.base.deadline import check_time
from crasp.language import nodes as n
from crasp.language.names import fresh
from crasp.language.printer import Notation, format_expression
from crasp.machine import operations as m
from crasp.program import Program
from crasp.states.claims import REFUTING, Claim
from crasp.states.finite import FiniteLowering
from crasp.states.legend import Legend
from crasp.states.system import System


@dataclass(frozen=True)
class _Scope:
    """What a program calls things. Its operations end before `end`."""

    end: int
    names: dict[int, str]  # the first name of each operation
    shown: dict[str, str]


@dataclass(frozen=True)
class _Renaming(Notation):
    shown: dict[str, str] = field(default_factory=dict)

    def name(self, text: str) -> str:
        return self.shown.get(text, text)


class Product:
    def __init__(self, claim: Claim) -> None:
        self._claim = claim
        programs = [side for side in claim.sides if isinstance(side, Program)]
        tested = chain.from_iterable(program.alphabet for program in programs)
        self._lowering = lowering = FiniteLowering(claim.symbols, tested)
        self._scopes: list[_Scope] = []
        self._taken: dict[str, int] = {}
        self._unwritten: dict[int, str] = {}
        answers = [self._answer(s) if isinstance(s, Program) else None for s in claim.sides]

        def refuted(accepting: bool) -> int:
            if claim.compares_labels:
                first, second = (defaultdict(lambda: lowering.false, x or {}) for x in answers)
                labels = [x for x in first | second if x is not None]
                return lowering.any(
                    lowering.differ(first[x], second[x]) for x in labels if first[x] != second[x]
                )
            values = [lowering.truth(accepting) if x is None else x[True] for x in answers]
            if len(set(values)) < len(values):
                return lowering.false
            return lowering.any(
                lowering.all(
                    x if holds else lowering.negation(x)
                    for x, holds in zip(values, case, strict=True)
                )
                for case in REFUTING[claim.kind]
            )

        bad = refuted(False), refuted(True)
        automaton = next((s for s in claim.sides if isinstance(s, Automaton)), None)
        self.system = System.of(lowering.operations, automaton or nothing(claim.symbols), bad)

    def _answer(self, program: Program) -> dict[object, int]:
        """Where it answers True or, if labels are compared, where it gives each."""
        lowering, listing = self._lowering, program.listing
        lowering.names = {}
        for definition in listing.definitions:
            lowering.define(definition)
        readable = lowering.true
        if program.encoding.declared:
            foreign = [s for s in self._claim.symbols if s not in program.encoding.codes]
            readable = lowering.never(lowering.any(map(lowering.test, foreign)))
        if self._claim.name is not None:
            holds = lowering.names[self._claim.name]
            answer: dict[object, int] = {True: lowering.any([holds, lowering.negation(readable)])}
        elif self._claim.compares_labels:
            answer = {x: lowering.all([k, readable]) for x, k in lowering.labels(listing).items()}
        else:
            answer = {True: lowering.all([lowering.outputs(listing)[0], readable])}
        shown, reserved = {}, {*self._taken, *lowering.names}
        for name, index in lowering.names.items():
            clashes = self._taken.setdefault(name, index) != index
            shown[name] = fresh(name, reserved) if clashes else name
            reserved.add(shown[name])
        names = {index: name for name, index in reversed(lowering.names.items())}
        self._scopes.append(_Scope(len(lowering.operations), names, shown))
        return answer

    def legend(self) -> Legend:
        system, lowering = self.system, self._lowering
        texts = {counter: self._count_text(f) for counter, f in system.counters.items()}
        labels = list(texts.values())
        for history, reach in system.histories.items():
            labels += [self._count_text(system.formula(history), back) for back in range(reach)]
        labels += [f"i % {period}" for period in system.periods]
        sums = {}
        for scope in self._scopes:
            for index, name in scope.names.items():
                form = lowering.view(index)
                if form.terms and not form.constant and all(x in texts for x, _ in form.terms):
                    sums[f"{scope.shown[name]}(i)"] = {texts[x]: k for x, k in form.terms}
        return Legend([*labels, "state"], dict(sorted(sums.items(), key=lambda s: -len(s[1]))))

    def _count_text(self, formula: int, back: int | None = None) -> str:
        """The count of a formula, or of its value `back` positions ago, as C-RASP."""
        check_time()
        lowering = self._lowering
        operation, nearest = lowering.operations[formula], back or 0
        while isinstance(operation, m.Delay):
            nearest += operation.distance
            (formula,) = m.operands(lowering.operations[operation.history])
            operation = lowering.operations[formula]
        scope = next((scope for scope in self._scopes if formula < scope.end), self._scopes[-1])
        name = scope.names.get(formula)
        body = n.Name(name) if name else lowering.sources.get(formula)
        if isinstance(operation, m.Test):
            body = n.Symbol(lowering.alphabet.symbols[operation.code])
        elif formula == lowering.true:
            body = n.Truth(True)
        elif body is None:  # The test for a symbol that cannot be read or generated
            body = n.Name(self._unwritten.setdefault(formula, f"forbidden_{len(self._unwritten)}"))
        notation = _Renaming(self._taken, scope.shown)
        count = n.Count((body,), nearest, None if back is None else nearest)
        return format_expression(count, notation, as_operand=True)
