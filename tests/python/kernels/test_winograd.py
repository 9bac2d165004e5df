"""3x3 convolutions that are large enough for Winograd's method, against float64, which sums directly."""

import math

import pytest

import tapegrad as tg

F = tg.nn.functional


def with_gradients(function, inputs, seed, dtype):
    inputs = [x.to(dtype).detach().requires_grad_() for x in inputs]
    result = function(*inputs)
    return [result, *tg.autograd.grad(result, inputs, seed.to(dtype))]


def assert_close_to_largest(found, expected, tolerance):
    assert (found.double() - expected).abs().max() <= tolerance * expected.abs().max()


@pytest.mark.parametrize(("dtype", "tolerance"), [(tg.float32, 2e-6), (tg.bfloat16, 2**-8)])
@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize(
    ("x", "outputs", "padding"),
    [
        ((5, 16, 12, 12), 16, 1),
        ((9, 19, 7, 9), 21, (0, 2)),
        ((1, 17, 6, 143), 33, (2, 0)),
        ((40, 16, 4, 4), 18, 1),
        ((3, 70, 13, 14), 67, 1),
        ((2, 16, 150, 2), 17, 1),
        ((4, 16, 27, 26), 70, 1),
        # The weight's gradient takes tiles of 4x4, which stick out by 0 to 3 pixels.
        ((4, 19, 27, 25), 21, 1),
        ((6, 70, 18, 22), 17, (0, 2)),
        ((24, 16, 17, 25), 16, 1),  # some shares of the tiles lie along an edge alone
        # Few tiles and many channels, whose filters are transformed a block at a time.
        ((2, 131, 5, 5), 140, 1),
        ((7, 128, 7, 8), 230, 1),
        ((8, 20, 5, 5), 150, 1),
    ],
)
def test_values_gradients_and_threads(isa, threads, dtype, tolerance, is_transposed, x, outputs, padding):
    def convolve(*inputs):
        return (F.conv_transpose2d if is_transposed else F.conv2d)(*inputs, padding=padding)

    w = (x[1], outputs, 3, 3) if is_transposed else (outputs, x[1], 3, 3)
    inputs = [tg.randn(shape).to(dtype) for shape in (x, w, (outputs,))]
    seed = tg.randn_like(convolve(*inputs))
    runs = []
    for count in (1, 3):
        threads(count)
        runs.append(with_gradients(convolve, inputs, seed, dtype))
    assert all(map(tg.equal, *runs))
    for found, expected in zip(runs[0], with_gradients(convolve, inputs, seed, tg.float64), strict=True):
        assert_close_to_largest(found, expected, tolerance)


def padded(x, w):
    return F.conv2d(x, w, padding=1)


@pytest.mark.parametrize("value", [math.inf, math.nan])
@pytest.mark.parametrize("operand", range(3))
def test_values_that_are_not_finite_spread_as_in_the_direct_sum(operand, value):
    operands = [tg.rand(shape) + 1 for shape in ((4, 16, 12, 12), (16, 16, 3, 3), (4, 16, 12, 12))]
    operands[operand][1, 2, 1, 1] = value
    runs = [with_gradients(padded, operands[:2], operands[2], dtype) for dtype in (tg.float32, tg.float64)]
    for found, expected in zip(*runs, strict=True):
        assert tg.allclose(found.double(), expected, equal_nan=True)


def test_differences_that_overflow_do_not_show():
    x = tg.full((4, 16, 12, 12), 3e38)
    assert tg.allclose(padded(x, tg.full((16, 16, 3, 3), 1e-30))[:, :, 1:-1, 1:-1], tg.tensor(144 * 3e8))


def test_an_output_depends_on_its_window_alone():
    x, w = tg.randn(4, 16, 12, 12), tg.randn(16, 16, 3, 3)
    changed = x.clone()
    changed[:, :, 6, 7] = 1e30
    differs = (padded(x, w) != padded(changed, w)).any(0).any(0)
    assert differs.nonzero().tolist() == [[row, column] for row in (5, 6, 7) for column in (6, 7, 8)]


def test_a_causal_mask_hides_later_pixels_exactly():
    mask = (tg.arange(9) < 4).view(3, 3)
    x, w = tg.randn(4, 16, 12, 12, requires_grad=True), tg.randn(16, 16, 3, 3) * mask
    (gradient,) = tg.autograd.grad(padded(x, w)[:, :, 6, 7].sum(), x)
    assert gradient.any(0).any(0).nonzero().tolist() == [[5, 6], [5, 7], [5, 8], [6, 6]]
    changed = x.detach().clone()
    changed[:, :, 7] = 1e30
    assert tg.equal(padded(changed, w)[:, :, :7], padded(x, w)[:, :, :7])


@pytest.mark.parametrize("hidden", [0, 1e-15])
@pytest.mark.parametrize(
    "convolve", [F.conv2d, lambda x, w: F.conv_transpose2d(x, w.transpose(0, 1).flip(2, 3), padding=2)]
)
def test_a_mask_in_one_filter_hides_a_huge_pixel(isa, convolve, hidden):
    x, w = tg.zeros(4, 16, 14, 14), tg.randn(70, 16, 3, 3)
    w[67, :, 2] = hidden
    x[:, :, 6] = x[:, :, 11] = 1e9
    assert convolve(x, w)[:, 67, [4, 9]].abs().max() < 1e-3


def test_a_mask_is_noticed_in_the_last_block_of_a_large_weight(isa):
    x, w = tg.zeros(2, 130, 6, 6), tg.randn(140, 130, 3, 3)
    w[139, 129, 2] = 0
    x[:, 129, 2] = 1e9
    assert not F.conv2d(x, w, padding=1)[:, 139, 1].any()


def test_sums_of_terms_of_one_sign_have_that_sign(isa):
    x, seed = ((tg.rand(4, 16, 12, 12) < 0.01) * tg.rand(4, 16, 12, 12) for _ in range(2))
    w = (-40 * tg.rand(16, 16, 3, 3)).exp()
    assert all(result.min() >= 0 for result in with_gradients(padded, [x, w], seed, tg.float32))


@pytest.mark.parametrize(("batch", "edge"), [(2, 8), (16, 8), (16, 10), (16, 11)])
def test_a_huge_pixel_under_seeds_of_zero_stays_out_of_the_weights_gradient(isa, batch, edge):
    x, w, seed = tg.randn(batch, 16, 12, 12), tg.randn(16, 16, 3, 3), tg.randn(batch, 16, 12, 12)
    x[..., edge:], seed[..., edge - 1 :] = -1e9, 0
    found, expected = (with_gradients(padded, [x, w], seed, dtype)[2] for dtype in (tg.float32, tg.float64))
    assert_close_to_largest(found, expected, 2e-6)
