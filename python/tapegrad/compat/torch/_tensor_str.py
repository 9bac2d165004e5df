"""Printing, for libraries that write tensors as text."""

import re
from typing import Any

from tapegrad import Var, set_printoptions, zeros
from tapegrad.printing import format_elements as _tensor_str
from tapegrad.printing import get_printoptions, printoptions

__all__ = [
    "PRINT_OPTS",
    "_add_suffixes",
    "_str_intern",
    "_tensor_str",
    "get_printoptions",
    "printoptions",
    "set_printoptions",
]


def _add_suffixes(text: str, suffixes: list[str], indent: int, force_newline: bool) -> str:
    """Closes a tensor's text with its notes, each on a new line if it would not fit."""
    for number, suffix in enumerate(suffixes):
        is_too_long = len(text.rpartition("\n")[2]) + len(suffix) + 4 > get_printoptions()["linewidth"]
        text += (",\n" + " " * indent if is_too_long or (force_newline and not number) else ", ") + suffix
    return text + ")"


def _str_intern(tensor: Var, *, tensor_contents: str | None = None) -> str:
    """The text of a subclass's tensor, with this in place of its elements."""
    if tensor_contents is None:
        return Var.__repr__(tensor)
    prefix = f"{type(tensor).__name__}("
    notes = re.findall(r"(?:device|dtype)=[^,)]+", repr(zeros((), dtype=tensor.dtype, device=tensor.device)))
    return _add_suffixes(prefix + tensor_contents, notes, len(prefix), False)


class _Options:
    def __getattr__(self, name: str) -> Any:
        if name not in get_printoptions():
            raise AttributeError(f"there is no print option {name!r}", name=name)
        return get_printoptions()[name]

    def __setattr__(self, name: str, value: Any) -> None:
        set_printoptions(**get_printoptions() | {name: value})


PRINT_OPTS = _Options()
