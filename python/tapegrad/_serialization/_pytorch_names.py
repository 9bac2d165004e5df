"""What PyTorch's pickles call tapegrad's classes and functions."""

import functools
from typing import Any

from .. import _C, _types
from ..amp import GradScaler
from ..nn import DataParallel, MultiheadAttention, functional
from ..nn.utils._hooked_norms import _SpectralNorm, _WeightNorm
from ..optim import Muon

# Those whose file is not named as PyTorch's is.
MOVED: dict[str, Any] = {
    "torch.Tensor": _C.Var,
    "torch.Size": _types.Size,
    "torch.device": _C.device,
    "torch.amp.grad_scaler.GradScaler": GradScaler,
    "torch.optim.Muon": Muon,
    "torch.nn.modules.activation.MultiheadAttention": MultiheadAttention,
    "torch.nn.parallel.data_parallel.DataParallel": DataParallel,
    "torch.nn.utils.spectral_norm.SpectralNorm": _SpectralNorm,
    "torch.nn.utils.weight_norm.WeightNorm": _WeightNorm,
}
_SHARED_PACKAGES = ("distributions", "nn", "optim", "utils")
_ADDITIONS = (
    "mixed_linear",
    "quantize_weight",
    "quantized_embedding",
    "quantized_linear",
    "rope",
    "rotate_pairs",
)
_BINDING = "tapegrad.compat.torch"


@functools.cache
def _known() -> dict[int, str]:
    functions = {name: getattr(functional, name) for name in dir(functional) if name[0].islower()}
    return {
        **{id(value): f"torch.{name}" for name, value in _types.DTYPES.items()},
        **{id(value): f"torch.{value.name}" for value in _types.memory_format},
        **{
            id(function): f"torch.nn.functional.{name}"
            for name, function in functions.items()
            if callable(function) and name not in _ADDITIONS
        },
        **{
            id(function): f"torch.{name}"
            for name, function in vars(_C).items()
            if isinstance(function, _C._Function) and name[0] != "_"
        },
        **{id(value): name for name, value in MOVED.items()},
    }


def pytorch_name(value: object) -> str | None:
    """The dotted name of a class, function or constant of ours that PyTorch has too. The others keep our names."""
    if name := _known().get(id(value)):
        return name
    if not isinstance(value, type | type(pytorch_name)):
        return None
    module, name = str(value.__module__), value.__qualname__
    if not module.startswith("tapegrad.") or not name.isidentifier() or name.startswith("_"):
        return None
    if module.startswith(_BINDING):
        module = "torch" + module.removeprefix(_BINDING)
    elif module.startswith("tapegrad.optim.lr_scheduler."):
        module = "torch.optim.lr_scheduler"
    elif module.split(".")[1] in _SHARED_PACKAGES:
        module = "torch" + module.removeprefix("tapegrad")
    return f"{module}.{name}" if module.partition(".")[0] == "torch" and "._" not in module else None
