"""Walks tapegrad's public API: modules, functions, classes with their members, and the command's flags.

A module is public if no part of its path starts with an underscore. Its public names are its `__all__`, or
without one, all that have no underscore. The walk gives the same result on every version of Python.
"""

import argparse
import ast
import enum
import functools
import importlib
import inspect
import pkgutil
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import tapegrad
from tapegrad import cli

# The classes that have no public name, but whose instances public functions return.
RETURNED = {
    "tapegrad._C": "_Node",
    "tapegrad._types": "Edge Eigen Histogram HistogramDD LeastSquares MantissaExponent MinMax Operation Qr "
    "RemovableHandle SignLogDet Svd SvdWithV ValuesIndices CholeskyInfo InverseInfo Ldl LdlInfo Lu LuInfo "
    "Plu Reflectors SolutionInfo TriangularSolution",
    "tapegrad._profiler": "OpTotal",
    "tapegrad._replay._function": "Replayed Statistics",
    "tapegrad._tensor.storage": "Storage",
    "tapegrad.backends._tf32": "Switch",
    "tapegrad.cuda._devices": "DeviceProperties",
    "tapegrad.models._hub": "Origin",
    "tapegrad.nn.modules._base.state": "IncompatibleKeys",
    "tapegrad.utils.data._worker_info": "WorkerInfo",
}
# The folders inside these are no part of the API.
_CLOSED = ("tapegrad.compat", "tapegrad.models")
# Their constructors are no promise.
_MADE_BY_THE_LIBRARY = (
    "Origin",
    "ProcessGroup",
    "RemovableHandle",
    "Replayed",
    "Storage",
    "Switch",
    "Work",
    "_Node",
)
_BINARY = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift"
_OTHERS = (
    "abs array bool call complex contains delitem dlpack dlpack_device enter exit float ge getitem gt index int "
    "invert iter le len lt neg next pos reversed round setitem"
)
_OPERATORS = {f"__{form}{name}__" for name in _BINARY.split() for form in ("", "r", "i")}
_OPERATORS |= {f"__{name}__" for name in _OTHERS.split()}


class Entry(NamedTuple):
    """One public name."""

    path: str  # 'tapegrad.nn.Linear.forward'; it starts with 'returned.' for the classes of RETURNED
    kind: str  # module, class, function, value; or in a class: method, operator, attribute
    value: Any  # None for an attribute that only instances have
    signatures: tuple[
        str, ...
    ] = ()  # '(input, dim=None)', one for each overload, without annotations or self
    first: str | None = None  # the path under which the walk first met it, if it is an alias or is inherited
    bases: tuple[str, ...] = ()  # a class's public and built-in ancestors, the nearest first


