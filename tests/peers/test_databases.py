"""The samples that PyTorch tests its own ops and modules with: the same results, writes and gradients in both.

Each entry runs a few samples in each dtype. `PEER_SAMPLES=all` runs every one, and a number runs that many.
"""

import itertools
import os
import types
import warnings

import numpy as np
import pytest
import torch

import tapegrad as tg

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    from torch.testing._internal.common_methods_invocations import op_db
    from torch.testing._internal.common_modules import module_db

pytestmark = pytest.mark.filterwarnings("ignore")

SAMPLES = os.environ.get("PEER_SAMPLES", "6")
DTYPES = [torch.float64, torch.float32, torch.complex64, torch.int64, torch.bool]
# The entries that differ on purpose, each in one dtype, and how that shows. docs/pytorch.md has each of them.
DIFFERENT = {
    "__rpow__": (torch.int64, RuntimeError, "a power that is a fraction is refused, where PyTorch gives 0"),
    "as_strided_scatter": (torch.float64, AssertionError, "PyTorch's gradient goes to the replaced elements"),
    **dict.fromkeys(
        [f"nn.functional.max_unpool{rank}d" for rank in (1, 2, 3)],
        (torch.float64, AssertionError, "a place that two windows name counts once in the gradient"),
    ),
    **dict.fromkeys(
        ["special.bessel_j0", "special.bessel_y1"],
        (torch.float64, AssertionError, "PyTorch's has 7 digits; test_special.py checks ours against mpmath"),
    ),
    "nn.CTCLoss": (torch.float64, AssertionError, "the gradient is exact for any log-probabilities"),
}
# Where signs, or the choice among equal elements, are free: the part of the result that is not.
FIXED_PARTS = {
    **dict.fromkeys(["svd", "linalg.svd", "svd_lowrank", "pca_lowrank"], lambda out: out[1]),
    **dict.fromkeys(["qr", "linalg.qr"], lambda out: out[1].abs()),
    **dict.fromkeys(
        ["linalg.eigh", "kthvalue", "median", "mode", "nanmedian", "sort", "topk"],
        lambda out: out[0] if isinstance(out, tuple) else out,
    ),
    "linalg.eig": lambda out: (out[0], out[1].square()),
    "argsort": lambda out: out.sum(),
}


def is_public(op):
    """The others are private, or belong to ATen and to the GPU's compilers."""
    first = op.name.split(".")[0]
    is_private = first == "torch" or (first.startswith("_") and not first.endswith("__"))
    exists = hasattr(torch, first) or hasattr(torch.Tensor, first) or hasattr(torch.Tensor, first + "_")
    return exists and not is_private and "triton" not in op.variant_test_name


def entries(database, name_of, dtypes):
    """A test for each entry. The dtype in which one differs gets a test of its own, which must fail."""
    tests = []
    for entry in database:
        name = name_of(entry)
        odd, error, why = DIFFERENT.get(name, (None, None, None))
        if others := [dtype for dtype in dtypes if dtype is not odd]:
            tests.append(pytest.param(entry, others, SAMPLES, id=name))
        if odd:
            mark = pytest.mark.xfail(reason=why, raises=error, strict=True)
            tests.append(pytest.param(entry, [odd], "all", id=f"{name}-differs", marks=mark))
    return pytest.mark.parametrize(("entry", "dtypes", "count"), tests)


