"""Arrays as views of blocks of memory. Those that overlap share a block, which is stored once."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from .._C import Var
from ._checks import corrupt
from ._dtypes import CODES

_NUMPY_1_MAX_RANK = 32
_LARGEST_EXPANSION = 1 << 26  # bytes of an expanded array that are written out, for other programs to read


class Place(NamedTuple):
    """Where an array lies in its block, in bytes."""

    offset: int
    strides: tuple[int, ...]


class Block(NamedTuple):
    values: NDArray[Any]  # in a dtype that safetensors has
    order: list[int] | None  # their dimensions as they lie in memory, outermost first, unless row-major
    owner: int | None  # the array that has these very values, if one does
    places: dict[int, Place]


def reach(shape: Sequence[int], strides: Sequence[int]) -> tuple[int, int]:
    """How far the lowest and the highest element lie from the first."""
    steps = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
    return sum(step for step in steps if step < 0), sum(step for step in steps if step > 0)


def _address(array: NDArray[Any]) -> int:
    return int(array.ctypes.data)


def _span(array: NDArray[Any]) -> tuple[int, int]:
    lowest, highest = reach(array.shape, array.strides)
    return _address(array) + lowest, _address(array) + highest + array.itemsize


def _unexpanded(array: NDArray[Any]) -> NDArray[Any]:
    return array[(..., *(slice(None) if stride else slice(1) for stride in array.strides))]


def _sharing(arrays: Mapping[int, NDArray[Any]]) -> list[list[int]]:
    """Splits arrays whose spans overlap into those that share elements, as the columns of a matrix do not."""
    spans = [_span(array) for array in arrays.values()]
    start, end = min(span[0] for span in spans), max(span[1] for span in spans)
    if (
        len(arrays) == 1
        or any(array.flags.forc and array.nbytes == end - start for array in arrays.values())
        or max(array.ndim for array in arrays.values()) >= _NUMPY_1_MAX_RANK
    ):
        return [list(arrays)]
    unit = math.gcd(*(n for a in arrays.values() for n in (_address(a) - start, a.itemsize, *a.strides)))
    # For each unit of memory, the number from 1 of the last array that covers it.
    marks = np.zeros((end - start) // unit, np.min_scalar_type(len(arrays)))
    leaders = list(range(len(arrays) + 1))  # each number leads to a later one of its group, or is the last

    def leader(number: int) -> int:
        while leaders[number] != number:
            leaders[number] = number = leaders[leaders[number]]
        return number

    for number, array in enumerate(map(_unexpanded, arrays.values()), 1):
        strides = [stride // unit * marks.itemsize for stride in (*array.strides, unit)]
        shape = (*array.shape, array.itemsize // unit)
        covered = as_strided(marks[(_address(array) - start) // unit :], shape, strides)
        for earlier in np.unique(covered[covered > 0]).tolist():
            leaders[leader(earlier)] = number
        covered[...] = number
    groups = defaultdict(list)
    for number, index in enumerate(arrays, 1):
        groups[leader(number)].append(index)
    return list(groups.values())


def _near(arrays: Sequence[NDArray[Any]]) -> Iterator[list[int]]:
    """The groups whose spans overlap."""
    spans = sorted((*_span(array), index) for index, array in enumerate(arrays) if array.nbytes)
    group: list[int] = []
    group_end = 0
    for start, end, index in spans:
        if group and start >= group_end:
            yield sorted(group)
            group = []
        group.append(index)
        group_end = max(group_end, end)
    if group:
        yield sorted(group)


def _storable(array: NDArray[Any]) -> NDArray[Any]:
    """A view in which complex128 is pairs of float64, and whatever else safetensors lacks is bytes."""
    if array.dtype.isnative and array.dtype.name in CODES:
        return array
    if not array.nbytes:
        return np.empty(0, np.uint8)
    if array.ndim >= _NUMPY_1_MAX_RANK:
        array = array.reshape(-1)
    return array[..., None].view(np.float64 if array.dtype == np.complex128 else np.uint8)


def _memory_order(array: NDArray[Any]) -> list[int]:
    return sorted(range(array.ndim), key=lambda dim: -array.strides[dim])


def _row_major(array: NDArray[Any]) -> tuple[int, ...]:
    strides = [array.itemsize]
    for size in reversed(array.shape):
        strides.append(strides[-1] * max(size, 1))
    return tuple(strides[-2::-1])


def _block(members: dict[int, NDArray[Any]]) -> Block:
    first_index, first = next(iter(members.items()))
    packed = dict.fromkeys(members, Place(0, _row_major(first)))
    if not first.nbytes or (len(members) == 1 and first.flags.c_contiguous):
        return Block(_storable(first), None, first_index, packed)
    spans = {index: _span(array) for index, array in members.items()}
    start, end = min(span[0] for span in spans.values()), max(span[1] for span in spans.values())
    alignment = min(8, max(array.dtype.alignment for array in members.values()))
    origin = start - start % alignment  # what was aligned stays so
    places = {index: Place(_address(array) - origin, array.strides) for index, array in members.items()}

    for index in sorted(members, key=lambda index: not members[index].flags.c_contiguous):
        array = members[index]
        covers = spans[index] == (origin, end) and array.nbytes % alignment == 0
        if covers and array.flags.c_contiguous:
            return Block(_storable(array), None, index, places)
        is_dense = covers and array.transpose(_memory_order(array)).flags.c_contiguous
        if is_dense and array.ndim < _NUMPY_1_MAX_RANK:
            return Block(_storable(array), _memory_order(_storable(array)), index, places)

    are_alike = len({(places[index], array.shape, array.dtype) for index, array in members.items()}) == 1
    if (
        are_alike
        and first.nbytes <= max(end - start, _LARGEST_EXPANSION)
        and _unexpanded(first).nbytes <= end - start
    ):
        # Without the gaps, which nobody sees. What was expanded is again a view of its first copy.
        strides = tuple(new if old else 0 for old, new in zip(first.strides, _row_major(first), strict=True))
        return Block(_storable(first), None, first_index, dict.fromkeys(members, Place(0, strides)))

    memory = np.zeros(end - origin + (origin - end) % 8, np.uint8)
    for index, whole in members.items():
        array = _unexpanded(whole)
        np.ndarray(array.shape, array.dtype, memory, *places[index])[...] = array
    return Block(memory, None, None, places)


def blocks_of(arrays: Sequence[NDArray[Any]]) -> list[Block]:
    """In the order of the arrays, so that a file does not depend on addresses."""
    groups = [[index] for index, array in enumerate(arrays) if not array.nbytes]
    groups += (
        group for near in _near(arrays) for group in _sharing({index: arrays[index] for index in near})
    )
    return [_block({index: arrays[index] for index in group}) for group in sorted(groups)]


def strided(vector: Var, offset: int, shape: Sequence[int], strides: Sequence[int]) -> Var:
    """The view of a vector that has this first element, and these sizes and strides in elements."""
    if 0 in shape:
        return vector.new_empty(shape)
    lowest, highest = reach(shape, strides)
    if offset + lowest < 0 or offset + highest >= len(vector):
        raise corrupt(
            f"a tensor of shape {shape} and strides {strides} lies outside its {len(vector)} elements"
        )
    view = vector[offset + lowest : offset + highest + 1]
    # Each `unfold` splits one dimension off the front of the last, which keeps the reach of those to come.
    moving = [dim for dim, size in enumerate(shape) if size > 1 and strides[dim] != 0]
    for dim in moving:
        step = abs(strides[dim])
        view = view.unfold(-1, view.shape[-1] - (shape[dim] - 1) * step, step)
    view = view[(*(slice(None, None, -1 if strides[dim] < 0 else 1) for dim in moving), 0)]
    view = view.view([size if dim in moving else 1 for dim, size in enumerate(shape)])
    return view.expand(shape).detach()
