"""What the table of cases cannot show of the rarer functions: their memory, their empty cases and their refusals."""

import math

import pytest

import tapegrad as tg


def test_a_copy_of_a_view_has_its_own_memory():
    x = tg.ones(2, 3)
    for copy in (tg.t_copy(x), tg.expand_copy(x, (2, 2, 3)), tg.view_copy(x, (6,)), *tg.unbind_copy(x, 1)):
        assert copy.zero_().is_contiguous()
    assert x.sum() == 6


def test_put_writes_through_any_layout():
    x = tg.zeros(2, 3)
    x.T.put_(tg.tensor([1, -1]), tg.tensor([5.0, 7.0]))
    assert x.tolist() == [[0, 0, 0], [5, 0, 7]]


def test_blank_tensors_have_the_strides_asked_for():
    assert tg.empty_strided((2, 3), (1, 5)).stride() == (1, 5)
    assert tg.empty_permuted((2, 3, 4), (2, 0, 1)).dim_order() == (2, 0, 1)
    assert tg.ones(2, 3, 4, 5).double(memory_format=tg.channels_last).stride() == (60, 1, 15, 3)


def test_as_strided_reaches_the_whole_storage():
    memory = tg.arange(6.0)
    part = memory[2:4].detach().requires_grad_()
    seen = part.as_strided((4,), (1,), 0)
    (seen * tg.arange(4)).sum().backward()
    assert part.grad.tolist() == [2, 3]
    memory += 1
    assert seen.tolist() == part.detach().as_strided_((4,), (1,), 0).tolist() == [1, 2, 3, 4]


def test_empty_runs_and_initial_values():
    x, lengths = tg.tensor([1.0, 3.0]), tg.tensor([0, 2])
    assert tg.segment_reduce(x, "max", lengths=lengths).tolist() == [-math.inf, 3]
    assert tg.segment_reduce(x, "mean", lengths=lengths).isnan().tolist() == [True, False]
    assert tg.segment_reduce(x, "mean", lengths=lengths, initial=10).tolist() == [10, 7]


def test_what_a_mask_hides_does_not_count():
    x, mask = tg.tensor([math.nan, -math.inf, 2.0, 4.0], requires_grad=True), tg.tensor([0, 0, 1, 1]).bool()
    tg.masked.var(x, mask=mask).backward()
    assert x.grad.tolist() == [0, 0, -2, 2]
    assert tg.masked.argmax(x[:2], mask=tg.tensor([False, True])) == 1
    assert tg.masked.norm(x, -1, mask=mask).item() == pytest.approx(4 / 3)
    assert tg.masked.median(x, mask=~mask).isnan()
    assert tg.masked.argmax((tg.arange(3000) == 2999).half()).item() == 2999


def test_a_chain_of_products():
    x = tg.full((2, 2), 2.0)
    assert tg.older.chain_matmul(x, x, x).tolist() == [[32, 32], [32, 32]] and tg.older.chain_matmul(x).equal(
        x
    )


def test_products_of_halves_in_float32():
    x = tg.full((1, 1), 300.0).half()
    assert tg.mm(x, x, out_dtype=tg.float32).item() == 90000


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        ("tg.arange(2.5, dtype=tg.int64)", [0, 1]),
        ("tg.linspace(0, 9.9, 4, dtype=tg.int32)", [0, 3, 6, 9]),
        ("tg.logspace(0, 1.9, 2, dtype=tg.int64)", [1, 10]),
        ("tg.addmv(tg.tensor([1]), tg.tensor([[2]]), tg.tensor([3]), alpha=1.5)", [7]),
    ],
)
def test_a_fraction_among_integers_is_cut_with_a_warning(program, expected):
    with pytest.warns(UserWarning, match="counts as"):
        assert eval(program).tolist() == expected


def test_rounding_keeps_infinities():
    assert tg.tensor([math.inf, -math.inf]).round(decimals=-3).tolist() == [math.inf, -math.inf]


def test_rounding_at_the_end_of_the_range():
    x = tg.tensor([3.4028e38, -3.4028e38])
    assert x.round(decimals=-35).tolist() == [math.inf, -math.inf]
    assert x.round(decimals=-40).tolist() == [0, 0]
    x = tg.tensor([1.7e308, 6e307, 1e-310], dtype=tg.float64)
    assert x.round(decimals=-308).tolist() == [math.inf, 1e308, 0]
    assert x.round(decimals=-309).tolist() == [0, 0, 0]
    assert x.round(decimals=330).tolist() == x.tolist()


def test_questions_about_a_tensor():
    x = tg.ones(2, requires_grad=True) * 2
    assert not (x.retains_grad or x.is_conj() or x.is_neg() or x.is_inference() or tg.is_nonzero(x[0] - 2))
    x.retain_grad()
    assert x.retains_grad and x.is_same_size(x) and tg.is_signed(x) and not x.byte().is_signed()


def test_python_functions_of_elements():
    x = tg.ones(2, 2).map_(tg.tensor([1.0, 2.0]), lambda a, b: a + b)
    assert x.map2_(x, x, lambda a, b, c: a * b + c).tolist() == [[6, 12], [6, 12]]


def test_top_level_layers_are_the_functional_ones():
    x, w, functional = tg.randn(2, 3, 4), tg.randn(3, 3, 2), tg.nn.functional
    scale = w[0, :, 0]
    pairs = [
        (tg.convolution(x, w, None, [2], [1], [1], False, [0], 1), functional.conv1d(x, w, None, 2, 1)),
        (
            tg.convolution(x, w, None, [2], [0], [1], True, [1], 1),
            functional.conv_transpose1d(x, w, None, 2, 0, 1),
        ),
        (
            tg.batch_norm(x, scale, None, None, None, True, 0.1, 1e-5, False),
            functional.batch_norm(x, None, None, scale, None, True),
        ),
        (
            tg.instance_norm(x, scale, None, None, None, True, 0.1, 1e-5, False),
            functional.instance_norm(x, weight=scale),
        ),
        (tg.embedding(x[0], tg.tensor([2, 0])), x[0, [2, 0]]),
    ]
    assert all(tg.equal(*pair) for pair in pairs)
    out, mean, inverse = tg.native_layer_norm(x, [4], None, None, 1e-5)
    assert tg.allclose(out, (x - mean) * inverse, atol=1e-5)


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("x.select_scatter(x[0, 0], 0, 0)", "cannot replace a part of shape"),
        ("x.put(tg.tensor([6]), x[0, :1])", "index 6 .* is outside"),
        ("x.index_reduce(0, tg.tensor([0, 1]), x, 'sum')", "index_add sums"),
        ("tg.segment_reduce(x, 'sum', lengths=tg.tensor([1, 0]))", "sums of the lengths"),
        ("tg.gradient(x, edge_order=2)", "more than 2"),
        ("tg.gradient(x, spacing=[1.0])", "do not fit"),
        ("tg.histogramdd(x, [2, 2])", "3 coordinates"),
        ("tg.mm(x, x.T, out_dtype=tg.float64)", "out_dtype"),
        ("tg.empty_permuted((2, 3), (0, 0))", "empty_permuted"),
        ("x.cov(fweights=x[0])", "counts"),
        ("x.log_normal_(0, 0)", "positive"),
        ("x[0, 0].flipud()", "no rows"),
        ("x.masked_fill(x > 0, tg.tensor(1j))", "does not fit"),
    ],
)
def test_refusals(program, message):
    with pytest.raises((RuntimeError, IndexError), match=message):
        eval(program, {"tg": tg, "x": tg.ones(2, 3)})
