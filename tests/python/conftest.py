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
    """Presses Ctrl-C."""
    return lambda: os.kill(os.getpid(), signal.SIGINT)


@pytest.fixture
def is_sanitized():
    return "TAPEGRAD_SANITIZED_BUILD" in os.environ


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


def pytest_configure(config):
    # A suite that a shell started in the background ignores Ctrl-C, and so would its children.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    config.addinivalue_line(
        "markers", "unsanitized: a sanitizer's runtime breaks it, or it runs none of our C++"
    )
