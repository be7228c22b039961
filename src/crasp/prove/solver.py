"""The engines that need Z3, in a process of their own, which can always be stopped.

Run as a module, it reads a pickled `Job` and writes a pickled `Finding`, or why there is none.
"""

from __future__ import annotations

import os
import pickle
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import count

import z3

from crasp.prove import arithmetic, invariants, sampling, spacer
from crasp.prove.encoding import Ast, Encoding
from crasp.prove.finding import EngineName, Finding, Undecided
from crasp.prove.formulas import FormulaPrinter
from crasp.prove.process import Job

# Spacer is erratic, so these take turns, with new seeds and doubling times.
_STRATEGIES: list[spacer.Strategy] = [{"spacer.global": True}, {}]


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

        houdini = invariants.Houdini(encoding)
        steps = 3000 + 10 * len(encoding.state)
        for number, (word, state) in enumerate(sampling.walks(self.system, steps, seed=0)):
            if state.bad and engine is None:
                return self.sampled(word)
            houdini.fit_equations(point := encoding.point(state))
            if len(word) < 6 or number % 16 == 0:
                houdini.fit_bounds(point)
        facts: list[Ast] = []
        with suppress(Undecided):
            facts = houdini.inductive(self.share(0.3))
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


def _leave_with_the_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main() -> None:
    job: Job = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_leave_with_the_parent, daemon=True).start()
    z3.set_param("memory_max_size", job.megabytes)
    answer: Finding | str
    try:
        answer = _Engines(job).run()
    except (Undecided, z3.Z3Exception, MemoryError) as reason:
        ran_out = isinstance(reason, MemoryError) or "memory" in str(reason)
        answer = "it reached the memory cap" if ran_out else str(reason)
    pickle.dump(answer, sys.stdout.buffer)
    sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
