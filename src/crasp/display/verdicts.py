"""A verdict in words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from crasp.base.alphabet import describe_stand_ins, quote
from crasp.base.deadline import OutOfTime
from crasp.base.text import counted, shortened, visible
from crasp.display.tables import format_trace
from crasp.program import Program
from crasp.prove.verdict import Verdict

_CLAIMS = {
    "equivalent": "{0} and {1} accept the same words",
    "labels": "{0} and {1} give the same labels",
    "included": "{1} accepts every word that {0} accepts",
    "empty": "{0} accepts no word",
    "universal": "{0} accepts every word",
    "always": "{name} holds at every position in {0}",
}
_PROOFS = {
    "search": "search, which ran out of new states after {states:,}",
    "intervals": "intervals, which bound the counters in each of {states:,} states",
    "arithmetic": "arithmetic, which decides depth 1 exactly",
    "induction": "induction, on a linear invariant that was checked again",
    "spacer": "spacer, whose invariant was checked again",
}
_WHOLE_WORD = 200  # symbols up to which a word and its traces are shown whole
_LAST_COLUMNS = 10
_STATES = 20
_MAX_CELLS = 30_000_000


def summary(verdict: Verdict, labels: Sequence[str] = ()) -> str:
    if not verdict.claim.sides:
        return f"{verdict.status}\n  reason   {verdict.reason}"
    claim, labels = verdict.claim, labels or _labels(verdict)
    named = [quote(symbol) for symbol in claim.symbols if symbol != claim.other]
    over = shortened(" ".join(named), 200)
    if claim.other is not None:
        over = f"{over} and any other symbol" if named else "any symbol"
    rows = [
        (
            "claim",
            _CLAIMS["labels" if claim.compares_labels else claim.kind].format(
                *labels, name=visible(claim.name or "")
            ),
        ),
        ("over", over),
    ]
    if verdict.reading:
        rows.append(("syntax", verdict.reading))
    if verdict.status == "proved":
        rows.append(("engine", _PROOFS[str(verdict.engine)].format(states=verdict.states)))
    elif verdict.status == "unknown":
        rows.append(("reason", visible(str(verdict.reason))))
        if verdict.checked_length is not None:
            length = shortened(counted(verdict.checked_length, "symbol"))
            rows.append(("checked", f"there is no counterexample of up to {length}"))
    else:
        rows += _refutation(verdict, labels)
    return "\n".join([verdict.status, *(f"  {label:8} {text}" for label, text in rows)])


def report(verdict: Verdict, labels: Sequence[str], invariant: bool, columns: int | None) -> str:
    """The summary, and then the traces of a counterexample or the invariant of a proof."""
    blocks = [summary(verdict, labels)]
    if invariant and verdict:
        if verdict.invariant is None:
            blocks.append("This engine needs no invariant, and none was found for printing.")
        else:
            lines = (f"  {visible(line)}" for line in verdict.invariant or ["true"])
            blocks.append("\n".join(["After every word:", *lines, *_states(verdict)]))
    length = len(verdict.counterexample or ())
    for side, (label, program) in enumerate(zip(labels, verdict.claim.sides, strict=False)):
        if not isinstance(program, Program) or not 0 < length * len(program.names) <= _MAX_CELLS:
            continue
        try:
            if (trace := verdict.trace(side)) is None:
                continue
        except OutOfTime:
            blocks.append(f"{label}\nNo time was left for its trace; crasp trace shows it.")
            continue
        if length > _WHOLE_WORD:
            rows = {name: row[-_LAST_COLUMNS:] for name, row in trace.items()}
            trace = replace(trace, word=trace.word[-_LAST_COLUMNS:], rows=rows)
            label += f", at the last {_LAST_COLUMNS} positions"
        blocks.append(f"{label}\n{format_trace(trace, 'table', columns)}")
    return "\n\n".join(blocks)


def _states(verdict: Verdict) -> list[str]:
    """What `state` means in an invariant."""
    automaton = next((s for s in verdict.claim.sides if not isinstance(s, Program)), None)
    if automaton is None or not any("state" in line for line in verdict.invariant or ()):
        return []
    words = map(automaton.word, range(min(len(automaton.moves), _STATES)))
    return [
        "where state is that of the regex's minimal automaton:",
        *(f"  {k} after {shortened(' '.join(w)) or 'the empty word'}" for k, w in enumerate(words)),
        *["  and so on, in the order of their shortest words"] * (len(automaton.moves) > _STATES),
    ]


def _labels(verdict: Verdict) -> list[str]:
    programs = [isinstance(side, Program) for side in verdict.claim.sides]
    if programs == [True, True]:
        return ["the first program", "the second program"]
    return ["the program" if is_program else "the regex" for is_program in programs]


def _refutation(verdict: Verdict, labels: Sequence[str]) -> list[tuple[str, str]]:
    claim, word = verdict.claim, verdict.counterexample or ()
    length = counted(len(word), "symbol")
    if verdict.shortest:
        length += ", and no counterexample is shorter"
    else:
        length += f"; there is no counterexample of up to {verdict.checked_length:,}"
    rows = [("word", _word(verdict)), ("length", length), ("engine", str(verdict.engine))]

    used, answers, foreign = dict.fromkeys(word), [], claim.other in word
    for label, side, accepts in zip(labels, claim.sides, verdict.answers or (), strict=True):
        answer = f"{label} {'accepts' if accepts else 'rejects'} it"
        if claim.compares_labels:
            answer = f"{label} gives {shortened(quote(str(accepts))) if accepts else 'no label'}"
        if isinstance(side, Program) and side.encoding.declared:
            outside = next((s for s in used if s not in side.encoding.codes), None)
            if outside is not None:
                answer += f", as {shortened(quote(outside))} is not in its alphabet"
                foreign = True
        answers.append(answer)
    if claim.name is not None:
        answers = [f"{visible(claim.name)} is false at its last position"]
    rows.append(("replay", "; ".join(answers)))
    if claim.other is not None and claim.other in used:
        rows.append(("note", f"{quote(claim.other)} stands for any symbol that is not named"))
    rows += (("note", note) for note in _spellings(verdict, labels))
    if foreign:
        rows.append(("note", "give an alphabet to limit the claim to the words over it"))
    return rows


def _spellings(verdict: Verdict, labels: Sequence[str]) -> Iterator[str]:
    """What it takes to give the word to each program as text."""
    word, shared = verdict.counterexample or (), verdict.stand_ins()
    if len(word) > _WHOLE_WORD:
        return
    if shared:
        yield f"{describe_stand_ins(shared)}, which would not be read as one symbol"
    for label, side in zip(labels, verdict.claim.sides, strict=True):
        if isinstance(side, Program) and (letters := verdict.stand_ins(side.encoding)):
            text = side.encoding.join(letters.get(symbol, symbol) for symbol in word)
            if letters.keys() != shared.keys():
                yield f"{label} splits text in another way; for it, write {visible(text)}"


def _word(verdict: Verdict) -> str:
    word = verdict.counterexample
    if not word:
        return "the empty word"
    if len(word) <= _WHOLE_WORD:
        return visible(verdict.word or "")
    runs: list[str] = []
    for symbol, run in groupby(word):
        if len(runs) == 12:
            return " ".join(runs) + " …"
        size = len(list(run))
        runs.append(shortened(quote(symbol)) + (f"×{size:,}" if size > 1 else ""))
    return " ".join(runs)
