"""Pooling regions of interest into grids of bins.

`rois` has a row (picture, x1, y1, x2, y2) for each region. All but `roi_pool` are linear, and treat the two axes
apart: a region has a matrix `down` and a matrix `across`, and each row of those holds one bin's weights. That needs
no temporary beyond the region's own pixels, however many samples it takes.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import tapegrad as tg
from tapegrad import Tensor
from tapegrad.nn.functional import max_pool2d

from ._boxes import widened

_REGIONS_AT_ONCE = 256
_ENTRIES_AT_ONCE = 1 << 21  # of a sparse matrix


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


class _Regions:
    """One call's regions, for an input of this shape. Without a `sampling_ratio`, bins are of whole pixels.

    Without `aligned`, pixels have their centres at whole numbers, and a region spans at least one.
    """

    def __init__(
        self,
        name: str,
        shape: Sequence[int],
        rois: Tensor,
        spatial_scale: float,
        pooled_height: int,
        pooled_width: int,
        sampling_ratio: int | None = None,
        aligned: bool = True,
    ) -> None:
        self.shape, self.bins = shape, (pooled_height, pooled_width)
        self._ratio, self._is_aligned = sampling_ratio, aligned
        if len(shape) != 4 or rois.dim() != 2 or rois.shape[1] != 5:
            raise RuntimeError(
                f"{name}: needs an input of shape (N, C, H, W) and rois of shape (K, 5), "
                f"not {tuple(shape)} and {tuple(rois.shape)}"
            )
        if min(*self.bins, *shape[2:]) < 1:
            raise RuntimeError(
                f"{name}: cannot pool a picture of size {tuple(shape[2:])} into {self.bins} bins"
            )
        rois = widened(rois.detach())
        self.pictures, self.corners = rois[:, 0].long(), rois[:, 1:] * spatial_scale
        is_sound = self.corners.isfinite().all(1) & (rois[:, 0] >= 0) & (rois[:, 0] < shape[0])
        if not is_sound.all():
            raise RuntimeError(
                f"{name}: a region needs a picture's number below {shape[0]} and finite corners, "
                f"not {rois[~is_sound][0].tolist()}"
            )

    def _along(self, start: Tensor, end: Tensor, bins: int, pixels: int) -> Tensor:
        if self._ratio is None:
            return _averaged(start, end, bins, pixels)
        shift, least = (0.5, -math.inf) if self._is_aligned else (0, 1)
        return _sampled(self._ratio, least, start - shift, end - shift, bins, pixels)

    def weights(self, at_once: int, dtype: tg.dtype) -> Iterator[tuple[slice, Tensor, Tensor]]:
        """Some regions at a time, and their weights down and across, of shape (region, bin, pixel)."""
        for start in range(0, len(self.pictures), at_once):
            some = slice(start, start + at_once)
            x1, y1, x2, y2 = self.corners[some].unbind(1)
            down = self._along(y1, y2, self.bins[0], self.shape[2])
            yield some, down.to(dtype), self._along(x1, x2, self.bins[1], self.shape[3]).to(dtype)


def _trimmed(weights: Tensor) -> Iterator[tuple[slice, Tensor]]:
    """For each region, the range of pixels that have weights, and those weights."""
    is_used = (weights != 0).any(1)
    firsts = is_used.byte().argmax(1)
    lasts = (is_used * tg.arange(1, is_used.shape[1] + 1, device=weights.device)).amax(1)
    for one, first, last in zip(weights.unbind(0), firsts.tolist(), lasts.tolist(), strict=True):
        yield slice(first, last), one[:, first:last]


def _crops(regions: _Regions, pixels: Tensor) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Each region's view of `pixels`, which has its channels last, and its weights down and across."""
    for some, downs, acrosses in regions.weights(_REGIONS_AT_ONCE, pixels.dtype):
        for picture, (rows, down), (columns, across) in zip(
            regions.pictures[some].tolist(), _trimmed(downs), _trimmed(acrosses), strict=True
        ):
            yield pixels[picture, rows, columns], down, across


def _pooled(regions: _Regions, x: Tensor) -> Tensor:
    """A region's bins are `down @ crop @ across.T`."""
    out = x.new_empty(len(regions.pictures), x.shape[1], *regions.bins)
    for place, (crop, down, across) in enumerate(_crops(regions, x.permute(0, 2, 3, 1).contiguous())):
        out[place] = (across @ (down @ crop.flatten(1)).unflatten(1, crop.shape[1:])).permute(2, 0, 1)
    return out


def roi_align(input: Tensor, **settings: Any) -> Tensor:
    regions, x = _Regions("roi_align", input.shape, **settings), _floating("roi_align", input)
    out = _pooled(regions, x)
    if not out.sum().isfinite():
        # A weight of zero has spread an infinity or a NaN over its region. It belongs in the bins that read it.
        out = _pooled(regions, x.nan_to_num(0.0, 0.0, 0.0))
        for value, is_there in ((math.inf, x.isposinf()), (-math.inf, x.isneginf()), (math.nan, x.isnan())):
            out = tg.where(_pooled(regions, is_there.to(x.dtype)) > 0, out + value, out)
    return out.to(input.dtype)


def roi_align_backward(
    grad: Tensor, batch_size: int, channels: int, height: int, width: int, **settings: Any
) -> Tensor:
    regions, seeds = _Regions("roi_align", (batch_size, channels, height, width), **settings), widened(grad)
    pixels = seeds.new_zeros(batch_size, height, width, channels)
    for seed, (crop, down, across) in zip(seeds.unbind(0), _crops(regions, pixels), strict=True):
        crop.add_((down.T @ (across.T @ seed.permute(1, 2, 0)).flatten(1)).view(crop.shape))
    return pixels.permute(0, 3, 1, 2).to(grad.dtype)


