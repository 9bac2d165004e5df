"""Convolutions, plain and transposed."""

import math
from collections.abc import Sequence
from typing import ClassVar

from ..._C import Var
from .. import functional
from ._factory import Device, DType, Sizes, blank_parameter, changed_settings, draw_uniform, for_axes
from .module import Module

__all__ = ["Conv1d", "Conv2d", "Conv3d", "ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d"]

_PLAIN = {1: functional.conv1d, 2: functional.conv2d, 3: functional.conv3d}
_TRANSPOSED = {1: functional.conv_transpose1d, 2: functional.conv_transpose2d, 3: functional.conv_transpose3d}
_PADDING_MODES = ("zeros", "reflect", "replicate", "circular")


class _ConvNd(Module):
    _rank: ClassVar[int]
    transposed: ClassVar[bool] = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: str | Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.kernel_size = for_axes(self._rank, kernel_size)
        self.stride = for_axes(self._rank, stride)
        self.padding = padding if isinstance(padding, str) else for_axes(self._rank, padding)
        self.dilation = for_axes(self._rank, dilation)
        self.output_padding = for_axes(self._rank, 0)
        self.groups = groups
        self.padding_mode = padding_mode
        self._check_settings()
        rows, columns = (in_channels, out_channels) if self.transposed else (out_channels, in_channels)
        self.weight = blank_parameter((rows, columns // groups, *self.kernel_size), device, dtype)
        self.register_parameter("bias", blank_parameter((out_channels,), device, dtype) if bias else None)
        self.reset_parameters()

    def _check_settings(self) -> None:
        name = type(self).__name__
        if self.groups < 1 or self.in_channels % self.groups or self.out_channels % self.groups:
            raise ValueError(
                f"{name}: in_channels={self.in_channels} and out_channels={self.out_channels} must be "
                f"divisible by groups={self.groups}"
            )
        if isinstance(self.padding, str) and (self.transposed or self.padding not in ("valid", "same")):
            names = "" if self.transposed else ", 'valid' or 'same'"
            raise ValueError(f"{name}: padding is numbers{names}, not {self.padding!r}")
        if self.padding == "same" and any(step != 1 for step in self.stride):
            raise ValueError(f"{name}: padding='same' needs a stride of 1, not {self.stride}")
        modes = _PADDING_MODES[:1] if self.transposed else _PADDING_MODES
        if self.padding_mode not in modes:
            raise ValueError(f"{name}: padding_mode must be one of {modes}, not {self.padding_mode!r}")

    def reset_parameters(self) -> None:
        """Draws the weight and the bias, uniform within 1 / sqrt(the size of one row of the weight)."""
        draw_uniform((self.weight, self.bias), math.prod(self.weight.shape[1:]))

    def extra_repr(self) -> str:
        parts = [
            f"{self.in_channels}, {self.out_channels}, kernel_size={self.kernel_size}, stride={self.stride}"
        ]
        zeros, ones = (0,) * self._rank, (1,) * self._rank
        parts += changed_settings(self, padding=zeros, dilation=ones, output_padding=zeros, groups=1)
        if self.bias is None:
            parts.append("bias=False")
        if self.padding_mode != "zeros":
            parts.append(f"padding_mode={self.padding_mode}")
        return ", ".join(parts)


class _PlainConv(_ConvNd):
    def _pad_widths(self) -> list[int]:
        """The padding as `functional.pad` takes it: before and after each axis, the last axis first."""
        if not isinstance(self.padding, str):
            totals = [2 * width for width in self.padding]
        else:
            gaps = zip(self.kernel_size, self.dilation, strict=True)
            totals = [(size - 1) * gap if self.padding == "same" else 0 for size, gap in gaps]
        return [width for total in reversed(totals) for width in (total // 2, total - total // 2)]

    def _conv_forward(self, input: Var, weight: Var, bias: Var | None) -> Var:
        padding = self.padding
        if self.padding_mode != "zeros":
            input, padding = functional.pad(input, self._pad_widths(), self.padding_mode), (0,)
        return _PLAIN[self._rank](input, weight, bias, self.stride, padding, self.dilation, self.groups)

    def forward(self, input: Var) -> Var:
        return self._conv_forward(input, self.weight, self.bias)


class _ConvTransposeNd(_ConvNd):
    transposed = True
    padding: tuple[int, ...]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
        padding_mode: str = "zeros",
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(
            in_channels,
            out_channels,
            kernel_size,
            stride,
            padding,
            dilation,
            groups,
            bias,
            padding_mode,
            device,
            dtype,
        )
        self.output_padding = for_axes(self._rank, output_padding)

    def _padding_to_reach(self, input: Var, output_size: Sequence[int]) -> tuple[int, ...]:
        name, rank = type(self).__name__, self._rank
        if len(output_size) not in (rank, input.ndim):
            raise ValueError(
                f"{name}: output_size needs {rank} or {input.ndim} numbers, not {tuple(output_size)}"
            )
        axes = zip(
            input.shape[-rank:], self.stride, self.padding, self.dilation, self.kernel_size, strict=True
        )
        least = [(size - 1) * step - 2 * pad + gap * (taps - 1) + 1 for size, step, pad, gap, taps in axes]
        extra = tuple(wanted - size for wanted, size in zip(output_size[-rank:], least, strict=True))
        if not all(0 <= more < step for more, step in zip(extra, self.stride, strict=True)):
            most = [size + step - 1 for size, step in zip(least, self.stride, strict=True)]
            raise ValueError(
                f"{name}: output_size must lie between {least} and {most}, but is {list(output_size)}"
            )
        return extra

    def forward(self, input: Var, output_size: Sequence[int] | None = None) -> Var:
        """`output_size` picks one of the sizes that the stride allows, in place of `output_padding`."""
        extra = self.output_padding if output_size is None else self._padding_to_reach(input, output_size)
        return _TRANSPOSED[self._rank](
            input, self.weight, self.bias, self.stride, self.padding, extra, self.groups, self.dilation
        )


class Conv1d(_PlainConv):
    """Slides learned filters along a sequence, such as a sound.

        out[b, o, i] = bias[o] + sum over c, u of weight[o, c, u] * input[b, c, i * stride + u * dilation - padding]

    The arguments, and the formula of the new length, are those of `Conv2d`.

    Shapes: ([batch,] in_channels, length) gives ([batch,] out_channels, new length). The channels come before the
    length, so transpose a (batch, length, features) first.

    >>> nn.Conv1d(2, 16, kernel_size=5)(tapegrad.ones(8, 2, 100)).shape
    tapegrad.Size([8, 16, 96])
    """

    _rank = 1


class Conv2d(_PlainConv):
    """Slides learned filters over an image. Each looks at a small window of all the channels, and makes one new channel.

        out[b, o, i, j] = bias[o] + sum over c, u, v of weight[o, c, u, v] * input[b, c, i + u, j + v]

    That is with the default settings. The filter is not flipped. Each size is one number, or (height, width).

    - `in_channels`: the input's channels, such as 3 for colour.
    - `out_channels`: the number of filters.
    - `kernel_size`: the size of the window.
    - `stride`: how far the window moves each time. 2 about halves the image.
    - `padding`: the pixels added on each side; or "same", which keeps the size; or "valid", for none.
    - `dilation`: the distance between the pixels of a window.
    - `groups`: splits the channels into this many sets, each with its own filters.
    - `padding_mode`: what the padding holds: "zeros", "reflect", "replicate" or "circular".

    Shapes: ([batch,] in_channels, height, width) gives ([batch,] out_channels, new height, new width), where

        new size = (size + 2 * padding - dilation * (kernel_size - 1) - 1) // stride + 1

    `weight` is (out_channels, in_channels / groups, kernel height, kernel width), and `bias` is (out_channels,).

    >>> images = tapegrad.ones(8, 3, 32, 32)
    >>> nn.Conv2d(3, 16, kernel_size=5)(images).shape
    tapegrad.Size([8, 16, 28, 28])
    >>> nn.Conv2d(3, 16, kernel_size=3, stride=2, padding=1)(images).shape
    tapegrad.Size([8, 16, 16, 16])
    """

    _rank = 2


class Conv3d(_PlainConv):
    """A convolution over ([batch,] channels, depth, height, width)."""

    _rank = 3


class ConvTranspose1d(_ConvTransposeNd):
    """The adjoint of `Conv1d`, which grows its input by the stride."""

    _rank = 1


class ConvTranspose2d(_ConvTransposeNd):
    """Grows an image by the stride: each pixel adds a copy of the filter, scaled by its value, to the output.

    It is the adjoint of `Conv2d`: what that layer's backward pass does to a gradient. It is not the inverse. `padding`
    crops each side of the output, and `output_padding` lengthens one side. The other arguments are those of `Conv2d`.

    Shapes: ([batch,] in_channels, height, width) gives ([batch,] out_channels, new height, new width), where

        new size = (size - 1) * stride - 2 * padding + dilation * (kernel_size - 1) + output_padding + 1

    `weight` is (in_channels, out_channels / groups, kernel height, kernel width).

    >>> nn.ConvTranspose2d(16, 3, kernel_size=4, stride=2, padding=1)(tapegrad.ones(8, 16, 7, 7)).shape
    tapegrad.Size([8, 3, 14, 14])
    """

    _rank = 2


class ConvTranspose3d(_ConvTransposeNd):
    """The adjoint of `Conv3d`, which grows its input by the stride."""

    _rank = 3
