import copy

import numpy as np
import pytest
import scipy.stats

import tapegrad as tg
from tapegrad import func
from tapegrad.nn import functional as F
from tapegrad.utils.checkpoint import checkpoint

COUNT = 100_000


@pytest.mark.parametrize("dtype", [tg.float32, tg.float64])
@pytest.mark.parametrize(
    ("draw", "distribution"),
    [
        (lambda x: tg.rand(COUNT, dtype=x.dtype), scipy.stats.uniform()),
        (tg.rand_like, scipy.stats.uniform()),
        (lambda x: x.uniform_(-3, 5), scipy.stats.uniform(-3, 8)),
        (lambda x: tg.randn(COUNT, dtype=x.dtype), scipy.stats.norm()),
        (tg.randn_like, scipy.stats.norm()),
        (lambda x: x.normal_(2, 3), scipy.stats.norm(2, 3)),
        (lambda x: tg.normal(x + 1, 0.5), scipy.stats.norm(1, 0.5)),
        (lambda x: x.exponential_(4), scipy.stats.expon(scale=0.25)),
    ],
)
def test_continuous_distributions(draw, distribution, dtype):
    samples = draw(tg.zeros(COUNT, dtype=dtype))
    assert samples.dtype == dtype
    assert scipy.stats.kstest(samples.numpy(), distribution.cdf).pvalue > 1e-3
    assert abs(np.corrcoef(samples[1:].numpy(), samples[:-1].numpy())[0, 1]) < 0.015


@pytest.mark.parametrize(
    ("draw", "probabilities"),
    [
        (lambda: tg.randint(3, (COUNT,)), [1 / 3] * 3),
        (lambda: tg.randint_like(tg.empty(COUNT), -2, 2) + 2, [1 / 4] * 4),
        (lambda: tg.empty(COUNT).random_(2), [0.5, 0.5]),
        (lambda: tg.empty(COUNT).random_(**{"from": 0, "to": 2}), [0.5, 0.5]),
        (lambda: tg.empty(COUNT, dtype=tg.int8).random_() // 64, [0.5, 0.5]),
        (lambda: tg.empty(COUNT, dtype=tg.int64).random_() >> 62, [0.5, 0.5]),
        (lambda: tg.randint(-(2**63), 2**62, (COUNT,)) % 3, [1 / 3] * 3),
        (lambda: tg.full((COUNT,), 0.2).bernoulli(), [0.8, 0.2]),
        (lambda: tg.empty(COUNT).bernoulli_(0.7), [0.3, 0.7]),
        (lambda: tg.tensor([1.0, 2.0, 5.0]).multinomial(COUNT, replacement=True), [1 / 8, 2 / 8, 5 / 8]),
        (lambda: tg.tensor([1.0, 1.0, 2.0]).expand(COUNT, 3).multinomial(2)[:, 1], [1 / 3] * 3),
        (
            lambda: func.vmap(lambda _: tg.randperm(4), randomness="different")(tg.empty(COUNT))[:, 0],
            [1 / 4] * 4,
        ),
        (lambda: F.dropout(tg.ones(COUNT), 0.25) * 0.75, [0.25, 0.75]),
    ],
)
def test_discrete_distributions(draw, probabilities):
    counts = draw().float().round().long().bincount().numpy()
    assert scipy.stats.chisquare(counts, np.array(probabilities) * COUNT).pvalue > 1e-3


@pytest.mark.parametrize("dtype", [tg.float16, tg.bfloat16, tg.float32])
def test_ranges_never_reach_their_upper_end(dtype):
    assert 0 <= tg.rand(10 * COUNT, dtype=dtype).min() <= tg.rand(10 * COUNT, dtype=dtype).max() < 1
    top = 1 + 2 * tg.finfo(dtype).eps
    assert tg.empty(COUNT, dtype=dtype).uniform_(1, top).max() < top
    assert tg.empty(COUNT, dtype=dtype).uniform_(tg.finfo(dtype).min, tg.finfo(dtype).max).isfinite().all()
    assert (
        tg.randn(10 * COUNT, dtype=dtype).isfinite().all()
        and tg.empty(COUNT, dtype=dtype).exponential_(1e4).min() > 0
    )


def test_impossible_events_never_happen():
    assert tg.tensor([0.0, 1.0]).repeat(COUNT).bernoulli().tolist() == [0, 1] * COUNT
    weights = tg.tensor([0.0, 3e38, 0.0, 3e38, 1e-38, 0.0])
    assert weights.multinomial(COUNT, replacement=True).unique().tolist() == [1, 3]
    assert sorted(weights.multinomial(3).tolist()) == [1, 3, 4]
    assert sorted(tg.randperm(1000).tolist()) == list(range(1000))


def test_complex_samples_have_unit_variance():
    assert abs(tg.randn(COUNT, dtype=tg.complex64).var() - 1) < 0.02


def test_generators_are_repeatable_and_independent():
    own = tg.Generator().manual_seed(7)
    twin, state = copy.deepcopy(own), tg.get_rng_state()
    first = tg.rand(5, generator=own)
    assert tg.equal(tg.get_rng_state(), state) and not tg.equal(tg.rand(5, generator=own), first)
    assert tg.equal(tg.rand(5, generator=twin), first) and own.initial_seed() == 7
    drawn = tg.randn(5)
    tg.set_rng_state(state)
    assert tg.equal(tg.randn(5), drawn)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tg.randint(3, 3, (1,)), "empty"),
        (lambda: tg.randint(300, (1,), dtype=tg.uint8), "does not fit uint8"),
        (lambda: tg.rand(1, dtype=tg.int64), "floating"),
        (lambda: tg.tensor([1.5]).bernoulli(), r"\[0, 1\]"),
        (lambda: tg.tensor([1.0, -1.0]).multinomial(1), "negative"),
        (lambda: tg.tensor([1.0, 0.0]).multinomial(2), "fewer positive weights"),
        (lambda: tg.empty(1).normal_(0, -1), "negative"),
        (lambda: func.vmap(F.dropout)(tg.ones(2, 2)), "randomness"),
    ],
)
def test_bad_parameters_are_refused(call, message):
    with pytest.raises(RuntimeError, match=message):
        call()


