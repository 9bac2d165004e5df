"""Looks at what a function could reach, without calling it."""

import gc
import types
from collections.abc import Iterator
from typing import Any

from .._C import Var
from . import _known

_MOST_OBJECTS = 20_000


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)


def may_reach_a_gradient(*roots: object) -> bool:
    """False only if no tensor that requires a gradient is behind these, by closures, attributes or globals."""
    waiting: list[Any] = list(roots)
    seen: dict[int, object] = {}
    names: set[str] = set()
    modules: list[dict[str, Any]] = []  # which are followed under the names that the functions use
    while waiting:
        if id(thing := waiting.pop()) in seen:
            continue
        seen[id(thing)] = thing
        kind = type(thing)
        if len(seen) > _MOST_OBJECTS or (issubclass(kind, Var) and thing.requires_grad):
            return True
        if kind is types.FunctionType:
            waiting += thing.__closure__, thing.__defaults__, thing.__kwdefaults__
            if not _known.is_ours(thing.__globals__):
                own = set(_names_in(thing.__code__))
                waiting += [thing.__globals__[name] for name in own & thing.__globals__.keys()]
                waiting += [module[name] for module in modules for name in own - names if name in module]
                names |= own
        elif issubclass(kind, types.ModuleType):
            if not _known.is_ours(vars(thing)):
                modules.append(vars(thing))
                waiting += [vars(thing)[name] for name in names & vars(thing).keys()]
        elif not (issubclass(kind, type) and (_known.is_our_python(thing) or _known.is_extensions(thing))):
            waiting += gc.get_referents(thing)
    return False
