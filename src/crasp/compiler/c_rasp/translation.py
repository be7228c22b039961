"""From the counter machine to a circuit."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from operator import and_
from typing import assert_never

from crasp.base.errors import CompileError
from crasp.base.linear import LinearForm, weighted
from crasp.base.outputs import ACCEPT, ERROR, REJECT
from crasp.base.text import shortened
from crasp.circuit.builder import Circuit
from crasp.circuit.forms import BOS, UNIT, complement, fits_bfloat16, plus, single
from crasp.circuit.signals import Attended, MatchSum, read_by
from crasp.compiler.c_rasp.builder import CraspBuilder
from crasp.compiler.c_rasp.counts import Compared, Counts, SymbolicCount, TooManyCases
from crasp.compiler.c_rasp.guard import add_guard
from crasp.compiler.c_rasp.logic import Boolean, Logic
from crasp.compiler.c_rasp.matches import Matches
from crasp.compiler.c_rasp.positions import PositionalPredicates
from crasp.machine import operations as m
from crasp.network.limits import ExactLengths
from crasp.network.vocabulary import Vocabulary

MIN_EXACT_LENGTH = 256
_CASES, _CASES_EACH = 20_000, 4  # a program's budget of cases, and more for each operation
_VERDICT = 32
_BANNED = 2**30  # still gives probability 0 after the final norm has shrunk it
_ALARM = 2**64  # lifts the faintest alarm above every other logit


def build_circuit(
    machine: m.Machine, vocabulary: Vocabulary, keep: bool, max_length: int | None = None
) -> tuple[Circuit, CraspTranslator]:
    outputs = machine.outputs[1:] or machine.outputs  # Only a recogniser's logits have a verdict.
    needed = machine.needed([*outputs, *(machine.rows.values() if keep else ())])
    try:
        translator = CraspTranslator(
            machine, vocabulary, needed, _CASES + _CASES_EACH * len(needed)
        )
    except TooManyCases:
        translator = CraspTranslator(machine, vocabulary, needed, None)
    builder = translator.builder
    logits = translator.logits(outputs)
    rows = translator.rows(keep)
    roots = {*read_by(logits.values()), *(rows if keep else ())}

    program = builder.live(roots)
    exact = _exact_lengths(builder, program)
    if not all(fits_bfloat16(k) for form in logits.values() for _, k in form):
        exact = replace(exact, bfloat16=None)
    drift: LinearForm = ()
    if translator.positions.is_periodic and exact.bfloat16 is not None:
        drift = translator.positions.cast_check()
        exact = _exact_lengths(builder, builder.live(roots | read_by([drift])))
    eager = exact.float32_eager  # The guard cannot tell attention's kind on the shortest words.
    if max_length is not None:
        if max_length > exact.float32:
            raise CompileError(
                f"this program can be compiled exactly up to length {exact.float32:,}; "
                "give a max_length of at most that"
            )
        exact &= ExactLengths(*[max_length] * 4)
    attends = any(isinstance(x.source, Attended) for x in program.values())
    guard = add_guard(builder, replace(exact, float32_eager=eager), attends or bool(max_length))
    error = vocabulary.ids[ERROR]
    logits[error] = weighted((logits.get(error, ()), 1), (guard.alarm, _ALARM), (drift, _ALARM))
    roots |= read_by([guard.alarm, drift])

    signals = builder.live(roots)
    held = {signal: names for signal, names in rows.items() if signal in program}
    pinned, guarding = {*guard.early, *(rows if keep else ())}, signals.keys() - {BOS, *program}
    if any(isinstance(x.source, MatchSum) for x in signals.values()):  # Such a layer is not shared.
        pinned |= {index for index, x in signals.items() if isinstance(x.source, Attended)}
    circuit = Circuit(vocabulary, signals, logits, held, exact, roots, pinned, guarding, guard.loud)
    return circuit, translator


class CraspTranslator:
    def __init__(
        self, machine: m.Machine, vocabulary: Vocabulary, needed: list[int], cases: int | None
    ) -> None:
        self.machine, self.vocabulary = machine, vocabulary
        self.builder = CraspBuilder(vocabulary.alphabet)
        self.logic = Logic(self.builder)
        self.counts = Counts(self.logic, cases)
        self.positions = PositionalPredicates(self.counts)
        self.matches = Matches(self.logic)
        self.names = {index: name for name, index in reversed(list(machine.names.items()))}
        self.booleans: dict[int, Boolean] = {}
        self.numbers: dict[int, SymbolicCount] = {}
        self.foreign: LinearForm = ()  # the symbols so far that are outside a declared alphabet
        self.compared: dict[int, list[Compared]] = defaultdict(list)
        for index in needed:
            self._add(index)

    def _add(self, index: int) -> None:
        logic, counts, booleans, numbers = self.logic, self.counts, self.booleans, self.numbers
        self.builder.origin = self.machine.origins[index]
        operation = self.machine.operations[index]
        match operation:
            case m.Test(code):
                booleans[index] = logic.tokens(2 << code)
            case m.Phase(period, residue):
                booleans[index] = self.positions.phase(period, residue)
            case m.Negation(operand):
                booleans[index] = logic.negation(booleans[operand])
            case m.All(operands):
                booleans[index] = logic.all(booleans[operand] for operand in operands)
            case m.Positive(operand) | m.Zero(operand):
                zero = isinstance(operation, m.Zero)
                booleans[index] = self._comparison(operand, zero, self.compared[index])
            case m.History(formula):
                booleans[index] = booleans[formula]
            case m.Delay(history, distance):
                booleans[index] = self.positions.delay(booleans[history], distance)
            case m.Counter(formula):
                numbers[index] = counts.counter(booleans[formula])
                form = logic.form(booleans[formula])
                if index in self.names and len(form) == 1:
                    self.builder.count_names.setdefault(form[0][0], self.names[index])
            case m.Before(counter):
                (formula,) = m.operands(self.machine.operations[counter])
                numbers[index] = counts.before(booleans[formula])
            case m.Matched():
                total = self.builder.rounded(self._matches(operation))
                numbers[index] = SymbolicCount((), single(total))
            case m.Linear(terms, constant):
                numbers[index] = counts.linear([(numbers[x], k) for x, k in terms], constant)
            case m.Choice(condition, first, second):
                numbers[index] = counts.choice(booleans[condition], numbers[first], numbers[second])
            case m.Given():
                raise AssertionError("only traces have given rows")
            case _:
                assert_never(operation)
        if index in self.names and index in booleans:
            logic.names.setdefault(booleans[index], self.names[index])

    def _comparison(self, operand: int, zero: bool, compared: list[Compared]) -> Boolean:
        """A count of matches that is only compared with a constant need not be rounded first."""
        count, operations = self.numbers[operand], self.machine.operations
        if not isinstance(form := operations[operand], m.Linear):
            form = m.Linear(((operand, 1),), 0)
        (term, sign), *others = form.terms
        if isinstance(matched := operations[term], m.Matched) and abs(sign) == 1 and not others:
            if (sign, form.constant) == (1, 0) or (sign, form.constant, zero) == (-1, 1, False):
                some = self.logic.positive(single(self._matches(matched, sign_only=True)))
                return self.logic.negation(some) if zero or sign < 0 else some
            count = SymbolicCount((), plus(((self._matches(matched), sign),), form.constant))
        return self.counts.compare(count, zero, compared)

    def _matches(self, matched: m.Matched, sign_only: bool = False) -> int:
        formula, back = matched.formula, 0
        delay = self.machine.operations[formula]
        if isinstance(delay, m.Delay) and any(delay.distance <= x.key for x in matched.matches):
            formula, back = delay.history, delay.distance
        return self.matches.total(self.booleans[formula], back, matched.matches, sign_only)

    def logits(self, outputs: Iterable[int]) -> dict[int, LinearForm]:
        vocabulary, builder = self.vocabulary, self.builder
        forms = [self.logic.form(self.booleans[output]) for output in outputs]
        if vocabulary.alphabet.declared:
            self.foreign = single(
                builder.prefix_sum(single(builder.indicator(2 << vocabulary.unknown)))
            )
        if vocabulary.output.labels:
            # A label's logit is positive only if it is claimed and none before it is.
            logits, earlier = (
                {vocabulary.ids[ERROR]: weighted((self.foreign, 4 * _VERDICT))},
                weighted(),
            )
            for token, form in zip(vocabulary.answers, forms, strict=False):
                logits[token] = weighted((form, 2 * _VERDICT), (earlier, -2 * _VERDICT))
                earlier = weighted((earlier, 1), (form, 1))
            return logits | {vocabulary.answers[-1]: weighted((UNIT, _VERDICT))}
        if not vocabulary.output.generates:
            return {
                vocabulary.ids[ACCEPT]: weighted((forms[0], _VERDICT)),
                vocabulary.ids[REJECT]: weighted(
                    (complement(forms[0]), _VERDICT), (self.foreign, 2 * _VERDICT)
                ),
            }
        # Allowed tokens are at exactly 0. The error token leads only if there is none.
        logits = dict.fromkeys(range(len(vocabulary.tokens)), weighted((UNIT, -_BANNED)))
        for token, form in zip(vocabulary.answers, forms, strict=True):
            logits[token] = weighted((complement(form), -_BANNED))
        logits[vocabulary.ids[ERROR]] = weighted((UNIT, -_BANNED // 2), (self.foreign, _BANNED))
        return logits

    def rows(self, keep: bool) -> dict[int, list[str]]:
        """The signal that would hold each row. Only to keep them is it worth any neurons."""
        rows: dict[int, list[str]] = defaultdict(list)
        for name, index in self.machine.rows.items():
            self.builder.origin = name
            signal = None
            if index in self.booleans:
                signal = self.logic.holder(self.booleans[index], create=keep)
            elif index in self.numbers:
                signal = self.counts.holder(self.numbers[index], create=keep)
            if signal is not None:
                rows[signal].append(name)
        return rows


def _exact_lengths(builder: CraspBuilder, signals: Iterable[int]) -> ExactLengths:
    lengths = {index: builder.bounds[index].exact for index in signals}
    worst = min(lengths, key=lambda index: lengths[index].float32)
    if lengths[worst].float32 < MIN_EXACT_LENGTH:
        origin = shortened(builder.signals[worst].origin)
        raise CompileError(
            f"{origin} cannot be compiled exactly: its coefficients or constants "
            f"are so large that sums pass 2**24, where float32 starts to round, within "
            f"{MIN_EXACT_LENGTH} symbols. Use smaller numbers; the interpreter can still run it."
        )
    return reduce(and_, lengths.values())
