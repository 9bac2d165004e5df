"""Pooling regions of interest into grids of bins.

`rois` has a row (picture, x1, y1, x2, y2) for each region. All but `roi_pool` are linear, and treat the two axes
apart: a region's bins are `down @ crop @ across.T`, where each row of those matrices holds one bin's weights. That needs
no temporary beyond the region's own pixels, however many samples it takes.
"""

import functools
import math
from collections.abc import Callable, Iterator, Sequence

import tapegrad as tg
from tapegrad import Tensor
from tapegrad.nn.functional import max_pool2d

from ._boxes import widened

_REGIONS_AT_ONCE = 256

# (the regions' starts, their ends, the number of bins, of pixels) -> weights of shape (region, bin, pixel)
_Weights = Callable[[Tensor, Tensor, int, int], Tensor]


def _scaled(
    name: str, shape: Sequence[int], rois: Tensor, scale: float, *bins: int
) -> tuple[list[int], Tensor]:
    """Checks the arguments, and gives each region's picture, and its corners in pixels."""
    if len(shape) != 4 or rois.dim() != 2 or rois.shape[1] != 5:
        raise RuntimeError(
            f"{name}: needs an input of shape (N, C, H, W) and rois of shape (K, 5), "
            f"not {tuple(shape)} and {tuple(rois.shape)}"
        )
    if min(*bins, *shape[2:]) < 1:
        raise RuntimeError(f"{name}: cannot pool a picture of size {tuple(shape[2:])} into {bins} bins")
    if name.startswith("ps_") and shape[1] % math.prod(bins):
        raise RuntimeError(
            f"{name}: the {shape[1]} input channels must be a multiple of {bins[0]} x {bins[1]} bins"
        )
    rois = widened(rois.detach())
    corners = rois[:, 1:] * scale
    is_sound = corners.isfinite().all(1) & (rois[:, 0] >= 0) & (rois[:, 0] < shape[0])
    if not is_sound.all():
        raise RuntimeError(
            f"{name}: a region needs a picture's number below {shape[0]} and finite corners, "
            f"not {rois[~is_sound][0].tolist()}"
        )
    return rois[:, 0].long().tolist(), corners


def _floating(name: str, input: Tensor) -> Tensor:
    if not input.is_floating_point():
        raise RuntimeError(f"{name}: needs a floating input, not {input.dtype}")
    return widened(input)


def _sampled(ratio: int, least: float, start: Tensor, end: Tensor, bins: int, pixels: int) -> Tensor:
    """A bin is the mean of `ratio` interpolated samples, or of one for each pixel that it spans."""
    start, length = start[:, None, None], ((end - start).clamp(min=least) / bins)[:, None, None]
    count = tg.full_like(length, ratio) if ratio > 0 else length.ceil().clamp(min=1)
    bin_starts = start + tg.arange(bins, device=start.device)[:, None] * length
    # Samples more than a pixel outside the picture are zero, so those of a huge region are mostly skipped.
    skipped = 0 if ratio > 0 else (-2 - bin_starts).div(length.clamp(min=1) / count).floor().clamp(min=0)
    numbers = skipped + tg.arange(
        ratio if ratio > 0 else int(min(count.max().item(), 2 * pixels + 8)), device=start.device
    )
    places = bin_starts + (numbers + 0.5) * length / count
    counts = (numbers < count) & (places >= -1) & (places <= pixels) & ((length > 0) | (ratio > 0))
    places = places.clamp(0, pixels - 1)
    before, share = places.long(), counts / count
    fraction = places - before
    weights = places.new_zeros(len(start), bins, pixels)
    weights.scatter_add_(2, before, (1 - fraction) * share)
    return weights.scatter_add_(2, (before + 1).clamp(max=pixels - 1), fraction * share)


def _whole_pixels(start: Tensor, end: Tensor, bins: int, limit: int, extra: int) -> tuple[Tensor, Tensor]:
    """Each bin's first pixel and the one after its last, of shape (region, bin). Corners round away from zero."""
    start, end = ((x.double().abs() + 0.5).floor().copysign(x).to(x.dtype)[:, None] for x in (start, end))
    edges = tg.arange(bins + 1, device=start.device) * ((end - start + extra).clamp(min=1) / bins)
    first, last = edges[:, :-1].floor() + start, edges[:, 1:].ceil() + start
    return first.clamp(0, limit).long(), last.clamp(0, limit).long()


def _averaged(start: Tensor, end: Tensor, bins: int, pixels: int) -> Tensor:
    """A bin is the mean of whole pixels. As in torchvision, none reaches the picture's last."""
    first, last = (edge[:, :, None] for edge in _whole_pixels(start, end, bins, pixels - 1, extra=0))
    places = tg.arange(pixels, device=start.device)
    return ((places >= first) & (places < last)) / (last - first).clamp(min=1).to(start.dtype)


