"""Setting part of a parameter to zero, and keeping it so.

A pruned parameter moves to `<name>_orig`, and its mask to the buffer `<name>_mask`. A hook sets `<name>` to their
product before each call. An `amount` is a count, or as a float a fraction, of what is not pruned yet.
"""

import abc
import math
import numbers
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, TypeVar

from ... import _C, linalg
from ..._C import Var
from ..modules.module import Module
from ._hooked_norms import _parameter

__all__ = [
    "BasePruningMethod",
    "CustomFromMask",
    "Identity",
    "L1Unstructured",
    "LnStructured",
    "PruningContainer",
    "RandomStructured",
    "RandomUnstructured",
    "custom_from_mask",
    "global_unstructured",
    "identity",
    "is_pruned",
    "l1_unstructured",
    "ln_structured",
    "random_structured",
    "random_unstructured",
    "remove",
]

_Module = TypeVar("_Module", bound=Module)


class BasePruningMethod(abc.ABC):
    """A way to choose what to prune. A subclass gives `compute_mask` and `PRUNING_TYPE`.

    On a tensor that is pruned already, the type says what the method sees: "unstructured" the entries that are
    left, "structured" the slices along its `dim` that are left, and "global" everything.
    """

    PRUNING_TYPE: ClassVar[str]
    _tensor_name: str

    def __call__(self, module: Module, inputs: Any) -> None:
        setattr(module, self._tensor_name, self.apply_mask(module))

    @abc.abstractmethod
    def compute_mask(self, t: Var, default_mask: Var) -> Var:
        """The mask for the scores `t`. It keeps the zeros of `default_mask`."""

    def apply_mask(self, module: Module) -> Var:
        """The pruned tensor."""
        original: Var = getattr(module, f"{self._tensor_name}_orig")
        mask: Var = getattr(module, f"{self._tensor_name}_mask")
        return mask.to(original.dtype) * original

    @classmethod
    def apply(
        cls, module: Module, name: str, *args: Any, importance_scores: Var | None = None, **kwargs: Any
    ) -> "BasePruningMethod":
        """Prunes a parameter by `cls(*args, **kwargs)`, which ranks it or else `importance_scores`. Returns the hook."""
        method = cls(*args, **kwargs)
        method._tensor_name = name
        key, earlier = _hook_for(module, name)
        if earlier is not None:
            method = PruningContainer(
                *(earlier if isinstance(earlier, PruningContainer) else [earlier]), method
            )
        tensor, mask = _tensor_and_mask(module, name)
        mask = method.compute_mask(_scores(tensor, importance_scores), mask)
        if key is None:
            original = _parameter("prune", module, name)
            delattr(module, name)
            module.register_parameter(f"{name}_orig", original)
        else:
            del module._forward_pre_hooks[key]
        module.register_buffer(f"{name}_mask", mask)
        method(module, ())
        module.register_forward_pre_hook(method)
        return method

    def prune(self, t: Var, default_mask: Var | None = None, importance_scores: Var | None = None) -> Var:
        """A pruned copy of a tensor."""
        mask = _C.ones_like(t) if default_mask is None else default_mask
        return t * self.compute_mask(_scores(t, importance_scores), mask)

    def remove(self, module: Module) -> None:
        """Makes the pruned tensor the parameter, which stays the same object. It leaves the hook in place."""
        name = self._tensor_name
        parameter = getattr(module, f"{name}_orig")
        parameter.data = self.apply_mask(module).detach()
        for suffix in ("", "_orig", "_mask"):
            delattr(module, name + suffix)
        setattr(module, name, parameter)


def _hook_for(module: Module, name: str) -> tuple[int | None, BasePruningMethod | None]:
    for key, hook in module._forward_pre_hooks.items():
        if isinstance(hook.function, BasePruningMethod) and hook.function._tensor_name == name:
            return key, hook.function
    return None, None


def _tensor_and_mask(module: Module, name: str) -> tuple[Var, Var]:
    if (method := _hook_for(module, name)[1]) is not None:
        return method.apply_mask(module).detach(), getattr(module, f"{name}_mask")
    parameter = _parameter("prune", module, name)
    return parameter.detach(), _C.ones_like(parameter)


def _scores(tensor: Var, given: Var | None) -> Var:
    if given is not None and given.shape != tensor.shape:
        raise ValueError(
            f"prune: scores of shape {tuple(given.shape)} do not fit shape {tuple(tensor.shape)}"
        )
    return (tensor if given is None else given).detach()


