"""What the tests that walk the case table share. Each helper takes the library, so PyTorch can use it too."""

import functools
import re

import numpy as np
import pytest

import tapegrad as tg

from . import CASES

KIND_DTYPES = {
    "f": ("float64", "float32", "float16", "bfloat16"),
    "i": ("int64", "int32", "int16", "int8"),
    "c": ("complex128", "complex64"),
}
TOLERANCES = {"float64": 1e-9, "complex128": 1e-9, "float16": 1e-2, "bfloat16": 6e-2}


class On:
    """tapegrad, with the factories that rows call on another device. A default device would also move the
    tensors that an op makes for itself, and so hide that it forgot to."""

    FACTORIES = frozenset(
        [
            "arange",
            "as_tensor",
            "empty",
            "empty_permuted",
            "empty_strided",
            "eye",
            "full",
            "linspace",
            "logspace",
            "ones",
            "scalar_tensor",
            "tensor",
            "tril_indices",
            "triu_indices",
            "zeros",
        ]
    )

    def __init__(self, device):
        self.device = device

    def manual_seed(self, seed):
        """One seed gives each device other samples, but one state gives them the same."""
        tg.manual_seed(seed)
        if self.device == "cuda":
            tg.cuda.set_rng_state(tg.get_rng_state())

    def __getattr__(self, name):
        found = getattr(tg, name)
        return functools.partial(found, device=self.device) if name in self.FACTORIES else found


def tolerance(*dtypes):
    """For results computed through all of these dtypes. Integers become float32."""
    return max(TOLERANCES.get(str(dtype).rpartition(".")[2], 1e-4) for dtype in dtypes)


def rows(*, kinds="fic", where=lambda case: True):
    """Parametrizes a test by `case` and `kind`."""
    chosen = [(case, kind) for case in CASES if where(case) for kind in case.kinds if kind in kinds]
    return pytest.mark.parametrize(
        ("case", "kind"), chosen, ids=[f"{case!r} {kind}" for case, kind in chosen]
    )


def dtypes_of(case, kind):
    return [name for name in KIND_DTYPES[kind] if case.halves or "float16" not in name]


def tensors(library, case, arrays, dtype=None):
    made = [library.tensor(array) for array in arrays]
    return [x.to(getattr(library, dtype)) if dtype and i in case.varying else x for i, x in enumerate(made)]


def as_array(value):
    if not hasattr(value, "detach"):
        return np.asarray(value)
    array = (value.double() if value.is_floating_point() else value).numpy(force=True)
    return array.astype(np.int64) if array.dtype.kind in "iu" else array


def assert_close(actual, expected, tolerance=1e-9, message=""):
    """Two lists of results, each within the tolerance of its own largest entry."""
    assert len(actual) == len(expected), message
    for ours, theirs in zip(map(as_array, actual), map(as_array, expected), strict=True):
        assert ours.shape == theirs.shape, message
        scale = np.abs(theirs[np.isfinite(theirs)] * 1.0).max(initial=1)
        np.testing.assert_allclose(ours * 1.0, theirs * 1.0, rtol=0, atol=tolerance * scale, err_msg=message)


def column_major(x):
    return x.permute(*reversed(range(x.ndim))).contiguous().permute(*reversed(range(x.ndim))) if x.ndim else x


def sliced(x):
    room = x.new_zeros([2 * size + 1 for size in x.shape])
    return room[(slice(1, None, 2),) * x.ndim].copy_(x)


def reversed_strides(x):
    return x.flip(range(x.ndim))[(slice(None, None, -1),) * x.ndim]


def expanded(x):
    """This one changes the values: every slice repeats the first."""
    return x[:1].expand(x.shape) if x.ndim else x


LAYOUTS = [column_major, sliced, reversed_strides]


def is_inexact(value):
    return hasattr(value, "detach") and (value.is_floating_point() or value.is_complex())


def directions(library, like, seed):
    rng = np.random.default_rng(seed)
    arrays = (rng.standard_normal((2, *x.shape)) for x in like)
    return tuple(
        library.tensor(a[0] + 1j * a[1] if x.is_complex() else a[0]).to(x.dtype)
        for a, x in zip(arrays, like, strict=True)
    )


def pairing(us, vs):
    """The real inner product of two lists of tensors."""
    return sum((u.conj() * v).real.sum() for u, v in zip(us, vs, strict=True))


class Differentiable:
    """A case as a function from its floating inputs to its floating results, at one point."""

    def __init__(self, case, kind, library=tg, dtype=None, variant=0):
        self.case, self.library = case, library
        self.inputs = tensors(library, case, case.draw(kind, variant), dtype)
        self.point = tuple(self.inputs[i] for i in case.varying)

    def __call__(self, *varying):
        inputs = list(self.inputs)
        for position, value in zip(self.case.varying, varying, strict=True):
            inputs[position] = value
        return tuple(filter(is_inexact, self.case.run(self.library, *inputs)))

    def loss(self, *varying):
        """Not linear in the results, so that a backward pass gets seeds that depend on the inputs."""
        results = self(*varying)
        return pairing(directions(self.library, results, 1), [y + y * y / 4 for y in results])

    def gradient(self, *varying):
        leaves = [x.detach().requires_grad_() for x in varying]
        return gradient_of(self.library, self.loss(*leaves), leaves)


def gradient_of(library, scalar, leaves, **options):
    if not getattr(scalar, "requires_grad", False):
        return [library.zeros_like(leaf) for leaf in leaves]
    return library.autograd.grad(scalar, leaves, materialize_grads=True, **options)


def with_gradients(case, library=tg):
    """The row as a step for replay, which returns its results and then its gradients."""
    row, varying = case.as_function(library), [] if case.kinds[0] == "i" else case.varying

    def step(*inputs):
        leaves = [inputs[i].requires_grad_() for i in varying]
        results = [x for x in row(*inputs) if isinstance(x, tg.Var)]
        if tracked := [x.abs().square().sum() for x in results if x.requires_grad]:
            sum(tracked).backward()
        return [x.detach() for x in results] + [x.grad for x in leaves if x.grad is not None]

    return step


def reads_values(case):
    """Whether the row's ops look at values to decide what to run."""
    return not case.batches or bool(
        re.search(r"ctc_loss|grouped_mm|repeat_interleave|pinverse|pinv\(.*tol", case.program)
    )


def has_derivative(case):
    return bool(
        case.varying and Differentiable(case, case.kinds[0])(*Differentiable(case, case.kinds[0]).point)
    )
