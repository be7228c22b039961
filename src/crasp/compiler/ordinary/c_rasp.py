"""From a C-RASP program to a design, and the check of the model that is made of it."""

from __future__ import annotations

import random
from dataclasses import replace
from functools import cache
from itertools import accumulate

import numpy as np

from crasp.base.arrays import Flags
from crasp.base.errors import CraspError
from crasp.base.outputs import ACCEPT, ERROR, REJECT
from crasp.base.text import shortened
from crasp.compiler.c_rasp import vocabulary_of
from crasp.compiler.c_rasp.check.probes import first_claims, probes
from crasp.compiler.clashes import clashing_symbols
from crasp.compiler.ordinary.counts import Count, Counts, PrefixSum
from crasp.compiler.ordinary.frontend import (
    ALARM,
    LOGIT,
    Activations,
    FrontEnd,
    Options,
    logit_needs,
)
from crasp.compiler.ordinary.logic import Logic, Truth
from crasp.compiler.ordinary.pointwise import LARGEST, pointwise
from crasp.features.builder import FeatureBuilder
from crasp.features.forms import ONE, Form
from crasp.features.guard import guard
from crasp.features.parts import Design, Head, Reading, Score
from crasp.language.names import symbol_test
from crasp.language.printer import format_pattern
from crasp.machine import operations as m
from crasp.machine.lowering import lower_apart
from crasp.machine.matching import Pattern
from crasp.models.model import Model
from crasp.program import Program
from crasp.targets import Built
from crasp.targets.interface import Mismatch

_BANNED = 48  # how far a generator's banned logits are below the allowed ones
_UNIFORM = 0.05  # how far the allowed ones may be from 0
_MOST_TESTS = 10_000_000  # symbols that are tested, times all symbols
_UNPACKED = 8  # counts and lookbacks, up to which a program with families has a head for each
_PROBED, _LONG = 1500, 4096  # positions of short words; the length past which one long word does


