"""The explorer and the notebook drawings, in headless Chromium."""

import itertools
import re
import shlex

import numpy as np
import pytest
import torch

import crasp
from crasp.rasp import indices, key, library, query, tokens

from support.browser import cell, chromium, marked, positions, table, watched_page
from support.command import command
from support.stock import Stock

AWKWARD = ["<b>", "</script>", "%", "[red]", "&amp;", "<!--", '"onclick=alert(1)']
DYCK = crasp.load("dyck1")


@pytest.fixture(scope="module")
def browser(missing):
    with chromium(missing) as browser:
        yield browser


@pytest.fixture(scope="module")
def tab(browser):
    problems = []
    return watched_page(browser, problems, "file:"), problems


@pytest.fixture
def visit(tab, tmp_path):
    """Opens HTML from a file, in place of the last. It must make no request and raise no error."""
    (page, problems), numbers = tab, itertools.count()

    def visit(html, size=(1280, 720), scheme="light"):
        file = tmp_path / f"page-{next(numbers)}.html"
        file.write_text(html, encoding="utf-8")
        page.set_viewport_size({"width": size[0], "height": size[1]})
        page.emulate_media(color_scheme=scheme)
        page.goto(file.as_uri())
        return page

    problems.clear()
    yield visit
    assert not problems


def press(page, *keys):
    for name in keys:
        page.keyboard.press(name)


def status(page):
    return page.inner_text("#status")


def activation(page, ending):
    return next(v for k, v in table(page, "activations").items() if k.endswith(ending))


def test_the_page_shows_pythons_numbers_for_each_word(visit):
    page = visit(crasp.explore(DYCK, ["(()", "()", ""]))
    assert page.locator("nav .verdict").all_inner_texts() == ["reject", "accept", "accept"]
    for number, word in enumerate(["(()", "()", ""]):
        page.locator("nav button").nth(number).click()
        cells, shown = DYCK.trace(word).cells(), table(page)
        assert {name: shown[name][1:] for name in cells} == cells
        assert activation(page, " C_l") == shown["C_l"]
        assert activation(page, "answer") == shown["D"]
    assert page.locator("#attention figure").count() == 3


def test_position_0_and_the_reason_for_a_verdict(visit):
    page = visit(crasp.explore(crasp.parse("C := 3 - 2 * #Q_a\nY := C > 3 or Q_b"), [""]))
    assert [table(page)[x] for x in ("", "Q_a", "C", "Y")] == [["0"], ["F"], ["3"], ["F"]]
    assert page.inner_text("#outcome") == "reject Y is F at position 0, as the word is empty."
    page = visit(crasp.explore(crasp.load("dyck1_generator"), [")(", "())", "((", "()"]))
    for marks, reason in (
        ([["input", 1], ['Next_")"', 0]], '")" is forbidden at 1, as Next_")" is F at 0'),
        ([["input", 3], ['Next_")"', 2]], '")" is forbidden at 3'),
        ([["Next_EOS", 2]], "It cannot end here"),
        ([], "accept Each symbol is allowed"),
    ):
        assert marked(page, "fault") == marks
        assert reason in page.inner_text("#outcome")
        press(page, "]")
    page = visit(crasp.explore(library.reverse(), [""]))
    assert "no positions" in page.inner_text("#outcome")


def test_pointing_lights_up_what_is_counted_the_line_the_dimension_and_the_head(visit):
    text = "C := #[i - 3 <= j <= i - 1] Q_a\nY := C > #[j < i] (not Q_a and C > 1)"
    page = visit(crasp.explore(crasp.parse(text), ["babaabb"]))
    cell(page, "C", 5).hover()
    assert marked(page) == [["Q_a", 2], ["Q_a", 4]]
    assert page.inner_text("li.here").startswith("C(i)")
    assert page.inner_text("#activations tr.here th").endswith(" C")
    assert status(page).startswith("C is 2 at 5 · from Q_a at 2, 4 · line 1 · the model has 2")
    assert 0 < page.locator("figure.own").count() < page.locator("figure").count()
    cell(page, "Y", 7).hover()
    assert marked(page) == [["Q_a", 6], ["C", 6], ["C", 7]]


