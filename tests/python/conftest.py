import os
import signal
import subprocess
import sys

import pytest
from hypothesis import settings

import tapegrad as tg

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=300)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def fresh_state():
    tg.manual_seed(0)
    tg.set_grad_enabled(True)


@pytest.fixture(params=tg._C._available_isas())
def isa(request):
    """Runs the test once on each instruction set that this machine has."""
    default = tg._C._isa()
    tg._C._select_isa(request.param)
    yield request.param
    tg._C._select_isa(default)


@pytest.fixture
def threads():
    """Sets the thread count for the length of the test."""
    default = tg.get_num_threads()
    yield tg.set_num_threads
    tg.set_num_threads(default)


@pytest.fixture
def ctrl_c():
    """Presses Ctrl-C, which a suite that a shell started in the background would otherwise ignore."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: os.kill(os.getpid(), signal.SIGINT)
    signal.signal(signal.SIGINT, previous)


@pytest.fixture
def python():
    """Runs a program in a fresh interpreter, and returns what it printed."""

    def run(program, **options):
        done = subprocess.run(
            [sys.executable, "-c", program],
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
            **options,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "unsanitized: a sanitizer would change its result, or make it take minutes"
    )
