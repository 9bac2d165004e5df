"""Chooses the sizes at which a model with dynamic dimensions is traced, and so the range in which its file holds."""

import math
from collections.abc import Callable, Iterable

from ... import _C
from ..._C import Var
from .._arguments import Dim
from .._tracing import Limits, Trace
from .._values import OnnxExporterError, Value, digest
from ._conditions import Conditions, Run, Sizes, check_program
from ._graph import guarded_outputs
from ._matching import Mismatch, matched
from ._search import MOST_TRACES, untried
from ._watching import Watcher

_NEAR_PROBES = 3
# Sizes grow by steps, so that a Python loop over a size shows while it is still short.
_FAR_PROBES = (259, 16_387, 1_048_579)
_FARTHEST = 1 << 24
_LIMITS, _LIMITS_FOR_A_MAX = Limits(1 << 24, 1 << 32), Limits(1 << 28, 1 << 40)


def _resized(x: Var, sizes: dict[int, int], *, is_dry: bool) -> Var:
    """A new tensor of the example's own slices in turn, so that indices stay valid. A dry run's has no values."""
    resized = x.detach()
    if is_dry:
        resized = resized.new_empty([sizes.get(axis, size) for axis, size in enumerate(x.shape)])
    else:
        for axis, size in sizes.items():
            resized = resized.index_select(axis, _C.arange(size, device=x.device) % x.shape[axis])
        resized = resized.contiguous().clone()
    return resized.requires_grad_(x.requires_grad)


def _roundest_between(a: int, b: int) -> int:
    """The number strictly between them with the most factors of 2, which is where a model's limit tends to be."""
    low, high = min(a, b), max(a, b) - 1
    shift = (low ^ high).bit_length() - 1
    return high >> shift << shift


def _shows_all_numbers(small: Trace, first: Trace) -> bool:
    """Whether a trace at a small size has the first one's operators, and numbers that formulas should fit."""
    try:
        return all(a.is_arbitrary == b.is_arbitrary for a, b in matched([first.outputs, small.outputs]))
    except Mismatch:
        return False


