"""The private helpers that libraries borrow."""

from collections.abc import Iterable, Sequence
from typing import Any

import tapegrad as tg

__all__ = [
    "_element_size",
    "_flatten_dense_tensors",
    "_get_device_index",
    "_rebuild_parameter",
    "_rebuild_tensor_v2",
    "_unflatten_dense_tensors",
]


def _element_size(dtype: tg.dtype) -> int:
    return dtype.itemsize


def _get_device_index(device: Any, optional: bool = False, allow_cpu: bool = False) -> int:
    if isinstance(device, int):
        return device
    place = tg.device("cuda" if device is None else device)
    if place.type == "cpu" and allow_cpu:
        return -1
    if place.type == "cpu" or (place.index is None and not optional):
        raise ValueError(f"expected a GPU with an index, not {device}")
    return place.index or 0


def _flatten_dense_tensors(tensors: Iterable[tg.Var]) -> tg.Var:
    return tg.cat([tensor.reshape(-1) for tensor in tensors])


def _unflatten_dense_tensors(flat: tg.Var, tensors: Sequence[tg.Var]) -> tuple[tg.Var, ...]:
    sizes = [tensor.numel() for tensor in tensors]
    parts = flat[: sum(sizes)].split(sizes)
    return tuple(part.view_as(like) for part, like in zip(parts, tensors, strict=True))


def _rebuild_tensor_v2(
    storage: tg.TypedStorage,
    offset: int,
    size: Sequence[int],
    stride: Sequence[int],
    requires_grad: bool,
    backward_hooks: object,
) -> tg.Var:
    """Files hold no hooks, so `backward_hooks` is empty."""
    blank = tg.empty(0, dtype=storage.dtype, device=storage.device)
    return blank.set_(storage, offset, size, stride).requires_grad_(requires_grad)


def _rebuild_parameter(data: tg.Var, requires_grad: bool, backward_hooks: object) -> tg.Var:
    return tg.nn.Parameter(data, requires_grad)
