"""The loops for integers, operands in other layouts, picked rows, searches and long products."""

import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tapegrad as tg


def test_integer_loops_and_conversions(isa):
    limits = np.iinfo(np.int64)
    i = np.array([limits.min, limits.max, *range(-70, 70, 3)])
    for name in (
        "add",
        "subtract",
        "multiply",
        "less",
        "greater_equal",
        "minimum",
        "bitwise_left_shift",
        "bitwise_right_shift",
    ):
        assert_array_equal(
            getattr(tg, name)(tg.tensor(i[:, None]), tg.tensor(i)),
            getattr(np, name.removeprefix("bitwise_"))(i[:, None], i),
        )
    x = tg.tensor([math.nan, math.inf, -1e30, -2.9, 300.5] * 9)
    assert x.long().tolist() == [0, limits.max, limits.min, -2, 300] * 9
    assert tg.equal(x.char(), x.long().char())


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize("width", [1, 3, 8, 16, 37, 300])
def test_operands_that_are_repeated_reversed_or_transposed(isa, dtype, width):
    x, y = np.random.default_rng(0).integers(-99, 99, (2, 41, width)).astype(dtype)
    for source in ("a - b[:, :1]", "a - b[::-1, ::-1]", "a - b[0]", "a - t", "t - a", "a - t * t", "a < t"):
        ours = eval(source, {"a": tg.tensor(x), "b": tg.tensor(y), "t": tg.tensor(y.T.copy()).T})
        assert_array_equal(ours, eval(source, {"a": x, "b": y, "t": y}), source)
    assert_array_equal(tg.tensor(x).sub_(tg.tensor(y.T.copy()).T), x - y)


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize("side", [*range(1, 10), 128, 131])
def test_transpositions_and_every_other_element(isa, dtype, side):
    for shape in [(side, 64), (side, 256), (2, side, 77), (side, 9001)]:
        x = np.arange(math.prod(shape), dtype=dtype).reshape(shape)
        turned = tg.tensor(x).mT.contiguous()
        assert_array_equal(turned, x.swapaxes(-1, -2))
        assert_array_equal(turned.mT.contiguous(), x)
        assert_array_equal(turned[..., 1:].mT.contiguous(), x[..., 1:, :])
        assert_array_equal(tg.tensor(x)[..., ::2].contiguous(), x[..., ::2])


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize("shape", [(2, 40, 7, 7), (3, 3, 9, 11), (2, 16, 20, 1), (1, 70, 2, 2)])
def test_images_whose_channels_lie_differently(isa, dtype, shape):
    x = np.arange(math.prod(shape), dtype=dtype).reshape(shape)
    first, last = tg.tensor(x), tg.tensor(x).contiguous(memory_format=tg.channels_last)
    assert_array_equal(last, x)
    assert_array_equal(last.contiguous(), x)
    assert_array_equal(last[:, :, 1:].contiguous(), x[:, :, 1:])
    for a, b in ((first, last), (last, first)):
        assert_array_equal(a * 3 - b, 2 * x)
        assert_array_equal(a.to(tg.complex128) - b[:1], x - x[:1])


@pytest.mark.parametrize("dtype", [tg.float16, tg.float32, tg.int32])
@pytest.mark.parametrize("width", [70, 5000])
def test_rows_of_another_dtype_than_the_loops(isa, dtype, width):
    x, scales = tg.randint(40, (37, width)), tg.randint(40, (37, 1))
    for factor in (scales.to(dtype), scales.double()):
        assert tg.equal((x.to(dtype) * factor).long(), x * scales)
        assert tg.equal(x.to(dtype)[:, 3:].mul_(factor.to(dtype)).long(), x[:, 3:] * scales)


@pytest.mark.parametrize(
    "source",
    [
        "a.addcdiv(b, c, value=0.5)",
        "a.addcdiv(c[0, 0, 0], b)",
        "tg.view_as_real(tg.complex(a, b))",
        "tg.view_as_real(tg.complex(c, a))",
        "a[0].addr(c[0, :, 0], b, beta=2, alpha=3)",
        "tg.fill(a, 2) * b",
    ],
)
def test_a_result_lies_as_its_large_operand_does(source):
    def function(a, b, c):
        return eval(source, {"tg": tg, "a": a, "b": b, "c": c})

    def results(*inputs):
        leaves = [x.detach().requires_grad_() for x in inputs]
        gradients = tg.autograd.grad(function(*leaves).sin().sum(), leaves, materialize_grads=True)
        batched = tg.vmap(function, (0, None, None))(tg.stack([inputs[0], -inputs[0]]), *inputs[1:])
        return [function(*inputs), function(*leaves).detach(), batched, *gradients]

    a, b, c = (tg.rand(shape, dtype=tg.float64) + 1 for shape in [(90, 3, 70), (90,), (3, 70, 1)])
    a = a.permute(1, 2, 0)
    found = results(a, b, c)
    tg.testing.assert_close(found, results(a.contiguous(), b, c))
    assert found[0].stride() == found[1].stride()
    assert not found[0].is_contiguous()


