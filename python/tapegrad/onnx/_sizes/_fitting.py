"""Finds the formula of a number from its values at the sizes that were traced.

One op makes a size or a scale out of others by a product, a sum, a rounded division or a limit. So a number is sought
one such step from those found before it. Where several formulas fit, that they agree becomes a condition.
"""

import functools
import itertools
import math
import operator
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ._formulas import SIZE, Formula, evaluator

Column = tuple[float, ...]  # a number as each trace has it
_DIVISORS = np.arange(1, 1025)[:, None]
_MOST_DIVISORS = 64  # that may fit one number


def _plus(formula: Formula, number: int) -> Formula:
    return ("add", formula, number) if number else formula


def _divisions(term: Column, column: Column, has_floor: bool, has_ceiling: bool) -> list[tuple[int, int]]:
    """Each d with the least and the most b for which the column is (term + b) // d, or stops at its own extremes."""
    sizes, values = np.array(term, np.int64), np.array(column, np.int64)
    divisors = _DIVISORS[:1] if has_floor and has_ceiling and len(set(column)) == 2 else _DIVISORS
    gaps = divisors * values - sizes
    least = gaps[:, values > values.min() if has_floor else slice(None)].max(1)
    most = (gaps + divisors - 1)[:, values < values.max() if has_ceiling else slice(None)].min(1)
    fits = np.flatnonzero(least <= most)
    if len(fits) > _MOST_DIVISORS or len(_DIVISORS) - 1 in fits:
        return []
    return list(dict.fromkeys((int(i) + 1, int(b[i])) for i in fits for b in (least, most)))


class Fitter:
    def __init__(self, points: Sequence[Mapping[str, int]]) -> None:
        self._value = evaluator({name: [sizes[name] for sizes in points] for name in points[0]})
        self._factors: dict[Column, Formula] = {}
        for name in points[0]:
            self._factors.setdefault(tuple(sizes[name] for sizes in points), (SIZE, name))
        self._found: dict[Column, Formula] = dict(self._factors)
        self._failed: set[tuple[Column, int]] = set()  # each with how many had been found by then
        self.doubts: list[Formula] = []  # conditions that say that all the formulas that fit agree
        self.irregular: list[Formula] = []  # those of Python's own that need not grow or shrink with a size

    def adopt(self, column: Column, formula: Formula) -> None:
        """Takes the formula by which Python worked a number out, if it holds for all the traces."""
        if column in self._found or not np.allclose(self._value(formula), column, rtol=1e-12, atol=0):
            return
        if all(type(number) is int for number in column) and not self._linear(column):
            self._factors[column] = formula
            self.irregular.append(formula)
        self._found[column] = formula

    def find(self, column: Column) -> Formula | None:
        if len(set(column)) == 1 or all(number != number for number in column):
            return column[0]
        if column not in self._found and (column, len(self._found)) not in self._failed:
            found = None
            if all(abs(number) < 2**52 and number == int(number) for number in column):
                whole = tuple(map(int, column))
                found = self._linear(whole) or self._rounded_or_limited(whole)
            if found := found or self._power(column):
                self._found[column] = found
            else:
                self._failed.add((column, len(self._found)))
        return self._found.get(column)

    def _terms(self) -> Iterator[tuple[list[float], Formula]]:
        """Products of up to four sizes, and sums and differences of two."""
        for count in range(1, 5):
            for factors in itertools.combinations_with_replacement(self._factors, count):
                product = functools.reduce(lambda a, b: ("mul", a, b), map(self._factors.get, factors))
                yield list(map(math.prod, zip(*factors, strict=True))), product
            for a, b in itertools.combinations(self._factors, 2) if count == 2 else ():
                for name in ("add", "sub"):
                    yield list(map(getattr(operator, name), a, b)), (name, self._factors[a], self._factors[b])

    def _linear(self, column: Column) -> Formula | None:
        """a term + b, with whole a and b."""
        for term, formula in self._terms():
            other = next((i for i, number in enumerate(term) if number != term[0]), 0)
            a = int((column[other] - column[0]) // (term[other] - term[0] or 1))
            b = int(column[0] - a * term[0])
            if all(a * t + b == number for t, number in zip(term, column, strict=True)):
                found = _plus(formula if a == 1 else ("mul", formula, a), b)
                if b or formula[0] in ("add", "sub"):
                    self._factors[column] = found
                return found
        return None

    def _rounded_or_limited(self, column: Column) -> Formula | None:
        """What strides give, and the bounds of slices, which stop at the ends."""
        terms = [term for term in self._found if all(type(n) is int and abs(n) < 2**52 for n in term)]
        for has_ceiling, has_floor in itertools.product((False, True), repeat=2):
            options = [(fits, t) for t in terms if (fits := _divisions(t, column, has_floor, has_ceiling))]
            if options:
                break
        else:
            return None
        fits, term = min(options, key=lambda option: len(option[0]))
        # A floor that no trace reaches is left out, for the sake of smaller sizes.
        has_floor = has_floor and any((min(term) + b) // d < min(column) for d, b in fits)
        formulas = []
        for d, b in fits:
            formula = _plus(self._found[term], b) if d == 1 else ("floordiv", _plus(self._found[term], b), d)
            formula = ("max", formula, min(column)) if has_floor else formula
            formulas.append(("min", formula, max(column)) if has_ceiling else formula)
        self.doubts += [("eq", formulas[0], other) for other in formulas[1:]]
        self._factors[column] = formulas[0]
        return formulas[0]

    def _power(self, column: Column) -> Formula | None:
        """c term^p, as means and scales have."""
        floats = [(list(term), formula) for term, formula in self._found.items() if float in map(type, term)]
        for term, formula in itertools.chain(floats, self._terms()):
            for power in (1, -1, 0.5, -0.5) if min(term) > 0 else ():
                factor = column[0] / term[0] ** power
                pairs = zip(term, column, strict=True)
                if all(math.isclose(factor * t**power, number, rel_tol=1e-12) for t, number in pairs):
                    return "mul", ("pow", formula, power), factor
        return None
