"""Reading and writing a model's weights, a tensor at a time."""

import functools
import hashlib
import json
import math
import os
import zipfile
import zlib
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import BinaryIO

import tapegrad as tg
from tapegrad import Var
from tapegrad.serialization import safetensors_index, safetensors_metadata

from ._files import VERSIONS, ModelError, SmallFile, check_version, loading

_ELEMENTS_AT_ONCE = 1 << 20
_FLOATS = (tg.float64, tg.float32, tg.float16, tg.bfloat16)
_CHECKSUMS_KEY = "tapegrad-checksums"  # each tensor's CRC-32 in hex, in the order of their names

Changes = Mapping[str, Callable[[], Var]]


def write(file: BinaryIO, tensors: Mapping[str, Var], changes: Changes, metadata: Mapping[str, str]) -> None:
    """Writes safetensors in float32, after adding any change to its tensor.

    It goes piece by piece, since the safetensors package would need a second, widened copy of the whole model.
    """
    entries, end, checksums = {}, 0, dict.fromkeys(sorted(tensors), 0)
    for name, tensor in tensors.items():
        start, end = end, end + 4 * tensor.numel()
        entries[name] = {"dtype": "F32", "shape": list(tensor.shape), "data_offsets": [start, end]}

    def header() -> bytes:
        sums = {_CHECKSUMS_KEY: " ".join(f"{checksum:08x}" for checksum in checksums.values())}
        fields = {"__metadata__": {"format": "pt", **metadata, **sums}, **entries}
        text = json.dumps(fields, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 8)
        return len(text).to_bytes(8, "little") + text

    file.seek(len(header()))
    with tg.no_grad():
        for name, tensor in tensors.items():
            whole = tensor + changes[name]() if name in changes else tensor.detach()
            for rows in whole.split(max(1, _ELEMENTS_AT_ONCE * len(whole) // whole.numel())):
                data = rows.cpu().float().contiguous().numpy().tobytes()
                checksums[name] = zlib.crc32(data, checksums[name])
                file.write(data)
    file.seek(0)
    file.write(header())


class StoredTensor:
    """A tensor in a file, which is read when asked for. Its dtype is None unless it is a float that tapegrad has.

    `checksum` is that of its bytes: as the file records it, or else once it has been read.
    """

    def __init__(
        self, path: Path, name: str, shape: tuple[int, ...], dtype: tg.dtype | None, read: Callable[[], Var]
    ) -> None:
        self.path, self.name, self.shape, self.dtype, self._read = path, name, shape, dtype, read
        self.checksum: int | None = None

    def read(self) -> Var:
        with loading(self.path):
            tensor = self._read().detach().contiguous()
            found = zlib.crc32(tensor.flatten().view(tg.uint8).numpy().data)
            if self.checksum not in (None, found):
                raise ValueError(f"it is damaged: {self.name} does not match its checksum")
            self.checksum = found
            return tensor


Stored = dict[str, StoredTensor]


def read_metadata(path: Path) -> dict[str, str]:
    """That of a safetensors file, whatever has happened to its tensors."""
    if path.suffix != ".safetensors":
        return {}
    with loading(path), path.open("rb") as file:
        return safetensors_metadata(file)


def _identity(file: BinaryIO) -> tuple[int, int]:
    status = os.fstat(file.fileno())
    return status.st_size, status.st_mtime_ns


def _held(path: Path, tensors: Mapping[str, Var]) -> Stored:
    def held(name: str, tensor: Var) -> StoredTensor:
        dtype = tensor.dtype if tensor.dtype in _FLOATS else None
        return StoredTensor(path, name, tuple(tensor.shape), dtype, lambda: tensor)

    if not isinstance(tensors, Mapping):
        raise ValueError(f"it holds a {type(tensors).__name__}, and not tensors by their names")
    for name, value in tensors.items():
        if not (isinstance(name, str) and isinstance(value, Var) and value.layout is tg.strided):
            raise ValueError(
                f"its entry {name!r} is no dense tensor with a name; save the state_dict() alone"
            )
    return {name: held(name, tensor) for name, tensor in tensors.items()}


def _open_safetensors(path: Path) -> Stored:
    with path.open("rb") as file:
        if file.read(23) == b"version https://git-lfs":
            raise ValueError("it is a Git LFS pointer; run `git lfs pull`")
        file.seek(0)
        metadata = safetensors_metadata(file)
        file.seek(0)
        index, opened = safetensors_index(file), _identity(file)
    if "tapegrad.version" in metadata:  # from `tapegrad.save`, which has its own checksums, and ties weights
        return _held(path, tg.load(path, "cpu"))
    for kind in VERSIONS.keys() & metadata.keys():
        check_version(kind, metadata[kind])

    def read(dtype: tg.dtype, shape: tuple[int, ...], start: int) -> Var:
        with path.open("rb") as file:
            if _identity(file) != opened:  # a run that is still going has saved again
                raise ValueError("it was replaced while it was being read; try again")
            data = tg.empty(math.prod(shape) * dtype.itemsize, dtype=tg.uint8, device="cpu")
            file.seek(start)
            if file.readinto(data.numpy().data) != len(data):
                raise ValueError("it was cut short while it was being read")
        return data.view(dtype).view(shape)

    stored = {
        name: StoredTensor(
            path,
            name,
            shape,
            dtype if dtype in _FLOATS else None,
            functools.partial(read, dtype, shape, start),
        )
        for name, (dtype, shape, start) in index.items()
    }
    if _CHECKSUMS_KEY in metadata:
        checksums = metadata[_CHECKSUMS_KEY].split()
        if len(checksums) != len(stored):
            raise ValueError(
                f"it has {len(stored)} tensors, but was saved with checksums for {len(checksums)}"
            )
        for name, checksum in zip(sorted(stored), checksums, strict=True):
            stored[name].checksum = int(checksum, 16)
    return stored


def _open_checkpoint(path: Path) -> Stored:
    """A zip is mapped, so as not to hold a second copy of the model. That skips its checksums, so they come first."""
    with path.open("rb") as file:
        is_zip = file.read(2) == b"PK"
    tensors = tg.load(path, "cpu", mmap=is_zip)
    if is_zip:
        with zipfile.ZipFile(path) as archive:
            has_checksums = any(
                member.CRC for member in archive.infolist()
            )  # PyTorch can be told to leave them out
            if has_checksums and (damaged := archive.testzip()):
                raise ValueError(f"it is damaged: {damaged} does not match its checksum")
    return _held(path, tensors)


def _open_shards(index: Path, fetch: Callable[[list[str]], object]) -> Stored:
    places = SmallFile.read(index).json()["weight_map"]
    shards = sorted(set(places.values()))
    if strays := [name for name in shards if Path(name).name != name or name.endswith(".json")]:
        raise ValueError(f"the shard {strays[0]} is no weights file in its folder")
    fetch(shards)
    copies: dict[str, Stored] = {}
    for shard in shards:
        for name, tensor in open_file(index.parent / shard).items():
            copies.setdefault(name, {})[shard] = tensor
    for name, found in copies.items():
        if len(found) > 1 and places.get(name) not in found:
            raise ValueError(f"{name} is in {' and '.join(found)}, and the index names neither")
    return {name: found.get(places.get(name)) or next(iter(found.values())) for name, found in copies.items()}


def open_file(path: Path, fetch: Callable[[list[str]], object] = lambda names: None) -> Stored:
    """The tensors of a safetensors file, a PyTorch checkpoint or an index of shards, which `fetch` gets by name."""
    with loading(path):
        if path.name.endswith(".index.json"):
            return _open_shards(path, fetch)
        return _open_safetensors(path) if path.suffix == ".safetensors" else _open_checkpoint(path)


def renamed(stored: Stored, rename: Callable[[str], str]) -> Stored:
    result: Stored = {}
    for name, tensor in stored.items():
        if (first := result.setdefault(rename(name), tensor)) is not tensor:
            raise ModelError(f"cannot load {tensor.path}: it holds both {first.name} and {name}")
    return result


def checksum(stored: Stored) -> str:
    """Tells one model's weights from another's once they have been read, however they are split into files."""
    parts = sorted((name, tensor.checksum) for name, tensor in stored.items())
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def _check_fit(
    folder: Path, stored: Mapping[str, StoredTensor], shapes: Mapping[str, tuple[int, ...]]
) -> None:
    """The stored tensors must be floats with exactly these names and shapes."""
    faults = [f"it lacks the tensor {name}" for name in shapes if name not in stored]
    for name, tensor in stored.items():
        if name not in shapes:
            faults.append(f"it holds the tensor {name}, for which the model has no place")
        elif tensor.shape != shapes[name]:
            faults.append(f"size mismatch for {name}: {tensor.shape} stored, {shapes[name]} by the config")
        elif tensor.dtype is None:
            faults.append(f"{name} is quantized or not floating, which is not implemented")
    if faults:
        others = f" (and {len(faults) - 1} more faults)" if len(faults) > 1 else ""
        raise ModelError(f"cannot load {folder}: {faults[0]}{others}")


def fill(
    folder: Path, stored: Mapping[str, StoredTensor], targets: Mapping[str, Var], left: Collection[str] = ()
) -> None:
    """Copies each stored tensor into the target of its name, holding only one at a time. It only checks those `left`."""
    _check_fit(folder, stored, {name: tuple(target.shape) for name, target in targets.items()})
    with tg.no_grad():
        for name, tensor in stored.items():
            if name not in left:
                targets[name].copy_(tensor.read())
