"""Dual tensors: each carries a tangent, which every op pushes forward."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from .. import _C
from .._C import Var

__all__ = ["UnpackedDualTensor", "dual_level", "make_dual", "unpack_dual"]


class UnpackedDualTensor(NamedTuple):
    """A value, and its tangent or None."""

    primal: Var
    tangent: Var | None


@contextmanager
def dual_level() -> Iterator[None]:
    """The scope in which tangents exist. It belongs to the whole process, and does not nest."""
    _C._open_dual_level()
    try:
        yield
    finally:
        _C._close_dual_level()


def make_dual(tensor: Var, tangent: Var) -> Var:
    """A copy of `tensor` that carries `tangent`. Gradients flow through it to both."""
    return _C._make_dual(tensor, tangent)


def unpack_dual(tensor: Var) -> UnpackedDualTensor:
    """The value without its tangent, and the tangent, which is None for a constant."""
    return UnpackedDualTensor(_C._primal_of(tensor), _C._tangent_of(tensor))
