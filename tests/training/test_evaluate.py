"""Testing a checkpoint by length, and what is predicted of it."""

import pytest
import torch
import transformers

import crasp
from crasp.datasets.subjects import subject_of
from crasp.library.suites import huang
from crasp.rasp import library, tokens
from crasp.training.options import Options
from crasp.training.predictions import Prediction, predict
from crasp.training.problems import Problem
from crasp.training.results import judged

from support.effort import sized
from support.models import compiled
from support.trained import QUICK, Stock

FEW = {"test_count": 60}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("dyck1", {}),
        ("dyck1_generator", {}),
        (
            "dyck1_generator",
            {"objective": "answers", "prompts": r"\(\)*", "length": 1, "test_length": []},
        ),
        ("parity_cot", {"length": (1, 5)}),
        ("parity_cot", {"objective": "labels", "length": (0, 3)}),
    ],
)
@pytest.mark.parametrize("target", ["olmo2", "llama"])
def test_a_compiled_model_is_never_wrong(name, options, target):
    if target == "llama" and "prompts" in options:
        options = {**options, "length": None}
    model = compiled(name, target=target, **{"max_length": 40} if target == "llama" else {})
    result = crasp.evaluate(model, **options, test_count=20)
    assert set(result.accuracies.values()) == {1}
    assert result.shortest_wrong is None


@pytest.mark.parametrize("target", ["olmo2", "llama"])
def test_rasp_models_and_other_statements_of_a_language(target, monkeypatch):
    monkeypatch.setattr("crasp.training.scores._ALL_WORDS", sized(256, 4096))
    share = crasp.rasp.aggregate(library.so_far, +(tokens == "a"))
    for program, longest in ((library.sort(), 6), (share, 40)):
        model = crasp.compile(program, target=target, alphabet="ab", max_length=longest)
        assert crasp.evaluate(model, program, **FEW).accuracies == {(1, longest): 1}
    assert crasp.evaluate(model, 1 - share, **FEW).shortest_wrong in ("a", "b")
    bounds = {"max_length": 20} if target == "llama" else {}
    assert (
        crasp.evaluate(compiled("astar_bstar", target=target, **bounds), "a*b*", **FEW).accuracy
        == 1
    )
    assert (
        crasp.evaluate(
            compiled("dyck1_generator", target=target, **bounds), "dyck1", **FEW
        ).accuracy
        == 1
    )


@pytest.mark.parametrize(
    ("wrong", "shortest"),
    [
        ("#Q_a >= #Q_b", ""),
        ("(#Q_a > #Q_b) and not (#Q_a = 5 and #Q_b = 4)", 9),
        ("#Q_a > #Q_b and #Q_a < 30", "a" * 30),
    ],
)
def test_the_shortest_wrong_word_is_found(wrong, shortest):
    model, program = compiled(f"alphabet a b; Y := {wrong}"), crasp.load("majority")
    result = crasp.evaluate(model, program, **FEW)
    word = result.shortest_wrong
    assert shortest in (word, len(word))
    assert model.accepts(word) != program.accepts(word)
    assert (
        result.to_dict()["shortest_wrong"]["given"] == ["<reject>", "<accept>"][model.accepts(word)]
    )


def test_accuracy_falls_where_the_model_goes_wrong():
    model = compiled(
        "alphabet a b; Y := #Q_a > #Q_b and #true < 20 or #true >= 20 and #Q_a <= #Q_b"
    )
    figures = crasp.evaluate(model, "majority", length=(1, 19), test_length=20, **FEW).to_dict()
    assert all(x["accuracy"] == (x["length"] < 20) for x in figures["by_length"])
    longer = figures["ranges"][1]
    assert (longer["position_accuracy"], longer["last_accuracy"]) == (pytest.approx(20 / 21), 0)
    assert (figures["outcome"], figures["agrees"]) == ("does not generalise", None)


def test_evaluate_repeats_what_train_measured(tmp_path):
    trained = crasp.train("tomita4", tmp_path, steps=60, **QUICK)
    assert 0 < min(trained.accuracies.values()) < 1
    again = crasp.evaluate(tmp_path, test_count=100)
    assert again.accuracies == pytest.approx(trained.accuracies, abs=0.011)


