"""The loader, which joins a dataset, a sampler and a way to collate."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ... import _C, _signatures
from ..._C import Generator
from ._collate import default_collate, default_convert, pinned
from ._failure import Failure
from ._fetching import Exhausted, Fetcher
from ._shuffling import draw_seed
from ._worker_info import get_worker_info
from .dataset import Dataset as Dataset
from .dataset import IterableDataset as IterableDataset
from .sampler import BatchSampler as BatchSampler
from .sampler import RandomSampler as RandomSampler
from .sampler import Sampler as Sampler
from .sampler import SequentialSampler as SequentialSampler

if TYPE_CHECKING:
    from ._pool import Pool

__all__ = ["DataLoader", "default_collate", "default_convert", "get_worker_info"]

_T_co = TypeVar("_T_co", covariant=True)
# The samplers are made from these, so a change would have no effect.
_FIXED = ("batch_sampler", "batch_size", "dataset", "drop_last", "persistent_workers", "sampler")


class _InProcess:
    """Batches that are made when they are asked for."""

    def __init__(self, fetcher: Fetcher, tasks: Iterator[Any]) -> None:
        self._fetcher, self._tasks = fetcher, tasks
        fetcher.start_epoch()

    def take(self) -> Any:
        task = next(self._tasks, Exhausted)
        return task if task is Exhausted else self._fetcher.fetch(task)


class _BaseDataLoaderIter:
    """One pass over a loader. It goes on with the next batch after one that raised."""

    def __init__(self, loader: DataLoader[Any], batches: _InProcess | Pool) -> None:
        self._loader, self._batches = loader, batches
        self._pins = loader.pin_memory and not _C._cuda_why_unavailable()

    def __iter__(self) -> _BaseDataLoaderIter:
        return self

    def __next__(self) -> Any:
        batch = self._batches.take()
        if batch is Exhausted:
            raise StopIteration
        if isinstance(batch, Failure):
            del self  # or a traceback that is kept, as in a notebook, would keep the workers running
            raise batch.exception()
        return pinned(batch) if self._pins else batch

    def __len__(self) -> int:
        return len(self._loader)


class DataLoader(Generic[_T_co]):
    """Goes through a dataset in batches. Each `for` loop over it is one epoch.

    - `batch_size`: the samples in a batch. The last batch may be smaller, unless `drop_last` leaves it out.
    - `shuffle`: take the samples in a new random order in each epoch.
    - `sampler`, `batch_sampler`: give the indices, or whole lists of them, in an order of your own.
    - `collate_fn`: makes a batch from a list of samples. The default stacks tensors, arrays and numbers, and goes
      through tuples and dicts field by field.
    - `num_workers`: the processes that make batches, each `prefetch_factor` ahead. With 0, the loop itself does.
    - `pin_memory`: where there is a GPU, puts each batch in pinned memory. `pin_memory_device` changes nothing.

    Shapes: samples of shape (...) give batches (batch_size, ...). `len(loader)` counts the batches.

    >>> from tapegrad.utils.data import DataLoader, TensorDataset
    >>> dataset = TensorDataset(tapegrad.zeros(5, 3), tapegrad.arange(5))
    >>> for inputs, labels in DataLoader(dataset, batch_size=2):
    ...     print(inputs.shape, labels)
    tapegrad.Size([2, 3]) tensor([0, 1])
    tapegrad.Size([2, 3]) tensor([2, 3])
    tapegrad.Size([1, 3]) tensor([4])
    """

    # Subclasses switch this off to replace a sampler, under PyTorch's name for it.
    __initialized = False
    # Programs look here for persistent workers to shut down. Ours end with the loader.
    _iterator = None
    __signature__ = _signatures.BriefConstructor()

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Any] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        is_stream = isinstance(dataset, IterableDataset)
        has_order = bool(shuffle) or sampler is not None
        needs_workers = (
            persistent_workers or timeout or (prefetch_factor, multiprocessing_context) != (None, None)
        )
        for is_wrong, fault in (
            (num_workers < 0, f"num_workers must not be negative, but is {num_workers}"),
            (timeout < 0, f"timeout must not be negative, but is {timeout}"),
            (
                prefetch_factor is not None and prefetch_factor < 1,
                f"prefetch_factor must be at least 1, but is {prefetch_factor}",
            ),
            (
                needs_workers and not num_workers,
                "prefetch_factor, persistent_workers, timeout and multiprocessing_context need num_workers > 0",
            ),
            (
                is_stream and (has_order or batch_sampler is not None),
                "an IterableDataset has its own order, so it takes no shuffle, sampler or batch_sampler",
            ),
            (shuffle and sampler is not None, "sampler and shuffle are mutually exclusive"),
            (
                batch_sampler is not None and (batch_size != 1 or has_order or drop_last),
                "batch_sampler is mutually exclusive with batch_size, shuffle, sampler and drop_last",
            ),
            (batch_size is None and drop_last, "batch_size=None makes no batches, so it takes no drop_last"),
        ):
            if is_wrong:
                raise ValueError(f"DataLoader: {fault}")
        if not is_stream and not hasattr(dataset, "__getitem__"):
            raise TypeError(
                f"DataLoader: a {type(dataset).__name__} has no __getitem__; for a stream, subclass IterableDataset"
            )
        if is_stream:
            sampler = itertools.repeat(None)
        elif sampler is None:
            sampler = RandomSampler(dataset, generator=generator) if shuffle else SequentialSampler(dataset)
        if batch_sampler is not None:
            batch_size = None
        elif batch_size is not None:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        self.dataset, self.batch_size, self.drop_last = dataset, batch_size, drop_last
        self.sampler: Any = sampler
        self.batch_sampler: Any = batch_sampler
        self.collate_fn = collate_fn or (default_convert if batch_sampler is None else default_collate)
        self.num_workers, self.timeout, self.worker_init_fn = num_workers, timeout, worker_init_fn
        self.prefetch_factor = 2 if num_workers and prefetch_factor is None else prefetch_factor
        self.persistent_workers, self.in_order = persistent_workers, in_order
        self.multiprocessing_context, self.generator = multiprocessing_context, generator
        self.pin_memory, self.pin_memory_device = pin_memory, pin_memory_device
        self._pool: Pool | None = None
        self.__initialized = True

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _FIXED and self.__initialized:
            raise ValueError(f"DataLoader: {name} cannot be changed; make a new loader")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_pool": None}

    def __len__(self) -> int:
        if not isinstance(self.dataset, IterableDataset):
            return len(self.sampler if self.batch_sampler is None else self.batch_sampler)
        return len(BatchSampler(self.dataset, self.batch_size or 1, self.drop_last))

    def __iter__(self) -> Iterator[Any]:
        return self._get_iterator()

    def _get_iterator(self) -> Iterator[Any]:
        """Subclasses override this, under PyTorch's name, to change the batches in the main process."""
        # Drawn without workers too, so that their number changes neither the order nor the caller's random numbers.
        seed = draw_seed(self.generator) // 2
        is_batched = self.batch_sampler is not None
        is_stream = isinstance(self.dataset, IterableDataset)
        tasks = iter(self.batch_sampler if is_batched and not is_stream else self.sampler)
        fetcher = Fetcher(self.dataset, self.collate_fn, is_batched, self.batch_size, self.drop_last)
        if not self.num_workers:
            return _BaseDataLoaderIter(self, _InProcess(fetcher, tasks))
        from ._pool import Pool

        pool = self._pool if self._pool is not None and self._pool.is_usable else Pool(self, fetcher, seed)
        self._pool = pool if self.persistent_workers else None
        pool.start_epoch(tasks)
        return _BaseDataLoaderIter(self, pool)
