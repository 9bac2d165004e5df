"""Lending an optimizer to other parameters."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from .._C import Var
from .optimizer import Optimizer


@contextlib.contextmanager
def swap_in_optimizer_params_and_state(
    optimizer: Optimizer, swapin_parameters: dict[str, Var], swapin_optim_state: dict[str, Any]
) -> Iterator[None]:
    """A scope in which the optimizer steps these parameters, with this state and these settings.

    The parameters come in the order of the optimizer's own, and the state is as `state_dict` gives it. Its tensors
    are not copied, so steps write to them. Entries that a step adds or replaces are dropped at the end.
    """
    op, groups = "swap_in_optimizer_params_and_state", optimizer.param_groups
    if missing := {"state", "param_groups"} - swapin_optim_state.keys():
        raise RuntimeError(f"{op}: this is not an optimizer's state, since it lacks {sorted(missing)}")
    lent_groups = swapin_optim_state["param_groups"]
    sizes, lent_sizes = ([len(group["params"]) for group in some] for some in (groups, lent_groups))
    if sizes != lent_sizes or len(swapin_parameters) != sum(sizes):
        raise RuntimeError(
            f"{op}: the optimizer has groups of {sizes} parameters, but got a state for {lent_sizes} "
            f"and {len(swapin_parameters)} tensors"
        )
    numbers = (number for group in lent_groups for number in group["params"])
    parameters = dict(zip(numbers, swapin_parameters.values(), strict=True))
    if unknown := swapin_optim_state["state"].keys() - parameters.keys():
        raise RuntimeError(f"{op}: the state has entries {sorted(map(repr, unknown))} for no parameter")
    lent_state = {parameters[number]: dict(entry) for number, entry in swapin_optim_state["state"].items()}
    own_state, own_groups = optimizer.state, [dict(group) for group in groups]
    try:
        optimizer.state = defaultdict(dict, lent_state)
        for group, lent in zip(groups, lent_groups, strict=True):
            group.update(lent, params=[parameters[number] for number in lent["params"]])
        yield
    finally:
        optimizer.state = own_state
        for group, own in zip(groups, own_groups, strict=False):
            group.clear()
            group.update(own)
