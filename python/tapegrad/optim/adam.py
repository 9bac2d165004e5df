"""Adam."""

from collections.abc import Sequence
from typing import Any

from .. import _C
from .._C import Var
from ._first_order import FirstOrder, Group, State, averaged, decayed, options, root
from .optimizer import ParamsT

__all__ = ["Adam"]


class Adam(FirstOrder):
    """Steps by the running mean of the gradient, over the root of the running mean of its square.

    So `lr` sets the size of an element's steps, whatever the scale of its gradient. At step t, from m = v = 0:

        g = p.grad + weight_decay * p
        m = beta1 * m + (1 - beta1) * g
        v = beta2 * v + (1 - beta2) * g^2
        p = p - lr * (m / (1 - beta1^t)) / (sqrt(v / (1 - beta2^t)) + eps)

    - `params`: what to train, usually `model.parameters()`.
    - `betas`: (beta1, beta2). The nearer to 1, the longer each mean remembers.
    - `eps`: keeps the divisor above zero.
    - `amsgrad`: divide by the largest v so far.
    - `decoupled_weight_decay`: decay as `AdamW` does.

    `foreach`, `fused` and `capturable` change nothing.

    >>> w = nn.Parameter(tapegrad.zeros(2))
    >>> optimizer = tapegrad.optim.Adam([w], lr=0.1)
    >>> (1000 * w[0] - 0.01 * w[1]).backward()
    >>> optimizer.step()
    >>> w.detach()  # both moved equally far
    tensor([-0.1000,  0.1000])
    """

    _kernel = _C._adam_step
    _FLAGS = ("maximize", "decoupled_weight_decay")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Var = 1e-3,
        betas: tuple[float | Var, float | Var] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        super().__init__(params, options(locals()))

    def _numbers(self, group: Group) -> Sequence[Any]:
        return group["lr"], group["weight_decay"], group["eps"], *group["betas"]

    def _state_names(self, group: Group) -> tuple[str, ...]:
        if group["amsgrad"]:
            return "step", "exp_avg", "exp_avg_sq", "max_exp_avg_sq"
        return "step", "exp_avg", "exp_avg_sq"

    def _formula(self, group: Group, settings: Sequence[Var], p: Var, g: Var, state: State) -> Var:
        lr, weight_decay, eps, beta1, beta2 = settings
        p, g = decayed(group, lr, weight_decay, p, g)
        mean, square = averaged(state, "exp_avg", g, beta1), averaged(state, "exp_avg_sq", g * g, beta2)
        if group["amsgrad"]:
            square = state["max_exp_avg_sq"] = square.maximum(state["max_exp_avg_sq"])
        t = state["step"]
        return p - lr / (1 - beta1**t) * mean / (root(square / (1 - beta2**t)) + eps)
