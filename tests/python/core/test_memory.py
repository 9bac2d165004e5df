"""Resident memory stays flat, and sizes are 64-bit."""

import os

import pytest

import tapegrad as tg

MEASURE = """
import ctypes, gc, mmap, pathlib, tapegrad as tg
from tapegrad.nn import functional as F
{program}
def resident():
    return int(pathlib.Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
def allocated():
    while gc.collect():  # one cycle may keep another alive through the graph
        pass
    return ctypes.CDLL(None)["__sanitizer_get_current_allocated_bytes"]()
def used_after(steps):
    for number in steps:
        step(number)
    return {measure}()
warm = used_after(range({steps} // 5))
print(used_after(range({steps} // 5, {steps})) - warm)
"""

TRAINING = """
model = tg.nn.Sequential(tg.nn.Linear(4, 8), tg.nn.Tanh(), tg.nn.Linear(8, 3))
optimizer, labels = tg.optim.Adam(model.parameters()), tg.tensor([0, 2])
def train(x):
    optimizer.zero_grad()
    F.cross_entropy(model(x), labels).backward()
    optimizer.step()
def step(number):
    train(tg.randn(2, 4))
"""

NEVER_DIFFERENTIATED = """
w = tg.randn(8, 8, requires_grad=True)
def step(number):
    y = (w @ w).exp()
    y[0].mul_(w[1])
    y.softmax(0).max(1)
"""

CHANGING_SHAPES = """
w, kernel = tg.randn(64, 64, requires_grad=True), tg.randn(2, 64, 3, requires_grad=True)
def step(number):
    x = tg.ones(3 + number * 1237 % 2999, 64)
    F.conv1d((x @ w).relu().T, kernel).sum().backward()
"""

CYCLES = """
class Keeping(tg.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.result = x * 2
        ctx.save_for_backward(x, ctx.result)
        return ctx.result
    @staticmethod
    def backward(ctx, gradient):
        return gradient * 2
def step(number):
    x = tg.ones(100, requires_grad=True)
    x.register_hook(lambda gradient: gradient * x)
    y = x.exp()
    y.register_hook(lambda gradient: gradient * y)
    z = Keeping.apply(y)
    if number % 2:
        z.sum().backward()
"""

ERRORS = """
w = tg.ones(100, requires_grad=True)
w.register_hook(lambda gradient: 1 / 0)
def step(number):
    for fail in (lambda: w.exp().sum().backward(), lambda: w.exp()[[100]], lambda: w.sum("0")):
        try:
            fail()
        except (ZeroDivisionError, IndexError, TypeError):
            pass
"""


@pytest.mark.parametrize(
    ("program", "steps", "megabytes"),
    [
        pytest.param(TRAINING, 100_000, 1, id="training"),
        pytest.param(TRAINING + "train = tg.replay(train)", 100_000, 1, id="replayed training"),
        pytest.param(NEVER_DIFFERENTIATED, 100_000, 1, id="forward alone"),
        pytest.param(CHANGING_SHAPES, 600, 16, id="changing shapes"),  # the allocator's slack
        pytest.param(CYCLES, 30_000, 8, id="cycles"),  # what waits for a full collection
        pytest.param(ERRORS, 10_000, 0.25, id="errors"),
    ],
)
def test_resident_memory_is_flat(python, is_sanitized, program, steps, megabytes):
    one_thread = os.environ | {"TAPEGRAD_NUM_THREADS": "1"}
    measure, limit = "resident", megabytes * 2**20
    if is_sanitized:
        # A sanitizer keeps freed memory resident, but counts the bytes in use exactly, so fewer steps tell more.
        measure, limit, steps = "allocated", 4096, steps // 50
    assert int(python(MEASURE.format(program=program, steps=steps, measure=measure), env=one_thread)) < limit


def test_more_elements_than_32_bits_count(python):
    program = """
import numpy, tapegrad as tg
far = 2**31 + 5
x = tg.from_numpy(numpy.zeros(2**31 + 64, "uint8"))  # pages that are only read take no memory
x[far] = 7
x[tg.tensor([-1])] = 2
rows = x.view(-1, 64)
print(x.sum().item(), x[[far, -1]].tolist(), rows[-1].sum().item())
print(x.gather(0, tg.tensor([far])).item(), rows.index_select(0, tg.tensor([2**25]))[0, 5].item(), rows.T[5, -1].item())
print(x[5 :: 2**31].add_(1).tolist(), x[:1].new_empty(len(x)).numel() - 2**31)"""
    roomy = os.environ | {"ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":max_allocation_size_mb=4096"}
    assert python(program, env=roomy).splitlines() == ["9 [7, 2] 9", "7 7 7", "[1, 8] 64"]


def test_lasting_tensors_have_memory_and_versions_of_their_own():
    before = tg._C._memory_in_use()
    sizes = [0, 3, 100_001, 100_001, 40 << 20, 100_001]  # the fifth is larger than a region
    tensors = [tg.empty_lasting(size) for size in sizes]
    for number, x in enumerate(tensors):
        x[:5] = x[-5:] = number
    assert [x._version for x in tensors] == [2] * len(sizes)
    assert tg._C._memory_in_use() - before >= 4 * sum(sizes[2:])
    del tensors[2], x
    assert [x[[0, -1]].tolist() for x in tensors[1:]] == [[n, n] for n in (1, 3, 4, 5)]
    del tensors
    assert tg._C._memory_in_use() <= before
    assert tg.empty_lasting(2, 3, dtype=tg.int8, device="meta").is_meta
    with pytest.raises(tg.OutOfMemoryError):
        tg.empty_lasting(1 << 55)
