"""`save` and `load`."""

import codecs
import io
import os
import pickle
from collections.abc import Sequence
from typing import IO, TYPE_CHECKING, Any, Literal

from .._C import device
from . import _reader
from ._atomic import write_atomically
from ._checks import LoadError, TruncatedError, Unpickling, corrupt
from ._files import Source
from ._placing import Location, Place, PlacingError, placer
from ._writer import Contents

if TYPE_CHECKING:
    from ._pytorch_writer import Checkpoint

__all__ = ["load", "load_objects", "save", "save_for_pytorch"]

_File = str | bytes | os.PathLike[str] | IO[bytes]

_PICKLE_STARTS = (b"\x80\2", b"\x80\3", b"\x80\4", b"\x80\5")
# How the files that are often mistaken for checkpoints start.
_OTHER_FILES: dict[bytes | tuple[bytes, ...], str] = {
    b"version https://git-lfs": "a Git LFS pointer; run `git lfs pull`",
    b"\x93NUMPY": "a NumPy array; use numpy.load",
    b"\x1f\x8b": "compressed with gzip; pass gzip.open(path)",
    b"GGUF": "a GGUF model",
    b"\x89HDF": "an HDF5 file",
    (b"<!", b"<?", b"<html", b"<HTML"): "an HTML or XML page, perhaps from a download that failed",
    _PICKLE_STARTS: "a plain pickle, which could run code; use pickle.load if you trust it",
    b"././@PaxHeader": "a tar, as from before PyTorch 0.2; open it in PyTorch, and save it again",
}


def _check_file(op: str, f: object, method: str) -> None:
    if isinstance(f, io.TextIOBase):
        raise TypeError(f"{op}: the file is open as text; open it with mode '{method[0]}b'")
    if not hasattr(f, method):
        raise TypeError(f"{op}: expected a path or a binary file, not {type(f).__name__}")


def save(
    obj: object,
    f: _File,
    pickle_module: Any = None,
    pickle_protocol: int = 2,
    _use_new_zipfile_serialization: bool = True,
) -> None:
    """Writes nested tensors, NumPy arrays and plain values as one safetensors file, to a path or a binary file.

    A path holds the old file or the new one at every moment. Memory that is shared stays shared, and devices are
    recorded.
    Nothing is pickled, so PyTorch's other arguments change nothing.

    Save a model's `state_dict()`, and not the model. To go on training later, save the optimizer's too.

    >>> model = nn.Linear(2, 1)
    >>> tapegrad.save({"model": model.state_dict(), "epoch": 3}, "checkpoint.safetensors")
    >>> tapegrad.load("checkpoint.safetensors")["epoch"]
    3
    """
    _write(Contents(obj), f)


def save_for_pytorch(
    obj: object, f: _File, pickle_module: Any = None, pickle_protocol: int = 2, *, is_zip: bool = True
) -> None:
    """Writes what `torch.save` would: any value that can be pickled, whole modules included, under PyTorch's names.

    A path holds the old file or the new one at every moment. As in PyTorch, a view is stored with all of its base.
    Without `is_zip` the format is the one before PyTorch 1.6.
    """
    from ._pytorch_writer import Checkpoint

    _write(Checkpoint(obj, pickle_module or pickle, pickle_protocol, is_zip=is_zip), f)


def _write(contents: "Contents | Checkpoint", f: _File) -> None:
    if not isinstance(f, str | bytes | os.PathLike):
        _check_file("save", f, "write")
        return contents.write_stream(f)
    path = os.fsdecode(f)
    # A pipe or a device cannot be replaced, and `open` has the right error for a folder.
    if (os.path.exists(path) and not os.path.isfile(path)) or not os.path.basename(path):
        with open(path, "wb") as stream:
            return contents.write_stream(stream)
    with write_atomically(path, follows_link=True) as file:
        return contents.write_new_file(file)


