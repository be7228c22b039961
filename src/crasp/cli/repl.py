"""The prompt, which takes both languages and shows each new value on an example."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

import crasp
from crasp.base.files import path_text
from crasp.base.text import composed, shortened, visible
from crasp.cli.group import columns
from crasp.cli.sources import rasp_definitions
from crasp.display.tables import format_grid
from crasp.language.listing import Listing
from crasp.language.parser import parse_listing
from crasp.language.printer import format_listing
from crasp.loading import is_rasp
from crasp.rasp import Sel, Selector, SOp
from crasp.rasp.c_rasp import definitions_of
from crasp.rasp.scalars import text
from crasp.rasp.source.loading import new_session
from crasp.rasp.source.reader import Drawing, Reader, Unfinished
from crasp.rasp.source.standard import kind

HELP = """\
C := #Q_a        a C-RASP definition: a line with := or an alphabet line
x = indices + C  a RASP statement, which may use those definitions
:example WORD    the input that values are shown on
:load PROGRAM    a file or a bundled program, in either language
:trace [NAME]    every step of a sequence, or of the C-RASP program
:show            the C-RASP program so far
:quit            or Ctrl-D"""
_CRASP = re.compile(r'\s*(alphabet\s+[^=\s]|//|([^"#]|"[^"]*")*:=)')
_LABEL = "input"


class Repl:
    def __init__(self, files: Iterable[str]) -> None:
        self.session = new_session()
        self.variables: dict[str, Any] = {}
        self.listing = Listing((), None)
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
                self.session.steps = 0
                try:
                    self._enter(entry)
                except Unfinished:
                    pending = entry + "\n"
            except EOFError:
                if pending:
                    self._rasp(pending)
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
            print(format_listing(self.listing), end="")
        elif command == ":trace":
            self._trace(argument)
        elif command.startswith(":"):
            raise crasp.CraspError(f"{shortened(command)} is not a command; :help lists them")
        elif _CRASP.match(entry):
            self._crasp(entry)
        else:
            try:
                self._rasp(entry)
            except Unfinished:  # The last semicolon may be left out.
                try:
                    Reader(entry + "\n;", _LABEL, self.session).check()
                except crasp.ProgramError:
                    raise Unfinished from None
                self._rasp(entry + "\n;")

    def _load(self, source: str) -> None:
        if is_rasp(path_text(source)):
            names = rasp_definitions(source)
            self.variables |= names
        else:
            self._adopt(crasp.load(source).listing)
            names = self.listing.types  # type: ignore[assignment]
        print(f"loaded {shortened(', '.join(names), 400)}")

    def _crasp(self, entry: str) -> None:
        """A name that is defined again keeps its place, so that later lines follow the change."""
        lines = format_listing(self.listing, comments=False).strip().splitlines()
        heads = [*["alphabet"] * bool(self.listing.declared), *self.listing.types]
        head = re.match(r'\s*((?:[^\s(:"]|"[^"]*")*)', entry)
        place = heads.index(head[1]) if head and head[1] in heads else len(lines)
        lines[place : place + 1] = [entry]
        before = self.listing.types
        self._adopt(parse_listing("\n".join(lines), _LABEL, whole=False))
        new = [
            name for name in self.listing.types if name not in before or (head and name == head[1])
        ]
        self._show({name: self.variables[name] for name in new})

    def _adopt(self, listing: Listing) -> None:
        for name in self.listing.types:
            self.variables.pop(name, None)
        self.listing = listing
        if listing.definitions:
            self.variables |= definitions_of(crasp.Program(listing))

    def _trace(self, name: str) -> None:
        if name:
            sequence = crasp.rasp.Definitions(self.variables, "this session").output(name)
            print(sequence.trace(self.session.example))
        else:
            self._show({name: self.variables[name] for name in self.listing.types})

    def _rasp(self, entry: str) -> None:
        """An entry that fails changes nothing."""
        variables = dict(self.variables)
        results = list(Reader(entry, _LABEL, self.session).run(variables))
        self.variables = variables
        self._show({name or "out": value for name, value in results})

    def _show(self, values: dict[str, Any]) -> None:
        example, rows = self.session.example, []
        for name, value in values.items():
            if isinstance(value, SOp):
                rows.append((name, list(map(text, value(example)))))
            elif isinstance(value, Selector | Sel):
                print(value(example) if isinstance(value, Selector) else value)
            elif isinstance(value, Drawing):
                print(value.sequence.trace(value.tokens))
            else:
                print(f"{name} = {shortened(_described(value), 2000)}")
        if rows:
            print(format_grid("input", list(map(text, example)), rows, columns()))


def _described(value: Any, depth: int = 3) -> str:
    if callable(value) or not depth:
        return f"({kind(value)})"
    if isinstance(value, dict):
        pairs = (f"{text(key)}: {_described(item, depth - 1)}" for key, item in value.items())
        return "{" + ", ".join(islice(pairs, 100)) + "}"
    if isinstance(value, list | crasp.rasp.Seq):
        return (
            "["
            + ", ".join(_described(item, depth - 1) for item in value[:100])
            + ", …" * (len(value) > 100)
            + "]"
        )
    return visible(text(value))
