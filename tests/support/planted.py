"""Faults planted in circuits and in weights, to see whether the compiler's check finds them."""

from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from itertools import islice, product
from random import Random
from unittest import mock

import numpy as np

import crasp
from crasp.base.linear import weighted
from crasp.circuit import signals as s
from crasp.circuit.builder import CircuitBuilder
from crasp.rasp import indices, key, library, query, tokens
from crasp.targets.olmo2.layout import Layout

from support.generated import random_definitions, written
from support.rasp_models import agree, outcome
from support.rasp_reference import built, random_program

# Programs whose output is rarely true, or depends on a threshold that is far away.
RARE = [
    "Y := #Q_a = 300 and #Q_b = 2",
    "Y := 7 * #Q_a = 11 * #Q_b + 150",
    "Y := #(#Q_a > 70) = 90 and Q_b",
    "Y := #[j = i - 1] Q_a = 1 and #[j = i - 3] Q_b = 1 and i % 12 = 7 and #Q_c = 2",
    "Y := min(#Q_a, 100) = #Q_b + 1 and #[j < i] Q_c > 3",
    "alphabet a b c\nY := #[j < i, c_{j-1} = c_i] Q_a > 0 and #[c_j = c_{i-2}] Q_b = 3",
    "alphabet a b c\nY := #[j < i, c_{j-1} = c_i, c_j = c_{i-1}] Q_c > #[c_j = c_i] Q_a + 2",
]
SHIFTED = ((key(indices) == query(indices - 1)) & library.so_far).value(tokens, "_")
RARE_RASP = [
    (SHIFTED == "c") & (tokens == "a") & (indices > 9),
    (library.reverse() == tokens) & (library.histogram() == 7),
    library.so_far.value(tokens == "a") * 3 == indices + 8,
]
KINDS = list(product(["C-RASP", "RASP"], ["circuit", "weights"]))


@lru_cache
def _bundled():
    """Those with many symbols take too long to search for a wrong answer."""
    return [x for x in map(crasp.load, crasp.library.names()) if len(x.alphabet) < 10]


def _each(judge, word):
    return judge.labels(word) if judge.output.labels else judge.run(word).tolist()


def subject(language, random):
    """A program, its options for the compiler, and a test of whether a model is ever wrong."""
    if language == "C-RASP":
        program = random.choice(
            [
                random.choice(_bundled()),
                crasp.parse(random.choice(RARE)),
                *[crasp.parse(written(random_definitions(random, 2), False, random).text)] * 2,
            ]
        )
        return program, {"keep": random.random() < 0.2}, lambda model: _errs(program, model)
    name = random.choice(list(library.PROGRAMS))
    own = {"addition": "0123456789+", "dyck2": "()[]", "flip_flop": "01x"}.get(name, "abcde")
    sequence, alphabet = random.choice(
        [
            (library.PROGRAMS[name](), own),
            (random.choice(RARE_RASP), "abc"),
            *[(built(random_program(random, 3, wild=False)), "abc")] * 2,
        ]
    )
    options = {"alphabet": alphabet, "max_length": random.choice([6, 12, 16, 30, 70])}
    return sequence, options, lambda model: _rasp_errs(sequence, model)


@lru_cache(64)
def _examples(program):
    """Words with their verdicts, and long ones with those of each prefix. Programs recur."""
    random, symbols = Random(1), [*program.alphabet, *"x" * (not program.encoding.declared)]
    short = (word for n in range(12) for word in product(symbols, repeat=n))
    words = list(islice(short, 1500))
    for _ in range(150):
        runs = [random.choice([1, 1, 2, 3, 10, 40, 100, 300]) for _ in range(random.randint(2, 12))]
        words.append([x for run in runs for x in [random.choice(symbols)] * run])
    if program.listing.matches:  # whose models take quadratic time
        words[-150:] = [random.choices(symbols, k=20) for _ in range(150)]
    text = [x for word in words[-150:] for x in word]
    return words, program.answers(words), [(x, _each(program, x)) for x in [*words[-150:], text]]


def _errs(program, model):
    words, verdicts, runs = _examples(program)
    try:
        if model.answers(words) != verdicts:
            return True
        return any(_each(model, word) != expected for word, expected in runs)
    except crasp.ModelError:
        return True