@pytest.mark.parametrize("count", range(2, 9))
def test_stacks_along_the_last_dimension(isa, count):
    x = np.arange(count * 45 * 47, dtype=np.float32).reshape(count, 45, 47)
    for dtype in (np.float32, np.int64):
        pieces = [np.broadcast_to(x[0, 0], (45, 47)), np.asfortranarray(x[1]), *x[2:]]
        given = [tg.tensor(x[0, 0]).expand(45, 47), tg.tensor(x[1].T.copy()).T, *map(tg.tensor, x[2:])]
        ours = tg.stack([piece.to(getattr(tg, dtype.__name__)) for piece in given], -1)
        assert_array_equal(ours, np.stack(pieces, -1))


@pytest.mark.parametrize("dtype", [tg.float32, tg.float64])
@pytest.mark.parametrize("name", ["addcmul", "addcdiv"])
@pytest.mark.parametrize("value", [1, -0.3, tg.tensor(0.7, dtype=tg.float64)], ids=str)
def test_large_scaled_sums_have_the_bits_of_recorded_ones(isa, name, dtype, value):
    def recorded(x, a, b):
        return getattr(x.clone().requires_grad_(), name)(a, b, value=value).detach()

    x, a, b = (tg.randn(301, 201, dtype=dtype).T for _ in range(3))
    assert tg.equal(getattr(x, name)(a, b, value=value), recorded(x, a, b))
    memory = tg.randn(50_001, dtype=dtype)
    for target, *operands in [
        (x, a, b),
        (x, x, b),
        (x, a, b[0, 0]),
        (x, a, x[0, 0]),
        (memory[1:], memory[:-1], memory[1:]),
    ]:
        expected, version = recorded(target, *operands), target._version
        assert getattr(target, f"{name}_")(*operands, value=value) is target
        assert tg.equal(target, expected)
        assert target._version == version + 1


def test_a_scaled_sum_in_place_saves_the_old_values():
    x = tg.rand(40_000, requires_grad=True)
    y = x * 1
    y.addcmul_(y, y, value=2).sum().backward()
    tg.testing.assert_close(x.grad, 1 + 4 * x.detach())


@pytest.mark.parametrize("shape", [(500, 64), (3, 500, 2, 20), (1, 7, 33)])
def test_rows_are_added_in_the_order_of_the_index_on_any_threads(threads, shape):
    rng, dim = np.random.default_rng(0), min(len(shape) - 2, 1)
    index = rng.integers(-shape[dim], shape[dim], 5 * shape[dim] + 1000)
    key = (slice(None),) * dim + (index,)
    table = rng.standard_normal(shape)
    terms = rng.standard_normal(table[key].shape)
    expected = table.copy()
    np.add.at(expected, key, terms)
    for count in (1, 2, 5):
        threads(count)
        assert_array_equal(tg.tensor(table)[key], table[key])
        assert_array_equal(
            tg.tensor(table).index_add(dim, tg.tensor(index % shape[dim]), tg.tensor(terms)), expected
        )


@pytest.mark.parametrize("length", [0, 1, 2, 7, 64, 101])
def test_searches_among_ties_and_nan(length):
    rng = np.random.default_rng(0)
    choices = [*range(9), -0.0, math.inf, math.nan]
    rows, values = np.sort(rng.choice(choices, (3, length))), rng.choice(choices, (3, 2501))
    for side in ("left", "right"):
        expected = [np.searchsorted(*pair, side) for pair in zip(rows, values, strict=True)]
        assert_array_equal(tg.searchsorted(tg.tensor(rows), tg.tensor(values), side=side), expected)


@pytest.mark.parametrize("size", [1.0, 2.0**59, 2.0**100])
def test_long_products_come_back_into_range(size):
    factors = [1.5] * 30 + [size] * 400 + [-1 / size] * 401 + [size]
    assert tg.tensor(factors, dtype=tg.float64).prod().item() == -(1.5**30)
    assert tg.tensor([*factors, 0.0, *factors]).prod().item() == 0
