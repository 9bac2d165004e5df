"""The base class of optimizers."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from .. import _C, _tree, _types
from .._C import Var

Params = Iterable[Var] | Iterable[dict[str, Any]] | Iterable[tuple[str, Var]]
Group = dict[str, Any]


def state_dtype(parameter: Var) -> _types.dtype:
    """A 16-bit parameter keeps its state in float32."""
    return _C.promote_types(parameter.dtype, _types.DTYPES["float32"])


def zeros_for(parameter: Var) -> Var:
    return _C.zeros_like(parameter, dtype=state_dtype(parameter))


def require_not_negative(optimizer: str, group: Group, *names: str) -> None:
    for name in names:
        if not group[name] >= 0:
            raise ValueError(f"{optimizer}: {name} must not be negative, but is {group[name]}")


def _loaded(name: str, value: Any, parameter: Var) -> Any:
    """A copy of one entry of a parameter's state, in the dtype that the parameter asks for."""
    if not isinstance(value, Var):
        return copy.deepcopy(value)
    follows_parameter = name != "step" and value.is_floating_point() and parameter.is_floating_point()
    return value.detach().to(state_dtype(parameter) if follows_parameter else value.dtype, copy=True)


class Optimizer:
    """Holds groups of parameters, each with its own settings, and the state of each parameter.

    `params` is tensors, (name, tensor) pairs, or dicts with "params" and settings that override `defaults`.
    """

    def __init__(self, params: Params, defaults: dict[str, Any]) -> None:
        if isinstance(params, Var):
            raise TypeError(
                f"{type(self).__name__}: params must be a list of tensors or of dicts, not one tensor"
            )
        self.defaults = defaults
        self.state: defaultdict[Var, dict[str, Any]] = defaultdict(dict)
        self.param_groups: list[Group] = []
        listed: list[Any] = list(params)
        if not listed:
            raise ValueError(f"{type(self).__name__}: got an empty parameter list")
        for group in listed if isinstance(listed[0], dict) else [{"params": listed}]:
            self.add_param_group(group)

    def add_param_group(self, param_group: Group) -> None:
        """Adds a dict with "params", and whichever settings differ from the defaults."""
        name, given = type(self).__name__, param_group["params"]
        if isinstance(given, set):
            raise TypeError(f"{name}: a set of parameters has no fixed order; use a list")
        listed = [given] if isinstance(given, Var) else list(given)
        group = self.defaults | param_group | {"params": listed}
        if listed and all(isinstance(item, tuple) for item in listed):
            group["param_names"], group["params"] = map(list, zip(*listed, strict=True))
        known = {parameter.id for other in self.param_groups for parameter in other["params"]}
        for parameter in group["params"]:
            if not isinstance(parameter, Var):
                raise TypeError(f"{name}: can only optimize tensors, not {type(parameter).__name__}")
            if not parameter.is_leaf:
                raise ValueError(f"{name}: cannot optimize a tensor that is not a leaf")
            if parameter.id in known:
                raise ValueError(f"{name}: a parameter of shape {tuple(parameter.shape)} is listed twice")
            known.add(parameter.id)
        self._check_group(group)
        param_group.update(group)
        self.param_groups.append(param_group)

    def _check_group(self, group: Group) -> None:
        """Refuses settings that make no sense."""

    def _update(self, group: Group, parameters: list[Var], gradients: list[Var]) -> None:
        """Steps the parameters of a group that have a gradient."""
        raise NotImplementedError(f"{type(self).__name__} has no step method")

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Updates every parameter that has a gradient. First calls `closure`, if given, and returns its loss."""
        loss = None
        if closure is not None:
            with _C.enable_grad():
                loss = closure()
        for group in self.param_groups:
            parameters = [parameter for parameter in group["params"] if parameter.has_grad]
            self._update(group, parameters, [parameter.grad for parameter in parameters])
        return loss

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Frees the parameters' gradients, or zeroes them."""
        for group in self.param_groups:
            for parameter in group["params"]:
                if set_to_none:
                    parameter.grad = None
                else:
                    parameter.zero_grad()

    def state_dict(self) -> dict[str, Any]:
        """The settings and the state, with parameters by number. The tensors are not copied."""
        parameters = [parameter for group in self.param_groups for parameter in group["params"]]
        numbers = {parameter: number for number, parameter in enumerate(parameters)}
        return {
            "state": {numbers[p]: dict(self.state[p]) for p in parameters if p in self.state},
            "param_groups": [
                group | {"params": [numbers[p] for p in group["params"]]} for group in self.param_groups
            ],
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Takes a copy of what `state_dict` gave. If it does not fit, nothing changes."""
        saved_groups = state_dict["param_groups"]
        sizes, saved_sizes = (
            [len(g["params"]) for g in groups] for groups in (self.param_groups, saved_groups)
        )
        if sizes != saved_sizes:
            raise ValueError(
                f"load_state_dict: the state has groups of {saved_sizes} parameters, not {sizes}"
            )
        state: defaultdict[Var, dict[str, Any]] = defaultdict(dict)
        for group, saved in zip(self.param_groups, saved_groups, strict=True):
            for parameter, number in zip(group["params"], saved["params"], strict=True):
                for name, entry in state_dict["state"].get(number, {}).items():
                    state[parameter][name] = _tree.filled(
                        entry, [_loaded(name, v, parameter) for v in _tree.leaves(entry)]
                    )
        for group, saved in zip(self.param_groups, saved_groups, strict=True):
            group.update(copy.deepcopy(saved), params=group["params"])
        self.state = state

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for number, group in enumerate(self.param_groups):
            lines.append(f"Parameter Group {number}")
            lines += [f"    {name}: {value}" for name, value in sorted(group.items()) if name != "params"]
        return "\n".join([*lines, ")"])
