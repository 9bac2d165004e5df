"""Each translation, and those of its gradient, in ONNX Runtime."""

import pytest

import tapegrad as tg
from onnx_runs import check
from tapegrad import func, nn
from tapegrad.nn import functional as F
from tapegrad.onnx import Dim

BATCH, LENGTH = Dim("batch", max=9), Dim("length", max=40)
NAMES = {"tg": tg, "F": F, "func": func}


def with_gradient(function):
    def both(x):
        return function(x), func.grad(lambda x: function(x).sin().sum())(x)

    return both


def sequences(batch, length):
    return (tg.randn(batch, length, 6),)


def check_sequences(function, **options):
    check(function, sequences, (2, 5), (5, 17), (1, 9), shapes=[{0: BATCH, 1: LENGTH}], **options)


def written(x):
    y = x * 2
    row = y[:, 0]
    y[:, :, 1:3] = x[:, :, 4:].exp()
    y.transpose(0, 1)[1].mul_(3)
    y[..., tg.tensor([5, 0])] = 7.0
    return y.relu_() + row[:, None]


@pytest.mark.parametrize(
    "formula",
    [
        "x.sin() * x.cos() - x.tanh() / (2 + x.sigmoid()) + x.erf() + x.abs().sqrt() + x**3 + (x * x + 1).rsqrt()",
        "(x * 1e-6).expm1() + (x.abs() * 1e-6).log1p()",
        "x.exp().log2() + x.exp().log10() + tg.logaddexp(x, 2 * x) + x.atan() + x.sinh() + 2**x + x.lerp(x * x, 0.3)",
        "F.gelu(x) + F.gelu(x, approximate='tanh') + F.silu(x) + F.elu(x, 0.5) + F.leaky_relu(x, 0.2) + F.softplus(x)",
        "F.relu6(4 * x) + F.hardswish(3 * x) + F.hardsigmoid(3 * x) + F.hardtanh(x) + F.logsigmoid(x) + F.glu(x).sum()",
        "tg.logit(x.sigmoid() / 2)",
        "x.clamp(-1, 0.5) + x.maximum(x.flip(2)) + x.where(x > 0, -x) + x % 0.7 + x.fmod(0.7) + x.floor() + x.trunc()",
        "F.selu(x) + F.celu(x, 0.7) + F.softplus(x, 2, 3) + F.softsign(x) + F.softshrink(x) + F.hardshrink(x)",
        "F.threshold(x, 0.1, 3) + x.frac() + x.exp2() + x.angle() + x.log().detach().nan_to_num() + x.nansum()",
        "x.round(decimals=1) + (x * 40).round(decimals=-1) + x.norm(0) + x[:, None].sum(1) + x.nan_to_num()",
        "F.mse_loss(x, x.flip(1)) + F.l1_loss(x, 2 * x) + F.huber_loss(x, -x)",
        "F.binary_cross_entropy_with_logits(x, x.detach().flip(2).sigmoid())",
        "F.cross_entropy(x.flatten(0, 1), x.argmin(2).flatten()) + F.nll_loss(x[:, 0].log_softmax(1), x[:, 1].argmax(1))",
        "x.sum(1) + x.mean((0, 1)) + x.amax(1) + x.amin() + x.norm(dim=1) + x.logsumexp(1) + x.var(2).mean()",
        "x.softmax(1) + x.softmax(2) + x.cumsum(1) + x.sort(2).values + x.topk(2).values.mean() + x.max(1, True).values",
        "F.layer_norm(x, [6]) + F.layer_norm(x, [6], x[0, 0], x[0, 1]) + F.rms_norm(x, [6])",
        "x[:, -1] + x[:, 1:, None].sum((1, 2)) + x[:, ::2].sum(1) + x[:, : x.shape[1] // 2].sum(1) + x[:, -4:].sum(1)",
        "tg.cat([x, x.roll(1, 1)], 1).reshape(len(x), -1).sum(0) + tg.stack(x.unbind(2)).sum() + x[:, :7].sum()",
        "(x @ x.mT).diagonal(0, 1, 2) + x.unfold(2, 3, 1).sum((2, 3)) + x.permute(2, 0, 1).contiguous()[3]",
        "tg.einsum('bld,bmd->blm', x, x).tril() / x.shape[1] ** 0.5 + tg.eye(x.shape[1]) + tg.arange(x.shape[1]) / 9",
        "x.gather(2, x.argsort(2)) + x[tg.arange(len(x)), x.sum(2).argmax(1)][:, None] + x[..., [1, -1, 0, 0, 2, 3]]",
        "x.scatter_add(2, x.argsort(2) // 2, x) + x.index_add(2, tg.tensor([1, 1]), x[..., :2]) + x.masked_fill(x > 1, 0)",
        "F.pad(x, (1, 2, 3, 0)) + F.pad(x, (2, 1), 'reflect').sum(1, True) + x.repeat(1, 2, 1).sum()",
        "F.scaled_dot_product_attention(x, x.flip(1), x, is_causal=True)",
        "F.scaled_dot_product_attention(x, x, x, x[:, None, :, 0] > -1)",
        "func.vmap(lambda row: row @ row[0])(x) + func.jvp(tg.tanh, (x,), (x,))[1].sum(2)",
        "written(x)",
    ],
)
def test_a_formula_and_its_gradient_at_other_sizes(formula):
    check_sequences(with_gradient(eval(f"lambda x: {formula}", NAMES | {"written": written})))


