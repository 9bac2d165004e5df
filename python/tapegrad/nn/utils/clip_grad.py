"""Gradient clipping."""

from collections.abc import Iterable

from ... import _C, _recording, linalg
from ..._C import NoGrad, Var

__all__ = ["clip_grad_norm_", "clip_grad_value_", "clip_grads_with_norm_", "get_total_norm"]


def _gradients(parameters: Var | Iterable[Var]) -> list[Var]:
    """Each gradient once, even if its parameter is listed twice."""
    distinct = {p.id: p.grad for p in ([parameters] if isinstance(parameters, Var) else parameters)}
    return [gradient for gradient in distinct.values() if gradient is not None]


def _share_a_device(tensors: list[Var]) -> bool:
    return len({tensor.device for tensor in tensors}) == 1


def _total_norm(op: str, tensors: list[Var], order: float, error_if_nonfinite: bool) -> Var:
    if not tensors:
        return _C.zeros(())
    with NoGrad():
        norms = [linalg.vector_norm(x, order) for x in tensors]
        if not _share_a_device(norms):
            norms = [norm.to(norms[0].device) for norm in norms]
        total = linalg.vector_norm(_C.stack(norms), order)
        if error_if_nonfinite and _recording.thread.recorder is not None:
            _C._require(total.isfinite(), f"{op}: the gradients' norm is not finite")
        elif error_if_nonfinite and not total.isfinite():
            raise RuntimeError(f"{op}: the gradients' norm is {total.item()}")
    return total


def _scale_down(gradients: list[Var], max_norm: float, total_norm: Var) -> None:
    with NoGrad():
        factor = (max_norm / (total_norm + 1e-6)).clamp(max=1.0)
        is_beside = _share_a_device([factor, *gradients])
        for gradient in gradients:
            gradient.mul_(factor if is_beside else factor.to(gradient.device))


def get_total_norm(
    tensors: Var | Iterable[Var],
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Var:
    """The norm of all the tensors' elements as one vector, outside the graph. `foreach` does not change it."""
    listed = [tensors] if isinstance(tensors, Var) else list(tensors)
    return _total_norm("get_total_norm", listed, float(norm_type), error_if_nonfinite)


def clip_grads_with_norm_(
    parameters: Var | Iterable[Var], max_norm: float, total_norm: Var, foreach: bool | None = None
) -> None:
    """`clip_grad_norm_`, given the norm from `get_total_norm`. `foreach` does not change the result."""
    _scale_down(_gradients(parameters), max_norm, total_norm)


def clip_grad_norm_(
    parameters: Var | Iterable[Var],
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Var:
    """Scales the gradients so that their joint norm is at most `max_norm`, and returns the norm from before.

    `foreach` does not change the result.

        each gradient *= min(1, max_norm / (norm + 1e-6))

    The direction stays. Call it between `backward` and the optimizer's `step`.

    >>> w = nn.Parameter(tapegrad.zeros(2))
    >>> w.grad = tapegrad.tensor([30.0, 40.0])
    >>> nn.utils.clip_grad_norm_([w], max_norm=1.0), w.grad
    (tensor(50.), tensor([0.6000, 0.8000]))
    """
    gradients = _gradients(parameters)
    total = _total_norm("clip_grad_norm_", gradients, float(norm_type), error_if_nonfinite)
    _scale_down(gradients, max_norm, total)
    return total


def clip_grad_value_(parameters: Var | Iterable[Var], clip_value: float, foreach: bool | None = None) -> None:
    """Limits each element of the gradients to [-clip_value, clip_value]. `foreach` does not change the result."""
    with NoGrad():
        for gradient in _gradients(parameters):
            gradient.clamp_(-clip_value, clip_value)
