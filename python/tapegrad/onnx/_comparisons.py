"""Notes where a model's Python code compares a tensor's size, and works out the sizes at which the answer changes.

While it watches, sizes are a subclass of int that remembers the arithmetic done on it. What is noted only suggests
sizes to trace at: the traces decide whether the graphs agree.
"""

import builtins
import collections
import contextlib
import functools
import operator
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from types import FrameType
from typing import Any

import numpy as np

from .._C import Var
from .._replay import _known  # noqa: F401 (it must list the real `len`, before that is replaced)
from .._types import Size

# A number, or (function, formula, formula).
_Formula = Any
# The left side less the right of each comparison, by its place in the code and its turn there.
Comparisons = dict[tuple[Any, ...], _Formula]
_DEEPEST = 8  # of a formula; beyond that its value stands for it
_LARGEST = 1 << 17  # formulas are tried at every size up to this


class _Thread(threading.local):
    comparisons: Comparisons | None = None
    turns: collections.Counter[Any]


_thread = _Thread()


class _Derived:
    """A number that comes from a size."""

    formula: _Formula
    depth = 0


class _Int(_Derived, int):
    def __hash__(self) -> int:
        return hash(int(self))


class _Float(_Derived, float):
    def __hash__(self) -> int:
        return hash(float(self))


class _Read(int):
    """In a formula, a size as it was read, and not a constant."""


def _plain(number: Any) -> Any:
    return int(number) if type(number) is _Int else float(number) if type(number) is _Float else number


def _formula(number: Any) -> _Formula:
    return getattr(number, "formula", _Read(number) if type(number) is _Int else _plain(number))


def _note(frame: FrameType, left: Any, right: Any) -> None:
    if _thread.comparisons is not None:
        place = frame.f_code, frame.f_lasti
        _thread.turns[place] += 1
        _thread.comparisons[(*place, _thread.turns[place])] = operator.sub, _formula(left), _formula(right)


def _arithmetic(function: Callable[..., Any], *, is_reflected: bool) -> Callable[..., Any]:
    def method(self: _Derived, other: Any, *modulus: int) -> Any:
        operands = (other, self) if is_reflected else (self, other)
        if not isinstance(other, int | float):
            return NotImplemented
        value = function(*map(_plain, operands), *modulus)
        if modulus or type(value) not in (int, float):
            return value
        result = _Int(value) if type(value) is int else _Float(value)
        if (depth := 1 + max(self.depth, getattr(other, "depth", 0))) <= _DEEPEST:
            result.formula, result.depth = (function, *map(_formula, operands)), depth
        return result

    return method