class CraspFrontEnd(FrontEnd):
    longest = 16_384

    @staticmethod
    def attempts(max_length: int) -> list[dict[str, int]]:
        return [{"careful": False}, {"careful": True}]

    def __init__(self, program: Program, options: Options, careful: bool) -> None:
        self.program, self.options = program, options
        vocabulary = vocabulary_of(program, options.alphabet, _MOST_TESTS)
        self.builder = FeatureBuilder(vocabulary, options.max_length, _needs_packing(program))
        self._match_head = cache(self._head_for)
        self.logic = Logic(self.builder, careful)
        self.counts = Counts(self.logic)
        self.machine, kept = _kept_apart(program) if options.keep else (program.machine, {})
        self.values: dict[int, Truth | Count] = {}
        self.needs: list[Reading] = []
        self.wishes: list[Reading] = []
        self.outputs = self.machine.outputs[program.output.continues :]
        names = {index: name for name, index in reversed([*self.machine.rows.items()])}
        for index in self.machine.needed([*self.outputs, *kept]):
            self.builder.origin = shortened(self.machine.origins[index], 40)
            value = self._translated(self.machine.operations[index])
            if index in kept:
                value = self._kept(value, kept[index])
            elif index in names and isinstance(value, Truth) and value.tokens is None:
                value.rename(names[index])
            self.values[index] = value
        if not options.keep:
            self._locate_rows()

    def _translated(self, operation: m.Operation) -> Truth | Count:
        logic, counts = self.logic, self.counts
        match operation, [self.values[k] for k in m.operands(operation)]:
            case m.Test(code), _:
                return logic.tokens(frozenset([code]), symbol_test(self.program.alphabet[code], ()))
            case m.Phase(period, residue), _ if period > self.options.max_length:
                position = Count.of(PrefixSum(logic.true))
                return counts.zero(Count.sum([(position, 1)], -min(residue, LARGEST)))
            case m.Phase(period, residue), _:
                return logic.phase(period, residue)
            case m.Counter(), [Truth() as truth]:
                return Count.of(PrefixSum(truth))
            case m.Before(), [Count(terms=((PrefixSum(truth), 1),)) as count]:
                return Count.sum([(count, 1), (Count.of(logic.delay(truth, 0)), -1)])
            case m.Matched(matches=pattern), [Truth() as truth]:
                text = f"#[{format_pattern(pattern)}] ({truth.text})"
                return counts.matched(truth, self._match_head(pattern), shortened(text, 80))
            case m.History(), [truth]:
                return truth
            case m.Delay(distance=distance), [Truth() as truth]:
                return logic.delay(truth, distance)
            case _, parts:
                return pointwise(counts, operation, parts)

    def _head_for(self, pattern: Pattern) -> Head:
        """It attends to BOS, and to the positions that have no clash with the current one."""
        logic, clashes = self.logic, []

        def flag(codes: frozenset[int], back: int, name: str) -> Truth:
            truth = logic.tokens(codes, name)
            return logic.delay(truth, back) if back else truth

        for match in pattern:
            found = clashing_symbols(self.program.alphabet, match)
            for k, (queries, keys) in enumerate(found):
                query = flag(queries, match.query, f"query flag {k}")
                clashes.append((query, flag(keys, match.key, f"key flag {k}")))
        if back := max(match.key for match in pattern):
            early = logic.delay(logic.true, back).opposite
            clashes.append((logic.true, logic.all([logic.after_bos, early])))
        if back := max(match.query for match in pattern):
            clashes.append((logic.delay(logic.true, back).opposite, logic.after_bos))
        scores = [Score(a.flag, -b.flag) for a, b in clashes if a.flag.terms and b.flag.terms]
        return Head(tuple(scores), active=len(scores), even=True) if scores else Head()

    def _kept(self, value: Truth | Count, name: str) -> Truth | Count:
        if isinstance(value, Truth):
            return self.logic.kept(value, name)
        stored = self.counts.kept(value, name)
        self.needs.append(Reading(stored.form, max(-stored.low, stored.high), 0.4, False))
        return Count.of(stored)

    def _locate_rows(self) -> None:
        """Name the features that happen to be a row of the trace."""
        for name, index in self.machine.rows.items():
            if isinstance(value := self.values.get(index), Count):
                if self.counts.has_matches(value):
                    continue
                stored = self.counts.stored(value)
                form, size = stored.form, max(-stored.low, stored.high)
            else:
                form, size = value.flag if value else Form(), 1
            if form.single and form.single > 1:
                self.builder.features[form.single].variable.rows.append(name)
                self.wishes.append(Reading(form, size, 0.4))

    def design(self) -> Design:
        builder, vocabulary = self.builder, self.builder.vocabulary
        builder.origin = "output"
        outputs = [x for k in self.outputs if isinstance(x := self.values[k], Truth)]
        alarm = guard(builder, self.options.dense)
        known = [*range(vocabulary.unknown), vocabulary.bos, vocabulary.pad]
        foreign = builder.anywhere(builder.all_but(known, "foreign"), "a foreign symbol")
        foreign *= vocabulary.alphabet.declared
        if self.program.is_generator:
            banned = [truth.opposite.flag for truth in outputs]
            if self.options.keep:  # The allowed tokens' logits are then exactly equal here too.
                banned = [builder.flag(0.5 - x.flag, x.opposite.text) for x in outputs]
            answers = [flag * -_BANNED for flag in banned]
            logits = dict(zip(vocabulary.answers, answers, strict=True))
            others, error = ONE * -_BANNED, (alarm + foreign) * ALARM - _BANNED / 2
            needs = [Reading(x, 0, _UNIFORM) for x in answers]
        elif self.program.output.labels:
            # A label's logit is positive only if it is claimed and none before it is.
            earlier = list(accumulate((x.flag for x in outputs), initial=Form()))
            claims = zip([*(x.flag for x in outputs), ONE], earlier, strict=True)
            answers = [(flag - before) * (2 * LOGIT) - LOGIT for flag, before in claims]
            logits = dict(zip(vocabulary.answers, answers, strict=True))
            others, error, needs = ONE * (-2 * LOGIT), (alarm + foreign) * ALARM - 2 * LOGIT, []
        else:
            answers = [(outputs[0].flag * 2 - 1) * sign for sign in (LOGIT, -LOGIT)]
            accept, reject = (vocabulary.ids[token] for token in (ACCEPT, REJECT))
            logits = {accept: answers[0] - foreign * (4 * LOGIT), reject: answers[1]}
            others, error, needs = ONE * (-2 * LOGIT), alarm * ALARM - 2 * LOGIT, []
        logits[vocabulary.ids[ERROR]] = error
        needs += logit_needs(answers, alarm + foreign)
        listed = [logits.get(token, others) for token in range(len(vocabulary.tokens))]
        return Design(
            vocabulary,
            builder.max_length,
            builder.features,
            answers,
            listed,
            needs + self.needs,
            self.wishes,
        )

    def model(self, built: Built) -> Model:
        features = self.builder.features
        wishes = zip(self.wishes, built.gains.wishes, strict=True)
        unreadable = [features[x.form.features[0]].variable for x, granted in wishes if not granted]
        slots, circuit = built.slots(unreadable), built.layout.circuit()
        vocabulary, source = self.builder.vocabulary, self.program.source
        return Model(built.network, vocabulary, slots, built.exact_lengths, source, circuit)

    def check(self, model: Model, built: Built) -> None:  # type: ignore[override]
        limit, alphabet = self.options.max_length, self.program.encoding
        roots = [k for k in self.values if not isinstance(self.machine.operations[k], m.History)]
        words, expected = probes(self.machine, roots, alphabet, _PROBED, limit, self._long_words())
        activations = Activations(model, built, model.vocabulary.encode(words))
        places = [(word, position) for word in words for position in range(len(word) + 1)]
        tokens = np.array([position + 1 for _, position in places])

        def compare(index: int, what: str, wrong: Flags) -> None:
            if wrong.any():
                word, position = places[int(wrong.argmax())]
                symbols = [*alphabet.symbols, "?"]
                prefix = shortened(alphabet.join([symbols[k] for k in word[:position]]), 200)
                raise Mismatch(
                    f"the weights and the interpreter differ on {shortened(what)}, in "
                    f"{shortened(self.machine.origins[index])}, after {prefix!r}"
                )

        for index in roots:
            value, right = self.values[index], expected[index]
            if isinstance(value, Count):
                stored = self.counts.as_it_is(value)
                if activations.has(stored.form):
                    own = self.counts.has_matches(value) and activations.has(stored.share)
                    scale = 1 / activations.read(stored.share) if own else tokens
                    gap = abs(activations.read(stored.form) * scale - right.astype(float))
                    compare(index, value.text, ~(gap < 0.5 + 0.05 * abs(right.astype(float))))
                continue
            for truth, holds in ((value, right == 1), (value.opposite, right == 0)):
                for form in (truth.flag, truth.witness):
                    if activations.has(form):
                        compare(index, truth.text, (activations.read(form) > 0.5) != holds)
        answers = activations.logits[model.vocabulary.answers]
        wanted = np.array([expected[index] for index in self.outputs])
        if self.program.output.labels:
            wanted = first_claims(np.vstack([wanted, np.ones_like(wanted[0])]))
        if self.program.is_generator:
            found = answers > activations.logits.max(axis=0) - 2 * _UNIFORM
        else:
            found = answers[: len(wanted)] == activations.logits.max(axis=0)
        for index, wrong in zip([*self.outputs, self.outputs[-1]], found != wanted, strict=False):
            compare(index, "the output", wrong)
        self.check_guard(model)

    def _long_words(self) -> list[list[int]]:
        """Equal runs of the first few symbols, and then random symbols, at the maximum length."""
        limit, symbols = self.options.max_length, range(len(self.program.alphabet) or 1)
        runs = [
            [code for code in symbols[:count] for _ in range(-(-limit // len(symbols[:count])))]
            for count in (2, 3)
        ]
        words = [*runs[: 1 + (len(symbols) > 2)], random.Random(0).choices(symbols, k=limit)]
        return [word[:limit] for word in words[: 1 if limit > _LONG else None]]


def _needs_packing(program: Program) -> bool:
    """A head to each count is easier to study, but matches and families would need too many."""
    has_families = any(definition.line for definition in program.listing.definitions)
    heads = sum(isinstance(x, m.Counter | m.Delay) for x in program.machine.operations)
    return bool(program.listing.matches) or (has_families and heads > _UNPACKED)


def _kept_apart(program: Program) -> tuple[m.Machine, dict[int, str]]:
    """A machine with an operation of its own for each row, which passes its definition on."""
    names, own = list(program.machine.rows), program.machine
    try:
        machine, bodies = lower_apart(program.listing, program.encoding, names)
    except CraspError:  # A constant that multiplies a count has to stay a weight.
        constant = (
            x
            for x in names
            if isinstance(op := own.operations[own.rows[x]], m.Linear) and not op.terms
        )
        names = sorted(set(names).difference(constant), key=names.index)
        machine, bodies = lower_apart(program.listing, program.encoding, names)
    operations = list(machine.operations)
    for name, body in bodies.items():
        is_boolean = program.listing.types.get(name, True)
        operations[machine.rows[name]] = m.All((body,)) if is_boolean else m.Linear(((body, 1),), 0)
    return replace(machine, operations=tuple(operations)), {machine.rows[x]: x for x in bodies}
