"""Convolutions with few channels in a group, whose pixels are sorted by the taps that reach them."""

import pytest

import tapegrad as tg

F = tg.nn.functional

# The image's sides, the kernel, the stride, the padding and the dilation.
GEOMETRIES = [
    ((13, 11), (3, 3), 1, 1, 1),
    ((16, 18), (3, 3), 1, 2, 1),
    ((14, 23), (3, 3), 2, 1, 1),
    ((9, 10), (1, 1), 2, 0, 1),
    ((9, 12), (2, 5), (3, 2), (3, 1), (1, 2)),
    ((2, 1), (3, 3), 1, 2, 1),
    ((701,), (4,), 3, 5, 7),
    ((4, 5, 6), (3, 2, 3), (1, 2, 1), 1, 1),
]
# The groups, and the inputs and outputs of each.
WIDTHS = [(12, 4, 4), (6, 8, 8), (5, 8, 8), (3, 16, 16), (2, 12, 16), (1, 16, 16)]
WIDTHS += [(2, 7, 13), (3, 24, 24), (2, 20, 50), (7, 16, 24), (3, 32, 16), (20, 1, 1)]


def with_gradients(layer, inputs):
    inputs = [x.detach().requires_grad_() for x in inputs]
    result = layer(*inputs)
    seed = tg.randn(result.shape, generator=tg.Generator().manual_seed(1))
    return [result, *tg.autograd.grad(result, inputs, seed.to(result.dtype))]


@pytest.mark.parametrize(("sides", "kernel", "stride", "padding", "dilation"), GEOMETRIES)
@pytest.mark.parametrize(("groups", "inputs", "outputs"), WIDTHS)
def test_groups_agree_with_float64(
    isa, threads, groups, inputs, outputs, sides, kernel, stride, padding, dilation
):
    def layer(x, w, bias):
        return getattr(F, f"conv{len(sides)}d")(x, w, bias, stride, padding, dilation, groups)

    x = tg.randn(3, *sides, groups * inputs).movedim(-1, 1)
    operands = [x, tg.randn(groups * outputs, inputs, *kernel), tg.randn(groups * outputs)]
    runs = []
    for count in (1, 3):
        threads(count)
        runs.append(with_gradients(layer, operands))
    assert all(map(tg.equal, *runs))
    for found, right in zip(runs[0], with_gradients(layer, [x.double() for x in operands]), strict=True):
        assert (found - right).abs().max() <= 1e-5 * right.abs().max()


@pytest.mark.parametrize("width", [4, 8, 16, 24])
@pytest.mark.parametrize("operand", range(3))
def test_an_infinity_reaches_what_it_does_in_float64(isa, width, operand):
    def results(x, w, seed):
        x, w = x.detach().requires_grad_(), w.detach().requires_grad_()
        y = F.conv2d(x, w, None, 2, 1, 1, 48 // width)
        return y, *tg.autograd.grad(y, (x, w), seed)

    operands = [tg.randn(2, 48, 7, 7), tg.randn(48, width, 3, 3), tg.randn(2, 48, 4, 4)]
    operands[operand][1, 2, 0, 0] = float("inf")
    for found, right in zip(results(*operands), results(*(x.double() for x in operands)), strict=True):
        tg.testing.assert_close(found, right.float(), rtol=1e-4, atol=1e-4, equal_nan=True)


@pytest.mark.parametrize("group", range(3))
def test_a_mask_in_any_group_is_exact(isa, group):
    x, w = tg.randn(4, 72, 16, 16), tg.randn(72, 24, 3, 3)
    channels = slice(24 * group, 24 * group + 24)
    w[channels, :, 2] = 0
    before = F.conv2d(x, w, None, 1, 1, 1, 3)
    x[:, :, 9:] *= 1e6
    assert tg.equal(F.conv2d(x, w, None, 1, 1, 1, 3)[:, channels, :9], before[:, channels, :9])
