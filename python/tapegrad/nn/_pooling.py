"""The kinds of pooling that are formulas over other ops."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from .. import _C, _signatures, _types
from .._C import Var
from .._overriding import overridable

__all__ = [
    "adaptive_max_pool1d_with_indices",
    "adaptive_max_pool2d_with_indices",
    "adaptive_max_pool3d_with_indices",
    "fractional_max_pool2d",
    "fractional_max_pool2d_with_indices",
    "fractional_max_pool3d",
    "fractional_max_pool3d_with_indices",
    "lp_pool1d",
    "lp_pool2d",
    "lp_pool3d",
    "max_pool1d_with_indices",
    "max_pool2d_with_indices",
    "max_pool3d_with_indices",
    "max_unpool1d",
    "max_unpool2d",
    "max_unpool3d",
]

_Sizes = int | Sequence[int]
_Number = TypeVar("_Number", int, float)


def _each(op: str, sizes: _Number | Sequence[_Number], rank: int) -> tuple[_Number, ...]:
    listed = tuple(sizes) if isinstance(sizes, Sequence) else (sizes,)
    if len(listed) not in (1, rank):
        raise RuntimeError(f"{op}: expected one size or {rank}, not {sizes}")
    return listed * (rank // len(listed))


def _unpooled_size(
    op: str, pooled: Sequence[int], window: Sequence[tuple[int, ...]], wanted: Sequence[int] | None
) -> tuple[int, ...]:
    """`window` holds the kernel, the stride and the padding."""
    least = tuple((n - 1) * s + k - 2 * p for n, k, s, p in zip(pooled, *window, strict=True))
    if wanted is None:
        return least
    size = tuple(wanted[2:] if len(wanted) == len(pooled) + 2 else wanted)
    if len(size) != len(least) or any(
        abs(a - b) >= s for a, b, s in zip(size, least, window[1], strict=True)
    ):
        raise ValueError(f"{op}: the output_size {tuple(wanted)} must be within a stride of {least}")
    return size


def _max_unpool(rank: int) -> Callable[..., Var]:
    op = f"max_unpool{rank}d"

    def unpool(
        input: Var,
        indices: Var,
        kernel_size: _Sizes,
        stride: _Sizes | None = None,
        padding: _Sizes = 0,
        output_size: Sequence[int] | None = None,
    ) -> Var:
        """Puts each maximum back where max pooling's `indices` say that it was, among zeros.

        Where windows that overlap name one place, the last counts, and it alone gets the gradient.
        """
        if input.ndim - rank not in (1, 2) or indices.shape != input.shape:
            raise RuntimeError(
                f"{op}: needs an input and indices of one shape, with {rank + 1} or {rank + 2} dimensions, "
                f"not {tuple(input.shape)} and {tuple(indices.shape)}"
            )
        if indices.dtype is not _types.DTYPES["int64"]:
            raise RuntimeError(f"{op}: the indices must be int64, not {indices.dtype}")
        window = [_each(op, sizes, rank) for sizes in (kernel_size, stride or kernel_size, padding)]
        planes, size = input.shape[:-rank], _unpooled_size(op, input.shape[-rank:], window, output_size)
        blank = input.new_zeros(*planes, math.prod(size))
        return blank.scatter(-1, indices.flatten(-rank), input.flatten(-rank)).view(*planes, *size)

    unpool.__name__ = unpool.__qualname__ = op
    return overridable(unpool)


def _lp_pool(rank: int, average: Callable[..., Var], largest: Callable[..., Any]) -> Callable[..., Var]:
    op = f"lp_pool{rank}d"

    def pool(
        input: Var,
        norm_type: float,
        kernel_size: _Sizes,
        stride: _Sizes | None = None,
        ceil_mode: bool = False,
    ) -> Var:
        """sum(x^p)^(1/p) over each window. A sum of zero has no gradient. An infinite p gives max(abs(x))."""
        if not norm_type > 0:
            raise ValueError(f"{op}: norm_type must be positive, not {norm_type}")
        if norm_type == math.inf:
            maxima: Var = largest(input.abs(), kernel_size, stride, 0, 1, ceil_mode)
            return maxima
        total = average(input.pow(norm_type), kernel_size, stride, 0, ceil_mode)
        total = total * math.prod(_each(op, kernel_size, rank))
        return total.masked_fill(total == 0, 1).pow(1 / norm_type).masked_fill(total == 0, 0)

    pool.__name__ = pool.__qualname__ = op
    return overridable(pool)


def _fractional_max_pool(rank: int) -> Callable[..., Any]:
    op = f"fractional_max_pool{rank}d"

    def pool(
        input: Var,
        kernel_size: _Sizes,
        output_size: _Sizes | None = None,
        output_ratio: float | Sequence[float] | None = None,
        return_indices: bool = False,
        _random_samples: Var | None = None,
    ) -> Any:
        """Max pooling with random strides, to `output_size` or else to `output_ratio` times the input's size.

        Each channel of each sample draws its own. `_random_samples` (batch, channels, axes) in [0, 1) fixes them.
        """
        if output_size is None:
            if output_ratio is None:
                raise ValueError(f"{op}: needs an output_size or an output_ratio")
            ratios = _each(op, output_ratio, rank)
            output_size = [int(n * ratio) for n, ratio in zip(input.shape[-rank:], ratios, strict=False)]
        if _random_samples is None:
            batch, channels = (1, 1, *input.shape[:-rank])[-2:]
            wide = _C.promote_types(input.dtype, _types.DTYPES["float32"])
            _random_samples = _C.rand(batch, channels, rank, dtype=wide, device=input.device)
        maxima, indices = _C._fractional_max_pool(input, rank, kernel_size, output_size, _random_samples)
        return (maxima, indices) if return_indices else maxima

    pool.__name__ = pool.__qualname__ = op
    return overridable(pool)


def _with_indices(pool: Callable[..., Any], place: int) -> Callable[..., tuple[Var, Var]]:
    """`place` is the position of `return_indices` among the parameters."""

    @_signatures.like(pool)
    def with_indices(*args: Any, **kwargs: Any) -> tuple[Var, Var]:
        if len(args) > place:
            args = (*args[:place], True, *args[place + 1 :])
        else:
            kwargs["return_indices"] = True
        maxima, indices = pool(*args, **kwargs)
        return maxima, indices

    with_indices.__name__ = with_indices.__qualname__ = f"{pool.__name__}_with_indices"
    with_indices.__doc__ = f"`{pool.__name__}`, which gives the indices too whatever `return_indices` says."
    return overridable(with_indices)


max_unpool1d, max_unpool2d, max_unpool3d = map(_max_unpool, (1, 2, 3))
lp_pool1d = _lp_pool(1, _C._nn_avg_pool1d, _C._nn_max_pool1d)
lp_pool2d = _lp_pool(2, _C._nn_avg_pool2d, _C._nn_max_pool2d)
lp_pool3d = _lp_pool(3, _C._nn_avg_pool3d, _C._nn_max_pool3d)
fractional_max_pool2d = _fractional_max_pool(2)
fractional_max_pool3d = _fractional_max_pool(3)
fractional_max_pool2d_with_indices = _with_indices(fractional_max_pool2d, 4)
fractional_max_pool3d_with_indices = _with_indices(fractional_max_pool3d, 4)
max_pool1d_with_indices = _with_indices(_C._nn_max_pool1d, 6)
max_pool2d_with_indices = _with_indices(_C._nn_max_pool2d, 6)
max_pool3d_with_indices = _with_indices(_C._nn_max_pool3d, 6)
adaptive_max_pool1d_with_indices = _with_indices(_C._nn_adaptive_max_pool1d, 2)
adaptive_max_pool2d_with_indices = _with_indices(_C._nn_adaptive_max_pool2d, 2)
adaptive_max_pool3d_with_indices = _with_indices(_C._nn_adaptive_max_pool3d, 2)
