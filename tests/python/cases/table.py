"""What a row of the case table is.

    Case("a.add(b, alpha=2)", "a + 2 * b", a=real(2, 3), b=real(3), kinds="fic")

The first text is the program, in the library under test; the second is the same in NumPy. Either may have
statements before its final expression. `kinds` lists what the floating inputs may be: [f]loating, [i]nteger
and [c]omplex.
"""

import ast
import math
import textwrap
import zlib
from dataclasses import dataclass

import numpy as np
import scipy.linalg
import scipy.special

from . import fourier_references, layer_references, references


@dataclass(frozen=True)
class Values:
    """An input that takes the dtype under test, and a gradient."""

    shape: tuple[int, ...]
    low: float
    high: float

    def draw(self, rng, kind):
        """Distinct values, well apart, so that finite differences cross no tie."""
        count = math.prod(self.shape)
        fractions = (rng.permutation(count) + rng.uniform(0.2, 0.8, count)) / max(count, 1)
        values = (self.low + (self.high - self.low) * fractions).reshape(self.shape)
        if kind == "i":
            return np.asarray(np.where(values < 0, np.floor(2 * values), np.ceil(2 * values)), np.int64)
        return np.asarray(values + 1j * rng.uniform(0.1, 0.6, self.shape) if kind == "c" else values)


@dataclass(frozen=True)
class Integers:
    shape: tuple[int, ...]
    low: int
    high: int
    dtype: type = np.int64

    def draw(self, rng, kind):
        return np.asarray(rng.integers(self.low, self.high, self.shape), self.dtype)


@dataclass(frozen=True)
class Mask:
    """Half true, so every draw selects equally many."""

    shape: tuple[int, ...]

    def draw(self, rng, kind):
        return np.asarray(rng.permutation(math.prod(self.shape)).reshape(self.shape) % 2 == 0)


def real(*shape, low=-2.0, high=2.0):
    return Values(shape, low, high)


def positive(*shape):
    return Values(shape, 0.4, 2.4)


def unit(*shape):
    return Values(shape, -0.85, 0.85)


def index(size, *shape, negative=False):
    return Integers(shape, -size if negative else 0, size)


def mask(*shape):
    return Mask(shape)


def _compiled(source):
    tree = ast.parse(source)
    result = ast.Expression(tree.body.pop().value)
    return compile(tree, source, "exec"), compile(result, source, "eval")


def _run(program, names):
    exec(program[0], names)
    return _as_tuple(eval(program[1], names))


def _as_tuple(result):
    return tuple(result) if isinstance(result, tuple | list) else (result,)


def _names_in(library):
    return {
        "tg": library,
        "F": library.nn.functional,
        "fft": library.fft,
        "linalg": library.linalg,
        "special": library.special,
        "masked": library.masked,
        "inf": math.inf,
    }


class Case:
    """`batches` is false where the result's shape depends on values. `peer` is false, or says what PyTorch
    is not compared on, where the row's op is our own or deliberately differs."""

    def __init__(self, program, reference, *, kinds="f", batches=True, peer=True, halves=True, **inputs):
        self.program, self.inputs = program, inputs
        self.kinds, self.batches, self.peer, self.halves = kinds, batches, peer, halves
        self._program = _compiled(program)
        self._reference = _compiled(program if reference is None else reference)

    def __repr__(self):
        shapes = " ".join("x".join(map(str, spec.shape)) or "0d" for spec in self.inputs.values())
        return f"{self.program} [{shapes}]"

    def draw(self, kind="f", variant=0):
        rng = np.random.default_rng([zlib.crc32(self.program.encode()), variant])
        return [spec.draw(rng, kind) for spec in self.inputs.values()]

    @property
    def varying(self):
        """The positions of the inputs that take the dtype under test."""
        return [i for i, spec in enumerate(self.inputs.values()) if isinstance(spec, Values)]

    def run(self, library, *tensors):
        return _run(self._program, _names_in(library) | dict(zip(self.inputs, tensors, strict=True)))

    def as_function(self, library):
        """`run` without eval, which replay cannot see into."""
        *statements, result = map(ast.unparse, ast.parse(self.program).body)
        body = textwrap.indent("\n".join([*statements, f"return {result}"]), " ")
        exec(f"def row({', '.join(self.inputs)}):\n{body}", names := _names_in(library))
        row = names["row"]
        return lambda *tensors: _as_tuple(row(*tensors))

    def expected(self, *arrays):
        names = {
            "np": np,
            "sp": scipy.special,
            "la": np.linalg,
            "sla": scipy.linalg,
            "ref": references,
            "layers": layer_references,
            "spectra": fourier_references,
            "inf": math.inf,
        }
        copies = (array.copy() for array in arrays)
        return tuple(
            map(np.asarray, _run(self._reference, names | dict(zip(self.inputs, copies, strict=True))))
        )
