"""safetensors and PyTorch's checkpoints: of dense tensors, of sparse ones and of whole modules, and zipped for `hub`."""

import contextlib
import functools
import io
import json
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import tapegrad as tg
from tapegrad import hub, nn, serialization
from tapegrad._serialization._checks import LoadError
from tapegrad._serialization._writer import CHECKSUMS_KEY, STRUCTURE_KEY

from . import trees
from .target import STORED, Target

MEMBERS = b"members:"
LAYERS = (nn.Sequential, nn.Linear, nn.Conv1d, nn.BatchNorm1d, nn.LSTM, nn.ParameterList, nn.ModuleDict)


def _unzipped(file: bytes) -> bytes:
    """A zip's members end to end. Damage to the zip itself seldom gets past its checksums."""
    with zipfile.ZipFile(io.BytesIO(file)) as archive:
        names = [name for name in archive.namelist() if "/data" in name]
        return b"".join(MEMBERS + name.encode() + b"=" + archive.read(name) for name in names)


def _zipped(data: bytes) -> io.BytesIO:
    """The file that an input stands for."""
    if not data.startswith(MEMBERS):
        return io.BytesIO(data)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for member in data.split(MEMBERS)[1:]:
            name, _, contents = member.partition(b"=")
            archive.writestr(zipfile.ZipInfo(name.decode("latin-1")), contents)
    file.seek(0)
    return file


def _read_tensors(value: object) -> None:
    """A view or an index that reaches outside its memory shows only when it is read."""
    pending, seen = [value], set()
    for item in pending:
        if isinstance(item, tg.Var):
            if item.numel() < 1 << 20 and all(size < 1 << 20 for size in item.shape):
                item.detach().to_dense().clone()
        elif isinstance(item, dict | list | tuple | nn.Module) and id(item) not in seen:
            seen.add(id(item))
            parts = vars(item) if isinstance(item, nn.Module) else item
            pending += parts.values() if isinstance(parts, dict) else parts


def _reader(load: Callable[[io.BytesIO], object]) -> Callable[[bytes], None]:
    return lambda data: _read_tensors(load(_zipped(data)))


def _for_pytorch(value: object) -> list[bytes]:
    zipped, older = io.BytesIO(), io.BytesIO()
    serialization.save_for_pytorch(value, zipped)
    serialization.save_for_pytorch(value, older, is_zip=False)
    return [_unzipped(zipped.getvalue()), older.getvalue()]


def _stored() -> list[bytes]:
    files = [path.read_bytes() for path in STORED.iterdir() if path.suffix in (".pt", ".safetensors")]
    return [*files, _unzipped((STORED / "pytorch-zip.pt").read_bytes())]


def _sparse() -> list[bytes]:
    dense = tg.tensor([[0.0, 1, 2], [3, 0, 0]])
    forms = (dense.to_sparse(), dense.to_sparse(1), dense.to_sparse_csr(), dense.to_sparse_csc())
    return [file for tensor in forms for file in _for_pytorch(tensor)]


def _modules() -> list[bytes]:
    layers = (nn.Conv1d(1, 1, 1), nn.BatchNorm1d(1), nn.LSTM(1, 1), nn.ParameterList([tg.ones(1)]))
    return [file for layer in layers for file in _for_pytorch(nn.Sequential(layer))]


def _read_header(data: bytes) -> None:
    """A file of `save` from its parts. The structure says how its tensors nest, and gets the right checksum."""
    tree = trees.parsed(data)
    structure, header = json.dumps(tree.get("structure")), tree.get("header")
    with contextlib.suppress(LookupError, TypeError):
        notes = header["__metadata__"]
        notes[STRUCTURE_KEY] = structure
        notes[CHECKSUMS_KEY] = f"{zlib.crc32(structure.encode()):08x}" + notes[CHECKSUMS_KEY][8:]
    text, elements = json.dumps(header).encode(), bytes.fromhex(tree.get("elements", ""))
    _read_tensors(tg.load(io.BytesIO(len(text).to_bytes(8, "little") + text + elements)))


def _headers() -> Iterator[bytes]:
    for file in map(Path.read_bytes, STORED.glob("*.safetensors")):
        end = 8 + int.from_bytes(file[:8], "little")
        header = json.loads(file[8:end])
        structure = json.loads(header["__metadata__"].pop(STRUCTURE_KEY))
        yield json.dumps({"header": header, "structure": structure, "elements": file[end:].hex()}).encode()


def _read_download(data: bytes) -> None:
    """It is in the cache already, so nothing is fetched."""
    Path("download.zip").write_bytes(data)
    _read_tensors(hub.load_state_dict_from_url("download.zip", "."))


def _downloads() -> Iterator[bytes]:
    for name, method in (("net.pth", zipfile.ZIP_STORED), ("weights/net.pth", zipfile.ZIP_DEFLATED)):
        with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
            archive.writestr(name, _for_pytorch(tg.ones(2))[1])
        yield file.getvalue()


_target = functools.partial(Target, refusals=(LoadError,), code="tapegrad/(_serialization|sparse)/")
TARGETS = {
    "load": _target(_reader(tg.load), seeds=_stored),
    "headers": _target(_read_header, seeds=_headers, tree_keys="header|structure", longest=50_000),
    "sparse": _target(_reader(tg.load), seeds=_sparse),
    "modules": _target(
        _reader(functools.partial(serialization.load_objects, allowed=LAYERS)), seeds=_modules
    ),
    "download": _target(_read_download, seeds=_downloads, code="tapegrad/(hub|_serialization)|zipfile"),
}
