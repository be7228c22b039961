"""The folders of Llama models: as compiled, saved again by transformers, and fine-tuned."""

import json
import pickle
import shutil
import subprocess
from collections import Counter

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file, save_file
from transformers import AutoModelForCausalLM, AutoTokenizer

import crasp
from crasp.rasp import aggregate, indices, key, library, query, tokens, where

from support import DATA
from support.command import COMMAND, command
from support.files import spoil
from support.models import compiled

CHANGED = "no longer the compiled"
WORDS = {"dyck1": "(())", "dyck1_generator": "(())", "reverse": "aab", "frac_prevs": "xax"}


@pytest.fixture(scope="module")
def models():
    llama = {"target": "llama", "max_length": 6}
    fraction = aggregate(key(indices) <= query(indices), where(tokens == "x", 0.3, 0.0))
    return {
        "dyck1": compiled("dyck1", keep=True, dense=True, seed=1, **llama),
        "dyck1_generator": compiled("dyck1_generator", **llama),
        "reverse": crasp.compile(library.reverse(), alphabet="ab", dense=True, seed=1, **llama),
        "frac_prevs": crasp.compile(fraction, alphabet="ax", **llama),
    }


@pytest.fixture
def folder(models, tmp_path):
    models["dyck1"].save(tmp_path / "m")
    return tmp_path / "m"


def contents(root):
    return {path.name: path.read_bytes() for path in root.iterdir()}


def save_pretrained(source, destination, change=None, tokenizer=True):
    network = AutoModelForCausalLM.from_pretrained(source).requires_grad_(False)
    if change:
        change(network)
    network.save_pretrained(destination)
    if tokenizer:
        AutoTokenizer.from_pretrained(source).save_pretrained(destination)
    return network


def nudge(network):
    network.lm_head.weight *= 1.001


def edit_config(folder, edit):
    config = json.loads((folder / "config.json").read_text())
    edit(config)
    (folder / "config.json").write_text(json.dumps(config))


@pytest.mark.parametrize("name", WORDS)
def test_a_llama_comes_back_whole(models, name, tmp_path):
    model = models[name]
    model.save(tmp_path / "m")
    for loaded in crasp.load_model(tmp_path / "m"), pickle.loads(pickle.dumps(model)):
        assert (loaded.target, loaded.is_compiled) == ("llama", True)
        for attribute in ("circuit", "dimensions", "slots", "exact_lengths"):
            assert getattr(loaded, attribute) == getattr(model, attribute)
        assert loaded.circuit.nodes == model.circuit.nodes
        for ours, theirs in zip(loaded.slots, model.slots, strict=True):
            np.testing.assert_array_equal(ours.basis, theirs.basis)
        assert loaded.trace(WORDS[name]) == model.trace(WORDS[name])
        loaded.save(tmp_path / "again")
        assert contents(tmp_path / "again") == contents(tmp_path / "m")
    card = (tmp_path / "m" / "README.md").read_text()
    assert "do not notice TF32" in card
    assert "probability 0" not in card
    assert (
        ("axes.npy" in card) == (tmp_path / "m" / "axes.npy").exists() == (model.axes is not None)
    )


def test_a_dense_model_names_no_coordinate_and_its_bases_hold_the_values(models):
    model, streams = models["dyck1"], {}
    assert model.dimensions == tuple(f"mixed {k}" for k in range(model.network.shape.width))
    model.observe("(()", lambda step, stream: streams.update({step: stream.copy()}))
    place = model.locations["C_l"]
    (means,) = place.basis.T @ streams[place.written]
    np.testing.assert_allclose(means, [0, 1 / 2, 2 / 3, 2 / 4], atol=1e-3)
    assert model.trace("(()") == model.program.trace("(()")


def test_a_released_rasp_llama_still_opens():
    model = crasp.load_model(DATA / "format-4-rasp")
    assert model.answer("abc") == model.trace("abc")["reverse"].toseq() == list("cba")
    assert model.circuit.nodes[-1] == "logits"


def test_an_olmo_model_has_bases_and_no_circuit():
    model = compiled("dyck1")
    place = model.locations["V"]
    assert (model.target, model.axes) == ("olmo2", None)
    assert np.flatnonzero(place.basis).tolist() == [place.dimension]
    with pytest.raises(crasp.ModelError, match='target="llama"'):
        _ = model.circuit


def test_a_generator_drops_a_draw_that_passes_its_own_length(models):
    model = models["dyck1_generator"]
    words = model.generate(40, seed=0)
    assert words == model.program.generate(40, seed=0, max_length=6)
    assert max(map(len, words)) == 6
    with pytest.raises(crasp.WordError, match="7 symbols, and this model is exact to 6"):
        model.generate(prefix="(" * 7)


