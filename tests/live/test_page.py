"""The live page in headless Chromium, against the real command."""

import zipfile

import pytest
from playwright.sync_api import expect

import crasp

from support.browser import cell, chromium, live, marked, positions, table, watched_page

DYCK = crasp.load("dyck1")
LATEX = r"""\begin{align*}
  C_a(i) &:= \#[j \leq i]\; Q_a(j) \\
  Y(i) &:= C_a(i) \geq 2
\end{align*}"""

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def tab(missing):
    problems = []
    with live() as (_, address), chromium(missing) as browser:
        yield watched_page(browser, problems, address), address, problems


@pytest.fixture
def page(tab):
    page, address, problems = tab
    problems.clear()
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto("about:blank")
    page.goto(address)
    yield settled(page)
    assert not problems


def settled(page):
    """Once the answer to the latest change is shown, with its model."""
    page.wait_for_function(
        """() => $('main').ariaBusy == 'false'
            && (document.body.matches('.stale') || scene.model.note != 'Compiling…')"""
    )
    return page


def enter(page, **fields):
    for name, text in fields.items():
        page.fill(f"#{name}", text)
    return settled(page)


def test_typing_changes_the_trace_the_verdict_and_the_model(page):
    page.fill("#input", "")
    page.type("#input", "(()")
    cells = DYCK.trace("(()").cells()
    assert {name: row[1:] for name, row in table(settled(page)).items() if name in cells} == cells
    assert page.inner_text("#outcome").startswith("reject")
    page.focus("#text")
    page.keyboard.press("Control+End")
    page.keyboard.type("Open := not D and M")  # It has letters that are keys outside the editor.
    assert table(settled(page))["Open"] == table(page, "activations")["answer"] == list("FTTT")
    assert page.inner_text("#outcome") == "accept Open is T at the last position, 3."
    cell(page, "Open", 1).hover()
    assert page.text_content("#backdrop li.here") == "Open := not D and M"
    page.select_option("#target", "llama")
    assert settled(page).inner_text("#about").startswith("Llama")
    assert page.locator("#circuit rect").count() > 3
    assert "exact to 100 symbols" in enter(page, length="100").inner_text("#about")
    assert "is a number, not x" in enter(page, length="x").inner_text("#about")


def test_an_error_shows_at_its_place_and_the_last_result_stays(page):
    good = table(enter(page, input="(())"))
    for text, line, fault, message in (
        ('// 𝛴\nC := #"𝛴" + Cc\nY := C > 0', 1, "Cc", "program:2:13:"),
        (LATEX.replace("C_a(i) \\geq", "C_b(i) \\geq"), 2, "C_b", "program:3:"),
        ("x = indices;\ny = x + tokenz;", 1, "tokenz", "did you mean tokens?"),
        ('load "dyck1";\nx = tokens;', 0, 'load "dyck1";', "cannot load a file"),
    ):
        assert message in enter(page, text=text).inner_text("#error")
        assert page.text_content(f"#backdrop li[data-line='{line}'] mark").startswith(fault)
        assert table(page) == good
    assert not enter(page, text=DYCK.source, input="(x").is_visible("#error")
    assert "position 2" in page.inner_text("#word-error")
    assert table(page) == good
    assert enter(page, input="(").locator(".error:visible, mark").count() == 0


def test_both_languages_latex_and_the_menu(page):
    enter(page, text=LATEX)
    assert set(page.input_value("#input")) == {"a"}
    cell(page, "Y", 2).hover()
    assert page.text_content("#backdrop li.here").startswith("  Y(i)")
    assert "Y(i)   := C_a(i) >= 2" in page.text_content("#canonical pre")
    page.select_option("#menu", "addition")
    assert settled(page).input_value("#input") == "683+345"
    assert table(page)["addition"] == list("0001028")
    page.select_option("#name", "digit")
    assert list(table(settled(page)))[-1] == "digit"
    page.focus("#menu")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowDown")
    assert settled(page).inner_text("h1") == "dyck2"
    page.select_option("#menu", "reverse")
    page.check("#split")
    assert table(enter(page, input="<b> cat"))["reverse"] == ["cat", "<b>"]
    page.select_option("#menu", "multiplication_cot")
    settled(page).click("#finish")
    assert page.inner_text("#chain").endswith("=111111")
    page.evaluate("history.back()")  # What was typed is not lost to the menu.
    expect(page.locator("#text")).to_have_value(LATEX)


