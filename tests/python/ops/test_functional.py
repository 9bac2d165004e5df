"""What the case table cannot show of activations, losses and statistics: limits, bad input and randomness."""

import itertools
import math
import re
from math import inf, nan

import numpy as np
import pytest
import scipy.special
import scipy.stats
from numpy.testing import assert_allclose

import tapegrad as tg
from tapegrad import func, nn
from tapegrad.nn import functional as F

NAMES = {"tg": tg, "F": F, "nn": nn, "T": tg.tensor, "inf": inf, "nan": nan}
FAR = [-inf, -1e30, 1e30, inf]


@pytest.mark.parametrize(
    ("program", "point", "values", "slopes"),
    [
        ("F.elu(x, 2.0)", FAR, [-2, -2, 1e30, inf], [0, 0, 1, 1]),
        ("F.celu(x, 2.0)", FAR, [-2, -2, 1e30, inf], [0, 0, 1, 1]),
        ("F.leaky_relu(x, 0.0)", FAR, [0, 0, 1e30, inf], [0, 0, 1, 1]),
        ("F.softplus(x, 1, inf)", FAR, [0, 0, 1e30, inf], [0, 0, 1, 1]),
        ("F.mish(x)", FAR, [0, 0, 1e30, inf], [0, 0, 1, 1]),
        ("F.hardswish(x)", FAR, [0, 0, 1e30, inf], [0, 0, 1, 1]),
        ("F.logsigmoid(x)", FAR, [-inf, -1e30, 0, 0], [1, 1, 0, 0]),
        ("F.softsign(x)", [-inf, 1e8], [-1, 1], [0, 1e-16]),
        ("F.logsigmoid(x)", 50.0, -math.exp(-50), math.exp(-50)),
        ("F.softplus(x)", -50.0, math.exp(-50), math.exp(-50)),
        ("F.elu(x)", -1e-20, -1e-20, 1),
        ("F.binary_cross_entropy_with_logits(x, T(1.0))", 50.0, math.exp(-50), -math.exp(-50)),
        (
            "F.binary_cross_entropy_with_logits(x, T([0.0, 1, 0, 1]), reduction='none')",
            FAR,
            [0, 1e30, 1e30, 0],
            [0, -1, 1, 0],
        ),
        ("F.binary_cross_entropy_with_logits(x, T([0.0, 1]), pos_weight=T(3.0))", [-inf, inf], 0, [0, 0]),
        (
            "F.binary_cross_entropy(x, T([0.0, 1, 1]), reduction='none')",
            [0.0, 1, 0],
            [0, 0, 100],
            [0, 0, -1e12],
        ),
        ("F.kl_div(x, T([0.0, 1]), reduction='sum')", [-inf, -2], 2, [0, -1]),
        ("F.kl_div(x, T([-inf, 0]), reduction='sum', log_target=True)", [-inf, -2], 2, [0, -1]),
        ("F.nll_loss(x, T([-100, 1]))", [[nan, inf], [-inf, -2]], 2, [[0, 0], [0, -1]]),
        ("F.nll_loss(x, T([-100]))", [[1.0, 2]], nan, [[0, 0]]),
        ("F.mse_loss(x, T([0.0, 0]))", [1.5e19, 1.5e19], 2.25e38, [1.5e19, 1.5e19]),
        ("F.mse_loss(x, T([]))", [], nan, []),
        ("F.huber_loss(x, T([0.0, 0]), 'none')", [-inf, 1e30], [inf, 1e30], [-1, 1]),
        ("tg.cosine_similarity(x, T([1e30, 0]), 0)", [3e30, 4e30], 0.6, [1.28e-31, -0.96e-31]),
        ("x.sinc()", [0.0, 1e-10, inf], [1, 1, 0], [0, -1e-10 * math.pi**2 / 3, 0]),
        ("x.nanquantile(0.5)", [nan, 1, 3], 2, [0, 0.5, 0.5]),
        ("x.quantile(1.0)", [1, inf], inf, [0, 1]),
        ("x.nanmedian()", [nan, 3, nan, 1, 2], 2, [0, 0, 0, 0, 1]),
    ],
)
def test_limits_and_small_values(program, point, values, slopes, isa):
    f, x = eval(f"lambda x: {program}", NAMES), tg.tensor(point, requires_grad=True)
    result = f(x)
    result.sum().backward()
    assert_allclose(result.detach().numpy(), values, rtol=1e-5)
    assert_allclose(x.grad.numpy(), slopes, rtol=1e-5)
    # Inside a transform the backward pass is a formula, not the fused loop.
    assert_allclose(func.grad(lambda x: f(x).sum())(x.detach()).numpy(), slopes, rtol=1e-5)


@pytest.mark.parametrize(
    "name",
    [
        "elu",
        "hardsigmoid",
        "hardswish",
        "hardtanh",
        "leaky_relu",
        "logsigmoid",
        "mish",
        "softplus",
        "softsign",
    ],
)
def test_nan_stays_nan(name):
    assert getattr(F, name)(tg.tensor(nan)).isnan()


