"""Programs from models. The manual's example does it with a trained one."""

import json
import shutil

import numpy as np
import pytest

import crasp
from crasp.learning import oracles

from support.command import command

SHORT = {"length": (0, 10), "test_length": (11, 20)}


@pytest.mark.parametrize("name", ["anbn", "dyck1_generator"])
def test_a_compiled_model_gives_its_language_back(name):
    found = crasp.learn_from_model(crasp.compile(crasp.load(name)), name, **SHORT)
    assert found.verdict.status == "proved"
    assert found.agreement == {(0, 10): 1, (11, 20): 1}
    assert "not its circuit" in str(found)


def test_the_program_describes_the_model_and_not_the_target(tmp_path):
    almost = crasp.parse("alphabet a b; Y := #Q_a > #Q_b and #true < 15")
    crasp.compile(almost).save(tmp_path / "m")
    flags = "--model", tmp_path / "m", "--length", "1-10", "--json"
    facts = json.loads(command("learn", *flags, "--against", "majority"))
    assert [x["share"] == 1 for x in facts["agreement"]] == [True, False, False]
    word = facts["agreement"][1]["shortest_difference"]
    assert len(word) == 15
    assert crasp.parse(facts["program"]).accepts(word) != almost.accepts(word)
    refuted = command("learn", *flags[:-1], "--regex", "a*", status=1)
    assert '// The program is not a*: they differ on "".' in refuted
    assert crasp.equivalent(crasp.parse(refuted), crasp.load("majority"))


def test_a_models_scattered_errors_are_left_out(monkeypatch):
    exact = oracles.runtime_logits

    def noisy(model):
        def logits(ids):
            keys = np.cumsum((ids + 1) * 3 ** np.arange(ids.shape[1]), axis=1)
            slips = ((keys % 97 == 5) & (np.arange(ids.shape[1]) > 6))[..., None]
            return np.where(slips, -exact(model)(ids), exact(model)(ids))

        return logits

    monkeypatch.setattr(oracles, "runtime_logits", noisy)
    found = crasp.learn_from_model(crasp.compile(crasp.load("majority")), "majority", **SHORT)
    assert found.verdict.status == "proved"
    assert 0.98 < found.agreements[0].position_share < 1


def test_labels_and_rasp():
    leader = crasp.parse("alphabet a b; OUTPUT(a) := #Q_a > #Q_b; OUTPUT(b) := #Q_b > #Q_a")
    model = crasp.compile(leader)
    assert crasp.learn_from_model(model, leader, **SHORT).verdict.status == "proved"
    with pytest.raises(crasp.CraspError, match="only one of the model and the target"):
        crasp.learn_from_model(model, "majority")
    model = crasp.compile(crasp.rasp.library.reverse(), alphabet="abc", max_length=8)
    found = crasp.learn_from_model(model)
    assert found.agreement == {(1, 8): 1}
    assert found.program("abcc" * 9) == list("ccba" * 9)
    with pytest.raises(crasp.CraspError, match="at most 8 symbols"):
        crasp.learn_from_model(model, length=(1, 9))


def test_a_checkpoint_that_crasp_did_not_write(tmp_path):
    crasp.compile(crasp.load("majority"), target="llama", max_length=20).save(tmp_path / "ours")
    (stock := tmp_path / "stock").mkdir()
    for name in ("model.safetensors", "tokenizer.json", "tokenizer_config.json"):
        shutil.copy(tmp_path / "ours" / name, stock)
    config = json.loads((tmp_path / "ours" / "config.json").read_text())
    (stock / "config.json").write_text(
        json.dumps({k: x for k, x in config.items() if k != "crasp"})
    )
    assert crasp.learn_from_model(stock, "majority", **SHORT).verdict.status == "proved"
