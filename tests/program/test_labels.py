"""Labels and prompts, from programs and from their models."""

import json
from collections import Counter

import pytest
import torch

import crasp

from support import llama_cpp
from support.models import compiled
from support.stock import Stock

SIGN = "alphabet a b\nOUTPUT(more) := #Q_a > #Q_b\nOUTPUT(fewer) := #Q_a < #Q_b\n"
# A generator that cannot produce its own prompts
DOUBLE = "alphabet a b\nNext_a := false\nNext_b := #Q_b < 2 * #Q_a\nNext_EOS := not Next_b"
JUDGES = {
    "program": lambda text: crasp.parse(text),
    "olmo2": compiled,
    "llama": lambda text: compiled(text, target="llama", max_length=40),
}


@pytest.fixture(params=JUDGES)
def judge(request):
    return JUDGES[request.param]


def test_the_first_line_that_holds_gives_the_label(judge):
    text = "OUTPUT(x) := Q_a\nOUTPUT(i) := #Q_b = 1\nOUTPUT(x) := #Q_c > 0\nOUTPUT(<eos>) := Q_b"
    labeller = judge(text)
    assert labeller.labels("dbdabcb") == [None, "i", "i", "x", "EOS", "x", "x"]
    assert labeller.labels("") == labeller.answers([]) == []
    trace = labeller.trace("bc")
    assert (trace["OUTPUT(x)_2"].tolist(), trace["OUTPUT"].tolist()) == ([False, True], ["i", "i"])
    assert (trace.label, trace.accepted) == ("i", None)


def test_labels_and_verdicts_are_not_taken_for_each_other(judge):
    labeller, recogniser = judge(SIGN), judge("Y := Q_a")
    for ask in (labeller.accepts, labeller.run, lambda _: labeller.stream().accepted):
        with pytest.raises(crasp.CraspError, match="gives labels"):
            ask("a")
    for ask in (recogniser.labels, lambda _: recogniser.stream().label):
        with pytest.raises(crasp.CraspError, match="no OUTPUT"):
            ask("a")
    with pytest.raises(crasp.GenerationError, match="cannot go on from a prompt"):
        recogniser.complete("a")
    with pytest.raises(crasp.GenerationError, match="give it a prompt"):
        labeller.generate()


def test_a_generator_takes_a_prompt_that_it_could_not_produce(judge):
    generator = judge(DOUBLE)
    assert generator.complete("aab") == ["b"] * 3
    assert generator.complete("aab", max_length=3) == ["b"] * 3
    with pytest.raises(crasp.GenerationError, match="ended within 5 symbols"):
        generator.complete("aab", max_length=2)
    with pytest.raises(crasp.GenerationError, match="does not allow 'a'"):
        generator.generate(prefix="aab")
    with pytest.raises(crasp.WordError, match="not in the alphabet"):
        generator.complete("ax")


def test_a_chain_of_thought_that_cannot_finish_says_why(judge):
    for text, prompt, words in [
        (SIGN, "ab", "no OUTPUT line holds after 'ab'"),
        (SIGN, "a", '"more" after .a. cannot be appended'),
        ("OUTPUT(a) := true", "", "not EOS within 30 symbols"),
    ]:
        with pytest.raises(crasp.GenerationError, match=words):
            judge(text).complete(prompt, max_length=30)
    assert judge("OUTPUT(EOS) := #1 = 3\nOUTPUT(yes) := true").complete("b") == ["yes", "yes"]


@pytest.mark.parametrize("options", [{}, {"target": "llama", "max_length": 40}])
def test_generate_in_transformers_follows_the_labels(options, tmp_path):
    compiled("parity_cot", **options).save(tmp_path)
    model = crasp.load_model(tmp_path)
    stock, prompts = Stock(model), ["1 1 0 1", "0", "1 0 1 1 1 0 1 1"]
    batch = stock.tokenizer(prompts, return_tensors="pt", padding=True)
    ids = stock.network.generate(**batch, max_new_tokens=20)[:, batch.input_ids.shape[1] :]
    texts = stock.tokenizer.batch_decode(ids, skip_special_tokens=True)
    assert [text.split() for text in texts] == list(map(model.complete, prompts))
    assert texts[0].split() == [*"EOEO", "SEP", "O"]
    assert stock.tokens(["1 x 1"])[0][2:] == ["<error>"] * 2


