"""What is known to depend on its arguments alone. Whatever is missing from these lists is an obstacle to replay.

Python code needs no entry, because its globals and its closure can be watched. Those modules that are listed spare
that work, or do something that would look like an obstacle and is not.
"""

import _collections_abc
import abc
import bisect
import builtins
import cmath
import collections
import contextlib
import copy
import copyreg
import dataclasses
import enum
import functools
import heapq
import itertools
import logging
import math
import operator
import os
import pathlib
import re
import reprlib
import sys
import types
import typing
import warnings
import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np

from .. import _C, _types


class Code(enum.Enum):
    """How far the Python code of a module is taken on trust."""

    PROGRAM = enum.auto()  # not at all
    LIBRARY = enum.auto()  # ours, for computing: its globals are watched, and what it calls is its own affair
    PURE = enum.auto()  # it uses nothing but its arguments and its closure


def _ids(*groups: Iterable[object]) -> frozenset[int]:
    """Sets hold ids, since hashing or comparing a stranger's object may run its code."""
    return frozenset(map(id, itertools.chain(*groups)))


def _named(module: object, names: str) -> list[Any]:
    return [getattr(module, name) for name in names.split() if hasattr(module, name)]


def _members(*modules: types.ModuleType, kind: type) -> list[Any]:
    return [member for module in modules for member in vars(module).values() if isinstance(member, kind)]


_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_STANDARD = os.path.dirname(functools.__file__) + os.sep
# Our files that only compute, by the start of their paths. The others read files, talk to processes or tell the time.
_OUR_COMPUTING = re.compile(
    r"(amp|autograd|backends|distributions|func|linalg|masked|nn|optim)/|(__init__|older|overrides|special)\.py"
    r"|_(autocast|constructors|formulas|grad_mode|lazy|limits|overriding|random)\.py"
    r"|fft\.py|signal/|_drawing/calls|onnx/__init__"
    r"|_(signatures|tree|types)\.py"
    r"|_tensor/(arrays|copying|dlpack|methods|printing|sparse)|utils/(__init__|_assignments|checkpoint|pytree)|cuda/(__init__|_devices)"
    r"|models/_(_init__|cache|config|decoder|sampling)|models/training/_lora"
    r"|compat/_(absent|idle|importing|lowering|methods|names|wrappers)|compat/torchvision/_"
    r"|compat/torch/(_|accelerator|amp|autograd/__init__|cuda/|fx/|jit|nn/|utils/_|version)"
)
_PURE_MODULES = _ids(
    map(vars, (_collections_abc, abc, contextlib, copy, copyreg, dataclasses, enum)),
    map(vars, (functools, reprlib, types, typing)),
)
_PURE_NUMPY = re.compile(
    r"numpy\.(_?core|lib|linalg|fft)\._?(arraypad|arraysetops|dtype|einsumfunc|fromnumeric|function_base|getlimits"
    r"|linalg|methods|multiarray|nanfunctions|numeric|numerictypes|pocketfft|shape_base|stride_tricks|twodim_base"
    r"|type_check|ufunc_config|version)(_impl)?"
)

# They read attributes under names that are not in the code.
_REFLECTIVE = _ids(_named(builtins, "delattr dir getattr hasattr setattr vars"), [operator.attrgetter])
_FUNCTIONS = _REFLECTIVE | _ids(
    _named(builtins, "__build_class__ abs all any ascii bin callable chr divmod format hex isinstance"),
    _named(builtins, "issubclass iter len locals max min next oct ord pow print repr round sorted sum"),
    _members(math, cmath, operator, bisect, heapq, collections, functools, kind=types.BuiltinFunctionType),
    _named(np, "arange array asanyarray asarray ascontiguousarray empty from_dlpack frombuffer fromiter"),
    _named(np, "promote_types zeros"),
    [sys.exc_info, sys.intern, warnings.warn],
)
# Our own that tell of the process, or change it.
_UNSTEADY = re.compile("memory|num_threads|cuda_wait|empty_cache")

