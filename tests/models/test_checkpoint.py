"""Saving and loading model folders."""

import json
import os
import shutil
import stat
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context

import numpy as np
import pytest

import crasp

from support import DATA
from support.command import command
from support.files import spoil
from support.saver import save_repeatedly


@pytest.fixture(scope="module")
def dyck():
    return crasp.compile(crasp.load("dyck1"))


@pytest.fixture
def folder(tmp_path):
    crasp.compile(crasp.load("majority")).save(tmp_path / "m")
    return tmp_path / "m"


def contents(root):
    return {str(p.relative_to(root)): p.is_file() and p.read_bytes() for p in root.rglob("*")}


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_saved_model_comes_back_whole(dyck, tmp_path):
    dyck.save(tmp_path / "new" / "m")
    loaded = crasp.load_model(tmp_path / "new" / "m")
    assert loaded.accepts_all(["(())", "())"]).tolist() == [True, False]
    assert loaded.source == str(crasp.load("dyck1"))
    assert loaded.program == crasp.load(tmp_path / "new" / "m") == crasp.load("dyck1")
    for attribute in ("dimensions", "slots", "exact_lengths", "num_parameters", "alphabet"):
        assert getattr(loaded, attribute) == getattr(dyck, attribute)
    loaded.save(tmp_path / "again")
    assert contents(tmp_path / "again") == contents(tmp_path / "new" / "m")
    assert len({stat.S_IMODE(p.stat().st_mode) for p in (tmp_path / "again").iterdir()}) == 1


def test_the_runtime_follows_the_weights_and_not_the_source(folder):
    model = crasp.load_model(folder)
    model.network.embedding[[0, 1]] = model.network.embedding[[1, 0]]
    model.save(folder)
    assert crasp.load_model(folder).accepts_all(["a", "b"]).tolist() == [False, True]


def test_saving_over_a_model_keeps_other_files(dyck, folder):
    (folder / "notes.txt").write_text("mine")
    dyck.save(folder)
    assert crasp.load_model(folder).accepts("()")
    assert (folder / "notes.txt").read_text() == "mine"
    assert os.listdir(folder.parent) == ["m"]


def test_an_empty_folder_and_a_link_can_be_saved_to(dyck, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "link").symlink_to("empty")
    dyck.save(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert crasp.load_model(tmp_path / "empty").accepts("()")


@pytest.mark.parametrize("name", ["thesis.tex", "config.json", "crasp.json"])
def test_anything_else_is_never_overwritten(dyck, tmp_path, name):
    (tmp_path / name).write_text("{}")
    for target, words in [
        (tmp_path, "not a crasp model"),
        (tmp_path / name, "is a file"),
        (tmp_path / name / "m", "cannot write"),
        (tmp_path / ("x" * 300), "cannot write"),
    ]:
        with pytest.raises(crasp.ModelError, match=words):
            dyck.save(target)
    assert contents(tmp_path) == {name: b"{}"}


@pytest.mark.parametrize("failure", [OSError(28, "No space left"), KeyboardInterrupt()])
@pytest.mark.parametrize("after_the_move", [False, True])
def test_a_save_that_fails_at_any_step_leaves_what_was_there(
    dyck, folder, monkeypatch, failure, after_the_move
):
    before, rename = contents(folder.parent), os.rename
    for step in range(2 * len(os.listdir(folder))):
        calls = iter(range(100))

        def failing(source, destination, step=step, calls=calls):
            fails = next(calls) == step
            if after_the_move or not fails:
                rename(source, destination)
            if fails:
                raise failure

        monkeypatch.setattr(os, "rename", failing)
        with pytest.raises((crasp.ModelError, KeyboardInterrupt)):
            dyck.save(folder)
        assert contents(folder.parent) == before


def test_a_full_disk_leaves_what_was_there(dyck, folder):
    resource = pytest.importorskip("resource")
    before, limits = contents(folder.parent), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (8000, limits[1]))
    try:
        for target in (folder, folder.parent / "new" / "m"):
            with pytest.raises(crasp.ModelError, match="cannot write"):
                dyck.save(target)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(folder.parent) == before


@pytest.mark.parametrize("name", ["crasp.json", "config.json", "model.safetensors"])
@pytest.mark.parametrize("damage", ["missing", "truncated", "[]", "{}"])
def test_a_damaged_file_is_named(folder, name, damage):
    spoil(folder / name, damage)
    with pytest.raises(crasp.ModelError, match=name):
        crasp.load_model(folder)


@pytest.mark.parametrize(
    ("name", "changes", "words"),
    [
        ("crasp.json", {"format_version": 99}, "upgrade crasp"),
        ("crasp.json", {"alphabet": ["a"]}, "does not describe"),
        ("crasp.json", {"alphabet": [1, 2]}, "unexpected value"),
        ("config.json", {"hidden_act": "silu"}, "hidden_act"),
        ("config.json", {"hidden_size": 99}, "shape"),
        ("config.json", {"num_hidden_layers": 1}, "beyond"),
        ("config.json", {"num_hidden_layers": 10**12}, "missing"),
    ],
)
def test_a_folder_that_does_not_add_up(folder, name, changes, words):
    edit_json(folder / name, **changes)
    with pytest.raises(crasp.ModelError, match=words):
        crasp.load_model(folder)


