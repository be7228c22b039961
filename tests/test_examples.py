"""The example notebooks run, and their results draw themselves."""

import ast
import json
import re
from pathlib import Path

import pytest
import torch

FOLDER = Path(__file__).parent.parent / "examples"


@pytest.mark.parametrize("name", ["theory", "interpretability", "training-and-learning"])
def test_notebook(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = json.loads((FOLDER / f"{name}.ipynb").read_text(encoding="utf-8"))["cells"]
    namespace = {}
    with torch.enable_grad():  # This restores what a notebook sets.
        for cell in cells:
            text = "".join(cell["source"])
            if cell["cell_type"] == "markdown":
                assert all((FOLDER / x).is_file() for x in re.findall(r"\]\((\.\..*?)\)", text))
                continue
            *statements, last = ast.parse(text).body
            exec(compile(ast.Module(statements, []), name, "exec"), namespace)
            value = eval(compile(ast.Expression(last.value), name, "eval"), namespace)
            ways = (getattr(value, f"_repr_{kind}_", lambda: None)() for kind in ("html", "png"))
            assert any(ways) or not repr(value).startswith("<")
    assert not list(tmp_path.iterdir())
