"""Chooses the sizes at which a model with dynamic dimensions is traced."""

import math
from collections.abc import Callable, Iterable

from .. import _C
from .._C import Var
from ._arguments import Dim
from ._sizes import Mismatch, generalized, matched
from ._tracing import Trace
from ._values import OnnxExporterError, Value

_Sizes = dict[str, int]
_NEAR_PROBES = 3
# The farthest probe is as large as gives about this many elements in all, if they grow with its square.
_FAR_WORK, _FARTHEST = 1 << 24, 4099


def _resized(x: Var, sizes: dict[int, int]) -> Var:
    """The example's own slices in turn, so that indices stay valid."""
    resized = x.detach()
    for axis, size in sizes.items():
        resized = resized.index_select(axis, _C.arange(size, device=x.device) % x.shape[axis])
    return resized.requires_grad_(x.requires_grad)


class Probes:
    """Traces at the example's sizes and at others. `dims` has the dynamic dimensions of each example, by axis.

    Dimensions of size 1 broadcast, and so take other views and sums. So the graph comes from sizes of 2 or more, and
    of an example of 1, or a small size that leads to 1, only the steps that compute are compared.
    """

    def __init__(
        self, trace: Callable[[list[Var]], Trace], examples: list[Var], dims: list[dict[int, Dim]]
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

    def outputs(self) -> list[Value]:
        """Those of one graph for all sizes, whose inputs are the first trace's."""
        example = self._run(self._given)
        if self._given == self._base:
            self.traces, self.sizes = [example], [self._base]
        elif not self._add({}):
            raise self._cannot_vary(name for name in self._base if self._base[name] != self._given[name])
        else:
            self._small.append((self._given, example))
        if not self._base:
            return example.outputs
        try:
            changes: _Sizes = {}
            for name in self._base:
                if name not in changes:
                    changes |= self._vary(name, len(changes))
            if len(changes) > 1:
                self._add(changes)
            for sizes, trace in self._small:
                self._compare_steps(sizes, trace)
            return generalized(
                [trace.inputs for trace in self.traces], [trace.outputs for trace in self.traces]
            )
        except Mismatch as how:
            raise OnnxExporterError(
                f"export: the model's graphs differ by more than their sizes: {how}. It ran at "
                f"{', '.join(map(str, self.sizes))}. Make that dimension static, or bound it with Dim(min=, max=)"
            ) from None

    def _run(self, sizes: _Sizes) -> Trace:
        pairs = zip(self._examples, self._names, strict=True)
        return self._trace(
            [_resized(x, {axis: sizes[name] for axis, name in names.items()}) for x, names in pairs]
        )

    def _add(self, changes: _Sizes, *, is_small: bool = False) -> bool:
        """Whether the model takes these sizes, and they are new."""
        sizes = self._base | changes
        if sizes in self.sizes or not all(
            size > 1 and self._dims[name].allows(size) for name, size in changes.items()
        ):
            return False
        try:
            trace = self._run(sizes)
        except OnnxExporterError:
            raise
        except Exception as error:  # a model may have a longest length, or need a multiple of something
            self._failure = error
            return False
        self.traces.append(trace)
        self.sizes.append(sizes)
        try:
            matched([self.traces[0].outputs, trace.outputs])
        except Mismatch:
            if not is_small:
                raise
            self._small.append((self.sizes.pop(), self.traces.pop()))
            return False
        return True

    def _add_some(
        self, names: list[str], candidates: Iterable[int], count: int, *, is_small: bool = False
    ) -> list[int]:
        taken: list[int] = []
        for size in candidates:
            if len(taken) < count and self._add(dict.fromkeys(names, size), is_small=is_small):
                taken.append(size)
        return taken

    def _vary(self, name: str, turn: int) -> _Sizes:
        """Traces at sizes near the example's, at a small one and at a large one. Gives one of the near ones."""
        n, dim = self._base[name], self._dims[name]
        near = [
            n + 1,
            2 * n + 3,
            n + 6,
            n - 1,
            n // 2 + 1,
            n - 3,
            2 * n,
            3 * n,
            n // 2,
            n + 8,
            n + 32,
            n + 64,
            4 * n,
        ]
        # Dimensions that were not named alike may still have to be equal.
        peers = [other for other, size in self._base.items() if size == n]
        axes = {axis for names in self._names for axis in names if names[axis] == name}
        on_its_axis = {names.get(axis) for names in self._names for axis in axes}
        for group in ([name], [other for other in peers if other in on_its_axis], peers):
            if taken := self._add_some(group, near, _NEAR_PROBES):
                break
        else:
            raise self._cannot_vary([name])
        small = sorted({dim.min or 2, 3, 4, n // 8, n // 4})
        self._add_some(group, (size for size in small if size < min(n, *taken)), 1, is_small=True)
        far = min(
            int(n * math.sqrt(_FAR_WORK / (self.traces[0].work + 1))) | 1, dim.max or _FARTHEST, _FARTHEST
        )
        self._add_some(group, (far >> i for i in range(8) if far >> i > max(n, *taken)), 1)
        return dict.fromkeys(group, taken[turn % len(taken)])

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
