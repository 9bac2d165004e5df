import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def folder(tmp_path):
    """Writes files, given by name and text, and returns their folder."""

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(textwrap.dedent(text), encoding="utf-8")
        return tmp_path

    return write


@pytest.fixture
def launch(tmp_path):
    """Runs `tapegrad run` with these words, or plain Python, and gives (exit code, output, errors)."""

    def run(*words, plain=False, **options):
        command = [sys.executable, *([] if plain else ["-m", "tapegrad", "run"]), *map(str, words)]
        done = subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, timeout=300, check=False, **options
        )
        return done.returncode, done.stdout, done.stderr

    return run


@pytest.fixture
def passes(folder, launch):
    """Runs a script under `tapegrad run`, which must end well and in silence, and returns what it printed."""

    def run(text, *words):
        folder({"script.py": text})
        code, output, errors = launch("script.py", *words)
        assert (code, errors) == (0, "")
        return output.strip()

    return run
