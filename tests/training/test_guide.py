"""Guided models, checked in stock transformers against the program's own patched traces."""

import random
from contextlib import ExitStack

import numpy as np
import pytest
import torch

import crasp
from crasp.rasp import indices, key, library, query, selector_width, tokens
from crasp.rasp.c_rasp import with_every_row
from crasp.training.guide.alignment import Alignment
from crasp.training.guide.digits import in_digits
from crasp.training.guide.pairs import Interchanges, split

from support import DATA
from support.generated import random_definitions, written
from support.trained import Stock

IS_A = (tokens == "a").name("is_a")
BEFORE = (key(indices) == query(indices - 1)).value(IS_A, False).name("before")
PAIR = (BEFORE & (tokens == "b")).name("pair")
NEVER = crasp.parse("alphabet a b; A := #Q_a; V := Q_b and A > 0; Y := #V = 0")
PROGRAMS = {
    "RASP": (PAIR, {"alphabet": "abc", "length": (1, 6)}),
    "C-RASP": (NEVER, {"length": (1, 9)}),
}


class Guided(Stock):
    def __init__(self, folder, program, options):
        self.folder, self.program = folder, program
        self.result = crasp.train(
            program, folder, guide=True, count=3000, test_count=200, accuracy=0.995, **options
        )
        super().__init__(folder)
        self.model, self.is_rasp = crasp.load_model(folder), "alphabet" in options
        generator, size = random.Random(0), options["length"][1]
        weights = [[generator.random() for _ in self.model.alphabet] for _ in range(200)]
        words = ["".join(generator.choices(self.model.alphabet, x, k=size)) for x in weights]
        self.bases, self.sources = words[:100], words[100:]
        self.layers = self.network.transformer.h if self.is_rasp else self.network.model.layers

    def projection(self, layer):
        return (
            self.layers[layer].attn.c_proj if self.is_rasp else self.layers[layer].self_attn.o_proj
        )

    def answers(self):
        """On the bases, which run in one batch with the sources."""
        logits = self.logits(self.bases + self.sources)[:100, 1 : 1 + len(self.bases[0])]
        true = self.tokenizer.convert_tokens_to_ids("True" if self.is_rasp else "<accept>")
        return (logits.argmax(-1) == true).numpy()

    def expected(self, patch=None):
        traces = (
            self.program.trace(base, patch and {patch: self.program.trace(source)[patch]})
            for base, source in zip(self.bases, self.sources, strict=True)
        )
        return np.array([list(trace["pair" if self.is_rasp else "Y"]) for trace in traces])

    def resampled(self, heads):
        def hook(module, inputs, own):
            mixed = inputs[0].unflatten(-1, (self.model.network.shape.heads, -1)).clone()
            mixed[:100, :, own] = mixed[100:, :, own]
            return (mixed.flatten(2),)

        with ExitStack() as stack:
            for layer in range(len(self.layers)):
                own = [head for k, head in heads if k == layer]
                stack.enter_context(
                    self.projection(layer).register_forward_pre_hook(
                        lambda *x, own=own: hook(*x, own)
                    )
                )
            return self.answers()


def share(found, expected):
    return (found == expected).all(axis=1).mean()


