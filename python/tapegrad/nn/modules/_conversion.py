"""Converting a module's tensors, in place."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from ... import _C, _sharing, _types
from ..._C import NoGrad, Var
from ..._types import DTYPES
from ..parameter import Parameter
from ._members import Members

if TYPE_CHECKING:
    from .module import Module

_Self = TypeVar("_Self", bound="Convertible")


class Convertible:
    """The part of `Module` that changes the dtypes and the memory of its parameters and buffers."""

    _parameters: dict[str, Parameter | None]
    _buffers: dict[str, Var | None]

    if TYPE_CHECKING:

        def children(self) -> Iterator[Module]: ...
        def buffers(self) -> Iterator[Var]: ...
        def _registry(self, registry: str) -> Members[Any]: ...

    def _apply(self: _Self, fn: Callable[[Var], Var], recurse: bool = True) -> _Self:
        """Replaces each buffer, and each parameter's data, by `fn` of it. Every conversion comes through here."""
        for child in self.children() if recurse else ():
            child._apply(fn)
        for parameter in self._parameters.values():
            if parameter is not None:
                with NoGrad():
                    data = fn(parameter)
                if data is not parameter:
                    parameter.data = data
        self._registry("_buffers").update(
            {name: fn(buffer) for name, buffer in self._buffers.items() if buffer is not None}
        )
        return self

    def to(self: _Self, *args: Any, memory_format: object = None, **kwargs: Any) -> _Self:
        """Converts the floating and complex parameters and buffers in place. Takes what `Var.to` takes.

        Weights keep their layout whatever `memory_format` says, which changes no result.
        """
        probes = [
            _C.empty(0, dtype=DTYPES[name]).to(*args, **kwargs).dtype for name in ("float32", "float64")
        ]
        if probes[0] is not probes[1]:
            return self  # only a device was named
        if not (probes[0].is_floating_point or probes[0].is_complex):
            raise TypeError(f"to: a module takes a floating or complex dtype, not {probes[0]}")
        return self._convert(probes[0], lambda tensor: tensor.is_floating_point() or tensor.is_complex())

    def _convert(
        self: _Self, dtype: _types.dtype, is_chosen: Callable[[Var], bool] = Var.is_floating_point
    ) -> _Self:
        converted = functools.cache(lambda tensor: tensor.to(dtype))  # a shared buffer stays shared
        buffers = set(self.buffers())
        return self._apply(lambda x: x if not is_chosen(x) else converted(x) if x in buffers else x.to(dtype))

    def to_empty(self: _Self, *, device: str | _types.device | None, recurse: bool = True) -> _Self:
        """`to(device)`. PyTorch leaves the values unspecified; here they stay."""
        return self.to(device)

    def share_memory(self: _Self) -> _Self:
        """Moves the parameters and buffers to memory that child processes share."""
        return self._apply(_sharing.share_memory_)

    def cpu(self: _Self) -> _Self:
        """The module itself: it is always on the CPU."""
        return self

    def cuda(self: _Self, device: int | None = None) -> _Self:
        """Raises an error: tapegrad runs on the CPU alone."""
        return self.to("cuda" if device is None else device)

    def type(self: _Self, dst_type: Any) -> _Self:
        """Converts every parameter and buffer, integer ones too, to a dtype or a type such as `FloatTensor`."""
        return self._convert(_C.empty(0).type(dst_type).dtype, lambda _: True)

    def half(self: _Self) -> _Self:
        """Converts the floating parameters and buffers to float16."""
        return self._convert(DTYPES["float16"])

    def bfloat16(self: _Self) -> _Self:
        """Converts the floating parameters and buffers to bfloat16."""
        return self._convert(DTYPES["bfloat16"])

    def float(self: _Self) -> _Self:
        """Converts the floating parameters and buffers to float32."""
        return self._convert(DTYPES["float32"])

    def double(self: _Self) -> _Self:
        """Converts the floating parameters and buffers to float64."""
        return self._convert(DTYPES["float64"])
