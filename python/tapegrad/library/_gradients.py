"""Puts a call of a user's op into the graph, as a `Function` whose arguments and results are flat."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from .. import _tree
from .._C import Var
from ..autograd import Function
from ._operator import Arguments, Keywords, Operator, is_differentiated


class BackwardRule(NamedTuple):
    backward: Callable[..., Any]
    setup_context: Callable[..., Any] | None


class _Call:
    """What is no tensor in one call. `arguments` and `results` are outlines, so the graph holds no values here."""

    def __init__(self, op: Operator, key: str, args: Arguments, kwargs: Keywords) -> None:
        self.op, self.key, self.kwargs = op, key, kwargs
        self.rule: BackwardRule | None = op._rules.get("backward")
        self.arguments = _tree.outline(args)
        self.results: Any = None

    def needs(self, flags: tuple[bool, ...], args: Arguments) -> tuple[Any, ...]:
        """One flag for each argument, or a list of them for a list of tensors."""
        assert self.op._schema is not None
        pairs = zip(self.op._schema.positional, _tree.filled(args, flags[1:]), strict=True)
        return tuple(flag if parameter.type.startswith("Tensor") else False for parameter, flag in pairs)


def _refuse(name: str, *_: Any) -> NoReturn:
    raise RuntimeError(f"backward: {name} has no derivative; give it one with register_autograd")


def _forward(ctx: Any, call: _Call, *leaves: Any) -> tuple[Any, ...]:
    args = _tree.filled(call.arguments, leaves)
    output = call.op._run(call.key, args, call.kwargs)
    ctx._call, call.results = call, _tree.outline(output)
    if call.rule is not None and call.rule.setup_context is not None:
        ctx.needs_input_grad = call.needs(ctx.needs_input_grad, args)
        by_name = {"keyword_only_inputs": call.kwargs} if call.kwargs else {}
        call.rule.setup_context(ctx=ctx, inputs=args, output=output, **by_name)
    return tuple(_tree.leaves(output))


def _backward(ctx: Any, *seeds: Any) -> tuple[Any, ...]:
    call: _Call = ctx._call
    name, count = call.op.name(), len(call.arguments)
    if call.rule is None:
        _refuse(name)
    ctx.needs_input_grad = call.needs(ctx.needs_input_grad, call.arguments)
    given = _tree.filled(call.results, seeds)
    gradients = call.rule.backward(ctx, *(given if isinstance(given, tuple) else (given,)))
    gradients = gradients if isinstance(gradients, tuple) else (gradients,)
    if any(extra is not None for extra in gradients[count:]):
        raise RuntimeError(f"{name}: backward returned {len(gradients)} gradients for {count} arguments")
    # PyTorch drops trailing arguments that have their defaults, so a rule may leave those out.
    assert call.op._schema is not None
    if any(each.type.startswith("Tensor") for each in call.op._schema.positional[len(gradients) :]):
        raise RuntimeError(f"{name}: backward returned {len(gradients)} gradients for {count} arguments")
    padded = (*gradients, *[None] * count)[:count]
    return None, *_tree.aligned(name, "what backward returns", padded, call.arguments, spreads=True)


@functools.cache
def _function(name: str) -> Any:
    return type(name, (Function,), {"forward": staticmethod(_forward), "backward": staticmethod(_backward)})


def recorded(op: Operator, key: str, args: Arguments, kwargs: Keywords) -> Any:
    """The op's results, whose derivative is its backward rule."""
    if any(isinstance(leaf, Var) and leaf.requires_grad for leaf in _tree.leaves(kwargs)):
        raise NotImplementedError(f"{op.name()}: a keyword-only tensor can have no gradient")
    call = _Call(op, key, args, kwargs)
    leaves = _function(op.name()).apply(call, *_tree.leaves(args))
    return _tree.filled(call.results, leaves)


class _Underived(Function):
    @staticmethod
    def forward(ctx: Any, name: str, result: Var, *sources: Var) -> Var:
        ctx.name = name
        return result

    @staticmethod
    def backward(ctx: Any, *_: Any) -> Any:
        _refuse(ctx.name)

    jvp = backward


def guarded(op: Operator, output: Any, sources: list[Var]) -> Any:
    """For a kernel that ran in the graph. A result that it cut loose would give a gradient of zero in silence."""

    def guard(leaf: Any) -> Any:
        is_inexact = isinstance(leaf, Var) and (leaf.is_floating_point() or leaf.is_complex())
        is_loose = is_inexact and not is_differentiated([leaf])
        return _Underived.apply(op.name(), leaf, *sources) if is_loose else leaf

    return _tree.mapped(guard, output)
