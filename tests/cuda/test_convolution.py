"""Convolutions and their two adjoints."""

import pytest

import tapegrad as tg
from devices import FLOATS, assert_same, same_on_both, to_gpu, with_gradients
from tapegrad.nn import functional as F


def leaf(*shape, dtype=tg.float32):
    return tg.randn(shape).to(dtype).requires_grad_()


def convolve(x, w, bias=None, **settings):
    return getattr(F, f"conv{w.ndim - 2}d")(x, w, bias, **settings)


def check(image, weight, dtype=tg.float32, tolerance=None, **settings):
    inputs = leaf(*image, dtype=dtype), leaf(*weight, dtype=dtype), leaf(weight[0], dtype=dtype)
    same_on_both(lambda *operands: convolve(*operands, **settings), *inputs, tolerance=tolerance)


@pytest.fixture
def tf32(monkeypatch):
    monkeypatch.setattr(tg.backends.cudnn, "allow_tf32", True)


@pytest.mark.parametrize(
    ("image", "weight", "settings"),
    [
        ((2, 3, 9, 8), (5, 3, 3, 3), {"padding": 1}),
        ((2, 3, 9, 8), (5, 3, 3, 2), {}),
        ((2, 3, 15, 14), (4, 3, 7, 7), {"stride": 2, "padding": 3}),
        ((2, 4, 7, 8), (6, 4, 1, 1), {"stride": 2}),
        (
            (1, 4, 11, 13),
            (6, 2, 3, 4),
            {"stride": (2, 3), "dilation": (2, 2), "padding": (3, 1), "groups": 2},
        ),
        ((1, 2, 19, 5), (3, 2, 3, 2), {"stride": (4, 9), "dilation": (6, 1), "padding": (7, 4)}),
        ((2, 3, 6, 6), (6, 1, 4, 2), {"padding": "same", "groups": 3}),
        ((3, 5, 40), (33, 5, 5), {"stride": 3, "padding": 2}),
        ((2, 2, 5, 6, 7), (3, 2, 2, 3, 3), {"stride": 2, "padding": 1}),
        ((3, 1, 1), (2, 3, 1, 1), {}),
    ],
)
def test_geometry(image, weight, settings):
    check(image, weight, **settings)


@pytest.mark.parametrize("stride", [1, 2])
def test_more_taps_than_a_mask_has_bits(stride):
    check((2, 3, 90), (4, 3, 70), padding=20, stride=stride)


def test_padding_beyond_32_bits():
    def middle_row(x, w):
        if x.device.type == "cpu":  # which would make the padded image
            return convolve(x[:, :, :2], w)
        return convolve(x, w, padding=(2**31 - 1, 0), stride=(2**31 - 1, 1))[:, :, 1:2]

    same_on_both(middle_row, leaf(1, 2, 3, 5), leaf(3, 2, 2, 2))


# On the double, which has few multiprocessors, these take the larger tiles.
@pytest.mark.parametrize("dtype", [tg.float32, tg.bfloat16])
@pytest.mark.parametrize(("outputs", "side"), [(60, 15), (60, 38), (250, 15)])
def test_tiles(outputs, side, dtype):
    x, w = tg.randn(1, 32, side, side + 1).to(dtype), tg.randn(outputs, 32, 3, 3).to(dtype)
    same_on_both(lambda x, w: convolve(x, w, padding=1), x, w)


@pytest.mark.parametrize(
    ("image", "weight"), [((2, 150, 3, 3), (9, 150, 3, 3)), ((6, 2, 30, 30), (3, 2, 3, 3))]
)
def test_long_sums(image, weight):
    check(image, weight, padding=1)


@pytest.mark.parametrize("dtype", FLOATS[1:])
def test_dtypes(dtype):
    check((3, 17, 6, 5), (20, 17, 3, 3), dtype, padding=1, stride=(1, 2))


@pytest.mark.usefixtures("tf32")
def test_tf32():
    check((3, 17, 6, 5), (20, 17, 3, 3), tolerance=2e-3, padding=1)


def test_float32_keeps_all_its_bits():
    x = tg.full((1, 2, 1, 1), 1 + 2**-20, device="cuda")
    assert convolve(x, tg.ones(2, 2, 1, 1, device="cuda")).flatten().tolist() == [2 + 2**-19] * 2


