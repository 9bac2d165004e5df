"""All of a model's parameters as one vector."""

from collections.abc import Iterable

from ... import _C
from ..._C import Var

__all__ = ["parameters_to_vector", "vector_to_parameters"]


def parameters_to_vector(parameters: Iterable[Var]) -> Var:
    """The tensors, flattened and joined. Gradients flow back through it."""
    return _C.cat([parameter.reshape(-1) for parameter in parameters])


def vector_to_parameters(vec: Var, parameters: Iterable[Var]) -> None:
    """Makes each parameter's data the next part of `vec`, whose memory it then shares."""
    if not isinstance(vec, Var):
        raise TypeError(f"vector_to_parameters: expected a tensor, not {type(vec).__name__}")
    targets = list(parameters)
    sizes = [target.numel() for target in targets]
    if vec.numel() != sum(sizes):
        raise RuntimeError(
            f"vector_to_parameters: the vector has {vec.numel()} elements, the parameters {sum(sizes)}"
        )
    for target, part in zip(targets, vec.detach().reshape(-1).split(sizes), strict=True):
        target.data = part.view(target.shape)
