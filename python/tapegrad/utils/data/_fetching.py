"""Making one batch, in the loader's process or in a worker."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ... import _C
from ..._C import Var
from ..._types import DTYPES
from ._collate import default_collate
from .dataset import IterableDataset, StackDataset, Subset, TensorDataset, _samples
from .sampler import _batches

_INDEX_TYPES = {int, np.int64, np.int32}


class Exhausted:
    """What a stream gives in place of a batch once it has ended."""


def _behaves_as(dataset: Any, kind: type) -> bool:
    """A subclass that makes its samples in its own way must be asked for each."""
    return isinstance(dataset, kind) and all(
        getattr(type(dataset), name, None) is getattr(kind, name, None)
        for name in ("__getitem__", "__getitems__")
    )


def _is_index(value: Any, rank: int) -> bool:
    return isinstance(value, Var) and value.ndim == rank and value.dtype in (DTYPES["int64"], DTYPES["int32"])


def _index_of(indices: Any) -> Var | None:
    if isinstance(indices, list | tuple):
        kinds = set(map(type, indices))
        if kinds == {Var} and all(_is_index(index, 0) for index in indices):
            return _C.stack(indices)
        return (
            _C.tensor(indices, dtype=DTYPES["int64"], device="cpu")
            if kinds and kinds <= _INDEX_TYPES
            else None
        )
    if isinstance(indices, np.ndarray) and indices.dtype.kind == "i":
        indices = _C.as_tensor(indices, device="cpu")
    return indices if _is_index(indices, 1) else None


def _gathered(dataset: Any, index: Var | None) -> Any:
    """What `default_collate` would make of these samples, in one op for each tensor; None if they are not in memory."""
    if index is None:
        return None
    if _behaves_as(dataset, Var):
        return dataset[index.to(dataset.device)].contiguous()
    if _behaves_as(dataset, np.ndarray):
        return (
            _C.as_tensor(dataset[index.cpu().numpy()], device="cpu").contiguous()
            if dataset.dtype.kind in "biufc"
            else None
        )
    if _behaves_as(dataset, Subset):
        chosen = dataset.indices
        if isinstance(chosen, Var | np.ndarray):
            return _gathered(dataset.dataset, _index_of(_gathered(chosen, index)))
        return _gathered(dataset.dataset, _index_of([chosen[i] for i in index.tolist()]))
    if _behaves_as(dataset, TensorDataset):
        parts = dataset.tensors
    elif _behaves_as(dataset, StackDataset):
        parts = dataset.datasets
    else:
        return None
    columns = [_gathered(part, index) for part in (parts.values() if isinstance(parts, dict) else parts)]
    if any(column is None for column in columns):
        return None
    return dict(zip(parts, columns, strict=True)) if isinstance(parts, dict) else columns


class Fetcher:
    """Gives the batch for a task: its indices, one index if there is no batching, or None for a stream's next."""

    def __init__(
        self,
        dataset: Any,
        collate: Callable[[Any], Any],
        is_batched: bool,
        batch_size: int | None,
        drop_last: bool,
    ) -> None:
        self.dataset, self._collate, self._is_batched = dataset, collate, is_batched
        self._batch_size, self._drop_last = batch_size, drop_last
        self._stream: Iterator[Any] | None = None
        self._gathers = collate is default_collate and isinstance(
            dataset, Var | np.ndarray | Subset | TensorDataset | StackDataset
        )

    def start_epoch(self) -> None:
        if isinstance(self.dataset, IterableDataset):
            samples, size = iter(self.dataset), self._batch_size
            self._stream = samples if size is None else _batches(samples, size, self._drop_last)

    def fetch(self, task: Any) -> Any:
        try:
            if self._stream is not None:
                samples = next(self._stream, Exhausted)
                return Exhausted if samples is Exhausted else self._collate(samples)
            if not self._is_batched:
                return self._collate(self.dataset[task])
            batch = _gathered(self.dataset, _index_of(task)) if self._gathers else None
            return self._collate(_samples(self.dataset, task)) if batch is None else batch
        except StopIteration as error:  # it would pass for the end of the epoch
            raise RuntimeError("DataLoader: the dataset or collate_fn raised StopIteration") from error
