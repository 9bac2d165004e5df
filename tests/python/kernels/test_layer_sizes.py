"""The layers' kernels at sizes that cross their tiles and blocks, on each instruction set and thread count."""

import numpy as np
import pytest

import tapegrad as tg
from cases import layer_references as layers

F = tg.nn.functional
DTYPES = pytest.mark.parametrize(("dtype", "tolerance"), [(tg.float32, 2e-5), (tg.float64, 1e-12)])


def draw(dtype, *shapes):
    return [tg.randn(shape, dtype=dtype, requires_grad=True) for shape in shapes]


def arrays(tensors):
    return [None if x is None else x.detach().double().numpy() for x in tensors]


def assert_near(found, expected, tolerance):
    np.testing.assert_allclose(*arrays([found]), expected, rtol=0, atol=tolerance * np.abs(expected).max())


def check(function, reference, inputs, tolerance, threads):
    """Values against the reference, gradients against its slope, and the same bits on 1 and 3 threads."""
    expected = reference(*arrays(inputs))
    seed = tg.randn(expected.shape, dtype=inputs[0].dtype)
    runs = []
    for count in (1, 3):
        threads(count)
        result = function(*inputs)
        runs.append([result, *tg.autograd.grad(result, inputs, seed)])
    assert all(map(tg.equal, *runs))
    assert_near(runs[0][0], expected, tolerance)
    for i, gradient in enumerate(arrays(runs[0][1:])):
        direction, step = np.random.default_rng(i).standard_normal(gradient.shape), 1e-7
        before, after = (
            reference(*(x + sign * step * direction if j == i else x for j, x in enumerate(arrays(inputs))))
            for sign in (-1, 1)
        )
        slope = ((after - before) * seed.numpy()).sum() / (2 * step)
        assert abs((gradient * direction).sum() - slope) < max(5 * tolerance, 1e-6) * np.linalg.norm(gradient)


@DTYPES
@pytest.mark.parametrize(
    ("x", "w", "stride", "padding", "dilation", "groups"),
    [
        ((3, 5, 15, 14), (37, 5, 3, 3), 1, 1, 1, 1),
        ((40, 2, 9, 9), (3, 2, 2, 2), 1, 0, 1, 1),
        ((2, 140, 4, 3), (133, 140, 3, 2), 1, 1, 1, 1),
        ((1, 3, 2, 2), (330, 3, 1, 1), 1, 0, 1, 1),
        ((2, 6, 40, 31), (18, 2, 3, 4), (2, 3), (3, 1), (2, 1), 3),
        ((2, 19, 12, 11), (19, 1, 3, 3), 2, 1, 1, 19),
        ((2, 3, 700), (9, 3, 5), 1, 2, 3, 1),
        ((2, 3, 5, 6, 7), (17, 3, 2, 3, 2), (2, 1, 1), 1, 1, 1),
        # Depthwise lines of taps.
        ((2, 21, 5, 131), (21, 1, 3, 3), 1, 1, 1, 21),
        ((1, 32, 6, 33), (32, 1, 2, 5), 2, (0, 3), (2, 1), 32),
        ((2, 9, 3, 4), (9, 1, 7, 7), 1, (3, 6), 1, 9),
        ((2, 8, 260), (8, 1, 7), 2, 0, 1, 8),
        ((1, 17, 3, 4, 29), (17, 1, 2, 3, 5), (1, 2, 1), 2, 1, 17),
        # Few outputs or few inputs in a group, and mirrored filters.
        ((2, 40, 37, 19), (3, 40, 3, 3), 1, 1, 1, 1),
        ((2, 22, 9, 35), (44, 2, 3, 4), (2, 3), (1, 5), (2, 1), 11),
        ((1, 2, 3, 2100), (7, 2, 2, 5), 1, (1, 2), (1, 3), 1),
        ((2, 1, 9001), (1, 1, 33), 2, 16, 1, 1),
        ((1, 6, 4, 9, 17), (2, 3, 3, 2, 3), 1, 1, (1, 2, 1), 2),
        ((3, 3, 30, 33), (70, 3, 7, 7), 2, 3, 1, 1),
        ((3, 20, 14, 15), (24, 10, 3, 5), 1, (1, 2), 1, 2),
    ],
)
def test_convolution(isa, threads, dtype, tolerance, x, w, stride, padding, dilation, groups):
    function, settings = getattr(F, f"conv{len(w) - 2}d"), (stride, padding, dilation, groups)
    inputs = draw(dtype, x, w, w[:1])
    check(
        lambda *v: function(*v, *settings), lambda *v: layers.conv(*v, *settings), inputs, tolerance, threads
    )


