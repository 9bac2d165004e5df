import os
import signal

import pytest
from hypothesis import settings

import tapegrad as tg
from fixtures import fresh_state, python  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=300)
settings.load_profile("seeded")


@pytest.fixture(params=tg._C._available_isas())
def isa(request):
    """Runs the test once on each instruction set that this machine has."""
    default = tg._C._isa()
    tg._C._select_isa(request.param)
    yield request.param
    tg._C._select_isa(default)


@pytest.fixture
def has_bfloat16_products(isa):
    """Whether large products have instructions for bfloat16. With AMX, that is for the system to grant."""
    x, products = tg.linspace(1, 2, 128 * 128).view(128, 128), []
    for level in ("medium", "high"):
        tg.set_float32_matmul_precision(level)
        products.append(x @ x)
    tg.set_float32_matmul_precision("highest")
    return not tg.equal(*products)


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


def pytest_configure(config):
    # A suite that a shell started in the background ignores Ctrl-C, and so would its children.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    config.addinivalue_line(
        "markers", "unsanitized: a sanitizer's runtime breaks it, or it runs none of our C++"
    )