def test_stepping_hides_the_rest_everywhere(visit):
    page = visit(crasp.explore(DYCK, ["())", "(("], target="llama"))
    page.click("#next")
    press(page, "PageDown", "ArrowRight", "n", "PageDown", "PageUp")
    assert page.inner_text("#count") == "3 of 9 rows"
    assert page.inner_text("li.step").startswith("C_l(i)")
    assert table(page)["C_l"] == list("0111")
    assert table(page)["…"] == [""] * 4
    shown = page.inner_text("#run") + page.inner_text("#activations") + page.inner_text("nav")
    assert not re.search("reject|accept|C_r|answer|D is", shown)
    assert activation(page, " C_l, as a mean") == ["0", "0.5", "0.33", "0.25"]
    assert page.locator("li.later").count() == 6
    assert page.locator("figure:visible").count() == 1
    assert not page.is_visible("#circuit")
    assert not marked(page, "fault")
    page.locator("#trace tr.later td").last.hover()
    assert status(page).startswith("Point at")
    press(page, *["PageDown"] * 7)
    assert page.inner_text("#outcome").startswith("reject")
    assert page.is_visible("#circuit")
    press(page, "PageUp")
    assert page.inner_text("#count") == "8 of 9 rows"
    press(page, "a")
    assert page.locator("tr.later, li.later").count() == 0


def test_the_keys_go_on_from_the_cell_that_was_clicked(visit):
    page = visit(crasp.explore(DYCK, ["()", "(" * 200]))
    press(page, "]")
    while page.evaluate("document.activeElement.id") != "trace":
        press(page, "Tab")
    press(page, "ArrowDown", "ArrowDown", "ArrowRight")
    assert status(page).startswith("C_l is 2 at 2")
    cell(page, "C_r", 5).click()  # The mouse stays there.
    press(page, "ArrowRight", "ArrowUp")
    assert status(page).startswith("C_l is 6 at 6")
    press(page, "End", "ArrowLeft")
    page.wait_for_timeout(150)  # The browser then looks at what is under the mouse.
    assert marked(page, "here") == marked(page, "cursor") == [["C_l", 199]]


