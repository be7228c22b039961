"""Dividing source text into statements, without a paper's line numbers and closing full stops."""

from __future__ import annotations

import re
from collections.abc import Sequence

from lark import Token

from crasp.base.deadline import check_time
from crasp.language.diagnostics import Diagnostic
from crasp.language.names import OUTPUT, plain_name, variables_in
from crasp.language.spellings import ENDS_OPERAND, STARTS_OPERAND, made, rewritten, starts_binders
from crasp.language.statements import Statement, lex
from crasp.language.types import MAX_NESTING, TOO_DEEP

MAX_TOKENS = 500_000
FORMULA = "Y"  # the name of a lone formula

_INFIX = {"ARROW", "OR", "AND", "EQUALS", "RELATION", "PLUS", "MINUS", "TIMES"}
_JOINING = _INFIX | {"_QUESTION", "_COLON", "_IF", "_ELSE", "DEFINE", "COMMA"}
_DEPTH = {"LPAR": 1, "BACK": 1, "LSQB": 1, "RPAR": -1, "RSQB": -1}
_HEADS = ("NAME", "LABEL")
_ATOMS = {"HASH", "TEMPORAL", "TEST", "STRING", "TRUE", "FALSE", "PERCENT", "CONGRUENCE", "BIG"}
_RANGE = re.compile(r"([^\W\d_]+(?: *, *[^\W\d_]+)*) *∈ *(?:\w+|\{[^{}]*\})(?: *∖ *\{[^{}]*\})?")


def split_statements(source: str, limited: bool, latex: bool) -> tuple[list[Statement], list[str]]:
    """The statements, and the comment lines after the last one."""
    statements, footer = _split(_tokens(source, MAX_TOKENS if limited else len(source)))
    for statement in statements:
        _trim(statement.tokens)
    statements = [statement for statement in statements if statement.tokens]
    while (
        latex
        and len(statements) > 1
        and re.fullmatch(r"Q_\S+( \(i\))?", " ".join(statements[0].tokens))
    ):
        statements[1].above[:0] = statements.pop(0).above  # A table may first list the tests.
    _name_a_lone_formula(statements)
    has_labels = any(statement.tokens[0].type == "LABEL" for statement in statements)
    for statement in statements:
        check_time()
        try:
            _respell(statement, latex, has_labels)
        except Diagnostic as fault:
            statement.fault = fault
    return statements, footer


def _split(tokens: list[Token]) -> tuple[list[Statement], list[str]]:
    """A statement goes on past the end of a line inside brackets and around an operator, unless the
    next line starts a definition. So a missing bracket spoils one statement only.
    """
    statements: list[Statement] = []
    comments: list[str] = []
    names: set[str] = set()
    current: Statement | None = None
    line = depth = numbered = 0
    gap = False  # whether a line has ended since the last token of code
    in_range = False  # whether a square bracket is open

    def starts_definition(index: int) -> bool:
        if index >= len(tokens) or tokens[index].type not in _HEADS:
            return False
        sign = _sign_after(tokens, index)
        return sign == "DEFINE" or (
            sign == "EQUALS" and plain_name(tokens[index].value) not in names
        )

    for index, token in enumerate(tokens):
        assert token.line is not None
        if token.line > line + 1 and index:
            comments.append("")
        gap |= token.line > line
        line = token.line + token.count("\n")
        if token.type == "COMMENT":
            beside = not gap and statements
            (statements[-1].beside if beside else comments).extend(_comment_lines(token))
            gap |= line > token.line
            continue
        if token.type == "SEMICOLON" and not in_range:
            current = None
            continue
        if gap and index >= numbered and (after := _after_line_number(tokens, index)):
            numbered = after if starts_definition(after) or tokens[after].type == "_ALPHABET" else 0
        if index < numbered:
            continue
        if current is not None and gap:
            joined = depth > 0 or token.type in _JOINING or current.tokens[-1].type in _JOINING
            if not (joined or starts_binders(tokens, index)) or starts_definition(index):
                current = None
        elif current is not None and not depth and _follows_a_definition(tokens, index, current):
            current = None
        if current is None:
            check_time()
            current, depth, in_range = Statement([token], above=comments), 0, False
            statements.append(current)
            names.add(plain_name(token.value) if token.type == "NAME" else "")
        else:
            current.tokens.append(token)
            current.beside += filter(None, comments)
        comments, gap = [], False
        depth += (1 if token == "{" else -1) if token.type == "BRACE" else _DEPTH.get(token.type, 0)
        in_range = token.type == "LSQB" or (in_range and token.type != "RSQB")
    return statements, comments


def _after_line_number(tokens: Sequence[Token], index: int) -> int:
    """Where the line goes on after `3`, `3.`, `3:` or `(3)`, and otherwise 0."""
    if tokens[index].type not in ("NUMBER", "LPAR"):
        return 0
    found = re.match(r"(\( )?[0-9]+ (?(1)\) |([.:)] )?)", " ".join(tokens[index : index + 4]))
    after = index + found[0].count(" ") if found else 0
    return after if found and tokens[after].line == tokens[index].line else 0


