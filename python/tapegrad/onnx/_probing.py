"""Chooses the sizes at which a model with dynamic dimensions is traced, and so the range in which its file holds."""

import math
from collections.abc import Callable, Iterable

from .. import _C
from .._C import Var
from ._arguments import Dim
from ._comparisons import Comparisons, noting, sizes_with_other_answers
from ._sizes import Mismatch, bounded, generalized, matched
from ._tracing import Limits, Trace
from ._values import OnnxExporterError, Value

_Sizes = dict[str, int]
_NEAR_PROBES = 3
# Sizes grow by steps, so that a Python loop over a size shows while it is still short.
_FAR_PROBES = (259, 16_387, 1_048_579)
_FARTHEST = 1 << 24
_LIMITS, _LIMITS_FOR_A_MAX = Limits(1 << 24, 1 << 32), Limits(1 << 28, 1 << 40)
_MOST_THRESHOLDS = 200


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
    """Traces at the example's sizes and at others. `dims` has the dynamic dimensions of each example, by axis.

    Dimensions of size 1 broadcast, and so take other views and sums. So the graph comes from sizes of 2 or more, and
    where that sets apart the trace at a small size, only its steps that compute are compared.
    """

    def __init__(
        self,
        trace: Callable[[list[Var], Limits | None], Trace],
        examples: list[Var],
        dims: list[dict[int, Dim]],
    ) -> None:
        self._trace, self._examples = trace, examples
        self._names = [{axis: dim.name for axis, dim in of_input.items()} for of_input in dims]
        self._dims = {dim.name: dim for of_input in dims for dim in of_input.values()}
        given: _Sizes = {}
        for x, names in zip(examples, self._names, strict=True):
            for axis, name in names.items():
                size = x.shape[axis]
                if given.setdefault(name, size) != size:
                    raise ValueError(f"export: the examples have both {given[name]} and {size} for {name!r}")
                if size == 0 or not self._dims[name].allows(size):
                    raise ValueError(f"export: {name!r} cannot be dynamic from an example of size {size}")
        self._given, self._base = given, {name: max(size, 2) for name, size in given.items()}
        self._failure: Exception | None = None
        self.traces: list[Trace] = []
        self.sizes: list[_Sizes] = []
        self._small: list[tuple[_Sizes, Trace]] = []
        self._tried: dict[tuple[int, ...], Comparisons] = {}
        self._failed: set[tuple[int, ...]] = set()
        self._least_near = dict(self._base)
        self._bounds: dict[str, tuple[int, int]] = {}

    def outputs(self) -> list[Value]:
        """Those of one graph, which fails outside the sizes that were tried. Its inputs are the first trace's."""
        example = self._run(self._given)
        if not self._base:
            self.traces, self.sizes = [example], [{}]
            return example.outputs
        try:
            if self._given == self._base:
                self.traces, self.sizes = [example], [self._base]
                self._tried[tuple(self._base.values())] = {}
            elif self._runs_at({}):
                self._small.append((self._given, example))
            else:
                raise self._cannot_vary(name for name in self._base if self._base[name] != self._given[name])
            near: _Sizes = {}
            for name in self._base:
                if name not in near:
                    near |= self._vary(name, len(near))
            if len(near) > 1:
                self._vary_together(near)
            for sizes, trace in self._small:
                self._compare_steps(sizes, trace)
            outputs = generalized([x.inputs for x in self.traces], [x.outputs for x in self.traces])
        except Mismatch as how:
            raise OnnxExporterError(
                f"export: the model's graphs differ by more than their sizes: {how}. It ran at "
                f"{', '.join(map(str, self.sizes))}. Make that dimension static, or bound it with Dim(min=, max=)"
            ) from None
        pairs = zip(self.traces[0].inputs, self._names, strict=True)
        places = {name: (value, axis) for value, names in pairs for axis, name in names.items()}
        return bounded(outputs, [(name, *places[name], *self._bounds[name]) for name in places])

    def _run(self, sizes: _Sizes, limits: Limits | None = None) -> Trace:
        inputs = [
            _resized(x, {axis: sizes[name] for axis, name in names.items()}, is_dry=limits is not None)
            for x, names in zip(self._examples, self._names, strict=True)
        ]
        return self._trace(inputs, limits)

    def _runs_at(self, changes: _Sizes, limits: Limits | None = None) -> bool:
        """Whether the model takes these sizes. With `limits` the run is a dry one."""
        sizes = self._base | changes
        key = tuple(sizes.values())
        if key in self._tried:
            return key not in self._failed
        comparisons = self._tried[key] = {}
        if not all(size > 0 and self._dims[name].allows(size) for name, size in changes.items()):
            self._failed.add(key)
            return False
        try:
            with noting(comparisons):
                trace = self._run(sizes, limits)
        except OnnxExporterError:
            raise
        except Exception as error:  # a model may have a longest length, or need a multiple of something
            self._failure = error.with_traceback(None) if limits else error
            self._failed.add(key)
            return False
        self.traces.append(trace)
        self.sizes.append(sizes)
        if limits is None or all(sizes[name] >= self._least_near[name] for name in sizes):
            matched([self.traces[0].outputs, trace.outputs])
        elif not _shows_all_numbers(trace, self.traces[0]):
            self._small.append((self.sizes.pop(), self.traces.pop()))
        return True

    def _vary(self, name: str, turn: int) -> _Sizes:
        """Traces near the example's size, down to the least and up to the most, and at thresholds. Gives a near size."""
        group, near = self._vary_nearby(name)
        n, dim = self._base[name], self._dims[name]
        self._least_near |= dict.fromkeys(group, min(n, *near))
        wanted = _LIMITS_FOR_A_MAX if dim.max else _LIMITS
        limits = Limits(*(max(limit, 16 * self.traces[0].largest) for limit in wanted))
        # A model may take only every step-th size, and the search counts in those.
        step = math.gcd(*(size - n for size in near))
        rest, first, last = n % step, min(n, *near) // step, max(n, *near) // step
        least = -((rest - (dim.min or 1)) // step)
        most = ((dim.max or max(_FARTHEST, 64 * n)) - rest) // step
        down = [goal for goal in (least + 2, least + 1, least) if goal < first]
        up = [goal for goal in (*(size // step for size in _FAR_PROBES), most) if last < goal <= most]

        def runs_after(steps: int) -> bool:
            return self._runs_at(dict.fromkeys(group, rest + steps * step), limits)

        low, high = (
            rest + step * self._last_that_runs(runs_after, known, goals)
            for known, goals in ((first, down), (last, up))
        )
        self._bounds |= {other: (min(low, self._given[other]), high) for other in group}
        self._try_thresholds(group, low, high, limits)
        return dict.fromkeys(group, near[turn % len(near)])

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

    def _try_thresholds(self, group: list[str], low: int, high: int, limits: Limits) -> None:
        """Traces wherever a comparison of sizes should come out otherwise. Each trace may show further ones."""
        position = list(self._base).index(group[0])
        for _ in range(_MOST_THRESHOLDS):
            runs = {
                key[position]: comparisons
                for key, comparisons in self._tried.items()
                if key == tuple((self._base | dict.fromkeys(group, key[position])).values())
            }
            sizes = [size for size in sizes_with_other_answers(runs, low, high) if low <= size <= high]
            if not sizes:
                return
            self._runs_at(dict.fromkeys(group, sizes[0]), limits)
        raise Mismatch(f"it compares {group[0]!r} with too many thresholds to try them all")

    def _vary_nearby(self, name: str) -> tuple[list[str], list[int]]:
        """The dimensions that have to change with this one, and the sizes near the example's at which they ran."""
        n = self._base[name]
        near = [n + 1, 2 * n + 3, n + 6, n - 1, n // 2 + 1, n - 3]
        near += [2 * n, 3 * n, n // 2, n + 8, n + 32, n + 64, 4 * n]
        # Dimensions that were not named alike may still have to be equal.
        peers = [other for other, size in self._base.items() if size == n]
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

    def _vary_together(self, near: _Sizes) -> None:
        """All near the example's, all as large as they can be at once, each least with the rest large, and all least."""
        self._runs_at(near)
        large = near
        for goal in (*sorted((*_FAR_PROBES, 67, 1027, 4099)), _FARTHEST):
            sizes = {name: min(max(goal, near[name]), high) for name, (_, high) in self._bounds.items()}
            if not self._runs_at(sizes, _LIMITS):
                break
            large = sizes
        least = {name: low for name, (low, _) in self._bounds.items()}
        for name, low in least.items():
            self._runs_at(large | {name: low}, _LIMITS)
        self._runs_at(least, _LIMITS)

    def _cannot_vary(self, names: Iterable[str]) -> OnnxExporterError:
        error = OnnxExporterError(
            f"export: the model runs at no other size for {', '.join(map(repr, names))}: {self._failure}"
        )
        error.__cause__ = self._failure
        return error

    def _compare_steps(self, sizes: _Sizes, example: Trace) -> None:
        """It has to run the same ops as the traces, and on the same numbers where those agree."""
        steps = [trace.steps for trace in self.traces]
        is_alike = [name for name, _ in example.steps] == [name for name, _ in steps[0]] and all(
            own == column[0] or any(other != column[0] for other in column)
            for own, *column in zip(example.steps, *steps, strict=False)
        )
        if not is_alike or [len(x.sizes) for x in example.outputs] != [
            len(x.sizes) for x in self.traces[0].outputs
        ]:
            raise Mismatch(f"it computes something else at {sizes}")
