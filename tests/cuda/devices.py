"""Helpers that compare the GPU with the CPU."""

import os

import numpy as np

import double
import tapegrad as tg

IS_REAL = os.environ.get("TAPEGRAD_REAL_GPU") == "1"
FLOATS = (tg.float32, tg.float64, tg.bfloat16, tg.float16)
# Relative to each element, and to the largest, since the devices add in different orders.
TOLERANCES = {
    tg.float64: 1e-11,
    tg.complex128: 1e-11,
    tg.float32: 1e-5,
    tg.complex64: 1e-5,
    tg.float16: 2e-3,
    tg.bfloat16: 1.6e-2,
}


def to_gpu(value):
    """A new leaf on the GPU, with the same strides and offset. Lists, tuples and dicts are searched."""
    if isinstance(value, (list, tuple)):
        return type(value)(map(to_gpu, value))
    if isinstance(value, dict):
        return {key: to_gpu(item) for key, item in value.items()}
    if not isinstance(value, tg.Tensor):
        return value
    x = value.detach()
    if x.numel() == 0 or min(x.stride(), default=0) < 0:
        return x.to("cuda").requires_grad_(value.requires_grad)
    span = (
        x.storage_offset()
        + 1
        + sum((size - 1) * step for size, step in zip(x.shape, x.stride(), strict=True))
    )
    whole = x.new_zeros(span)
    whole[tg.arange(span).as_strided(x.shape, x.stride(), x.storage_offset()).flatten()] = x.flatten()
    whole = whole.to("cuda")
    return (
        whole.as_strided(x.shape, x.stride(), x.storage_offset()).detach().requires_grad_(value.requires_grad)
    )


def tensors_in(result):
    if isinstance(result, dict):
        result = list(result.values())
    if isinstance(result, (list, tuple)):
        return [tensor for item in result for tensor in tensors_in(item)]
    return [result] if isinstance(result, tg.Tensor) else []


def as_array(x):
    x = x.detach().cpu()
    x = x.cfloat() if x.dtype is tg.complex32 else x
    return (x.float() if x.dtype in (tg.bfloat16, tg.float16) else x).numpy()


def assert_same(on_gpu, on_cpu, tolerance=None, what="result"):
    """Tensors, or lists of them, agree in shape, dtype and value. A tolerance of 0 asks for equality."""
    for i, (got, wanted) in enumerate(zip(tensors_in(on_gpu), tensors_in(on_cpu), strict=True)):
        label = f"{what} {i}"
        assert got.device.type == "cuda", f"{label} is on {got.device}"
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), label
        allowed = (
            TOLERANCES.get(got.dtype, 0) if tolerance is None or got.dtype not in TOLERANCES else tolerance
        )
        actual, expected = as_array(got), as_array(wanted)
        if allowed == 0:
            np.testing.assert_array_equal(actual, expected, label)
        else:
            largest = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
            np.testing.assert_allclose(actual, expected, allowed, allowed * largest, err_msg=label)


def with_gradients(function, inputs):
    """The function's tensors, and the inputs' gradients for samples and seeds that are the same on any device."""
    tg.manual_seed(0)
    tg.cuda.set_rng_state(tg.get_rng_state())
    results = tensors_in(function(*inputs))
    leaves = [x for x in tensors_in(inputs) if x.requires_grad]
    outputs = [y for y in results if y.requires_grad]
    if not leaves or not outputs:
        return results, []
    random = np.random.default_rng(0)
    seeds = [tg.tensor(random.standard_normal(tuple(y.shape))).to(y.dtype).to(y.device) for y in outputs]
    return results, tensors_in(tg.autograd.grad(outputs, leaves, seeds, allow_unused=True))


def same_on_both(function, *inputs, tolerance=None):
    """Calls the function on CPU tensors, and on copies on the GPU, and returns the GPU's tensors.

    Results must agree, as must the gradients of the inputs that require them. The GPU runs it twice, which on
    the double means in both orders of threads, and must repeat itself exactly.
    """
    runs = []
    for turn in (0, 1):
        copies = to_gpu(inputs)
        if not IS_REAL:
            double.install().turn = turn
        results, gradients = with_gradients(function, copies)
        runs.append((results, gradients, [x.detach().cpu() for x in results + gradients]))
    results, gradients = with_gradients(function, inputs)
    assert results, "the function returned no tensor"
    assert_same(runs[0][0], results, tolerance)
    assert_same(runs[0][1], gradients, tolerance, "gradient")
    assert_same(runs[1][:2], runs[0][2], 0, "in a second run, tensor")
    return runs[0][0]
