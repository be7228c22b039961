"""A built wheel works away from the checkout."""

import os
import subprocess
import sys
from pathlib import Path


def test_the_wheel_compiles_and_runs(tmp_path):
    def run(*command, **environment):
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    root, site = Path(__file__).parent.parent, tmp_path / "site"
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, root)
    (wheel,) = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", site, wheel)
    assert (site / "crasp" / "py.typed").exists()

    where = run(sys.executable, "-c", "import crasp; print(crasp.__file__)", PYTHONPATH=str(site))
    assert where.startswith(str(site))
    run(site / "bin" / "crasp", "compile", "dyck1", "-o", "m", PYTHONPATH=str(site))
    assert run(site / "bin" / "crasp", "run", "m", "(())", PYTHONPATH=str(site)) == "accept\t(())\n"