@pytest.mark.parametrize("language", PROGRAMS)
def test_a_guided_model_has_the_circuit_that_it_claims(language, tmp_path, cli):
    guided = Guided(tmp_path / "m", *PROGRAMS[language])
    model, plain = guided.model, guided.expected()
    assert list(model.locations) == (
        ["is_a", "before", "pair"] if guided.is_rasp else ["A", "V", "Y"]
    )
    assert (model.locations, model.circuit) == (guided.result.locations, guided.result.circuit)
    for name, place in model.locations.items():
        basis, expected = torch.tensor(place.basis), guided.expected(name)
        assert torch.allclose(basis.T @ basis, torch.eye(place.size), atol=1e-5)
        held = []

        def swap(module, inputs, stream, basis=basis, held=held):
            held.append(stream[100:, 1 : 1 + plain.shape[1]] @ basis)
            return stream + (stream[100:].repeat(2, 1, 1) - stream) @ basis @ basis.T

        with guided.layers[place.written // 2 - 1].register_forward_hook(swap):
            assert share(guided.answers(), expected) >= 0.95
        assert share(plain, expected) < 0.9  # so that the swap shows something
        assert place.interchange_accuracy >= 0.95
        read = np.array(place.labels)[(held[0] @ torch.tensor(place.codes).T).argmax(-1)]
        cells = [guided.program.trace(word).cells()[name] for word in guided.sources]
        assert share(read, np.array(cells)) >= place.accuracy - 0.15

    heads = [(k, h) for k in range(model.num_layers) for h in range(model.network.shape.heads)]
    outside = [(k, h) for k, h in heads if f"a{k}.h{h}" not in model.circuit.nodes]
    assert share(guided.resampled(outside), plain) >= 0.95
    for head in set(heads) - set(outside):
        assert share(guided.resampled([head]), plain) < 0.9
    measured = [part["name"] for part in guided.result.to_dict()["guide"]["outside"]]
    assert measured == [*(f"a{k}.h{h}" for k, h in outside), "all"]

    assert not model.is_compiled
    assert (
        "exact"
        not in str(guided.result) + cli("info", "m") + (tmp_path / "m/README.md").read_text()
    )
    assert "logits" in cli("info", "m", "--circuit")
    cli("explore", "m", "ab", "-o", "m.html")
    with torch.no_grad():
        guided.network.get_output_embeddings().weight += 0.01
    guided.network.save_pretrained(tmp_path / "m")
    with pytest.raises(crasp.ModelError, match="no known circuit"):
        _ = crasp.load_model(tmp_path / "m").circuit


def test_a_narrow_model_has_more_values_than_dimensions():
    program = library.so_far.max(tokens).name("largest")
    options = {"count": 3000, "test_count": 200, "length": (1, 4), "accuracy": 0.9}
    result = crasp.train(program, guide=True, alphabet=range(7), width=24, heads=2, **options)
    place = result.locations["largest"]
    assert place.size < len(place.labels) == 7
    assert place.interchange_accuracy > 0.8


def test_an_untrained_model_gets_low_figures():
    result = crasp.train(
        NEVER, guide=True, steps=0, count=500, test_count=100, layers=5, length=(1, 9)
    )
    assert all(x.interchange_accuracy < 0.7 and x.accuracy < 0.7 for x in result.locations.values())
    outside = {x["name"]: x["accuracy"] for x in result.to_dict()["guide"]["outside"]}
    assert outside["m4"] < 0.7


@pytest.mark.parametrize("seed", range(40))
def test_interchanges_are_the_patched_traces_of_generated_programs(seed):
    generator = random.Random(seed)
    program = crasp.parse(written(random_definitions(generator, 3), True, generator).text)
    alignment = Alignment(with_every_row(program).node, causal=True)
    interchanges, numbers = Interchanges(alignment, "abc"), np.random.default_rng(seed)
    words = [numbers.integers(3, size=size) for size in (1, 1, 5, 5, 5, 9, 9)]
    rows = [k for k, x in enumerate(alignment.variables) if x.name in program.names]
    for variable in alignment.variables:
        assert all(source.layer < variable.layer for source in variable.sources)
    for size, swapped, both, _, outputs, _ in (
        zip(*interchanges.pairs(words, rows * 4, numbers), strict=True) if rows else ()
    ):
        source, base = ("".join("abc"[code] for code in word[:size]) for word in both)
        name, values = alignment.variables[swapped].name, list(interchanges.values[-1])
        expected = program.trace(base, patch={name: program.trace(source)[name]})
        assert [values[code] for code in outputs[1, :size]] == expected[program.names[-1]].tolist()


@pytest.mark.parametrize("relation", ["<", "<=", ">", ">="])
@pytest.mark.parametrize("symbols", [3, 30])
def test_a_count_over_many_values_is_split_into_two_with_the_same_sum(relation, symbols):
    unique = tokens + indices / 8
    selector = crasp.rasp.select(unique, tokens + (indices % 2) / 8, relation).name("smaller")
    program = selector_width(selector & library.so_far).name("place")
    generator = random.Random(0)
    words = [generator.choices(range(symbols), k=8) for _ in range(300)]
    root = in_digits(program.node, words)
    assert crasp.rasp.SOp(root).answers(words) == program.answers(words)
    assert len(Alignment(root, causal=False).gathered) == 1 + (symbols == 30)


@pytest.mark.parametrize("causal", [True, False])
def test_no_word_is_both_trained_on_and_held_out(causal):
    words = [np.random.default_rng(k).integers(2, size=k % 10) for k in range(2000)]
    trained, *held = parts = [{tuple(word) for word in part} for part in split(words, 2, causal)]
    assert sum(map(len, parts)) == len(set.union(*parts))
    assert min(map(len, parts)) > 5
    prefixes = {word[:end] for word in trained for end in range(len(word))}
    assert prefixes.isdisjoint(set.union(*held)) == causal


@pytest.mark.parametrize(
    ("program", "options", "message"),
    [
        ("(ab)*", {}, "guiding needs a program"),
        ("sort_numbers", {}, "over 64 values"),
        ("dyck1_generator", {}, "guiding is for a recogniser's verdicts"),
        ("dyck1", {"length": (1, 65)}, "within 1 to 64"),
        ("dyck1", {"length": (1, 3)}, "too few different words"),
        ("dyck1", {"layers": 2}, "layers must be at least 5"),
        ("dyck1", {"width": 16}, "width must be at least 29"),
        ("aa_star", {"positions": "none"}, "guiding needs learned ones"),
        (selector_width(library.everywhere) + [1], {"alphabet": "ab"}, "fixes the length"),  # noqa: RUF005
    ],
)
def test_refusals(program, options, message, monkeypatch):
    monkeypatch.setattr("crasp.training.guide.guided._VALIDATION", 100)
    with pytest.raises(crasp.CraspError, match=message):
        crasp.train(program, guide=True, count=200, test_count=10, **options)


def test_saved_folders_of_version_6_open_and_can_be_saved_again(tmp_path):
    crasp.load_model(DATA / "format-6-guided").save(tmp_path)
    guided = crasp.load_model(tmp_path)
    assert guided.run("cab") == [False, True, False]
    assert guided.locations["is_a"].basis.shape == (16, 3)
    assert guided.circuit.edges == [("input", "m0"), ("m0", "logits")]
    generator = crasp.load_model(DATA / "format-6-trained")
    assert generator.stream().feed("ab").allowed == ("a", None)
    assert str(generator.origin) == "the next-symbols of (ab)*, at lengths 1-8"
