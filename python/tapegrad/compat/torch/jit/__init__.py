"""TorchScript's decorators, which leave their functions and modules to run as Python."""

import builtins
import copy
import functools
import types
import typing
from typing import Any, Final

import tapegrad as tg
from tapegrad import nn
from tapegrad.compat import _absent, _idle

__all__ = [
    "Attribute",
    "Final",
    "ScriptModule",
    "TracerWarning",
    "annotate",
    "fork",
    "freeze",
    "isinstance",
    "optimize_for_inference",
    "script",
    "trace",
    "wait",
]


def _twin(module: nn.Module, twins: dict[int, nn.Module]) -> nn.Module:
    """New modules around the same parameters and buffers."""
    if id(module) not in twins:
        twin = twins[id(module)] = copy.copy(module)
        if not hasattr(twin, "save"):
            vars(twin)["save"] = _absent.members("jit")["save"]
        twin._modules = {
            name: None if child is None else _twin(child, twins) for name, child in module._modules.items()
        }
    return twins[id(module)]


def _stay(module: nn.Module, mode: bool = True) -> nn.Module:
    return module


def _with_fixed_modes(module: nn.Module) -> nn.Module:
    for part in module.modules():
        vars(part)["train"] = functools.partial(_stay, part)
    return module


def script(obj: Any = None, *args: Any, **options: Any) -> Any:
    """A function as it is. For a module, one that shares its tensors, and has its own `train` and `eval`."""
    return _twin(obj, {}) if builtins.isinstance(obj, nn.Module) else _idle.unchanged(obj)


def trace(func: Any, *examples: Any, **options: Any) -> Any:
    """A function as it is. For a module, one that shares its tensors, and stays in the mode that it has now."""
    owner = getattr(func, "__self__", None)
    module = owner if builtins.isinstance(owner, nn.Module) and func == owner.forward else func
    return _with_fixed_modes(_twin(module, {})) if builtins.isinstance(module, nn.Module) else func


def freeze(mod: nn.Module, *args: Any, **options: Any) -> nn.Module:
    """A copy that keeps the weights and the mode that the module has now."""
    return _with_fixed_modes(copy.deepcopy(mod).requires_grad_(False))


optimize_for_inference = freeze


class ScriptModule(nn.Module):
    """An ordinary module."""


class TracerWarning(Warning):
    """Programs filter it. Nothing is traced, so it is never given."""


def annotate(the_type: object, the_value: Any) -> Any:
    return the_value


def Attribute(value: Any, type: object) -> Any:
    return value


def isinstance(obj: object, target_type: Any) -> bool:
    """Takes annotations too, such as `list[Tensor]`, and checks what the container holds."""
    origin, inner = typing.get_origin(target_type), typing.get_args(target_type)
    if origin in (typing.Union, types.UnionType) or builtins.isinstance(target_type, tuple):
        return any(isinstance(obj, kind) for kind in inner or target_type)
    if target_type is Any or not builtins.isinstance(obj, origin or target_type):
        return target_type is Any
    items: Any = obj
    if origin is dict and inner:
        return all(isinstance(key, inner[0]) and isinstance(value, inner[1]) for key, value in items.items())
    if origin is tuple and inner and inner[-1] is not ...:
        return len(items) == len(inner) and all(map(isinstance, items, inner))
    return not inner or all(isinstance(item, inner[0]) for item in items)


def fork(func: Any, *args: Any, **kwargs: Any) -> Any:
    """Makes the call at once, as PyTorch does outside TorchScript."""
    future: Any = tg.futures.Future()
    future.set_result(func(*args, **kwargs))
    return future


def wait(future: Any) -> Any:
    return future.wait()
