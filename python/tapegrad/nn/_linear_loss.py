"""A linear layer and cross-entropy in one, which need not hold all the logits at once."""

import dataclasses
import math
import re

from .. import _C, _types
from .._autocast import is_autocast_enabled
from .._C import Var
from .._overriding import overridable

_DEFAULT_IGNORED = -100


@dataclasses.dataclass(frozen=True)
class LinearCrossEntropyOptions:
    """Makes `linear_cross_entropy` take its rows a chunk at a time, and compute each chunk's logits again in backward.

    A chunk has `batch_chunk_size` rows. Without one, "aspect_ratio:N" makes its logits about 1/N of the input's
    size, "auto" is "aspect_ratio:2", and None makes one chunk. The losses are taken in float32, or in `acc_dtype`
    or the input's dtype if that is wider, and backward can run again, whatever the other two fields say.
    """

    allow_retain_graph: bool = False
    batch_chunk_size: int | None = None
    chunking_method: str | None = "auto"
    acc_policy: str = "auto"
    acc_dtype: _types.dtype | None = None

    def __post_init__(self) -> None:
        name, method, size = type(self).__name__, self.chunking_method, self.batch_chunk_size
        if method is not None and not re.fullmatch(r"auto|aspect_ratio(:[1-9]\d*)?", method):
            raise ValueError(f"{name}: chunking_method is 'auto', 'aspect_ratio[:N]' or None, not {method!r}")
        if self.acc_policy not in ("auto", "accurate", "balanced", "compact"):
            raise ValueError(
                f"{name}: acc_policy is 'auto', 'accurate', 'balanced' or 'compact', not {self.acc_policy!r}"
            )
        if size is not None and size < 1:
            raise ValueError(f"{name}: batch_chunk_size must be positive, not {size}")


def _rows_in_a_chunk(options: LinearCrossEntropyOptions, input: Var, logits_in_a_row: int) -> int:
    if options.batch_chunk_size is not None or options.chunking_method is None:
        return options.batch_chunk_size or len(input)
    divisor = 2 if options.chunking_method == "auto" else int(options.chunking_method.partition(":")[2] or 1)
    return math.ceil(input.numel() / logits_in_a_row / divisor)


def _check(
    input: Var, linear_weight: Var, linear_bias: Var | None, target: Var, ignore_index: int | None
) -> None:
    op, shape = "linear_cross_entropy", tuple(linear_weight.shape)
    fits = input.ndim in (1, 2) and len(shape) >= 2 and shape[-1] == input.shape[-1]
    if not fits or (input.ndim == 1 and len(shape) > 2):
        raise RuntimeError(
            f"{op}: an input of shape {tuple(input.shape)} and a weight of shape {shape} are not "
            "(batch, features) and (classes, ..., features), or (features,) and (classes, features)"
        )
    if linear_bias is not None and linear_bias.shape != shape[:-1]:
        raise RuntimeError(f"{op}: expected a bias of shape {shape[:-1]}, not {tuple(linear_bias.shape)}")
    if ignore_index is not None and target.is_floating_point():
        raise RuntimeError(f"{op}: ignore_index applies to class numbers, not to probabilities")


@overridable
def linear_cross_entropy(
    input: Var,
    linear_weight: Var,
    target: Var,
    *,
    linear_bias: Var | None = None,
    weight: Var | None = None,
    reduction: str = "mean",
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    options: LinearCrossEntropyOptions | None = None,
) -> Var:
    """`cross_entropy` of `linear(input, linear_weight, linear_bias)`. The weight is (classes, ..., features).

    With `options`, the memory is that of one chunk's logits, at the price of computing them twice.
    """
    _check(input, linear_weight, linear_bias, target, ignore_index)
    ignored = _DEFAULT_IGNORED if ignore_index is None else ignore_index
    outputs = linear_weight.shape[:-1]
    matrix, bias = linear_weight.flatten(0, -2), None if linear_bias is None else linear_bias.flatten()

    def loss(rows: Var, wanted: Var, reduction: str, dtype: _types.dtype | None = None) -> Var:
        logits = _C._nn_linear(rows, matrix, bias).unflatten(-1, outputs)
        return _C._nn_cross_entropy(
            logits if dtype is None else logits.to(dtype),
            wanted,
            weight,
            ignore_index=ignored,
            reduction=reduction,
            label_smoothing=label_smoothing,
        )

    is_batch = (
        input.ndim == 2 and input.numel() > 0 and matrix.numel() > 0 and target.shape[:1] == input.shape[:1]
    )
    if options is None or not is_batch or reduction not in ("none", "sum", "mean"):
        return loss(input, target, reduction)

    from ..utils.checkpoint import checkpoint

    float32, float64 = _types.DTYPES["float32"], _types.DTYPES["float64"]
    wide = float64 if float64 in (input.dtype, options.acc_dtype) else float32
    size = _rows_in_a_chunk(options, input, len(matrix))
    chunks = zip(input.split(size), target.split(size), strict=True)
    losses = _C.cat([checkpoint(loss, *chunk, "none", wide, determinism_check="none") for chunk in chunks])
    if reduction == "mean" and not target.is_floating_point():
        is_counted = target.long() != ignored
        total = (is_counted if weight is None else weight[target.long() * is_counted] * is_counted).sum(
            dtype=wide
        )
        # With nothing counted the mean is NaN, and the gradient still zero.
        losses = (losses.sum() / total.masked_fill(total == 0, 1)).masked_fill(total == 0, math.nan)
    elif reduction != "none":
        losses = losses.sum() if reduction == "sum" else losses.mean()
    is_mixed = not input.is_meta and is_autocast_enabled(input.device.type)
    return losses if is_mixed else losses.to(input.dtype)
