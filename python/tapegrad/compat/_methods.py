"""The members of tensors and devices that only GPU boilerplate uses. They exist once `install` has run."""

from typing import Any

import tapegrad as tg

from ._torch import set_default_device, strided


def _pin_memory(self: tg.Var, device: object = None) -> tg.Var:
    """The tensor itself: there is no GPU for which to pin it."""
    return self


def _enter_device(self: tg.device) -> tg.device:
    set_default_device(self)
    return self


_MEMBERS: dict[type, dict[str, Any]] = {
    tg.Var: {
        "pin_memory": _pin_memory,
        "is_pinned": lambda self, device=None: False,
        "get_device": lambda self: -1,
        "layout": strided,
        **dict.fromkeys(("is_meta", "is_mps", "is_xpu", "is_nested", "is_quantized", "is_mkldnn"), False),
    },
    tg.device: {"__enter__": _enter_device, "__exit__": lambda self, *exception: None},
}


def add() -> None:
    for kind, members in _MEMBERS.items():
        for name, member in members.items():
            if not hasattr(kind, name):
                setattr(kind, name, member)
