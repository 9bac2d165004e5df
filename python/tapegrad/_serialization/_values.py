"""The plain values that a file can hold, each as a name and a flat list of parts."""

import argparse
import base64
import collections
import datetime
import functools
import itertools
import json
import pathlib
import types
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._C import Generator, Var
from .._types import DTYPES, Size, device, dtype, layout
from ._checks import MAX_KEY_PARTS, LoadError, checked_keys, corrupt, integers, is_small_key, paired, typed
from ._dtypes import described, from_description, without_objects

# The classes that may be values themselves, as a defaultdict's factory is.
_BUILTINS = (bool, int, float, complex, str, bytes, list, tuple, set, dict)
CLASSES: dict[str, type] = {
    kind.__name__: kind
    for kind in (*_BUILTINS, collections.OrderedDict, collections.Counter, collections.deque)
}


class Kind(NamedTuple):
    type: Any
    parts: Callable[[Any], Iterable[Any]]
    build: Callable[..., Any]
    nests: bool = False  # its parts may be any values, and not only JSON's scalars


def _small_keys(keys: Iterable[Any]) -> Iterable[Any]:
    if not all(map(is_small_key, keys)):
        raise TypeError(f"a key has more than {MAX_KEY_PARTS} parts, which is the limit")
    return keys


def alternating(mapping: Mapping[Any, Any]) -> Iterable[Any]:
    _small_keys(mapping)
    return itertools.chain.from_iterable(mapping.items())


def _is_reserved(kind: type, name: str) -> bool:
    """A plain value in a user's class is only a default, which an instance may well replace."""
    return name.startswith("__") or any(
        base.__module__.partition(".")[0] == "tapegrad" or callable(member) or hasattr(member, "__get__")
        for base in kind.__mro__
        if name in vars(base)
        for member in [vars(base)[name]]
    )


def with_attributes(target: Any, pairs: Iterable[tuple[Any, Any]]) -> Any:
    """Neither the class's methods nor Python's special names can be replaced this way."""
    for name, value in pairs:
        if not _is_reserved(type(target), typed(name, str, "an attribute's name")):
            vars(target)[name] = value
    return target


def default_dict(factory: Any = None, pairs: Iterable[tuple[Any, Any]] = ()) -> Any:
    if factory is not None and not any(factory is kind for kind in CLASSES.values()):
        raise corrupt("a defaultdict's factory is not a plain class")
    return collections.defaultdict(factory, pairs)


def array_of_objects(shape: Any, items: Any) -> NDArray[Any]:
    return np.fromiter(items, object, len(items)).reshape(integers(shape, "an array's shape"))


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()


def dtype_text(dtype: np.dtype[Any]) -> str:
    description = described(dtype)
    return description if isinstance(description, str) else json.dumps(description)


def dtype_of_text(text: str) -> np.dtype[Any]:
    return from_description(json.loads(text) if text.startswith(("[", "{")) else text)


def _scalar(text: str, data: str) -> Any:
    return np.frombuffer(bytearray(base64.b64decode(data)), without_objects(dtype_of_text(text)))[0]


def _class_name(kind: type) -> list[str]:
    if CLASSES.get(kind.__name__) is not kind:
        raise TypeError(f"the class {kind.__name__} cannot be saved; save its name")
    return [kind.__name__]


def _default_dict_parts(mapping: Any) -> list[Any]:
    if mapping.default_factory is not None and mapping.default_factory not in CLASSES.values():
        raise TypeError("this defaultdict's factory is code, which cannot be saved; convert it with dict()")
    return [mapping.default_factory, *alternating(mapping)]


@functools.lru_cache(maxsize=256)
def _tuple_class(name: str, fields: tuple[str, ...]) -> Any:
    return collections.namedtuple(name if name.isidentifier() else "Tuple", fields, rename=True)


def _named_tuple(name: Any, *items: Any) -> Any:
    fields = tuple(typed(field, str, "a field's name") for field in items[::2])
    return _tuple_class(typed(name, str, "a tuple's name"), fields)(*items[1::2])


def _set(kind: type) -> Kind:
    # Sorted, since a set's own order changes from one process to the next.
    return Kind(kind, lambda v: sorted(_small_keys(v), key=repr), lambda *p: kind(checked_keys(p)), True)