def test_a_refused_gguf_file_leaves_what_was_there(models, folder):
    before = contents(folder)
    for model in models["reverse"], compiled("dyck1"):
        for target in folder, folder.parent / "new":
            with pytest.raises(crasp.ModelError, match=r"GGUF|llama\.cpp"):
                model.save(target, gguf=True)
    assert contents(folder) == before
    assert list(folder.parent.iterdir()) == [folder]
    models["dyck1_generator"].save(folder, gguf=True)
    assert (folder / "model.gguf").read_bytes().startswith(b"GGUF")
    compiled("dyck1").save(folder)
    assert not {"model.gguf", "circuit.json", "axes.npy"} & contents(folder).keys()


@pytest.mark.parametrize("name", ["circuit.json", "axes.npy", "model.safetensors"])
@pytest.mark.parametrize("damage", ["missing", "truncated", "{}"])
def test_a_damaged_file_is_named(folder, name, damage):
    spoil(folder / name, damage)
    with pytest.raises(crasp.ModelError, match=f"is damaged.*{name}"):
        crasp.load_model(folder)


@pytest.mark.parametrize("name", ["circuit.json", "axes.npy", "tokenizer.json", "crasp.json"])
def test_a_file_of_another_model_is_refused(folder, name):
    compiled("majority", target="llama", max_length=6, dense=True).save(folder.parent / "other")
    shutil.copy(folder.parent / "other" / name, folder)
    with pytest.raises(crasp.ModelError, match="is damaged"):
        crasp.load_model(folder)


@pytest.mark.parametrize("name", WORDS)
def test_the_same_weights_saved_again_are_still_the_compiled_model(models, name, tmp_path, caplog):
    models[name].save(tmp_path)
    save_pretrained(tmp_path, tmp_path)
    assert crasp.load_model(tmp_path).circuit == models[name].circuit
    assert CHANGED not in caplog.text


@pytest.mark.parametrize("name", WORDS)
@pytest.mark.parametrize("place", ["over it", "elsewhere", "elsewhere, with no tokenizer"])
def test_a_fine_tuned_copy_opens_and_claims_nothing(models, name, place, tmp_path, caplog):
    original, word = models[name], WORDS[name]
    original.save(tmp_path / "over it")
    save_pretrained(tmp_path / "over it", tmp_path / place, nudge, "tokenizer" not in place)
    model = crasp.load_model(tmp_path / place)
    assert f"{place} is {CHANGED}" in caplog.text
    model.save(tmp_path / "again")
    card = (tmp_path / "again" / "README.md").read_text()
    assert CHANGED in card
    assert "exact to" not in card
    assert "not trained" not in card
    for copy in model, pickle.loads(pickle.dumps(model)), crasp.load_model(tmp_path / "again"):
        assert not copy.is_compiled
        assert CHANGED in repr(copy)
        assert CHANGED in copy._repr_html_()
        assert (copy.source, copy.slots) == (original.source, ())
        assert "tolerance" not in copy.facts()
        expected = original.answer(word)
        assert copy.answer(word) == (
            pytest.approx(list(map(float, expected)), abs=0.01) if "frac" in name else expected
        )
    for attribute in ("circuit", "locations", "exact_lengths"):
        with pytest.raises(crasp.ModelError, match=CHANGED):
            getattr(model, attribute)
    with pytest.raises(crasp.ModelError, match=f"no trace: it is {CHANGED}"):
        model.trace(word)
    with pytest.raises(crasp.WordError, match="at most 6"):
        model.answer(word * 3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", ["dyck1", "reverse"])
def test_its_answers_are_those_of_its_logits(models, name, dtype, tmp_path):
    def scramble(network):
        torch.manual_seed(0)
        for weights in network.parameters():
            weights.normal_(weights.ndim == 1, 0.3)
        network.to(dtype)

    models[name].save(tmp_path)
    save_pretrained(tmp_path, tmp_path, scramble, tokenizer=False)
    model, word = crasp.load_model(tmp_path), WORDS[name]
    network = AutoModelForCausalLM.from_pretrained(tmp_path, dtype=torch.float32)
    logits = network(torch.tensor([model.token_ids(word).tolist()])).logits[0, 1 : len(word) + 1]
    answers = [True, False] if name == "dyck1" else model.outputs
    top = logits[:, model.vocabulary.answers].argmax(-1).tolist()
    assert list(model.run(word)) == [answers[k] for k in top]


def test_a_fine_tuned_generator_draws_from_its_softmax(models, tmp_path):
    def favour_the_end(network):
        for layer in network.model.layers:
            layer.self_attn.o_proj.weight.zero_()
            layer.mlp.down_proj.weight.zero_()
        network.model.embed_tokens.weight.fill_(1)
        network.model.norm.weight.fill_(1)
        network.lm_head.weight.zero_()
        network.lm_head.weight[:, 0] = -30
        network.lm_head.weight[[0, network.config.eos_token_id], 0] = torch.tensor([1, 3]).log()

    models["dyck1_generator"].save(tmp_path)
    save_pretrained(tmp_path, tmp_path, favour_the_end)
    model = crasp.load_model(tmp_path)
    counts = Counter(model.generate(400, seed=0))
    assert 270 < counts[""] < 330
    assert set("".join(counts)) == {"("}
    assert model.generate(5, seed=1, prefix=")", max_length=1) == [")"] * 5
    assert model.accepts_all(["((", "()"]).tolist() == [True, False]


def test_a_ratio_of_logits_is_read_without_the_metadata(tmp_path):
    mean = aggregate(key(indices) <= query(indices), tokens * 0.37)
    model = crasp.compile(mean, target="llama", alphabet=[1, 2, 7, 19, 31], max_length=24)
    assert model.outputs is None
    model.save(tmp_path)
    (tmp_path / "crasp.json").unlink()
    assert crasp.load_model(tmp_path).answer([1, 7, 2]) == pytest.approx(model.answer([1, 7, 2]))


def test_a_changed_setting_is_a_changed_network(folder):
    edit_config(folder, lambda config: config.update(use_cache=False))
    assert crasp.load_model(folder).is_compiled
    edit_config(folder, lambda config: config.update(rms_norm_eps=1))
    assert not crasp.load_model(folder).is_compiled


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"format_version": 99}, "upgrade crasp"),
        ({"format": "other"}, "not a crasp model"),
        ({"alphabet": ["a"]}, "does not describe"),
        ({"source": None}, "is not as crasp wrote it"),
        ({"max_length": -1}, "is not as crasp wrote it"),
    ],
)
def test_an_entry_that_does_not_add_up(folder, changes, words):
    (folder / "crasp.json").unlink()
    edit_config(folder, lambda config: config["crasp"].update(changes))
    with pytest.raises(crasp.ModelError, match=words):
        crasp.load_model(folder)