def _trimmed(weights: Tensor) -> Iterator[tuple[slice, Tensor]]:
    """For each region, the range of pixels that have weights, and those weights."""
    is_used = (weights != 0).any(1)
    firsts = is_used.byte().argmax(1)
    lasts = (is_used * tg.arange(1, is_used.shape[1] + 1, device=weights.device)).amax(1)
    for one, first, last in zip(weights.unbind(0), firsts.tolist(), lasts.tolist(), strict=True):
        yield slice(first, last), one[:, first:last]


class _LinearPooling:
    """One call's regions, for an input of this shape.

    A position-sensitive op, whose name starts with "ps_", has channels (C, bin's row, bin's column), and each bin
    reads only its own.
    """

    def __init__(
        self,
        name: str,
        shape: Sequence[int],
        rois: Tensor,
        scale: float,
        bins: tuple[int, int],
        weights: _Weights,
        shift: float = 0,
    ) -> None:
        self._name, self._shape, self._bins, self._weights = name, shape, bins, weights
        self._pictures, corners = _scaled(name, shape, rois, scale, *bins)
        self._corners = corners - shift
        self._is_sensitive = name.startswith("ps_")
        self._channels = shape[1] // math.prod(bins) if self._is_sensitive else shape[1]

    def _regions(self, dtype: tg.dtype) -> Iterator[tuple[tuple[int, slice, slice], Tensor, Tensor]]:
        """Each one's subscript of the input with its channels last, and its weights down and across."""
        for start in range(0, len(self._pictures), _REGIONS_AT_ONCE):
            some = slice(start, start + _REGIONS_AT_ONCE)
            x1, y1, x2, y2 = self._corners[some].unbind(1)
            downs = _trimmed(self._weights(y1, y2, self._bins[0], self._shape[2]).to(dtype))
            acrosses = _trimmed(self._weights(x1, x2, self._bins[1], self._shape[3]).to(dtype))
            for picture, (rows, down), (columns, across) in zip(
                self._pictures[some], downs, acrosses, strict=True
            ):
                yield (picture, rows, columns), down, across

    def _pooled(self, x: Tensor) -> Tensor:
        pixels = x.permute(0, 2, 3, 1).contiguous()
        out = x.new_empty(len(self._pictures), self._channels, *self._bins)
        for place, (subscript, down, across) in enumerate(self._regions(x.dtype)):
            crop = pixels[subscript]
            if self._is_sensitive:
                crop = crop.unflatten(2, (self._channels, *self._bins))
                out[place] = (crop * down.T[:, None, None, :, None] * across.T[:, None, None]).sum((0, 1))
            else:
                rows = (down @ crop.flatten(1)).unflatten(1, crop.shape[1:])
                out[place] = (across @ rows).permute(2, 0, 1)
        return out

    def forward(self, input: Tensor) -> Tensor:
        x = _floating(self._name, input)
        out = self._pooled(x)
        if not out.sum().isfinite():
            # A weight of zero has spread an infinity or a NaN over its region. It belongs in the bins that read it.
            out = self._pooled(x.nan_to_num(0.0, 0.0, 0.0))
            for value, is_there in (
                (math.inf, x.isposinf()),
                (-math.inf, x.isneginf()),
                (math.nan, x.isnan()),
            ):
                out = tg.where(self._pooled(is_there.to(x.dtype)) > 0, out + value, out)
        return out.to(input.dtype)

    def backward(self, grad: Tensor) -> Tensor:
        seeds = widened(grad)
        count, channels, height, width = self._shape
        pixels = seeds.new_zeros(count, height, width, channels)
        for seed, (subscript, down, across) in zip(seeds.unbind(0), self._regions(seeds.dtype), strict=True):
            crop = pixels[subscript]
            if self._is_sensitive:
                crop += (seed * down.T[:, None, None, :, None] * across.T[:, None, None]).flatten(2)
            else:
                crop += (down.T @ (across.T @ seed.permute(1, 2, 0)).flatten(1)).view(crop.shape)
        return pixels.permute(0, 3, 1, 2).to(grad.dtype)


def _aligned(
    name: str,
    shape: Sequence[int],
    rois: Tensor,
    scale: float,
    bins: tuple[int, int],
    ratio: int,
    aligned: bool,
) -> _LinearPooling:
    """Without `aligned`, pixels have their centres at whole numbers, and a region spans at least one."""
    weights = functools.partial(_sampled, ratio, -math.inf if aligned else 1)
    return _LinearPooling(name, shape, rois, scale, bins, weights, shift=0.5 if aligned else 0)


def _with_channels(out: Tensor) -> tuple[Tensor, Tensor]:
    """A position-sensitive result, and the input channel of each of its elements."""
    channels = tg.arange(math.prod(out.shape[1:]), dtype=tg.int32, device=out.device)
    return out, channels.view(out.shape[1:]).expand(out.shape)


def roi_align(
    input: Tensor,
    rois: Tensor,
    spatial_scale: float,
    pooled_height: int,
    pooled_width: int,
    sampling_ratio: int,
    aligned: bool,
) -> Tensor:
    bins = pooled_height, pooled_width
    return _aligned("roi_align", input.shape, rois, spatial_scale, bins, sampling_ratio, aligned).forward(
        input
    )


