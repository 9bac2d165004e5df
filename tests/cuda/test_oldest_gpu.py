"""The oldest kind of GPU that we take has 64 KiB of shared memory, and none of the newer instructions."""

import os
from pathlib import Path

import pytest

import tapegrad as tg
from devices import same_on_both
from tapegrad.nn import functional as F


def attend(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


def recur(x, h, weights):
    return tg._C._recur("LSTM", x, h, h, weights, weights, None, None, None)


def classify(x, weights):
    logits = F.linear(F.layer_norm(x, x.shape[-1:]), weights)
    return F.cross_entropy(logits, tg.arange(len(x), device=x.device) % len(weights))


# The ops that choose a kernel by the GPU, or need much shared memory, with the shapes of their inputs.
PROGRAMS = [
    (attend, [(1, 2, 40, 64)] * 3),
    (attend, [(1, 1, 20, 128)] * 3),
    (lambda x, w: F.conv2d(x, w, padding=1), [(2, 16, 6, 6), (32, 16, 3, 3)]),
    (recur, [(3, 2, 64), (2, 64), (256, 64)]),
    (classify, [(8, 96), (40, 96)]),
    (lambda x: x.detach().sort().values, [(5000,)]),
]


def run_programs():
    """In a process of its own. A T4 has no TF32, so allowing it changes nothing but the products of cuBLAS."""
    tg.backends.cudnn.allow_tf32 = True
    for dtype in (tg.float32, tg.bfloat16):
        for function, shapes in PROGRAMS:
            inputs = [(tg.randn(shape) / 4).to(dtype).requires_grad_() for shape in shapes]
            same_on_both(function, *inputs)
    # The widest row of doubles that a block holds in registers.
    inputs = [tg.randn(shape, dtype=tg.float64, requires_grad=True) for shape in [(3, 4096), 4096, 4096]]
    same_on_both(lambda x, weight, bias: F.layer_norm(x, (4096,), weight, bias), *inputs)
    print(tg.cuda.get_device_capability())


@pytest.mark.double
def test_kernels_compile_and_run_on_a_t4(python):
    program = "import tapegrad, test_oldest_gpu; tapegrad.manual_seed(0); test_oldest_gpu.run_programs()"
    environment = os.environ | {"TAPEGRAD_DOUBLE_CAPABILITY": "75"}
    assert python(program, cwd=Path(__file__).parent, env=environment) == "(7, 5)"
