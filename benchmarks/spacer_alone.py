"""The prover's baseline: its encoding of a claim, given to Z3's Spacer and to nothing else."""

import multiprocessing
import time
from contextlib import suppress

import z3

from crasp.prove import spacer
from crasp.prove.encoding import Encoding
from crasp.prove.finding import Undecided
from crasp.states.product import Product


def _solve(system, options, seconds):
    z3.Solver().check()  # Z3 sets itself up on first use.
    start = time.perf_counter()
    with suppress(Undecided):
        proved = spacer.solve(Encoding(system), [], options, seconds) is not None
        return time.perf_counter() - start, "proved" if proved else "refuted"
    return None


def spacer_alone(claim, seconds=10):
    """The time and the answer of the faster of Spacer's two modes, or None if both time out.

    Z3 is already loaded. Each run has a process of its own, as Spacer can overrun its timeout.
    """
    system, results = Product(claim).system, []
    for options in ({"spacer.global": True}, {}):
        pool = multiprocessing.get_context("fork").Pool(1)
        with pool, suppress(multiprocessing.TimeoutError):
            results.append(pool.apply_async(_solve, (system, options, seconds)).get(seconds + 1))
    return min(filter(None, results), default=None)
