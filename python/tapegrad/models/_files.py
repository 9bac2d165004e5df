"""Reading and writing the files of a model's folder."""

import contextlib
import json
import math
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import safetensors

import tapegrad as tg
from tapegrad import Var

CONFIG_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"
_ELEMENTS_AT_ONCE = 1 << 20
_FLOATS = {"F64": tg.float64, "F32": tg.float32, "F16": tg.float16, "BF16": tg.bfloat16}
# What tapegrad wrote says so in its metadata, under one of these keys, with the version that this code writes.
VERSIONS = {"tapegrad-run": 1, "tapegrad-model": 1, "tapegrad-adapter": 1}


class ModelError(ValueError):
    """A model cannot be loaded or used."""


@contextlib.contextmanager
def loading(path: Path) -> Iterator[None]:
    """Whatever goes wrong inside is this file's fault, and becomes a ModelError that names it."""
    try:
        yield
    except (ModelError, tg.OutOfMemoryError):
        raise
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror or error}") from error
    except KeyError as error:
        raise ModelError(f"cannot load {path}: it lacks {error}") from error
    except (
        ValueError,
        TypeError,
        AttributeError,
        RuntimeError,
        EOFError,
        safetensors.SafetensorError,
    ) as error:
        raise ModelError(f"cannot load {path}: {error}") from error


def read_json(path: Path) -> dict[str, Any]:
    with loading(path):
        stored = json.loads(path.read_bytes())
        if not isinstance(stored, dict):
            raise ValueError("it does not hold a JSON object")
        return stored


def check_version(kind: str, version: object) -> None:
    if str(version) != str(VERSIONS[kind]):
        raise ValueError(f"it has format version {version}; upgrade tapegrad to read it")


@contextlib.contextmanager
def write_atomically(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` once it is wholly on the disk. Readers never see a part."""
    target = Path(path)
    partial = target.with_name(f".{target.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(target)) from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_json(path: Path, value: Mapping[str, Any]) -> None:
    with write_atomically(path) as file:
        file.write((json.dumps(value, indent=2) + "\n").encode())


def write_weights(
    path: Path, kind: str, tensors: Mapping[str, Var], changes: Mapping[str, Callable[[], Var]] | None = None
) -> None:
    """Writes safetensors in float32, after adding any change to its tensor.

    It goes piece by piece, since the safetensors package would need a second, widened copy of the whole model.
    """
    header: dict[str, Any] = {"__metadata__": {"format": "pt", kind: str(VERSIONS[kind])}}
    end = 0
    for name, tensor in tensors.items():
        start, end = end, end + 4 * tensor.numel()
        header[name] = {"dtype": "F32", "shape": list(tensor.shape), "data_offsets": [start, end]}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    with write_atomically(path) as file, tg.no_grad():
        file.write(len(text).to_bytes(8, "little") + text)
        for name, tensor in tensors.items():
            whole = tensor + changes[name]() if changes and name in changes else tensor.detach()
            for rows in whole.split(max(1, _ELEMENTS_AT_ONCE * len(whole) // whole.numel())):
                file.write(rows.cpu().float().contiguous().numpy().data)


class StoredTensor:
    """A tensor in a file, which is read when asked for. Its dtype is None unless it is a float that tapegrad has."""

    def __init__(
        self, path: Path, shape: tuple[int, ...], dtype: tg.dtype | None, read: Callable[[], Var]
    ) -> None:
        self.path, self.shape, self.dtype, self._read = path, shape, dtype, read

    def read(self) -> Var:
        with loading(self.path):
            return self._read()


def _read_tensor(path: Path, offset: int, shape: tuple[int, ...], dtype: tg.dtype) -> Var:
    data = np.fromfile(path, np.uint8, math.prod(shape) * dtype.itemsize, offset=offset)
    return tg.from_numpy(data).view(dtype).view(shape)


def _open_safetensors(path: Path) -> dict[str, StoredTensor]:
    """The package checks the header. It reads no tensor, since for bfloat16 it needs a slow import."""
    with path.open("rb") as file:
        if file.read(23) == b"version https://git-lfs":
            raise ValueError("it is a Git LFS pointer; run `git lfs pull`")
        safetensors.safe_open(path, "numpy", backend="pread")
        file.seek(0)
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        start = file.tell()
    for kind, version in (header.pop("__metadata__", None) or {}).items():
        if kind in VERSIONS:
            check_version(kind, version)

    def stored(entry: Mapping[str, Any]) -> StoredTensor:
        offset, shape, dtype = start + entry["data_offsets"][0], tuple(entry["shape"]), entry["dtype"]
        return StoredTensor(
            path, shape, _FLOATS.get(dtype), lambda: _read_tensor(path, offset, shape, _FLOATS[dtype])
        )

    return {name: stored(entry) for name, entry in header.items()}


def open_weights(path: Path) -> dict[str, StoredTensor]:
    """The tensors of a safetensors file or a PyTorch checkpoint."""

    def held(tensor: Var) -> StoredTensor:
        dtype = tensor.dtype if tensor.is_floating_point() else None
        return StoredTensor(path, tuple(tensor.shape), dtype, lambda: tensor)

    with loading(path):
        if path.suffix == ".safetensors":
            return _open_safetensors(path)
        return {name: held(tensor) for name, tensor in tg.load(path, "cpu", mmap=True).items()}


def check_fit(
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


def fill(folder: Path, stored: Mapping[str, StoredTensor], targets: Mapping[str, Var]) -> None:
    """Copies each stored tensor into the target of its name, holding only one at a time."""
    check_fit(folder, stored, {name: tuple(target.shape) for name, target in targets.items()})
    with tg.no_grad():
        for name, tensor in stored.items():
            targets[name].copy_(tensor.read())
