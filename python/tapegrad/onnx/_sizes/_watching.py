"""Watches one call of a model: what its Python code asks of tapegrad, and what it learns of the sizes.

The bindings hand every call to the watcher (csrc/bindings/overrides.h). Sizes come back as symbols, and a symbol that
is an op's argument gives nothing away.
"""

import collections
import enum
import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from ... import _C
from ..._C import Var
from ..._types import Size
from .._values import Value, digest
from ._formulas import SEEN, Formula
from ._inner import inner_numbers, note_ones
from ._lines import Line, current_line
from ._symbols import Symbol, symbolic_len

# A call that gives Python anything but tensors gives away its tensors' sizes, unless it is one of these.
_OF_THE_DTYPE = ("is_floating_point", "is_complex", "is_signed", "element_size", "result_type")
_OF_THE_KIND = (*_OF_THE_DTYPE, "dim", "is_pinned", "data_ptr")
_OF_THE_ORDER = ("is_contiguous", "dim_order")
_OF_THE_LAYOUT = ("stride", "storage_offset")
_OF_THE_SHAPE = ("shape", "size", "numel", "nelement", "__len__")
_VIEWS_OR_COPIES = ("contiguous", "reshape", "reshape_as", "flatten", "ravel")
_OF_THE_DISPATCH = ("_is_overridden", "_overriders", "_with_class", "_disabled_torch_function_impl")


class Step(NamedTuple):
    """A call that Python made. Its numbers are listed apart."""

    call: tuple[Any, ...]
    line: Line


class Number(NamedTuple):
    """A size of a result, or an argument. Only the latter has a formula, which may be the plain number."""

    value: float
    formula: Formula
    line: Line
    beside: tuple[Formula, ...] = ()  # the sizes of its call's tensors; for a result, the arguments too


class Note(NamedTuple):
    """What Python learnt: the answer to a comparison, or with `escape` what a number was made into."""

    formula: Formula
    value: Any
    escape: str
    line: Line
    step: int = 0


