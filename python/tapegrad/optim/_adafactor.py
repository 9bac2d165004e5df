"""Adafactor."""

import math
from collections.abc import Sequence
from typing import Any

from .. import _C
from .._C import Var
from .._limits import finfo
from ._first_order import FirstOrder, Group, State, options
from .optimizer import ParamsT, _state_dtype


def _root_mean_square(x: Var) -> Var:
    return x.norm() / math.sqrt(max(x.numel(), 1))


def _state_shapes(parameter: Var) -> dict[str, tuple[int, ...]]:
    if parameter.ndim < 2:
        return {"variance": tuple(parameter.shape)}
    *batch, rows, columns = parameter.shape
    return {"row_var": (*batch, rows, 1), "col_var": (*batch, 1, columns)}


def _mean_squares(state: State, squares: Var, share: Var, floor: Var) -> Var:
    """Moves the running averages, and gives the estimate for each element. A matrix's has rank one."""
    if squares.ndim < 2:
        return state["variance"].lerp_(squares, share)
    rows = state["row_var"].lerp_(squares.mean(-1, keepdim=True), share)
    columns = state["col_var"].lerp_(squares.mean(-2, keepdim=True), share)
    return rows / rows.mean(-2, keepdim=True).maximum(floor) * columns


class Adafactor(FirstOrder):
    """Scales steps by the gradient's root mean square, of which a matrix keeps one average a row and one a column.

    Step t moves a parameter by min(lr, 1 / sqrt(t)) times its own root mean square, or `eps[1]` if that is more.
    The scaled gradient's root mean square stops at `d`, and its divisor at `eps[0]`, by default the dtype's epsilon.
    `foreach` changes nothing.
    """

    _NOT_NEGATIVE = ("lr", "weight_decay")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Var = 1e-2,
        beta2_decay: float = -0.8,
        eps: tuple[float | None, float] = (None, 1e-3),
        d: float = 1.0,
        weight_decay: float = 0.0,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
    ) -> None:
        super().__init__(params, options(locals()))

    def _check_group(self, group: Group) -> None:
        super()._check_group(group)
        eps = group["eps"]
        self._require(
            len(eps) == 2 and (eps[0] or 0) >= 0 and eps[1] >= 0, group, "eps", "two numbers of 0 or more"
        )
        self._require(group["beta2_decay"] <= 0, group, "beta2_decay", "0 or less")
        self._require(group["d"] >= 1, group, "d", "1 or more")
        if any(parameter.is_complex() for parameter in group["params"]):
            raise RuntimeError("Adafactor: does not update complex parameters; use AdamW")

    def _numbers(self, group: Group) -> Sequence[Any]:
        floor, least_size = group["eps"]
        marked_floor = -1.0 if floor is None else floor
        return group["lr"], group["beta2_decay"], marked_floor, least_size, group["d"], group["weight_decay"]

    def _state_names(self, group: Group) -> tuple[str, ...]:
        return ("step",)

    def _state_of(self, parameter: Var) -> State:
        state: State = self.state[parameter]
        shapes, dtype = _state_shapes(parameter), _state_dtype(parameter)
        if state.keys() == {"step"}:
            state.update({name: parameter.new_zeros(shape, dtype=dtype) for name, shape in shapes.items()})
        for name, shape in shapes.items():
            if name not in state or state[name].shape != shape:
                raise RuntimeError(
                    f"Adafactor: a parameter of shape {tuple(parameter.shape)} needs a {name!r} of shape {shape}; "
                    "does the state come from another model or optimizer?"
                )
        return state

    def _update(self, group: Group, parameters: list[Var], settings: Var) -> None:
        self._fill_state(group, parameters)
        states = [self._state_of(parameter) for parameter in parameters]
        with _C.NoGrad():
            lr, decay, marked_floor, least_size, d, weight_decay = settings.unbind()
            for parameter, state in zip(parameters, states, strict=True):
                assert parameter.grad is not None
                p, g = (tensor.to(_state_dtype(parameter)) for tensor in (parameter, parameter.grad))
                step = state["step"].add_(1)
                floor = marked_floor.masked_fill(marked_floor < 0, finfo(p.dtype).eps).to(p.dtype)
                mean_squares = _mean_squares(state, g.square(), step.pow(decay).to(p.dtype), floor)
                scaled = g / mean_squares.sqrt().maximum(floor)
                size = _root_mean_square(p).maximum(least_size) * lr.minimum(step.rsqrt())
                size = size / (_root_mean_square(scaled) / d).clamp(min=1)
                parameter.copy_(p * (1 - lr * weight_decay) + scaled * (size if group["maximize"] else -size))
