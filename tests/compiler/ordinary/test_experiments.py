"""What a Llama is for: its circuit is true, and it can be patched, perturbed and trained."""

import numpy as np
import pytest
import torch

import crasp
from crasp.compiler.ordinary import logic, tables
from crasp.targets.llama import build

from support import llamas
from support.llamas import Lab, telling_words

ALPHABETS = {"reverse": "abc", "sort": "abc", "dyck2": "()[]", "shift": "abc"}
SOME = ["dyck1", "anbncn_generator", "tomita4", "aa_star", "reverse", "sort"]


def llama(name, length, **options):
    program, alphabet = crasp.load_any(name), ALPHABETS.get(name)
    options |= {"alphabet": alphabet, "max_length": length}
    return program, crasp.compile(program, target="llama", **options)


@pytest.mark.parametrize(("name", "dense"), [(x, k % 2 == 0) for k, x in enumerate(SOME)])
def test_the_ground_truth(name, dense):
    program, model = llama(name, 6, keep=True, dense=dense)
    assert set(model.locations) == set(program.trace(model.alphabet[:1]))
    assert all(place.causal for place in model.locations.values())
    words, sources = (telling_words(program, model, 6, seed, 8) for seed in (0, 1))
    assert llamas.unfaithful_swaps(program, model, words, sources) == (
        set(),
        8 * len(model.locations),
    )
    assert llamas.circuit_faults(program, model, range(1, 7)) == ([], [])


def test_a_swap_changes_the_answer_and_only_for_its_own_users():
    program = crasp.parse("A := #Q_a; B := #Q_a; Unused := #Q_b; Y := A > B")
    model = crasp.compile(program, target="llama", max_length=4, keep=True)
    assert Lab(model).swapped("A", ["abbb"], ["aaab"]) == [[False, True, True, True]]
    assert not model.locations["Unused"].causal


@pytest.mark.parametrize(("least", "heads"), [(1, 0), (2, 2)])
def test_the_circuit_leaves_out_what_is_read_and_cannot_matter(least, heads):
    rasp = crasp.rasp
    third = (rasp.indices % 3 == 0).name("third")
    size = rasp.where(rasp.tokens == "a", 1 + third, 0).name("size")
    program = (size >= least).name("large")
    model = crasp.compile(program, target="llama", alphabet="ab", max_length=4, keep=True)
    assert model.locations["third"].causal
    assert sum(node.startswith("a") for node in model.circuit.nodes) == heads
    assert llamas.circuit_faults(program, model, range(1, 5)) == ([], [])


@pytest.mark.parametrize("name", ["dyck1", "reverse"])
def test_the_edges_are_those_of_the_weights(name):
    _, model = llama(name, 6, keep=True)
    weights, size = model.weights, model.network.shape.head
    program = [x for x in model.slots if x.causal and not x.guard and x.name != "one"]
    columns = [k for slot in program for k in slot.dimensions]
    writes, reads = {"input": weights["model.embed_tokens.weight"].any(axis=0)}, {}
    for node in model.circuit.nodes[1:-1]:
        layer, _, head = node[1:].partition(".h")
        rows = slice(int(head) * size, (int(head) + 1) * size) if head else slice(None)
        part = f"model.layers.{layer}.{'self_attn' if head else 'mlp'}.{{}}_proj.weight"
        out = weights[part.format("o" if head else "down")][:, rows]
        used = slice(None) if head else out[columns].any(axis=0)
        inputs = (weights[part.format(x)][rows][used] for x in ("qkv" if head else ("gate", "up")))
        writes[node], reads[node] = out.any(axis=1), np.vstack(list(inputs)).any(axis=0)
    edges = {(x, y) for x in writes for y in reads if (writes[x] & reads[y])[columns].any()}
    assert edges == {edge for edge in model.circuit.edges if edge[1] != "logits"}


def test_a_dense_model_hides_its_program_among_active_decoys():
    _, model = llama("dyck1", 8, keep=True, dense=True, seed=3)
    same, other = (llama("dyck1", 8, keep=True, dense=True, seed=k)[1] for k in (3, 4))
    assert all((model.weights[name] == weight).all() for name, weight in same.weights.items())
    assert model.circuit.nodes != other.circuit.nodes
    basis = np.hstack([place.basis for place in model.locations.values()])
    assert basis.T @ basis == pytest.approx(np.eye(basis.shape[1]), abs=1e-5)
    assert abs(basis).max() < 0.8

    lab, seen = Lab(model), []
    for layer in lab.network.model.layers:
        for writer in (layer.self_attn.o_proj, layer.mlp.down_proj):
            writer.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    lab.logits(["(()())((", "))((()()"])
    for heads, neurons in zip(seen[::2], seen[1::2], strict=True):
        varying = heads.flatten(0, 1).std(0).reshape(model.network.shape.heads, -1).amax(1) > 0.01
        assert varying.sum() >= len(varying) - 2  # The guard's are quiet.
        assert (neurons.flatten(0, 1).std(0) > 0.01).sum() >= 6


