"""Running the programs of real llama.cpp. A test that needs one is skipped where it is missing."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

FLOAT32 = "-ctk", "f32", "-ctv", "f32", "-fa", "off"


def run(program, *arguments):
    places = os.pathsep.join([*os.get_exec_path(), os.path.dirname(sys.executable)])
    if (found := shutil.which("llama-completion", path=places)) is None:
        pytest.skip("llama.cpp is not installed")
    command = [Path(found).resolve().with_name(program), *map(str, arguments)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done


def complete(file, prompt, *options):
    """What it prints after the prompt. Only what the file says is left to steer it."""
    quiet = ["--no-display-prompt", "--no-warmup", "--no-escape", "--threads", 1]
    # It prints from a thread that it does not wait for, so a busy machine can cut the text short.
    for _ in range(30):
        done = run("llama-completion", "-m", file, "-p", prompt, *quiet, *options)
        text = done.stdout.decode().strip()
        if text.endswith("[end of text]") or b"total time" in done.stderr:
            return text
    raise AssertionError(f"llama.cpp never got to the end of its output: {text!r}")


def last_logits(file, prompt, *options):
    saving = ["--save-logits", "--logits-output-dir", file.parent]
    run("llama-debug", "-m", file, "-p", prompt, "--threads", 1, *saving, *options)
    return np.fromfile(file.with_name(f"llamacpp-{file.stem}.bin"), np.float32)


def tokenize(file, text):
    return json.loads(run("llama-tokenize", "-m", file, "--ids", "--no-escape", "-p", text).stdout)
