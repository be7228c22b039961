"""The engines that need Z3, in a process of their own, which can always be stopped.

Run as a module, it reads pickled `Job`s, and writes a `Finding` for each, or why there is none.
"""

from __future__ import annotations

import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from itertools import count, islice
from queue import SimpleQueue

import z3

from crasp.prove import arithmetic, invariants, sampling, spacer
from crasp.prove.encoding import Ast, Encoding
from crasp.prove.finding import EngineName, Finding, Undecided
from crasp.prove.formulas import FormulaPrinter
from crasp.prove.process import Job

# Spacer is erratic, so these take turns, with new seeds and doubling times.
_STRATEGIES: list[spacer.Strategy] = [{"spacer.global": True}, {}]
_WALKED_FIRST, _WALKED = 100, 3000  # steps of random walks, before each try at induction


class _Engines:
    def __init__(self, job: Job) -> None:
        self.job, self.system = job, job.system
        self.deadline = time.monotonic() + job.seconds
        self.encoding = Encoding(job.system)

    def share(self, fraction: float) -> float:
        return max((self.deadline - time.monotonic()) * fraction, 0.01)

    def run(self) -> Finding:
        encoding, engine = self.encoding, self.job.engine
        if engine == "arithmetic":
            return arithmetic.decide(encoding, self.share(1))
        if engine is None:
            with suppress(Undecided):
                return arithmetic.decide(encoding, self.share(0.4))

        houdini, facts, tried = invariants.Houdini(encoding), list[Ast](), None
        walks = sampling.walks(self.system, _WALKED + 10 * len(encoding.state), seed=0)
        for steps in (_WALKED_FIRST, None):  # A few steps are most often enough.
            for number, (word, state) in enumerate(islice(walks, steps)):
                if state.bad and engine is None:
                    return self.sampled(word)
                if number % 4 == 0 or steps:
                    houdini.fit_equations(point := encoding.point(state))
                    if len(word) < 6 or number % 16 == 0:
                        houdini.fit_bounds(point)
            if houdini.bounds != tried and (engine is None or steps is None):
                with suppress(Undecided):
                    facts = houdini.copy().inductive(self.share(0.1 if steps else 0.3))
                    tried = dict(houdini.bounds)
                    if engine is None and invariants.is_safe(encoding, facts, self.share(0.2)):
                        return self.proof("induction", facts)

        for attempt in count():
            seconds = min(1.0 * 2 ** (attempt // len(_STRATEGIES)), self.share(1))
            options = {**_STRATEGIES[attempt % len(_STRATEGIES)], "spacer.random_seed": attempt}
            try:
                lemmas = spacer.solve(encoding, facts, options, seconds)
                if lemmas is None:
                    return Finding("spacer", [(spacer.unrolled(encoding), 1)], shortest=True)
                return self.proof("spacer", [*facts, *lemmas])
            except Undecided as reason:
                if "memory" in str(reason):
                    raise
            if engine is None:
                for word, state in sampling.walks(self.system, int(20_000 * seconds), attempt + 1):
                    if state.bad:
                        return self.sampled(word)
        raise AssertionError

    def sampled(self, word: list[int]) -> Finding:
        return Finding("sampling", [(sampling.shrunk(self.system, word, 30_000), 1)])

    def proof(self, engine: EngineName, facts: Sequence[Ast]) -> Finding:
        needed = invariants.essential(self.encoding, [*self.encoding.ranges, *facts])
        invariants.check(self.encoding, needed)
        printer = FormulaPrinter(self.encoding, self.job.legend)
        return Finding(engine, invariant=tuple(dict.fromkeys(map(printer.formula, needed))))


def _receive(jobs: SimpleQueue[Job]) -> None:
    """The process ends with its parent, whatever it is doing."""
    try:
        while True:
            jobs.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(1)


def _answer(job: Job) -> Finding | str:
    z3.set_param("memory_max_size", job.megabytes)
    try:
        return _Engines(job).run()
    except (Undecided, z3.Z3Exception, MemoryError) as reason:
        ran_out = isinstance(reason, MemoryError) or "memory" in str(reason)
        return "it reached the memory cap" if ran_out else str(reason)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C stops.
    z3.z3.Z3_DEBUG = False  # Its checks of each argument take longer than a small proof.
    z3.set_param("ctrl_c", False)
    jobs = SimpleQueue[Job]()
    threading.Thread(target=_receive, args=[jobs], daemon=True).start()
    try:
        while True:
            pickle.dump(_answer(jobs.get()), sys.stdout.buffer)
            sys.stdout.flush()
            # Z3's choices depend on the terms that it has made, so each job gets a new context.
            z3.z3._main_ctx = None
            z3.main_ctx()
    except BaseException:
        traceback.print_exc()
        os._exit(1)


if __name__ == "__main__":
    main()