def test_integers_and_truth_values():
    def function(x):
        n, is_high = (x * 9).long(), x > 0.5
        return (
            (
                n // 4,
                n % -3,
                n.div(4, rounding_mode="trunc"),
                n & 6,
                n.relu(),
                n.to(tg.int8) * 50,
                n / 2,
                n.sum(1),
            ),
            (
                is_high | (n == 0),
                ~is_high ^ x.isnan(),
                is_high.any(1),
                is_high.all(),
                is_high.sum(),
                x.log().isfinite(),
            ),
            (
                tg.where(is_high, is_high, n != 1),
                is_high.cumsum(1),
                x.double() * 0.1,
                (x.half() * 0.1).float(),
            ),
        )

    check_sequences(function)


@pytest.mark.parametrize(
    "formula",
    [
        "F.conv2d(x, x[0, :, :3, :2].expand(3, 4, 3, 2), x[0, 0, 0, :3], (2, 1), (1, 0), (1, 2))",
        "F.conv2d(x, x[0, :, None, :2, :2].repeat(1, 2, 1, 1), padding='same', groups=2)",
        "F.conv_transpose2d(x, x[0, :, None, :3, :3], None, 2, 1, 1, 4)",
        "F.conv1d(x[:, :, 0], x[0, :2, :4, :3], stride=3)",
        "F.max_pool2d(x, 3, 2, 1).sum() + F.max_pool2d(x, 3, 2, ceil_mode=True) + F.max_pool1d(x[0], 2).sum()",
        "F.avg_pool2d(x, 3, 1, 1) + F.avg_pool2d(x, 3, 1, 1, count_include_pad=False)",
        "F.avg_pool2d(x, 3, 2, 1, True).sum() + F.avg_pool2d(x, 3, 2, 0, True)",
        "F.avg_pool2d(x, 2, divisor_override=3)",
        "F.adaptive_avg_pool2d(x, (3, 5)) + F.adaptive_max_pool2d(x, 1) + F.adaptive_avg_pool2d(x, (3, 1))",
        "F.interpolate(x, (5, 13), mode='bilinear') + F.interpolate(x, (5, 13)) + F.interpolate(x, (5, 13), mode='bicubic')",
        "F.group_norm(x, 2, x[0, :, 0, 0], x[0, :, 0, 1]) + F.batch_norm(x, x.new_ones(4), x.new_ones(4))",
        "F.pixel_shuffle(x, 2).contiguous(memory_format=tg.channels_last)",
    ],
)
def test_a_formula_on_images_and_its_gradient(formula):
    function = with_gradient(eval(f"lambda x: {formula}", NAMES))
    check(function, lambda n: (tg.randn(n, 4, 9, 8),), (2,), (5,), (1,), shapes=[{0: BATCH}], tolerance=2e-4)


def test_height_and_width_can_be_dynamic():
    model = nn.Sequential(nn.Conv2d(3, 4, 3, 2, 1), nn.MaxPool2d(3, 2, 1), nn.Conv2d(4, 2, 1), nn.Flatten(2))
    shapes = [{2: Dim("height", max=70), 3: Dim("width", max=70)}]
    check(model, lambda *sizes: (tg.randn(1, 3, *sizes),), (16, 20), (45, 30), shapes=shapes)


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.LSTM(6, 4, 2, batch_first=True, bidirectional=True),
        lambda: nn.GRU(6, 4, batch_first=True),
        lambda: nn.RNN(6, 4, nonlinearity="relu", bias=False, batch_first=True),
        lambda: nn.TransformerEncoderLayer(6, 2, 8, activation="gelu", batch_first=True).eval(),
    ],
)
@pytest.mark.parametrize("opset", [13, 21])
def test_layers_take_any_length(make, opset):
    check_sequences(make(), opset_version=opset)


def test_the_gradient_of_a_recurrent_layer():
    layer = nn.LSTM(6, 4, batch_first=True)
    check(with_gradient(lambda x: layer(x)[0]), sequences, (2, 3), (5, 3), shapes=[{0: BATCH}])


def test_the_gradient_of_a_networks_weights():
    model = nn.Sequential(nn.Embedding(9, 4, padding_idx=0), nn.LayerNorm(4), nn.Linear(4, 9))

    def loss(weights, ids):
        return F.cross_entropy(func.functional_call(model, weights, ids).flatten(0, 1), ids.flatten())

    def gradients(ids):
        return func.grad(loss)(dict(model.named_parameters()), ids)

    check(gradients, lambda *sizes: (tg.randint(9, sizes),), (2, 5), (5, 17), shapes=[{0: BATCH, 1: LENGTH}])


def test_a_gaussian_process_and_its_gradient():
    def likelihood(x):
        factor = tg.linalg.cholesky(x @ x.mT + 3 * tg.eye(x.shape[1]))
        return (x * tg.cholesky_solve(x, factor)).sum(2) + factor.diagonal(0, 1, 2).log()

    check_sequences(with_gradient(likelihood))


def test_numbers_keep_their_digits_in_float64():
    check(lambda x: x * 0.1 + 1 / 3, lambda: (tg.randn(3, dtype=tg.float64),), (), tolerance=1e-15)


def test_a_scan_is_unrolled():
    def function(x):
        return tg.scan(lambda total, row: (total.tanh() + row, total), x[..., 0], x.movedim(2, 0))

    check_sequences(function)
