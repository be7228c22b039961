"""Training: what it learns, what it saves, and how it stops and goes on."""

import json
import os
import pickle
import signal
import subprocess
import sys
import time
from itertools import product
from unittest import mock

import numpy as np
import pytest
import torch

import crasp
from crasp.rasp import library, tokens
from crasp.targets.interface import Shape
from crasp.training.evaluation import runtime_logits
from crasp.training.lessons import AnswerLesson
from crasp.training.network import Transformer

from support import DATA
from support.command import COMMAND
from support.models import compiled
from support.trained import QUICK, Stock

TINY = {**QUICK, "steps": 20, "count": 100, "test_count": 20}


def same_weights(first, second):
    return all(np.array_equal(x, second.weights[name]) for name, x in first.weights.items())


@pytest.fixture(scope="module")
def majority(tmp_path_factory):
    folder = tmp_path_factory.mktemp("majority")
    return folder, crasp.train("majority", folder, accuracy=1, **QUICK)


def test_a_trained_folder_is_a_stock_checkpoint_with_the_compiled_tokens(majority, tmp_path):
    folder, result = majority
    stock, program = Stock(folder), crasp.load("majority")
    compiled("majority").save(tmp_path)
    assert (folder / "tokenizer.json").read_text() == (tmp_path / "tokenizer.json").read_text()
    for word in map("".join, product("ab", repeat=6)):
        assert stock.top(word) == [
            ["<reject>", "<accept>"][x] for x in [0, *program.run(word).tolist()]
        ]
    assert (result.accuracy, result.prediction) == (1, "in C-RASP")
    assert [x["unseen_words"] < 50 for x in result.to_dict()["ranges"]] == [True, False, False]
    assert list(result.accuracies) == [(1, 8), (9, 16), (17, 24)]
    assert json.loads((folder / "training.json").read_text()) == result.to_dict()
    assert result.to_dict()["training"]["steps"] < 1000
    assert (folder / "accuracy.png").read_bytes().startswith(b"\x89PNG")
    assert "# A trained C-RASP recogniser" in (folder / "README.md").read_text()
    assert not [name for name in os.listdir(folder) if name.startswith(".")]


def test_the_plot_marks_the_training_lengths(majority):
    (axes,) = majority[1].plot().axes
    (shade,), (curve,) = axes.patches, axes.lines
    assert (shade.get_x(), shade.get_width()) == (0.5, 8)
    assert curve.get_ydata().tolist() == [
        100 * x["accuracy"] for x in majority[1].to_dict()["by_length"]
    ]


def test_a_trained_model_says_so_and_promises_nothing(majority, cli, caplog):
    model = pickle.loads(pickle.dumps(crasp.load_model(majority[0])))
    assert "is a trained model" in caplog.text
    assert (model.is_compiled, model.accepts("aab"), model.accepts("ab")) == (False, True, False)
    for name in ("exact_lengths", "circuit", "locations"):
        with pytest.raises(crasp.ModelError, match="it was trained"):
            getattr(model, name)
    assert "on the verdicts of majority, at lengths 1-8; it may be wrong" in cli(
        "info", majority[0]
    )
    assert "holds a model that was trained" in cli("compile", "dyck1", "-o", majority[0], status=2)


def test_a_finished_run_is_not_repeated_or_replaced(majority):
    folder, result = majority
    with mock.patch.object(AnswerLesson, "loss", side_effect=AssertionError):
        again = crasp.train("majority", folder, accuracy=1, **QUICK)
    assert again.was_found
    assert again.to_dict() == result.to_dict()
    with pytest.raises(crasp.ModelError, match="would be lost"):
        crasp.train("majority", folder, accuracy=1, seed=1, **QUICK)


@pytest.mark.usefixtures("briefly")
def test_programs_that_differ_only_in_a_function_are_different_runs(tmp_path):
    crasp.train(tokens.map(lambda x: x == "a"), tmp_path, alphabet="ab", **TINY)
    with pytest.raises(crasp.ModelError, match="would be lost"):
        crasp.train(tokens.map(lambda x: x == "b"), tmp_path, alphabet="ab", **TINY)


@pytest.mark.usefixtures("briefly")
def test_a_seed_gives_the_same_weights_and_leaves_torch_alone():
    state = torch.get_rng_state()
    first, second, other = (crasp.train("(ab)*", seed=k, **TINY).model for k in (1, 1, 2))
    assert same_weights(first, second)
    assert not same_weights(first, other)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("causal", [True, False])
