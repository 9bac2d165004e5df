"""Stochastic gradient descent."""

from collections.abc import Sequence
from typing import Any

from .. import _C
from .._C import Var
from ._first_order import FirstOrder, Group, State, decayed, may_be_nonzero, options
from .optimizer import ParamsT

__all__ = ["SGD"]


class SGD(FirstOrder):
    """Gradient descent: each step moves the parameters a little against their gradients.

        g = p.grad + weight_decay * p
        v = momentum * v + (1 - dampening) * g   at first, and without momentum, v = g
        p = p - lr * v                           with nesterov, p - lr * (g + momentum * v)

    - `params`: what to train, usually `model.parameters()`. `Optimizer` tells how to give groups their own settings.
    - `lr`: the learning rate. The loss grows if it is too large, and barely moves if it is too small.
    - `momentum`: how much of the last step carries on; often 0.9.
    - `weight_decay`: pulls the parameters towards zero.
    - `maximize`: climb instead.

    `foreach` and `fused` change nothing.

    >>> w = nn.Parameter(tapegrad.tensor(0.0))
    >>> optimizer = tapegrad.optim.SGD([w], lr=0.25)
    >>> for _ in range(3):
    ...     optimizer.zero_grad()
    ...     loss = (w - 8) ** 2
    ...     loss.backward()
    ...     optimizer.step()
    ...     print(w.item())
    4.0
    6.0
    7.0
    """

    _kernel = _C._sgd_step
    _FLAGS = ("maximize", "nesterov")
    _NOT_NEGATIVE = ("lr", "momentum", "weight_decay")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Var = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(params, options(locals()))

    def _check_group(self, group: Group) -> None:
        super()._check_group(group)
        if group["nesterov"] and (group["momentum"] == 0 or group["dampening"] != 0):
            raise ValueError("SGD: nesterov needs a momentum, and no dampening")

    def _numbers(self, group: Group) -> Sequence[Any]:
        return group["lr"], group["weight_decay"], group["momentum"], group["dampening"]

    def _state_names(self, group: Group) -> tuple[str, ...]:
        return ("momentum_buffer",) if may_be_nonzero(group["momentum"]) else ()

    def _update(self, group: Group, parameters: list[Var], settings: Var) -> None:
        if not self._state_names(group):
            super()._update(group, parameters, settings)
            return
        old: list[Var] = []
        new: list[Var] = []
        for parameter in parameters:
            (new if self.state[parameter].get("momentum_buffer") is None else old).append(parameter)
        super()._update(group, old, settings)
        if new:
            # A velocity starts as the gradient: as a step from zero without dampening.
            self._fill_state(group, new)
            super()._update(group, new, _C.cat([settings[:3], settings.new_zeros(1)]))

    def _moves_only_listed_entries(self, group: Group) -> bool:
        return not may_be_nonzero(group["momentum"]) and not may_be_nonzero(group["weight_decay"])

    def _update_listed(self, group: Group, parameter: Var, gradient: Var, settings: Var) -> None:
        if (
            gradient.dtype is not parameter.dtype
        ):  # a 16-bit parameter is rounded once, after its terms are summed
            super()._update_listed(group, parameter, gradient, settings)
            return
        # The step is linear, so entries at one place need not be added up first.
        rate = float(group["lr"])
        parameter.add_(gradient, alpha=rate if group["maximize"] else -rate)

    def _formula(self, group: Group, settings: Sequence[Var], p: Var, g: Var, state: State) -> Var:
        lr, weight_decay, momentum, dampening = settings
        p, g = decayed(group, lr, weight_decay, p, g)
        if state:
            velocity = state["momentum_buffer"] = momentum * state["momentum_buffer"] + (1 - dampening) * g
            g = g + momentum * velocity if group["nesterov"] else velocity
        return p - lr * g
