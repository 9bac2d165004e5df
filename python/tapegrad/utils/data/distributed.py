"""The sampler that shares a dataset between ranks."""

import itertools
from collections.abc import Iterator, Sized

from ..._C import Generator
from ._shuffling import shuffled
from .sampler import Sampler

__all__ = ["DistributedSampler"]


class DistributedSampler(Sampler[int]):
    """Every `num_replicas`-th index of an order that all ranks agree on. Call `set_epoch` for a new order.

    All ranks get as many indices: the order's first are repeated, or with `drop_last` its last are left out.
    """

    def __init__(
        self,
        dataset: Sized,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        if num_replicas is None or rank is None:
            from ... import distributed

            num_replicas = distributed.get_world_size() if num_replicas is None else num_replicas
            rank = distributed.get_rank() if rank is None else rank
        if not 0 <= rank < num_replicas:
            raise ValueError(f"DistributedSampler: rank {rank} is not one of {num_replicas} replicas")
        self.dataset, self.num_replicas, self.rank = dataset, num_replicas, rank
        self.shuffle, self.seed, self.drop_last, self.epoch = shuffle, seed, drop_last, 0
        self.num_samples = (len(dataset) + (0 if drop_last else num_replicas - 1)) // num_replicas
        self.total_size = self.num_samples * num_replicas

    def __iter__(self) -> Iterator[int]:
        size, seed = len(self.dataset), self.seed + self.epoch
        if not size:
            return iter(())
        orders = (
            shuffled(size, Generator().manual_seed(seed)) if self.shuffle else range(size)
            for _ in itertools.count()
        )
        return itertools.islice(
            itertools.chain.from_iterable(orders), self.rank, self.total_size, self.num_replicas
        )

    def __len__(self) -> int:
        return self.num_samples

    def set_epoch(self, epoch: int) -> None:
        """Chooses the order, which is a function of `seed + epoch`."""
        self.epoch = epoch