def _checked(amount: float) -> float:
    if not isinstance(amount, numbers.Real):
        raise TypeError(f"prune: the amount is an int or a float, not {type(amount).__name__}")
    if not 0 <= float(amount) <= (math.inf if isinstance(amount, numbers.Integral) else 1):
        raise ValueError(f"prune: the amount is a count of 0 or more, or a fraction in [0, 1], not {amount}")
    return amount


def _without_lowest(scores: Var, amount: float, default_mask: Var) -> Var:
    """The mask with zeros at the lowest scores too. These broadcast against it."""
    count = int(amount) if isinstance(amount, numbers.Integral) else round(amount * scores.numel())
    if count > scores.numel():
        raise ValueError(f"prune: cannot prune {count} of {scores.numel()}")
    lowest = scores.flatten().topk(count, largest=False, sorted=False).indices
    kept = default_mask.new_ones(scores.numel()).index_fill(0, lowest, 0)
    return default_mask * kept.view(scores.shape)


def _slice_norms(t: Var, dim: int, order: float) -> Var:
    """The norm of each slice along `dim`, shaped to broadcast."""
    if t.ndim < 2:
        raise ValueError(f"prune: structured pruning needs 2 or more dimensions, not shape {tuple(t.shape)}")
    t.size(dim)  # checks it
    return linalg.vector_norm(t, order, [d for d in range(t.ndim) if d != dim % t.ndim], keepdim=True)


class PruningContainer(BasePruningMethod):
    """The methods that have pruned one tensor, in order. Its mask is that of the last, on what the others left."""

    def __init__(self, *args: BasePruningMethod) -> None:
        self._pruning_methods: tuple[BasePruningMethod, ...] = ()
        for method in args:
            self.add_pruning_method(method)

    def add_pruning_method(self, method: BasePruningMethod) -> None:
        """Adds a method for the same tensor."""
        if not isinstance(method, BasePruningMethod):
            raise TypeError(f"PruningContainer: {type(method).__name__} is no BasePruningMethod")
        if hasattr(method, "_tensor_name"):
            if getattr(self, "_tensor_name", method._tensor_name) != method._tensor_name:
                raise ValueError(
                    f"PruningContainer: prunes {self._tensor_name!r}, not {method._tensor_name!r}"
                )
            self._tensor_name = method._tensor_name
        self._pruning_methods += (method,)

    def __len__(self) -> int:
        return len(self._pruning_methods)

    def __iter__(self) -> Iterator[BasePruningMethod]:
        return iter(self._pruning_methods)

    def __getitem__(self, idx: int) -> BasePruningMethod:
        return self._pruning_methods[idx]

    def compute_mask(self, t: Var, default_mask: Var) -> Var:
        method: Any = self[-1]
        mask = default_mask.to(t.dtype, copy=True)
        left: Any
        if method.PRUNING_TYPE == "unstructured":
            left = mask == 1
        elif method.PRUNING_TYPE == "structured":
            has_entries = _slice_norms(mask, method.dim, 1).flatten() != 0
            left = (*[slice(None)] * (method.dim % t.ndim), has_entries)
        elif method.PRUNING_TYPE == "global":
            left = ...
        else:
            raise ValueError(
                f"prune: PRUNING_TYPE is 'unstructured', 'structured' or 'global', not {method.PRUNING_TYPE!r}"
            )
        mask[left] = method.compute_mask(t[left], mask[left]).to(mask.dtype)
        return mask


class Identity(BasePruningMethod):
    """Prunes nothing."""

    PRUNING_TYPE = "unstructured"

    def compute_mask(self, t: Var, default_mask: Var) -> Var:
        return default_mask


class RandomUnstructured(BasePruningMethod):
    """Prunes entries at random."""

    PRUNING_TYPE = "unstructured"

    def __init__(self, amount: float) -> None:
        self.amount = _checked(amount)

    def compute_mask(self, t: Var, default_mask: Var) -> Var:
        return _without_lowest(
            _C.randperm(t.numel(), device=t.device).view(t.shape), self.amount, default_mask
        )


class L1Unstructured(BasePruningMethod):
    """Prunes the entries of least magnitude."""

    PRUNING_TYPE = "unstructured"

    def __init__(self, amount: float) -> None:
        self.amount = _checked(amount)

    def compute_mask(self, t: Var, default_mask: Var) -> Var:
        return _without_lowest(t.abs(), self.amount, default_mask)


