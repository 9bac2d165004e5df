"""Muon."""

import math
from collections.abc import Sequence
from typing import Any

from .._C import Var
from ._first_order import FirstOrder, Group, State, averaged, options
from .optimizer import ParamsT


def _rounded(x: Var) -> Var:
    return x.bfloat16().float()


def _orthogonalized(matrix: Var, a: Var, b: Var, c: Var, eps: Var, steps: int) -> Var:
    """Newton-Schulz: x = a x + (b G + c G^2) x with G = x x^T, which takes the singular values to about 1.

    Each matrix is rounded to bfloat16, as the method's authors and PyTorch do.
    """
    is_tall = matrix.shape[0] > matrix.shape[1]
    x = _rounded(matrix.T if is_tall else matrix)
    x = _rounded(x / _rounded(x.norm()).maximum(eps.float()))
    for _ in range(steps):
        gram = _rounded(x @ x.T)
        x = _rounded(a * x + _rounded(b * gram + c * (gram @ gram)) @ x)
    return x.T if is_tall else x


class Muon(FirstOrder):
    """For the matrices of hidden layers: steps by the orthogonalized momentum, with decoupled weight decay.

    `adjust_lr_fn` scales the rate by sqrt(max(1, rows / columns)) if it is None or "original", and by
    0.2 sqrt(max(rows, columns)) if it is "match_rms_adamw".
    """

    _FLAGS = ("nesterov", "ns_steps", "adjust_lr_fn")
    _NOT_NEGATIVE = ("lr", "weight_decay", "momentum", "ns_steps")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Var = 1e-3,
        weight_decay: float = 0.1,
        momentum: float = 0.95,
        nesterov: bool = True,
        ns_coefficients: tuple[float, float, float] = (3.4445, -4.775, 2.0315),
        eps: float = 1e-7,
        ns_steps: int = 5,
        adjust_lr_fn: str | None = None,
    ) -> None:
        super().__init__(params, options(locals()))

    def _check_group(self, group: Group) -> None:
        super()._check_group(group)
        is_known = group["adjust_lr_fn"] in (None, "original", "match_rms_adamw")
        self._require(is_known, group, "adjust_lr_fn", "None, 'original' or 'match_rms_adamw'")
        self._require(len(group["ns_coefficients"]) == 3, group, "ns_coefficients", "three numbers")
        for parameter in group["params"]:
            if parameter.ndim != 2 or parameter.is_complex():
                raise ValueError(
                    f"Muon: only updates real 2D parameters, not {parameter.dtype} of shape "
                    f"{tuple(parameter.shape)}; give the others to AdamW"
                )

    def _numbers(self, group: Group) -> Sequence[Any]:
        return group["lr"], group["weight_decay"], group["momentum"], group["eps"], *group["ns_coefficients"]

    def _state_names(self, group: Group) -> tuple[str, ...]:
        return ("momentum_buffer",)

    def _formula(self, group: Group, settings: Sequence[Var], p: Var, g: Var, state: State) -> Var:
        lr, weight_decay, momentum, eps, a, b, c = settings
        mean = averaged(state, "momentum_buffer", g, momentum)
        ahead = g * (1 - momentum) + mean * momentum if group["nesterov"] else mean
        rows, columns = p.shape
        if group["adjust_lr_fn"] == "match_rms_adamw":
            scale = 0.2 * math.sqrt(max(rows, columns))
        else:
            scale = math.sqrt(max(1, rows / max(columns, 1)))
        direction = _orthogonalized(ahead, a, b, c, eps, group["ns_steps"]).to(p.dtype)
        return p * (1 - lr * weight_decay) - direction * (lr * scale)