@pytest.mark.parametrize("positions", ["none", "learned", "rotary"])
@pytest.mark.usefixtures("briefly")
def test_training_the_runtime_and_transformers_compute_the_same(positions, causal, tmp_path):
    subject = ["(ab|b)*"] if causal else ["reverse"]
    model = crasp.train(*subject, tmp_path, alphabet="ab", positions=positions, **TINY).model
    stock, words = Stock(tmp_path), ["abbab", "ba", "a"]
    assert stock.network.config.model_type == ("gpt2" if positions == "learned" else "llama")
    inputs = stock.tokenizer(words, padding=True, return_tensors="np")
    sizes = np.array(list(map(len, words)))
    padded = stock.logits(words), Transformer.of(model.network)(inputs["input_ids"], sizes).detach()
    for k, word in enumerate(words):
        ids = model.token_ids(word).astype(int)[None]
        expected = runtime_logits(crasp.load_model(tmp_path))(ids)[0]
        for logits in padded:
            assert np.allclose(logits[k, : ids.size], expected, atol=1e-4)
    network, tokenizer = model.to_transformers()
    with pytest.raises(crasp.WordError, match="takes at most"):
        network(**tokenizer("a" * (model.limits.runtime + 1), return_tensors="pt", verbose=False))


@pytest.mark.usefixtures("briefly")
def test_gpt2_goes_on_from_its_cache():
    model = crasp.train("(ab|b)*", positions="learned", **{**TINY, "steps": 100}).model
    stream, word = model.stream(), "abbababbbaab"
    assert [stream.feed(symbol).accepted for symbol in word] == model.run(word).tolist()


def test_with_no_positions_one_layer_sees_only_a_bag_of_symbols():
    def gap(positions):
        generator = np.random.default_rng(0)
        model = Transformer.random(Shape(3, 8, 1, 2, 4, 8), True, positions, 9, generator)
        first, second = model.logits(np.array([[2, 0, 1, 1, 0], [2, 1, 1, 0, 0]]))[:, -1]
        return abs(first - second).max()

    assert gap("none") < 1e-6 < 1e-4 < min(gap("rotary"), gap("learned"))


def test_next_symbols_give_a_generator():
    result = crasp.train("a(bc)*d?", objective="next-symbols", accuracy=1, **QUICK)
    assert result.model.stream().feed("abc").allowed == ("b", "d", None)
    assert result.model.accepts_all(["abcd", "ab", "d"]).tolist() == [True, False, False]
    with pytest.raises(crasp.ModelError, match="no program: it was trained on a"):
        _ = result.model.program


def test_answers_are_generated_by_stock_transformers(tmp_path):
    leader = crasp.parse("""alphabet a b SEP
        OUTPUT(a) := Q_SEP and #Q_a > #Q_b;  OUTPUT(b) := Q_SEP;  OUTPUT(EOS) := true""")
    result = crasp.train(leader, tmp_path, accuracy=1, **QUICK)
    stock = Stock(tmp_path)
    for prompt, answer in (("a b a SEP", "a"), ("b a b b SEP", "b")):
        ids = stock.network.generate(
            **stock.tokenizer(prompt, return_tensors="pt"), max_new_tokens=5
        )
        assert stock.tokenizer.convert_ids_to_tokens(ids[0, -3:]) == ["SEP", answer, "<eos>"]
        assert result.model.complete(prompt) == [answer]


def test_states_and_rasp_values_and_numbers():
    states = crasp.train("a*b*", objective="states", accuracy=1, **QUICK).model
    assert states.labels("aaba") == ["<q0>", "<q0>", "<q1>", "<q2>"]
    options = {**QUICK, "test_length": [], "accuracy": 0.97}
    largest = library.everywhere.max(tokens)
    assert crasp.train(largest, alphabet=[1, 2, 30], **options).model.run([2, 30, 1]) == [30] * 3
    share = crasp.rasp.aggregate(library.everywhere, +(tokens == "a"))
    model = crasp.train(
        share, alphabet="ab", positions="none", layers=1, **{**options, "length": (1, 9)}
    ).model
    assert model.tolerance == 0.02
    assert model.answer("aabab") == pytest.approx([0.6] * 5, abs=0.03)


