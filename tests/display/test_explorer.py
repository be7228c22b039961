"""The explorer and the notebook drawings, in headless Chromium."""

import itertools
import re
import shutil

import numpy as np
import pytest
import torch
from playwright.sync_api import Error, sync_playwright

import crasp
from crasp.rasp import indices, key, library, query, tokens

from support.command import command
from support.stock import Stock

AWKWARD = ["<b>", "</script>", "%", "[red]", "&amp;", "<!--", '"onclick=alert(1)']


@pytest.fixture(scope="module")
def browser(missing):
    with sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        except Error:
            missing("Chromium is not installed")
        yield browser
        browser.close()


@pytest.fixture
def visit(browser, tmp_path):
    """Opens HTML from a file, in place of the last. It must make no request and raise no error."""
    problems, pages, numbers = [], [], itertools.count()

    def new_page(**options):
        page = browser.new_page(**options)
        page.on("pageerror", problems.append)
        page.on("dialog", problems.append)
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda x: x.url.startswith(("file:", "data:")) or problems.append(x.url))
        return page

    def visit(html, **options):
        file = tmp_path / f"page-{next(numbers)}.html"
        file.write_text(html, encoding="utf-8")
        if options or not pages:
            pages.append(new_page(**options))
        pages[-1].goto(file.as_uri())
        return pages[-1]

    yield visit
    for page in pages:
        page.close()
    assert not problems


def cell(name, column, panel="trace"):
    return f"#{panel} tr:has(> th:text-is('{name}')) td:nth-of-type({column})"


def marked(page, style="from"):
    """The row and the column of each lit cell of the trace."""
    return page.eval_on_selector_all(
        f"#trace tr > .{style}",
        "xs => xs.map(x => [x.parentNode.cells[0].textContent, x.cellIndex])",
    )


def table(page, panel="trace"):
    script = "xs => xs.map(x => [...x.cells].map(c => c.textContent))"
    return {row[0]: row[1:] for row in page.eval_on_selector_all(f"#{panel} tr", script)}


def test_the_page_shows_pythons_numbers_for_each_word(visit):
    program = crasp.load("dyck1")
    page = visit(crasp.explore(program, ["(()", "()", ""]))
    assert page.locator("nav .verdict").all_inner_texts() == ["reject", "accept", "accept"]
    for number, word in enumerate(["(()", "()", ""]):
        page.locator("nav button").nth(number).click()
        cells = program.trace(word).cells()
        assert {name: table(page)[name] for name in cells} == cells
        assert [v for k, v in table(page, "activations").items() if k.endswith(" C_l")] == [
            cells["C_l"]
        ]
    assert page.locator("#attention figure").count() == 3


def test_pointing_lights_up_the_sources_the_line_and_the_dimension(visit):
    program = crasp.parse("C := #[i - 2 <= j <= i - 1] Q_a\nY := C > #[j < i] Q_b")
    page = visit(crasp.explore(program, ["aabab"]))
    page.hover(cell("C", 4))
    assert marked(page) == [["Q_a", 2], ["Q_a", 3]]
    assert page.inner_text("li.here").startswith("C(i)")
    assert page.inner_text("#activations tr.here th").endswith(" C")
    assert page.inner_text("#status").startswith("C is 1 at 4 · from Q_a · line 1 · dimension")
    page.hover(cell("Y", 3))
    assert marked(page) == [["Q_b", 1], ["Q_b", 2], ["C", 3]]


def test_stepping_and_the_keyboard(visit):
    page = visit(crasp.explore(crasp.load("dyck1"), ["()", "(("]))
    for key_name in "nnnn":
        page.keyboard.press(key_name)
    assert page.locator("#trace tr.later").count() == 6
    assert page.inner_text("li.step").startswith("C_l(i)")
    hidden = "x => getComputedStyle(x).color"
    assert page.eval_on_selector(cell("C_r", 1), hidden) == "rgba(0, 0, 0, 0)"
    page.keyboard.press("a")
    page.keyboard.press("]")
    while page.evaluate("document.activeElement.tagName") != "TD":
        page.keyboard.press("Tab")
    for key_name in ("ArrowDown", "ArrowDown", "ArrowRight"):
        page.keyboard.press(key_name)
    assert page.inner_text("#status").startswith("C_l is 2 at 2")
    assert page.locator("#trace tr.later").count() == 0


