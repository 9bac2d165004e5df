"""A module's attributes as PyTorch's classes keep them, and back, so that a whole model runs in either library."""

import functools
from collections import OrderedDict
from typing import Any

from .. import nn
from ..nn.modules._base.hooks import Hook, call_without_module
from ..nn.modules.conv import _ConvNd, _PlainConv
from ..nn.modules.module import _HOOK_REGISTRIES, _REGISTRIES
from ..nn.utils._hooked_norms import _SpectralNorm, _WeightNorm
from ..nn.utils._norms import PowerIteration

State = dict[str, Any]

# PyTorch keeps the bare functions, and lists beside them those that have each of a `Hook`'s options.
_HOOK_OPTIONS = {
    "_forward_pre_hooks_with_kwargs": ("_forward_pre_hooks", "with_kwargs"),
    "_forward_hooks_with_kwargs": ("_forward_hooks", "with_kwargs"),
    "_forward_hooks_always_called": ("_forward_hooks", "always_call"),
}
_WITHOUT_MODULE = "_load_state_dict_pre_hooks"  # PyTorch calls these without the module
_ZERO_PADS = (nn.ZeroPad1d, nn.ZeroPad2d, nn.ZeroPad3d)
_ONLY_IN_PYTORCH = ("_is_full_backward_hook", "_flat_weights", "_reversed_padding_repeated_twice")


def _further_attributes(module: nn.Module) -> State:
    """Those that PyTorch's layers read and ours do without."""
    if isinstance(module, _ConvNd):
        widths = module._pad_widths() if isinstance(module, _PlainConv) else [0, 0] * len(module.kernel_size)
        return {"transposed": module.transposed, "_reversed_padding_repeated_twice": tuple(widths)}
    if isinstance(module, nn.RNNBase):
        return {"_flat_weights": [getattr(module, name, None) for name in module._flat_weights_names]}
    if isinstance(module, nn.ParameterList):
        return {"_size": len(module)}
    if isinstance(module, nn.TransformerEncoderLayer):
        return {"activation_relu_or_gelu": 0}  # only an unfused path is sure to be right for any activation
    if isinstance(module, nn.TransformerEncoder):
        return {"use_nested_tensor": False}
    if isinstance(module, nn.TripletMarginWithDistanceLoss) and module.distance_function is None:
        return {"distance_function": nn.functional.pairwise_distance}
    if isinstance(module, nn.DataParallel):
        return {"dim": 0}
    return {"value": 0.0} if isinstance(module, _ZERO_PADS) else {}


def _module_for_pytorch(module: nn.Module, state: State) -> State:
    members = {name for registry in _REGISTRIES for name in state.get(registry, ())}
    theirs = {name: value for name, value in state.items() if name not in members}
    theirs |= {registry: dict(state[registry]) for registry in _REGISTRIES if registry in state}
    for listing, (registry, option) in _HOOK_OPTIONS.items():
        hooks = state.get(registry, {})
        theirs[listing] = OrderedDict(
            (key, True) for key, hook in hooks.items() if getattr(hook, option, False)
        )
    for registry in _HOOK_REGISTRIES:
        functions = {key: getattr(hook, "function", hook) for key, hook in state.get(registry, {}).items()}
        theirs[registry] = OrderedDict(
            (key, functools.partial(function, module) if registry == _WITHOUT_MODULE else function)
            for key, function in functions.items()
        )
    theirs["_is_full_backward_hook"] = True if state.get("_backward_hooks") else None
    return theirs | _further_attributes(module)


def _module_from_pytorch(module: nn.Module, state: State) -> State:
    ours = {name: value for name, value in state.items() if name not in (*_HOOK_OPTIONS, *_ONLY_IN_PYTORCH)}
    for registry in filter(state.get, _HOOK_REGISTRIES):
        options = {
            option: state.get(name, ()) for name, (of, option) in _HOOK_OPTIONS.items() if of == registry
        }
        ours[registry], ours["_may_have_hooks"] = OrderedDict(), True
        for key, function in state[registry].items():
            called = (
                functools.partial(call_without_module, function) if registry == _WITHOUT_MODULE else function
            )
            ours[registry][key] = Hook(called, **{option: key in keys for option, keys in options.items()})
    if isinstance(module, nn.RNNBase):
        ours["_suffixes"] = [names[0].removeprefix("weight_ih") for names in state["_all_weights"]]
    if isinstance(module, nn.ParameterList):
        ours["_keys"] = dict.fromkeys(map(str, range(ours.pop("_size"))))
    return ours


def state_for_pytorch(target: object, state: Any) -> Any:
    """What a pickle holds as the state of this object."""
    if not isinstance(state, dict):
        return state
    if isinstance(target, nn.Module):
        return _module_for_pytorch(target, state)
    if isinstance(target, _WeightNorm) and target.dim is None:
        return state | {"dim": -1}
    if isinstance(target, _SpectralNorm):
        iteration = target.iteration
        return {
            "name": target.name,
            "dim": iteration.dim,
            "n_power_iterations": iteration.steps,
            "eps": iteration.eps,
        }
    return state


def state_from_pytorch(target: object, state: Any) -> Any:
    """The inverse of `state_for_pytorch`."""
    if isinstance(target, nn.Module) and isinstance(state, dict):
        return _module_from_pytorch(target, state)
    if isinstance(target, _SpectralNorm):
        iteration = PowerIteration(nn.Module(), state["n_power_iterations"], state["eps"], state["dim"])
        return {"name": state["name"], "iteration": iteration}
    return state
