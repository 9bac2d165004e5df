"""Attention of a few queries over many keys, which has a kernel of its own in float32."""

import numpy as np
import pytest

import tapegrad as tg
from tapegrad.nn import functional as F


def attend(q, k, v):
    """The result and its gradients."""
    inputs = [x.detach().requires_grad_() for x in (q, k, v)]
    out = F.scaled_dot_product_attention(*inputs, enable_gqa=True)
    return [out.detach(), *tg.autograd.grad(out.sin().sum(), inputs)]


def assert_as_in_float64(q, k, v):
    for ours, exact in zip(attend(q, k, v), attend(q.double(), k.double(), v.double()), strict=True):
        np.testing.assert_allclose(ours.numpy(), exact.numpy(), atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize(
    ("heads", "groups", "queries"), [(3, 3, 1), (6, 2, 1), (2, 2, 3), (4, 1, 2), (5, 1, 1)]
)
def test_every_run_and_tail(isa, heads, groups, queries):
    for keys, dim, value_dim in [(1, 32, 1), (37, 35, 19), (128, 64, 64), (391, 40, 33)]:
        q = tg.randn(2, queries, heads, dim).transpose(1, 2)
        # The unused end of a cache may hold anything.
        k, v = (
            tg.full((2, groups, keys + 9, size), tg.nan)[:, :, :keys].normal_() for size in (dim, value_dim)
        )
        assert_as_in_float64(q, k, v)


def test_the_same_bits_at_any_thread_count(threads):
    inputs, results = [tg.randn(1, 3, length, 64) for length in (3, 700, 700)], []
    for count in (1, 2, 5):
        threads(count)
        results.append(F.scaled_dot_product_attention(*inputs))
    assert results[0].equal(results[1]) and results[0].equal(results[2])


def test_huge_and_infinite_scores_and_values():
    q, k, v = tg.rand(1, 1, 32) + 0.5, tg.randn(1, 300, 32), tg.randn(1, 300, 8)
    np.testing.assert_allclose(attend(q * 1e9, k, v)[3].numpy(), attend(q * 1e4, k, v)[3].numpy(), atol=1e-6)
    k[0, :200, 0], v[0, 3] = -tg.inf, tg.nan
    expected = F.scaled_dot_product_attention(q, k[:, 200:], v[:, 200:])
    np.testing.assert_allclose(F.scaled_dot_product_attention(q, k, v).numpy(), expected.numpy(), atol=1e-6)
    k[0, :, 0] = -tg.inf
    assert not F.scaled_dot_product_attention(q, k, v).any()
