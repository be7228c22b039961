"""For each command, arguments with which it works in a new process, and what it then prints."""

from support import DATA

_NO_STEPS = "--steps 0 --count 5 --test-count 5"
STARTS = {
    "compile": ("dyck1 -o m --json", '"num_layers": 4'),
    "explore": ("dyck1 -o page.html", "Wrote page.html"),
    "generate": ("anbncn_generator --prefix ab -n 1", "abc\n"),
    "graft": (f"ten_lines --host {DATA / 'host'} -o m --max-length 9", "exact to 9 tokens"),
    "info": ("reverse", "RASP program"),
    "learn": (f"{DATA / 'examples.csv'}", ":= C_a(i) > C_b(i)"),
    "minimize": ("astar_bstar", "Proved minimal"),
    "list": ("--rasp", "The tokens backwards."),
    "prove": ("anbn --regex a*b* --subset", "proved\n"),
    "regex": ("a*b*", "Y(i)"),
    "repl": ("", "x = 3\n"),
    "run": ("sort cab", "a b c\tcab\n"),
    "sample": ("hello -n 1 --positive 1 --length 5", '"word": "hello"'),
    "show": ("majority --format latex", r"\begin{align*}"),
    "sweep": (f"majority -o s -j 1 {_NO_STEPS}", "did not learn"),
    "train": (f"majority -o m {_NO_STEPS}", "did not learn"),
    "evaluate": (f"{DATA / 'format-4-recogniser'} --test-count 5", "no word that was tried"),
    "trace": ("dyck1 ()", "\naccept\n"),
}
WITH_TORCH = {"graft": "transformers", "sweep": "train", "train": "train"}  # and their extras
