"""Each call that a wrapper subclass can take, as the built-in ops that PyTorch would show its `__torch_dispatch__`."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import tapegrad as tg
from tapegrad.utils import pytree

from .torch._aten import aten

_NO_END = 2**63 - 1


def _is_wrapper(value: object) -> bool:
    return isinstance(value, tg.Var) and hasattr(value, "__torch_dispatch__")


def _op(name: str, /, *args: Any, **kwargs: Any) -> Any:
    """Hands the op of this name, such as "add.Tensor", to the classes of the wrappers among its arguments."""
    packet, _, overload = name.partition(".")
    if kwargs.get("out") is None:
        kwargs.pop("out", None)
    op = getattr(getattr(aten, packet), "out" if "out" in kwargs else overload or "default")
    leaves = pytree.tree_leaves((args, kwargs))
    # A subclass is asked before its base.
    kinds: list[Any] = list(dict.fromkeys(type(leaf) for leaf in leaves if _is_wrapper(leaf)))
    kinds.sort(key=lambda kind: any(issubclass(other, kind) for other in kinds if other is not kind))
    if not kinds:
        return op(*args, **kwargs)
    for kind in kinds:
        if (result := kind.__torch_dispatch__(op, tuple(kinds), args, kwargs)) is not NotImplemented:
            return args[0] if packet.endswith("_") else result
    raise TypeError(f"{op}: __torch_dispatch__ returned NotImplemented for each of {kinds}")


def _by_operand(name: str, place: int, tensor: str, number: str, /, *args: Any, **kwargs: Any) -> Any:
    """The overload follows the type of the argument at this place."""
    operand = args[place] if place < len(args) else next(iter(kwargs.values()), None)
    return _op(f"{name}.{tensor if isinstance(operand, tg.Var) else number}", *args, **kwargs)


def _reduction(name: str, along: str, /, input: tg.Var, dim: Any = None, *args: Any, **kwargs: Any) -> Any:
    if isinstance(dim, tg.Var):
        return _op(f"{name}imum", input, dim, **kwargs)
    if dim is None and not args and "keepdim" not in kwargs:
        return _op(name, input, **kwargs)
    dim = [dim] if isinstance(dim, int) and name in ("sum", "mean") else dim
    result = _op(f"{name}.{along}", input, dim, *args, **kwargs)
    return _with_indices(result) if name in ("max", "min") else result


def _with_indices(pair: Sequence[tg.Var]) -> Any:
    return type(tg.empty(1, device="meta").max(0))(*pair)


def _with_sizes(name: str, /, input: tg.Var, *sizes: Any, **kwargs: Any) -> Any:
    """For the methods that take their list of integers spread out too."""
    if not sizes:
        sizes = (kwargs.pop(next(key for key in ("size", "dims", "repeats", "dtype") if key in kwargs)),)
    if isinstance(sizes[0], tg.dtype):
        return _op("view.dtype", input, sizes[0])
    return _op(name, input, list(sizes[0] if isinstance(sizes[0], Sequence) else sizes), **kwargs)


def _sort(input: tg.Var, dim: int = -1, descending: bool = False, *, stable: bool | None = None) -> Any:
    if stable is None:
        return _with_indices(_op("sort", input, dim, descending))
    return _with_indices(_op("sort.stable", input, stable=stable, dim=dim, descending=descending))


def _squeeze(input: tg.Var, dim: int | Sequence[int] | None = None) -> Any:
    if dim is None:
        return _op("squeeze", input)
    return _op("squeeze.dim" if isinstance(dim, int) else "squeeze.dims", input, dim)


def _to(input: tg.Var, *args: Any, copy: bool = False, memory_format: Any = None, **kwargs: Any) -> Any:
    args = tuple(tg.empty(0, dtype=x.dtype, device=x.device) if isinstance(x, tg.Var) else x for x in args)
    target = tg.empty(0, dtype=input.dtype, device=input.device).to(*args, **kwargs)
    changes = {
        key: getattr(target, key)
        for key in ("dtype", "device")
        if getattr(target, key) != getattr(input, key)
    }
    if memory_format is not None:
        changes["memory_format"] = memory_format
    return _op("_to_copy", input, **changes) if changes or copy else input


def _contiguous(input: tg.Var, memory_format: tg.memory_format = tg.contiguous_format) -> Any:
    is_so = input.is_contiguous(memory_format=memory_format)
    return input if is_so else _op("clone", input, memory_format=memory_format)


def _reshape(input: tg.Var, *sizes: Any, shape: Any = None) -> Any:
    return input.contiguous().view(*(sizes or (shape,)))


def _flatten(input: tg.Var, start_dim: int = 0, end_dim: int = -1) -> Any:
    shape = tg.empty(input.shape, device="meta").flatten(start_dim, end_dim).shape
    return input if shape == input.shape else _reshape(input, shape)


def _narrow(input: tg.Var, dim: int, start: int, length: int) -> Any:
    tg.empty(input.shape, device="meta").narrow(dim, start, length)  # checks the range
    start = int(start) + input.shape[dim] * (int(start) < 0)
    return _op("slice.Tensor", input, dim, start, start + length)


def _matmul(input: tg.Var, other: tg.Var) -> Any:
    name = {(1, 1): "dot", (2, 1): "mv", (2, 2): "mm", (3, 3): "bmm"}.get((input.ndim, other.ndim))
    if name is None:
        raise NotImplementedError(
            f"matmul: a wrapper subclass cannot have ranks {input.ndim} and {other.ndim}"
        )
    return _op(name, input, other)


def _linear(input: tg.Var, weight: tg.Var, bias: tg.Var | None = None) -> Any:
    rows = input if input.ndim == 2 else input.reshape(-1, input.shape[-1])
    product = _op("mm", rows, weight.t()) if bias is None else _op("addmm", bias, rows, weight.t())
    return product if input.ndim == 2 else product.view(*input.shape[:-1], weight.shape[0])


def _embedding(
    input: tg.Var,
    weight: tg.Var,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Any:
    if max_norm is not None:
        raise NotImplementedError("embedding: max_norm does not take a wrapper subclass")
    padding = -1 if padding_idx is None else range(len(weight))[padding_idx]
    return _op("embedding", weight, input, padding, scale_grad_by_freq, sparse)


def _sparse_mm(sparse: tg.Var, dense: tg.Var, reduce: str | None = None) -> Any:
    if reduce is not None:
        return _op("_sparse_mm_reduce_impl", sparse, dense, reduce)[0]
    zeros = tg.zeros(sparse.shape[0], dense.shape[1], dtype=dense.dtype, device=dense.device)
    return _op("_sparse_addmm", zeros, sparse, dense, beta=0)


def _viewed(input: tg.Var, key: Any) -> tuple[Any, list[tg.Var | None]]:
    """The view that a key's integers, slices and Nones give, and its tensors by the dimensions of that view."""
    parts: list[Any] = [
        part
        if part is None or part is ... or isinstance(part, slice | tg.Var)
        else tg.as_tensor(part, device="cpu")
        for part in (key if isinstance(key, tuple) else (key,))
    ]

    def is_mask(part: Any) -> bool:
        return isinstance(part, tg.Var) and part.dtype in (tg.bool, tg.uint8)

    def reach(part: Any) -> int:
        return 0 if part is None or part is ... else int(part.ndim) if is_mask(part) else 1

    skipped = input.ndim - sum(map(reach, parts))
    if skipped < 0:
        raise IndexError(f"index: too many indices for a tensor of shape {tuple(input.shape)}")
    dim = 0
    indices: list[tg.Var | None] = []
    for part in parts:
        if isinstance(part, tg.Var) and part.ndim == 0 and not is_mask(part):
            input = _op("select.int", input, dim, int(part))
            continue
        if part is None or (is_mask(part) and not reach(part)):
            input, part = _op("unsqueeze", input, dim), part.reshape(1) if isinstance(part, tg.Var) else None  # noqa: PLW2901
        elif isinstance(part, slice) and (part != slice(None) or len(parts) == 1):
            bounds = (
                part.start or 0,
                _NO_END if part.stop is None else part.stop,
                1 if part.step is None else part.step,
            )
            input = _op("slice.Tensor", input, dim, *map(operator.index, bounds))
        indices += [part] if isinstance(part, tg.Var) else [None] * (skipped if part is ... else 1)
        dim += skipped if part is ... else max(reach(part), 1)
    while indices and indices[-1] is None:
        indices.pop()
    return input, [
        x.long() if x is not None and not x.numel() and x.is_floating_point() else x for x in indices
    ]


