"""Convolution, pooling, norm and recurrent modules: their state, their edges and their errors."""

import math

import pytest

import tapegrad as tg
from tapegrad import nn
from tapegrad.nn.utils import rnn

F = nn.functional


def test_batch_norm_follows_the_batches():
    first, second = tg.tensor([[1.0], [3.0]]), tg.tensor([[10.0], [14.0]])
    moving, averaging = nn.BatchNorm1d(1, momentum=0.5), nn.BatchNorm1d(1, momentum=None)
    for norm in (moving, averaging):
        norm(first), norm(second)
    assert (moving.running_mean.item(), moving.running_var.item()) == (6.5, 4.75)
    assert (averaging.running_mean.item(), averaging.running_var.item()) == (7, 5)
    assert averaging.eval()(tg.tensor([[12.0]])).item() == pytest.approx(math.sqrt(5), 1e-5)
    assert averaging.num_batches_tracked.item() == 2


def test_a_refused_batch_leaves_the_statistics():
    norm = nn.BatchNorm2d(3)
    with pytest.raises(ValueError, match=r"more than 1 value per channel.*\(1, 3, 1, 1\)"):
        norm(tg.ones(1, 3, 1, 1))
    assert norm.num_batches_tracked.item() == 0
    assert norm.running_mean.tolist() == [0, 0, 0]


def test_batch_norm_can_run_twice_before_backward():
    norm, x = nn.BatchNorm1d(2), tg.randn(4, 2, requires_grad=True)
    total = norm.eval()(x).sum() + norm.train()(x).sum() + norm(x).sum()
    total.backward()
    assert norm.bias.grad.tolist() == [12, 12]


@pytest.mark.parametrize(("offset", "scale"), [(1e6, 1), (0, 1e30)])
def test_batch_norm_neither_cancels_nor_overflows(offset, scale):
    x = (tg.tensor([-1.0, 1.0]).repeat(4, 2, 16) * scale + offset).requires_grad_()
    y = F.batch_norm(x, None, None, training=True, eps=0)
    assert tg.allclose(y.abs(), tg.ones_like(y))
    assert tg.autograd.grad(y, x, tg.randn_like(y))[0].isfinite().all()


def test_max_pool_keeps_nan_and_picks_the_first_tie():
    x = tg.tensor([[1.0, 1.0, math.nan, 5.0, -math.inf, -math.inf]], requires_grad=True)
    y, places = F.max_pool1d(x, 2, return_indices=True)
    assert places.tolist() == [[0, 2, 4]]
    assert y.isnan().tolist() == [[False, True, False]]
    assert tg.autograd.grad(y.sum(), x)[0].tolist() == [[1, 0, 1, 0, 1, 0]]


def test_a_window_of_padding_alone_gets_no_gradient():
    x = tg.ones(1, 1, requires_grad=True)
    y = F.max_pool1d(x, 2, 1, 1, 2)
    assert y.tolist() == [[-math.inf]]
    assert tg.autograd.grad(y.sum(), x)[0].tolist() == [[0]]


def test_integer_images_pool_exactly():
    x = tg.tensor([[2**31 - 1, 2**31 - 2]], dtype=tg.int32)
    assert F.max_pool1d(x, 2).tolist() == [[2**31 - 1]]


def test_an_average_does_not_overflow():
    assert F.avg_pool1d(tg.full((1, 4), 3e38), 2).isfinite().all()


def test_an_infinite_pixel_reaches_its_windows_alone():
    x = tg.zeros(1, 2, 5, 5)
    x[0, 0, 0, 0] = math.inf
    assert F.conv2d(x, tg.ones(3, 2, 2, 2)).isfinite().sum().item() == 3 * 15
    assert F.conv_transpose2d(x, tg.ones(2, 3, 2, 2)).isfinite().sum().item() == 3 * 32


