"""The loops that read operands where they lie give what they give on contiguous copies, at every size."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tapegrad as tg

FLOATS = [tg.float32, tg.float64]


def turned(x):
    return x.mT.contiguous().mT


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("rows", "width"), [(1, 1), (3, 5), (700, 3), (150, 37), (9, 64), (131, 301)])
def test_operands_with_one_value_for_a_row(isa, dtype, rows, width):
    whole, part = tg.randn(2, rows, width, dtype=dtype), tg.randn(2, rows, width + 3, dtype=dtype)[..., 3:]
    column, row = tg.randn(rows, 1, dtype=dtype), tg.randn(2, 1, width, dtype=dtype)
    column[0] = -0.0
    single = tg.tensor(0.7, dtype=dtype)
    functions = [
        lambda a, b, c: a / b,
        lambda a, b, c: tg.minimum(b, c),
        lambda a, b, c: a.add(b, alpha=c),
        lambda a, b, c: tg.where(a < b, b, c),
        tg.lerp,
        tg.clamp,
    ]
    for operands in (
        (whole, column, single),
        (column, row, part),
        (turned(whole), row, column),
        (single, part, whole),
    ):
        copies = [x.contiguous() for x in tg.broadcast_tensors(*operands)]
        for function in functions:
            assert_array_equal(function(*operands).expand_as(whole), function(*copies))
    expected = part.numpy() * column.numpy()
    assert_array_equal(part.mul_(column), expected)


@pytest.mark.parametrize("width", [1, 2, 3, 15, 16])
@pytest.mark.parametrize("rows", [64, 77, 50_001])
def test_reductions_down_narrow_columns(isa, rows, width):
    x = tg.randint(-99, 99, (rows, width)).float()
    assert_array_equal(x.sum(0), x.numpy().sum(0, np.float64))
    assert_allclose(x.norm(dim=0), np.linalg.norm(x.double().numpy(), axis=0), 1e-6)
    x[-1, 0] = math.nan
    assert_array_equal(x.amin(0), x.numpy().min(0))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [(3, 101, 170), (1, 211, 333), (5000, 2, 3), (2, 1, 300), (40, 9, 1)])
def test_scans_in_tiles(isa, dtype, shape):
    x = tg.rand(shape, dtype=dtype) + 0.55
    exact, tolerance = x.double().numpy(), 1e-7 if dtype == tg.float32 else 1e-12
    for dim in (1, 2):
        for given in (x, turned(x), x.transpose(0, 2).contiguous().transpose(0, 2)):
            assert_allclose(given.cumsum(dim), exact.cumsum(dim), tolerance)
            assert_allclose(given.cumprod(dim), exact.cumprod(dim), tolerance)
            assert_allclose(given.prod(dim), exact.prod(dim), tolerance)


@pytest.mark.parametrize(
    ("dtype", "power"), [(tg.float32, 127), (tg.float64, 127), (tg.float64, 129), (tg.float64, 1000)]
)
def test_products_of_the_largest_factors_that_a_vector_takes(isa, dtype, power):
    powers = np.array([-power] * 150 + [power] * 300 + [-power] * 150)
    x = tg.tensor(2.0**powers, dtype=dtype).repeat(20, 1)
    with np.errstate(over="ignore"):
        running = tg.tensor(np.ldexp(1.0, powers.cumsum())).to(dtype)
    for given in (x, turned(x)):
        assert given.prod() == 1 and (given.prod(1) == 1).all() and (given.cumprod(1) == running).all()
    for special in (math.inf, math.nan):
        x[3, 7] = special
        assert_array_equal([x.prod(1)[3].item(), turned(x).prod(1)[3].item()], special)


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_gradient_of_a_product_with_zeros(isa, dtype):
    x = tg.tensor([2, -0.5, 1] * 21, dtype=dtype).repeat(3, 1)
    x[0, 62], x[1, 5], x[2, [0, 40]] = 0, -0.0, 0
    (found,) = tg.autograd.grad(x.requires_grad_().prod(1).sum(), x)
    expected = np.array([[np.delete(row, i).prod() for i in range(63)] for row in x.detach().numpy()])
    assert_array_equal(found, expected)
    assert_array_equal(found.signbit(), np.signbit(expected))


@pytest.mark.parametrize("dtype", [tg.bfloat16, *FLOATS])
@pytest.mark.parametrize("order", [3, 0.5, 40.5, -1, -2.5])
def test_a_norm_is_the_same_with_and_without_a_gradient(dtype, order):
    values = tg.tensor([0, 1e-38, -0.3, 2, 1e38, -math.inf, math.nan], dtype=dtype)
    x = tg.cartesian_prod(values, values, values)
    for given in (x, turned(x)):
        recorded = given.detach().requires_grad_().norm(order, 1)
        assert_array_equal(given.norm(order, 1).double(), recorded.detach().double())


@pytest.mark.parametrize("layout", [turned, tg.clone])
def test_an_optimizer_steps_a_parameter_in_its_own_order(layout):
    start, gradient = tg.randn(2, 5, 7)
    results = []
    for parameter in (start.clone(), turned(start)):
        parameter.requires_grad_().grad = layout(gradient)
        optimizer = tg.optim.Adam([parameter])
        optimizer.step()
        optimizer.step()
        results.append(tg.stack([parameter, optimizer.state[parameter]["exp_avg"]]))
    assert tg.equal(*results)


def test_an_expanded_operand_leaves_the_order_to_a_later_one_that_agrees():
    x = tg.randn(2, 3, 4, 5).contiguous(memory_format=tg.channels_last)
    assert (tg.randn(2, 3, 1, 1).expand_as(x) * x).stride() == x.stride()
    assert (tg.randn(3, 4, 5).expand_as(x) * x).is_contiguous()


@pytest.mark.parametrize("layout", [turned, tg.clone])
def test_formulas_that_reuse_a_temporary_leave_their_inputs_alone(layout):
    x, a, b = (layout(part) for part in tg.rand(3, 150, 130, dtype=tg.float64) + 1)
    before = tg.stack([x, a, b])
    for factor in (1, 3):
        assert_allclose(x.addcmul(a, b, value=factor), x + factor * a * b, 1e-15)
        assert_allclose(x.addcdiv(a, b, value=factor), x + factor * a / b, 1e-15)
        assert_allclose(x.addr(a[:, 0], b[0], beta=2, alpha=factor), 2 * x + factor * a[:, :1] * b[0], 1e-15)
    assert_allclose(tg.trapezoid(x, dim=0), (x[1:] + x[:-1]).sum(0) / 2, 1e-14)
    for dim in (0, 1):
        assert_allclose(x.var(dim), x.numpy().var(dim, ddof=1), 1e-13)
        assert_allclose(x.std(dim), x.numpy().std(dim, ddof=1), 1e-13)
    assert tg.equal(tg.stack([x, a, b]), before)


@pytest.mark.parametrize("place", [0, 1, 999])
def test_any_and_all_find_one_element(place):
    truths = tg.zeros(1000, dtype=tg.bool)
    assert not truths.any() and (~truths).all()
    truths[place] = True
    assert truths.any() and not (~truths).all()


@pytest.mark.parametrize("shape", [(3, 2), (5000, 3), (70, 1001)])
def test_sums_that_leave_out_nan(isa, shape):
    x = tg.randint(-9, 9, shape).float().masked_fill(tg.rand(shape) < 0.3, math.nan)
    x[0, 0], x[1, 0], x[0, 1] = math.inf, -math.inf, math.inf
    for dim in (0, 1, (0, 1)):
        with np.errstate(invalid="ignore"):
            expected = np.nansum(x.numpy(), dim)
        assert_array_equal(x.nansum(dim), expected)
        assert_array_equal(turned(x).nansum(dim), expected)
