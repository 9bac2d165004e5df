"""The checks of `opcheck`. Each calls the op on copies of the arguments, and raises if a rule is missing or untrue."""

from collections.abc import Callable
from typing import Any

from .. import _C, _tree
from .._C import Var
from ..autograd import grad
from ._operator import IMPLICIT, Arguments, Keywords, Operator, device_key, is_differentiated, tensors_in

_Call = tuple[Arguments, Keywords]
_Compare = Callable[[Any, Any], None]


def _copied(call: _Call, device: str | None = None) -> _Call:
    def copy(value: Any) -> Any:
        if not isinstance(value, Var):
            return value
        return value.detach().to(device or value.device, copy=True).requires_grad_(value.requires_grad)

    copies: _Call = _tree.mapped(copy, call)
    return copies


def _same(a: Var, b: Var) -> bool:
    return a.shape == b.shape and bool(((a == b) | (a.isnan() & b.isnan())).all())


def _schema(op: Operator, call: _Call, compare: _Compare) -> None:
    assert op._schema is not None
    args, kwargs = _copied(call)
    with _C.NoGrad():
        # The kernel itself, since the rule for the derivative would hide that a result is a view.
        results = tensors_in(op._run(_key(op, call), args, kwargs))
    memories = {_C._storage_id(y) for y in results if y.numel()}
    arguments = zip(
        op._schema.parameters, (*call[0], *call[1].values()), (*args, *kwargs.values()), strict=True
    )
    for parameter, before, after in arguments:
        if not parameter.is_written and not all(map(_same, tensors_in(before), tensors_in(after))):
            raise RuntimeError(f"it wrote to {parameter.name!r}, which its schema does not allow")
        may_share = "Tensor(" in parameter.type and "Tensor(" in op._schema.results  # as in Tensor(a)
        if not may_share and memories & {_C._storage_id(x) for x in tensors_in(after)}:
            raise RuntimeError(f"a result shares the memory of {parameter.name!r}; return a clone()")


def _key(op: Operator, call: _Call) -> str:
    return device_key(op._device_of(tensors_in(call), (*call[0], *call[1].values())))


def _autograd_registration(op: Operator, call: _Call, compare: _Compare) -> None:
    key = _key(op, call)
    has_rule = (
        op._rules.keys() & {"backward", "Autograd", f"Autograd{key}"} or op._kernel_key(key) == IMPLICIT
    )
    if has_rule or not is_differentiated(tensors_in(call)):
        return
    args, kwargs = _copied(call)
    if any(y.requires_grad for y in tensors_in(op(*args, **kwargs))):
        raise RuntimeError(
            "an argument requires a gradient, but it has no rule; add one with register_autograd"
        )


def _results(op: Operator, call: _Call, device: str | None, with_gradients: bool) -> list[Var]:
    args, kwargs = _copied(call, device)
    results = tensors_in(op(*args, **kwargs))
    tracked = [y for y in results if y.requires_grad and with_gradients]
    leaves = [x for x in tensors_in((args, kwargs)) if x.requires_grad]
    if tracked and leaves:
        results += tensors_in(grad(tracked, leaves, [_C.ones_like(y) for y in tracked], allow_unused=True))
    return results


def _check_outlines(real: list[Var], fake: list[Var]) -> None:
    found, claimed = ([(x.dtype, tuple(x.shape)) for x in some] for some in (real, fake))
    if found != claimed:
        raise RuntimeError(f"it gives {found}, but on meta tensors {claimed}")


def _faketensor(op: Operator, call: _Call, compare: _Compare) -> None:
    _check_outlines(_results(op, call, None, False), _results(op, call, "meta", False))


def _whole_step(op: Operator, call: _Call, compare: _Compare) -> None:
    first = _results(op, call, None, True)
    _check_outlines(first, _results(op, call, "meta", True))
    compare(_results(op, call, None, True), first)


CHECKS: dict[str, Callable[[Operator, _Call, _Compare], None]] = {
    "test_schema": _schema,
    "test_autograd_registration": _autograd_registration,
    "test_faketensor": _faketensor,
    "test_aot_dispatch_static": _whole_step,
    "test_aot_dispatch_dynamic": _whole_step,
}