def roi_align_backward(
    grad: Tensor,
    rois: Tensor,
    spatial_scale: float,
    pooled_height: int,
    pooled_width: int,
    batch_size: int,
    channels: int,
    height: int,
    width: int,
    sampling_ratio: int,
    aligned: bool,
) -> Tensor:
    shape, bins = (batch_size, channels, height, width), (pooled_height, pooled_width)
    return _aligned("roi_align", shape, rois, spatial_scale, bins, sampling_ratio, aligned).backward(grad)


def ps_roi_align(
    input: Tensor,
    rois: Tensor,
    spatial_scale: float,
    pooled_height: int,
    pooled_width: int,
    sampling_ratio: int,
) -> tuple[Tensor, Tensor]:
    bins = pooled_height, pooled_width
    pooling = _aligned("ps_roi_align", input.shape, rois, spatial_scale, bins, sampling_ratio, True)
    return _with_channels(pooling.forward(input))


def ps_roi_align_backward(
    grad: Tensor,
    rois: Tensor,
    channel_mapping: Tensor,
    spatial_scale: float,
    pooled_height: int,
    pooled_width: int,
    sampling_ratio: int,
    batch_size: int,
    channels: int,
    height: int,
    width: int,
) -> Tensor:
    shape, bins = (batch_size, channels, height, width), (pooled_height, pooled_width)
    return _aligned("ps_roi_align", shape, rois, spatial_scale, bins, sampling_ratio, True).backward(grad)


def ps_roi_pool(
    input: Tensor, rois: Tensor, spatial_scale: float, pooled_height: int, pooled_width: int
) -> tuple[Tensor, Tensor]:
    bins = pooled_height, pooled_width
    pooling = _LinearPooling("ps_roi_pool", input.shape, rois, spatial_scale, bins, _averaged)
    return _with_channels(pooling.forward(input))


def ps_roi_pool_backward(
    grad: Tensor,
    rois: Tensor,
    channel_mapping: Tensor,
    spatial_scale: float,
    pooled_height: int,
    pooled_width: int,
    batch_size: int,
    channels: int,
    height: int,
    width: int,
) -> Tensor:
    shape, bins = (batch_size, channels, height, width), (pooled_height, pooled_width)
    return _LinearPooling("ps_roi_pool", shape, rois, spatial_scale, bins, _averaged).backward(grad)


def _windows(start: Tensor, end: Tensor, bins: int, pixels: int) -> Iterator[tuple[Tensor, Tensor]]:
    """For each region, its bins' pixels, of shape (bin, the longest's length), and which bins have none.

    A shorter bin repeats its last pixel.
    """
    first, last = _whole_pixels(start, end, bins, pixels, extra=1)
    steps = tg.arange(pixels, device=start.device)
    for one, end_of_one, longest in zip(first, last, (last - first).amax(1).tolist(), strict=True):
        places = tg.minimum(one[:, None] + steps[: max(longest, 1)], end_of_one[:, None] - 1)
        yield places.clamp(min=0), end_of_one <= one


def roi_pool(
    input: Tensor, rois: Tensor, spatial_scale: float, pooled_height: int, pooled_width: int
) -> tuple[Tensor, Tensor]:
    """Each bin's largest value, and its place in the picture. An empty bin has 0 and -1."""
    pictures, corners = _scaled("roi_pool", input.shape, rois, spatial_scale, pooled_height, pooled_width)
    pixels = _floating("roi_pool", input).flatten(2).transpose(1, 2).contiguous()
    _, channels, height, width = input.shape
    out = input.new_empty(len(rois), channels, pooled_height, pooled_width)
    argmax = tg.empty_like(out, dtype=tg.int32)
    x1, y1, x2, y2 = corners.unbind(1)
    regions = zip(
        pictures, _windows(y1, y2, pooled_height, height), _windows(x1, x2, pooled_width, width), strict=True
    )
    for place, (picture, (rows, no_rows), (columns, no_columns)) in enumerate(regions):
        # With its bins made equal in size, the region is an ordinary max pool's input.
        places = rows.view(-1, 1) * width + columns.view(-1)
        crop = pixels[picture][places].permute(2, 0, 1)[None]
        largest, found = max_pool2d(crop, (rows.shape[1], columns.shape[1]), return_indices=True)
        is_empty = no_rows[:, None] | no_columns
        out[place] = largest[0].masked_fill(is_empty, 0)
        argmax[place] = places.take(found[0]).masked_fill(is_empty, -1)
    return out, argmax


def roi_pool_backward(
    grad: Tensor,
    rois: Tensor,
    argmax: Tensor,
    spatial_scale: float,
    pooled_height: int,
    pooled_width: int,
    batch_size: int,
    channels: int,
    height: int,
    width: int,
) -> Tensor:
    pixels = widened(grad).new_zeros(batch_size, channels, 1 + height * width)  # empty bins go to the first
    for picture, seed, places in zip(rois[:, 0].long().tolist(), grad, argmax, strict=True):
        pixels[picture].scatter_add_(1, places.flatten(1).long() + 1, widened(seed.flatten(1)))
    return pixels[:, :, 1:].unflatten(2, (height, width)).to(grad.dtype)