@pytest.mark.parametrize("culprit", ["x", "w", "seed"])
@pytest.mark.parametrize(("inputs", "outputs", "groups"), [(2, 2, 1), (20, 20, 20), (12, 12, 1)])
@pytest.mark.parametrize("stride", [1, 2])
def test_an_infinity_reaches_only_what_it_meets(isa, culprit, inputs, outputs, groups, stride):
    x, w = tg.rand(2, inputs, 19, 35) + 1, tg.rand(outputs, inputs // groups, 3, 3) + 1
    seed = tg.rand(F.conv2d(x, w, stride=stride, groups=groups).shape) + 1

    def results(value):
        {"x": x, "w": w, "seed": seed}[culprit][1, 0, -1, -1] = value
        leaves = [x.clone().requires_grad_(), w.clone().requires_grad_()]
        y = F.conv2d(*leaves, stride=stride, groups=groups)
        return y, *tg.autograd.grad(y, leaves, seed)

    for found, large in zip(results(np.inf), results(1e20), strict=True):
        assert tg.equal(found.isposinf(), large > 1e15)
        assert not found.isnan().any()


@pytest.mark.parametrize(
    ("stride", "padding", "dilation"), [(2**30, 0, 1), (2**30, 2**30, 1), (1, 2**30, 2**30)]
)
def test_a_plain_filter_needs_no_room_for_a_huge_border(stride, padding, dilation):
    x, w = tg.randn(1, 1, 3, 300, requires_grad=True), tg.ones(1, 1, 3, 1, requires_grad=True)
    y = F.conv2d(x, w, None, (stride, 1), (padding, 0), (dilation, 1))
    assert tg.allclose(y.sum(2), x.sum(2), atol=1e-5)
    dx, dw = tg.autograd.grad(y.sum(), [x, w])
    assert (dx == 1).all()
    assert tg.allclose(dw.sum(), x.sum(), atol=1e-3)


@DTYPES
def test_transposed_convolution(isa, threads, dtype, tolerance):
    inputs = draw(dtype, (20, 10, 5, 6), (10, 21, 4, 3), (42,))
    settings = (2, 1, 1, 2)
    check(
        lambda *v: F.conv_transpose2d(*v, *settings),
        lambda *v: layers.conv_transpose(*v, *settings),
        inputs,
        tolerance,
        threads,
    )


@DTYPES
@pytest.mark.parametrize("kind", ["max", "avg"])
def test_pooling(isa, threads, dtype, tolerance, kind):
    windows = layers.windows(21, 3, 2, 1, 1, True), layers.windows(18, 3, 2, 1, 1, True)
    check(
        lambda x: getattr(F, f"{kind}_pool2d")(x, 3, 2, 1, ceil_mode=True),
        lambda x: getattr(layers, f"{kind}_pool")(x, *windows),
        draw(dtype, (3, 23, 21, 18)),
        tolerance,
        threads,
    )


@DTYPES
@pytest.mark.parametrize("shape", [(9, 5, 1101), (300, 70, 1), (40, 30, 15), (4, 3, 16)])
def test_batch_norm(isa, threads, dtype, tolerance, shape):
    check(
        lambda x, w, b: F.batch_norm(x, None, None, w, b, True),
        lambda x, w, b: layers.channel_norm(x, (0, 2), w, b),
        draw(dtype, shape, shape[1:2], shape[1:2]),
        tolerance,
        threads,
    )


@DTYPES
@pytest.mark.parametrize("shape", [(5, 12, 1101), (70, 40, 1)])
def test_group_norm(isa, threads, dtype, tolerance, shape):
    check(
        lambda x, w, b: F.group_norm(x, 4, w, b),
        lambda x, w, b: (
            layers.channel_norm(x.reshape(len(x), 4, -1), 2).reshape(shape) * w[:, None] + b[:, None]
        ),
        draw(dtype, shape, shape[1:2], shape[1:2]),
        tolerance,
        threads,
    )


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (F.linear, [(1030, 290), (300, 290), (300,)]),
        (lambda a, b: a.T @ b, [(2048, 40), (2048, 33)]),
        (lambda x: x.sum(0), [(300, 5000)]),
        (
            lambda q, k: F.scaled_dot_product_attention(
                q.transpose(0, 1), k, k, is_causal=True, enable_gqa=True
            ),
            [(150, 4, 9), (2, 150, 9)],
        ),
        (lambda x, w, b: F.conv2d(x, w, b, groups=19), [(3, 19, 9, 8), (19, 1, 3, 3), (19,)]),
        (lambda x: F.max_pool2d(x, 2), [(3, 19, 30, 20)]),
        (lambda x: F.max_pool2d(x.movedim(-1, 1), 3, 2, 1), [(3, 9, 20, 83)]),
        (lambda x, w: F.batch_norm(x.movedim(-1, 1), None, None, w, training=True), [(3, 9, 20, 83), (83,)]),
        (lambda x, w: F.conv2d(x.movedim(-1, 1), w, padding=1), [(2, 17, 20, 6), (70, 6, 3, 3)]),
        (lambda x, w: F.conv2d(x.movedim(-1, 1), w, stride=2), [(2, 17, 40, 4), (2, 4, 3, 3)]),
        (lambda x, w: F.batch_norm(x, None, None, w, training=True), [(9, 5, 700), (5,)]),
        (lambda x, w: F.group_norm(x, 2, w), [(9, 6, 700), (6,)]),
    ],
)
def test_bfloat16_agrees_with_float32(isa, threads, function, shapes):
    narrow = draw(tg.bfloat16, *shapes)
    wide = [x.detach().float().requires_grad_() for x in narrow]
    seed = tg.randn(function(*wide).shape).bfloat16()
    runs = []
    for count, inputs in ((1, narrow), (3, narrow), (3, wide)):
        threads(count)
        result = function(*inputs)
        runs.append([result, *tg.autograd.grad(result, inputs, seed.to(result.dtype))])
    assert all(map(tg.equal, *runs[:2]))
    for found, expected in zip(runs[0], arrays(runs[2]), strict=True):
        assert_near(found, expected, 2**-7)


