"""The functions behind the modules."""

from .. import _C, _types
from .._C import Var
from ._ctc import ctc_loss as ctc_loss
from ._layers import *  # noqa: F403

cross_entropy = _C._nn_cross_entropy
dropout = _C._nn_dropout
embedding = _C._nn_embedding
gelu = _C._nn_gelu
layer_norm = _C._nn_layer_norm
linear = _C._nn_linear
mixed_linear = _C._nn_mixed_linear
relu = _C._nn_relu
rms_norm = _C._nn_rms_norm
rope = _C._nn_rope
scaled_dot_product_attention = _C._nn_scaled_dot_product_attention
sigmoid = _C.sigmoid
silu = _C._nn_silu
tanh = _C.tanh


def _class_dim(input: Var, dim: int | None) -> int:
    """Older scripts give no dimension, and get the one that holds the classes or the channels."""
    if dim is not None:
        return dim
    return 0 if input.ndim in (0, 1, 3) else 1


def softmax(input: Var, dim: int | None = None, *, dtype: _types.dtype | None = None) -> Var:
    """exp(input), scaled to sum to 1 along `dim`."""
    return _C.softmax(input, _class_dim(input, dim), dtype)


def log_softmax(input: Var, dim: int | None = None, *, dtype: _types.dtype | None = None) -> Var:
    """The logarithm of `softmax`, without overflow or cancellation."""
    return _C.log_softmax(input, _class_dim(input, dim), dtype)
