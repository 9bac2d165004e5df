"""The functions of `linalg` that are formulas in Python."""

from .._C import Var
from .._overriding import overridable


@overridable
def diagonal(A: Var, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Var:
    """A view of the diagonals, by default those of the last two dimensions."""
    return A.diagonal(offset, dim1, dim2)
