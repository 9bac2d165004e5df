"""Schedules that follow a user's function of the epoch."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from ..optimizer import Optimizer
from ._base import LRScheduler, Rate

_Factor = Callable[[int], float]


def attributes_of(function: object) -> dict[str, Any] | None:
    """What a state dict keeps of a callable: an object's attributes, and nothing of a function."""
    return None if inspect.isroutine(function) or not hasattr(function, "__dict__") else dict(vars(function))


class _ByFunction(LRScheduler):
    def __init__(
        self, optimizer: Optimizer, lr_lambda: _Factor | Sequence[_Factor], last_epoch: int = -1
    ) -> None:
        self._attach(optimizer)
        self.lr_lambdas: list[_Factor] = self._for_each_group("lr_lambda", lr_lambda)
        super().__init__(optimizer, last_epoch)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"lr_lambdas": list(map(attributes_of, self.lr_lambdas))}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        functions, saved = self.lr_lambdas, self._for_each_group("lr_lambdas", state_dict["lr_lambdas"])
        super().load_state_dict({name: value for name, value in state_dict.items() if name != "lr_lambdas"})
        for function, attributes in zip(functions, saved, strict=False):
            if attributes:
                vars(function).update(attributes)


class LambdaLR(_ByFunction):
    """Sets the rate to its base times `lr_lambda(epoch)`. A list gives each group its own function.

    The function gives a factor, and not the rate itself. The epoch counts the calls of `step()`, from 0.

    >>> optimizer = tapegrad.optim.SGD(nn.Linear(1, 1).parameters(), lr=0.6)
    >>> scheduler = tapegrad.optim.lr_scheduler.LambdaLR(optimizer, lambda epoch: 1 / (1 + epoch))
    >>> rates = []
    >>> for _ in range(4):
    ...     rates.append(round(scheduler.get_last_lr()[0], 3))
    ...     optimizer.step()
    ...     scheduler.step()
    >>> rates
    [0.6, 0.3, 0.2, 0.15]
    """

    def get_lr(self) -> list[Rate]:
        return [
            base * factor(self.last_epoch)
            for base, factor in zip(self.base_lrs, self.lr_lambdas, strict=True)
        ]


class MultiplicativeLR(_ByFunction):
    """Multiplies the present rate by `lr_lambda(epoch)` every epoch. A list gives each group its own function."""

    def get_lr(self) -> list[Rate]:
        if self._is_initial or self.last_epoch == 0:
            return self._present_rates()
        return [
            rate * factor(self.last_epoch)
            for rate, factor in zip(self._present_rates(), self.lr_lambdas, strict=False)
        ]
