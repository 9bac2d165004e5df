"""An op's signature in PyTorch's notation, such as `scale(Tensor(a!) x, float by=2.0) -> ()`."""

import ast
import collections.abc
import inspect
import re
import types
import typing
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from .. import _C, _types
from .._C import Var

REQUIRED: Any = inspect.Parameter.empty
_WHOLE = re.compile(r"\s*([\w:.]*)\s*\((.*?)\)\s*->\s*(.+?)\s*", re.DOTALL)
_PARAMETER = re.compile(r"(\w+(?:\([^)]*\))?[\[\]\d?]*)\s+(\w+)\s*(?:=\s*(.+))?", re.DOTALL)
_OUTER_COMMA = re.compile(r",(?![^\[(]*[\])])")
_TYPE_NAMES: dict[Any, str] = {
    Var: "Tensor",
    int: "SymInt",
    float: "float",
    bool: "bool",
    str: "str",
    _C.dtype: "ScalarType",
    _C.device: "Device",
}


class Parameter(NamedTuple):
    name: str
    type: str
    default: Any
    is_keyword_only: bool

    @property
    def is_written(self) -> bool:
        return "!" in self.type

    def accepts(self, value: object) -> bool:
        """Only tensors are checked, since the choice of kernel and the gradients depend on them."""
        if not self.type.startswith("Tensor"):
            return True
        if value is None:
            return self.type.endswith("?")
        if "[" not in self.type:
            return isinstance(value, Var)
        return isinstance(value, list | tuple) and all(isinstance(item, Var | None) for item in value)


def _default(text: str | None) -> Any:
    if text is None:
        return REQUIRED
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError):
        named = _types.DTYPES.get(text)
        if named is None:
            raise ValueError(f"define: cannot read the default {text!r}") from None
        return named


class Schema:
    """The name, which may be empty, the parameters, and the text of the results."""

    def __init__(self, text: str) -> None:
        whole = _WHOLE.fullmatch(text)
        if whole is None:
            raise ValueError(f"define: expected a schema such as '(Tensor x, int n) -> Tensor', not {text!r}")
        self.name, self._listed, self.results = whole.groups()
        self.parameters: list[Parameter] = []
        is_keyword_only = False
        for item in filter(None, map(str.strip, _OUTER_COMMA.split(self._listed))):
            if item == "*":
                is_keyword_only = True
            elif parts := _PARAMETER.fullmatch(item):
                self.parameters.append(Parameter(parts[2], parts[1], _default(parts[3]), is_keyword_only))
            else:
                raise ValueError(f"define: cannot read the parameter {item!r} of {text!r}")
        self.positional = [parameter for parameter in self.parameters if not parameter.is_keyword_only]

    def __str__(self) -> str:
        return f"{self.name}({self._listed}) -> {self.results}"

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Every argument, with the defaults: by position, but for those that can only be given by name."""
        count, named = len(self.positional), dict(kwargs)
        if len(args) > count:
            raise RuntimeError(f"{self}: takes at most {count} arguments by position, not {len(args)}")
        values = [*args, *(named.pop(each.name, each.default) for each in self.parameters[len(args) :])]
        if named:
            raise RuntimeError(f"{self}: got the unknown or repeated arguments {sorted(named)}")
        for parameter, value in zip(self.parameters, values, strict=True):
            if value is REQUIRED:
                raise RuntimeError(f"{self}: the argument {parameter.name!r} is missing")
            if not parameter.accepts(value):
                raise RuntimeError(
                    f"{self}: the argument {parameter.name!r} cannot be {type(value).__name__}"
                )
        names = [parameter.name for parameter in self.parameters[count:]]
        return tuple(values[:count]), dict(zip(names, values[count:], strict=True))


def _type_name(hint: Any, where: str) -> str:
    origin, inner = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        kinds = [kind for kind in inner if kind is not type(None)]
        optional = "?" * (len(kinds) < len(inner))
        if len(kinds) == 1:
            return _type_name(kinds[0], where) + optional
        if {*kinds} == {int, float, bool}:
            return "Scalar" + optional
    elif origin in (list, collections.abc.Sequence) and inner:
        return _type_name(inner[0], where) + "[]"
    elif hint in _TYPE_NAMES:
        return _TYPE_NAMES[hint]
    problem = "has no annotation" if hint is REQUIRED else f"has the annotation {hint!r}"
    raise ValueError(
        f"infer_schema: {where} {problem}; use Tensor, int, float, bool, str, dtype, device, or lists or optionals of them"
    )


def _results(hint: Any) -> str:
    if hint is None or hint is type(None):
        return "()"
    if typing.get_origin(hint) is tuple:
        return f"({', '.join(_type_name(kind, 'a result') for kind in typing.get_args(hint))})"
    return _type_name(hint, "the result")


def infer_schema(
    prototype_function: Callable[..., Any],
    /,
    *,
    mutates_args: str | Iterable[str],
    op_name: str | None = None,
) -> str:
    """The schema of an annotated function that writes to these arguments, or to any if that is 'unknown'."""
    signature = inspect.signature(prototype_function, eval_str=True)
    is_unknown = mutates_args == "unknown"
    written = set() if is_unknown else set(mutates_args)
    if strays := written - signature.parameters.keys():
        raise ValueError(f"infer_schema: mutates_args has {sorted(strays)}, which are no parameters")
    items: list[str] = []
    for position, (name, parameter) in enumerate(signature.parameters.items()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise ValueError(
                f"infer_schema: an op has a fixed list of parameters, so it cannot take {parameter}"
            )
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in items:
            items.append("*")
        kind = _type_name(parameter.annotation, f"the parameter {name!r}")
        if is_unknown or name in written:
            kind = kind.replace("Tensor", f"Tensor(a{position}!)")
        default = parameter.default
        if isinstance(default, str | _C.device):
            default = f'"{default}"'
        elif isinstance(default, _C.dtype):
            default = default._name
        items.append(f"{kind} {name}" if default is REQUIRED else f"{kind} {name}={default}")
    return f"{op_name or ''}({', '.join(items)}) -> {_results(signature.return_annotation)}"
