"""`load_any` finds a program or a model in either language."""

import pytest

import crasp
from crasp.rasp import SOp

from support import DATA


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.crasp").write_text("Y := Q_b")
    (tmp_path / "p.rasp").write_text("first = indices + 10;\nsecond = indices + 20;")


@pytest.mark.parametrize(
    ("source", "kind", "answer"),
    [
        ("majority", crasp.Program, False),
        ("p.crasp", crasp.Program, True),
        ("reverse", SOp, ["b", "a"]),
        ("p.rasp", SOp, [20, 21]),
        (DATA / "format-3-rasp", crasp.RaspModel, ["b", "a"]),
    ],
)
def test_a_name_or_a_path(source, kind, answer):
    found = crasp.load_any(source)
    assert isinstance(found, kind)
    assert found.answer("ab") == answer


def test_a_folder_gives_its_model_or_without_weights_its_program():
    crasp.compile(crasp.load("dyck1")).save("m")
    assert isinstance(crasp.load_any("m"), crasp.Model)
    assert crasp.load_any("m", weights=False) == crasp.load("dyck1")


def test_a_name_chooses_a_sequence():
    assert crasp.load_any("p.rasp", "first").answer("ab") == [10, 11]


def test_a_file_comes_before_a_bundled_program_of_its_name(tmp_path):
    for name in ("reverse", "majority"):
        (tmp_path / name).write_text("Y := Q_b")
        assert crasp.load_any(name) == crasp.parse("Y := Q_b")


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (["dyck"], {}, "did you mean dyck1"),
        (["."], {}, "not a crasp model"),
        ([None], {}, "expected a path"),
        (["p.rasp", "third"], {}, "p.rasp has no definition third"),
        (["dyck1", "V"], {}, "for RASP programs"),
        ([DATA / "format-3-rasp", "opposite"], {}, "not for models"),
        ([DATA / "format-3-rasp"], {"weights": False}, "is a RASP model"),
    ],
)
def test_refusals(arguments, options, message):
    with pytest.raises(crasp.CraspError, match=message):
        crasp.load_any(*arguments, **options)
