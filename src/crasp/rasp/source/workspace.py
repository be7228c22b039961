"""The definitions of an interactive session, in which RASP statements can use C-RASP's."""

from __future__ import annotations

import re

from crasp.base.errors import ProgramError
from crasp.base.outputs import Value
from crasp.language.listing import Listing
from crasp.language.parser import Draft
from crasp.language.printer import format_listing
from crasp.rasp.c_rasp import Translator
from crasp.rasp.evaluation import Example
from crasp.rasp.expressions import SOp
from crasp.rasp.plan import Fault
from crasp.rasp.source.loading import new_session
from crasp.rasp.source.reader import Reader, Unfinished

_CRASP = re.compile(r'\s*(alphabet\s+[^=\s]|//|([^"#]|"[^"]*")*:=)')
_LABEL = "input"


class Workspace:
    """An entry that fails changes nothing."""

    def __init__(self) -> None:
        self.session = new_session()
        self.variables: dict[str, Value] = {}
        self.listing = Listing((), None)
        self._draft: Draft | None = None
        self._translator, self._example = Translator(), Example("")

    @property
    def source(self) -> str:
        """The C-RASP program so far."""
        return format_listing(self.listing)

    def enter(self, entry: str) -> dict[str, Value]:
        """The values that an entry gives. Raises `Unfinished` if it needs another line."""
        self.session.steps = 0
        if _CRASP.match(entry):
            return self._define(entry)
        try:
            return self.run(entry)
        except Unfinished:  # The last semicolon may be left out.
            try:
                Reader(entry + "\n;", _LABEL, self.session).check()
            except ProgramError:
                raise Unfinished from None
            return self.run(entry + "\n;")

    def run(self, statements: str) -> dict[str, Value]:
        variables = dict(self.variables)
        results = list(Reader(statements, _LABEL, self.session).run(variables))
        self.variables = variables
        return {name or "out": value for name, value in results}

    def value(self, sequence: SOp) -> list[Value]:
        """On the example. What earlier entries computed on it is not computed again."""
        if self._example.tokens != self.session.example:
            self._example = Example(self.session.example)
        try:
            return self._example.output(sequence.node)
        except Fault:
            return sequence.answer(self.session.example)  # This names the step.

    def adopt(self, listing: Listing) -> dict[str, SOp]:
        """Take this as the C-RASP program, and give its definitions."""
        translator = Translator()
        definitions = translator.sequences(listing.definitions)
        for name in self.listing.types:
            self.variables.pop(name, None)
        self.listing, self.variables = listing, self.variables | definitions
        self._translator, self._draft = translator, None
        return definitions

    def _define(self, entry: str) -> dict[str, SOp]:
        draft, self._draft = self._draft, None  # An interruption may leave it half extended.
        if draft and (added := draft.extend(entry)):
            definitions = self._translator.sequences(added)
            self.listing, self._draft = draft.listing, draft
            self.variables |= definitions
            return definitions
        return self._rewrite(entry)

    def _rewrite(self, entry: str) -> dict[str, SOp]:
        """A name that is defined again keeps its place, so that later lines follow the change."""
        lines, before = (
            format_listing(self.listing, comments=False).strip().splitlines(),
            self.listing.types,
        )
        heads = ["#cstar"] * self.listing.objects + ["alphabet"] * bool(self.listing.declared)
        heads += [
            x.name if x.line is None or x.line.is_label else x.line.head
            for x, *_ in self.listing.lines
        ]
        (head, *_) = re.findall(r'^\s*((?:[^\s(:"]|"[^"]*")*)', entry)
        place = heads.index(head) if head in heads else len(lines)
        lines[place : place + 1] = [entry]
        draft = Draft("\n".join(lines), _LABEL)
        definitions, self._draft = self.adopt(draft.listing), draft
        own = {x.name for x in self.listing.definitions if head in (x.name, x.line and x.line.head)}
        return {name: x for name, x in definitions.items() if name not in before or name in own}
