"""What other tools' files need beyond the grammar. See docs/guides/other-tools.md."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from lark import Token

from crasp.base.alphabet import quote
from crasp.base.graphs import postorder
from crasp.base.text import shortened
from crasp.language import nodes as n
from crasp.language.diagnostics import Diagnostic
from crasp.language.names import fresh, plain_name
from crasp.language.positions import predecessor
from crasp.language.statements import Statement

VERDICT = "Out"


def imported(name: Token) -> n.Periodic | None:
    """The predicate that `#import name` defines. Ranges need no import, so they give None."""
    if name == "pos_even":
        return n.Periodic(2, 1)
    if predecessor(name) is None:
        hint = "there are pos_even, pred, predN and arityN; write others with i % m or a range"
        raise Diagnostic(name, f"cannot import {shortened(name)}", hint)
    return None


def unique_names(statements: list[Statement]) -> dict[int, str]:
    """A name of its own for each assignment, by the statement's id. The last keeps the name."""
    totals = Counter(statement.name for statement in statements)
    taken = {name for name in totals if name is not None}
    seen = Counter[str]()
    names = {}
    for statement in statements:
        if (name := statement.name) is not None:
            seen[name] += 1
            if seen[name] < totals[name]:
                stem = name if name.isidentifier() and not name.startswith("Next") else "earlier"
                name = fresh(f"{stem}_{seen[name]}" if stem != "Q" else f"Q{seen[name]}", taken)
                taken.add(name)
            names[id(statement)] = name
    return names


def has_header(statements: list[Statement]) -> bool:
    """Whether this is an ALPHABET: file."""
    return any(statement.tokens[0].type == "_HEADER" for statement in statements)


def in_our_terms(statements: list[Statement]) -> list[Statement]:
    """An ALPHABET: file's statements, with bare symbols quoted and each after those it uses."""
    by_name = {statement.name: statement for statement in reversed(statements) if statement.name}
    listed = (token for s in statements if s.is_alphabet for token in s.tokens[1:])
    symbols = {token.value for token in listed if token.isidentifier()} - set(by_name)
    for statement in statements:
        first, *rest = statement.tokens
        statement.tokens = [first, *(new for token in rest for new in _quoted(token, symbols))]

    root = Statement()

    def used(statement: Statement) -> list[Statement]:
        if statement is root:
            return statements
        names = (plain_name(token.value) for token in statement.tokens[1:] if token.type == "NAME")
        return [by_name[name] for name in names if name in by_name]

    return list(postorder(root, used))[:-1]


def _quoted(token: Token, symbols: set[str]) -> Iterator[Token]:
    if token.type == "MARK" and (letter := token[1:-1].strip()) in symbols:
        for kind, text in (("LPAR", "("), ("STRING", quote(letter)), ("RPAR", ")")):
            yield Token.new_borrow_pos(kind, text, token)
    elif token in symbols:
        yield Token.new_borrow_pos("STRING", quote(token), token)
    else:
        yield token


def with_verdict_last(definitions: list[n.Definition], written: list[str]) -> list[n.Definition]:
    """End with `Out` or, if there is none, with the Boolean that was written last."""
    by_name = {definition.name: definition for definition in definitions}
    booleans = [name for name in written if by_name[name].boolean]
    verdict = by_name[VERDICT if VERDICT in by_name else (booleans or written)[-1]]
    nodes = n.walk_all(definitions)
    if verdict.boolean and any(isinstance(x, n.Name) and x.name == verdict.name for x in nodes):
        return [*definitions, n.Definition(fresh(VERDICT, by_name), n.Name(verdict.name), True)]
    return [*(definition for definition in definitions if definition is not verdict), verdict]
