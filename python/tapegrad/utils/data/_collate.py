"""From samples to a batch of tensors."""

import copy
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np

from ... import _C
from ..._C import Var
from ..._types import DTYPES


def _is_numeric(value: object) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "OSU"


def _mapping_like(model: Any, items: dict[Any, Any]) -> Any:
    if isinstance(model, MutableMapping):
        twin = copy.copy(model)
        twin.update(items)
        return twin
    try:
        return type(model)(items)
    except TypeError:
        return items


def _sequence_like(model: Any, items: list[Any]) -> Any:
    if isinstance(model, tuple):
        return type(model)(*items) if hasattr(model, "_fields") else items
    try:
        return type(model)(items)
    except TypeError:
        return items


def _as_tensor(value: Any) -> Var:
    """A tensor stays where it is, and anything else goes to the CPU, whatever the default device is."""
    return value if isinstance(value, Var) else _C.as_tensor(value, device="cpu")


def _stacked(batch: Sequence[Any]) -> Var:
    if len(shapes := {tuple(np.shape(sample)) for sample in batch}) > 1:
        raise RuntimeError(
            f"default_collate: the samples must be of equal size, but have shapes such as {sorted(shapes)[:4]}; "
            "pad them in a collate_fn"
        )
    return _C.stack([_as_tensor(sample) for sample in batch])


def default_collate(batch: Sequence[Any]) -> Any:
    """Stacks tensors, arrays and numbers, inside any dicts, tuples and lists. Text stays as it is."""
    if not len(batch):
        raise IndexError("default_collate: the batch has no samples")
    first = batch[0]
    if isinstance(first, Var):
        try:
            return _C.stack(tuple(batch))
        except (RuntimeError, TypeError):
            return _stacked(batch)
    if isinstance(first, str | bytes):
        return batch
    if _is_numeric(first):
        return _stacked(batch) if isinstance(first, np.ndarray) else _as_tensor(np.array(batch))
    if isinstance(first, int | float):
        return _C.tensor(batch, dtype=DTYPES["float64"] if isinstance(first, float) else None, device="cpu")
    if isinstance(first, Mapping):
        return _mapping_like(
            first, {key: default_collate([sample[key] for sample in batch]) for key in first}
        )
    if isinstance(first, Sequence):
        if len(lengths := set(map(len, batch))) > 1:
            raise RuntimeError(
                f"default_collate: the samples must be of equal size, but have lengths such as {sorted(lengths)[:4]}; "
                "pad them in a collate_fn"
            )
        return _sequence_like(first, [default_collate(column) for column in zip(*batch, strict=True)])
    found = f"an array of {first.dtype}" if isinstance(first, np.ndarray) else type(first).__name__
    raise TypeError(
        f"default_collate: a batch must contain tensors, arrays, numbers, text, dicts or lists, not {found}; "
        "convert it in the dataset, or pass a collate_fn"
    )


def default_convert(data: Any) -> Any:
    """Turns the NumPy arrays and numbers in one sample into tensors."""
    if _is_numeric(data):
        return _as_tensor(data)
    if isinstance(data, Mapping):
        return _mapping_like(data, {key: default_convert(data[key]) for key in data})
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        return _sequence_like(data, [default_convert(item) for item in data])
    return data


def pinned(data: Any) -> Any:
    """A batch with its CPU tensors in pinned memory. Another kind of object may have its own `pin_memory`."""
    if isinstance(data, Var):
        return data.pin_memory() if data.is_cpu else data
    if hasattr(data, "pin_memory"):
        return data.pin_memory()
    if isinstance(data, Mapping):
        return _mapping_like(data, {key: pinned(data[key]) for key in data})
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        items = [pinned(item) for item in data]
        return tuple(items) if type(data) is tuple else _sequence_like(data, items)
    return data
