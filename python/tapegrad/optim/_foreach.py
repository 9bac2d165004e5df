"""`_foreach_add` and its like, with which hand-written optimizers apply one op to a list of tensors."""

from collections.abc import Callable, Sequence
from typing import Any

from .. import _C, linalg
from .._C import Var

_Function = Callable[..., Any]
_METHODS = """
    abs acos add asin atan ceil clamp_max clamp_min cos cosh div erf erfc exp expm1 floor frac lerp lgamma log
    log10 log1p log2 mul neg pow reciprocal round rsqrt sigmoid sign sin sinh sqrt sub tan tanh trunc
"""
# What PyTorch calls the second and third operands, in their order. The methods have other names for them.
_OPERANDS = ("other", "scalar", "scalars", "exponent", "src", "tensors1", "weight", "weights")


def _over_lists(name: str, function: _Function) -> _Function:
    def each(*args: Any, **kwargs: Any) -> Any:
        args += tuple(kwargs.pop(key) for key in _OPERANDS if key in kwargs)
        lengths = {len(arg) for arg in (*args, *kwargs.values()) if isinstance(arg, list | tuple)}
        if len(lengths) != 1:
            raise RuntimeError(f"{name}: needs lists of one length, not of lengths {sorted(lengths)}")

        def item(arg: Any, i: int) -> Any:
            return arg[i] if isinstance(arg, list | tuple) else arg

        results = tuple(
            function(*[item(arg, i) for arg in args], **{key: item(arg, i) for key, arg in kwargs.items()})
            for i in range(lengths.pop())
        )
        return args[0] if name.endswith("_") else results

    each.__name__ = each.__qualname__ = name
    each.__doc__ = "The op on each item of the lists. An argument that is not a list serves every item."
    return each


def _scaled(name: str, method: _Function) -> _Function:
    """For addcmul and addcdiv, whose factor comes fourth, and may be a vector with one for each item."""
    over_lists = _over_lists(name, lambda x, a, b, value: method(x, a, b, value=value))

    def each(
        tensors: Sequence[Var], tensor1: Any, tensor2: Any, value: Any = 1, *, scalars: Any = None
    ) -> Any:
        factor = value if scalars is None else scalars
        return over_lists(
            tensors, tensor1, tensor2, factor.unbind() if isinstance(factor, Var) and factor.ndim else factor
        )

    return each


def _norm(x: Var, ord: float = 2, dtype: Any = None) -> Var:
    return linalg.vector_norm(x, ord, dtype=dtype)


_ON_ONE: dict[str, _Function] = {
    **{name + end: getattr(Var, name + end) for name in _METHODS.split() for end in ("", "_")},
    "clone": Var.clone,
    "copy_": Var.copy_,
    "max": Var.max,
    "maximum": Var.clamp_min,
    "maximum_": Var.clamp_min_,
    "minimum": Var.clamp_max,
    "minimum_": Var.clamp_max_,
    "norm": _norm,
    "pow": _C.pow,
    "zero_": Var.zero_,
}
FUNCTIONS = {
    f"_foreach_{name}": _over_lists(f"_foreach_{name}", function) for name, function in _ON_ONE.items()
}
FUNCTIONS |= {
    f"_foreach_{name}": _scaled(f"_foreach_{name}", getattr(Var, name))
    for name in ("addcdiv", "addcdiv_", "addcmul", "addcmul_")
}
