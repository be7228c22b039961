"""From a wheel or a git URL, with no extra, each command works or names the extra that it needs."""

import json
import os
import subprocess
import sys
import tarfile
import urllib.request
import venv
import zipfile
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from crasp.cli.group import app

from support.browser import live
from support.starts import STARTS, WITH_TORCH

ROOT = Path(__file__).parent.parent
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-index"]


def link_dependencies(name, site):
    """What a plain install would fetch is taken from this environment, and nothing else is."""
    found = next(metadata.distributions(name=name, path=[str(site), *sys.path]))
    for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
        if not (site / top).exists():
            (site / top).symlink_to(found.locate_file(top))
    for needed in map(Requirement, found.requires or ()):
        if not needed.marker or needed.marker.evaluate({"extra": ""}):
            link_dependencies(needed.name, site)


def contents(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {x.filename: x.CRC for x in archive.infolist()}


def test_a_plain_install(tmp_path):
    def run(*command, status=0, stdin=""):
        done = subprocess.run(command, cwd=tmp_path, input=stdin, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", "built", ROOT)
    with tarfile.open(*tmp_path.glob("built/*.tar.gz")) as archive:
        archive.extractall(tmp_path / "source", filter="data")
    (source,) = (tmp_path / "source").iterdir()
    git = ["git", "-C", source, "-c", "user.name=crasp", "-c", "user.email=crasp@example.org"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        run(*git, *step)
    run(*PIP, "wheel", *OFFLINE, "--no-build-isolation", "-w", "cloned", f"git+{source.as_uri()}")
    (wheel,) = tmp_path.glob("built/*.whl")
    assert contents(*tmp_path.glob("cloned/*.whl")) == contents(wheel)  # So one install will do.
    assert "crasp/py.typed" in contents(wheel)

    venv.create(tmp_path / "env", symlinks=os.name != "nt")
    run(*PIP, "--python", tmp_path / "env", "install", *OFFLINE, "--no-compile", wheel)
    link_dependencies("crasp", *tmp_path.glob("env/lib/*/site-packages"))
    crasp = tmp_path / "env/bin/crasp"

    assert STARTS.keys() == app.commands.keys()
    for name, (arguments, expected) in STARTS.items():
        if name in WITH_TORCH:
            expected = f"needs the {WITH_TORCH[name]} extra"
            arguments = arguments.replace("-o ", "-o unwritten/")
        status = 2 * (name in WITH_TORCH)
        assert expected in run(crasp, name, *arguments.split(), status=status, stdin="x = 1 + 2\n")
    for extra in ("onnx", "gguf"):
        line = f"compile dyck1 -o unwritten --target llama --max-length 4 --{extra}"
        assert f"needs the {extra} extra" in run(crasp, *line.split(), status=2)
    assert not (tmp_path / "unwritten").exists()
    assert run(crasp, "run", "m", "(())") == "accept\t(())\n"

    with live("sort", command=[crasp], cwd=tmp_path) as (_, address):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(address) as page:
            assert b"The tokens in rising order" in page.read()
        body, headers = b'{"text": "Y := #Q_a > 1"}', {"Content-Type": "application/json"}
        with direct.open(urllib.request.Request(f"{address}scene", body, headers)) as scene:
            assert json.load(scene)["model"]["note"].startswith("OLMo 2")
