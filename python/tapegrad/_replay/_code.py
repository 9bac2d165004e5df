"""The names in a function's code, and its lines for messages."""

import dis
import functools
import inspect
import linecache
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any, NamedTuple

from ..autograd._anomaly import users_line
from . import _known


class Names(NamedTuple):
    globals: tuple[str, ...]
    attributes: tuple[str, ...]
    imports: tuple[str, ...]


def _with_lines(code: CodeType) -> Iterator[tuple[dis.Instruction, int]]:
    starts, line = dict(dis.findlinestarts(code)), code.co_firstlineno
    for instruction in dis.get_instructions(code):
        line = starts.get(instruction.offset) or line
        yield instruction, line


@functools.lru_cache(maxsize=4096)
def names_in(code: CodeType) -> Names:
    """A name counts as a global unless its instruction says otherwise."""
    found: tuple[dict[str, None], ...] = ({}, {}, {})
    for step in dis.get_instructions(code):
        if step.opcode in dis.hasname:
            is_attribute = step.opname.endswith(("ATTR", "METHOD", "IMPORT_FROM"))
            found[2 if step.opname == "IMPORT_NAME" else int(is_attribute)][step.argval] = None
    return Names(*map(tuple, found))


def may_read_settings(code: CodeType) -> bool:
    """Whether it has `param_groups` in any other form than `param_groups[0]["params"]`, which gives no number away."""
    if "param_groups" not in code.co_names:
        return "param_groups" in code.co_consts
    operands = [
        None if step.opname.startswith("BINARY") else step.argval for step in dis.get_instructions(code)
    ]
    uses = (operands[i + 1 : i + 5] for i, operand in enumerate(operands) if operand == "param_groups")
    return any(use != [0, None, "params", None] for use in uses)


class Site(NamedTuple):
    """A place in the user's code: a line, or else the first use of a name."""

    code: CodeType
    line: int | None = None
    name: str = ""

    @staticmethod
    def around(frame: FrameType, name: str = "") -> "Site":
        """Where `frame` uses `name`; or, if that is a package's code, the user's line that led to it."""
        outer: FrameType | None = frame
        while outer is not None and _known.is_installed(outer.f_code.co_filename):
            outer = outer.f_back
        if outer is None or outer is frame:
            return Site(frame.f_code, None if name else frame.f_lineno, name)
        return Site(outer.f_code, outer.f_lineno)

    def __str__(self) -> str:
        uses = (line for step, line in _with_lines(self.code) if step.argval == self.name)
        return _quoted(self.code, self.line or next(uses, self.code.co_firstlineno))


def _quoted(code: CodeType, line: int) -> str:
    return f"{code.co_filename}:{line}: {linecache.getline(code.co_filename, line).strip()}"


def return_line(function: Any) -> str:
    """The function's return statement if it has only one, or else its first line."""
    function = inspect.unwrap(getattr(function, "forward", getattr(function, "func", function)))
    code = getattr(function, "__code__", None)
    if code is None:
        return users_line()
    lines = {line for step, line in _with_lines(code) if step.opname.startswith("RETURN")}
    return f"{_quoted(code, lines.pop() if len(lines) == 1 else code.co_firstlineno)}\n  called at {users_line()}"
