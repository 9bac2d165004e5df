"""Weight and spectral normalization, and orthogonality, as parametrizations."""

import functools
from typing import Any, TypeVar

from ... import _C, linalg
from ..._C import Var
from ..modules.module import Module
from ._norms import PowerIteration, norm_except, with_norm
from .parametrize import register_parametrization

__all__ = ["orthogonal", "spectral_norm", "weight_norm"]

_Module = TypeVar("_Module", bound=Module)
_FIRST_STEPS = 15


class _WeightNorm(Module):
    def __init__(self, dim: int | None) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, magnitude: Var, direction: Var) -> Var:
        return with_norm(magnitude, direction, self.dim)

    def right_inverse(self, weight: Var) -> tuple[Var, Var]:
        return norm_except(weight, self.dim), weight


class _SpectralNorm(Module):
    def __init__(self, weight: Var, iteration: PowerIteration) -> None:
        super().__init__()
        self.iteration = iteration
        if weight.ndim > 1:
            for name, vector in zip(("_u", "_v"), iteration.start(weight), strict=True):
                self.register_buffer(name, vector)
            iteration.refine(iteration.matrix(weight), self._u, self._v, _FIRST_STEPS)

    def forward(self, weight: Var) -> Var:
        if weight.ndim == 1:
            return weight / linalg.vector_norm(weight).clamp(min=self.iteration.eps)
        if self.training:
            self.iteration.refine(self.iteration.matrix(weight), self._u, self._v, self.iteration.steps)
        return self.iteration.normalized(weight, self._u, self._v)

    def right_inverse(self, weight: Var) -> Var:
        return weight


def _identity_like(x: Var) -> Var:
    return _C.eye(*x.shape[-2:], dtype=x.dtype, device=x.device)


def _orthonormalized(x: Var) -> Var:
    """Gram and Schmidt's columns, so that orthonormal ones stay as they are."""
    q, r = linalg.qr(x)
    signs = r.diagonal(0, -2, -1).sgn()
    return q * (signs + (signs == 0)).unsqueeze(-2)


class _Orthogonal(Module):
    """Maps the lower triangle of a tall matrix to orthonormal columns, which `base` then turns."""

    def __init__(self, weight: Var, orthogonal_map: str, use_trivialization: bool) -> None:
        super().__init__()
        self.shape, self.orthogonal_map = weight.shape, orthogonal_map
        if use_trivialization:
            self.register_buffer("base", None)

    def forward(self, x: Var) -> Var:
        is_wide = x.shape[-2] < x.shape[-1]
        x = x.mT if is_wide else x
        rows, columns = x.shape[-2:]
        if self.orthogonal_map == "householder":
            vectors = x.tril(-1)
            q = linalg.householder_product(vectors, 2 / (1 + vectors.square().sum(-2)))
            q = q * x.diagonal(0, -2, -1).int().unsqueeze(-2)  # the diagonal holds signs, and is not trained
        else:
            lower = _C._nn_pad(x.tril(), (0, rows - columns))
            skew = lower - lower.mH
            if self.orthogonal_map == "matrix_exp":
                q = linalg.matrix_exp(skew)[..., :columns]
            else:
                identity = _identity_like(skew)
                q = linalg.solve(identity - skew / 2, (identity + skew / 2)[..., :columns])
        q = self.base @ q if hasattr(self, "base") else q
        return q.mT if is_wide else q

    def right_inverse(self, weight: Var) -> Var:
        if weight.shape != self.shape:
            raise ValueError(f"orthogonal: needs shape {tuple(self.shape)}, not {tuple(weight.shape)}")
        is_wide = weight.shape[-2] < weight.shape[-1]
        q = weight.mT if is_wide else weight
        if hasattr(self, "base"):
            others = _C.randn(*q.shape[:-1], q.shape[-2] - q.shape[-1], dtype=q.dtype, device=q.device)
            self.base = _orthonormalized(_C.cat([q, others], -1))
            return (
                (-_identity_like(weight)).expand(weight.shape).contiguous()
            )  # every map takes it to the identity
        if self.orthogonal_map != "householder":
            raise NotImplementedError(
                f"orthogonal: cannot assign through {self.orthogonal_map} without trivialization"
            )
        packed, scales = _C.geqrf(q)
        # Where the scale is 0, `forward` reflects all the same, and the sign makes up for it.
        signs = packed.diagonal(0, -2, -1)
        signs.copy_(_C.where((signs < 0) != (scales == 0), -1, 1))
        return packed.mT.contiguous() if is_wide else packed


def _rename_older_keys(name: str, module: Module, state: dict[str, Any], prefix: str, *rest: Any) -> None:
    for position, suffix in enumerate(("_g", "_v")):
        if prefix + name + suffix in state:
            state[f"{prefix}parametrizations.{name}.original{position}"] = state.pop(prefix + name + suffix)


def orthogonal(
    module: _Module,
    name: str = "weight",
    orthogonal_map: str | None = None,
    *,
    use_trivialization: bool = True,
) -> _Module:
    """Keeps the columns of a tall or square parameter orthonormal, or the rows of a wide one.

    The map is "matrix_exp", the default for square and complex matrices, "cayley" or "householder".
    `use_trivialization` keeps a square matrix that the map's result is multiplied by, which helps training.
    """
    weight = getattr(module, name, None)
    if not isinstance(weight, Var) or weight.ndim < 2:
        raise ValueError(
            f"orthogonal: {type(module).__name__} has no matrix or batch of them called {name!r}"
        )
    if orthogonal_map is None:
        orthogonal_map = (
            "matrix_exp" if weight.shape[-2] == weight.shape[-1] or weight.is_complex() else "householder"
        )
    maps = ("matrix_exp", "cayley") if weight.is_complex() else ("matrix_exp", "cayley", "householder")
    if orthogonal_map not in maps:
        raise ValueError(f"orthogonal: the map for {weight.dtype} is one of {maps}, not {orthogonal_map!r}")
    return register_parametrization(
        module, name, _Orthogonal(weight, orthogonal_map, use_trivialization), unsafe=True
    )


def weight_norm(module: _Module, name: str = "weight", dim: int | None = 0) -> _Module:
    """Computes a parameter as g v / |v| for each slice along `dim`. States of `nn.utils.weight_norm` load too."""
    register_parametrization(module, name, _WeightNorm(dim), unsafe=True)
    module.register_load_state_dict_pre_hook(functools.partial(_rename_older_keys, name))
    return module


def spectral_norm(
    module: _Module,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> _Module:
    """Divides a parameter by its largest singular value. Each read in training refines the estimate."""
    weight = getattr(module, name, None)
    if not isinstance(weight, Var):
        raise ValueError(f"spectral_norm: {type(module).__name__} has no parameter or buffer {name!r}")
    iteration = PowerIteration(module, n_power_iterations, eps, dim)
    return register_parametrization(module, name, _SpectralNorm(weight, iteration))
