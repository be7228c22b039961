"""Rewriting the papers' other spellings, a statement at a time, into the tokens of the grammar.

Words such as `for`, `all` and `exists` are keywords only where a name could not stand, so a program
may still define them.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from lark import Token

from crasp.base.alphabet import quote
from crasp.language.diagnostics import Diagnostic
from crasp.language.names import variables_in
from crasp.language.types import LOOKS_AHEAD, USE_RASP

MAX_BIG = 200  # operators such as ⋀ in one line
ENDS_OPERAND = {"NAME", "MARK", "NUMBER", "STRING", "TEST", "TRUE", "FALSE", "RPAR", "CONGRUENCE"}
STARTS_OPERAND = ENDS_OPERAND - {"MARK", "RPAR"} | {
    "LPAR", "LSQB", "NOT", "HASH", "BACK", "TEMPORAL", "BIG", "MIN", "MAX", "FUNCTION", "MATCH",
}  # fmt: skip

_QUANTIFIERS = {"exists": "∃", "forall": "∀"}
_FUNCTIONS = {"⋀": "all", "⋁": "any", "∑": "sum", "Σ": "sum", "min": "min", "max": "max"}
_WORDS = {"for", "∀", "match", "Q_", *_QUANTIFIERS, *_FUNCTIONS.values()}
_SPECIAL = {"BIG", "TEMPORAL", "CONGRUENCE", "IN"}
_PLAIN_RANGE = re.compile(r"# \[ [ij](?: [-+<=≤ij0-9]+)+ \]")
_BINDING = {"_QUESTION": 0, "_COLON": 0, "_IF": 0, "_ELSE": 0, "ARROW": 1, "OR": 2, "AND": 3}
_BINDING |= {"RELATION": 4, "EQUALS": 4, "PLUS": 5, "MINUS": 5, "TIMES": 6}
_FACTORS = {"HASH", "TEMPORAL", "NAME", "LPAR", "BIG", "MIN", "MAX"}
_DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


def made(kind: str, text: str, first: Token, last: Token | None = None) -> Token:
    """A token that stands where these do."""
    return Token(kind, text, first.start_pos, first.line, end_pos=(last or first).end_pos)


def starts_binders(tokens: Sequence[Token], index: int) -> bool:
    """Whether `for σ in`, `for all σ, τ ∈` or `∀σ ∈` starts here."""
    if tokens[index] not in ("for", "∀"):
        return False
    for offset, token in enumerate(tokens[index + 1 : index + 50]):
        if offset and token in ("in", "∈"):
            return True
        if token.type not in ("NAME", "COMMA") or not (offset or token.type == "NAME"):
            break
    return False


def rewritten(body: list[Token], spaced_products: bool) -> tuple[list[Token], bool]:
    """What follows `:=`, and whether it has a count of the temporal logic.

    With `spaced_products`, `2 C` is a product. Otherwise only `2C` is, as # may start a comment.
    """
    if _is_plain(body):
        return body, False
    tokens = list(_words(body, spaced_products))
    temporal = any(token.type == "TEMPORAL" for token in body)
    if any(token.type == "LSQB" for token in tokens):
        tokens, bracketed = _square_brackets(tokens)
        temporal |= bracketed
    big = [index for index, token in enumerate(tokens) if token.type == "BIG"]
    if len(big) > MAX_BIG:
        message = f"this line has over {MAX_BIG} big operators, which is the limit"
        raise Diagnostic(tokens[big[MAX_BIG]], message, "name some of its parts")
    for index in reversed(big):
        _big_operator(tokens, index)
    return _binders(tokens), temporal


def _is_plain(tokens: Sequence[Token]) -> bool:
    """Most lines have nothing to rewrite, and this is much quicker than trying."""
    kinds = [token.type for token in tokens]
    if not _SPECIAL.isdisjoint(kinds) or "[" in _PLAIN_RANGE.sub("", text := " ".join(tokens)):
        return False
    after_numbers = (following for kind, following in pairwise(kinds) if kind == "NUMBER")
    return _WORDS.isdisjoint(text.split()) and _FACTORS.isdisjoint(after_numbers)


def _words(tokens: list[Token], spaced_products: bool) -> Iterator[Token]:
    index, padded = 0, [*tokens, *[made("END", "", tokens[-1])] * 2]
    while index < len(tokens):
        token, following, after = padded[index : index + 3]
        kind = following.type
        if starts_binders(tokens, index) and index:
            yield made("FOR", "for", token)
        elif token in ("all", "any", "sum") and kind == "LPAR":
            yield token.update("FUNCTION")
        elif token in _QUANTIFIERS and kind in STARTS_OPERAND:
            yield made("HASH", _QUANTIFIERS[token], token)
        elif token.type == "TEMPORAL":
            if token[0] in "▷▹⇀":
                raise Diagnostic(token, LOOKS_AHEAD, USE_RASP)
            yield made("HASH", token[-1], token)
        elif token.type == "CONGRUENCE":
            yield from _congruence(token, following if kind == "MARK" else None)
            index += kind == "MARK"
        elif token == "Q_" and following in ("(", ")") and after.type in ("RSQB", "MARK"):
            yield made("TEST", quote(str(following)), token, following)
            index += 1
        elif token == "match" and kind == "LPAR" and (end := _closer(tokens, index + 1, "NAME")):
            yield made("MATCH", "".join(tokens[index : end + 1]), token, tokens[end])
            index = end
        else:
            yield token
            if (
                token.type == "NUMBER"
                and kind in _FACTORS
                and following not in ("for", "∀", "in", "∈")
            ):
                touches = token.end_pos == following.start_pos
                binds = kind == "LPAR" and starts_binders(padded, index + 2)
                if (spaced_products or touches or kind == "TEMPORAL") and not binds:
                    yield made("TIMES", "*", following)
        index += 1


def _congruence(token: Token, mark: Token | None) -> Iterator[Token]:
    """As `i % m = r`. Some papers put the modulus of MOD on top, which shows if r is 0."""
    first, second = re.findall("[0-9]+", token)
    if token[0] == "M":
        period, residue = (first, second) if token[3] == "_" else (second, first)
        period, residue = (residue, period) if period == "0" else (period, residue)
    else:
        period, residue = (first, second) if re.match(". *mod", token) else (second, first)
    position = "j" if "j" in (mark or token) else "i"
    if mark is not None and (token[0] != "M" or re.search("[0-9]", mark)):
        raise Diagnostic(mark, "a periodic predicate cannot have this mark", "remove it")
    sign = "!=" if re.search("[≢≠!]", token) else "="
    parts = {"NAME": position, "PERCENT": "%", "NUMBER": period, "RELATION": sign}
    for kind, text in (*parts.items(), ("NUMBER", residue)):
        yield made(kind, text, token, mark)


def _closer(tokens: Sequence[Token], start: int, unless: str = "") -> int | None:
    """The bracket that closes this one, `unless` a token of that type comes first."""
    depth = 0
    for index in range(start, len(tokens)):
        if tokens[index].type == unless:
            break
        if not (depth := depth + _depth(tokens[index])):
            return index
    return None


def _depth(token: Token) -> int:
    return 1 if token.type == "BACK" else _DEPTH.get(token, 0)


def _square_brackets(tokens: list[Token]) -> tuple[list[Token], bool]:
    """They hold a count's range, or else the temporal logic's counted formula, or any group."""
    done: list[Token] = []
    opened: list[int] = []
    temporal = False
    for index, token in enumerate(tokens):
        if token.type == "LSQB":
            opened.append(len(done))
        if token.type != "RSQB" or not opened:
            done.append(token)
            continue
        start = opened.pop()
        counts = start > 0 and done[start - 1].type == "HASH"
        has_body = index + 1 < len(tokens) and tokens[index + 1].type in STARTS_OPERAND
        if counts and (has_body or _is_range(done[start + 1 : start + 4])):
            done[start:] = _range([*done[start:], token], has_body)
        elif counts:
            # Both brackets keep their places, so that the stack of open ones stays right.
            sign, temporal = done[start - 1], True
            done[start - 1 : start + 1] = made("LPAR", "(", sign), sign, made("LPAR", "(", sign)
            done += [made("RPAR", ")", token)] * 2
        else:
            done[start] = made("LPAR", "(", done[start])
            done.append(made("RPAR", ")", token))
    return done, temporal


def _is_range(tokens: Sequence[Token]) -> bool:
    if not tokens or tokens[0].type == "MATCH":
        return True
    is_position = tokens[0] in ("i", "j") and "%" not in tokens[1:2]
    return is_position or bool(re.match(r"c_(\{?[ij]\b|$)", tokens[0]))


def _range(tokens: list[Token], has_body: bool) -> list[Token]:
    """Each match becomes one token, and ⊤ goes. A count of matches needs no body."""
    conditions: list[list[Token]] = [[]]
    for token in tokens[1:-1]:
        if token.type in ("COMMA", "SEMICOLON", "AND"):
            conditions.append([])
        else:
            conditions[-1].append(token)
    kept: list[Token] = []
    for parts in conditions:
        parts = parts[1:-1] if parts[:1] == ["("] and parts[-1:] == [")"] else parts
        if len(parts) > 1 and re.match(r"[a-z]_(\{|[ij]?$)", parts[0]):
            parts = [made("MATCH", "".join(parts), parts[0], parts[-1])]
        if [token.type for token in parts] != ["TRUE"]:
            kept += [made("COMMA", ",", parts[0] if parts else tokens[-1]), *parts]
    matches = any(token.type == "MATCH" for token in kept)
    body = [made("TRUE", "true", tokens[-1])] * (matches and not has_body)
    return [tokens[0], *kept[1:], tokens[-1], *body] if kept else []


def _big_operator(tokens: list[Token], index: int) -> None:
    """`⋀_{σ ∈ Σ} P` becomes `all(P for σ ∈ Σ)`, in place."""
    sign, function = tokens[index], _FUNCTIONS[tokens[index].rstrip("_")]
    end = _closer(tokens, index + 1) if tokens[index + 1 : index + 2] == ["{"] else None
    if end is None or end + 1 == len(tokens):
        hint = f"write {sign.rstrip('_')}_{{σ ∈ Σ}} and then the body"
        raise Diagnostic(sign, "expected a variable with its symbols, and a body", hint)
    binders = tokens[index + 2 : end]
    variables = set(re.findall(r"(\w+)(?=(?: , \w+)* (?:∈|in) )", " ".join(binders)))
    stop = _reach(tokens, end + 1, variables, _BINDING["AND" if sign[0] in "⋀⋁" else "PLUS"])
    last = tokens[stop - 1]
    tokens[index:stop] = [
        made("FUNCTION", function, sign),
        made("LPAR", "(", sign),
        *tokens[end + 1 : stop],
        made("FOR", "for", tokens[index + 1]),
        *binders,
        made("RPAR", ")", last),
    ]


def _reach(tokens: Sequence[Token], start: int, variables: set[str], binding: int) -> int:
    """The body takes in each use of its variables, and then all that binds more tightly."""
    operators: list[tuple[int, int]] = []  # outside brackets
    depth, last_use, before_group, is_bound, end = 0, start, start, True, len(tokens)
    for index in range(start, len(tokens)):
        token = tokens[index]
        before_group = before_group if depth else last_use
        if (depth := depth + _depth(token)) < 0 or (not depth and token.type in ("COMMA", "FOR")):
            end = index
            break
        if not depth and token.type in _BINDING and tokens[index - 1].type in ENDS_OPERAND:
            operators.append((index, _BINDING[token.type]))
            if not is_bound and _BINDING[token.type] <= 1:
                break
        elif token in variables and tokens[index + 1 : index + 2] in (["∈"], ["in"]):
            last_use, is_bound = (
                before_group if is_bound else last_use,
                False,
            )  # by another operator
        elif (
            is_bound
            and token.type == "NAME"
            and (token in variables or variables_in(token, variables))
        ):
            last_use = index
    loosest = min([binding, *(x for index, x in operators if index < last_use)])
    return next((k for k, x in operators if k > last_use and x <= loosest), end)


def _binders(tokens: list[Token]) -> list[Token]:
    """Find the functions that take a `for`, and make the keywords after it plain words."""
    done: list[Token] = []
    opened: list[int] = []
    inside = closes = False
    for token in tokens:
        if token.type == "FOR" and done and not inside:
            inside, closes = True, done[-1] == "("  # as in (for σ ∈ Σ)
            if closes:
                opened.pop()
            if closes or done[-1] == ",":
                done.pop()
            if opened and opened[-1] and done[opened[-1] - 1] in _FUNCTIONS.values():
                done[opened[-1] - 1] = done[opened[-1] - 1].update("FUNCTION")
        elif token.type in ("LPAR", "BACK"):
            opened.append(len(done))
        elif token.type == "RPAR":
            inside, skipped, closes = False, closes, False
            if skipped:
                continue
            del opened[-1:]
        elif inside and token.isidentifier() and token.type not in ("AND", "FOR"):
            token = token.update("NAME")
        done.append(token)
    return done
