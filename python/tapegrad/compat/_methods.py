"""What tapegrad's objects do only for the sake of PyTorch's scripts, once `install` has run."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from numpy.typing import NDArray

import tapegrad as tg

from . import _idle


def _wrap_array(
    self: tg.Var, array: NDArray[Any], context: object = None, return_scalar: bool = False
) -> Any:
    """NumPy's elementwise functions give tensors for tensors."""
    try:
        return tg.from_numpy(array)
    except TypeError:  # no tensor has this dtype
        return array


def _member(self: tg.nn.Module, name: str) -> Any:
    """Members are ordinary attributes, so only a program that calls `__getattr__` itself finds one here."""
    for registry in ("_parameters", "_buffers", "_modules"):
        if name in vars(self).get(registry, ()):
            return vars(self)[registry][name]
    raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}", name=name, obj=self)


def _named_members(
    self: tg.nn.Module,
    get_members_fn: Callable[..., Any],
    prefix: str = "",
    recurse: bool = True,
    remove_duplicate: bool = True,
) -> Iterator[tuple[str, Any]]:
    seen = set()
    modules = (
        self.named_modules(prefix=prefix, remove_duplicate=remove_duplicate) if recurse else [(prefix, self)]
    )
    for path, module in modules:
        for name, member in get_members_fn(module):
            if member is not None and not (remove_duplicate and id(member) in seen):
                seen.add(id(member))
                yield f"{path}.{name}" if path else name, member


def _make_wrapper_subclass(*args: Any, **kwargs: Any) -> tg.Var:
    from . import _wrappers

    return _wrappers.make(*args, **kwargs)


def _saying_torch(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def renamed(*args: Any, **kwargs: Any) -> Any:
        result = method(*args, **kwargs)
        return result.replace("tapegrad.", "torch.", 1) if isinstance(result, str) else result

    return renamed


# Scripts compare the names of dtypes, sizes and tensor types as text.
_NAMING_THE_PACKAGE: list[tuple[type, str]] = [
    (tg.Var, "type"),
    *((kind, "__repr__") for kind in (tg.Size, tg.dtype, tg.layout, tg.memory_format)),
    *((kind, "__str__") for kind in (tg.layout, tg.memory_format)),
]
_MEMBERS: dict[type, dict[str, Any]] = {
    tg.Var: {
        "__array_wrap__": _wrap_array,
        # Hogwild scripts hand gradients over by this name. As a plain attribute, it would take them in silence.
        "_grad": vars(tg.Var)["grad"],
        "_make_wrapper_subclass": staticmethod(_make_wrapper_subclass),
        "_cdata": property(id),
        "_is_all_true": tg.Var.all,
        "_is_any_true": tg.Var.any,
        **_idle.members("Tensor"),
    },
    tg.autograd.function.FunctionCtx: {"saved_variables": property(lambda self: self.saved_tensors)},
    tg.nn.ModuleList: {"_get_abs_string_index": lambda self, idx: list(self._modules)[idx]},
    tg.nn.Module: {
        "__getattr__": _member,
        "_call_impl": tg.nn.Module.__call__,
        "_named_members": _named_members,
        "T_destination": TypeVar("T_destination"),
        **_idle.members("Module"),
    },
}


def add(fallbacks: dict[str, Any]) -> None:
    """Adds the members above, and then `fallbacks` to tensors, wherever the name is free."""
    for kind, name in _NAMING_THE_PACKAGE:
        setattr(kind, name, _saying_torch(getattr(kind, name)))
    tg.Var.keeps_array_dtype = False
    # Libraries write annotations out by these names. Pickles hold them too, and `tapegrad.Tensor` needs no binding.
    tg.Var.__name__, tg.Var.__qualname__, tg.Var.__module__ = "Tensor", "Tensor", "tapegrad"
    for kind, members in [*_MEMBERS.items(), (tg.Var, fallbacks)]:
        for name, member in members.items():
            if not hasattr(kind, name):
                setattr(kind, name, member)
