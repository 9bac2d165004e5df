"""NAdam."""

from collections.abc import Sequence
from typing import Any

from .. import _C
from .._C import Var
from ._first_order import FLOAT64, FirstOrder, Group, State, averaged, decayed, options, root
from .optimizer import ParamsT

__all__ = ["NAdam"]


class NAdam(FirstOrder):
    """Adam with Nesterov's look-ahead, whose momentum warms up at the pace of `momentum_decay`.

    `foreach` and `capturable` change nothing.
    """

    _kernel = _C._nadam_step
    _FLAGS = ("maximize", "decoupled_weight_decay")
    _NOT_NEGATIVE = ("lr", "weight_decay", "eps", "momentum_decay")
    _SCALARS = ("step", "mu_product")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Var = 2e-3,
        betas: tuple[float | Var, float | Var] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum_decay: float = 4e-3,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, options(locals()))

    def _numbers(self, group: Group) -> Sequence[Any]:
        return group["lr"], group["weight_decay"], group["eps"], *group["betas"], group["momentum_decay"]

    def _state_names(self, group: Group) -> tuple[str, ...]:
        return "step", "mu_product", "exp_avg", "exp_avg_sq"

    def _initial(self, name: str, parameter: Var, group: Group) -> Var:
        return (
            _C.ones((), dtype=FLOAT64, device="cpu")
            if name == "mu_product"
            else super()._initial(name, parameter, group)
        )

    def _formula(self, group: Group, settings: Sequence[Var], p: Var, g: Var, state: State) -> Var:
        lr, weight_decay, eps, beta1, beta2, momentum_decay = settings
        p, g = decayed(group, lr, weight_decay, p, g)
        mean, square = averaged(state, "exp_avg", g, beta1), averaged(state, "exp_avg_sq", g * g, beta2)
        t = state["step"]
        mu, next_mu = (beta1 * (1 - 0.5 * 0.96 ** (step * momentum_decay)) for step in (t, t + 1))
        product = state["mu_product"] = state["mu_product"] * mu
        ahead = (1 - mu) / (1 - product) * g + next_mu / (1 - product * next_mu) * mean
        return p - lr * ahead / (root(square / (1 - beta2**t)) + eps)
