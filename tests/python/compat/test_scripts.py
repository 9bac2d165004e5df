"""The programs in tests/scripts learn under `tapegrad run`. tests/peers runs the same tests under PyTorch."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parent.parent.parent / "scripts"


@pytest.fixture
def interpreter():
    return [sys.executable, "-m", "tapegrad", "run"]


@pytest.fixture
def lines(interpreter, tmp_path):
    def run(script, *words):
        command = [*interpreter, SCRIPTS / script, *words]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    return run


def test_the_gpt_learns_its_text_and_resumes_exactly(lines):
    whole = lines("gpt.py", "--checkpoint", "whole.pt")
    assert whole[-1] == "the quick brown fox jumps over the lazy dog"
    assert lines("gpt.py", "--steps", "30")[:-1] + lines("gpt.py") == whole


@pytest.mark.parametrize(
    ("script", "low", "high"),
    [("cnn.py", 0.95, 1), ("vae.py", 7, 14), ("lstm.py", 1, 1.15), ("policy_gradient.py", 3, 3.5)],
)
def test_a_script_reaches_its_score(lines, script, low, high):
    assert low <= float(lines(script)[-1].split()[-1]) <= high


@pytest.mark.parametrize("script", ["boilerplate.py", "habits.py", "idioms.py"])
def test_a_script_passes_its_own_checks(lines, script):
    assert lines(script) == ["passed"]
