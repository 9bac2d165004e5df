# The extension's types. `make stubs` writes the generated parts from the binding table.
# mypy: disable-error-code="overload-overlap, overload-cannot-match"

import builtins
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, SupportsIndex, TypeAlias, TypeVar, overload

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from . import _types
from ._tensor.storage import Storage, TypedStorage, UntypedStorage
from ._types import (
    CholeskyInfo,
    Edge,
    Eigen,
    Histogram,
    HistogramDD,
    InverseInfo,
    Ldl,
    LdlInfo,
    LeastSquares,
    Lu,
    LuInfo,
    MantissaExponent,
    MinMax,
    Operation,
    Plu,
    Qr,
    Reflectors,
    RemovableHandle,
    SignLogDet,
    Size,
    SolutionInfo,
    Svd,
    SvdWithV,
    TriangularSolution,
    ValuesIndices,
)

# Generated names
__all__ = [
    "Generator",
    "NoGrad",
    "Tape",
    "Var",
    "abs",
    "absolute",
    "acos",
    "acosh",
    "add",
    "addbmm",
    "addcdiv",
    "addcmul",
    "addmm",
    "addmv",
    "addr",
    "adjoint",
    "alias_copy",
    "all",
    "allclose",
    "amax",
    "amin",
    "aminmax",
    "angle",
    "any",
    "arange",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "argmax",
    "argmin",
    "argsort",
    "argwhere",
    "as_strided",
    "as_strided_copy",
    "as_strided_scatter",
    "as_tensor",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "available_memory",
    "baddbmm",
    "bernoulli",
    "bincount",
    "bitwise_and",
    "bitwise_left_shift",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "block_diag",
    "bmm",
    "broadcast_tensors",
    "broadcast_to",
    "bucketize",
    "can_cast",
    "cartesian_prod",
    "cat",
    "cdist",
    "ceil",
    "channel_shuffle",
    "cholesky",
    "cholesky_inverse",
    "cholesky_solve",
    "chunk",
    "clamp",
    "clamp_max",
    "clamp_min",
    "clip",
    "clone",
    "column_stack",
    "complex",
    "concat",
    "concatenate",
    "conj",
    "conj_physical",
    "copysign",
    "corrcoef",
    "cos",
    "cosh",
    "cosine_similarity",
    "count_nonzero",
    "cov",
    "cross",
    "cummax",
    "cummin",
    "cumprod",
    "cumsum",
    "cumulative_trapezoid",
    "default_generator",
    "deg2rad",
    "det",
    "detach",
    "detach_copy",
    "device",
    "diag",
    "diag_embed",
    "diagflat",
    "diagonal",
    "diagonal_copy",
    "diagonal_scatter",
    "diff",
    "digamma",
    "dist",
    "div",
    "divide",
    "dot",
    "dsplit",
    "dstack",
    "dtype",
    "einsum",
    "empty",
    "empty_lasting",
    "empty_like",
    "empty_permuted",
    "empty_strided",
    "enable_grad",
    "eq",
    "equal",
    "erf",
    "erfc",
    "erfinv",
    "exp",
    "exp2",
    "expand_copy",
    "expm1",
    "eye",
    "fill",
    "fill_",
    "fix",
    "flatten",
    "flip",
    "fliplr",
    "flipud",
    "float_power",
    "floor",
    "floor_divide",
    "fmax",
    "fmin",
    "fmod",
    "frac",
    "frexp",
    "full",
    "full_like",
    "gather",
    "gcd",
    "ge",
    "geqrf",
    "ger",
    "get_default_device",
    "get_default_dtype",
    "get_device",
    "get_num_threads",
    "gradient",
    "greater",
    "greater_equal",
    "gt",
    "hash_tensor",
    "heaviside",
    "histc",
    "histogram",
    "histogramdd",
    "hsplit",
    "hstack",
    "hypot",
    "i0",
    "igamma",
    "igammac",
    "imag",
    "index_add",
    "index_copy",
    "index_fill",
    "index_put",
    "index_reduce",
    "index_select",
    "inner",
    "inverse",
    "is_complex",
    "is_conj",
    "is_floating_point",
    "is_grad_enabled",
    "is_neg",
    "is_nonzero",
    "is_recording",
    "is_same_size",
    "is_signed",
    "isclose",
    "isfinite",
    "isin",
    "isinf",
    "isnan",
    "isneginf",
    "isposinf",
    "isreal",
    "istft",
    "kron",
    "kthvalue",
    "lcm",
    "ldexp",
    "le",
    "lerp",
    "less",
    "less_equal",
    "lgamma",
    "linspace",
    "log",
    "log10",
    "log1p",
    "log2",
    "log_softmax",
    "logaddexp",
    "logaddexp2",
    "logcumsumexp",
    "logdet",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "logit",
    "logspace",
    "logsumexp",
    "lt",
    "lu",
    "lu_solve",
    "lu_unpack",
    "masked_fill",
    "masked_scatter",
    "masked_select",
    "matmul",
    "matrix_exp",
    "matrix_power",
    "max",
    "maximum",
    "mean",
    "median",
    "meshgrid",
    "min",
    "minimum",
    "mm",
    "mode",
    "moveaxis",
    "movedim",
    "msort",
    "mul",
    "multinomial",
    "multiply",
    "mv",
    "mvlgamma",
    "nan_to_num",
    "nanmean",
    "nanmedian",
    "nanquantile",
    "nansum",
    "narrow",
    "narrow_copy",
    "native_batch_norm",
    "native_group_norm",
    "native_layer_norm",
    "ne",
    "neg",
    "negative",
    "nextafter",
    "nonzero",
    "nonzero_static",
    "norm",
    "normal",
    "not_equal",
    "numel",
    "ones",
    "ones_like",
    "orgqr",
    "ormqr",
    "outer",
    "pairwise_distance",
    "pdist",
    "permute",
    "permute_copy",
    "pinverse",
    "pixel_shuffle",
    "pixel_unshuffle",
    "poisson",
    "polar",
    "polygamma",
    "positive",
    "pow",
    "prelu",
    "prod",
    "promote_types",
    "put",
    "qr",
    "quantile",
    "rad2deg",
    "rand",
    "rand_like",
    "randint",
    "randint_like",
    "randn",
    "randn_like",
    "randperm",
    "ravel",
    "real",
    "reciprocal",
    "relu",
    "remainder",
    "renorm",
    "repeat_interleave",
    "reshape",
    "resolve_conj",
    "resolve_neg",
    "result_type",
    "roll",
    "rot90",
    "round",
    "row_stack",
    "rsqrt",
    "rsub",
    "scalar_tensor",
    "scatter",
    "scatter_add",
    "scatter_reduce",
    "searchsorted",
    "segment_reduce",
    "select",
    "select_copy",
    "select_scatter",
    "selu",
    "set_default_device",
    "set_default_dtype",
    "set_num_threads",
    "sgn",
    "sigmoid",
    "sign",
    "signbit",
    "sin",
    "sinc",
    "sinh",
    "slice_copy",
    "slice_scatter",
    "slogdet",
    "softmax",
    "sort",
    "split",
    "split_copy",
    "split_with_sizes",
    "split_with_sizes_copy",
    "sqrt",
    "square",
    "squeeze",
    "squeeze_copy",
    "stack",
    "std",
    "std_mean",
    "stft",
    "sub",
    "subtract",
    "sum",
    "svd",
    "swapaxes",
    "swapdims",
    "t",
    "t_copy",
    "take",
    "take_along_dim",
    "tan",
    "tanh",
    "tensor",
    "tensor_split",
    "tensordot",
    "tile",
    "topk",
    "trace",
    "transpose",
    "transpose_copy",
    "trapezoid",
    "trapz",
    "triangular_solve",
    "tril",
    "tril_indices",
    "triu",
    "triu_indices",
    "true_divide",
    "trunc",
    "unbind",
    "unbind_copy",
    "unflatten",
    "unfold_copy",
    "unique",
    "unique_consecutive",
    "unravel_index",
    "unsafe_chunk",
    "unsafe_split",
    "unsafe_split_with_sizes",
    "unsqueeze",
    "unsqueeze_copy",
    "var",
    "var_mean",
    "vdot",
    "view_as_complex",
    "view_as_complex_copy",
    "view_as_real",
    "view_as_real_copy",
    "view_copy",
    "vsplit",
    "vstack",
    "where",
    "xlogy",
    "zero_",
    "zeros",
    "zeros_like",
]
# End of the generated names

Operand: TypeAlias = Var | builtins.complex | np.number[Any] | np.bool_ | NDArray[Any]
Ints: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Device: TypeAlias = str | int | _types.device
_Subclass = TypeVar("_Subclass", bound=Var)
_Decorated = TypeVar("_Decorated", bound=Callable[..., Any])

class _Function:
    __name__: str
    _is_overridable: builtins.bool
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

class _Method:
    __name__: str
    _is_overridable: builtins.bool
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

class _Leaf:
    next_functions: tuple[()]
    variable: Var
    def register_prehook(self, fn: Callable[..., Any]) -> RemovableHandle: ...
    def register_hook(self, fn: Callable[..., Any]) -> RemovableHandle: ...
    def name(self) -> str: ...

class _Node:
    next_functions: tuple[tuple[_Node | _Leaf | None, builtins.int], ...]
    def register_prehook(self, fn: Callable[..., Any]) -> RemovableHandle: ...
    def register_hook(self, fn: Callable[..., Any]) -> RemovableHandle: ...
    def name(self) -> str: ...

class _SavedHooks:
    def __init__(self, pack: Callable[[Var], Any], unpack: Callable[[Any], Var], /) -> None: ...
    def open(self) -> None: ...
    def close(self) -> None: ...

