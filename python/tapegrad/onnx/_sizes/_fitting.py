"""Finds the formula of a number from its values at the sizes that were traced.

One op makes a size or a scale out of others by a product, a sum, a rounded division or a limit. So a number is sought
one such step from those found before it. Where several formulas fit, that they agree becomes a condition.
"""

import functools
import itertools
import math
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from ._formulas import SIZE, Formula, evaluator, is_polynomial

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
        self._attempts: set[object] = set()  # one that failed is made again only when more is known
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

    def find(self, column: Column, sources: tuple[Column, ...] = ()) -> Formula | None:
        """`sources` are the sizes and arguments of the op that made this size, if those are known."""
        if len(set(column)) == 1 or all(number != number for number in column):
            return column[0]
        known = self._found.get(column)
        attempt = column, sources, 0 if known else len(self._found)
        if (known and (not sources or column in sources)) or attempt in self._attempts:
            return known
        self._attempts.add(attempt)
        if all(abs(number) < 2**52 and number == int(number) for number in column):
            known = self._whole(tuple(map(int, column)), known, sources)
        if found := known or self._power(column):
            self._found[column] = found
        return found

    def _whole(self, column: Column, known: Formula | None, sources: tuple[Column, ...]) -> Formula | None:
        found = known or self._linear(column)
        if found and is_polynomial(found):
            return found
        # Sizes that go in steps may agree by chance.
        fits = self._quotients(column, sources) or ([] if found else self._quotients(column, self._found))
        if fits and not found:
            found = self._factors[column] = fits[0]
        self.doubts += [("eq", found, other) for other in fits if other != found]
        return found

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

    def _quotients(self, column: Column, sizes: Iterable[Column]) -> list[Formula]:
        """What strides give, and ops that stop at an end."""
        terms = [t for t in sizes if t in self._found and all(type(n) is int and abs(n) < 2**52 for n in t)]
        for has_ceiling, has_floor in itertools.product((False, True), repeat=2):
            formulas = []
            for term in terms:
                for d, b in _divisions(term, column, has_floor, has_ceiling):
                    formula = _plus(self._found[term], b)
                    formula = formula if d == 1 else ("floordiv", formula, d)
                    # A floor that no trace reaches is left out, for the sake of smaller sizes.
                    formula = ("max", formula, min(column)) if (min(term) + b) // d < min(column) else formula
                    formulas.append(("min", formula, max(column)) if has_ceiling else formula)
            if formulas:
                return formulas
        return []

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
