"""From tapegrad's ops to ONNX's operators. An op's kind and fields come from its `describe` in C++."""

from . import _arrays, _elementwise, _layers, _matrices, _windows  # noqa: F401  (they fill the tables)
from ._table import TRANSLATIONS, VIEWS, Call

__all__ = ["TRANSLATIONS", "VIEWS", "Call"]