def test_weights_that_are_not_numbers_and_a_changed_olmo_are_damaged(folder, tmp_path):
    olmo = shutil.copytree(DATA / "format-3-recogniser", tmp_path / "olmo")
    crasp.load_model(olmo).save(olmo)
    for saved, factor, words in (folder, np.nan, "not finite"), (olmo, 2, "checksum"):
        tensors = load_file(saved / "model.safetensors")
        tensors["lm_head.weight"] *= factor
        save_file(tensors, saved / "model.safetensors")
        with pytest.raises(crasp.ModelError, match=f"is damaged.*{words}"):
            crasp.load_model(saved)


@pytest.mark.parametrize("place", ["m", "new", "saved"])
def test_the_commands_take_a_fine_tuned_copy(folder, place, caplog):
    tuned = folder.parent / place
    save_pretrained(folder, tuned, nudge)
    if place == "saved":
        crasp.load_model(tuned).save(tuned, force=True)
    before = contents(tuned)
    for (name, *arguments), status, words in [
        (["run", "()"], 0, "accept\t()"),
        (["info"], 0, CHANGED),
        (["info", "--json"], 0, '"is_compiled": false, "exact_lengths": null'),
        (["info", "--circuit"], 2, CHANGED),
        (["trace", "()"], 2, CHANGED),
        (["show"], 0, str(crasp.load("dyck1"))),
        (["explore", "-o", folder.parent / "page.html"], 0, ""),
    ]:
        caplog.clear()
        assert words in command(name, tuned, *arguments, status=status)
        assert caplog.text.count(CHANGED) == 1
    for name, *arguments in ["sample"], ["compile", "-o", tuned], ["prove", "dyck1"], ["minimize"]:
        assert CHANGED in command(name, tuned, *arguments, status=2)
    assert "--force" in command("compile", "dyck1", "-o", tuned, status=2)
    assert CHANGED in (folder.parent / "page.html").read_text()
    assert contents(tuned) == before
    command("compile", "dyck1", "-o", tuned, "--force")
    assert crasp.load_model(tuned).is_compiled


def test_a_command_says_so_on_standard_error(folder):
    (folder / "crasp.json").unlink()
    result = subprocess.run([*COMMAND, "run", folder, "()"], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "accept\t()\n")
    assert result.stderr.count(CHANGED) == result.stderr.count("\n") == 1
