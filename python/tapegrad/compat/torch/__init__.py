"""What `torch` has beyond tapegrad's own names. Each file here adds its `__all__` to the module of the same name."""

import functools
from types import SimpleNamespace
from typing import Any

import tapegrad as tg
from tapegrad import overrides
from tapegrad._arrays import UntypedStorage, asarray, frombuffer, range
from tapegrad.amp import GradScaler
from tapegrad.autograd import is_anomaly_enabled
from tapegrad.autograd import set_detect_anomaly as set_anomaly_enabled
from tapegrad.compat import _idle
from tapegrad.compat._idle import unchanged as compile

from . import _spellings
from .serialization import load, save
from .sparse import mm as spmm
from .sparse import sparse_coo_tensor
from .torch_version import __version__

__all__ = [
    "GradScaler",
    "UntypedStorage",
    "__version__",
    "_assert",
    "are_deterministic_algorithms_enabled",
    "asarray",
    "compile",
    "frombuffer",
    "get_autocast_gpu_dtype",
    "get_num_interop_threads",
    "is_anomaly_enabled",
    "is_autocast_enabled",
    "is_deterministic_algorithms_warn_only_enabled",
    "load",
    "range",
    "save",
    "set_anomaly_enabled",
    "set_default_tensor_type",
    "set_flush_denormal",
    "set_num_interop_threads",
    "sparse_coo_tensor",
    "spmm",
    "typename",
    "use_deterministic_algorithms",
]
__all__ += list(_spellings.FUNCTIONS)
globals().update(_spellings.FUNCTIONS)

_settings: dict[str, Any] = {"deterministic": False, "warn_only": False, "interop": 1}

get_autocast_gpu_dtype = functools.partial(tg.get_autocast_dtype, "cuda")
# False says that it is not supported.
set_flush_denormal = _idle.never


def _assert(condition: object, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def is_autocast_enabled(device_type: str | None = None) -> bool:
    """Older scripts name no device, and mean the one that they run on."""
    return any(map(tg.is_autocast_enabled, ("cpu", "cuda") if device_type is None else (device_type,)))


def typename(obj: object) -> str:
    """A tensor's `type()`, or the name of anything else's class."""
    return str(obj.type()) if isinstance(obj, tg.Var) else type(obj).__qualname__


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Only remembered: every op is always deterministic."""
    _settings.update(deterministic=mode, warn_only=warn_only)


def are_deterministic_algorithms_enabled() -> bool:
    return bool(_settings["deterministic"])


def is_deterministic_algorithms_warn_only_enabled() -> bool:
    return bool(_settings["warn_only"])


def set_num_interop_threads(count: int) -> None:
    """Only remembered: there is one pool, which `set_num_threads` sizes."""
    _settings["interop"] = count


def get_num_interop_threads() -> int:
    return int(_settings["interop"])


def set_default_tensor_type(t: Any) -> None:
    """Sets the default dtype and device, given a type such as `cuda.DoubleTensor` or its name."""
    example = tg.empty(0, device="cpu").type(t) if isinstance(t, str) else t()
    tg.set_default_dtype(example.dtype)
    tg.set_default_device(example.device)


# The modules that are too small for a file.


class _Version(SimpleNamespace):
    @property
    def cuda(self) -> str | None:
        return "13.0" if tg.cuda.is_available() else None


version = _Version(__version__=str(__version__), hip=None, xpu=None, debug=False, git_version="")
__config__ = SimpleNamespace(
    show=lambda: str(tg.runtime_info()), parallel_info=lambda: str(tg.runtime_info())
)
onnx = SimpleNamespace(is_in_onnx_export=_idle.never)

compiler = SimpleNamespace(
    compile=compile,
    disable=_idle.unchanged,
    allow_in_graph=_idle.unchanged,
    assume_constant_result=_idle.unchanged,
    is_compiling=_idle.never,
    is_dynamo_compiling=_idle.never,
    is_exporting=_idle.never,
    reset=_idle.nothing,
    cudagraph_mark_step_begin=_idle.nothing,
    set_stance=_idle.scope,
    config=SimpleNamespace(),
)
_dynamo = SimpleNamespace(
    **vars(compiler)
    | {
        "config": SimpleNamespace(suppress_errors=False, verbose=False, cache_size_limit=8, recompile_limit=8)
    },
    # `compile` wraps nothing, so no module is an instance.
    OptimizedModule=type("OptimizedModule", (), {}),
    graph_break=_idle.nothing,
    mark_dynamic=_idle.nothing,
)
_C = SimpleNamespace(
    _get_tracing_state=_idle.nothing,
    _log_api_usage_once=_idle.nothing,
    _disabled_torch_function_impl=overrides.disabled_torch_function,
    _has_torch_function=overrides.has_torch_function,
    DisableTorchFunction=overrides.DisableTorchFunction,
    DisableTorchFunctionSubclass=overrides.DisableTorchFunctionSubclass,
)
# Libraries import this for collectives that they use on several processes alone.
distributed = SimpleNamespace(nn=SimpleNamespace())
_inductor = SimpleNamespace(config=SimpleNamespace(triton=SimpleNamespace()))


def _absent(name: str, *needing_a_device: str, **more: Any) -> SimpleNamespace:
    return SimpleNamespace(
        is_available=_idle.never,
        device_count=_idle.zero,
        **dict.fromkeys(
            ("manual_seed", "manual_seed_all", "seed", "empty_cache", "synchronize"), _idle.nothing
        ),
        **{function: _idle.refusal(f"{name}.{function}") for function in needing_a_device},
        **more,
    )


mps = _absent("mps", "get_rng_state", current_allocated_memory=_idle.zero, driver_allocated_memory=_idle.zero)
xpu = _absent("xpu", "current_device", "set_device", "get_device_name")
mtia = _absent("mtia", "current_device", "set_device")
_SAME_FOR_ANY_ACCELERATOR = (
    "current_stream device_count empty_cache is_available manual_seed manual_seed_all max_memory_allocated "
    "max_memory_reserved memory_allocated memory_reserved memory_stats reset_peak_memory_stats seed set_stream synchronize"
)
accelerator = SimpleNamespace(
    current_accelerator=lambda check_available=False: tg.device("cuda") if tg.cuda.is_available() else None,
    current_device_index=tg.cuda.current_device,
    set_device_index=tg.cuda.set_device,
    device_index=tg.cuda.device,
    **{name: getattr(tg.cuda, name) for name in _SAME_FOR_ANY_ACCELERATOR.split()},
)