def _rasp_errs(sequence, model):
    random, model.program = Random(1), None
    for _ in range(150):
        symbols = random.sample(model.alphabet, random.randint(1, len(model.alphabet)))
        length = random.choice([model.max_length, random.randint(1, model.max_length)])
        word = random.choices(symbols, k=length)
        try:
            with np.errstate(all="ignore"):
                found = outcome(model.run, word)
            if not agree(found, outcome(sequence, word), model.tolerance):
                return True
        except (crasp.ModelError, TypeError, ArithmeticError):
            return True
    return False


def _altered_form(form, earlier, random):
    signal, weight = random.choice(form or [(0, 1)])
    change = random.choice(
        [
            [(signal, random.choice([1, -1]))],
            [(signal, -weight)],
            [(signal, weight)],
            [(0, random.choice([1, -1]))],
            [(signal, -weight), (random.choice(earlier), weight)],
        ]
    )
    return weighted((form, 1), (change, 1))


def _altered(source, earlier, random):
    def form(old):
        return _altered_form(old, earlier, random)

    def one_of(items, change):
        place = random.randrange(len(items))
        return (*items[:place], change(items[place]), *items[place + 1 :])

    match source:
        case s.Indicator(mask):
            return replace(source, mask=mask ^ 1 << random.randrange(mask.bit_length() or 1))
        case s.TokenValue(values):
            return replace(source, values=one_of(values, lambda value: value + 1))
        case s.Lookback() if random.random() < 0.5:
            return replace(source, distance=source.distance + 1)
        case s.PeriodicHead():
            return replace(source, start=source.start + 1)
        case s.Aggregate(head) if random.random() < 0.7:
            sides = one_of(head.scores, lambda pair: one_of(pair, form))
            return replace(source, head=replace(head, scores=sides))
        case s.MatchSum(_, clashes) if random.random() < 0.7:
            return replace(source, clashes=one_of(clashes, lambda pair: one_of(pair, form)))
        case s.NeuronSum(neurons) if neurons:
            changes = [
                lambda item: (replace(item[0], gate=form(item[0].gate)), item[1]),
                lambda item: (replace(item[0], gate=form(item[0].gate)), item[1]),
                lambda item: (replace(item[0], up=form(item[0].up)), item[1]),
                lambda item: (item[0], item[1] * random.choice([-1, 2])),
            ]
            return replace(source, neurons=one_of(neurons, random.choice(changes)))
        case s.PrefixSum() | s.Lookback() | s.MatchSum() | s.Aggregate():
            return replace(source, form=form(source.form))
    return source


@contextmanager
def in_the_circuit(language, seed):
    """One signal that the model needs computes something slightly different."""
    random, fixed = Random(seed), [2 if language == "C-RASP" else 7]

    live = CircuitBuilder.live

    def altered(builder, roots):
        signals = builder.signals
        if fixed:  # Only once, and not in the signals that mark special tokens.
            needed = list(live(builder, roots))
            index = random.choice([x for x in needed if x >= fixed[0]] or needed)
            source = _altered(
                signals[index].source, [x for x in needed if x < index] or [0], random
            )
            signals[index] = (
                replace(signals[index], source=source) if index >= fixed.pop() else signals[index]
            )
        return live(builder, roots)

    with mock.patch.object(CircuitBuilder, "live", altered):
        yield


@contextmanager
def in_the_weights(language, seed):
    """One weight is changed, or a zero becomes like another weight of its matrix."""
    random, write = Random(seed), Layout.write

    def damaged(layout, network):
        write(layout, network)
        weights = random.choice([x.reshape(-1) for x in network.tensors().values() if x.any()])
        place = random.choice(weights.nonzero()[0])
        if random.random() < 0.3:
            weights[random.randrange(weights.size)] += weights[place]
        else:
            weights[place] *= random.choice([0, -1, 2, 0.5, 1.01])

    with mock.patch.object(Layout, "write", damaged):
        yield


def trial(language, where, seed):
    """Whether the check catches this fault; None if it is not seen to change any answer."""
    program, options, errs = subject(language, Random(seed))
    plant = in_the_circuit if where == "circuit" else in_the_weights
    with suppress(crasp.CompileError):
        with plant(language, seed):
            model = crasp.compile(program, check=False, **options)
        if errs(model):
            try:
                with plant(language, seed):
                    crasp.compile(program, **options)
            except crasp.CompileError:
                return True
            return False
    return None
