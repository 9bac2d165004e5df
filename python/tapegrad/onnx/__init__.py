"""Writes a model or a function as an ONNX file, which other runtimes can run. It needs the `onnx` extra."""

from typing import TYPE_CHECKING

from .. import _C, _lazy

__all__ = [
    "Dim",
    "ONNXProgram",
    "OnnxExporterError",
    "OperatorExportTypes",
    "TrainingMode",
    "export",
    "is_in_onnx_export",
]


def is_in_onnx_export() -> bool:
    """Whether `export` is running the model in this thread."""
    return bool(_C._is_listening())


if TYPE_CHECKING:
    from ._arguments import Dim, OperatorExportTypes, TrainingMode
    from ._export import export
    from ._program import ONNXProgram
    from ._values import OnnxExporterError
else:
    __getattr__, __dir__ = _lazy.attributes(
        __name__,
        (),
        {"export": "_export", "ONNXProgram": "_program", "OnnxExporterError": "_values"}
        | dict.fromkeys(("Dim", "OperatorExportTypes", "TrainingMode"), "_arguments"),
    )