def _mapping(kind: type) -> Kind:
    return Kind(kind, alternating, lambda *p: kind(dict(paired(p))), True)


def _namespace(kind: type) -> Kind:
    return Kind(kind, lambda v: alternating(vars(v)), lambda *p: with_attributes(kind(), paired(p)), True)


def _text(kind: type) -> Kind:
    return Kind(kind, lambda v: [str(v)], lambda text: kind(typed(text, str, "a name")))


def _moment(kind: Any) -> Kind:
    return Kind(kind, lambda v: [v.isoformat()], kind.fromisoformat)


# A value takes the first kind that it is an instance of.
KINDS = {
    "numpy scalar": Kind(
        np.generic, lambda v: (dtype_text(np.asarray(v).dtype), _encoded(np.asarray(v).tobytes())), _scalar
    ),
    "numpy dtype": Kind(np.dtype, lambda v: [dtype_text(v)], dtype_of_text),
    "object array": Kind(
        np.ndarray, lambda v: (v.shape, *v.flat), lambda s, *p: array_of_objects(s, p), True
    ),
    "int": Kind(int, lambda v: [hex(v)], lambda text: int(text, 16)),
    "float": Kind(float, lambda v: [float.__repr__(v)], float),
    "complex": Kind(complex, lambda v: [complex.__repr__(v)], complex),
    "str": Kind(str, lambda v: [str.__str__(v)], str),
    "bytes": Kind(bytes, lambda v: [_encoded(v)], base64.b64decode),
    "bytearray": Kind(bytearray, lambda v: [_encoded(v)], lambda text: bytearray(base64.b64decode(text))),
    "size": Kind(Size, iter, lambda *sizes: Size(sizes)),
    "namedtuple": Kind((), lambda v: (type(v).__name__, *alternating(v._asdict())), _named_tuple, True),
    "tuple": Kind(tuple, iter, lambda *items: items, True),
    "list": Kind(list, iter, lambda *items: list(items), True),
    "set": _set(set),
    "frozenset": _set(frozenset),
    "deque": Kind(collections.deque, lambda v: (v.maxlen, *v), lambda n, *p: collections.deque(p, n), True),
    "defaultdict": Kind(
        collections.defaultdict, _default_dict_parts, lambda f, *p: default_dict(f, paired(p)), True
    ),
    "counter": _mapping(collections.Counter),
    "ordereddict": _mapping(collections.OrderedDict),
    "dict": _mapping(dict),
    "namespace": _namespace(argparse.Namespace),
    "simplenamespace": _namespace(types.SimpleNamespace),
    "range": Kind(range, lambda v: (v.start, v.stop, v.step), range, True),
    "slice": Kind(slice, lambda v: (v.start, v.stop, v.step), slice, True),
    "path": _text(pathlib.Path),
    "windows path": _text(pathlib.PureWindowsPath),
    "posix path": _text(pathlib.PurePosixPath),
    "datetime": _moment(datetime.datetime),
    "date": _moment(datetime.date),
    "timedelta": Kind(datetime.timedelta, lambda v: (v.days, v.seconds, v.microseconds), datetime.timedelta),
    "class": Kind(type, _class_name, CLASSES.__getitem__),
    "dtype": Kind(dtype, lambda v: [v._name], DTYPES.__getitem__),
    "device": _text(device),
    "generator": Kind(Generator, lambda v: [v.get_state()], lambda state: Generator().set_state(state), True),
}


@functools.lru_cache(maxsize=256)
def kind_name(kind: type) -> str | None:
    if issubclass(kind, tuple) and hasattr(kind, "_asdict"):
        return "namedtuple"
    return next((name for name, entry in KINDS.items() if issubclass(kind, entry.type)), None)


def sparse_tensor(name: Any, parts: Any) -> Var:
    """From the name of a layout, and the indices, the values and the size, which are checked."""
    from ..sparse._storing import from_parts

    if name not in ("sparse_coo", "sparse_csr", "sparse_csc"):
        raise LoadError(
            f"it holds a tensor of the layout {name!r:.40}; only sparse_coo, sparse_csr and sparse_csc are read"
        )
    try:
        return from_parts(layout[name], parts)
    except (RuntimeError, TypeError, ValueError) as error:
        raise corrupt(f"a sparse tensor is not valid: {error}") from None
