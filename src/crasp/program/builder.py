"""Making programs in Python."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from crasp.base.alphabet import checked_symbol, quote
from crasp.base.alphabet_text import split_alphabet, symbols_of
from crasp.base.errors import ProgramError
from crasp.base.graphs import postorder
from crasp.base.text import composed, shortened
from crasp.language import nodes as n
from crasp.language.listing import BadOutput, Listing
from crasp.language.names import NEXT_EOS, label_name, label_row, next_name, plain_label, plain_name
from crasp.program import Program
from crasp.program.expressions import Expression, Operand, as_expression

# A Python object used twice is written out twice, unless it has more nodes than this. Then it
# gets a name, so that the program's text stays about as long as the code that built it.
_REPEATED_SIZE = 30


def _comment_lines(comment: str) -> tuple[str, ...]:
    return tuple(f"// {line}".rstrip() for line in str(comment).splitlines())


class Builder:
    """Collects definitions. The last one is the verdict.

    `alphabet` is a list of symbols, or a text such as "ab" or "the, cat". Without it, words may
    contain symbols that the program does not test.
    """

    def __init__(self, alphabet: Iterable[str] | None = None, comment: str = "") -> None:
        listed = split_alphabet(alphabet) if isinstance(alphabet, str) else alphabet
        self._declared = None if listed is None else symbols_of(listed)
        self._symbols = set(self._declared or ())
        if self._declared is not None and not 0 < len(self._declared) == len(self._symbols):
            raise ProgramError("an alphabet needs at least one symbol, and each symbol only once")
        self._header = _comment_lines(comment)
        self._definitions: list[n.Definition] = []
        self._names: dict[str, Expression] = {}
        self._parts: dict[n.Node, n.Name] = {}  # repeated objects that were given a name
        self._labels = Counter[str]()
        self._part_names: set[str] = set()

    def define(self, name: str, value: Operand, comment: str = "") -> Expression:
        """Add a definition, and return its name for use in later ones."""
        from crasp.language.statements import is_name  # This loads Lark.

        if not isinstance(name, str) or not is_name(composed(name)) or name in ("i", "j"):
            raise ProgramError(
                f"{shortened(repr(name))} is not a name: use letters, digits and _, "
                "start with a letter, and avoid keywords, i and j"
            )
        name = plain_name(composed(name))
        if name in self._names or name in self._part_names:
            raise ProgramError(f"{shortened(name)} is already defined")
        self._add(name, as_expression(value), comment)
        return self._names[name]

    def allow(self, token: str | None, formula: Operand, comment: str = "") -> Expression:
        """Define when a generator may produce a symbol or, for None, may end the word."""
        name = NEXT_EOS if token is None else next_name(checked_symbol(token))
        return self.define(name, formula, comment)

    def output(self, label: str, formula: Operand, comment: str = "") -> None:
        """Add `OUTPUT(label) := formula`. The first such line that holds gives the label."""
        label = plain_label(checked_symbol(label))
        if not (expression := as_expression(formula)).type.boolean:
            raise ProgramError(f"{shortened(label_name(label))} must be a Boolean")
        self._labels[label] += 1
        self._add(label_row(label, self._labels[label]), expression, comment, label)

    def _add(
        self, name: str, expression: Expression, comment: str, label: str | None = None
    ) -> None:
        node = self._with_parts_named(name, expression.node)
        beside = " ".join(_comment_lines(" ".join(str(comment).split())))
        self._definitions.append(
            n.Definition(name, node, expression.type.boolean, (), beside, label)
        )
        self._names[name] = Expression(n.Name(name), expression.type.named)

    def build(self) -> Program:
        if not self._definitions:
            raise ProgramError("the program has no definitions, so it has no verdict")
        listing = Listing(tuple(self._definitions), self._declared, self._header)
        try:
            listing.check_outputs()
        except BadOutput as fault:
            raise ProgramError(f"{fault.message}; {fault.hint}".removesuffix("; ")) from None
        return Program(listing)

    def _with_parts_named(self, name: str, root: n.Node) -> n.Node:
        nodes = list(postorder(root, lambda node: () if node in self._parts else node.operands))
        for node in nodes:
            self._check_leaf(name, node)
        uses = Counter(operand for node in nodes for operand in node.operands)
        written: dict[n.Node, tuple[n.Node, int]] = {}  # each node's new form and its size
        for node in nodes:
            if node in self._parts or not isinstance(node, n.Compound):
                written[node] = self._parts.get(node, node), 1
                continue
            operands, sizes = zip(*(written[operand] for operand in node.operands), strict=True)
            new, size = replace(node, operands=operands), 1 + sum(sizes)
            if uses[node] > 1 and size > _REPEATED_SIZE:
                self._parts[node] = self._define_part(name, new)
            written[node] = (self._parts[node], 1) if node in self._parts else (new, size)
        return written[root][0]

    def _define_part(self, whole: str, node: n.Node) -> n.Name:
        part = f"part_{len(self._parts) + 1}"
        while part in self._names or part == whole:
            part += "'"
        self._part_names.add(part)
        boolean = isinstance(node, n.Not | n.And | n.Or | n.Compare)
        self._definitions.append(n.Definition(part, node, boolean))
        return n.Name(part)

    def _check_leaf(self, name: str, node: n.Node) -> None:
        if isinstance(node, n.Name):
            own = self._names.get(node.name)
            if own is None or own.node is not node:
                raise ProgramError(f"{name} uses {node.name}, which another builder defined")
        elif isinstance(node, n.Symbol) and self._declared and node.symbol not in self._symbols:
            found = shortened(quote(node.symbol))
            raise ProgramError(f"{name} tests {found}, which is not in the alphabet")
