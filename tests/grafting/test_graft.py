"""Grafts onto a tiny random host, against masking by the interpreter."""

import json
import re
import shutil
from random import Random

import pytest
import torch
import transformers

import crasp
from crasp.grafting import blocks, saving
from crasp.models.checksums import checksum

from support import DATA
from support.command import command
from support.effort import EXAMPLES
from support.generated import random_definitions, written
from support.hosts import BOS, EOS, PAD, SPECIAL, TEXTS, masks, opened, save_host
from support.stock import widened

ALL = [""] * len(SPECIAL) + TEXTS + ["", ""]
DYCK = crasp.load("dyck1_generator")
NESTED = crasp.parse(
    "alphabet a b; Next_a := #(#Q_a < #Q_b) < 3; Next_b := not Q_b; Next_EOS := Q_a"
)

pytestmark = pytest.mark.usefixtures("quiet")


@pytest.fixture(scope="module")
def quiet():
    transformers.logging.disable_progress_bar()


@pytest.fixture(scope="module")
def host(tmp_path_factory, quiet):
    return save_host(tmp_path_factory.mktemp("host"))


@pytest.fixture(scope="module")
def dyck(host, tmp_path_factory):
    return crasp.graft(DYCK, host, tmp_path_factory.mktemp("dyck"), max_length=40)


def random_ids(random, length):
    """It starts with BOS or with any other token, which then does not come second too."""
    tokens = range(len(ALL))
    ids = random.choices(random.sample(tokens, random.choice([4, len(ALL)])), k=length)
    return [random.choice([x for x in (BOS, random.choice(tokens), 0) if x != ids[1]]), *ids[1:]]


@widened()
def compare(graft, host, texts, attention="sdpa"):
    """It gives the share of the tokens that were banned."""
    shares = []
    wanted_masks = [masks(graft.program, ALL, ids) for ids in texts]
    for dtype in (getattr(torch, name) for name in graft.types):
        own, theirs = (opened(x, dtype, attention) for x in (graft.folder, host))
        for ids, allowed in zip(texts, wanted_masks, strict=True):
            found, wanted = (x(torch.tensor([ids])).logits[0].float() for x in (own, theirs))
            assert ((found.softmax(-1) > 0) == allowed).all(), (dtype, ids)
            assert (found - wanted)[allowed].abs().max() < (2e-4 if dtype == torch.float32 else 0.5)
            shares.append(1 - allowed.float().mean())
    return sum(shares) / len(shares)


