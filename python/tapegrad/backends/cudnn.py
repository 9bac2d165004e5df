"""`allow_tf32` lets the GPU's float32 convolutions use TF32. It starts as False, where PyTorch's is True."""

import sys as _sys
from types import ModuleType

from ._tf32 import convolutions as conv

__all__ = ["allow_tf32", "conv"]

allow_tf32: bool


def _passed_on(name: str) -> property:
    return property(lambda _: getattr(conv, name), lambda _, value: setattr(conv, name, value))


class _WithSwitches(ModuleType):
    """A module has properties only through its class."""

    allow_tf32 = _passed_on("allow_tf32")
    fp32_precision = _passed_on("fp32_precision")


_sys.modules[__name__].__class__ = _WithSwitches