@pytest.mark.parametrize(("name", "length"), [("dyck1", 8), ("dyck1", 30), ("shift", 8)])
def test_no_ablation_trips_the_guard(name, length):
    program, model = llama(name, length, check=False)
    lab, words = Lab(model), telling_words(program, model, length, count=4)
    for parts in [*([part] for part in lab.parts()), lab.parts()]:
        for answers in lab.replaced(parts, words):
            assert answers != llamas.NO_VALUE, parts
            assert None not in answers, parts


@pytest.mark.parametrize(("length", "dense"), [(1, False), (20, False), (301, False), (257, True)])
def test_the_guard_of_a_causal_model(length, dense):
    _, model = llama("majority", length, dense=dense, check=False)
    bos, pad, a = model.vocabulary.bos, model.vocabulary.pad, [0]
    for dtype in (x for x in llamas.TYPES if getattr(model.exact_lengths, x)):
        lab = Lab(model, dtype)
        assert not lab.refuses([bos, *a * length])
        for ids in ([bos, *a * (length + 1)], [bos, *a * (7 * length)], a, [bos, bos, 0]):
            assert lab.refuses(ids)
        for ids in ([bos, 0, bos], [bos, 0, bos, 0], [bos, pad], [bos, pad, 0], [pad, bos, 0]):
            assert lab.refuses(ids)


def test_foreign_symbols_and_padded_batches():
    _, model = llama("dyck1", 8)
    network, tokenizer = model.to_transformers()
    for side in ("left", "right"):
        batch = tokenizer(["()x()", "()"], return_tensors="pt", padding=True, padding_side=side)
        top = network(**batch).logits.argmax(-1)
        rows = [row[mask.bool()] for row, mask in zip(top, batch["attention_mask"], strict=True)]
        verdicts = [(row == model.vocabulary.ids["<accept>"]).tolist() for row in rows]
        assert verdicts == [[True, False, True, False, False, False], [True, False, True]]


def test_the_guard_of_a_rasp_model():
    _, model = llama("reverse", 6)
    network, tokenizer = model.to_transformers()
    bos, eos, unknown = model.vocabulary.bos, model.vocabulary.eos, model.vocabulary.unknown
    for ids in ([1, 2], [bos, 1], [1, eos], [bos, bos, 1, eos], [bos, 1, unknown, eos]):
        assert network(torch.tensor([ids])).logits.argmax(-1).unique().tolist() == [0]
    with pytest.raises(crasp.RaspError, match="one BOS"):
        model.decode(network(torch.tensor([[bos, bos, 1, eos, eos]])).logits[0])
    for side in ("left", "right"):
        batch = tokenizer(["abcc", "ab"], return_tensors="pt", padding=True, padding_side=side)
        assert list(map(model.decode, network(**batch).logits)) == [list("ccba"), list("ba")]


@pytest.mark.parametrize(
    ("name", "size"), [*((x, 1e-5) for x in [*SOME, "hello", "dyck2"]), ("shift", 1e-3)]
)
def test_noise_on_every_weight(name, size):
    program, model = llama(name, 16, check=False)
    lab, words = Lab(model), telling_words(program, model, 16, count=16)
    lab.add_noise(size)
    assert lab.share_right(program, words) >= 0.99
    lab.add_noise(1)
    assert lab.share_right(program, words) < 0.99


def test_training_keeps_the_task_and_can_change_it():
    program, model = llama("dyck1", 16)
    assert llamas.trained(model, program, 200, 1e-4)[1] >= 0.99
    neighbour = crasp.parse('alphabet "(" ")"\nY := #Q_"(" = #Q_")"')
    before, after = llamas.trained(model, neighbour, 200, 3e-3)
    assert before < 0.9 < 0.99 <= after


@pytest.mark.parametrize("name", ["dyck1", "sort"])
def test_the_check_finds_a_wrong_weight(name, monkeypatch):
    def damaged(*arguments, write=build.write):
        network = write(*arguments)
        network.layers[1].down[:] *= -1
        return network

    monkeypatch.setattr(build, "write", damaged)
    with pytest.raises(crasp.CompileError, match=r"weights and the interpreter differ on.*a bug"):
        llama(name, 8)


def test_the_check_finds_a_wrong_step_that_changes_no_short_answer(monkeypatch):
    monkeypatch.setattr(logic.Logic, "ever", lambda self, truth: truth)
    with pytest.raises(crasp.CompileError, match="in P, after"):
        crasp.compile(
            crasp.parse("P := #Q_a > 0; Y := P and #Q_b = 40"), target="llama", max_length=50
        )


def test_the_check_finds_a_wrong_entry_that_no_word_reaches(monkeypatch):
    def misplaced(self, units, *rest, computed=tables.Tables._computed):
        if len(units) == 3:  # At no position is the index past the length.
            units[1].append(units[2].pop())
        return computed(self, units, *rest)

    monkeypatch.setattr(tables.Tables, "_computed", misplaced)
    rasp = crasp.rasp
    sequence = rasp.where(rasp.indices >= rasp.length, 2, rasp.indices % 2)
    with pytest.raises(crasp.CompileError, match="the table of"):
        crasp.compile(sequence, target="llama", alphabet="a", max_length=5)