def test_generated_programs(host, tmp_path):
    banning = 0
    for seed in range(EXAMPLES // 5):
        random = Random(seed)
        definitions = random_definitions(random, seed % 3, positions=False)
        text = written(definitions, True, random).text
        booleans = [x for x, is_boolean in crasp.parse(text).listing.types.items() if is_boolean]
        for k, symbol in enumerate(random.sample(["a", "b", "c", "EOS"], 4)):
            formula = random.choice(["", "not "]) + booleans[-1 - k % len(booleans)]
            text += f"\nNext_{symbol} := {formula}"
        graft = crasp.graft(crasp.parse(text), host, tmp_path, max_length=24)
        texts = [random_ids(random, 24) for _ in range(3)]
        banning += compare(graft, host, texts, random.choice(["sdpa", "eager"])) > 0.05
    assert banning > EXAMPLES // 10


@pytest.mark.parametrize(
    "settings",
    [
        {"tie_word_embeddings": True, "dtype": torch.bfloat16},
        {"attention_bias": True, "mlp_bias": True, "num_key_value_heads": 4, "head_dim": 16},
        {"num_key_value_heads": 1, "intermediate_size": 4, "dtype": torch.float16},
        {"rope_parameters": {"rope_type": "linear", "factor": 4.0, "rope_theta": 500.0}},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_other_shapes_of_host(settings, tmp_path):
    host = save_host(tmp_path / "host", **settings)
    for program in (DYCK, NESTED):
        graft = crasp.graft(program, host, tmp_path / "graft", max_length=32)
        assert compare(graft, host, [random_ids(Random(x), 32) for x in range(3)]) > 0.02


@pytest.mark.parametrize(("name", "length"), [("closed_brackets", 600), ("ten_lines", 70)])
def test_the_bundled_rules_hold_in_bfloat16_to_their_length(name, length, host, tmp_path):
    graft = crasp.graft(name, host, tmp_path, max_length=length)
    assert graft.types == ("float32", "bfloat16")
    deep = [BOS, *[ALL.index("((")] * (length // 2 - 2), *[ALL.index("))")] * (length // 2 + 1)]
    lines = [BOS, *map(ALL.index, ["\n", "x", "\n\n", "a"] * 10)]
    for attention in ("sdpa", "eager"):
        assert compare(graft, host, [deep, lines, random_ids(Random(1), length)], attention) > 0.02


def test_a_token_is_allowed_if_each_of_its_symbols_is_in_turn(dyck):
    model, tokenizer = dyck.to_transformers()
    shares = model(**tokenizer("x(a", return_tensors="pt")).logits[0].softmax(-1)
    banned = [{tokenizer.decode(k) for k in range(len(ALL)) if not row[k]} for row in shares]
    assert banned == [{")", "))", ")(", "x)"}, *[{"))", "</s>"}] * 2]


def test_spaces_and_newlines_are_symbols(host, tmp_path):
    text = "alphabet SPACE NEWLINE; Next_SPACE := not Q_SPACE; Next_NEWLINE := #Q_SPACE > 1"
    graft = crasp.graft(
        crasp.parse(f"{text}; Next_EOS := Q_NEWLINE"), host, tmp_path, max_length=30
    )
    assert compare(graft, host, [random_ids(Random(x), 30) for x in range(4)]) > 0.05
    with pytest.raises(crasp.ProgramError, match="a graft reads SPACE"):
        crasp.parse('alphabet " "; Next_EOS := true')


def test_cached_decoding_and_padded_batches(dyck):
    model, prompts = opened(dyck.folder), [[BOS, 7], [7, 8, 7, 7, 9], [BOS, 4, BOS, 22]]
    padded = torch.tensor([[PAD] * (5 - len(x)) + x for x in prompts])
    options = {"max_new_tokens": 30, "output_logits": True, "return_dict_in_generate": True}
    torch.manual_seed(0)
    mask = torch.arange(5) >= torch.tensor([[5 - len(x)] for x in prompts])
    found = model.generate(
        padded, attention_mask=mask, do_sample=True, eos_token_id=None, **options
    )
    for k, prompt in enumerate(prompts):
        ids = prompt + found.sequences[k, 5:-1].tolist()
        steps, whole = torch.stack(found.logits)[:, k], model(torch.tensor([ids])).logits[0, -30:]
        assert ((steps.softmax(-1) > 0) == masks(DYCK, ALL, ids)[-30:]).all()
        assert torch.allclose(steps.softmax(-1), whole.softmax(-1), atol=1e-5)


def only_ends(model, ids):
    return (model(torch.tensor([ids])).logits[0].float().softmax(-1)[:, EOS] == 1).tolist()


def test_it_stops_where_the_rule_might_not_hold(dyck, host, tmp_path):
    ids = [BOS, *[ALL.index("(")] * 99]
    nested = crasp.graft(NESTED, host, tmp_path, max_length=40)
    for folder, dtype in (
        (dyck.folder, torch.float32),
        (dyck.folder, torch.bfloat16),
        (tmp_path, torch.float32),
    ):
        assert only_ends(opened(folder, dtype), ids) == [False] * 40 + [True] * 60
        assert only_ends(opened(folder, dtype), [BOS, *ids[:30]]) == [False] * 2 + [True] * 29
    assert nested.types == ("float32",)
    assert all(only_ends(opened(tmp_path, torch.bfloat16), ids))
    for folder in (dyck.folder, tmp_path):
        assert opened(folder, torch.float16)(torch.tensor([ids])).logits.isnan().all()
    with pytest.raises(crasp.ModelError, match="holds in float32, not bfloat16"):
        nested.to_transformers("bfloat16")


def test_locations_and_the_circuit_are_those_of_the_weights(dyck):
    graft, model = crasp.load_graft(dyck.folder), opened(dyck.folder)
    assert (graft.slots, graft.circuit, graft.program) == (dyck.slots, dyck.circuit, DYCK)
    ids = torch.tensor([[BOS, *map(ALL.index, ["(", "x", ")", "((", ")"])]])
    before, place = model(ids, output_hidden_states=True), graft.locations['ban on ")"']
    read = before.hidden_states[place.written // 2][0] @ torch.from_numpy(place.basis) / place.unit
    assert read.ravel().round().tolist() == [1, 0, 0, 1, 0, 0]
    for number, layer in enumerate(model.model.layers[: graft.facts()["added_layers"] - 1]):
        parts = {
            f"a{number}.h{k}": layer.self_attn.o_proj.weight[:, 8 * k : 8 * k + 8] for k in range(4)
        }
        for node, weight in (parts | {f"m{number}": layer.mlp.down_proj.weight}).items():
            kept = weight.clone()
            weight.zero_()
            is_same = torch.allclose(
                model(ids).logits.softmax(-1), before.logits.softmax(-1), atol=1e-5
            )
            assert is_same == (node not in graft.circuit.nodes), node
            weight.copy_(kept)
    assert command("info", dyck.folder, "--circuit").startswith("input")
    assert 'ban on ")": dimension' in command("info", dyck.folder, "--dimensions")
    assert "is a grafted model" in command("run", dyck.folder, "()", status=2)


def test_a_graft_of_the_first_format_opens():
    graft = crasp.load_graft(DATA / "graft-1")
    assert (graft.program, graft.max_length) == (DYCK, 16)
    assert 'ban on ")"' in graft.locations
    assert compare(graft, DATA / "host", [random_ids(Random(x), 16) for x in range(3)]) > 0.02


def test_the_hosts_files_carry_over_and_are_never_changed(host, tmp_path, monkeypatch):
    own = shutil.copytree(host, tmp_path / "host")
    (own / "README.md").write_text("---\nlicense: mit\n---\n# A host\n")
    (own / "LICENSE").write_text("Mine")
    before = {x.name: checksum(x) for x in own.iterdir()}
    monkeypatch.setattr(saving, "SHARD", 100_000)
    graft = crasp.graft(DYCK, own, max_length=9)
    graft.save(folder := tmp_path / "graft")
    assert (folder / "model.safetensors.index.json").exists()
    assert compare(graft, own, [random_ids(Random(0), 9)])
    for name in set(before) - {"config.json", "model.safetensors", "README.md"}:
        assert (folder / name).read_bytes() == (own / name).read_bytes()
    assert re.search(r'(?s)license: "mit".*What was added', (folder / "README.md").read_text())
    monkeypatch.undo()
    graft.save(folder)
    assert [x.name for x in folder.glob("model*")] == ["model.safetensors"]
    (folder / "program.crasp").write_text("mine")
    for target, message in ((folder, "not as crasp wrote it"), (tmp_path, "not empty")):
        with pytest.raises(crasp.ModelError, match=message):
            graft.save(target)
    with pytest.raises(crasp.ModelError, match="so the rule may not hold"):
        crasp.load_graft(folder)
    for target in (own, own / "inner"):
        with pytest.raises(crasp.ModelError, match="the host's folder"):
            graft.save(target, force=True)
    assert {x.name: checksum(x) for x in own.iterdir()} == before


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("alphabet a; Next_a := i % 2 = 0", "Next_a cannot be grafted, as it has a period"),
        ("alphabet a; Next_a := #[j = i - 1] Q_a = 0", "it has a window"),
        ("alphabet a b; Next_b := true; Next_a := #[j < i, c_j = c_i] true = 0", "it has a match"),
        ("alphabet cat; Next_cat := true", '"cat" is not one'),
        ("alphabet a b; Next_b := true; Next_a := 99999 * #Q_a > 99998 * #Q_b", "could outgrow"),
    ],
)
def test_what_cannot_be_exact_is_refused(rule, message, host):
    with pytest.raises(crasp.CompileError, match=message):
        crasp.graft(crasp.parse(f"{rule}; Next_EOS := true"), host, max_length=200)


def test_what_the_host_cannot_hold_is_refused(tmp_path):
    rotary = {"rope_type": "default", "rope_theta": 10.0}
    host = save_host(
        tmp_path, [*TEXTS, "\ufffd"], rope_parameters=rotary, max_position_embeddings=64
    )
    accents = crasp.parse('alphabet "é"; Next_é := true; Next_EOS := true')
    for program, length, message in (
        (NESTED, 30, "none of the host's rotary frequencies is low enough"),
        (accents, 30, "can spread its bytes"),
        (DYCK, 65, "takes at most 64 tokens"),
        (crasp.load("dyck1"), 30, "takes a generator"),
    ):
        with pytest.raises(crasp.CraspError, match=message):
            crasp.graft(program, host, max_length=length)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model_type": "gpt2", "architectures": ["GPT2LMHeadModel"]}, "is GPT2LMHeadModel"),
        ({"auto_map": {"AutoModelForCausalLM": "own.Model"}}, "code of its own"),
        ({"quantization_config": {"bits": 4}}, "is quantised"),
        ({"hidden_act": "relu"}, "has relu, not SiLU"),
        ({"num_hidden_layers": 3}, "lacks the weights model.layers.2"),
        ({"intermediate_size": 50}, r"its config says \(50, 32\)"),
        ({"hidden_size": "wide"}, "cannot read the host"),
    ],
)
def test_another_host_is_refused_by_name(settings, message, host, tmp_path):
    config = shutil.copytree(host, tmp_path / "host") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | settings))
    with pytest.raises(crasp.ModelError, match=message):
        crasp.graft(DYCK, config.parent, tmp_path / "graft", max_length=9)
    assert [x.name for x in tmp_path.iterdir()] == ["host"]


def test_the_check_finds_a_faulty_graft(host, monkeypatch):
    monkeypatch.setattr(
        blocks, "_token_codes", lambda size, whole=blocks._token_codes: whole(size) * 0
    )
    with pytest.raises(crasp.CompileError, match="This is a bug in crasp"):
        crasp.graft(DYCK, host, max_length=30)
