import gc
import os
import signal

import pytest
from hypothesis import HealthCheck, settings

from support.command import command
from support.effort import EXAMPLES

pytest.register_assert_rewrite("support.pairs", "support.stock")

# CRASP_EXAMPLES=2000 searches longer, from fresh seeds.
settings.register_profile(
    "crasp",
    max_examples=EXAMPLES,
    derandomize="CRASP_EXAMPLES" not in os.environ,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("crasp")


def pytest_collection_finish():
    # A background job ignores Ctrl-C, and so would the commands that the tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.freeze()  # Otherwise each full collection goes through all of torch and transformers.
    gc.set_threshold(100_000)  # Searches and parsers make millions of tuples, and few cycles.


@pytest.fixture(scope="session", autouse=True)
def cached_bytecode(tmp_path_factory):
    """Where Python may not write bytecode, each solver and command would compile all it imports."""
    with pytest.MonkeyPatch.context() as patch:
        if os.environ.get("PYTHONDONTWRITEBYTECODE"):
            patch.delenv("PYTHONDONTWRITEBYTECODE")
            patch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path_factory.mktemp("bytecode")))
        yield


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """The command, run in this process and in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return command


@pytest.fixture(scope="session")
def missing():
    """What a test does when its tool is not installed."""
    return pytest.fail if os.environ.get("CRASP_REQUIRE_TOOLS") else pytest.skip
