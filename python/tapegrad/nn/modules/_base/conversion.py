"""Converting a module's tensors, in place."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from .... import _C, _signatures, _types
from ...._C import NoGrad, Var
from ...._tensor import sharing
from ...._types import DTYPES
from ...parameter import Parameter
from .members import Members

if TYPE_CHECKING:
    from ..module import Module

_Self = TypeVar("_Self", bound="Convertible")


def _is_inexact(tensor: Var) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


class Convertible:
    """The part of `Module` that changes the devices, the dtypes and the memory of its parameters and buffers."""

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

    @_signatures.like(lambda self, device=None, dtype=None, non_blocking=False, *, memory_format=None: None)
    def to(self: _Self, *args: Any, memory_format: object = None, **kwargs: Any) -> _Self:
        """Moves the parameters and buffers in place, and converts the floating and complex ones.

        As in `Var.to`, the first argument may also be a dtype, or a tensor to match.
        Weights keep their layout whatever `memory_format` says, which changes no result.

        It returns the module. Inputs must be moved too, and a tensor's `to` does not work in place.

        >>> layer = nn.Linear(2, 1).to("cpu", tapegrad.float64)
        >>> layer.weight.dtype
        tapegrad.float64
        """
        single, double = (
            _C.empty(0, dtype=DTYPES[name], device="cpu").to(*args, **kwargs)
            for name in ("float32", "float64")
        )
        named = args[0] if args else kwargs.get("device", kwargs.get("tensor"))
        device = single.device if isinstance(named, str | int | _C.device | Var) else None
        dtype = single.dtype if single.dtype is double.dtype else None
        if dtype is not None and not _is_inexact(single):
            raise TypeError(f"to: a module takes a floating or complex dtype, not {dtype}")
        return self._replace(lambda x: x.to(device, dtype if _is_inexact(x) else None))

    def _replace(self: _Self, convert: Callable[[Var], Var], recurse: bool = True) -> _Self:
        """`_apply`, after which a shared buffer is still shared."""
        buffers, once = set(self.buffers()), functools.cache(convert)

        def replacement(tensor: Var) -> Var:
            return once(tensor) if tensor in buffers else convert(tensor)

        # Subclasses override `_apply` with its first parameter alone.
        return self._apply(replacement) if recurse else self._apply(replacement, False)

    def _convert(self: _Self, dtype: _types.dtype) -> _Self:
        return self._replace(lambda x: x.to(dtype) if x.is_floating_point() else x)

    def to_empty(self: _Self, *, device: str | int | _C.device | None, recurse: bool = True) -> _Self:
        """Gives the parameters and buffers memory on a device, without copying them, as one on "meta" needs.

        Their values are unspecified, except that those that are there already stay.
        """
        target = None if device is None else _C._open_device(device)
        return self._replace(
            lambda x: x if target in (None, x.device) else _C.empty_like(x, device=target), recurse
        )

    def share_memory(self: _Self) -> _Self:
        """Moves the parameters and buffers, which must be on the CPU, to memory that child processes share."""
        return self._apply(sharing.share_memory_)

    def cpu(self: _Self) -> _Self:
        """Moves the parameters and buffers to the CPU."""
        return self._replace(Var.cpu)

    def cuda(self: _Self, device: str | int | _C.device | None = None) -> _Self:
        """Moves the parameters and buffers to the GPU. The parameters stay the same objects."""
        target = _C.empty(0, device="cpu").cuda(device).device
        return self._replace(lambda x: x.to(target))

    def type(self: _Self, dst_type: Any) -> _Self:
        """Converts every parameter and buffer, integer ones too, to a dtype or a type such as `cuda.FloatTensor`."""
        _C.empty(0, device="cpu").type(dst_type)  # a bad type is refused before anything changes
        return self._replace(lambda x: x.type(dst_type))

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
