"""The numbers that a model's Python code gets for sizes, while it is watched.

They are no subclass of `int`, so Python cannot learn their values but through a method here. Each such method notes
what it gave away: a comparison its answer, and any other the value itself.
"""

import builtins
import contextlib
import functools
import math
import operator
import threading
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np

from ..._C import Var
from ..._replay import _known  # noqa: F401 (it must list the real `len`, before that is replaced)
from ._formulas import Formula

_LONGEST = 100  # operations in a formula; beyond that its value stands for it


class Notes(Protocol):
    is_open: bool

    def note(self, formula: Formula, value: Any, escape: str = "") -> None: ...


class Symbol:
    """A size, or a number that comes from sizes. `isinstance` takes it for an `int` or a `float`."""

    __slots__ = ("formula", "length", "notes", "value")

    def __init__(self, notes: Notes, value: float, formula: Formula, length: int = 1) -> None:
        self.notes, self.value, self.formula, self.length = notes, value, formula, length

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.value)

    def plain(self, escape: str) -> Any:
        self.notes.note(self.formula, self.value, escape)
        return self.value

    def _formula_of(self, number: Any) -> Formula:
        """None for what no formula can hold."""
        if type(number) is Symbol:
            return number.formula if number.notes is self.notes else number.plain("a number")
        if isinstance(number, int | np.integer):
            return int(number) if abs(int(number)) < 2**62 else None
        return float(number) if isinstance(number, float) and not math.isnan(number) else None

    def apply(self, name: str, function: Callable[..., Any], *operands: Any) -> Any:
        """A comparison gives its answer, and arithmetic another symbol."""
        if self.notes.is_open and any(isinstance(x, Var) for x in operands):
            return NotImplemented  # the tensor's operator takes it as an argument
        formulas = [self._formula_of(x) for x in operands]
        length = 1 + sum(x.length for x in operands if type(x) is Symbol)
        if name and self.notes.is_open and None not in formulas and length <= _LONGEST:
            values = [x.value if type(x) is Symbol else x for x in operands]
            if name in ("truediv", "floordiv", "mod") and type(operands[1]) is Symbol:
                self.notes.note(("eq", formulas[1], 0), bool(values[1] == 0))
            value = function(*values)
            if name in ("eq", "lt", "le"):
                self.notes.note((name, *formulas), bool(value))
                return value
            if (number := self._formula_of(value)) is not None:
                return Symbol(self.notes, number, (name, *formulas), length)
        return function(*(x.plain("a number") if type(x) is Symbol else x for x in operands))

    def __eq__(self, other: object) -> Any:
        is_unlike = other is None or isinstance(other, str | tuple | list)
        return NotImplemented if is_unlike else self.apply("eq", operator.eq, self, other)

    def __ne__(self, other: object) -> Any:
        is_number = isinstance(other, int | float | np.integer)
        return not self == other if is_number or other is None else self.apply("", operator.ne, self, other)

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __pow__(self, power: Any, modulus: Any = None) -> Any:
        is_whole = type(power) is int and type(self.value) is int and power >= 0
        if modulus is None and is_whole and 0 < power <= 4:
            return functools.reduce(operator.mul, [self] * power)
        is_real = not is_whole and type(power) in (int, float) and self.apply("lt", operator.lt, 0, self)
        if modulus is None and is_real:
            return self.apply("pow", pow, self, power)
        return self.apply("", pow, self, power, modulus)

    def __hash__(self) -> int:
        return hash(self.plain("a key"))

    def __floor__(self) -> Any:
        return self if type(self.value) is int else self.apply("floor", math.floor, self)

    def __round__(self, digits: Any = None) -> Any:
        if digits is not None:
            return self.apply("", round, self, digits)
        return self if type(self.value) is int else self.apply("round", round, self)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.array(self.plain("a NumPy array"), dtype)

    def __getattr__(self, name: str) -> Any:
        getattr(self.value, name)
        return getattr(self.plain("a number"), name)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return type(self.value), (self.plain("a number"),)


def _binary(name: str, function: Callable[..., Any], *, is_reflected: bool = False) -> Callable[..., Any]:
    return lambda self, other: self.apply(name, function, *((other, self) if is_reflected else (self, other)))


def _escape(function: Callable[..., Any], what: str) -> Callable[..., Any]:
    return lambda self, *rest: function(self.plain(what), *rest)


_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod")
_METHODS = {
    **{
        prefix + name: _binary(
            name if name in _ARITHMETIC else "", getattr(operator, f"__{name}__"), is_reflected=bool(prefix)
        )
        for name in (*_ARITHMETIC, "and", "or", "xor", "lshift", "rshift")
        for prefix in ("", "r")
    },
    "rpow": _binary("", pow, is_reflected=True),
    "lt": _binary("lt", operator.lt),
    "le": _binary("le", operator.le),
    "gt": _binary("lt", operator.lt, is_reflected=True),
    "ge": _binary("le", operator.le, is_reflected=True),
    "neg": lambda self: self * -1,
    "invert": lambda self: -1 - self,
    "abs": lambda self: -self if self < 0 else self,
    "ceil": lambda self: -math.floor(-self),
    "trunc": lambda self: math.ceil(self) if self < 0 else math.floor(self),
    "divmod": lambda self, other: (self // other, self % other),
    "rdivmod": lambda self, other: (other // self, other % self),
    **dict.fromkeys(("pos", "copy", "deepcopy"), lambda self, *_: self),
    **{f.__name__: _escape(f, "a number") for f in (operator.index, int, float, complex)},
    **{f.__name__: _escape(f, "text") for f in (str, repr, format)},
}
for _name, _method in _METHODS.items():
    setattr(Symbol, f"__{_name}__", _method)


class _Thread(threading.local):
    is_watched = False


_thread = _Thread()
_patching = threading.Lock()  # guards the next one
_real_lens: list[Any] = []  # what each thread that is watched found


@functools.cache  # or another thread's replay would be recorded again at each trace
def _stand_in_for(real: Callable[[Any], int]) -> Callable[[Any], Any]:
    @functools.wraps(real)  # so that it pickles as `len`
    def length(sized: Any, /) -> Any:
        is_tensor = _thread.is_watched and getattr(type(sized), "__len__", None) is Var.__len__
        return sized.shape[0] if is_tensor and sized.ndim else real(sized)

    return length


@contextlib.contextmanager
def symbolic_len() -> Iterator[None]:
    """Python makes a plain int of whatever `__len__` gives, so `len` itself is replaced. Other threads see no change."""
    with _patching:
        _real_lens.append(_real_lens[0] if _real_lens else builtins.len)
        builtins.len = _stand_in_for(_real_lens[0])
    _thread.is_watched = True
    try:
        yield
    finally:
        _thread.is_watched = False
        with _patching:
            real = _real_lens.pop()
            if not _real_lens:
                builtins.len = real