class Var:
    """An array with a gradient. `Var(3, 4)` has that shape, `Var([1, 2])` those values in the default
    dtype, and `Var(array)` shares a NumPy array's memory and dtype. `Tensor` is another name for it.
    Where the class attribute `keeps_array_dtype` is false, `Var(array)` without keywords has the
    default dtype.

    Make one with `tapegrad.tensor`, `zeros`, `randn` and the like. Its main attributes are `shape`, `dtype`,
    `device`, `requires_grad` and `grad`.

    Arithmetic works element by element, and broadcasts: shapes are lined up from their last dimensions, and a
    dimension that is missing or has size 1 is stretched to fit the other. `@` is the matrix product.

    Indexing is NumPy's. Numbers and slices give views, which share the elements; bool masks and tensors of
    positions give copies. A method whose name ends in `_` changes the tensor in place.

    >>> x = tapegrad.tensor([[1, 2, 3], [4, 5, 6]])
    >>> x + tapegrad.tensor([10, 20, 30])
    tensor([[11, 22, 33],
            [14, 25, 36]])
    >>> x[0], x[:, -1], x[x > 4]
    (tensor([1, 2, 3]), tensor([3, 6]), tensor([5, 6]))
    """

    __array_priority__: builtins.int
    keeps_array_dtype: ClassVar[builtins.bool]
    _is_dense: ClassVar[builtins.bool]
    layout: _types.layout
    is_sparse: builtins.bool
    is_sparse_csr: builtins.bool
    grad_fn: _Node | None
    real: Var
    imag: Var
    T: Var
    H: Var
    mT: Var
    mH: Var
    itemsize: builtins.int
    nbytes: builtins.int
    def __new__(
        cls, *data: Any, requires_grad: builtins.bool = False, device: Device | None = None
    ) -> Self: ...
    def coalesce(self) -> Var: ...
    def indices(self) -> Var: ...
    def values(self) -> Var: ...
    def crow_indices(self) -> Var: ...
    def col_indices(self) -> Var: ...
    def ccol_indices(self) -> Var: ...
    def row_indices(self) -> Var: ...
    def _indices(self) -> Var: ...
    def _values(self) -> Var: ...
    def to_sparse_coo(self) -> Var: ...
    def _nnz(self) -> builtins.int: ...
    def sparse_resize_(
        self, size: Sequence[builtins.int], sparse_dim: builtins.int, dense_dim: builtins.int
    ) -> Var: ...
    def sparse_resize_and_clear_(
        self, size: Sequence[builtins.int], sparse_dim: builtins.int, dense_dim: builtins.int
    ) -> Var: ...
    def sparse_dim(self) -> builtins.int: ...
    def dense_dim(self) -> builtins.int: ...
    def is_coalesced(self) -> builtins.bool: ...
    def _coalesced_(self, coalesced: builtins.bool) -> Var: ...
    def to_dense(
        self, dtype: _types.dtype | None = None, *, masked_grad: builtins.bool | None = None
    ) -> Var: ...
    def to_sparse(
        self,
        sparse_dim: builtins.int | None = None,
        *,
        layout: _types.layout | None = None,
        blocksize: Sequence[builtins.int] | None = None,
        dense_dim: builtins.int | None = None,
    ) -> Var: ...
    def to_sparse_csr(self, dense_dim: builtins.int | None = None) -> Var: ...
    def to_sparse_csc(self, dense_dim: builtins.int | None = None) -> Var: ...
    def sparse_mask(self, mask: Var) -> Var: ...
    def smm(self, mat: Var) -> Var: ...
    def sspaddmm(self, mat1: Var, mat2: Var, *, beta: Any = 1, alpha: Any = 1) -> Var: ...
    def __len__(self) -> builtins.int: ...
    def __iter__(self) -> Iterator[Var]: ...
    def __reversed__(self) -> Var: ...
    def __contains__(self, element: Operand) -> builtins.bool: ...
    def __getitem__(self, key: Any) -> Var: ...
    def __setitem__(self, key: Any, value: Operand | Sequence[Any]) -> None: ...
    def __bool__(self) -> builtins.bool: ...
    def __int__(self) -> builtins.int: ...
    def __index__(self) -> builtins.int: ...
    def __float__(self) -> builtins.float: ...
    def __complex__(self) -> builtins.complex: ...
    def __round__(self, digits: builtins.int | None = None) -> Any: ...
    def __hash__(self) -> builtins.int: ...
    def __array__(self, dtype: Any = None, copy: builtins.bool | None = None) -> NDArray[Any]: ...
    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: Any = None,
        dl_device: Any = None,
        copy: builtins.bool | None = None,
    ) -> Any: ...
    def __dlpack_device__(self) -> tuple[builtins.int, builtins.int]: ...
    def __eq__(self, other: object) -> Var: ...  # type: ignore[override]
    def __ne__(self, other: object) -> Var: ...  # type: ignore[override]
    def __neg__(self) -> Var: ...
    def __pos__(self) -> Var: ...
    def __abs__(self) -> Var: ...
    def __invert__(self) -> Var: ...
    def __lt__(self, other: Operand) -> Var: ...
    def __le__(self, other: Operand) -> Var: ...
    def __gt__(self, other: Operand) -> Var: ...
    def __ge__(self, other: Operand) -> Var: ...
    def __matmul__(self, other: Operand) -> Var: ...
    def __rmatmul__(self, other: Operand) -> Var: ...
    def __add__(self, other: Operand) -> Var: ...
    def __radd__(self, other: Operand) -> Var: ...
    def __iadd__(self, other: Operand) -> Self: ...
    def __sub__(self, other: Operand) -> Var: ...
    def __rsub__(self, other: Operand) -> Var: ...
    def __isub__(self, other: Operand) -> Self: ...
    def __mul__(self, other: Operand) -> Var: ...
    def __rmul__(self, other: Operand) -> Var: ...
    def __imul__(self, other: Operand) -> Self: ...
    def __truediv__(self, other: Operand) -> Var: ...
    def __rtruediv__(self, other: Operand) -> Var: ...
    def __itruediv__(self, other: Operand) -> Self: ...
    def __floordiv__(self, other: Operand) -> Var: ...
    def __rfloordiv__(self, other: Operand) -> Var: ...
    def __ifloordiv__(self, other: Operand) -> Self: ...
    def __mod__(self, other: Operand) -> Var: ...
    def __rmod__(self, other: Operand) -> Var: ...
    def __imod__(self, other: Operand) -> Self: ...
    def __pow__(self, other: Operand) -> Var: ...
    def __rpow__(self, other: Operand) -> Var: ...
    def __ipow__(self, other: Operand) -> Self: ...
    def __and__(self, other: Operand) -> Var: ...
    def __rand__(self, other: Operand) -> Var: ...
    def __iand__(self, other: Operand) -> Self: ...
    def __or__(self, other: Operand) -> Var: ...
    def __ror__(self, other: Operand) -> Var: ...
    def __ior__(self, other: Operand) -> Self: ...
    def __xor__(self, other: Operand) -> Var: ...
    def __rxor__(self, other: Operand) -> Var: ...
    def __ixor__(self, other: Operand) -> Self: ...
    def __lshift__(self, other: Operand) -> Var: ...
    def __rlshift__(self, other: Operand) -> Var: ...
    def __ilshift__(self, other: Operand) -> Self: ...
    def __rshift__(self, other: Operand) -> Var: ...
    def __rrshift__(self, other: Operand) -> Var: ...
    def __irshift__(self, other: Operand) -> Self: ...
    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any: ...
    def as_subclass(self, cls: builtins.type[_Subclass]) -> _Subclass: ...
    def apply_(self, callable: Callable[[Any], Any]) -> Self: ...
    def map_(self, tensor: Var, callable: Callable[[Any, Any], Any]) -> Self: ...
    def map2_(self, x: Var, y: Var, callable: Callable[[Any, Any, Any], Any]) -> Self: ...
    def __div__(self, other: Operand) -> Var: ...
    def __rdiv__(self, other: Operand) -> Var: ...
    def new(self, *args: Any, device: Device | None = None) -> Var: ...
    def resize_(self, *size: Any) -> Self: ...
    def resize_as_(self, other: Var) -> Self: ...
    def register_post_accumulate_grad_hook(self, hook: Callable[[Var], object]) -> RemovableHandle: ...
    def is_inference(self) -> builtins.bool: ...
    def is_shared(self) -> builtins.bool: ...
    def share_memory_(self) -> Self: ...
    def untyped_storage(self) -> UntypedStorage: ...
    def storage(self) -> TypedStorage: ...
    def is_set_to(self, tensor: Var) -> builtins.bool: ...
    def set_(
        self,
        source: Var | Storage | None = None,
        storage_offset: builtins.int = 0,
        size: Sequence[builtins.int] | None = None,
        stride: Sequence[builtins.int] | None = None,
    ) -> Var: ...
    def type(self, dtype: Any = None, non_blocking: builtins.bool = False) -> Any: ...
    # Generated methods
    @property
    def shape(self) -> Size:
        """The size of each dimension."""
    @property
    def ndim(self) -> builtins.int:
        """The number of dimensions."""
    @property
    def dtype(self) -> _types.dtype:
        """The type of the elements."""
    @property
    def device(self) -> _types.device:
        """Where the elements are."""
    @property
    def is_cpu(self) -> builtins.bool:
        """Whether it is on the CPU."""
    @property
    def is_cuda(self) -> builtins.bool:
        """Whether it is on the GPU."""
    @property
    def is_meta(self) -> builtins.bool:
        """Whether it has a shape and no elements."""
    @property
    def id(self) -> builtins.int:
        """A number that no other Var ever has; copies share it."""
    @property
    def is_leaf(self) -> builtins.bool:
        """Whether no recorded op made it."""
    @property
    def retains_grad(self) -> builtins.bool:
        """Whether `retain_grad` makes this tensor keep its gradient, though it is no leaf."""
    @property
    def has_grad(self) -> builtins.bool:
        """Whether a gradient has arrived."""
    @property
    def _version(self) -> builtins.int:
        """Raised by every write to its memory."""
    @property
    def _base(self) -> Var | None:
        """Of a view, the tensor that owns the elements."""
    @property
    def requires_grad(self) -> builtins.bool:
        """Whether ops on it are recorded. Can be assigned."""
    @requires_grad.setter
    def requires_grad(self, value: builtins.bool) -> None: ...
    @property
    def grad(self) -> Var | None:
        """The sum of the gradients that have arrived. Can be assigned."""
    @grad.setter
    def grad(self, value: Var | None) -> None: ...
    @property
    def data(self) -> Var:
        """The same elements outside the graph. Can be assigned."""
    @data.setter
    def data(self, value: Var) -> None: ...
    def abs(self) -> Var:
        """The magnitude. Its gradient at zero is zero.

        >>> tapegrad.tensor([-2.0, 0.0, 3.0]).abs()
        tensor([2., 0., 3.])
        """
    def abs_(self) -> Var:
        """The in-place form of `abs`."""
    def absolute(self) -> Var:
        """The magnitude. Its gradient at zero is zero.

        >>> tapegrad.tensor([-2.0, 0.0, 3.0]).abs()
        tensor([2., 0., 3.])
        """
    def absolute_(self) -> Var:
        """The in-place form of `abs`."""
    def acos(self) -> Var:
        """The inverse cosine."""
    def acos_(self) -> Var:
        """The in-place form of `acos`."""
    def acosh(self) -> Var:
        """The inverse hyperbolic cosine."""
    def acosh_(self) -> Var:
        """The in-place form of `acosh`."""
    @overload
    def add(self, other: Operand) -> Var:
        """input + alpha * other"""
    @overload
    def add(self, other: Operand, *, alpha: Operand) -> Var: ...
    @overload
    def add(self, alpha: Operand, other: Var) -> Var: ...
    @overload
    def add_(self, other: Operand) -> Var:
        """The in-place form of `add`."""
    @overload
    def add_(self, other: Operand, *, alpha: Operand) -> Var: ...
    @overload
    def add_(self, alpha: Operand, other: Var) -> Var: ...
    def addbmm(self, batch1: Var, batch2: Var, *, beta: Operand = 1, alpha: Operand = 1) -> Var:
        """beta * input + alpha * (batch1 @ batch2).sum(0)"""
    def addbmm_(self, batch1: Var, batch2: Var, *, beta: Operand = 1, alpha: Operand = 1) -> Var:
        """The in-place form of `addbmm`."""
    @overload
    def addcdiv(self, tensor1: Var, tensor2: Var, *, value: Operand = 1) -> Var:
        """input + value * tensor1 / tensor2"""
    @overload
    def addcdiv(self, value: Operand, tensor1: Var, tensor2: Var) -> Var: ...
    @overload
    def addcdiv_(self, tensor1: Var, tensor2: Var, *, value: Operand = 1) -> Var:
        """The in-place form of `addcdiv`."""
    @overload
    def addcdiv_(self, value: Operand, tensor1: Var, tensor2: Var) -> Var: ...
    @overload
    def addcmul(self, tensor1: Var, tensor2: Var, *, value: Operand = 1) -> Var:
        """input + value * tensor1 * tensor2"""
    @overload
    def addcmul(self, value: Operand, tensor1: Var, tensor2: Var) -> Var: ...
    @overload
    def addcmul_(self, tensor1: Var, tensor2: Var, *, value: Operand = 1) -> Var:
        """The in-place form of `addcmul`."""
    @overload
    def addcmul_(self, value: Operand, tensor1: Var, tensor2: Var) -> Var: ...
    def addmm(self, mat1: Var, mat2: Var, *, beta: Operand = 1, alpha: Operand = 1) -> Var:
        """beta * input + alpha * (mat1 @ mat2)"""
    def addmm_(self, mat1: Var, mat2: Var, *, beta: Operand = 1, alpha: Operand = 1) -> Var:
        """The in-place form of `addmm`."""
    def addmv(self, mat: Var, vec: Var, *, beta: Operand = 1, alpha: Operand = 1) -> Var:
        """beta * input + alpha * (mat @ vec)"""
    def addmv_(self, mat: Var, vec: Var, *, beta: Operand = 1, alpha: Operand = 1) -> Var:
        """The in-place form of `addmv`."""
    def addr(self, vec1: Var, vec2: Var, *, beta: Operand = 1, alpha: Operand = 1) -> Var:
        """beta * input + alpha * outer(vec1, vec2)"""
    def addr_(self, vec1: Var, vec2: Var, *, beta: Operand = 1, alpha: Operand = 1) -> Var:
        """The in-place form of `addr`."""
    def adjoint(self) -> Var:
        """The conjugate transpose of the last two dimensions."""
    def all(self, dim: Ints | None = None, keepdim: builtins.bool = False) -> Var:
        """Whether every element is nonzero.

        The result is a bool tensor. `dim` and `keepdim` are as in `sum`.

        >>> (tapegrad.tensor([[1, 2], [3, -4]]) > 0).all(dim=1)
        tensor([ True, False])
        """
    def allclose(
        self,
        other: Var,
        rtol: builtins.float = 1e-05,
        atol: builtins.float = 1e-08,
        equal_nan: builtins.bool = False,
    ) -> builtins.bool:
        """Whether `isclose` holds everywhere.

            abs(input - other) <= atol + rtol * abs(other)

        The two broadcast, and the result is a Python bool. Compare computed floats with this, since each op rounds.

        >>> a = tapegrad.tensor(0.1, dtype=tapegrad.float64)
        >>> bool(a + 0.2 == 0.3), tapegrad.allclose(a + 0.2, a.new_tensor(0.3))
        (False, True)
        """
    def amax(self, dim: Ints | None = None, keepdim: builtins.bool = False) -> Var:
        """The largest elements. NaN wins, and ties share the gradient."""
    def amin(self, dim: Ints | None = None, keepdim: builtins.bool = False) -> Var:
        """The smallest elements. NaN wins, and ties share the gradient."""
    def aminmax(self, *, dim: Ints | None = None, keepdim: builtins.bool = False) -> MinMax:
        """`amin` and `amax`."""
    def angle(self) -> Var:
        """The argument, in radians."""
    def any(self, dim: Ints | None = None, keepdim: builtins.bool = False) -> Var:
        """Whether any element is nonzero.

        The result is a bool tensor. `dim` and `keepdim` are as in `sum`.

        >>> tapegrad.tensor([1.0, tapegrad.nan]).isnan().any()
        tensor(True)
        """
    def arccos(self) -> Var:
        """The inverse cosine."""
    def arccos_(self) -> Var:
        """The in-place form of `acos`."""
    def arccosh(self) -> Var:
        """The inverse hyperbolic cosine."""
    def arccosh_(self) -> Var:
        """The in-place form of `acosh`."""
    def arcsin(self) -> Var:
        """The inverse sine."""
    def arcsin_(self) -> Var:
        """The in-place form of `asin`."""
    def arcsinh(self) -> Var:
        """The inverse hyperbolic sine."""
    def arcsinh_(self) -> Var:
        """The in-place form of `asinh`."""
    def arctan(self) -> Var:
        """The inverse tangent."""
    def arctan2(self, other: Operand) -> Var:
        """The angle of the point (other, input)."""
    def arctan2_(self, other: Operand) -> Var:
        """The in-place form of `atan2`."""
    def arctan_(self) -> Var:
        """The in-place form of `atan`."""
    def arctanh(self) -> Var:
        """The inverse hyperbolic tangent."""
    def arctanh_(self) -> Var:
        """The in-place form of `atanh`."""
    def argmax(self, dim: builtins.int | None = None, keepdim: builtins.bool = False) -> Var:
        """The first position of the largest element along `dim`, or in the flattened input.

        The result is int64, and so has no gradient. `keepdim` is as in `sum`.

        >>> logits = tapegrad.tensor([[0.1, 2.0, -1.0], [3.0, 0.0, 0.5]])
        >>> logits.argmax(dim=1)  # each row's class
        tensor([1, 0])
        """
    def argmin(self, dim: builtins.int | None = None, keepdim: builtins.bool = False) -> Var:
        """The first position of the smallest element along `dim`, or in the flattened input.

        The result is int64, and so has no gradient. `keepdim` is as in `sum`.

        >>> centres = tapegrad.tensor([0.0, 5.0, 10.0])
        >>> (centres - 6).abs().argmin()  # the nearest to 6
        tensor(1)
        """
    def argsort(
        self, dim: builtins.int = -1, descending: builtins.bool = False, stable: builtins.bool = False
    ) -> Var:
        """The positions that `sort` gives. It is stable whatever `stable` says.

        Index with them to put one tensor in the order of another.

        >>> ages, ids = tapegrad.tensor([30, 10, 20]), tapegrad.tensor([7, 8, 9])
        >>> ids[ages.argsort(descending=True)]
        tensor([7, 9, 8])
        """
    def argwhere(self) -> Var:
        """The positions of the nonzero elements, one row each."""
    def as_strided(self, size: Ints, stride: Ints, storage_offset: builtins.int | None = None) -> Var:
        """A view with this layout in the input's memory, which it must not leave."""
    def as_strided_(self, size: Ints, stride: Ints, storage_offset: builtins.int | None = None) -> Var:
        """The in-place form of `as_strided`, for a tensor that has no derivative."""
    def as_strided_scatter(
        self, src: Var, size: Ints, stride: Ints, storage_offset: builtins.int | None = None
    ) -> Var:
        """A copy with `src` in the place that `as_strided` shows."""
    def asin(self) -> Var:
        """The inverse sine."""
    def asin_(self) -> Var:
        """The in-place form of `asin`."""
    def asinh(self) -> Var:
        """The inverse hyperbolic sine."""
    def asinh_(self) -> Var:
        """The in-place form of `asinh`."""
    def atan(self) -> Var:
        """The inverse tangent."""
    def atan2(self, other: Operand) -> Var:
        """The angle of the point (other, input)."""
    def atan2_(self, other: Operand) -> Var:
        """The in-place form of `atan2`."""
    def atan_(self) -> Var:
        """The in-place form of `atan`."""
    def atanh(self) -> Var:
        """The inverse hyperbolic tangent."""
    def atanh_(self) -> Var:
        """The in-place form of `atanh`."""
    def backward(
        self,
        gradient: Var | None = None,
        retain_graph: builtins.bool | None = None,
        create_graph: builtins.bool = False,
        inputs: Var | Sequence[Var] | None = None,
    ) -> None:
        """Adds this tensor's gradient into the `.grad` of every leaf that it depends on, or of `inputs`
        alone.

        A leaf is a tensor that you made with `requires_grad=True`, such as a parameter. Each op on one is recorded,
        and this goes through that record in reverse, by the chain rule:

            leaf.grad += d self / d leaf

        It adds, so clear the gradients between steps, as `optimizer.zero_grad()` does.

        - `gradient`: needed if this tensor has more than one element. It has the same shape, and the result is then
          the gradient of `(self * gradient).sum()`.
        - `retain_graph`: keep the values that the ops saved, so that you can go backward through them again.
        - `create_graph`: record the backward pass too, for higher derivatives.

        >>> x = tapegrad.tensor([1.0, 2.0, 3.0], requires_grad=True)
        >>> (x**2).sum().backward()
        >>> x.grad
        tensor([2., 4., 6.])
        >>> x.sum().backward()
        >>> x.grad  # the sum of both
        tensor([3., 5., 7.])
        """
    def baddbmm(self, batch1: Var, batch2: Var, *, beta: Operand = 1, alpha: Operand = 1) -> Var:
        """`addmm` for batches of matrices."""
    def baddbmm_(self, batch1: Var, batch2: Var, *, beta: Operand = 1, alpha: Operand = 1) -> Var:
        """The in-place form of `baddbmm`."""
    @overload
    def bernoulli(self, *, generator: Generator | None = None) -> Var:
        """Ones with the input's probabilities, or with `p`, and zeros otherwise."""
    @overload
    def bernoulli(self, p: Operand, *, generator: Generator | None = None) -> Var: ...
    def bernoulli_(self, p: Operand = 0.5, *, generator: Generator | None = None) -> Var:
        """Fills with ones with probability `p`, and zeros otherwise."""
    def bfloat16(self, memory_format: Any | None = None) -> Var:
        """Converts to bfloat16."""
    def bincount(self, weights: Var | None = None, minlength: builtins.int = 0) -> Var:
        """How often each non-negative integer occurs, or the sum of its weights."""
    def bitwise_and(self, other: Operand) -> Var:
        """input & other"""
    def bitwise_and_(self, other: Operand) -> Var:
        """The in-place form of `bitwise_and`."""
    def bitwise_left_shift(self, other: Operand) -> Var:
        """input << other"""
    def bitwise_left_shift_(self, other: Operand) -> Var:
        """The in-place form of `bitwise_left_shift`."""
    def bitwise_not(self) -> Var:
        """~input"""
    def bitwise_not_(self) -> Var:
        """The in-place form of `bitwise_not`."""
    def bitwise_or(self, other: Operand) -> Var:
        """input | other"""
    def bitwise_or_(self, other: Operand) -> Var:
        """The in-place form of `bitwise_or`."""
    def bitwise_right_shift(self, other: Operand) -> Var:
        """input >> other"""
    def bitwise_right_shift_(self, other: Operand) -> Var:
        """The in-place form of `bitwise_right_shift`."""
    def bitwise_xor(self, other: Operand) -> Var:
        """input ^ other"""
    def bitwise_xor_(self, other: Operand) -> Var:
        """The in-place form of `bitwise_xor`."""
    def bmm(self, mat2: Var) -> Var:
        """The products of two batches of matrices.

            out[b] = input[b] @ mat2[b]

        Shapes: (batch, n, k) and (batch, k, m) give (batch, n, m). Unlike `matmul`, it does not broadcast.

        >>> tapegrad.bmm(tapegrad.ones(8, 2, 3), tapegrad.ones(8, 3, 5)).shape
        tapegrad.Size([8, 2, 5])
        """
    def bool(self, memory_format: Any | None = None) -> Var:
        """Converts to bool."""
    def broadcast_to(self, *size: Ints) -> Var:
        """A view broadcast to `size`."""
    def byte(self, memory_format: Any | None = None) -> Var:
        """Converts to uint8."""
    def cauchy_(
        self, median: builtins.float = 0.0, sigma: builtins.float = 1.0, *, generator: Generator | None = None
    ) -> Var:
        """Fills with Cauchy samples."""
    def cdouble(self, memory_format: Any | None = None) -> Var:
        """Converts to complex128."""
    def ceil(self) -> Var:
        """Rounds up."""
    def ceil_(self) -> Var:
        """The in-place form of `ceil`."""
    def cfloat(self, memory_format: Any | None = None) -> Var:
        """Converts to complex64."""
    def chalf(self, memory_format: Any | None = None) -> Var:
        """Converts to complex32."""
    def char(self, memory_format: Any | None = None) -> Var:
        """Converts to int8."""
    def cholesky(self, upper: builtins.bool = False) -> Var:
        """The older form of `linalg.cholesky`."""
    def cholesky_inverse(self, upper: builtins.bool = False) -> Var:
        """The inverse of the matrix that has this Cholesky factor."""
    def cholesky_solve(self, input2: Var, upper: builtins.bool = False) -> Var:
        """Solves A x = input, given A's Cholesky factor `input2`."""
    def chunk(self, chunks: builtins.int, dim: builtins.int = 0) -> tuple[Var, ...]:
        """Views of at most `chunks` equal pieces; the last may be smaller.

        Each piece has ceil(size / chunks) slices along `dim`, so there can be fewer pieces than you asked for.

        >>> query, key, value = tapegrad.zeros(8, 12).chunk(3, dim=-1)
        >>> query.shape
        tapegrad.Size([8, 4])
        >>> len(tapegrad.arange(6).chunk(4))
        3
        """
    def clamp(self, min: Operand | None = None, max: Operand | None = None) -> Var:
        """Limits the elements to [min, max].

            out = minimum(maximum(input, min), max)

        Either limit may be left out, or be a tensor. An element outside the limits gets a gradient of 0.

        >>> x = tapegrad.tensor([-2.0, 0.5, 3.0], requires_grad=True)
        >>> x.clamp(0, 1).tolist()
        [0.0, 0.5, 1.0]
        >>> tapegrad.autograd.grad(x.clamp(0, 1).sum(), x)
        (tensor([0., 1., 0.]),)
        """
    def clamp_(self, min: Operand | None = None, max: Operand | None = None) -> Var:
        """The in-place form of `clamp`."""
    def clamp_max(self, max: Operand) -> Var:
        """Lowers the elements to at most `max`."""
    def clamp_max_(self, max: Operand) -> Var:
        """The in-place form of `clamp_max`."""
    def clamp_min(self, min: Operand) -> Var:
        """Raises the elements to at least `min`."""
    def clamp_min_(self, min: Operand) -> Var:
        """The in-place form of `clamp_min`."""
    def clip(self, min: Operand | None = None, max: Operand | None = None) -> Var:
        """Limits the elements to [min, max].

            out = minimum(maximum(input, min), max)

        Either limit may be left out, or be a tensor. An element outside the limits gets a gradient of 0.

        >>> x = tapegrad.tensor([-2.0, 0.5, 3.0], requires_grad=True)
        >>> x.clamp(0, 1).tolist()
        [0.0, 0.5, 1.0]
        >>> tapegrad.autograd.grad(x.clamp(0, 1).sum(), x)
        (tensor([0., 1., 0.]),)
        """
    def clip_(self, min: Operand | None = None, max: Operand | None = None) -> Var:
        """The in-place form of `clamp`."""
    @overload
    def clone(self) -> Var:
        """A copy in the same memory order, through which gradients flow.

        A write to the copy leaves the original as it is. For a copy outside the graph, write `x.detach().clone()`.

        >>> x = tapegrad.zeros(2)
        >>> copy = x.clone()
        >>> copy[0] = 7
        >>> x, copy
        (tensor([0., 0.]), tensor([7., 0.]))
        """
    @overload
    def clone(self, *, memory_format: Any) -> Var: ...
    def conj(self) -> Var:
        """The complex conjugate: a new tensor, or a real input itself."""
    def conj_physical(self) -> Var:
        """The same as `conj`."""
    def conj_physical_(self) -> Var:
        """The in-place form of `conj_physical`."""
    @overload
    def contiguous(self) -> Var:
        """The tensor itself if it is contiguous, or else a copy that is.

        A contiguous tensor has its elements in memory in the order in which they print, with no gaps. `view` can
        give it any shape.

        >>> x = tapegrad.arange(6).view(2, 3).T
        >>> x.is_contiguous()
        False
        >>> x.contiguous().view(6)
        tensor([0, 3, 1, 4, 2, 5])
        """
    @overload
    def contiguous(self, *, memory_format: Any) -> Var: ...
    def copy_(self, other: Operand, non_blocking: builtins.bool = False) -> Var:
        """Copies `other` in from any device, broadcast and converted. `non_blocking` is as in `to`."""
    def copysign(self, other: Operand) -> Var:
        """The input's magnitude with the sign of `other`."""
    def copysign_(self, other: Operand) -> Var:
        """The in-place form of `copysign`."""
    def corrcoef(self) -> Var:
        """The correlations of the rows."""
    def cos(self) -> Var:
        """The cosine."""
    def cos_(self) -> Var:
        """The in-place form of `cos`."""
    def cosh(self) -> Var:
        """The hyperbolic cosine."""
    def cosh_(self) -> Var:
        """The in-place form of `cosh`."""
    def count_nonzero(self, dim: Ints | None = None) -> Var:
        """The number of nonzero elements."""
    def cov(
        self, *, correction: builtins.int = 1, fweights: Var | None = None, aweights: Var | None = None
    ) -> Var:
        """The covariances of the rows, whose columns are observations."""
    def cpu(self, memory_format: Any | None = None) -> Var:
        """The tensor itself if it is on the CPU, or else a copy there."""
    def cross(self, other: Var, dim: builtins.int | None = None) -> Var:
        """The cross product along `dim`, by default the first dimension of size 3."""
    def cuda(
        self,
        device: Device | None = None,
        non_blocking: builtins.bool = False,
        memory_format: Any | None = None,
    ) -> Var:
        """The tensor itself if it is on the GPU, or else a copy there."""
    def cummax(self, dim: builtins.int) -> ValuesIndices:
        """The largest element so far, and its position."""
    def cummin(self, dim: builtins.int) -> ValuesIndices:
        """The smallest element so far, and its position."""
    def cumprod(self, dim: builtins.int, *, dtype: _types.dtype | None = None) -> Var:
        """The running product along `dim`."""
    def cumprod_(self, dim: builtins.int, *, dtype: _types.dtype | None = None) -> Var:
        """The in-place form of `cumprod`."""
    def cumsum(self, dim: builtins.int, *, dtype: _types.dtype | None = None) -> Var:
        """The running sum along `dim`.

            out[i] = input[0] + ... + input[i]

        The result has the input's shape.

        >>> tapegrad.tensor([1, 2, 3, 4]).cumsum(0)
        tensor([ 1,  3,  6, 10])
        """
    def cumsum_(self, dim: builtins.int, *, dtype: _types.dtype | None = None) -> Var:
        """The in-place form of `cumsum`."""
    def data_ptr(self) -> builtins.int:
        """The address of the first element, on its device."""
    def deg2rad(self) -> Var:
        """Degrees as radians."""
    def deg2rad_(self) -> Var:
        """The in-place form of `deg2rad`."""
    def det(self) -> Var:
        """The determinant of each matrix."""
    def detach(self) -> Var:
        """The same elements, cut from every graph and tangent.

        Gradients treat the result as a constant. It shares the memory, so a write to it changes the original too.

        >>> x = tapegrad.tensor(3.0, requires_grad=True)
        >>> (x * x.detach()).backward()
        >>> x.grad  # x * x would give 6
        tensor(3.)
        """
    def detach_(self) -> Var:
        """Cuts this tensor from its graph, making it a leaf."""
    def diag(self, diagonal: builtins.int = 0) -> Var:
        """A vector as a diagonal matrix, or a matrix's diagonal.

        A positive `diagonal` lies above the main one, and a negative one below.

        >>> matrix = tapegrad.diag(tapegrad.tensor([1, 2]))
        >>> matrix
        tensor([[1, 0],
                [0, 2]])
        >>> matrix.diag()
        tensor([1, 2])
        """
    def diag_embed(self, offset: builtins.int = 0, dim1: builtins.int = -2, dim2: builtins.int = -1) -> Var:
        """Diagonal matrices from the last dimension."""
    def diagflat(self, offset: builtins.int = 0) -> Var:
        """All the elements as a diagonal matrix."""
    def diagonal(self, offset: builtins.int = 0, dim1: builtins.int = 0, dim2: builtins.int = 1) -> Var:
        """A view of a diagonal, as the last dimension."""
    def diagonal_scatter(
        self, src: Var, offset: builtins.int = 0, dim1: builtins.int = 0, dim2: builtins.int = 1
    ) -> Var:
        """A copy with `src` in the place that `diagonal` shows."""
    def diff(
        self,
        n: builtins.int = 1,
        dim: builtins.int = -1,
        prepend: Var | None = None,
        append: Var | None = None,
    ) -> Var:
        """Differences between neighbours, taken `n` times."""
    def digamma(self) -> Var:
        """The derivative of `lgamma`."""
    def digamma_(self) -> Var:
        """The in-place form of `digamma`."""
    def dim(self) -> builtins.int:
        """The number of dimensions."""
    def dim_order(self) -> tuple[builtins.int, ...]:
        """The dimensions from the outermost in memory to the innermost."""
    def dist(self, other: Var, p: builtins.float = 2.0) -> Var:
        """The norm of input - other."""
    @overload
    def div(self, other: Operand) -> Var:
        """input / other, rounded if `rounding_mode` is 'floor' or 'trunc'."""
    @overload
    def div(self, other: Operand, *, rounding_mode: str | None) -> Var: ...
    @overload
    def div_(self, other: Operand) -> Var:
        """The in-place form of `div`."""
    @overload
    def div_(self, other: Operand, *, rounding_mode: str | None) -> Var: ...
    @overload
    def divide(self, other: Operand) -> Var:
        """input / other, rounded if `rounding_mode` is 'floor' or 'trunc'."""
    @overload
    def divide(self, other: Operand, *, rounding_mode: str | None) -> Var: ...
    @overload
    def divide_(self, other: Operand) -> Var:
        """The in-place form of `div`."""
    @overload
    def divide_(self, other: Operand, *, rounding_mode: str | None) -> Var: ...
    def dot(self, tensor: Var) -> Var:
        """The dot product of two vectors, with no conjugation.

            out = sum over i of input[i] * tensor[i]

        Shapes: (n,) and (n,) give (). Unlike NumPy's, it takes no matrices; use `matmul` for those.

        >>> tapegrad.dot(tapegrad.tensor([1.0, 2.0, 3.0]), tapegrad.tensor([1.0, 10.0, 100.0]))
        tensor(321.)
        """
    def double(self, memory_format: Any | None = None) -> Var:
        """Converts to float64."""
    @overload
    def dsplit(self, sections: builtins.int) -> tuple[Var, ...]:
        """`tensor_split` along the third dimension."""
    @overload
    def dsplit(self, indices: Ints) -> tuple[Var, ...]: ...
    def element_size(self) -> builtins.int:
        """The bytes in one element."""
    def eq(self, other: Operand) -> Var:
        """input == other"""
    def eq_(self, other: Operand) -> Var:
        """The in-place form of `eq`."""
    def equal(self, other: Var) -> builtins.bool:
        """Whether both have the same shape and elements.

        It gives one Python bool, where `==` compares element by element. For computed floats, use `allclose`.

        >>> a, b = tapegrad.tensor([1, 2]), tapegrad.tensor([1, 3])
        >>> tapegrad.equal(a, b), a == b
        (False, tensor([ True, False]))
        """
    def erf(self) -> Var:
        """The error function."""
    def erf_(self) -> Var:
        """The in-place form of `erf`."""
    def erfc(self) -> Var:
        """1 - erf(input), accurate in the tail."""
    def erfc_(self) -> Var:
        """The in-place form of `erfc`."""
    def erfinv(self) -> Var:
        """The inverse error function."""
    def erfinv_(self) -> Var:
        """The in-place form of `erfinv`."""
    def exp(self) -> Var:
        """e ** input

        It is its own derivative. float32 overflows above an input of 88, which `softmax` and `logsumexp` avoid.

        >>> tapegrad.tensor([0.0, 1.0, 100.0]).exp()
        tensor([1.0000, 2.7183,    inf])
        """
    def exp2(self) -> Var:
        """2 ** input"""
    def exp2_(self) -> Var:
        """The in-place form of `exp2`."""
    def exp_(self) -> Var:
        """The in-place form of `exp`."""
    def expand(self, *size: Ints) -> Var:
        """A view that repeats dimensions of size 1, and adds leading ones. A size of -1 is kept.

        Nothing is copied: all the repeats are one element in memory. Broadcasting does this by itself, so you need
        it only where an op wants the full shape. The gradient is summed over the repeats.

        >>> tapegrad.tensor([[1], [2]]).expand(-1, 3)
        tensor([[1, 1, 1],
                [2, 2, 2]])
        """
    def expand_as(self, other: Var) -> Var:
        """`expand`, to the other tensor's shape."""
    def expm1(self) -> Var:
        """exp(input) - 1, accurate near zero."""
    def expm1_(self) -> Var:
        """The in-place form of `expm1`."""
    def exponential_(self, lambd: builtins.float = 1.0, *, generator: Generator | None = None) -> Var:
        """Fills with exponential samples of rate `lambd`."""
    def fill_(self, value: Operand) -> Var:
        """Sets every element to `value`."""
    def fill_diagonal_(self, fill_value: Operand, wrap: builtins.bool = False) -> Var:
        """Sets the main diagonal. With `wrap`, it starts again below each square of a tall matrix."""
    def fix(self) -> Var:
        """Rounds towards zero."""
    def fix_(self) -> Var:
        """The in-place form of `trunc`."""
    def flatten(self, start_dim: builtins.int = 0, end_dim: builtins.int = -1) -> Var:
        """Merges the dimensions from `start_dim` to `end_dim`.

        Both ends are included, and by default that is all of them. `x.flatten(1)` keeps the batch apart.

        >>> images = tapegrad.zeros(8, 3, 4, 4)
        >>> images.flatten().shape, images.flatten(1).shape
        (tapegrad.Size([384]), tapegrad.Size([8, 48]))
        """
    def flip(self, *dims: Ints) -> Var:
        """A copy with these dimensions reversed.

        `x.flip(1)` has the elements of `x[:, ::-1]`.

        >>> tapegrad.tensor([[1, 2, 3], [4, 5, 6]]).flip(1)
        tensor([[3, 2, 1],
                [6, 5, 4]])
        """
    def fliplr(self) -> Var:
        """A copy with the columns reversed."""
    def flipud(self) -> Var:
        """A copy with the rows reversed."""
    def float(self, memory_format: Any | None = None) -> Var:
        """Converts to float32.

        It is `to(tapegrad.float32)`, the dtype of a new model's weights. Integers and bools need it before `mean`.

        >>> is_right = tapegrad.tensor([True, False, True, True])
        >>> is_right.float().mean()
        tensor(0.7500)
        """
    def float_power(self, exponent: Operand) -> Var:
        """`pow` in double precision."""
    def float_power_(self, exponent: Operand) -> Var:
        """The in-place form of `float_power`."""
    def floor(self) -> Var:
        """Rounds down."""
    def floor_(self) -> Var:
        """The in-place form of `floor`."""
    def floor_divide(self, other: Operand) -> Var:
        """input // other, rounded down as in Python."""
    def floor_divide_(self, other: Operand) -> Var:
        """The in-place form of `floor_divide`."""
    def fmax(self, other: Var) -> Var:
        """The larger of each pair. NaN loses, and a tie's gradient goes to the input."""
    def fmin(self, other: Var) -> Var:
        """The smaller of each pair. NaN loses, and a tie's gradient goes to the input."""
    def fmod(self, other: Operand) -> Var:
        """The remainder with the sign of `input`, as in C."""
    def fmod_(self, other: Operand) -> Var:
        """The in-place form of `fmod`."""
    def frac(self) -> Var:
        """input - trunc(input)"""
    def frac_(self) -> Var:
        """The in-place form of `frac`."""
    def frexp(self) -> MantissaExponent:
        """The input as mantissa * 2 ** exponent, with a mantissa whose magnitude is in [0.5, 1)."""
    def gather(self, dim: builtins.int, index: Var, *, sparse_grad: builtins.bool = False) -> Var:
        """out[..., i, ...] = input[..., index[..., i, ...], ...], along `dim`. With `sparse_grad`, a leaf
        gets a sparse gradient.

        For matrices:

            out[i, j] = input[index[i, j], j]   with dim=0
            out[i, j] = input[i, index[i, j]]   with dim=1

        Shapes: `index` holds integers, and has as many dimensions as the input. The result has its shape.

        >>> scores = tapegrad.tensor([[10, 11, 12], [20, 21, 22]])
        >>> labels = tapegrad.tensor([2, 0])
        >>> scores.gather(1, labels.unsqueeze(1))  # each row's score for its own label
        tensor([[12],
                [20]])
        """
    def gcd(self, other: Var) -> Var:
        """The greatest common divisor of integers."""
    def gcd_(self, other: Var) -> Var:
        """The in-place form of `gcd`."""
    def ge(self, other: Operand) -> Var:
        """input >= other"""
    def ge_(self, other: Operand) -> Var:
        """The in-place form of `ge`."""
    def geometric_(self, p: builtins.float, *, generator: Generator | None = None) -> Var:
        """Fills with counts of trials up to the first success."""
    def geqrf(self) -> Reflectors:
        """The QR factorization as LAPACK packs it: R with Householder's vectors below it, and their
        scales."""
    def ger(self, vec2: Var) -> Var:
        """The outer product of two vectors.

            out[i, j] = input[i] * vec2[j]

        Shapes: (n,) and (m,) give (n, m).

        >>> tapegrad.outer(tapegrad.tensor([1, 2]), tapegrad.tensor([1, 10, 100]))
        tensor([[  1,  10, 100],
                [  2,  20, 200]])
        """
    def get_device(self) -> builtins.int:
        """The index of its GPU, or -1."""
    def greater(self, other: Operand) -> Var:
        """input > other"""
    def greater_(self, other: Operand) -> Var:
        """The in-place form of `gt`."""
    def greater_equal(self, other: Operand) -> Var:
        """input >= other"""
    def greater_equal_(self, other: Operand) -> Var:
        """The in-place form of `ge`."""
    def gt(self, other: Operand) -> Var:
        """input > other"""
    def gt_(self, other: Operand) -> Var:
        """The in-place form of `gt`."""
    def half(self, memory_format: Any | None = None) -> Var:
        """Converts to float16."""
    def hardshrink(self, lambd: builtins.float = 0.5) -> Var:
        """Zeroes the elements within `lambd` of zero."""
    def hash_tensor(
        self, dim: Ints | None = None, *, keepdim: builtins.bool = False, mode: builtins.int = 0
    ) -> Var:
        """The exclusive or of the elements' bits, widened to 64, as uint64."""
    def heaviside(self, values: Var) -> Var:
        """0 below zero, 1 above it, and `values` at zero."""
    def heaviside_(self, values: Var) -> Var:
        """The in-place form of `heaviside`."""
    def histc(self, bins: builtins.int = 100, min: builtins.float = 0.0, max: builtins.float = 0.0) -> Var:
        """The counts in equal bins from `min` to `max`; if those are equal, over the input's range."""
    @overload
    def histogram(
        self,
        bins: builtins.int = 100,
        *,
        range: Any | None = None,
        weight: Var | None = None,
        density: builtins.bool = False,
    ) -> Histogram:
        """The counts or summed weights in equal bins, or between the edges given; and the edges."""
    @overload
    def histogram(
        self, bins: Var, *, weight: Var | None = None, density: builtins.bool = False
    ) -> Histogram: ...
    @overload
    def hsplit(self, sections: builtins.int) -> tuple[Var, ...]:
        """`tensor_split` along the columns."""
    @overload
    def hsplit(self, indices: Ints) -> tuple[Var, ...]: ...
    def hypot(self, other: Operand) -> Var:
        """sqrt(input^2 + other^2), without overflow."""
    def hypot_(self, other: Operand) -> Var:
        """The in-place form of `hypot`."""
    def i0(self) -> Var:
        """The modified Bessel function of the first kind, of order 0."""
    def i0_(self) -> Var:
        """The in-place form of `i0`."""
    def igamma(self, other: Var) -> Var:
        """The regularized lower incomplete gamma function: Gamma(input, 1)'s probability below `other`."""
    def igamma_(self, other: Var) -> Var:
        """The in-place form of `igamma`."""
    def igammac(self, other: Var) -> Var:
        """1 - igamma(input, other), accurate in the tail."""
    def igammac_(self, other: Var) -> Var:
        """The in-place form of `igammac`."""
    def index_add(self, dim: builtins.int, index: Var, source: Var, *, alpha: Operand = 1) -> Var:
        """Adds alpha times the source's slices at these positions along `dim`."""
    def index_add_(self, dim: builtins.int, index: Var, source: Var, *, alpha: Operand = 1) -> Var:
        """The in-place form of `index_add`."""
    def index_copy(self, dim: builtins.int, index: Var, source: Var) -> Var:
        """Puts the source's slices at these positions along `dim`."""
    def index_copy_(self, dim: builtins.int, index: Var, source: Var) -> Var:
        """The in-place form of `index_copy`."""
    def index_fill(self, dim: builtins.int, index: Var, value: Operand) -> Var:
        """Sets the slices at these positions along `dim` to `value`."""
    def index_fill_(self, dim: builtins.int, index: Var, value: Operand) -> Var:
        """The in-place form of `index_fill`."""
    def index_put(self, indices: Sequence[Var], values: Var, accumulate: builtins.bool = False) -> Var:
        """A copy after `copy[indices] = values`, or after adding them with `accumulate`."""
    def index_put_(self, indices: Sequence[Var], values: Var, accumulate: builtins.bool = False) -> Var:
        """The in-place form of `index_put`."""
    def index_reduce(
        self, dim: builtins.int, index: Var, source: Var, reduce: str, *, include_self: builtins.bool = True
    ) -> Var:
        """Like `index_add`, but combines with 'prod', 'mean', 'amax' or 'amin'."""
    def index_reduce_(
        self, dim: builtins.int, index: Var, source: Var, reduce: str, *, include_self: builtins.bool = True
    ) -> Var:
        """The in-place form of `index_reduce`."""
    def index_select(self, dim: builtins.int, index: Var) -> Var:
        """The slices along `dim` at these positions.

        `index` is a vector of integers, which may repeat. The result is a copy with len(index) slices along `dim`.
        With `dim=1` it is the same as `input[:, index]`.

        >>> x = tapegrad.tensor([[10, 11, 12], [20, 21, 22]])
        >>> x.index_select(1, tapegrad.tensor([2, 2, 0]))
        tensor([[12, 12, 10],
                [22, 22, 20]])
        """
    def inner(self, other: Var) -> Var:
        """The sums of products over the last dimensions."""
    def int(self, memory_format: Any | None = None) -> Var:
        """Converts to int32."""
    def inverse(self) -> Var:
        """The inverse of each matrix. A singular one raises `linalg.LinAlgError`."""
    def is_complex(self) -> builtins.bool:
        """Whether the dtype is complex."""
    def is_conj(self) -> builtins.bool:
        """False: `conj` is never lazy here."""
    @overload
    def is_contiguous(self) -> builtins.bool:
        """Whether the elements lie in row-major order without gaps."""
    @overload
    def is_contiguous(self, *, memory_format: Any) -> builtins.bool: ...
    def is_floating_point(self) -> builtins.bool:
        """Whether the dtype is a real floating one."""
    def is_neg(self) -> builtins.bool:
        """False: `neg` is never lazy here."""
    def is_nonzero(self) -> builtins.bool:
        """Whether the only element is not zero."""
    def is_pinned(self) -> builtins.bool:
        """Whether its memory is page-locked."""
    def is_same_size(self, other: Var) -> builtins.bool:
        """Whether both have one shape."""
    def is_signed(self) -> builtins.bool:
        """Whether the dtype has negative values."""
    def isclose(
        self,
        other: Var,
        rtol: builtins.float = 1e-05,
        atol: builtins.float = 1e-08,
        equal_nan: builtins.bool = False,
    ) -> Var:
        """Where abs(input - other) <= atol + rtol * abs(other)."""
    def isfinite(self) -> Var:
        """Which elements are neither infinite nor NaN."""
    def isinf(self) -> Var:
        """Which elements are infinite."""
    def isnan(self) -> Var:
        """Which elements are NaN.

        `==` cannot find them, since a NaN equals nothing. `autograd.detect_anomaly` finds the op that first made one.

        >>> (tapegrad.tensor([0.0, 1.0]) / 0).isnan()
        tensor([ True, False])
        """
    def isneginf(self) -> Var:
        """Which elements are -inf."""
    def isposinf(self) -> Var:
        """Which elements are inf."""
    def isreal(self) -> Var:
        """Which elements have no imaginary part."""
    def istft(
        self,
        n_fft: builtins.int,
        hop_length: builtins.int | None = None,
        win_length: builtins.int | None = None,
        window: Var | None = None,
        center: builtins.bool = True,
        normalized: builtins.bool = False,
        onesided: builtins.bool | None = None,
        length: builtins.int | None = None,
        return_complex: builtins.bool = False,
    ) -> Var:
        """The signal whose `stft` is nearest to the input, cut or padded with zeros to `length`."""
    def item(self) -> Any:
        """The only element, as a Python number.

        The number has no graph behind it, so keep `loss.item()` in a log and not `loss`. For a tensor of several
        elements, use `tolist`.

        >>> tapegrad.tensor([1.0, 2.0]).sum().item()
        3.0
        """
    def kron(self, other: Var) -> Var:
        """The Kronecker product."""
    def kthvalue(
        self, k: builtins.int, dim: builtins.int = -1, keepdim: builtins.bool = False
    ) -> ValuesIndices:
        """The k-th smallest element along `dim`, counted from 1, and its position."""
    def lcm(self, other: Var) -> Var:
        """The least common multiple of integers."""
    def lcm_(self, other: Var) -> Var:
        """The in-place form of `lcm`."""
    def ldexp(self, other: Var) -> Var:
        """input * 2 ** other, with no overflow on the way."""
    def ldexp_(self, other: Var) -> Var:
        """The in-place form of `ldexp`."""
    def le(self, other: Operand) -> Var:
        """input <= other"""
    def le_(self, other: Operand) -> Var:
        """The in-place form of `le`."""
    def lerp(self, end: Operand, weight: Operand) -> Var:
        """input + weight * (end - input), exact at both ends."""
    def lerp_(self, end: Operand, weight: Operand) -> Var:
        """The in-place form of `lerp`."""
    def less(self, other: Operand) -> Var:
        """input < other"""
    def less_(self, other: Operand) -> Var:
        """The in-place form of `lt`."""
    def less_equal(self, other: Operand) -> Var:
        """input <= other"""
    def less_equal_(self, other: Operand) -> Var:
        """The in-place form of `le`."""
    def lgamma(self) -> Var:
        """log(abs(gamma(input)))"""
    def lgamma_(self) -> Var:
        """The in-place form of `lgamma`."""
    def log(self) -> Var:
        """The natural logarithm.

        Its derivative is 1 / input. Zero gives -inf, and a negative number NaN. For the logarithm of a softmax, use
        `log_softmax`.

        >>> tapegrad.tensor([1.0, 0.0, -1.0]).log()
        tensor([  0., -inf,  nan])
        """
    def log10(self) -> Var:
        """The logarithm to base 10."""
    def log10_(self) -> Var:
        """The in-place form of `log10`."""
    def log1p(self) -> Var:
        """log(1 + input), accurate near zero."""
    def log1p_(self) -> Var:
        """The in-place form of `log1p`."""
    def log2(self) -> Var:
        """The logarithm to base 2."""
    def log2_(self) -> Var:
        """The in-place form of `log2`."""
    def log_(self) -> Var:
        """The in-place form of `log`."""
    def log_normal_(
        self, mean: builtins.float = 1.0, std: builtins.float = 2.0, *, generator: Generator | None = None
    ) -> Var:
        """Fills with the exponentials of normal samples."""
    def log_softmax(self, dim: builtins.int, dtype: _types.dtype | None = None) -> Var:
        """The logarithm of `softmax`, without overflow or cancellation.

            out[i] = input[i] - log(sum over j of exp(input[j]))

        The result has the input's shape. It stays finite where a probability rounds to 0.

        >>> x = tapegrad.tensor([0.0, 200.0])
        >>> x.softmax(0).log(), x.log_softmax(0)
        (tensor([-inf,   0.]), tensor([-200.,    0.]))
        """
    def logaddexp(self, other: Operand) -> Var:
        """log(exp(input) + exp(other)), without overflow."""
    def logaddexp2(self, other: Var) -> Var:
        """`logaddexp` to base 2."""
    def logcumsumexp(self, dim: builtins.int) -> Var:
        """The running `logsumexp` along `dim`."""
    def logdet(self) -> Var:
        """The logarithm of the determinant; NaN where that is negative."""
    def logical_and(self, other: Operand) -> Var:
        """Where both are nonzero."""
    def logical_and_(self, other: Operand) -> Var:
        """The in-place form of `logical_and`."""
    def logical_not(self) -> Var:
        """Where the input is zero."""
    def logical_not_(self) -> Var:
        """The in-place form of `logical_not`."""
    def logical_or(self, other: Operand) -> Var:
        """Where either is nonzero."""
    def logical_or_(self, other: Operand) -> Var:
        """The in-place form of `logical_or`."""
    def logical_xor(self, other: Operand) -> Var:
        """Where exactly one is nonzero."""
    def logical_xor_(self, other: Operand) -> Var:
        """The in-place form of `logical_xor`."""
    def logit(self, eps: builtins.float | None = None) -> Var:
        """log(input / (1 - input)), with the input first clamped to [eps, 1 - eps]."""
    def logit_(self, eps: builtins.float | None = None) -> Var:
        """The in-place form of `logit`."""
    def logsumexp(self, dim: Ints, keepdim: builtins.bool = False) -> Var:
        """log(sum(exp(input))), without overflow.

            out = m + log(sum(exp(input - m))),   where m = max(input)

        It is a smooth maximum, and its gradient is `softmax(input)`. `dim` and `keepdim` are as in `sum`.

        >>> x = tapegrad.tensor([100.0, 100.0])
        >>> x.exp().sum().log(), x.logsumexp(0)
        (tensor(inf), tensor(100.6931))
        """
    def long(self, memory_format: Any | None = None) -> Var:
        """Converts to int64."""
    def lt(self, other: Operand) -> Var:
        """input < other"""
    def lt_(self, other: Operand) -> Var:
        """The in-place form of `lt`."""
    def lu(self, pivot: builtins.bool = True, get_infos: builtins.bool = False) -> tuple[Var, ...]:
        """The older form of `linalg.lu_factor_ex`, which gives the info only with `get_infos`."""
    def lu_solve(self, LU_data: Var, LU_pivots: Var) -> Var:
        """The older form of `linalg.lu_solve`, with the right-hand side first."""
    def masked_fill(self, mask: Var, value: Operand) -> Var:
        """`value` where the mask is true, and the input elsewhere.

        `mask` is a bool tensor that broadcasts to the input. The filled places pass no gradient to the input.

        >>> scores = tapegrad.zeros(3)
        >>> hidden = tapegrad.tensor([False, False, True])
        >>> scores.masked_fill(hidden, -tapegrad.inf).softmax(0)
        tensor([0.5000, 0.5000, 0.0000])
        """
    def masked_fill_(self, mask: Var, value: Operand) -> Var:
        """The in-place form of `masked_fill`."""
    def masked_scatter(self, mask: Var, source: Var) -> Var:
        """The source's elements, in order, where the mask is true, and the input elsewhere."""
    def masked_scatter_(self, mask: Var, source: Var) -> Var:
        """The in-place form of `masked_scatter`."""
    def masked_select(self, mask: Var) -> Var:
        """A vector of the elements where the mask is true."""
    def matmul(self, other: Var) -> Var:
        """The matrix product, batched and broadcast. A vector counts as one row or one column.

            out[..., i, j] = sum over k of input[..., i, k] * other[..., k, j]

        `a @ b` is the same. `a * b` is not: that multiplies element by element.

        Shapes:

            (n, k) @ (k, m)            gives (n, m)
            (n, k) @ (k,)              gives (n,)
            (k,) @ (k,)                gives ()
            (..., n, k) @ (..., k, m)  gives (..., n, m), where the leading dimensions broadcast

        >>> a = tapegrad.tensor([[1.0, 2.0], [3.0, 4.0]])
        >>> a @ tapegrad.tensor([1.0, 10.0])
        tensor([21., 43.])
        >>> (tapegrad.ones(8, 5, 2) @ a).shape
        tapegrad.Size([8, 5, 2])
        """
    def matrix_exp(self) -> Var:
        """The matrix exponential."""
    def matrix_power(self, n: builtins.int) -> Var:
        """Each matrix to an integer power."""
    @overload
    def max(self) -> Var:
        """The largest element; those along `dim` with their first positions; or the largest of each pair.

        - `max(input)` gives one number, in the shape ().
        - `max(input, dim)` gives the pair (values, indices), without that dimension unless `keepdim` is set.
          `amax` gives the values alone, and `argmax` the indices.
        - `max(input, other)` compares two tensors, as `maximum` does.

        >>> x = tapegrad.tensor([[1, 9], [7, 3]])
        >>> x.max()
        tensor(9)
        >>> values, indices = x.max(dim=1)
        >>> values, indices
        (tensor([9, 7]), tensor([1, 0]))
        """
    @overload
    def max(self, other: Var) -> Var: ...
    @overload
    def max(self, dim: builtins.int, keepdim: builtins.bool = False) -> ValuesIndices: ...
    def maximum(self, other: Operand) -> Var:
        """The larger of each pair. NaN wins, and ties share the gradient."""
    def mean(
        self, dim: Ints | None = None, keepdim: builtins.bool = False, *, dtype: _types.dtype | None = None
    ) -> Var:
        """The mean over `dim`, or of everything.

            mean = sum(input) / count

        The input must be floating or complex, so convert integers and bools first. `dim` and `keepdim` are as
        in `sum`.

        >>> tapegrad.tensor([[1.0, 3.0], [2.0, 8.0]]).mean(0)
        tensor([1.5000, 5.5000])
        >>> guesses, labels = tapegrad.tensor([0, 1, 1, 2]), tapegrad.tensor([0, 1, 2, 2])
        >>> (guesses == labels).float().mean()  # the accuracy
        tensor(0.7500)
        """
    @overload
    def median(self) -> Var:
        """The lower median of everything, or those along `dim` with their positions. NaN wins."""
    @overload
    def median(self, dim: builtins.int, keepdim: builtins.bool = False) -> ValuesIndices: ...
    @overload
    def min(self) -> Var:
        """The smallest element; those along `dim` with their first positions; or the smallest of each pair.

        Its three forms are those of `max`.

        >>> x = tapegrad.tensor([[1, 9], [7, 3]])
        >>> x.min(), x.min(dim=1).values
        (tensor(1), tensor([1, 3]))
        """
    @overload
    def min(self, other: Var) -> Var: ...
    @overload
    def min(self, dim: builtins.int, keepdim: builtins.bool = False) -> ValuesIndices: ...
    def minimum(self, other: Operand) -> Var:
        """The smaller of each pair. NaN wins, and ties share the gradient."""
    def mm(self, mat2: Var) -> Var:
        """The product of two matrices.

        Shapes: (n, k) and (k, m) give (n, m). Unlike `matmul`, it refuses vectors and batches.

        >>> tapegrad.mm(tapegrad.tensor([[1.0, 2.0]]), tapegrad.tensor([[1.0, 0.0, 10.0], [0.0, 1.0, 10.0]]))
        tensor([[ 1.,  2., 30.]])
        """
    def mode(self, dim: builtins.int = -1, keepdim: builtins.bool = False) -> ValuesIndices:
        """The smallest of the most frequent values along `dim`, and its last position."""
    def moveaxis(self, source: Ints, destination: Ints) -> Var:
        """A view with dimensions moved, and the others in their order."""
    def movedim(self, source: Ints, destination: Ints) -> Var:
        """A view with dimensions moved, and the others in their order."""
    def msort(self) -> Var:
        """The elements in order along the first dimension."""
    def mul(self, other: Operand) -> Var:
        """input * other"""
    def mul_(self, other: Operand) -> Var:
        """The in-place form of `mul`."""
    def multinomial(
        self,
        num_samples: builtins.int,
        replacement: builtins.bool = False,
        *,
        generator: Generator | None = None,
    ) -> Var:
        """Draws category numbers in proportion to each row's weights.

            the chance of drawing i = input[i] / sum(input)

        - `input`: weights that are not negative, (categories,) or (rows, categories). They are not logits.
        - `replacement`: whether a row may draw one category more than once.

        Shapes: the result is (num_samples,) or (rows, num_samples), in int64.

        >>> tapegrad.multinomial(tapegrad.tensor([[0.0, 0.0, 5.0], [1.0, 0.0, 0.0]]), 3, replacement=True)
        tensor([[2, 2, 2],
                [0, 0, 0]])
        """
    def multiply(self, other: Operand) -> Var:
        """input * other"""
    def multiply_(self, other: Operand) -> Var:
        """The in-place form of `mul`."""
    def mv(self, vec: Var) -> Var:
        """The product of a matrix and a vector."""
    def mvlgamma(self, p: builtins.int) -> Var:
        """The logarithm of the multivariate gamma function of dimension `p`."""
    def mvlgamma_(self, p: builtins.int) -> Var:
        """The in-place form of `mvlgamma`."""
    def nan_to_num(
        self,
        nan: builtins.float | None = 0.0,
        posinf: builtins.float | None = None,
        neginf: builtins.float | None = None,
    ) -> Var:
        """Replaces NaN and the infinities; by default the latter become the dtype's limits."""
    def nan_to_num_(
        self,
        nan: builtins.float | None = 0.0,
        posinf: builtins.float | None = None,
        neginf: builtins.float | None = None,
    ) -> Var:
        """The in-place form of `nan_to_num`."""
    def nanmean(
        self, dim: Ints | None = None, keepdim: builtins.bool = False, *, dtype: _types.dtype | None = None
    ) -> Var:
        """The mean of the elements that are not NaN."""
    @overload
    def nanmedian(self) -> Var:
        """`median` of the elements that are not NaN."""
    @overload
    def nanmedian(self, dim: builtins.int, keepdim: builtins.bool = False) -> ValuesIndices: ...
    def nanquantile(
        self,
        q: Operand,
        dim: builtins.int | None = None,
        keepdim: builtins.bool = False,
        *,
        interpolation: str = "linear",
    ) -> Var:
        """`quantile` of the elements that are not NaN."""
    def nansum(
        self, dim: Ints | None = None, keepdim: builtins.bool = False, *, dtype: _types.dtype | None = None
    ) -> Var:
        """The sum, with NaN counted as zero."""
    def narrow(self, dim: builtins.int, start: builtins.int, length: builtins.int) -> Var:
        """A view of `length` slices along `dim`."""
    def narrow_copy(self, dim: builtins.int, start: builtins.int, length: builtins.int) -> Var:
        """A contiguous copy of what `narrow` shows."""
    def ndimension(self) -> builtins.int:
        """The number of dimensions."""
    def ne(self, other: Operand) -> Var:
        """input != other"""
    def ne_(self, other: Operand) -> Var:
        """The in-place form of `ne`."""
    def neg(self) -> Var:
        """-input"""
    def neg_(self) -> Var:
        """The in-place form of `neg`."""
    def negative(self) -> Var:
        """-input"""
    def negative_(self) -> Var:
        """The in-place form of `neg`."""
    def nelement(self) -> builtins.int:
        """The number of elements."""
    def new_empty(
        self,
        *size: Ints,
        dtype: _types.dtype | None = None,
        device: Device | None = None,
        requires_grad: builtins.bool = False,
        pin_memory: builtins.bool = False,
        layout: _types.layout | None = None,
    ) -> Var:
        """`empty`, in this tensor's dtype."""
    def new_empty_strided(
        self,
        size: Ints,
        stride: Ints,
        *,
        dtype: _types.dtype | None = None,
        device: Device | None = None,
        requires_grad: builtins.bool = False,
        pin_memory: builtins.bool = False,
        layout: _types.layout | None = None,
    ) -> Var:
        """`empty_strided`, in this tensor's dtype."""
    def new_full(
        self,
        size: Ints,
        fill_value: Operand,
        *,
        dtype: _types.dtype | None = None,
        device: Device | None = None,
        requires_grad: builtins.bool = False,
        pin_memory: builtins.bool = False,
        layout: _types.layout | None = None,
    ) -> Var:
        """`full`, in this tensor's dtype."""
    def new_ones(
        self,
        *size: Ints,
        dtype: _types.dtype | None = None,
        device: Device | None = None,
        requires_grad: builtins.bool = False,
        pin_memory: builtins.bool = False,
        layout: _types.layout | None = None,
    ) -> Var:
        """`ones`, in this tensor's dtype."""
    def new_tensor(
        self,
        data: Any,
        *,
        dtype: _types.dtype | None = None,
        device: Device | None = None,
        requires_grad: builtins.bool = False,
        pin_memory: builtins.bool = False,
        layout: _types.layout | None = None,
    ) -> Var:
        """`tensor`, in this tensor's dtype."""
    def new_zeros(
        self,
        *size: Ints,
        dtype: _types.dtype | None = None,
        device: Device | None = None,
        requires_grad: builtins.bool = False,
        pin_memory: builtins.bool = False,
        layout: _types.layout | None = None,
    ) -> Var:
        """`zeros`, in this tensor's dtype."""
    def nextafter(self, other: Var) -> Var:
        """The next value of the dtype after `input`, in the direction of `other`."""
    def nextafter_(self, other: Var) -> Var:
        """The in-place form of `nextafter`."""
    @overload
    def nonzero(self) -> Var:
        """The positions of the nonzero elements: one row each, or with `as_tuple` one vector for each
        dimension.

        Shapes: n such elements give (n, input.ndim), in int64. The tuple is the form that indexing takes.

        >>> x = tapegrad.tensor([[0, 5], [7, 0]])
        >>> x.nonzero()
        tensor([[0, 1],
                [1, 0]])
        >>> x[x.nonzero(as_tuple=True)]
        tensor([5, 7])
        """
    @overload
    def nonzero(self, *, as_tuple: builtins.bool) -> Any: ...
    def nonzero_static(self, *, size: builtins.int, fill_value: builtins.int = -1) -> Var:
        """`nonzero`, cut or padded to `size` rows, so that vmap and replay take it."""
    def norm(
        self,
        p: builtins.float | str | None = "fro",
        dim: Ints | None = None,
        keepdim: builtins.bool = False,
        dtype: _types.dtype | None = None,
    ) -> Var:
        """The vector norm of order `p`, or with 'nuc' the nuclear norm.

            norm = sum(abs(input)^p)^(1 / p)

        The default is the Euclidean length, p = 2. `p=inf` gives the largest magnitude. `dim` and `keepdim` are as
        in `sum`.

        >>> x = tapegrad.tensor([3.0, -4.0])
        >>> x.norm(), x.norm(p=1), x.norm(p=tapegrad.inf)
        (tensor(5.), tensor(7.), tensor(4.))
        """
    def normal_(
        self, mean: builtins.float = 0.0, std: builtins.float = 1.0, *, generator: Generator | None = None
    ) -> Var:
        """Fills with normal samples."""
    def not_equal(self, other: Operand) -> Var:
        """input != other"""
    def not_equal_(self, other: Operand) -> Var:
        """The in-place form of `ne`."""
    def numel(self) -> builtins.int:
        """The number of elements."""
    def numpy(self, *, force: builtins.bool = False) -> NDArray[Any]:
        """A NumPy array on the same memory. `force` detaches first, and copies from the GPU.

        A write to either one shows in both. A tensor that requires a gradient needs `detach()` first, and one on the
        GPU needs `cpu()`.

        >>> w = tapegrad.ones(2, requires_grad=True)
        >>> (2 * w).detach().numpy()
        array([2., 2.], dtype=float32)
        """
    def orgqr(self, input2: Var) -> Var:
        """The older name of `linalg.householder_product`."""
    def ormqr(
        self, input2: Var, input3: Var, left: builtins.bool = True, transpose: builtins.bool = False
    ) -> Var:
        """Multiplies `input3` by the Q of `geqrf`'s two results, or by its adjoint."""
    def outer(self, vec2: Var) -> Var:
        """The outer product of two vectors.

            out[i, j] = input[i] * vec2[j]

        Shapes: (n,) and (m,) give (n, m).

        >>> tapegrad.outer(tapegrad.tensor([1, 2]), tapegrad.tensor([1, 10, 100]))
        tensor([[  1,  10, 100],
                [  2,  20, 200]])
        """
    def permute(self, *dims: Ints) -> Var:
        """A view with the dimensions in this order.

            out.shape[i] = input.shape[dims[i]]

        `dims` names every dimension once. Nothing is copied.

        >>> picture = tapegrad.zeros(480, 640, 3)  # height, width, colour
        >>> picture.permute(2, 0, 1).shape
        tapegrad.Size([3, 480, 640])
        """
    def pin_memory(self) -> Var:
        """A copy in page-locked memory, from which `to('cuda', non_blocking=True)` need not wait. It is the
        tensor itself if that is pinned, or if there is no GPU."""
    def pinverse(self, rcond: builtins.float = 1e-15) -> Var:
        """The older form of `linalg.pinv`."""
    def polygamma(self, n: builtins.int) -> Var:
        """The derivative of `digamma` of order `n`."""
    def polygamma_(self, n: builtins.int) -> Var:
        """The in-place form of `polygamma`."""
    def positive(self) -> Var:
        """+input, which is the input itself."""
    def pow(self, exponent: Operand) -> Var:
        """input ** exponent

        Either side may be a number, and the two broadcast. A negative base needs a whole exponent, or gives NaN.

        >>> x = tapegrad.tensor([1.0, 2.0, 3.0])
        >>> x**2, 2**x
        (tensor([1., 4., 9.]), tensor([2., 4., 8.]))
        """
    def pow_(self, exponent: Operand) -> Var:
        """The in-place form of `pow`."""
    def prelu(self, weight: Var) -> Var:
        """`leaky_relu` with one learned slope, or one for each channel."""
    def prod(
        self, dim: Ints | None = None, keepdim: builtins.bool = False, *, dtype: _types.dtype | None = None
    ) -> Var:
        """The product over `dim`, or of everything.

        Many small factors underflow to 0, so for probabilities, sum their logarithms instead. `dim` and `keepdim`
        are as in `sum`.

        >>> tapegrad.tensor([[1, 2], [3, 4]]).prod(1)
        tensor([ 2, 12])
        """
    def put(self, index: Var, source: Var, accumulate: builtins.bool = False) -> Var:
        """A copy with the source's elements set, or added, at these positions of the flattened input."""
    def put_(self, index: Var, source: Var, accumulate: builtins.bool = False) -> Var:
        """The in-place form of `put`."""
    def qr(self, some: builtins.bool = True) -> Qr:
        """The older form of `linalg.qr`: reduced if `some` is true, and complete if not."""
    def quantile(
        self,
        q: Operand,
        dim: builtins.int | None = None,
        keepdim: builtins.bool = False,
        *,
        interpolation: str = "linear",
    ) -> Var:
        """The values below which the fractions `q` lie, along `dim` or of everything. NaN wins."""
    def rad2deg(self) -> Var:
        """Radians as degrees."""
    def rad2deg_(self) -> Var:
        """The in-place form of `rad2deg`."""
    @overload
    def random_(self, from_: builtins.int, to: builtins.int, *, generator: Generator | None = None) -> Var:
        """Fills with uniform integers from [from_, to); by default, all from 0 that the dtype holds
        exactly."""
    @overload
    def random_(self, to: builtins.int, *, generator: Generator | None = None) -> Var: ...
    @overload
    def random_(self, *, generator: Generator | None = None) -> Var: ...
    def ravel(self) -> Var:
        """All the elements, as a contiguous vector."""
    def reciprocal(self) -> Var:
        """1 / input"""
    def reciprocal_(self) -> Var:
        """The in-place form of `reciprocal`."""
    def register_hook(self, hook: Callable[[Var], Var | None]) -> RemovableHandle:
        """Calls `hook` with this tensor's gradient in each backward pass. A tensor that it returns takes
        the gradient's place.

        It returns a handle, whose `remove()` takes the hook off again.

        >>> x = tapegrad.tensor([1.0, 50.0], requires_grad=True)
        >>> handle = x.register_hook(lambda gradient: gradient.clamp(max=10))
        >>> (x**2).sum().backward()
        >>> x.grad
        tensor([ 2., 10.])
        """
    def relu(self) -> Var:
        """max(input, 0); NaN stays NaN.

        The derivative is 1 above zero, and 0 elsewhere. `nn.ReLU` is the same as a module.

        >>> tapegrad.tensor([-2.0, 0.0, 3.0]).relu()
        tensor([0., 0., 3.])
        """
    def relu_(self) -> Var:
        """The in-place form of `relu`."""
    def remainder(self, other: Operand) -> Var:
        """input % other, with the sign of `other` as in Python."""
    def remainder_(self, other: Operand) -> Var:
        """The in-place form of `remainder`."""
    def renorm(self, p: builtins.float, dim: builtins.int, maxnorm: builtins.float) -> Var:
        """Scales down each slice along `dim` whose p-norm is above `maxnorm`."""
    def renorm_(self, p: builtins.float, dim: builtins.int, maxnorm: builtins.float) -> Var:
        """The in-place form of `renorm`."""
    def repeat(self, *repeats: Ints) -> Var:
        """A copy with the whole tensor repeated along each dimension.

            out.shape[i] = repeats[i] * self.shape[i]

        Counts beyond the tensor's dimensions add leading ones. This is NumPy's `tile`; NumPy's `repeat` is
        `repeat_interleave`.

        >>> tapegrad.tensor([1, 2]).repeat(2, 3)
        tensor([[1, 2, 1, 2, 1, 2],
                [1, 2, 1, 2, 1, 2]])
        """
    def repeat_interleave(
        self, repeats: Operand, dim: builtins.int | None = None, *, output_size: builtins.int | None = None
    ) -> Var:
        """Repeats each slice along `dim`, or each element. With the counts alone, it repeats 0, 1, 2, ...

        `repeats` is one count for all, or a tensor with a count for each. Without `dim`, the input is flattened.

        >>> x = tapegrad.tensor([1, 2, 3])
        >>> x.repeat_interleave(2)
        tensor([1, 1, 2, 2, 3, 3])
        >>> x.repeat_interleave(tapegrad.tensor([3, 0, 1]))
        tensor([1, 1, 1, 3])
        """
    def requires_grad_(self, requires_grad: builtins.bool = True) -> Var:
        """Sets whether ops on this leaf are recorded.

        It changes the tensor in place and returns it. Call it after you have computed the starting values, so that
        the result is a leaf, whose `.grad` `backward` fills.

        >>> (0.1 * tapegrad.ones(2, requires_grad=True)).is_leaf
        False
        >>> (0.1 * tapegrad.ones(2)).requires_grad_().is_leaf
        True
        """
    def reshape(self, *shape: Ints) -> Var:
        """The elements under another shape: a view if the strides allow it, or else a copy.

        The elements keep their order, in which the last dimension counts fastest. The new shape must hold as many
        as the old, and one size may be -1, for "whatever is left". To swap dimensions, use `transpose` or `permute`.

        >>> x = tapegrad.arange(6).reshape(2, -1)
        >>> x
        tensor([[0, 1, 2],
                [3, 4, 5]])
        >>> x.reshape(3, 2)  # not the transpose
        tensor([[0, 1],
                [2, 3],
                [4, 5]])
        """
    def reshape_as(self, other: Var) -> Var:
        """`reshape`, in the other tensor's shape."""
    def reshaped(self, *shape: Ints) -> Var:
        """A view under another shape that shares this tensor's gradient too, and records no op."""
    def resolve_conj(self) -> Var:
        """The input itself: `conj` is never lazy here."""
    def resolve_neg(self) -> Var:
        """The input itself: `neg` is never lazy here."""
    def retain_grad(self) -> None:
        """Makes `backward` fill the `.grad` of a tensor that is not a leaf.

        Otherwise the gradient of a result in the middle of a computation is dropped once it has been passed on.
        Call this before `backward`.

        >>> x = tapegrad.tensor(3.0, requires_grad=True)
        >>> y = 2 * x
        >>> y.retain_grad()
        >>> (y**2).backward()
        >>> y.grad, x.grad
        (tensor(12.), tensor(24.))
        """
    def roll(self, shifts: Ints, dims: Ints | None = None) -> Var:
        """Shifts the elements, wrapping around. Without `dims`, as if flattened.

            out[(i + shift) % size] = input[i]

        >>> tapegrad.roll(tapegrad.tensor([1, 2, 3, 4]), 1)
        tensor([4, 1, 2, 3])
        """
    def rot90(self, k: builtins.int = 1, dims: Ints | None = None) -> Var:
        """Turns `k` quarters, from the first of `dims` towards the second; by default they are (0, 1)."""
    @overload
    def round(self) -> Var:
        """Rounds to `decimals` places, with ties to even."""
    @overload
    def round(self, decimals: builtins.int) -> Var: ...
    @overload
    def round_(self) -> Var:
        """The in-place form of `round`."""
    @overload
    def round_(self, decimals: builtins.int) -> Var: ...
    def rsqrt(self) -> Var:
        """1 / sqrt(input)"""
    def rsqrt_(self) -> Var:
        """The in-place form of `rsqrt`."""
    @overload
    def scatter(self, dim: builtins.int, index: Var, src: Operand) -> Var:
        """out[..., index[..., i, ...], ...] = src[..., i, ...], along `dim`. The last write to a place
        wins.

        It writes where `gather` reads, into a copy of the input. For matrices:

            out[index[i, j], j] = src[i, j]   with dim=0
            out[i, index[i, j]] = src[i, j]   with dim=1

        Shapes: `index` has as many dimensions as the input. `src` is at least as large as `index`, or is one
        number. The result has the input's shape.

        >>> tapegrad.zeros(2, 3).scatter(1, tapegrad.tensor([[2], [0]]), 1.0)
        tensor([[0., 0., 1.],
                [1., 0., 0.]])
        """
    @overload
    def scatter(self, dim: builtins.int, index: Var, *, value: Operand) -> Var: ...
    @overload
    def scatter(self, dim: builtins.int, index: Var, src: Operand, *, reduce: str) -> Var: ...
    @overload
    def scatter(self, dim: builtins.int, index: Var, *, value: Operand, reduce: str) -> Var: ...
    @overload
    def scatter_(self, dim: builtins.int, index: Var, src: Operand) -> Var:
        """The in-place form of `scatter`."""
    @overload
    def scatter_(self, dim: builtins.int, index: Var, *, value: Operand) -> Var: ...
    @overload
    def scatter_(self, dim: builtins.int, index: Var, src: Operand, *, reduce: str) -> Var: ...
    @overload
    def scatter_(self, dim: builtins.int, index: Var, *, value: Operand, reduce: str) -> Var: ...
    def scatter_add(self, dim: builtins.int, index: Var, src: Var) -> Var:
        """Like `scatter`, but adds."""
    def scatter_add_(self, dim: builtins.int, index: Var, src: Var) -> Var:
        """The in-place form of `scatter_add`."""
    def scatter_reduce(
        self, dim: builtins.int, index: Var, src: Var, reduce: str, *, include_self: builtins.bool = True
    ) -> Var:
        """Like `scatter`, but combines with 'sum', 'prod', 'mean', 'amax' or 'amin'."""
    def scatter_reduce_(
        self, dim: builtins.int, index: Var, src: Var, reduce: str, *, include_self: builtins.bool = True
    ) -> Var:
        """The in-place form of `scatter_reduce`."""
    def select(self, dim: builtins.int, index: builtins.int) -> Var:
        """A view of one slice, without that dimension."""
    def select_scatter(self, src: Var, dim: builtins.int, index: builtins.int) -> Var:
        """A copy with `src` in the place that `select` shows."""
    def sgn(self) -> Var:
        """input / abs(input), and 0 at zero; for complex numbers too."""
    def sgn_(self) -> Var:
        """The in-place form of `sgn`."""
    def short(self, memory_format: Any | None = None) -> Var:
        """Converts to int16."""
    def sigmoid(self) -> Var:
        """1 / (1 + exp(-input))

        It turns a logit, which is any real number, into a probability. Its derivative is out * (1 - out).

        >>> tapegrad.tensor([-2.0, 0.0, 2.0]).sigmoid()
        tensor([0.1192, 0.5000, 0.8808])
        """
    def sigmoid_(self) -> Var:
        """The in-place form of `sigmoid`."""
    def sign(self) -> Var:
        """-1, 0 or 1; NaN stays NaN."""
    def sign_(self) -> Var:
        """The in-place form of `sign`."""
    def signbit(self) -> Var:
        """Which elements have a minus sign, as -0.0 does."""
    def sin(self) -> Var:
        """The sine."""
    def sin_(self) -> Var:
        """The in-place form of `sin`."""
    def sinc(self) -> Var:
        """sin(pi * input) / (pi * input), and 1 at zero."""
    def sinc_(self) -> Var:
        """The in-place form of `sinc`."""
    def sinh(self) -> Var:
        """The hyperbolic sine."""
    def sinh_(self) -> Var:
        """The in-place form of `sinh`."""
    @overload
    def size(self) -> Size:
        """The shape, or the size of one dimension.

        It is the same as the attribute `shape`. A negative `dim` counts from the end.

        >>> x = tapegrad.zeros(2, 3)
        >>> x.size(), x.size(-1)
        (tapegrad.Size([2, 3]), 3)
        """
    @overload
    def size(self, dim: builtins.int) -> builtins.int: ...
    def slice_scatter(
        self,
        src: Var,
        dim: builtins.int = 0,
        start: builtins.int | None = None,
        end: builtins.int | None = None,
        step: builtins.int = 1,
    ) -> Var:
        """A copy with `src` in the slice start:end:step along `dim`."""
    def slogdet(self) -> SignLogDet:
        """The determinant's sign, and the logarithm of its magnitude."""
    def softmax(self, dim: builtins.int, dtype: _types.dtype | None = None) -> Var:
        """exp(input), scaled to sum to 1 along `dim`.

            out[i] = exp(input[i]) / sum over j of exp(input[j])

        It turns scores, called logits, into probabilities of the same shape. Only the differences between scores
        matter, and large ones do not overflow. `cross_entropy` takes the logits themselves, and not this.

        >>> tapegrad.tensor([[0.0, 1.0, 2.0], [1000.0, 1001.0, 1002.0]]).softmax(dim=1)
        tensor([[0.0900, 0.2447, 0.6652],
                [0.0900, 0.2447, 0.6652]])
        """
    def sort(
        self, dim: builtins.int = -1, descending: builtins.bool = False, stable: builtins.bool = False
    ) -> ValuesIndices:
        """The elements in order, with NaN as the largest, and their positions. It is stable whatever
        `stable` says.

        It returns (values, indices), both in the input's shape. A vector's `values` are `input[indices]`. Stable
        means that equal elements keep their order.

        >>> values, indices = tapegrad.tensor([30, 10, 20]).sort()
        >>> values, indices
        (tensor([10, 20, 30]), tensor([1, 2, 0]))
        """
    @overload
    def split(self, split_size: builtins.int, dim: builtins.int = 0) -> tuple[Var, ...]:
        """Views of pieces of one size, or of the sizes listed.

        One number is the size of each piece along `dim`, and the last piece may be smaller. A list of sizes must
        add up to the whole. `cat` undoes it, and `chunk` takes the number of pieces instead.

        >>> tapegrad.arange(5).split(2)
        (tensor([0, 1]), tensor([2, 3]), tensor([4]))
        >>> tapegrad.arange(5).split([1, 4])
        (tensor([0]), tensor([1, 2, 3, 4]))
        """
    @overload
    def split(self, split_size: Sequence[builtins.int], dim: builtins.int = 0) -> tuple[Var, ...]: ...
    def split_with_sizes(self, split_sizes: Ints, dim: builtins.int = 0) -> tuple[Var, ...]:
        """Views of pieces of the sizes listed."""
    def sqrt(self) -> Var:
        """The square root.

        Its derivative, 1 / (2 sqrt(input)), is infinite at zero, so add a small number to an input that may be zero.

        >>> x = tapegrad.tensor([4.0, 0.0], requires_grad=True)
        >>> x.sqrt().sum().backward()
        >>> x.grad
        tensor([0.2500,    inf])
        """
    def sqrt_(self) -> Var:
        """The in-place form of `sqrt`."""
    def square(self) -> Var:
        """input * input"""
    def square_(self) -> Var:
        """The in-place form of `square`."""
    def squeeze(self, *dim: Ints | None) -> Var:
        """Removes the dimensions of size 1, or those among `dim`.

        The result is a view. Name the dimension if you can: a bare `squeeze()` also removes a batch of one.
        A named dimension of another size stays.

        >>> x = tapegrad.zeros(1, 3, 1)
        >>> x.squeeze().shape, x.squeeze(-1).shape
        (tapegrad.Size([3]), tapegrad.Size([1, 3]))
        """
    def squeeze_(self, *dim: Ints | None) -> Var:
        """The in-place form of `squeeze`, for a tensor that has no derivative."""
    @overload
    def std(
        self,
        dim: Ints | None = None,
        unbiased: builtins.bool | None = None,
        keepdim: builtins.bool = False,
        *,
        correction: builtins.float | None = None,
    ) -> Var:
        """The square root of `var`.

            std = sqrt(sum((input - mean(input))^2) / (count - correction))

        `correction` is 1 by default. `dim` and `keepdim` are as in `sum`.

        >>> x = tapegrad.tensor([[1.0, 100.0], [2.0, 200.0], [6.0, 600.0]])
        >>> (x - x.mean(0)) / x.std(0)  # each column in its own units
        tensor([[-0.7559, -0.7559],
                [-0.3780, -0.3780],
                [ 1.1339,  1.1339]])
        """
    @overload
    def std(self, unbiased: builtins.bool) -> Var: ...
    def stft(
        self,
        n_fft: builtins.int,
        hop_length: builtins.int | None = None,
        win_length: builtins.int | None = None,
        window: Var | None = None,
        center: builtins.bool = True,
        pad_mode: str = "reflect",
        normalized: builtins.bool = False,
        onesided: builtins.bool | None = None,
        return_complex: builtins.bool | None = None,
        align_to_window: builtins.bool | None = None,
    ) -> Var:
        """The spectra (..., bins, frames) of windowed frames of `n_fft` samples, `hop_length` apart."""
    def storage_offset(self) -> builtins.int:
        """Where the first element lies in its memory, in elements."""
    @overload
    def stride(self) -> tuple[builtins.int, ...]:
        """The distances in elements between neighbours, along every dimension or one."""
    @overload
    def stride(self, dim: builtins.int) -> builtins.int: ...
    @overload
    def sub(self, other: Operand) -> Var:
        """input - alpha * other"""
    @overload
    def sub(self, other: Operand, *, alpha: Operand) -> Var: ...
    @overload
    def sub(self, alpha: Operand, other: Var) -> Var: ...
    @overload
    def sub_(self, other: Operand) -> Var:
        """The in-place form of `sub`."""
    @overload
    def sub_(self, other: Operand, *, alpha: Operand) -> Var: ...
    @overload
    def sub_(self, alpha: Operand, other: Var) -> Var: ...
    @overload
    def subtract(self, other: Operand) -> Var:
        """input - alpha * other"""
    @overload
    def subtract(self, other: Operand, *, alpha: Operand) -> Var: ...
    @overload
    def subtract(self, alpha: Operand, other: Var) -> Var: ...
    @overload
    def subtract_(self, other: Operand) -> Var:
        """The in-place form of `sub`."""
    @overload
    def subtract_(self, other: Operand, *, alpha: Operand) -> Var: ...
    @overload
    def subtract_(self, alpha: Operand, other: Var) -> Var: ...
    def sum(
        self, dim: Ints | None = None, keepdim: builtins.bool = False, *, dtype: _types.dtype | None = None
    ) -> Var:
        """The sum over `dim`, or of everything. Integers give int64.

        The other reductions take `dim` and `keepdim` too.

        - `dim`: the dimension that is summed away, or a tuple of them. -1 is the last.
        - `keepdim`: keep it with size 1, so that the result broadcasts against the input.
        - `dtype`: convert the input to this first.

        Shapes: (a, b, c) with `dim=1` gives (a, c), or with `keepdim` (a, 1, c). Without `dim` it gives ().

        >>> x = tapegrad.tensor([[1, 3], [2, 8]])
        >>> x.sum(), x.sum(0), x.sum(1)
        (tensor(14), tensor([ 3, 11]), tensor([ 4, 10]))
        >>> x / x.sum(1, keepdim=True)
        tensor([[0.2500, 0.7500],
                [0.2000, 0.8000]])
        """
    def sum_to_size(self, *size: Ints) -> Var:
        """Sums over the dimensions along which `size` would be broadcast."""
    def svd(self, some: builtins.bool = True, compute_uv: builtins.bool = True) -> SvdWithV:
        """The older form of `linalg.svd`, which gives V instead of Vh. Without `compute_uv`, U and V are
        zeros."""
    def swapaxes(self, axis0: builtins.int, axis1: builtins.int) -> Var:
        """`transpose`, under NumPy's names."""
    def swapaxes_(self, axis0: builtins.int, axis1: builtins.int) -> Var:
        """The in-place form of `swapaxes`, for a tensor that has no derivative."""
    def swapdims(self, dim0: builtins.int, dim1: builtins.int) -> Var:
        """A view with two dimensions swapped.

            out[..., j, ..., i, ...] = input[..., i, ..., j, ...]

        Nothing is copied. `x.mT` is short for `x.transpose(-2, -1)`.

        >>> tapegrad.tensor([[1, 2, 3], [4, 5, 6]]).transpose(0, 1)
        tensor([[1, 4],
                [2, 5],
                [3, 6]])
        """
    def swapdims_(self, dim0: builtins.int, dim1: builtins.int) -> Var:
        """The in-place form of `transpose`, for a tensor that has no derivative."""
    def t(self) -> Var:
        """A view of a matrix transposed."""
    def t_(self) -> Var:
        """The in-place form of `t`, for a tensor that has no derivative."""
    def take(self, index: Var) -> Var:
        """The elements at these positions of the flattened input."""
    def take_along_dim(self, indices: Var, dim: builtins.int | None = None) -> Var:
        """Like `gather`, but the other dimensions broadcast."""
    def tan(self) -> Var:
        """The tangent."""
    def tan_(self) -> Var:
        """The in-place form of `tan`."""
    def tanh(self) -> Var:
        """The hyperbolic tangent.

            out = (exp(x) - exp(-x)) / (exp(x) + exp(-x))

        It lies between -1 and 1, and its derivative is 1 - out^2.

        >>> tapegrad.tensor([-3.0, 0.0, 0.5]).tanh()
        tensor([-0.9951,  0.0000,  0.4621])
        """
    def tanh_(self) -> Var:
        """The in-place form of `tanh`."""
    @overload
    def tensor_split(self, sections: builtins.int, dim: builtins.int = 0) -> tuple[Var, ...]:
        """Views of this many nearly equal pieces, or of the pieces between these positions."""
    @overload
    def tensor_split(self, indices: Ints, dim: builtins.int = 0) -> tuple[Var, ...]: ...
    @overload
    def tensor_split(self, tensor_indices_or_sections: Var, dim: builtins.int = 0) -> tuple[Var, ...]: ...
    def tile(self, *dims: Ints) -> Var:
        """Like `repeat`, but missing leading counts are 1."""
    @overload
    def to(
        self, dtype: _types.dtype, non_blocking: builtins.bool = False, copy: builtins.bool = False
    ) -> Var:
        """Converts to a dtype, moves to a device, or matches another tensor in both. Returns the tensor
        itself when nothing changes, unless `copy` is set. With `non_blocking`, a copy from pinned memory to
        the GPU may return before it has read its source.

        It does not change this tensor, so keep the result. Gradients flow back through a move, and through a
        conversion between floating dtypes, but not through one to integers. `float()`, `long()` and `cuda()` are
        short forms.

        >>> x = tapegrad.tensor([1.9, -1.9])
        >>> x.to(tapegrad.int64)
        tensor([ 1, -1])
        >>> x.to("cpu") is x
        True
        """
    @overload
    def to(self, tensor: Var, non_blocking: builtins.bool = False, copy: builtins.bool = False) -> Var: ...
    @overload
    def to(
        self,
        device: Device | None = None,
        dtype: _types.dtype | None = None,
        non_blocking: builtins.bool = False,
        copy: builtins.bool = False,
    ) -> Var: ...
    @overload
    def to(
        self,
        dtype: _types.dtype,
        non_blocking: builtins.bool = False,
        copy: builtins.bool = False,
        *,
        memory_format: Any,
    ) -> Var: ...
    @overload
    def to(
        self,
        tensor: Var,
        non_blocking: builtins.bool = False,
        copy: builtins.bool = False,
        *,
        memory_format: Any,
    ) -> Var: ...
    @overload
    def to(
        self,
        device: Device | None = None,
        dtype: _types.dtype | None = None,
        non_blocking: builtins.bool = False,
        copy: builtins.bool = False,
        *,
        memory_format: Any,
    ) -> Var: ...
    def tolist(self) -> Any:
        """The elements as nested lists.

        Each dimension is one level of nesting, and the shape () gives a bare number.

        >>> tapegrad.eye(2).tolist()
        [[1.0, 0.0], [0.0, 1.0]]
        """
    def topk(
        self,
        k: builtins.int,
        dim: builtins.int = -1,
        largest: builtins.bool = True,
        sorted: builtins.bool = True,
    ) -> ValuesIndices:
        """The `k` largest or smallest elements and their positions. They are in order whatever `sorted`
        says.

        It returns (values, indices), both in the input's shape but with `k` along `dim`. `largest=False` gives the
        smallest.

        >>> values, indices = tapegrad.tensor([1, 9, 4, 7]).topk(2)
        >>> values, indices
        (tensor([9, 7]), tensor([1, 3]))
        """
    def trace(self) -> Var:
        """The sum of a matrix's diagonal."""
    def transpose(self, dim0: builtins.int, dim1: builtins.int) -> Var:
        """A view with two dimensions swapped.

            out[..., j, ..., i, ...] = input[..., i, ..., j, ...]

        Nothing is copied. `x.mT` is short for `x.transpose(-2, -1)`.

        >>> tapegrad.tensor([[1, 2, 3], [4, 5, 6]]).transpose(0, 1)
        tensor([[1, 4],
                [2, 5],
                [3, 6]])
        """
    def transpose_(self, dim0: builtins.int, dim1: builtins.int) -> Var:
        """The in-place form of `transpose`, for a tensor that has no derivative."""
    def triangular_solve(
        self,
        A: Var,
        upper: builtins.bool = True,
        transpose: builtins.bool = False,
        unitriangular: builtins.bool = False,
    ) -> TriangularSolution:
        """The older form of `linalg.solve_triangular`, with its operands swapped. It also gives a copy of
        `A`."""
    def tril(self, diagonal: builtins.int = 0) -> Var:
        """Zeroes what lies above a diagonal.

            out[i, j] = input[i, j] if j <= i + diagonal, and otherwise 0

        It acts on the last two dimensions. Of ones, it makes the mask by which each token sees no later one.

        >>> tapegrad.ones(3, 3).tril()
        tensor([[1., 0., 0.],
                [1., 1., 0.],
                [1., 1., 1.]])
        """
    def tril_(self, diagonal: builtins.int = 0) -> Var:
        """The in-place form of `tril`."""
    def triu(self, diagonal: builtins.int = 0) -> Var:
        """Zeroes what lies below a diagonal.

            out[i, j] = input[i, j] if j >= i + diagonal, and otherwise 0

        It acts on the last two dimensions.

        >>> tapegrad.ones(3, 3).triu(1)
        tensor([[0., 1., 1.],
                [0., 0., 1.],
                [0., 0., 0.]])
        """
    def triu_(self, diagonal: builtins.int = 0) -> Var:
        """The in-place form of `triu`."""
    def true_divide(self, other: Operand) -> Var:
        """input / other"""
    def true_divide_(self, other: Operand) -> Var:
        """The in-place form of `true_divide`."""
    def trunc(self) -> Var:
        """Rounds towards zero."""
    def trunc_(self) -> Var:
        """The in-place form of `trunc`."""
    def type_as(self, other: Var) -> Var:
        """Converts to the other tensor's dtype, on its device."""
    def unbind(self, dim: builtins.int = 0) -> tuple[Var, ...]:
        """Views of all the slices along `dim`.

        It undoes `stack`: each slice lacks that dimension.

        >>> points = tapegrad.tensor([[1, 2], [3, 4], [5, 6]])
        >>> points.unbind(1)
        (tensor([1, 3, 5]), tensor([2, 4, 6]))
        """
    def unflatten(self, dim: builtins.int, sizes: Ints) -> Var:
        """Splits one dimension into several."""
    def unfold(self, dimension: builtins.int, size: builtins.int, step: builtins.int) -> Var:
        """A view of sliding windows, as a new last dimension."""
    def uniform_(
        self, from_: builtins.float = 0.0, to: builtins.float = 1.0, *, generator: Generator | None = None
    ) -> Var:
        """Fills with uniform samples from [from_, to)."""
    def unique(
        self,
        sorted: builtins.bool = True,
        return_inverse: builtins.bool = False,
        return_counts: builtins.bool = False,
        dim: builtins.int | None = None,
    ) -> Any:
        """The distinct elements, or slices along `dim`. They are in order whatever `sorted` says.

        - `return_inverse`: also give each input element's position among the distinct ones.
        - `return_counts`: also give how often each distinct one occurs.

        >>> tapegrad.tensor([3, 1, 3, 3]).unique(return_inverse=True, return_counts=True)
        (tensor([1, 3]), tensor([1, 0, 1, 1]), tensor([1, 3]))
        """
    def unique_consecutive(
        self,
        return_inverse: builtins.bool = False,
        return_counts: builtins.bool = False,
        dim: builtins.int | None = None,
    ) -> Any:
        """Like `unique`, but merges only equal neighbours."""
    def unsafe_chunk(self, chunks: builtins.int, dim: builtins.int = 0) -> tuple[Var, ...]:
        """Views of at most `chunks` equal pieces; the last may be smaller.

        Each piece has ceil(size / chunks) slices along `dim`, so there can be fewer pieces than you asked for.

        >>> query, key, value = tapegrad.zeros(8, 12).chunk(3, dim=-1)
        >>> query.shape
        tapegrad.Size([8, 4])
        >>> len(tapegrad.arange(6).chunk(4))
        3
        """
    @overload
    def unsafe_split(self, split_size: builtins.int, dim: builtins.int = 0) -> tuple[Var, ...]:
        """Views of pieces of one size, or of the sizes listed.

        One number is the size of each piece along `dim`, and the last piece may be smaller. A list of sizes must
        add up to the whole. `cat` undoes it, and `chunk` takes the number of pieces instead.

        >>> tapegrad.arange(5).split(2)
        (tensor([0, 1]), tensor([2, 3]), tensor([4]))
        >>> tapegrad.arange(5).split([1, 4])
        (tensor([0]), tensor([1, 2, 3, 4]))
        """
    @overload
    def unsafe_split(self, split_size: Sequence[builtins.int], dim: builtins.int = 0) -> tuple[Var, ...]: ...
    def unsafe_split_with_sizes(self, split_sizes: Ints, dim: builtins.int = 0) -> tuple[Var, ...]:
        """Views of pieces of the sizes listed."""
    def unsqueeze(self, dim: builtins.int) -> Var:
        """Inserts a dimension of size 1.

        `dim` is where the new dimension stands in the result, which is a view. Indexing with `None` does the same.
        It lines tensors up for broadcasting, which stretches each dimension of size 1 to the other operand's.

        >>> x = tapegrad.tensor([1, 2, 3])
        >>> x.unsqueeze(0).shape, x.unsqueeze(1).shape
        (tapegrad.Size([1, 3]), tapegrad.Size([3, 1]))
        >>> x.unsqueeze(1) * x
        tensor([[1, 2, 3],
                [2, 4, 6],
                [3, 6, 9]])
        """
    def unsqueeze_(self, dim: builtins.int) -> Var:
        """The in-place form of `unsqueeze`, for a tensor that has no derivative."""
    @overload
    def var(
        self,
        dim: Ints | None = None,
        unbiased: builtins.bool | None = None,
        keepdim: builtins.bool = False,
        *,
        correction: builtins.float | None = None,
    ) -> Var:
        """The sum of squared deviations, divided by the count less `correction`, which is 1 by default.

            var = sum((input - mean(input))^2) / (count - correction)

        NumPy's default is `correction=0`, for which `unbiased=False` is an older spelling. `dim` and `keepdim` are
        as in `sum`.

        >>> x = tapegrad.tensor([1.0, 3.0])
        >>> x.var(), x.var(correction=0)
        (tensor(2.), tensor(1.))
        """
    @overload
    def var(self, unbiased: builtins.bool) -> Var: ...
    def vdot(self, other: Var) -> Var:
        """The dot product, with the input conjugated."""
    @overload
    def view(self, *size: Ints) -> Var:
        """A view under another shape, in which one size may be -1. Refuses strides that do not allow it.

        A view shares its elements with the original, so a write to one shows in both. After a `transpose` the
        elements may not lie in an order that a view can describe; `reshape` then copies, where this raises.

        Given a dtype, it reads the same bytes as that type.

        >>> x = tapegrad.zeros(4)
        >>> square = x.view(2, 2)
        >>> square[1, 0] = 7
        >>> x
        tensor([0., 0., 7., 0.])
        """
    @overload
    def view(self, dtype: _types.dtype) -> Var: ...
    def view_as(self, other: Var) -> Var:
        """`view`, in the other tensor's shape."""
    @overload
    def vsplit(self, sections: builtins.int) -> tuple[Var, ...]:
        """`tensor_split` along the rows."""
    @overload
    def vsplit(self, indices: Ints) -> tuple[Var, ...]: ...
    def where(self, condition: Var, other: Operand) -> Var:
        """This tensor where the condition holds, and `other` elsewhere.

        `x.where(condition, other)` is `tapegrad.where(condition, x, other)`.

        >>> x = tapegrad.tensor([-1, 2, -3])
        >>> x.where(x > 0, 0)
        tensor([0, 2, 0])
        """
    def xlogy(self, other: Operand) -> Var:
        """input * log(other), and 0 where input is 0."""
    def xlogy_(self, other: Operand) -> Var:
        """The in-place form of `xlogy`."""
    def zero_(self) -> Var:
        """Sets every element to zero."""
    def zero_grad(self) -> None:
        """Zeroes the gradient, and keeps its buffer."""
    # End of the generated methods