class Probes:
    """Traces at the example's sizes and at others. `dims` has the dynamic dimensions of each example, by axis."""

    def __init__(
        self,
        trace: Callable[[list[Var], Limits | None, Watcher | None], Trace],
        examples: list[Var],
        dims: list[dict[int, Dim]],
    ) -> None:
        self._trace, self._examples = trace, examples
        self._names = [{axis: dim.name for axis, dim in of_input.items()} for of_input in dims]
        self._dims = {dim.name: dim for of_input in dims for dim in of_input.values()}
        given: Sizes = {}
        for x, names in zip(examples, self._names, strict=True):
            for axis, name in names.items():
                size = x.shape[axis]
                if given.setdefault(name, size) != size:
                    raise ValueError(f"export: the examples have both {given[name]} and {size} for {name!r}")
                if size == 0 or not self._dims[name].allows(size):
                    raise ValueError(f"export: {name!r} cannot be dynamic from an example of size {size}")
        self._given, self._base = given, {name: max(size, 2) for name, size in given.items()}
        self._failure: Exception | None = None
        self._regular: list[Run] = []  # the graph comes from these
        self._apart: list[Run] = []  # those at small sizes that have other views and sums
        self._tried: dict[tuple[int, ...], bool] = {}  # whether the model ran
        self._least_near = dict(self._base)
        self._leaders: dict[str, str] = {}  # dimensions that have to be equal go by the name of one of them
        self._ranges: dict[str, range] = {}
        example = self._trace(self._inputs(given, is_dry=False), None, None)
        wanted = _LIMITS_FOR_A_MAX if all(dim.max for dim in self._dims.values()) else _LIMITS
        self._limits = Limits(*(max(limit, 16 * example.largest) for limit in wanted))
        try:
            self.outputs = self._general_outputs(example) if given else example.outputs
        except Mismatch as how:
            raise OnnxExporterError(
                f"export: the model's graphs differ by more than their sizes: {how}. It ran at "
                f"{', '.join(str(run.sizes) for run in self._regular[:12])}. Make that dimension static, or bound it "
                "with Dim(min=, max=)"
            ) from None
        self.sizes = [run.sizes for run in self._regular] or [{}]
        # The graph has the first one's inputs.
        self.traces = [run.trace for run in self._regular] or [example]

    def _general_outputs(self, example: Trace) -> list[Value]:
        """Those of one graph, which fails at the sizes for which no trace holds."""
        if not self._runs_at({}):
            raise self._cannot_vary([name for name in self._base if self._given[name] == 1] or self._base)
        if not self._runs_at(self._given) or digest(example.outputs) != digest(
            next(run for run in self._regular + self._apart if run.sizes == self._given).trace.outputs
        ):
            raise Mismatch(
                f"a second call with the example does something else: {self._failure or 'its ops differ'}"
            )
        near: Sizes = {}
        for name in self._base:
            if name not in self._leaders:
                near[name] = self._vary(name, len(near))
        if len(near) > 1:
            self._vary_together(near)
        return self._search()

    def _search(self) -> list[Value]:
        """Traces wherever Python would learn something new. Each trace may show further such sizes."""
        most = len(self._tried) + 2 * MOST_TRACES
        while True:
            conditions = Conditions(self._regular, self._apart)
            tried = [dict(zip(self._base, key, strict=True)) for key in self._tried]
            if not (wanted := untried(conditions, self._ranges, tried)):
                conditions.check(self._given)
                doubts = len(conditions.fitter.doubts)
                outputs = guarded_outputs(conditions, self._names, self._leaders, self._ranges)
                if len(conditions.fitter.doubts) > doubts:  # from numbers that only the graph has
                    wanted = untried(conditions, self._ranges, tried)
                if not wanted:
                    return outputs
            if len(self._tried) + len(wanted) > most:
                lines = dict.fromkeys(str(note.line) for path in conditions.paths for note in path)
                raise Mismatch(f"it has too many ways to trace them all, at {', '.join(list(lines)[:4])}")
            for sizes in wanted:
                self._leaders_run_at(sizes)

    def _inputs(self, sizes: Sizes, *, is_dry: bool) -> list[Var]:
        return [
            _resized(x, {axis: sizes[name] for axis, name in names.items()}, is_dry=is_dry)
            for x, names in zip(self._examples, self._names, strict=True)
        ]

    def _leaders_run_at(self, changes: Sizes, limits: Limits | None = None) -> bool:
        sizes = {name: changes[leader] for name, leader in self._leaders.items() if leader in changes}
        return self._runs_at(sizes, limits or self._limits)

    def _runs_at(self, changes: Sizes, limits: Limits | None = None) -> bool:
        """Whether the model takes these sizes. With `limits` the run is a dry one."""
        sizes = self._base | changes
        key = tuple(sizes.values())
        if key in self._tried:
            return self._tried[key]
        self._tried[key] = False
        if not all(size > 0 and self._dims[name].allows(size) for name, size in changes.items()):
            return False
        try:
            watcher = Watcher()
            run = Run(sizes, self._trace(self._inputs(sizes, is_dry=bool(limits)), limits, watcher), watcher)
        except OnnxExporterError:
            raise
        except Exception as error:  # a model may have a longest length, or need a multiple of something
            self._failure = error.with_traceback(None) if limits else error
            return False
        first = (self._regular or [run])[0]
        check_program(first, run)
        is_small = any(sizes[name] < self._least_near[name] for name in sizes)
        if is_small and (limits or sizes == self._given) and not _shows_all_numbers(run.trace, first.trace):
            self._apart.append(run)
        else:
            self._regular.append(run)
            matched([first.trace.outputs, run.trace.outputs])
        self._tried[key] = True
        return True

    def _vary(self, name: str, turn: int) -> int:
        """Traces near the example's size, down to the least and up to the most. Gives a near size."""
        group, near = self._vary_nearby(name)
        n, dim = self._base[name], self._dims[name]
        self._leaders |= dict.fromkeys(group, name)
        self._least_near |= dict.fromkeys(group, min(n, *near))
        limits = Limits(*map(max, self._limits, _LIMITS_FOR_A_MAX if dim.max else _LIMITS))
        # A model may take only every step-th size, and the search counts in those.
        step = math.gcd(*(size - n for size in near))
        for finer in (size for size in range(1, min(step, 1024)) if step % size == 0):
            if any(self._leaders_run_at({name: n + offset}, limits) for offset in (finer, -finer)):
                step = finer
                break
        rest, first, last = n % step, min(n, *near) // step, max(n, *near) // step
        least = -((rest - (dim.min or 1)) // step)
        most = ((dim.max or max(_FARTHEST, 64 * n)) - rest) // step
        down = [goal for goal in (least + 2, least + 1, least) if goal < first]
        up = [goal for goal in (*(size // step for size in _FAR_PROBES), most) if last < goal <= most]

        def runs_after(steps: int) -> bool:
            return self._leaders_run_at({name: rest + steps * step}, limits)

        low, high = (
            rest + step * self._last_that_runs(runs_after, known, goals)
            for known, goals in ((first, down), (last, up))
        )
        self._ranges[name] = range(min(low, self._given[name]), high + 1, step)
        return near[turn % len(near)]

    def _last_that_runs(self, runs: Callable[[int], bool], known: int, goals: list[int]) -> int:
        """Goes from goal to goal while the model runs, and then bisects: roughly, if it was memory that ran out."""
        for goal in goals:
            if not runs(goal):
                break
            known = goal
        else:
            return known
        while abs(goal - known) > (known if isinstance(self._failure, MemoryError) else 1):
            middle = _roundest_between(known, goal)
            known, goal = (middle, goal) if runs(middle) else (known, middle)
        return known

    def _vary_nearby(self, name: str) -> tuple[list[str], list[int]]:
        """The dimensions that have to change with this one, and the sizes near the example's at which they ran."""
        n = self._base[name]
        near = [n + 1, 2 * n + 3, n + 6, n - 1, n // 2 + 1, n - 3]
        near += [2 * n, 3 * n, n // 2, n + 8, n + 32, n + 64, 4 * n]
        # Dimensions that were not named alike may still have to be equal.
        peers = [other for other, size in self._base.items() if size == n and other not in self._leaders]
        axes = {axis for names in self._names for axis in names if names[axis] == name}
        on_its_axis = {names.get(axis) for names in self._names for axis in axes}
        for group in ([name], [other for other in peers if other in on_its_axis], peers):
            taken: list[int] = []
            for size in near:
                is_wanted = len(taken) < _NEAR_PROBES and size not in (1, n, *taken)
                if is_wanted and self._runs_at(dict.fromkeys(group, size)):
                    taken.append(size)
            if taken:
                return group, taken
        raise self._cannot_vary([name])

    def _vary_together(self, near: Sizes) -> None:
        """All near the example's, all as large as they can be at once, each least with the rest large, and all least."""
        self._leaders_run_at(near)
        large = near
        for goal in (*sorted((*_FAR_PROBES, 67, 1027, 4099)), _FARTHEST):
            sizes = {
                name: allowed[: max(goal, near[name]) // allowed.step][-1]
                for name, allowed in self._ranges.items()
            }
            if not self._leaders_run_at(sizes):
                break
            large = sizes
        least = {name: allowed[0] for name, allowed in self._ranges.items()}
        for name, low in least.items():
            self._leaders_run_at(large | {name: low})
        self._leaders_run_at(least)

    def _cannot_vary(self, names: Iterable[str]) -> OnnxExporterError:
        error = OnnxExporterError(
            f"export: the model runs at no other size for {', '.join(map(repr, names))}: {self._failure}"
        )
        error.__cause__ = self._failure
        return error