def test_proving(page):
    page.fill("#other", r"(\(\))*")
    page.keyboard.press("Enter")
    expect(page.locator("#report")).to_contain_text("refuted")
    assert table(settled(page))["input"] == ["", *"(())"]
    page.select_option("#against", "dyck1_generator")
    assert not page.is_visible("#report")
    page.select_option("#against", "program")
    page.fill("#other", "Y := Z")
    page.click("#prove")
    expect(page.locator("#report")).to_contain_text("the other program:1:6")
    page.select_option("#menu", "astar_bstar")
    page.select_option("#against", "anbn")
    page.click("#prove")
    expect(page.locator("#report")).to_contain_text("anbn rejects it")
    page.select_option("#against", "python")
    page.fill("#other", "a*b*")
    page.click("#prove")
    expect(page.locator("#report")).to_contain_text("proved")
    page.type("#text", " ")
    assert not settled(page).is_visible("#report")


@pytest.mark.parametrize(("width", "height"), [(390, 720), (911, 433)])
def test_the_address_keeps_a_long_word_on_a_small_screen(page, width, height):
    page.set_viewport_size({"width": width, "height": height})
    enter(page, text="// é & 100% #\n" + DYCK.source, input="(()" * 200, other="a+")
    page.select_option("#target", "llama")
    settled(page).fill("#goto", "250")
    page.keyboard.press("Enter")
    page.keyboard.press("ArrowRight")
    fields = "xs => xs.map(x => x.value)"

    def shown():
        values = page.eval_on_selector_all("#text, #input, #other, #target", fields)
        return values, page.inner_text("main"), page.inner_text("#status")

    before = shown()
    page.reload()
    settled(page)
    assert shown() == before
    assert marked(page, "cursor") == [["D", 251]]
    assert len(positions(page)) > width // 70
    assert page.eval_on_selector("#page", "x => x.scrollWidth <= x.clientWidth")
    # The highlights are in line with the text only if both wrap alike.
    assert page.eval_on_selector("#text", "x => Math.abs(x.scrollHeight - x.clientHeight) < 2")


def test_saving(page, cli, tmp_path):
    def saved(kind):
        with page.expect_download() as download:
            page.click(f"#save-{kind}")
        download.value.save_as(file := tmp_path / download.value.suggested_filename)
        return file

    text = "// mine\nalphabet a b\nY := #Q_a > 1\n"
    enter(page, text=text, input="aba")
    assert saved("source").read_text() == text
    html = saved("page").read_text()
    assert "crasp explore dyck1.crasp aba -o dyck1.html" in html
    cli("explore", "dyck1.crasp", "aba", "-o", "dyck1.html")  # It is one that crasp wrote.
    with zipfile.ZipFile(saved("checkpoint")) as archive:
        archive.extractall(tmp_path)
    assert cli("run", "dyck1-model", "aba", "ab") == "accept\taba\nreject\tab\n"
    enter(page, text="Y :=").click("#save-checkpoint")
    expect(page.locator("#word-error")).to_contain_text("Nothing was saved")


def test_a_huge_text_is_kept_out_and_a_long_one_is_taken(page):
    page.focus("#text")
    page.keyboard.insert_text("Y := true\n" * 100_000)
    assert "at most 100,000 characters" in page.inner_text("#error")
    assert page.input_value("#text") == DYCK.source
    enter(page, text="// a comment\n" * 300 + "Long := true")
    assert list(table(page))[-1] == "Long"


def test_an_edit_does_not_wait_for_a_program_that_runs_on(page):
    page.fill("#text", "def f(n) { return 1 if n == 0 else f(n-1) + f(n-1); }\nx = tokens * f(60);")
    page.wait_for_timeout(200)
    enter(page, text="x = indices + 1;", input="abc")
    assert table(page)["x"] == list("123")
    assert not page.is_visible("#error")
