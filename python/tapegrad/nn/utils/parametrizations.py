"""Weight and spectral normalization as parametrizations."""

import functools
from typing import Any, TypeVar

from ... import linalg
from ..._C import Var
from ..modules.module import Module
from ._norms import PowerIteration, norm_except, with_norm
from .parametrize import register_parametrization

__all__ = ["spectral_norm", "weight_norm"]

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


def _rename_older_keys(name: str, module: Module, state: dict[str, Any], prefix: str, *rest: Any) -> None:
    for position, suffix in enumerate(("_g", "_v")):
        if prefix + name + suffix in state:
            state[f"{prefix}parametrizations.{name}.original{position}"] = state.pop(prefix + name + suffix)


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
