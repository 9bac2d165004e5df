"""Attention: the tiled kernels, and the plain ones that take what those cannot."""

import math

import pytest

import tapegrad as tg
import tapegrad.nn.functional as F
from devices import assert_same, same_on_both, to_gpu, with_gradients


def operands(queries, keys, dim=32, value_dim=None, batch=1, heads=1, groups=None, dtype=tg.float32):
    """Their heads are split from a wider dimension, as a model's are."""
    sizes = ((queries, heads, dim), (keys, groups or heads, dim), (keys, groups or heads, value_dim or dim))
    return [tg.randn(batch, *size).to(dtype).transpose(1, 2).requires_grad_() for size in sizes]


def attend(**options):
    def function(q, k, v, mask=None):
        tg.cuda.set_rng_state(tg.get_rng_state())  # for dropout
        return F.scaled_dot_product_attention(q, k, v, mask, enable_gqa=True, **options)

    return function


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize(("queries", "keys"), [(5, 7), (20, 20), (70, 33), (19, 135)])
def test_lengths(queries, keys, is_causal):
    same_on_both(attend(is_causal=is_causal), *operands(queries, keys))


@pytest.mark.parametrize(
    ("dtype", "dim", "value_dim"),
    [(tg.float32, 8, 20), (tg.float32, 72, 12), (tg.bfloat16, 64, 64), (tg.float16, 24, 16)],
)
def test_head_sizes_on_tensor_cores(dtype, dim, value_dim):
    same_on_both(attend(is_causal=True), *operands(35, 70, dim, value_dim, dtype=dtype))


@pytest.mark.parametrize(("dtype", "dim", "value_dim"), [(tg.float32, 5, 131), (tg.float64, 6, 4)])
@pytest.mark.parametrize("is_causal", [False, True])
def test_head_sizes_without_them(dtype, dim, value_dim, is_causal):
    same_on_both(attend(is_causal=is_causal), *operands(7, 35, dim, value_dim, 2, 2, 1, dtype))


def test_grouped_heads():
    same_on_both(attend(is_causal=True, scale=-0.3), *operands(9, 9, 8, batch=2, heads=4, groups=2))


@pytest.mark.parametrize("dtype", [tg.float32, tg.bfloat16])
def test_enough_heads_for_each_block_to_own_many_rows(dtype):
    same_on_both(attend(is_causal=True, dropout_p=0.2), *operands(67, 67, heads=4, dtype=dtype))


def test_few_queries_over_a_long_cache():
    q, k, v = (x.detach() for x in operands(2, 800, heads=2, groups=1))
    same_on_both(attend(), q, k[:, :, :777], v[:, :, :777])


def test_tf32_is_used_only_when_allowed():
    inputs = operands(20, 40)
    exact = same_on_both(attend(), *inputs)
    tg.set_float32_matmul_precision("high")
    try:
        rounded = same_on_both(attend(), *inputs, tolerance=4e-3)
    finally:
        tg.set_float32_matmul_precision("highest")
    has_tf32 = tg.cuda.get_device_capability() >= (8, 0)
    assert tg.equal(rounded[0], exact[0]) != has_tf32


def test_any_layout():
    k, v = tg.randn(2, 1, 2, 8, 6).transpose(-1, -2), tg.randn(97)[1:].view(2, 6, 8)
    q = tg.randn(3, 2, 2, 5, 8).transpose(0, 1)
    same_on_both(attend(), *(x.requires_grad_() for x in (q, k, v)), tg.rand(3, 1, 5, 6) < 0.7)


@pytest.mark.parametrize("shape", [(37,), (18, 37), (2, 1, 1, 37), (2, 18, 1)])
def test_bool_masks(shape):
    same_on_both(
        attend(is_causal=len(shape) == 2), *operands(18, 37, 8, batch=2, heads=2), tg.rand(*shape) < 0.6
    )