class dtype:
    """The type of a tensor's elements, such as `tapegrad.float32`."""

    _name: str
    _float_limits: tuple[float, float, float]
    def __init__(self, name: str, itemsize: int) -> None: ...
    @property
    def itemsize(self) -> int: ...
    @property
    def is_floating_point(self) -> bool: ...
    @property
    def is_complex(self) -> bool: ...
    @property
    def is_signed(self) -> bool: ...
    def to_real(self) -> dtype: ...
    def to_complex(self) -> dtype: ...

class device:
    """Where a tensor lives."""

    def __init__(self, type: Device, index: int | None = None) -> None: ...
    @property
    def type(self) -> str: ...
    @property
    def index(self) -> int | None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...

class _CudaEvent:
    def __init__(self, is_timed: bool, /) -> None: ...
    def record(self) -> None: ...
    def is_done(self) -> bool: ...
    def wait(self) -> None: ...
    def milliseconds_until(self, later: _CudaEvent, /) -> float: ...

class Generator:
    """A stream of random numbers that does not depend on the thread count."""

    device: _types.device
    def __init__(self, device: Device = "cpu") -> None: ...
    def manual_seed(self, seed: int) -> Self: ...
    def seed(self) -> int: ...
    def initial_seed(self) -> int: ...
    def get_state(self) -> Var: ...
    def set_state(self, new_state: Var) -> Self: ...

