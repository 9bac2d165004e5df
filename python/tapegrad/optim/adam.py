"""Adam and AdamW."""

from .. import _C, _types
from .._C import Var
from .optimizer import Group, Optimizer, Params, require_not_negative, zeros_for


class Adam(Optimizer):
    """Steps by the running mean of the gradient, over the root of the running mean of its square.

    The weight decay is added to the gradient, unless it is decoupled. `amsgrad` divides by the largest
    mean square so far. The update is always fused, so `foreach` and `fused` change nothing.
    """

    def __init__(
        self,
        params: Params,
        lr: float | Var = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        settings = {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay, "amsgrad": amsgrad}
        flags = {
            "maximize": maximize,
            "foreach": foreach,
            "fused": fused,
            "decoupled_weight_decay": decoupled_weight_decay,
        }
        super().__init__(params, settings | flags)

    def _check_group(self, group: Group) -> None:
        require_not_negative(type(self).__name__, group, "lr", "eps", "weight_decay")
        if len(group["betas"]) != 2 or not all(0 <= beta < 1 for beta in group["betas"]):
            raise ValueError(
                f"{type(self).__name__}: betas must be two numbers in [0, 1), not {group['betas']}"
            )

    def _update(self, group: Group, parameters: list[Var], gradients: list[Var]) -> None:
        states = [self.state[parameter] for parameter in parameters]
        amsgrad = group["amsgrad"]
        for parameter, state in zip(parameters, states, strict=True):
            if "step" not in state:
                state["step"] = _C.zeros((), dtype=_types.DTYPES["float64"])
                state["exp_avg"] = zeros_for(parameter)
                state["exp_avg_sq"] = zeros_for(parameter)
            if amsgrad and "max_exp_avg_sq" not in state:
                state["max_exp_avg_sq"] = zeros_for(parameter)
        beta1, beta2 = group["betas"]
        _C._adam_step(
            parameters,
            gradients,
            [state["step"] for state in states],
            [state["exp_avg"] for state in states],
            [state["exp_avg_sq"] for state in states],
            [state["max_exp_avg_sq"] for state in states] if amsgrad else (),
            group["lr"],
            beta1,
            beta2,
            group["eps"],
            group["weight_decay"],
            group["decoupled_weight_decay"],
            group["maximize"],
        )


class AdamW(Adam):
    """Adam whose weight decay shrinks the parameters directly, by lr * weight_decay each step."""

    def __init__(
        self,
        params: Params,
        lr: float | Var = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
    ) -> None:
        super().__init__(
            params,
            lr,
            betas,
            eps,
            weight_decay,
            amsgrad,
            foreach=foreach,
            maximize=maximize,
            fused=fused,
            decoupled_weight_decay=True,
        )
