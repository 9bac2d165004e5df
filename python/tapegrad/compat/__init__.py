"""Runs programs written for PyTorch, by binding `import torch` to tapegrad."""

from ._importing import explain, install

__all__ = ["explain", "install"]
