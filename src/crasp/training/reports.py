"""The figures of a run, and of a sweep, as text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from crasp.base.alphabet import quote
from crasp.base.text import counted, padded, shortened, visible, width
from crasp.display.facts import aligned

Figures = Mapping[str, Any]

_AGREEMENT = {True: ", as predicted", False: ", against the prediction", None: ""}


def percent(share: float | None) -> str:
    """It is rounded down, so that 100% means no mistake."""
    return "" if share is None else f"{int(share * 1000 + 1e-6) / 10:.1f}%"


def lengths(span: Figures) -> str:
    return f"{span['least']}-{span['greatest']}"


def table(rows: Sequence[Sequence[str]], texts: int = 1) -> str:
    """The first row has the headings. The columns after the first `texts` are to the right."""
    sizes = [max(map(width, column)) for column in zip(*rows, strict=True)]

    def cell(column: int, text: str) -> str:
        size = sizes[column]
        return padded(text, size) if column < texts else " " * (size - width(text)) + text

    return "\n".join("  ".join(cell(*item) for item in enumerate(row)).rstrip() for row in rows)


def report(figures: Figures) -> str:
    facts = [("task", visible(f"the {figures['objective']} of {figures['subject']}"))]
    if "training" in figures:
        facts += _training(figures["model"], figures["training"])
    if "moved" in figures:
        facts.append(("weights", f"moved by {100 * figures['moved']:.2g}% of their size"))
    prediction = figures["prediction"]
    findings = [
        ("prediction", f"{prediction['status']}. {prediction['reason']}"),
        ("outcome", figures["outcome"] + _AGREEMENT[figures["agrees"]]),
        ("wrong on", _mistake(figures["shortest_wrong"])),
    ]
    above, _, below = aligned([*facts, ("", "\0"), *findings]).partition("\0")
    guide = _guide(figures["guide"]) if "guide" in figures else []
    return "\n\n".join([above.rstrip(), _ranges(figures), *guide, below.lstrip("\n")])


def _training(model: Figures, training: Figures) -> list[tuple[str, str]]:
    positions = "no" if model["positions"] == "none" else model["positions"]
    size = [
        counted(model["layers"], "layer"),
        f"width {model['width']:,}",
        counted(model["heads"], "head"),
    ]
    parts = [*size, f"{positions} positions", f"{model['parameters']:,} parameters"]
    course = f"{counted(training['steps'], 'step')} in {training['seconds']:.1f} s"
    course += f" on {training['device']}"
    course += f", resumed at step {training['resumed']:,}" * bool(training["resumed"])
    course += f"; kept step {training['kept']:,}" * (training["kept"] != training["steps"])
    return [("model", f"{model['architecture']}: {', '.join(parts)}"), ("training", course)]


def _ranges(figures: Figures) -> str:
    ranges = figures["ranges"]
    columns = {
        "lengths": [
            lengths(x) + " (trained)" * (x is ranges[0] and figures["is_trained"]) for x in ranges
        ],
        "words": [f"{x['words']:,}" for x in ranges],
    }
    if "before" in figures:
        columns["right before"] = [percent(x["accuracy"]) for x in figures["before"]]
    columns["right"] = [percent(x["accuracy"]) for x in ranges]
    columns["positions right"] = [percent(x["position_accuracy"]) for x in ranges]
    if "unseen_words" in ranges[0]:
        columns["unseen words"] = [f"{x['unseen_words']:,}" for x in ranges]
        columns["of those right"] = [percent(x["unseen_accuracy"]) for x in ranges]
    return table([list(columns), *zip(*columns.values(), strict=True)])


def _guide(guide: Figures) -> list[str]:
    rows = [["variable", "written by", "values", "dimensions", "read", "interchanged"]]
    rows += (
        [
            *(visible(shortened(x["name"])), x["writer"], f"{x['values']:,}", str(x["dimensions"])),
            *(percent(x["accuracy"]), percent(x["interchange_accuracy"])),
        ]
        for x in guide["variables"]
    )
    *parts, everything = guide["outside"]
    if not parts:
        return [table(rows, 2)]
    worst = percent(min(x["accuracy"] for x in parts))
    outside = (
        f"With one of the {counted(len(parts), 'part')} outside the circuit resampled, {worst} of "
        f"unseen words are right at worst.\n"
        f"With all of them, {percent(everything['accuracy'])} are."
    )
    return [table(rows, 2), outside]


def _mistake(found: Figures | None) -> str:
    if found is None:
        return "no word that was tried"
    word, given, expected = (shortened(found[x], 200) for x in ("word", "given", "expected"))
    place = f" at position {found['position']}" * (found["position"] != found["length"])
    return visible(
        f"{quote(word)}, of length {found['length']}: {given}{place} instead of {expected}"
    )
