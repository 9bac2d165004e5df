"""Maxima and averages over windows."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from ..._C import Var
from .. import functional
from ._factory import Sizes, for_axes
from .module import Module

__all__ = [
    "AdaptiveAvgPool1d",
    "AdaptiveAvgPool2d",
    "AdaptiveAvgPool3d",
    "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2d",
    "AdaptiveMaxPool3d",
    "AvgPool1d",
    "AvgPool2d",
    "AvgPool3d",
    "FractionalMaxPool2d",
    "FractionalMaxPool3d",
    "LPPool1d",
    "LPPool2d",
    "LPPool3d",
    "MaxPool1d",
    "MaxPool2d",
    "MaxPool3d",
    "MaxUnpool1d",
    "MaxUnpool2d",
    "MaxUnpool3d",
]

_OutputSize = int | Sequence[int | None]


class _Pool(Module):
    _function: ClassVar[Callable[..., Any]]
    _shown: ClassVar[tuple[str, ...]]

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={getattr(self, name)}" for name in self._shown)


class _MaxPoolNd(_Pool):
    _shown = ("kernel_size", "stride", "padding", "dilation", "ceil_mode")

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__()
        self.kernel_size = kernel_size
        self.stride = kernel_size if stride is None else stride
        self.padding = padding
        self.dilation = dilation
        self.return_indices = return_indices
        self.ceil_mode = ceil_mode

    def forward(self, input: Var) -> Any:
        return type(self)._function(
            input,
            self.kernel_size,
            self.stride,
            self.padding,
            self.dilation,
            self.ceil_mode,
            self.return_indices,
        )


class _AvgPoolNd(_Pool):
    _shown = ("kernel_size", "stride", "padding")

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__()
        self.kernel_size = kernel_size
        self.stride = kernel_size if stride is None else stride
        self.padding = padding
        self.ceil_mode = ceil_mode
        self.count_include_pad = count_include_pad

    def _settings(self) -> tuple[Any, ...]:
        return self.kernel_size, self.stride, self.padding, self.ceil_mode, self.count_include_pad

    def forward(self, input: Var) -> Any:
        return type(self)._function(input, *self._settings())


class _AvgPoolWithDivisor(_AvgPoolNd):
    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, count_include_pad)
        self.divisor_override = divisor_override

    def _settings(self) -> tuple[Any, ...]:
        return *super()._settings(), self.divisor_override


class _AdaptiveMaxPoolNd(_Pool):
    _shown = ("output_size",)

    def __init__(self, output_size: _OutputSize, return_indices: bool = False) -> None:
        super().__init__()
        self.output_size = output_size
        self.return_indices = return_indices

    def forward(self, input: Var) -> Any:
        return type(self)._function(input, self.output_size, self.return_indices)


class _AdaptiveAvgPoolNd(_Pool):
    _shown = ("output_size",)

    def __init__(self, output_size: _OutputSize) -> None:
        super().__init__()
        self.output_size = output_size

    def forward(self, input: Var) -> Any:
        return type(self)._function(input, self.output_size)


class _MaxUnpoolNd(_Pool):
    _shown = ("kernel_size", "stride", "padding")

    def __init__(self, kernel_size: Sizes, stride: Sizes | None = None, padding: Sizes = 0) -> None:
        super().__init__()
        self.kernel_size = kernel_size
        self.stride = kernel_size if stride is None else stride
        self.padding = padding

    def forward(self, input: Var, indices: Var, output_size: Sequence[int] | None = None) -> Any:
        return type(self)._function(input, indices, self.kernel_size, self.stride, self.padding, output_size)


class _LPPoolNd(_Pool):
    _shown = ("norm_type", "kernel_size", "stride", "ceil_mode")

    def __init__(
        self, norm_type: float, kernel_size: Sizes, stride: Sizes | None = None, ceil_mode: bool = False
    ) -> None:
        super().__init__()
        self.norm_type = norm_type
        self.kernel_size = kernel_size
        self.stride = stride
        self.ceil_mode = ceil_mode

    def forward(self, input: Var) -> Any:
        return type(self)._function(input, self.norm_type, self.kernel_size, self.stride, self.ceil_mode)


class _FractionalMaxPoolNd(_Pool):
    _rank: ClassVar[int]
    _shown = ()

    def __init__(
        self,
        kernel_size: Sizes,
        output_size: Sizes | None = None,
        output_ratio: float | Sequence[float] | None = None,
        return_indices: bool = False,
        _random_samples: Var | None = None,
    ) -> None:
        super().__init__()
        name = type(self).__name__
        if (output_size is None) == (output_ratio is None):
            raise ValueError(f"{name}: give either output_size or output_ratio")
        ratios = (output_ratio,) * self._rank if isinstance(output_ratio, int | float) else output_ratio
        if ratios is not None and not all(0 < ratio < 1 for ratio in ratios):
            raise ValueError(f"{name}: output_ratio must lie between 0 and 1, but is {output_ratio}")
        self.kernel_size = for_axes(self._rank, kernel_size)
        self.output_size = None if output_size is None else for_axes(self._rank, output_size)
        self.output_ratio = ratios
        self.return_indices = return_indices
        self.register_buffer("_random_samples", _random_samples)

    def forward(self, input: Var) -> Any:
        return type(self)._function(
            input,
            self.kernel_size,
            self.output_size,
            self.output_ratio,
            self.return_indices,
            self._random_samples,
        )


class MaxPool1d(_MaxPoolNd):
    """The largest value of each window over ([batch,] channels, length)."""

    _function = functional.max_pool1d


class MaxPool2d(_MaxPoolNd):
    """The largest value of each window over ([batch,] channels, height, width).

    It shrinks each channel by itself, and has no parameters.

    - `kernel_size`: the size of the window, as one number or (height, width).
    - `stride`: how far the window moves; by default its own size, so that windows do not overlap.
    - `padding`: the pixels added on each side, which are never the largest.
    - `ceil_mode`: also keep a last window that hangs over the edge.

    Shapes: the new height and width follow `Conv2d`'s formula. With the defaults, each is size // kernel_size.

    >>> image = tapegrad.arange(16.0).view(1, 4, 4)
    >>> nn.MaxPool2d(2)(image)
    tensor([[[ 5.,  7.],
             [13., 15.]]])
    """

    _function = functional.max_pool2d


class MaxPool3d(_MaxPoolNd):
    """The largest value of each window over ([batch,] channels, depth, height, width)."""

    _function = functional.max_pool3d


class AvgPool1d(_AvgPoolNd):
    """The mean of each window over ([batch,] channels, length)."""

    _function = functional.avg_pool1d


class AvgPool2d(_AvgPoolWithDivisor):
    """The mean of each window over ([batch,] channels, height, width).

    The windows and the shapes are those of `MaxPool2d`. The padding is zeros, which count towards the mean unless
    `count_include_pad` is false.

    >>> nn.AvgPool2d(2)(tapegrad.tensor([[[1.0, 3.0, 0.0, 0.0], [5.0, 7.0, 0.0, 8.0]]]))
    tensor([[[4., 2.]]])
    """

    _function = functional.avg_pool2d


class AvgPool3d(_AvgPoolWithDivisor):
    """The mean of each window over ([batch,] channels, depth, height, width)."""

    _function = functional.avg_pool3d


class AdaptiveMaxPool1d(_AdaptiveMaxPoolNd):
    """Maxima that give an output of a chosen size, over ([batch,] channels, length)."""

    _function = functional.adaptive_max_pool1d


class AdaptiveMaxPool2d(_AdaptiveMaxPoolNd):
    """Maxima that give an output of a chosen size, over ([batch,] channels, height, width)."""

    _function = functional.adaptive_max_pool2d


class AdaptiveMaxPool3d(_AdaptiveMaxPoolNd):
    """Maxima that give an output of a chosen size, over ([batch,] channels, depth, height, width)."""

    _function = functional.adaptive_max_pool3d


class AdaptiveAvgPool1d(_AdaptiveAvgPoolNd):
    """Means that give an output of a chosen size, over ([batch,] channels, length)."""

    _function = functional.adaptive_avg_pool1d


class AdaptiveAvgPool2d(_AdaptiveAvgPoolNd):
    """Means that give an output of a chosen size, over ([batch,] channels, height, width).

    It picks the windows to fit, so the layers after it work for images of any size. `output_size` is one number or
    (height, width), and 1 gives each channel's mean.

    >>> pool = nn.AdaptiveAvgPool2d(1)
    >>> pool(tapegrad.ones(8, 64, 7, 7)).shape, pool(tapegrad.ones(8, 64, 20, 30)).shape
    (tapegrad.Size([8, 64, 1, 1]), tapegrad.Size([8, 64, 1, 1]))
    """

    _function = functional.adaptive_avg_pool2d


class AdaptiveAvgPool3d(_AdaptiveAvgPoolNd):
    """Means that give an output of a chosen size, over ([batch,] channels, depth, height, width)."""

    _function = functional.adaptive_avg_pool3d


class MaxUnpool1d(_MaxUnpoolNd):
    """Puts the results of `MaxPool1d` back at their indices, among zeros."""

    _function = functional.max_unpool1d


class MaxUnpool2d(_MaxUnpoolNd):
    """Puts the results of `MaxPool2d` back at their indices, among zeros."""

    _function = functional.max_unpool2d


class MaxUnpool3d(_MaxUnpoolNd):
    """Puts the results of `MaxPool3d` back at their indices, among zeros."""

    _function = functional.max_unpool3d


class LPPool1d(_LPPoolNd):
    """sum(x^p)^(1/p) of each window over ([batch,] channels, length)."""

    _function = functional.lp_pool1d


class LPPool2d(_LPPoolNd):
    """sum(x^p)^(1/p) of each window over ([batch,] channels, height, width)."""

    _function = functional.lp_pool2d


class LPPool3d(_LPPoolNd):
    """sum(x^p)^(1/p) of each window over ([batch,] channels, depth, height, width)."""

    _function = functional.lp_pool3d


class FractionalMaxPool2d(_FractionalMaxPoolNd):
    """Maxima at random strides that give an output of a chosen size, over ([batch,] channels, height, width)."""

    _rank, _function = 2, functional.fractional_max_pool2d


class FractionalMaxPool3d(_FractionalMaxPoolNd):
    """`FractionalMaxPool2d` over ([batch,] channels, depth, height, width)."""

    _rank, _function = 3, functional.fractional_max_pool3d