@pytest.mark.parametrize("options", [{}, {"guide": True}])
@pytest.mark.usefixtures("briefly")
def test_an_interrupted_run_ends_with_the_same_weights(tmp_path, options, monkeypatch):
    from crasp.training.loop import _Trainer

    options = {**TINY, "steps": 130, "count": 600, "batch": 4, "length": (1, 9), **options}
    step = _Trainer._step
    monkeypatch.setattr("crasp.training.guide.guided._VALIDATION", 100)

    def interrupted(trainer, number, rate):
        loss = step(trainer, number, rate)
        if number == 110:
            raise KeyboardInterrupt
        return loss

    with mock.patch.object(_Trainer, "_step", interrupted), pytest.raises(KeyboardInterrupt):
        crasp.train("majority", tmp_path, **options)
    with pytest.raises(crasp.CraspError, match="an interrupted run with other settings"):
        crasp.train("majority", tmp_path, seed=1, **options)
    resumed = crasp.train("majority", tmp_path, **options)
    assert resumed.to_dict()["training"]["resumed"] == 100
    assert same_weights(resumed.model, crasp.train("majority", **options).model)


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_says_how_to_go_on(tmp_path):
    code = (
        "from crasp.training import loop; loop._KEPT_EVERY = 0; from crasp.cli import main; main()"
    )
    arguments = ["train", "--regex", "(b*ab*a)*b*", "-o", "m", "--count", "99", "--test-count", "9"]
    with subprocess.Popen(
        [COMMAND[0], "-c", code, *arguments], cwd=tmp_path, stderr=subprocess.PIPE, text=True
    ) as process:
        while process.poll() is None and not (tmp_path / "m" / ".crasp-resume.pt").exists():
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().strip() == "Interrupted. The same command goes on from here."
    assert process.returncode == 130


def test_training_keeps_a_compiled_solution_unless_it_decays(tmp_path):
    start = compiled("dyck1", target="llama", max_length=12)
    start.save(tmp_path)
    options = {"count": 300, "test_count": 100, "steps": 40, "length": (1, 6)}
    kept = crasp.train("dyck1", init=tmp_path, **options)
    assert kept.accuracies == {(1, 6): 1, (7, 12): 1}
    assert kept.to_dict()["training"]["steps"] == 40
    assert not kept.model.is_compiled
    assert 0 < kept.to_dict()["moved"] < 0.01
    lost = crasp.train("dyck1", init=start, learning_rate=0.01, weight_decay=10, **options)
    assert [x["accuracy"] for x in lost.to_dict()["before"]] == [1, 1]
    assert min(lost.accuracies.values()) < 0.9
    assert "right before" in str(lost)


def test_a_compiled_rasp_model_and_a_trained_one_can_be_started_from(majority):
    sort = crasp.compile(library.sort(), target="llama", alphabet="abc", max_length=4)
    assert crasp.train("sort", init=sort, steps=3, count=50, test_count=50).accuracies == {
        (1, 4): 1
    }
    further = crasp.train("majority", init=majority[1], **{**TINY, "steps": 0})
    assert same_weights(further.model, majority[1].model)


@pytest.mark.parametrize(
    ("program", "options", "message"),
    [
        ("majorty", {}, "did you mean majority"),
        ("majority", {"layer": 1}, "there is no option layer; did you mean layers"),
        ("majority", {"layers": 0}, "layers is from 1 to 64"),
        ("majority", {"width": 30}, "with 2 heads, width must be a multiple of 4"),
        ("majority", {"width": 4096, "layers": 60}, "the limit is 500,000,000"),
        ("majority", {"learning_rate": float("nan")}, "learning_rate is above 0"),
        ("majority", {"positions": "sine"}, "positions is none, learned, rotary"),
        ("majority", {"objective": "labels"}, "the objective here is verdicts or"),
        ("majority", {"count": 10**7}, "too many to hold"),
        ("majority", {"test_length": (9, 5)}, "lengths go from"),
        ("anbncn", {"objective": "next-symbols", "length": 4}, "no word is accepted at length 4"),
        ("sort", {"alphabet": "ab", "length": 0}, "no values on the empty word"),
        (compiled("dyck1"), {}, "expected a program, a regex or a DFA, not Model"),
        ("sort", {}, "give --alphabet"),
        ("dyck1", {"init": compiled("dyck1")}, "compile the program with --target llama"),
        (
            "anbn",
            {"init": DATA / "format-4-recogniser", "layers": 3},
            "layers does not go with init",
        ),
        ("hello", {"init": DATA / "format-4-recogniser"}, "no token for the symbol"),
        (
            "dyck1",
            {"init": compiled("dyck1", target="llama", max_length=12), "length": (1, 13)},
            "takes at most 12",
        ),
    ],
)
def test_refusals(program, options, message, tmp_path):
    with pytest.raises(crasp.CraspError, match=message):
        crasp.train(program, tmp_path / "m", **options)
    assert not list(tmp_path.iterdir())


def test_without_torch_the_error_gives_the_install_command(tmp_path):
    code = "import sys; sys.modules['torch'] = None; from crasp.cli import main; main()"

    def run(*arguments):
        command = [sys.executable, "-c", code, *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    failed = run("train", "majority", "-o", "m")
    assert failed.returncode == 2
    assert 'pip install ".[train]"' in failed.stderr
    assert "100.0%" in run("evaluate", DATA / "format-4-recogniser").stdout
