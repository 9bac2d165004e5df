"""The small types that the extension hands out. It imports this module, so this one cannot import it."""

from __future__ import annotations

import enum
import math
import operator
from collections.abc import Iterable
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex, overload

if TYPE_CHECKING:
    from ._C import Var
    from ._C import device as device
    from ._C import dtype as dtype

# The extension adds this, and the classes `dtype` and `device`, which older pickles look for here.
DTYPES: dict[str, dtype]


class LinAlgError(RuntimeError):
    """A matrix is singular, not positive-definite, or not finite."""


class OutOfMemoryError(RuntimeError, MemoryError):
    """A tensor does not fit in memory."""


class Size(tuple[int, ...]):
    """A tensor's shape."""

    __slots__ = ()

    def __new__(cls, sizes: Iterable[SupportsIndex] = ()) -> Size:
        # What `onnx.export` hands out for a size passes for an int, and has to stay as it is.
        return super().__new__(cls, [n if n.__class__ is int else operator.index(n) for n in sizes])

    def numel(self) -> int:
        """The product of the sizes."""
        return math.prod(self)

    @overload
    def __getitem__(self, index: SupportsIndex) -> int: ...
    @overload
    def __getitem__(self, index: slice) -> Size: ...
    def __getitem__(self, index: SupportsIndex | slice) -> int | Size:
        item = tuple.__getitem__(self, index)
        return tuple.__new__(Size, item) if isinstance(item, tuple) else item

    def __add__(self, other: tuple[Any, ...]) -> Size:
        return Size(tuple.__add__(self, other))

    def __mul__(self, times: SupportsIndex) -> Size:
        return Size(tuple.__mul__(self, times))

    __rmul__ = __mul__

    def __repr__(self) -> str:
        return f"tapegrad.Size({list(self)})"


class memory_format(enum.Enum):
    """The order of a tensor's elements in memory, which changes no value."""

    preserve_format = enum.auto()
    contiguous_format = enum.auto()
    channels_last = enum.auto()
    channels_last_3d = enum.auto()

    def __repr__(self) -> str:
        return f"tapegrad.{self.name}"

    __str__ = __repr__


class layout(enum.Enum):
    """How a tensor's elements are stored. No tensor has the two layouts of blocks, whose names are for comparisons."""

    strided = enum.auto()
    sparse_coo = enum.auto()
    sparse_csr = enum.auto()
    sparse_csc = enum.auto()
    sparse_bsr = enum.auto()
    sparse_bsc = enum.auto()

    def __repr__(self) -> str:
        return f"tapegrad.{self.name}"

    __str__ = __repr__


