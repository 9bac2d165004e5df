"""Averaging a model's weights over training: evenly (SWA), or with fading memory (EMA)."""

import copy
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .. import _C, _types, nn
from .._C import Var
from ..nn.modules.batchnorm import _BatchNorm
from .lr_scheduler import LRScheduler
from .optimizer import Optimizer

__all__ = [
    "SWALR",
    "AveragedModel",
    "get_ema_avg_fn",
    "get_ema_multi_avg_fn",
    "get_swa_avg_fn",
    "get_swa_multi_avg_fn",
    "update_bn",
]

# Each takes the average, the present value and how many values the average holds.
_Average = Callable[[Var, Var, Var], Var]
_AverageInPlace = Callable[[list[Var], list[Var], Var], None]


def get_swa_avg_fn() -> _Average:
    """An `avg_fn` that weighs all values alike."""
    return lambda average, value, count: average + (value - average) / (count + 1)


def get_ema_avg_fn(decay: float = 0.999) -> _Average:
    """An `avg_fn` that keeps the share `decay` of the old average."""
    if not 0 <= decay <= 1:
        raise ValueError(f"get_ema_avg_fn: decay must be in [0, 1], not {decay}")
    return lambda average, value, _: average + (value - average) * (1 - decay)


def _in_place(average_of: _Average) -> _AverageInPlace:
    def update(averages: list[Var], values: list[Var], count: Var) -> None:
        with _C.NoGrad():
            for average, value in zip(averages, values, strict=True):
                average.copy_(average_of(average, value, count))

    return update


def get_swa_multi_avg_fn() -> _AverageInPlace:
    """`get_swa_avg_fn` as a `multi_avg_fn`."""
    return _in_place(get_swa_avg_fn())


def get_ema_multi_avg_fn(decay: float = 0.999) -> _AverageInPlace:
    """`get_ema_avg_fn` as a `multi_avg_fn`."""
    return _in_place(get_ema_avg_fn(decay))


class AveragedModel(nn.Module):
    """A copy of a model, as `module`, whose parameters average those given to `update_parameters`.

    The average is even, unless `avg_fn` returns another or `multi_avg_fn` writes one to a list of tensors.
    Buffers are averaged too with `use_buffers`, and otherwise copied.
    """

    n_averaged: Var

    def __init__(
        self,
        model: nn.Module,
        device: _types.device | str | None = None,
        avg_fn: _Average | None = None,
        multi_avg_fn: _AverageInPlace | None = None,
        use_buffers: bool = False,
    ) -> None:
        super().__init__()
        if avg_fn is not None and multi_avg_fn is not None:
            raise ValueError("AveragedModel: give avg_fn or multi_avg_fn, but not both")
        self.module = copy.deepcopy(model).to(device)
        self.register_buffer("n_averaged", _C.tensor(0, device="cpu" if device is None else device))
        self.avg_fn, self.multi_avg_fn, self.use_buffers = avg_fn, multi_avg_fn, use_buffers

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)

    def update_parameters(self, model: nn.Module) -> None:
        """Takes the model's present weights into the average."""
        averages, values = (
            [tensor.detach() for tensor in itertools.chain(m.parameters(), m.buffers())]
            for m in (self.module, model)
        )
        if [tensor.shape for tensor in averages] != [tensor.shape for tensor in values]:
            raise ValueError(
                "update_parameters: the model's tensors do not have the shapes of the averaged ones"
            )
        values = [value.to(average.device) for average, value in zip(averages, values, strict=True)]
        count = self.n_averaged.cpu()  # there it goes with a tensor on any device
        averaged = 0 if count == 0 else len(averages if self.use_buffers else list(model.parameters()))
        if averaged:
            update = self.multi_avg_fn or _in_place(self.avg_fn or get_swa_avg_fn())
            update(averages[:averaged], values[:averaged], count)
        for average, value in zip(averages[averaged:], values[averaged:], strict=True):
            average.copy_(value)
        self.n_averaged += 1


def update_bn(loader: Iterable[Any], model: nn.Module, device: _types.device | str | None = None) -> None:
    """Measures the statistics of the model's batch norms afresh. Of a batch that is a list, it feeds the first item."""
    momenta = {norm: norm.momentum for norm in model.modules() if isinstance(norm, _BatchNorm)}
    if not momenta:
        return
    was_training = model.training
    try:
        for norm in momenta:
            norm.reset_running_stats()
            norm.momentum = None  # an even average over the batches
        model.train()
        with _C.NoGrad():
            for batch in loader:
                inputs = batch[0] if isinstance(batch, list | tuple) else batch
                model(inputs if device is None else inputs.to(device))
    finally:
        for norm, momentum in momenta.items():
            norm.momentum = momentum
        model.train(was_training)


class SWALR(LRScheduler):
    """Moves the rate from its present value to `swa_lr` over `anneal_epochs`, along "cos" or "linear", and holds it."""

    def __init__(
        self,
        optimizer: Optimizer,
        swa_lr: float | Sequence[float],
        anneal_epochs: int = 10,
        anneal_strategy: str = "cos",
        last_epoch: int = -1,
    ) -> None:
        self._attach(optimizer)
        self._require(
            anneal_strategy in ("cos", "linear"), "anneal_strategy", anneal_strategy, "'cos' or 'linear'"
        )
        self._require(anneal_epochs >= 0, "anneal_epochs", anneal_epochs, "0 or more")
        for group, rate in zip(optimizer.param_groups, self._for_each_group("swa_lr", swa_lr), strict=True):
            group["swa_lr"] = rate
        self.anneal_epochs, self._anneal_strategy = anneal_epochs, anneal_strategy
        super().__init__(optimizer, last_epoch)

    def _remaining(self, step: int) -> float:
        """The share of the way that is still to go."""
        if step >= self.anneal_epochs:
            return 0
        progress = max(step, 0) / max(self.anneal_epochs, 1)
        return (1 + math.cos(math.pi * progress)) / 2 if self._anneal_strategy == "cos" else 1 - progress

    def get_lr(self) -> list[Any]:
        now, before = self._remaining(self._step_count - 1), self._remaining(self._step_count - 2)
        kept = now / before if now else 0
        return [
            group["swa_lr"] + (group["lr"] - group["swa_lr"]) * kept for group in self.optimizer.param_groups
        ]
