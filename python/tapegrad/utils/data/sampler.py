"""The orders in which a loader visits a dataset. Each makes its indices as they are asked for."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence, Sized
from numbers import Integral
from typing import Any, Generic, TypeVar

from ... import _C
from ..._C import Generator, Var
from ..._types import DTYPES
from ._shuffling import CHUNK, drawn, forked, numbers, shuffled

__all__ = [
    "BatchSampler",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
    "SubsetRandomSampler",
    "WeightedRandomSampler",
]

_T_co = TypeVar("_T_co", covariant=True)


def _positive(op: str, name: str, value: Any) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or value <= 0:
        raise ValueError(f"{op}: {name} must be a positive integer, not {value!r}")
    return int(value)


def _flag(op: str, name: str, value: Any, error: type[Exception] = ValueError) -> bool:
    if not isinstance(value, bool):
        raise error(f"{op}: {name} must be True or False, not {value!r}")
    return value


def _batches(items: Iterable[Any], size: int, drop_last: bool) -> Iterator[list[Any]]:
    remaining = iter(items)
    while batch := list(itertools.islice(remaining, size)):
        if len(batch) == size or not drop_last:
            yield batch


class Sampler(Generic[_T_co]):
    """An order of indices. Write `__iter__`, and `__len__` if the loader is to have a length.

    `data_source` is what older subclasses pass; it is not used.
    """

    def __init__(self, data_source: object = None) -> None:
        pass

    def __iter__(self) -> Iterator[_T_co]:
        raise NotImplementedError(f"{type(self).__name__} has no __iter__ method")


class SequentialSampler(Sampler[int]):
    """0, 1, 2 and so on."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self.data_source)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """A new random order each time. Without replacement, more samples than there are take several orders."""

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        self.data_source, self.generator, self._num_samples = data_source, generator, num_samples
        self.replacement = _flag("RandomSampler", "replacement", replacement, TypeError)
        self._size()
        _positive("RandomSampler", "num_samples", self.num_samples)

    def _size(self) -> int:
        if not len(self.data_source):
            raise ValueError(
                "RandomSampler: the dataset is empty, so num_samples=0; check where it looks for data"
            )
        return len(self.data_source)

    @property
    def num_samples(self) -> int:
        """How many indices it yields."""
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        size, generator = self._size(), forked(self.generator)
        if self.replacement:
            return drawn(
                self.num_samples, lambda count: _C.randint(size, (count,), generator=generator, device="cpu")
            )
        orders = (shuffled(size, generator) for _ in itertools.count())
        return itertools.islice(itertools.chain.from_iterable(orders), self.num_samples)

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler[int]):
    """These indices, in a new random order each time."""

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices, self.generator = indices, generator

    def __iter__(self) -> Iterator[int]:
        return map(self.indices.__getitem__, shuffled(len(self.indices), forked(self.generator)))

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler[int]):
    """Draws index i with a probability in proportion to `weights[i]`."""

    def __init__(
        self,
        weights: Sequence[float] | Var,
        num_samples: int,
        replacement: bool = True,
        generator: Generator | None = None,
    ) -> None:
        self.num_samples = _positive("WeightedRandomSampler", "num_samples", num_samples)
        self.replacement = _flag("WeightedRandomSampler", "replacement", replacement)
        self.weights, self.generator = _C.as_tensor(weights, dtype=DTYPES["float64"], device="cpu"), generator
        if self.weights.ndim != 1:
            raise ValueError(
                f"WeightedRandomSampler: needs one weight for each sample, not shape {tuple(self.weights.shape)}"
            )

    def __iter__(self) -> Iterator[int]:
        generator = forked(self.generator)

        def draw(count: int) -> Var:
            return _C.multinomial(self.weights, count, self.replacement, generator=generator)

        # Each draw goes over all the weights, so it takes at least as many samples.
        chunk = max(CHUNK, len(self.weights))
        return drawn(self.num_samples, draw, chunk) if self.replacement else numbers(draw(self.num_samples))

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[int]]):
    """Another sampler's indices, in lists of `batch_size`. `drop_last` leaves out a last one that is shorter."""

    def __init__(self, sampler: Iterable[int], batch_size: int, drop_last: bool) -> None:
        self.sampler = sampler
        self.batch_size = _positive("BatchSampler", "batch_size", batch_size)
        self.drop_last = _flag("BatchSampler", "drop_last", drop_last)

    def __iter__(self) -> Iterator[list[int]]:
        return _batches(self.sampler, self.batch_size, self.drop_last)

    def __len__(self) -> int:
        count = len(self.sampler)  # type: ignore[arg-type]
        return count // self.batch_size if self.drop_last else -(-count // self.batch_size)
