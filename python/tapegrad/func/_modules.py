"""A module as a function of its parameters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .._C import Var, stack

if TYPE_CHECKING:
    from ..nn import Module
else:
    Module = Any  # for `typing.get_type_hints`; `nn` loads later


def _places(module: Module) -> dict[str, tuple[dict[str, Any], str]]:
    """From each dotted name to the dict and the key that hold its tensor."""
    return {
        f"{path}.{name}".removeprefix("."): (members, name)
        for path, owner in module.named_modules(remove_duplicate=False)
        for members in (owner._registry("_parameters"), owner._registry("_buffers"))
        for name in members
    }


def _with_ties(given: dict[str, Var], originals: dict[str, Any]) -> dict[str, Var]:
    by_original: dict[int, Var] = {}
    for name, tensor in given.items():
        if originals[name] is not None and by_original.setdefault(originals[name].id, tensor) is not tensor:
            raise ValueError(
                f"functional_call: {name} is tied to another name with another value; pass tie_weights=False"
            )
    return given | {
        name: by_original[x.id] for name, x in originals.items() if x is not None and x.id in by_original
    }


def functional_call(
    module: Module,
    parameter_and_buffer_dicts: Mapping[str, Var] | Sequence[Mapping[str, Var]],
    args: Any = None,
    kwargs: Mapping[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Calls the module with these tensors in place of the parameters and buffers of the same names.

    With `tie_weights`, a tensor also replaces whatever is tied to its name. With `strict`, every parameter and
    buffer must be given. A name that the module lacks is always an error, since it would get no gradient.
    A buffer that the module assigns during the call is replaced in the dict that gave it. Calls on one module
    from several threads take turns, and a plain call from another thread meanwhile is an error.

    It makes a model a function of its parameters, which is what `grad` and `vmap` need.

    >>> model = nn.Linear(2, 1)
    >>> def output(parameters, x):
    ...     return tapegrad.func.functional_call(model, parameters, (x,)).sum()
    >>> parameters = {name: p.detach() for name, p in model.named_parameters()}
    >>> tapegrad.func.grad(output)(parameters, tapegrad.tensor([3.0, 5.0]))
    {'weight': tensor([[3., 5.]]), 'bias': tensor([1.])}
    """
    dicts = (
        [parameter_and_buffer_dicts]
        if isinstance(parameter_and_buffer_dicts, Mapping)
        else parameter_and_buffer_dicts
    )
    given = {name: tensor for tensors in dicts for name, tensor in tensors.items()}
    if len(given) != sum(map(len, dicts)):
        raise ValueError("functional_call: a name appears in more than one dict")
    places = _places(module)
    if unknown := sorted(given.keys() - places.keys()):
        raise RuntimeError(
            f"functional_call: {type(module).__name__} has no parameter or buffer named {unknown}"
        )
    with module._claimed(members for members, _ in places.values()):
        originals = {name: members[key] for name, (members, key) in places.items()}
        if tie_weights:
            given = _with_ties(given, originals)
        if strict and (
            missing := [name for name, x in originals.items() if x is not None and name not in given]
        ):
            raise RuntimeError(f"functional_call: missing keys: {missing}")

        def install(tensors: Mapping[str, Any]) -> None:
            for name in given:
                members, key = places[name]
                members[key] = tensors[name]

        try:
            install(given)
            return module(
                *(() if args is None else args if isinstance(args, tuple) else (args,)), **(kwargs or {})
            )
        finally:
            left = {name: places[name][0].get(places[name][1]) for name in given}
            install(originals)
            for tensors in dicts:
                if isinstance(tensors, dict):
                    tensors.update({name: left[name] for name in tensors if left[name] is not tensors[name]})


def _stacked(tensors: Sequence[dict[str, Var]]) -> dict[str, Var]:
    if any(each.keys() != tensors[0].keys() for each in tensors):
        raise RuntimeError("stack_module_state: the modules have different parameters or buffers")
    stacked = {}
    for name, first in tensors[0].items():
        if any(each[name].requires_grad != first.requires_grad for each in tensors):
            raise RuntimeError(f"stack_module_state: {name} requires a gradient in only some of the modules")
        stacked[name] = stack([each[name].detach() for each in tensors]).requires_grad_(first.requires_grad)
    return stacked


def stack_module_state(models: Sequence[Module]) -> tuple[dict[str, Var], dict[str, Var]]:
    """The parameters, and the buffers, of like modules as new leaves with one row for each module.

    `vmap` of `functional_call` over them runs the whole ensemble.
    """
    if len({(type(model), model.training) for model in models}) != 1:
        raise RuntimeError(
            "stack_module_state: needs at least one module, all of one class and one training mode"
        )
    return (
        _stacked([dict(model.named_parameters()) for model in models]),
        _stacked([dict(model.named_buffers()) for model in models]),
    )


def replace_all_batch_norm_modules_(root: Module) -> Module:
    """Makes every batch norm in `root` use each batch's own statistics and keep none, as `vmap` needs."""
    from ..nn.modules.batchnorm import _BatchNorm

    for module in root.modules():
        if isinstance(module, _BatchNorm):
            module.running_mean = module.running_var = module.num_batches_tracked = None
            module.track_running_stats = False
    return root
