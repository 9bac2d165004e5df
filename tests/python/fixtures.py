"""The fixtures that tests/cuda uses too."""

import subprocess
import sys

import pytest

import tapegrad as tg


@pytest.fixture(autouse=True)
def fresh_state():
    tg.manual_seed(0)
    tg.set_grad_enabled(True)


@pytest.fixture
def python():
    """Runs a program in a fresh interpreter, and returns what it printed."""

    def run(program, **options):
        done = subprocess.run(
            [sys.executable, "-c", program],
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
            **options,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
