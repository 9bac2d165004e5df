"""Other people's libraries, unmodified, on tapegrad. `make test-libraries` makes their environment."""

import pytest
import torch


def pytest_configure():
    assert "tapegrad" in torch.__version__, "these tests are for tapegrad, and `torch` is PyTorch"


@pytest.fixture(autouse=True)
def same_start(tmp_path, monkeypatch):
    torch.manual_seed(0)
    monkeypatch.chdir(tmp_path)
