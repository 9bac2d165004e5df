"""Schedules made of other schedules."""

import bisect
from collections.abc import Sequence
from typing import Any

from ..optimizer import Optimizer
from ._base import LRScheduler
from ._plateau import ReduceLROnPlateau


class _Combined(LRScheduler):
    def __init__(self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None) -> None:
        name = type(self).__name__
        self._require(schedulers, "schedulers", schedulers, "one or more")
        for number, scheduler in enumerate(schedulers):
            if not hasattr(scheduler, "optimizer"):
                raise TypeError(f"{name}: item {number} is a {type(scheduler).__name__}, not a scheduler")
            if isinstance(scheduler, ReduceLROnPlateau):
                raise ValueError(f"{name}: ReduceLROnPlateau needs a metric; step it yourself")
            optimizer = optimizer or scheduler.optimizer
            if scheduler.optimizer is not optimizer:
                raise ValueError(f"{name}: scheduler {number} belongs to another optimizer")
        self.optimizer, self._schedulers = schedulers[0].optimizer, list(schedulers)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {
            "_schedulers": [scheduler.state_dict() for scheduler in self._schedulers]
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        saved = state_dict["_schedulers"]
        if len(saved) != len(self._schedulers):
            raise ValueError(
                f"load_state_dict: the state has {len(saved)} schedulers, not {len(self._schedulers)}"
            )
        super().load_state_dict({name: value for name, value in state_dict.items() if name != "_schedulers"})
        for scheduler, state in zip(self._schedulers, saved, strict=True):
            scheduler.load_state_dict(state)


class SequentialLR(_Combined):
    """Follows one schedule after another. The next starts from its own beginning at each epoch in `milestones`."""

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        super().__init__(schedulers, optimizer)
        count = len(schedulers) - 1
        self._require(
            len(milestones) == count, "milestones", milestones, f"{count} epochs, one for each switch"
        )
        self._milestones = list(milestones)
        # Each schedule set the rates when it was made. It does so again when its turn comes.
        self._rewind()
        self._initial_step()
        for _ in range(last_epoch + 1):
            self.step()

    def _rewind(self) -> None:
        self.last_epoch = -1
        for scheduler in self._schedulers:
            scheduler._rewind()

    def _initial_step(self) -> None:
        self._is_initial = True
        try:
            self.step()
        finally:
            del self._is_initial  # PyTorch's state has no such entry

    def step(self) -> None:  # type: ignore[override]
        """Sets the rates for the next epoch."""
        self._begin_step()
        self.last_epoch += 1
        number = bisect.bisect_right(self._milestones, self.last_epoch)
        scheduler = self._schedulers[number]
        if self.last_epoch == 0 or self.last_epoch in self._milestones:
            self._set_rates([group.get("initial_lr", group["lr"]) for group in self.optimizer.param_groups])
            scheduler._rewind()
            scheduler._initial_step()
        else:
            scheduler.step()
        self._last_lr = self._present_rates()


class ChainedScheduler(_Combined):
    """Steps several schedules together, so that their factors multiply."""

    def __init__(self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None) -> None:
        super().__init__(schedulers, optimizer)
        self._last_lr = self._present_rates()

    def _rewind(self) -> None:
        for scheduler in self._schedulers:
            scheduler._rewind()

    def _initial_step(self) -> None:
        for scheduler in self._schedulers:
            scheduler._initial_step()

    def step(self) -> None:  # type: ignore[override]
        """Sets the rates for the next epoch."""
        self._begin_step()
        for scheduler in self._schedulers:
            scheduler.step()
        self._last_lr = self._present_rates()
