"""Deformable convolution: each tap of the kernel reads the input at its own learned offset.

The result is a sum over the taps. Going one at a time, forwards and backwards, keeps the temporaries to a few times
the input's size, whatever the kernel's.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import tapegrad as tg
from tapegrad import Tensor
from tapegrad.nn.functional import embedding, pad

from ._boxes import widened


class _Convolution:
    """One call. With G groups of offsets, an input of shape (N, C, H, W) is held as a table of rows of C / G."""

    def __init__(
        self,
        input: Tensor,
        weight: Tensor,
        offset: Tensor,
        mask: Tensor,
        bias: Tensor,
        stride_h: int,
        stride_w: int,
        pad_h: int,
        pad_w: int,
        dilation_h: int,
        dilation_w: int,
        groups: int,
        offset_groups: int,
        use_mask: bool,
    ) -> None:
        stride, padding, dilation = (stride_h, stride_w), (pad_h, pad_w), (dilation_h, dilation_w)
        if input.dim() != 4 or weight.dim() != 4 or not input.is_floating_point():
            raise RuntimeError(
                "deform_conv2d: needs a floating input and a weight of rank 4, "
                f"not {input.dtype} {tuple(input.shape)} and {tuple(weight.shape)}"
            )
        if min(*weight.shape[2:], *stride, *dilation) < 1 or min(padding) < 0:
            raise RuntimeError(
                f"deform_conv2d: cannot use a kernel of {tuple(weight.shape[2:])} with {stride=}, {padding=}, {dilation=}"
            )
        count, channels, *size = input.shape
        if (
            min(groups, offset_groups) < 1
            or channels != weight.shape[1] * groups
            or len(weight) % groups
            or channels % offset_groups
        ):
            raise RuntimeError(
                f"deform_conv2d: an input of {channels} channels does not fit a weight of shape {tuple(weight.shape)} "
                f"in {groups} groups, with {offset_groups} groups of offsets"
            )
        kernel, taps = weight.shape[2:], weight.shape[2] * weight.shape[3]
        out = [
            (size[i] + 2 * padding[i] - dilation[i] * (kernel[i] - 1) - 1) // stride[i] + 1 for i in (0, 1)
        ]
        if min(out) < 1:
            raise RuntimeError(f"deform_conv2d: an input of size {tuple(size)} is too small for the kernel")
        for name, given, shape in (
            ("offset", offset, (count, 2 * offset_groups * taps, *out)),
            ("mask", mask if use_mask else None, (count, offset_groups * taps, *out)),
            ("bias", bias, (len(weight),)),
        ):
            if given is not None and given.shape != shape:
                raise RuntimeError(
                    f"deform_conv2d: {name}.shape is {tuple(given.shape)}, and must be {shape}"
                )

        self._groups, self._size = groups, size
        self.out_shape = count, *out, len(weight)
        # A border of zeros stands for everything outside.
        self._pixels = (
            pad(widened(input), (1, 1, 1, 1)).unflatten(1, (offset_groups, -1)).permute(0, 1, 3, 4, 2)
        )
        self.table = self._pixels.flatten(0, 3).contiguous()
        dtype, device = self.table.dtype, input.device
        self._firsts = tg.arange(count * offset_groups, device=device).view(count, 1, 1, offset_groups, 1, 1)
        self._firsts *= (size[0] + 2) * (size[1] + 2)
        self._weights = weight.to(dtype).flatten(2).permute(2, 0, 1).contiguous()  # (tap, out, in)
        # (tap, y or x, N, out's H, out's W, G), and the same without y or x
        self._offsets = offset.to(dtype).unflatten(1, (offset_groups, taps, 2)).permute(2, 3, 0, 4, 5, 1)
        self._masks = (
            mask.to(dtype).unflatten(1, (offset_groups, taps)).permute(2, 0, 3, 4, 1) if use_mask else None
        )
        rows, columns = (tg.arange(out[i], device=device) * stride[i] - padding[i] for i in (0, 1))
        self._origins = [
            (rows[:, None, None] + i * dilation[0], columns[:, None] + j * dilation[1])
            for i, j in itertools.product(range(kernel[0]), range(kernel[1]))
        ]

    def taps(self) -> Iterator[tuple[tuple[Tensor, Tensor], list[Tensor]]]:
        """The arguments of `term` for each tap, but for the table."""
        for tap, origin in enumerate(self._origins):
            yield (
                origin,
                [
                    self._weights[tap],
                    self._offsets[tap],
                    *([] if self._masks is None else [self._masks[tap]]),
                ],
            )

    def term(
        self,
        origin: tuple[Tensor, Tensor],
        table: Tensor,
        weight: Tensor,
        offset: Tensor,
        mask: Tensor | None = None,
    ) -> Tensor:
        """One tap's part of the result, with the channels last."""
        neighbours, shares = [], []
        for start, shift, size in zip(origin, offset, self._size, strict=True):
            place = start + shift
            before = place.detach().floor()
            neighbours.append(
                tg.stack([before + 1, before + 2], -1).nan_to_num(0.0).clamp(0, size + 1).long()
            )
            shares.append(tg.stack([1 - (place - before), place - before], -1))
        # Both are (N, out's H, out's W, G, above or below, left or right).
        rows = self._firsts + neighbours[0][..., None] * (self._size[1] + 2) + neighbours[1][..., None, :]
        share = (shares[0] if mask is None else shares[0] * mask[..., None])[..., None] * shares[1][
            ..., None, :
        ]
        sampled = share.view(-1, 1, 4) @ embedding(rows.view(-1, 4), table)
        grouped = sampled.view(-1, self._groups, weight.shape[1]).transpose(0, 1)
        return (grouped @ weight.unflatten(0, (self._groups, -1)).mT).transpose(0, 1).reshape(self.out_shape)

    def as_input(self, table: Tensor) -> Tensor:
        return table.view(self._pixels.shape)[:, :, 1:-1, 1:-1].permute(0, 1, 4, 2, 3).flatten(1, 2)


def deform_conv2d(input: Tensor, bias: Tensor, **others: Any) -> Tensor:
    call = _Convolution(input, bias=bias, **others)
    out = bias.to(call.table.dtype).expand(call.out_shape).clone()
    for origin, operands in call.taps():
        out += call.term(origin, call.table, *operands)
    return out.permute(0, 3, 1, 2).to(input.dtype).contiguous()


def deform_conv2d_backward(
    grad: Tensor, input: Tensor, weight: Tensor, offset: Tensor, mask: Tensor, bias: Tensor, **settings: Any
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """The gradients of the five tensors."""
    call = _Convolution(input, weight, offset, mask, bias, **settings)
    seed = grad.to(call.table.dtype).permute(0, 2, 3, 1).contiguous()
    table, by_tap = tg.zeros_like(call.table), []
    for origin, operands in call.taps():
        leaves = [x.detach().requires_grad_() for x in (call.table, *operands)]
        with tg.enable_grad():
            to_table, *others = tg.autograd.grad(call.term(origin, *leaves), leaves, seed)
        table += to_table
        by_tap.append(others)
    weights, offsets, *masks = map(tg.stack, zip(*by_tap, strict=True))
    return (
        call.as_input(table).to(input.dtype),
        weights.permute(1, 2, 0).reshape(weight.shape).to(weight.dtype),
        offsets.permute(2, 5, 0, 1, 3, 4).reshape(offset.shape).to(offset.dtype),
        masks[0].permute(1, 4, 0, 2, 3).reshape(mask.shape).to(mask.dtype) if masks else tg.zeros_like(mask),
        seed.sum((0, 1, 2)).to(bias.dtype),
    )
