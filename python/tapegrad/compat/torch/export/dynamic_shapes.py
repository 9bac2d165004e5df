"""The dynamic sizes that `onnx.export` takes."""

from tapegrad.onnx import Dim

__all__ = ["Dim"]
