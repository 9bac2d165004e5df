"""Jacobians, Hessians and their products, for functions of a tensor or a tuple of tensors.

With `create_graph` the results can be differentiated. With `strict`, an output that does not depend on an input
is an error instead of zeros.
"""

from collections.abc import Callable
from typing import Any

from .. import _C
from .. import func as transforms
from .._C import Var
from ._reverse import grad

__all__ = ["hessian", "hvp", "jacobian", "jvp", "vhp", "vjp"]

_Tensors = tuple[Var, ...]


def _tensors(op: str, role: str, values: Any) -> _Tensors:
    tensors = values if isinstance(values, tuple) else (values,)
    if not all(isinstance(x, Var) for x in tensors):
        raise TypeError(f"{op}: {role} must be a tensor or a tuple of tensors")
    return tensors


def _like(original: Any, values: tuple[Any, ...]) -> Any:
    return values if isinstance(original, tuple) else values[0]


def _finished(original: Any, values: _Tensors, create_graph: bool) -> Any:
    return _like(original, values if create_graph else tuple(x.detach() for x in values))


def _watched(op: str, inputs: Any, create_graph: bool) -> _Tensors:
    """A separate tensor for each input, so that an input which appears twice gets two partial derivatives."""
    tensors = _tensors(op, "the inputs", inputs)
    return tuple(
        x.view_as(x) if create_graph and x.requires_grad else x.detach().requires_grad_() for x in tensors
    )


def _vectors(op: str, v: Any, like: _Tensors) -> _Tensors:
    if v is None and (len(like) != 1 or like[0].numel() != 1):
        raise RuntimeError(f"{op}: v can be left out only when it would have one element")
    vectors = (_C.ones_like(like[0]),) if v is None else _tensors(op, "v", v)
    if [x.shape for x in vectors] != [x.shape for x in like]:
        raise RuntimeError(
            f"{op}: v has shapes {[tuple(x.shape) for x in vectors]}, not {[tuple(x.shape) for x in like]}"
        )
    return vectors


def _pull_back(
    op: str, outputs: _Tensors, inputs: _Tensors, seeds: _Tensors, create_graph: bool, strict: bool
) -> _Tensors:
    pairs = [(y, seed) for y, seed in zip(outputs, seeds, strict=True) if y.requires_grad]
    gradients: tuple[Any, ...] = (None,) * len(inputs)
    if pairs:
        gradients = grad(
            [y for y, _ in pairs], inputs, [s for _, s in pairs], True, create_graph, allow_unused=True
        )
    if strict and (len(pairs) < len(outputs) or any(g is None for g in gradients)):
        raise RuntimeError(f"{op}: a result does not depend on an input; pass strict=False for zeros")
    return tuple(_C.zeros_like(x) if g is None else g for x, g in zip(inputs, gradients, strict=True))


def _value_and_gradient(
    op: str, func: Callable[..., Any], inputs: _Tensors, strict: bool
) -> tuple[Var, _Tensors]:
    value = func(*inputs)
    if not isinstance(value, Var) or value.numel() != 1:
        raise RuntimeError(f"{op}: the function must return a tensor of one element")
    return value, _pull_back(op, (value,), inputs, (_C.ones_like(value),), True, strict)


@_C.enable_grad()
def vjp(
    func: Callable[..., Any], inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """The function's output, and `v` times its Jacobian."""
    watched = _watched("vjp", inputs, create_graph)
    output = func(*watched)
    outputs = _tensors("vjp", "the output", output)
    products = _pull_back("vjp", outputs, watched, _vectors("vjp", v, outputs), create_graph, strict)
    return _finished(output, outputs, create_graph), _finished(inputs, products, create_graph)


def jvp(
    func: Callable[..., Any], inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """The function's output, and its Jacobian times `v`, in forward mode."""
    tensors = _tensors("jvp", "the inputs", inputs)
    with _C._GradMode(create_graph):
        output, product = transforms.jvp(func, tensors, _vectors("jvp", v, tensors), strict=strict)
    outputs, products = _tensors("jvp", "the output", output), _tensors("jvp", "the output", product)
    return _finished(output, outputs, create_graph), _finished(output, products, create_graph)


@_C.enable_grad()
def _hessian_product(
    op: str, func: Callable[..., Any], inputs: Any, v: Any, create_graph: bool, strict: bool
) -> tuple[Any, Any]:
    watched = _watched(op, inputs, create_graph)
    value, gradient = _value_and_gradient(op, func, watched, strict)
    products = _pull_back(op, gradient, watched, _vectors(op, v, watched), create_graph, strict)
    return _finished(value, (value,), create_graph), _finished(inputs, products, create_graph)


def vhp(
    func: Callable[..., Any], inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """A scalar function's value, and `v` times its Hessian."""
    return _hessian_product("vhp", func, inputs, v, create_graph, strict)


def hvp(
    func: Callable[..., Any], inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """A scalar function's value, and its Hessian times `v`. The Hessian is symmetric, so this is `vhp`."""
    return _hessian_product("hvp", func, inputs, v, create_graph, strict)


@_C.enable_grad()
def jacobian(
    func: Callable[..., Any],
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """The Jacobian, of shape (output..., input...); for tuples, one for each output and input.

    `vectorize` sends all its rows through one batched pass, which takes more memory. 'forward-mode' is always batched.
    """
    if strategy not in ("reverse-mode", "forward-mode") or (strict and strategy == "forward-mode"):
        raise ValueError(
            f"jacobian: the strategy is 'reverse-mode', or 'forward-mode' without strict, not {strategy!r}"
        )
    if strategy == "forward-mode":
        tensors = _tensors("jacobian", "the inputs", inputs)
        with _C._GradMode(create_graph):
            return transforms.jacfwd(func, _like(inputs, tuple(range(len(tensors)))))(*tensors)
    watched = _watched("jacobian", inputs, create_graph)
    output = func(*watched)

    def blocks(y: Var) -> Any:
        def rows(seed: Var) -> _Tensors:
            return _pull_back("jacobian", (y,), watched, (seed,), create_graph, strict)

        seeds = _C.eye(y.numel(), dtype=y.dtype, device=y.device).view(y.numel(), *y.shape)
        stacks = (
            transforms.vmap(rows)(seeds)
            if vectorize or not y.numel()
            else map(_C.stack, zip(*map(rows, seeds), strict=True))
        )
        return _finished(
            inputs,
            tuple(s.reshape(y.shape + x.shape) for s, x in zip(stacks, watched, strict=True)),
            create_graph,
        )

    return _like(output, tuple(map(blocks, _tensors("jacobian", "the output", output))))


def hessian(
    func: Callable[..., Any],
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    """A scalar function's Hessian, of shape (input..., input...); for a tuple, one for each pair of inputs."""

    def gradient(*tensors: Var) -> Any:
        if outer_jacobian_strategy == "forward-mode":
            return transforms.grad(
                lambda *xs: func(*xs).reshape(()), _like(inputs, tuple(range(len(tensors))))
            )(*tensors)
        return _like(inputs, _value_and_gradient("hessian", func, tensors, strict)[1])

    return jacobian(gradient, inputs, create_graph, strict, vectorize, outer_jacobian_strategy)
