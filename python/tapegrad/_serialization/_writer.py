"""Writes tapegrad's format, which docs/files.md describes."""

import contextlib
import dataclasses
import enum
import json
import math
import types
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _C
from .._C import Generator, Var
from .._tensor.copying import bits
from ..nn import Module, Parameter
from . import _safetensors
from ._checks import MAX_DEPTH
from ._files import write_all
from ._layout import blocks_of
from ._values import KINDS, alternating, dtype_text, kind_name

# Format 2 adds devices and sparse tensors. Any other value is still written in format 1, which older releases read.
VERSION = 2
VERSION_KEY, STRUCTURE_KEY, CHECKSUMS_KEY = "tapegrad.version", "tapegrad.structure", "tapegrad.checksums"
_MAX_INLINE_BYTES = 1024
_KEYED = ("dict", "ordereddict", "counter", "namespace", "simplenamespace")
_WITHOUT_ATTRIBUTES = (
    *(
        "dict",
        "ordereddict",
        "counter",
        "defaultdict",
        "list",
        "tuple",
        "namedtuple",
        "set",
        "frozenset",
        "deque",
    ),
    *("int", "float", "complex", "str", "bytes", "bytearray"),
)
# Where the keys and values start to alternate among a row's parts.
_FIRST_KEY = {**dict.fromkeys(_KEYED, 0), "defaultdict": 1, "namedtuple": 1, "var": 2, "parameter": 2}


def checksum_seed(dtype: str, shape: tuple[int, ...]) -> int:
    return zlib.crc32(f"{dtype}{list(shape)}".encode())


def _is_json(value: object) -> bool:
    if type(value) is float:
        return math.isfinite(value)
    return value is None or type(value) in (str, bool) or (type(value) is int and abs(value) < 1 << 63)


def _refusal(value: Any) -> str:
    name = type(value).__name__
    if isinstance(value, Module) or (hasattr(value, "state_dict") and hasattr(value, "load_state_dict")):
        return (
            f"a whole {name} cannot be saved, since loading it would run code; "
            "save its state_dict(), and give that to load_state_dict() of a new one"
        )
    if dataclasses.is_dataclass(value):
        advice = "dataclasses.asdict() of it"
    elif isinstance(value, enum.Enum):
        advice = "its .value"
    elif isinstance(value, np.random.Generator | np.random.RandomState):
        advice = "its .bit_generator.state or .get_state()"
    elif isinstance(value, np.ma.MaskedArray):
        advice = "its .data and .mask"
    else:
        advice = "its contents as a dict or a list"
    return f"a {name} is not a tensor, an array or a plain value; save {advice}"


def _lost_attributes(value: Any, kind: str) -> list[str]:
    """Those of a subclass's attributes that the plain type would not bring back."""
    if not type(value).__dictoffset__ and type(value) is KINDS[kind].type:
        return []
    if kind not in _WITHOUT_ATTRIBUTES or isinstance(value, enum.Enum):
        return []
    slots = (
        name
        for base in type(value).__mro__
        for name, member in vars(base).items()
        if "__slots__" in vars(base) and isinstance(member, types.MemberDescriptorType)
    )
    attributes = {name: getattr(value, name) for name in slots if hasattr(value, name)}
    with contextlib.suppress(AttributeError):
        attributes |= object.__getattribute__(value, "__dict__")
    return [
        name
        for name, attribute in attributes.items()
        # PyTorch marks a state_dict with its layers' versions, and some dicts offer their items as attributes too.
        if not (isinstance(value, dict) and name in value and value[name] is attribute)
        and name != "_metadata"
        and not str(name).startswith("__")
    ]


