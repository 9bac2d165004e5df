"""The functions behind the modules."""

from collections.abc import Callable as _Callable

from .. import _C, _types
from .._overriding import overridable as _overridable
from ..older import celu_ as celu_
from ..older import elu_ as elu_
from ..older import hardtanh_ as hardtanh_
from ..older import leaky_relu_ as leaky_relu_
from ..older import relu_ as relu_
from ..older import rrelu_ as rrelu_
from ..older import selu_ as selu_
from ..older import threshold_ as threshold_
from ..older import upsample as upsample
from ..older import upsample_bilinear as upsample_bilinear
from ..older import upsample_nearest as upsample_nearest
from ._attention import multi_head_attention_forward as multi_head_attention_forward
from ._ctc import ctc_loss as ctc_loss
from ._layers import *  # noqa: F403
from ._linear_loss import linear_cross_entropy as linear_cross_entropy
from ._pooling import *  # noqa: F403
from ._scaled_products import *  # noqa: F403

adaptive_avg_pool1d = _C._nn_adaptive_avg_pool1d
adaptive_avg_pool2d = _C._nn_adaptive_avg_pool2d
adaptive_avg_pool3d = _C._nn_adaptive_avg_pool3d
adaptive_max_pool1d = _C._nn_adaptive_max_pool1d
adaptive_max_pool2d = _C._nn_adaptive_max_pool2d
adaptive_max_pool3d = _C._nn_adaptive_max_pool3d
affine_grid = _C._nn_affine_grid
alpha_dropout = _C._nn_alpha_dropout
avg_pool1d = _C._nn_avg_pool1d
avg_pool2d = _C._nn_avg_pool2d
avg_pool3d = _C._nn_avg_pool3d
batch_norm = _C._nn_batch_norm
bilinear = _C._nn_bilinear
binary_cross_entropy = _C._nn_binary_cross_entropy
binary_cross_entropy_with_logits = _C._nn_binary_cross_entropy_with_logits
celu = _C._nn_celu
channel_shuffle = native_channel_shuffle = _C.channel_shuffle
conv1d = _C._nn_conv1d
conv2d = _C._nn_conv2d
conv3d = _C._nn_conv3d
conv_transpose1d = _C._nn_conv_transpose1d
conv_transpose2d = _C._nn_conv_transpose2d
conv_transpose3d = _C._nn_conv_transpose3d
cosine_embedding_loss = _C._nn_cosine_embedding_loss
cosine_similarity = _C.cosine_similarity
cross_entropy = _C._nn_cross_entropy
dropout = _C._nn_dropout
dropout1d = _C._nn_dropout1d
dropout2d = _C._nn_dropout2d
dropout3d = _C._nn_dropout3d
elu = _C._nn_elu
embedding = _C._nn_embedding
embedding_bag = _C._nn_embedding_bag
feature_alpha_dropout = _C._nn_feature_alpha_dropout
fold = _C._nn_fold
gaussian_nll_loss = _C._nn_gaussian_nll_loss
gelu = _C._nn_gelu
glu = _C._nn_glu
grid_sample = _C._nn_grid_sample
group_norm = _C._nn_group_norm
gumbel_softmax = _C._nn_gumbel_softmax
hardshrink = _C._nn_hardshrink
hardsigmoid = _C._nn_hardsigmoid
hardswish = _C._nn_hardswish
hardtanh = _C._nn_hardtanh
hinge_embedding_loss = _C._nn_hinge_embedding_loss
huber_loss = _C._nn_huber_loss
instance_norm = _C._nn_instance_norm
interpolate = _C._nn_interpolate
kl_div = _C._nn_kl_div
l1_loss = _C._nn_l1_loss
layer_norm = _C._nn_layer_norm
leaky_relu = _C._nn_leaky_relu
linear = _C._nn_linear
local_response_norm = _C._nn_local_response_norm
logsigmoid = _C._nn_logsigmoid
margin_ranking_loss = _C._nn_margin_ranking_loss
max_pool1d = _C._nn_max_pool1d
max_pool2d = _C._nn_max_pool2d
max_pool3d = _C._nn_max_pool3d
mish = _C._nn_mish
mixed_linear = _C._nn_mixed_linear
quantize_weight = _C._nn_quantize_weight
quantized_embedding = _C._nn_quantized_embedding
quantized_linear = _C._nn_quantized_linear
mse_loss = _C._nn_mse_loss
multi_margin_loss = _C._nn_multi_margin_loss
multilabel_margin_loss = _C._nn_multilabel_margin_loss
multilabel_soft_margin_loss = _C._nn_multilabel_soft_margin_loss
nll_loss = _C._nn_nll_loss
normalize = _C._nn_normalize
one_hot = _C._nn_one_hot
pad = _C._nn_pad
pairwise_distance = _C.pairwise_distance
pdist = _C.pdist
pixel_shuffle = _C.pixel_shuffle
pixel_unshuffle = _C.pixel_unshuffle
poisson_nll_loss = _C._nn_poisson_nll_loss
prelu = _C.prelu
relu = _C._nn_relu
relu6 = _C._nn_relu6
rms_norm = _C._nn_rms_norm
rope = _C._nn_rope
rotate_pairs = _C._nn_rotate_pairs
rrelu = _C._nn_rrelu
scaled_dot_product_attention = _C._nn_scaled_dot_product_attention
selu = _C._nn_selu
sigmoid = _C.sigmoid
silu = _C._nn_silu
smooth_l1_loss = _C._nn_smooth_l1_loss
soft_margin_loss = _C._nn_soft_margin_loss
softplus = _C._nn_softplus
softshrink = _C._nn_softshrink
softsign = _C._nn_softsign
tanh = _C.tanh
tanhshrink = _C._nn_tanhshrink
threshold = _C._nn_threshold
triplet_margin_loss = _C._nn_triplet_margin_loss
unfold = _C._nn_unfold