@pytest.mark.parametrize(
    "arrange",
    [
        lambda x: x.contiguous(memory_format=tg.channels_last),
        lambda x: x.mT,
        lambda x: x[:, :1].expand_as(x),
        lambda x: x[1:, :, 1:, ::2],
        lambda x: x[::-1, ::-1, :, ::-1],
    ],
)
def test_layouts(arrange):
    same_on_both(lambda x, w: convolve(arrange(x), arrange(w), padding=1), leaf(2, 8, 6, 7), leaf(9, 8, 3, 3))


def test_transposed_with_a_bias():
    def spread(x, w, bias):
        return F.conv_transpose2d(x, w, bias, stride=(3, 2), padding=(1, 0), output_padding=(2, 1), groups=2)

    same_on_both(spread, leaf(2, 4, 3, 5), leaf(4, 3, 2, 3), leaf(6))


@pytest.mark.parametrize(("image", "weight"), [((0, 2, 4, 4), (3, 2, 3, 3)), ((2, 0, 4, 4), (3, 0, 3, 3))])
def test_no_elements(image, weight):
    check(image, weight)


def test_an_infinity_stays_in_its_windows():
    x = tg.randn(1, 3, 6, 6)
    x[0, 0, 0, 0] = x[0, 2, 5, 5] = float("inf")
    same_on_both(lambda x, w: convolve(x, w, stride=2, padding=1), x.requires_grad_(), leaf(2, 3, 3, 3))


def test_second_derivative_of_16_bits():
    def weight_gradient(x, w):
        return tg.autograd.grad(convolve(x, w).square().sum(), w, create_graph=True)

    same_on_both(weight_gradient, leaf(2, 3, 5, 5, dtype=tg.bfloat16), leaf(4, 3, 2, 2, dtype=tg.bfloat16))


def test_wide_pointwise():
    same_on_both(convolve, leaf(2, 128, 12, 11), leaf(130, 128, 1, 1))


@pytest.mark.parametrize(
    ("image", "kernel", "settings"),
    [
        ((2, 5, 9, 8), (3, 3), {"stride": 2, "padding": 1}),
        ((3, 2, 40, 40), (3, 3), {"stride": 2, "padding": 22}),
        ((2, 5, 9, 8), (2, 3), {"stride": (1, 2), "dilation": (3, 2), "padding": (2, 1)}),
        ((2, 3, 4500), (4,), {"padding": 3}),
        ((2, 3, 4, 5, 6), (2, 3, 2), {"padding": 1}),
    ],
)
def test_depthwise(image, kernel, settings):
    check(image, (image[1], 1, *kernel), groups=image[1], **settings)


def test_depthwise_in_16_bits():
    check((2, 3, 6, 7), (3, 1, 5, 5), tg.bfloat16, groups=3, padding=2)


def whole_numbers(*shape, dtype):
    return tg.randint(-2, 3, shape).to(dtype).requires_grad_()


@pytest.mark.real_gpu
@pytest.mark.parametrize("is_last", [False, True])
@pytest.mark.parametrize(("dtype", "uses_tf32"), [*((dtype, False) for dtype in FLOATS), (tg.float32, True)])
@pytest.mark.parametrize(
    ("image", "weight", "stride"),
    [
        ((8, 64, 40, 40), (64, 64, 3, 3), 1),
        ((16, 120, 57, 57), (250, 120, 3, 3), 2),
        ((8, 500, 5, 5), (512, 500, 3, 3), 1),
    ],
)
def test_large(image, weight, stride, dtype, uses_tf32, is_last, monkeypatch):
    monkeypatch.setattr(tg.backends.cudnn, "allow_tf32", uses_tf32)
    layout = tg.channels_last if is_last else tg.contiguous_format

    def run(x, w):
        return convolve(
            x.contiguous(memory_format=layout), w.contiguous(memory_format=layout), stride=stride, padding=1
        )

    inputs = whole_numbers(*image, dtype=dtype), whole_numbers(*weight, dtype=dtype)
    results, gradients = with_gradients(run, to_gpu(inputs))
    expected = with_gradients(run, inputs)
    assert_same(results, expected[0], 0)
    assert_same(gradients, expected[1], 2e-3 if uses_tf32 else None, "gradient")


@pytest.mark.real_gpu
@pytest.mark.parametrize("groups", [1, 2])
def test_more_elements_than_32_bits_count(groups):
    x = tg.zeros(2, 2, 2**29 + 8, dtype=tg.bfloat16, device="cuda")
    x[1, 1, -2] = 3
    y = F.conv1d(
        x, tg.ones(2, 2 // groups, 2, dtype=tg.bfloat16, device="cuda"), stride=8, dilation=6, groups=groups
    )
    assert y[1, 1, -1].item() == 3
    assert y.sum().item() == 6 // groups
