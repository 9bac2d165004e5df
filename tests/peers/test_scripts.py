"""The programs in tests/scripts pass the same tests under PyTorch."""

import sys

import pytest

from compat.test_scripts import *  # noqa: F403


@pytest.fixture
def interpreter():
    return [sys.executable]
