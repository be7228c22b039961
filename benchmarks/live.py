"""Time the live explorer in Chromium, from an edit until the frame that shows its result.

    python benchmarks/live.py

An edit of the program adds a line, with a new number each time, so it is read and compiled anew.
An edit of the word rotates it. Each cell has the median in milliseconds, and then the worst.
"""

import statistics
import sys
from pathlib import Path

from timing import row, table

import crasp

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support.browser import chromium, live

EDITS = 20
# It gives the milliseconds until the trace is drawn, and until the model is.
EDIT = """async ([id, value]) => {
    await new Promise((done) => setTimeout(done, 150));  // about the pace of typing
    const field = document.getElementById(id), start = performance.now();
    async function drawn(isDone) {
        while (!isDone()) await new Promise((done) => setTimeout(done, 1));
        const whole = Boolean(scene.model.words);
        await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
        return [performance.now() - start, whole];
    }
    field.value = value;
    field.dispatchEvent(new Event("input"));
    const [trace, whole] = await drawn(() => $("main").ariaBusy == "false");
    return [trace, whole ? trace : (await drawn(() => scene.model.words))[0]];
}"""
CASES = [
    *((name, "olmo2", None) for name in ("dyck1", "anbncn", "astar_bstar_astar", "hello")),
    *((name, "llama", None) for name in ("dyck1", "anbncn")),
    ("dyck1", "olmo2", "()" * 200),
    ("dyck1", "olmo2", "()" * 5000),
    *((name, "olmo2", None) for name in ("parity_cot", "sort", "addition", "unique_copy")),
]


def added(name, text, number):
    if name in crasp.rasp.library.PROGRAMS:
        last = crasp.rasp.parse(text).sequences[-1]
        return f"Z = {last} if indices < {number} else {last};"
    program = crasp.load(name)
    return f"Z := #true != {number}" + f" and {program.names[-1]}" * (not program.output.labels)


def main():
    table("program", "target", "symbols", "the program: trace", "model", "the word: both")
    with live() as (_, address), chromium(sys.exit) as browser:
        page = browser.new_page(viewport={"width": 1400, "height": 800})
        page.goto(address)
        for name, target, word in CASES:
            page.select_option("#menu", name)
            page.select_option("#target", target)
            page.wait_for_function("() => $('main').ariaBusy == 'false' && scene.model.words")
            text, word = page.input_value("#text"), word or page.input_value("#input")
            page.evaluate(EDIT, ["input", word])
            symbols = word.split() if " " in word else list(word)
            turns = [
                symbols[k % len(symbols) :] + symbols[: k % len(symbols)] for k in range(EDITS)
            ]
            texts = [
                page.evaluate(EDIT, ["text", text + added(name, text, k)])
                for k in range(1, EDITS + 1)
            ]
            joint = " " * (" " in word)
            words = [page.evaluate(EDIT, ["input", joint.join(turn)])[1] for turn in turns]
            times = (
                f"{statistics.median(x):,.0f} ({max(x):,.0f})"
                for x in (*zip(*texts, strict=True), words)
            )
            row(name, target, f"{len(symbols):,}", *times)


if __name__ == "__main__":
    main()
