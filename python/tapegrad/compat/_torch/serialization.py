"""`save` and `load`, under the name of the file that has them in PyTorch."""

from tapegrad import load, save

__all__ = ["load", "save"]
