"""Looking at the values inside a transform."""

from .. import _C
from .._C import Var


def debug_unwrap(tensor: Var, *, recurse: bool = True) -> Var:
    """The values under a transform's tensor, such as the whole batch under `vmap`, to print or inspect.

    Without `recurse`, only the innermost transform is taken off. Derivatives do not pass through the result.
    """
    if not _C._is_transformed(tensor):
        return tensor
    unwrapped: Var = _C._unwrapped(tensor, recurse)
    return unwrapped
