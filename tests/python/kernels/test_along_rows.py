"""Kernels along rows, at the sizes where they change their method."""

import math

import numpy as np
import pytest
import scipy.special
import scipy.stats

import tapegrad as tg
import tapegrad.nn.functional as F

RNG = np.random.default_rng


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-6), ("float64", 1e-14)])
@pytest.mark.parametrize("width", [1, 3, 32, 33, 76, 700, 2100])
def test_softmax_of_many_rows(width, dtype, tolerance):
    values = (3 * RNG(0).normal(size=(301, width))).astype(dtype)
    values[5, 0], values[130], values[299, -1] = math.nan, -math.inf, 40
    x, labels = tg.tensor(values), RNG(1).integers(width, size=301)
    labels[[5, 130]] = -100
    with np.errstate(invalid="ignore"):
        gaps = values.astype("float64") - values.max(1, keepdims=True)
    log_sums = np.log1p(np.sort(np.exp(gaps))[:, :-1].sum(1, keepdims=True))
    logs = gaps - log_sums
    totals = scipy.special.logsumexp(values.astype("float64"), 1)
    losses = np.where(labels < 0, 0, -logs[range(301), labels.clip(0)])
    np.testing.assert_allclose(x.log_softmax(1).numpy(), logs, 4 * tolerance)
    np.testing.assert_allclose(x.softmax(1).numpy(), np.exp(logs), 4 * tolerance)
    np.testing.assert_allclose(x.logsumexp(1).numpy(), totals, tolerance, tolerance)
    np.testing.assert_allclose(
        F.cross_entropy(x, tg.tensor(labels), reduction="none").numpy(), losses, 4 * tolerance
    )
    assert tg.equal(x[200:201].log_softmax(1), x.log_softmax(1)[200:201])


