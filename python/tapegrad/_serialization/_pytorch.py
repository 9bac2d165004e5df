"""Reads PyTorch's checkpoints: a pickle, and the storages that it names."""

import contextvars
import io
import struct
import zipfile
import zlib
from collections.abc import Callable
from typing import Any

from .._C import Var
from ._checks import (
    LoadError,
    TruncatedError,
    Unpickling,
    corrupt,
    integers,
    typed,
)
from ._dtypes import item_size
from ._files import Source, fill, new_bytes
from ._pickled import ALLOWED, STORAGES_ARE_BLANK, Storage, StorageClass, set_state
from ._placing import Place
from ._unpickler import Unpickler
from ._zips import check_members

ZIP_START = b"PK\x03\x04"
# Files from before PyTorch 1.6 start with a pickle of this number.
LEGACY_MAGIC = 0x1950A86A20F9469CFC6C.to_bytes(10, "little")
_LOCAL_HEADER = struct.Struct("<4s22xHH")  # the signature, and the lengths of the name and the extra field
_BIG_ENDIAN = "it was saved on a big-endian machine; open it in PyTorch on this one, and save it again"


class _Storages:
    """Gives each of a pickle's storages once, from a function of its key and its size in bytes."""

    def __init__(self, fetch: Callable[[str, int], Var], place: Place, rules: Unpickling) -> None:
        self.by_key: dict[str, Storage] = {}
        self._fetch, self._place, self._rules = fetch, place, rules

    def unpickle(self, file: Any, size: int) -> Any:
        encoding, allowed = self._rules
        if allowed is None:
            value = Unpickler(ALLOWED, set_state, self._storage, encoding).load(file, size)
        else:
            from ._objects import Unrestricted, listed

            if allowed == "all":
                value = Unrestricted(file, self._storage, encoding).load()
            else:
                value = listed(allowed, self._storage, encoding).load(file, size)
        if any(storage.unclaimed > 0 for storage in self.by_key.values()):
            raise LoadError("it holds a bare storage; open it in PyTorch, and save a tensor of that instead")
        return value

    def _storage(self, identity: Any) -> Storage:
        tag, *fields = typed(identity, tuple, "a storage's name")
        if tag in ("module", b"module"):
            raise LoadError(
                "it holds a whole module, whose loading would run code; save its state_dict() instead"
            )
        kind, key, device, count, *part = fields
        if any(view is not None for view in part):
            raise LoadError("it is from before PyTorch 0.4; open it in PyTorch, and save it again")
        key, dtype = _key(key), typed(kind, StorageClass, "a storage's class").dtype
        if key not in self.by_key:
            (count,) = integers([count], "a storage's size")
            saved, block = _text(device, "a storage's device"), self._fetch(key, count * item_size(dtype))
            self.by_key[key] = Storage(block, dtype, lambda vector: self._place(vector, saved))
        self.by_key[key].unclaimed += 1
        return self.by_key[key]


def _text(value: Any, role: str) -> str:
    return value.decode() if isinstance(value, bytes) else typed(value, str, role)


def _key(key: Any) -> str:
    return _text(key, "a storage's key")


def _member(source: Source, archive: zipfile.ZipFile, info: zipfile.ZipInfo, *, is_data: bool = False) -> Var:
    name = repr(info.filename)
    if info.header_offset < source.origin:
        raise corrupt(f"{name} lies before the start of the zip")
    if info.compress_type == zipfile.ZIP_DEFLATED:
        block = new_bytes(info.file_size)
        with archive.open(info) as member:
            fill(block, member)
        return block
    source.require(info.header_offset - source.origin, name)
    source.seek(info.header_offset - source.origin)
    signature, *lengths = _LOCAL_HEADER.unpack(source.read(_LOCAL_HEADER.size, name))
    if signature != ZIP_START:
        raise corrupt(f"{name} is not where the zip's directory says")
    block = source.block(source.tell() + sum(lengths), info.file_size, 8, name)
    # PyTorch can be told to compute no checksums, and then writes 0.
    if info.CRC and not (is_data and source.is_mapped) and zlib.crc32(block.numpy().data) != info.CRC:
        raise corrupt(f"{name} does not match its checksum")
    return block


def _read_archive(source: Source, archive: zipfile.ZipFile, place: Place, rules: Unpickling) -> Any:
    members = {info.filename: info for info in archive.infolist()}
    pickles = [name for name in members if name.rpartition("/")[2] == "data.pkl"]
    if not pickles:
        is_numpy = all(name.endswith(".npy") for name in members)
        raise LoadError(
            "it is a zip, but not a PyTorch checkpoint: it has no data.pkl; "
            + ("use numpy.load" if is_numpy else "unpack it first")
        )
    folder = min(pickles, key=len).removesuffix("data.pkl")
    if f"{folder}constants.pkl" in members:
        raise LoadError(
            "it is a TorchScript program, which is code; open it in PyTorch and save its state_dict()"
        )
    check_members(archive, source.size)

    def text(name: str) -> bytes:
        return _member(source, archive, members[folder + name]).numpy().tobytes()

    def fetch(key: str, size: int) -> Var:
        info = members.get(f"{folder}data/{key}")
        if info is None or info.file_size != size:
            raise corrupt(
                f"the storage {key!r} needs {size} bytes, and has {info.file_size if info else 'none'}"
            )
        return _member(source, archive, info, is_data=True)

    if f"{folder}byteorder" in members and text("byteorder") != b"little":
        raise LoadError(_BIG_ENDIAN)
    pickled = text("data.pkl")
    return _Storages(fetch, place, rules).unpickle(io.BytesIO(pickled), len(pickled))


def read_zip(source: Source, place: Place, rules: Unpickling) -> Any:
    if not zipfile.is_zipfile(source.file):
        raise TruncatedError("it is truncated: it starts as a zip, but lacks the directory at a zip's end")
    with zipfile.ZipFile(source.file) as archive:
        return _read_archive(source, archive, place, rules)


def read_legacy(source: Source, place: Place, rules: Unpickling) -> Any:
    """Five pickles (the magic number, a version, the system, the value, the storages' keys), then the storages."""
    total = 0

    def allocate(key: str, size: int) -> Var:
        nonlocal total
        total += size
        source.require(total, "its data")
        return new_bytes(size).zero_()

    storages = _Storages(allocate, lambda memory, _: memory, rules)
    _, _, system = (storages.unpickle(source, source.size) for _ in range(3))
    if False in (system.get("little_endian"), system.get(b"little_endian")):
        raise LoadError(_BIG_ENDIAN)
    # The data follows the value, so a first run only learns the storages' sizes.
    start, first_run = source.tell(), contextvars.copy_context()
    first_run.run(STORAGES_ARE_BLANK.set, True)
    first_run.run(storages.unpickle, source, source.size)
    keys = [_key(key) for key in typed(storages.unpickle(source, source.size), list, "the storages' keys")]
    if sorted(keys) != sorted(storages.by_key):
        raise corrupt("its storages are not those that its tensors name")
    for key in keys:
        block, dtype = storages.by_key[key].block, storages.by_key[key].dtype
        if int.from_bytes(source.read(8, "its data"), "little") * item_size(dtype) != len(block):
            raise corrupt(f"the storage {key!r} does not have {len(block)} bytes")
        fill(block, source.file)
    end = source.tell()
    source.seek(start)
    value = _Storages(lambda key, _: storages.by_key[key].block, place, rules).unpickle(source, source.size)
    source.seek(end)
    return value