def _is_ours(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == "tapegrad"


# Signatures.


def _bare(arguments: ast.arguments, skip: int) -> str:
    """The parameters without annotations, and without the first `skip`."""
    for node in ast.walk(arguments):
        if isinstance(node, ast.arg):
            node.annotation = None
    del (arguments.posonlyargs or arguments.args)[:skip]
    return f"({ast.unparse(arguments)})"


def parameters(signature: str) -> ast.arguments:
    """Parses a signature."""
    definition = ast.parse(f"def function{signature}: ...").body[0]
    assert isinstance(definition, ast.FunctionDef)
    return definition.args


class _Default:
    """Prints a default as an expression that is the same in every process."""

    def __init__(self, value: Any) -> None:
        if isinstance(value, enum.Enum):
            self._text = f"{type(value).__name__}.{value.name}"
        else:
            self._text = value.__name__ if callable(value) and hasattr(value, "__name__") else repr(value)

    def __repr__(self) -> str:
        return "..." if self._text.startswith("<") else self._text


@functools.cache
def _definitions(module: str) -> dict[str, ast.ClassDef]:
    """The classes in a module's source, or for the extension in its stub."""
    path = Path(sys.modules[module].__file__ or "")
    stub = Path(tapegrad.__file__).with_name("_C.pyi")  # an editable install keeps the extension elsewhere
    # A package may be the home of the classes in its private files.
    files = (
        sorted(path.parent.glob("_*.py"))
        if path.stem == "__init__"
        else [path if path.suffix == ".py" else stub]
    )
    nodes = (node for file in files for node in ast.parse(file.read_text(encoding="utf-8")).body)
    return {node.name: node for node in nodes if isinstance(node, ast.ClassDef)}


def _statements(kind: type) -> list[ast.stmt]:
    # `dtype` is the extension's, but names the package as its module, where pickles find each dtype.
    module = "tapegrad._C" if kind is tapegrad.dtype else kind.__module__
    definition = _definitions(module).get(kind.__name__)
    return [] if definition is None else definition.body


def _signatures(function: Any, skip: int = 0) -> tuple[str, ...]:
    texts = getattr(function, "_signatures", None)  # the extension's functions have overloads
    if texts is None:
        plain = [
            one if one.default is one.empty else one.replace(default=_Default(one.default))
            for one in inspect.signature(function).parameters.values()
        ]
        texts = [str(inspect.Signature([one.replace(annotation=one.empty) for one in plain]))]
    return tuple(dict.fromkeys(_bare(parameters(text), skip) for text in texts))


@functools.cache
def _method_signatures(owner: type, name: str) -> tuple[str, ...]:
    member = vars(owner)[name]
    function = getattr(member, "__func__", member)
    if inspect.isfunction(function) or hasattr(function, "_signatures"):
        return _signatures(function, 0 if isinstance(member, staticmethod) and name != "__new__" else 1)
    return tuple(
        _bare(parameters(f"({ast.unparse(node.args)})"), 1)
        for node in _statements(owner)
        if isinstance(node, ast.FunctionDef) and node.name == name
    )


def _constructor(kind: type) -> tuple[str, ...]:
    if kind.__name__ in _MADE_BY_THE_LIBRARY:
        return ()
    if _is_ours(type(kind)) and "__call__" in vars(type(kind)):
        return _method_signatures(type(kind), "__call__")
    for owner in () if issubclass(kind, enum.Enum) else filter(_is_ours, kind.__mro__):
        for name in ("__init__", "__new__"):
            if name in vars(owner) and (signatures := _method_signatures(owner, name)):
                return signatures
    return ()


# Classes.


@functools.cache
def _instance_attributes(kind: type) -> set[str]:
    """The names that the class declares, assigns to `self`, or registers."""
    statements = _statements(kind)
    names = {ast.unparse(node.target) for node in statements if isinstance(node, ast.AnnAssign)}
    for node in (inner for statement in statements for inner in ast.walk(statement)):
        match node:
            case ast.Attribute(ast.Name("self"), name, ast.Store()):
                names.add(name)
            case ast.Call(
                ast.Attribute(ast.Name("self"), "register_buffer" | "register_parameter"),
                [ast.Constant(str(name)), *_],
            ):
                names.add(name)
    return names


@functools.cache
def _own_names(kind: type) -> set[str]:
    names = (
        set(kind.__members__) if issubclass(kind, enum.Enum) else {*vars(kind), *_instance_attributes(kind)}
    )
    return {name for name in names if not name.startswith("_") or name in _OPERATORS}


def _member(path: str, owner: type, name: str) -> Entry:
    value = vars(owner).get(name)
    if name in _OPERATORS:
        return Entry(path, "operator", value)
    if isinstance(value, classmethod | staticmethod) or (
        callable(value) and not isinstance(value, type | property)
    ):
        return Entry(path, "method", getattr(owner, name), _method_signatures(owner, name))
    return Entry(path, "attribute", value)


def _members(path: str, kind: type, homes: dict[int, str]) -> Iterator[Entry]:
    owners = [owner for owner in kind.__mro__ if _is_ours(owner)]
    for name in sorted(set().union(*map(_own_names, owners))):
        position = next(index for index, owner in enumerate(owners) if name in _own_names(owner))
        # What comes from a private base counts as the nearest public class's own.
        home = homes[id([owner for owner in owners[: position + 1] if id(owner) in homes][-1])]
        entry = _member(f"{path}.{name}", owners[position], name)
        yield entry if home == path else entry._replace(first=f"{home}.{name}")


def _bases(kind: type, homes: dict[int, str]) -> tuple[str, ...]:
    return tuple(
        homes.get(id(base), base.__name__)
        for base in kind.__mro__[1:-1]
        if id(base) in homes or base.__module__ == "builtins"
    )


# Modules.


def modules(module: ModuleType = tapegrad) -> Iterator[ModuleType]:
    """The public modules, each before those inside it."""
    yield module
    files = {child.name for child in pkgutil.iter_modules(getattr(module, "__path__", []))}
    # `distributions` shows the files of its subfolders as its own.
    shown = {name for name in vars(module) if f"{module.__name__}.{name}" in sys.modules}
    for name in sorted(files | (shown if module.__name__ == "tapegrad.distributions" else set())):
        if not name.startswith("_") and module.__name__ not in _CLOSED:
            yield from modules(importlib.import_module(f"{module.__name__}.{name}"))


def _exports(module: ModuleType) -> Iterator[tuple[str, Any]]:
    for name in sorted(getattr(module, "__all__", dir(module))):
        path = f"{module.__name__}.{name}"
        if not name.startswith("_") and (value := getattr(module, name)) is not sys.modules.get(path, path):
            yield path, value


def _names() -> Iterator[tuple[str, Any]]:
    for module in list(modules()):
        yield module.__name__, module
        yield from _exports(module)
    for source, names in RETURNED.items():
        yield from (
            (f"returned.{name.lstrip('_')}", getattr(importlib.import_module(source), name))
            for name in names.split()
        )


def walk() -> Iterator[Entry]:
    """Each module and then its names, with a class's members after the class."""
    names = list(_names())
    homes: dict[int, str] = {}
    # An object's home is the first path that ends in its own name, or else the first of all.
    for path, value in sorted(
        names, key=lambda pair: not pair[0].endswith(f".{getattr(pair[1], '__name__', '')}")
    ):
        homes.setdefault(id(value), path)
    for path, value in names:
        first = None if homes[id(value)] == path else homes[id(value)]
        if isinstance(value, ModuleType):
            yield Entry(path, "module", value)
        elif inspect.isclass(value) and not hasattr(value, "__origin__"):
            yield Entry(path, "class", value, _constructor(value), first, _bases(value, homes))
            yield from _members(path, value, homes)
        elif (
            inspect.isroutine(value) or isinstance(value, functools.partial) or hasattr(value, "_signatures")
        ):
            yield Entry(path, "function", value, _signatures(value), first)
        else:
            yield Entry(path, "value", value)


def commands() -> Iterator[tuple[str, argparse.ArgumentParser]]:
    """'tapegrad' and each of its subcommands, such as 'tapegrad train', with its parser."""
    parser = cli._parser()
    yield "tapegrad", parser
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            yield from ((f"tapegrad {name}", command) for name, command in action.choices.items())
