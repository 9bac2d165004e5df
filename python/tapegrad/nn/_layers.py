"""The convolutions, pooling and channel norms of `nn.functional`."""

from .. import _C

adaptive_avg_pool1d = _C._nn_adaptive_avg_pool1d
adaptive_avg_pool2d = _C._nn_adaptive_avg_pool2d
adaptive_avg_pool3d = _C._nn_adaptive_avg_pool3d
adaptive_max_pool1d = _C._nn_adaptive_max_pool1d
adaptive_max_pool2d = _C._nn_adaptive_max_pool2d
adaptive_max_pool3d = _C._nn_adaptive_max_pool3d
avg_pool1d = _C._nn_avg_pool1d
avg_pool2d = _C._nn_avg_pool2d
avg_pool3d = _C._nn_avg_pool3d
batch_norm = _C._nn_batch_norm
conv1d = _C._nn_conv1d
conv2d = _C._nn_conv2d
conv3d = _C._nn_conv3d
conv_transpose1d = _C._nn_conv_transpose1d
conv_transpose2d = _C._nn_conv_transpose2d
conv_transpose3d = _C._nn_conv_transpose3d
group_norm = _C._nn_group_norm
instance_norm = _C._nn_instance_norm
max_pool1d = _C._nn_max_pool1d
max_pool2d = _C._nn_max_pool2d
max_pool3d = _C._nn_max_pool3d

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool3d",
    "adaptive_max_pool1d",
    "adaptive_max_pool2d",
    "adaptive_max_pool3d",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "batch_norm",
    "conv1d",
    "conv2d",
    "conv3d",
    "conv_transpose1d",
    "conv_transpose2d",
    "conv_transpose3d",
    "group_norm",
    "instance_norm",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
]
