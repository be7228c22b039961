"""The timeout covers every step of a proof, and the solver's process serves the next proof too."""

import json
import multiprocessing
import time
from itertools import count
from operator import call

import psutil
import pytest

import crasp
from crasp.base import deadline
from crasp.prove import process

from support.claims import PROVED
from support.command import outputs

DEEP = "P0 := Q_a\n" + "".join(f"P{k} := #P{k - 1} > #Q_b\n" for k in range(1, 30))
FAMILY = "alphabet 1 ... 40\nC_σ := #Q_σ for σ in Σ\nY := all(C_σ < 900 for σ in Σ)"


def solvers():
    return [x.pid for x in psutil.Process().children() if "solver" in " ".join(x.cmdline())]


@pytest.mark.parametrize("other", ["(a|b)*a(a|b){3}", FAMILY.replace("900", "2")], ids=len)
def test_the_time_may_run_out_at_any_step(other, monkeypatch, tmp_path):
    """The clock that preparation sees jumps ahead after so many looks at it."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.crasp").write_text(DEEP if "|" in other else FAMILY)
    (tmp_path / "b.crasp").write_text(other)
    second, reasons = ["--regex", other] if "|" in other else ["b.crasp"], set()
    for most in (int(1.5**k) for k in range(40)):
        looks = count()

        class Clock:
            def monotonic(looks=looks, most=most):
                return time.monotonic() + 10**6 * (next(looks) >= most)

        monkeypatch.setattr(deadline, "time", Clock)
        status, printed, errors = outputs("prove", "a.crasp", *second, "--json")
        answer = json.loads(printed)
        assert (answer["claim"], errors) == ("equivalent", "")
        if status != 3:
            break
        reasons.add(answer["reason"])
    assert answer["status"] == "refuted"
    assert "the time ran out while the claim was being prepared" in reasons
    assert most > 1000


def test_a_claim_that_could_not_be_prepared_promises_nothing(cli, tmp_path):
    verdict = crasp.empty(crasp.parse(DEEP), timeout=1e-9)
    assert (verdict.status, verdict.checked_length) == ("unknown", None)
    assert "being prepared" in repr(verdict)
    assert "no counterexample" not in repr(verdict)
    (tmp_path / "p.crasp").write_text(DEEP)
    assert "being prepared" in cli("prove", "p.crasp", "--empty", "--timeout", "1e-9", status=3)
    assert crasp.parse(DEEP).accepts("a")  # The limit has gone with the call.


def test_one_process_serves_proof_after_proof_with_the_same_results():
    process.stop_idle()
    claims = [PROVED["two aⁿbⁿcⁿ programs"], PROVED["aⁿbⁿ ⊆ Dyck-1"]]
    first = [call(*claim, timeout=60, engine="spacer") for claim in claims]
    for _ in range(10):  # A proof that a busy machine makes slow does not keep its process.
        pids = solvers()
        assert [call(*claim, timeout=60, engine="spacer") for claim in claims] == first
        if len(pids) == 1 and solvers() == pids:
            break
    else:
        pytest.fail("each proof started a process")
    psutil.Process(*pids).kill()
    while psutil.Process(*pids).status() != psutil.STATUS_ZOMBIE:
        time.sleep(0.01)
    assert call(*claims[0], timeout=60).status == "proved"


def far(number):
    program = crasp.parse(f"Y := #Q_a = {number}")
    return len(crasp.empty(program, 60, engine="arithmetic").counterexample)


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded:DeprecationWarning")
def test_forked_children_get_solvers_of_their_own():
    assert far(7) == 7
    if "fork" in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert pool.map(far, [10, 11, 12, 13]) == [10, 11, 12, 13]
    assert far(8) == 8
