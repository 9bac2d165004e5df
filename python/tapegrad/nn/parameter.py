"""The tensors that a module trains."""

from typing import cast

from .. import _C
from .._C import Var


class Parameter(Var):
    """A leaf that requires a gradient by default. Assigned to a module, it becomes one of its parameters.

    It shares the memory of `data`.
    """

    def __new__(cls, data: Var | None = None, requires_grad: bool = True) -> "Parameter":
        if not isinstance(data, Var | None):
            raise TypeError(f"Parameter: expected a tensor, not {type(data).__name__}")
        return cast(Parameter, _C._make_subclass(cls, _C.empty(0) if data is None else data, requires_grad))

    def __init__(self, data: Var | None = None, requires_grad: bool = True) -> None:
        pass

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"


class Buffer(Var):
    """Assigned to a module, it becomes one of its buffers. It shares the memory of `data`."""

    persistent: bool

    def __new__(cls, data: Var | None = None, *, persistent: bool = True) -> "Buffer":
        if not isinstance(data, Var | None):
            raise TypeError(f"Buffer: expected a tensor, not {type(data).__name__}")
        source = _C.empty(0) if data is None else data
        return cast(Buffer, _C._make_subclass(cls, source, source.requires_grad))

    def __init__(self, data: Var | None = None, *, persistent: bool = True) -> None:
        self.persistent = persistent