def test_a_long_word_is_paged(visit):
    page = visit(crasp.explore(crasp.load("majority"), ["ab" * 10_000 + "a"]))
    assert page.locator("td").count() < 2000
    page.click("#later")
    assert table(page)["C_a"][0] == "21"
    page.click(cell("C_a", 1))
    page.keyboard.press("Tab")
    page.locator("#trace td[tabindex]").focus()
    page.keyboard.press("End")
    assert page.inner_text("#page") == "20001 to 20001 of 20001"
    assert table(page)["Y"] == ["T"]


def test_rasp(visit):
    page = visit(crasp.explore(library.reverse(), ["abcd"]))
    page.hover(cell("reverse", 1))
    assert marked(page) == [["input", 4], ["opposite", 1]]
    assert page.inner_text("li.here").startswith("reverse =")
    assert page.locator("#selectors tr.here td[style]").count() == 1
    assert page.inner_text("#activations tr.here th").endswith("reverse")
    assert "There is no model" in visit(crasp.explore(library.reverse(), ["a\0b"])).inner_text(
        "#model"
    )


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_themes_and_a_narrow_screen(visit, scheme):
    html = crasp.explore(crasp.load("anbncn"), ["aabbcc" * 6])
    page = visit(html, color_scheme=scheme, viewport={"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    white = "getComputedStyle(document.body).backgroundColor == 'rgb(255, 255, 255)'"
    assert page.evaluate(white) == (scheme == "light")
    page.keyboard.press("t")
    assert page.evaluate(white) == (scheme == "dark")


def test_symbols_stay_text(visit):
    builder = crasp.Builder(AWKWARD, "</style><b>")
    builder.define("Y", sum(crasp.count(symbol) for symbol in AWKWARD) > 1, "<b>")
    program = builder.build()
    sequence = library.shift(default="<b>").name("</template><b>")
    for subject in (program, sequence, crasp.compile(program)):
        page = visit(crasp.explore(subject, [AWKWARD], title="</title><b>"))
        assert table(page)["input"][:6] == AWKWARD[:6]
        assert (page.locator("b").count(), page.title()) == (0, "</title><b>")
    selector = key(tokens) == query("<b>")
    model = crasp.compile(sequence, alphabet=AWKWARD, max_length=7)
    drawn = [program, program.trace(AWKWARD), crasp.compile(program), sequence, sequence(AWKWARD)]
    for subject in [
        *drawn,
        sequence.trace(AWKWARD),
        selector(AWKWARD),
        model,
        model.trace(AWKWARD),
    ]:
        page = visit(f"<!doctype html><meta charset=utf-8>{subject._repr_html_()}")
        assert "<b>" in page.inner_text("body")
        assert page.locator("b, script").count() == 0


def test_everything_draws_itself(visit):
    long = crasp.load("dyck1").trace("()" * 50_000)._repr_html_()
    assert "first 120 of 100,000 positions" in long
    assert len(long) < 50_000
    page = visit(
        library.sort()._repr_html_() + key(indices)._repr_html_() + library.before._repr_html_()
    )
    assert page.locator("figure").count() == 3
    assert "tokens * 2" in visit((tokens * 2 - 1)._repr_html_()).inner_text("body")
    assert visit(library.sort()("ab" * 30)._repr_html_()).locator(".bitmap").count() == 2


@pytest.mark.parametrize(
    "subject", [crasp.load("contains_ab"), library.sort()], ids=["C-RASP", "RASP"]
)
def test_attention_maps_are_those_of_transformers(subject):
    options = {} if isinstance(subject, crasp.Program) else {"alphabet": "abc", "max_length": 9}
    model, streams = crasp.compile(subject, **options), {}
    model.observe("abcab", lambda step, stream: streams.update({step: stream.copy()}))
    stock = Stock(model, attn_implementation="eager")
    with torch.no_grad():
        theirs = stock.network(
            **stock.tokenizer("abcab", return_tensors="pt"), output_attentions=True
        )
    compared = 0
    for number in range(model.num_layers):
        for head, weights in model.network.attention_patterns(number, streams[2 * number]):
            np.testing.assert_allclose(weights, theirs.attentions[number][0, head], atol=1e-4)
            compared += 1
    assert compared > 1


def test_only_an_untouched_page_is_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, write = tmp_path / "index.html", ["explore", "majority", "a", "-o", "index.html"]
    page.write_text("<p>mine</p>")
    assert "not an HTML file that crasp wrote" in command(*write, status=2)
    assert page.read_text() == "<p>mine</p>"
    command(*write, "--force")
    written = page.read_bytes()
    for content in (written, written.replace(b"\n", b"\r\n"), b""):
        page.write_bytes(content)
        command(*write)
        assert page.read_bytes() == written
    for edited in (written.replace(b"<h1>", b"<h1>My "), written + b"<p>notes</p>"):
        page.write_bytes(edited)
        assert "edited after crasp wrote it" in command(*write, status=2)
        assert page.read_bytes() == edited
    (tmp_path / "folder").mkdir()
    assert "not a plain file" in command(*write[:-1], "folder", "--force", status=2)


def test_the_command(cli, tmp_path):
    (tmp_path / "p.rasp").write_text("# mine\nx = indices + 1;\n")
    for arguments, text in (
        (["hello"], "accept"),
        (["p.rasp"], "# mine"),
        (["addition"], "carry"),
        (["sort", "ba"], "place"),
    ):
        cli("explore", *arguments, "-o", "page.html")
        assert text in (tmp_path / "page.html").read_text()
    assert "position 2" in cli("explore", "dyck1", "(x", "-o", "page.html", status=2)
    assert "not an HTML file" in cli("explore", "dyck1", "-o", "p.rasp", status=2)
    assert "cannot write" in cli("explore", "dyck1", "-o", "no/page.html", status=2)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["p.rasp", "page.html"]
    with pytest.raises(crasp.CraspError, match="at most 200 words and 2,000,000 cells"):
        crasp.explore(crasp.load("dyck1"), ["()" * 100_000])


@pytest.mark.parametrize("dense", [False, True])
def test_a_llama_shows_means_categories_and_the_heads_of_its_circuit(visit, dense):
    options = {"target": "llama", "max_length": 4, "keep": True, "dense": dense}

    def row(ending):
        return next(v for k, v in table(page, "activations").items() if k.endswith(ending))

    model = crasp.compile(crasp.load("dyck1"), **options)
    page = visit(crasp.explore(model, ["(()"]))
    assert row(" C_l, as a mean") == ["0.5", "0.67", "0.5"]
    heads = [re.findall(r"\d+", node) for node in model.circuit.nodes if node.startswith("a")]
    captions = page.locator("#attention figcaption").all_inner_texts()
    assert captions == [f"layer {layer}, head {head}" for layer, head in heads]
    assert page.locator("#circuit rect").count() == len(model.circuit.nodes)
    assert ("hidden direction" in page.inner_text("#model")) == dense
    assert "accept" in crasp.explore(model)

    model = crasp.compile(library.reverse(), alphabet=AWKWARD, **options)
    page = visit(crasp.explore(model, [AWKWARD[:3]]))
    assert row(" reverse") == AWKWARD[2::-1]
    page = visit(f"<!doctype html><meta charset=utf-8>{model._repr_html_()}")
    assert page.locator("svg rect").count() == len(model.circuit.nodes)
    assert page.locator("b, script").count() == 0


def test_labels_families_and_matches(visit):
    text = "alphabet a b c\nF_σ := #[j < i, c_{j-1} = c_i] Q_σ > 0 for σ in Σ\n"
    text += "OUTPUT(σ) := F_σ for σ in Σ"
    page = visit(crasp.explore(crasp.parse(text), ["abcaca"]))
    assert table(page)["OUTPUT"] == ["-", "-", "-", "b", "a", "b"]
    assert "label b" in page.inner_text("nav")
    page.hover(cell("F_c", 6))
    assert [column for row, column in marked(page) if row == "Q_c"] == [2, 5]
    assert page.inner_text("#source li.here").startswith("F_σ(i)")
    copy = crasp.load("unique_copy")
    page = visit(crasp.explore(copy, ["7 3 SEP 7"]))
    assert [x for x in table(page) if x.startswith("OUTPUT")] == [
        "OUTPUT(3)",
        "OUTPUT(7)",
        "OUTPUT(EOS)",
        "OUTPUT",
    ]
    page.hover(cell("OUTPUT", 4))
    assert marked(page) == [["OUTPUT(3)", 4], ["OUTPUT(7)", 4], ["OUTPUT(EOS)", 4]]
    assert "OUTPUT(σ) (the other 148)" in copy.trace("7 3 SEP 7")._repr_html_()
    for name in ("parity_cot", "majority_letter"):
        assert "There is no model" not in crasp.explore(crasp.load(name))
    assert "There is no model" not in crasp.explore(crasp.parse("#[j < i, c_j = c_i] true > 0"))
