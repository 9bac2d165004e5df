import sys
from pathlib import Path

import pytest

from command_runs import TEXT
from tapegrad.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command in a folder that has text.txt, and gives (exit code, output, errors)."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.fsync", lambda _: None)  # waiting for the disk would be most of the time
    Path("text.txt").write_text(TEXT, encoding="utf-8")

    def call(*words, plots=False):
        with monkeypatch.context() as patch:
            if not plots:
                patch.setitem(sys.modules, "matplotlib", None)
            try:
                code = main([str(word) for word in words])
            except SystemExit as exit:
                code = exit.code
        return code, *capsys.readouterr()

    return call