def chosen(samples, count):
    """Spread over the first ones, since making all of them takes as long as running them."""
    if count == "all":
        return list(samples)
    first = list(itertools.islice(samples, 10 * int(count)))
    return first[:: max(-(-len(first) // int(count)), 1)]


def call(function, *args, **kwargs):
    return function(*args, **kwargs)


def rebound(function, library):
    """One of the database's own functions, with `library` for the name `torch`, and with no reseeding."""
    names = function.__globals__ | {"torch": library, "wrapper_set_seed": call}
    copy = types.FunctionType(function.__code__, names, None, function.__defaults__, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def dense(x):
    return x if str(getattr(x, "layout", "strided")).endswith("strided") else x.to_dense()


def as_numpy(x):
    x = dense(x.detach())
    name = str(x.dtype).rpartition(".")[2]
    return (
        (x.float() if name == "bfloat16" else x.cfloat() if name == "complex32" else x)
        .numpy(force=True)
        .copy()
    )


class Copier:
    """Copies arguments into a library, and lists the tensors that it made."""

    def __init__(self, library):
        self.library, self.tensors = library, []

    def tensor(self, x):
        if x.layout != torch.strided:
            return self.tensor(x.to_dense()).to_sparse(layout=self(x.layout))
        memory = x.as_strided([x.untyped_storage().nbytes() // x.itemsize], [1], 0)
        memory = self.library.tensor(as_numpy(memory)).to(self(x.dtype))
        return memory.as_strided(x.shape, x.stride(), x.storage_offset()).detach()

    def __call__(self, value):
        match value:
            case torch.Tensor():
                self.tensors.append(self.tensor(value.detach()).requires_grad_(value.requires_grad))
                return self.tensors[-1]
            case torch.nn.utils.rnn.PackedSequence():
                return self.library.nn.utils.rnn.PackedSequence(*map(self, value))
            case list():
                return list(map(self, value))
            case tuple():
                return tuple(map(self, value))
            case dict():
                return {key: self(item) for key, item in value.items()}
            case torch.dtype() | torch.layout() | torch.memory_format():
                return getattr(self.library, str(value).removeprefix("torch."))
            case torch.device():
                return str(value)
            case torch.nn.Module():
                raise NotImplementedError("a module cannot be copied into the other library")
            case types.FunctionType() if value.__name__ == "wrapper_set_seed":
                return call
            case types.FunctionType() if value.__module__.startswith("torch.testing"):
                return rebound(value, self.library)
            case types.FunctionType() | types.BuiltinFunctionType():
                return getattr(self.library.nn.functional, value.__name__)
        return value


def leaves_of(value):
    return (
        [leaf for item in value for leaf in leaves_of(item)] if isinstance(value, list | tuple) else [value]
    )


def gradients(library, results, inputs):
    """Of a weighted sum, so that results which always add up to the same still count."""
    total = 0
    for y in map(dense, results):
        reals = y.real + 2 * y.imag if y.is_complex() else y
        total = total + (reals.flatten() * (library.arange(y.numel()) % 7 + 1)).sum()
    inputs = [x for x in inputs if x.requires_grad]
    found = library.autograd.grad(total, inputs, allow_unused=True) if results else [None] * len(inputs)
    return [x.new_zeros(x.shape) if slope is None else slope for x, slope in zip(inputs, found, strict=True)]


def compare(run, has_values=True):
    """`run` takes a Copier, and returns its results. Returns whether the sample ran on PyTorch."""
    theirs, ours, state = Copier(torch), Copier(tg), torch.get_rng_state()
    try:
        expected = leaves_of(run(theirs))
        tracked = [i for i, y in enumerate(expected) if getattr(y, "requires_grad", False)]
        expected += theirs.tensors + gradients(torch, [expected[i] for i in tracked], theirs.tensors)
    except RuntimeError:  # NotImplementedError is one too
        return False
    has_values &= torch.equal(state, torch.get_rng_state())
    found = leaves_of(run(ours))
    found += ours.tensors + gradients(tg, [found[i] for i in tracked if found[i].requires_grad], ours.tensors)
    sizes = [
        y.dtype.to_real().itemsize
        for y in expected
        if torch.is_tensor(y) and (y.is_floating_point() or y.is_complex())
    ]
    tolerance = {2: 2e-2, 4: 1e-3, 8: 1e-7}[min(sizes, default=8)]
    for x, y in zip(found, expected, strict=True):
        if not torch.is_tensor(y):
            assert x == y
            continue
        assert (str(x.dtype).rpartition(".")[2], x.shape) == (str(y.dtype).rpartition(".")[2], y.shape)
        if has_values and (y.is_floating_point() or y.is_complex()):
            np.testing.assert_allclose(as_numpy(x), as_numpy(y), tolerance, tolerance)
        elif has_values:
            np.testing.assert_array_equal(as_numpy(x), as_numpy(y))
    return True


def function_of(op, library):
    if getattr(op.op, "__name__", "") == "<lambda>":
        return rebound(op.op, library)
    owner = library.Tensor if op.op is getattr(torch.Tensor, op.name, None) else library
    for part in op.name.split("."):
        owner = getattr(owner, part)
    return owner


@entries(filter(is_public, op_db), lambda op: op.full_name, DTYPES)
def test_op(entry, dtypes, count):
    def run(copy):
        # The wrapper keeps an input where the gradient is defined, such as among the symmetric matrices.
        wrapper = copy(entry.gradcheck_wrapper) if wants_gradient else call
        out = wrapper(
            function_of(entry, copy.library), *copy((sample.input, *sample.args)), **copy(sample.kwargs)
        )
        return FIXED_PARTS.get(entry.name, lambda out: out)(out)

    compared = []
    for dtype in filter(entry.supported_dtypes("cpu").__contains__, dtypes):
        wants_gradient = dtype == torch.float64 and entry.supports_autograd
        for sample in chosen(entry.sample_inputs("cpu", dtype, requires_grad=wants_gradient), count):  # noqa: B007
            compared.append(compare(run, not entry.has_nondeterministic_output))
    if not any(compared):
        pytest.skip("no sample can be copied, and run by PyTorch on the CPU")


@entries(module_db, lambda module: module.name, [torch.float64])
def test_module(entry, dtypes, count):
    def run(copy):
        kind = getattr(copy.library.nn, entry.module_cls.__name__)
        module = kind(*copy(built.args), **copy(built.kwargs)).double().train(is_training)
        module.load_state_dict(Copier(copy.library)(original.state_dict()))
        copy.tensors += module.state_dict(keep_vars=True).values()
        return module(*copy(called.args), **copy(called.kwargs))

    compared = []
    for dtype, is_training in itertools.product(dtypes, (True, False)):
        for sample in chosen(entry.module_inputs_func(entry, "cpu", dtype, True, is_training), count):
            built, called = sample.constructor_input, sample.forward_input
            original = entry.module_cls(*built.args, **built.kwargs).double()
            if entry.is_lazy:
                original(*called.args, **called.kwargs)
            compared.append(compare(run))
    if not any(compared):
        pytest.skip("no sample can be copied, and run by PyTorch on the CPU")


def test_each_listed_difference_is_an_entry():
    assert DIFFERENT.keys() <= {op.full_name for op in op_db} | {module.name for module in module_db}
