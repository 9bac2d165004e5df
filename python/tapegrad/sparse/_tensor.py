"""The class of sparse tensors, and the table of the calls that take them."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar

from .. import _C, _types
from .._C import Var
from .._overriding import property_name
from .._types import DTYPES, Size

COO, CSR, CSC = _types.layout.sparse_coo, _types.layout.sparse_csr, _types.layout.sparse_csc
INT64 = DTYPES["int64"]

_Handler = TypeVar("_Handler", bound=Callable[..., Any])
# By the name of a function or a method, or by "get name" and "set name" for a property.
_HANDLERS: dict[str, Callable[..., Any]] = {}
# Those that also take a sparse tensor when the first argument is something else.
_MIXED_NAMES = (
    "add add_ __add__ __iadd__ __radd__ sub sub_ __sub__ __isub__ __rsub__ rsub mul mul_ __mul__ __imul__ __rmul__ "
    "matmul __matmul__ __rmatmul__ mm mv dot bmm addmm addmv linear cat stack vstack hstack dstack copy_ to type_as equal "
    "sparse_mask result_type is_same_size backward _backward _grad _make_dual"
)
_MIXED = frozenset(_MIXED_NAMES.split())
# Their functions are written for sparse tensors too.
_AWARE_MODULES = ("tapegrad.linalg._low_rank", "tapegrad.sparse", "tapegrad.autograd._reverse")


def handles(*names: str) -> Callable[[_Handler], _Handler]:
    """Makes a function stand in for those of these names, whenever an argument is sparse."""

    def register(handler: _Handler) -> _Handler:
        _HANDLERS.update(dict.fromkeys(names, handler))
        return handler

    return register


def refuse(op: str, what: str = "sparse tensors") -> NoReturn:
    raise NotImplementedError(f"{op}: does not take {what}; call to_dense() first, or work on values()")


def _name_of(func: Any) -> str:
    if func.__name__ not in ("__get__", "__set__"):
        return re.sub(r"^(Var\.|Tensor\.|_nn_)", "", getattr(func, "__qualname__", func.__name__))
    return f"{func.__name__.strip('_')} {property_name(func)}"


class SparseTensor(Var):
    """A tensor that lists its entries, and is zero elsewhere. `sparse_coo_tensor` and `to_sparse` make one.

    Every layout is held alike. Column e of `_places` (k, n) is a position in the first k dimensions, and
    `_entries[e]` is what lies there, with the other dimensions. Entries at one place add up. CSR keeps them in
    the order of the rows and CSC of the columns, and both count their batch dimensions among the k.

    All derivatives are those of `_entries`, a dense tensor. The `Var` underneath has no elements.
    """

    __slots__ = ("_entries", "_index_dtype", "_is_coalesced", "_layout", "_places", "_shape")
    _is_dense = False
    _places: Var
    _entries: Var
    _shape: Size
    _layout: _types.layout
    _is_coalesced: bool  # what `is_coalesced()` says, which may be the user's word
    _index_dtype: _types.dtype  # that `crow_indices()` and its like give

    def __new__(cls, *args: Any, **kwargs: Any) -> SparseTensor:
        raise TypeError("a sparse tensor is made by sparse_coo_tensor, sparse_csr_tensor or to_sparse()")

    def __init_subclass__(cls) -> None:
        raise TypeError("a sparse tensor's class cannot have subclasses")

    @classmethod
    def __torch_function__(
        cls, func: Any, types: Sequence[type], args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = dict(kwargs or {})
        if str(getattr(func, "__module__", "")).startswith(_AWARE_MODULES):
            return func.__wrapped__(*args, **kwargs)
        name = _name_of(func)
        is_first = not args or isinstance(args[0], SparseTensor)
        if name not in _HANDLERS or not (is_first or name in _MIXED):
            if not all(issubclass(kind, Var) for kind in types):
                return NotImplemented
            refuse(name.rpartition(" ")[2].replace("_linalg_", "linalg.").replace("_special_", "special."))
        out = kwargs.pop("out", None)
        try:
            result = _HANDLERS[name](*args, **kwargs)
        except AttributeError as error:
            if not any(error.obj is x and not isinstance(x, Var) for x in (*args, *kwargs.values())):
                raise
            raise TypeError(f"{name}: expected a tensor, not {type(error.obj).__name__}") from None
        return result if out is None else _write_out(name, out, result)

    def __copy__(self) -> SparseTensor:
        twin = with_entries(self, self._entries)
        vars(twin).update(vars(self))
        return twin

    # The extension calls these two, for a dense tensor's `.grad`.

    @staticmethod
    def _of_gradient(places: Var, entries: Var, shape: Size, is_coalesced: bool) -> SparseTensor:
        gradient = assemble(places, entries, shape, COO, is_coalesced)
        gradient._places = places
        return gradient

    def _become_gradient_of(self, owner: Var) -> None:
        if self._shape != owner.shape:
            raise RuntimeError(
                f"grad: cannot assign shape {tuple(self._shape)} to a tensor of shape {tuple(owner.shape)}"
            )
        entries = self._entries
        if is_tracked(entries) or not len(self._places):
            owner.grad = self.to_dense()
            return
        if entries.dtype is owner.dtype:
            entries = entries.to(_C.promote_types(entries.dtype, DTYPES["float32"]))
        _C._set_sparse_grad(owner, self._places, entries, self._is_coalesced and self._layout is COO)


_C._set_sparse_class(SparseTensor)


def _write_out(op: str, out: Var, result: Var) -> Var:
    if out.shape != result.shape and not out.numel() and out.layout is result.layout:
        out.data = result.detach().to(out.dtype).clone()
    if out.shape != result.shape or not _C.can_cast(result.dtype, out.dtype):
        raise RuntimeError(
            f"{op}: cannot write {result.dtype} of shape {tuple(result.shape)} to an out of {out.dtype} "
            f"and shape {tuple(out.shape)}"
        )
    return out.copy_(result)


def is_tracked(entries: Var) -> bool:
    return entries.requires_grad or _C._is_transformed(entries)


def assemble(
    places: Var,
    entries: Var,
    shape: Sequence[int],
    layout: _types.layout = COO,
    is_coalesced: bool = False,
    index_dtype: _types.dtype = INT64,
) -> SparseTensor:
    """Checks nothing. `entries` becomes the tensor's own, so it must be a `Var` that the user does not hold."""
    outline = _C.empty((), dtype=entries.dtype, device="meta").expand(shape)
    tensor: SparseTensor = _C._make_subclass(SparseTensor, outline, False)
    tensor._places, tensor._entries, tensor._shape = places.detach(), entries, outline.shape
    tensor._layout, tensor._is_coalesced, tensor._index_dtype = layout, is_coalesced, index_dtype
    return tensor


def with_entries(like: SparseTensor, entries: Var) -> SparseTensor:
    """Other entries at the same places, which may have other dense dimensions and another device."""
    places = like._places if like._places.device == entries.device else like._places.to(entries.device)
    shape = (*like._shape[: len(places)], *entries.shape[1:])
    return assemble(places, entries, shape, like._layout, like._is_coalesced, like._index_dtype)


def alias(entries: Var) -> Var:
    """Another `Var` with the same memory and derivatives."""
    return entries.view(entries.shape)