def _sparse_matrices(regions: _Regions, dtype: tg.dtype) -> Iterator[tuple[slice, Tensor]]:
    """Some regions at a time, and a position-sensitive op's matrix for them.

    Its input has channels (C, bin's row, bin's column), and each bin reads only its own C, which are too few for
    dense products. So a row stands for (region, bin), and a column for (picture, bin, pixel).
    """
    (bins_down, bins_across), (height, width) = regions.bins, regions.shape[2:]
    bins = bins_down * bins_across
    at_once = max(_ENTRIES_AT_ONCE // ((height + 2 * bins_down) * (width + 2 * bins_across)), 1)
    for some, down, across in regions.weights(at_once, dtype):
        # Each weight down, at (region, i, y), pairs with each of its region's weights across, at (j, x).
        region, i, y = down.nonzero(as_tuple=True)
        owner, j, x = across.nonzero(as_tuple=True)
        counts = owner.bincount(minlength=len(down))
        partners = counts[region]
        left = tg.repeat_interleave(partners)
        right = (
            tg.arange(len(left), device=left.device) + (counts.cumsum(0)[region] - partners.cumsum(0))[left]
        )
        first_column = (regions.pictures[some][region] * bins_down + i) * bins_across * height + y
        places = tg.stack([(region * bins_down + i) * bins_across, first_column * width]).index_select(
            1, left
        )
        places += tg.stack([j, j * height * width + x]).index_select(1, right)
        values = down[region, i, y][left].mul_(across[owner, j, x][right])
        shape = len(down) * bins, regions.shape[0] * bins * height * width
        yield some, tg.sparse_coo_tensor(places, values, shape)


def ps_roi(name: str, input: Tensor, **settings: Any) -> tuple[Tensor, Tensor]:
    """`ps_roi_align` or `ps_roi_pool`, and the input channel of each element."""
    regions, x = _Regions(name, input.shape, **settings), _floating(name, input)
    count, channels, height, width = x.shape
    own, left_over = divmod(channels, bins := math.prod(regions.bins))
    if left_over:
        raise RuntimeError(f"{name}: the {channels} input channels must be a multiple of the {bins} bins")
    table = x.reshape(count, own, bins * height * width).mT.contiguous().flatten(0, 1)
    out = input.new_empty(len(regions.pictures), own, *regions.bins)
    for some, matrix in _sparse_matrices(regions, x.dtype):
        out[some] = (matrix @ table).unflatten(0, (-1, *regions.bins)).permute(0, 3, 1, 2)
    return out, tg.arange(channels, dtype=tg.int32, device=out.device).view(out.shape[1:]).expand(out.shape)


def ps_roi_backward(
    name: str,
    grad: Tensor,
    channel_mapping: Tensor,
    batch_size: int,
    channels: int,
    height: int,
    width: int,
    **settings: Any,
) -> Tensor:
    regions = _Regions(name, (batch_size, channels, height, width), **settings)
    seeds, length = widened(grad).flatten(2).mT, math.prod(regions.bins) * height * width
    table = seeds.new_zeros(batch_size * length, seeds.shape[2])
    for some, matrix in _sparse_matrices(regions, seeds.dtype):
        table += matrix.t() @ seeds[some].flatten(0, 1)
    return table.view(batch_size, length, seeds.shape[2]).mT.reshape(regions.shape).to(grad.dtype)


def _windows(start: Tensor, end: Tensor, bins: int, pixels: int) -> Iterator[tuple[Tensor, Tensor]]:
    """For each region, its bins' pixels, of shape (bin, the longest's length), and which bins have none.

    A shorter bin repeats its last pixel.
    """
    first, last = _whole_pixels(start, end, bins, pixels, extra=1)
    steps = tg.arange(pixels, device=start.device)
    for one, end_of_one, longest in zip(first, last, (last - first).amax(1).tolist(), strict=True):
        places = tg.minimum(one[:, None] + steps[: max(longest, 1)], end_of_one[:, None] - 1)
        yield places.clamp(min=0), end_of_one <= one


def roi_pool(input: Tensor, **settings: Any) -> tuple[Tensor, Tensor]:
    """Each bin's largest value, and its place in the picture. An empty bin has 0 and -1."""
    regions = _Regions("roi_pool", input.shape, **settings)
    pixels = _floating("roi_pool", input).flatten(2).transpose(1, 2).contiguous()
    _, channels, height, width = input.shape
    out = input.new_empty(len(regions.pictures), channels, *regions.bins)
    argmax = tg.empty_like(out, dtype=tg.int32)
    x1, y1, x2, y2 = regions.corners.unbind(1)
    windows = _windows(y1, y2, regions.bins[0], height), _windows(x1, x2, regions.bins[1], width)
    for place, (picture, (rows, no_rows), (columns, no_columns)) in enumerate(
        zip(regions.pictures.tolist(), *windows, strict=True)
    ):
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
    batch_size: int,
    channels: int,
    height: int,
    width: int,
    **bins: object,
) -> Tensor:
    pixels = widened(grad).new_zeros(batch_size, channels, 1 + height * width)  # empty bins go to the first
    for picture, seed, places in zip(rois[:, 0].long().tolist(), grad, argmax, strict=True):
        pixels[picture].scatter_add_(1, places.flatten(1).long() + 1, widened(seed.flatten(1)))
    return pixels[:, :, 1:].unflatten(2, (height, width)).to(grad.dtype)
