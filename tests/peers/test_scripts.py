"""The programs in tests/scripts pass the same tests under PyTorch."""

import sys

import pytest

from compat.test_scripts import *  # noqa: F403


@pytest.fixture
def interpreter(monkeypatch):
    monkeypatch.setenv(
        "OMP_NUM_THREADS", "1"
    )  # on a busy machine, its threads take minutes over these tiny ops
    return [sys.executable]
