"""What tapegrad's objects do only for the sake of PyTorch's scripts, once `install` has run."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tapegrad as tg

from ._torch import set_default_device, strided


def _pin_memory(self: tg.Var, device: object = None) -> tg.Var:
    """The tensor itself: there is no GPU for which to pin it."""
    return self


def _convert_array(self: tg.Var, *args: object, **options: object) -> None:
    """`torch.Tensor(array)` has the default dtype, where `Var(array)` keeps the array's."""
    if type(self) is tg.Var and not options and args and isinstance(args[0], np.ndarray):
        self.data = self.to(tg.get_default_dtype())


def _wrap_array(
    self: tg.Var, array: NDArray[Any], context: object = None, return_scalar: bool = False
) -> Any:
    """NumPy's elementwise functions give tensors for tensors."""
    try:
        return tg.from_numpy(array)
    except TypeError:  # no tensor has this dtype
        return array


def _apply(self: tg.Var, callable: Callable[[Any], Any]) -> tg.Var:
    """Replaces each element by a Python function of it, which has no derivative."""
    if self.requires_grad:
        raise RuntimeError(
            "apply_: this tensor requires a gradient, which would be lost; call detach() first"
        )
    return self.copy_(
        tg.tensor(list(map(callable, self.flatten().tolist())), dtype=self.dtype).view(self.shape)
    )


def _enter_device(self: tg.device) -> tg.device:
    set_default_device(self)
    return self


_MEMBERS: dict[type, dict[str, Any]] = {
    tg.Var: {
        "__array_wrap__": _wrap_array,
        # Hogwild scripts hand gradients over by this name. As a plain attribute, it would take them in silence.
        "_grad": vars(tg.Var)["grad"],
        "apply_": _apply,
        "pin_memory": _pin_memory,
        "is_pinned": lambda self, device=None: False,
        "get_device": lambda self: -1,
        "layout": strided,
        **dict.fromkeys(
            ("is_meta", "is_mps", "is_xpu", "is_nested", "is_quantized", "is_mkldnn", "volatile"), False
        ),
    },
    tg.autograd.function.FunctionCtx: {"saved_variables": property(lambda self: self.saved_tensors)},
    tg.device: {"__enter__": _enter_device, "__exit__": lambda self, *exception: None},
}


def add(fallbacks: dict[str, Any]) -> None:
    """Adds the members above, and then `fallbacks` to tensors, wherever the name is free."""
    tg.Var.__init__ = _convert_array  # type: ignore[method-assign, assignment]
    for kind, members in [*_MEMBERS.items(), (tg.Var, fallbacks)]:
        for name, member in members.items():
            if not hasattr(kind, name):
                setattr(kind, name, member)