_CACHE = type(functools.cache(len))
# The garbage collector sees all that an instance of one of these holds.
_TRANSPARENT = _ids(
    [object, bool, int, float, complex, str, bytes, tuple, list, dict, set, frozenset, slice, weakref.ref],
    [property, staticmethod, classmethod, functools.partial, _CACHE, typing.Generic, *_C.Var.__mro__],
    _named(_collections_abc, "dict_items dict_keys dict_values"),
    _named(collections, "OrderedDict defaultdict deque"),
    _named(operator, "attrgetter itemgetter methodcaller"),
    _named(types, "CellType MappingProxyType MethodType SimpleNamespace"),
)
# Their instances never change, or are tensors inside.
_CONSTANT = _ids(
    [bool, int, float, complex, str, bytes, range, object, re.Pattern, typing.TypeVar, typing.ParamSpec],
    _named(types, "CodeType EllipsisType GenericAlias NoneType NotImplementedType UnionType"),
    [types.MemberDescriptorType, types.GetSetDescriptorType, type(vars(_types.MinMax)["min"])],
    [_types.dtype, _types.layout, _types.memory_format, type(np.sum), np.finfo, np.iinfo],
    _named(_C, "Generator NoGrad _GradMode _Method device enable_grad"),
)
# Calling these is harmless, though an instance from before the call, such as an iterator, may be an obstacle.
_CLASSES = (_TRANSPARENT | _CONSTANT) | _ids(
    _named(builtins, "bytearray enumerate filter map reversed super type zip"),
    [kind for kind in _members(builtins, kind=type) if issubclass(kind, BaseException)],
    [kind for kind in _members(itertools, kind=type) if kind.__module__ == "itertools"],
    [kind for kind in _members(np, kind=type) if issubclass(kind, np.generic | np.dtype)],
    _named(types, "BuiltinFunctionType FunctionType GeneratorType ModuleType"),
    [np.ndarray, np.ufunc, re.Match, type(_C.Var)],
)
_DESCRIPTORS = (types.MethodDescriptorType, types.WrapperDescriptorType, types.ClassMethodDescriptorType)
_HEAP_TYPE = 1 << 9
_WARNING = warnings.simplefilter.__globals__  # since Python 3.14, not those of `warnings` itself
_LOGGING = {"debug", "info", "warning", "error", "exception", "critical", "log", "getLogger"}


def _module_of(kind: type) -> str:
    return str(getattr(kind, "__module__", ""))


def is_extensions(kind: type) -> bool:
    return kind is _C.Var or _module_of(kind) == _C.__name__  # `tapegrad run` renames Var


def is_our_python(kind: type) -> bool:
    return _module_of(kind).startswith("tapegrad.") and not is_extensions(kind)


def holds_no_settings(namespace: dict[str, Any]) -> bool:
    """Whether a module has only functions and classes, each of which is checked if it is called."""
    others = (collections, logging, warnings)
    is_bound = getattr(namespace.get("__spec__"), "origin", None) == "tapegrad"  # a module under `torch`
    return (
        is_bound
        or is_ours(namespace)
        or id(namespace) in _PURE_MODULES
        or any(namespace is vars(m) for m in others)
    )


def is_installed(file: str) -> bool:
    """Whether a file belongs to tapegrad, to Python or to another package, and so is not the user's."""
    return file.startswith((_PACKAGE, _STANDARD, "<frozen ")) or f"{os.sep}site-packages{os.sep}" in file


def is_ours(namespace: dict[str, Any]) -> bool:
    """Whether these are the globals of one of tapegrad's modules."""
    file = namespace.get("__file__")
    return namespace is vars(_C) or (isinstance(file, str) and file.startswith(_PACKAGE))


def code_in(namespace: dict[str, Any]) -> Code:
    """The kind of the code that has these globals."""
    name, file = namespace.get("__name__"), namespace.get("__file__")
    return Code.PURE if id(namespace) in _PURE_MODULES else _code_in(str(name), str(file))


