"""AdamW."""

from typing import Any

from .._C import Var
from ._first_order import options
from .adam import Adam
from .optimizer import ParamsT

__all__ = ["AdamW"]


class AdamW(Adam):
    """Adam whose weight decay shrinks the parameters directly, by lr * weight_decay each step."""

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
