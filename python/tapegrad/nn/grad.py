"""The gradients of convolutions, as functions of the output's gradient."""

from collections.abc import Callable, Sequence

from .. import _C, func
from .._C import Var
from ._pooling import _each, _Sizes

__all__ = ["conv1d_input", "conv1d_weight", "conv2d_input", "conv2d_weight", "conv3d_input", "conv3d_weight"]


def _by_input(rank: int, transposed: Callable[..., Var]) -> Callable[..., Var]:
    op = f"conv{rank}d_input"

    def gradient(
        input_size: Sequence[int],
        weight: Var,
        grad_output: Var,
        stride: _Sizes = 1,
        padding: _Sizes = 0,
        dilation: _Sizes = 1,
        groups: int = 1,
    ) -> Var:
        """The gradient of a convolution by its input, which has the shape `input_size`."""
        steps, margins, gaps = (_each(op, sizes, rank) for sizes in (stride, padding, dilation))
        # The positions at the end that no window reaches.
        unread = [
            (size + 2 * margin - gap * (kernel - 1) - 1) % max(step, 1)
            for size, kernel, step, margin, gap in zip(
                input_size[-rank:], weight.shape[-rank:], steps, margins, gaps, strict=True
            )
        ]
        result = transposed(grad_output, weight.conj(), None, stride, padding, unread, groups, dilation)
        if result.shape != tuple(input_size):
            raise RuntimeError(
                f"{op}: an input of shape {tuple(input_size)} does not give an output of shape "
                f"{tuple(grad_output.shape)}"
            )
        return result

    gradient.__name__ = gradient.__qualname__ = op
    return gradient


def _by_weight(rank: int, convolve: Callable[..., Var]) -> Callable[..., Var]:
    def gradient(
        input: Var,
        weight_size: Sequence[int],
        grad_output: Var,
        stride: _Sizes = 1,
        padding: _Sizes = 0,
        dilation: _Sizes = 1,
        groups: int = 1,
    ) -> Var:
        """The gradient of a convolution by its weight, which has the shape `weight_size`."""
        _, pullback = func.vjp(
            lambda weight: convolve(input, weight, None, stride, padding, dilation, groups),
            input.new_zeros(weight_size),
        )
        result: Var = pullback(grad_output)[0]
        return result.to(input.dtype)

    gradient.__name__ = gradient.__qualname__ = f"conv{rank}d_weight"
    return gradient


conv1d_input = _by_input(1, _C._nn_conv_transpose1d)
conv2d_input = _by_input(2, _C._nn_conv_transpose2d)
conv3d_input = _by_input(3, _C._nn_conv_transpose3d)
conv1d_weight = _by_weight(1, _C._nn_conv1d)
conv2d_weight = _by_weight(2, _C._nn_conv2d)
conv3d_weight = _by_weight(3, _C._nn_conv3d)
