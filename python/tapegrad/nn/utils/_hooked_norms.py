"""Weight and spectral normalization in their older form: a hook computes the weight before each call."""

from typing import Any, TypeVar

from ..._C import Var
from ..modules.module import Module
from ..parameter import Parameter
from ._norms import PowerIteration, norm_except, with_norm

_Module = TypeVar("_Module", bound=Module)


class _Recompute:
    suffixes: tuple[str, ...]

    def __init__(self, name: str) -> None:
        self.name = name

    def sources(self, module: Module) -> list[Var]:
        return [getattr(module, self.name + suffix) for suffix in self.suffixes]

    def weight(self, module: Module) -> Var:
        raise NotImplementedError

    def __call__(self, module: Module, args: Any) -> None:
        setattr(module, self.name, self.weight(module))


class _WeightNorm(_Recompute):
    suffixes = ("_g", "_v")

    def __init__(self, name: str, dim: int | None) -> None:
        super().__init__(name)
        self.dim = dim

    def weight(self, module: Module) -> Var:
        magnitude, direction = self.sources(module)
        return with_norm(magnitude, direction, self.dim)


class _SpectralNorm(_Recompute):
    suffixes = ("_orig", "_u", "_v")

    def __init__(self, name: str, iteration: PowerIteration) -> None:
        super().__init__(name)
        self.iteration = iteration

    def weight(self, module: Module) -> Var:
        return self.iteration.normalized(*self.sources(module))

    def __call__(self, module: Module, args: Any) -> None:
        if module.training:
            weight, left, right = self.sources(module)
            self.iteration.refine(self.iteration.matrix(weight).H, right, left, self.iteration.steps)
        super().__call__(module, args)


def _parameter(op: str, module: Module, name: str) -> Parameter:
    weight = module._parameters.get(name)
    if weight is None:
        raise RuntimeError(
            f"{op}: {type(module).__name__} has no parameter {name!r}; is it computed from others already?"
        )
    return weight


def _remove(op: str, kind: type[_Recompute], module: _Module, name: str) -> _Module:
    for key, hook in module._forward_pre_hooks.items():
        if isinstance(hook.function, kind) and hook.function.name == name:
            weight = hook.function.weight(module)
            del module._forward_pre_hooks[key]
            is_trained = hook.function.sources(module)[0].requires_grad
            for suffix in kind.suffixes:
                delattr(module, name + suffix)
            setattr(module, name, Parameter(weight, is_trained))
            return module
    raise ValueError(f"{op}: {name!r} of {type(module).__name__} is not normalized this way")


def weight_norm(module: _Module, name: str = "weight", dim: int | None = 0) -> _Module:
    """Replaces a parameter w by `<name>_g` and `<name>_v`, with w = g v / |v| for each slice along `dim`."""
    weight = _parameter("weight_norm", module, name)
    magnitude = norm_except(weight.detach(), dim)
    delattr(module, name)
    module.register_parameter(f"{name}_g", Parameter(magnitude, weight.requires_grad))
    module.register_parameter(f"{name}_v", Parameter(weight, weight.requires_grad))
    hook = _WeightNorm(name, dim)
    hook(module, ())
    module.register_forward_pre_hook(hook)
    return module


def remove_weight_norm(module: _Module, name: str = "weight") -> _Module:
    """Makes the computed weight a parameter again."""
    return _remove("remove_weight_norm", _WeightNorm, module, name)


def spectral_norm(
    module: _Module,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> _Module:
    """Divides a parameter, kept as `<name>_orig`, by its largest singular value. Calls in training refine the estimate."""
    weight = _parameter("spectral_norm", module, name)
    iteration = PowerIteration(module, n_power_iterations, eps, dim)
    left, right = iteration.start(weight)
    delattr(module, name)
    module.register_parameter(f"{name}_orig", weight)
    setattr(module, name, weight.detach())  # on the same memory, so that initialising it still works
    module.register_buffer(f"{name}_u", left)
    module.register_buffer(f"{name}_v", right)
    module.register_forward_pre_hook(_SpectralNorm(name, iteration))
    return module


def remove_spectral_norm(module: _Module, name: str = "weight") -> _Module:
    """Makes the computed weight a parameter again."""
    return _remove("remove_spectral_norm", _SpectralNorm, module, name)
