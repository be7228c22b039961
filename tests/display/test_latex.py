"""The LaTeX compiles, and a trace fits the page."""

import shutil
import subprocess

import crasp
from crasp.rasp import aggregate, indices, library

SYMBOLS = ["<b>", "</script>", "%", "[red]", "\\input{x}", "$_^&#~", "{", "é", "Σ", "語", "--"]


def test_programs_and_traces_compile(tmp_path, missing):
    if not shutil.which("pdflatex"):
        missing("pdfLaTeX is not installed")
    builder = crasp.Builder(SYMBOLS)
    for number, symbol in enumerate(SYMBOLS):
        builder.define(f"C_ℓ{number}'", crasp.count(symbol, back=(1, 3)) * -2)
    builder.define("a_b_c", crasp.where(crasp.periodic(3), 1, crasp.minimum(2, 3)) != 0)
    programs = [builder.build(), *map(crasp.load, crasp.library.names())]
    mean = aggregate(library.so_far, indices).name("% [mean] _")
    traces = [crasp.load("dyck1").trace(word) for word in ("", "(" * 150 + ")" * 150)]
    awkward = [programs[0].trace(SYMBOLS), library.reverse().trace(SYMBOLS), mean.trace("a b")]

    def log(parts):
        body = "\n\n".join(parts)
        text = r"\documentclass{article}\usepackage{amsmath}\begin{document}" + body
        text += r"\end{document}"
        (tmp_path / "paper.tex").write_text(text, encoding="utf-8")
        command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "paper.tex"]
        done = subprocess.run(command, cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True)
        assert done.returncode == 0, done.stdout[-2000:]
        return done.stdout

    assert b"Overfull \\hbox" not in log(trace.format("latex") for trace in traces)
    log([*(program.to_latex() for program in programs), *(x.format("latex") for x in awkward)])
