"""What the page is sent, compared with the meaning of the programs."""

import json
import random

import pytest

import crasp
from crasp.live.answers import answer
from crasp.live.texts import bundled, opened
from crasp.rasp.library import PROGRAMS

from support.effort import EXAMPLES
from support.generated import random_definitions, written


def asked(kind, **fields):
    return json.loads(answer(kind, fields).body)


def test_every_bundled_program_is_in_the_menu_and_has_an_example():
    menu = bundled()
    assert [list(x) for x in menu.values()] == [list(crasp.library.names()), list(PROGRAMS)]
    for language, texts in menu.items():
        for text in texts.values():
            scene = asked("trace", text=text)
            assert (scene["language"], bool(scene["live"]["input"])) == (language, True)


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_rasp_text_is_the_bundled_program(name):
    text, draw = opened(name)[1], random.Random(0)
    symbols = asked("trace", text=text)["live"]["input"] + "9"
    words = ["".join(draw.choices(symbols, k=draw.randrange(12))) for _ in range(200)]
    assert crasp.rasp.parse(text).output().answers(words) == PROGRAMS[name]().answers(words)


@pytest.mark.parametrize("target", ["olmo2", "llama"])
def test_generated_programs(target):
    """Each row agrees with its slot from position 0 on, and a count with what is lit for it."""
    held = counts = 0
    for seed in range(EXAMPLES // 2):
        draw = random.Random(seed)
        text = written(random_definitions(draw, seed % 3), True, draw).text
        word = "".join(draw.choices("abc", k=draw.randrange(7)))
        program, scene = crasp.parse(text), asked("scene", text=text, input=word, target=target)
        (shown,), model = scene["words"], scene["model"]
        assert [x[1:] for x in shown["cells"]] == list(program.trace(word).cells().values())
        assert shown["cells"][-1][0] == "FT"[program.accepts("")]
        plain = {x.name for x in program.listing.definitions if type(x.value).__name__ == "Count"}
        lines = {x.get("slot"): x for x in model["words"][0]["lines"]} if "words" in model else {}
        for number, (row, cells) in enumerate(zip(scene["rows"], shown["cells"], strict=True)):
            for slot in model["rows"][number]["slots"] if lines else ():
                if "mean" not in lines[slot]["name"]:
                    values = [round(float(x)) for x in lines[slot]["cells"]]
                    assert values == [int({"T": 1, "F": 0}.get(x, x)) for x in cells], text
                    held += 1
            origins = row["origins"]
            if row["name"] in plain and len({x["counted"] for x in origins}) == 1:
                flags, end = shown["counted"][origins[0]["counted"]], len(word)
                if "#" not in program.source.partition(row["name"])[2].split("\n")[0][12:]:
                    nearest, farthest = origins[0]["nearest"], origins[0]["farthest"]
                    reach = range(nearest, 1 + min(end, end if farthest is None else farthest))
                    assert int(cells[-1]) == sum(flags[end - k] == "1" for k in reach), text
                    counts += 1
    assert held > EXAMPLES
    assert counts > 2


def test_a_folder_opens_as_its_program(tmp_path):
    crasp.compile(crasp.load("majority")).save(tmp_path / "m")
    assert opened(tmp_path / "m") == ("m", crasp.load("majority").source)


def test_rasp_cannot_be_proved_and_a_long_counterexample_is_not_loaded():
    assert "only C-RASP" in asked("prove", text="x = tokens;", other="a*")["error"]["message"]
    found = asked("prove", text="alphabet a\nY := #Q_a < 20000", other="a*")
    assert (found["status"], found["input"]) == ("refuted", None)
