"""Samples and dropout: for one key, the GPU gives the CPU's values."""

import pytest

import tapegrad as tg
from devices import FLOATS, assert_same, to_gpu
from tapegrad.nn import functional as F


def same_draws(function, *inputs, tolerance=0):
    """Calls function(device, *inputs) with both devices' generators in one state."""
    tg.cuda.set_rng_state(tg.get_rng_state())
    assert_same(function("cuda", *to_gpu(inputs)), function("cpu", *inputs), tolerance)


LENGTHS = (0, 1, 3, 63, 64, 65, 4_999)


@pytest.mark.parametrize("dtype", [*FLOATS, tg.complex64])
def test_uniform(dtype):
    same_draws(lambda device: [tg.rand(n, dtype=dtype, device=device) for n in LENGTHS])


@pytest.mark.parametrize(
    ("dtype", "low", "high"), [(tg.float32, -3e38, 3e38), (tg.bfloat16, 100, 101), (tg.float64, 2, 2)]
)
def test_uniform_keeps_to_its_range(dtype, low, high):
    same_draws(lambda device: tg.empty(999, dtype=dtype, device=device).uniform_(low, high))


@pytest.mark.parametrize("dtype", [tg.float32, tg.float64, tg.bfloat16, tg.complex64])
def test_normal(dtype):
    same_draws(lambda device: [tg.randn(n, dtype=dtype, device=device) for n in LENGTHS], tolerance=None)


@pytest.mark.parametrize(
    ("dtype", "low", "high"), [(tg.int64, -(2**63), 2**63 - 1), (tg.int8, -5, 99), (tg.float32, 0, 7)]
)
def test_integers(dtype, low, high):
    same_draws(lambda device: [tg.randint(low, high, (n,), dtype=dtype, device=device) for n in LENGTHS])


def test_formulas_over_the_samples():
    def draw(device, weights):
        return (
            tg.randperm(300, device=device),
            tg.multinomial(weights, 40, replacement=True),
            tg.multinomial(weights, 4),
            tg.bernoulli(weights),
        )

    same_draws(draw, tg.rand(3, 50))


@pytest.mark.parametrize("dtype", FLOATS)
def test_dropout_and_its_gradient(dtype):
    def drop(_, x):
        results = [F.dropout(part, 0.3) for part in (x, x[0, 1:], x.T)] + [F.dropout(x, 1.0)]
        return results, [tg.autograd.grad(y, x, y.detach()) for y in results]

    x = tg.randn(7, 301).to(dtype)
    x[0, :9] = float("inf")
    same_draws(drop, x.requires_grad_())


@pytest.mark.parametrize("length", [5, 128])
def test_each_sample_of_a_vmap_has_its_own_key(length):
    def draw(device, x):
        def sample(row):
            return F.dropout(row, 0.5), tg.rand(length, device=device), F.dropout1d(row[:, None], 0.5)

        return tg.vmap(sample, randomness="different")(x)

    same_draws(draw, tg.randn(6, length))


def test_dropout_is_one_launch(counts):
    x = tg.ones(100, device="cuda")
    counts.reset()
    F.dropout(x, 0.5)
    assert (counts.launches, counts.uploads, counts.waits) == (1, 0, 0)


@pytest.mark.real_gpu
def test_positions_beyond_32_bits():
    x = tg.rand(2**32 + 4096, dtype=tg.bfloat16, device="cuda")
    assert 0.45 < x[-4096:].float().mean().item() < 0.55
    assert not tg.equal(x[:4096], x[-4096:])
