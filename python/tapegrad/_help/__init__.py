"""The long docstrings of the extension's functions and methods, which are read when one is first asked for.

The summary of each is in C++, beside what it describes. What follows the summary is in a text file here, under a
line `== NAME`. NAME is as in `tapegrad._C`: `matmul`, `Var.view`, or `_nn_relu` for `nn.functional.relu`. A method
without a text of its own has its function's.
"""

import functools
import re
from pathlib import Path
from typing import NamedTuple


class Text(NamedTuple):
    topic: str  # its file's name
    body: str


@functools.cache
def texts() -> dict[str, Text]:
    """Every text, by its name."""
    found = {}
    for file in sorted(Path(__file__).parent.glob("*.txt")):
        parts = re.split(r"^== (\S+)\n", file.read_text("utf-8"), flags=re.MULTILINE)
        for name, body in zip(parts[1::2], parts[2::2], strict=True):
            found[name] = Text(file.stem, body.strip("\n"))
    return found


def text_of(name: str) -> Text | None:
    """The text of a function or a method, if it has one."""
    return texts().get(name) or texts().get(name.removeprefix("Var."))


def describe(name: str, summary: str) -> str:
    """The whole docstring."""
    text = text_of(name)
    return f"{summary}\n\n{text.body}" if text else summary
