"""Patched RASP traces, and the plans that keep names apart for them."""

import json
import pickle
from fractions import Fraction
from itertools import repeat
from random import Random

import numpy as np
import pytest

import crasp
from crasp.rasp import forms, indices, key, library, query, tokens
from crasp.rasp.evaluation import evaluated_steps
from crasp.rasp.plan import Plan

from support.command import command
from support.effort import EXAMPLES
from support.rasp_reference import built, evaluate, random_program


def with_names(program, random, named):
    """The program with a name of its own on some of its sequences, which go into `named`."""
    program = tuple(with_names(x, random, named) if isinstance(x, tuple) else x for x in program)
    while program[0] not in ("select", "combine") and random.random() < 0.25:
        name = f"n{len(named)}"
        program = named[name] = ("name", name, program)
    return program


@pytest.mark.parametrize("lengths", [(1, 8), (41, 44)], ids=["lists", "columns"])
def test_generated_programs(lengths):
    changed = 0
    for seed in range(2 * EXAMPLES):
        random, named = Random(seed), {}
        program = with_names(random_program(random, 2, wild=False), random, named)
        program = named["last"] = ("name", "last", program)
        size, sequence = random.randint(*lengths), built(program)
        word, other = ("".join(random.choices("abc", k=size)) for _ in range(2))
        source = sequence.trace(other)
        names = random.sample(list(named), min(len(named), 2))
        patch = {name: random.sample(list(source[name]), size) for name in names}
        try:
            trace = sequence.trace(word, patch=patch)
        except crasp.RaspError:  # A patched index can select several tokens, which have no mean.
            with pytest.raises(TypeError):
                list(map(evaluate, named.values(), repeat(word), repeat(patch)))
            continue
        assert list(trace) == list(source)
        for name in {"last", *random.choices(list(named), k=2)}:
            assert trace[name] == evaluate(named[name], word, patch), (seed, name)
        changed += "last" not in patch and trace["last"] != sequence(word)
    assert changed > EXAMPLES / 10


def test_a_plan_apart_has_the_same_rows_and_values():
    for seed in range(2 * EXAMPLES):
        random = Random(seed)
        program = with_names(random_program(random, 3, wild=False), random, {})
        sequence = built(program, named=True)  # whose names clash and repeat
        for name in random.choices(["attend", "width"], k=seed % 4):
            sequence = sequence.name(name)
        plan, apart = sequence.plan, Plan.of(sequence.node, apart=True)
        assert (list(apart.names), set(apart.rows)) == (list(plan.names), set(plan.rows))
        named = {x.name: k for k, (x, _) in enumerate(apart.steps) if isinstance(x, forms.Named)}
        assert named == apart.names
        assert all(map(apart.place, range(len(apart.steps))))
        (own, _), (values, _) = evaluated_steps(plan, "abcab"), evaluated_steps(apart, "abcab")
        assert values[-1] == own[-1]
        assert all(values[k] == own[plan.rows[name]] for name, k in apart.rows.items())


@pytest.mark.parametrize("size", [2, 50])
def test_only_users_of_the_name_see_the_patch(size):
    first = (indices + 1).name("first")
    total = first.name("alias") + 10 * (indices + 1).name("equal") + 100 * (indices + 1)
    for sequence in (total, pickle.loads(pickle.dumps(total))):
        trace = sequence.trace("a" * size, patch={"first": np.full(size, 7)})
        assert [trace[x][0] for x in ("alias", "equal", "output")] == [7, 1, 117]
        trace = sequence.trace("a" * size, patch={"alias": [7] * size})
        assert [trace[x][0] for x in ("first", "equal", "output")] == [1, 1, 117]
        assert sequence.trace("a" * size, patch={"output": "x" * size})["output"] == ["x"] * size


def test_names_that_repeat_or_clash():
    total = (indices + 1).name("x") + (indices + 1).name("x") + (indices * 10).name("x")
    assert total.trace("ab", patch={"x": [5, 6]})["output"] == [10, 22]
    assert total.trace("ab", patch={"x (2)": [5, 6]})["output"] == [7, 10]


def test_a_row_of_another_trace():
    sort = library.sort()
    assert sort.trace("cab", patch={"place": sort.trace("abc")["place"]})["sort"] == list("cab")
    assert sort.trace("", patch={"place": []})["sort"] == []


@pytest.mark.parametrize("size", [2, 50])
def test_a_patch_can_remove_or_cause_a_fault(size):
    inverse = (1 / (1 / indices).name("x")).name("y")
    assert inverse.trace("a" * size, patch={"x": [2] * size})["y"] == [Fraction(1, 2)] * size
    with pytest.raises(crasp.RaspError, match="1 / x, in y, has no value at index 0"):
        inverse.trace("a" * size, patch={"x": [0] * size})


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        ({"totl": [1, 1]}, "the trace has no row totl; did you mean total"),
        ({"same": [1, 1]}, "same is a selector"),
        ({"total": [1]}, "a value for each position: 2, not 1"),
        ({"total": indices}, "needs a list with a value for each position, not SOp"),
    ],
)
def test_bad_patches(patch, message):
    total = (key(tokens) == query(tokens)).name("same").value(1).name("total")
    with pytest.raises(crasp.CraspError, match=message):
        total.trace("ab", patch=patch)


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ("text=1,T,3", ["1", "T", "3"]),
        ('text=" ",",",a', [" ", ",", "a"]),
        ("number=1/2,-3,0.25", [0.5, -3, 0.25]),
        ('number=T,None,"1"', [True, None, "1"]),
    ],
)
def test_the_command_reads_values_as_it_prints_them(option, expected, tmp_path):
    path = tmp_path / "p.rasp"
    path.write_text("text = tokens;\nnumber = indices;\nout = text == number;\n")
    rows = json.loads(command("trace", path, "123", "--patch", option, "--json"))["rows"]
    assert rows[option.partition("=")[0]] == expected
