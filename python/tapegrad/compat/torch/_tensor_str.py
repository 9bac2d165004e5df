"""Printing, for libraries that write tensors as text."""

from typing import Any

from tapegrad import set_printoptions
from tapegrad.printing import format_elements as _tensor_str
from tapegrad.printing import get_printoptions, printoptions

__all__ = ["PRINT_OPTS", "_tensor_str", "get_printoptions", "printoptions", "set_printoptions"]


class _Options:
    def __getattr__(self, name: str) -> Any:
        if name not in get_printoptions():
            raise AttributeError(f"there is no print option {name!r}", name=name)
        return get_printoptions()[name]

    def __setattr__(self, name: str, value: Any) -> None:
        set_printoptions(**get_printoptions() | {name: value})


PRINT_OPTS = _Options()