def _get_item(input: tg.Var, key: Any) -> Any:
    view, indices = _viewed(input, key)
    if indices:
        return _op("index.Tensor", view, indices)
    return _op("alias", input) if view is input else view


def _set_item(input: tg.Var, key: Any, value: Any) -> None:
    view, indices = _viewed(input, key)
    if not isinstance(value, tg.Var):
        value = tg.as_tensor(value, dtype=view.dtype, device=view.device)
    if indices:
        _op("index_put_", view, indices, value)
    else:
        _op("copy_", view, value)


def _item(input: tg.Var) -> Any:
    if input.numel() != 1:
        raise RuntimeError(f"item: needs a tensor of one element, but the shape is {tuple(input.shape)}")
    return _op("_local_scalar_dense", input)


# These are built-in ops, and take the arguments of the call.
_AS_THEY_ARE = (
    "abs add.Tensor add_.Tensor addmm allclose amax amin argmax argmin bincount bitwise_not bmm ceil clamp clamp_ "
    "clamp_max clamp_min clone copy_ cos cumprod cumsum detach div_.Tensor dot empty_like equal exp floor floor_divide "
    "full_like gather index_add index_add_ index_copy index_copy_ index_select isinf isnan log logical_and logical_not "
    "logical_or masked_select maximum minimum mm mul.Tensor mul_.Tensor mv neg new_empty new_full new_ones new_zeros "
    "nonzero ones_like relu roll scatter_add scatter_add_ scatter_reduce.two scatter_reduce_.two select.int sigmoid "
    "sin sqrt stack sub.Tensor sub_.Tensor t tanh topk transpose.int unbind.int unique unsqueeze where.self zero_ "
    "zeros_like cat"
)
_TENSOR_OR_SCALAR = "eq ne lt le gt ge remainder remainder_ fmod bitwise_and bitwise_or bitwise_xor fill_"
_DTYPES = "bfloat16 bool double float half int long short"

