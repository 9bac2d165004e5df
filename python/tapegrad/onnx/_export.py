"""`export`, which puts the parts together."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO, Any

import numpy as np

from .. import nn
from .._C import Var
from .._limits import finfo
from ..nn.parameter import is_lazy
from ._arguments import Arguments, OperatorExportTypes, TrainingMode, as_shape_entry, dims_by_axis, named
from ._program import OPSETS, ONNXProgram, Port, check_complete
from ._sizes import Probes, Watcher
from ._tracing import Limits, Trace, identity
from ._values import OnnxExporterError

_DEFAULT_OPSET = 18


@contextlib.contextmanager
def _left_as_found(module: nn.Module) -> Iterator[None]:
    """Puts back the modules' attributes. The trace itself undoes writes to tensors, and draws from no generator."""
    holders: list[Any] = [vars(part) for part in module.modules()]
    holders += [held for holder in holders for held in holder.values() if isinstance(held, dict | list)]
    copies = [(holder, dict(holder) if isinstance(holder, dict) else list(holder)) for holder in holders]
    try:
        yield
    finally:
        for holder, old in reversed(copies):
            if isinstance(holder, list):
                holder[:] = old
                continue
            for name in holder.keys() - set(old):
                del holder[name]
            holder.update(
                {name: x for name, x in dict(old).items() if name not in holder or holder[name] is not x}
            )


def _output_dims(name: str, index: int, probes: Probes, declared: Mapping[int, Any]) -> list[int | str]:
    """A dimension that changes has the name of the input's that it equals, unless it was given one."""
    known = {tuple(sizes[dim] for sizes in probes.sizes): dim for dim in probes.sizes[0]}
    columns = list(zip(*(trace.outputs[index].sizes for trace in probes.traces), strict=True))
    given = dims_by_axis(declared, name, len(columns))
    return [
        column[0]
        if len(set(column)) == 1
        else given[axis].name
        if axis in given
        else known.get(column, f"{name}_dim_{axis}")
        for axis, column in enumerate(columns)
    ]


def _verify(program: ONNXProgram, feed: Mapping[str, Var], expected: list[Var]) -> None:
    import onnxruntime  # type: ignore[import-untyped]

    with tempfile.TemporaryDirectory() as folder:
        program.save(path := os.path.join(folder, "model.onnx"))
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        results = session.run(
            None, {x.name: feed[x.name].detach().cpu().numpy() for x in session.get_inputs()}
        )
    for port, result, tensor in zip(session.get_outputs(), results, expected, strict=True):
        wanted = tensor.detach().cpu().double().numpy()
        tolerance = finfo(tensor.dtype).eps ** 0.5 if tensor.dtype.is_floating_point else 0
        scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
        if result.shape != wanted.shape or not np.allclose(
            result, wanted, 0, tolerance * scale, equal_nan=True
        ):
            raise OnnxExporterError(
                f"export: ONNX Runtime gives other values than the model for {port.name!r}"
            )