def test_per_sample_gradients_of_a_convolution():
    x, w = tg.randn(5, 2, 6, 6), tg.randn(3, 2, 3, 3)
    gradient = tg.func.grad(lambda w, image: F.max_pool2d(F.conv2d(image, w), 2).square().sum())
    assert tg.allclose(
        tg.vmap(gradient, (None, 0))(w, x), tg.stack([gradient(w, image) for image in x]), atol=1e-4
    )
    assert tg.vmap(gradient, (None, 0))(w, x[:0]).shape == (0, 3, 2, 3, 3)


def test_a_transposed_convolution_reaches_the_size_asked_for():
    layer, x = nn.ConvTranspose2d(1, 1, 3, 2, 1), tg.ones(1, 1, 4, 4)
    assert layer(x, (8, 7)).shape == (1, 1, 8, 7)
    with pytest.raises(ValueError, match=r"between \[7, 7\] and \[8, 8\]"):
        layer(x, (9, 7))


@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM])
def test_packed_sequences_run_as_each_would_alone(kind):
    layer = kind(2, 3, 2, bidirectional=True)
    layer.flatten_parameters()
    sequences = [tg.randn(length, 2) for length in (2, 5, 1, 5)]
    packed, state = layer(rnn.pack_sequence(sequences, enforce_sorted=False))
    for i, (sequence, output) in enumerate(zip(sequences, rnn.unpack_sequence(packed), strict=True)):
        alone, last = layer(sequence)
        assert tg.allclose(output, alone, atol=1e-6)
        assert tg.allclose(state[0][..., i, :], last[0], atol=1e-6)


def test_a_cell_is_one_step_of_a_layer():
    layer, cell, x = nn.LSTM(2, 3), nn.LSTMCell(2, 3), tg.randn(4, 2)
    cell.load_state_dict({name.removesuffix("_l0"): value for name, value in layer.state_dict().items()})
    state = None
    for row in x:
        state = cell(row, state)
    assert tg.allclose(tg.stack(state), tg.cat(layer(x)[1]), atol=1e-6)


def test_pad_sequence():
    sequences = [tg.tensor([1, 2]), tg.tensor([3])]
    assert rnn.pad_sequence(sequences).tolist() == [[1, 3], [2, 0]]
    assert rnn.pad_sequence(sequences, True, -1, "left").tolist() == [[1, 2], [-1, 3]]


