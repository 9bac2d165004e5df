"""`torch.ops.torchvision`."""

from collections.abc import Callable
from functools import partial

from . import _boxes, _deformable, _regions
from ._defining import define


def _cuda_version() -> int:
    """No CUDA was compiled in, so there is none to disagree with."""
    return -1


def _quantized(**arguments: object) -> None:
    raise NotImplementedError(
        "torchvision: qnms and qroi_align take quantized tensors, which tapegrad does not have"
    )


for _function in (_cuda_version, _boxes.nms, _boxes.box_iou_rotated):
    define("torchvision", _function.__name__, _function)

_BINS = "float spatial_scale, int pooled_height, int pooled_width"
_POOLING = f"Tensor input, Tensor rois, {_BINS}"
_SHAPE = "int batch_size, int channels, int height, int width"
_SAMPLING = "int sampling_ratio, bool aligned"
_MAPPED = f"Tensor grad, Tensor rois, Tensor channel_mapping, {_BINS}"
_DEFORMABLE = (
    "Tensor input, Tensor weight, Tensor offset, Tensor mask, Tensor bias, int stride_h, int stride_w, int pad_h, "
    "int pad_w, int dilation_h, int dilation_w, int groups, int offset_groups, bool use_mask"
)
_QUANTIZED = "Tensor input, Tensor rois, float input_scale, int input_zero_point, float rois_scale, int rois_zero_point"

# name -> its parameters, how many tensors it gives, and its kernel
_OPS: dict[str, tuple[str, int, Callable[..., object]]] = {
    "roi_align": (f"{_POOLING}, {_SAMPLING}", 1, _regions.roi_align),
    "_roi_align_backward": (
        f"Tensor grad, Tensor rois, {_BINS}, {_SHAPE}, {_SAMPLING}",
        1,
        _regions.roi_align_backward,
    ),
    "roi_pool": (_POOLING, 2, _regions.roi_pool),
    "_roi_pool_backward": (
        f"Tensor grad, Tensor rois, Tensor argmax, {_BINS}, {_SHAPE}",
        1,
        _regions.roi_pool_backward,
    ),
    "ps_roi_align": (f"{_POOLING}, int sampling_ratio", 2, partial(_regions.ps_roi, "ps_roi_align")),
    "_ps_roi_align_backward": (
        f"{_MAPPED}, int sampling_ratio, {_SHAPE}",
        1,
        partial(_regions.ps_roi_backward, "ps_roi_align"),
    ),
    "ps_roi_pool": (_POOLING, 2, partial(_regions.ps_roi, "ps_roi_pool")),
    "_ps_roi_pool_backward": (f"{_MAPPED}, {_SHAPE}", 1, partial(_regions.ps_roi_backward, "ps_roi_pool")),
    "deform_conv2d": (_DEFORMABLE, 1, _deformable.deform_conv2d),
    "_deform_conv2d_backward": (f"Tensor grad, {_DEFORMABLE}", 5, _deformable.deform_conv2d_backward),
    # torchvision registers rules for these two as it is imported, so they must exist.
    "qnms": ("Tensor dets, Tensor scores, float iou_threshold", 1, _quantized),
    "qroi_align": (f"{_QUANTIZED}, {_BINS}, {_SAMPLING}", 1, _quantized),
}
for _name, (_parameters, _count, _kernel) in _OPS.items():
    _results = "Tensor" if _count == 1 else f"({', '.join(['Tensor'] * _count)})"
    define("torchvision", _name, _kernel, f"({_parameters}) -> {_results}")
