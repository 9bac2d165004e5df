"""Turns the tests' table of cases into work to time: ops, modules, optimizers and distributions."""

import ast
import dataclasses
import functools
import math
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "python"))

from cases import CASES, modules
from cases.distributions import DISTRIBUTIONS
from cases.optimizers import FIRST_ORDER
from cases.table import Case, Integers, Mask, Values, index, positive, real

Step = Callable[[], Any]
Inputs = dict[str, Values | Integers | Mask]
# A row stops growing when a call takes this long for each element that was asked for.
SLOW_SECONDS = 1e-8

# The tests of these are not rows of the table.
MORE_LAYERS = [
    ("Linear(64, 64)", (3, 64)),
    ("LayerNorm(64)", (3, 64)),
    ("RMSNorm(64)", (3, 64)),
    ("Dropout(0.1)", (3, 4)),
    ("TransformerEncoderLayer(64, 4, 128, batch_first=True)", (2, 5, 64)),
]
MODULE_INPUTS: Inputs = {
    **dict.fromkeys("xyz", real(4, 6)),
    "image": real(1, 4, 2, 3),
    "ids": index(6, 4, 6),
    "labels": index(6, 4),
}


@dataclasses.dataclass
class Row:
    name: str
    inputs: Inputs
    # Given the library and the inputs by name, it gives the call, and the parameters that the call has.
    prepare: Callable[[ModuleType, dict[str, Any]], tuple[Step, list[Any]]]
    kinds: str = "f"

    def step(self, library: ModuleType, inputs: Inputs, dtype: str, transposed: bool, backward: bool) -> Step:
        """Raises if the library cannot do it. With `backward`, a step is the call and its gradients."""
        tensors = {name: library.tensor(_draw(name, spec, dtype)) for name, spec in inputs.items()}
        if transposed:
            tensors = {name: x.mT.contiguous().mT if x.ndim > 1 else x for name, x in tensors.items()}
        leaves = [tensors[name] for name, spec in inputs.items() if isinstance(spec, Values)]
        for leaf in leaves:
            leaf.requires_grad_(backward)
        call, parameters = self.prepare(library, tensors)
        for parameter in parameters:
            parameter.requires_grad_(backward)
        if not backward:
            return call

        def results() -> list[Any]:
            return [y for y in _tensors_in(call()) if y.requires_grad]

        # Each seed lies as its result does, which `ones_like` gives only in PyTorch.
        seeds, leaves = [y.detach().clone().fill_(1) for y in results()], leaves + parameters
        if not seeds:
            raise ValueError("nothing has a gradient")
        return lambda: library.autograd.grad(results(), leaves, seeds, allow_unused=True)

    def large_inputs(self, library: ModuleType, dtype: str, elements: int) -> Inputs | None:
        """Grown until an input or a result has that many elements.

        Every size grows if the row allows that; or else all but one of them, or else only one.
        """
        sizes = [*dict.fromkeys(size for spec in self.inputs.values() for size in spec.shape if size > 1)]
        all_but_one = [[other for other in sizes if other != size] for size in sizes]
        for growing in [sizes, *all_but_one, *([size] for size in sizes)]:
            factor = 2
            try:
                while growing and factor < elements:
                    inputs = _grown(self.inputs, growing, factor)
                    step = self.step(library, inputs, dtype, False, False)
                    counts = [y.numel() for y in _tensors_in(step())]
                    most = max(counts + [math.prod(spec.shape) for spec in inputs.values()])
                    if most >= elements or all(_seconds(step) > SLOW_SECONDS * elements for _ in range(3)):
                        return inputs
                    factor = factor * 3 // 2
            except (RuntimeError, ValueError, IndexError, TypeError, AssertionError):
                continue
        return None


def _seconds(step: Step) -> float:
    start = time.perf_counter()
    step()
    return time.perf_counter() - start


def _tensors_in(result: Any) -> list[Any]:
    if isinstance(result, tuple | list):
        return [leaf for part in result for leaf in _tensors_in(part)]
    return [result] if hasattr(result, "requires_grad") else []


@functools.lru_cache(256)
def _draw(name: str, spec: Values | Integers | Mask, dtype: str) -> np.ndarray:
    rng = np.random.default_rng([*name.encode()])
    if isinstance(spec, Mask):
        return np.asarray(rng.random(spec.shape) < 0.5) if math.prod(spec.shape) > 64 else spec.draw(rng, "f")
    if isinstance(spec, Integers):
        return spec.draw(rng, "i")
    values = rng.uniform(spec.low, spec.high, spec.shape)
    return np.asarray(values + 0.3j if dtype.startswith("complex") else values, dtype)


