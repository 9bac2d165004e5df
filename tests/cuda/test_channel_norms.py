"""Batch norm, and the instance and group norms that are made of it."""

import pytest

import tapegrad as tg
from devices import FLOATS, same_on_both
from tapegrad.nn import functional as F


def leaf(*shape, dtype=tg.float32):
    return tg.randn(shape).to(dtype).requires_grad_()


def train(x, weight=None, bias=None):
    dtype = tg.promote_types(x.dtype, tg.float32)
    mean, variance = (tg.ones(x.shape[1], dtype=dtype, device=x.device) for _ in range(2))
    return F.batch_norm(x, mean, variance, weight, bias, training=True), mean, variance


# Packs of four, single elements and neighbouring channels, each in one launch and in two.
@pytest.mark.parametrize(
    "shape", [(3, 5, 4, 6), (3, 2, 80, 80), (4, 3, 9), (5, 2, 1001), (7, 19), (300, 11, 3)]
)
def test_shapes(shape):
    same_on_both(train, leaf(*shape), leaf(shape[1]), leaf(shape[1]))


@pytest.mark.parametrize("dtype", FLOATS[1:])
def test_dtypes(dtype):
    wide = tg.promote_types(dtype, tg.float32)
    same_on_both(train, leaf(3, 5, 8, dtype=dtype), leaf(5, dtype=dtype), leaf(5, dtype=wide))


@pytest.mark.parametrize(
    "arrange",
    [lambda x: x.contiguous(memory_format=tg.channels_last), lambda x: x.flatten()[1:49].view(2, 2, 12)],
)
def test_layouts(arrange):
    same_on_both(lambda x: train(arrange(x)), leaf(2, 3, 4, 4))


def test_gradients_of_the_parameters_alone():
    same_on_both(lambda x, w, b: train(x, w[::2], b), tg.randn(3, 5, 8), leaf(10), leaf(5))


@pytest.mark.parametrize(("dtype", "offset", "huge"), [(tg.float32, 1e6, 1e37), (tg.float64, 1e14, 1e307)])
def test_hard_moments(dtype, offset, huge):
    x = tg.randn(6, 5, 8, dtype=dtype)
    x[:, 0] += offset
    x[:, 1] *= huge
    x[:, 2] = huge
    x[0, 3, 0] = 1e4
    x[3, 4, 3] = float("inf")
    for channel in x.split(1, dim=1):
        same_on_both(train, channel.clone().requires_grad_())


@pytest.mark.parametrize(
    ("shape", "groups"), [((2, 6, 4, 4), 2), ((1, 4, 72, 64), 1), ((3, 300), 2), ((2, 4, 9), 4)]
)
def test_group_norm(shape, groups):
    same_on_both(lambda x, w, b: F.group_norm(x, groups, w, b), leaf(*shape), leaf(shape[1]), leaf(shape[1]))


def test_instance_norm():
    same_on_both(lambda x, w: F.instance_norm(x, weight=w), leaf(2, 3, 4, 5), leaf(3))


@pytest.mark.parametrize("shape", [(3, 5, 4, 6), (7, 19), (3, 2, 80, 80), (0, 2, 3)])
@pytest.mark.parametrize("has_gradient", [False, True])
def test_running_statistics(shape, has_gradient):
    x = tg.randn(shape, requires_grad=has_gradient)
    mean, weight, bias = (tg.randn(shape[1]) for _ in range(3))
    same_on_both(F.batch_norm, x, mean, tg.rand(shape[1]) + 0.5, weight, bias)


def test_inference_is_one_launch(counts):
    norm, x = tg.nn.BatchNorm2d(3, device="cuda").eval(), tg.ones(2, 3, 4, 4, device="cuda")
    tg.cuda.synchronize()
    counts.reset()
    with tg.no_grad():
        norm(x)
    tg.cuda.synchronize()
    assert counts.launches == 1
