"""Writes PyTorch's checkpoints: a pickle that names storages, and their bytes."""

import io
import pickle
import struct
import zipfile
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .. import _C
from .._C import Var
from .._types import ValuesIndices, layout
from ..nn import Buffer, Module, Parameter
from ..nn.parameter import is_lazy
from ..nn.utils._hooked_norms import _Recompute
from ._files import CHUNK_BYTES, write_all
from ._pickled import STORAGE_DTYPES
from ._pytorch import LEGACY_MAGIC
from ._pytorch_modules import state_for_pytorch
from ._pytorch_names import pytorch_name

_ALIGNMENT = 64  # of each record's data, so that it can be mapped
_PADDING = struct.Struct("<2sH")  # an extra field of a zip's header: its tag and its length
_LEGACY_VERSION = 1001
_LEGACY_SYSTEM = {
    "protocol_version": _LEGACY_VERSION,
    "little_endian": True,
    "type_sizes": {"short": 2, "int": 4, "long": 4},
}
_STORAGE_CLASSES = {dtype: f"torch.{name}Storage" for name, dtype in STORAGE_DTYPES.items()}


class _Name(NamedTuple):
    """Stands in a pickle for something that only PyTorch has."""

    dotted: str

    def __call__(self) -> None:
        """A pickler wants to see that what it is to call can be called."""


class _Storage(NamedTuple):
    key: str
    memory: Var  # bytes
    dtype: str
    length: int

    def chunks(self) -> Iterator[bytes]:
        """Copies, so that another thread cannot change one between its checksum and its write."""
        for start in range(0, len(self.memory), 16 * CHUNK_BYTES):
            yield self.memory[start : start + 16 * CHUNK_BYTES].numpy(force=True).tobytes()


def _reduce_sparse(tensor: Var) -> tuple[_Name, tuple[Any, ...]]:
    """PyTorch keeps `requires_grad` only for a sparse tensor that is a parameter."""
    from ..sparse._storing import parts_of

    attributes = {
        name: value
        for name, value in vars(tensor).items()
        if name not in ("_is_param", "_is_buffer", "persistent")
    }
    if isinstance(tensor, Parameter):
        arguments: tuple[Any, ...] = (tensor.detach(), tensor.requires_grad, OrderedDict(), attributes)
        return _Name("torch._utils._rebuild_parameter_with_state"), arguments
    rebuild, fields = _Name("torch._utils._rebuild_sparse_tensor"), (tensor.layout, parts_of(tensor))
    return (
        (_Name("torch._tensor._rebuild_from_type_v2"), (rebuild, Var, fields, attributes))
        if attributes
        else (rebuild, fields)
    )


def _reduce_wrapper(tensor: Var) -> tuple[_Name, tuple[Any, ...]]:
    """A wrapper subclass has no elements but those in its attributes."""
    place = (tuple(tensor.shape), tensor.stride(), tensor.storage_offset())
    fields = (type(tensor), tensor.dtype, *place, tensor.layout, tensor.device, False)
    attributes = {name: value for name, value in vars(tensor).items() if name != "_wrapper_device"}
    rebuild = _Name("torch._utils._rebuild_wrapper_subclass")
    return _Name("torch._tensor._rebuild_from_type_v2"), (rebuild, type(tensor), fields, attributes)