@pytest.mark.parametrize("dtype", [tg.float32, tg.float64])
def test_logsigmoid_is_accurate_in_both_tails(dtype, isa):
    x = tg.linspace(-40, 40, 4001, dtype=dtype)
    expected = scipy.special.log_expit(x.double().numpy())
    assert_allclose(F.logsigmoid(x).numpy(), expected, rtol=4 * tg.finfo(dtype).eps)


def test_16_bit_losses_are_summed_in_float32():
    x = tg.zeros(100_000, dtype=tg.float16)
    x[0] = 1000
    loss = F.mse_loss(x.requires_grad_(), tg.zeros_like(x))
    loss.backward()
    assert loss.dtype == tg.float16 and loss == 10
    assert x.grad[0].item() == pytest.approx(0.02, rel=1e-3)


def test_long_losses_do_not_depend_on_the_threads(threads):
    x, y = tg.randn(2, 300, 301)
    results = []
    for count in (1, 3):
        threads(count)
        results.append(F.huber_loss(x.T, y.T).item())
    assert (
        results[0] == results[1] == pytest.approx(F.huber_loss(x, y, "none").double().mean().item(), rel=1e-6)
    )


@pytest.mark.parametrize(
    ("program", "kind", "message"),
    [
        ("F.binary_cross_entropy(x * 2, x)", RuntimeError, "must lie in [0, 1], but one is 2"),
        ("F.binary_cross_entropy(x, x * nan)", RuntimeError, "the targets must lie in [0, 1]"),
        ("tg.vmap(F.binary_cross_entropy)(-x, x)", RuntimeError, "but one is -1"),
        ("F.binary_cross_entropy_with_logits(x, x[0])", ValueError, "target has shape (3,)"),
        ("F.mse_loss(x, x[0])", UserWarning, "is broadcast"),
        ("F.mse_loss(x, x, reduction='avg')", ValueError, "not 'avg'"),
        ("F.mse_loss(x.long(), x.long())", RuntimeError, "not int64"),
        ("F.nll_loss(x, T([0, 3]))", IndexError, "target 3 at position 1"),
        ("F.nll_loss(x, T([0, -1]), x[0])", IndexError, "target -1"),
        ("F.nll_loss(x, T([0.0, 1]))", RuntimeError, "integer class numbers"),
        ("F.gaussian_nll_loss(x, x, -x)", ValueError, "variances"),
        ("F.one_hot(T([3]), 3)", RuntimeError, "must lie in [0, 2], but one is 3"),
        ("F.pad(x, (3, 0), 'reflect')", RuntimeError, "cannot add 3 elements"),
        ("F.pad(x, (1,))", RuntimeError, "pairs"),
        ("F.pad(x, (-2, -2))", RuntimeError, "crops more"),
        ("F.pad(x, (2**62, 2**62))", RuntimeError, "pad"),
        ("F.interpolate(x[None])", ValueError, "either size"),
        ("F.interpolate(x[None], 2**45)", MemoryError, "memory"),
        ("F.interpolate(x[None], scale_factor=nan)", RuntimeError, "cannot scale"),
        ("F.interpolate(x[None], scale_factor=())", ValueError, "not 0"),
        ("F.interpolate(x[None], 4, mode='bilinear')", NotImplementedError, "needs 4 dimensions"),
        ("F.embedding_bag(T([0, 1]), x, T([0, 3]))", RuntimeError, "lengths of the bags"),
        ("F.unfold(x[None], 3)", RuntimeError, "do not fit"),
        ("F.glu(x)", RuntimeError, "cannot halve"),
        ("F.elu(x.requires_grad_(), inplace=True)", RuntimeError, "leaf"),
        ("nn.Dropout2d(2)", ValueError, "Dropout2d"),
        ("x.quantile(1.5)", RuntimeError, "q must lie in [0, 1]"),
        ("x.masked_scatter(x > 0, x[0])", RuntimeError, "masked_scatter"),
        ("x.as_strided((7,), (1,))", RuntimeError, "not all in this tensor"),
        ("x.as_strided((2,), (1,), -1)", RuntimeError, "not all in this tensor"),
        ("(x * inf).histc()", RuntimeError, "range"),
        ("tg.poisson(-x)", RuntimeError, "rates"),
        ("x.contiguous(memory_format=tg.channels_last)", RuntimeError, "needs 4 dimensions"),
    ],
)
def test_error(program, kind, message):
    x = tg.ones(2, 3)
    with pytest.raises(kind, match=re.escape(message)):
        eval(program, NAMES | {"x": x})
    assert x.tolist() == [[1] * 3] * 2


def test_a_replayed_step_still_checks_its_values():
    step = tg.replay(lambda p: F.binary_cross_entropy(p, tg.ones_like(p)))
    for _ in range(4):
        assert step(tg.ones(3)) == 0
    with pytest.raises(RuntimeError, match="must lie in"):
        step(tg.full((3,), 2.0))


def test_channels_are_dropped_whole():
    for drop, shape in [
        (F.dropout1d, (50, 40, 3)),
        (F.dropout2d, (50, 40, 2, 2)),
        (F.dropout3d, (50, 40, 2, 1, 2)),
    ]:
        lowest, highest = drop(tg.ones(shape), 0.75).flatten(2).aminmax(dim=2)
        assert lowest.equal(highest) and lowest.unique().tolist() == [0, 4]
        assert lowest.mean().item() == pytest.approx(1, abs=0.15)


