"""The forms that layers have at PyTorch's top level: other orders of arguments, numbers for names, more results."""

from collections.abc import Sequence
from typing import Any

from .. import _C
from .._C import Var
from .._overriding import overridable
from . import functional
from ._recurrence import writable
from .utils._norms import norm_except

__all__ = [
    "adaptive_max_pool1d",
    "affine_grid_generator",
    "batch_norm",
    "conv_tbc",
    "convolution",
    "embedding",
    "embedding_bag",
    "grid_sampler",
    "grid_sampler_2d",
    "grid_sampler_3d",
    "gru_cell",
    "instance_norm",
    "lstm_cell",
    "max_pool1d_with_indices",
    "native_channel_shuffle",
    "native_dropout",
    "norm_except_dim",
    "rnn_relu_cell",
    "rnn_tanh_cell",
]

_Sizes = int | Sequence[int]

native_channel_shuffle = functional.channel_shuffle
conv_tbc = functional.conv_tbc
max_pool1d_with_indices = functional.max_pool1d_with_indices


def _named(op: str, role: str, number: int, names: tuple[str, ...]) -> str:
    if not 0 <= number < len(names):
        raise ValueError(f"{op}: {role} is one of {dict(enumerate(names))}, not {number!r}")
    return names[number]


@overridable
def batch_norm(
    input: Var,
    weight: Var | None,
    bias: Var | None,
    running_mean: Var | None,
    running_var: Var | None,
    training: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> Var:
    """`nn.functional.batch_norm`, with the weight and the bias first. `cudnn_enabled` changes nothing."""
    return functional.batch_norm(input, running_mean, running_var, weight, bias, training, momentum, eps)


@overridable
def instance_norm(
    input: Var,
    weight: Var | None,
    bias: Var | None,
    running_mean: Var | None,
    running_var: Var | None,
    use_input_stats: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> Var:
    """`nn.functional.instance_norm`, with the weight and the bias first. `cudnn_enabled` changes nothing."""
    return functional.instance_norm(
        input, running_mean, running_var, weight, bias, use_input_stats, momentum, eps
    )


@overridable
def native_dropout(input: Var, p: float, train: bool | None) -> tuple[Var, Var]:
    """`nn.functional.dropout`, and the mask of what it kept. A `train` of None is true."""
    factors = functional.dropout(_C.ones_like(input), p, train is None or train)
    return (input * factors).masked_fill(factors == 0, 0), factors != 0


@overridable
def convolution(
    input: Var,
    weight: Var,
    bias: Var | None,
    stride: _Sizes,
    padding: _Sizes,
    dilation: _Sizes,
    transposed: bool,
    output_padding: _Sizes,
    groups: int,
) -> Var:
    """The convolution, or transposed convolution, of the weight's rank. Only the second uses `output_padding`."""
    if weight.ndim not in (3, 4, 5):
        raise RuntimeError(
            f"convolution: the weight needs 3 to 5 dimensions, not shape {tuple(weight.shape)}"
        )
    convolve = getattr(functional, f"conv{'_transpose' if transposed else ''}{weight.ndim - 2}d")
    extra = {"output_padding": output_padding} if transposed else {}
    output: Var = convolve(input, weight, bias, stride, padding, dilation=dilation, groups=groups, **extra)
    return output


@overridable
def embedding(
    weight: Var, indices: Var, padding_idx: int = -1, scale_grad_by_freq: bool = False, sparse: bool = False
) -> Var:
    """`nn.functional.embedding`, with the weight first. A negative `padding_idx` means none."""
    padding = None if padding_idx < 0 else padding_idx
    return functional.embedding(
        indices, weight, padding, scale_grad_by_freq=scale_grad_by_freq, sparse=sparse
    )


@overridable
def embedding_bag(
    weight: Var,
    indices: Var,
    offsets: Var,
    scale_grad_by_freq: bool = False,
    mode: int = 0,
    sparse: bool = False,
    per_sample_weights: Var | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> tuple[Var, Var, Var, Var]:
    """`nn.functional.embedding_bag`, then each index's bag, each bag's size, and the rows that gave the maxima.

    `mode` is 0 for the sum, 1 for the mean and 2 for the maximum. In the first two, the last result is the sizes again.
    """
    name = _named("embedding_bag", "mode", mode, ("sum", "mean", "max"))
    options = scale_grad_by_freq, name, sparse, per_sample_weights, include_last_offset, padding_idx
    output = functional.embedding_bag(indices, weight, offsets, None, 2.0, *options)
    places = _C.arange(len(indices), dtype=offsets.dtype, device=indices.device)
    bags = _C.searchsorted(offsets[: len(output)], places, right=True) - 1
    counts = indices != (-1 if padding_idx is None else padding_idx % len(weight))
    sizes = offsets.new_zeros(len(output)).index_add(0, bags, counts.to(offsets.dtype))
    if name != "max":
        return output, bags, sizes, sizes
    # An empty bag keeps the place past the end, whose row is 0.
    candidates = _C.where((weight[indices] == output[bags]) & counts[:, None], places[:, None], len(indices))
    first = places.new_full(output.shape, len(indices))
    first = first.scatter_reduce(0, bags[:, None].expand_as(candidates), candidates, "amin")
    return output, bags, sizes, functional.pad(indices, (0, 1))[first]


@overridable
def grid_sampler(
    input: Var, grid: Var, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Var:
    """`nn.functional.grid_sample`. The modes are numbered: bilinear, nearest, bicubic; and zeros, border, reflection."""
    mode = _named(
        "grid_sampler", "interpolation_mode", interpolation_mode, ("bilinear", "nearest", "bicubic")
    )
    padding = _named("grid_sampler", "padding_mode", padding_mode, ("zeros", "border", "reflection"))
    return functional.grid_sample(input, grid, mode, padding, align_corners)


grid_sampler_2d = grid_sampler_3d = grid_sampler


@overridable
def affine_grid_generator(theta: Var, size: Sequence[int], align_corners: bool) -> Var:
    """`nn.functional.affine_grid`, without a default."""
    return functional.affine_grid(theta, size, align_corners)


@overridable
def adaptive_max_pool1d(input: Var, output_size: _Sizes) -> Any:
    """`nn.functional.adaptive_max_pool1d`, always with the indices."""
    return functional.adaptive_max_pool1d(input, output_size, True)


@overridable
def norm_except_dim(v: Var, pow: int = 2, dim: int = 0) -> Var:
    """The `pow`-norm of each slice along `dim`, shaped to broadcast. For -1, that of the whole."""
    return norm_except(v, dim, pow)


def _step(mode: str, input: Var, h: Var, c: Var | None, *weights: Var | None) -> tuple[Var, ...]:
    steps, *last_c = _C._recur(mode, input[None], h, c, *weights)
    return tuple(map(writable, (steps[0], *last_c)))


@overridable
def lstm_cell(
    input: Var, hx: Sequence[Var], w_ih: Var, w_hh: Var, b_ih: Var | None = None, b_hh: Var | None = None
) -> tuple[Var, ...]:
    """What `nn.LSTMCell` computes for a batch: the next (h, c)."""
    h, c = hx
    return _step("LSTM", input, h, c, w_ih, w_hh, b_ih, b_hh)


@overridable
def gru_cell(
    input: Var, hx: Var, w_ih: Var, w_hh: Var, b_ih: Var | None = None, b_hh: Var | None = None
) -> Var:
    """What `nn.GRUCell` computes for a batch."""
    return _step("GRU", input, hx, None, w_ih, w_hh, b_ih, b_hh)[0]


@overridable
def rnn_tanh_cell(
    input: Var, hx: Var, w_ih: Var, w_hh: Var, b_ih: Var | None = None, b_hh: Var | None = None
) -> Var:
    """What `nn.RNNCell` computes for a batch, with tanh."""
    return _step("RNN_TANH", input, hx, None, w_ih, w_hh, b_ih, b_hh)[0]


@overridable
def rnn_relu_cell(
    input: Var, hx: Var, w_ih: Var, w_hh: Var, b_ih: Var | None = None, b_hh: Var | None = None
) -> Var:
    """What `nn.RNNCell` computes for a batch, with relu."""
    return _step("RNN_RELU", input, hx, None, w_ih, w_hh, b_ih, b_hh)[0]