def _read_any(source: Source, place: Place, rules: Unpickling, is_whole_file: bool) -> Any:
    start = source.read(min(source.size, 32))
    source.seek(0)
    if not start:
        raise TruncatedError("it is empty")
    # A safetensors file starts with 8 bytes of length, which end in zeros, and then its JSON.
    if start[4:9] == b"\0\0\0\0{" or start[8:10] == b'{"' or len(start) < 9:
        return _reader.read(source, place, is_whole_file=is_whole_file)
    from . import _pytorch

    if start.startswith(_pytorch.ZIP_START):
        return _pytorch.read_zip(source, place, rules)
    if start.startswith(b"\x80") and _pytorch.LEGACY_MAGIC in start:
        return _pytorch.read_legacy(source, place, rules)
    for signature, description in _OTHER_FILES.items():
        if start.startswith(signature):
            raise LoadError(f"it is not a checkpoint but {description}")
    if start[4:8] == b"\0\0\0\0":
        return _reader.read(source, place, is_whole_file=is_whole_file)
    raise LoadError(
        f"it is corrupt, or not a safetensors file or a PyTorch checkpoint: it starts with {start[:16]!r}"
    )


def _read(file: Any, name: str, place: Place, rules: Unpickling, *, is_whole_file: bool, maps: bool) -> Any:
    source = Source(file, maps=maps)
    try:
        try:
            with device("cpu"):
                return _read_any(source, place, rules, is_whole_file)
        except (LoadError, PlacingError, OSError, MemoryError):
            raise
        except Exception as error:  # whatever a damaged field made a parser or a constructor raise
            if rules.allowed == "all" and isinstance(error, ImportError | AttributeError):
                raise  # the program lacks one of the file's classes
            advice = "; if Python 2 saved it, pass encoding='latin1'" * isinstance(error, UnicodeDecodeError)
            raise corrupt(f"{type(error).__name__}: {error}{advice}") from error
    except PlacingError as error:
        raise error.__cause__ or error from None
    except LoadError as error:
        error.args = (f"load: cannot read {name}: {error}",)
        raise


def load(
    f: _File,
    map_location: Location = None,
    pickle_module: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    encoding: str = "utf-8",
) -> Any:
    """Reads what `save` wrote, any other safetensors file as a dict, or a PyTorch checkpoint.

    It never runs code from the file, so `weights_only` and `pickle_module` change nothing. A tensor that was saved
    from a GPU goes to this process's GPU, or to the CPU if there is none. `map_location` chooses otherwise: it is a
    device, a dict from saved devices to others, or a function of a tensor's memory and its saved device's name.
    With `mmap`, elements are read when they are first used, and their checksums are not checked; writes do not
    reach the file. `encoding` is that of the strings in a checkpoint from Python 2.

    To restore a model, build it with the same code, and give its `load_state_dict` what this returns.

    >>> trained, fresh = nn.Linear(2, 1), nn.Linear(2, 1)
    >>> tapegrad.save(trained.state_dict(), "model.safetensors")
    >>> fresh.load_state_dict(tapegrad.load("model.safetensors"))
    <All keys matched successfully>
    >>> tapegrad.equal(fresh.weight, trained.weight)
    True
    """
    return _load(f, placer(map_location), Unpickling(encoding), mmap)


def load_objects(
    f: _File,
    map_location: Location = None,
    *,
    allowed: Sequence[Any] | Literal["all"],
    mmap: bool | None = None,
    encoding: str = "utf-8",
) -> Any:
    """`load`, for a PyTorch checkpoint that also holds objects. Their code runs, so the file must be trusted.

    `allowed` lists the classes and functions that it may use, each alone or paired with its dotted name. With "all"
    it may import and call anything, and needs `tapegrad.compat.install()` to find PyTorch's names. This is `torch.load`
    under `tapegrad run`.
    """
    return _load(f, placer(map_location), Unpickling(encoding, allowed), mmap)


def _load(f: _File, place: Place, rules: Unpickling, mmap: bool | None) -> Any:
    if rules.encoding != "bytes":
        codecs.lookup(rules.encoding)
    if isinstance(f, bytes) and (b"\0" in f or not f):
        raise TypeError("load: expected a path or a binary file; wrap a file's bytes in io.BytesIO")
    if isinstance(f, str | bytes | os.PathLike):
        with open(f, "rb") as file:
            maps = bool(mmap) and file.seekable()
            return _read(file, os.fsdecode(f), place, rules, is_whole_file=True, maps=maps)
    _check_file("load", f, "read")
    if mmap:
        raise ValueError("load: mmap needs a path, not an open file")
    name = getattr(f, "name", None)
    name = name if isinstance(name, str) and name else "the file"
    return _read(f, name, place, rules, is_whole_file=False, maps=False)
