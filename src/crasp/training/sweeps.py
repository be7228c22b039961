"""Many runs at once, through joblib: every language with every choice of the options."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from crasp.base.errors import CraspError, UnknownName, natural
from crasp.base.extras import require
from crasp.base.files import FORCE, PathLike, path_text, replacing_file, write_text
from crasp.base.progress import Task
from crasp.base.text import shortened, visible
from crasp.datasets.subjects import subject_of
from crasp.library.suites import SUITES
from crasp.training.evaluation import as_model
from crasp.training.options import Options
from crasp.training.plots import png, sweep_plot
from crasp.training.reports import lengths, percent, table
from crasp.training.results import Training
from crasp.training.runs import Run

AXES = (
    "objective",
    "positions",
    "layers",
    "width",
    "heads",
    "learning_rate",
    "weight_decay",
    "batch",
    "steps",
    "seed",
)
_NAMED = ("positions", "layers", "width", "seed")  # in a run's folder
MAX_RUNS = 10_000
SUMMARY, PLOT = "sweep.json", "sweep.png"


class Entry(NamedTuple):
    """One run. `choices` has the options that were lists, and `folder` is within the sweep's."""

    language: str
    choices: dict[str, Any]
    folder: str
    result: Training


class Sweep(list[Entry]):
    """It prints as a table of prediction against outcome, with a row for each run."""

    def to_dict(self) -> dict[str, Any]:
        kept = ("prediction", "outcome", "agrees", "ranges", "by_length", "shortest_wrong", "model")
        runs = []
        for *place, result in self:
            figures = result.to_dict()
            runs.append(
                {**dict(zip(Entry._fields, place, strict=False)), **{x: figures[x] for x in kept}}
            )
        return {"runs": runs}

    def plot(self) -> Any:
        """A panel for each language, as a Matplotlib figure. Seeds share a colour."""
        panels: dict[str, list[Any]] = {}
        for language, choices, _, result in self:
            label = ", ".join(f"{name} {x}" for name, x in choices.items() if name != "seed")
            panels.setdefault(language, []).append((label or "accuracy", result.to_dict()))
        return sweep_plot(panels)

    def __repr__(self) -> str:
        runs = self.to_dict()["runs"]
        spans = list(dict.fromkeys(lengths(span) for run in runs for span in run["ranges"]))
        names = [x for x in AXES if len({run["choices"].get(x) for run in runs}) > 1]
        rows = [["language", *names, "prediction", "outcome", "agrees", *spans]]
        for run in runs:
            accuracies = {lengths(span): span["accuracy"] for span in run["ranges"]}
            rows.append(
                [
                    visible(shortened(run["language"], 40)),
                    *(str(run["choices"][name]) for name in names),
                    *(run["prediction"]["status"], run["outcome"]),
                    {True: "yes", False: "no", None: ""}[run["agrees"]],
                    *(percent(accuracies.get(span)) for span in spans),
                ]
            )
        return table(rows, len(names) + 4)


class _Job(NamedTuple):
    language: str
    choices: dict[str, Any]
    subject: Any
    options: Options

    def run(self) -> Run:
        return Run(self.subject, None, self.options, self.language)

    def folder(self, run: Run) -> str:
        """It depends on the run alone, so a later sweep with more choices finds it too."""
        language = re.sub(r"[^a-z0-9]+", "-", self.language.lower()).strip("-")[:40]
        shown = (
            f"{name}-{run.settings[name]}" for name in _NAMED if run.settings[name] is not None
        )
        return f"{language or 'language'}/{'_'.join([*shown, run.identity[:10]])}"


