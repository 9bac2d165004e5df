"""What the constructors of modules share."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ... import _C, _types
from ..._C import Var
from .. import init
from ..parameter import Parameter

Device = str | int | _types.device | None
DType = _types.dtype | None
Sizes = int | Sequence[int]


def factory_kwargs(kwargs: dict[str, Any] | None) -> dict[str, Any]:
    """A constructor's `device`, `dtype` and `memory_format`, joined with those in its entry "factory_kwargs"."""
    plain = dict(kwargs or {})
    nested = plain.pop("factory_kwargs", {})
    if wrong := plain.keys() - {"device", "dtype", "memory_format"} | plain.keys() & nested.keys():
        raise TypeError(f"factory_kwargs: {sorted(wrong)} are unknown, or are given twice")
    return {**nested, **plain}


def not_a_function(module: object, arguments: str) -> TypeError:
    name = type(module).__name__
    return TypeError(
        f"{name}: got tensors in the place of its settings. It is a class, so make one and then call that: "
        f"nn.{name}()({arguments})"
    )


def refuse_data(module: object, setting: object, arguments: str = "input") -> None:
    """For a constructor's first setting, where `nn.ReLU(x)` puts the data. One number may be a tensor."""
    if isinstance(setting, Var) and setting.numel() > 1:
        raise not_a_function(module, arguments)


def blank_parameter(shape: Sequence[int], device: Device, dtype: DType) -> Parameter:
    """A parameter for `reset_parameters` to fill."""
    return Parameter(_C.zeros(shape, device=device, dtype=dtype))


def for_axes(rank: int, sizes: Sizes) -> tuple[int, ...]:
    """One size for each axis, where a single number stands for all of them."""
    return tuple(sizes) if isinstance(sizes, Iterable) else (sizes,) * rank


def draw_uniform(parameters: Iterable[Var | None], fan_in: int) -> None:
    """Fills those that exist, uniformly within 1 / sqrt(fan_in)."""
    bound = 1 / math.sqrt(fan_in) if fan_in > 0 else 0
    for parameter in parameters:
        if parameter is not None:
            init.uniform_(parameter, -bound, bound)


def reset_affine(module: object) -> None:
    """Sets a norm's weight to ones and its bias to zeros, if it has them."""
    for name, start in (("weight", 1), ("bias", 0)):
        if (parameter := getattr(module, name, None)) is not None:
            init.constant_(parameter, start)


def changed_settings(module: object, write: Callable[[object], str] = str, **usual: object) -> list[str]:
    """'name=value' for each of these attributes that does not have its usual value."""
    return [
        f"{name}={write(getattr(module, name))}" for name in usual if getattr(module, name) != usual[name]
    ]