def export(
    model: Callable[..., Any],
    args: Any = (),
    f: str | os.PathLike[str] | IO[bytes] | None = None,
    *,
    kwargs: Mapping[str, Any] | None = None,
    verbose: bool | None = None,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    opset_version: int | None = None,
    dynamo: bool = True,
    external_data: bool = True,
    dynamic_shapes: Any = None,
    custom_translation_table: Mapping[Any, Any] | None = None,
    report: bool = False,
    optimize: bool = True,
    verify: bool = False,
    profile: bool = False,
    dump_exported_program: bool = False,
    artifacts_dir: str | os.PathLike[str] = ".",
    export_params: bool = True,
    keep_initializers_as_inputs: bool | None = False,
    dynamic_axes: Mapping[str, Mapping[int, str] | Sequence[int]] | None = None,
    training: TrainingMode = TrainingMode.EVAL,
    operator_export_type: OperatorExportTypes = OperatorExportTypes.ONNX,
    do_constant_folding: bool = True,
    custom_opsets: Mapping[str, int] | None = None,
    export_modules_as_functions: Any = False,
    autograd_inlining: bool = True,
) -> ONNXProgram:
    """Writes the ops of `model(*args, **kwargs)` to the ONNX file `f`, if one is given. `model` is a module or a function.

    The tensors among the arguments are the file's inputs, and other tensors that it reads are weights. A module runs in
    the mode that `training` says, and is left as it was. `dynamic_axes` goes by the names of the inputs, and
    `dynamic_shapes` is nested as the arguments are. Weights past 2 GB go to `f` + ".data", if `external_data` allows.
    `verify` runs the examples in ONNX Runtime, and raises if it disagrees.

    `verbose`, `dynamo`, `optimize`, `do_constant_folding`, `artifacts_dir`, `operator_export_type`, `custom_opsets` and
    `autograd_inlining` cannot change what the file computes, and are ignored.
    """
    unsupported = {
        "custom_translation_table": custom_translation_table,
        "report": report,
        "profile": profile,
        "dump_exported_program": dump_exported_program,
        "export_modules_as_functions": export_modules_as_functions,
        "operator_export_type=ONNX_ATEN": operator_export_type is OperatorExportTypes.ONNX_ATEN,
    }
    if asked := [name for name, value in unsupported.items() if value]:
        raise NotImplementedError(f"export: does not support {', '.join(asked)}")
    opset = _DEFAULT_OPSET if opset_version is None else opset_version
    if opset not in OPSETS:
        raise ValueError(f"export: opset_version must be from {OPSETS[0]} to {OPSETS[-1]}, not {opset}")
    if not isinstance(training, TrainingMode):
        raise TypeError(f"export: training must be a TrainingMode, not {training!r}")
    if dynamic_axes and dynamic_shapes:
        raise ValueError("export: takes dynamic_axes or dynamic_shapes, not both")
    owner = getattr(model, "__self__", model)
    module = owner if isinstance(owner, nn.Module) else nn.Module()
    state = dict([*module.named_parameters(), *module.named_buffers()])
    if any(map(is_lazy, state.values())):
        raise ValueError("export: the model has lazy layers; call it once first")
    weight_names = {identity(x): name for name, x in state.items() if not x.is_sparse and not x.is_meta}

    arguments = Arguments(model, args, kwargs)
    examples = arguments.tensors
    names = named(input_names, arguments.default_names(), "input_names")
    axes = {name: as_shape_entry(entry) for name, entry in (dynamic_axes or {}).items()}
    entries = [axes.get(name) for name in names] if axes else arguments.shape_entries(dynamic_shapes)
    dims = [
        dims_by_axis(entry, name, x.ndim) for entry, name, x in zip(entries, names, examples, strict=True)
    ]
    expected: list[Var] = []

    def trace(own: list[Var], limits: Limits | None, watcher: Watcher | None) -> Trace:
        def call() -> list[Var]:
            if training is not TrainingMode.PRESERVE:  # in the trace, since an override may write to weights
                module.train(training is TrainingMode.TRAINING)
            results = watcher.run(lambda: arguments.call(own), own) if watcher else arguments.call(own)
            if verify and not expected:
                expected.extend(x.detach().clone() for x in results)
            return results

        with _left_as_found(module):
            given = set() if export_params else set(weight_names)
            traced = Trace(call, own, opset, given, limits, watcher.note_values if watcher else None)
        check_complete(traced.outputs)
        return traced

    probes = Probes(trace, examples, dims)
    results = probes.outputs
    result_names = named(output_names, [f"output_{i}" for i in range(len(results))], "output_names")
    if len({*names, *result_names} - {""}) < len(names + result_names):
        raise ValueError(f"export: the inputs and outputs need different names, not {names + result_names}")
    if unknown := axes.keys() - {*names, *result_names}:
        raise ValueError(
            f"export: dynamic_axes has {sorted(unknown)}, but the names are {names + result_names}"
        )
    inputs = [
        Port(name, value, [own[axis].name if axis in own else size for axis, size in enumerate(value.sizes)])
        for name, value, own in zip(names, probes.traces[0].inputs, dims, strict=True)
    ]
    outputs = [
        Port(name, value, _output_dims(name, i, probes, axes.get(name, {})))
        for i, (name, value) in enumerate(zip(result_names, results, strict=True))
    ]
    program = ONNXProgram(
        inputs,
        outputs,
        opset,
        weight_names,
        keeps_weights=export_params,
        lists_weights=bool(keep_initializers_as_inputs),
    )
    if verify:
        _verify(program, state | dict(zip(names, examples, strict=True)), expected)
    if f is not None:
        program.save(f, external_data=None if external_data else False)
    return program
