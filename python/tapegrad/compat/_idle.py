"""Everything under `torch` that does nothing or always refuses, in one list, `IDLE`, with the reasons.

Nothing here can change a result. A module that it names needs no file in `torch/`.
"""

import contextlib
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn


def constant(value: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: value


nothing = constant(None)
never = constant(False)
zero = constant(0)


def empty_list() -> list[Any]:
    return []


def unchanged(model: Any = None, *args: Any, **options: Any) -> Any:
    """Returns the function or module as it is. Given only options, it is a decorator that does so."""
    given = (options.get("fn") or options.get("obj") or options.get("func")) if model is None else model
    return unchanged if given is None or isinstance(given, bool) else given


class scope(contextlib.nullcontext[None], contextlib.ContextDecorator):
    """A scope, or a decorator, that changes nothing. Scripts make one and enter it many times."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()


class NoDeviceError(RuntimeError, AssertionError):
    """PyTorch raises one or the other, by its build."""


class Refusal(NamedTuple):
    """Stands for a function that raises this error, with its name and its reason."""

    error: type[Exception]


def _refuse(error: type[Exception], message: str, /, *args: Any, **kwargs: Any) -> NoReturn:
    raise error(message)


_remembered: dict[str, Any] = {}


def _setter(key: str) -> Callable[[Any], None]:
    return lambda enabled: _remembered.update({key: enabled})


def _getter(key: str, default: Any) -> Callable[[], Any]:
    return lambda: _remembered.get(key, default)


def _use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    _remembered.update(deterministic=bool(mode), warn_only=bool(warn_only))


def _deterministic_debug_mode() -> int:
    return 0 if not _remembered.get("deterministic") else 1 if _remembered["warn_only"] else 2


def _set_num_interop_threads(count: int) -> None:
    _remembered["interop"] = int(count)


_ATTENTION_KERNELS = ("flash", "mem_efficient", "math", "cudnn")

# reason -> "owners: names" -> what each of those names is in each of those owners. An owner is a module under
# `torch`, `torch` itself, `Module` or `Tensor`. A plain value is a switch, which can be set and read back.
IDLE: dict[str, dict[str, Any]] = {
    "there is no compiler, so code runs as Python": {
        "torch compiler _dynamo: compile": unchanged,
        "compiler _dynamo: allow_in_graph assume_constant_result disable": unchanged,
        "compiler _dynamo: is_dynamo_compiling": never,
        "_dynamo: is_compiling is_exporting": never,
        "compiler _dynamo: cudagraph_mark_step_begin reset": nothing,
        "compiler _dynamo: set_stance": scope,
        "_dynamo: graph_break mark_dynamic mark_static mark_static_address maybe_mark_dynamic": nothing,
        "_dynamo: disallow_in_graph forbid_in_graph nonstrict_trace": unchanged,
        "_dynamo: optimize": constant(unchanged),
        "_dynamo _dynamo.eval_frame: is_dynamo_supported": never,
        "_dynamo.utils: is_compile_supported": never,
        "compiler _dynamo: list_backends": constant(("eager", "inductor")),
        "compiler: nested_compile_region wrap_numpy": unchanged,
        "compiler: substitute_in_graph": constant(unchanged),
        "Module: _compiled_call_impl": None,
        "jit: strict_fusion": scope,
        "compiler.config _inductor.config _functorch.config: debug": False,
        "_inductor.config.triton: cudagraphs": False,
        "_inductor: cudagraph_mark_step_begin": nothing,
        "_dynamo.config: capture_scalar_outputs capture_dynamic_output_shape_ops": False,
        "_dynamo.config compiler.config _inductor.config _functorch.config: patch": scope,
        "_logging: set_logs": nothing,
        "_subclasses.fake_tensor: is_fake": never,
        "utils._python_dispatch: is_in_torch_dispatch_mode is_traceable_wrapper_subclass": never,
        "fx fx._symbolic_trace: wrap": unchanged,
        "fx fx.node: has_side_effect": unchanged,
        "fx._symbolic_trace: is_fx_symbolic_tracing is_fx_tracing": never,
        "fx._compatibility fx._symbolic_trace: compatibility": constant(unchanged),
        "fx._pytree: register_pytree_flatten_spec": nothing,
        "fx.graph_module: _USER_PRESERVED_ATTRIBUTES_KEY": "_user_preserved_attributes",
        "nn.attention.flex_attention: _DEFAULT_SPARSE_BLOCK_SIZE": 128,
        "utils.data: functional_datapipe": constant(unchanged),
        "export: register_dataclass": nothing,
        "onnx: register_custom_op_symbolic unregister_custom_op_symbolic": nothing,
        "onnx.symbolic_helper: parse_args": constant(unchanged),
        "_jit_internal: _copy_to_script_wrapper": unchanged,
        "jit: _drop _overload _overload_method _script_if_tracing": unchanged,
        "jit: enable_onednn_fusion set_fusion_strategy": nothing,
        "_C: _jit_override_can_fuse_on_cpu _jit_override_can_fuse_on_gpu _jit_set_nvfuser_enabled": nothing,
        "_C: _jit_set_profiling_executor _jit_set_profiling_mode _jit_set_texpr_fuser_enabled": nothing,
        "_C: _jit_can_fuse_on_cpu _jit_can_fuse_on_gpu": never,
        "_dynamo.config: suppress_errors verbose": False,
        "_dynamo.config: cache_size_limit recompile_limit": 8,
        "jit: export ignore interface script_if_tracing script_method unused": unchanged,
        "jit: is_scripting is_tracing": never,
        "jit: optimized_execution": scope,
        "_C: _get_tracing_state": nothing,
    },
    "a kernel of `library` that calls its own op again goes past itself, with no guard": {
        "_C: _AutoDispatchBelowAutograd _ExcludeDispatchKeyGuard": scope,
    },
    "a rank that fails prints its own traceback": {
        "distributed.elastic.multiprocessing.errors: record": unchanged
    },
    "there is no RPC, and no compiler of extensions": {
        "distributed.rpc: is_available": never,
        "utils.cpp_extension: CUDA_HOME ROCM_HOME": None,
    },
    "every op is always deterministic": {
        "torch: use_deterministic_algorithms": _use_deterministic_algorithms,
        "torch: are_deterministic_algorithms_enabled": _getter("deterministic", False),
        "torch: is_deterministic_algorithms_warn_only_enabled": _getter("warn_only", False),
        "backends.cudnn backends.mkldnn: deterministic": False,
        "torch: get_deterministic_debug_mode": _deterministic_debug_mode,
        "utils.deterministic: fill_uninitialized_memory": False,
    },
    "there is one pool of threads, which set_num_threads sizes": {
        "torch: set_num_interop_threads": _set_num_interop_threads,
        "torch: get_num_interop_threads": _getter("interop", 1),
    },
    "subnormal numbers are always kept, and False says so": {"torch: set_flush_denormal": never},
    "tapegrad has no such device; ask is_available() first": {
        "mps xpu mtia: is_available": never,
        "mps xpu mtia: device_count": zero,
        "mps xpu mtia: empty_cache manual_seed manual_seed_all seed synchronize": nothing,
        "mps: current_allocated_memory driver_allocated_memory": zero,
        "mps: get_rng_state": Refusal(NoDeviceError),
        "xpu: is_bf16_supported is_initialized": never,
        "xpu: max_memory_allocated memory_allocated memory_reserved": zero,
        "xpu: reset_peak_memory_stats": nothing,
        "backends.mps: is_macos13_or_newer is_macos_or_newer": never,
        "xpu: get_device_capability get_device_name get_device_properties": Refusal(NoDeviceError),
        "xpu mtia: current_device set_device": Refusal(NoDeviceError),
        "backends.mps: is_available is_built": never,
        "backends.mps: flags": scope,
        "Tensor: is_ipu is_maia is_mps is_mtia is_vulkan is_xla is_xpu": False,
    },
    "the CPU is one device, whose ops have ended when they return": {
        "cpu: current_stream set_device synchronize": nothing,
        "cpu: stream": scope,
    },
    "a backward pass runs on its caller's thread, and a checkpoint's second run is always whole": {
        "autograd: set_multithreading_enabled": scope,
        "utils.checkpoint: set_checkpoint_debug_enabled set_checkpoint_early_stop": scope,
    },
    "warnings are Python's, and its filters choose how often they show": {
        "torch: set_warn_always": _setter("warn_always"),
        "torch: is_warn_always_enabled": _getter("warn_always", False),
    },
    "the kernels are tapegrad's own, and come from none of these libraries": {
        "backends.cudnn backends.mkl backends.mkldnn: is_available is_built": never,
        "backends.nnpack backends.openmp backends.opt_einsum: is_available is_built": never,
        "backends.mkl backends.mkldnn backends.nnpack backends.openmp backends.opt_einsum: flags": scope,
        "backends.cuda: is_available": never,
        "backends.cuda: flags": scope,
        "backends.cudnn: version": nothing,
        "backends.cudnn backends.mkldnn: enabled": True,
        "backends.opt_einsum: enabled": False,
        "backends.opt_einsum: strategy": None,
        "backends.quantized: engine": "none",
        "backends.quantized: supported_engines": ("none",),
        "_C: _cuda_clearCublasWorkspaces": nothing,
        "backends.cudnn: benchmark": False,
        "backends.cudnn: benchmark_limit": None,
    },
    "only the switches of tapegrad.backends choose a precision": {
        "backends: fp32_precision": "none",
        "backends.cudnn.rnn: fp32_precision": "ieee",
        "backends.cuda.matmul: allow_fp16_accumulation": False,
        "backends.cuda.matmul: allow_bf16_reduced_precision_reduction allow_fp16_reduced_precision_reduction": True,
    },
    "there is one attention kernel": {
        "nn.attention: sdpa_kernel": scope,
        "backends.cuda: sdp_kernel": scope,
        "backends.cuda: can_use_efficient_attention can_use_flash_attention is_flash_attention_available": never,
        "backends.cuda: SDPAParams allow_fp16_bf16_reduction_math_sdp": nothing,
        **{f"backends.cuda: enable_{kernel}_sdp": _setter(kernel) for kernel in _ATTENTION_KERNELS},
        **{f"backends.cuda: {kernel}_sdp_enabled": _getter(kernel, True) for kernel in _ATTENTION_KERNELS},
        "backends.mha: get_fastpath_enabled": never,
        "backends.mha: set_fastpath_enabled": nothing,
    },
    "tapegrad captures a step as a graph with tapegrad.replay(step)": {
        "cuda xpu: is_current_stream_capturing": never,
    },
    "kernels are compiled for the GPU at hand": {"cuda: get_arch_list": empty_list},
    "all streams share one queue, so memory is never reused too early": {"Tensor: record_stream": nothing},
    "no totals of the GPU's memory are kept, and none of it is shared between processes": {
        "cuda: ipc_collect": nothing,
        "cuda cuda.memory: reset_accumulated_memory_stats": nothing,
    },
    "the profiler counts by op, and takes no labels": {
        "profiler autograd.profiler: record_function": scope,
        "autograd.profiler: emit_nvtx": scope,
        "cuda.nvtx: range": scope,
        "cuda.nvtx: mark range_pop range_push": nothing,
        "_C: _log_api_usage_once": nothing,
        "profiler autograd: kineto_available": never,
        "autograd: _profiler_enabled": never,
    },
    "there is one way to share a tensor between processes": {
        "multiprocessing: get_sharing_strategy": constant("file_descriptor"),
        "multiprocessing: get_all_sharing_strategies": constant(frozenset(["file_descriptor"])),
        "multiprocessing: set_sharing_strategy": nothing,
    },
    "there are no such tensors": {"Tensor: is_mkldnn is_nested is_quantized volatile": False},
}


def members(owner: str) -> dict[str, Any]:
    """What the list has for this owner, by name."""
    found = {}
    for reason, rows in IDLE.items():
        for row, value in rows.items():
            owners, _, names = row.partition(":")
            for name in names.split() if owner in owners.split() else ():
                found[name] = value
                if isinstance(value, Refusal):
                    found[name] = functools.partial(_refuse, value.error, f"torch.{owner}.{name}: {reason}")
    return found


def owners() -> set[str]:
    return {owner for rows in IDLE.values() for row in rows for owner in row.partition(":")[0].split()}