IMAGE = tg.ones(1, 2, 4, 4)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda: nn.Conv2d(3, 1, 1)(IMAGE),
            RuntimeError,
            r"conv2d: .*expects 3 channels.*\(1, 2, 4, 4\) has 2",
        ),
        (lambda: nn.Conv2d(2, 1, 5)(IMAGE), RuntimeError, r"kernel of size \(5, 5\).*input of size \(4, 4\)"),
        (lambda: nn.Conv2d(2, 1, 1)(IMAGE.double()), RuntimeError, "input is float64.*float32"),
        (lambda: nn.Conv2d(2, 1, 1, 0)(IMAGE), RuntimeError, "stride must lie in"),
        (lambda: nn.Conv2d(2, 1, 1, padding=2**30)(IMAGE), RuntimeError, "overflow|too|allocate"),
        (lambda: nn.Conv1d(2, 1, 1)(IMAGE), RuntimeError, "conv1d: expected an input of 3 dimensions"),
        (lambda: nn.Conv2d(3, 2, 1, groups=2), ValueError, "divisible by groups=2"),
        (lambda: nn.Conv2d(2, 2, 3, 2, "same"), ValueError, "stride of 1"),
        (lambda: nn.ConvTranspose2d(2, 2, 3, 2, 0, 2)(IMAGE), RuntimeError, "output_padding"),
        (lambda: F.max_pool2d(IMAGE, 2, padding=2), RuntimeError, "more than half"),
        (lambda: F.avg_pool2d(IMAGE, 2, divisor_override=0), RuntimeError, "divisor_override"),
        (lambda: F.adaptive_avg_pool2d(IMAGE, (1, 2, 3)), RuntimeError, "output_size needs 1 or 2"),
        (lambda: nn.BatchNorm2d(3)(IMAGE), RuntimeError, "has 2 channels"),
        (lambda: nn.BatchNorm1d(2)(IMAGE), ValueError, "expected 2D or 3D input"),
        (lambda: F.batch_norm(IMAGE, None, None), RuntimeError, "needs running_mean"),
        (lambda: F.group_norm(IMAGE, 3), RuntimeError, "into 3 groups"),
        (lambda: nn.LSTM(3, 2)(IMAGE[0]), RuntimeError, "input_size=3"),
        (lambda: nn.LSTM(4, 2)(IMAGE[0], tg.zeros(1, 4, 2)), TypeError, r"pair of tensors \(h, c\)"),
        (lambda: nn.GRU(4, 2)(IMAGE[0], tg.zeros(1, 3, 2)), RuntimeError, r"\(1, 4, 2\).*got \(1, 3, 2\)"),
        (lambda: nn.GRU(4, 2)(tg.ones(0, 1, 4)), RuntimeError, "at least one step"),
        (lambda: nn.GRUCell(3, 2)(tg.ones(4)), RuntimeError, "weight_ih"),
        (lambda: rnn.pack_padded_sequence(IMAGE[0], [1, 2, 1, 1]), RuntimeError, "must be sorted"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_lp_pooling_with_an_infinite_power_takes_the_largest_magnitude():
    assert nn.LPPool1d(math.inf, 2)(tg.tensor([[1.0, -3, 2, 4]])).tolist() == [[3, 4]]


def test_a_cell_follows_its_nonlinearity_attribute():
    cell = nn.RNNCell(1, 1, bias=False)
    nn.init.ones_(cell.weight_ih)
    cell.nonlinearity = "relu"
    assert cell(tg.tensor([3.0])).item() == 3


def test_a_packed_sequence_converts_like_a_tensor():
    packed = rnn.pack_sequence([tg.ones(1), tg.ones(2)], enforce_sorted=False).cpu()
    for name in ("half", "float", "double", "long"):
        converted = getattr(packed, name)()
        assert converted.data.dtype is getattr(tg, name) and converted.sorted_indices.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("relu", ()), ("celu", (2,)), ("elu", (2,)), ("selu", ()), ("hardtanh", (-0.5, 2)), ("leaky_relu", (0.5,)),
     ("rrelu", (0.25, 0.5)), ("threshold", (0.5, 7))],
)  # fmt: skip
def test_an_activation_with_an_underscore_works_in_place(name, arguments):
    x = tg.tensor([-1.0, 3.0])
    expected = getattr(nn.functional, name)(x, *arguments)
    assert getattr(nn.functional, f"{name}_")(x, *arguments) is x and x.equal(expected)


def test_the_older_names_of_interpolate():
    x = tg.tensor([[[[0.0, 3.0]]]])
    assert nn.functional.upsample_bilinear(x, (1, 4)).flatten().tolist() == pytest.approx([0, 1, 2, 3])
    assert nn.functional.upsample(x, (1, 3), None, "bilinear", True).flatten().tolist() == [0, 1.5, 3]
    assert nn.functional.upsample_nearest(x, scale_factor=(1, 2)).flatten().tolist() == [0, 0, 3, 3]


def test_only_known_convolutions_have_a_gain():
    assert nn.init.calculate_gain("conv_transpose2d") == 1
    with pytest.raises(ValueError, match="'convex' is not one of"):
        nn.init.calculate_gain("convex")


def test_average_pooling_of_each_rank():
    x = tg.arange(4.0)
    assert nn.AvgPool1d(2)(x.view(1, 4)).tolist() == [[0.5, 2.5]]
    assert nn.AvgPool2d(2, divisor_override=1)(x.view(1, 2, 2)).item() == 6
    assert nn.AvgPool3d((1, 2, 2))(x.view(1, 1, 2, 2)).item() == 1.5
