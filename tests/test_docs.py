"""The examples in the README and the docs run, and print what they show."""

import re
import shlex
from pathlib import Path

import pytest

import crasp

from support.command import screen

ROOT = Path(__file__).parent.parent
PAGES = {
    page.relative_to(ROOT).as_posix(): page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}


def examples(page):
    text = page.read_text(encoding="utf-8")
    return re.findall(r"^```(crasp|python|console)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if examples(page)])
def test_examples(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, code in examples(PAGES[name]):
        if language == "crasp":
            assert crasp.parse(str(crasp.parse(code))) == crasp.parse(code)
        elif language == "python":
            exec(code, namespace)
        else:
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", code, re.MULTILINE):
                program, *arguments = shlex.split(command)
                assert program == "crasp"
                status, printed = screen(*arguments)
                assert printed == shown
                assert status == shown.startswith(("refuted", "not definable"))


def test_links_lead_somewhere():
    for page in PAGES.values():
        # In a code block, x["a"]("b") is not a link.
        text = re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
            file = page.parent / path if path else page
            assert file.is_file(), (page.name, path)
            target = file.read_text(encoding="utf-8") if anchor else ""
            headings = re.findall(r"^#+ (.*)", target, re.MULTILINE)
            slugs = (re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings)
            assert anchor in ["", *slugs]  # as GitHub makes them