def test_weights_that_the_runtime_cannot_follow_are_refused(folder):
    model, generator = crasp.load_model(folder), np.random.default_rng(0)
    for weights in model.weights.values():
        weights[:] = generator.random(weights.shape)
    model.save(folder)
    with pytest.raises(crasp.ModelError, match="run it with transformers"):
        crasp.load_model(folder).accepts("a")


def test_zeroed_weights_are_refused_wherever_they_are(dyck, tmp_path):
    dyck.save(tmp_path)
    path = tmp_path / "model.safetensors"
    whole = path.read_bytes()
    for start in range(0, len(whole), 256):
        path.write_bytes((whole[:start] + bytes(256) + whole[start + 256 :])[: len(whole)])
        if path.read_bytes() != whole:
            with pytest.raises(crasp.ModelError, match=r"is damaged.*model\.safetensors"):
                crasp.load_model(tmp_path)


@pytest.mark.parametrize(
    "name", ["model.safetensors", "program.crasp", "tokenizer.json", "model.onnx", "crasp.json"]
)
def test_a_file_of_another_model_of_the_same_shape_is_refused(name, tmp_path):
    for x, y in ("ab", "dc"):
        model = crasp.compile(
            crasp.parse(f'alphabet {min(x, y)} {max(x, y)}\nY := #"{x}" > #"{y}"')
        )
        model.save(tmp_path / x, onnx=True)
    shutil.copy(tmp_path / "d" / name, tmp_path / "a")
    with pytest.raises(crasp.ModelError, match="does not have the checksum"):
        crasp.load_model(tmp_path / "a")


def test_edited_metadata_is_refused(folder):
    edit_json(folder / "crasp.json", alphabet=["b", "a"])
    with pytest.raises(crasp.ModelError, match=r"crasp\.json does not have the checksum"):
        crasp.load_model(folder)


def test_a_copy_with_other_line_endings_or_an_edited_card_opens(dyck, folder):
    for path in folder.iterdir():
        if path.suffix != ".safetensors":
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert crasp.load_model(folder).accepts("aab")
    dyck.save(folder)
    (folder / "README.md").write_text("My notes")
    assert crasp.load_model(folder).accepts("()")


def test_two_processes_that_save_to_one_folder_leave_one_whole_model(tmp_path):
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        names = ["dyck1", "dyck1_generator"]
        assert list(pool.map(save_repeatedly, names, [tmp_path] * 2)) == [None, None]
    folders = list(tmp_path.iterdir())
    assert len(folders) == 20
    for saved in folders:
        model = crasp.load_model(saved)
        assert (saved / "generation_config.json").exists() == model.is_generator


@pytest.mark.parametrize("name", ["program.crasp", "README.md", "config.json", "model.onnx"])
def test_an_edited_or_added_file_is_replaced_only_by_force(folder, name):
    with (folder / name).open("a") as file:
        file.write("// mine")
    before = contents(folder.parent)
    assert f"{name} is not as crasp wrote it" in command("compile", "dyck1", "-o", folder, status=2)
    with pytest.raises(crasp.ModelError, match="force=True"):
        crasp.compile(crasp.load("dyck1")).save(folder)
    assert contents(folder.parent) == before
    command("compile", "dyck1", "-o", folder, "--force")
    assert crasp.load_model(folder).accepts("()")


def test_force_saves_into_any_folder_and_keeps_its_other_files(dyck, tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    dyck.save(tmp_path, force=True)
    assert crasp.load_model(tmp_path).accepts("()")
    assert (tmp_path / "thesis.tex").read_text() == "mine"


@pytest.mark.parametrize("saved", sorted(DATA.glob("format-[1-5]-*")), ids=lambda path: path.name)
def test_a_compiled_folder_of_any_version_can_be_saved_again_and_replaced_unless_edited(
    saved, tmp_path, caplog
):
    model = crasp.load_model(saved)
    assert ("Compile it again" in caplog.text) == (saved.name == "format-2-rasp")
    model.save(tmp_path / "again")
    again, word = crasp.load_model(tmp_path / "again"), list(model.alphabet[:3])
    assert again.trace(word) == model.trace(word)
    assert again.is_guarded == (saved.name >= "format-3")
    assert ("compile the program again" in (tmp_path / "again" / "README.md").read_text()) != (
        again.is_guarded
    )
    model.save(shutil.copytree(saved, tmp_path / "plain"))
    (source,) = shutil.copytree(saved, tmp_path / "edited").glob("program.*")
    source.write_text("// mine\n" + source.read_text())
    with pytest.raises(crasp.ModelError, match=f"{source.name} is not as crasp wrote it"):
        model.save(tmp_path / "edited")


@pytest.mark.parametrize("saved", sorted(DATA.glob("format-*[eo]r")), ids=lambda path: path.name)
def test_released_folders_still_open(saved):
    model, program = crasp.load_model(saved), crasp.load(saved)
    words = [list(word) for size in range(9) for word in product(model.alphabet, repeat=size)]
    expected = program.answers(words)
    assert set(expected) == (
        {*program.output.labels, None} if program.output.labels else {False, True}
    )
    assert model.answers(words) == expected
    assert model.trace(words[-100]) == program.trace(words[-100])
    assert model.locations
