"""The arithmetic of weight and spectral normalization, which have two interfaces each."""

from ... import _C, linalg
from ..._C import NoGrad, Var
from ..modules.module import Module


def norm_except(weight: Var, dim: int | None, order: float = 2) -> Var:
    """The norm of each slice along `dim`, shaped to broadcast. For None, and as in PyTorch for -1, that of the whole."""
    if dim is None or dim == -1:
        return linalg.vector_norm(weight, order)
    if not -weight.ndim <= dim < weight.ndim:
        raise IndexError(f"weight_norm: a weight of shape {tuple(weight.shape)} has no dimension {dim}")
    others = [other for other in range(weight.ndim) if other != dim % weight.ndim]
    return linalg.vector_norm(weight, order, dim=others, keepdim=True) if others else weight.abs()


def with_norm(magnitude: Var, direction: Var, dim: int | None) -> Var:
    return direction * (magnitude / norm_except(direction, dim))


def _unit(vector: Var, eps: float) -> Var:
    return vector / linalg.vector_norm(vector).clamp(min=eps)


class PowerIteration:
    """Estimates the largest singular value of a weight, as a matrix whose rows run along `dim`."""

    def __init__(self, module: Module, steps: int, eps: float, dim: int | None) -> None:
        if steps <= 0:
            raise ValueError(f"spectral_norm: n_power_iterations must be positive, not {steps}")
        # A transposed convolution's outputs run along the second dimension.
        self.dim = int(getattr(module, "transposed", False)) if dim is None else dim
        self.steps, self.eps = steps, eps

    def matrix(self, weight: Var) -> Var:
        return weight.movedim(self.dim, 0).reshape(weight.shape[self.dim], -1)

    def start(self, weight: Var) -> list[Var]:
        """Random left and right vectors."""
        return [
            _unit(_C.randn(size, dtype=weight.dtype, device=weight.device), self.eps)
            for size in self.matrix(weight).shape
        ]

    def refine(self, matrix: Var, first: Var, second: Var, steps: int) -> None:
        """In place: `first` becomes the direction of matrix @ second, and `second` that of matrix.H @ first."""
        with NoGrad():
            matrix = matrix.detach()
            for _ in range(steps):
                first.copy_(_unit(matrix @ second, self.eps))
                second.copy_(_unit(matrix.H @ first, self.eps))

    def normalized(self, weight: Var, left: Var, right: Var) -> Var:
        # The copies let a later call refine the vectors before this one's backward pass.
        return weight / (left.conj().clone() @ (self.matrix(weight) @ right.clone()))
