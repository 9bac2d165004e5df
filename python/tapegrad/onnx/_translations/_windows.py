"""Convolutions, pooling and resampling."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from .._values import INT64, Value, cast, integers, literal, permute, reshape, widened, zeros
from ._table import Call, translates

_Taps = list[list[tuple[int, float]]]  # for each output position, its sources and their weights


class _Axis(NamedTuple):
    """As in csrc/kernels/sliding.h."""

    input: int
    kernel: int
    output: int
    stride: int
    padding: int
    dilation: int
    is_adaptive: int

    @property
    def overhang(self) -> int:
        """How far the last window reaches past the input's end."""
        covered = (self.output - 1) * self.stride + (self.kernel - 1) * self.dilation + 1
        return covered - self.padding - self.input

    @property
    def end_padding(self) -> int:
        return max(self.padding, self.overhang)

    def window(self, i: int, counts_padding: bool) -> tuple[range, int]:
        """The inputs of an average, and what it divides by."""
        if self.is_adaptive:
            inside = range(i * self.input // self.output, -(-(i + 1) * self.input // self.output))
            return inside, len(inside)
        start = i * self.stride - self.padding
        end = min(start + self.kernel, self.input + self.padding)
        inside = range(max(start, 0), min(end, self.input))
        return inside, end - start if counts_padding else len(inside)


def _axes(call: Call) -> list[_Axis]:
    numbers, count = call.fields["axes"], len(_Axis._fields)
    return [_Axis(*numbers[i : i + count]) for i in range(0, len(numbers), count)]


def _geometry(axes: list[_Axis], end: str) -> dict[str, Any]:
    return {
        "strides": [axis.stride for axis in axes],
        "dilations": [axis.dilation for axis in axes] if any(axis.dilation > 1 for axis in axes) else None,
        "pads": [axis.padding for axis in axes] + [getattr(axis, end) for axis in axes],
    }


@translates("convolve")
def _convolve(call: Call) -> Value:
    x, weight, _, bias = call.inputs
    return Value(
        "Conv", x, weight, bias, group=call.fields["groups"], **_geometry(_axes(call), "end_padding")
    )


@translates("convolve_transposed")
def _convolve_transposed(call: Call) -> Value:
    _, weight, y, bias = call.inputs
    axes = _axes(call)
    geometry = _geometry(axes, "end_padding")
    geometry["output_padding"] = [a.end_padding - a.overhang for a in axes]
    return Value("ConvTranspose", y, weight, bias, group=call.fields["groups"], **geometry)


@translates("correlate")
def _correlate(call: Call) -> Value:
    """The weight's gradient is a convolution of x with y, in which the batch takes the place of the channels."""
    x, _, y, _ = call.inputs
    axes, groups, dtype = _axes(call), call.fields["groups"], call.outputs[0].dtype
    (batch, channels, *plane), spatial = x.sizes, range(2, 2 + len(axes))
    # (batch, groups, members, ...) -> (members, groups batch, ...)
    images = permute(
        reshape(x, [batch, groups, channels // groups, *plane]), [2, 1, 0, *(d + 1 for d in spatial)]
    )
    images = reshape(images, [channels // groups, groups * batch, *plane])
    geometry = _geometry(axes, "end_padding")
    geometry |= {"strides": geometry["dilations"], "dilations": geometry["strides"]}
    sums = Value(
        "Conv", cast(images, dtype), cast(permute(y, [1, 0, *spatial]), dtype), group=groups, **geometry
    )
    cut = Value("Slice", sums, *map(integers, ([0] * len(axes), call.shape[2:], spatial)))
    return permute(cut, [1, 0, *spatial])


def _pool(op: str, call: Call, axes: list[_Axis], part: int | None = None, **attributes: Any) -> Value:
    x = call.inputs[0]
    is_batch = len(x.sizes) == len(axes) + 2
    result = Value(
        op,
        x if is_batch else reshape(x, [-1, 1, *x.sizes[-len(axes) :]]),
        kernel_shape=[axis.kernel for axis in axes],
        ceil_mode=int(any(axis.overhang > axis.padding for axis in axes)),
        **_geometry(axes, "padding"),
        **attributes,
    )
    result = result if part is None else result.part(part, INT64)
    return result if is_batch else reshape(result, call.shape)


def _as_plain_windows(axes: list[_Axis]) -> list[_Axis] | None:
    """Adaptive windows are plain ones if they all have one size."""
    if not axes[0].is_adaptive:
        return axes
    if any(a.input % a.output for a in axes):
        return None
    return [_Axis(a.input, a.input // a.output, a.output, a.input // a.output, 0, 1, 0) for a in axes]


@translates("max_pool")
def _max_pool(call: Call) -> list[Value] | None:
    axes = _axes(call)
    if all(axis.is_adaptive and axis.output == 1 for axis in axes):
        return [
            Value("ReduceMax", call.inputs[0], axes=list(range(-len(axes), 0))),
            _best_places(call, len(axes)),
        ]
    if not (plain := _as_plain_windows(axes)):
        return None
    places = _pool("MaxPool", call, plain, 1, results=2)
    return [_pool("MaxPool", call, plain), Value("Mod", places, math.prod(axis.input for axis in axes))]


def _planes(x: Value, rank: int) -> Value:
    return reshape(x, [*x.sizes[:-rank], -1])


def _best_places(call: Call, rank: int) -> Value:
    return reshape(Value("ArgMax", _planes(call.inputs[0], rank), dtype=INT64, axis=-1), call.shape)


@translates("take_places", "add_at_places")
def _at_places(call: Call) -> Value:
    rank = call.fields["rank"]
    x, places = _planes(call.inputs[0], rank), cast(_planes(call.inputs[1], rank), INT64)
    if call.kind == "take_places":
        return reshape(Value("GatherElements", x, places, axis=-1), call.shape)
    x = cast(x, widened(x.dtype))
    empty = zeros((*call.shape[:-rank], math.prod(call.shape[-rank:])), x.dtype)
    return reshape(Value("ScatterElements", empty, places, x, axis=-1, reduction="add"), call.shape)


def _weighted_sums(x: Value, dim: int, taps: _Taps) -> Value:
    """`dim` counts from the end. Short lists are filled up with their first source, at a weight of zero."""
    most = max(1, *map(len, taps))
    filled = np.array([row + [(row[0][0] if row else 0, 0.0)] * (most - len(row)) for row in taps])
    terms = Value("Gather", cast(x, widened(x.dtype)), integers(filled[..., 0]), axis=dim)
    weights = literal(filled[..., 1].reshape(len(taps), most, *[1] * (-1 - dim)), terms.dtype)
    return Value("ReduceSum", terms * weights, axes=[dim], keepdims=0)


@translates("average_pool")
def _average_pool(call: Call) -> Value:
    axes = _axes(call)
    divisor, counts_padding, is_adjoint = (
        call.fields[name] for name in ("divisor", "counts_padding", "is_adjoint")
    )
    counts_padding = counts_padding and any(axis.padding for axis in axes)
    plain = _as_plain_windows(axes)
    # Runtimes disagree on how to count the padding of a window that hangs over it.
    if plain and not (
        divisor or is_adjoint or (counts_padding and any(a.overhang > a.padding for a in plain))
    ):
        return _pool("AveragePool", call, plain, count_include_pad=int(counts_padding))
    x: Value = call.inputs[0]
    for dim, axis in enumerate(axes, -len(axes)):
        taps: _Taps = [[] for _ in range(axis.input if is_adjoint else axis.output)]
        for i in range(axis.output):
            inside, count = axis.window(i, counts_padding)
            for j in inside:
                taps[j if is_adjoint else i].append((i if is_adjoint else j, 1 if divisor else 1 / count))
        x = _weighted_sums(x, dim, taps)
    return x / divisor if divisor else x


@translates("resample")
def _resample(call: Call) -> Value | None:
    if not call.inputs[0].dtype.is_floating_point:
        return None
    entries, ends = (
        list(zip(call.fields["sources"], call.fields["weights"], strict=True)),
        call.fields["ends"],
    )
    return _weighted_sums(
        call.inputs[0], call.fields["dim"], [entries[a:b] for a, b in itertools.pairwise(ends)]
    )