def test_a_long_word_takes_the_screens_width_and_any_position_is_one_action_away(visit):
    page = visit(crasp.explore(crasp.load("majority"), ["ab" * 10_000 + "a"]))

    def in_view():
        shown, box = positions(page), page.locator("#trace table").bounding_box()
        assert page.inner_text("#range") == f"{shown[0]} to {shown[-1]} of 20001"
        assert 1130 < box["width"] < box["x"] + box["width"] < 1280
        assert table(page)["C_a"] == [str((k + 1) // 2) for k in shown]
        return shown

    first = in_view()
    page.click("#later")
    assert in_view()[0] == first[-1] + 1
    page.click("#earlier")
    assert in_view() == first
    page.fill("#goto", "250")
    press(page, "Enter")
    assert 250 in in_view()[5:-5]
    page.click("#end")
    assert in_view()[-1] == 20_001
    page.locator("#slider").fill("9000")
    assert in_view()[0] == 9000
    page.hover("#trace")
    page.mouse.wheel(240, 0)
    page.wait_for_function("() => view.from > 9000")
    assert page.locator("td").count() < 2000


def test_what_is_out_of_view_is_pointed_to(visit):
    page = visit(crasp.explore(library.reverse(), ["ab" * 100 + "c"]), size=(900, 500))
    cell(page, "reverse", 0).click()
    assert page.get_attribute("#trace .input > :last-child", "data-after") == "1▸"
    page.click("#status >> text=the input at 200")
    assert marked(page) == [["input", 200]]
    page.click("#start")
    page.click("#status >> text=the model has")
    box = page.locator("#activations tr.here").first.bounding_box()
    assert 0 < box["y"] < page.locator("footer").bounding_box()["y"]

    page = visit(crasp.explore(DYCK, ["(()" * 100]))
    page.click("#end")
    cell(page, "C_r", 300).hover()
    hidden = sum(k % 3 == 0 for k in range(1, positions(page)[0]))
    assert page.get_attribute("#trace [data-before]", "data-before") == f"◂{hidden}"
    assert marked(page, "here", "activations")[0][1] == 300


@pytest.mark.parametrize("target", ["olmo2", "llama"])
def test_a_rasp_value_has_its_own_selector_head_and_activations(visit, target):
    page = visit(crasp.explore(library.sort(), ["cabd"], target=target))
    owners = []
    for name in ("place", "sort"):
        cell(page, name, 1).hover()
        assert page.inner_text("#selectors .own figcaption").startswith(name)
        assert page.locator("tr.here:not(.own *, .grid *)").count() == 0
        owners.append(set(page.locator("#attention .own figcaption").all_inner_texts()))
    assert all(owners)
    assert not owners[0] & owners[1]
    assert marked(page) == [["input", 2], ["place", 2]]
    assert page.inner_text("li.here").startswith("sort =")
    assert page.inner_text("#selectors .own tr.here th") == "1a"
    assert page.locator("#selectors .own [scope=col] small").all_inner_texts() == list("0123")
    assert f"the model has {'b' if target == 'llama' else 1}: dimension" in status(page)
    assert target == "llama" or status(page).endswith(
        "where 0 is a, 1 is b, 2 is c, 3 is d, 4 is 0"
    )

    mean = library.so_far.reduce("mean", tokens == "a", 0).name("mean")
    page = visit(crasp.explore(mean, ["aab" * 10], target=target))
    cell(page, "mean", 2).hover()
    assert table(page, "activations")["mean"][:3] == ["1", "1", "2/3"]
    assert target == "llama" or re.search(r"has 2 and 3: dimension \d+ ÷ dimension", status(page))
    assert page.locator("#selectors .own .keys small").all_inner_texts() == ["0", "14", "29"]


def test_rows_have_the_lines_that_made_them(visit, cli, tmp_path):
    (tmp_path / "other.rasp").write_text("\n\n\n\n\n\nfar = indices * 7;\n")
    (tmp_path / "p.rasp").write_text(
        '# x = 0;\nx = indices + 1; y = x * 2;\nload "other";\nx =\n  x + y + far;\nz = x + 1;\n'
        'x = 5;\nset example "abc"\n'
    )
    cli("explore", "p.rasp", "-o", "p.html")
    page, lines = visit((tmp_path / "p.html").read_text()), {}
    assert table(page)["input"] == list("abc")
    for name in page.locator("#trace tbody th").all_inner_texts():
        cell(page, name, 0).hover()
        lines[name] = int(page.get_attribute("li.here", "data-line")) + 1
    assert lines == {"x": 2, "y": 2, "far": 3, "x (4)": 4, "z": 6}


def test_a_refusal_stands_in_place_of_the_model(visit):
    page = visit(crasp.explore(library.reverse(), ["a\0b"]))
    assert "There is no model" in page.inner_text("#model")
    page = visit(crasp.explore(library.reverse(), ["abc"], max_length=2))
    assert "cannot read this word" in page.inner_text("#model")
    assert table(page)["reverse"] == list("cba")


@pytest.mark.parametrize(("size", "scheme"), [((390, 720), "light"), ((911, 433), "dark")])
def test_a_small_screen_themes_and_reloading(visit, size, scheme):
    html = crasp.explore(crasp.load("anbncn"), ["abc", "aabbcc" * 20])
    page = visit(html, size, scheme)
    white = "getComputedStyle(document.body).backgroundColor == 'rgb(255, 255, 255)'"
    assert page.evaluate(white) == (scheme == "light")
    press(page, "t", "]", "p")
    page.focus("#trace")
    press(page, "End", *["ArrowDown"] * 20)
    before = page.inner_text("main"), status(page)
    page.reload()
    assert (page.inner_text("main"), status(page)) == before
    assert page.evaluate(white) == (scheme == "dark")
    assert positions(page)[-1] == 120
    page.focus("#trace")
    press(page, "ArrowLeft")
    cursor, footer = (page.locator(x).bounding_box() for x in ("#cursor", "footer"))
    assert 0 <= cursor["y"] <= footer["y"] - cursor["height"] + 1
    assert cursor["x"] + cursor["width"] < size[0]
    assert page.eval_on_selector("#page", "x => x.scrollWidth <= x.clientWidth")


def test_the_page_says_how_to_make_it_and_its_model_again(visit, cli, tmp_path):
    (tmp_path / "private").mkdir()
    (tmp_path / "private/my p.rasp").write_text("x = sort(tokens, tokens);\ny = indices;")
    words = ["--", "-b a", "it's"]
    cli("explore", "private/my p.rasp", "--name", "x", "--split", "-o", "private/p.html", *words)
    html = (tmp_path / "private/p.html").read_text()
    assert "private" not in html
    page = visit(html)
    (tmp_path / "private/my p.rasp").rename(tmp_path / "my p.rasp")
    cli(*shlex.split(page.inner_text("#remake pre"))[1:])
    assert (tmp_path / "p.html").read_text() == html
    for target in ("olmo2", "llama"):
        page = visit(crasp.explore(DYCK, ["()"], target=target))
        flags = shlex.split(page.inner_text("#about code"))[2:]
        cli("compile", "dyck1", *flags, "-o", target)
        size = f"and {crasp.load_model(target).num_parameters:,} parameters"
        assert size in page.inner_text("#about")


def test_a_chain_of_thought_grows(visit):
    program = crasp.load("parity_cot")
    page, whole = visit(crasp.explore(program)), [*"1101", *program.complete("1 1 0 1")]
    for length in range(4, 7):
        assert table(page)["input"][1:] == table(page, "activations")["input"][1:] == whole[:length]
        assert page.inner_text("#outcome").strip() == f"label {whole[length]}"
        assert page.locator("figure").first.locator("tr:visible").count() == length + 2
        page.click("#grow") if length == 4 else press(page, "+")
    page.click("#finish")
    assert page.inner_text("#chain") == " ".join(whole)
    assert table(page)["OUTPUT"][4:] == activation(page, "answer")[4:] == [*whole[4:], "EOS"]
    assert page.inner_text("#grown") == f"{len(whole) - 4} appended. It ends with EOS."
    press(page, "-")
    assert table(page)["input"][1:] == whole[:-1]
    endless = crasp.parse("alphabet a\nOUTPUT(a) := true\nOUTPUT(EOS) := false")
    assert "It goes on past these 500 labels." in crasp.explore(endless, ["a"])


def test_symbols_stay_text(visit):
    builder = crasp.Builder(AWKWARD, "</style><b>")
    builder.define("Y", sum(crasp.count(symbol) for symbol in AWKWARD) > 1, "<b>")
    program = builder.build()
    sequence = library.shift(default="<b>").name("</template><b>")
    for subject in (program, sequence, crasp.compile(program)):
        page = visit(crasp.explore(subject, [AWKWARD], title="</title><b>", command="<b>"))
        assert table(page)["input"][-7:-1] == AWKWARD[:6]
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
        (["addition"], "683+345"),
        (["dyck2"], "([])[]"),
        (["sort", "ba"], "place"),
    ):
        cli("explore", *arguments, "-o", "page.html")
        assert text in (tmp_path / "page.html").read_text()
    for arguments, cause in (
        (["dyck1"], "either --live, or -o"),
        (["dyck1", "--live", "-o", "x.html"], "either --live, or -o"),
        (["-o", "x.html"], "needs a PROGRAM"),
        (["dyck1", "-o", "x.html", "--port", "0"], "are for --live"),
        (["dyck1", "()", "(", "--live"], "one word at a time"),
        (["dyck1", "--live", "--port", "70000"], "0 to 65535"),
        (["dyck", "--live"], "did you mean dyck1"),
    ):
        assert cause in cli("explore", *arguments, status=2)
    assert "position 2" in cli("explore", "dyck1", "(x", "-o", "page.html", status=2)
    assert "not an HTML file" in cli("explore", "dyck1", "-o", "p.rasp", status=2)
    assert "cannot write" in cli("explore", "dyck1", "-o", "p.rasp/page.html", status=2)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["p.rasp", "page.html"]
    with pytest.raises(crasp.CraspError, match="at most 200 words and 2,000,000 cells"):
        crasp.explore(crasp.load("dyck1"), ["()" * 100_000])


@pytest.mark.parametrize("dense", [False, True])
def test_a_llama_shows_means_categories_and_the_heads_of_its_circuit(visit, dense):
    options = {"target": "llama", "max_length": 4, "keep": True, "dense": dense}

    model = crasp.compile(crasp.load("dyck1"), **options)
    page = visit(crasp.explore(model, ["(()"]))
    assert activation(page, " C_l, as a mean") == ["0", "0.5", "0.67", "0.5"]
    heads = [re.findall(r"\d+", node) for node in model.circuit.nodes if node.startswith("a")]
    captions = page.locator("#attention figcaption").all_inner_texts()
    assert captions == [f"layer {layer}, head {head}" for layer, head in heads]
    assert page.locator("#circuit rect").count() == len(model.circuit.nodes)
    assert ("hidden direction" in page.inner_text("#model")) == dense
    assert "accept" in crasp.explore(model)

    model = crasp.compile(library.reverse(), alphabet=AWKWARD, **options)
    page = visit(crasp.explore(model, [AWKWARD[:3]]))
    assert activation(page, " reverse") == AWKWARD[2::-1]
    page = visit(f"<!doctype html><meta charset=utf-8>{model._repr_html_()}")
    assert page.locator("svg rect").count() == len(model.circuit.nodes)
    assert page.locator("b, script").count() == 0


def test_labels_families_and_matches(visit):
    text = "alphabet a b c\nF_σ := #[j < i, c_{j-1} = c_i] Q_σ > 0 for σ in Σ\n"
    text += "OUTPUT(σ) := F_σ for σ in Σ"
    page = visit(crasp.explore(crasp.parse(text), ["abcaca"]))
    assert table(page)["OUTPUT"] == ["-", "-", "-", "-", "b", "a", "b"]
    assert "label b" in page.inner_text("nav")
    cell(page, "F_c", 6).hover()
    assert [column for row, column in marked(page) if row == "Q_c"] == [5]
    assert page.inner_text("#source li.here").startswith("F_σ(i)")
    copy = crasp.load("unique_copy")
    page = visit(crasp.explore(copy, ["7 3 SEP 7"]))
    assert [x for x in table(page) if x.startswith("OUTPUT")] == [
        "OUTPUT(3)",
        "OUTPUT(7)",
        "OUTPUT(EOS)",
        "OUTPUT",
    ]
    cell(page, "OUTPUT", 4).hover()
    assert marked(page) == [["OUTPUT(3)", 4], ["OUTPUT(7)", 4], ["OUTPUT(EOS)", 4]]
    assert "OUTPUT(σ) (the other 148)" in copy.trace("7 3 SEP 7")._repr_html_()
    for name in ("parity_cot", "majority_letter"):
        assert "There is no model" not in crasp.explore(crasp.load(name))
    assert "There is no model" not in crasp.explore(crasp.parse("#[j < i, c_j = c_i] true > 0"))
