"""The base class of optimizers."""

import copy
import functools
import inspect
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from .. import _C, _recording, _signatures, _tree, _types
from .._C import Var
from .._tensor.dlpack import from_dlpack
from .._types import RemovableHandle

__all__ = [
    "Optimizer",
    "ParamsT",
    "StateDict",
    "register_optimizer_step_post_hook",
    "register_optimizer_step_pre_hook",
    "required",
]

ParamsT = Iterable[Var] | Iterable[dict[str, Any]] | Iterable[tuple[str, Var]]
StateDict = dict[str, Any]
_Group = dict[str, Any]
_Hook = Callable[..., Any]
_Hooks = dict[str, list[_Hook]]  # by event; an event without hooks has no entry


class _Required:
    def __repr__(self) -> str:
        return "<required parameter>"

    def __reduce__(self) -> str:
        return "required"


required = _Required()  # as a default, it makes every group give that setting
_global_hooks: _Hooks = {}


def _add_hook(hooks: _Hooks, event: str, hook: _Hook, prepend: bool = False) -> RemovableHandle:
    entry = functools.partial(hook)  # its own object, since one function may be registered twice
    others = hooks.get(event, [])
    hooks[event] = [entry, *others] if prepend else [*others, entry]

    def remove() -> None:
        if remaining := [other for other in hooks.pop(event, []) if other is not entry]:
            hooks[event] = remaining

    return RemovableHandle(remove)


def register_optimizer_step_pre_hook(hook: _Hook) -> RemovableHandle:
    """`Optimizer.register_step_pre_hook` for every optimizer."""
    return _add_hook(_global_hooks, "before step", hook)


def register_optimizer_step_post_hook(hook: _Hook) -> RemovableHandle:
    """`Optimizer.register_step_post_hook` for every optimizer."""
    return _add_hook(_global_hooks, "after step", hook)


def _with_hooks(step: _Hook) -> _Hook:
    """`step` between the step hooks. They run once, however many `super().step()` calls lie inside."""

    @functools.wraps(step)
    def hooked(self: "Optimizer", *args: Any, **kwargs: Any) -> Any:
        if not (self._optimizer_hooks or _global_hooks) or self._is_stepping:
            return step(self, *args, **kwargs)
        return self._step_between_hooks(step, (self, *args), kwargs)

    return hooked


def _state_dtype(parameter: Var) -> _types.dtype:
    """A 16-bit parameter keeps its state in float32."""
    return _C.promote_types(parameter.dtype, _types.DTYPES["float32"])


def _copied(value: Any) -> Any:
    """A copy of a loaded value. Another library's tensor becomes ours."""
    if not isinstance(value, Var) and hasattr(value, "__dlpack__") and hasattr(value, "detach"):
        value = from_dlpack(value.detach())
    return value.detach().clone() if isinstance(value, Var) else copy.deepcopy(value)