default_generator: Generator
_cuda_generator: Generator

class _GradMode:
    def __init__(self, mode: bool, /) -> None: ...
    def __enter__(self) -> None: ...
    def __exit__(self, *exception: object) -> None: ...
    def __call__(self, function: _Decorated, /) -> _Decorated: ...

class NoGrad(_GradMode):
    """A scope, or a decorator, in which ops record nothing. It nests, and survives exceptions.

    Its usual name is `no_grad`. What is computed inside does not require a gradient, and nothing is saved for a
    backward pass. Use it to evaluate a model, and to change parameters by hand. It does not turn dropout off;
    `model.eval()` does that.

    >>> w = tapegrad.tensor(3.0, requires_grad=True)
    >>> (w**2).backward()
    >>> with tapegrad.no_grad():
    ...     w -= 0.25 * w.grad  # one step of gradient descent
    ...     print((2 * w).requires_grad)
    False
    >>> w
    tensor(1.5000, requires_grad=True)
    """

    def __init__(self) -> None: ...

class enable_grad(_GradMode):
    """A scope, or a decorator, in which ops are recorded even under `no_grad`."""

    def __init__(self) -> None: ...

class Tape:
    """While it is open, lists the ops that this thread records.

    `backward` works without one. Open one with `with` to see what was recorded: `operations` lists the ops in
    order, and `to_svg()` draws them, as a notebook does when it shows the tape. An op is recorded only if one
    of its inputs requires a gradient. `gradient` returns gradients and leaves `.grad` alone.

    >>> x = tapegrad.tensor(3.0, requires_grad=True)
    >>> with tapegrad.Tape() as tape:
    ...     y = x * x + x
    >>> [operation.name for operation in tape.operations]
    ['mul', 'add']
    >>> tape.gradient(y, x)
    tensor(7.)
    """

    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...
    def __len__(self) -> int: ...
    @property
    def enabled(self) -> bool: ...
    @property
    def operations(self) -> list[Operation]: ...
    @property
    def edges(self) -> list[Edge]: ...
    def enable(self) -> None: ...
    def disable(self) -> None: ...
    def clear(self) -> None: ...
    def _glimpses(self) -> list[tuple[list[tuple[Var | None, Var | None, builtins.bool]], ...]]: ...
    def to_dot(
        self,
        labels: Mapping[str, Var] | Mapping[Var, str] | None = None,
        *,
        max_boxes: builtins.int | None = 40,
    ) -> str: ...
    def to_svg(
        self,
        labels: Mapping[str, Var] | Mapping[Var, str] | None = None,
        *,
        max_boxes: builtins.int | None = 40,
    ) -> str: ...
    def gradient(
        self,
        outputs: Var | Sequence[Var],
        inputs: Var | Sequence[Var],
        grad_outputs: Var | Sequence[Var | None] | None = None,
        *,
        create_graph: bool = False,
        allow_unused: bool = False,
    ) -> Any: ...
    def backward(self, output: Var, gradient: Var | None = None) -> None: ...

class _Observer:
    def open(self) -> None: ...
    def close(self) -> None: ...

class _AnomalyDetector(_Observer):
    def __init__(self, locate: Callable[[], str], /) -> None: ...

class _Profiler(_Observer):
    def events(self) -> list[tuple[str, str | None, tuple[int, int], tuple[int, int] | None, int]]: ...

class _Arena: ...

class _Recording:
    def changes_gradients(self) -> bool: ...
    def is_obsolete(self) -> bool: ...
    def statistics(self) -> tuple[int, int, int, int]: ...

class _Recorder:
    def __init__(self, explain: Callable[[str], str], /) -> None: ...
    def start(self, arguments: list[Var], /) -> None: ...
    def finish(self, results: list[Var], /) -> _Recording | None: ...
    def stop(self) -> None: ...
    def abandon(self) -> None: ...
    def add_argument(self, var: Var, /) -> None: ...
    def allow_reading(self, is_on: bool, /) -> None: ...
    def note_refusal(self, what: str, /) -> str: ...
    def obstacle(self) -> str | None: ...
    def has_survivors(self) -> bool: ...
    def pin(self, argument: Var, /) -> None: ...
    def writes_to(self, begin: int, end: int, /) -> bool: ...

class _Closure:
    def __init__(
        self, functions: Sequence[Callable[[Sequence[Var]], list[Var]]], examples: list[Var], /
    ) -> None: ...
    def scan(
        self, carries: list[Var], sequences: list[Var], length: int, reverse: bool, in_blocks: bool, /
    ) -> tuple[Var, ...]: ...
    def repeat_while(self, carries: list[Var], /) -> tuple[Var, ...]: ...
    def cond(self, predicate: Var, /) -> tuple[Var, ...]: ...
    def take_captured(self) -> tuple[Var, ...]: ...
    def call(self, inputs: list[Var], /) -> tuple[Var, ...]: ...

class _SavedProfiler:
    def restore(self) -> None: ...

class _Watches:
    def __init__(self, roots: list[Any], /) -> None: ...
    def add(self, thing: object, most: int, only_entries: bool, /) -> list[Any] | None: ...
    def add_entries(self, entries: dict[str, Any], keys: list[str], /) -> None: ...
    def keep(self, thing: object, /) -> None: ...
    def note_arguments(self, tensors: list[Var], /) -> None: ...
    def size(self) -> int: ...

class _Port: ...

class _Level:
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...

class _GradLevel(_Level):
    def watch(self, value: Var, /) -> Var: ...
    def port(self, var: Var, /) -> _Port: ...
    def unwrap(self, var: Var, /) -> Var: ...
    @staticmethod
    def pull_back(
        outputs: list[_Port], seeds: list[Var], inputs: list[_Port], retain_graph: bool, /
    ) -> tuple[Var, ...]: ...

class _JvpLevel(_Level):
    def pair(self, primal: Var, tangent: Var, /) -> Var: ...
    def unwrap(self, var: Var, /) -> Var: ...
    def tangent(self, var: Var, /) -> Var | None: ...

class _VmapLevel(_Level):
    def __init__(self, size: int, randomness: str, /) -> None: ...
    def owns(self, var: Var, /) -> bool: ...
    def randomness(self) -> str: ...
    def batch(self, value: Var, dim: int, /) -> Var: ...
    def unbatch(self, var: Var, dim: int, /) -> Var: ...

# Generated functions
def _adadelta_step(
    params: Sequence[Var],
    state: Sequence[Var],
    settings: Var,
    maximize: builtins.bool,
    decoupled: builtins.bool = False,
) -> None: ...
def _adagrad_step(
    params: Sequence[Var],
    state: Sequence[Var],
    settings: Var,
    maximize: builtins.bool,
    decoupled: builtins.bool = False,
) -> None: ...
def _adam_step(
    params: Sequence[Var],
    state: Sequence[Var],
    settings: Var,
    maximize: builtins.bool,
    decoupled: builtins.bool,
) -> None: ...
def _adamax_step(
    params: Sequence[Var],
    state: Sequence[Var],
    settings: Var,
    maximize: builtins.bool,
    decoupled: builtins.bool = False,
) -> None: ...
def _after_backward(callback: Any, even_for_grad: builtins.bool = False) -> None: ...
def _allow_tf32(products: builtins.bool, convolutions: builtins.bool) -> None: ...
def _allows_tf32() -> tuple[builtins.bool, builtins.bool]: ...
def _as_argument(sizes: Any) -> Any: ...
def _as_subclass(input: Var, cls: Any) -> Any: ...
def _asgd_step(
    params: Sequence[Var],
    state: Sequence[Var],
    settings: Var,
    maximize: builtins.bool,
    decoupled: builtins.bool = False,
) -> None: ...
def _asks_a_mode() -> builtins.bool: ...
def _attach_rules(
    name: str,
    rules: Any,
    arguments: Sequence[Var],
    results: Sequence[Var],
    differentiable: builtins.int,
    saved_arguments: Ints,
    saved_results: Ints,
) -> tuple[Var, ...]: ...
def _attention_with_weights(
    query: Var, key: Var, value: Var, attn_mask: Var | None = None, dropout_p: builtins.float = 0.0
) -> tuple[Var, ...]: ...
def _autocast_dtype(on_gpu: builtins.bool) -> _types.dtype: ...
def _available_isas() -> list[str]: ...
def _backward(
    outputs: Sequence[Var],
    seeds: Sequence[Var | None],
    retain_graph: builtins.bool,
    create_graph: builtins.bool,
    inputs: Sequence[Var],
) -> None: ...
def _batching_level(tensors: Sequence[Var]) -> _VmapLevel | None: ...
def _blas() -> str: ...
def _broadcast_shapes(shapes: Any) -> Size: ...
def _call_outside_grad(function: Any, wrappers: Sequence[Var]) -> tuple[Var, ...]: ...
def _can_read(input: Var) -> builtins.bool: ...
def _checkpoint(
    arguments: Sequence[Var], run: Any, run_again: Any, compares_values: builtins.bool
) -> Any: ...
def _close_dual_level() -> None: ...
def _construct(args: Any, dtype: _types.dtype, device: Device) -> Var: ...
def _cuda_choose_index(index: builtins.int) -> None: ...
def _cuda_device_count() -> builtins.int: ...
def _cuda_empty_cache() -> None: ...
def _cuda_free_and_total_memory() -> tuple[builtins.int, builtins.int]: ...
def _cuda_has_started() -> builtins.bool: ...
def _cuda_index() -> builtins.int: ...
def _cuda_memory_use() -> tuple[builtins.int, builtins.int, builtins.int, builtins.int]: ...
def _cuda_properties(
    index: builtins.int,
) -> tuple[str, builtins.int, builtins.int, builtins.int, builtins.int, builtins.int]: ...
def _cuda_reset_memory_peaks() -> None: ...
def _cuda_wait() -> None: ...
def _cuda_why_unavailable() -> str: ...
def _disabled_torch_function_impl(func: Any, types: Any, args: Any = (), kwargs: Any | None = None) -> Any:
    """As a class's `__torch_function__`, it opts out: ops on the class give plain tensors."""