def _sign_after(tokens: Sequence[Token], head: int) -> str | None:
    """The type of the token that follows a head and its `(i)`, if it has one."""
    return next((x.type for x in tokens[head + 1 : head + 3] if x.type != "MARK"), None)


def _follows_a_definition(tokens: Sequence[Token], index: int, current: Statement) -> bool:
    """Whether a second definition starts here, in the middle of a line."""
    if tokens[index].type not in _HEADS or len(current.tokens) < 3:
        return False
    sign = _sign_after(tokens, index)
    return sign == "DEFINE" and current.tokens[-1].type not in _JOINING - {"COMMA"}


def _trim(tokens: list[Token]) -> None:
    """Take off a closing full stop or comma, and an equation's number."""
    while tokens:
        kinds = [token.type for token in tokens[-4:]]
        closed = len(kinds) == 4 and (
            kinds[0] in {"BRACE", *ENDS_OPERAND} or tokens[-4] in (".", ",")
        )
        if tokens[-1] in (".", ","):
            tokens.pop()
        elif closed and kinds[1:] == ["LPAR", "NUMBER", "RPAR"]:
            del tokens[-3:]
        else:
            return


def _body_start(tokens: Sequence[Token]) -> int:
    """The index after `:=`, or 0 if this is no definition."""
    start = 3 if len(tokens) > 1 and tokens[1].type == "MARK" else 2
    is_head = tokens[0].type in _HEADS and len(tokens) >= start
    return start if is_head and tokens[start - 1].type in ("DEFINE", "EQUALS") else 0


def _declares_alphabet(tokens: Sequence[Token]) -> bool:
    return (
        tokens[0] == "Σ" and _body_start(tokens) == 2 and tokens[2:3] == ["{"] and tokens[-1] == "}"
    )


def _name_a_lone_formula(statements: list[Statement]) -> None:
    code = [
        x
        for x in statements
        if not (
            x.is_alphabet
            or x.is_mode
            or x.tokens[0].type == "_IMPORT"
            or _declares_alphabet(x.tokens)
        )
    ]
    if len(code) != 1 or _body_start(tokens := code[0].tokens):
        return
    kinds = [token.type for token in tokens]
    is_name = kinds[0] == "NAME" and tokens[0] not in ("exists", "forall", "Q_")
    lacks_a_sign = is_name and len(kinds) > 1 and kinds[1] in STARTS_OPERAND - {"LPAR"}
    has_atom = any(token.type in _ATOMS or token.startswith("Q_") for token in tokens)
    if has_atom and not lacks_a_sign and "DEFINE" not in kinds:
        tokens[:0] = made("NAME", FORMULA, tokens[0], tokens[-1]), made("DEFINE", ":=", tokens[0])


def _respell(statement: Statement, latex: bool, has_labels: bool) -> None:
    tokens = statement.tokens
    if _declares_alphabet(tokens):
        tokens[:] = [made("_ALPHABET", "alphabet", tokens[0]), *tokens[3:-1]]
    elif start := _body_start(tokens):
        head, body = tokens[:start], tokens[start:]
        if has_labels and head[0] == OUTPUT and start == 3:  # The label is i or j.
            head[:2] = [made("LABEL", OUTPUT + head[1], head[0], head[1])]
        if latex and body:
            body += _range_in_comments(statement, body)
        body, statement.temporal = rewritten(body, spaced_products=latex)
        tokens[:] = head + body


def _range_in_comments(statement: Statement, body: Sequence[Token]) -> list[Token]:
    """A paper may say "for σ ∈ Σ" in words, above or beside a definition whose head has σ."""
    head = statement.tokens[0]
    name = f"_{head[len(OUTPUT) :]}" if head.type == "LABEL" else head.value
    last = next((k for k in reversed(range(len(body) - 1)) if body[k] == ")"), 0)
    if any(starts_binders(body, k) for k in range(last, len(body))):
        return []
    ranges = {}
    for found in _RANGE.finditer(" ".join([*statement.above[-1:], *statement.beside])):
        variables = re.findall(r"\w+", found[1])
        if set(variables_in(name, variables)) == set(variables):
            ranges[found[1]] = f" for {found[0]}"
    return [made(x.type, x.value, head) for text in ranges.values() for x in lex(text)]


def _tokens(source: str, limit: int) -> list[Token]:
    tokens: list[Token] = []
    depth = 0
    for token in lex(source):
        tokens.append(token)
        check_time()
        if token.type in _DEPTH:
            depth += _DEPTH[token.type]
            if depth > MAX_NESTING:
                raise Diagnostic(token, TOO_DEEP)
        if len(tokens) > limit:
            raise Diagnostic(token, f"the program has over {limit:,} tokens, which is the limit")
    return tokens


def _comment_lines(token: Token) -> list[str]:
    if token.startswith("//"):
        return [token.value.rstrip()]
    if len(token) < 4 or not token.endswith("*/"):
        raise Diagnostic(token, "this comment is never closed", "add the matching */")
    lines = (line.strip().lstrip("*").strip() for line in token[2:-2].splitlines())
    return [f"// {line}" for line in lines if line]