@pytest.mark.parametrize(
    ("dtype", "mask_dtype"), [(tg.float32, tg.float32), (tg.float32, tg.float64), (tg.bfloat16, tg.float32)]
)
def test_additive_masks(dtype, mask_dtype):
    mask = tg.randn(37, 18, dtype=mask_dtype).T
    mask[:, 5] = mask[3] = -math.inf
    mask[4] = tg.finfo(tg.float32).min
    same_on_both(attend(), *operands(18, 37, 8, dtype=dtype), mask)


@pytest.mark.parametrize("filler", [math.nan, math.inf])
def test_what_is_masked_may_hold_anything(filler):
    q, k, v = (x.detach() for x in operands(6, 9, 8))
    mask = tg.ones(6, 9, dtype=tg.bool)
    mask[2] = mask[:, 4] = False
    q[:, :, 2] = k[:, :, 4] = v[:, :, 4] = filler
    (out,) = same_on_both(attend(), *(x.requires_grad_() for x in (q, k, v)), mask)
    assert out.isfinite().all().item()


def test_a_nan_reaches_only_the_queries_that_see_it():
    q, k, v = (x.detach() for x in operands(9, 9, 8))
    v[:, :, 5, 1] = k[:, :, 7, 0] = math.nan
    (out,) = same_on_both(attend(is_causal=True), q, k, v)
    assert out[:, :, :5].isfinite().all().item()


def test_a_nan_reaches_only_the_tangents_that_see_it():
    def tangent(*inputs):
        return tg.func.jvp(attend(is_causal=True), inputs, inputs)[1]

    q, k, v = (x.detach() for x in operands(9, 9, 8))
    v[:, :, 5, 1] = k[:, :, 7, 0] = math.nan
    (out,) = same_on_both(tangent, q, k, v)
    assert out[:, :, :5].isfinite().all().item()


def test_huge_scores_give_the_same_weights_in_both_passes():
    q, k, v = operands(20, 20)
    same_on_both(attend(), q.detach() * 1e5, k.detach() * 1e5, v)


@pytest.mark.parametrize(
    ("dtype", "keys", "probability"),
    [
        (tg.float32, 64, 0.3),
        (tg.float32, 141, 0.3),
        (tg.float32, 5, 1.0),
        (tg.bfloat16, 200, 0.3),
        (tg.float64, 21, 0.3),
    ],
)
def test_dropout_draws_the_same_mask(dtype, keys, probability):
    same_on_both(attend(dropout_p=probability), *operands(18, keys, 8, heads=2, groups=1, dtype=dtype))


def test_three_launches_and_no_copy(counts):
    inputs, seed = to_gpu(operands(9, 9, 8, batch=2, heads=2)), tg.ones(2, 2, 9, 8, device="cuda")
    counts.reset()
    tg.autograd.grad(attend(is_causal=True)(*inputs), inputs, seed)
    assert (counts.launches, counts.waits) == (3, 0)


@pytest.mark.real_gpu
@pytest.mark.parametrize("dtype", [tg.float32, tg.bfloat16, tg.float16])
@pytest.mark.parametrize("options", [{}, {"is_causal": True}, {"is_causal": True, "dropout_p": 0.1}])
@pytest.mark.parametrize(
    "sizes",
    [
        (64, 64, 32, 32, 12, 4),
        (256, 256, 64, 64, 4, 6),
        (777, 1000, 64, 64, 4, 8, 2),
        (300, 300, 128, 128, 2, 16),
        (3, 9000, 64, 64, 2, 4),
    ],
)
def test_large(sizes, options, dtype):
    same_on_both(attend(**options), *operands(*sizes, dtype=dtype))


@pytest.mark.real_gpu
def test_memory_is_linear_in_the_length():
    inputs = operands(16384, 16384)
    on_gpu = to_gpu(inputs)
    tg.cuda.reset_peak_memory_stats()
    before = tg.cuda.memory_allocated()
    results = with_gradients(attend(is_causal=True), on_gpu)
    assert tg.cuda.max_memory_allocated() - before < 64 << 20
    assert_same(results, with_gradients(attend(is_causal=True), inputs))