def sweep(
    programs: Sequence[Any] | Mapping[str, Any],
    output: PathLike,
    *,
    regex: Sequence[str] = (),
    suite: str | None = None,
    jobs: int | None = None,
    force: bool = False,
    **options: Any,
) -> Sweep:
    """Train on each language, with each combination of the options that are given as lists.

    `programs` is a list of what `train` takes, or a mapping from names to those. `regex` adds
    patterns, and `suite` a paper's languages. Each run gets a folder in `output`, and one that is
    there already is not repeated. `jobs` run at once: by default, as many as the backend can take.
    """
    joblib, _, _ = (require(module, "train") for module in ("joblib", "torch", "matplotlib"))
    if jobs is not None and not natural("jobs", jobs):
        raise CraspError("jobs must be at least 1")
    if suite is not None and suite not in SUITES:
        raise UnknownName("there is no suite", suite, SUITES)
    options = {"objective": SUITES[suite][1], **options} if suite else options
    root = Path(path_text(output))
    planned = list(_planned(_languages(programs, regex, suite), options))
    _check_summary(root, force)
    folders: dict[str, _Job] = {}
    results: dict[str, Training] = {}
    with Task("planning the runs", len(planned)) as task:
        for job in task.counting(planned):
            try:
                folders.setdefault(folder := job.folder(run := job.run()), job)
                if found := run.found(root / folder):
                    results[folder] = found
                else:
                    run.check(root / folder, force)
            except CraspError as error:
                raise CraspError(f"{visible(shortened(job.language))}: {error}") from None
    pending = [joblib.delayed(_trained)(k, x) for k, x in folders.items() if k not in results]
    failures = []
    with Task("training", len(pending)) as task:
        for folder, result in task.counting(_as_they_finish(joblib, pending, jobs)):
            if isinstance(result, str):
                failures.append(f"{folder}: {result}")
            else:
                results[folder] = Run.saved(result, root / folder, force)
    if failures:
        raise CraspError(
            f"{len(failures):,} of the runs failed, and the others are saved. {failures[0]}"
        )
    found_all = Sweep(Entry(x.language, x.choices, k, results[k]) for k, x in folders.items())
    write_text(
        str(root / SUMMARY), json.dumps(found_all.to_dict(), indent=1, ensure_ascii=False) + "\n"
    )
    with replacing_file(str(root / PLOT)) as stream:
        stream.buffer.write(png(found_all.plot()))
    return found_all


def _trained(folder: str, job: _Job) -> tuple[str, Training | str]:
    """A worker touches no file, so it need not share a disk."""
    try:
        return folder, job.run().train(None)
    except CraspError as error:
        return folder, str(error)


def _as_they_finish(joblib: Any, calls: Sequence[Any], jobs: int | None) -> Iterator[Any]:
    """A backend that can only return all its results at once gets a round of calls at a time."""
    configured = joblib.parallel.get_active_backend()[1]
    workers = joblib.effective_n_jobs(jobs or configured or -1)
    if joblib.parallel.get_active_backend()[0].supports_return_generator:
        yield from (
            joblib.Parallel(workers, return_as="generator_unordered", batch_size=1)(calls)
            if calls
            else ()
        )
        return
    for start in range(0, len(calls), workers):
        yield from joblib.Parallel(workers, batch_size=1)(calls[start : start + workers])


def _check_summary(root: Path, force: bool) -> None:
    """A sweep rewrites its summary and its plot, but not other files of those names."""
    if force or not any(os.path.lexists(root / name) for name in (SUMMARY, PLOT)):
        return
    try:
        json.loads((root / SUMMARY).read_bytes())["runs"][0]["folder"]
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        raise CraspError(
            f"{visible(str(root))} has a {SUMMARY} or {PLOT} that crasp did not write; choose "
            f"another folder, or replace it {FORCE}"
        ) from None


def _languages(
    programs: Any, patterns: Sequence[str], suite: str | None
) -> dict[str, tuple[Any, Any]]:
    """Each by its name, as a program or else as a regex."""
    if not isinstance(programs, Mapping):
        listed = programs if isinstance(programs, list | tuple) else [programs]
        programs = {
            os.fspath(x) if isinstance(x, str | os.PathLike) else f"language-{k}": x
            for k, x in enumerate(listed, start=1)
        }
    regular = {x: x for x in ([patterns] if isinstance(patterns, str) else patterns)}
    regular |= SUITES[suite][0]() if suite else {}
    named: dict[str, tuple[Any, Any]] = {str(name): (x, None) for name, x in programs.items()}
    return named | {f"regex {k}" if k in named else k: (None, x) for k, x in regular.items()}


def _planned(named: dict[str, tuple[Any, Any]], options: dict[str, Any]) -> Iterator[_Job]:
    axes = {
        name: list(dict.fromkeys(options.pop(name)))
        for name in AXES
        if isinstance(options.get(name), list | tuple | range)
    }
    given = Options.of(options)
    runs = len(named)
    for values in axes.values():
        runs *= len(values)
    if not 0 < runs <= MAX_RUNS:
        raise CraspError(f"a sweep has from 1 to {MAX_RUNS:,} runs, and this one has {runs:,}")
    options["init"] = None if given.init is None else as_model(given.init)
    for language, (program, regex) in named.items():
        subject = subject_of(program, regex, given.alphabet, given.syntax, given.name)
        for chosen in product(*axes.values()):
            choices = dict(zip(axes, chosen, strict=True))
            own = Options.of({**options, **choices, "syntax": None, "name": None})
            yield _Job(language, choices, subject, own)
