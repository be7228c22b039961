"""Running the statements of a `.rasp` text, which builds sequences and selectors."""

from __future__ import annotations

import inspect
import math
import re
from collections import ChainMap
from collections.abc import Callable, Iterator, MutableMapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput, UnexpectedToken

from crasp.base.errors import CraspError, ProgramError, RaspError
from crasp.base.outputs import Value
from crasp.base.text import closest, counted, shortened
from crasp.language.diagnostics import Diagnostic, Source, Span
from crasp.language.types import MAX_DIGITS
from crasp.rasp.expressions import EXAMPLE, Selector, SOp, where
from crasp.rasp.forms import Named
from crasp.rasp.scalars import plain
from crasp.rasp.source import standard
from crasp.rasp.source.standard import FIXED, STANDARD, BareRelation, is_atom, kind, operand

MAX_STEPS = 3_000_000
_FORESEEN = 100_000  # steps, from which on a loop is refused as soon as it is seen to be too long

_SIGNATURES = {x: inspect.signature(x) for x in STANDARD.values() if isinstance(x, FunctionType)}

_EXPRESSIONS = (SOp, Selector)

Scope = ChainMap[str, Value]
ParseNode = Tree[Token] | Token


class Unfinished(ProgramError):
    """The text ends in the middle of a statement."""


@dataclass
class Session:
    """What the texts that load one another share. `load` gives the definitions of a named file."""

    load: Callable[[str, Reader], MutableMapping[str, Value]]
    example: Value = EXAMPLE
    steps: int = 0
    reading: list[str] = field(default_factory=list)
    loading: int | None = None  # the line of the first text whose `load` is being read


@cache
def _parser() -> Lark:
    grammar = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", start=["file", "example"], propagate_positions=True)


