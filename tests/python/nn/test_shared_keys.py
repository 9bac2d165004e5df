"""Attention whose keys and values are broadcast over the queries' batch."""

import pytest

import tapegrad as tg

attend = tg.nn.functional.scaled_dot_product_attention


@pytest.mark.parametrize(
    "mask_shape", [None, (3, 40), (2, 1, 1, 1, 40), (4, 3, 40), (2, 3, 4, 1, 40)], ids=str
)
@pytest.mark.parametrize("key_batch", [(), (4,), (1, 2), (3, 2), (2, 1, 4), (2, 1, 1)], ids=str)
def test_they_act_as_if_they_were_copied(key_batch, mask_shape):
    tg.manual_seed(0)
    shapes = (2, 3, 4, 3, 5), (*key_batch, 40, 5), (*key_batch, 40, 2)
    leaves = q, k, v = [tg.randn(shape, dtype=tg.float64, requires_grad=True) for shape in shapes]
    mask = mask_shape and tg.rand(mask_shape) < 0.7
    copies = [x.expand(2, 3, *(key_batch[-1:] or (1,)), -1, -1).contiguous() for x in (k, v)]
    results = [attend(q, *pair, mask, is_causal=mask is None, enable_gqa=True) for pair in ((k, v), copies)]
    tg.testing.assert_close(*([y, *tg.autograd.grad(y.sin().sum(), leaves)] for y in results))
    assert results[0].is_contiguous()


@pytest.mark.parametrize("function", [attend, tg.vmap(attend, (0, None, None))], ids=["broadcast", "vmap"])
def test_their_gradient_is_not_made_for_each_sample(function):
    q, k = tg.randn(64, 2, 1, 16), tg.randn(2, 2000, 16, requires_grad=True)
    tg._C._reset_peak_memory()
    before = tg._C._memory_in_use()
    function(q, k, k).sum().backward()
    assert tg._C._peak_memory() - before < 8 * k.nbytes
