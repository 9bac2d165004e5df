"""Elementwise ops and copies, at the sizes and layouts where another kernel is generated."""

import numpy as np
import pytest

import tapegrad as tg
from devices import FLOATS, assert_same, same_on_both, to_gpu

# Enough for a kernel of its own, and for threads that take several elements each.
MIDDLING, LARGE = (130, 256), (520, 256)
DTYPES = (tg.bool, tg.uint8, tg.int8, tg.int16, tg.int32, tg.int64, *FLOATS, tg.complex64, tg.complex128)


@pytest.mark.parametrize("shape", [(3, 8), MIDDLING, LARGE])
@pytest.mark.parametrize(
    "view",
    [
        lambda x: x,
        lambda x: x[0],
        lambda x: x[:, :1],
        lambda x: x[1, 1],
        lambda x: x.T.contiguous().T,
        lambda x: tg.cat([x, x], 1)[:, 4 : 4 + x.shape[1]],
        lambda x: tg.cat([x, x], 1)[:, 1 : 1 + x.shape[1]],
        lambda x: tg.cat([x.flatten()[:1], x.flatten()])[1:].view(x.shape),
    ],
)
def test_every_way_to_reach_an_operand(shape, view):
    same_on_both(lambda a, b: (a - b, b * 0.5), tg.randn(shape), view(tg.randn(shape)), tolerance=0)


@pytest.mark.parametrize("dtype", [tg.float32, tg.bfloat16, tg.int64])
def test_the_elements_after_the_last_whole_pack(dtype):
    same_on_both(lambda x: (x + x, x > 0), (tg.randn(2**17 + 3) * 9).to(dtype), tolerance=0)


@pytest.mark.parametrize("shape", [(6, 8), LARGE])
def test_writes_to_strided_views(shape):
    def write(x, y):
        x = x.clone()
        x[:, 4:] += y[:, 4:]
        x[::2, 1::3] = 7
        x.T[1].mul_(y[:, 0])
        return x

    same_on_both(write, tg.randn(shape), tg.randn(shape), tolerance=0)


def test_more_dimensions_than_the_arguments_hold():
    x = tg.randn((2, 3) * 4)
    same_on_both(lambda x: (x.permute(7, 5, 3, 1, 6, 4, 2, 0).contiguous(), x.sum((0, 2, 4, 6))), x)


@pytest.mark.filterwarnings("ignore:.*imaginary")
@pytest.mark.parametrize("source", DTYPES)
def test_conversions_are_the_cpus(source):
    values = tg.tensor(
        [0, -0.0, 1, -1.5, 2.5, 300.7, 70000, 2**24 + 1, 1e-6, 1e19, -1e30, np.inf, np.nan], dtype=tg.float64
    )
    same_on_both(lambda x: [x.to(dtype) for dtype in DTYPES], values.to(source), tolerance=0)


def test_transfers_of_any_layout_and_dtype():
    x = tg.randn(4, 5, 6)
    for view in (x, x.permute(2, 0, 1), x[:, ::2], x[0].expand(3, 5, 6), x[1, 2, 3], x[:0]):
        assert tg.equal(view.cuda().cpu(), view)
        assert tg.equal(to_gpu(view).cpu(), view)
        target = tg.zeros(*view.shape, 2, dtype=tg.float64, device="cuda")
        target[..., 1].copy_(view)
        back = tg.zeros(*view.shape, 2)
        back[..., 0].copy_(target[..., 1])
        assert tg.equal(back[..., 0], view)
        assert not back[..., 1].any()


@pytest.mark.parametrize("count", [2, 30])
@pytest.mark.parametrize("dtype", [tg.uint8, tg.float16, tg.float64])
def test_joining_many_tensors(count, dtype):
    parts = [tg.randint(99, (7, 300, 1 + i % 4)).to(dtype) for i in range(count)]
    same_on_both(
        lambda parts: (tg.cat(parts, 2), tg.stack([p[..., 0].T for p in parts], 1)), parts, tolerance=0
    )


def test_joining_is_one_launch(counts):
    parts = list(tg.ones(20, 3, 4, device="cuda"))
    counts.reset()
    tg.cat(parts, 1)
    assert counts.launches == 1


def test_a_0d_tensor_of_the_cpu_joins_in_and_gets_its_gradient():
    scale = tg.tensor(3.0, requires_grad=True)
    x = tg.arange(4.0, device="cuda")
    y = x * scale
    y.sum().backward()
    assert_same(y, tg.arange(4.0) * 3, 0)
    assert (scale.grad.device.type, scale.grad.item()) == ("cpu", 6)


def test_mixing_devices_names_both():
    x = tg.ones(3, device="cuda")
    for call in (lambda: x + tg.ones(3), lambda: tg.ones(()).add_(x[0]), lambda: tg.cat([x, tg.ones(3)])):
        with pytest.raises(RuntimeError, match=r"same device.*(cpu.*cuda|cuda.*cpu)"):
            call()


def test_a_zero_divisor_is_raised_at_the_next_wait():
    x = tg.tensor([6, 7], device="cuda")
    quotient = x // tg.tensor([2, 0], device="cuda")
    with pytest.raises(RuntimeError, match="floor_divide: ZeroDivisionError: cannot divide the integer 7"):
        quotient.tolist()
    assert (x // 2).tolist() == [3, 3]


@pytest.mark.real_gpu
def test_more_than_two_billion_elements():
    count = 2**31 + 2**20
    x = tg.zeros(count, dtype=tg.uint8, device="cuda")
    x[-1] = 5
    y = x.view(2, -1).T + tg.tensor([1, 2], dtype=tg.uint8, device="cuda")
    assert y[-1].tolist() == [1, 7]
    assert y.sum().item() == 3 * count // 2 + 5
