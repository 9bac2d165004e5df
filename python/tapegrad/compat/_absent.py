"""The parts of PyTorch that tapegrad does not have, but that libraries import, in one list, `ABSENT`.

A class can be subclassed and named in `isinstance`, and has no instances. A function raises when it is called. What
is not listed does not exist, so `hasattr` tells the truth about it.
"""

import enum
import functools
import re
from collections.abc import Callable
from typing import Any, NoReturn

# reason -> the modules under `torch` (or `torch` itself) -> their names. A module's parents need no row.
# A name with a capital is a class, and an exception if it ends in Error or Exception. `Name(A B)` is an enum.
# `Name()` only describes a plan, as libraries do while they load. It can be made, and what would carry it out raises.
ABSENT: dict[str, dict[str, str]] = {
    "tapegrad traces no graphs of Python code; use forward hooks to read a module's features": {
        "fx": "Graph GraphModule Interpreter Node Proxy Tracer Transformer map_arg replace_pattern symbolic_trace",
        "fx._symbolic_trace": "Tracer symbolic_trace",
        "fx.graph": "CodeGen Graph",
        "fx.graph_module": "GraphModule _CodeOnlyModule _copy_attr",
        "fx.interpreter": "Interpreter Transformer",
        "fx.node": "Argument Node Target map_aggregate map_arg",
        "fx.proxy": "Attribute ParameterProxy Proxy TraceError",
        "fx.passes.infra.pass_base": "PassBase PassResult",
        "fx.passes.shape_prop": "ShapeProp",
        "fx.experimental.proxy_tensor": "make_fx",
        "fx.experimental.symbolic_shapes": "GuardOnDataDependentSymNode ShapeEnv",
        "torch": "SymBool SymFloat SymInt",
    },
    "tapegrad has no compiler; tapegrad.replay(step) runs a step without Python's overhead": {
        "_dynamo _dynamo.eval_frame": "OptimizedModule explain export",
        "_dynamo._trace_wrapped_higher_order_op": "TransformGetItemToIndex",
        "_dynamo.exc": "BackendCompilerFailedError",
        "_higher_order_ops.associative_scan": "associative_scan",
        "_inductor": "aoti_compile_and_package aoti_load_package",
        "_subclasses _subclasses.fake_tensor": "FakeTensor FakeTensorMode",
        "_subclasses.functional_tensor": "FunctionalTensor",
        "library": "triton_op wrap_triton",
        "nn.attention.flex_attention": "AuxOutput AuxRequest BlockMask and_masks create_block_mask create_mask "
        "flex_attention noop_mask or_masks",
    },
    "tapegrad exports only with onnx.export; or save the state_dict, which PyTorch loads": {
        "export": "ExportedProgram dims export export_for_training load save unflatten",
        "export.exported_program": "ExportedProgram",
        "jit": "CompilationUnit Error RecursiveScriptModule ScriptFunction TracedModule load save trace_module",
        "torch": "Tag(pt2_compliant_tag needs_fixed_stride_order needs_exact_strides flexible_layout cudagraph_unsafe)",
        "torch _C": "Graph Node ScriptFunction ScriptObject Value",
        "onnx.symbolic_helper": "_get_tensor_sizes _unimplemented",
        "onnx.symbolic_opset9 onnx.symbolic_opset11 onnx.symbolic_opset12": "select squeeze unsqueeze",
        "package": "PackageExporter PackageImporter",
        "utils.mobile_optimizer": "optimize_for_mobile",
    },
    "tapegrad does not shard models or tensors; use DistributedDataParallel": {
        "distributed distributed.device_mesh": "DeviceMesh init_device_mesh",
        "distributed.tensor distributed._tensor": "DTensor DeviceMesh Partial() Placement() Replicate() Shard() "
        "distribute_module distribute_tensor init_device_mesh",
        "distributed.tensor.placement_types": "Partial() Placement() Replicate() Shard() _StridedShard()",
        "distributed.tensor._utils": "compute_local_shape_and_global_offset",
        "distributed.tensor.experimental distributed._tensor.experimental": "context_parallel implicit_replication "
        "local_map",
        "distributed.tensor.parallel": "ColwiseParallel() ParallelStyle() PrepareModuleInput() PrepareModuleOutput() "
        "RowwiseParallel() SequenceParallel() loss_parallel parallelize_module",
        "distributed.fsdp distributed.fsdp.api distributed.fsdp.fully_sharded_data_parallel": "CPUOffload() "
        "FullOptimStateDictConfig() FullStateDictConfig() FullyShardedDataParallel LocalStateDictConfig() MixedPrecision() "
        "ShardedOptimStateDictConfig() ShardedStateDictConfig() BackwardPrefetch(BACKWARD_PRE BACKWARD_POST) "
        "OptimStateKeyType(PARAM_NAME PARAM_ID) StateDictType(FULL_STATE_DICT LOCAL_STATE_DICT SHARDED_STATE_DICT) "
        "ShardingStrategy(FULL_SHARD SHARD_GRAD_OP NO_SHARD HYBRID_SHARD _HYBRID_SHARD_ZERO2)",
        "distributed.fsdp distributed._composable.fsdp": "CPUOffloadPolicy() FSDPModule MixedPrecisionPolicy() "
        "OffloadPolicy() fully_shard register_fsdp_forward_method",
        "distributed.fsdp.sharded_grad_scaler": "ShardedGradScaler",
        "distributed.fsdp.wrap": "ModuleWrapPolicy() _or_policy enable_wrap lambda_auto_wrap_policy "
        "size_based_auto_wrap_policy transformer_auto_wrap_policy wrap",
        "distributed._shard.sharded_tensor": "ShardedTensor",
        "distributed._functional_collectives": "AsyncCollectiveTensor all_gather_tensor all_reduce "
        "all_to_all_single all_to_all_single_autograd reduce_scatter_tensor wait_tensor",
        "distributed.algorithms._checkpoint.checkpoint_wrapper": "CheckpointImpl(REENTRANT NO_REENTRANT) "
        "CheckpointWrapper apply_activation_checkpointing checkpoint_wrapper offload_wrapper",
        "distributed.algorithms.join": "Join JoinHook Joinable",
        "distributed.checkpoint": "FileSystemReader FileSystemWriter async_save load load_state_dict save "
        "save_state_dict",
        "distributed.checkpoint.default_planner": "DefaultLoadPlanner DefaultSavePlanner",
        "distributed.checkpoint.state_dict": "StateDictOptions() get_model_state_dict get_optimizer_state_dict "
        "get_state_dict set_model_state_dict set_optimizer_state_dict set_state_dict",
        "distributed.checkpoint.stateful": "Stateful",
        "distributed": "P2POp batch_isend_irecv",
        "distributed.optim": "DistributedOptimizer PostLocalSGDOptimizer ZeroRedundancyOptimizer",
        "distributed.rpc": "RRef init_rpc remote rpc_async rpc_sync shutdown",
    },
    "tapegrad's DistributedDataParallel takes no communication hooks": {
        "distributed": "GradBucket",
        "distributed.algorithms.ddp_comm_hooks.default_hooks": "allreduce_hook bf16_compress_hook "
        "bf16_compress_wrapper fp16_compress_hook fp16_compress_wrapper",
        "distributed.algorithms.ddp_comm_hooks.post_localSGD_hook": "PostLocalSGDState post_localSGD_hook",
        "distributed.algorithms.ddp_comm_hooks.powerSGD_hook": "PowerSGDState batched_powerSGD_hook powerSGD_hook",
    },
    "tapegrad reads a checkpoint whole; with load(path, mmap=True), elements are read when they are used": {
        "torch _C": "PyTorchFileReader PyTorchFileWriter",
    },
    "tapegrad has none of PyTorch's quantized tensors": {
        "ao.quantization quantization": "FakeQuantize MinMaxObserver QConfig() convert fuse_modules fuse_modules_qat "
        "get_default_qat_qconfig get_default_qconfig prepare prepare_qat quantize quantize_dynamic",
        "torch": "qint8 qint32 quint8 quantize_per_channel quantize_per_tensor",
    },
    "tapegrad has no dispatcher below autograd; use __torch_function__ or a TorchFunctionMode": {
        "utils._python_dispatch": "TorchDispatchMode return_and_correct_aliasing",
        "utils.checkpoint": "create_selective_checkpoint_contexts "
        "CheckpointPolicy(MUST_SAVE PREFER_SAVE MUST_RECOMPUTE PREFER_RECOMPUTE)",
    },
    "tapegrad cannot run code that is compiled against PyTorch; define the op with tapegrad.library": {
        "utils.cpp_extension": "BuildExtension CUDAExtension CppExtension load load_inline",
    },
    "tapegrad captures a step as a graph with tapegrad.replay(step)": {
        "cuda cuda.graphs": "CUDAGraph graph graph_pool_handle make_graphed_callables",
    },
    "tapegrad has no such device": {"xpu mps": "Event Stream"},
    "a loader's workers end with its iterator, which is always a _BaseDataLoaderIter": {
        "utils.data.dataloader": "_MultiProcessingDataLoaderIter",
    },
    "tapegrad's profiler gives one table, and has no schedule; put its scope around the steps": {
        "profiler": "ProfilerAction(NONE WARMUP RECORD RECORD_AND_SAVE) schedule tensorboard_trace_handler",
        "autograd.profiler": "EventList FunctionEvent",
    },
    "tapegrad has no nested tensors; pad the sequences, and mask the padding": {
        "nested": "as_nested_tensor nested_tensor nested_tensor_from_jagged to_padded_tensor",
    },
    "tapegrad has no data pipes; write an IterableDataset": {
        "utils.data": "IterDataPipe MapDataPipe",
        "utils.data.datapipes.iter": "Batcher IterableWrapper",
    },
}

