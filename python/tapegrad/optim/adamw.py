"""AdamW."""

from typing import Any

from .._C import Var
from ._first_order import options
from .adam import Adam
from .optimizer import ParamsT

__all__ = ["AdamW"]


class AdamW(Adam):
    """Adam whose weight decay shrinks the parameters directly, by lr * weight_decay each step.

        p = p * (1 - lr * weight_decay),   and then Adam's step, with g = p.grad

    `Adam` adds the decay to the gradient, where the division weakens it for parameters with large gradients. Here it
    is the same for all. It is on by default. The other arguments are `Adam`'s.

    >>> w = nn.Parameter(tapegrad.tensor([1.0, 100.0]))
    >>> w.grad = tapegrad.zeros(2)
    >>> tapegrad.optim.AdamW([w], lr=0.1, weight_decay=0.5).step()
    >>> w.detach()
    tensor([ 0.9500, 95.0000])
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float | Var = 1e-3,
        betas: tuple[float | Var, float | Var] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(params, **options(locals()), decoupled_weight_decay=True)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for group in self.param_groups:  # also when the state is an Adam's
            group["decoupled_weight_decay"] = True