def _edge_of(input: Var) -> tuple[_Node | _Leaf | None, builtins.int]: ...
def _expm1_ratio(input: Var) -> Var: ...
def _fft_fft(
    input: Var,
    n: builtins.int | None = None,
    dim: builtins.int = -1,
    norm: str | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """The discrete Fourier transform along `dim`, for a signal of length `n`.

        out[k] = sum over t of input[t] * exp(-2 pi i k t / n)

    The result is complex, and `fftfreq` gives each place's frequency. For a real signal, `rfft` gives only the half that
    does not repeat.

    >>> wave = tapegrad.tensor([1.0, 0.0, -1.0, 0.0])  # one turn in four samples
    >>> tapegrad.fft.fft(wave).abs()
    tensor([0., 2., 0., 2.])
    """

def _fft_fft2(
    input: Var,
    s: Ints | None = None,
    dim: Ints | None = None,
    norm: str | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """The discrete Fourier transform over `dim`, by default the last two, for a signal of sizes `s`."""

def _fft_fftfreq(
    n: builtins.int,
    d: builtins.float = 1.0,
    *,
    dtype: _types.dtype | None = None,
    out: Var | None = None,
    device: Device | None = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    layout: _types.layout | None = None,
) -> Var:
    """The frequency of each bin of `fft`, for `n` samples that are `d` apart."""

def _fft_fftn(
    input: Var,
    s: Ints | None = None,
    dim: Ints | None = None,
    norm: str | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """The discrete Fourier transform over `dim`, by default the last `len(s)` or else all, for a signal
    of sizes `s`."""

def _fft_fftshift(input: Var, dim: Ints | None = None, *, out: Var | None = None) -> Var:
    """Rolls the bin of frequency 0 to the middle of `dim`, or of every dimension."""

def _fft_hfft(
    input: Var,
    n: builtins.int | None = None,
    dim: builtins.int = -1,
    norm: str | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """The real spectrum of a Hermitian signal, from its first half, along `dim`, for a signal of length
    `n`."""

def _fft_hfft2(
    input: Var,
    s: Ints | None = None,
    dim: Ints | None = None,
    norm: str | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """The real spectrum of a Hermitian signal, from its first half, over `dim`, by default the last
    two, for a signal of sizes `s`."""

def _fft_hfftn(
    input: Var,
    s: Ints | None = None,
    dim: Ints | None = None,
    norm: str | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """The real spectrum of a Hermitian signal, from its first half, over `dim`, by default the last
    `len(s)` or else all, for a signal of sizes `s`."""

def _fft_ifft(
    input: Var,
    n: builtins.int | None = None,
    dim: builtins.int = -1,
    norm: str | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """The inverse Fourier transform along `dim`, for a signal of length `n`."""

def _fft_ifft2(
    input: Var,
    s: Ints | None = None,
    dim: Ints | None = None,
    norm: str | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """The inverse Fourier transform over `dim`, by default the last two, for a signal of sizes `s`."""

def _fft_ifftn(
    input: Var,
    s: Ints | None = None,
    dim: Ints | None = None,
    norm: str | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """The inverse Fourier transform over `dim`, by default the last `len(s)` or else all, for a signal
    of sizes `s`."""

def _fft_ifftshift(input: Var, dim: Ints | None = None, *, out: Var | None = None) -> Var:
    """Undoes `fftshift`."""

def _fft_ihfft(
    input: Var,
    n: builtins.int | None = None,
    dim: builtins.int = -1,
    norm: str | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """The first half of the Hermitian signal with this real spectrum along `dim`, for a signal of
    length `n`."""

def _fft_ihfft2(
    input: Var,
    s: Ints | None = None,
    dim: Ints | None = None,
    norm: str | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """The first half of the Hermitian signal with this real spectrum over `dim`, by default the last
    two, for a signal of sizes `s`."""

def _fft_ihfftn(
    input: Var,
    s: Ints | None = None,
    dim: Ints | None = None,
    norm: str | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """The first half of the Hermitian signal with this real spectrum over `dim`, by default the last
    `len(s)` or else all, for a signal of sizes `s`."""

def _fft_irfft(
    input: Var,
    n: builtins.int | None = None,
    dim: builtins.int = -1,
    norm: str | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """The real values with this half of a spectrum along `dim`, for a signal of length `n`."""

def _fft_irfft2(
    input: Var,
    s: Ints | None = None,
    dim: Ints | None = None,
    norm: str | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """The real values with this half of a spectrum over `dim`, by default the last two, for a signal of
    sizes `s`."""

def _fft_irfftn(
    input: Var,
    s: Ints | None = None,
    dim: Ints | None = None,
    norm: str | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """The real values with this half of a spectrum over `dim`, by default the last `len(s)` or else
    all, for a signal of sizes `s`."""

def _fft_rfft(
    input: Var,
    n: builtins.int | None = None,
    dim: builtins.int = -1,
    norm: str | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """The first half of the spectrum of real values along `dim`, for a signal of length `n`."""

def _fft_rfft2(
    input: Var,
    s: Ints | None = None,
    dim: Ints | None = None,
    norm: str | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """The first half of the spectrum of real values over `dim`, by default the last two, for a signal
    of sizes `s`."""

def _fft_rfftfreq(
    n: builtins.int,
    d: builtins.float = 1.0,
    *,
    dtype: _types.dtype | None = None,
    out: Var | None = None,
    device: Device | None = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    layout: _types.layout | None = None,
) -> Var:
    """The frequency of each bin of `rfft`, for `n` samples that are `d` apart."""

def _fft_rfftn(
    input: Var,
    s: Ints | None = None,
    dim: Ints | None = None,
    norm: str | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """The first half of the spectrum of real values over `dim`, by default the last `len(s)` or else
    all, for a signal of sizes `s`."""

def _first_change(watches: Any, roots: Any, tensors: Any) -> tuple[Any, str | None] | None: ...
def _fractional_max_pool(
    input: Var, rank: builtins.int, kernel_size: Ints, output_size: Ints, samples: Var
) -> tuple[Var, ...]: ...
def _from_dlpack(capsule: Any, copies_unaligned: builtins.bool) -> Var: ...
def _from_numpy(ndarray: Any, is_ours: builtins.bool = False) -> Var: ...
def _grad(
    outputs: Sequence[Var],
    inputs: Sequence[Var],
    seeds: Sequence[Var | None],
    retain_graph: builtins.bool,
    create_graph: builtins.bool,
) -> tuple[Var | None, ...]: ...
def _grow_storage(input: Var, bytes: builtins.int) -> None: ...
def _has_sparse_member(params: Any) -> builtins.bool: ...
def _has_transformed_derivative(input: Var) -> builtins.bool: ...
def _is_alone_in_storage(input: Var) -> builtins.bool: ...
def _is_at_hand(input: Var) -> builtins.bool: ...
def _is_autocast_on(on_gpu: builtins.bool) -> builtins.bool: ...
def _is_listening() -> builtins.bool: ...
def _is_overridden(args: Any, kwargs: Any | None = None) -> builtins.bool: ...
def _is_recording_a_body() -> builtins.bool: ...
def _is_tracked(input: Var) -> builtins.bool:
    """Whether ops on this tensor are differentiated or batched."""

def _is_transformed(input: Var) -> builtins.bool: ...
def _is_under_one_grad() -> builtins.bool: ...
def _isa() -> str: ...
def _key_ranks(keys: Var) -> Var: ...
def _lbfgs_direction(
    gradient: Var,
    steps: Sequence[Var],
    changes: Sequence[Var],
    inverse_curvatures: Sequence[Var],
    scale: builtins.float,
) -> Var: ...
def _linalg_cholesky(input: Var, *, upper: builtins.bool = False, out: Var | None = None) -> Var:
    """The triangular L with input = L L^H. A matrix that is not positive-definite raises
    `LinAlgError`."""

def _linalg_cholesky_ex(
    input: Var,
    *,
    upper: builtins.bool = False,
    check_errors: builtins.bool = False,
    out: Sequence[Var] | None = None,
) -> CholeskyInfo:
    """`cholesky`, and an info in place of the error: 0, or the order of the first leading minor that is
    not positive-definite."""

def _linalg_cond(input: Var, p: builtins.float | str | None = None, *, out: Var | None = None) -> Var:
    """The condition number in a `matrix_norm`, by default the spectral one."""

def _linalg_cross(input: Var, other: Var, *, dim: builtins.int = -1, out: Var | None = None) -> Var:
    """The cross product along `dim`."""

def _linalg_det(A: Var, *, out: Var | None = None) -> Var:
    """The determinant of each matrix."""

def _linalg_eig(input: Var, *, out: Sequence[Var] | None = None) -> Eigen:
    """The complex eigenvalues, in no order, and the eigenvectors of any square matrices."""

def _linalg_eigh(input: Var, UPLO: str = "L", *, out: Sequence[Var] | None = None) -> Eigen:
    """The eigenvalues, ascending, and the eigenvectors of Hermitian matrices."""

def _linalg_eigvals(input: Var, *, out: Var | None = None) -> Var:
    """The complex eigenvalues, in no order, of any square matrices."""

def _linalg_eigvalsh(input: Var, UPLO: str = "L", *, out: Var | None = None) -> Var:
    """The eigenvalues, ascending, of Hermitian matrices."""

def _linalg_householder_product(input: Var, tau: Var, *, out: Var | None = None) -> Var:
    """The first columns of the product of the reflectors that `geqrf` gives."""

def _linalg_inv(A: Var, *, out: Var | None = None) -> Var:
    """The inverse of each matrix. A singular one raises `LinAlgError`.

    To multiply by an inverse, use `solve`.

    Shapes: (..., n, n) gives the same.

    >>> tapegrad.linalg.inv(tapegrad.tensor([[2.0, 1.0], [2.0, 2.0]])).tolist()
    [[1.0, -0.5], [-1.0, 1.0]]
    """

def _linalg_inv_ex(
    A: Var, *, check_errors: builtins.bool = False, out: Sequence[Var] | None = None
) -> InverseInfo:
    """`inv`, and an info in place of the error: 0, or the place of the first zero pivot."""

def _linalg_ldl_factor(
    input: Var, *, hermitian: builtins.bool = False, out: Sequence[Var] | None = None
) -> Ldl:
    """The factors and pivots of symmetric or Hermitian matrices, for `ldl_solve`. It reads the lower
    triangle. A singular matrix raises `LinAlgError`."""

def _linalg_ldl_factor_ex(
    input: Var,
    *,
    hermitian: builtins.bool = False,
    check_errors: builtins.bool = False,
    out: Sequence[Var] | None = None,
) -> LdlInfo:
    """`ldl_factor`, and an info in place of the error: 0, or the place of the first zero pivot."""

def _linalg_ldl_solve(
    LD: Var, pivots: Var, B: Var, *, hermitian: builtins.bool = False, out: Var | None = None
) -> Var:
    """Solves A X = B from the results of `ldl_factor`."""

def _linalg_lstsq(
    input: Var,
    b: Var,
    rcond: builtins.float | None = None,
    *,
    driver: str | None = None,
    out: Sequence[Var] | None = None,
) -> LeastSquares:
    """The shortest X that minimises the norm of input @ X - b. `driver` chooses which other results are
    filled in."""

def _linalg_lu(A: Var, *, pivot: builtins.bool = True, out: Sequence[Var] | None = None) -> Plu:
    """A permutation P, a lower triangle L with ones on its diagonal, and an upper one U, with A = P L
    U."""

def _linalg_lu_factor(A: Var, *, pivot: builtins.bool = True, out: Sequence[Var] | None = None) -> Lu:
    """L and U in one matrix, and the rows that were swapped, for `lu_solve`. A zero pivot raises
    `LinAlgError`."""

def _linalg_lu_factor_ex(
    A: Var,
    *,
    pivot: builtins.bool = True,
    check_errors: builtins.bool = False,
    out: Sequence[Var] | None = None,
) -> LuInfo:
    """`lu_factor`, and an info in place of the error: 0, or the place of the first zero pivot."""

def _linalg_lu_solve(
    LU: Var,
    pivots: Var,
    B: Var,
    *,
    left: builtins.bool = True,
    adjoint: builtins.bool = False,
    out: Var | None = None,
) -> Var:
    """Solves A X = B or X A = B, for A or its adjoint, from the results of `lu_factor`."""

def _linalg_matrix_exp(input: Var, *, out: Var | None = None) -> Var:
    """The matrix exponential."""

def _linalg_matrix_norm(
    input: Var,
    ord: builtins.float | str = "fro",
    dim: Ints | None = None,
    keepdim: builtins.bool = False,
    *,
    dtype: _types.dtype | None = None,
    out: Var | None = None,
) -> Var:
    """The norm of each matrix, by default in the last two dimensions: 'fro', 'nuc', or plus or minus 1,
    2 or inf."""

def _linalg_matrix_rank(
    input: Var,
    tol: Operand | None = None,
    hermitian: builtins.bool = False,
    *,
    atol: Operand | None = None,
    rtol: Operand | None = None,
    out: Var | None = None,
) -> Var:
    """The number of singular values above `tol`, or above max(atol, rtol * the largest). With
    `hermitian`, only the lower triangle is read."""

def _linalg_multi_dot(tensors: Sequence[Var], *, out: Var | None = None) -> Var:
    """The product of matrices, in the order that takes the fewest operations. The two ends may be
    vectors."""

def _linalg_norm(
    input: Var,
    ord: builtins.float | str | None = None,
    dim: Ints | None = None,
    keepdim: builtins.bool = False,
    *,
    dtype: _types.dtype | None = None,
    out: Var | None = None,
) -> Var:
    """A vector norm over one dimension, a matrix norm over two, and without `ord` the Euclidean norm of
    everything.

    - `ord`: for vectors, p in sum(abs(x)^p)^(1/p), or `inf` for the largest magnitude. For matrices, "fro" for the
      Euclidean norm of the elements, 2 for the largest singular value, or "nuc" for the sum of those.
    - `dim`: one dimension for vectors, or two for matrices.

    >>> x = tapegrad.tensor([[3.0, -4.0], [0.0, 1.0]])
    >>> tapegrad.linalg.norm(x, dim=1), tapegrad.linalg.norm(x, 1, dim=1)
    (tensor([5., 1.]), tensor([7., 1.]))
    """

def _linalg_pinv(
    input: Var,
    rcond: Operand | None = None,
    hermitian: builtins.bool = False,
    *,
    atol: Operand | None = None,
    rtol: Operand | None = None,
    out: Var | None = None,
) -> Var:
    """The pseudo-inverse. Singular values up to max(atol, rtol * the largest) count as zero. With
    `hermitian`, only the lower triangle is read."""

def _linalg_qr(A: Var, mode: str = "reduced", *, out: Sequence[Var] | None = None) -> Qr:
    """Q and R with A = Q R. The mode is 'reduced', 'complete' or 'r'."""

def _linalg_slogdet(A: Var, *, out: Sequence[Var] | None = None) -> SignLogDet:
    """The determinant's sign, and the logarithm of its magnitude."""

def _linalg_solve(A: Var, B: Var, *, left: builtins.bool = True, out: Var | None = None) -> Var:
    """Solves A X = B, or X A = B. A singular matrix raises `LinAlgError`.

    It is faster and more exact than `inv(A) @ B`.

    Shapes: A is (..., n, n). B is (..., n, k), or a vector (..., n), and X has the same form.

    >>> A = tapegrad.tensor([[2.0, 0.0], [1.0, 1.0]])
    >>> tapegrad.linalg.solve(A, tapegrad.tensor([4.0, 5.0]))
    tensor([2., 3.])
    """

def _linalg_solve_ex(
    A: Var,
    B: Var,
    *,
    left: builtins.bool = True,
    check_errors: builtins.bool = False,
    out: Sequence[Var] | None = None,
) -> SolutionInfo:
    """`solve`, and an info in place of the error: 0, or the place of the first zero pivot."""

def _linalg_solve_triangular(
    input: Var,
    B: Var,
    *,
    upper: builtins.bool,
    left: builtins.bool = True,
    unitriangular: builtins.bool = False,
    out: Var | None = None,
) -> Var:
    """`solve`, reading one triangle of the input."""

def _linalg_svd(
    A: Var,
    full_matrices: builtins.bool = True,
    *,
    driver: str | None = None,
    out: Sequence[Var] | None = None,
) -> Svd:
    """U, S and Vh with A = U diag(S) Vh.

    S holds the singular values, the largest first. U's columns and Vh's rows are orthonormal, and their signs are arbitrary.

    Shapes: with k = min(m, n), A (..., m, n) gives U (..., m, m), S (..., k) and Vh (..., n, n). With
    `full_matrices=False`, U is (..., m, k) and Vh is (..., k, n).

    >>> A = tapegrad.tensor([[0.0, 2.0], [3.0, 0.0], [0.0, 0.0]])
    >>> U, S, Vh = tapegrad.linalg.svd(A, full_matrices=False)
    >>> S, tapegrad.allclose(U @ S.diag() @ Vh, A, atol=1e-6)
    (tensor([3., 2.]), True)
    """

def _linalg_svdvals(A: Var, *, driver: str | None = None, out: Var | None = None) -> Var:
    """The singular values, descending."""

def _linalg_tensorinv(input: Var, ind: builtins.int = 2, *, out: Var | None = None) -> Var:
    """The inverse under `tensordot` over `ind` dimensions."""

def _linalg_tensorsolve(input: Var, other: Var, dims: Ints | None = None, *, out: Var | None = None) -> Var:
    """The X with tensordot(input, X, X.ndim) = other, once `dims` are moved to the input's end."""

def _linalg_vander(x: Var, *, N: builtins.int | None = None, out: Var | None = None) -> Var:
    """The powers 0 to N - 1 of each element, along a new last dimension."""

def _linalg_vecdot(x: Var, y: Var, *, dim: builtins.int = -1, out: Var | None = None) -> Var:
    """The sum of conj(x) y along `dim`, after broadcasting."""

def _linalg_vector_norm(
    input: Var,
    ord: builtins.float = 2.0,
    dim: Ints | None = None,
    keepdim: builtins.bool = False,
    *,
    dtype: _types.dtype | None = None,
    out: Var | None = None,
) -> Var:
    """The norm of order `ord` over `dim`, or of everything."""

def _listen(
    listener: Any, function: Any, arguments: Sequence[Var], most_computed: builtins.int | None = None
) -> None: ...
def _log1p_ratio(input: Var) -> Var: ...
def _log_gamma_sample(concentration: Var, generator: Generator | None = None) -> Var: ...
def _make_dual(primal: Var, tangent: Var) -> Var: ...
def _make_subclass(cls: Any, data: Var, requires_grad: builtins.bool) -> Any: ...
def _memory_in_use() -> builtins.int: ...
def _move_storage(input: Var, bytes: Var) -> None: ...
def _must_run_eagerly() -> builtins.bool: ...
def _nadam_step(
    params: Sequence[Var],
    state: Sequence[Var],
    settings: Var,
    maximize: builtins.bool,
    decoupled: builtins.bool,
) -> None: ...
def _nn__reduction(
    size_average: builtins.bool | None, reduce: builtins.bool | None, reduction: str
) -> str: ...
def _nn_adaptive_avg_pool1d(input: Var, output_size: Any, *, out: Var | None = None) -> Var:
    """The mean of windows chosen to give an output of this size. None keeps a size."""

def _nn_adaptive_avg_pool2d(input: Var, output_size: Any, *, out: Var | None = None) -> Var:
    """The mean of windows chosen to give an output of this size. None keeps a size."""

def _nn_adaptive_avg_pool3d(input: Var, output_size: Any, *, out: Var | None = None) -> Var:
    """The mean of windows chosen to give an output of this size. None keeps a size."""

def _nn_adaptive_max_pool1d(input: Var, output_size: Any, return_indices: builtins.bool = False) -> Any:
    """The largest value of windows chosen to give an output of this size. None keeps a size."""

def _nn_adaptive_max_pool2d(input: Var, output_size: Any, return_indices: builtins.bool = False) -> Any:
    """The largest value of windows chosen to give an output of this size. None keeps a size."""

def _nn_adaptive_max_pool3d(input: Var, output_size: Any, return_indices: builtins.bool = False) -> Any:
    """The largest value of windows chosen to give an output of this size. None keeps a size."""

def _nn_affine_grid(
    theta: Var, size: Ints, align_corners: builtins.bool | None = None, *, out: Var | None = None
) -> Var:
    """The grid with which `grid_sample` applies a batch of affine maps, for an output of this size."""

def _nn_alpha_dropout(
    input: Var,
    p: builtins.float = 0.5,
    training: builtins.bool = False,
    inplace: builtins.bool = False,
    *,
    out: Var | None = None,
) -> Var:
    """Dropout that keeps the mean of 0 and the variance of 1 that `selu` gives."""

def _nn_avg_pool1d(
    input: Var,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: builtins.bool = False,
    count_include_pad: builtins.bool = True,
    *,
    out: Var | None = None,
) -> Var:
    """The mean of each window."""

def _nn_avg_pool2d(
    input: Var,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: builtins.bool = False,
    count_include_pad: builtins.bool = True,
    divisor_override: builtins.int | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """The mean of each window."""

def _nn_avg_pool3d(
    input: Var,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: builtins.bool = False,
    count_include_pad: builtins.bool = True,
    divisor_override: builtins.int | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """The mean of each window."""

def _nn_batch_norm(
    input: Var,
    running_mean: Var | None = None,
    running_var: Var | None = None,
    weight: Var | None = None,
    bias: Var | None = None,
    training: builtins.bool = False,
    momentum: Operand = 0.1,
    eps: builtins.float = 1e-05,
    *,
    out: Var | None = None,
) -> Var:
    """Standardizes each channel of (batch, channels, ...): in training by its own statistics, which the
    running ones then move towards, and otherwise by the running ones."""

def _nn_bilinear(
    input1: Var, input2: Var, weight: Var, bias: Var | None = None, *, out: Var | None = None
) -> Var:
    """input1 @ weight[i] @ input2 + bias[i], for each output i."""

def _nn_binary_cross_entropy(
    input: Var,
    target: Var,
    weight: Var | None = None,
    size_average: builtins.bool | None = None,
    reduce: builtins.bool | None = None,
    reduction: str = "mean",
    *,
    out: Var | None = None,
) -> Var:
    """-target * log(input) - (1 - target) * log(1 - input), with each logarithm stopped at -100."""

def _nn_binary_cross_entropy_with_logits(
    input: Var,
    target: Var,
    weight: Var | None = None,
    size_average: builtins.bool | None = None,
    reduce: builtins.bool | None = None,
    reduction: str = "mean",
    pos_weight: Var | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """`binary_cross_entropy` of sigmoid(input), exact at any logit. `pos_weight` scales the positive
    term.

    The target is floats from 0 to 1, in the input's shape. `nn.BCEWithLogitsLoss` has the formula.

    >>> logits = tapegrad.tensor([0.0, -200.0])
    >>> F.binary_cross_entropy_with_logits(logits, tapegrad.ones(2), reduction="none")
    tensor([  0.6931, 200.0000])
    """

def _nn_celu(
    input: Var, alpha: builtins.float = 1.0, inplace: builtins.bool = False, *, out: Var | None = None
) -> Var:
    """The input where it is positive, and alpha * expm1(input / alpha) elsewhere."""

@overload
def _nn_conv1d(
    input: Var,
    weight: Var,
    bias: Var | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    dilation: Ints = 1,
    groups: builtins.int = 1,
    *,
    out: Var | None = None,
) -> Var:
    """Slides a weight (outputs, inputs / groups, kernel...) over ([batch,] inputs, spatial...). The
    padding is numbers, 'valid' or 'same'."""

@overload
def _nn_conv1d(
    input: Var,
    weight: Var,
    bias: Var | None = None,
    stride: Ints = 1,
    padding: str = "valid",
    dilation: Ints = 1,
    groups: builtins.int = 1,
    *,
    out: Var | None = None,
) -> Var: ...
@overload
def _nn_conv2d(
    input: Var,
    weight: Var,
    bias: Var | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    dilation: Ints = 1,
    groups: builtins.int = 1,
    *,
    out: Var | None = None,
) -> Var:
    """Slides a weight (outputs, inputs / groups, kernel...) over ([batch,] inputs, spatial...). The
    padding is numbers, 'valid' or 'same'.

    `nn.Conv2d` holds the parameters for you, and its help has the formula and the arguments. Use this form for a
    filter of your own.

    Shapes: input (batch, inputs, height, width), weight (outputs, inputs / groups, kernel height, kernel width)
    and bias (outputs,) give (batch, outputs, new height, new width).

    >>> image = tapegrad.tensor([[[0.0, 0.0, 5.0, 5.0], [0.0, 5.0, 5.0, 5.0]]])
    >>> edges = tapegrad.tensor([[[[-1.0, 1.0]]]])  # the right pixel less the left
    >>> F.conv2d(image, edges)
    tensor([[[0., 5., 0.],
             [5., 0., 0.]]])
    """

@overload
def _nn_conv2d(
    input: Var,
    weight: Var,
    bias: Var | None = None,
    stride: Ints = 1,
    padding: str = "valid",
    dilation: Ints = 1,
    groups: builtins.int = 1,
    *,
    out: Var | None = None,
) -> Var: ...
@overload
def _nn_conv3d(
    input: Var,
    weight: Var,
    bias: Var | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    dilation: Ints = 1,
    groups: builtins.int = 1,
    *,
    out: Var | None = None,
) -> Var:
    """Slides a weight (outputs, inputs / groups, kernel...) over ([batch,] inputs, spatial...). The
    padding is numbers, 'valid' or 'same'."""

@overload
def _nn_conv3d(
    input: Var,
    weight: Var,
    bias: Var | None = None,
    stride: Ints = 1,
    padding: str = "valid",
    dilation: Ints = 1,
    groups: builtins.int = 1,
    *,
    out: Var | None = None,
) -> Var: ...
def _nn_conv_transpose1d(
    input: Var,
    weight: Var,
    bias: Var | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    output_padding: Ints = 0,
    groups: builtins.int = 1,
    dilation: Ints = 1,
    *,
    out: Var | None = None,
) -> Var:
    """The adjoint of a convolution. The weight is (inputs, outputs / groups, kernel...)."""

def _nn_conv_transpose2d(
    input: Var,
    weight: Var,
    bias: Var | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    output_padding: Ints = 0,
    groups: builtins.int = 1,
    dilation: Ints = 1,
    *,
    out: Var | None = None,
) -> Var:
    """The adjoint of a convolution. The weight is (inputs, outputs / groups, kernel...)."""

def _nn_conv_transpose3d(
    input: Var,
    weight: Var,
    bias: Var | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    output_padding: Ints = 0,
    groups: builtins.int = 1,
    dilation: Ints = 1,
    *,
    out: Var | None = None,
) -> Var:
    """The adjoint of a convolution. The weight is (inputs, outputs / groups, kernel...)."""

def _nn_cosine_embedding_loss(
    input1: Var,
    input2: Var,
    target: Var,
    margin: builtins.float = 0.0,
    size_average: builtins.bool | None = None,
    reduce: builtins.bool | None = None,
    reduction: str = "mean",
    *,
    out: Var | None = None,
) -> Var:
    """1 - cosine where the target is 1, and max(cosine - margin, 0) where it is -1."""

def _nn_cross_entropy(
    input: Var,
    target: Var,
    weight: Var | None = None,
    size_average: builtins.bool | None = None,
    ignore_index: builtins.int = -100,
    reduce: builtins.bool | None = None,
    reduction: str = "mean",
    label_smoothing: builtins.float = 0.0,
    *,
    out: Var | None = None,
) -> Var:
    """The loss of logits (batch, classes, ...) against class numbers or class probabilities.

        loss = -log(softmax(input)[target]),   averaged over the batch

    Give it logits, and not the output of `softmax`. `nn.CrossEntropyLoss` explains the arguments.

    Shapes: the classes are dimension 1. For a language model's (batch, length, classes), flatten the first two.

    >>> logits, targets = tapegrad.zeros(2, 5, 10), tapegrad.zeros(2, 5, dtype=tapegrad.int64)
    >>> F.cross_entropy(logits.flatten(0, 1), targets.flatten())  # log(10), for an even guess
    tensor(2.3026)
    """

def _nn_dropout(
    input: Var,
    p: builtins.float = 0.5,
    training: builtins.bool = True,
    inplace: builtins.bool = False,
    *,
    out: Var | None = None,
) -> Var:
    """In training, zeroes each element with probability `p` and divides the rest by 1 - p.

    `training` is true by default, and this function knows nothing of `model.eval()`. In a module, pass
    `training=self.training`, or use `nn.Dropout`, which does.

    >>> x = tapegrad.ones(1000)
    >>> F.dropout(x, p=0.75).unique()
    tensor([0., 4.])
    >>> F.dropout(x, p=0.75, training=False).unique()
    tensor([1.])
    """

def _nn_dropout1d(
    input: Var,
    p: builtins.float = 0.5,
    training: builtins.bool = True,
    inplace: builtins.bool = False,
    *,
    out: Var | None = None,
) -> Var:
    """`dropout` of whole channels of (batch, channels, length) or (channels, length)."""

def _nn_dropout2d(
    input: Var,
    p: builtins.float = 0.5,
    training: builtins.bool = True,
    inplace: builtins.bool = False,
    *,
    out: Var | None = None,
) -> Var:
    """`dropout` of whole channels of (batch, channels, ...)."""

def _nn_dropout3d(
    input: Var,
    p: builtins.float = 0.5,
    training: builtins.bool = True,
    inplace: builtins.bool = False,
    *,
    out: Var | None = None,
) -> Var:
    """`dropout` of whole channels of (batch, channels, depth, height, width), or of (channels, ...)."""

def _nn_elu(
    input: Var, alpha: builtins.float = 1.0, inplace: builtins.bool = False, *, out: Var | None = None
) -> Var:
    """The input where it is positive, and alpha * expm1(input) elsewhere."""

def _nn_embedding(
    input: Var,
    weight: Var,
    padding_idx: builtins.int | None = None,
    max_norm: builtins.float | None = None,
    norm_type: builtins.float = 2.0,
    scale_grad_by_freq: builtins.bool = False,
    sparse: builtins.bool = False,
    *,
    out: Var | None = None,
) -> Var:
    """The weight's rows at these positions. The row at `padding_idx` gets no gradient. `max_norm` first
    shortens those rows in place. With `sparse`, the weight gets a sparse gradient.

    Shapes: integers of any shape (...) and a weight (rows, width) give (..., width). `nn.Embedding` holds the
    weight for you.

    >>> table = tapegrad.tensor([[0.0, 0.5], [1.0, 1.5], [2.0, 2.5]])
    >>> F.embedding(tapegrad.tensor([2, 0]), table)
    tensor([[2.0000, 2.5000],
            [0.0000, 0.5000]])
    """

def _nn_embedding_bag(
    input: Var,
    weight: Var,
    offsets: Var | None = None,
    max_norm: builtins.float | None = None,
    norm_type: builtins.float = 2.0,
    scale_grad_by_freq: builtins.bool = False,
    mode: str = "mean",
    sparse: builtins.bool = False,
    per_sample_weights: Var | None = None,
    include_last_offset: builtins.bool = False,
    padding_idx: builtins.int | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """The 'sum', 'mean' or 'max' of the embeddings in each row of ids, or from one offset to the next.
    With `sparse`, the weight gets a sparse gradient."""

def _nn_feature_alpha_dropout(
    input: Var,
    p: builtins.float = 0.5,
    training: builtins.bool = False,
    inplace: builtins.bool = False,
    *,
    out: Var | None = None,
) -> Var:
    """`alpha_dropout` of whole channels of (batch, channels, ...)."""

def _nn_fold(
    input: Var,
    output_size: Ints,
    kernel_size: Ints,
    dilation: Ints = 1,
    padding: Ints = 0,
    stride: Ints = 1,
    *,
    out: Var | None = None,
) -> Var:
    """Adds the patches that `unfold` takes back into images."""

def _nn_gaussian_nll_loss(
    input: Var,
    target: Var,
    var: Operand,
    full: builtins.bool = False,
    eps: builtins.float = 1e-06,
    reduction: str = "mean",
    *,
    out: Var | None = None,
) -> Var:
    """(log(var) + (input - target) ** 2 / var) / 2, with `var` at least `eps`. `full` adds the
    constant."""

def _nn_gelu(input: Var, approximate: str = "none", *, out: Var | None = None) -> Var:
    """The input times its standard normal probability, exactly or by the 'tanh' formula.

    `nn.GELU` is the same as a module, and its help has both formulas.

    >>> F.gelu(tapegrad.tensor([-1.0, 0.0, 2.0]))
    tensor([-0.1587,  0.0000,  1.9545])
    """

def _nn_glu(input: Var, dim: builtins.int = -1, *, out: Var | None = None) -> Var:
    """The first half along `dim`, times the sigmoid of the second."""

def _nn_grid_sample(
    input: Var,
    grid: Var,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: builtins.bool | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """Reads (batch, channels, ...) at the grid's points (x, y, ...), whose coordinates span [-1, 1]."""

def _nn_group_norm(
    input: Var,
    num_groups: builtins.int,
    weight: Var | None = None,
    bias: Var | None = None,
    eps: builtins.float = 1e-05,
    *,
    out: Var | None = None,
) -> Var:
    """Standardizes each group of channels in each sample of (batch, channels, ...)."""

def _nn_gumbel_softmax(
    logits: Var,
    tau: Operand = 1,
    hard: builtins.bool = False,
    eps: builtins.float = 1e-10,
    dim: builtins.int = -1,
    *,
    out: Var | None = None,
) -> Var:
    """A relaxed one-hot sample at temperature `tau`; with `hard`, a one-hot one with the relaxed
    gradient. `eps` changes nothing, as in PyTorch."""

def _nn_hardshrink(input: Var, lambd: builtins.float = 0.5, *, out: Var | None = None) -> Var:
    """Zeroes the elements within `lambd` of zero."""

def _nn_hardsigmoid(input: Var, inplace: builtins.bool = False, *, out: Var | None = None) -> Var:
    """relu6(input + 3) / 6"""

def _nn_hardswish(input: Var, inplace: builtins.bool = False, *, out: Var | None = None) -> Var:
    """input * hardsigmoid(input)"""

def _nn_hardtanh(
    input: Var,
    min_val: Operand = -1.0,
    max_val: Operand = 1.0,
    inplace: builtins.bool = False,
    *,
    out: Var | None = None,
) -> Var:
    """Limits the elements to [min_val, max_val]. At a bound the gradient is zero."""

def _nn_hinge_embedding_loss(
    input: Var,
    target: Var,
    margin: builtins.float = 1.0,
    size_average: builtins.bool | None = None,
    reduce: builtins.bool | None = None,
    reduction: str = "mean",
    *,
    out: Var | None = None,
) -> Var:
    """The input where the target is 1, and max(margin - input, 0) where it is -1."""

def _nn_huber_loss(
    input: Var,
    target: Var,
    reduction: str = "mean",
    delta: builtins.float = 1.0,
    weight: Var | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """Half the squared error up to an error of `delta`, and linear from there."""

def _nn_instance_norm(
    input: Var,
    running_mean: Var | None = None,
    running_var: Var | None = None,
    weight: Var | None = None,
    bias: Var | None = None,
    use_input_stats: builtins.bool = True,
    momentum: Operand = 0.1,
    eps: builtins.float = 1e-05,
    *,
    out: Var | None = None,
) -> Var:
    """`batch_norm`, with each sample's own statistics."""

def _nn_interpolate(
    input: Var,
    size: Ints | None = None,
    scale_factor: Any | None = None,
    mode: str = "nearest",
    align_corners: builtins.bool | None = None,
    recompute_scale_factor: builtins.bool | None = None,
    antialias: builtins.bool = False,
    *,
    out: Var | None = None,
) -> Var:
    """Resizes the dimensions after (batch, channels). The mode is 'nearest', 'nearest-exact', 'linear',
    'bilinear', 'bicubic', 'lanczos', 'trilinear' or 'area'.

    - `size` or `scale_factor`: the new sizes, or what to multiply the old ones by. Give one of the two.
    - `align_corners`: for the linear and cubic modes, line up the centres of the corner pixels, and not their
      outer edges.
    - `antialias`: when shrinking, average over all the pixels that each new one covers.

    Shapes: 'linear' takes (batch, channels, length), and 'bilinear' (batch, channels, height, width).

    >>> x = tapegrad.tensor([[[0.0, 1.0]]])
    >>> F.interpolate(x, scale_factor=2)
    tensor([[[0., 0., 1., 1.]]])
    >>> F.interpolate(x, size=4, mode="linear", align_corners=True)
    tensor([[[0.0000, 0.3333, 0.6667, 1.0000]]])
    """

def _nn_kl_div(
    input: Var,
    target: Var,
    size_average: builtins.bool | None = None,
    reduce: builtins.bool | None = None,
    reduction: str = "mean",
    log_target: builtins.bool = False,
    *,
    out: Var | None = None,
) -> Var:
    """target * (log(target) - input), for log-probabilities as the input. 'batchmean' gives the
    divergence of an average row; 'mean' also divides by the classes."""

def _nn_l1_loss(
    input: Var,
    target: Var,
    size_average: builtins.bool | None = None,
    reduce: builtins.bool | None = None,
    reduction: str = "mean",
    weight: Var | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """abs(input - target). With weights, the mean divides by their sum."""

def _nn_layer_norm(
    input: Var,
    normalized_shape: Ints,
    weight: Var | None = None,
    bias: Var | None = None,
    eps: builtins.float = 1e-05,
    *,
    out: Var | None = None,
) -> Var:
    """(input - mean) / sqrt(variance + eps) * weight + bias, over the last dimensions.

    `normalized_shape` is the sizes of those dimensions, and the shape of `weight` and `bias`. The result has the
    input's shape. `nn.LayerNorm` holds the parameters for you.

    >>> F.layer_norm(tapegrad.tensor([[1.0, 3.0], [10.0, 50.0]]), (2,))
    tensor([[-1.0000,  1.0000],
            [-1.0000,  1.0000]])
    """

def _nn_leaky_relu(
    input: Var,
    negative_slope: builtins.float = 0.01,
    inplace: builtins.bool = False,
    *,
    out: Var | None = None,
) -> Var:
    """The input, times `negative_slope` where it is negative."""

def _nn_linear(input: Var, weight: Var, bias: Var | None = None, *, out: Var | None = None) -> Var:
    """input @ weight.T + bias

    `nn.Linear` holds the parameters for you.

    Shapes: input (..., inputs), weight (outputs, inputs) and bias (outputs,) give (..., outputs).

    >>> weight = tapegrad.tensor([[1.0, 1.0], [1.0, -1.0], [0.0, 10.0]])
    >>> F.linear(tapegrad.tensor([3.0, 2.0]), weight)
    tensor([ 5.,  1., 20.])
    """

def _nn_local_response_norm(
    input: Var,
    size: builtins.int,
    alpha: builtins.float = 0.0001,
    beta: builtins.float = 0.75,
    k: builtins.float = 1.0,
    *,
    out: Var | None = None,
) -> Var:
    """input / (k + alpha * mean(input^2)) ** beta, over `size` neighbouring channels."""

def _nn_logsigmoid(input: Var, *, out: Var | None = None) -> Var:
    """log(sigmoid(input)), without overflow or cancellation."""

def _nn_margin_ranking_loss(
    input1: Var,
    input2: Var,
    target: Var,
    margin: builtins.float = 0.0,
    size_average: builtins.bool | None = None,
    reduce: builtins.bool | None = None,
    reduction: str = "mean",
    *,
    out: Var | None = None,
) -> Var:
    """max(margin - target * (input1 - input2), 0)"""

def _nn_max_pool1d(
    input: Var,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: builtins.bool = False,
    return_indices: builtins.bool = False,
) -> Any:
    """The largest value of each window and, if asked for, its position in the flattened plane."""

def _nn_max_pool2d(
    input: Var,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: builtins.bool = False,
    return_indices: builtins.bool = False,
) -> Any:
    """The largest value of each window and, if asked for, its position in the flattened plane.

    The arguments and the shapes are those of `nn.MaxPool2d`. Only each window's largest value gets a gradient.

    >>> F.max_pool2d(tapegrad.tensor([[[1.0, 2.0, 8.0, 3.0], [4.0, 0.0, 5.0, 6.0]]]), 2)
    tensor([[[4., 8.]]])
    """

def _nn_max_pool3d(
    input: Var,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: builtins.bool = False,
    return_indices: builtins.bool = False,
) -> Any:
    """The largest value of each window and, if asked for, its position in the flattened plane."""

def _nn_mish(input: Var, inplace: builtins.bool = False, *, out: Var | None = None) -> Var:
    """input * tanh(softplus(input))"""

def _nn_mixed_linear(input: Var, weight: Var, bias: Var | None = None, *, out: Var | None = None) -> Var:
    """`linear`, which also takes a 16-bit weight and bias for a float32 input, and gives float32."""

def _nn_mse_loss(
    input: Var,
    target: Var,
    size_average: builtins.bool | None = None,
    reduce: builtins.bool | None = None,
    reduction: str = "mean",
    weight: Var | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """(input - target) ** 2. With weights, the mean divides by their sum.

    `reduction` is "mean" or "sum" over all the elements, or "none" for the loss of each. Give both tensors the
    same shape: (n, 1) against (n,) is an error, since it would broadcast to (n, n).

    >>> guess, truth = tapegrad.tensor([1.0, 5.0]), tapegrad.tensor([2.0, 2.0])
    >>> F.mse_loss(guess, truth), F.mse_loss(guess, truth, reduction="none")
    (tensor(5.), tensor([1., 9.]))
    """

def _nn_multi_margin_loss(
    input: Var,
    target: Var,
    p: builtins.int = 1,
    margin: builtins.float = 1.0,
    weight: Var | None = None,
    size_average: builtins.bool | None = None,
    reduce: builtins.bool | None = None,
    reduction: str = "mean",
    *,
    out: Var | None = None,
) -> Var:
    """relu(margin - the target's score + another's) ** p, summed and divided by the number of
    classes."""

def _nn_multilabel_margin_loss(
    input: Var,
    target: Var,
    size_average: builtins.bool | None = None,
    reduce: builtins.bool | None = None,
    reduction: str = "mean",
    *,
    out: Var | None = None,
) -> Var:
    """`multi_margin_loss` for several classes, which each row of the target lists up to its first
    -1."""

def _nn_multilabel_soft_margin_loss(
    input: Var,
    target: Var,
    weight: Var | None = None,
    size_average: builtins.bool | None = None,
    reduce: builtins.bool | None = None,
    reduction: str = "mean",
    *,
    out: Var | None = None,
) -> Var:
    """`binary_cross_entropy_with_logits`, averaged over the last dimension."""

def _nn_nll_loss(
    input: Var,
    target: Var,
    weight: Var | None = None,
    size_average: builtins.bool | None = None,
    ignore_index: builtins.int = -100,
    reduce: builtins.bool | None = None,
    reduction: str = "mean",
    *,
    out: Var | None = None,
) -> Var:
    """Minus the log-probability of each target class, from an input (batch, classes, ...).

        loss = -input[target],   averaged over the batch

    The input is the output of `log_softmax`. The two together are `cross_entropy`.

    >>> log_probabilities = tapegrad.tensor([[-0.1, -2.4], [-1.5, -0.3]])
    >>> F.nll_loss(log_probabilities, tapegrad.tensor([0, 0]))
    tensor(0.8000)
    """

def _nn_normalize(
    input: Var, p: builtins.float = 2.0, dim: Ints = 1, eps: builtins.float = 1e-12, *, out: Var | None = None
) -> Var:
    """input / max(its p-norm along `dim`, eps)

    With the defaults, each row of a matrix gets the length 1. The result has the input's shape.

    >>> F.normalize(tapegrad.tensor([[3.0, 4.0], [0.0, 2.0]]))
    tensor([[0.6000, 0.8000],
            [0.0000, 1.0000]])
    """

def _nn_one_hot(input: Var, num_classes: builtins.int = -1, *, out: Var | None = None) -> Var:
    """int64 rows with a single 1. By default the largest class number sets their length.

    Shapes: integers of any shape (...) give (..., num_classes). `cross_entropy` does not need this, since it
    takes the class numbers.

    >>> F.one_hot(tapegrad.tensor([2, 0]), num_classes=4)
    tensor([[0, 0, 1, 0],
            [1, 0, 0, 0]])
    """

def _nn_pad(
    input: Var, pad: Ints, mode: str = "constant", value: Operand | None = None, *, out: Var | None = None
) -> Var:
    """Adds (before, after) elements to each dimension, from the last one backwards; negative amounts
    crop. The mode is 'constant', 'reflect', 'replicate' or 'circular'.

    For an image, `pad` is (left, right, top, bottom). `value` is what the mode 'constant' fills in; 0 by default.

    >>> x = tapegrad.tensor([[1, 2, 3]])
    >>> F.pad(x, (1, 0, 0, 1))
    tensor([[0, 1, 2, 3],
            [0, 0, 0, 0]])
    >>> F.pad(x, (2, 2), mode="reflect")
    tensor([[3, 2, 1, 2, 3, 2, 1]])
    """

def _nn_poisson_nll_loss(
    input: Var,
    target: Var,
    log_input: builtins.bool = True,
    full: builtins.bool = False,
    size_average: builtins.bool | None = None,
    eps: builtins.float = 1e-08,
    reduce: builtins.bool | None = None,
    reduction: str = "mean",
    *,
    out: Var | None = None,
) -> Var:
    """rate - target * log(rate). `full` adds Stirling's formula for log(target!)."""

def _nn_quantize_weight(weight: Var, bits: builtins.int = 8, *, out: Var | None = None) -> Var:
    """A matrix in 8 or 4 bits, with a scale for every 32 values of a row, packed as uint8."""

def _nn_quantized_embedding(
    input: Var,
    packed: Var,
    num_embeddings: builtins.int,
    embedding_dim: builtins.int,
    *,
    out: Var | None = None,
) -> Var:
    """The rows at these positions of what `quantize_weight` made, in float32."""

def _nn_quantized_linear(
    input: Var, packed: Var, out_features: builtins.int, bias: Var | None = None, *, out: Var | None = None
) -> Var:
    """`linear` with what `quantize_weight` made, on integer instructions. Unless it is float64, the
    input is rounded to 8 bits in blocks of 32. Derivatives ignore that."""

def _nn_relu(input: Var, inplace: builtins.bool = False, *, out: Var | None = None) -> Var:
    """max(input, 0)

    It acts on each element. Its derivative is 1 above zero, and 0 at zero and below. `inplace` overwrites the
    input.

    >>> x = tapegrad.tensor([-1.0, 0.0, 2.0], requires_grad=True)
    >>> F.relu(x).tolist()
    [0.0, 0.0, 2.0]
    >>> tapegrad.autograd.grad(F.relu(x).sum(), x)
    (tensor([0., 0., 1.]),)
    """

def _nn_relu6(input: Var, inplace: builtins.bool = False, *, out: Var | None = None) -> Var:
    """hardtanh(input, 0, 6)"""

def _nn_rms_norm(
    input: Var,
    normalized_shape: Ints,
    weight: Var | None = None,
    eps: builtins.float | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """input / sqrt(mean(input^2) + eps) * weight, over the last dimensions."""

def _nn_rope(
    input: Var,
    offset: Operand = 0,
    *,
    base: builtins.float = 10000.0,
    interleaved: builtins.bool = False,
    frequencies: Var | None = None,
    out: Var | None = None,
) -> Var:
    """Rotary position embedding of (..., length, dim), whose first position is `offset`. Pair i turns
    by base^(-2i / dim), or frequencies[i], for each position. The pairs are (i, i + dim / 2), or
    neighbours when interleaved."""

def _nn_rotate_pairs(
    input: Var, cos: Var, sin: Var, *, interleaved: builtins.bool = False, out: Var | None = None
) -> Var:
    """`rope` by angles whose cosines and sines (length, dim / 2) are given, so that layers can share
    them."""

def _nn_rrelu(
    input: Var,
    lower: builtins.float = 0.125,
    upper: builtins.float = 0.3333333333333333,
    training: builtins.bool = False,
    inplace: builtins.bool = False,
    *,
    out: Var | None = None,
) -> Var:
    """`leaky_relu` with random slopes from [lower, upper) in training, and their mean otherwise."""

def _nn_scaled_dot_product_attention(
    query: Var,
    key: Var,
    value: Var,
    attn_mask: Var | None = None,
    dropout_p: builtins.float = 0.0,
    is_causal: builtins.bool = False,
    scale: builtins.float | None = None,
    enable_gqa: builtins.bool = False,
    *,
    out: Var | None = None,
) -> Var:
    """softmax(query @ key.mT * scale + mask) @ value, in memory linear in the length. A bool mask keeps
    what is true. A query that sees no key gives zeros.

    Each query gets an average of the values, weighted by how well it matches their keys.

    - `attn_mask`: broadcasts to (..., queries, keys). A floating one is added to the scores.
    - `is_causal`: query i sees the keys 0 to i alone.
    - `scale`: 1 / sqrt(width) by default.
    - `dropout_p`: drops weights whenever it is above 0, so pass 0 outside training.
    - `enable_gqa`: lets groups of query heads share one head of keys and values.

    Shapes: query (..., queries, width), key (..., keys, width) and value (..., keys, value width) give
    (..., queries, value width). The leading dimensions are usually (batch, heads).

    >>> query = key = tapegrad.zeros(1, 3, 4)  # all match equally
    >>> value = tapegrad.tensor([[[3.0], [6.0], [9.0]]])
    >>> F.scaled_dot_product_attention(query, key, value, is_causal=True).flatten()
    tensor([3.0000, 4.5000, 6.0000])
    """

def _nn_selu(input: Var, inplace: builtins.bool = False, *, out: Var | None = None) -> Var:
    """`elu`, scaled so that it keeps a mean of 0 and a variance of 1."""

def _nn_silu(input: Var, inplace: builtins.bool = False, *, out: Var | None = None) -> Var:
    """input * sigmoid(input)"""

def _nn_smooth_l1_loss(
    input: Var,
    target: Var,
    size_average: builtins.bool | None = None,
    reduce: builtins.bool | None = None,
    reduction: str = "mean",
    beta: builtins.float = 1.0,
    *,
    out: Var | None = None,
) -> Var:
    """`huber_loss` with a delta of `beta`, divided by `beta`."""

def _nn_soft_margin_loss(
    input: Var,
    target: Var,
    size_average: builtins.bool | None = None,
    reduce: builtins.bool | None = None,
    reduction: str = "mean",
    *,
    out: Var | None = None,
) -> Var:
    """log(1 + exp(-target * input)), for targets of 1 and -1."""

def _nn_softplus(
    input: Var, beta: builtins.float = 1.0, threshold: builtins.float = 20.0, *, out: Var | None = None
) -> Var:
    """log(1 + exp(beta * input)) / beta, and the input itself where beta * input > threshold."""

def _nn_softshrink(input: Var, lambd: builtins.float = 0.5, *, out: Var | None = None) -> Var:
    """Moves each element up to `lambd` towards zero."""

def _nn_softsign(input: Var, *, out: Var | None = None) -> Var:
    """input / (1 + abs(input))"""

def _nn_tanhshrink(input: Var, *, out: Var | None = None) -> Var:
    """input - tanh(input)"""

def _nn_threshold(
    input: Var, threshold: Operand, value: Operand, inplace: builtins.bool = False, *, out: Var | None = None
) -> Var:
    """The input where it is above the threshold, and `value` elsewhere."""

def _nn_triplet_margin_loss(
    anchor: Var,
    positive: Var,
    negative: Var,
    margin: builtins.float = 1.0,
    p: builtins.float = 2.0,
    eps: builtins.float = 1e-06,
    swap: builtins.bool = False,
    size_average: builtins.bool | None = None,
    reduce: builtins.bool | None = None,
    reduction: str = "mean",
    *,
    out: Var | None = None,
) -> Var:
    """max(margin + the distance to the positive - that to the negative, 0). With `swap`, the negative's
    distance is to the nearer of the other two."""

def _nn_unfold(
    input: Var,
    kernel_size: Ints,
    dilation: Ints = 1,
    padding: Ints = 0,
    stride: Ints = 1,
    *,
    out: Var | None = None,
) -> Var:
    """The sliding patches of images, as (batch, channels * patch elements, patches)."""

def _node_of(input: Var) -> _Node | None: ...
def _note_write(input: Var) -> None: ...
def _open_device(device: Device) -> _types.device: ...
def _open_dual_level() -> None: ...
def _outline(input: Any) -> tuple[builtins.int, builtins.int, builtins.int, Size]: ...
def _overriders(objects: Any) -> list[Any]: ...
def _pass_on(function: Any, args: Any, kwargs: Any) -> Any: ...
def _peak_memory() -> builtins.int: ...
def _primal_of(input: Var) -> Var: ...
def _product_precision() -> builtins.int: ...
def _radam_step(
    params: Sequence[Var],
    state: Sequence[Var],
    settings: Var,
    maximize: builtins.bool,
    decoupled: builtins.bool,
) -> None: ...
def _recur(
    mode: str,
    input: Var,
    h: Var,
    c: Var | None = None,
    weight_ih: Var | None = None,
    weight_hh: Var | None = None,
    bias_ih: Var | None = None,
    bias_hh: Var | None = None,
    weight_hr: Var | None = None,
) -> tuple[Var, ...]: ...
def _require(condition: Var, message: str, is_value_error: builtins.bool = False) -> None: ...
def _reset_peak_memory() -> None: ...
def _rmsprop_step(
    params: Sequence[Var],
    state: Sequence[Var],
    settings: Var,
    maximize: builtins.bool,
    centered: builtins.bool,
) -> None: ...
def _rounded_products() -> list[str]: ...
def _rprop_step(
    params: Sequence[Var],
    state: Sequence[Var],
    settings: Var,
    maximize: builtins.bool,
    decoupled: builtins.bool = False,
) -> None: ...
def _same_place_in(storage: Var, like: Var) -> Var: ...
def _sampled_product(rows: Var, columns: Var, left: Var, right: Var) -> Var: ...
def _select_isa(name: str) -> None: ...
def _set_autocast(on_gpu: builtins.bool, enabled: builtins.bool, dtype: _types.dtype) -> None: ...
def _set_has_modes(value: builtins.bool) -> None: ...
def _set_product_precision(level: builtins.int) -> None: ...
def _set_recording(mode: builtins.bool) -> None: ...
def _set_sparse_class(cls: Any) -> None: ...
def _set_sparse_grad(input: Var, indices: Var, values: Var, is_coalesced: builtins.bool) -> None: ...
def _sgd_step(
    params: Sequence[Var],
    state: Sequence[Var],
    settings: Var,
    maximize: builtins.bool,
    nesterov: builtins.bool,
) -> None: ...
def _skip_modes(value: builtins.bool) -> builtins.bool: ...
def _skip_subclasses(value: builtins.bool) -> builtins.bool: ...
def _sparse_extremes(
    rows: Var, columns: Var, values: Var, dense: Var, row_count: builtins.int, is_max: builtins.bool
) -> Var: ...
def _sparse_product(rows: Var, columns: Var, values: Var, dense: Var, row_count: builtins.int) -> Var: ...
def _special_airy_ai(x: Var, *, out: Var | None = None) -> Var:
    """Airy's function Ai."""

def _special_bessel_j0(input: Var, *, out: Var | None = None) -> Var:
    """The Bessel function of the first kind, of order 0."""

def _special_bessel_j1(input: Var, *, out: Var | None = None) -> Var:
    """The Bessel function of the first kind, of order 1."""

def _special_bessel_y0(input: Var, *, out: Var | None = None) -> Var:
    """The Bessel function of the second kind, of order 0."""

def _special_bessel_y1(input: Var, *, out: Var | None = None) -> Var:
    """The Bessel function of the second kind, of order 1."""

def _special_chebyshev_polynomial_t(x: Operand, n: Operand, *, out: Var | None = None) -> Var:
    """Chebyshev's polynomial of the first kind, of degree `n`. That is truncated, and a negative one
    gives 0."""

def _special_chebyshev_polynomial_u(x: Operand, n: Operand, *, out: Var | None = None) -> Var:
    """Chebyshev's polynomial of the second kind, of degree `n`. That is truncated, and a negative one
    gives 0."""

def _special_chebyshev_polynomial_v(x: Operand, n: Operand, *, out: Var | None = None) -> Var:
    """Chebyshev's polynomial of the third kind, of degree `n`. That is truncated, and a negative one
    gives 0."""

def _special_chebyshev_polynomial_w(x: Operand, n: Operand, *, out: Var | None = None) -> Var:
    """Chebyshev's polynomial of the fourth kind, of degree `n`. That is truncated, and a negative one
    gives 0."""

def _special_entr(input: Var, *, out: Var | None = None) -> Var:
    """-input * log(input); 0 at zero, and -inf below it."""

def _special_erfcx(input: Var, *, out: Var | None = None) -> Var:
    """exp(input^2) * erfc(input), with no overflow on the way."""

def _special_hermite_polynomial_h(x: Operand, n: Operand, *, out: Var | None = None) -> Var:
    """The physicists' Hermite polynomial, of degree `n`. That is truncated, and a negative one gives
    0."""

def _special_hermite_polynomial_he(x: Operand, n: Operand, *, out: Var | None = None) -> Var:
    """The probabilists' Hermite polynomial, of degree `n`. That is truncated, and a negative one gives
    0."""

def _special_i0e(input: Var, *, out: Var | None = None) -> Var:
    """exp(-abs(input)) times the modified Bessel function of the first kind, of order 0."""

def _special_i1e(input: Var, *, out: Var | None = None) -> Var:
    """exp(-abs(input)) times the modified Bessel function of the first kind, of order 1."""

def _special_laguerre_polynomial_l(x: Operand, n: Operand, *, out: Var | None = None) -> Var:
    """Laguerre's polynomial, of degree `n`. That is truncated, and a negative one gives 0."""

def _special_legendre_polynomial_p(x: Operand, n: Operand, *, out: Var | None = None) -> Var:
    """Legendre's polynomial, of degree `n`. That is truncated, and a negative one gives 0."""

def _special_log_ndtr(input: Var, *, out: Var | None = None) -> Var:
    """log(ndtr(input)), accurate in both tails."""

def _special_modified_bessel_i0(input: Var, *, out: Var | None = None) -> Var:
    """The modified Bessel function of the first kind, of order 0."""

def _special_modified_bessel_i1(input: Var, *, out: Var | None = None) -> Var:
    """The modified Bessel function of the first kind, of order 1."""

def _special_modified_bessel_k0(input: Var, *, out: Var | None = None) -> Var:
    """The modified Bessel function of the second kind, of order 0."""

def _special_modified_bessel_k1(input: Var, *, out: Var | None = None) -> Var:
    """The modified Bessel function of the second kind, of order 1."""

def _special_ndtri(input: Var, *, out: Var | None = None) -> Var:
    """The inverse of `ndtr`: a standard normal's quantile."""

def _special_scaled_modified_bessel_k0(input: Var, *, out: Var | None = None) -> Var:
    """exp(input) times the modified Bessel function of the second kind, of order 0."""

def _special_scaled_modified_bessel_k1(input: Var, *, out: Var | None = None) -> Var:
    """exp(input) times the modified Bessel function of the second kind, of order 1."""

def _special_shifted_chebyshev_polynomial_t(x: Operand, n: Operand, *, out: Var | None = None) -> Var:
    """`chebyshev_polynomial_t` at 2x - 1."""

def _special_shifted_chebyshev_polynomial_u(x: Operand, n: Operand, *, out: Var | None = None) -> Var:
    """`chebyshev_polynomial_u` at 2x - 1."""

def _special_shifted_chebyshev_polynomial_v(x: Operand, n: Operand, *, out: Var | None = None) -> Var:
    """`chebyshev_polynomial_v` at 2x - 1."""

def _special_shifted_chebyshev_polynomial_w(x: Operand, n: Operand, *, out: Var | None = None) -> Var:
    """`chebyshev_polynomial_w` at 2x - 1."""

def _special_spherical_bessel_j0(x: Var, *, out: Var | None = None) -> Var:
    """sin(x) / x, and 1 at zero."""

def _special_xlog1py(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """input * log1p(other), and 0 where input is 0."""

def _special_zeta(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """Hurwitz's zeta function: the sum over k >= 0 of (other + k) ** -input."""

def _storage_id(input: Var) -> builtins.int: ...
def _summarize_tensors(tensors: Any, objects: Any) -> builtins.int: ...
def _tangent_of(input: Var) -> Var | None: ...
def _to_dlpack(
    input: Var, is_versioned: builtins.bool, is_copy: builtins.bool, stream: builtins.int
) -> Any: ...
def _try_replay(
    recording: Any, arena: _Arena, tensors: Sequence[Var], readers: Any
) -> tuple[Var, ...] | str: ...
def _twin(input: Any) -> Any: ...
def _unwrapped(input: Var, recurse: builtins.bool = True) -> Var: ...
def _von_mises_sample(concentration: Var, generator: Generator | None = None) -> Var: ...
def _watch(watcher: Any, function: Any) -> Any: ...
def _weighted(weight: Var, input: Var) -> Var: ...
def _whole_storage(input: Var) -> Var: ...
def _with_class(result: Any, cls: Any) -> Any: ...
def abs(input: Var, *, out: Var | None = None) -> Var:
    """The magnitude. Its gradient at zero is zero.

    >>> tapegrad.tensor([-2.0, 0.0, 3.0]).abs()
    tensor([2., 0., 3.])
    """

def absolute(input: Var, *, out: Var | None = None) -> Var:
    """The magnitude. Its gradient at zero is zero.

    >>> tapegrad.tensor([-2.0, 0.0, 3.0]).abs()
    tensor([2., 0., 3.])
    """

def acos(input: Var, *, out: Var | None = None) -> Var:
    """The inverse cosine."""

def acosh(input: Var, *, out: Var | None = None) -> Var:
    """The inverse hyperbolic cosine."""

@overload
def add(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """input + alpha * other"""

@overload
def add(input: Operand, other: Operand, *, alpha: Operand, out: Var | None = None) -> Var: ...
@overload
def add(input: Var, alpha: Operand, other: Var, *, out: Var | None = None) -> Var: ...
def addbmm(
    input: Var, batch1: Var, batch2: Var, *, beta: Operand = 1, alpha: Operand = 1, out: Var | None = None
) -> Var:
    """beta * input + alpha * (batch1 @ batch2).sum(0)"""

@overload
def addcdiv(input: Var, tensor1: Var, tensor2: Var, *, value: Operand = 1, out: Var | None = None) -> Var:
    """input + value * tensor1 / tensor2"""

@overload
def addcdiv(input: Var, value: Operand, tensor1: Var, tensor2: Var, *, out: Var | None = None) -> Var: ...
@overload
def addcmul(input: Var, tensor1: Var, tensor2: Var, *, value: Operand = 1, out: Var | None = None) -> Var:
    """input + value * tensor1 * tensor2"""

@overload
def addcmul(input: Var, value: Operand, tensor1: Var, tensor2: Var, *, out: Var | None = None) -> Var: ...
@overload
def addmm(
    input: Var, mat1: Var, mat2: Var, *, beta: Operand = 1, alpha: Operand = 1, out: Var | None = None
) -> Var:
    """beta * input + alpha * (mat1 @ mat2)"""

@overload
def addmm(
    input: Var,
    mat1: Var,
    mat2: Var,
    out_dtype: _types.dtype,
    *,
    beta: Operand = 1,
    alpha: Operand = 1,
    out: Var | None = None,
) -> Var: ...
def addmv(
    input: Var, mat: Var, vec: Var, *, beta: Operand = 1, alpha: Operand = 1, out: Var | None = None
) -> Var:
    """beta * input + alpha * (mat @ vec)"""

def addr(
    input: Var, vec1: Var, vec2: Var, *, beta: Operand = 1, alpha: Operand = 1, out: Var | None = None
) -> Var:
    """beta * input + alpha * outer(vec1, vec2)"""

def adjoint(input: Var, *, out: Var | None = None) -> Var:
    """The conjugate transpose of the last two dimensions."""

def alias_copy(input: Var, *, out: Var | None = None) -> Var:
    """A contiguous copy."""

def all(
    input: Var, dim: Ints | None = None, keepdim: builtins.bool = False, *, out: Var | None = None
) -> Var:
    """Whether every element is nonzero.

    The result is a bool tensor. `dim` and `keepdim` are as in `sum`.

    >>> (tapegrad.tensor([[1, 2], [3, -4]]) > 0).all(dim=1)
    tensor([ True, False])
    """

def allclose(
    input: Var,
    other: Var,
    rtol: builtins.float = 1e-05,
    atol: builtins.float = 1e-08,
    equal_nan: builtins.bool = False,
) -> builtins.bool:
    """Whether `isclose` holds everywhere.

        abs(input - other) <= atol + rtol * abs(other)

    The two broadcast, and the result is a Python bool. Compare computed floats with this, since each op rounds.

    >>> a = tapegrad.tensor(0.1, dtype=tapegrad.float64)
    >>> bool(a + 0.2 == 0.3), tapegrad.allclose(a + 0.2, a.new_tensor(0.3))
    (False, True)
    """

def amax(
    input: Var, dim: Ints | None = None, keepdim: builtins.bool = False, *, out: Var | None = None
) -> Var:
    """The largest elements. NaN wins, and ties share the gradient."""

def amin(
    input: Var, dim: Ints | None = None, keepdim: builtins.bool = False, *, out: Var | None = None
) -> Var:
    """The smallest elements. NaN wins, and ties share the gradient."""

def aminmax(
    input: Var, *, dim: Ints | None = None, keepdim: builtins.bool = False, out: Sequence[Var] | None = None
) -> MinMax:
    """`amin` and `amax`."""

def angle(input: Var, *, out: Var | None = None) -> Var:
    """The argument, in radians."""

def any(
    input: Var, dim: Ints | None = None, keepdim: builtins.bool = False, *, out: Var | None = None
) -> Var:
    """Whether any element is nonzero.

    The result is a bool tensor. `dim` and `keepdim` are as in `sum`.

    >>> tapegrad.tensor([1.0, tapegrad.nan]).isnan().any()
    tensor(True)
    """

@overload
def arange(
    end: Operand,
    *,
    dtype: _types.dtype | None = None,
    out: Var | None = None,
    device: Device | None = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    layout: _types.layout | None = None,
) -> Var:
    """The numbers from `start` up to, but not including, `end`.

        out[i] = start + i * step,   for i below ceil((end - start) / step)

    Integer arguments give int64, and any float gives float32. With a fractional `step`, rounding can add a
    last element that lies at `end`; `linspace` fixes the count instead.

    >>> tapegrad.arange(4)
    tensor([0, 1, 2, 3])
    >>> tapegrad.arange(1, 0, -0.25)
    tensor([1.0000, 0.7500, 0.5000, 0.2500])
    """

@overload
def arange(
    start: Operand,
    end: Operand,
    step: Operand = 1,
    *,
    dtype: _types.dtype | None = None,
    out: Var | None = None,
    device: Device | None = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    layout: _types.layout | None = None,
) -> Var: ...
@overload
def arange(
    end: Operand,
    *,
    step: Operand,
    dtype: _types.dtype | None = None,
    out: Var | None = None,
    device: Device | None = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    layout: _types.layout | None = None,
) -> Var: ...
def arccos(input: Var, *, out: Var | None = None) -> Var:
    """The inverse cosine."""

def arccosh(input: Var, *, out: Var | None = None) -> Var:
    """The inverse hyperbolic cosine."""

def arcsin(input: Var, *, out: Var | None = None) -> Var:
    """The inverse sine."""

def arcsinh(input: Var, *, out: Var | None = None) -> Var:
    """The inverse hyperbolic sine."""

def arctan(input: Var, *, out: Var | None = None) -> Var:
    """The inverse tangent."""

def arctan2(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """The angle of the point (other, input)."""

def arctanh(input: Var, *, out: Var | None = None) -> Var:
    """The inverse hyperbolic tangent."""

def argmax(
    input: Var, dim: builtins.int | None = None, keepdim: builtins.bool = False, *, out: Var | None = None
) -> Var:
    """The first position of the largest element along `dim`, or in the flattened input.

    The result is int64, and so has no gradient. `keepdim` is as in `sum`.

    >>> logits = tapegrad.tensor([[0.1, 2.0, -1.0], [3.0, 0.0, 0.5]])
    >>> logits.argmax(dim=1)  # each row's class
    tensor([1, 0])
    """

def argmin(
    input: Var, dim: builtins.int | None = None, keepdim: builtins.bool = False, *, out: Var | None = None
) -> Var:
    """The first position of the smallest element along `dim`, or in the flattened input.

    The result is int64, and so has no gradient. `keepdim` is as in `sum`.

    >>> centres = tapegrad.tensor([0.0, 5.0, 10.0])
    >>> (centres - 6).abs().argmin()  # the nearest to 6
    tensor(1)
    """

def argsort(
    input: Var,
    dim: builtins.int = -1,
    descending: builtins.bool = False,
    stable: builtins.bool = False,
    *,
    out: Var | None = None,
) -> Var:
    """The positions that `sort` gives. It is stable whatever `stable` says.

    Index with them to put one tensor in the order of another.

    >>> ages, ids = tapegrad.tensor([30, 10, 20]), tapegrad.tensor([7, 8, 9])
    >>> ids[ages.argsort(descending=True)]
    tensor([7, 9, 8])
    """

def argwhere(input: Var, *, out: Var | None = None) -> Var:
    """The positions of the nonzero elements, one row each."""

def as_strided(
    input: Var,
    size: Ints,
    stride: Ints,
    storage_offset: builtins.int | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """A view with this layout in the input's memory, which it must not leave."""

def as_strided_copy(
    input: Var,
    size: Ints,
    stride: Ints,
    storage_offset: builtins.int | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """A contiguous copy of what `as_strided` shows."""

def as_strided_scatter(
    input: Var,
    src: Var,
    size: Ints,
    stride: Ints,
    storage_offset: builtins.int | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """A copy with `src` in the place that `as_strided` shows."""

def as_tensor(
    data: Any, dtype: _types.dtype | None = None, device: Device | None = None, *, out: Var | None = None
) -> Var:
    """Like `tensor`, but shares the memory of a tensor or a NumPy array when it can.

    Use it to accept lists, arrays and tensors alike. A tensor that already has the `dtype` and the `device`
    comes back as it is, and a converted one stays in its graph.

    >>> x = tapegrad.ones(2)
    >>> tapegrad.as_tensor(x) is x
    True
    >>> tapegrad.as_tensor([1, 2], dtype=tapegrad.float32)
    tensor([1., 2.])
    """

def asin(input: Var, *, out: Var | None = None) -> Var:
    """The inverse sine."""

def asinh(input: Var, *, out: Var | None = None) -> Var:
    """The inverse hyperbolic sine."""

def atan(input: Var, *, out: Var | None = None) -> Var:
    """The inverse tangent."""

def atan2(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """The angle of the point (other, input)."""

def atanh(input: Var, *, out: Var | None = None) -> Var:
    """The inverse hyperbolic tangent."""

def atleast_1d(*tensors: Sequence[Var] | Var) -> Any:
    """Each tensor, with at least one dimension."""

def atleast_2d(*tensors: Sequence[Var] | Var) -> Any:
    """Each tensor, with at least two dimensions; a vector becomes a row."""

def atleast_3d(*tensors: Sequence[Var] | Var) -> Any:
    """`atleast_2d`, and then a last dimension for matrices."""

def available_memory() -> builtins.int:
    """The bytes of memory that this process may use: the machine's, or its container's limit."""

@overload
def baddbmm(
    input: Var, batch1: Var, batch2: Var, *, beta: Operand = 1, alpha: Operand = 1, out: Var | None = None
) -> Var:
    """`addmm` for batches of matrices."""

@overload
def baddbmm(
    input: Var,
    batch1: Var,
    batch2: Var,
    out_dtype: _types.dtype,
    *,
    beta: Operand = 1,
    alpha: Operand = 1,
    out: Var | None = None,
) -> Var: ...
@overload
def bernoulli(input: Var, *, generator: Generator | None = None, out: Var | None = None) -> Var:
    """Ones with the input's probabilities, or with `p`, and zeros otherwise."""

@overload
def bernoulli(
    input: Var, p: Operand, *, generator: Generator | None = None, out: Var | None = None
) -> Var: ...
def bincount(
    input: Var, weights: Var | None = None, minlength: builtins.int = 0, *, out: Var | None = None
) -> Var:
    """How often each non-negative integer occurs, or the sum of its weights."""

def bitwise_and(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """input & other"""

def bitwise_left_shift(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """input << other"""

def bitwise_not(input: Var, *, out: Var | None = None) -> Var:
    """~input"""

def bitwise_or(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """input | other"""

def bitwise_right_shift(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """input >> other"""

def bitwise_xor(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """input ^ other"""

def block_diag(*tensors: Sequence[Var] | Var, out: Var | None = None) -> Var:
    """The matrices along the diagonal of one matrix of zeros."""

@overload
def bmm(input: Var, mat2: Var, *, out: Var | None = None) -> Var:
    """The products of two batches of matrices.

        out[b] = input[b] @ mat2[b]

    Shapes: (batch, n, k) and (batch, k, m) give (batch, n, m). Unlike `matmul`, it does not broadcast.

    >>> tapegrad.bmm(tapegrad.ones(8, 2, 3), tapegrad.ones(8, 3, 5)).shape
    tapegrad.Size([8, 2, 5])
    """

@overload
def bmm(input: Var, mat2: Var, out_dtype: _types.dtype, *, out: Var | None = None) -> Var: ...
def broadcast_tensors(*tensors: Sequence[Var] | Var) -> tuple[Var, ...]:
    """Views of all the tensors in their common shape."""

def broadcast_to(input: Var, *size: Ints, out: Var | None = None) -> Var:
    """A view broadcast to `size`."""

def bucketize(
    input: Operand,
    boundaries: Var,
    *,
    out_int32: builtins.bool = False,
    right: builtins.bool = False,
    out: Var | None = None,
) -> Var:
    """The number of each value's bucket."""

def can_cast(from_: _types.dtype, to: _types.dtype) -> builtins.bool:
    """Whether a result of one dtype may be stored in place in the other."""

def cartesian_prod(*tensors: Sequence[Var] | Var, out: Var | None = None) -> Var:
    """One row for each choice of an element from every vector."""

def cat(tensors: Sequence[Var], dim: builtins.int = 0, *, out: Var | None = None) -> Var:
    """Joins tensors along one of their dimensions.

    Shapes: the tensors agree in every dimension but `dim`, along which their sizes add up. (2, 3) and (4, 3)
    give (6, 3). `stack` makes a new dimension instead.

    >>> a, b = tapegrad.tensor([[1, 2]]), tapegrad.tensor([[3, 4]])
    >>> tapegrad.cat([a, b])
    tensor([[1, 2],
            [3, 4]])
    >>> tapegrad.cat([a, b], dim=1)
    tensor([[1, 2, 3, 4]])
    """

def cdist(
    x1: Var,
    x2: Var,
    p: builtins.float = 2.0,
    compute_mode: str = "use_mm_for_euclid_dist_if_necessary",
    *,
    out: Var | None = None,
) -> Var:
    """The distance between each row of `x1` and each of `x2`. It is taken from their difference
    whatever `compute_mode` says, so close points keep their digits."""

def ceil(input: Var, *, out: Var | None = None) -> Var:
    """Rounds up."""

def channel_shuffle(input: Var, groups: builtins.int, *, out: Var | None = None) -> Var:
    """Splits the channels of (batch, channels, ...) into groups, and takes one from each group in
    turn."""

def cholesky(input: Var, upper: builtins.bool = False, *, out: Var | None = None) -> Var:
    """The older form of `linalg.cholesky`."""

def cholesky_inverse(input: Var, upper: builtins.bool = False, *, out: Var | None = None) -> Var:
    """The inverse of the matrix that has this Cholesky factor."""

def cholesky_solve(input: Var, input2: Var, upper: builtins.bool = False, *, out: Var | None = None) -> Var:
    """Solves A x = input, given A's Cholesky factor `input2`."""

def chunk(input: Var, chunks: builtins.int, dim: builtins.int = 0) -> tuple[Var, ...]:
    """Views of at most `chunks` equal pieces; the last may be smaller.

    Each piece has ceil(size / chunks) slices along `dim`, so there can be fewer pieces than you asked for.

    >>> query, key, value = tapegrad.zeros(8, 12).chunk(3, dim=-1)
    >>> query.shape
    tapegrad.Size([8, 4])
    >>> len(tapegrad.arange(6).chunk(4))
    3
    """

def clamp(
    input: Var, min: Operand | None = None, max: Operand | None = None, *, out: Var | None = None
) -> Var:
    """Limits the elements to [min, max].

        out = minimum(maximum(input, min), max)

    Either limit may be left out, or be a tensor. An element outside the limits gets a gradient of 0.

    >>> x = tapegrad.tensor([-2.0, 0.5, 3.0], requires_grad=True)
    >>> x.clamp(0, 1).tolist()
    [0.0, 0.5, 1.0]
    >>> tapegrad.autograd.grad(x.clamp(0, 1).sum(), x)
    (tensor([0., 1., 0.]),)
    """

def clamp_max(input: Var, max: Operand, *, out: Var | None = None) -> Var:
    """Lowers the elements to at most `max`."""

def clamp_min(input: Var, min: Operand, *, out: Var | None = None) -> Var:
    """Raises the elements to at least `min`."""

def clip(
    input: Var, min: Operand | None = None, max: Operand | None = None, *, out: Var | None = None
) -> Var:
    """Limits the elements to [min, max].

        out = minimum(maximum(input, min), max)

    Either limit may be left out, or be a tensor. An element outside the limits gets a gradient of 0.

    >>> x = tapegrad.tensor([-2.0, 0.5, 3.0], requires_grad=True)
    >>> x.clamp(0, 1).tolist()
    [0.0, 0.5, 1.0]
    >>> tapegrad.autograd.grad(x.clamp(0, 1).sum(), x)
    (tensor([0., 1., 0.]),)
    """

@overload
def clone(input: Var, *, out: Var | None = None) -> Var:
    """A copy in the same memory order, through which gradients flow.

    A write to the copy leaves the original as it is. For a copy outside the graph, write `x.detach().clone()`.

    >>> x = tapegrad.zeros(2)
    >>> copy = x.clone()
    >>> copy[0] = 7
    >>> x, copy
    (tensor([0., 0.]), tensor([7., 0.]))
    """

@overload
def clone(input: Var, *, memory_format: Any, out: Var | None = None) -> Var: ...
def column_stack(tensors: Sequence[Var], *, out: Var | None = None) -> Var:
    """Joins along the columns; a vector counts as one column."""

def complex(real: Var, imag: Var, *, out: Var | None = None) -> Var:
    """Complex numbers from their parts."""

def concat(tensors: Sequence[Var], dim: builtins.int = 0, *, out: Var | None = None) -> Var:
    """Joins tensors along one of their dimensions.

    Shapes: the tensors agree in every dimension but `dim`, along which their sizes add up. (2, 3) and (4, 3)
    give (6, 3). `stack` makes a new dimension instead.

    >>> a, b = tapegrad.tensor([[1, 2]]), tapegrad.tensor([[3, 4]])
    >>> tapegrad.cat([a, b])
    tensor([[1, 2],
            [3, 4]])
    >>> tapegrad.cat([a, b], dim=1)
    tensor([[1, 2, 3, 4]])
    """

def concatenate(tensors: Sequence[Var], dim: builtins.int = 0, *, out: Var | None = None) -> Var:
    """Joins tensors along one of their dimensions.

    Shapes: the tensors agree in every dimension but `dim`, along which their sizes add up. (2, 3) and (4, 3)
    give (6, 3). `stack` makes a new dimension instead.

    >>> a, b = tapegrad.tensor([[1, 2]]), tapegrad.tensor([[3, 4]])
    >>> tapegrad.cat([a, b])
    tensor([[1, 2],
            [3, 4]])
    >>> tapegrad.cat([a, b], dim=1)
    tensor([[1, 2, 3, 4]])
    """

def conj(input: Var, *, out: Var | None = None) -> Var:
    """The complex conjugate: a new tensor, or a real input itself."""

def conj_physical(input: Var, *, out: Var | None = None) -> Var:
    """The same as `conj`."""

def copysign(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """The input's magnitude with the sign of `other`."""

def corrcoef(input: Var, *, out: Var | None = None) -> Var:
    """The correlations of the rows."""

def cos(input: Var, *, out: Var | None = None) -> Var:
    """The cosine."""

def cosh(input: Var, *, out: Var | None = None) -> Var:
    """The hyperbolic cosine."""

def cosine_similarity(
    x1: Var, x2: Var, dim: builtins.int = 1, eps: builtins.float = 1e-08, *, out: Var | None = None
) -> Var:
    """The cosine of the angle between vectors along `dim`, whose norms count as at least `eps`.

        out = (x1 * x2).sum(dim) / (x1.norm(dim=dim) * x2.norm(dim=dim))

    Shapes: the two broadcast, and the result lacks `dim`.

    >>> vectors = tapegrad.tensor([[3.0, 0.0], [0.0, 2.0], [-1.0, 0.0]])
    >>> F.cosine_similarity(vectors, tapegrad.tensor([[1.0, 0.0]]))
    tensor([ 1.,  0., -1.])
    """

def count_nonzero(input: Var, dim: Ints | None = None, *, out: Var | None = None) -> Var:
    """The number of nonzero elements."""

def cov(
    input: Var,
    *,
    correction: builtins.int = 1,
    fweights: Var | None = None,
    aweights: Var | None = None,
    out: Var | None = None,
) -> Var:
    """The covariances of the rows, whose columns are observations."""

def cross(input: Var, other: Var, dim: builtins.int | None = None, *, out: Var | None = None) -> Var:
    """The cross product along `dim`, by default the first dimension of size 3."""

def cummax(input: Var, dim: builtins.int, *, out: Sequence[Var] | None = None) -> ValuesIndices:
    """The largest element so far, and its position."""

def cummin(input: Var, dim: builtins.int, *, out: Sequence[Var] | None = None) -> ValuesIndices:
    """The smallest element so far, and its position."""

def cumprod(
    input: Var, dim: builtins.int, *, dtype: _types.dtype | None = None, out: Var | None = None
) -> Var:
    """The running product along `dim`."""

def cumsum(
    input: Var, dim: builtins.int, *, dtype: _types.dtype | None = None, out: Var | None = None
) -> Var:
    """The running sum along `dim`.

        out[i] = input[0] + ... + input[i]

    The result has the input's shape.

    >>> tapegrad.tensor([1, 2, 3, 4]).cumsum(0)
    tensor([ 1,  3,  6, 10])
    """

def cumulative_trapezoid(
    y: Var, x: Var | None = None, *, dx: Operand = 1, dim: builtins.int = -1, out: Var | None = None
) -> Var:
    """The running `trapezoid`."""

def deg2rad(input: Var, *, out: Var | None = None) -> Var:
    """Degrees as radians."""

def det(input: Var, *, out: Var | None = None) -> Var:
    """The determinant of each matrix."""

def detach(input: Var, *, out: Var | None = None) -> Var:
    """The same elements, cut from every graph and tangent.

    Gradients treat the result as a constant. It shares the memory, so a write to it changes the original too.

    >>> x = tapegrad.tensor(3.0, requires_grad=True)
    >>> (x * x.detach()).backward()
    >>> x.grad  # x * x would give 6
    tensor(3.)
    """

def detach_copy(input: Var, *, out: Var | None = None) -> Var:
    """A contiguous copy of what `detach` shows."""

def diag(input: Var, diagonal: builtins.int = 0, *, out: Var | None = None) -> Var:
    """A vector as a diagonal matrix, or a matrix's diagonal.

    A positive `diagonal` lies above the main one, and a negative one below.

    >>> matrix = tapegrad.diag(tapegrad.tensor([1, 2]))
    >>> matrix
    tensor([[1, 0],
            [0, 2]])
    >>> matrix.diag()
    tensor([1, 2])
    """

def diag_embed(
    input: Var,
    offset: builtins.int = 0,
    dim1: builtins.int = -2,
    dim2: builtins.int = -1,
    *,
    out: Var | None = None,
) -> Var:
    """Diagonal matrices from the last dimension."""

def diagflat(input: Var, offset: builtins.int = 0, *, out: Var | None = None) -> Var:
    """All the elements as a diagonal matrix."""

def diagonal(
    input: Var,
    offset: builtins.int = 0,
    dim1: builtins.int = 0,
    dim2: builtins.int = 1,
    *,
    out: Var | None = None,
) -> Var:
    """A view of a diagonal, as the last dimension."""

def diagonal_copy(
    input: Var,
    offset: builtins.int = 0,
    dim1: builtins.int = 0,
    dim2: builtins.int = 1,
    *,
    out: Var | None = None,
) -> Var:
    """A contiguous copy of what `diagonal` shows."""

def diagonal_scatter(
    input: Var,
    src: Var,
    offset: builtins.int = 0,
    dim1: builtins.int = 0,
    dim2: builtins.int = 1,
    *,
    out: Var | None = None,
) -> Var:
    """A copy with `src` in the place that `diagonal` shows."""

def diff(
    input: Var,
    n: builtins.int = 1,
    dim: builtins.int = -1,
    prepend: Var | None = None,
    append: Var | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """Differences between neighbours, taken `n` times."""

def digamma(input: Var, *, out: Var | None = None) -> Var:
    """The derivative of `lgamma`."""

def dist(input: Var, other: Var, p: builtins.float = 2.0, *, out: Var | None = None) -> Var:
    """The norm of input - other."""

@overload
def div(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """input / other, rounded if `rounding_mode` is 'floor' or 'trunc'."""

@overload
def div(input: Operand, other: Operand, *, rounding_mode: str | None, out: Var | None = None) -> Var: ...
@overload
def divide(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """input / other, rounded if `rounding_mode` is 'floor' or 'trunc'."""

@overload
def divide(input: Operand, other: Operand, *, rounding_mode: str | None, out: Var | None = None) -> Var: ...
def dot(input: Var, tensor: Var, *, out: Var | None = None) -> Var:
    """The dot product of two vectors, with no conjugation.

        out = sum over i of input[i] * tensor[i]

    Shapes: (n,) and (n,) give (). Unlike NumPy's, it takes no matrices; use `matmul` for those.

    >>> tapegrad.dot(tapegrad.tensor([1.0, 2.0, 3.0]), tapegrad.tensor([1.0, 10.0, 100.0]))
    tensor(321.)
    """

@overload
def dsplit(input: Var, sections: builtins.int) -> tuple[Var, ...]:
    """`tensor_split` along the third dimension."""

@overload
def dsplit(input: Var, indices: Ints) -> tuple[Var, ...]: ...
def dstack(tensors: Sequence[Var], *, out: Var | None = None) -> Var:
    """Joins along the third dimension."""

@overload
def einsum(equation: str, *operands: Sequence[Var] | Var, out: Var | None = None) -> Var:
    """Einstein summation over any number of operands, in the order that takes the fewest
    multiplications.

    The equation gives each dimension of each operand a letter, and after `->` the result's. The operands are
    multiplied with equal letters lined up, and a letter that the result lacks is summed away. `...` stands for
    any number of dimensions.

        "ik,kj->ij"       a matrix product
        "bi,bi->b"        a dot product for each row
        "bqd,bkd->bqk"    each query with each key, in each sample
        "ii->"            the trace

    >>> a = tapegrad.tensor([[1.0, 2.0], [3.0, 4.0]])
    >>> tapegrad.einsum("bi,bi->b", a, a)
    tensor([ 5., 25.])
    >>> tapegrad.einsum("ii->", a)
    tensor(5.)
    """

@overload
def einsum(operand: Var, *sublists: Any, out: Var | None = None) -> Var: ...
def empty(
    *size: Ints,
    dtype: _types.dtype | None = None,
    memory_format: Any | None = None,
    out: Var | None = None,
    device: Device | None = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    layout: _types.layout | None = None,
) -> Var:
    """A tensor whose elements are not set.

    It holds whatever was in its memory, so write every element before you read one. The arguments are those
    of `zeros`.

    >>> squares = tapegrad.empty(3)
    >>> for i in range(3):
    ...     squares[i] = i * i
    >>> squares
    tensor([0., 1., 4.])
    """

def empty_lasting(
    *size: Ints,
    dtype: _types.dtype | None = None,
    out: Var | None = None,
    device: Device | None = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    layout: _types.layout | None = None,
) -> Var:
    """Like `empty`, for tensors that live long and are read often, such as a model's weights. On the
    CPU they lie side by side on huge pages."""

def empty_like(
    input: Var,
    *,
    dtype: _types.dtype | None = None,
    memory_format: Any | None = None,
    out: Var | None = None,
    device: Device | None = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    layout: _types.layout | None = None,
) -> Var:
    """`empty`, in the input's shape and dtype."""

def empty_permuted(
    size: Ints,
    physical_layout: Ints,
    *,
    dtype: _types.dtype | None = None,
    out: Var | None = None,
    device: Device | None = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    layout: _types.layout | None = None,
) -> Var:
    """`empty`, with the dimensions in this order in memory, the outermost first."""

def empty_strided(
    size: Ints,
    stride: Ints,
    *,
    dtype: _types.dtype | None = None,
    out: Var | None = None,
    device: Device | None = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    layout: _types.layout | None = None,
) -> Var:
    """`empty`, with these strides."""

def eq(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """input == other"""

def equal(input: Var, other: Var) -> builtins.bool:
    """Whether both have the same shape and elements.

    It gives one Python bool, where `==` compares element by element. For computed floats, use `allclose`.

    >>> a, b = tapegrad.tensor([1, 2]), tapegrad.tensor([1, 3])
    >>> tapegrad.equal(a, b), a == b
    (False, tensor([ True, False]))
    """

def erf(input: Var, *, out: Var | None = None) -> Var:
    """The error function."""

def erfc(input: Var, *, out: Var | None = None) -> Var:
    """1 - erf(input), accurate in the tail."""

def erfinv(input: Var, *, out: Var | None = None) -> Var:
    """The inverse error function."""

def exp(input: Var, *, out: Var | None = None) -> Var:
    """e ** input

    It is its own derivative. float32 overflows above an input of 88, which `softmax` and `logsumexp` avoid.

    >>> tapegrad.tensor([0.0, 1.0, 100.0]).exp()
    tensor([1.0000, 2.7183,    inf])
    """

def exp2(input: Var, *, out: Var | None = None) -> Var:
    """2 ** input"""

def expand_copy(input: Var, size: Ints, *, out: Var | None = None) -> Var:
    """A contiguous copy of what `expand` shows."""

def expm1(input: Var, *, out: Var | None = None) -> Var:
    """exp(input) - 1, accurate near zero."""

def eye(
    n: builtins.int,
    m: builtins.int | None = None,
    *,
    dtype: _types.dtype | None = None,
    out: Var | None = None,
    device: Device | None = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    layout: _types.layout | None = None,
) -> Var:
    """A matrix with ones on its diagonal.

    The shape is (n, m), or (n, n) without `m`. The square one is the identity: `eye(n) @ x` equals `x`.

    >>> tapegrad.eye(2, 3)
    tensor([[1., 0., 0.],
            [0., 1., 0.]])
    """

def fill(input: Var, value: Operand, *, out: Var | None = None) -> Var:
    """A copy with every element set to `value`."""

def fill_(input: Var, value: Operand) -> Var:
    """Sets every element to `value`."""

def fix(input: Var, *, out: Var | None = None) -> Var:
    """Rounds towards zero."""

def flatten(
    input: Var, start_dim: builtins.int = 0, end_dim: builtins.int = -1, *, out: Var | None = None
) -> Var:
    """Merges the dimensions from `start_dim` to `end_dim`.

    Both ends are included, and by default that is all of them. `x.flatten(1)` keeps the batch apart.

    >>> images = tapegrad.zeros(8, 3, 4, 4)
    >>> images.flatten().shape, images.flatten(1).shape
    (tapegrad.Size([384]), tapegrad.Size([8, 48]))
    """

def flip(input: Var, *dims: Ints, out: Var | None = None) -> Var:
    """A copy with these dimensions reversed.

    `x.flip(1)` has the elements of `x[:, ::-1]`.

    >>> tapegrad.tensor([[1, 2, 3], [4, 5, 6]]).flip(1)
    tensor([[3, 2, 1],
            [6, 5, 4]])
    """

def fliplr(input: Var, *, out: Var | None = None) -> Var:
    """A copy with the columns reversed."""

def flipud(input: Var, *, out: Var | None = None) -> Var:
    """A copy with the rows reversed."""

def float_power(input: Operand, exponent: Operand, *, out: Var | None = None) -> Var:
    """`pow` in double precision."""

def floor(input: Var, *, out: Var | None = None) -> Var:
    """Rounds down."""

def floor_divide(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """input // other, rounded down as in Python."""

def fmax(input: Var, other: Var, *, out: Var | None = None) -> Var:
    """The larger of each pair. NaN loses, and a tie's gradient goes to the input."""

def fmin(input: Var, other: Var, *, out: Var | None = None) -> Var:
    """The smaller of each pair. NaN loses, and a tie's gradient goes to the input."""

def fmod(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """The remainder with the sign of `input`, as in C."""

def frac(input: Var, *, out: Var | None = None) -> Var:
    """input - trunc(input)"""

def frexp(input: Var, *, out: Sequence[Var] | None = None) -> MantissaExponent:
    """The input as mantissa * 2 ** exponent, with a mantissa whose magnitude is in [0.5, 1)."""

def full(
    size: Ints,
    fill_value: Operand,
    *,
    dtype: _types.dtype | None = None,
    out: Var | None = None,
    device: Device | None = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    layout: _types.layout | None = None,
) -> Var:
    """A tensor of one value.

    `size` is a tuple. Without a `dtype`, the type of `fill_value` decides: 7 gives int64 and 7.0 float32.

    >>> tapegrad.full((2, 2), 7)
    tensor([[7, 7],
            [7, 7]])
    >>> tapegrad.full((2,), -tapegrad.inf)
    tensor([-inf, -inf])
    """

def full_like(
    input: Var,
    fill_value: Operand,
    *,
    dtype: _types.dtype | None = None,
    memory_format: Any | None = None,
    out: Var | None = None,
    device: Device | None = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    layout: _types.layout | None = None,
) -> Var:
    """One value, in the input's shape and dtype."""

def gather(
    input: Var, dim: builtins.int, index: Var, *, sparse_grad: builtins.bool = False, out: Var | None = None
) -> Var:
    """out[..., i, ...] = input[..., index[..., i, ...], ...], along `dim`. With `sparse_grad`, a leaf
    gets a sparse gradient.

    For matrices:

        out[i, j] = input[index[i, j], j]   with dim=0
        out[i, j] = input[i, index[i, j]]   with dim=1

    Shapes: `index` holds integers, and has as many dimensions as the input. The result has its shape.

    >>> scores = tapegrad.tensor([[10, 11, 12], [20, 21, 22]])
    >>> labels = tapegrad.tensor([2, 0])
    >>> scores.gather(1, labels.unsqueeze(1))  # each row's score for its own label
    tensor([[12],
            [20]])
    """

def gcd(input: Var, other: Var, *, out: Var | None = None) -> Var:
    """The greatest common divisor of integers."""

def ge(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """input >= other"""

def geqrf(input: Var, *, out: Sequence[Var] | None = None) -> Reflectors:
    """The QR factorization as LAPACK packs it: R with Householder's vectors below it, and their
    scales."""

def ger(input: Var, vec2: Var, *, out: Var | None = None) -> Var:
    """The outer product of two vectors.

        out[i, j] = input[i] * vec2[j]

    Shapes: (n,) and (m,) give (n, m).

    >>> tapegrad.outer(tapegrad.tensor([1, 2]), tapegrad.tensor([1, 10, 100]))
    tensor([[  1,  10, 100],
            [  2,  20, 200]])
    """

def get_default_device() -> _types.device:
    """Where this thread's factories put a tensor when they are given no device."""

def get_default_dtype() -> _types.dtype:
    """The dtype that Python's floats become."""

def get_device(input: Var) -> builtins.int:
    """The index of its GPU, or -1."""

def get_num_threads() -> builtins.int:
    """The most threads that one op uses."""

def gradient(
    input: Var, *, spacing: Any | None = None, dim: Ints | None = None, edge_order: builtins.int = 1
) -> tuple[Var, ...]:
    """The slopes of a sampled function along each of `dim`, by central differences. `spacing` is a
    step, or a list with a step or a vector of coordinates for each dimension."""

def greater(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """input > other"""

def greater_equal(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """input >= other"""

def gt(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """input > other"""

def hash_tensor(
    input: Var,
    dim: Ints | None = None,
    *,
    keepdim: builtins.bool = False,
    mode: builtins.int = 0,
    out: Var | None = None,
) -> Var:
    """The exclusive or of the elements' bits, widened to 64, as uint64."""

def heaviside(input: Var, values: Var, *, out: Var | None = None) -> Var:
    """0 below zero, 1 above it, and `values` at zero."""

def histc(
    input: Var,
    bins: builtins.int = 100,
    min: builtins.float = 0.0,
    max: builtins.float = 0.0,
    *,
    out: Var | None = None,
) -> Var:
    """The counts in equal bins from `min` to `max`; if those are equal, over the input's range."""

@overload
def histogram(
    input: Var,
    bins: builtins.int = 100,
    *,
    range: Any | None = None,
    weight: Var | None = None,
    density: builtins.bool = False,
    out: Sequence[Var] | None = None,
) -> Histogram:
    """The counts or summed weights in equal bins, or between the edges given; and the edges."""

@overload
def histogram(
    input: Var,
    bins: Var,
    *,
    weight: Var | None = None,
    density: builtins.bool = False,
    out: Sequence[Var] | None = None,
) -> Histogram: ...
def histogramdd(
    input: Var,
    bins: Ints | Sequence[Var],
    range: Any | None = None,
    weight: Var | None = None,
    density: builtins.bool = False,
    *,
    out: Sequence[Var] | None = None,
) -> HistogramDD:
    """`histogram` of the points whose coordinates are the last dimension. `bins` has the counts or the
    edges for each coordinate, and `range` their ends, two by two."""

@overload
def hsplit(input: Var, sections: builtins.int) -> tuple[Var, ...]:
    """`tensor_split` along the columns."""

@overload
def hsplit(input: Var, indices: Ints) -> tuple[Var, ...]: ...
def hstack(tensors: Sequence[Var], *, out: Var | None = None) -> Var:
    """Joins vectors end to end, and anything larger along its columns."""

def hypot(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """sqrt(input^2 + other^2), without overflow."""

def i0(input: Var, *, out: Var | None = None) -> Var:
    """The modified Bessel function of the first kind, of order 0."""

def igamma(input: Var, other: Var, *, out: Var | None = None) -> Var:
    """The regularized lower incomplete gamma function: Gamma(input, 1)'s probability below `other`."""

def igammac(input: Var, other: Var, *, out: Var | None = None) -> Var:
    """1 - igamma(input, other), accurate in the tail."""

def imag(input: Var, *, out: Var | None = None) -> Var:
    """A view of the imaginary part."""

def index_add(
    input: Var, dim: builtins.int, index: Var, source: Var, *, alpha: Operand = 1, out: Var | None = None
) -> Var:
    """Adds alpha times the source's slices at these positions along `dim`."""

def index_copy(input: Var, dim: builtins.int, index: Var, source: Var, *, out: Var | None = None) -> Var:
    """Puts the source's slices at these positions along `dim`."""

def index_fill(input: Var, dim: builtins.int, index: Var, value: Operand, *, out: Var | None = None) -> Var:
    """Sets the slices at these positions along `dim` to `value`."""

def index_put(
    input: Var,
    indices: Sequence[Var],
    values: Var,
    accumulate: builtins.bool = False,
    *,
    out: Var | None = None,
) -> Var:
    """A copy after `copy[indices] = values`, or after adding them with `accumulate`."""

def index_reduce(
    input: Var,
    dim: builtins.int,
    index: Var,
    source: Var,
    reduce: str,
    *,
    include_self: builtins.bool = True,
    out: Var | None = None,
) -> Var:
    """Like `index_add`, but combines with 'prod', 'mean', 'amax' or 'amin'."""

def index_select(input: Var, dim: builtins.int, index: Var, *, out: Var | None = None) -> Var:
    """The slices along `dim` at these positions.

    `index` is a vector of integers, which may repeat. The result is a copy with len(index) slices along `dim`.
    With `dim=1` it is the same as `input[:, index]`.

    >>> x = tapegrad.tensor([[10, 11, 12], [20, 21, 22]])
    >>> x.index_select(1, tapegrad.tensor([2, 2, 0]))
    tensor([[12, 12, 10],
            [22, 22, 20]])
    """

def inner(input: Var, other: Var, *, out: Var | None = None) -> Var:
    """The sums of products over the last dimensions."""

def inverse(input: Var, *, out: Var | None = None) -> Var:
    """The inverse of each matrix. A singular one raises `linalg.LinAlgError`."""

def is_complex(input: Var) -> builtins.bool:
    """Whether the dtype is complex."""

def is_conj(input: Var) -> builtins.bool:
    """False: `conj` is never lazy here."""

def is_floating_point(input: Var) -> builtins.bool:
    """Whether the dtype is a real floating one."""

def is_grad_enabled() -> builtins.bool:
    """Whether this thread records ops now."""

def is_neg(input: Var) -> builtins.bool:
    """False: `neg` is never lazy here."""

def is_nonzero(input: Var) -> builtins.bool:
    """Whether the only element is not zero."""

def is_recording() -> builtins.bool:
    """Whether this thread records ops now."""

def is_same_size(input: Var, other: Var) -> builtins.bool:
    """Whether both have one shape."""

def is_signed(input: Var) -> builtins.bool:
    """Whether the dtype has negative values."""

def isclose(
    input: Var,
    other: Var,
    rtol: builtins.float = 1e-05,
    atol: builtins.float = 1e-08,
    equal_nan: builtins.bool = False,
    *,
    out: Var | None = None,
) -> Var:
    """Where abs(input - other) <= atol + rtol * abs(other)."""

def isfinite(input: Var, *, out: Var | None = None) -> Var:
    """Which elements are neither infinite nor NaN."""

def isin(
    elements: Operand,
    test_elements: Operand,
    *,
    assume_unique: builtins.bool = False,
    invert: builtins.bool = False,
    out: Var | None = None,
) -> Var:
    """Which elements equal one of `test_elements`. `assume_unique` changes nothing."""

def isinf(input: Var, *, out: Var | None = None) -> Var:
    """Which elements are infinite."""

def isnan(input: Var, *, out: Var | None = None) -> Var:
    """Which elements are NaN.

    `==` cannot find them, since a NaN equals nothing. `autograd.detect_anomaly` finds the op that first made one.

    >>> (tapegrad.tensor([0.0, 1.0]) / 0).isnan()
    tensor([ True, False])
    """

def isneginf(input: Var, *, out: Var | None = None) -> Var:
    """Which elements are -inf."""

def isposinf(input: Var, *, out: Var | None = None) -> Var:
    """Which elements are inf."""

def isreal(input: Var, *, out: Var | None = None) -> Var:
    """Which elements have no imaginary part."""

def istft(
    input: Var,
    n_fft: builtins.int,
    hop_length: builtins.int | None = None,
    win_length: builtins.int | None = None,
    window: Var | None = None,
    center: builtins.bool = True,
    normalized: builtins.bool = False,
    onesided: builtins.bool | None = None,
    length: builtins.int | None = None,
    return_complex: builtins.bool = False,
    *,
    out: Var | None = None,
) -> Var:
    """The signal whose `stft` is nearest to the input, cut or padded with zeros to `length`."""

def kron(input: Var, other: Var, *, out: Var | None = None) -> Var:
    """The Kronecker product."""

def kthvalue(
    input: Var,
    k: builtins.int,
    dim: builtins.int = -1,
    keepdim: builtins.bool = False,
    *,
    out: Sequence[Var] | None = None,
) -> ValuesIndices:
    """The k-th smallest element along `dim`, counted from 1, and its position."""

def lcm(input: Var, other: Var, *, out: Var | None = None) -> Var:
    """The least common multiple of integers."""

def ldexp(input: Var, other: Var, *, out: Var | None = None) -> Var:
    """input * 2 ** other, with no overflow on the way."""

def le(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """input <= other"""

def lerp(input: Var, end: Operand, weight: Operand, *, out: Var | None = None) -> Var:
    """input + weight * (end - input), exact at both ends."""

def less(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """input < other"""

def less_equal(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """input <= other"""

def lgamma(input: Var, *, out: Var | None = None) -> Var:
    """log(abs(gamma(input)))"""

def linspace(
    start: Operand,
    end: Operand,
    steps: builtins.int,
    *,
    dtype: _types.dtype | None = None,
    out: Var | None = None,
    device: Device | None = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    layout: _types.layout | None = None,
) -> Var:
    """Evenly spaced numbers, with both ends.

        out[i] = start + i * (end - start) / (steps - 1)

    `steps` is the number of elements, and not the number of gaps between them.

    >>> tapegrad.linspace(0, 1, 5)
    tensor([0.0000, 0.2500, 0.5000, 0.7500, 1.0000])
    """

def log(input: Var, *, out: Var | None = None) -> Var:
    """The natural logarithm.

    Its derivative is 1 / input. Zero gives -inf, and a negative number NaN. For the logarithm of a softmax, use
    `log_softmax`.

    >>> tapegrad.tensor([1.0, 0.0, -1.0]).log()
    tensor([  0., -inf,  nan])
    """

def log10(input: Var, *, out: Var | None = None) -> Var:
    """The logarithm to base 10."""

def log1p(input: Var, *, out: Var | None = None) -> Var:
    """log(1 + input), accurate near zero."""

def log2(input: Var, *, out: Var | None = None) -> Var:
    """The logarithm to base 2."""

def log_softmax(
    input: Var, dim: builtins.int, dtype: _types.dtype | None = None, *, out: Var | None = None
) -> Var:
    """The logarithm of `softmax`, without overflow or cancellation.

        out[i] = input[i] - log(sum over j of exp(input[j]))

    The result has the input's shape. It stays finite where a probability rounds to 0.

    >>> x = tapegrad.tensor([0.0, 200.0])
    >>> x.softmax(0).log(), x.log_softmax(0)
    (tensor([-inf,   0.]), tensor([-200.,    0.]))
    """

def logaddexp(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """log(exp(input) + exp(other)), without overflow."""

def logaddexp2(input: Var, other: Var, *, out: Var | None = None) -> Var:
    """`logaddexp` to base 2."""

def logcumsumexp(input: Var, dim: builtins.int, *, out: Var | None = None) -> Var:
    """The running `logsumexp` along `dim`."""

def logdet(input: Var, *, out: Var | None = None) -> Var:
    """The logarithm of the determinant; NaN where that is negative."""

def logical_and(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """Where both are nonzero."""

def logical_not(input: Var, *, out: Var | None = None) -> Var:
    """Where the input is zero."""

def logical_or(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """Where either is nonzero."""

def logical_xor(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """Where exactly one is nonzero."""

def logit(input: Var, eps: builtins.float | None = None, *, out: Var | None = None) -> Var:
    """log(input / (1 - input)), with the input first clamped to [eps, 1 - eps]."""

def logspace(
    start: Operand,
    end: Operand,
    steps: builtins.int,
    base: builtins.float = 10.0,
    *,
    dtype: _types.dtype | None = None,
    out: Var | None = None,
    device: Device | None = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    layout: _types.layout | None = None,
) -> Var:
    """`base` to the powers that `linspace` gives."""

def logsumexp(input: Var, dim: Ints, keepdim: builtins.bool = False, *, out: Var | None = None) -> Var:
    """log(sum(exp(input))), without overflow.

        out = m + log(sum(exp(input - m))),   where m = max(input)

    It is a smooth maximum, and its gradient is `softmax(input)`. `dim` and `keepdim` are as in `sum`.

    >>> x = tapegrad.tensor([100.0, 100.0])
    >>> x.exp().sum().log(), x.logsumexp(0)
    (tensor(inf), tensor(100.6931))
    """

def lt(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """input < other"""

def lu(A: Var, pivot: builtins.bool = True, get_infos: builtins.bool = False) -> tuple[Var, ...]:
    """The older form of `linalg.lu_factor_ex`, which gives the info only with `get_infos`."""

def lu_solve(input: Var, LU_data: Var, LU_pivots: Var, *, out: Var | None = None) -> Var:
    """The older form of `linalg.lu_solve`, with the right-hand side first."""

def lu_unpack(
    LU_data: Var,
    LU_pivots: Var,
    unpack_data: builtins.bool = True,
    unpack_pivots: builtins.bool = True,
    *,
    out: Sequence[Var] | None = None,
) -> Plu:
    """P, L and U from the results of `linalg.lu_factor`. What is not unpacked is empty."""

def masked_fill(input: Var, mask: Var, value: Operand, *, out: Var | None = None) -> Var:
    """`value` where the mask is true, and the input elsewhere.

    `mask` is a bool tensor that broadcasts to the input. The filled places pass no gradient to the input.

    >>> scores = tapegrad.zeros(3)
    >>> hidden = tapegrad.tensor([False, False, True])
    >>> scores.masked_fill(hidden, -tapegrad.inf).softmax(0)
    tensor([0.5000, 0.5000, 0.0000])
    """

def masked_scatter(input: Var, mask: Var, source: Var, *, out: Var | None = None) -> Var:
    """The source's elements, in order, where the mask is true, and the input elsewhere."""

def masked_select(input: Var, mask: Var, *, out: Var | None = None) -> Var:
    """A vector of the elements where the mask is true."""

def matmul(input: Var, other: Var, *, out: Var | None = None) -> Var:
    """The matrix product, batched and broadcast. A vector counts as one row or one column.

        out[..., i, j] = sum over k of input[..., i, k] * other[..., k, j]

    `a @ b` is the same. `a * b` is not: that multiplies element by element.

    Shapes:

        (n, k) @ (k, m)            gives (n, m)
        (n, k) @ (k,)              gives (n,)
        (k,) @ (k,)                gives ()
        (..., n, k) @ (..., k, m)  gives (..., n, m), where the leading dimensions broadcast

    >>> a = tapegrad.tensor([[1.0, 2.0], [3.0, 4.0]])
    >>> a @ tapegrad.tensor([1.0, 10.0])
    tensor([21., 43.])
    >>> (tapegrad.ones(8, 5, 2) @ a).shape
    tapegrad.Size([8, 5, 2])
    """

def matrix_exp(input: Var, *, out: Var | None = None) -> Var:
    """The matrix exponential."""

def matrix_power(input: Var, n: builtins.int, *, out: Var | None = None) -> Var:
    """Each matrix to an integer power."""

@overload
def max(input: Var, *, out: Var | None = None) -> Var:
    """The largest element; those along `dim` with their first positions; or the largest of each pair.

    - `max(input)` gives one number, in the shape ().
    - `max(input, dim)` gives the pair (values, indices), without that dimension unless `keepdim` is set.
      `amax` gives the values alone, and `argmax` the indices.
    - `max(input, other)` compares two tensors, as `maximum` does.

    >>> x = tapegrad.tensor([[1, 9], [7, 3]])
    >>> x.max()
    tensor(9)
    >>> values, indices = x.max(dim=1)
    >>> values, indices
    (tensor([9, 7]), tensor([1, 0]))
    """

@overload
def max(input: Var, other: Var, *, out: Var | None = None) -> Var: ...
@overload
def max(
    input: Var, dim: builtins.int, keepdim: builtins.bool = False, *, out: Sequence[Var] | None = None
) -> ValuesIndices: ...
def maximum(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """The larger of each pair. NaN wins, and ties share the gradient."""

def mean(
    input: Var,
    dim: Ints | None = None,
    keepdim: builtins.bool = False,
    *,
    dtype: _types.dtype | None = None,
    out: Var | None = None,
) -> Var:
    """The mean over `dim`, or of everything.

        mean = sum(input) / count

    The input must be floating or complex, so convert integers and bools first. `dim` and `keepdim` are as
    in `sum`.

    >>> tapegrad.tensor([[1.0, 3.0], [2.0, 8.0]]).mean(0)
    tensor([1.5000, 5.5000])
    >>> guesses, labels = tapegrad.tensor([0, 1, 1, 2]), tapegrad.tensor([0, 1, 2, 2])
    >>> (guesses == labels).float().mean()  # the accuracy
    tensor(0.7500)
    """

@overload
def median(input: Var, *, out: Var | None = None) -> Var:
    """The lower median of everything, or those along `dim` with their positions. NaN wins."""

@overload
def median(
    input: Var, dim: builtins.int, keepdim: builtins.bool = False, *, out: Sequence[Var] | None = None
) -> ValuesIndices: ...
def meshgrid(*tensors: Sequence[Var] | Var, indexing: str | None = None) -> tuple[Var, ...]:
    """Views of the coordinates on the grid of these axes. `indexing` is 'ij' by default, or 'xy'.

    Shapes: vectors (n,) and (m,) give two matrices (n, m), or (m, n) with `indexing="xy"`.

    >>> rows, columns = tapegrad.meshgrid(tapegrad.arange(2), tapegrad.arange(3), indexing="ij")
    >>> 10 * rows + columns
    tensor([[ 0,  1,  2],
            [10, 11, 12]])
    """

@overload
def min(input: Var, *, out: Var | None = None) -> Var:
    """The smallest element; those along `dim` with their first positions; or the smallest of each pair.

    Its three forms are those of `max`.

    >>> x = tapegrad.tensor([[1, 9], [7, 3]])
    >>> x.min(), x.min(dim=1).values
    (tensor(1), tensor([1, 3]))
    """

@overload
def min(input: Var, other: Var, *, out: Var | None = None) -> Var: ...
@overload
def min(
    input: Var, dim: builtins.int, keepdim: builtins.bool = False, *, out: Sequence[Var] | None = None
) -> ValuesIndices: ...
def minimum(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """The smaller of each pair. NaN wins, and ties share the gradient."""

@overload
def mm(input: Var, mat2: Var, *, out: Var | None = None) -> Var:
    """The product of two matrices.

    Shapes: (n, k) and (k, m) give (n, m). Unlike `matmul`, it refuses vectors and batches.

    >>> tapegrad.mm(tapegrad.tensor([[1.0, 2.0]]), tapegrad.tensor([[1.0, 0.0, 10.0], [0.0, 1.0, 10.0]]))
    tensor([[ 1.,  2., 30.]])
    """

@overload
def mm(input: Var, mat2: Var, out_dtype: _types.dtype, *, out: Var | None = None) -> Var: ...
def mode(
    input: Var, dim: builtins.int = -1, keepdim: builtins.bool = False, *, out: Sequence[Var] | None = None
) -> ValuesIndices:
    """The smallest of the most frequent values along `dim`, and its last position."""

def moveaxis(input: Var, source: Ints, destination: Ints, *, out: Var | None = None) -> Var:
    """A view with dimensions moved, and the others in their order."""

def movedim(input: Var, source: Ints, destination: Ints, *, out: Var | None = None) -> Var:
    """A view with dimensions moved, and the others in their order."""

def msort(input: Var, *, out: Var | None = None) -> Var:
    """The elements in order along the first dimension."""

def mul(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """input * other"""

def multinomial(
    input: Var,
    num_samples: builtins.int,
    replacement: builtins.bool = False,
    *,
    generator: Generator | None = None,
    out: Var | None = None,
) -> Var:
    """Draws category numbers in proportion to each row's weights.

        the chance of drawing i = input[i] / sum(input)

    - `input`: weights that are not negative, (categories,) or (rows, categories). They are not logits.
    - `replacement`: whether a row may draw one category more than once.

    Shapes: the result is (num_samples,) or (rows, num_samples), in int64.

    >>> tapegrad.multinomial(tapegrad.tensor([[0.0, 0.0, 5.0], [1.0, 0.0, 0.0]]), 3, replacement=True)
    tensor([[2, 2, 2],
            [0, 0, 0]])
    """

def multiply(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """input * other"""

def mv(input: Var, vec: Var, *, out: Var | None = None) -> Var:
    """The product of a matrix and a vector."""

def mvlgamma(input: Var, p: builtins.int, *, out: Var | None = None) -> Var:
    """The logarithm of the multivariate gamma function of dimension `p`."""

def nan_to_num(
    input: Var,
    nan: builtins.float | None = 0.0,
    posinf: builtins.float | None = None,
    neginf: builtins.float | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """Replaces NaN and the infinities; by default the latter become the dtype's limits."""

def nanmean(
    input: Var,
    dim: Ints | None = None,
    keepdim: builtins.bool = False,
    *,
    dtype: _types.dtype | None = None,
    out: Var | None = None,
) -> Var:
    """The mean of the elements that are not NaN."""

@overload
def nanmedian(input: Var, *, out: Var | None = None) -> Var:
    """`median` of the elements that are not NaN."""

@overload
def nanmedian(
    input: Var, dim: builtins.int, keepdim: builtins.bool = False, *, out: Sequence[Var] | None = None
) -> ValuesIndices: ...
def nanquantile(
    input: Var,
    q: Operand,
    dim: builtins.int | None = None,
    keepdim: builtins.bool = False,
    *,
    interpolation: str = "linear",
    out: Var | None = None,
) -> Var:
    """`quantile` of the elements that are not NaN."""

def nansum(
    input: Var,
    dim: Ints | None = None,
    keepdim: builtins.bool = False,
    *,
    dtype: _types.dtype | None = None,
    out: Var | None = None,
) -> Var:
    """The sum, with NaN counted as zero."""

def narrow(
    input: Var, dim: builtins.int, start: builtins.int, length: builtins.int, *, out: Var | None = None
) -> Var:
    """A view of `length` slices along `dim`."""

def narrow_copy(
    input: Var, dim: builtins.int, start: builtins.int, length: builtins.int, *, out: Var | None = None
) -> Var:
    """A contiguous copy of what `narrow` shows."""

def native_batch_norm(
    input: Var,
    weight: Var | None,
    bias: Var | None,
    running_mean: Var | None,
    running_var: Var | None,
    training: builtins.bool,
    momentum: Operand,
    eps: builtins.float,
) -> tuple[Var, Var, Var]:
    """`batch_norm`, and each channel's mean and 1 / sqrt(variance + eps). Outside training those two
    are empty."""

def native_group_norm(
    input: Var,
    weight: Var | None,
    bias: Var | None,
    N: builtins.int,
    C: builtins.int,
    HxW: builtins.int,
    group: builtins.int,
    eps: builtins.float,
) -> tuple[Var, Var, Var]:
    """`nn.functional.group_norm` of (N, C, HxW), and each group's mean and 1 / sqrt(variance + eps)."""

def native_layer_norm(
    input: Var, normalized_shape: Ints, weight: Var | None, bias: Var | None, eps: builtins.float
) -> tuple[Var, Var, Var]:
    """`nn.functional.layer_norm`, and each row's mean and 1 / sqrt(variance + eps)."""

def ne(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """input != other"""

def neg(input: Var, *, out: Var | None = None) -> Var:
    """-input"""

def negative(input: Var, *, out: Var | None = None) -> Var:
    """-input"""

def nextafter(input: Var, other: Var, *, out: Var | None = None) -> Var:
    """The next value of the dtype after `input`, in the direction of `other`."""

@overload
def nonzero(input: Var, *, out: Var | None = None) -> Var:
    """The positions of the nonzero elements: one row each, or with `as_tuple` one vector for each
    dimension.

    Shapes: n such elements give (n, input.ndim), in int64. The tuple is the form that indexing takes.

    >>> x = tapegrad.tensor([[0, 5], [7, 0]])
    >>> x.nonzero()
    tensor([[0, 1],
            [1, 0]])
    >>> x[x.nonzero(as_tuple=True)]
    tensor([5, 7])
    """

@overload
def nonzero(input: Var, *, as_tuple: builtins.bool) -> Any: ...
def nonzero_static(
    input: Var, *, size: builtins.int, fill_value: builtins.int = -1, out: Var | None = None
) -> Var:
    """`nonzero`, cut or padded to `size` rows, so that vmap and replay take it."""

def norm(
    input: Var,
    p: builtins.float | str | None = "fro",
    dim: Ints | None = None,
    keepdim: builtins.bool = False,
    dtype: _types.dtype | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """The vector norm of order `p`, or with 'nuc' the nuclear norm.

        norm = sum(abs(input)^p)^(1 / p)

    The default is the Euclidean length, p = 2. `p=inf` gives the largest magnitude. `dim` and `keepdim` are as
    in `sum`.

    >>> x = tapegrad.tensor([3.0, -4.0])
    >>> x.norm(), x.norm(p=1), x.norm(p=tapegrad.inf)
    (tensor(5.), tensor(7.), tensor(4.))
    """

def normal(
    mean: Operand = 0.0,
    std: Operand = 1.0,
    size: Ints | None = None,
    *,
    generator: Generator | None = None,
    dtype: _types.dtype | None = None,
    out: Var | None = None,
    device: Device | None = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    layout: _types.layout | None = None,
) -> Var:
    """Normal samples. They have no gradient; `mean + std * randn(...)` does."""

def not_equal(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """input != other"""

def numel(input: Var) -> builtins.int:
    """The number of elements."""

def ones(
    *size: Ints,
    dtype: _types.dtype | None = None,
    out: Var | None = None,
    device: Device | None = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    layout: _types.layout | None = None,
) -> Var:
    """A tensor of ones.

    The arguments are those of `zeros`.

    >>> tapegrad.ones(2, 3)
    tensor([[1., 1., 1.],
            [1., 1., 1.]])
    """

def ones_like(
    input: Var,
    *,
    dtype: _types.dtype | None = None,
    memory_format: Any | None = None,
    out: Var | None = None,
    device: Device | None = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    layout: _types.layout | None = None,
) -> Var:
    """Ones, in the input's shape and dtype.

    >>> tapegrad.ones_like(tapegrad.tensor([[4, 5, 6]]))
    tensor([[1, 1, 1]])
    """

def orgqr(input: Var, input2: Var, *, out: Var | None = None) -> Var:
    """The older name of `linalg.householder_product`."""

def ormqr(
    input: Var,
    input2: Var,
    input3: Var,
    left: builtins.bool = True,
    transpose: builtins.bool = False,
    *,
    out: Var | None = None,
) -> Var:
    """Multiplies `input3` by the Q of `geqrf`'s two results, or by its adjoint."""

def outer(input: Var, vec2: Var, *, out: Var | None = None) -> Var:
    """The outer product of two vectors.

        out[i, j] = input[i] * vec2[j]

    Shapes: (n,) and (m,) give (n, m).

    >>> tapegrad.outer(tapegrad.tensor([1, 2]), tapegrad.tensor([1, 10, 100]))
    tensor([[  1,  10, 100],
            [  2,  20, 200]])
    """

def pairwise_distance(
    x1: Var,
    x2: Var,
    p: builtins.float = 2.0,
    eps: builtins.float = 1e-06,
    keepdim: builtins.bool = False,
    *,
    out: Var | None = None,
) -> Var:
    """The p-norm of x1 - x2 + eps, along the last dimension."""

def pdist(input: Var, p: builtins.float = 2.0, *, out: Var | None = None) -> Var:
    """The distances between all the pairs of rows i < j."""

def permute(input: Var, *dims: Ints, out: Var | None = None) -> Var:
    """A view with the dimensions in this order.

        out.shape[i] = input.shape[dims[i]]

    `dims` names every dimension once. Nothing is copied.

    >>> picture = tapegrad.zeros(480, 640, 3)  # height, width, colour
    >>> picture.permute(2, 0, 1).shape
    tapegrad.Size([3, 480, 640])
    """

def permute_copy(input: Var, dims: Ints, *, out: Var | None = None) -> Var:
    """A contiguous copy of what `permute` shows."""

def pinverse(input: Var, rcond: builtins.float = 1e-15, *, out: Var | None = None) -> Var:
    """The older form of `linalg.pinv`."""

def pixel_shuffle(input: Var, upscale_factor: builtins.int, *, out: Var | None = None) -> Var:
    """Spreads each factor^2 channels over a square of pixels."""

def pixel_unshuffle(input: Var, downscale_factor: builtins.int, *, out: Var | None = None) -> Var:
    """The inverse of `pixel_shuffle`."""

def poisson(input: Var, generator: Generator | None = None, *, out: Var | None = None) -> Var:
    """Poisson samples with these rates."""

def polar(abs: Var, angle: Var, *, out: Var | None = None) -> Var:
    """Complex numbers from their magnitudes and arguments."""

def polygamma(n: builtins.int, input: Var, *, out: Var | None = None) -> Var:
    """The derivative of `digamma` of order `n`."""

def positive(input: Var, *, out: Var | None = None) -> Var:
    """+input, which is the input itself."""

def pow(input: Operand, exponent: Operand, *, out: Var | None = None) -> Var:
    """input ** exponent

    Either side may be a number, and the two broadcast. A negative base needs a whole exponent, or gives NaN.

    >>> x = tapegrad.tensor([1.0, 2.0, 3.0])
    >>> x**2, 2**x
    (tensor([1., 4., 9.]), tensor([2., 4., 8.]))
    """

def prelu(input: Var, weight: Var, *, out: Var | None = None) -> Var:
    """`leaky_relu` with one learned slope, or one for each channel."""

def prod(
    input: Var,
    dim: Ints | None = None,
    keepdim: builtins.bool = False,
    *,
    dtype: _types.dtype | None = None,
    out: Var | None = None,
) -> Var:
    """The product over `dim`, or of everything.

    Many small factors underflow to 0, so for probabilities, sum their logarithms instead. `dim` and `keepdim`
    are as in `sum`.

    >>> tapegrad.tensor([[1, 2], [3, 4]]).prod(1)
    tensor([ 2, 12])
    """

def promote_types(type1: _types.dtype, type2: _types.dtype) -> _types.dtype:
    """The smallest dtype of the higher category that holds both."""

def put(
    input: Var, index: Var, source: Var, accumulate: builtins.bool = False, *, out: Var | None = None
) -> Var:
    """A copy with the source's elements set, or added, at these positions of the flattened input."""

def qr(input: Var, some: builtins.bool = True, *, out: Sequence[Var] | None = None) -> Qr:
    """The older form of `linalg.qr`: reduced if `some` is true, and complete if not."""

def quantile(
    input: Var,
    q: Operand,
    dim: builtins.int | None = None,
    keepdim: builtins.bool = False,
    *,
    interpolation: str = "linear",
    out: Var | None = None,
) -> Var:
    """The values below which the fractions `q` lie, along `dim` or of everything. NaN wins."""

def rad2deg(input: Var, *, out: Var | None = None) -> Var:
    """Radians as degrees."""

def rand(
    *size: Ints,
    generator: Generator | None = None,
    dtype: _types.dtype | None = None,
    out: Var | None = None,
    device: Device | None = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    layout: _types.layout | None = None,
) -> Var:
    """Uniform samples from [0, 1).

    For the interval from a to b, write `a + (b - a) * rand(...)`. The arguments are those of `randn`.

    >>> x = 2 * tapegrad.rand(1000) - 1
    >>> bool(x.min() >= -1 and x.max() < 1)
    True
    """

def rand_like(
    input: Var,
    *,
    generator: Generator | None = None,
    dtype: _types.dtype | None = None,
    memory_format: Any | None = None,
    out: Var | None = None,
    device: Device | None = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    layout: _types.layout | None = None,
) -> Var:
    """`rand`, in the input's shape and dtype."""

@overload
def randint(
    low: builtins.int,
    high: builtins.int,
    size: Ints,
    *,
    generator: Generator | None = None,
    dtype: _types.dtype | None = None,
    out: Var | None = None,
    device: Device | None = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    layout: _types.layout | None = None,
) -> Var:
    """Uniform integers from [low, high).

    `high` itself is never drawn, and `low` is 0 if it is left out. `size` is a tuple, and the dtype is int64.

    >>> dice = tapegrad.randint(1, 7, (1000,))
    >>> dice.unique()
    tensor([1, 2, 3, 4, 5, 6])
    """

@overload
def randint(
    high: builtins.int,
    size: Ints,
    *,
    generator: Generator | None = None,
    dtype: _types.dtype | None = None,
    out: Var | None = None,
    device: Device | None = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    layout: _types.layout | None = None,
) -> Var: ...
@overload
def randint_like(
    input: Var,
    low: builtins.int,
    high: builtins.int,
    *,
    generator: Generator | None = None,
    dtype: _types.dtype | None = None,
    memory_format: Any | None = None,
    out: Var | None = None,
    device: Device | None = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    layout: _types.layout | None = None,
) -> Var:
    """`randint`, in the input's shape and dtype."""

@overload
def randint_like(
    input: Var,
    high: builtins.int,
    *,
    generator: Generator | None = None,
    dtype: _types.dtype | None = None,
    memory_format: Any | None = None,
    out: Var | None = None,
    device: Device | None = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    layout: _types.layout | None = None,
) -> Var: ...
def randn(
    *size: Ints,
    generator: Generator | None = None,
    dtype: _types.dtype | None = None,
    out: Var | None = None,
    device: Device | None = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    layout: _types.layout | None = None,
) -> Var:
    """Standard normal samples.

    Their mean is 0 and their standard deviation 1. For others, write `mean + std * randn(...)`.

    - `size`: the shape, as separate numbers or as one tuple.
    - `generator`: a `Generator` to draw from, in place of the one that `manual_seed` seeds.

    >>> x = 5 + 2 * tapegrad.randn(10_000)
    >>> round(x.mean().item()), round(x.std().item())
    (5, 2)
    """

def randn_like(
    input: Var,
    *,
    generator: Generator | None = None,
    dtype: _types.dtype | None = None,
    memory_format: Any | None = None,
    out: Var | None = None,
    device: Device | None = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    layout: _types.layout | None = None,
) -> Var:
    """`randn`, in the input's shape and dtype.

    The input must be floating, or `dtype` given. Its usual job is to add noise.

    >>> x = tapegrad.zeros(2, 3)
    >>> (x + 0.1 * tapegrad.randn_like(x)).shape
    tapegrad.Size([2, 3])
    """

def randperm(
    n: builtins.int,
    *,
    generator: Generator | None = None,
    dtype: _types.dtype | None = None,
    out: Var | None = None,
    device: Device | None = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    layout: _types.layout | None = None,
) -> Var:
    """The numbers below `n` in a random order.

    Index with it to shuffle several tensors in the same way. The shape is (n,), and the dtype is int64.

    >>> x, y = tapegrad.arange(5), 10 * tapegrad.arange(5)
    >>> order = tapegrad.randperm(5)
    >>> tapegrad.equal(10 * x[order], y[order])
    True
    """

def ravel(input: Var, *, out: Var | None = None) -> Var:
    """All the elements, as a contiguous vector."""

def real(input: Var, *, out: Var | None = None) -> Var:
    """A view of the real part."""

def reciprocal(input: Var, *, out: Var | None = None) -> Var:
    """1 / input"""

def relu(input: Var, *, out: Var | None = None) -> Var:
    """max(input, 0); NaN stays NaN.

    The derivative is 1 above zero, and 0 elsewhere. `nn.ReLU` is the same as a module.

    >>> tapegrad.tensor([-2.0, 0.0, 3.0]).relu()
    tensor([0., 0., 3.])
    """

def remainder(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """input % other, with the sign of `other` as in Python."""

def renorm(
    input: Var, p: builtins.float, dim: builtins.int, maxnorm: builtins.float, *, out: Var | None = None
) -> Var:
    """Scales down each slice along `dim` whose p-norm is above `maxnorm`."""

@overload
def repeat_interleave(
    input: Var,
    repeats: Operand,
    dim: builtins.int | None = None,
    *,
    output_size: builtins.int | None = None,
    out: Var | None = None,
) -> Var:
    """Repeats each slice along `dim`, or each element. With the counts alone, it repeats 0, 1, 2, ...

    `repeats` is one count for all, or a tensor with a count for each. Without `dim`, the input is flattened.

    >>> x = tapegrad.tensor([1, 2, 3])
    >>> x.repeat_interleave(2)
    tensor([1, 1, 2, 2, 3, 3])
    >>> x.repeat_interleave(tapegrad.tensor([3, 0, 1]))
    tensor([1, 1, 1, 3])
    """

@overload
def repeat_interleave(
    repeats: Var, *, output_size: builtins.int | None = None, out: Var | None = None
) -> Var: ...
def reshape(input: Var, *shape: Ints, out: Var | None = None) -> Var:
    """The elements under another shape: a view if the strides allow it, or else a copy.

    The elements keep their order, in which the last dimension counts fastest. The new shape must hold as many
    as the old, and one size may be -1, for "whatever is left". To swap dimensions, use `transpose` or `permute`.

    >>> x = tapegrad.arange(6).reshape(2, -1)
    >>> x
    tensor([[0, 1, 2],
            [3, 4, 5]])
    >>> x.reshape(3, 2)  # not the transpose
    tensor([[0, 1],
            [2, 3],
            [4, 5]])
    """

def resolve_conj(input: Var, *, out: Var | None = None) -> Var:
    """The input itself: `conj` is never lazy here."""

def resolve_neg(input: Var, *, out: Var | None = None) -> Var:
    """The input itself: `neg` is never lazy here."""

def result_type(tensor: Operand, other: Operand) -> _types.dtype:
    """The dtype of an arithmetic op on these operands."""

def roll(input: Var, shifts: Ints, dims: Ints | None = None, *, out: Var | None = None) -> Var:
    """Shifts the elements, wrapping around. Without `dims`, as if flattened.

        out[(i + shift) % size] = input[i]

    >>> tapegrad.roll(tapegrad.tensor([1, 2, 3, 4]), 1)
    tensor([4, 1, 2, 3])
    """

def rot90(input: Var, k: builtins.int = 1, dims: Ints | None = None, *, out: Var | None = None) -> Var:
    """Turns `k` quarters, from the first of `dims` towards the second; by default they are (0, 1)."""

@overload
def round(input: Var, *, out: Var | None = None) -> Var:
    """Rounds to `decimals` places, with ties to even."""

@overload
def round(input: Var, decimals: builtins.int, *, out: Var | None = None) -> Var: ...
def row_stack(tensors: Sequence[Var], *, out: Var | None = None) -> Var:
    """Joins along the rows; a vector counts as one row."""

def rsqrt(input: Var, *, out: Var | None = None) -> Var:
    """1 / sqrt(input)"""

def rsub(input: Var, other: Operand, *, alpha: Operand = 1, out: Var | None = None) -> Var:
    """other - alpha * input"""

def scalar_tensor(
    s: Operand,
    *,
    dtype: _types.dtype | None = None,
    out: Var | None = None,
    device: Device | None = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    layout: _types.layout | None = None,
) -> Var:
    """A 0-d tensor, by default a floating one."""

@overload
def scatter(input: Var, dim: builtins.int, index: Var, src: Operand, *, out: Var | None = None) -> Var:
    """out[..., index[..., i, ...], ...] = src[..., i, ...], along `dim`. The last write to a place
    wins.

    It writes where `gather` reads, into a copy of the input. For matrices:

        out[index[i, j], j] = src[i, j]   with dim=0
        out[i, index[i, j]] = src[i, j]   with dim=1

    Shapes: `index` has as many dimensions as the input. `src` is at least as large as `index`, or is one
    number. The result has the input's shape.

    >>> tapegrad.zeros(2, 3).scatter(1, tapegrad.tensor([[2], [0]]), 1.0)
    tensor([[0., 0., 1.],
            [1., 0., 0.]])
    """

@overload
def scatter(input: Var, dim: builtins.int, index: Var, *, value: Operand, out: Var | None = None) -> Var: ...
@overload
def scatter(
    input: Var, dim: builtins.int, index: Var, src: Operand, *, reduce: str, out: Var | None = None
) -> Var: ...
@overload
def scatter(
    input: Var, dim: builtins.int, index: Var, *, value: Operand, reduce: str, out: Var | None = None
) -> Var: ...
def scatter_add(input: Var, dim: builtins.int, index: Var, src: Var, *, out: Var | None = None) -> Var:
    """Like `scatter`, but adds."""

def scatter_reduce(
    input: Var,
    dim: builtins.int,
    index: Var,
    src: Var,
    reduce: str,
    *,
    include_self: builtins.bool = True,
    out: Var | None = None,
) -> Var:
    """Like `scatter`, but combines with 'sum', 'prod', 'mean', 'amax' or 'amin'."""

def searchsorted(
    sorted_sequence: Var,
    input: Operand,
    *,
    out_int32: builtins.bool = False,
    right: builtins.bool = False,
    side: str | None = None,
    sorter: Var | None = None,
    out: Var | None = None,
) -> Var:
    """Where each value would go in the sorted last dimension: before its equals, or after them with
    `right`. `sorter` holds the positions that put an unsorted sequence in order."""

def segment_reduce(
    data: Var,
    reduce: str,
    *,
    lengths: Var | None = None,
    offsets: Var | None = None,
    axis: builtins.int = 0,
    unsafe: builtins.bool = False,
    initial: builtins.float | None = None,
    out: Var | None = None,
) -> Var:
    """The 'sum', 'prod', 'mean', 'max' or 'min' of each run along `axis`, starting from `initial`. Give
    the runs' `lengths` or the `offsets` between them. `unsafe` skips the check of those."""

def select(input: Var, dim: builtins.int, index: builtins.int, *, out: Var | None = None) -> Var:
    """A view of one slice, without that dimension."""

def select_copy(input: Var, dim: builtins.int, index: builtins.int, *, out: Var | None = None) -> Var:
    """A contiguous copy of what `select` shows."""

def select_scatter(
    input: Var, src: Var, dim: builtins.int, index: builtins.int, *, out: Var | None = None
) -> Var:
    """A copy with `src` in the place that `select` shows."""

def selu(input: Var, *, out: Var | None = None) -> Var:
    """`elu`, scaled so that it keeps a mean of 0 and a variance of 1."""

def set_default_device(device: Device | None) -> None:
    """Sets where this thread's factories put a tensor when they are given no device. None is the
    CPU."""

def set_default_dtype(d: _types.dtype) -> None:
    """Sets the dtype that Python's floats become."""

def set_num_threads(threads: builtins.int) -> None:
    """Sets the most threads that one op uses. Results do not depend on it."""

def sgn(input: Var, *, out: Var | None = None) -> Var:
    """input / abs(input), and 0 at zero; for complex numbers too."""

def sigmoid(input: Var, *, out: Var | None = None) -> Var:
    """1 / (1 + exp(-input))

    It turns a logit, which is any real number, into a probability. Its derivative is out * (1 - out).

    >>> tapegrad.tensor([-2.0, 0.0, 2.0]).sigmoid()
    tensor([0.1192, 0.5000, 0.8808])
    """

def sign(input: Var, *, out: Var | None = None) -> Var:
    """-1, 0 or 1; NaN stays NaN."""

def signbit(input: Var, *, out: Var | None = None) -> Var:
    """Which elements have a minus sign, as -0.0 does."""

def sin(input: Var, *, out: Var | None = None) -> Var:
    """The sine."""

def sinc(input: Var, *, out: Var | None = None) -> Var:
    """sin(pi * input) / (pi * input), and 1 at zero."""

def sinh(input: Var, *, out: Var | None = None) -> Var:
    """The hyperbolic sine."""

def slice_copy(
    input: Var,
    dim: builtins.int = 0,
    start: builtins.int | None = None,
    end: builtins.int | None = None,
    step: builtins.int = 1,
    *,
    out: Var | None = None,
) -> Var:
    """A contiguous copy of the slice start:end:step along `dim`."""

def slice_scatter(
    input: Var,
    src: Var,
    dim: builtins.int = 0,
    start: builtins.int | None = None,
    end: builtins.int | None = None,
    step: builtins.int = 1,
    *,
    out: Var | None = None,
) -> Var:
    """A copy with `src` in the slice start:end:step along `dim`."""

def slogdet(input: Var, *, out: Sequence[Var] | None = None) -> SignLogDet:
    """The determinant's sign, and the logarithm of its magnitude."""

def softmax(
    input: Var, dim: builtins.int, dtype: _types.dtype | None = None, *, out: Var | None = None
) -> Var:
    """exp(input), scaled to sum to 1 along `dim`.

        out[i] = exp(input[i]) / sum over j of exp(input[j])

    It turns scores, called logits, into probabilities of the same shape. Only the differences between scores
    matter, and large ones do not overflow. `cross_entropy` takes the logits themselves, and not this.

    >>> tapegrad.tensor([[0.0, 1.0, 2.0], [1000.0, 1001.0, 1002.0]]).softmax(dim=1)
    tensor([[0.0900, 0.2447, 0.6652],
            [0.0900, 0.2447, 0.6652]])
    """

def sort(
    input: Var,
    dim: builtins.int = -1,
    descending: builtins.bool = False,
    stable: builtins.bool = False,
    *,
    out: Sequence[Var] | None = None,
) -> ValuesIndices:
    """The elements in order, with NaN as the largest, and their positions. It is stable whatever
    `stable` says.

    It returns (values, indices), both in the input's shape. A vector's `values` are `input[indices]`. Stable
    means that equal elements keep their order.

    >>> values, indices = tapegrad.tensor([30, 10, 20]).sort()
    >>> values, indices
    (tensor([10, 20, 30]), tensor([1, 2, 0]))
    """

@overload
def split(tensor: Var, split_size_or_sections: builtins.int, dim: builtins.int = 0) -> tuple[Var, ...]:
    """Views of pieces of one size, or of the sizes listed.

    One number is the size of each piece along `dim`, and the last piece may be smaller. A list of sizes must
    add up to the whole. `cat` undoes it, and `chunk` takes the number of pieces instead.

    >>> tapegrad.arange(5).split(2)
    (tensor([0, 1]), tensor([2, 3]), tensor([4]))
    >>> tapegrad.arange(5).split([1, 4])
    (tensor([0]), tensor([1, 2, 3, 4]))
    """

@overload
def split(
    tensor: Var, split_size_or_sections: Sequence[builtins.int], dim: builtins.int = 0
) -> tuple[Var, ...]: ...
def split_copy(input: Var, split_size: builtins.int, dim: builtins.int = 0) -> tuple[Var, ...]:
    """A contiguous copy of what `split` shows."""

def split_with_sizes(input: Var, split_sizes: Ints, dim: builtins.int = 0) -> tuple[Var, ...]:
    """Views of pieces of the sizes listed."""

def split_with_sizes_copy(input: Var, split_sizes: Ints, dim: builtins.int = 0) -> tuple[Var, ...]:
    """A contiguous copy of what `split_with_sizes` shows."""

def sqrt(input: Var, *, out: Var | None = None) -> Var:
    """The square root.

    Its derivative, 1 / (2 sqrt(input)), is infinite at zero, so add a small number to an input that may be zero.

    >>> x = tapegrad.tensor([4.0, 0.0], requires_grad=True)
    >>> x.sqrt().sum().backward()
    >>> x.grad
    tensor([0.2500,    inf])
    """

def square(input: Var, *, out: Var | None = None) -> Var:
    """input * input"""

def squeeze(input: Var, *dim: Ints | None, out: Var | None = None) -> Var:
    """Removes the dimensions of size 1, or those among `dim`.

    The result is a view. Name the dimension if you can: a bare `squeeze()` also removes a batch of one.
    A named dimension of another size stays.

    >>> x = tapegrad.zeros(1, 3, 1)
    >>> x.squeeze().shape, x.squeeze(-1).shape
    (tapegrad.Size([3]), tapegrad.Size([1, 3]))
    """

def squeeze_copy(input: Var, dim: Ints | None = None, *, out: Var | None = None) -> Var:
    """A contiguous copy of what `squeeze` shows."""

def stack(tensors: Sequence[Var], dim: builtins.int = 0, *, out: Var | None = None) -> Var:
    """Joins tensors of one shape along a new dimension.

    Shapes: n tensors (a, b) give (n, a, b), or with `dim=1` (a, n, b). It is how a list of samples becomes a
    batch, with their gradients kept.

    >>> a, b = tapegrad.tensor([1, 2, 3]), tapegrad.tensor([4, 5, 6])
    >>> tapegrad.stack([a, b])
    tensor([[1, 2, 3],
            [4, 5, 6]])
    >>> tapegrad.stack([a, b], dim=1).shape
    tapegrad.Size([3, 2])
    """

@overload
def std(
    input: Var,
    dim: Ints | None = None,
    unbiased: builtins.bool | None = None,
    keepdim: builtins.bool = False,
    *,
    correction: builtins.float | None = None,
    out: Var | None = None,
) -> Var:
    """The square root of `var`.

        std = sqrt(sum((input - mean(input))^2) / (count - correction))

    `correction` is 1 by default. `dim` and `keepdim` are as in `sum`.

    >>> x = tapegrad.tensor([[1.0, 100.0], [2.0, 200.0], [6.0, 600.0]])
    >>> (x - x.mean(0)) / x.std(0)  # each column in its own units
    tensor([[-0.7559, -0.7559],
            [-0.3780, -0.3780],
            [ 1.1339,  1.1339]])
    """

@overload
def std(input: Var, unbiased: builtins.bool, *, out: Var | None = None) -> Var: ...
@overload
def std_mean(
    input: Var,
    dim: Ints | None = None,
    unbiased: builtins.bool | None = None,
    keepdim: builtins.bool = False,
    *,
    correction: builtins.float | None = None,
) -> tuple[Var, ...]:
    """`std` and `mean`."""

@overload
def std_mean(input: Var, unbiased: builtins.bool) -> tuple[Var, ...]: ...
def stft(
    input: Var,
    n_fft: builtins.int,
    hop_length: builtins.int | None = None,
    win_length: builtins.int | None = None,
    window: Var | None = None,
    center: builtins.bool = True,
    pad_mode: str = "reflect",
    normalized: builtins.bool = False,
    onesided: builtins.bool | None = None,
    return_complex: builtins.bool | None = None,
    align_to_window: builtins.bool | None = None,
    *,
    out: Var | None = None,
) -> Var:
    """The spectra (..., bins, frames) of windowed frames of `n_fft` samples, `hop_length` apart."""

@overload
def sub(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """input - alpha * other"""

@overload
def sub(input: Operand, other: Operand, *, alpha: Operand, out: Var | None = None) -> Var: ...
@overload
def sub(input: Var, alpha: Operand, other: Var, *, out: Var | None = None) -> Var: ...
@overload
def subtract(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """input - alpha * other"""

@overload
def subtract(input: Operand, other: Operand, *, alpha: Operand, out: Var | None = None) -> Var: ...
@overload
def subtract(input: Var, alpha: Operand, other: Var, *, out: Var | None = None) -> Var: ...
def sum(
    input: Var,
    dim: Ints | None = None,
    keepdim: builtins.bool = False,
    *,
    dtype: _types.dtype | None = None,
    out: Var | None = None,
) -> Var:
    """The sum over `dim`, or of everything. Integers give int64.

    The other reductions take `dim` and `keepdim` too.

    - `dim`: the dimension that is summed away, or a tuple of them. -1 is the last.
    - `keepdim`: keep it with size 1, so that the result broadcasts against the input.
    - `dtype`: convert the input to this first.

    Shapes: (a, b, c) with `dim=1` gives (a, c), or with `keepdim` (a, 1, c). Without `dim` it gives ().

    >>> x = tapegrad.tensor([[1, 3], [2, 8]])
    >>> x.sum(), x.sum(0), x.sum(1)
    (tensor(14), tensor([ 3, 11]), tensor([ 4, 10]))
    >>> x / x.sum(1, keepdim=True)
    tensor([[0.2500, 0.7500],
            [0.2000, 0.8000]])
    """

def svd(
    input: Var,
    some: builtins.bool = True,
    compute_uv: builtins.bool = True,
    *,
    out: Sequence[Var] | None = None,
) -> SvdWithV:
    """The older form of `linalg.svd`, which gives V instead of Vh. Without `compute_uv`, U and V are
    zeros."""

def swapaxes(input: Var, axis0: builtins.int, axis1: builtins.int, *, out: Var | None = None) -> Var:
    """`transpose`, under NumPy's names."""

def swapdims(input: Var, dim0: builtins.int, dim1: builtins.int, *, out: Var | None = None) -> Var:
    """A view with two dimensions swapped.

        out[..., j, ..., i, ...] = input[..., i, ..., j, ...]

    Nothing is copied. `x.mT` is short for `x.transpose(-2, -1)`.

    >>> tapegrad.tensor([[1, 2, 3], [4, 5, 6]]).transpose(0, 1)
    tensor([[1, 4],
            [2, 5],
            [3, 6]])
    """

def t(input: Var, *, out: Var | None = None) -> Var:
    """A view of a matrix transposed."""

def t_copy(input: Var, *, out: Var | None = None) -> Var:
    """A contiguous copy of what `t` shows."""

def take(input: Var, index: Var, *, out: Var | None = None) -> Var:
    """The elements at these positions of the flattened input."""

def take_along_dim(
    input: Var, indices: Var, dim: builtins.int | None = None, *, out: Var | None = None
) -> Var:
    """Like `gather`, but the other dimensions broadcast."""

def tan(input: Var, *, out: Var | None = None) -> Var:
    """The tangent."""

def tanh(input: Var, *, out: Var | None = None) -> Var:
    """The hyperbolic tangent.

        out = (exp(x) - exp(-x)) / (exp(x) + exp(-x))

    It lies between -1 and 1, and its derivative is 1 - out^2.

    >>> tapegrad.tensor([-3.0, 0.0, 0.5]).tanh()
    tensor([-0.9951,  0.0000,  0.4621])
    """

def tensor(
    data: Any,
    *,
    dtype: _types.dtype | None = None,
    out: Var | None = None,
    device: Device | None = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    layout: _types.layout | None = None,
) -> Var:
    """A new tensor with a copy of a number, a nested sequence, an array or a tensor.

    Without a `dtype`, Python's floats give float32, its integers int64, and its bools bool. An array keeps
    its own dtype. Each level of nesting is one dimension, and a bare number gives the shape ().

    - `requires_grad`: record the ops on this tensor, so that `backward` can fill its `.grad`. Only a
      floating or complex tensor can have a gradient.
    - `device`: "cpu" or "cuda".

    >>> tapegrad.tensor([[1, 2, 3], [4, 5, 6]]).shape
    tapegrad.Size([2, 3])
    >>> tapegrad.tensor([1, 2]).dtype, tapegrad.tensor([1, 2.0]).dtype
    (tapegrad.int64, tapegrad.float32)
    >>> tapegrad.tensor(3.0, requires_grad=True)
    tensor(3., requires_grad=True)
    """

@overload
def tensor_split(input: Var, sections: builtins.int, dim: builtins.int = 0) -> tuple[Var, ...]:
    """Views of this many nearly equal pieces, or of the pieces between these positions."""

@overload
def tensor_split(input: Var, indices: Ints, dim: builtins.int = 0) -> tuple[Var, ...]: ...
@overload
def tensor_split(input: Var, tensor_indices_or_sections: Var, dim: builtins.int = 0) -> tuple[Var, ...]: ...
def tensordot(
    a: Var, b: Var, dims: builtins.int | Sequence[Ints] | Var = 2, *, out: Var | None = None
) -> Var:
    """Contracts the last dimensions of `a` with the first of `b`, or the two lists of dimensions."""

def tile(input: Var, *dims: Ints, out: Var | None = None) -> Var:
    """Like `repeat`, but missing leading counts are 1."""

def topk(
    input: Var,
    k: builtins.int,
    dim: builtins.int = -1,
    largest: builtins.bool = True,
    sorted: builtins.bool = True,
    *,
    out: Sequence[Var] | None = None,
) -> ValuesIndices:
    """The `k` largest or smallest elements and their positions. They are in order whatever `sorted`
    says.

    It returns (values, indices), both in the input's shape but with `k` along `dim`. `largest=False` gives the
    smallest.

    >>> values, indices = tapegrad.tensor([1, 9, 4, 7]).topk(2)
    >>> values, indices
    (tensor([9, 7]), tensor([1, 3]))
    """

def trace(input: Var, *, out: Var | None = None) -> Var:
    """The sum of a matrix's diagonal."""

def transpose(input: Var, dim0: builtins.int, dim1: builtins.int, *, out: Var | None = None) -> Var:
    """A view with two dimensions swapped.

        out[..., j, ..., i, ...] = input[..., i, ..., j, ...]

    Nothing is copied. `x.mT` is short for `x.transpose(-2, -1)`.

    >>> tapegrad.tensor([[1, 2, 3], [4, 5, 6]]).transpose(0, 1)
    tensor([[1, 4],
            [2, 5],
            [3, 6]])
    """

def transpose_copy(input: Var, dim0: builtins.int, dim1: builtins.int, *, out: Var | None = None) -> Var:
    """A contiguous copy of what `transpose` shows."""

def trapezoid(
    y: Var, x: Var | None = None, *, dx: Operand = 1, dim: builtins.int = -1, out: Var | None = None
) -> Var:
    """The integral along `dim` by the trapezoid rule, over the points `x` or steps of `dx`."""

def trapz(
    y: Var, x: Var | None = None, *, dx: Operand = 1, dim: builtins.int = -1, out: Var | None = None
) -> Var:
    """The integral along `dim` by the trapezoid rule, over the points `x` or steps of `dx`."""

def triangular_solve(
    input: Var,
    A: Var,
    upper: builtins.bool = True,
    transpose: builtins.bool = False,
    unitriangular: builtins.bool = False,
    *,
    out: Sequence[Var] | None = None,
) -> TriangularSolution:
    """The older form of `linalg.solve_triangular`, with its operands swapped. It also gives a copy of
    `A`."""

def tril(input: Var, diagonal: builtins.int = 0, *, out: Var | None = None) -> Var:
    """Zeroes what lies above a diagonal.

        out[i, j] = input[i, j] if j <= i + diagonal, and otherwise 0

    It acts on the last two dimensions. Of ones, it makes the mask by which each token sees no later one.

    >>> tapegrad.ones(3, 3).tril()
    tensor([[1., 0., 0.],
            [1., 1., 0.],
            [1., 1., 1.]])
    """

def tril_indices(
    row: builtins.int,
    col: builtins.int,
    offset: builtins.int = 0,
    *,
    dtype: _types.dtype | None = None,
    out: Var | None = None,
    device: Device | None = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    layout: _types.layout | None = None,
) -> Var:
    """The rows and the columns of what `tril` keeps."""

def triu(input: Var, diagonal: builtins.int = 0, *, out: Var | None = None) -> Var:
    """Zeroes what lies below a diagonal.

        out[i, j] = input[i, j] if j >= i + diagonal, and otherwise 0

    It acts on the last two dimensions.

    >>> tapegrad.ones(3, 3).triu(1)
    tensor([[0., 1., 1.],
            [0., 0., 1.],
            [0., 0., 0.]])
    """

def triu_indices(
    row: builtins.int,
    col: builtins.int,
    offset: builtins.int = 0,
    *,
    dtype: _types.dtype | None = None,
    out: Var | None = None,
    device: Device | None = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    layout: _types.layout | None = None,
) -> Var:
    """The rows and the columns of what `triu` keeps."""

def true_divide(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """input / other"""

def trunc(input: Var, *, out: Var | None = None) -> Var:
    """Rounds towards zero."""

def unbind(input: Var, dim: builtins.int = 0) -> tuple[Var, ...]:
    """Views of all the slices along `dim`.

    It undoes `stack`: each slice lacks that dimension.

    >>> points = tapegrad.tensor([[1, 2], [3, 4], [5, 6]])
    >>> points.unbind(1)
    (tensor([1, 3, 5]), tensor([2, 4, 6]))
    """

def unbind_copy(input: Var, dim: builtins.int = 0) -> tuple[Var, ...]:
    """A contiguous copy of what `unbind` shows."""

def unflatten(input: Var, dim: builtins.int, sizes: Ints, *, out: Var | None = None) -> Var:
    """Splits one dimension into several."""

def unfold_copy(
    input: Var, dimension: builtins.int, size: builtins.int, step: builtins.int, *, out: Var | None = None
) -> Var:
    """A contiguous copy of what `unfold` shows."""

def unique(
    input: Var,
    sorted: builtins.bool = True,
    return_inverse: builtins.bool = False,
    return_counts: builtins.bool = False,
    dim: builtins.int | None = None,
) -> Any:
    """The distinct elements, or slices along `dim`. They are in order whatever `sorted` says.

    - `return_inverse`: also give each input element's position among the distinct ones.
    - `return_counts`: also give how often each distinct one occurs.

    >>> tapegrad.tensor([3, 1, 3, 3]).unique(return_inverse=True, return_counts=True)
    (tensor([1, 3]), tensor([1, 0, 1, 1]), tensor([1, 3]))
    """

def unique_consecutive(
    input: Var,
    return_inverse: builtins.bool = False,
    return_counts: builtins.bool = False,
    dim: builtins.int | None = None,
) -> Any:
    """Like `unique`, but merges only equal neighbours."""

def unravel_index(indices: Var, shape: Ints) -> tuple[Var, ...]:
    """The coordinates of flat positions, one tensor for each dimension."""

def unsafe_chunk(input: Var, chunks: builtins.int, dim: builtins.int = 0) -> tuple[Var, ...]:
    """Views of at most `chunks` equal pieces; the last may be smaller.

    Each piece has ceil(size / chunks) slices along `dim`, so there can be fewer pieces than you asked for.

    >>> query, key, value = tapegrad.zeros(8, 12).chunk(3, dim=-1)
    >>> query.shape
    tapegrad.Size([8, 4])
    >>> len(tapegrad.arange(6).chunk(4))
    3
    """

@overload
def unsafe_split(tensor: Var, split_size_or_sections: builtins.int, dim: builtins.int = 0) -> tuple[Var, ...]:
    """Views of pieces of one size, or of the sizes listed.

    One number is the size of each piece along `dim`, and the last piece may be smaller. A list of sizes must
    add up to the whole. `cat` undoes it, and `chunk` takes the number of pieces instead.

    >>> tapegrad.arange(5).split(2)
    (tensor([0, 1]), tensor([2, 3]), tensor([4]))
    >>> tapegrad.arange(5).split([1, 4])
    (tensor([0]), tensor([1, 2, 3, 4]))
    """

@overload
def unsafe_split(
    tensor: Var, split_size_or_sections: Sequence[builtins.int], dim: builtins.int = 0
) -> tuple[Var, ...]: ...
def unsafe_split_with_sizes(input: Var, split_sizes: Ints, dim: builtins.int = 0) -> tuple[Var, ...]:
    """Views of pieces of the sizes listed."""

def unsqueeze(input: Var, dim: builtins.int, *, out: Var | None = None) -> Var:
    """Inserts a dimension of size 1.

    `dim` is where the new dimension stands in the result, which is a view. Indexing with `None` does the same.
    It lines tensors up for broadcasting, which stretches each dimension of size 1 to the other operand's.

    >>> x = tapegrad.tensor([1, 2, 3])
    >>> x.unsqueeze(0).shape, x.unsqueeze(1).shape
    (tapegrad.Size([1, 3]), tapegrad.Size([3, 1]))
    >>> x.unsqueeze(1) * x
    tensor([[1, 2, 3],
            [2, 4, 6],
            [3, 6, 9]])
    """

def unsqueeze_copy(input: Var, dim: builtins.int, *, out: Var | None = None) -> Var:
    """A contiguous copy of what `unsqueeze` shows."""

@overload
def var(
    input: Var,
    dim: Ints | None = None,
    unbiased: builtins.bool | None = None,
    keepdim: builtins.bool = False,
    *,
    correction: builtins.float | None = None,
    out: Var | None = None,
) -> Var:
    """The sum of squared deviations, divided by the count less `correction`, which is 1 by default.

        var = sum((input - mean(input))^2) / (count - correction)

    NumPy's default is `correction=0`, for which `unbiased=False` is an older spelling. `dim` and `keepdim` are
    as in `sum`.

    >>> x = tapegrad.tensor([1.0, 3.0])
    >>> x.var(), x.var(correction=0)
    (tensor(2.), tensor(1.))
    """

@overload
def var(input: Var, unbiased: builtins.bool, *, out: Var | None = None) -> Var: ...
@overload
def var_mean(
    input: Var,
    dim: Ints | None = None,
    unbiased: builtins.bool | None = None,
    keepdim: builtins.bool = False,
    *,
    correction: builtins.float | None = None,
) -> tuple[Var, ...]:
    """`var` and `mean`."""

@overload
def var_mean(input: Var, unbiased: builtins.bool) -> tuple[Var, ...]: ...
def vdot(input: Var, other: Var, *, out: Var | None = None) -> Var:
    """The dot product, with the input conjugated."""

def view_as_complex(input: Var, *, out: Var | None = None) -> Var:
    """A view of the pairs in the last dimension as complex numbers."""

def view_as_complex_copy(input: Var, *, out: Var | None = None) -> Var:
    """A contiguous copy of what `view_as_complex` shows."""

def view_as_real(input: Var, *, out: Var | None = None) -> Var:
    """A view of complex numbers as pairs, in a new last dimension."""

def view_as_real_copy(input: Var, *, out: Var | None = None) -> Var:
    """A contiguous copy of what `view_as_real` shows."""

def view_copy(input: Var, size: Ints, *, out: Var | None = None) -> Var:
    """A contiguous copy of what `view` shows."""

@overload
def vsplit(input: Var, sections: builtins.int) -> tuple[Var, ...]:
    """`tensor_split` along the rows."""

@overload
def vsplit(input: Var, indices: Ints) -> tuple[Var, ...]: ...
def vstack(tensors: Sequence[Var], *, out: Var | None = None) -> Var:
    """Joins along the rows; a vector counts as one row."""

@overload
def where(condition: Var, input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """`input` where the condition holds, and `other` elsewhere. With the condition alone, its true
    positions.

    The three broadcast together, and `input` or `other` may be a number.

    Both sides are computed everywhere. The side that was not chosen gets a gradient of 0, but 0 times an
    infinite derivative is NaN, so keep each side's argument inside its domain.

    >>> x = tapegrad.tensor([0.0, 4.0], requires_grad=True)
    >>> tapegrad.autograd.grad(tapegrad.where(x > 0, x.sqrt(), 0).sum(), x)
    (tensor([   nan, 0.2500]),)
    >>> safe = tapegrad.where(x > 0, x, 1)
    >>> tapegrad.autograd.grad(tapegrad.where(x > 0, safe.sqrt(), 0).sum(), x)
    (tensor([0.0000, 0.2500]),)
    """

@overload
def where(condition: Var) -> tuple[Var, ...]: ...
def xlogy(input: Operand, other: Operand, *, out: Var | None = None) -> Var:
    """input * log(other), and 0 where input is 0."""

def zero_(input: Var) -> Var:
    """Sets every element to zero."""

def zeros(
    *size: Ints,
    dtype: _types.dtype | None = None,
    out: Var | None = None,
    device: Device | None = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    layout: _types.layout | None = None,
) -> Var:
    """A tensor of zeros.

    The other functions that make tensors take these keywords too.

    - `size`: the shape, as separate numbers or as one tuple.
    - `dtype`: the type of the elements; float32 unless `set_default_dtype` says otherwise.
    - `device`: "cpu" or "cuda".
    - `requires_grad`: record the ops on the result, so that `backward` can fill its `.grad`.

    >>> tapegrad.zeros(2, 3)
    tensor([[0., 0., 0.],
            [0., 0., 0.]])
    >>> tapegrad.zeros((2,), dtype=tapegrad.int64)
    tensor([0, 0])
    """

def zeros_like(
    input: Var,
    *,
    dtype: _types.dtype | None = None,
    memory_format: Any | None = None,
    out: Var | None = None,
    device: Device | None = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    layout: _types.layout | None = None,
) -> Var:
    """Zeros, in the input's shape and dtype.

    It is on the input's device too. It does not require a gradient, even if the input does.

    >>> tapegrad.zeros_like(tapegrad.tensor([[1, 2, 3]]))
    tensor([[0, 0, 0]])
    """

# End of the generated functions
