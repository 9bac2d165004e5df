"""The schedule that watches a metric."""

import math
from collections.abc import Sequence
from typing import SupportsFloat

from ..._C import Var
from ..optimizer import Optimizer
from ._base import LRScheduler


class ReduceLROnPlateau(LRScheduler):
    """Multiplies the rate by `factor` after more than `patience` epochs in which a metric got no better.

    Better is lower in mode "min" and higher in "max", by `threshold`, which is a share of the best value
    ("rel") or a difference ("abs"). After a cut it waits `cooldown` epochs. A cut below `eps` is not made.

    Unlike the other schedulers, its `step` takes the metric, which is usually the held-out loss.

    >>> optimizer = tapegrad.optim.SGD(nn.Linear(1, 1).parameters(), lr=1.0)
    >>> scheduler = tapegrad.optim.lr_scheduler.ReduceLROnPlateau(optimizer, patience=1)
    >>> for loss in [5.0, 4.0, 4.0, 4.0]:
    ...     scheduler.step(loss)
    ...     print(optimizer.param_groups[0]["lr"])
    1.0
    1.0
    1.0
    0.1
    """

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0,
        eps: float = 1e-8,
    ) -> None:
        self._attach(optimizer)
        self._require(factor < 1, "factor", factor, "below 1")
        self._require(mode in ("min", "max"), "mode", mode, "'min' or 'max'")
        self._require(threshold_mode in ("rel", "abs"), "threshold_mode", threshold_mode, "'rel' or 'abs'")
        self.mode, self.factor, self.patience, self.cooldown, self.eps = mode, factor, patience, cooldown, eps
        self.threshold, self.threshold_mode = threshold, threshold_mode
        self.min_lrs = self._for_each_group("min_lr", min_lr)
        self.default_min_lr = None if isinstance(min_lr, list | tuple) else min_lr
        self.best = self.mode_worse = math.inf if mode == "min" else -math.inf
        self.last_epoch = self.cooldown_counter = self.num_bad_epochs = 0
        self._last_lr = self._present_rates()

    @property
    def in_cooldown(self) -> bool:
        """Whether it is still waiting after a cut."""
        return self.cooldown_counter > 0

    def _is_better(self, value: float) -> bool:
        margin = -self.threshold if self.mode == "min" else self.threshold
        bar = self.best * (1 + margin) if self.threshold_mode == "rel" else self.best + margin
        return value < bar if self.mode == "min" else value > bar

    def step(self, metrics: SupportsFloat, epoch: int | None = None) -> None:  # type: ignore[override]
        """Takes this epoch's value of the metric, and cuts the rates if it is time to."""
        self._begin_step()
        value = float(metrics.detach() if isinstance(metrics, Var) else metrics)
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        if self._is_better(value):
            self.best, self.num_bad_epochs = value, 0
        else:
            self.num_bad_epochs += 1
        if self.in_cooldown:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown_counter - 1, 0
        if self.num_bad_epochs > self.patience:
            self._cut()
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
        self._last_lr = self._present_rates()

    def _cut(self) -> None:
        rates = list(map(float, self._present_rates()))
        if len(self.min_lrs) != len(rates):
            if self.default_min_lr is None:
                raise RuntimeError(
                    f"ReduceLROnPlateau: the optimizer now has {len(rates)} groups, but min_lrs has "
                    f"{len(self.min_lrs)} values; add the missing ones to it"
                )
            self.min_lrs = [self.default_min_lr] * len(rates)
        lowered = (max(rate * self.factor, least) for rate, least in zip(rates, self.min_lrs, strict=True))
        self._set_rates(
            [new if old - new > self.eps else old for old, new in zip(rates, lowered, strict=True)]
        )
