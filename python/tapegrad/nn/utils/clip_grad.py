"""Gradient clipping."""

from collections.abc import Iterable

from ... import _C, _recording, linalg
from ..._C import NoGrad, Var


def _gradients(parameters: Var | Iterable[Var]) -> list[Var]:
    """Each gradient once, even if its parameter is listed twice."""
    distinct = {p.id: p.grad for p in ([parameters] if isinstance(parameters, Var) else parameters)}
    return [gradient for gradient in distinct.values() if gradient is not None]


def clip_grad_norm_(
    parameters: Var | Iterable[Var],
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Var:
    """Scales the gradients so that their joint norm is at most `max_norm`, and returns the norm from before.

    `foreach` does not change the result.
    """
    gradients, order = _gradients(parameters), float(norm_type)
    if not gradients:
        return _C.zeros(())
    with NoGrad():
        total = linalg.vector_norm(_C.stack([linalg.vector_norm(g, order) for g in gradients]), order)
        if error_if_nonfinite and _recording.thread.recorder is not None:
            _C._require(total.isfinite(), "clip_grad_norm_: the gradients' norm is not finite")
        elif error_if_nonfinite and not total.isfinite():
            raise RuntimeError(f"clip_grad_norm_: the gradients' norm is {total.item()}")
        factor = (max_norm / (total + 1e-6)).clamp(max=1.0)
        for gradient in gradients:
            gradient.mul_(factor)
    return total


def clip_grad_value_(parameters: Var | Iterable[Var], clip_value: float, foreach: bool | None = None) -> None:
    """Limits each element of the gradients to [-clip_value, clip_value]. `foreach` does not change the result."""
    with NoGrad():
        for gradient in _gradients(parameters):
            gradient.clamp_(-clip_value, clip_value)
