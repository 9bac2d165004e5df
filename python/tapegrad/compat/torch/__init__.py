"""What `torch` has beyond tapegrad's own names. Each file here adds its `__all__` to the module of the same name."""

import functools
from typing import Any

import tapegrad as tg
from tapegrad import older
from tapegrad.amp import GradScaler
from tapegrad.autograd import is_anomaly_enabled
from tapegrad.autograd import set_detect_anomaly as set_anomaly_enabled

# Only those that take the same arguments in both places. `torch.batch_norm` and `torch.embedding` do not.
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

from .serialization import load, save
from .sparse import mm as spmm
from .sparse import sparse_coo_tensor
from .storage import UntypedStorage
from .torch_version import __version__

__all__ = [
    "GradScaler",
    "UntypedStorage",
    "__version__",
    "_assert",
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
    "get_autocast_gpu_dtype",
    "group_norm",
    "hardshrink",
    "is_anomaly_enabled",
    "is_autocast_enabled",
    "layer_norm",
    "load",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "rms_norm",
    "rrelu",
    "save",
    "set_anomaly_enabled",
    "set_default_tensor_type",
    "sparse_coo_tensor",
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
globals().update(_OLDER)

get_autocast_gpu_dtype = functools.partial(tg.get_autocast_dtype, "cuda")


def _assert(condition: object, message: str) -> None:
    if not condition:
        raise AssertionError(message)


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
