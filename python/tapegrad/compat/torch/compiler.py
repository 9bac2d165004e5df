"""Libraries ask these before they read a tensor's value, which an export cannot follow."""

from tapegrad.onnx import is_in_onnx_export as is_compiling
from tapegrad.onnx import is_in_onnx_export as is_exporting

__all__ = ["is_compiling", "is_exporting"]