def test_any_architecture_with_our_tokens(tmp_path):
    compiled("majority").save(tmp_path / "ours")
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "ours")
    sizes = {
        "hidden_size": 8,
        "intermediate_size": 8,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
    }
    network = transformers.GPTNeoXForCausalLM(
        transformers.GPTNeoXConfig(vocab_size=len(tokenizer), **sizes)
    )
    with torch.no_grad():  # It always rejects.
        network.gpt_neox.final_layer_norm.weight.zero_()
        network.gpt_neox.final_layer_norm.bias.fill_(1)
        network.get_output_embeddings().weight[tokenizer.convert_tokens_to_ids("<reject>")] = 9
    for part in (network, tokenizer):
        part.save_pretrained(tmp_path / "other")
    result = crasp.evaluate(tmp_path / "other", "majority", length=(1, 5), **FEW)
    assert (result.shortest_wrong, result.to_dict()["ranges"][0]["last_accuracy"]) == ("a", 0.5)
    with pytest.raises(crasp.ModelError, match=r"has no token \("):
        crasp.evaluate(tmp_path / "other", "dyck1", **FEW)

    stock = Stock(tmp_path / "ours")
    for part in (stock.network, stock.tokenizer):
        part.save_pretrained(tmp_path / "resaved")
    assert crasp.evaluate(tmp_path / "resaved", "majority", **FEW).shortest_wrong is None
    (tmp_path / "resaved" / "model.safetensors").write_text("")
    with pytest.raises(crasp.ModelError, match="transformers cannot open"):
        crasp.evaluate(tmp_path / "resaved", "majority")


def test_a_model_of_another_kind_is_refused():
    with pytest.raises(
        crasp.CraspError, match="is a recogniser, and cannot give the labels of sort"
    ):
        crasp.evaluate(compiled("majority"), "sort", alphabet="ab", objective="labels")


def prediction(program, objective=None, **options):
    return predict(Problem(subject_of(program), Options(**options), objective, None)).status


def test_predictions():
    extended = {"tomita-4", "(aa)*", "(aaaa)*", "(abab)*"}
    outside = {"tomita-3", "tomita-5", "tomita-6", "[012]*02*"}
    for name, language in huang().items():
        expected = (
            "outside"
            if name in outside
            else "only with extensions"
            if name in extended
            else "in C-RASP"
        )
        assert prediction(language, "next-symbols") == expected, name
    assert prediction("dyck1") == prediction("majority_letter") == "in C-RASP"
    assert prediction("aa_star") == prediction("(a{17})*") == "only with extensions"
    assert prediction("(1|0{1,5}1)*0{0,5}") == "only with extensions"
    assert prediction("unique_copy") == "with extensions"
    assert prediction("sort", alphabet="ab") == "unknown"
    # It has an extension that it does not need.
    assert (
        prediction(crasp.parse("alphabet a b; Y := #[j = i - 1] Q_a = 0 and #Q_a = 0"))
        == "in C-RASP"
    )


@pytest.mark.parametrize(
    ("status", "positions", "accuracies", "outcome", "agrees"),
    [
        ("in C-RASP", "none", [1, 1, 0.95], "generalises", True),
        ("in C-RASP", "learned", [1, 1, 0.9], "does not generalise", False),
        ("outside", "none", [0.5, 1], "did not learn", True),
        ("outside", "rotary", [1, 1], "generalises", False),
        ("only with extensions", "none", [1, 0], "does not generalise", True),
        ("only with extensions", "learned", [1, 0], "does not generalise", False),
        ("only with extensions", "rotary", [1, 0], "does not generalise", None),
        ("unknown", "none", [1, 1], "generalises", None),
        ("in C-RASP", "none", [1], "learned", None),
    ],
)
def test_outcomes(status, positions, accuracies, outcome, agrees):
    ranges = [{"greatest": k, "accuracy": x} for k, x in enumerate(accuracies)]
    found = judged(Prediction(status, ""), ranges, positions)
    assert (found["outcome"], found["agrees"]) == (outcome, agrees)


def test_a_title_stays_text_in_the_plot_and_the_card(tmp_path):
    result = crasp.train(regex=r"(\$\\`漢\$)*", output=tmp_path, steps=0, count=9, test_count=9)
    assert not result.plot().axes[0].title.get_parse_math()
    assert r"``the verdicts of (\$\\`漢\$)*, at" in (tmp_path / "README.md").read_text(
        encoding="utf-8"
    )
