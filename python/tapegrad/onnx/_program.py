"""Writes values as ONNX's messages, and those as files."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from typing import IO, Any, NamedTuple

import numpy as np

from .. import _C
from .._C import Var
from .._serialization._atomic import write_atomically
from ._values import INPUT, INT64, LITERAL, MISSING, PART, WEIGHT, OnnxExporterError, Value, in_order

try:
    import onnx
    from onnx import helper, numpy_helper
except ImportError as error:
    raise ImportError("tapegrad.onnx needs the onnx package; run `pip install 'tapegrad[onnx]'`") from error

OPSETS = range(13, onnx.defs.onnx_opset_version() + 1)
_LARGEST_MESSAGE = 2**31 - 2**20  # protobuf's limit, less room for the weights' names
_SMALL = 1024  # bytes that stay in the graph, where shape inference finds them
_ALIGNMENT = 1 << 16  # of large weights in external data, so that a runtime can map them
_CHUNK = 1 << 24  # elements that are copied at a time, from a GPU or out of another layout


class Port(NamedTuple):
    """An input or an output. A dimension is a size, or the name of a dynamic one."""

    name: str
    value: Value
    dims: list[int | str]


def _numpy_dtype(dtype: _C.dtype) -> Any:
    return _C.empty(0, dtype=dtype, device="cpu").numpy().dtype


def _element_type(dtype: _C.dtype) -> int:
    return int(helper.np_dtype_to_tensor_dtype(_numpy_dtype(dtype)))


def _write_elements(file: IO[bytes], tensor: Var) -> None:
    if tensor.numel() <= _CHUNK:
        file.write(tensor.cpu().contiguous().numpy().reshape(-1).view(np.uint8).data)
        return
    rows = _CHUNK // tensor[0].numel()
    for piece in tensor.split(rows) if rows else tensor:
        _write_elements(file, piece)


class _Writer:
    """The messages for the nodes and the small constants. Large ones are kept as tensors."""

    def __init__(self, taken: set[str], opset: int) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.literals: dict[Any, onnx.TensorProto] = {}
        self.weights: dict[str, Var] = {}
        self.names: dict[Value, str] = {}
        self._taken, self._opset = taken, opset

    def fresh(self, stem: str) -> str:
        name = stem
        while name in self._taken:
            name = f"{stem}_{len(self._taken)}" if name == stem else name + "_"
        self._taken.add(name)
        return name

    def add_literal(self, data: Any, dtype: _C.dtype) -> str:
        with np.errstate(all="ignore"):
            array = np.asarray(data).astype(_numpy_dtype(dtype), copy=False)
        if array.nbytes > _SMALL:
            self.weights[name := self.fresh("constant")] = _C.as_tensor(array, device="cpu")
            return name
        key = array.tobytes(), array.shape, dtype
        if key not in self.literals:
            self.literals[key] = numpy_helper.from_array(array, self.fresh("constant"))
        return str(self.literals[key].name)

    def add_node(self, value: Value) -> list[str]:
        attributes = {name: setting for name, setting in value.attributes.items() if setting is not None}
        operands = [self.names[x] if x else "" for x in value.operands]
        while not operands[-1]:
            operands.pop()
        results = [self.fresh(value.op.lower()) for _ in range(attributes.pop("results", 1))]
        label = attributes.pop("label", results[0])
        known = self._attributes_of(value.op, self._opset)
        if "axes" in attributes and known is not None and "axes" not in known:
            operands.append(self.add_literal(attributes.pop("axes"), INT64))
        if known is None or attributes.keys() - known:
            raise OnnxExporterError(
                f"export: this use of {value.op} needs a later opset_version than {self._opset}"
            )
        if "to" in attributes:
            attributes["to"] = _element_type(attributes["to"])
        if "body" in attributes:
            attributes["body"] = onnx.parser.parse_graph(attributes["body"].replace("@", f"{results[0]}_at_"))
        self.nodes.append(helper.make_node(value.op, operands, results, label, **attributes))
        return results

    @staticmethod
    def _attributes_of(op: str, opset: int) -> set[str] | None:
        try:
            return set(onnx.defs.get_schema(op, opset).attributes)
        except onnx.defs.SchemaError:
            return None


def check_complete(results: Sequence[Value]) -> None:
    lacking = {value.attributes["what"]: None for value in in_order(results) if value.op == MISSING}
    if lacking:
        raise OnnxExporterError(f"export: there is no ONNX translation for {', '.join(lacking)}")


class ONNXProgram:
    """What `export` made. It shares the model's weights, so save it before they change."""

    def __init__(
        self,
        inputs: list[Port],
        outputs: list[Port],
        opset: int,
        weight_names: Mapping[Any, str],
        *,
        keeps_weights: bool,
        lists_weights: bool,
    ) -> None:
        writer = _Writer({port.name for port in inputs + outputs}, opset)
        parts: dict[Value, list[str]] = {}
        weights: dict[Any, str] = {}
        for value in in_order(port.value for port in outputs):
            if value.op == INPUT:
                name = inputs[value.attributes["index"]].name
            elif value.op == LITERAL:
                name = writer.add_literal(value.data, value.dtype)
            elif value.op == WEIGHT:
                if (identity := value.attributes["identity"]) not in weights:
                    weights[identity] = writer.fresh(weight_names.get(identity, "weight"))
                writer.weights[name := weights[identity]] = value.data
            elif value.op == PART:
                name = parts[value.operands[0] or value][value.attributes["index"]]
            else:
                parts[value] = writer.add_node(value)
                name = parts[value][0]
            writer.names[value] = name
        writer.nodes += [
            helper.make_node("Identity", [writer.names[port.value]], [port.name]) for port in outputs
        ]

        def described(name: str, dtype: _C.dtype, dims: Sequence[int | str]) -> onnx.ValueInfoProto:
            return helper.make_tensor_value_info(name, _element_type(dtype), list(dims))

        ins, outs = ([described(p.name, p.value.dtype, p.dims) for p in ports] for ports in (inputs, outputs))
        as_inputs = {name: described(name, x.dtype, x.shape) for name, x in writer.weights.items()}
        graph = helper.make_graph(
            writer.nodes, "main", ins + list(as_inputs.values()), outs, list(writer.literals.values())
        )
        opsets = [helper.make_opsetid("", opset)]
        self._model = helper.make_model(
            graph,
            opset_imports=opsets,
            producer_name="tapegrad",
            ir_version=helper.find_min_ir_version_for(opsets),
        )
        try:
            onnx.checker.check_model(self._model, full_check=True)
        except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
            raise OnnxExporterError(f"export: opset {opset} cannot express the model: {error}") from None
        state = [weights[identity] for identity in weight_names if identity in weights]
        del self._model.graph.input[len(ins) :]
        self._model.graph.input.extend(
            as_inputs[name] for name in state if lists_weights or not keeps_weights
        )
        self._weights = {name: x for name, x in writer.weights.items() if keeps_weights or name not in state}

    def _is_too_large(self) -> bool:
        sizes = (x.numel() * x.dtype.itemsize + len(name) + 64 for name, x in self._weights.items())
        return bool(self._model.ByteSize() + sum(sizes) > _LARGEST_MESSAGE)

    def _with_weights(self, data: IO[bytes] | None = None, location: str = "") -> onnx.ModelProto:
        model = onnx.ModelProto()
        model.CopyFrom(self._model)
        for name, x in self._weights.items():
            tensor = model.graph.initializer.add(name=name, dims=x.shape, data_type=_element_type(x.dtype))
            length = x.numel() * x.dtype.itemsize
            if data is None or length <= _SMALL:
                tensor.raw_data = x.cpu().numpy().tobytes()
                continue
            data.write(bytes(-data.tell() % (_ALIGNMENT if length > 16 * _ALIGNMENT else 64)))
            tensor.data_location = onnx.TensorProto.EXTERNAL
            for key, entry in (("location", location), ("offset", data.tell()), ("length", length)):
                tensor.external_data.add(key=key, value=str(entry))
            _write_elements(data, x)
        return model

    @property
    def model_proto(self) -> onnx.ModelProto:
        """The model as the `onnx` package's message, with a copy of the weights."""
        return self._with_weights()

    def save(
        self, destination: str | os.PathLike[str] | IO[bytes], *, external_data: bool | None = None
    ) -> None:
        """Writes the file, which replaces an older one only when it is whole.

        The weights go to `destination` + ".data" with `external_data`, and by default if they are past 2 GB.
        """
        is_too_large = self._is_too_large()
        if is_too_large and external_data is False:
            raise ValueError(
                "export: an ONNX file holds 2 GB at most, so these weights need external_data=True"
            )
        if not isinstance(destination, str | os.PathLike):
            if is_too_large or external_data:
                raise ValueError("export: external data needs a path, and not an open file")
            destination.write(self.model_proto.SerializeToString())
            return
        beside = os.fspath(destination) + ".data"
        with contextlib.ExitStack() as files:
            file = files.enter_context(write_atomically(destination))
            data = files.enter_context(write_atomically(beside)) if is_too_large or external_data else None
            file.write(self._with_weights(data, os.path.basename(beside)).SerializeToString())
            file.flush()  # a full disk must show before the data replaces an older model's
