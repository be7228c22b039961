"""Programs and models of both languages answer the `Runnable` interface alike."""

import json

import pytest

import crasp

BRACKETS = {"": True, "(())": True, "())": False, "(": False}
REVERSED = {"": [], "a": ["a"], "abc": ["c", "b", "a"]}


@pytest.mark.parametrize(
    ("name", "compiled", "language", "kind", "answers"),
    [
        ("dyck1", False, "C-RASP", "recogniser", BRACKETS),
        ("dyck1", True, "C-RASP", "recogniser", BRACKETS),
        ("dyck1_generator", False, "C-RASP", "generator", BRACKETS),
        ("dyck1_generator", True, "C-RASP", "generator", BRACKETS),
        ("reverse", False, "RASP", "RASP program", REVERSED),
        ("reverse", True, "RASP", "RASP model", REVERSED),
    ],
    ids=["Program", "Model", "generator", "generator's Model", "SOp", "RaspModel"],
)
def test_a_runnable(name, compiled, language, kind, answers):
    program = crasp.load_any(name)
    bounds = {"alphabet": "abc", "max_length": 4} if program.needs_bounds else {}
    subject = crasp.compile(program, **bounds) if compiled else program
    assert isinstance(subject, crasp.Runnable)
    assert isinstance(subject, crasp.BaseModel if compiled else crasp.BaseProgram)
    assert (subject.language, subject.kind) == (language, kind)

    words, expected = list(answers), list(answers.values())
    assert subject.answers(iter(words)) == program.answers(words) == expected
    assert json.dumps(subject.answers(words)) == json.dumps(expected)
    assert json.dumps(list(map(subject.answer, words))) == json.dumps(expected)
    assert subject.answers([]) == []

    for word, answer in answers.items():
        trace = subject.trace(word)
        assert trace.symbols == tuple(word)
        assert trace.to_dict() == program.trace(word).to_dict()
        if language == "RASP":
            assert (trace.verdict, trace[name]) == (None, answer)
        else:
            assert trace.verdict == ("accept" if answer else "reject")

    facts = subject.facts()
    assert json.loads(json.dumps(facts)) == facts
    if language == "RASP":
        assert facts["language"] == "RASP"
    else:
        assert (facts["alphabet"], facts["generator"]) == (["(", ")"], kind == "generator")

    lines = subject.line_format()
    assert subject.answers(lines.words(words)) == expected
    assert lines.is_comment("// my words")
    assert not any(map(lines.is_comment, words))
    if kind == "RASP program":
        assert subject.line_format(split=True).words(["ab c"]) == [["ab", "c"]]
    else:
        with pytest.raises(crasp.CraspError, match="for RASP programs"):
            subject.line_format(split=True)

    if kind == "generator":
        assert (
            next(subject.samples(seed=1, prefix="(("))
            == program.generate(1, seed=1, prefix="((")[0]
        )
    else:
        with pytest.raises(crasp.GenerationError, match="generator"):
            next(subject.samples())
