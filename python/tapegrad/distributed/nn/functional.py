"""Collectives that return their results, and have derivatives of every order in reverse mode.

The gradients are those of the sum of all ranks' losses. Backward exchanges them, so every rank must run it.
"""

from collections.abc import Callable
from typing import Any

from ... import _C
from ..._C import Var
from ...autograd import Function
from .. import _collectives
from .._collectives import ReduceOp
from .._groups import ProcessGroup, chosen

__all__ = ["all_gather", "all_reduce", "broadcast"]


class _Exchange(Function):
    """A linear map across the ranks, which fills a tensor, and its adjoint, which is written in this module's functions."""

    @staticmethod
    def forward(ctx: Any, x: Var, exchange: Callable[[Var], Var], adjoint: Callable[[Var], Var]) -> Var:
        ctx.adjoint = adjoint
        return exchange(x.detach().clone())

    @staticmethod
    def backward(ctx: Any, seed: Var) -> Any:
        return ctx.adjoint(seed), None, None


def all_reduce(tensor: Var, op: ReduceOp = ReduceOp.SUM, group: ProcessGroup | None = None) -> Var:
    """The combination of all ranks' tensors. Only SUM and AVG have a derivative."""

    def exchange(x: Var) -> Var:
        _collectives.all_reduce(x, op, group)
        return x

    def adjoint(seed: Var) -> Var:
        if op not in (ReduceOp.SUM, ReduceOp.AVG):
            raise RuntimeError(
                f"backward: all_reduce has a derivative for SUM and AVG, but not for {op.name}"
            )
        return all_reduce(seed, op, group)

    result: Var = _Exchange.apply(tensor, exchange, adjoint)
    return result


def all_gather(tensor: Var, group: ProcessGroup | None = None) -> tuple[Var, ...]:
    """Every rank's tensor. All have one shape."""
    team = chosen("all_gather", group)

    def exchange(x: Var) -> Var:
        rows = x.new_empty((team.size(), *x.shape))
        _collectives.all_gather_into_tensor(rows, x, team)
        return rows

    return tuple(
        _Exchange.apply(tensor, exchange, lambda seed: all_reduce(seed, group=team)[team.rank()]).unbind(0)
    )


def broadcast(tensor: Var, src: int, group: ProcessGroup | None = None) -> Var:
    """The tensor of rank `src`."""
    team = chosen("broadcast", group)

    def exchange(x: Var) -> Var:
        _collectives.broadcast(x, src, team)
        return x

    def adjoint(seed: Var) -> Var:
        is_source = _C.tensor(team.rank() == team._place_of("broadcast", src), device=seed.device)
        return _C.where(is_source, all_reduce(seed, group=team), 0)

    result: Var = _Exchange.apply(tensor, exchange, adjoint)
    return result
