"""Stochastic gradient descent."""

from .. import _C
from .._C import Var
from .optimizer import Group, Optimizer, Params, require_not_negative, zeros_for


class SGD(Optimizer):
    """Gradient descent, with optional momentum, Nesterov's look-ahead and weight decay.

    The update is always fused, so `foreach` and `fused` change nothing.
    """

    def __init__(
        self,
        params: Params,
        lr: float | Var = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
    ) -> None:
        settings = {"lr": lr, "momentum": momentum, "dampening": dampening, "weight_decay": weight_decay}
        super().__init__(
            params,
            settings | {"nesterov": nesterov, "maximize": maximize, "foreach": foreach, "fused": fused},
        )

    def _check_group(self, group: Group) -> None:
        require_not_negative("SGD", group, "lr", "momentum", "weight_decay")
        if group["nesterov"] and (group["momentum"] == 0 or group["dampening"] != 0):
            raise ValueError("SGD: nesterov needs a momentum, and no dampening")

    def _update(self, group: Group, parameters: list[Var], gradients: list[Var]) -> None:
        settings = {
            name: group[name]
            for name in ("lr", "momentum", "dampening", "weight_decay", "nesterov", "maximize")
        }

        def update(chosen: list[int], velocities: list[Var], is_first: bool) -> None:
            if chosen:
                _C._sgd_step(
                    [parameters[i] for i in chosen],
                    [gradients[i] for i in chosen],
                    velocities,
                    is_first=is_first,
                    **settings,
                )

        everyone = list(range(len(parameters)))
        if group["momentum"] == 0:
            update(everyone, [], False)
            return
        states = [self.state[parameter] for parameter in parameters]
        new = [i for i in everyone if states[i].get("momentum_buffer") is None]
        old = [i for i in everyone if states[i].get("momentum_buffer") is not None]
        for i in new:
            states[i]["momentum_buffer"] = zeros_for(parameters[i])
        for chosen, is_first in ((new, True), (old, False)):
            update(chosen, [states[i]["momentum_buffer"] for i in chosen], is_first)
