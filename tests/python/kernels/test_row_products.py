"""A few rows times a weight matrix in each stored format, and `mixed_linear`, which offers it to float32 inputs."""

import numpy as np
import pytest

import tapegrad as tg
from tapegrad import func
from tapegrad.nn import functional as F

FORMATS = [tg.float32, tg.bfloat16, tg.float16]
HALVES = FORMATS[1:]


def exact(x, weight, bias):
    return x.double().numpy() @ weight.double().numpy().T + bias.double().numpy()


@pytest.mark.parametrize("dtype", FORMATS, ids=str)
def test_every_tile_and_tail(isa, dtype):
    for rows in (1, 2, 3, 4, 7, 24, 25):
        for outputs, depth in [(1, 64), (5, 67), (34, 79), (3, 250), (1031, 130)]:
            x, bias = tg.randn(rows, depth), tg.randn(outputs).to(dtype)
            # What lies between the rows must not be read.
            weight = tg.full((outputs, depth + 3), tg.nan, dtype=dtype)[:, :depth]
            weight.copy_(tg.randn(outputs, depth))
            y = F.mixed_linear(x, weight, bias)
            assert y.dtype == tg.float32
            np.testing.assert_allclose(y.numpy(), exact(x, weight, bias), atol=3e-5)


@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_every_16_bit_value_is_read_exactly(isa, dtype):
    values = tg.from_numpy(np.arange(1 << 16, dtype=np.uint16).view(tg.zeros(1, dtype=dtype).numpy().dtype))
    weight = tg.zeros(len(values), 65, dtype=dtype)
    for column in (3, 64):
        weight.zero_()[:, column] = values
        y = F.mixed_linear(tg.ones(1, 65), weight)
        np.testing.assert_array_equal(y[0].numpy(), values.float().numpy())


@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_16_bit_rows_are_summed_in_float32_and_rounded_once(dtype):
    x, weight, bias = (tg.randn(shape).to(dtype) for shape in [(2, 1, 300), (40, 300), (40,)])
    assert F.linear(x, weight, bias).equal(F.mixed_linear(x.float(), weight, bias).to(dtype))


def test_a_row_has_the_same_bits_at_any_thread_count_and_beside_any_rows(threads):
    x, weight = tg.randn(5, 200), tg.randn(1500, 200).bfloat16()
    threads(1)
    alone = tg.cat([F.mixed_linear(row, weight) for row in x.split(1)])
    for count in (1, 2, 5):
        threads(count)
        assert F.mixed_linear(x, weight).equal(alone)


@pytest.mark.parametrize("shape", [(70,), (2, 70), (3, 9, 70)])
def test_mixed_linear_differentiates_as_the_widened_product_does(shape):
    operands = (tg.randn(shape), tg.randn(6, 70).bfloat16() / 8, tg.randn(6).bfloat16())
    tangents = tuple(tg.randn_like(operand) for operand in operands)

    def derivatives(linear):
        gradient = func.grad(lambda *operands: linear(*operands).sin().sum(), argnums=(0, 1, 2))
        first, second = func.jvp(gradient, operands, tangents)
        return [*first, *second, tg.vmap(linear, (0, None, None))(operands[0][None], *operands[1:])]

    widened = derivatives(lambda x, weight, bias: F.linear(x, weight.float(), bias.float()))
    for ours, expected in zip(derivatives(F.mixed_linear), widened, strict=True):
        assert ours.dtype == expected.dtype
        tolerance = 1e-5 if ours.dtype == tg.float32 else 2**-7
        assert (ours.float() - expected.float()).abs().max() <= tolerance * expected.float().abs().max()


def test_mixed_linear_widens_nothing_else():
    with pytest.raises(RuntimeError, match="dtypes differ"):
        F.mixed_linear(tg.ones(2, 3).bfloat16(), tg.ones(4, 3))
    with pytest.raises(RuntimeError, match="does not fit"):
        F.mixed_linear(tg.ones(2, 3), tg.ones(4, 5).bfloat16())
