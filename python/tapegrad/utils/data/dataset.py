"""Collections of samples, and the ways to cut and join them."""

from __future__ import annotations

import bisect
import itertools
import math
import operator
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from ... import _C
from ..._C import Generator, Var
from ._shuffling import device_of

__all__ = [
    "ChainDataset",
    "ConcatDataset",
    "Dataset",
    "IterableDataset",
    "StackDataset",
    "Subset",
    "TensorDataset",
    "random_split",
]

_T_co = TypeVar("_T_co", covariant=True)


class Dataset(Generic[_T_co]):
    """Samples by index. Write `__getitem__` and `__len__`.

    If there is a `__getitems__`, from a list of indices to a list of samples, a loader calls it once for a batch.

    A sample is usually a pair (input, label). A `DataLoader` does the batching and the shuffling.

    >>> class Squares(tapegrad.utils.data.Dataset):
    ...     def __len__(self):
    ...         return 3
    ...
    ...     def __getitem__(self, index):
    ...         return index, index**2
    >>> next(iter(tapegrad.utils.data.DataLoader(Squares(), batch_size=3)))
    [tensor([0, 1, 2]), tensor([0, 1, 4])]
    """

    def __getitem__(self, index: Any) -> _T_co:
        raise NotImplementedError(f"{type(self).__name__} has no __getitem__ method")

    def __add__(self, other: Dataset[_T_co]) -> Dataset[_T_co]:
        return ConcatDataset([self, other])


class IterableDataset(Dataset[_T_co], Iterable[_T_co]):
    """A stream of samples. Write `__iter__`.

    Each of a loader's workers runs it on a copy, so it should choose its share by `get_worker_info()`.
    """

    def __add__(self, other: Dataset[_T_co]) -> Dataset[_T_co]:
        return ChainDataset([self, other])


class _BadDatasets(ValueError, AssertionError):
    """PyTorch raises one of these or the other."""


def _check_lengths(op: str, parts: Iterable[Any]) -> None:
    lengths = [len(part) for part in parts]
    if len(set(lengths)) != 1:
        raise _BadDatasets(f"{op}: needs one or more parts of the same length, but the lengths are {lengths}")


def _samples(dataset: Any, indices: Any) -> Any:
    fetch_all = getattr(dataset, "__getitems__", None)
    return fetch_all(indices) if callable(fetch_all) else [dataset[index] for index in indices]


class TensorDataset(Dataset[tuple[Var, ...]]):
    """Sample i is the tuple of each tensor's row i.

    Shapes: the tensors have the same first size, which is the number of samples.

    >>> inputs, labels = tapegrad.tensor([[1.0, 2.0], [3.0, 4.0]]), tapegrad.tensor([0, 1])
    >>> tapegrad.utils.data.TensorDataset(inputs, labels)[1]
    (tensor([3., 4.]), tensor(1))
    """

    def __init__(self, *tensors: Var) -> None:
        _check_lengths("TensorDataset", tensors)
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Var, ...]:
        return tuple(tensor[index] for tensor in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors[0])


class StackDataset(Dataset[Any]):
    """Sample i is the tuple of each dataset's sample i, or the dict of them if the datasets have names."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if args and kwargs:
            raise ValueError("StackDataset: give names to all the datasets or to none")
        _check_lengths("StackDataset", args or kwargs.values())
        self.datasets = args or kwargs

    def __getitem__(self, index: Any) -> Any:
        if isinstance(self.datasets, dict):
            return {name: dataset[index] for name, dataset in self.datasets.items()}
        return tuple(dataset[index] for dataset in self.datasets)

    def __len__(self) -> int:
        return len(next(iter(self.datasets.values() if isinstance(self.datasets, dict) else self.datasets)))


class ConcatDataset(Dataset[_T_co]):
    """Several datasets, end to end."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = list(datasets)
        if not self.datasets:
            raise _BadDatasets("ConcatDataset: needs at least one dataset")
        if any(isinstance(dataset, IterableDataset) for dataset in self.datasets):
            raise _BadDatasets("ConcatDataset: an IterableDataset has no indices; use ChainDataset")
        self.cumulative_sizes = list(itertools.accumulate(map(len, self.datasets)))

    def __getitem__(self, idx: Any) -> _T_co:
        index, length = operator.index(idx), self.cumulative_sizes[-1]
        if not -length <= index < length:
            error = ValueError if index < 0 else IndexError
            raise error(f"ConcatDataset: index {index} is outside its {length} samples")
        index %= length
        part = bisect.bisect_right(self.cumulative_sizes, index)
        sample: _T_co = self.datasets[part][index - (self.cumulative_sizes[part - 1] if part else 0)]
        return sample

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class ChainDataset(IterableDataset[Any]):
    """Several streams, one after another."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = datasets

    def __iter__(self) -> Iterator[Any]:
        for dataset in self.datasets:
            if not isinstance(dataset, IterableDataset):
                raise _BadDatasets(
                    f"ChainDataset: {type(dataset).__name__} is not an IterableDataset; use ConcatDataset"
                )
            yield from dataset

    def __len__(self) -> int:
        return sum(map(len, self.datasets))


class Subset(Dataset[_T_co]):
    """The samples of a dataset that have these indices."""

    def __init__(self, dataset: Any, indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, idx: Any) -> _T_co:
        index = [self.indices[i] for i in idx] if isinstance(idx, list) else self.indices[idx]
        sample: _T_co = self.dataset[index]
        return sample

    def __getitems__(self, indices: list[int]) -> list[_T_co]:
        if type(self).__getitem__ is not Subset.__getitem__:
            return [self[index] for index in indices]
        return list(_samples(self.dataset, [self.indices[index] for index in indices]))

    def __len__(self) -> int:
        return len(self.indices)


def random_split(
    dataset: Any, lengths: Sequence[int | float], generator: Generator | None = None
) -> list[Subset[Any]]:
    """Cuts a dataset at random into subsets of these lengths, or of these fractions if they sum to 1.

    No sample is in two of them. Pass a seeded `generator` to get the same split in every run.

    >>> generator = tapegrad.Generator().manual_seed(0)
    >>> train, held_out = tapegrad.utils.data.random_split(range(10), [0.8, 0.2], generator)
    >>> len(train), len(held_out)
    (8, 2)
    """
    total, given = len(dataset), list(lengths)
    if any(length < 0 for length in given):
        raise ValueError(f"random_split: the lengths {given} must not be negative")
    if math.isclose(sum(given), 1):
        counts = [math.floor(total * fraction) for fraction in given]
        for extra in range(total - sum(counts)):
            counts[extra % len(counts)] += 1
        if 0 in counts:
            warnings.warn(f"random_split: {given} of {total} samples leaves a subset empty", stacklevel=2)
    else:
        counts = [int(length) for length in given]
        if counts != given or sum(counts) != total:
            raise ValueError(
                f"random_split: {given} must be whole numbers that sum to the dataset's {total} samples, "
                "or fractions that sum to 1"
            )
    order = _C.randperm(total, generator=generator, device=device_of(generator)).cpu()
    return [Subset(dataset, part.tolist()) for part in order.split(counts)]
