"""Reads tapegrad's format, and safetensors files from elsewhere."""

import json
import zlib
from typing import Any

import numpy as np

from .._C import Generator, Var, empty
from .._types import DTYPES
from ..nn import Parameter
from ._checks import MAX_DEPTH, LoadError, corrupt, integers, paired, typed
from ._dtypes import elements, item_size, without_objects
from ._files import Source, new_bytes
from ._layout import reach, strided
from ._placing import Place
from ._safetensors import Entry, read_header
from ._values import KINDS, dtype_of_text, sparse_tensor, with_attributes
from ._writer import CHECKSUMS_KEY, STRUCTURE_KEY, VERSION, VERSION_KEY, checksum_seed


def _reordered(block: Var, entry: Entry, order: Any) -> Var:
    """Row-major elements, moved so that their dimensions lie in this order."""
    result = new_bytes(len(block))
    words = DTYPES[f"int{8 * item_size(entry.dtype)}"]
    values = block.view(words).view(entry.shape).permute(integers(order, "an order of dimensions"))
    result.view(words).view(values.shape).copy_(values)
    return result


class _Builder:
    """Makes the value of each row from those before it."""

    def __init__(self, blocks: dict[str, Var], devices: dict[str, Any], place: Place) -> None:
        self._blocks, self._devices, self._place = blocks, devices, place
        self._placed_blocks: dict[str, Var] = {}
        self._rows: list[tuple[Any, ...]] = []
        self._values: list[Any] = []
        self._depths: list[int] = []
        self._copyable_bytes = sum(map(len, blocks.values()))

    def value(self, part: Any) -> Any:
        return self._values[self._number(part)] if isinstance(part, list | dict) else part

    def _number(self, part: Any) -> int:
        (number,) = integers(part, "a reference")
        if number >= len(self._values):
            raise corrupt(f"row {len(self._values)} of its structure refers to row {number}")
        return number

    def add(self, kind: str, *parts: Any) -> None:
        depths = [self._depths[self._number(part)] + 1 for part in parts if isinstance(part, list | dict)]
        if max(depths, default=0) > MAX_DEPTH:
            raise LoadError(f"it is nested more than {MAX_DEPTH} deep, which is the limit")
        if kind in ("generator", "cuda generator"):
            value: Any = self._generator(kind, *parts)
        elif kind in ("var", "parameter"):
            value = self._variable(kind, *map(self.value, parts))
        elif kind == "sparse tensor":
            name, requires_grad, attributes, *fields = map(self.value, parts)
            value = sparse_tensor(name, fields).requires_grad_(typed(requires_grad, bool, "requires_grad"))
            with_attributes(value, typed(attributes, dict, "a state").items())
        elif depths and not (kind in KINDS and KINDS[kind].nests):
            raise corrupt(f"a {kind!r} holds other values")
        elif kind in ("tensor", "array", "long bytes", "long bytearray"):
            value = self._view(kind, *parts)
        elif kind == "meta tensor":
            value = empty(integers(parts[1:], "a shape"), dtype=DTYPES[parts[0]], device="meta")
        elif kind in KINDS:
            value = KINDS[kind].build(*(map(self.value, parts) if depths else parts))
        else:
            raise corrupt(f"{kind!r} is not a kind of value")
        self._rows.append((kind, *parts))
        self._values.append(value)
        self._depths.append(max(depths, default=0))

    def _generator(self, kind: str, reference: Any) -> Generator:
        """Its state is read on the host, and one of the CPU stays there, wherever the tensors go."""
        state = self._view(*self._rows[self._number(reference)], is_placed=False)
        device = "cpu" if kind == "generator" else self._place(state, "cuda:0").device
        return Generator(device).set_state(state)

    def _placed(self, name: str) -> Var:
        if name not in self._placed_blocks:
            saved = typed(self._devices.get(name, "cpu"), str, "a device")
            self._placed_blocks[name] = self._place(self._blocks[name], saved)
        return self._placed_blocks[name]

    def _variable(self, kind: str, data: Any, requires_grad: Any, *attributes: Any) -> Any:
        data, requires_grad = typed(data, Var, "a tensor"), typed(requires_grad, bool, "requires_grad")
        var = (
            Parameter(data, requires_grad)
            if kind == "parameter"
            else data.detach().requires_grad_(requires_grad)
        )
        return with_attributes(var, paired(attributes))

    def _view(
        self, kind: str, dtype: str, name: str, offset: int, *sizes: int, is_placed: bool = True
    ) -> Any:
        if name not in self._blocks:
            raise corrupt(f"it lacks the tensor {name!r}")
        block, rank = self._blocks[name], len(sizes) // 2
        shape = integers(sizes[:rank], f"the shape of {name!r}")
        strides = integers(sizes[rank:], f"the strides of {name!r}", signed=True)
        (offset,) = integers([offset], f"the offset of {name!r}")
        if kind == "tensor":
            size = DTYPES[dtype].itemsize
            if (block.data_ptr() + offset) % min(size, DTYPES[dtype].to_real().itemsize):
                raise corrupt(f"a view of {name!r} is not aligned")
            block = self._placed(name) if is_placed else block
            # Complex numbers need only be aligned as their parts are, so the vector may start a little late.
            start = offset % size
            vector = block[start : start + (len(block) - start) // size * size]
            vector = vector.view(DTYPES[dtype]) if len(vector) else vector.new_empty(0, dtype=DTYPES[dtype])
            return strided(vector, offset // size, shape, tuple(stride // size for stride in strides))
        if kind != "array":
            self._copyable_bytes -= shape[0]
            if self._copyable_bytes < 0:
                raise corrupt(f"the bytes of {name!r} are used twice")
            return (bytes if kind == "long bytes" else bytearray)(
                block.numpy()[offset : offset + shape[0]].data
            )
        array_dtype = without_objects(dtype_of_text(dtype))
        if 0 in shape or not array_dtype.itemsize:
            return np.ndarray(shape, array_dtype)
        lowest, highest = reach(shape, strides)
        if offset + lowest < 0 or offset + highest + array_dtype.itemsize > len(block):
            raise corrupt(f"an array of shape {shape} and strides {strides} lies outside {name!r}")
        return np.ndarray(shape, array_dtype, block.numpy(), offset, strides)


def _read_structured(source: Source, place: Place, entries: list[Entry], metadata: dict[str, Any]) -> Any:
    version = metadata.get(VERSION_KEY)
    if version not in ("1", str(VERSION)):
        if not (isinstance(version, str) and version.isdecimal() and int(version) > VERSION):
            raise corrupt(f"its format version is {version!r}")
        raise LoadError(
            f"it has format version {version}, which is newer than this tapegrad's {VERSION}; upgrade tapegrad"
        )
    text = typed(metadata.get(STRUCTURE_KEY), str, "its structure")
    sums = [int(word, 16) for word in typed(metadata.get(CHECKSUMS_KEY), str, "its checksums").split()]
    if len(sums) != len(entries) + 1:
        raise corrupt(f"it has {len(entries)} tensors, but was saved with {len(sums) - 1}")
    if zlib.crc32(text.encode()) != sums[0]:
        raise corrupt("its structure does not match its checksum")
    structure = json.loads(text)
    checksums = dict(zip(sorted(entry.name for entry in entries), sums[1:], strict=True))
    blocks = {}
    for entry in entries:
        block = entry.read(source)
        seed = checksum_seed(entry.dtype, entry.shape)
        if not source.is_mapped and zlib.crc32(block.numpy().data, seed) != checksums[entry.name]:
            raise corrupt(f"the tensor {entry.name!r} does not match its checksum")
        order = structure["orders"].get(entry.name)
        blocks[entry.name] = block if order is None else _reordered(block, entry, order)
    builder = _Builder(blocks, typed(structure.get("devices", {}), dict, "its devices"), place)
    for row in structure["rows"]:
        builder.add(*row)
    return builder.value(structure["root"])


def read(source: Source, place: Place, *, is_whole_file: bool) -> Any:
    """Leaves the source just after the value, where a stream may hold another."""
    entries, metadata, end = read_header(source)
    if is_whole_file and end != source.size:
        raise corrupt(f"it has {source.size} bytes, but its data ends at byte {end}")
    if metadata.keys() & {VERSION_KEY, STRUCTURE_KEY, CHECKSUMS_KEY}:
        value = _read_structured(source, place, entries, metadata)
    else:
        value = {
            e.name: place(elements(e.read(source), e.dtype), "cpu").view(e.shape).detach() for e in entries
        }
    source.seek(end)
    return value