class RandomStructured(BasePruningMethod):
    """Prunes whole slices along `dim` at random."""

    PRUNING_TYPE = "structured"

    def __init__(self, amount: float, dim: int = -1) -> None:
        self.amount = _checked(amount)
        self.dim = dim

    def compute_mask(self, t: Var, default_mask: Var) -> Var:
        order = _C.randperm(t.size(self.dim), device=t.device)
        return _without_lowest(order.view_as(_slice_norms(t, self.dim, 1)), self.amount, default_mask)


class LnStructured(BasePruningMethod):
    """Prunes the slices along `dim` of least `n`-norm. "fro" is the 2-norm."""

    PRUNING_TYPE = "structured"

    def __init__(self, amount: float, n: float | str, dim: int = -1) -> None:
        self.amount = _checked(amount)
        self.n = n
        self.dim = dim

    def compute_mask(self, t: Var, default_mask: Var) -> Var:
        norms = _slice_norms(t, self.dim, 2 if self.n == "fro" else float(self.n))
        return _without_lowest(norms, self.amount, default_mask)


class CustomFromMask(BasePruningMethod):
    """Prunes where `mask` is zero."""

    PRUNING_TYPE = "global"

    def __init__(self, mask: Var) -> None:
        self.mask = mask

    def compute_mask(self, t: Var, default_mask: Var) -> Var:
        return default_mask * _scores(default_mask, self.mask).to(default_mask)


def identity(module: _Module, name: str) -> _Module:
    """Gives a parameter a mask of ones, as loading the state of a pruned model needs."""
    Identity.apply(module, name)
    return module


def random_unstructured(module: _Module, name: str, amount: float) -> _Module:
    """Prunes entries of a parameter at random."""
    RandomUnstructured.apply(module, name, amount)
    return module


def l1_unstructured(
    module: _Module, name: str, amount: float, importance_scores: Var | None = None
) -> _Module:
    """Prunes the entries of a parameter whose values, or scores, have the least magnitude."""
    L1Unstructured.apply(module, name, amount, importance_scores=importance_scores)
    return module


def random_structured(module: _Module, name: str, amount: float, dim: int) -> _Module:
    """Prunes slices of a parameter along `dim` at random."""
    RandomStructured.apply(module, name, amount, dim)
    return module


def ln_structured(
    module: _Module, name: str, amount: float, n: float | str, dim: int, importance_scores: Var | None = None
) -> _Module:
    """Prunes the slices of a parameter along `dim` whose values, or scores, have the least `n`-norm."""
    LnStructured.apply(module, name, amount, n, dim, importance_scores=importance_scores)
    return module


def custom_from_mask(module: _Module, name: str, mask: Var) -> _Module:
    """Prunes a parameter where `mask` is zero."""
    CustomFromMask.apply(module, name, mask)
    return module


def global_unstructured(
    parameters: Iterable[tuple[Module, str]],
    pruning_method: type[BasePruningMethod],
    importance_scores: dict[tuple[Module, str], Var] | None = None,
    **kwargs: Any,
) -> None:
    """Prunes several (module, name) as one tensor, by the unstructured `pruning_method(**kwargs)`."""
    method = pruning_method(**kwargs)
    if method.PRUNING_TYPE != "unstructured":
        raise TypeError(
            f"global_unstructured: {pruning_method.__name__} is {method.PRUNING_TYPE}, not unstructured"
        )
    places = [(module, name) for module, name in parameters]
    tensors, masks = zip(*(_tensor_and_mask(*place) for place in places), strict=True)
    scores = [
        _scores(t, (importance_scores or {}).get(place)) for place, t in zip(places, tensors, strict=True)
    ]
    joined = (_C.cat([part.flatten() for part in parts]) for parts in (scores, masks))
    parts = PruningContainer(method).compute_mask(*joined).split([t.numel() for t in tensors])
    for place, tensor, part in zip(places, tensors, parts, strict=True):
        custom_from_mask(*place, part.view(tensor.shape))


def remove(module: _Module, name: str) -> _Module:
    """Makes the pruned tensor a plain parameter, whose zeros can then be trained."""
    key, method = _hook_for(module, name)
    if key is None or method is None:
        raise ValueError(f"prune.remove: {name!r} of {type(module).__name__} is not pruned")
    method.remove(module)
    del module._forward_pre_hooks[key]
    return module


def is_pruned(module: Module) -> bool:
    """Whether any parameter in the module or below it is pruned."""
    hooks = (hook for part in module.modules() for hook in part._forward_pre_hooks.values())
    return any(isinstance(hook.function, BasePruningMethod) for hook in hooks)