def _hidden_from_the_sample(count):
    """Small wherever the selection's sample looks, so that its bracket misses."""
    values = RNG(0).uniform(1, 2, count)
    values[[i * 32 + (i * 0x9E3779B97F4A7C15 % 2**64 >> 59) for i in range(count // 32)]] -= 2
    return values


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64"])
@pytest.mark.parametrize(
    "make",
    [
        lambda n: RNG(0).normal(size=n) * 1e12,
        np.arange,
        np.ones,
        lambda n: np.arange(n) % 32,
        _hidden_from_the_sample,
    ],
)
def test_one_rank_of_a_long_row(make, dtype):
    values = make(5003).astype(dtype)
    order, x = values.argsort(kind="stable"), tg.tensor(values)
    for rank in (1, 40, 2501, 4990, 5002):
        assert x.kthvalue(rank + 1).indices.item() == order[rank]
    assert x.median().item() == x.nanmedian().item() == values[order[2501]]


def test_the_middle_of_a_long_row_with_nan():
    values = RNG(0).normal(size=6001)
    values[::3] = math.nan
    assert tg.tensor(values).nanmedian().item() == np.sort(values)[1999]
    assert tg.tensor(values).median().isnan()


@pytest.mark.parametrize("rows", [3, 4, 11])
def test_running_sums_of_several_rows(rows):
    values = RNG(0).normal(size=(rows, 37))
    x = tg.tensor(values, requires_grad=True)
    x.cumsum(1).backward(tg.tensor(values))
    assert np.array_equal(x.cumsum(1).detach().numpy(), values.cumsum(1))
    assert np.array_equal(x.grad.numpy(), values[:, ::-1].cumsum(1)[:, ::-1])


@pytest.mark.parametrize("power", [1, 2])
def test_the_margin_losss_kernel_is_its_formula(power):
    x = tg.tensor(RNG(0).normal(size=(700, 37)))
    x[3, 4], x[4, 5] = math.nan, -math.inf
    labels, seeds = tg.tensor(RNG(1).integers(6, 37, 700)), tg.tensor(RNG(2).normal(size=700))

    def loss(x, labels):
        return F.multi_margin_loss(x, labels, power, 0.7, reduction="none")

    found = [f(x.requires_grad_(), labels) for f in (loss, tg.vmap(loss))]
    tg.testing.assert_close(*found, equal_nan=True)
    tg.testing.assert_close(*(tg.autograd.grad(y, x, seeds) for y in found), equal_nan=True)
    for label in (-1, 37):
        with pytest.raises(IndexError, match="multi_margin_loss"):
            loss(x[:1], tg.tensor([label]))


@pytest.mark.parametrize(
    ("dtype", "size", "tolerance"),
    [
        (tg.float32, 1, 3e-6),
        (tg.float32, 1e30, 3e-6),
        (tg.float64, 1, 1e-14),
        (tg.float64, 1e150, 1e-14),
        (tg.float64, 1e300, 1e-14),
    ],
)
def test_batch_norm_of_features_in_either_layout(dtype, size, tolerance):
    values = RNG(0).normal(size=(3001, 19)) + 1e3 * np.arange(19)
    values[:100, 1] += 1e4
    seeds, weight = (tg.tensor(RNG(1).normal(size=shape), dtype=dtype) for shape in (values.shape, 19))
    found = []
    for x in (tg.tensor(values * size, dtype=dtype), tg.tensor(values.T.copy() * size, dtype=dtype).T):
        leaves = x.requires_grad_(), weight.requires_grad_()
        y, mean, scale = tg.native_batch_norm(x, weight, None, None, None, True, 0.1, 1e-5)
        found.append((y, mean, scale, *tg.autograd.grad(y, leaves, seeds)))
    for by_rows, by_columns in zip(*found, strict=True):
        assert (by_rows - by_columns).abs().max() <= tolerance * by_columns.abs().max()
    assert tg.allclose(found[0][2].double() * size, tg.tensor(1 / values.std(0)), 1e-3)


@pytest.mark.parametrize("size", [1e-22, 1e-25, 1e-30])
@pytest.mark.parametrize("shape", [(600, 8), (6, 8, 10, 10)])
def test_batch_norm_of_rows_of_channels_whose_squares_underflow(shape, size):
    values = tg.tensor(RNG(0).normal(size=shape) * size, dtype=tg.float32)
    seeds = tg.tensor(RNG(1).normal(size=shape), dtype=tg.float32)
    found = []
    for x in (values.double(), values.movedim(1, -1).contiguous().movedim(-1, 1)):
        y = F.batch_norm(x.requires_grad_(), None, None, training=True, eps=0.0)
        found.append((y.double(), tg.autograd.grad(y, x, seeds.to(y.dtype))[0].double() * size))
    for wide, narrow in zip(*found, strict=True):
        assert tg.allclose(narrow, wide, atol=1e-5)


@pytest.mark.parametrize("concentration", [0.3, 1.0, 2.5, 400.0])
def test_gamma_samples_have_their_distribution(concentration):
    a = tg.full((200_000,), concentration, dtype=tg.float64)
    samples = tg._standard_gamma(a, tg.Generator().manual_seed(0)).numpy()
    assert len(set(samples)) == len(samples)
    assert scipy.stats.kstest(samples, "gamma", (concentration,)).pvalue > 1e-3


@pytest.mark.parametrize("dim", [0, 1, 2])
def test_running_extremes_are_read_from_their_positions(dim):
    x = tg.tensor(RNG(0).normal(size=(5, 70, 600)).round(1))
    x[1, 2, 3], x[2, 9, 500] = math.nan, math.inf
    seeds = tg.tensor(RNG(1).normal(size=x.shape))
    seeds[3, 3, 3] = math.inf
    values, positions = x.requires_grad_().cummax(dim)
    assert np.array_equal(
        values.detach().numpy(), np.maximum.accumulate(x.detach().numpy(), dim), equal_nan=True
    )
    found = values, x.gather(dim, positions)
    tg.testing.assert_close(*found, equal_nan=True, rtol=0, atol=0)
    tg.testing.assert_close(*(tg.autograd.grad(y, x, seeds) for y in found))