def _comparison(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def method(self: _Derived, other: Any = 0) -> Any:
        if not isinstance(other, int | float | np.integer | np.floating):
            return NotImplemented
        _note(sys._getframe(1), self, other)
        return function(_plain(self), _plain(other))

    return method


_METHODS = {
    **{
        f"__{prefix}{name}__": _arithmetic(getattr(operator, f"__{name}__"), is_reflected=bool(prefix))
        for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "and", "rshift")
        for prefix in ("", "r")
    },
    **{f"__{name}__": _comparison(getattr(operator, name)) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    "__pow__": _arithmetic(pow, is_reflected=False),
    "__bool__": _comparison(operator.ne),
    "__neg__": lambda self: self * -1,
    "__abs__": lambda self: self * -1 if self < 0 else self + 0,
    "__divmod__": lambda self, other: (self // other, self % other),
}
for _name, _method in _METHODS.items():
    setattr(_Derived, _name, _method)


def _watched(found: Any, reader: FrameType) -> Any:
    """A size or a shape, as the code in this frame is to get it."""
    if _thread.comparisons is None or reader.f_globals.get("__package__") == __package__:
        return found
    if isinstance(found, Size):
        return tuple.__new__(Size, map(_Int, found))
    return _Int(found) if type(found) is int else found


class _MethodStandIn:
    """The class itself still shows the real member, which is what a `__torch_function__` knows."""

    def __init__(self, real: Any) -> None:
        self.stands_for = real

    def __get__(self, tensor: Var | None, owner: type | None = None) -> Any:
        method = self.stands_for.__get__(tensor, owner)
        if tensor is None or _thread.comparisons is None:
            return method
        return lambda *args, **kwargs: _watched(method(*args, **kwargs), sys._getframe(1))


class _PropertyStandIn(_MethodStandIn):
    def __get__(self, tensor: Var | None, owner: type | None = None) -> Any:
        return _watched(self.stands_for.__get__(tensor, owner), sys._getframe(1))

    def __set__(self, tensor: Var, value: Any) -> None:
        self.stands_for.__set__(tensor, value)


def _len_stand_in(real: Callable[[Any], int]) -> Callable[[Any], Any]:
    """Python makes a plain int of whatever `__len__` gives, so `len` itself has to be replaced."""

    @functools.wraps(real)  # so that it pickles as `len`
    def length(sized: Any, /) -> Any:
        if _thread.comparisons is None or not isinstance(sized, Var):
            return real(sized)
        return _watched(real(sized), sys._getframe(1))

    return length


# A reader keeps one stand-in, or another thread's replay would be recorded again at each trace.
_STAND_INS: dict[tuple[Any, str], Callable[[Any], Any]] = {
    (builtins, "len"): functools.cache(_len_stand_in),
    (Var, "shape"): functools.cache(_PropertyStandIn),
    **{(Var, name): functools.cache(_MethodStandIn) for name in ("size", "numel", "nelement")},
}
_patching = threading.Lock()  # guards the next two
_watchers: set[int] = set()
_replaced: dict[tuple[Any, str], Any] = {}


def _set_watching(is_watching: bool) -> None:
    """The first thread to watch replaces the readers, and the last one puts back those that it found."""
    with _patching:
        (_watchers.add if is_watching else _watchers.discard)(threading.get_ident())
        for (owner, name), stand_in_for in _STAND_INS.items():
            if _watchers:
                setattr(owner, name, stand_in_for(_replaced.setdefault((owner, name), vars(owner)[name])))
            elif (owner, name) in _replaced:
                setattr(owner, name, _replaced[owner, name])
                del _replaced[owner, name]


@contextlib.contextmanager
def noting(comparisons: Comparisons) -> Iterator[None]:
    """Adds to `comparisons` those of this thread. Other threads get plain sizes meanwhile."""
    _thread.comparisons, _thread.turns = comparisons, collections.Counter()
    try:
        _set_watching(True)
        yield
    finally:
        _thread.comparisons = None
        _set_watching(False)


def _along(numbers: tuple[Any, ...], sizes: tuple[int, ...], grid: Any) -> Any:
    """Straight lines between the numbers that were seen at these sizes, and on beyond the first and the last."""
    known = np.clip(np.array(numbers, object), -1e300, 1e300).astype(float)
    if len(sizes) > 1:
        slope = (known[-1] - known[0]) / (sizes[-1] - sizes[0])
    else:
        slope = type(numbers[0]) is _Read and numbers == sizes
    values = np.interp(grid, sizes, known) + slope * (grid - np.clip(grid, sizes[0], sizes[-1]))
    return np.rint(values) if all(isinstance(number, int) for number in numbers) else values


def _values(formulas: tuple[_Formula, ...], sizes: tuple[int, ...], grid: Any) -> Any:
    """A formula at the sizes in `grid`, given what it was at `sizes`."""
    if all(type(formula) is not tuple for formula in formulas):
        return _along(formulas, sizes, grid)
    if any(type(formula) is not tuple for formula in formulas):
        return np.zeros(len(grid))
    (function, *_), *sides = zip(*formulas, strict=True)
    left, right = (_values(side, sizes, grid) for side in sides)
    if function in (operator.and_, operator.rshift):
        left, right = left.astype(np.int64), right.astype(np.int64)
    return function(left, right)


def sizes_with_other_answers(runs: Mapping[int, Comparisons], least: int, most: int) -> list[int]:
    """From the runs at some sizes of one dimension: the first size for each set of answers that none of them had."""
    seen = collections.defaultdict(list)
    for size in sorted(runs):
        for key, formula in runs[size].items():
            seen[key].append((size, formula))
    grid = np.union1d(np.arange(least, min(most, _LARGEST) + 1), list(runs))
    kinds = np.zeros(len(grid), np.int64)  # equal for sizes at which all comparisons come out alike
    for samples in set(map(tuple, seen.values())):
        sizes, formulas = zip(*samples, strict=True)
        if len(sizes) > 1 and len(set(formulas)) == 1:
            continue
        with np.errstate(all="ignore"):
            gaps = _values(formulas, sizes, grid)
            kinds = np.unique(3 * kinds + (gaps > 0) + (gaps >= 0), return_inverse=True)[1]
    firsts = np.unique(kinds, return_index=True)[1]
    untried = np.delete(firsts, kinds[np.searchsorted(grid, list(runs))])
    return sorted(grid[untried].tolist())
