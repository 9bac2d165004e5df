"""Adam for sparse gradients."""

from collections.abc import Sequence
from typing import Any

from .. import _C
from .._C import Var
from ._first_order import FirstOrder, Group, options
from .optimizer import ParamsT

__all__ = ["SparseAdam"]


class SparseAdam(FirstOrder):
    """Adam, in which only the entries that a sparse gradient lists move, and only their averages decay."""

    _NOT_NEGATIVE = ("lr", "eps")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Var = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        maximize: bool = False,
    ) -> None:
        super().__init__(params, options(locals()))

    def _numbers(self, group: Group) -> Sequence[Any]:
        return group["lr"], 0.0, group["eps"], *group["betas"]

    def _state_names(self, group: Group) -> tuple[str, ...]:
        return "step", "exp_avg", "exp_avg_sq"

    def _moves_only_listed_entries(self, group: Group) -> bool:
        return True

    def _update(self, group: Group, parameters: list[Var], settings: Var) -> None:
        raise RuntimeError(
            f"SparseAdam: a parameter of shape {tuple(parameters[0].shape)} has a dense gradient; use Adam for it. "
            "One is sparse only if every use of it has sparse=True, and it has no hook"
        )

    def _update_stand_in(self, group: Group, stand_in: Var, state: dict[str, Var], settings: Var) -> None:
        # Adam's kernel adds eps after it has corrected the mean square's bias, and this optimizer adds it before.
        lr, decay, eps, beta1, beta2 = settings.tolist()
        corrected = eps / (1 - beta2 ** (float(state["step"]) + 1)) ** 0.5
        tensors = [state[name] for name in self._state_names(group)]
        _C._adam_step(
            [stand_in],
            tensors,
            settings.new_tensor([lr, decay, corrected, beta1, beta2]),
            group["maximize"],
            False,
        )
