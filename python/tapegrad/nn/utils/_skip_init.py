"""Making a module whose values are about to be replaced."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from ... import _C
from ..._random import default_states, set_default_states

_Module = TypeVar("_Module")


def skip_init(module_cls: Callable[..., _Module], *args: Any, **kwargs: Any) -> _Module:
    """Makes the module without using up random numbers. Its values are unspecified.

    One that takes a `device` is built on "meta" and then given memory, so no time goes into its starting values.
    """
    if "device" in inspect.signature(module_cls).parameters:
        device = _C.empty(0, device=kwargs.pop("device", None)).device
        outline: Any = module_cls(*args, device="meta", **kwargs)
        module: _Module = outline.to_empty(device=device)
        return module
    states = default_states()
    try:
        return module_cls(*args, **kwargs)
    finally:
        set_default_states(states)
