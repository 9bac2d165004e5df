"""What the names in PyTorch's pickles mean here. Each function checks its arguments, which come from the file."""

import argparse
import collections
import contextvars
import datetime
import math
import pathlib
import types
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._C import Generator, Var, _make_subclass, empty
from .._types import DTYPES, Size, ValuesIndices, device, dtype, layout, memory_format
from ..nn import Parameter
from ._checks import LoadError, checked_keys, corrupt, integers, typed
from ._dtypes import elements, numpy_dtype, without_objects
from ._layout import strided
from ._unpickler import Global, Unfinished
from ._values import CLASSES, array_of_objects, default_dict, sparse_tensor, with_attributes

STORAGE_DTYPES = {
    "Bool": "bool",
    "Byte": "uint8",
    "Char": "int8",
    "Short": "int16",
    "Int": "int32",
    "Long": "int64",
    "Half": "float16",
    "BFloat16": "bfloat16",
    "Float": "float32",
    "Double": "float64",
    "ComplexFloat": "complex64",
    "ComplexDouble": "complex128",
}


# The older format's pickle is run once before its storages are read, and zeros are no valid sparse tensor.
STORAGES_ARE_BLANK = contextvars.ContextVar("STORAGES_ARE_BLANK", default=False)


class StorageClass(NamedTuple):
    dtype: str


class Storage:
    """The bytes that several tensors may view."""

    def __init__(self, block: Var, dtype: str, place: Callable[[Var], Var]) -> None:
        self.block, self.dtype, self._place = block, dtype, place
        self.unclaimed = 0  # how often the pickle has named it, without making a tensor of it
        self._vectors: dict[tuple[str, bool, bool], Var] = {}

    def vector(self, dtype: str, conjugated: bool, negated: bool) -> Var:
        key, self.unclaimed = (dtype, conjugated, negated), self.unclaimed - 1
        if key not in self._vectors:
            vector = elements(self.block, dtype)
            vector = vector.conj() if conjugated else vector
            self._vectors[key] = self._place(-vector if negated else vector)
        return self._vectors[key]


def _tensor_v3(
    storage: Any,
    offset: Any,
    shape: Any,
    strides: Any,
    requires_grad: Any,
    hooks: Any,
    kind: Any,
    flags: Any = None,
) -> Var:
    name = kind._name if isinstance(kind, dtype) else typed(kind, str, "a dtype")
    flags = typed(flags or {}, dict, "a tensor's flags")  # PyTorch conjugates and negates lazily
    vector = typed(storage, Storage, "a storage").vector(
        name, bool(flags.get("conj")), bool(flags.get("neg"))
    )
    (offset,) = integers([offset], "an offset")
    view = strided(vector, offset, integers(shape, "a shape"), integers(strides, "a stride"))
    return view.requires_grad_(typed(requires_grad, bool, "requires_grad"))


def _tensor_v2(
    storage: Any,
    offset: Any,
    shape: Any,
    strides: Any,
    grad: Any = False,
    hooks: Any = None,
    flags: Any = None,
) -> Var:
    return _tensor_v3(
        storage, offset, shape, strides, grad, hooks, typed(storage, Storage, "a storage").dtype, flags
    )


def _meta_tensor(kind: Any, shape: Any, strides: Any, requires_grad: Any) -> Var:
    blank = empty(integers(shape, "a shape"), dtype=typed(kind, dtype, "a dtype"), device="meta")
    return blank.requires_grad_(typed(requires_grad, bool, "requires_grad"))


def _layout(name: Any) -> layout:
    if not any(name == f"torch.{known.name}" for known in layout):
        raise LoadError(f"it holds the layout {name!r:.40}, which tapegrad does not have")
    return layout[name.removeprefix("torch.")]


def _sparse(kind: Any, parts: Any) -> Var:
    if STORAGES_ARE_BLANK.get():
        return empty(0, device="cpu")
    return sparse_tensor(typed(kind, layout, "a layout").name, typed(parts, tuple, "a sparse tensor's parts"))


def _parameter(data: Any, requires_grad: Any, hooks: Any = None, state: Any = None) -> Any:
    is_sparse = isinstance(data, Var) and not data._is_dense
    parameter = Parameter(
        data if is_sparse else typed(data, Var, "a parameter"), typed(requires_grad, bool, "requires_grad")
    )
    return with_attributes(parameter, typed(state or {}, dict, "a state").items())


