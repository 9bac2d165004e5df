"""Converting a model's linear layers to 8 or 4 bits."""

from collections.abc import Callable
from typing import TypeVar

from ..modules._base.hooks import AROUND_CALLS
from ..modules._quantized import QuantizedLinear
from ..modules.linear import Linear
from ..modules.module import Module

_Model = TypeVar("_Model", bound=Module)


def _is_plain_linear(layer: Module) -> bool:
    """A subclass, a hook or a replaced `forward` may compute something else, which a new layer would lose."""
    has_hooks = any(getattr(layer, registry) for registry in AROUND_CALLS)
    return type(layer) is Linear and not has_hooks and "forward" not in vars(layer)


def _quantized(layer: Module, bits: int) -> QuantizedLinear:
    weight = layer.weight
    result = QuantizedLinear(weight.size(1), weight.size(0), False, weight.device, weight.dtype, bits=bits)
    result.set_weight(weight)
    result.bias = layer.bias
    return result.train(layer.training)


def quantize_linear_layers(
    model: _Model, bits: int = 8, *, where: Callable[[str], bool] = lambda name: True
) -> _Model:
    """Replaces each `nn.Linear` inside the model by an `nn.QuantizedLinear`, in place and one at a time.

    `where` chooses among them by their dotted names. Subclasses of `Linear`, and layers with hooks, stay as they
    are. A layer with several names is replaced under all of them, if `where` accepts every one.
    """
    names: dict[int, list[str]] = {}
    for name, layer in model.named_modules(remove_duplicate=False):
        if name and _is_plain_linear(layer):
            names.setdefault(id(layer), []).append(name)
    chosen = [aliases for aliases in names.values() if all(map(where, aliases))]
    if not chosen:
        raise ValueError(
            f"quantize_linear_layers: found no nn.Linear to replace inside {type(model).__name__}"
        )
    for aliases in chosen:
        replacement = _quantized(model.get_submodule(aliases[0]), bits)
        for name in aliases:
            model.set_submodule(name, replacement)
    return model