def test_alpha_dropout_keeps_mean_and_variance():
    deviation, mean = tg.std_mean(F.alpha_dropout(tg.randn(50_000), 0.3, True))
    assert (deviation.item(), mean.item()) == pytest.approx((1, 0), abs=0.02)


def test_rrelu_draws_its_slopes_and_uses_them_backward():
    x = tg.full((1000,), -1.0, requires_grad=True)
    y = F.rrelu(x, 0.1, 0.3, training=True)
    y.sum().backward()
    assert x.grad.equal(-y) and scipy.stats.kstest(x.grad.numpy(), "uniform", (0.1, 0.2)).pvalue > 1e-3


def test_hard_gumbel_samples_follow_the_logits_and_have_the_soft_gradient():
    logits = tg.tensor([0.2, 0.8, 0.0]).log().repeat(10_000, 1).requires_grad_()
    gradients = []
    for hard in (False, True):
        tg.manual_seed(0)
        samples = F.gumbel_softmax(logits, 0.5, hard)
        gradients += tg.autograd.grad(samples[:, 0].sum(), logits)
    assert samples.unique().tolist() == [0, 1] and gradients[0].equal(gradients[1])
    assert samples.mean(0).tolist() == pytest.approx([0.2, 0.8, 0], abs=0.015)


@pytest.mark.parametrize(
    ("program", "law"),
    [
        *((f"tg.poisson(x + {rate})", scipy.stats.poisson(rate)) for rate in (0.3, 4, 250.5, 1e9)),
        ("x.geometric_(0.2)", scipy.stats.geom(0.2)),
        ("x.cauchy_(1, 2)", scipy.stats.cauchy(1, 2)),
        ("x.log_normal_(0, 0.5)", scipy.stats.lognorm(0.5)),
    ],
)
def test_samples_follow_their_law(program, law):
    samples = eval(program, NAMES | {"x": tg.zeros(20_000, dtype=tg.float64)}).numpy()
    points = law.ppf([0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99])
    assert_allclose(np.mean(samples[:, None] <= points, 0), law.cdf(points), atol=0.012)


def test_max_norm_shortens_only_the_rows_that_are_read():
    table = nn.Embedding.from_pretrained(tg.tensor([[3.0, 4], [6, 8]]), max_norm=1)
    table(tg.tensor([0, 0]))
    assert_allclose(table.weight.numpy(), [[0.6, 0.8], [6, 8]], rtol=1e-6)


def test_integer_images_are_resized_exactly_or_rounded():
    assert F.interpolate(tg.tensor([[[2**60 + 1]]]), 2).tolist() == [[[2**60 + 1] * 2]]
    assert F.interpolate(tg.tensor([[[0, 255]]]).byte(), 4, mode="linear").tolist() == [[[0, 64, 191, 255]]]


def test_as_strided_reaches_into_the_base_of_a_view():
    x = tg.arange(6.0, requires_grad=True)
    x[1:2].as_strided((2, 2), (1, 1)).sum().backward()
    assert x.grad.tolist() == [0, 1, 2, 1, 0, 0]


def test_memory_formats():
    x = tg.randn(2, 3, 4, 5).to("cpu", memory_format=tg.channels_last)
    assert x.stride() == tg.zeros_like(x, memory_format=tg.channels_last).stride() == (60, 1, 15, 3)
    assert x.is_contiguous(memory_format=tg.channels_last) and not x.is_contiguous()
    assert x.contiguous(memory_format=tg.channels_last) is x
    assert not x.is_contiguous(memory_format=tg.channels_last_3d)
    assert tg.ones_like(x, memory_format=tg.preserve_format).shape == x.shape


def test_resize_keeps_the_first_elements():
    x = tg.arange(4)
    assert x.resize_(2, 3) is x and x.tolist() == [[0, 1, 2], [3, 0, 0]]
    assert x.resize_as_(tg.ones(2)).tolist() == [0, 1]


@pytest.mark.parametrize("activation", [F.relu, F.leaky_relu, F.relu6, F.hardtanh, F.hardsigmoid, F.rrelu])
def test_a_piecewise_linear_activation_has_a_second_derivative_of_zero(activation):
    x = tg.tensor([-7.0, -0.5, 0.5, 7.0], requires_grad=True)
    (slope,) = tg.autograd.grad(activation(x).sum(), x, create_graph=True)
    assert tg.autograd.grad(slope.sum(), x)[0].tolist() == [0] * 4


def test_combinations_list_no_dead_ends():
    assert tg.combinations(tg.arange(40), 39).tolist() == list(
        map(list, itertools.combinations(range(40), 39))
    )
    assert tg.combinations(tg.arange(3), 3).tolist() == [[0, 1, 2]]
    assert tg.combinations(tg.tensor([5]), 2, True).tolist() == [[5, 5]]
    with pytest.raises(RuntimeError, match="choosing 30 of 60"):
        tg.combinations(tg.arange(60), 30)