@functools.lru_cache(maxsize=1024)
def _code_in(module: str, file: str) -> Code:
    if not file.startswith(_PACKAGE):
        is_pure = _PURE_NUMPY.fullmatch(module) or (module.startswith("namedtuple_") and file == "None")
        return Code.PURE if is_pure else Code.PROGRAM
    inside = file.removeprefix(_PACKAGE).replace(os.sep, "/")
    # The last one's stand-in for `len` only passes the call on, in a thread that may record.
    if inside.startswith(("_replay/", "_recording.", "onnx/_sizes/_symbols.")):
        return Code.PURE
    return Code.LIBRARY if _OUR_COMPUTING.match(inside) else Code.PROGRAM


def writes_a_log(frame: types.FrameType) -> bool:
    """Whether a call only logs or warns, which like printing happens in the calls that record and no others."""
    namespace, name = frame.f_globals, frame.f_code.co_name
    return (namespace is vars(logging) and name in _LOGGING) or namespace is _WARNING


def is_output(thing: object) -> bool:
    """Whether it is where printing or logging goes."""
    return thing is sys.stdout or thing is sys.stderr or issubclass(type(thing), logging.Logger)


def is_reflective(thing: object) -> bool:
    return id(thing) in _REFLECTIVE


def is_constant(thing: Any) -> bool:
    """Whether its identity says all about it."""
    kind = type(thing)
    if kind is _C._Function:
        return not _UNSTEADY.search(thing.__name__)
    if kind is np.ufunc:  # but one from frompyfunc, which takes only objects, hides a function
        return any("O" not in signature for signature in thing.types)
    if kind in _DESCRIPTORS:
        return is_method(thing.__objclass__, thing.__name__)
    if id(kind) in _CONSTANT or id(thing) in _FUNCTIONS:
        return True
    if issubclass(kind, np.generic | np.dtype | pathlib.PurePath):
        return kind is not np.void
    # Annotations, and the links and the registries behind lru_cache and abstract classes.
    return _module_of(kind) == "typing" or kind.__name__ in ("_lru_list_elem", "_abc_data")


def is_method(owner: type, name: str) -> bool:
    """Whether a method that is written in C is known."""
    if owner is np.ndarray:
        return name not in ("dump", "tofile")
    if owner is _CACHE:
        return name in ("__call__", "__get__")
    return id(owner) in _CLASSES or _module_of(owner) in ("builtins", _C.__name__)


def is_builtin(function: Any) -> bool:
    """Whether a function that is written in C, or such a method of an object, is known."""
    if id(function) in _FUNCTIONS or getattr(function, "__module__", None) == _C.__name__:
        return True
    owner, name = function.__self__, function.__name__
    if owner is None:  # a static method
        return function.__qualname__.partition(".")[0] in ("str", "bytes")
    if is_output(owner):
        return name in ("write", "flush")
    classes = (*(owner.__mro__ if issubclass(type(owner), type) else ()), *type(owner).__mro__)
    in_c = (*_DESCRIPTORS, types.BuiltinFunctionType)  # `super()` leads past an override in Python
    home = next((kind for kind in classes if type(vars(kind).get(name)) in in_c), None)
    return home is not None and is_method(home, name)


def is_class(kind: type) -> bool:
    """Whether a class is known, so that there is no need to look inside it."""
    if id(kind) in _CLASSES:
        return True
    module = sys.modules.get(_module_of(kind))
    is_its_own = module is not None and vars(module).get(kind.__qualname__) is kind
    return is_its_own and code_in(vars(module)) is Code.PURE and is_written_in_python(kind)


def is_written_in_python(kind: type) -> bool:
    """Whether a class adds nothing in C to its bases."""

    def is_in_c(member: Any) -> bool:
        if type(member) in _DESCRIPTORS:
            return member.__objclass__ is kind
        return type(member) is types.BuiltinFunctionType and member.__self__ is kind

    return bool(kind.__flags__ & _HEAP_TYPE) and not any(map(is_in_c, vars(kind).values()))


def can_watch(kind: type) -> bool:
    """Whether the instances of a class hide nothing."""
    return all(id(base) in _TRANSPARENT or is_written_in_python(base) for base in kind.__mro__)