class _Flattener:
    """Turns a value into rows. A row is a kind and its parts, where [n] stands for the value of row n."""

    def __init__(self) -> None:
        self.rows: list[list[Any]] = []
        # Each with its name, and its row to finish.
        self.arrays: list[tuple[NDArray[Any], str, list[Any]]] = []
        self.path: list[Any] = []
        self.devices: dict[int, str] = {}  # of the arrays that come from a GPU, by their position
        self._host_copies: dict[int, Var] = {}
        self._depths: list[int] = []
        self._seen: dict[int, tuple[int | None, object]] = {}  # holding the value keeps its id from reuse

    def reference(self, value: Any) -> Any:
        if id(value) not in self._seen:
            self._seen[id(value)] = None, value
            self._seen[id(value)] = self._add(value), value
        number = self._seen[id(value)][0]
        if number is None:
            raise ValueError("it contains itself")
        return [number]

    def _add(self, value: Any) -> int:
        if isinstance(value, Var) and hasattr(value, "__torch_dispatch__"):
            raise ValueError("only PyTorch's format holds a wrapper subclass; use torch.save")
        if isinstance(value, Var) and not value._is_dense:
            from ..sparse._storing import parts_of

            fields = [value.layout.name, value.requires_grad, vars(value), *parts_of(value)]
            return self._add_row("sparse tensor", fields)
        if isinstance(value, Var):
            if type(value) is Var and not value.requires_grad and not vars(value):
                return self._add_tensor(value)
            parts = [_C._make_subclass(Var, value, False), value.requires_grad, *alternating(vars(value))]
            return self._add_row("parameter" if isinstance(value, Parameter) else "var", parts)
        if isinstance(value, Generator) and value.device.type == "cuda":
            return self._add_row("cuda generator", [value.get_state()])
        is_masked = isinstance(value, np.ndarray) and hasattr(value, "mask")
        if isinstance(value, np.ndarray) and not is_masked and value.dtype != object:
            if value.dtype.hasobject:
                raise TypeError(f"NumPy's {value.dtype} cannot be saved; convert it with astype()")
            return self._add_array(["array", dtype_text(value.dtype)], np.asarray(value))
        if isinstance(value, bytes | bytearray) and len(value) > _MAX_INLINE_BYTES:
            kind = "long bytes" if isinstance(value, bytes) else "long bytearray"
            return self._add_array([kind, "uint8"], np.frombuffer(value, np.uint8))
        name = None if is_masked else kind_name(type(value))  # type: ignore[arg-type]
        if name is None:
            raise TypeError(_refusal(value))
        if lost := _lost_attributes(value, name):
            raise TypeError(
                f"this {type(value).__name__} would lose its attribute {lost[0]!r}; "
                "save its attributes beside its contents, in a dict"
            )
        return self._add_row(name, list(KINDS[name].parts(value)))

    def _add_tensor(self, tensor: Var) -> int:
        if tensor.is_meta:
            return self._append(["meta tensor", tensor.dtype._name, *tensor.shape], 0)
        if tensor.is_cuda:
            # Each storage is copied whole, so that its views overlap on the host too.
            key = _C._storage_id(tensor)
            if key not in self._host_copies:
                self._host_copies[key] = _C._whole_storage(tensor).cpu()
            self.devices[len(self.arrays)] = str(tensor.device)
            tensor = _C._same_place_in(self._host_copies[key], tensor)
        return self._add_array(["tensor", tensor.dtype._name], bits(tensor))

    def _add_array(self, row: list[Any], array: NDArray[Any]) -> int:
        labels = [str(step) for step in self.path if step is not None]
        self.arrays.append((array, ".".join(labels) if labels else row[0], row))
        return self._append(row, 0)

    def _add_row(self, kind: str, parts: list[Any]) -> int:
        first_key, depth = _FIRST_KEY.get(kind), 0
        row: list[Any] = [kind, *parts]
        for index, part in enumerate(parts):
            if _is_json(part):
                continue
            if first_key is None:
                self.path.append(index - (kind in ("deque", "object array")))
            else:
                self.path.append(parts[index - 1] if index > first_key and (index - first_key) % 2 else None)
            self._check_depth(len(self.path))
            row[index + 1] = reference = self.reference(part)
            depth = max(depth, self._depths[reference[0]] + 1)
            self.path.pop()
        self._check_depth(depth)
        return self._append(row, depth)

    def _check_depth(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            del self.path[3:]
            raise ValueError(f"it is nested more than {MAX_DEPTH} deep, which is the limit")

    def _append(self, row: list[Any], depth: int) -> int:
        self.rows.append(row)
        self._depths.append(depth)
        return len(self.rows) - 1


class Contents:
    """All that a file will hold. Making it checks the whole value, before any file is touched."""

    def __init__(self, value: object) -> None:
        flattener = _Flattener()
        try:
            root = value if _is_json(value) else flattener.reference(value)
        except (TypeError, ValueError) as error:
            where = "".join(f"[{step!r}]" for step in flattener.path if step is not None)
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"save: {f'at {where}, ' if where else ''}{error}") from None
        arrays: dict[str, NDArray[Any]] = {}
        orders, devices = {}, {}
        for block in blocks_of([array for array, _, _ in flattener.arrays]):
            name = flattener.arrays[min(block.places) if block.owner is None else block.owner][1]
            name = name.encode(errors="replace").decode() + ("#memory" if block.owner is None else "")
            if name in arrays or name == _safetensors.METADATA:
                name += f"#{len(arrays)}"
            while name in arrays:
                name += "#"
            arrays[name] = block.values
            if block.order is not None:
                orders[name] = block.order
            for index, place in block.places.items():
                array, _, row = flattener.arrays[index]
                row += name, place.offset, *array.shape, *place.strides
                if index in flattener.devices:
                    devices[name] = flattener.devices[index]
        structure = {"rows": flattener.rows, "root": root, "orders": orders}
        self._version = 1
        if devices or any(
            row[0] in ("meta tensor", "cuda generator", "sparse tensor") for row in flattener.rows
        ):
            self._version, structure["devices"] = VERSION, devices
        self._structure = json.dumps(structure, separators=(",", ":"))
        self._arrays = _safetensors.in_file_order(arrays)
        self._blank_header = self._header(dict.fromkeys(arrays, 0))

    def _header(self, checksums: dict[str, int]) -> bytes:
        sums: Iterable[int] = [
            zlib.crc32(self._structure.encode()),
            *map(checksums.__getitem__, sorted(checksums)),
        ]
        metadata = {
            "format": "pt",  # transformers asks for it
            VERSION_KEY: str(self._version),
            STRUCTURE_KEY: self._structure,
            CHECKSUMS_KEY: " ".join(f"{checksum:08x}" for checksum in sums),
        }
        return _safetensors.header(self._arrays, metadata)

    def _pass_over_data(self, file: Any) -> bytes:
        """Writes the data, if there is a file, and returns the header that goes with it."""
        checksums = {}
        for name, array in self._arrays.items():
            checksums[name] = checksum_seed(array.dtype.name, array.shape)
            for chunk in _safetensors.chunks(array):
                checksums[name] = zlib.crc32(chunk, checksums[name])
                if file is not None:
                    write_all(file, chunk)
        return self._header(checksums)

    def write_new_file(self, file: Any) -> None:
        """One pass, which comes back for the header once the checksums are known."""
        file.seek(len(self._blank_header))
        header = self._pass_over_data(file)
        file.seek(0)
        file.write(header)

    def write_stream(self, file: Any) -> None:
        """Two passes, for a file that may be unable to go back."""
        header = self._pass_over_data(None)
        write_all(file, header)
        if self._pass_over_data(file) != header:
            raise RuntimeError("save: another thread changed a tensor while it was written; save a clone()")
        if hasattr(file, "flush"):
            file.flush()
