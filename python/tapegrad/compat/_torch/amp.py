"""Mixed precision: autocast, and the scaling of a loss whose float16 gradients would underflow."""

import functools
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any

import tapegrad as tg
from tapegrad import autocast as autocast

__all__ = ["GradScaler", "autocast", "custom_bwd", "custom_fwd", "is_autocast_available"]


def is_autocast_available(device_type: str) -> bool:
    return device_type == "cpu"


def custom_fwd(
    fwd: Callable[..., Any] | None = None, *, device_type: str, cast_inputs: tg.dtype | None = None
) -> Callable[..., Any]:
    """Decorates a Function's `forward`. Under autocast, `cast_inputs` converts its tensors and switches autocast off."""
    if fwd is None:
        return functools.partial(custom_fwd, device_type=device_type, cast_inputs=cast_inputs)

    @functools.wraps(fwd)
    def forward(ctx: Any, *args: Any) -> Any:
        is_cast = device_type == "cpu" and tg.is_autocast_enabled("cpu")
        ctx._autocast_dtype = tg.get_autocast_dtype("cpu") if is_cast and cast_inputs is None else None
        if not is_cast or cast_inputs is None:
            return fwd(ctx, *args)
        with autocast("cpu", enabled=False):
            return fwd(
                ctx, *[x.to(cast_inputs) if tg.is_tensor(x) and x.is_floating_point() else x for x in args]
            )

    return forward


def custom_bwd(bwd: Callable[..., Any] | None = None, *, device_type: str) -> Callable[..., Any]:
    """Decorates a Function's `backward`, which then runs under the autocast that `custom_fwd` saw."""
    if bwd is None:
        return functools.partial(custom_bwd, device_type=device_type)

    @functools.wraps(bwd)
    def backward(ctx: Any, *seeds: Any) -> Any:
        with autocast("cpu", dtype=ctx._autocast_dtype, enabled=ctx._autocast_dtype is not None):
            return bwd(ctx, *seeds)

    return backward


class GradScaler:
    """Multiplies the loss by a factor that grows until a gradient overflows, and skips the steps where one does.

    It is switched off unless `device` is the CPU, and then `step` only steps the optimizer.
    """

    def __init__(
        self,
        device: str | tg.device = "cuda",
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        self._enabled = enabled and tg.device(device).type == "cpu"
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
        # By the optimizer's id, since the last `update`.
        self._overflowed: dict[int, bool] = {}
        self._stepped: set[int] = set()

    def scale(self, outputs: tg.Var | Iterable[Any]) -> Any:
        """The loss, or each of several, times the factor."""
        if not self._enabled:
            return outputs
        if isinstance(outputs, tg.Var):
            return outputs.to(tg.promote_types(outputs.dtype, tg.float32)) * self.get_scale()
        return (tuple if isinstance(outputs, tuple) else list)(map(self.scale, outputs))

    def unscale_(self, optimizer: tg.optim.Optimizer) -> None:
        """Divides the optimizer's gradients by the factor, as clipping needs. `step` does it otherwise."""
        if not self._enabled:
            return
        if id(optimizer) in self._overflowed:
            raise RuntimeError(
                "unscale_: this optimizer's gradients were already unscaled; call update() first"
            )
        gradients = [
            p.grad for group in optimizer.param_groups for p in group["params"] if p.grad is not None
        ]
        with tg.no_grad():
            are_finite = [bool(gradient.div_(self.get_scale()).isfinite().all()) for gradient in gradients]
        self._overflowed[id(optimizer)] = not all(are_finite)

    def step(self, optimizer: tg.optim.Optimizer, *args: Any, **kwargs: Any) -> Any:
        """Steps the optimizer, unless a gradient is not finite."""
        if not self._enabled:
            return optimizer.step(*args, **kwargs)
        if args or "closure" in kwargs:
            raise RuntimeError(
                "GradScaler.step: a closure's gradients would not be unscaled; call backward first"
            )
        if id(optimizer) in self._stepped:
            raise RuntimeError("GradScaler.step: this optimizer was already stepped; call update() first")
        if id(optimizer) not in self._overflowed:
            self.unscale_(optimizer)
        self._stepped.add(id(optimizer))
        return None if self._overflowed[id(optimizer)] else optimizer.step(**kwargs)

    def update(self, new_scale: float | tg.Var | None = None) -> None:
        """Lowers the factor after an overflow, and raises it after `growth_interval` steps without one."""
        if not self._enabled:
            return
        state = self._state
        if new_scale is not None:
            state["scale"] = float(new_scale)
        elif not self._overflowed:
            raise RuntimeError("GradScaler.update: no gradients were checked; call step(optimizer) first")
        elif any(self._overflowed.values()):
            state.update(scale=state["scale"] * state["backoff_factor"], _growth_tracker=0)
        elif state["_growth_tracker"] + 1 < state["growth_interval"]:
            state["_growth_tracker"] += 1
        else:
            grown = state["scale"] * state["growth_factor"]
            state.update(
                scale=grown if grown <= tg.finfo(tg.float32).max else state["scale"], _growth_tracker=0
            )
        self._overflowed.clear()
        self._stepped.clear()

    def is_enabled(self) -> bool:
        return self._enabled

    def get_scale(self) -> float:
        return float(self._state["scale"]) if self._enabled else 1.0

    def get_growth_factor(self) -> float:
        return float(self._state["growth_factor"])

    def get_backoff_factor(self) -> float:
        return float(self._state["backoff_factor"])

    def get_growth_interval(self) -> int:
        return int(self._state["growth_interval"])

    def state_dict(self) -> dict[str, Any]:
        return dict(self._state) if self._enabled else {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if not self._enabled:
            return
        if missing := [key for key in self._state if key not in state_dict]:
            raise RuntimeError(
                f"GradScaler: the state lacks {missing}; was it saved with the scaler switched off?"
            )
        self._state = {key: state_dict[key] for key in self._state}


autocast_mode = SimpleNamespace(autocast=autocast, is_autocast_available=is_autocast_available)
grad_scaler = SimpleNamespace(GradScaler=GradScaler)