@pytest.mark.parametrize("f", [F.dropout, lambda x: F.scaled_dot_product_attention(x, x, x, dropout_p=0.5)])
def test_each_sample_of_a_vmap_replays_its_own_mask_in_backward(f):
    x = tg.ones(4, 9, 3, requires_grad=True)
    y = func.vmap(f, randomness="different")(x)
    y.sum().backward()
    assert not tg.equal(y[0], y[1])
    # Both functions are homogeneous of degree one at this point.
    assert tg.allclose(x.grad.sum((1, 2)), y.sum((1, 2)), atol=1e-4)


def test_a_replay_refuses_to_repeat_a_seed_from_the_system():
    with pytest.raises(RuntimeError, match="entropy"):
        tg.replay(lambda: tg.Generator().seed())()


@pytest.mark.parametrize("compiled", [lambda step: step, tg.replay], ids=["eager", "replayed"])
@pytest.mark.parametrize("is_nested", [False, True])
def test_a_checkpoint_repeats_the_draws_of_any_generator(compiled, is_nested):
    generator = tg.Generator()
    x = tg.ones(5, requires_grad=True)

    def noisy(v):
        return v * tg.rand(5, generator=generator)

    def region(v):
        return noisy(checkpoint(noisy, v) if is_nested else v)

    @compiled
    def step():
        y = checkpoint(region, x)
        return y.detach(), tg.autograd.grad(y.sum(), x)[0]

    results = [step() for _ in range(4)]
    assert all(value.equal(gradient) for value, gradient in results)
    assert not results[2][0].equal(results[3][0])
