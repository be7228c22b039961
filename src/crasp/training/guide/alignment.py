"""Which part of a model is to compute each of a program's values, and from which others."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count

from crasp.base.errors import CraspError
from crasp.base.text import shortened
from crasp.program import Program
from crasp.rasp import SOp
from crasp.rasp import forms as f
from crasp.rasp.c_rasp import with_every_row
from crasp.rasp.plan import Plan
from crasp.training.guide.digits import Digit
from crasp.training.problems import Problem

MAX_VARIABLES = 64


@dataclass(eq=False)
class Variable:
    """A step of the plan that has a subspace. An MLP writes it, unless it is an input.

    If a head gathers it first, `matches` is what that head's queries and keys read, and `reads` is
    what its values do. Otherwise `reads` is what the MLP does.
    """

    name: str
    step: int = -1
    meaning: str = ""
    reads: list[Variable] = field(default_factory=list)
    matches: list[Variable] | None = None
    layer: int = -1
    is_row: bool = False
    is_helper: bool = False  # a digit, or a count by digits: no value of the program itself
    is_ranked: bool = False  # whether a selector compares it by more than equality

    @property
    def has_head(self) -> bool:
        return self.matches is not None

    @property
    def sources(self) -> list[Variable]:
        return _joined(self.matches or [], self.reads)


def _joined(*groups: list[Variable]) -> list[Variable]:
    return list(dict.fromkeys(variable for group in groups for variable in group))


class Alignment:
    """Its `variables` are the named rows, what attention gives and takes, and parts of large sums.

    A function of just one variable needs no MLP, as a head can read it from that variable's code.
    Under a causal mask, selecting the positions so far takes nothing.
    """

    def __init__(self, root: f.Node, causal: bool) -> None:
        self.root = root
        self.plan = plan = Plan.of(root, apart=True)
        self.tokens, self.indices, self._causal = Variable("tokens"), Variable("indices"), causal
        self.variables: list[Variable] = []
        self._users: dict[int, list[f.Node]] = defaultdict(list)
        for node, operands in plan.steps:
            for operand in operands:
                self._users[operand].append(node)
        self._rows = {step: name for name, step in plan.rows.items()}
        self._taken = {*plan.names, *plan.rows, "tokens", "indices"}
        self._needs: list[list[Variable]] = []
        for step in range(len(plan.steps)):
            self._needs.append(self._step(step))
        (self.output,) = self._needs[-1]
        self.layers = self.output.layer + 1

    @property
    def uses_indices(self) -> bool:
        return any(self.indices in variable.sources for variable in self.variables)

    @property
    def gathered(self) -> list[Variable]:
        return [variable for variable in self.variables if variable.has_head]

    def in_layer(self, layer: int) -> list[Variable]:
        return [variable for variable in self.variables if variable.layer == layer]

    def _step(self, step: int) -> list[Variable]:
        """The variables of which this step is a function."""
        node, operands = self.plan.steps[step]
        needs = _joined(*(self._needs[operand] for operand in operands))
        is_output = step == len(self.plan.steps) - 1
        match node:
            case f.Row():
                raise CraspError(f"{self.plan.place(step)} fixes the length, and cannot be guided")
            case f.Tokens() | f.Indices():
                needs = [self.tokens if isinstance(node, f.Tokens) else self.indices]
            case f.Select(test="<=") if self._causal and self._are_indices(operands):
                return []
            case f.Select(test=test) if test not in ("==", "!="):
                for variable in needs:
                    variable.is_ranked = True
                return needs
            case f.Select() | f.Combine():
                return needs
            case f.Length() | f.Width():
                return self._added(step, [], needs)
            case f.Attend(reduction=reduction):
                keys, values = (self._needs[operand] for operand in operands)
                ranks = [self.indices] if reduction in ("first", "last") else values
                return self._added(step, values, _joined(keys, ranks * (reduction != "mean")))
            case f.Named() if self._names_attention(operands[0]):
                needs[0].name, needs[0].step, needs[0].is_row = self._rows[step], step, True
                return needs
            case f.Call(function=Digit()):
                return self._added(step, needs, None)
            case f.Call() | f.Apply(operator="+" | "-" | "*" | "/" | "//" | "%") if needs[2:]:
                needs = _joined(*map(self._as_one, operands))
        is_attended = any(isinstance(x, f.Select | f.Attend) for x in self._users[step])
        if is_output or (needs and step in self._rows) or (is_attended and needs[1:]):
            return self._added(step, needs, None)
        return needs

    def _as_one(self, step: int) -> list[Variable]:
        """A table over many variables is too large to learn, so a part gets its own variable."""
        if self._needs[step][1:] and len(self._users[step]) == 1:
            self._needs[step] = self._added(step, self._needs[step], None)
        return self._needs[step]

    def _are_indices(self, steps: tuple[int, ...]) -> bool:
        return all(isinstance(self.plan.steps[step].node, f.Indices) for step in steps)

    def _names_attention(self, step: int) -> bool:
        attends = isinstance(self.plan.steps[step].node, f.Attend | f.Width | f.Length)
        return attends and len(self._users[step]) == 1

    def _added(
        self, step: int, reads: list[Variable], matches: list[Variable] | None
    ) -> list[Variable]:
        if len(self.variables) == MAX_VARIABLES:
            raise CraspError(
                f"the program has over {MAX_VARIABLES} values, which is guiding's limit"
            )
        others = (f"{shortened(self.plan.owners[step], 40)}.{number}" for number in count(1))
        name = self._rows.get(step) or next(x for x in others if x not in self._taken)
        self._taken.add(name)
        variable = Variable(name, step, shortened(self.plan.describe(step), 120), reads, matches)
        variable.layer = 1 + max((source.layer for source in variable.sources), default=-1)
        variable.is_row, node = step in self._rows, self.plan.steps[step].node
        is_digit = isinstance(node, f.Call) and isinstance(node.function, Digit)
        variable.is_helper = is_digit or any(source.is_helper for source in matches or ())
        self.variables.append(variable)
        return [variable]


def aligned(problem: Problem) -> Alignment:
    subject = problem.subject
    if isinstance(subject, SOp):
        return Alignment(subject.node, causal=False)
    if not isinstance(subject, Program):
        raise CraspError("guiding needs a program; `crasp regex` writes one for a regular language")
    if subject.is_generator or problem.objective not in ("verdicts", "labels"):
        raise CraspError("guiding is for a recogniser's verdicts, for labels, and for RASP")
    return Alignment(with_every_row(subject).node, causal=True)