_ENTRY = re.compile(r"(\w+)(\(.*?\))?")


class _Description:
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        vars(self).update(kwargs)


def _refusing(name: str, reason: str) -> Callable[..., NoReturn]:
    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(f"{name}: {reason}")

    refuse.__name__ = refuse.__qualname__ = name
    refuse.__doc__ = f"Raises, since {reason}."
    return refuse


@functools.cache
def _stand_in(name: str, choices: str, reason: str) -> Any:
    """A name that several modules have is one object, which pickle finds in the first of them."""
    made = _made(name, choices, reason)
    home = next(row for row, names in ABSENT[reason].items() if name in dict(_ENTRY.findall(names))).split()[
        0
    ]
    made.__module__ = home if home == "torch" else f"torch.{home}"
    return made


def _made(name: str, choices: str, reason: str) -> Any:
    if choices == "()":
        return type(name, (_Description,), {})
    if choices:
        return enum.Enum(name, choices[1:-1])
    if name.endswith(("Error", "Exception")):
        return type(name, (RuntimeError,), {})
    refuse = _refusing(name, reason)
    if not name.lstrip("_")[0].isupper():
        return refuse
    # A subclass may never call `__init__`, and would then do nothing in silence.
    return type(
        name,
        (),
        {"__new__": refuse, "__doc__": refuse.__doc__, "__class_getitem__": classmethod(lambda cls, _: cls)},
    )


def members(owner: str) -> dict[str, Any]:
    """What the list has for this owner, by name."""
    return {
        name: _stand_in(name, choices, reason)
        for reason, rows in ABSENT.items()
        for owners, names in rows.items()
        if owner in owners.split()
        for name, choices in _ENTRY.findall(names)
    }


def owners() -> set[str]:
    return {owner for rows in ABSENT.values() for row in rows for owner in row.split()}