class RemovableHandle:
    """What registering a hook returns. As a context manager, it removes the hook at the end."""

    next_id = 0

    def __init__(self, hooks_dict: Any, *, extra_dict: Any = None) -> None:
        """Takes the dicts in which the caller will put a hook under the key `id`, or a function that removes one."""
        self.id = RemovableHandle.next_id
        RemovableHandle.next_id += 1
        extras = [] if extra_dict is None else extra_dict if isinstance(extra_dict, list) else [extra_dict]
        self._homes = [hooks_dict, *extras]

    def remove(self) -> None:
        """Stops the hook from being called."""
        for home in self._homes:
            home() if callable(home) else home.pop(self.id, None)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A key from another process must not be given out again."""
        vars(self).update(state if "id" in state else {"id": -1, "_homes": [state["_remove"]]})
        RemovableHandle.next_id = max(RemovableHandle.next_id, self.id + 1)

    def __enter__(self) -> RemovableHandle:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


class Operation(NamedTuple):
    """One op on a tape. An operand that was left out has the id 0."""

    name: str
    input_ids: tuple[int, ...]
    output_ids: tuple[int, ...]
    input_shapes: tuple[Size, ...]
    output_shapes: tuple[Size, ...]


class Edge(NamedTuple):
    """The positions on a tape of two ops, and the id of the Var that one hands to the other."""

    producer: int
    consumer: int
    var_id: int


class ValuesIndices(NamedTuple):
    """Elements that were chosen along a dimension, and their positions in it."""

    values: Var
    indices: Var


class MinMax(NamedTuple):
    """The smallest and the largest elements."""

    min: Var
    max: Var


class Histogram(NamedTuple):
    """The count or density in each bin, and the edges, of which there is one more."""

    hist: Var
    bin_edges: Var


class HistogramDD(NamedTuple):
    """The count or density in each cell, and the edges for each coordinate."""

    hist: Var
    bin_edges: tuple[Var, ...]


class MantissaExponent(NamedTuple):
    """Floats as mantissa * 2 ** exponent."""

    mantissa: Var
    exponent: Var


class SignLogDet(NamedTuple):
    """A determinant as sign * exp(logabsdet)."""

    sign: Var
    logabsdet: Var


class Eigen(NamedTuple):
    """The eigenvalues, and a matrix with their eigenvectors as columns."""

    eigenvalues: Var
    eigenvectors: Var


class Svd(NamedTuple):
    """The factors of U @ diag(S) @ Vh, with the singular values S in falling order."""

    U: Var
    S: Var
    Vh: Var


class SvdWithV(NamedTuple):
    """The factors of U @ diag(S) @ V.mH, with the singular values S in falling order."""

    U: Var
    S: Var
    V: Var


class Qr(NamedTuple):
    """The factors of Q @ R: Q has orthonormal columns, and R is upper triangular."""

    Q: Var
    R: Var


class LeastSquares(NamedTuple):
    """The X that makes A @ X - B least, the squared errors by column, and the rank and singular values of A."""

    solution: Var
    residuals: Var
    rank: Var
    singular_values: Var


class Plu(NamedTuple):
    """The factors of P @ L @ U: a permutation, and a lower and an upper triangle."""

    P: Var
    L: Var
    U: Var


class Lu(NamedTuple):
    """L and U in one matrix, and the row that each step swapped in, counted from 1."""

    LU: Var
    pivots: Var


class LuInfo(NamedTuple):
    """LU factors, and 0 or the place of the first zero pivot."""

    LU: Var
    pivots: Var
    info: Var


class Ldl(NamedTuple):
    """L and D in one matrix, and the pivots, as LAPACK's sytrf gives them."""

    LD: Var
    pivots: Var


class LdlInfo(NamedTuple):
    """LDL factors, and 0 or the place of the first zero pivot."""

    LD: Var
    pivots: Var
    info: Var


class CholeskyInfo(NamedTuple):
    """A Cholesky factor, and 0 or the order of the first leading minor that is not positive-definite."""

    L: Var
    info: Var


class InverseInfo(NamedTuple):
    """An inverse, and 0 or the place of the first zero pivot."""

    inverse: Var
    info: Var


class SolutionInfo(NamedTuple):
    """A system's solution, and 0 or the place of the first zero pivot."""

    result: Var
    info: Var


class TriangularSolution(NamedTuple):
    """A triangular system's solution, and a copy of its matrix."""

    solution: Var
    cloned_coefficient: Var


class Reflectors(NamedTuple):
    """R with Householder's vectors below it, and their scales."""

    a: Var
    tau: Var


# A row of the binding table that names one of these as its result returns one.
NAMED_RESULTS = SimpleNamespace(
    **{
        result.__name__: result
        for result in (
            ValuesIndices,
            MinMax,
            Histogram,
            HistogramDD,
            MantissaExponent,
            SignLogDet,
            Eigen,
            Svd,
            SvdWithV,
            Qr,
            LeastSquares,
            Plu,
            Lu,
            LuInfo,
            Ldl,
            LdlInfo,
            CholeskyInfo,
            InverseInfo,
            SolutionInfo,
            TriangularSolution,
            Reflectors,
        )
    }
)
