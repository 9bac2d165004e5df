"""What `torch` has beyond tapegrad's own names. Each file here adds its `__all__` to the module of the same name."""

import functools
import importlib
from typing import Any

import tapegrad as tg
from tapegrad import older
from tapegrad.amp import GradScaler
from tapegrad.autograd import is_anomaly_enabled
from tapegrad.autograd import set_detect_anomaly as set_anomaly_enabled

# Only those that take the same arguments in both places.
from tapegrad.nn.functional import (
    adaptive_avg_pool1d,
    avg_pool1d,
    bilinear,
    celu,
    conv1d,
    conv2d,
    conv3d,
    conv_transpose1d,
    conv_transpose2d,
    conv_transpose3d,
    group_norm,
    hardshrink,
    layer_norm,
    max_pool1d,
    max_pool2d,
    max_pool3d,
    rms_norm,
    rrelu,
    threshold,
)

from . import _checks
from ._sparse_indices import _convert_indices_from_coo_to_csr, _convert_indices_from_csr_to_coo
from .jit import ScriptModule
from .serialization import load, save
from .storage import OLDER_CLASSES as _STORAGES
from .torch_version import __version__

__all__ = [
    "Event",
    "GradScaler",
    "ScriptModule",
    "Storage",
    "Stream",
    "__version__",
    "_convert_indices_from_coo_to_csr",
    "_convert_indices_from_csr_to_coo",
    "_segment_reduce",
    "_softmax_backward_data",
    "adaptive_avg_pool1d",
    "avg_pool1d",
    "bilinear",
    "celu",
    "conv1d",
    "conv2d",
    "conv3d",
    "conv_transpose1d",
    "conv_transpose2d",
    "conv_transpose3d",
    "dsmm",
    "get_autocast_cpu_dtype",
    "get_autocast_gpu_dtype",
    "get_device_module",
    "group_norm",
    "hardshrink",
    "is_anomaly_enabled",
    "is_autocast_cpu_enabled",
    "is_autocast_enabled",
    "layer_norm",
    "legacy_contiguous_format",
    "load",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "rms_norm",
    "rrelu",
    "save",
    "set_anomaly_enabled",
    "set_default_tensor_type",
    "spmm",
    "threshold",
    "typename",
]

_ONLY_IN_FUNCTIONAL = (
    "elu_",
    "hardtanh_",
    "leaky_relu_",
    "upsample",
    "upsample_bilinear",
    "upsample_nearest",
)
_OLDER = {name: getattr(older, name) for name in older.__all__ if name not in _ONLY_IN_FUNCTIONAL}
__all__ += list(_OLDER)
__all__ += list(_STORAGES)
__all__ += _checks.__all__
globals().update(_OLDER | _STORAGES | {name: getattr(_checks, name) for name in _checks.__all__})

Event, Stream, Storage = tg.cuda.Event, tg.cuda.Stream, tg.TypedStorage
legacy_contiguous_format = tg.contiguous_format
is_autocast_cpu_enabled = functools.partial(tg.is_autocast_enabled, "cpu")
get_autocast_cpu_dtype = functools.partial(tg.get_autocast_dtype, "cpu")
_segment_reduce = tg.segment_reduce
spmm = dsmm = tg.mm
get_autocast_gpu_dtype = functools.partial(tg.get_autocast_dtype, "cuda")


def get_device_module(device: str | tg.device | None = None) -> Any:
    """`torch.cuda` and its like, for this device or else the best one."""
    if device is None:
        device = "cuda" if tg.cuda.is_available() else "cpu"
    kind = str(device).partition(":")[0]
    if kind not in ("cpu", "cuda", "mps", "mtia", "xpu"):
        raise RuntimeError(f"get_device_module: there is no module torch.{kind}")
    return importlib.import_module(f"torch.{kind}")


def _softmax_backward_data(grad_output: tg.Var, output: tg.Var, dim: int, input_dtype: tg.dtype) -> tg.Var:
    return (output * (grad_output - (grad_output * output).sum(dim, keepdim=True))).to(input_dtype)


def is_autocast_enabled(device_type: str | None = None) -> bool:
    """Older scripts name no device, and mean the one that they run on."""
    return any(map(tg.is_autocast_enabled, ("cpu", "cuda") if device_type is None else (device_type,)))


def typename(obj: object) -> str:
    """A tensor's `type()`, or the name of anything else's class."""
    return str(obj.type()) if isinstance(obj, tg.Var) else type(obj).__qualname__


def set_default_tensor_type(t: Any) -> None:
    """Sets the default dtype and device, given a type such as `cuda.DoubleTensor` or its name."""
    example = tg.empty(0, device="cpu").type(t) if isinstance(t, str) else t()
    tg.set_default_dtype(example.dtype)
    tg.set_default_device(example.device)
