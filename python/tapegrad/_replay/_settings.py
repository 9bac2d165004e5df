"""Which settings of an optimizer a replay reads afresh, so that they need no watch."""

import types
from typing import Any

from .. import _tree
from .._C import Var
from ..optim import Optimizer
from ..optim._first_order import FirstOrder
from . import _known


class _Spy(dict[str, Any]):
    """A group that notes which settings are read."""

    def __init__(self, group: dict[str, Any]) -> None:
        super().__init__(group)
        self.read = {"lr"}  # Rprop uses it only to make its state

    def __getitem__(self, name: str) -> Any:
        self.read.add(name)
        return super().__getitem__(name)


def has_live_numbers(optimizer: Optimizer) -> bool:
    """False if a subclass has methods of its own, which may compute with any setting in Python."""
    return type(optimizer.param_groups) is list and not any(
        isinstance(member, types.FunctionType)
        and name != "__init__"
        and not _known.is_ours(member.__globals__)
        for kind in type(optimizer).__mro__
        for name, member in vars(kind).items()
    )


def fixed_names(optimizer: Optimizer, group: dict[str, Any]) -> list[str]:
    """The settings that decide which ops a step runs. Others, such as those that a scheduler adds, decide nothing."""
    spy = _Spy(group)
    if isinstance(optimizer, FirstOrder):
        optimizer._numbers(spy)
    live = {
        name for name in spy.read if not any(isinstance(leaf, Var) for leaf in _tree.leaves(group.get(name)))
    }
    return [name for name in ("params", "differentiable", *optimizer.defaults) if name not in live]
