"""Scaling a loss whose float16 gradients would underflow."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .. import _C, _types, cuda
from .._C import Var
from .._limits import finfo
from ..optim import Optimizer

_FLOAT32 = _types.DTYPES["float32"]


class GradScaler:
    """Multiplies the loss by a factor that grows until a gradient overflows, and skips the steps where one does.

    It is switched off if `device` cannot be used, and then `step` only steps the optimizer. Otherwise each `step`
    waits for the GPU once, to learn whether to skip.
    """

    def __init__(
        self,
        device: str | _C.device = "cuda",
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        kind = _C.device(device).type
        self._enabled = enabled and (kind == "cpu" or (kind == "cuda" and cuda.is_available()))
        if self._enabled and not 0 < backoff_factor < 1 < growth_factor:
            raise ValueError(
                f"GradScaler: needs 0 < backoff_factor < 1 < growth_factor, not {backoff_factor} and {growth_factor}"
            )
        self._state: dict[str, Any] = {
            "scale": float(init_scale),
            "growth_factor": growth_factor,
            "backoff_factor": backoff_factor,
            "growth_interval": growth_interval,
            "_growth_tracker": 0,
        }
        # By the optimizer's id, since the last `update`: for each device, whether its gradients are finite.
        self._are_finite: dict[int, list[Var]] = {}
        self._overflows: dict[int, bool] = {}
        self._stepped: set[int] = set()

    def scale(self, outputs: Var | Iterable[Any]) -> Any:
        """The loss, or each of several, times the factor."""
        if not self._enabled:
            return outputs
        if isinstance(outputs, Var):
            return outputs.to(_C.promote_types(outputs.dtype, _FLOAT32)) * self.get_scale()
        return (tuple if isinstance(outputs, tuple) else list)(map(self.scale, outputs))

    def unscale_(self, optimizer: Optimizer) -> None:
        """Divides the optimizer's gradients by the factor, as clipping needs. `step` does it otherwise."""
        if not self._enabled:
            return
        if id(optimizer) in self._are_finite:
            raise RuntimeError(
                "unscale_: this optimizer's gradients were already unscaled; call update() first"
            )
        gradients = [
            p.grad for group in optimizer.param_groups for p in group["params"] if p.grad is not None
        ]
        # A sum is finite only if its terms are. It overflows only for gradients that would ruin a step too.
        sums: dict[_C.device, list[Var]] = {}
        with _C.NoGrad():
            for gradient in gradients:
                total = gradient.div_(self.get_scale()).sum(dtype=_C.promote_types(gradient.dtype, _FLOAT32))
                sums.setdefault(gradient.device, []).append(total)
        self._are_finite[id(optimizer)] = [_C.stack(each).isfinite().all() for each in sums.values()]

    def _has_overflowed(self, key: int) -> bool:
        if key not in self._overflows:
            self._overflows[key] = not all(self._are_finite[key])
        return self._overflows[key]

    def step(self, optimizer: Optimizer, *args: Any, **kwargs: Any) -> Any:
        """Steps the optimizer, unless a gradient is not finite."""
        if not self._enabled:
            return optimizer.step(*args, **kwargs)
        if args or "closure" in kwargs:
            raise RuntimeError(
                "GradScaler.step: a closure's gradients would not be unscaled; call backward first"
            )
        if id(optimizer) in self._stepped:
            raise RuntimeError("GradScaler.step: this optimizer was already stepped; call update() first")
        if id(optimizer) not in self._are_finite:
            self.unscale_(optimizer)
        self._stepped.add(id(optimizer))
        return None if self._has_overflowed(id(optimizer)) else optimizer.step(**kwargs)

    def update(self, new_scale: float | Var | None = None) -> None:
        """Lowers the factor after an overflow, and raises it after `growth_interval` steps without one."""
        if not self._enabled:
            return
        state = self._state
        if new_scale is not None:
            state["scale"] = float(new_scale)
        elif not self._are_finite:
            raise RuntimeError("GradScaler.update: no gradients were checked; call step(optimizer) first")
        elif any(map(self._has_overflowed, self._are_finite)):
            state.update(scale=state["scale"] * state["backoff_factor"], _growth_tracker=0)
        elif state["_growth_tracker"] + 1 < state["growth_interval"]:
            state["_growth_tracker"] += 1
        else:
            grown = state["scale"] * state["growth_factor"]
            state.update(scale=grown if grown <= finfo(_FLOAT32).max else state["scale"], _growth_tracker=0)
        self._are_finite.clear()
        self._overflows.clear()
        self._stepped.clear()

    def is_enabled(self) -> bool:
        """Whether it scales at all."""
        return self._enabled

    def get_scale(self) -> float:
        """The present factor, or 1 if it is switched off."""
        return float(self._state["scale"]) if self._enabled else 1.0

    def get_growth_factor(self) -> float:
        """What the factor is multiplied by when it grows."""
        return float(self._state["growth_factor"])

    def get_backoff_factor(self) -> float:
        """What the factor is multiplied by after an overflow."""
        return float(self._state["backoff_factor"])

    def get_growth_interval(self) -> int:
        """The steps without an overflow after which the factor grows."""
        return int(self._state["growth_interval"])

    def state_dict(self) -> dict[str, Any]:
        """The factor and the settings, or nothing if it is switched off."""
        return dict(self._state) if self._enabled else {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Takes up what `state_dict` gave."""
        if not self._enabled:
            return
        if missing := [key for key in self._state if key not in state_dict]:
            raise RuntimeError(
                f"GradScaler: the state lacks {missing}; was it saved with the scaler switched off?"
            )
        self._state = {key: state_dict[key] for key in self._state}