CALLS: dict[str, Callable[..., Any]] = {
    **{name.partition(".")[0]: functools.partial(_op, name) for name in _AS_THEY_ARE.split()},
    **{
        name: functools.partial(_by_operand, name, 1, "Tensor", "Scalar")
        for name in _TENSOR_OR_SCALAR.split()
    },
    **{
        name: functools.partial(_by_operand, name, 2, "Tensor", "Scalar")
        for name in ("masked_fill", "masked_fill_")
    },
    **{name: functools.partial(_by_operand, name, 3, "src", "value") for name in ("scatter", "scatter_")},
    **{name: functools.partial(_reduction, name, "dim") for name in ("all", "any", "max", "mean", "min")},
    **{
        name: functools.partial(_with_sizes, name) for name in ("expand", "flip", "permute", "repeat", "view")
    },
    **{name: functools.partial(_to, dtype=getattr(tg, name)) for name in _DTYPES.split()},
    **{f"__{name}__": getattr(tg, f"bitwise_{name}") for name in ("and", "or", "xor")},
    "__bool__": lambda x: bool(_item(x)),
    "__eq__": lambda x, y: tg.eq(x, y) if isinstance(y, tg.Var | int | float) else NotImplemented,
    "__float__": lambda x: float(_item(x)),
    "__floordiv__": tg.floor_divide,
    "__getitem__": _get_item,
    "__index__": lambda x: operator.index(_item(x)),
    "__int__": lambda x: int(_item(x)),
    "__invert__": tg.bitwise_not,
    "__pow__": tg.pow,
    "__rsub__": functools.partial(_by_operand, "rsub", 1, "Tensor", "Scalar"),
    "__setitem__": _set_item,
    "argsort": lambda *args, **kwargs: _sort(*args, **kwargs).indices,
    "contiguous": _contiguous,
    "cpu": functools.partial(_to, device="cpu"),
    "cuda": lambda x, device="cuda", **options: _to(x, device, **options),
    "data": functools.partial(_op, "detach"),
    "div": lambda *args, **kwargs: _op(f"div.Tensor{'_mode' * ('rounding_mode' in kwargs)}", *args, **kwargs),
    "embedding": _embedding,
    "expand_as": lambda x, other: x.expand(other.shape),
    "flatten": _flatten,
    "item": _item,
    "linear": _linear,
    "matmul": _matmul,
    "narrow": _narrow,
    "pin_memory": functools.partial(_op, "_pin_memory"),
    "pow": functools.partial(_by_operand, "pow", 1, "Tensor_Tensor", "Tensor_Scalar"),
    "reshape": _reshape,
    "sort": _sort,
    "sparse.mm": _sparse_mm,
    "squeeze": _squeeze,
    "sum": functools.partial(_reduction, "sum", "dim_IntList"),
    "T": lambda x: x.permute(*reversed(range(x.ndim))),
    "to": _to,
    "type_as": lambda x, other: _to(x, other),
    "view_as": lambda x, other: x.view(other.shape),
}
