"""The inputs of an export, with their names and their dynamic dimensions."""

import dataclasses
import enum
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from .. import nn
from .._C import Var
from ..func import _trees


class TrainingMode(enum.Enum):
    """The mode in which `export` runs a module: eval, the one that it is in, or training."""

    EVAL = 0
    PRESERVE = 1
    TRAINING = 2


class OperatorExportTypes(enum.Enum):
    """PyTorch's ways to write an op that ONNX lacks. With any of them, `export` refuses such an op."""

    ONNX = 0
    ONNX_ATEN = 1
    ONNX_ATEN_FALLBACK = 2
    ONNX_FALLTHROUGH = 3


@dataclasses.dataclass(frozen=True)
class Dim:
    """A dynamic size for `dynamic_shapes`. The model is traced only between `min` and `max`, and exported for those.

    `Dim.DYNAMIC` and `Dim.AUTO` are sizes without a name, and `Dim.STATIC` is the example's size.
    """

    name: str
    min: int | None = dataclasses.field(default=None, kw_only=True)
    max: int | None = dataclasses.field(default=None, kw_only=True)

    AUTO: ClassVar["Dim"]
    DYNAMIC: ClassVar["Dim"]
    STATIC: ClassVar[None] = None

    def allows(self, size: int) -> bool:
        """Whether the size is within the bounds."""
        return (self.min or 0) <= size <= (self.max or size)


Dim.AUTO = Dim.DYNAMIC = Dim("")


def _tensors(tree: Any) -> list[Var]:
    return [leaf for leaf in _trees.leaves(tree) if isinstance(leaf, Var)]


def named(given: Sequence[str] | None, defaults: list[str], role: str) -> list[str]:
    if isinstance(given, str) or len(given or ()) > len(defaults):
        raise ValueError(f"export: {role} must be a list of at most {len(defaults)} names, not {given!r}")
    return [*(given or ()), *defaults[len(given or ()) :]]


def dims_by_axis(given: Any, name: str, rank: int) -> dict[int, Dim]:
    """From an entry of `dynamic_shapes`: a dict by axis, a list of all axes, or None."""
    dims = {}
    for axis, dim in given.items() if isinstance(given, Mapping) else enumerate(given or ()):
        if not isinstance(axis, int) or not -rank <= axis < rank:
            raise ValueError(f"export: {name!r} has {rank} dimensions, and so no axis {axis!r}")
        if not isinstance(dim, Dim | str | int | None):
            raise TypeError(f"export: a dimension is a Dim, a name or None, not {dim!r}")
        if isinstance(dim, Dim | str):
            own = dim if isinstance(dim, Dim) else Dim(dim)
            dims[axis % rank] = dataclasses.replace(own, name=own.name or f"{name}_dim_{axis % rank}")
    return dims


def as_shape_entry(axes: Mapping[int, str] | Sequence[int]) -> Mapping[int, Any]:
    """An entry of `dynamic_axes` as one of `dynamic_shapes`."""
    return axes if isinstance(axes, Mapping) else dict.fromkeys(axes, Dim.DYNAMIC)


def _entries(argument: Any, spec: Any) -> list[Any]:
    """The entry of `dynamic_shapes` for each tensor in an argument."""
    if isinstance(argument, Var):
        return [spec]
    if spec is None or not _tensors(argument):
        return [None] * len(_tensors(argument))
    if isinstance(argument, Mapping) and isinstance(spec, Mapping) and spec.keys() <= argument.keys():
        return [entry for key, child in argument.items() for entry in _entries(child, spec.get(key))]
    children = list(argument.values()) if isinstance(argument, Mapping) else argument
    if isinstance(children, tuple | list) and isinstance(spec, tuple | list) and len(spec) == len(children):
        return [entry for child, part in zip(children, spec, strict=True) for entry in _entries(child, part)]
    raise ValueError(f"export: dynamic_shapes must be nested as the arguments are, and {spec!r} is not")


class Arguments:
    """A call's arguments. Their tensors are the graph's inputs, and all else is fixed."""

    def __init__(self, model: Callable[..., Any], args: Any, kwargs: Mapping[str, Any] | None) -> None:
        args = tuple(args) if isinstance(args, tuple | list) else (args,)
        if kwargs is None and args and isinstance(args[-1], dict):
            args, kwargs = args[:-1], args[-1]
        try:
            parameters = inspect.signature(
                model.forward if isinstance(model, nn.Module) else model
            ).parameters
        except (TypeError, ValueError):
            parameters = inspect.Signature().parameters
        positional = [name for name, p in parameters.items() if p.kind <= p.POSITIONAL_OR_KEYWORD]
        self._count, kwargs = len(args), kwargs or {}
        self._by_name = {positional[i] if i < len(positional) else f"args_{i}": x for i, x in enumerate(args)}
        if twice := self._by_name.keys() & kwargs.keys():
            raise TypeError(f"export: {min(twice)!r} is in both args and kwargs")
        self._by_name |= {name: kwargs[name] for name in (*parameters, *kwargs) if name in kwargs}
        self._model = model
        self.tensors = _tensors(self._by_name)
        if any(x.is_sparse or x.is_meta for x in self.tensors):
            raise ValueError("export: the examples need elements, and cannot be sparse or on the meta device")

    def default_names(self) -> list[str]:
        counts = {name: len(_tensors(x)) for name, x in self._by_name.items()}
        return [name if count == 1 else f"{name}_{i}" for name, count in counts.items() for i in range(count)]

    def shape_entries(self, dynamic_shapes: Any) -> list[Any]:
        return _entries(self._by_name, dynamic_shapes)

    def call(self, tensors: list[Var]) -> list[Var]:
        """The model's results, with these tensors for the examples'."""
        remaining = iter(tensors)
        given = list(
            _trees.mapped(lambda x: next(remaining) if isinstance(x, Var) else x, self._by_name).items()
        )
        results = _trees.leaves(
            self._model(*(x for _, x in given[: self._count]), **dict(given[self._count :]))
        )
        for result in results:
            if not isinstance(result, Var | None):
                raise TypeError(f"export: the model must return tensors, not {type(result).__name__}")
        if all(result is None for result in results):
            raise TypeError("export: the model returns no tensor")
        return _tensors(results)
