"""The safetensors container: 8 bytes of length, a JSON header, and each entry's elements in row-major order.

The safetensors package can neither stream to or from a file object nor read into memory of ours, so going
through it would hold every checkpoint twice.
"""

import json
import math
import sys
from collections.abc import Iterator, Mapping
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._C import Var, dtype
from .._types import DTYPES
from ._checks import MAX_HEADER_BYTES, LoadError, corrupt, integers, typed
from ._dtypes import CODES, NAMES, item_size
from ._files import CHUNK_BYTES, Source

METADATA = "__metadata__"
_LENGTH_BYTES = 8
_ALIGNMENT = 64

assert sys.byteorder == "little"


class Entry(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int, ...]
    start: int
    end: int

    def read(self, source: Source) -> Var:
        count = self.end - self.start
        return source.block(self.start, count, math.gcd(count, 8), repr(self.name))


def in_file_order(arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """The format allows no gaps, so the entries with the roundest sizes go first, which aligns them all."""
    return dict(sorted(arrays.items(), key=lambda item: -math.gcd(item[1].nbytes, _ALIGNMENT)))


def header(arrays: Mapping[str, NDArray[Any]], metadata: Mapping[str, str]) -> bytes:
    fields: dict[str, Any] = {METADATA: metadata}
    end = 0
    for name, array in arrays.items():
        start, end = end, end + array.nbytes
        fields[name] = {"dtype": CODES[array.dtype.name], "shape": array.shape, "data_offsets": (start, end)}
    text = json.dumps(fields, separators=(",", ":")).encode()
    text += b" " * (-(_LENGTH_BYTES + len(text)) % _ALIGNMENT)
    if len(text) > MAX_HEADER_BYTES:
        raise ValueError(
            f"save: the plain values and names take {len(text)} bytes, and the limit is {MAX_HEADER_BYTES}; "
            "store long lists as tensors or arrays, and long text as bytes"
        )
    return len(text).to_bytes(_LENGTH_BYTES, "little") + text


def chunks(array: NDArray[Any]) -> Iterator[bytes]:
    """Copies, so that another thread cannot change one between its checksum and its write."""
    flat = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    return (flat[start : start + CHUNK_BYTES].tobytes() for start in range(0, flat.size, CHUNK_BYTES))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) != len(pairs):
        raise corrupt("its header has a name twice")
    return fields


def _entry(name: str, fields: Any, origin: int) -> Entry:
    if not isinstance(fields, dict) or not fields.keys() >= {"dtype", "shape", "data_offsets"}:
        raise corrupt(f"{name!r} lacks its dtype, shape or data_offsets")
    code = typed(fields["dtype"], str, f"the dtype of {name!r}")
    if code not in NAMES:
        raise LoadError(f"{name!r} has the dtype {code!r}, which tapegrad cannot read")
    shape = integers(fields["shape"], f"the shape of {name!r}")
    start, end = integers(fields["data_offsets"], f"the place of {name!r}")
    if end - start != math.prod(shape) * item_size(NAMES[code]):
        raise corrupt(f"{name!r} is {code} of shape {shape}, but has {end - start} bytes")
    return Entry(name, NAMES[code], shape, origin + start, origin + end)


def _read_fields(source: Source) -> tuple[dict[str, Any], dict[str, Any], int]:
    """The description of each entry, the metadata, and where the data starts."""
    length = int.from_bytes(source.read(_LENGTH_BYTES, "its header"), "little")
    if length > MAX_HEADER_BYTES:
        raise corrupt(f"its header claims {length} bytes, and the limit is {MAX_HEADER_BYTES}")
    text = source.read(length, "its header")
    try:
        fields = json.loads(text.decode(), object_pairs_hook=_without_repeats)
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise corrupt(f"its header is not JSON ({error})") from None
    metadata = typed(typed(fields, dict, "its header").pop(METADATA, None) or {}, dict, "its metadata")
    return fields, metadata, _LENGTH_BYTES + length


def read_header(source: Source) -> tuple[list[Entry], dict[str, Any], int]:
    """The entries in the file's order, the metadata, and where the data ends."""
    fields, metadata, end = _read_fields(source)
    entries = [_entry(name, description, end) for name, description in fields.items()]
    entries.sort(key=lambda entry: (entry.start, entry.end))
    for entry in entries:
        if entry.start != end:
            raise corrupt(
                f"{entry.name!r} starts at byte {entry.start}, not at {end} where the data before it ends"
            )
        end = entry.end
    source.require(end, "its data")
    return entries, metadata, end


def _only_text(metadata: dict[str, Any]) -> dict[str, str]:
    return {key: typed(value, str, f"its metadata {key!r}") for key, value in metadata.items()}


def safetensors_metadata(file: IO[bytes]) -> dict[str, str]:
    """The metadata of the safetensors file that starts at this position, whatever has happened to its tensors."""
    return _only_text(_read_fields(Source(file))[1])


def safetensors_index(file: IO[bytes]) -> dict[str, tuple[dtype, tuple[int, ...], int]]:
    """Each tensor's dtype, shape and first byte, in the safetensors file that runs from this position to the end.

    It checks the header against the file's size, and reads no tensor.
    """
    source = Source(file)
    entries, _, end = read_header(source)
    if end != source.size:
        raise corrupt(f"its data ends at byte {end}, but it has {source.size}")
    return {entry.name: (DTYPES[entry.dtype], entry.shape, entry.start) for entry in entries}
