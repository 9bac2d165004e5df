"""Works out where the traces hold: at the sizes for which Python would learn just what it learnt in one of them."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from .._tracing import Trace
from ._fitting import Column, Fitter
from ._formulas import SIZE, Formula, dims_in, evaluator, is_constant, joined, parts_of, resolved
from ._lines import Line
from ._matching import Mismatch
from ._watching import Note, Watcher

Sizes = dict[str, int]


class Run(NamedTuple):
    sizes: Sizes
    trace: Trace
    watcher: Watcher


def check_program(first: Run, other: Run) -> None:
    """Python has to make the same calls, whatever its comparisons came to."""
    ours, theirs = first.watcher, other.watcher
    for index, (step, own) in enumerate(zip(ours.steps, theirs.steps, strict=False)):
        if step.call != own.call:
            causes = [
                note for key, note in theirs.notes.items() if key not in ours.notes and note.step <= index
            ]
            line = causes[-1].line if causes else own.line
            raise Mismatch(f"it goes another way for {other.sizes} than for {first.sizes}, at {line}")


class Conditions:
    """The formulas of the numbers of the `regular` runs, which all have one graph, and the conditions on the sizes.

    Dimensions of size 1 broadcast, and so take other views and sums. Where that sets a run `apart`, the graph holds for
    it if the same ops compute, and the formulas give its numbers.
    """

    def __init__(self, regular: Sequence[Run], apart: Sequence[Run]) -> None:
        self.regular, self.fitter = regular, Fitter([run.sizes for run in regular])
        self._formulas: list[Formula | None] = []
        self._resolved = functools.cache(lambda formula: resolved(formula, self._formula_of))
        self._arguments: list[int] = []  # the numbers that Python gave
        columns: list[Column] = []
        for index, numbers in enumerate(zip(*(run.watcher.numbers for run in regular), strict=True)):
            column, given = tuple(x.value for x in numbers), dict.fromkeys(x.formula for x in numbers)
            for formula in given if len(set(column)) > 1 else ():
                if not is_constant(formula):
                    self.fitter.adopt(column, self._resolved(formula))
            columns.append(column)
            sources = (
                columns[x[1]] for x in numbers[0].beside if numbers[0].formula is None and not is_constant(x)
            )
            self._formulas.append(self.fitter.find(column, tuple(sources)))
            if numbers[0].formula is not None:
                self._arguments.append(index)
        holds = [self._holds_for(run) for run in apart]
        self.held = [*regular, *itertools.compress(apart, holds)]
        # Conditions that leave out the small sizes for which the formulas are wrong.
        self.least = [
            c for run, is_held in zip(apart, holds, strict=True) if not is_held for c in self._above(run)
        ]
        self.paths = [self._notes_of(run) for run in self.held]

    def _formula_of(self, index: int) -> Formula:
        if self._formulas[index] is None:
            numbers = [run.watcher.numbers[index] for run in self.regular]
            values = ", ".join(str(number.value) for number in numbers)
            raise Mismatch(f"a number at {numbers[0].line} is {values} in turn, by no simple formula")
        return self._formulas[index]

    def check(self, example: Sizes) -> None:
        """Each argument needs a formula, and the graph has to hold for the example."""
        if all(run.sizes != example for run in self.held):
            raise Mismatch(f"its numbers follow another formula for the example's {example}")
        for index in self._arguments:
            self._formula_of(index)

    @functools.cached_property
    def _of_operands(self) -> list[Formula | None]:
        """For the ops' operands: each number, and each count of elements."""
        lists = ([x for _, operands in run.trace.steps for x in operands] for run in self.regular)
        formulas = []
        for shapes in zip(*lists, strict=False):
            factors = [self.fitter.find(column) for column in zip(*shapes, strict=False)]
            formulas.append(None if None in factors else joined("mul", factors or [1]))
        return formulas

    def _holds_for(self, run: Run) -> bool:
        if [name for name, _ in run.trace.steps] != [name for name, _ in self.regular[0].trace.steps]:
            raise Mismatch(f"it computes something else for {run.sizes}")
        value = evaluator(run.sizes)

        def gives(formula: Formula | None, number: float) -> bool:
            if formula is None or is_constant(formula):
                return formula is None or formula == number or number != number
            return math.isclose(value(formula), number, rel_tol=1e-12)

        wrong = [x for f, x in zip(self._formulas, run.watcher.numbers, strict=True) if not gives(f, x.value)]
        if wrong and wrong[0].formula is not None and is_constant(wrong[0].formula):
            raise Mismatch(f"it gives another number for {run.sizes}, at {wrong[0].line}")
        ours = [math.prod(x) for _, operands in run.trace.steps for x in operands]
        return not wrong and len(ours) == len(self._of_operands) and all(map(gives, self._of_operands, ours))

    def _above(self, run: Run) -> list[Formula]:
        """That a small size of this run has grown to the next that holds. The second marks those between as untried."""
        small = {
            name: n for name, n in run.sizes.items() if all(n < other.sizes[name] for other in self.regular)
        }
        if not small:
            raise Mismatch(f"its numbers follow another formula for {run.sizes}")
        nexts = {
            name: min(x.sizes[name] for x in self.held if x.sizes[name] > n) for name, n in small.items()
        }
        return [
            joined("or", (("le", n, (SIZE, name)) for name, n in nexts.items())),
            joined("or", (("lt", n, (SIZE, name)) for name, n in small.items())),
        ]

    @functools.cached_property
    def _varying_facts(self) -> set[object]:
        first: dict[object, object] = {}
        facts = (item for run in self.held for item in run.watcher.facts.items())
        return {key for key, (value, _) in facts if first.setdefault(key, value) != value}

    def _notes_of(self, run: Run) -> list[Note]:
        """What Python learnt, and that each of its arguments is what the graph takes it for."""
        notes = list(run.watcher.notes.values())
        for key in self._varying_facts & run.watcher.facts.keys():
            what, line = "a tensor's values or layout", run.watcher.facts[key][1]
            notes += [Note((SIZE, name), size, what, line) for name, size in run.sizes.items()]
        notes = [note._replace(formula=self._resolved(note.formula)) for note in notes]
        value = evaluator(run.sizes)
        for index in self._arguments:
            number, fitted = run.watcher.numbers[index], self._formulas[index]
            own = number.formula if is_constant(number.formula) else self._resolved(number.formula)
            if fitted is not None and own != fitted:
                notes.append(Note(("eq", own, fitted), True, "", number.line))
            if type(number.value) is int and number.beside and not is_constant(own):
                notes += [
                    Note(turn, bool(value(turn)), "", number.line) for turn in self._turns(own, number.beside)
                ]
        return list({note[:2]: note for note in notes[::-1] if not is_constant(note.formula)}.values())[::-1]

    def _turns(self, argument: Formula, beside: tuple[Formula, ...]) -> list[Formula]:
        """How an op may compare an integer: a negative one counts from the end, and a large one stops there."""
        parts = parts_of(argument)
        if all(part >= 0 if is_constant(part) else part[0] in (SIZE, "add", "mul") for part in parts):
            return []
        turns = [("le", argument, bound) for bound in (-2, -1, 0)]
        if any(part in self.fitter.irregular for part in parts):
            turns += [
                ("le", ("mul", argument, sign), self._resolved(size)) for size in beside for sign in (1, -1)
            ]
        return turns

    def extents(self) -> dict[Formula, tuple[int, int]]:
        """The least and the most that was traced, of each size whose extremes need not lie at those of a dimension.

        A slice may stop at any limit, and only traces on both sides of that show it.
        """
        sizes = {
            f for f, x in zip(self._formulas, self.held[0].watcher.numbers, strict=True) if x.formula is None
        }
        value = evaluator({name: [run.sizes[name] for run in self.held] for name in self.held[0].sizes})
        formulas = [*self.fitter.irregular, *sorted((f for f in sizes if len(dims_in(f)) > 1), key=repr)]
        return {formula: (int(value(formula).min()), int(value(formula).max())) for formula in formulas}

    def checks(self) -> list[tuple[str, Formula]]:
        """What the file has to check, each with the end of a sentence that says so."""
        checks = [
            ("the sizes at which its formulas are known to hold", c)
            for c in (*self.least, *self.fitter.doubts)
        ]
        for formula, (least, most) in self.extents().items():
            names = " and ".join(sorted(dims_in(formula)))
            within = "and", ("le", least, formula), ("le", formula, most)
            checks.append((f"a size of {least} to {most} that comes from {names}", within))
        lines: dict[Formula, Line] = {}
        paths = [[_as_condition(note, lines) for note in path] for path in self.paths]
        shared = [condition for condition in paths[0] if all(condition in path for path in paths)]
        ways = dict.fromkeys(tuple(c for c in path if c not in shared) for path in paths)
        checks += [(f"the sizes that act as traced at {lines[c].briefly}", c) for c in shared]
        if () not in ways:
            places = list(dict.fromkeys(lines[c].briefly for way in ways for c in way))
            either = joined("or", (joined("and", way) for way in ways))
            checks.append((f"the sizes that act as traced at {', '.join(places[:8])}", either))
        return list(dict.fromkeys(checks))


def _as_condition(note: Note, lines: dict[Formula, Line]) -> Formula:
    condition = note.formula if note.value else ("not", note.formula)
    condition = ("eq", note.formula, note.value) if note.escape else condition
    lines.setdefault(condition, note.line)
    return condition