class _Pickler(pickle._Pickler):
    """Python's own, since the compiled one would import each name that it writes to check it."""

    storages: dict[tuple[int, str], _Storage]
    is_legacy: bool
    reduce_others: Any = None  # how another pickle module treats functions and classes

    def persistent_id(self, obj: Any) -> Any:
        if type(obj) is not _Storage:
            return None
        identity = (
            "storage",
            _Name(_STORAGE_CLASSES.get(obj.dtype, "torch.storage.UntypedStorage")),
            obj.key,
            str(obj.memory.device),
            obj.length if obj.dtype in _STORAGE_CLASSES else len(obj.memory),
        )
        return (*identity, None) if self.is_legacy else identity

    def save(self, obj: Any, save_persistent_id: bool = True) -> None:
        if type(obj) is pickle.PickleBuffer:  # an empty one can fail an assertion in Python's pickler
            obj = bytearray(obj.raw())
        name = obj.dotted if type(obj) is _Name else pytorch_name(obj)
        writer: Any = super()  # typeshed leaves out these members
        if name is None:
            writer.save(obj, save_persistent_id)
        else:
            vars(self)["write"](pickle.GLOBAL + "{0}\n{2}\n".format(*name.rpartition(".")).encode())

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, layout):
            return _Name("torch.serialization._get_layout"), (f"torch.{obj.name}",)
        if isinstance(obj, Var) and not obj._is_dense:
            return _reduce_wrapper(obj) if hasattr(obj, "__torch_dispatch__") else _reduce_sparse(obj)
        if isinstance(obj, Var) and not is_lazy(obj):
            return self._reduce_tensor(obj)
        if isinstance(obj, ValuesIndices):
            return _Name("torch.return_types.max"), (tuple(obj),)
        if isinstance(obj, Module | _Recompute):
            parts = obj.__reduce_ex__(2)
            if not isinstance(parts, str) and len(parts) > 2:
                return (*parts[:2], state_for_pytorch(obj, parts[2]), *parts[3:])
        return self.reduce_others(obj) if self.reduce_others else NotImplemented

    def _reduce_tensor(self, tensor: Var) -> tuple[_Name, tuple[Any, ...]]:
        # By class, since a subclass's tensor that only counts as a parameter is stored as that subclass.
        is_buffer, data = issubclass(type(tensor), Buffer), _C._make_subclass(Var, tensor, False)
        attributes = {} if is_buffer else vars(tensor)
        if issubclass(type(tensor), Parameter):
            arguments: tuple[Any, ...] = (data, tensor.requires_grad, OrderedDict())
            if attributes:
                return _Name("torch._utils._rebuild_parameter_with_state"), (*arguments, attributes)
            return _Name("torch._utils._rebuild_parameter"), arguments
        rebuild, fields = self._view(data, tensor.requires_grad)
        kind = Var if is_buffer else type(tensor)
        if kind is Var and not attributes:
            return rebuild, fields
        return _Name("torch._tensor._rebuild_from_type_v2"), (rebuild, kind, fields, attributes)

    def _view(self, tensor: Var, requires_grad: bool) -> tuple[_Name, tuple[Any, ...]]:
        shape, size, dtype = tuple(tensor.shape), tensor.element_size(), tensor.dtype._name
        if tensor.is_meta:
            fields = (tensor.dtype, shape, tensor.stride(), requires_grad)
            return _Name("torch._utils._rebuild_meta_tensor_no_storage"), fields
        offset = tensor.data_ptr() - _C._whole_storage(tensor).data_ptr()
        if (
            not tensor.numel() or offset % size or min(tensor.stride(), default=0) < 0
        ):  # PyTorch has no such views
            tensor, offset = tensor.new_empty(shape).copy_(tensor), 0
        # A storage has one dtype there, so views of other dtypes each get a copy.
        key = _C._storage_id(tensor), dtype
        if key not in self.storages:
            memory = _C._whole_storage(tensor)
            count = len(memory) // size if tensor.numel() else 0
            self.storages[key] = _Storage(str(len(self.storages)), memory[: count * size], dtype, count)
        place: tuple[Any, ...] = (self.storages[key], offset // size, shape, tuple(tensor.stride()))
        place += (requires_grad, OrderedDict())
        if dtype in _STORAGE_CLASSES:
            return _Name("torch._utils._rebuild_tensor_v2"), place
        # The newer dtypes have no class of storage, so the tensor names its own.
        return _Name("torch._utils._rebuild_tensor_v3"), (*place, tensor.dtype)


class _Forward(io.RawIOBase):
    """Counts from where the zip starts, and never seeks, so the file may be a pipe or hold something else first."""

    def __init__(self, file: Any) -> None:
        self._file, self._position = file, 0

    def write(self, data: Any) -> int:
        write_all(self._file, data)
        self._position += len(data)
        return len(data)

    def tell(self) -> int:
        return self._position


def _add_record(
    archive: zipfile.ZipFile, position: int, name: str, size: int, chunks: Iterable[bytes]
) -> None:
    info = zipfile.ZipInfo(f"archive/{name}")
    info.file_size, info.CRC, is_large = size, 0, size > 1 << 30
    gap = -(position + len(info.FileHeader(is_large)) + _PADDING.size) % _ALIGNMENT
    info.extra = _PADDING.pack(b"FB", gap) + bytes(gap)
    with archive.open(info, "w", force_zip64=is_large) as record:
        record.writelines(chunks)


class Checkpoint:
    """All that a file will hold. Making it pickles the value, before any file is touched."""

    def __init__(self, value: object, pickle_module: Any, protocol: int, *, is_zip: bool) -> None:
        pickled, theirs = io.BytesIO(), pickle_module.Pickler
        # dill extends Python's pickler, and cloudpickle the compiled one.
        is_python = issubclass(theirs, pickle._Pickler) and theirs is not pickle._Pickler
        pickler = (type("Pickler", (_Pickler, theirs), {}) if is_python else _Pickler)(pickled, protocol)
        pickler.storages, pickler.is_legacy = {}, not is_zip
        if not is_python and hasattr(theirs, "reducer_override"):
            other = theirs(io.BytesIO(), protocol)
            pickler.reduce_others, pickler.dispatch_table = other.reducer_override, other.dispatch_table
        pickler.dump(value)
        self._pickled, self._is_zip = pickled.getvalue(), is_zip
        self._storages: list[_Storage] = list(pickler.storages.values())

    def _write_zip(self, file: Any) -> None:
        stream = _Forward(file)
        small = {"data.pkl": self._pickled, "byteorder": b"little", "version": b"3\n"}
        with zipfile.ZipFile(stream, "w") as archive:
            for name, data in small.items():
                _add_record(archive, stream.tell(), name, len(data), [data])
            for storage in self._storages:
                _add_record(
                    archive, stream.tell(), f"data/{storage.key}", len(storage.memory), storage.chunks()
                )

    def _write_legacy(self, file: Any) -> None:
        for value in (int.from_bytes(LEGACY_MAGIC, "little"), _LEGACY_VERSION, _LEGACY_SYSTEM):
            write_all(file, pickle.dumps(value, 2))
        write_all(file, self._pickled + pickle.dumps([storage.key for storage in self._storages], 2))
        for storage in self._storages:
            write_all(file, storage.length.to_bytes(8, "little"))
            for chunk in storage.chunks():
                write_all(file, chunk)

    def write_stream(self, file: Any) -> None:
        (self._write_zip if self._is_zip else self._write_legacy)(file)
        if hasattr(file, "flush"):
            file.flush()

    write_new_file = write_stream
