"""The line of the model that is running, for messages."""

import ast
import functools
import linecache
import logging
import os
import re
import sys
from types import CodeType, FrameType
from typing import NamedTuple

_SIZES = os.path.dirname(__file__) + os.sep
_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep
_PRINTS = re.compile(r"print|warn|debug|info|warning(_once)?")
_PRINTS_OR_CHECKS = re.compile(_PRINTS.pattern + r"|_assert|\w*_check(_with)?")


class Line(NamedTuple):
    file: str
    number: int

    def __str__(self) -> str:
        source = linecache.getline(self.file, self.number).strip()
        return f"{self.file}:{self.number}" + (f" (`{source}`)" if source else "")

    @property
    def briefly(self) -> str:
        return f"{os.path.basename(self.file)}:{self.number}"

    def does_without_keys(self) -> bool:
        """einops caches by shape, and works the same result out afresh if a size has no hash, as PyTorch's has none."""
        return self.file.endswith(os.path.join("einops", "einops.py"))

    def only_shows(self, *, is_text: bool) -> bool:
        """Whether a number that becomes plain here is only printed or logged, or is the text of an error."""
        if self.file == logging.__file__:
            return True
        calls = _calls_by_line("".join(linecache.getlines(self.file)))
        return bool((_PRINTS_OR_CHECKS if is_text else _PRINTS).fullmatch(calls.get(self.number, "")))


@functools.lru_cache(maxsize=16)
def _calls_by_line(source: str) -> dict[int, str]:
    """The function's name, for each line of a statement that is one call."""
    try:
        nodes = ast.walk(ast.parse(source))
    except SyntaxError:  # a notebook's cell may have lines for its shell
        return {}
    return {
        number: ast.unparse(node.value.func).rpartition(".")[2]
        for node in nodes
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
        for number in range(node.lineno, (node.end_lineno or 0) + 1)
    }


def current_line(outermost: CodeType) -> Line:
    """The innermost one outside tapegrad, or failing that our own. The search ends at a frame of `outermost`."""
    frame: FrameType | None = sys._getframe(1)
    own = None
    while frame and frame.f_code is not outermost:
        file = frame.f_code.co_filename
        if not file.startswith(_PACKAGE):
            return Line(file, frame.f_lineno)
        if own is None and not file.startswith(_SIZES):
            own = Line(file, frame.f_lineno)
        frame = frame.f_back
    return own or Line("the model", 0)
