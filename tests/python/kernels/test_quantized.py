"""Matrices in 8 and 4 bits: their bytes, how well they round, and their products on every instruction set."""

import numpy as np
import pytest

import tapegrad as tg
from tapegrad import func
from tapegrad.nn import functional as F

LEVELS = np.array([-32, -25, -19, -15, -12, -9, -6, -3, 0, 3, 6, 9, 12, 15, 20, 26])
both_widths = pytest.mark.parametrize("bits", [8, 4])


def decoded(packed, rows, columns):
    """The matrix, by the layout in docs/quantization.md."""
    strips, records, lines, _ = packed.shape
    data = packed.numpy().reshape(strips, records, lines, 16, 4)
    scales = (data[:, :, 0].copy().view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    codes = data[:, :, 1:].transpose(0, 3, 1, 2, 4)
    levels = codes - 128.0 if lines == 17 else LEVELS[np.concatenate([codes & 15, codes >> 4], -1)]
    matrix = levels.reshape(strips, 16, records, 2, 32) * scales.transpose(0, 2, 1, 3)[..., None]
    return matrix.reshape(16 * strips, 64 * records)[:rows, :columns]


def rounded(x):
    padded = np.pad(x.numpy(), [(0, 0), (0, -x.size(1) % 32)]).reshape(len(x), -1, 32)
    scales = np.abs(padded).max(-1, keepdims=True) * np.float32(1 / 127)
    return (np.rint(padded / scales) * scales.astype(np.float64)).reshape(len(x), -1)[:, : x.size(1)]


@both_widths
@pytest.mark.parametrize(("rows", "outputs", "depth"), [(1, 1, 1), (1, 70, 200), (9, 41, 64), (59, 57, 97)])
def test_the_product_is_that_of_the_rounded_operands(isa, bits, rows, outputs, depth):
    packed, x = F.quantize_weight(tg.randn(outputs, depth), bits), tg.randn(rows, depth)
    matrix = decoded(packed, outputs, depth)
    np.testing.assert_array_equal(F.quantized_embedding(tg.arange(outputs), packed, outputs, depth), matrix)
    y = F.quantized_linear(x, packed, outputs)
    np.testing.assert_allclose(y, rounded(x) @ matrix.T, atol=2e-5, rtol=0)
    assert y.equal(tg.stack([F.quantized_linear(row, packed, outputs) for row in x]))


@both_widths
@pytest.mark.parametrize("byte", [0, 255])
def test_the_largest_sums_do_not_overflow(isa, bits, byte):
    packed = F.quantize_weight(tg.ones(16, 64), bits)
    packed[:, :, 1:] = byte
    x = tg.tensor([[127.0], [-127.0]]).expand(2, 64)
    np.testing.assert_allclose(F.quantized_linear(x, packed, 16), x.numpy() @ decoded(packed, 16, 64).T, 1e-6)


@pytest.mark.parametrize("size", [1e-30, 1, 1e30])
def test_weights_round_well_at_any_size(isa, size):
    weight = tg.randn(64, 256).double()
    blocks = weight.view(-1, 32)
    step = blocks.gather(1, blocks.abs().argmax(1, keepdim=True)) / -8
    plain = ((blocks / step).round().clamp(-8, 7) * step - blocks).norm()
    errors = [
        np.linalg.norm(decoded(F.quantize_weight(weight * size, bits), 64, 256) / size - weight.numpy())
        for bits in (8, 4)
    ]
    assert errors[0] < 0.006 * weight.norm()
    assert errors[1] < 0.9 * plain


@both_widths
def test_zeros_stay_zeros(isa, bits):
    weight = tg.randn(20, 96) * (tg.rand(20, 96) < 0.5)
    weight[:, 32:64] = 0
    packed = F.quantize_weight(weight, bits)
    assert not decoded(packed, 20, 96)[weight.numpy() == 0].any()
    assert not F.quantized_linear(tg.zeros(3, 96), packed, 20).any()


@both_widths
@pytest.mark.parametrize("value", [float("nan"), float("inf")])
def test_what_is_not_finite_is_refused_in_a_weight_and_spoils_one_row_of_an_input(isa, bits, value):
    x = tg.randn(3, 70)
    x[1, 66] = value
    with pytest.raises(ValueError, match="quantize_weight: the weight has a NaN"):
        F.quantize_weight(x, bits)
    y = F.quantized_linear(x, F.quantize_weight(tg.randn(5, 70), bits), 5)
    assert y.isfinite().sum(1).tolist() == [5, 0, 5]


@both_widths
def test_a_matrix_of_several_pieces_and_tasks(bits):
    outputs, depth = 33_000, 70
    packed = F.quantize_weight(tg.randn(outputs, depth), bits)
    matrix, seed = decoded(packed, outputs, depth), tg.randn(3, outputs)
    for dtype in (tg.float32, tg.float64):
        x = tg.randn(3, depth, dtype=dtype, requires_grad=True)
        y = F.quantized_linear(x, packed, outputs)
        y.backward(seed.to(dtype))
        used = rounded(x.detach()) if dtype == tg.float32 else x.detach().numpy()
        np.testing.assert_allclose(y.detach(), used @ matrix.T, atol=2e-5, rtol=0)
        np.testing.assert_allclose(x.grad, seed.numpy() @ matrix, atol=2e-3, rtol=0)


def test_vmap_over_inputs_inside_and_outside_one_over_matrices():
    packed, x = func.vmap(lambda w: F.quantize_weight(w, 4))(tg.randn(2, 5, 40)), tg.randn(3, 40)
    expected = tg.stack([F.quantized_linear(x, one, 5) for one in packed])

    def product(x, packed):
        return F.quantized_linear(x, packed, 5)

    assert func.vmap(func.vmap(product, (0, None)), (None, 0))(x, packed).equal(expected)
    assert func.vmap(func.vmap(product, (None, 0)), (0, None), 1)(x, packed).equal(expected)


@pytest.mark.parametrize(("rows", "outputs", "depth"), [(0, 3, 4), (2, 0, 4), (2, 3, 0)])
def test_empty_sizes(rows, outputs, depth):
    packed, x = F.quantize_weight(tg.ones(outputs, depth)), tg.ones(rows, depth, requires_grad=True)
    y = F.quantized_linear(x, packed, outputs)
    y.sum().backward()
    assert y.equal(tg.zeros(rows, outputs))
    assert x.grad.equal(tg.zeros(rows, depth))
    assert F.quantized_embedding(tg.arange(outputs), packed, outputs, depth).shape == (outputs, depth)


def test_bad_arguments():
    packed = F.quantize_weight(tg.ones(5, 40))
    with pytest.raises(ValueError, match="bits must be 8 or 4, not 2"):
        F.quantize_weight(tg.ones(5, 40), 2)
    for wrong, outputs, depth in [
        (packed, 17, 40),
        (packed, 5, 65),
        (packed, -1, 40),
        (packed.float(), 5, 40),
    ]:
        with pytest.raises(RuntimeError, match="is not what quantize_weight makes"):
            F.quantized_linear(tg.ones(depth), wrong, outputs)
    for index in (-1, 5):
        with pytest.raises(IndexError, match=f"index {index} is out of range for 5 rows"):
            F.quantized_embedding(tg.tensor([index]), packed, 5, 40)
