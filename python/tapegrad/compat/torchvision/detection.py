"""`torch.ops.torchvision`."""

from collections.abc import Callable

from tapegrad import library

from . import _boxes, _deformable, _regions
from ._defining import define


def _cuda_version() -> int:
    """No CUDA was compiled in, so there is none to disagree with."""
    return -1


def _quantized(*args: object) -> None:
    raise NotImplementedError(
        "torchvision: qnms and qroi_align take quantized tensors, which tapegrad does not have"
    )


_KERNELS: dict[str, Callable[..., object]] = {
    "_cuda_version": _cuda_version,
    "nms": _boxes.nms,
    "box_iou_rotated": _boxes.box_iou_rotated,
    "roi_align": _regions.roi_align,
    "_roi_align_backward": _regions.roi_align_backward,
    "ps_roi_align": _regions.ps_roi_align,
    "_ps_roi_align_backward": _regions.ps_roi_align_backward,
    "roi_pool": _regions.roi_pool,
    "_roi_pool_backward": _regions.roi_pool_backward,
    "ps_roi_pool": _regions.ps_roi_pool,
    "_ps_roi_pool_backward": _regions.ps_roi_pool_backward,
    "deform_conv2d": _deformable.deform_conv2d,
    "_deform_conv2d_backward": _deformable.deform_conv2d_backward,
}
for _name, _function in _KERNELS.items():
    define("torchvision", _name, _function)

# torchvision registers rules for these as it is imported, so they must exist.
for _name, _parameters in {
    "qnms": "Tensor dets, Tensor scores, float iou_threshold",
    "qroi_align": "Tensor input, Tensor rois, float input_scale, int input_zero_point, float rois_scale, "
    "int rois_zero_point, float spatial_scale, int pooled_height, int pooled_width, int sampling_ratio, bool aligned",
}.items():
    library.define(f"torchvision::{_name}", f"({_parameters}) -> Tensor")
    library.register_kernel(f"torchvision::{_name}", None, _quantized)
