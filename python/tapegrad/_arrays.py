"""Rarer ways to make a tensor, which older scripts and `safetensors.torch` use."""

import math
import os
from typing import Any

import numpy as np

import tapegrad as tg


def range(
    start: float, end: float, step: float = 1, *, dtype: tg.dtype | None = None, **options: Any
) -> tg.Var:
    """`arange` that includes its end, and has the default floating dtype."""
    last = math.floor((end - start) / step)
    return tg.arange(start, start + (last + 0.5) * step, step, dtype=tg.float64, **options).to(
        dtype or tg.get_default_dtype()
    )


def asarray(
    obj: Any,
    *,
    dtype: tg.dtype | None = None,
    device: str | tg.device | None = None,
    copy: bool | None = None,
    requires_grad: bool = False,
) -> tg.Var:
    """`as_tensor`, which always copies if `copy` is true, and refuses to if it is false."""
    tensor = tg.as_tensor(obj, dtype=dtype, device=device)
    if copy is False and not (
        isinstance(obj, tg.Var | np.ndarray)
        and tg.as_tensor(obj, device="meta").dtype is tensor.dtype
        and tensor.device == (obj.device if isinstance(obj, tg.Var) else tg.device("cpu"))
    ):
        raise ValueError(f"asarray: cannot give this {type(obj).__name__} as {tensor.dtype} without a copy")
    tensor = tensor.clone() if copy else tensor
    return tensor.requires_grad_() if requires_grad and not tensor.requires_grad else tensor


def frombuffer(
    buffer: Any, *, dtype: tg.dtype, count: int = -1, offset: int = 0, requires_grad: bool = False
) -> tg.Var:
    """A vector on the buffer's memory. If that is read-only, the tensor refuses writes."""
    element = tg.empty(0, dtype=dtype, device="cpu").numpy().dtype
    return tg.from_numpy(np.frombuffer(buffer, element, count, offset)).requires_grad_(requires_grad)


class UntypedStorage:
    """A file's bytes, mapped into memory. A slice of it is a tensor."""

    _bytes: tg.Var

    @classmethod
    def from_file(
        cls, filename: str | os.PathLike[str], shared: bool = False, nbytes: int = 0
    ) -> "UntypedStorage":
        """Writes reach the file only if it is `shared`."""
        storage = cls()
        storage._bytes = tg.from_numpy(
            np.memmap(filename, np.uint8, "r+" if shared else "c", shape=(nbytes,))
        )
        return storage

    def untyped(self) -> "UntypedStorage":
        return self

    def __getitem__(self, part: slice) -> tg.Var:
        return self._bytes[part]