class _Names(frozenset[tuple[int, int]]):
    """Each result that a tensor has been, with the writes since. At size 1, `contiguous` makes one tensor of two."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Names) and not self.isdisjoint(other)

    __hash__ = None  # type: ignore[assignment]


class _Outline(NamedTuple):
    id: int
    storage: int
    version: int
    shape: Size


def _outline(tensor: Var) -> _Outline:
    return _Outline(*_C._outline(tensor))


def _tensors_in(tree: Any) -> list[Var]:
    if isinstance(tree, list | tuple):
        return [x for item in tree for x in _tensors_in(item)]
    return [tree] if isinstance(tree, Var) else []


class Watcher:
    """Calls that have the same `steps` have the same Python program, and their `numbers` correspond."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.numbers: list[Number] = []
        self.notes: dict[Any, Note] = {}
        # What Python learnt that has no formula. A key must have one value at all sizes.
        self.facts: dict[Any, tuple[Any, Line]] = {}
        self.is_open = False
        self._reads: collections.Counter[int] = collections.Counter()  # of values, within each step
        # By a tensor's id: each result that it has been, with its version then.
        self._names: dict[int, list[tuple[int, int]]] = {}
        # By storage: the version and the shape at a copy that would be a view if some sizes were 1.
        self._copies: dict[int, list[tuple[int, Size]]] = collections.defaultdict(list)
        self._shapes: dict[int, Size] = {}

    def run(self, function: Callable[[], list[Var]], inputs: list[Var]) -> list[Var]:
        self._first_id = min(x.id for x in inputs)
        self._add_step(("inputs",), inputs, self._line())
        self.is_open = True
        try:
            with symbolic_len():
                results: list[Var] = _C._watch(self, function)
        finally:
            self.is_open = False
        line = self.steps[-1].line
        self._add_step(("outputs", self._described(results, line)), [], line)
        self._shapes.clear()
        return results

    def _line(self) -> Line:
        return current_line(Watcher.run.__code__)

    def note(self, formula: Formula, value: Any, escape: str = "") -> None:
        if self.is_open and (escape == "a key" or (formula, value) not in self.notes):
            line = self._line()
            if escape == "a key" and line.does_without_keys():
                raise TypeError("unhashable type: a dynamic size")
            if not (escape and line.only_shows(is_text=escape == "text")):
                self.notes.setdefault((formula, value), Note(formula, value, escape, line, len(self.steps)))

    def note_values(self, values: list[Value]) -> None:
        """Python has read these, or the graph holds what came of them as a constant."""
        self._reads[len(self.steps)] += 1
        self._note_fact(self._reads[len(self.steps)], digest(values))

    def _note_fact(self, key: Any, value: Any) -> None:
        self.facts[len(self.steps), key] = value, self._line()

    def __call__(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        is_property = function.__name__ == "__get__"
        name = (function.__self__ if is_property else function).__name__
        if name in _OF_THE_DISPATCH or name in _OF_THE_KIND:
            return _C._pass_on(function, args, kwargs)
        if name in _OF_THE_SHAPE:
            return self._read_shape(name, _C._pass_on(function, args, kwargs), *args, *kwargs.values())
        if is_property:
            result = _C._pass_on(function, args, kwargs)
            if isinstance(result, Var):
                self._add_step((name, self._described(args, line := self._line())), [result], line)
            return result
        given = args, tuple(kwargs.values())
        if name in _OF_THE_ORDER:
            result = _C._pass_on(function, args, kwargs)
            ones = note_ones(self._shape(args[0]))
            self._note_fact((name, min(self._names.get(args[0].id, [()])), ones, repr(given[1])), result)
            return result
        return self._call(name, function, args, kwargs)

    def _call(self, name: str, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        line, given = self._line(), (args, tuple(kwargs.values()))
        tensors, first, count = _tensors_in(given), len(self.numbers), len(self.steps)
        call = name, tuple(kwargs), self._described(given, line)
        sizes: list[Any] = [size for x in tensors for size in self._shape(x)]
        arguments, beside = [], tuple(size.formula if type(size) is Symbol else size for size in sizes)
        for index, number in enumerate(self.numbers[first:], first):
            if type(number.formula) is tuple:
                arguments.append(Symbol(self, number.value, number.formula))
                self.numbers[index] = number._replace(beside=beside)
        given_numbers = range(first, len(self.numbers))
        shape = self._shape(tensors[0]) if tensors else Size()
        try:
            if any(map(callable, args)):  # which may be the model's code, and be handed the other arguments
                result = _C._pass_on(function, args, kwargs)
            else:
                result = _C._pass_on(function, _plain(args), {key: _plain(x) for key, x in kwargs.items()})
        except Exception:
            self._give_away([*sizes, *arguments], "an exception that it catches")
            raise
        results = _tensors_in(result) or (tensors[:1] if result is None else [])
        inner = len(self.numbers)
        self._described(inner_numbers(name, shape, [_outline(x).shape for x in results], args, kwargs), line)
        if name in _VIEWS_OR_COPIES and _outline(tensors[0]).storage != _outline(result).storage:
            for outline in map(_outline, (tensors[0], result)):
                self._copies[outline.storage].append((outline.version, shape))
        gives_sizes = name in _OF_THE_LAYOUT or type(result) is Size
        if results or arguments or gives_sizes or len(self.steps) > count:
            beside += tuple((SEEN, i) for i in (*given_numbers, *range(inner, len(self.numbers))))
            self._add_step(call, results, line, beside)
        else:  # a question, which one path may ask and another not
            del self.numbers[first:]
        if gives_sizes:
            return self._symbols(result, line)
        if not results and name != "_as_argument":
            is_private = name.startswith("_") and not name.endswith("__")
            self._give_away(arguments if is_private else [*sizes, *arguments], f"the result of {name}")
        return result

    @staticmethod
    def _give_away(numbers: Iterable[Any], how: str) -> None:
        for number in numbers:
            if type(number) is Symbol:
                number.plain(how)

    def _read_shape(self, name: str, result: Any, tensor: Var, *dim: Any) -> Any:
        shape = self._shape(tensor)
        if name in ("numel", "nelement"):
            return math.prod(shape)
        return shape if isinstance(result, Size) else shape[dim[0] if dim else 0]

    def _shape(self, tensor: Var) -> Size:
        """That of a weight is plain."""
        id_, _, _, shape = _outline(tensor)
        if id_ not in self._shapes and id_ >= self._first_id:
            self._add_step(("new",), [tensor], self._line())
        return self._shapes.get(id_, shape)

    def _symbols(self, sizes: Any, line: Line, beside: tuple[Formula, ...] = ()) -> Any:
        if isinstance(sizes, tuple):
            return tuple.__new__(type(sizes), [self._symbols(size, line, beside) for size in sizes])
        self.numbers.append(Number(sizes, None, line, beside))
        return Symbol(self, sizes, (SEEN, len(self.numbers) - 1))

    def _add_step(
        self, call: tuple[Any, ...], results: list[Var], line: Line, beside: tuple[Formula, ...] = ()
    ) -> None:
        ranks: list[int] = []
        for x in results:
            id_, storage, version, shape = _outline(x)
            for then, copied in self._copies.get(storage, ()):
                if version != then:
                    note_ones(copied)
            self._names.setdefault(id_, []).append(((len(self.steps) << 32) + len(ranks), version))
            self._shapes[id_] = self._symbols(shape, line, beside)
            ranks.append(len(shape))
        self.steps.append(Step((*call, ranks), line))

    def _described(self, given: Any, line: Line) -> Any:
        """What tells this argument from another, but for its numbers, which are added to the list."""
        if type(given) is Symbol:
            self.numbers.append(
                Number(given.value, given.formula if given.notes is self else given.value, line)
            )
            return type(given.value)
        if isinstance(given, np.number | np.bool_):
            given = given.item()
        if type(given) in (int, float) and abs(given) < 2**62:
            self.numbers.append(Number(given, given, line))
            return type(given)
        if isinstance(given, Var):
            self._shape(given)
            id_, _, version, _ = _outline(given)
            names = [(name, version - then) for name, then in self._names.get(id_, ())]
            return _Names([*names, (-id_, 0)] if id_ < self._first_id else names)
        if isinstance(given, slice | list | tuple):
            items = (given.start, given.stop, given.step) if isinstance(given, slice) else given
            return isinstance(given, slice), [self._described(item, line) for item in items]
        if isinstance(given, np.ndarray):
            return given.shape, hash(given.tobytes())
        is_value = isinstance(given, int | float | complex | str | range | enum.Enum | _C.dtype)
        return repr(given) if is_value else type(given)


def _plain(given: Any) -> Any:
    """The same argument, with numbers for its symbols."""
    if type(given) is Symbol:
        return given.value
    if isinstance(given, slice):
        return slice(*_plain((given.start, given.stop, given.step)))
    if isinstance(given, list | tuple):
        items = list(map(_plain, given))
        if any(item is not old for item, old in zip(items, given, strict=True)):
            return items if isinstance(given, list) else tuple.__new__(type(given), items)
    return given
