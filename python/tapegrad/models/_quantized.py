"""Moving the matrices of a quantized decoder from and to files of floats, one at a time."""

import functools
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import tapegrad as tg
from tapegrad import Var, nn

from . import _files, _weights
from ._weights import StoredTensor
from .families._common import Place


def layers(model: nn.Module) -> dict[str, nn.QuantizedLinear]:
    return {path: layer for path, layer in model.named_modules() if isinstance(layer, nn.QuantizedLinear)}


def float_tensors(model: nn.Module) -> dict[str, Var]:
    """The parameters by name. For each quantized matrix there are zeros of its shape, which take no memory."""
    blanks = {
        f"{path}.weight": tg.zeros((), device=layer.device).expand(layer.out_features, layer.in_features)
        for path, layer in layers(model).items()
    }
    return {name: parameter.detach() for name, parameter in model.named_parameters()} | blanks


def with_matrices(model: nn.Module, changes: _weights.Changes) -> dict[str, Callable[[], Var]]:
    """The changes to `float_tensors`, by name, with the quantized matrices added to them."""

    def changed(layer: nn.QuantizedLinear, name: str) -> Var:
        return layer.weight + changes[name]() if name in changes else layer.weight

    quantized = {f"{path}.weight": layer for path, layer in layers(model).items()}
    return {**changes, **{name: functools.partial(changed, layer, name) for name, layer in quantized.items()}}


def fill(
    model: nn.Module,
    folder: Path,
    stored: Mapping[str, StoredTensor],
    targets: Mapping[str, Var],
    places: Iterable[Place] | None,
) -> None:
    """`_weights.fill`, for a model that may be quantized. Without places, the file has the model's own names."""
    quantized = layers(model)
    parts: dict[str, list[Place]] = {path: [] for path in quantized}
    for place in (Place(path, path) for path in quantized) if places is None else places:
        parts.get(place.path, []).append(place)
    _weights.fill(
        folder, stored, targets, {f"{place.name}.weight" for some in parts.values() for place in some}
    )
    for path, layer in quantized.items():
        _quantize(layer, [(stored[f"{place.name}.weight"], place.is_transposed) for place in parts[path]])


def _quantize(layer: nn.QuantizedLinear, parts: list[tuple[StoredTensor, bool]]) -> None:
    """The parts are the matrix's rows in their order, each perhaps transposed."""
    rows = [part.read().T if is_transposed else part.read() for part, is_transposed in parts]
    with _files.loading(parts[0][0].path):
        layer.set_weight(rows[0] if len(rows) == 1 else tg.cat(rows))