def _grown(inputs: Inputs, growing: list[int], factor: int) -> Inputs:
    """An index grows with the size that it indexes, or else with the tensor whose elements it counts through."""
    shapes = {name: tuple(n * factor if n in growing else n for n in x.shape) for name, x in inputs.items()}
    bounds = {
        math.prod(x.shape): math.prod(shapes[name]) for name, x in inputs.items() if isinstance(x, Values)
    }
    bounds |= {old: new for name, x in inputs.items() for old, new in zip(x.shape, shapes[name], strict=True)}
    grown: Inputs = {}
    for name, spec in inputs.items():
        changes: dict[str, Any] = {"shape": shapes[name]}
        if isinstance(spec, Integers) and spec.high in bounds and spec.low in (0, -spec.high):
            changes |= {"low": -bounds[spec.high] if spec.low else 0, "high": bounds[spec.high]}
        grown[name] = dataclasses.replace(spec, **changes)
    return grown


def _used_by(source: str, inputs: Inputs) -> Inputs:
    names = {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}
    return {name: spec for name, spec in inputs.items() if name in names}


def _ops(case: Case) -> Iterator[Row]:
    """A row for each of the results that the case lists."""
    *statements, result = ast.parse(case.program).body
    for part in result.value.elts if isinstance(result.value, ast.Tuple) else [result.value]:
        program = "; ".join(
            map(
                ast.unparse,
                [*statements, getattr(part, "value", part) if isinstance(part, ast.Starred) else part],
            )
        )
        inputs = _used_by(program, case.inputs)
        counts = [math.prod(spec.shape) for spec in inputs.values()]
        if not counts or min(counts) == 0 or max(counts) == 1:
            continue
        single = Case(program, None, **inputs)

        def prepare(library: ModuleType, tensors: dict[str, Any], single: Case = single) -> Any:
            function, arguments = single.as_function(library), tuple(tensors.values())
            return lambda: function(*arguments), []

        yield Row(repr(single), inputs, prepare, case.kinds)


def _module(source: str, arguments: str, inputs: Inputs) -> Row:
    def prepare(library: ModuleType, tensors: dict[str, Any]) -> Any:
        dtype = next((x.dtype for x in tensors.values() if x.is_floating_point()), library.float32)
        names = tensors | {"nn": library.nn, "T": library.tensor}
        if "w" in names:
            names["w"] = names["w"].detach()
        module = eval(f"nn.{source}", names).to(dtype)
        if getattr(module, "inplace", False):
            module.inplace = False  # the input serves every call
        return eval(f"lambda: module({arguments})", names | {"module": module}), [*module.parameters()]

    return Row(f"nn.{source}({arguments})", _used_by(f"{source}, {arguments}", inputs), prepare)


def _optimizer(name: str, options: dict[str, Any]) -> Row:
    def prepare(library: ModuleType, tensors: dict[str, Any]) -> Any:
        parameters = [x.detach().clone().requires_grad_() for x in tensors.values()]
        for parameter in parameters:
            parameter.grad = parameter.detach().cos()
        return getattr(library.optim, name)(parameters, **options).step, []

    return Row(f"optim.{name}({', '.join(options)})", {"w": real(3, 5), "b": real(3)}, prepare)


def _distribution(name: str, method: str) -> Row:
    """Making the distribution is timed too, since a program makes one at each step."""

    def prepare(library: ModuleType, tensors: dict[str, Any]) -> Any:
        def make() -> Any:
            return DISTRIBUTIONS[name](library.distributions, *tensors.values())

        first = make()
        arguments = [first.sample()] if method == "log_prob" else []
        called = "rsample" if method == "sample" and first.has_rsample else method
        return lambda: getattr(make(), called)(*arguments), []

    return Row(f"distributions.{name}.{method}", dict.fromkeys("abc", real(2, 3)), prepare)


def all_rows() -> dict[str, Row]:
    losses = [(source.format("reduction='mean'"), arguments) for source, arguments in modules.LOSSES]
    rows = [
        *(row for case in CASES if case.peer for row in _ops(case)),
        *(_module(source, "x", {"x": real(*shape)}) for source, shape in modules.LAYERS + MORE_LAYERS),
        *(_module(*row, MODULE_INPUTS | {"w": positive(6)}) for row in modules.MODULES + losses),
        *(_optimizer(*row) for row in FIRST_ORDER),
        *(
            _distribution(name, method)
            for name in DISTRIBUTIONS
            for method in ("log_prob", "sample", "entropy")
        ),
    ]
    # The table may repeat a program for another kind of dtype.
    by_name: dict[str, Row] = {}
    for row in rows:
        by_name.setdefault(row.name, row).kinds += row.kinds
    return by_name