@DTYPES
@pytest.mark.parametrize(("mode", "gates"), [("RNN_TANH", 1), ("GRU", 3), ("LSTM", 4)])
@pytest.mark.parametrize(("steps", "batch", "hidden"), [(4, 15, 131), (1, 3, 270)])
def test_recurrence(isa, threads, dtype, tolerance, mode, gates, steps, batch, hidden):
    def through(recur):
        def run(x, h, w_ih, w_hh, b):
            outputs = recur(mode, x, h, h * 2 if mode == "LSTM" else None, w_ih, w_hh / hidden**0.5, b, b)
            return outputs[0] + outputs[-1]

        return run

    width = gates * hidden
    inputs = draw(dtype, (steps, batch, 2), (batch, hidden), (width, 2), (width, hidden), (width,))
    check(through(tg._C._recur), through(layers.recur), inputs, tolerance, threads)


@pytest.mark.parametrize("dtype", [tg.float32, tg.float64])
def test_an_average_of_whole_numbers_is_rounded_once(isa, dtype):
    for side in range(1, 12):
        x = tg.randint(256, (3, side, 2 * side)).to(dtype)
        x[0] = 1
        sums = x.unflatten(2, (2, side)).sum((1, 3))
        assert np.array_equal(F.avg_pool2d(x, side)[:, 0].numpy(), sums.numpy() / side**2)
        assert np.array_equal(F.avg_pool2d(x, side, divisor_override=-3)[:, 0].numpy(), sums.numpy() / -3)
    assert F.adaptive_avg_pool1d(tg.ones(1, 200_000, dtype=dtype), 2).tolist() == [[1, 1]]


@pytest.mark.parametrize(("dtype", "value", "eps"), [(tg.float32, 3e38, 1e-30), (tg.float64, 1e308, 1e-4)])
def test_norms_of_equal_elements_whose_sum_overflows(isa, dtype, value, eps):
    x, seed = tg.full((1, 1, 161), value, dtype=dtype, requires_grad=True), tg.randn(1, 1, 161, dtype=dtype)
    mean, variance = tg.zeros(1, dtype=dtype), tg.ones(1, dtype=dtype)
    for y in (
        F.layer_norm(x, (161,), eps=eps),
        F.batch_norm(x, mean, variance, training=True, momentum=1.0, eps=eps),
    ):
        assert not y.any()
        assert_near(tg.autograd.grad(y, x, seed)[0], (seed - seed.mean()).numpy() / eps**0.5, 1e-6)
    assert (mean.item(), variance.item()) == (x[0, 0, 0].item(), 0)


def test_softmax_counts_more_ties_than_float32_can():
    length = 2**24 + 2**20
    assert tg.zeros(length, 2).softmax(0)[0].tolist() == pytest.approx([1 / length] * 2, rel=1e-6, abs=0)
