"""Making a module whose values are about to be replaced."""

from collections.abc import Callable
from typing import Any, TypeVar

from ..._C import default_generator

_Module = TypeVar("_Module")


def skip_init(module_cls: Callable[..., _Module], *args: Any, **kwargs: Any) -> _Module:
    """Makes the module without using up random numbers. Its values are unspecified."""
    state = default_generator.get_state()
    try:
        return module_cls(*args, **kwargs)
    finally:
        default_generator.set_state(state)