def _wrapper(
    kind: Any, dtype: Any, size: Any, strides: Any, offset: Any, layout: Any, place: Any, flag: Any
) -> Any:
    """A tensor without elements, of a class that the caller trusts."""
    if not (isinstance(kind, type) and issubclass(kind, Var) and hasattr(kind, "_make_wrapper_subclass")):
        raise corrupt("it holds a wrapper subclass, which only `tapegrad run` can make")
    return kind._make_wrapper_subclass(kind, size, strides, offset, None, dtype, layout, place, False, flag)


def _tensor_with_attributes(rebuild: Any, kind: Any, arguments: Any, state: Any) -> Any:
    if not any(rebuild is known for known in (_tensor_v2, _tensor_v3, _sparse, _wrapper)):
        raise corrupt("a tensor is made by something else than a function for that")
    tensor = rebuild(*typed(arguments, tuple, "a tensor's arguments"))
    if (
        isinstance(kind, type) and issubclass(kind, Var) and not isinstance(tensor, kind)
    ):  # the caller trusts it
        tensor = _make_subclass(kind, tensor, tensor.requires_grad)
    return with_attributes(tensor, typed(state or {}, dict, "a state").items())


def _bytes(data: Any = b"", encoding: Any = "latin1") -> bytes:
    if typed(encoding, str, "an encoding") not in ("latin1", "latin-1"):
        raise corrupt(f"bytes are encoded as {encoding[:40]!r}")
    if isinstance(data, str):
        return data.encode("latin-1")
    return bytes(data) if isinstance(data, bytearray) else typed(data, bytes, "an array's data")


def _numpy_dtype(code: Any, align: Any = False, copy: Any = True) -> Unfinished:
    def finish(state: Any) -> np.dtype[Any]:
        _, order, subarray, names, *rest = typed(state, tuple, "a dtype's state")
        if subarray is not None or names is not None:
            raise LoadError("it holds a structured NumPy array, which is read only from tapegrad's own files")
        text = typed(order, str, "a byte order") + typed(code, str, "a dtype")
        if code in ("m8", "M8"):
            unit, count = rest[-1][1][:2]
            text += "" if unit == b"generic" else f"[{typed(count, int, 'a count')}{_bytes(unit).decode()}]"
        return numpy_dtype(text)

    return Unfinished(finish)


def _array(data: Any, kind: Any, shape: Any, order: Any = "C") -> Any:
    shape = integers(shape, "an array's shape")
    if not isinstance(kind, np.dtype):
        raise corrupt("an array has no dtype")
    if kind.kind == "O":
        return array_of_objects(shape, typed(data, list, "an array's items"))
    data = bytearray(_bytes(data))
    if len(data) != math.prod(shape) * kind.itemsize:
        raise corrupt(f"an array of {kind} and shape {shape} has {len(data)} bytes")
    return np.ndarray(shape, without_objects(kind), data, order="F" if order == "F" else "C")


def _array_in_buffer(data: Any, kind: Any, shape: Any, order: Any, axes: Any = None) -> Any:
    """Protocol 5 stores the elements as they lie in memory, and the transposition that gives the array."""
    array = _array(data, kind, shape, order)
    return array if axes is None else array.transpose(integers(axes, "an order of dimensions"))


def _empty_array(*arguments: Any) -> Unfinished:
    def finish(state: Any) -> Any:
        _, shape, kind, is_fortran, data = typed(state, tuple, "an array's state")
        return _array(data, kind, shape, "F" if is_fortran else "C")

    return Unfinished(finish)


def _scalar(kind: Any, data: Any) -> Any:
    return _array(data, kind, ())[()]


def _ordered_dict(pairs: Any = ()) -> Any:
    checked_keys(key for key, _ in _items(pairs))
    return collections.OrderedDict(pairs)


def _items(items: Any) -> Any:
    return items if type(items) is tuple else typed(items, list, "a container's items")


def _path(kind: type) -> Global:
    return Global(lambda *parts: kind(*(typed(part, str, "a path") for part in parts)))


def _numbers(kind: Any, number: type) -> Global:
    return Global(lambda *parts: kind(*(typed(part, number, "a number") for part in parts)))


def set_state(target: Any, state: Any) -> None:
    if type(target) not in (collections.OrderedDict, argparse.Namespace, types.SimpleNamespace):
        raise corrupt(f"its pickle sets the state of a {type(target).__name__}")
    with_attributes(target, typed(state, dict, "a state").items())


