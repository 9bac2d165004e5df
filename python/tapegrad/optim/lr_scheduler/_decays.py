"""Schedules that scale the present rate at each step, so that several can act on one optimizer."""

import math
from collections import Counter
from collections.abc import Iterable

from ..optimizer import Optimizer
from ._base import LRScheduler, Rate


class _Scaling(LRScheduler):
    """A subclass gives its factor over the base rate, and how that changes from one epoch to the next."""

    # As in PyTorch, a stepwise schedule that is resumed by `last_epoch` makes the change due in that epoch.
    _MOVES_ON_RESUMING = False

    def _factor(self, epoch: int) -> float:
        raise NotImplementedError

    def _change(self, epoch: int) -> float:
        before = self._factor(epoch - 1)
        return self._factor(epoch) / before if before else 1

    def get_lr(self) -> list[Rate]:
        if self._is_initial and self.last_epoch > 0 and not self._MOVES_ON_RESUMING:
            return self._present_rates()
        change = self._change(self.last_epoch) if self.last_epoch else self._factor(0)
        return [rate * change for rate in self._present_rates()]

    def _get_closed_form_lr(self) -> list[Rate]:
        return [base * self._factor(self.last_epoch) for base in self.base_lrs]


class StepLR(_Scaling):
    """Multiplies the rate by `gamma` every `step_size` epochs.

        lr = the optimizer's lr * gamma^(epoch // step_size)

    For any scheduler, an epoch is one call of its `step()`, which comes after the optimizer's.

    >>> optimizer = tapegrad.optim.SGD(nn.Linear(1, 1).parameters(), lr=1.0)
    >>> scheduler = tapegrad.optim.lr_scheduler.StepLR(optimizer, step_size=2, gamma=0.1)
    >>> rates = []
    >>> for _ in range(5):
    ...     rates.append(round(scheduler.get_last_lr()[0], 3))
    ...     optimizer.step()
    ...     scheduler.step()
    >>> rates
    [1.0, 1.0, 0.1, 0.1, 0.01]
    """

    _MOVES_ON_RESUMING = True

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self._require(step_size > 0, "step_size", step_size, "positive")
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.gamma ** (epoch // self.step_size)

    def _change(self, epoch: int) -> float:
        return self.gamma if epoch % self.step_size == 0 else 1


class MultiStepLR(_Scaling):
    """Multiplies the rate by `gamma` at each of the epochs in `milestones`.

        lr = the optimizer's lr * gamma^(the number of milestones reached)

    >>> optimizer = tapegrad.optim.SGD(nn.Linear(1, 1).parameters(), lr=1.0)
    >>> scheduler = tapegrad.optim.lr_scheduler.MultiStepLR(optimizer, milestones=[1, 4], gamma=0.5)
    >>> rates = []
    >>> for _ in range(5):
    ...     rates.append(round(scheduler.get_last_lr()[0], 3))
    ...     optimizer.step()
    ...     scheduler.step()
    >>> rates
    [1.0, 0.5, 0.5, 0.5, 0.25]
    """

    _MOVES_ON_RESUMING = True

    def __init__(
        self, optimizer: Optimizer, milestones: Iterable[int], gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.milestones, self.gamma = Counter(milestones), gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.gamma ** sum(count for milestone, count in self.milestones.items() if milestone <= epoch)

    def _change(self, epoch: int) -> float:
        return self.gamma ** self.milestones.get(epoch, 0)


class ExponentialLR(_Scaling):
    """Multiplies the rate by `gamma` every epoch.

        lr = the optimizer's lr * gamma^epoch

    >>> optimizer = tapegrad.optim.SGD(nn.Linear(1, 1).parameters(), lr=1.0)
    >>> scheduler = tapegrad.optim.lr_scheduler.ExponentialLR(optimizer, gamma=0.9)
    >>> rates = []
    >>> for _ in range(4):
    ...     rates.append(round(scheduler.get_last_lr()[0], 3))
    ...     optimizer.step()
    ...     scheduler.step()
    >>> rates
    [1.0, 0.9, 0.81, 0.729]
    """

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.gamma**epoch

    def _change(self, epoch: int) -> float:
        return self.gamma


class ConstantLR(_Scaling):
    """Holds the rate at `factor` times its base for the first `total_iters` epochs."""

    _MOVES_ON_RESUMING = True

    def __init__(
        self, optimizer: Optimizer, factor: float = 1 / 3, total_iters: int = 5, last_epoch: int = -1
    ) -> None:
        self._require(0 <= factor <= 1, "factor", factor, "in [0, 1]")
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.factor if epoch < self.total_iters else 1

    def get_lr(self) -> list[Rate]:
        if self.factor == 0 and self.last_epoch == self.total_iters:  # no factor leads back from 0
            return self._get_closed_form_lr()
        return super().get_lr()


class LinearLR(_Scaling):
    """Moves the rate's factor in a line from `start_factor` to `end_factor`, over `total_iters` epochs.

        lr = the optimizer's lr * (start_factor + (end_factor - start_factor) * min(epoch / total_iters, 1))

    Its usual job is a warm-up.

    >>> optimizer = tapegrad.optim.SGD(nn.Linear(1, 1).parameters(), lr=1.0)
    >>> scheduler = tapegrad.optim.lr_scheduler.LinearLR(optimizer, start_factor=0.25, total_iters=3)
    >>> rates = []
    >>> for _ in range(5):
    ...     rates.append(round(scheduler.get_last_lr()[0], 3))
    ...     optimizer.step()
    ...     scheduler.step()
    >>> rates
    [0.25, 0.5, 0.75, 1.0, 1.0]
    """

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        self._require(0 < start_factor <= 1, "start_factor", start_factor, "in (0, 1]")
        self._require(0 <= end_factor <= 1, "end_factor", end_factor, "in [0, 1]")
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        progress = epoch / self.total_iters if epoch < self.total_iters else 1
        return self.start_factor * (1 - progress) + self.end_factor * progress


class PolynomialLR(_Scaling):
    """Scales the rate by (1 - epoch / total_iters) ** power, down to 0."""

    def __init__(
        self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1
    ) -> None:
        self.total_iters, self.power = total_iters, power
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return math.pow(1 - min(epoch / self.total_iters, 1), self.power) if self.total_iters else 1


class CosineAnnealingLR(LRScheduler):
    """Follows half a cosine from the base rate down to `eta_min` in `T_max` epochs, and then back up.

        lr = eta_min + (the optimizer's lr - eta_min) * (1 + cos(pi * epoch / T_max)) / 2

    Set `T_max` to the number of times that you will call `step()`.

    >>> optimizer = tapegrad.optim.SGD(nn.Linear(1, 1).parameters(), lr=1.0)
    >>> scheduler = tapegrad.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=4)
    >>> rates = []
    >>> for _ in range(5):
    ...     rates.append(round(scheduler.get_last_lr()[0], 3))
    ...     optimizer.step()
    ...     scheduler.step()
    >>> rates
    [1.0, 0.854, 0.5, 0.146, 0.0]
    """

    def __init__(self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1) -> None:
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def _height(self, epoch: int) -> float:
        # (1 + cos 2x) / 2 as cos^2 x, which does not cancel near the bottom.
        return math.cos(math.pi / 2 * epoch / self.T_max) ** 2 if epoch else 1

    def get_lr(self) -> list[Rate]:
        epoch, rates = self.last_epoch, self._present_rates()
        if self._is_initial or epoch == 0:
            return rates
        self._require(self.T_max > 0, "T_max", self.T_max, "positive")
        was_bottom = (epoch - 1 - self.T_max) % (2 * self.T_max) == 0
        if was_bottom:  # there is nothing to scale
            rises = ((base - self.eta_min) * self._height(epoch) for base in self.base_lrs)
            return [rate + rise for rate, rise in zip(rates, rises, strict=False)]
        is_bottom = (epoch - self.T_max) % (2 * self.T_max) == 0
        change = 0 if is_bottom else self._height(epoch) / self._height(epoch - 1)
        return [self.eta_min + (rate - self.eta_min) * change for rate in rates]

    def _get_closed_form_lr(self) -> list[Rate]:
        return [
            self.eta_min + (base - self.eta_min) * self._height(self.last_epoch) for base in self.base_lrs
        ]
