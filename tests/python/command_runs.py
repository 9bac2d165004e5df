"""What the tests of the commands share."""

import json
from pathlib import Path

TEXT = "the quick brown fox jumps over the lazy dög\n" * 40
SMALL = ["--layers", "1", "--width", "32", "--heads", "2", "--context", "16", "--warmup", "5", "--lr", "0.01"]


def metrics(folder):
    return [json.loads(line) for line in Path(folder, "metrics.jsonl").read_text().splitlines()]


def results(folder):
    """All that a run wrote, but for its speed."""
    files = {
        str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()
    }
    return files | {"metrics.jsonl": [row | {"tokens_per_second": None} for row in metrics(folder)]}


def program(words, preamble=""):
    """A Python program that runs a command without the plot extra, after the preamble."""
    return "\n".join(
        [
            "import os, signal, sys",
            "from tapegrad.cli import _folder, main",
            "sys.modules['matplotlib'] = None",
            preamble,
            f"sys.exit(main({[str(word) for word in words]}))",
        ]
    )
