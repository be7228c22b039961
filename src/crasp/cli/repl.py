"""The prompt, which takes both languages and shows each new value on an example."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

import crasp
from crasp.base.files import path_text
from crasp.base.outputs import value_text
from crasp.base.progress import Task
from crasp.base.text import composed, shortened, visible
from crasp.cli.group import columns
from crasp.display.tables import format_grid
from crasp.loading import is_rasp, load_rasp
from crasp.rasp import Sel, Selector, SOp
from crasp.rasp.source.reader import Drawing, Unfinished
from crasp.rasp.source.standard import kind
from crasp.rasp.source.workspace import Workspace

HELP = """\
C := #Q_a        a C-RASP definition: a line with := or an alphabet line
x = indices + C  a RASP statement, which may use those definitions
:example WORD    the input that values are shown on
:load PROGRAM    a file or a bundled program, in either language
:trace [NAME]    every step of a sequence, or of the C-RASP program
:show            the C-RASP program so far
:quit            or Ctrl-D"""


class Repl:
    def __init__(self, files: Iterable[str]) -> None:
        self.workspace = Workspace()
        self.session = self.workspace.session
        for file in files:
            self._load(file)

    def interact(self) -> None:
        typed, pending = sys.stdin is not None and sys.stdin.isatty(), ""
        if typed:
            with suppress(ImportError):
                import readline  # noqa: F401 (it gives input() editing and history)
            print(f'The example is "{self.session.example}". Type :help for more.')
        while sys.stdin is not None:
            try:
                line = input(("... " if pending else ">>> ") * typed).removeprefix("\ufeff")
                if not pending and re.fullmatch(r"\s*:?(q|quit|exit)(\(\))?\s*", line):
                    return
                entry, pending = pending + composed(line), ""
                try:
                    self._enter(entry)
                except Unfinished:
                    pending = entry + "\n"
            except EOFError:
                if pending:
                    self._show(self.workspace.run(pending))
                return
            except KeyboardInterrupt:
                if not typed:
                    raise
                pending = ""
                print()
            except UnicodeDecodeError:
                raise crasp.CraspError("standard input is not UTF-8 text") from None
            except crasp.CraspError as error:
                sys.stdout.flush()
                print(f"error: {error}", file=sys.stderr)

    def _enter(self, entry: str) -> None:
        command, _, argument = entry.strip().partition(" ")
        argument = argument.strip()
        if command == ":help":
            print(HELP)
        elif command == ":example":
            self.session.example = argument
        elif command == ":load":
            self._load(argument)
        elif command == ":show":
            print(self.workspace.source, end="")
        elif command == ":trace" and argument:
            definitions = crasp.rasp.Definitions(self.workspace.variables, "this session")
            print(definitions.output(argument).trace(self.session.example))
        elif command == ":trace":
            self._show({x: self.workspace.variables[x] for x in self.workspace.listing.types})
        elif command.startswith(":"):
            raise crasp.CraspError(f"{shortened(command)} is not a command; :help lists them")
        else:
            with Task("reading"):
                values = self.workspace.enter(entry)
            self._show(values)

    def _load(self, source: str) -> None:
        names: Mapping[str, Any]
        if is_rasp(path_text(source)):
            self.workspace.variables |= (names := load_rasp(source))
        else:
            names = self.workspace.adopt(crasp.load(source).listing)
        print(f"loaded {shortened(', '.join(names), 400)}")

    def _show(self, values: dict[str, Any]) -> None:
        example, rows = self.session.example, []
        for name, value in values.items():
            if isinstance(value, SOp):
                with Task("running"):
                    rows.append((name, list(map(value_text, self.workspace.value(value)))))
            elif isinstance(value, Selector | Sel):
                print(value(example) if isinstance(value, Selector) else value)
            elif isinstance(value, Drawing):
                print(value.sequence.trace(value.tokens))
            else:
                print(f"{name} = {shortened(_described(value), 2000)}")
        if rows:
            print(format_grid("input", list(map(value_text, example)), rows, columns()))


def _described(value: Any, depth: int = 3) -> str:
    if callable(value) or not depth:
        return f"({kind(value)})"
    if isinstance(value, dict):
        pairs = (f"{value_text(key)}: {_described(item, depth - 1)}" for key, item in value.items())
        return "{" + ", ".join(islice(pairs, 100)) + "}"
    if isinstance(value, list | crasp.rasp.Seq):
        items = ", ".join(_described(item, depth - 1) for item in value[:100])
        return f"[{items}{', …' * (len(value) > 100)}]"
    return visible(value_text(value))
