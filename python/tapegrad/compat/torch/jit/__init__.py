"""TorchScript's decorators, which leave their functions and modules to run as Python."""

import copy
import functools
from typing import Any, Final

from tapegrad import nn
from tapegrad.compat import _idle

__all__ = [
    "Attribute",
    "Final",
    "ScriptModule",
    "annotate",
    "freeze",
    "optimize_for_inference",
    "script",
    "trace",
]


def _twin(module: nn.Module, twins: dict[int, nn.Module]) -> nn.Module:
    """New modules around the same parameters and buffers."""
    if id(module) not in twins:
        twin = twins[id(module)] = copy.copy(module)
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
    return _twin(obj, {}) if isinstance(obj, nn.Module) else _idle.unchanged(obj)


def trace(func: Any, *examples: Any, **options: Any) -> Any:
    """A function as it is. For a module, one that shares its tensors, and stays in the mode that it has now."""
    owner = getattr(func, "__self__", None)
    module = owner if isinstance(owner, nn.Module) and func == owner.forward else func
    return _with_fixed_modes(_twin(module, {})) if isinstance(module, nn.Module) else func


def freeze(mod: nn.Module, *args: Any, **options: Any) -> nn.Module:
    """A copy that keeps the weights and the mode that the module has now."""
    return _with_fixed_modes(copy.deepcopy(mod).requires_grad_(False))


optimize_for_inference = freeze


class ScriptModule(nn.Module):
    """An ordinary module."""


def annotate(the_type: object, the_value: Any) -> Any:
    return the_value


def Attribute(value: Any, type: object) -> Any:
    return value
