import gc
import os
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, settings

from support.effort import EXAMPLES

pytest.register_assert_rewrite("support.command", "support.pairs", "support.stock")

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
    gc.freeze()  # Otherwise each full collection goes through all of torch and transformers.


@pytest.fixture
def cli(tmp_path):
    def cli(*arguments, stdin=b"", status=0, **environment):
        done = subprocess.run(
            [sys.executable, "-m", "crasp", *arguments],
            input=stdin,
            capture_output=True,
            cwd=tmp_path,
            env=os.environ | environment,
        )
        assert done.returncode == status, done.stderr
        assert b"Traceback" not in done.stderr
        return (done.stderr if status else done.stdout).decode()

    return cli


@pytest.fixture(scope="session")
def missing():
    """What a test does when its tool is not installed."""
    return pytest.fail if os.environ.get("CRASP_REQUIRE_TOOLS") else pytest.skip