class Reader:
    def __init__(self, text: str, label: str, session: Session) -> None:
        self.text, self.label, self.session = text, label, session

    def run(self, variables: MutableMapping[str, Value]) -> Iterator[tuple[str | None, Value]]:
        """Yields each name that is set outside functions, and None for a bare expression."""
        scope: Scope = ChainMap(variables, STANDARD)
        for statement in self._parse(self.text, "file").children:
            try:
                yield from self._statement(statement, scope)
            except RecursionError:
                raise self._error(statement, "this is nested or recurses too deeply") from None

    def check(self) -> None:
        self._parse(self.text, "file")

    def _parse(self, text: str, start: str) -> Tree[Token]:
        try:
            return _parser().parse(text, start)
        except UnexpectedInput as error:
            at, expected = error.pos_in_stream or 0, getattr(error, "expected", ())
            if isinstance(error, UnexpectedToken) and error.token.type == "$END":
                at, found = error.token.end_pos or 0, "the text ends too early"
            elif isinstance(error, UnexpectedToken):
                found = f"{shortened(error.token)} is not expected here"
            else:
                found = "a string is never closed" if text[at] == '"' else f"{text[at]} is not RASP"
            hint = "a statement ends with ;" if "SEMICOLON" in expected else ""
            if "RETURN" in expected and text[at:].startswith("}"):
                hint = "a function ends with a return statement"
            fault = Diagnostic(Span(at, at + 1), found, hint)
            cause = Unfinished if found.endswith("early") else ProgramError
            raise Source(self.text).error([fault], self.label, cause) from None

    def _error(self, place: ParseNode, message: str, hint: str = "") -> ProgramError:
        meta: Any = place if isinstance(place, Token) else place.meta
        span = Span(meta.start_pos, meta.end_pos)
        return Source(self.text).error([Diagnostic(span, message, hint)], self.label)

    def _at(self, place: ParseNode, function: Callable[..., Value], *arguments: Value) -> Value:
        """Call a function on a user's values, and blame this place if they do not suit it."""
        try:
            result = function(*arguments)
        except ProgramError:
            raise
        except (CraspError, TypeError, ValueError, LookupError, ArithmeticError) as error:
            raise self._error(place, str(error)) from None
        self.session.steps += len(result) // 100 if isinstance(result, list | str) else 0
        return result

    def _statement(self, node: ParseNode, scope: Scope) -> Iterator[tuple[str | None, Value]]:
        if isinstance(node, Token):
            if node.type == "EXAMPLE":
                start = (node.start_pos or 0) + node.index("example") + len("example")
                # Blanks in front keep the offsets.
                text = " " * start + re.sub(r";\s*$", "", self.text[start : node.end_pos])
                example = self._value(self._parse(text, "example").children[0], scope)
                if not isinstance(example, str | list):
                    raise self._error(node, "an example is a string or a list")
                self.session.example = example
            return
        parts: list[Any] = node.children
        match str(node.data):
            case "assignment":
                yield from self._bind(parts[0], self._values(parts[1], scope), scope, named=True)
            case "shown":
                yield None, self._value(parts[0], scope)
            case "loading":
                loaded = self._at(node, self._load, parts[0])
                for name in (name for name in loaded if not name.startswith("_")):
                    scope[name] = loaded[name]
                    yield name, scope[name]
            case "function":
                self._check_name(parts[0])
                scope[str(parts[0])] = self._function(node, scope)
                yield str(parts[0]), scope[parts[0]]
            case "loop":
                for item in self._items(parts[1], scope):
                    self._bind(parts[0], item, scope)
                    for statement in parts[2].children:
                        yield from self._statement(statement, scope)

    def _load(self, name: Token) -> MutableMapping[str, Value]:
        session, outer = self.session, self.session.loading
        session.loading = outer or name.line
        try:
            return session.load(name[1:-1], self)
        finally:
            session.loading = outer

    def _function(self, node: Tree[Token], scope: Scope) -> Callable[..., Value]:
        parts: list[Any] = node.children
        name, names, body, results = parts
        parameters = [] if names is None else names.children

        def call(*arguments: Value) -> Value:
            if len(arguments) != len(parameters):
                wanted = counted(len(parameters), "argument")
                raise RaspError(f"{name} takes {wanted}, not {len(arguments)}")
            local = scope.new_child(dict(zip(map(str, parameters), arguments, strict=True)))
            for statement in body.children:
                for _ in self._statement(statement, local):
                    pass
            return self._values(results, local)

        return call

    def _check_name(self, name: Token) -> None:
        if name.value in FIXED:
            raise self._error(name, f"{name} cannot be set")

    def _bind(
        self, names: Tree[Token], value: Value, scope: Scope, named: bool = False
    ) -> list[tuple[str, Value]]:
        targets: list[Any] = names.children
        values: Any = [value] if len(targets) == 1 else value
        if not isinstance(values, (list, str)) or len(values) != len(targets):
            found = counted(len(values), "value") if isinstance(values, list) else kind(values)
            raise self._error(names, f"{len(targets)} names cannot be given {found}")
        own, shows, bound = scope.maps[0], named and len(scope.maps) == 2, []
        for token, each in zip(targets, values):  # noqa: B905 (they were just compared)
            self._check_name(token)
            own.pop(name := token.value, None)  # The latest definition comes last.
            if shows and isinstance(each, _EXPRESSIONS):
                each = type(each)(Named((each.node,), name, self.session.loading or token.line))
            own[name] = each
            bound.append((name, each))
        return bound

    def _items(self, node: ParseNode, scope: Scope) -> Iterator[Value]:
        if not isinstance(items := self._value(node, scope), list | dict):
            raise self._error(node, f"for goes over a list or a dictionary, not {kind(items)}")
        session, before = self.session, math.inf
        for done, item in enumerate(items, start=1):
            start = session.steps
            self._step(node)
            yield item
            # Two turns that took much the same show what the rest are going to take.
            turn, left = session.steps - start, len(items) - done
            steady = before <= turn <= 1.2 * before
            if steady and session.steps > _FORESEEN and before * left > MAX_STEPS:
                raise self._error(node, f"this loop would pass the limit of {MAX_STEPS:,} steps")
            before = turn

    def _values(self, node: Tree[Token], scope: Scope) -> Value:
        values = self._listed(node, scope)
        return values[0] if len(values) == 1 else values

    def _listed(self, node: Any, scope: Scope) -> list[Value]:
        return [self._value(child, scope) for child in (node.children if node else ())]

    def _step(self, node: ParseNode) -> None:
        self.session.steps += 1
        if self.session.steps > MAX_STEPS:
            raise self._error(node, f"reading the program passes the limit of {MAX_STEPS:,} steps")

    def _value(self, node: ParseNode, scope: Scope) -> Value:
        self._step(node)
        if isinstance(node, Token):
            return self._leaf(node, scope)
        parts: list[Any] = node.children
        match str(node.data):  # It may be a token, which compares slowly.
            case "conditional":
                return self._conditional(node, len(parts), scope)
            case "prefix":
                return self._at(node, standard.prefix, str(parts[0]), self._value(parts[1], scope))
            case "call":
                return self._call(node, scope)
            case "item":
                return self._at(node, standard.item, *(self._value(part, scope) for part in parts))
            case "list":
                return self._listed(parts[0], scope)
            case "dict":
                return dict(self._value(pair, scope) for pair in parts)
            case "pair":
                if not is_atom(key := self._value(parts[0], scope)):
                    raise self._error(parts[0], f"a key is a number or a string, not {kind(key)}")
                return key, self._value(parts[1], scope)
            case "list_for" | "dict_for":
                results, local = [], scope.new_child()
                for item in self._items(parts[2], scope):
                    self._bind(parts[1], item, local)
                    results.append(self._value(parts[0], local))
                return results if node.data == "list_for" else dict(results)
        value = self._value(parts[0], scope)
        for index in range(1, len(parts), 2):
            operator, other = parts[index], self._value(parts[index + 1], scope)
            value = self._at(operator, standard.binary, operator.value, value, other)
        return value

    def _leaf(self, token: Token, scope: Scope) -> Value:
        match token.type:
            case "NAME":
                for names in scope.maps:  # ChainMap's own search takes several times as long.
                    if token.value in names:
                        return names[token.value]
            case "STRING":
                return token[1:-1]
            case "RELATION":
                return BareRelation(token)
            case "NUMBER" if len(token) > MAX_DIGITS:
                raise self._error(token, f"a number may have at most {MAX_DIGITS:,} digits")
            case "NUMBER":
                return plain(Fraction(token)) if "." in token else int(token)
        if token not in scope and token != "draw":
            guess = closest(token, scope)
            hint = f"did you mean {shortened(guess)}?" if guess else ""
            raise self._error(token, f"{shortened(token)} is not defined", hint)
        return scope.get(token, self._draw)

    def _draw(self, value: Value, tokens: Value = None) -> Value:
        if not isinstance(value, SOp):
            raise RaspError(f"draw takes a sequence, not {kind(value)}")
        return Drawing(value, self.session.example if tokens is None else tokens)

    def _conditional(self, node: Tree[Token], end: int, scope: Scope) -> Value:
        """A constant condition reads only its branch, which is how recursion ends."""
        parts: list[Any] = node.children
        if end == 1:
            return self._value(parts[0], scope)
        condition = self._value(parts[end - 2], scope)
        if isinstance(condition, SOp):
            branches = self._conditional(node, end - 2, scope), self._value(parts[end - 1], scope)
            return where(condition, *(self._at(node, operand, branch) for branch in branches))
        if isinstance(condition, Selector):
            raise self._error(parts[end - 2], "a selector is not a condition; see has_focus")
        if condition:
            return self._conditional(node, end - 2, scope)
        return self._value(parts[end - 1], scope)

    def _call(self, node: Tree[Token], scope: Scope) -> Value:
        callee, given = node.children
        function = self._value(callee, scope)
        arguments = self._listed(given, scope)
        if not callable(function):
            raise self._error(callee, f"{kind(function)} cannot be called")
        if isinstance(function, SOp | Selector) and len(arguments) != 1:
            raise self._error(node, f"{kind(function)} takes one argument, the input")
        if isinstance(function, FunctionType) and function in _SIGNATURES:
            try:
                _SIGNATURES[function].bind(*arguments)
            except TypeError:
                wanted = ", ".join(_SIGNATURES[function].parameters)
                raise self._error(node, f"this function takes these arguments: {wanted}") from None
        return self._at(node, function, *arguments)


@dataclass(frozen=True)
class Drawing:
    """What `draw` gives. A file ignores it, and the prompt shows the trace."""

    sequence: SOp
    tokens: Value