class Optimizer:
    """Holds groups of parameters, each with its own settings, and the state of each parameter.

    `params` is tensors, (name, tensor) pairs, or dicts with "params" and settings that override `defaults`.
    A subclass writes `step`.

    Every optimizer is used in the same way: `zero_grad()`, then `loss.backward()`, then `step()`, which changes each
    parameter that has a `.grad`. The settings can be read and changed in `param_groups`.

    >>> body, head = nn.Linear(4, 4), nn.Linear(4, 1)
    >>> groups = [{"params": body.parameters(), "lr": 0.001}, {"params": head.parameters()}]
    >>> [group["lr"] for group in tapegrad.optim.SGD(groups, lr=0.1).param_groups]
    [0.001, 0.1]
    """

    __signature__ = _signatures.BriefConstructor()

    # The groups' settings from before any schedule was made, until one takes a step or any state is loaded.
    _before_schedules: list[dict[str, Any]] | None = None
    # Wrappers such as Lookahead skip `__init__`, so these start on the class.
    _optimizer_hooks: _Hooks | None = None
    _is_stepping = False

    def __init__(self, params: ParamsT, defaults: dict[str, Any]) -> None:
        if isinstance(params, Var):
            raise TypeError(
                f"{type(self).__name__}: params must be a list of tensors or of dicts, not one tensor"
            )
        self.defaults = defaults
        self.state: defaultdict[Any, Any] = defaultdict(dict)
        self.param_groups: list[_Group] = []
        listed = self._listed(params)
        if not listed:
            raise ValueError(f"{type(self).__name__}: got an empty parameter list")
        for group in listed if isinstance(listed[0], dict) else [{"params": listed}]:
            self.add_param_group(group)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        home = next(base for base in cls.__mro__ if "step" in vars(base))
        is_own = home is cls and inspect.isfunction(vars(cls)["step"])
        if is_own or not issubclass(home, Optimizer):  # or from a mixin
            cls.step = _with_hooks(cls.step)  # type: ignore[method-assign]

    def _listed(self, params: Any) -> list[Any]:
        try:
            items = iter(params)
        except TypeError:
            raise TypeError(
                f"{type(self).__name__}: needs tensors, such as model.parameters(), not {type(params).__name__}"
            ) from None
        return list(items)

    def add_param_group(self, param_group: _Group) -> None:
        """Adds a dict with "params", and whichever settings differ from the defaults."""
        name = type(self).__name__
        if not isinstance(param_group, dict):
            raise TypeError(f"{name}: a parameter group must be a dict, not {type(param_group).__name__}")
        given = param_group["params"]
        if isinstance(given, set):
            raise TypeError(f"{name}: a set of parameters has no fixed order; use a list")
        listed = [given] if isinstance(given, Var) else self._listed(given)
        group = self.defaults | param_group | {"params": listed}
        for setting, value in group.items():
            if value is required:
                raise ValueError(f"{name}: a parameter group lacks {setting}, which has no default")
        if listed and all(isinstance(item, tuple) for item in listed):
            group["param_names"], group["params"] = map(list, zip(*listed, strict=True))
        self._check_parameters(group)
        self._check_group(group)
        param_group.update(group)
        self.param_groups.append(param_group)

    def _check_parameters(self, group: _Group) -> None:
        name, known = type(self).__name__, {parameter.id for parameter in self._all_parameters()}
        for parameter in group["params"]:
            if not isinstance(parameter, Var):
                raise TypeError(f"{name}: can only optimize tensors, not {type(parameter).__name__}")
            if not parameter.is_leaf and not group.get("differentiable"):
                raise ValueError(f"{name}: cannot optimize a tensor that is not a leaf; detach() it first")
            if parameter.id in known:
                raise ValueError(f"{name}: a parameter of shape {tuple(parameter.shape)} is listed twice")
            known.add(parameter.id)

    def _check_group(self, group: _Group) -> None:
        """Refuses settings that make no sense."""

    def _all_parameters(self) -> list[Var]:
        return [parameter for group in self.param_groups for parameter in group["params"]]

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Updates every parameter that has a gradient. First calls `closure`, if given, and returns its loss."""
        raise NotImplementedError(f"{type(self).__name__} has no step method")

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Frees the parameters' gradients, or zeroes them.

        `backward` adds to `.grad`, so without this each step would also follow all the earlier gradients. With
        `set_to_none`, a parameter that then gets no gradient is skipped by `step`.

        >>> w = nn.Parameter(tapegrad.ones(2))
        >>> w.sum().backward()
        >>> tapegrad.optim.SGD([w]).zero_grad()
        >>> w.grad is None
        True
        """
        for group in self.param_groups:
            for parameter in group["params"]:
                if set_to_none:
                    parameter.grad = None
                else:
                    parameter.zero_grad()

    def _register_hook(self, event: str, hook: _Hook, prepend: bool = False) -> RemovableHandle:
        if self._optimizer_hooks is None:
            self._optimizer_hooks = {}
        return _add_hook(self._optimizer_hooks, event, hook, prepend)

    def _hooks_for(self, event: str) -> list[_Hook]:
        return self._optimizer_hooks.get(event, []) if self._optimizer_hooks else []

    def register_step_pre_hook(self, hook: _Hook) -> RemovableHandle:
        """Calls `hook(optimizer, args, kwargs)` before each step. It may return a new `(args, kwargs)`."""
        return self._register_hook("before step", hook)

    def register_step_post_hook(self, hook: _Hook) -> RemovableHandle:
        """Calls `hook(optimizer, args, kwargs)` after each step."""
        return self._register_hook("after step", hook)

    def register_state_dict_pre_hook(self, hook: _Hook, prepend: bool = False) -> RemovableHandle:
        """Calls `hook(optimizer)` before `state_dict`."""
        return self._register_hook("before saving", hook, prepend)

    def register_state_dict_post_hook(self, hook: _Hook, prepend: bool = False) -> RemovableHandle:
        """Calls `hook(optimizer, state_dict)` after `state_dict`. It may return another dict."""
        return self._register_hook("after saving", hook, prepend)

    def register_load_state_dict_pre_hook(self, hook: _Hook, prepend: bool = False) -> RemovableHandle:
        """Calls `hook(optimizer, state_dict)` before `load_state_dict`. It may return another dict."""
        return self._register_hook("before loading", hook, prepend)

    def register_load_state_dict_post_hook(self, hook: _Hook, prepend: bool = False) -> RemovableHandle:
        """Calls `hook(optimizer)` after `load_state_dict`."""
        return self._register_hook("after loading", hook, prepend)

    def _step_between_hooks(self, step: _Hook, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        before = _global_hooks.get("before step", []) + self._hooks_for("before step")
        after = self._hooks_for("after step") + _global_hooks.get("after step", [])
        if before or after:
            _recording.refuse(f"runs a step hook of {type(self).__name__}; remove the hook")
        for hook in before:
            if (replaced := hook(self, args, kwargs)) is not None:
                if not isinstance(replaced, tuple) or len(replaced) != 2:
                    raise RuntimeError(
                        f"step: a pre-hook must return None or (args, kwargs), not {replaced!r}"
                    )
                args, kwargs = replaced
        self._is_stepping = True
        try:
            result = step(*args, **kwargs)
        finally:
            self._is_stepping = False
        for hook in after:
            hook(self, args, kwargs)
        return result

    def state_dict(self) -> StateDict:
        """The settings and the state, with parameters by number. The tensors are not copied."""
        for hook in self._hooks_for("before saving"):
            hook(self)
        numbers = {parameter: number for number, parameter in enumerate(self._all_parameters())}
        result = {
            "state": {
                numbers.get(key, key): dict(entry) if isinstance(entry, dict) else entry
                for key, entry in self.state.items()
                if key in numbers or not isinstance(key, Var)
            },
            "param_groups": [
                group | {"params": [numbers[p] for p in group["params"]]} for group in self.param_groups
            ],
        }
        for hook in self._hooks_for("after saving"):
            result = replaced if (replaced := hook(self, result)) is not None else result
        return result

    def load_state_dict(self, state_dict: StateDict) -> None:
        """Takes a copy of what `state_dict` gave, here or in PyTorch. If it does not fit, nothing changes."""
        _recording.refuse("loads an optimizer's state; do that outside the function")
        state_dict = dict(state_dict)
        for hook in self._hooks_for("before loading"):
            state_dict = replaced if (replaced := hook(self, state_dict)) is not None else state_dict
        if missing := {"state", "param_groups"} - state_dict.keys():
            raise KeyError(
                f"load_state_dict: this is not an optimizer's state, since it lacks {sorted(missing)}"
            )
        groups, saved_groups = self.param_groups, _tree.mapped(_copied, state_dict["param_groups"])
        sizes, saved_sizes = ([len(group["params"]) for group in some] for some in (groups, saved_groups))
        if sizes != saved_sizes:
            raise ValueError(
                f"load_state_dict: the state has groups of {saved_sizes} parameters, not {sizes}"
            )
        numbers = (number for saved in saved_groups for number in saved["params"])
        parameters = dict(zip(numbers, self._all_parameters(), strict=True))
        state: defaultdict[Any, Any] = defaultdict(dict)
        for key, entry in state_dict["state"].items():
            if key in parameters and isinstance(entry, dict):
                state[parameters[key]] = self._loaded_state(entry, parameters[key])
            else:
                state[parameters.get(key, key)] = _tree.mapped(_copied, entry)
        before = [dict(group) for group in groups]
        for group, saved, old in zip(groups, saved_groups, before, strict=True):
            group.clear()
            group.update(saved, params=old["params"])
        self._before_schedules = None
        # Subclasses fill in the settings that an older checkpoint lacks there. What they leave out stays as it was.
        self.__setstate__({"state": state, "param_groups": groups})
        for group, old in zip(self.param_groups, before, strict=False):
            group.update({name: value for name, value in old.items() if name not in group})
        for hook in self._hooks_for("after loading"):
            hook(self)

    def _loaded_state(self, saved: dict[str, Any], parameter: Var) -> dict[str, Any]:
        """A copy of a parameter's state, on its device and in the dtype that it asks for, but for the step count."""
        # Our optimizers keep float32 for a 16-bit parameter. Another's state resumes as it was.
        bases = (base for base in type(self).__mro__ if base is not Optimizer)
        is_ours = any(base.__module__.startswith(f"{__package__}.") for base in bases)

        def converted(value: Any) -> Any:
            if not isinstance(value, Var):
                return value
            is_float = value.is_floating_point() and parameter.is_floating_point()
            is_cast = is_float and (is_ours or value.dtype is not parameter.dtype)
            return value.to(parameter.device, _state_dtype(parameter) if is_cast else None)

        copies = _tree.mapped(_copied, saved)
        return {
            name: entry if name == "step" else _tree.mapped(converted, entry)
            for name, entry in copies.items()
        }

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a pickle has no hooks, nor a `step` that was patched onto this object."""
        return {name: value for name, value in vars(self).items() if name not in ("_optimizer_hooks", "step")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for number, group in enumerate(self.param_groups):
            lines.append(f"Parameter Group {number}")
            lines += [f"    {name}: {value}" for name, value in sorted(group.items()) if name != "params"]
        return "\n".join([*lines, ")"])
