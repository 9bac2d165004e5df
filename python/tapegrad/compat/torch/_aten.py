"""`ops.aten`: the functions and methods of tensors, under the names of PyTorch's built-in ops."""

import importlib
from collections.abc import Callable
from typing import Any

import tapegrad as tg
from tapegrad import sparse

# The overloads of one op differ in the types of their arguments, which our functions tell apart by themselves.
_OVERLOADS = (
    "default Scalar Scalar_Tensor ScalarOther ScalarSelf Tensor Tensor_Scalar Tensor_Tensor Tensor_mode device dim "
    "dim_IntList dims dtype int low other out self self_Tensor self_int src stable start start_step two value"
)
# The functions of these names take other arguments than the ops do.
_DIFFERENT = ("istft", "norm", "stft", "tensordot", "unique_consecutive")


def _slice(
    x: tg.Var, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> tg.Var:
    return x[(slice(None),) * range(x.ndim)[dim] + (slice(start, end, step),)]


def _to_copy(x: tg.Var, *, layout: object = None, pin_memory: object = None, **options: Any) -> tg.Var:
    return x.to(**{name: value for name, value in options.items() if value is not None}, copy=True)


def _sparse_mm_reduce(a: tg.Var, b: tg.Var, reduce: str) -> tuple[tg.Var, None]:
    """The second result is what PyTorch keeps for its backward pass."""
    return sparse.mm(a, b, reduce), None


_ONLY_OPS: dict[str, Callable[..., Any]] = {
    "_local_scalar_dense": tg.Var.item,
    "_pin_memory": tg.Var.pin_memory,
    "_softmax": lambda x, dim, half_to_float: x.softmax(dim, dtype=tg.float32 if half_to_float else None),
    "_sparse_addmm": tg.addmm,
    "_sparse_mm_reduce_impl": _sparse_mm_reduce,
    "_to_copy": _to_copy,
    "_unsafe_view": tg.Var.view,
    "alias": lambda x: x.view(x.shape),
    "index": lambda x, indices: x[tuple(slice(None) if index is None else index for index in indices)],
    "linear": tg.nn.functional.linear,
    "scaled_dot_product_attention": tg.nn.functional.scaled_dot_product_attention,
    "silu": tg.nn.functional.silu,
    "gelu": tg.nn.functional.gelu,
    "slice": _slice,
    "split_with_sizes": tg.Var.split,
    "sym_size": tg.Var.size,
}


class _Op:
    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self.__name__, self._function = name, function

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def overloads(self) -> list[str]:
        return _OVERLOADS.split()

    def __repr__(self) -> str:
        return f"aten.{self.__name__}"

    def __getattr__(self, overload: str) -> "_Op":
        if overload not in _OVERLOADS.split():
            raise AttributeError(
                f"tapegrad has no overload {overload!r} of torch.ops.aten's ops", name=overload
            )
        return vars(self).setdefault(overload, _Op(f"{self.__name__}.{overload}", self._function))  # type: ignore[no-any-return]


class _Aten:
    def __getattr__(self, name: str) -> _Op:
        function = _ONLY_OPS.get(name)
        if function is None and not name.startswith("__") and name not in _DIFFERENT:
            function = getattr(importlib.import_module("torch"), name, None) or getattr(tg.Var, name, None)
        if not callable(function):
            raise AttributeError(f"tapegrad has no torch.ops.aten.{name}", name=name)
        return vars(self).setdefault(name, _Op(name, function))  # type: ignore[no-any-return]


aten = _Aten()