def _class_dim(input: _C.Var, dim: int | None) -> int:
    """Older scripts give no dimension, and get the one that holds the classes or the channels."""
    if dim is not None:
        return dim
    return 0 if input.ndim in (0, 1, 3) else 1


@_overridable
def softmax(
    input: _C.Var, dim: int | None = None, _stacklevel: int = 3, dtype: _types.dtype | None = None
) -> _C.Var:
    """exp(input), scaled to sum to 1 along `dim`. `_stacklevel` changes nothing.

    `tapegrad.softmax` has the formula. Always name `dim`, which is usually -1.

    >>> F.softmax(tapegrad.tensor([[0.0, 0.0], [0.0, 2.0]]), dim=-1)
    tensor([[0.5000, 0.5000],
            [0.1192, 0.8808]])
    """
    return _C.softmax(input, _class_dim(input, dim), dtype)


@_overridable
def log_softmax(
    input: _C.Var, dim: int | None = None, _stacklevel: int = 3, dtype: _types.dtype | None = None
) -> _C.Var:
    """The logarithm of `softmax`, without overflow or cancellation. `_stacklevel` changes nothing.

    >>> F.log_softmax(tapegrad.tensor([0.0, 1000.0]), dim=0)  # softmax(...).log() would give -inf
    tensor([-1000.,     0.])
    """
    return _C.log_softmax(input, _class_dim(input, dim), dtype)


@_overridable
def softmin(
    input: _C.Var, dim: int | None = None, _stacklevel: int = 3, dtype: _types.dtype | None = None
) -> _C.Var:
    """softmax(-input). `_stacklevel` changes nothing."""
    return softmax(-input, dim, dtype=dtype)


@_overridable
def triplet_margin_with_distance_loss(
    anchor: _C.Var,
    positive: _C.Var,
    negative: _C.Var,
    *,
    distance_function: _Callable[[_C.Var, _C.Var], _C.Var] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
) -> _C.Var:
    """`triplet_margin_loss` with any distance; by default `pairwise_distance`."""
    if not margin > 0:
        raise ValueError(f"triplet_margin_with_distance_loss: the margin must be positive, but is {margin}")
    distance = pairwise_distance if distance_function is None else distance_function
    near, far = distance(anchor, positive), distance(anchor, negative)
    if swap:
        far = far.minimum(distance(positive, negative))
    return margin_ranking_loss(far, near, _C.ones_like(far), margin, reduction=reduction)
