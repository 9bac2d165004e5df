"""Schedules that rise and fall. They set the rate outright, whatever it was."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from ..optimizer import Optimizer
from ._base import LRScheduler, Rate, set_rate
from ._functions import attributes_of

_PerGroup = float | Sequence[float]


def _along_cosine(start: Rate, end: Rate, progress: float) -> Rate:
    return end + (start - end) * (1 + math.cos(math.pi * progress)) / 2


def _along_line(start: Rate, end: Rate, progress: float) -> Rate:
    return start + (end - start) * progress


class CosineAnnealingWarmRestarts(LRScheduler):
    """Falls along half a cosine to `eta_min` in `T_0` epochs, and starts again, `T_mult` times as slowly."""

    def __init__(
        self, optimizer: Optimizer, T_0: int, T_mult: int = 1, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        self._require(isinstance(T_0, int) and T_0 > 0, "T_0", T_0, "a positive integer")
        self._require(isinstance(T_mult, int) and T_mult > 0, "T_mult", T_mult, "a positive integer")
        self.T_0, self.T_mult, self.eta_min = T_0, T_mult, eta_min
        self.T_i = T_0  # the length of this cycle
        self.T_cur: float = last_epoch  # the epochs since it began
        super().__init__(optimizer, last_epoch)

    def _rewind(self) -> None:
        self.T_cur, self.T_i, self.last_epoch = 0, self.T_0, -1

    def get_lr(self) -> list[Rate]:
        return [_along_cosine(base, self.eta_min, self.T_cur / self.T_i) for base in self.base_lrs]

    def step(self, epoch: float | None = None) -> None:
        """Sets the rates for the next epoch, or for the one given, which may be a fraction."""
        self._begin_step()
        if epoch is None:
            self.last_epoch += 1
            self.T_cur = self.T_cur + 1 if self.last_epoch > 0 else 0
        else:
            self._require(0 <= epoch < math.inf, "epoch", epoch, "0 or more")
            self.T_cur, self.T_i, self.last_epoch = epoch, self.T_0, math.floor(epoch)
        if self.T_mult == 1:
            self.T_cur %= self.T_i
        while self.T_cur >= self.T_i:
            self.T_cur, self.T_i = self.T_cur - self.T_i, self.T_i * self.T_mult
        self._set_rates(self.get_lr())


class _WithMomentum(LRScheduler):
    """Can move the momentum, or the first beta, against the rate."""

    def _bound_momentum(self, base_momentum: _PerGroup, max_momentum: _PerGroup, *, is_fresh: bool) -> None:
        defaults, groups = self.optimizer.defaults, self.optimizer.param_groups
        if "momentum" not in defaults and "betas" not in defaults:
            raise ValueError(
                f"{type(self).__name__}: {type(self.optimizer).__name__} has no momentum or betas to cycle; "
                "pass cycle_momentum=False"
            )
        self.use_beta1 = "betas" in defaults
        bounds = (
            self._for_each_group("base_momentum", base_momentum),
            self._for_each_group("max_momentum", max_momentum),
        )
        if is_fresh:
            for group, lowest, highest in zip(groups, *bounds, strict=True):
                group.update(max_momentum=highest, base_momentum=lowest)

    def _set_momentum(self, group: dict[str, Any], momentum: float) -> None:
        if self.use_beta1:
            group["betas"] = (momentum, *group["betas"][1:])
        else:
            group["momentum"] = momentum


class CyclicLR(_WithMomentum):
    """Goes in lines from `base_lr` up to `max_lr` and back, a step for each batch.

    The height is constant ("triangular"), halves each cycle ("triangular2") or shrinks by `gamma` each step
    ("exp_range"). Or `scale_fn` gives it, from the number of the "cycle" or of the "iterations".
    """

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: _PerGroup,
        max_lr: _PerGroup,
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        cycle_momentum: bool = True,
        base_momentum: _PerGroup = 0.8,
        max_momentum: _PerGroup = 0.9,
        last_epoch: int = -1,
    ) -> None:
        self._attach(optimizer)
        modes = ("triangular", "triangular2", "exp_range")
        self._require(scale_fn is not None or mode in modes, "mode", mode, f"one of {modes}")
        self._require(step_size_up > 0, "step_size_up", step_size_up, "positive")
        base_lrs = self._for_each_group("base_lr", base_lr)
        self.max_lrs = self._for_each_group("max_lr", max_lr)
        self.total_size = float(step_size_up + (step_size_up if step_size_down is None else step_size_down))
        self.step_ratio = step_size_up / self.total_size
        self.mode, self.gamma, self.cycle_momentum = mode, gamma, cycle_momentum
        self._scale_fn_custom = scale_fn
        self.scale_mode = scale_mode if scale_fn else "iterations" if mode == "exp_range" else "cycle"
        if cycle_momentum:
            self._bound_momentum(base_momentum, max_momentum, is_fresh=last_epoch == -1)
            self.base_momentums = self._for_each_group("base_momentum", base_momentum)
            self.max_momentums = self._for_each_group("max_momentum", max_momentum)
        if last_epoch == -1:
            for group, rate in zip(optimizer.param_groups, base_lrs, strict=True):
                set_rate(group, rate)
        super().__init__(optimizer, last_epoch)
        self.base_lrs = base_lrs  # and not the "initial_lr" that an earlier schedule left

    def scale_fn(self, x: float) -> float:
        """The share of the full height in cycle, or at iteration, `x`."""
        if self._scale_fn_custom is not None:
            return self._scale_fn_custom(x)
        if self.mode == "exp_range":
            return math.pow(self.gamma, x)
        return math.pow(0.5, x - 1) if self.mode == "triangular2" else 1

    def get_lr(self) -> list[Rate]:
        cycles, phase = divmod(self.last_epoch / self.total_size, 1)
        height = phase / self.step_ratio if phase <= self.step_ratio else (1 - phase) / (1 - self.step_ratio)
        height *= self.scale_fn(int(cycles) + 1 if self.scale_mode == "cycle" else self.last_epoch)
        if self.cycle_momentum:
            bounds = zip(self.optimizer.param_groups, self.max_momentums, self.base_momentums, strict=False)
            for group, highest, lowest in bounds:
                self._set_momentum(group, _along_line(highest, lowest, height))
        return [_along_line(base, top, height) for base, top in zip(self.base_lrs, self.max_lrs, strict=True)]

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"_scale_fn_custom": attributes_of(self._scale_fn_custom)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(
            {key: value for key, value in state_dict.items() if key != "_scale_fn_custom"}
        )
        if state_dict.get("_scale_fn_custom") and self._scale_fn_custom is not None:
            vars(self._scale_fn_custom).update(state_dict["_scale_fn_custom"])


def _phase(end_step: float, start_lr: str, end_lr: str) -> dict[str, Any]:
    """A part of the cycle, whose ends are named by settings of the groups. The momentum is least at the top."""
    start, end = ("base_momentum" if rate == "max_lr" else "max_momentum" for rate in (start_lr, end_lr))
    return {
        "end_step": end_step,
        "start_lr": start_lr,
        "end_lr": end_lr,
        "start_momentum": start,
        "end_momentum": end,
    }


class OneCycleLR(_WithMomentum):
    """Rises from max_lr / div_factor to `max_lr`, and falls to that start over `final_div_factor`.

    It takes a step for each batch: `total_steps`, or `epochs` times `steps_per_epoch`. The rise takes
    `pct_start` of them. With `three_phase` the fall first mirrors the rise.

    The optimizer's own `lr` is replaced. With `cycle_momentum`, the momentum falls as the rate rises, and rises again.

    >>> optimizer = tapegrad.optim.SGD(nn.Linear(1, 1).parameters(), lr=0.1)
    >>> scheduler = tapegrad.optim.lr_scheduler.OneCycleLR(optimizer, max_lr=1.0, total_steps=10)
    >>> rates = []
    >>> for _ in range(10):
    ...     rates.append(round(scheduler.get_last_lr()[0], 3))
    ...     optimizer.step()
    ...     scheduler.step()
    >>> rates
    [0.04, 0.52, 1.0, 0.95, 0.812, 0.611, 0.389, 0.188, 0.05, 0.0]
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: _PerGroup,
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: _PerGroup = 0.85,
        max_momentum: _PerGroup = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        self._attach(optimizer)
        if total_steps is None:
            if epochs is None or steps_per_epoch is None:
                raise ValueError("OneCycleLR: give total_steps, or both epochs and steps_per_epoch")
            self._require(epochs > 0, "epochs", epochs, "a positive integer")
            total_steps = epochs * steps_per_epoch
        self._require(
            total_steps > 0 and total_steps % 1 == 0, "total_steps", total_steps, "a positive integer"
        )
        self._require(0 <= pct_start <= 1, "pct_start", pct_start, "in [0, 1]")
        self._require(
            anneal_strategy in ("cos", "linear"), "anneal_strategy", anneal_strategy, "'cos' or 'linear'"
        )
        self.total_steps, self.cycle_momentum = total_steps, cycle_momentum
        self._anneal_func_type = anneal_strategy
        top = float(pct_start * total_steps) - 1
        self._schedule_phases = [_phase(top, "initial_lr", "max_lr")]
        if three_phase:
            self._schedule_phases.append(_phase(2 * top, "max_lr", "initial_lr"))
        self._schedule_phases.append(
            _phase(total_steps - 1, "initial_lr" if three_phase else "max_lr", "min_lr")
        )
        max_lrs = self._for_each_group("max_lr", max_lr)
        if cycle_momentum:
            self._bound_momentum(base_momentum, max_momentum, is_fresh=last_epoch == -1)
        if last_epoch == -1:
            for group, rate in zip(optimizer.param_groups, max_lrs, strict=True):
                group.update(
                    initial_lr=rate / div_factor, max_lr=rate, min_lr=rate / div_factor / final_div_factor
                )
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Rate]:
        step, start = self.last_epoch, 0.0
        if step > self.total_steps:
            raise ValueError(f"OneCycleLR: tried to step {step} times, but total_steps is {self.total_steps}")
        for phase in self._schedule_phases:
            if step <= phase["end_step"] or phase is self._schedule_phases[-1]:
                break
            start = phase["end_step"]
        progress = (step - start) / (phase["end_step"] - start) if phase["end_step"] != start else 1
        along = _along_cosine if self._anneal_func_type == "cos" else _along_line
        groups = self.optimizer.param_groups
        if self.cycle_momentum:
            for group in groups:
                self._set_momentum(
                    group, along(group[phase["start_momentum"]], group[phase["end_momentum"]], progress)
                )
        return [along(group[phase["start_lr"]], group[phase["end_lr"]], progress) for group in groups]