def test_a_trained_copy_still_gives_labels(tmp_path):
    network, tokenizer = compiled(SIGN, target="llama", max_length=9).to_transformers()
    with torch.no_grad():
        network.lm_head.weight *= 0.5
    network.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    model = crasp.load_model(tmp_path)
    assert not model.is_compiled
    assert model.labels("abb") == ["more", None, "fewer"]
    assert "fewer" in crasp.explore(model, ["abb"])


def test_llama_cpp_follows_the_labels(tmp_path):
    compiled("multiplication_cot", target="llama", max_length=24).save(tmp_path, gguf=True)
    assert llama_cpp.complete(tmp_path / "model.gguf", "aabb") == "xx/yy|=1111 [end of text]"


def test_so_many_labels_that_bfloat16_cannot_add_them_up():
    model = compiled("alphabet 0 ... 299\nOUTPUT(σ) := not Q_σ -> false for σ in Σ")
    words = [" ".join(map(str, range(300)))]
    for dtype, stock in Stock.in_each_dtype(model).items():
        exact = getattr(model.exact_lengths, dtype) is not None
        assert stock.tokens(words)[0][1:] == (words[0].split() if exact else ["<error>"] * 300)


def test_the_builder_makes_labels():
    builder = crasp.Builder("ab")
    builder.output("more", crasp.count("a") > crasp.count("b"))
    builder.output("fewer", crasp.count("a") < crasp.count("b"))
    assert builder.build() == crasp.parse(SIGN)


def test_the_prover_compares_labels():
    sign = crasp.parse(SIGN)
    same = "alphabet a b\nOUTPUT(fewer) := 2 * #Q_a < #1\nOUTPUT(more) := #Q_a != #Q_b"
    assert "give the same labels" in repr(proof := crasp.equivalent(sign, crasp.parse(same)))
    assert proof
    other = crasp.equivalent(sign, crasp.parse(SIGN + "OUTPUT(tie) := #Q_a = 3"))
    assert (len(other.counterexample), other.answers) == (6, (None, "tie"))
    assert 'the first program gives no label; the second program gives "tie"' in repr(other)
    assert crasp.always(crasp.parse("OUTPUT(x) := #Q_a >= 0"), "OUTPUT(x)")
    for claim in (lambda: crasp.empty(sign), lambda: crasp.equivalent(sign, "a*")):
        with pytest.raises(crasp.CraspError, match="accepts no words"):
            claim()


def test_the_sampler_balances_labels_and_finds_rare_ones():
    program = crasp.parse(
        f"OUTPUT(rare) := #Q_b = 0 and #Q_a > 24\nOUTPUT(never) := Q_a and Q_b\n{SIGN}"
    )
    records = crasp.sample(program, 200, (20, 40), prefixes=True)
    assert Counter(x["label"] for x in records) == dict.fromkeys(
        ["rare", "more", "fewer", None], 50
    )
    assert all(program.labels(x["word"]) == x["prefix_labels"] for x in records)
    assert all(x["prefix_labels"][-1] == x["label"] and 20 <= x["length"] <= 40 for x in records)
    assert records.notes == ('no word has the label "never" at lengths 20-40',)
    assert records == crasp.sample(program, 200, (20, 40), prefixes=True)
    with pytest.raises(crasp.CraspError, match="equal shares"):
        crasp.sample(program, positive=1)


def test_the_commands(cli, tmp_path):
    (tmp_path / "sign.tex").write_text(crasp.parse(SIGN).to_latex())
    assert cli("run", "sign.tex", stdin="aab\nab\n") == "more\taab\n<none>\tab\n"
    assert json.loads(cli("run", "sign.tex", "b", "--json")) == [{"word": "b", "label": "fewer"}]
    assert cli("trace", "sign.tex", "a").endswith("more\n\nlabel more\n")
    assert '"more" "fewer"' in cli("info", "sign.tex")
    assert cli("generate", "parity_cot", "--prompt", "1 1 0 1") == "E O E O SEP O\n"
    assert "--prefix" in cli(
        "generate", "dyck1_generator", "--prompt", "(", "--prefix", "(", status=2
    )
    typed = (
        "alphabet a b\nC_σ := #Q_σ for σ in Σ\nOUTPUT(x) := C_a > 0\nC_σ := 0 for σ in Σ\n:show\n"
    )
    assert cli("repl", stdin=typed).endswith("C_σ(i)    := 0 for σ in Σ\nOUTPUT(x) := C_a(i) > 0\n")
