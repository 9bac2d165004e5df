"""The tests of the CUDA device. They run on a double of NVIDIA's libraries, or on a real GPU.

    pytest tests/cuda               on the double (see double/__init__.py), which needs g++ and the NVRTC wheel
    pytest tests/cuda --real-gpu    on the GPU, as does TAPEGRAD_REAL_GPU=1; nothing is built

The mark `real_gpu` is for a test that is too large for the double, and `double` for one that needs its counters
or limits. Each is deselected on the other. The fixture `counts` implies `double`.

devices.py has the helpers. `same_on_both(function, *inputs)` compares results and gradients with the CPU's.
"""

import os
import shutil
import tempfile

import pytest

import double
import tapegrad as tg
from fixtures import fresh_state, python  # noqa: F401


def pytest_addoption(parser):
    parser.addoption("--real-gpu", action="store_true", help="use the GPU, and not the double of its driver")


def pytest_configure(config):
    config.addinivalue_line("markers", "real_gpu: runs only on a real GPU")
    config.addinivalue_line("markers", "double: runs only on the double of the driver")
    if config.getoption("--real-gpu", False):
        os.environ["TAPEGRAD_REAL_GPU"] = "1"
    if is_real():
        if reason := tg.cuda.why_unavailable():
            raise pytest.UsageError(reason)
    else:
        double.install()
        # The double's images must stay out of the user's cache of real ones.
        folder = os.environ["TAPEGRAD_KERNEL_CACHE"] = tempfile.mkdtemp(prefix="tapegrad-kernels-")
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))


def is_real():
    return os.environ.get("TAPEGRAD_REAL_GPU") == "1"


def pytest_collection_modifyitems(config, items):
    def belongs(item):
        if is_real():
            return not item.get_closest_marker("double") and "counts" not in item.fixturenames
        return not item.get_closest_marker("real_gpu")

    config.hook.pytest_deselected(items=[item for item in items if not belongs(item)])
    items[:] = filter(belongs, items)


@pytest.fixture(autouse=True)
def driver_is_not_misused():
    """Some results of the driver are ignored, such as those in destructors."""
    if is_real():
        yield
        return
    double.install().turn = 0
    counts = double.Counts()
    yield
    assert counts.misuses == 0, "the double refused a call or stopped a kernel; stderr says why"


@pytest.fixture
def counts():
    """The launches, graph_launches, products, uploads, downloads and waits since the start, or `reset()`."""
    return double.Counts()