_BUILTINS = {
    **{name: Global(None, kind) for name, kind in CLASSES.items()},
    "long": Global(None, int),
    "unicode": Global(None, str),
    "set": Global(lambda items=(): set(checked_keys(_items(items))), set),
    "frozenset": Global(lambda items=(): frozenset(checked_keys(_items(items)))),
    "bytes": Global(_bytes, bytes),
    "bytearray": Global(lambda *data: bytearray(_bytes(*data))),
    "complex": _numbers(complex, float)._replace(value=complex),
    "range": _numbers(range, int),
    "xrange": _numbers(range, int),
    "slice": Global(slice),
}
_NUMPY = {
    "multiarray._reconstruct": Global(_empty_array),
    "multiarray.scalar": Global(_scalar),
    "numeric._frombuffer": Global(_array_in_buffer),
}
_PATHS = {
    "PosixPath": _path(pathlib.Path),
    "PurePosixPath": _path(pathlib.PurePosixPath),
    "WindowsPath": _path(pathlib.PureWindowsPath),
    "PureWindowsPath": _path(pathlib.PureWindowsPath),
}

ALLOWED = {
    **{
        f"{module}.{name}": entry
        for module in ("builtins", "__builtin__")
        for name, entry in _BUILTINS.items()
    },
    **{f"numpy.{core}.{name}": entry for core in ("core", "_core") for name, entry in _NUMPY.items()},
    **{
        f"{module}.{name}": entry
        for module in ("pathlib", "pathlib._local")
        for name, entry in _PATHS.items()
    },
    **{f"torch.{name}": Global(None, kind) for name, kind in DTYPES.items()},
    **{
        f"{module}.{name}Storage": Global(None, StorageClass(kind))
        for module in ("torch", "torch.cuda")
        for name, kind in STORAGE_DTYPES.items()
    },
    **{f"torch.{value.name}": Global(None, value) for value in memory_format},
    **{
        f"torch.return_types.{name}": Global(lambda pair, _further=None: ValuesIndices(*_items(pair)))
        for name in ("cummax", "cummin", "kthvalue", "max", "median", "min", "mode", "sort", "topk")
    },
    "tapegrad._methods._generator_in": Global(
        lambda state, kind="cpu": Generator(typed(kind, str, "a device")).set_state(
            typed(state, Var, "a state").cpu()
        )
    ),
    "torch.storage.UntypedStorage": Global(None, StorageClass("uint8")),
    "torch._utils._rebuild_tensor": Global(_tensor_v2),
    "torch._utils._rebuild_tensor_v2": Global(_tensor_v2, _tensor_v2),
    "torch._utils._rebuild_tensor_v3": Global(_tensor_v3, _tensor_v3),
    "torch._utils._rebuild_meta_tensor_no_storage": Global(_meta_tensor),
    "torch._utils._rebuild_sparse_tensor": Global(_sparse, _sparse),
    "torch._utils._rebuild_wrapper_subclass": Global(_wrapper, _wrapper),
    "torch.serialization._get_layout": Global(_layout),
    "torch._utils._rebuild_parameter": Global(_parameter),
    "torch._utils._rebuild_parameter_with_state": Global(_parameter),
    "torch._tensor._rebuild_from_type_v2": Global(_tensor_with_attributes),
    "torch.Tensor": Global(None, Var),
    "torch.Size": Global(lambda sizes: Size(integers(sizes, "a size", signed=True))),
    "torch.device": Global(
        lambda kind, *index: device(typed(kind, str, "a device"), *integers(index, "a device"))
    ),
    "torch.torch_version.TorchVersion": Global(lambda text: typed(text, str, "a version")),
    "collections.OrderedDict": Global(_ordered_dict, collections.OrderedDict),
    "collections.Counter": Global(
        lambda counts: collections.Counter(typed(counts, dict, "a Counter")), collections.Counter
    ),
    "collections.defaultdict": Global(lambda factory=None: default_dict(factory)),
    "collections.deque": Global(
        lambda items=(), n=None: collections.deque(_items(items), n), collections.deque
    ),
    "argparse.Namespace": Global(lambda: argparse.Namespace()),
    "types.SimpleNamespace": Global(lambda: types.SimpleNamespace()),
    "datetime.date": Global(lambda state: datetime.date(_bytes(state))),  # type: ignore[arg-type, call-arg]
    "datetime.datetime": Global(lambda state, *zone: datetime.datetime(_bytes(state), *zone)),  # type: ignore[arg-type]
    "datetime.timedelta": _numbers(datetime.timedelta, int),
    "datetime.timezone": Global(datetime.timezone),
    "_codecs.encode": Global(_bytes),
    "numpy.dtype": Global(_numpy_dtype),
    "numpy.ndarray": Global(None, np.ndarray),
}
