"""Exchanging tensors as capsules."""

from tapegrad import Var, from_dlpack

__all__ = ["from_dlpack", "to_dlpack"]


def to_dlpack(tensor: Var) -> object:
    return tensor.detach().__dlpack__()
