"""Where each name under `torch` comes from.

`torch.a.b` is the `__all__` of the file `torch/a/b.py` here, and then the names of `tapegrad.a.b`. Last come its rows in
`_idle.py` and `_absent.py`. One of these is enough, and there is no module without any.
"""

import functools
import importlib
from types import ModuleType
from typing import Any

import tapegrad

from . import _absent, _idle
from . import torch as _torch

MISSING: Any = object()
_LISTED_OWNERS = (_idle.owners() | _absent.owners()) - {
    "Module",
    "Tensor",
    "backends.cuda.matmul",
}  # these are no modules


@functools.cache
def _listed(full_name: str) -> list[ModuleType]:
    """A module of what the two lists have for this one, if they name it or one inside it."""
    owner = full_name.removeprefix("torch.")
    if not any(f"{known}.".startswith(f"{owner}.") for known in _LISTED_OWNERS):
        return []
    module = ModuleType(full_name)
    vars(module).update(_absent.members(owner) | _idle.members(owner))
    return [module]


ROOT_SOURCES: list[ModuleType] = [_torch, tapegrad, *_listed("torch")]


def _is_ours(value: object) -> bool:
    return isinstance(value, ModuleType) and value.__name__.startswith("tapegrad.")


def _offers(source: ModuleType, name: str) -> bool:
    is_addition = getattr(source, "__name__", "").startswith(_torch.__name__)
    return not is_addition or name in getattr(source, "__all__", ())


def public_names(sources: list[ModuleType]) -> list[str]:
    return sorted(
        {
            name
            for source in sources
            for name in dir(source)
            if not name.startswith("_") and _offers(source, name)
        }
    )


def owner_of(sources: list[ModuleType], name: str) -> ModuleType | None:
    """The first source that has this attribute."""
    return next((source for source in sources if _offers(source, name) and hasattr(source, name)), None)


def value_of(sources: list[ModuleType], name: str) -> Any:
    """The attribute, or MISSING if there is none or it is a submodule."""
    owner = owner_of(sources, name)
    value = MISSING if owner is None else getattr(owner, name)
    is_alias = _is_ours(value) and value.__name__.rpartition(".")[2] != name
    return MISSING if _is_ours(value) and not is_alias else value


def is_switch(sources: list[ModuleType], name: str) -> bool:
    """Whether the attribute is a property, whose value must be read afresh each time."""
    return any(isinstance(getattr(type(source), name, None), property) for source in sources)


def loaded_values(sources: list[ModuleType]) -> dict[str, Any]:
    """The public attributes that can be had without importing anything."""
    names = (name for source in sources for name in list(vars(source)) if not name.startswith("_"))
    found = {name: value_of(sources, name) for name in names if not is_switch(sources, name)}
    return {name: value for name, value in found.items() if value is not MISSING}


def _submodule(source: ModuleType, name: str) -> ModuleType | None:
    if hasattr(source, "__path__"):
        full_name = f"{source.__name__}.{name}"
        try:
            return importlib.import_module(full_name)
        except ModuleNotFoundError as error:
            if error.name != full_name:
                raise
    value = getattr(source, name, None) if _offers(source, name) else None
    return value if _is_ours(value) else None


def sources_of(full_name: str) -> list[ModuleType]:
    """What the module of this name under `torch` is made of; nothing if there is no such module."""
    if full_name == "torch":
        return ROOT_SOURCES
    parent, _, name = full_name.rpartition(".")
    if (
        not name.isidentifier()
        or (name.startswith("__") and name not in ("__config__", "__main__"))
        or full_name == "torch.__main__"
    ):
        return []
    files = [found for source in sources_of(parent) if (found := _submodule(source, name)) is not None]
    return files + _listed(full_name)
