"""Layers and tools whose right answer follows from their definition. tests/peers/ has PyTorch's answers."""

import copy

import numpy as np
import pytest

import tapegrad as tg
from tapegrad import nn
from tapegrad.nn import functional as F
from tapegrad.nn.attention import bias
from tapegrad.nn.utils import prune

assert_close = tg.testing.assert_close


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int32, np.int64])
def test_a_convolution_of_integers_is_exact_and_wraps(dtype):
    rng, limits = np.random.default_rng(0), np.iinfo(dtype)
    x, w = (rng.integers(limits.min, limits.max, size, dtype) for size in (40, 9))
    images = [tg.tensor(a)[None, None] for a in (x, w)]
    assert F.conv1d(*images).flatten().tolist() == np.correlate(x, w).tolist()
    assert F.conv_transpose1d(*images).flatten().tolist() == np.convolve(x, w).tolist()


def test_pooling_int64_keeps_every_digit():
    x = 2**60 + tg.tensor([[1, 2, 7, 4]])
    assert (F.max_pool1d(x, 2) - 2**60).tolist() == [[2, 7]]
    assert (F.avg_pool1d(-x, 2) + 2**60).tolist() == [[-1, -5]]
    assert F.avg_pool1d(tg.tensor([[7, 9]]), 2, 2, 1, count_include_pad=False).tolist() == [[7, 9]]


@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
@pytest.mark.parametrize("shape", [(2, 70, 90, 3), (1, 3, 5, 4), (3, 17, 200, 1)], ids=str)
@pytest.mark.parametrize("size", [(9, 11), (80, 130), (17, 5), (4, 90)], ids=str)
def test_resizing_in_any_layout_and_dtype(mode, shape, size):
    pixels = tg.randint(0, 256, shape, dtype=tg.uint8).permute(0, 3, 1, 2)
    options = {"size": size, "mode": mode, "antialias": mode != "nearest"}
    exact = F.interpolate(pixels.contiguous().double(), **options)
    for x in (pixels, pixels.contiguous(), pixels.float(), pixels.contiguous().float()):
        result = F.interpolate(x, **options)
        assert result.is_contiguous() or mode == "nearest"
        assert (result - exact).abs().max() < (1.02 if x.dtype == tg.uint8 else 1e-3)


def test_bytes_do_not_vanish_in_a_long_sum():
    x = tg.full((1, 1, 1, 10**6), 200, dtype=tg.uint8)
    assert F.interpolate(x, 1, mode="bilinear", antialias=True).item() == 200


def test_an_unreduced_margin_loss_has_the_shape_of_its_target():
    for shape in [(), (1,)]:
        assert F.multi_margin_loss(tg.ones(3), tg.zeros(shape).long(), reduction="none").shape == shape


def test_an_adaptive_softmax_is_a_distribution():
    layer, x, target = nn.AdaptiveLogSoftmaxWithLoss(16, 9, [2, 5], 2.0), tg.randn(9, 16) * 4, tg.arange(9)
    log_p = layer.log_prob(x)
    assert_close(log_p.exp().sum(1), tg.ones(9))
    assert_close(tuple(layer(x, target)), (log_p.diagonal(), -log_p.diagonal().mean()))
    assert_close(layer(x[7], target[7]).output, log_p[7, 7])
    assert tg.equal(layer.predict(x), log_p.argmax(1))
    with pytest.raises(RuntimeError, match="must lie in"):
        layer(x, target + 1)


def test_a_chunked_loss_never_holds_all_the_logits():
    layer = nn.LinearCrossEntropyLoss(8, 1024, options=nn.LinearCrossEntropyOptions(batch_chunk_size=32))
    x, target = tg.randn(1024, 8), tg.arange(1024)
    tg._C._reset_peak_memory()
    before = tg._C._memory_in_use()
    layer(x, target).backward()
    assert tg._C._peak_memory() - before < 1024 * 1024


def test_lazy_instance_norm_and_tensors_without_a_size():
    layer = nn.LazyInstanceNorm2d()
    layer(tg.randn(3, 4, 4))
    assert repr(layer) == repr(nn.InstanceNorm2d(3, affine=True, track_running_stats=True))
    for tensor, role in [(nn.UninitializedParameter(), nn.Parameter), (nn.UninitializedBuffer(), nn.Buffer)]:
        tensor.materialize((2, 3), dtype=tg.float64)
        assert (type(tensor), tensor.numel(), tensor.dtype) == (role, 6, tg.float64)


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: nn.Linear(4, 6, bias=False), (3, 4)),
        (lambda: nn.Conv1d(4, 6, 2, groups=2), (3, 4, 5)),
        (lambda: nn.ConvTranspose1d(4, 6, 2, groups=2), (3, 4, 5)),
    ],
)
def test_a_fused_batch_norm_changes_no_result(make, shape):
    layer, norm, x = make(), nn.BatchNorm1d(6), tg.randn(shape)
    for parameter in norm.parameters():
        nn.init.normal_(parameter)
    model = nn.Sequential(layer, norm)
    model(x)
    fuse = nn.utils.fuse_linear_bn_eval if len(shape) == 2 else nn.utils.fuse_conv_bn_eval
    with pytest.raises(AssertionError, match="eval mode"):
        fuse(layer, norm)
    assert_close(model.eval()(x), fuse(layer, norm)(x))


def test_pruned_entries_stay_zero_until_the_pruning_is_removed():
    layer = nn.Linear(4, 5)
    weight, optimizer = layer.weight, tg.optim.SGD(layer.parameters(), 0.1)
    prune.random_structured(layer, "weight", 1, 0)
    prune.random_unstructured(layer, "weight", 0.25)
    with pytest.raises(ValueError, match="cannot prune 13 of 12"):
        prune.l1_unstructured(layer, "weight", 13)
    layer(tg.ones(4)).sum().backward()
    optimizer.step()
    assert prune.is_pruned(layer) and [*layer.state_dict()] == ["bias", "weight_orig", "weight_mask"]
    prune.remove(layer, "weight")
    assert layer.weight is weight and weight.count_nonzero() == 12 and not prune.is_pruned(layer)


def test_the_gradients_of_a_convolution():
    x, w = (tg.randn(shape, dtype=tg.cdouble, requires_grad=True) for shape in [(2, 4, 8, 7), (6, 2, 3, 2)])
    settings = (3, 2), 1, (1, 2), 2
    y = F.conv2d(x, w, None, *settings)
    ours = nn.grad.conv2d_input(x.shape, w, y, *settings), nn.grad.conv2d_weight(x, w.shape, y, *settings)
    assert_close(ours, tg.autograd.grad(y, (x, w), y))


def test_a_lower_right_mask_continues_a_sequence():
    x, attend = tg.randn(2, 5, 4), F.scaled_dot_product_attention
    whole = attend(x, x, x, is_causal=True)
    assert_close(attend(x[:, 3:], x, x, bias.causal_lower_right(2, 5)), whole[:, 3:])
    assert_close(attend(x[:, :3], x, x, attn_mask=bias.causal_upper_left(3, 5)), whole[:, :3])
    with pytest.raises(ValueError, match="does not fit"):
        attend(x, x, x, bias.causal_upper_left(3, 5))


def test_linearize_runs_its_function_once():
    calls = []

    def function(x, more):
        calls.append(x)
        return {"y": x.sin() * more["z"], "place": x.argmax(), "constant": tg.ones(2)}

    primals, tangents = ((tg.randn(3), {"z": tg.randn(3, dtype=tg.cfloat)}) for _ in range(2))
    output, derivative = tg.func.linearize(function, *primals)
    slopes = [derivative(*tangents) for _ in range(2)]
    assert len(calls) == 1
    assert_close((output, slopes[1]), tg.func.jvp(function, primals, tangents))


def test_rearrange():
    x, rearrange = tg.arange(24).view(2, 6, 1, 2), tg.func.rearrange
    assert tg.equal(rearrange(x, "b (h d) ... -> (b h) d ...", h=3), x.view(6, 2, 1, 2))
    assert tg.equal(rearrange([*x], "b c 1 ... -> c () (... b)"), x.permute(1, 2, 3, 0).flatten(2))
    for pattern in (
        "a b c -> a b c",
        "a b c d -> a b c",
        "a (b e) c d -> a b c d e",
        "a b c (d -> a",
        "a b ... -> b a",
    ):
        with pytest.raises(ValueError, match="rearrange"):
            rearrange(x, pattern)


def test_adafactor_replays_and_resumes():
    models = [nn.Linear(3, 2)]
    models.append(copy.deepcopy(models[0]))
    optimizers = [tg.optim.Adafactor(model.parameters(), 0.6) for model in models]

    def step(model, optimizer):
        optimizer.zero_grad()
        model(tg.eye(3)).square().sum().backward()
        optimizer.step()

    replayed = tg.replay(lambda: step(models[1], optimizers[1]))
    for _ in range(5):
        step(models[0], optimizers[0])
        replayed()
        optimizers[0].load_state_dict(optimizers[0].state_dict())
    assert_close(*(model.state_dict() for model in models))


def test_cross_map_norm_divides_by_the_neighbours_squares():
    x = tg.arange(1.0, 6).view(1, 5, 1, 1)
    assert_close((x / nn.CrossMapLRN2d(3, 3, 1, 0)(x)).flatten(), tg.tensor([5.0, 14, 29, 50, 41]))
    with pytest.raises(ValueError, match="needs 4 dimensions"):
        nn.CrossMapLRN2d(3)(x[0])


def test_scaled_products_multiply_the_scaled_operands():
    rows, whole, offs = F.ScalingType.RowWise, F.ScalingType.TensorWise, tg.tensor([1, 4])
    a, b = tg.randn(4, 4).to(tg.float8_e4m3fn), tg.randn(2, 4, 3).to(tg.float8_e5m2)
    x, y, left, right, bias = a.float(), b.float(), tg.rand(2, 4), tg.rand(2, 3), tg.randn(3)
    found = F.scaled_mm(a, b[0], [left[0, :, None]], [rows], tg.tensor([2.0]), whole, bias=bias)
    assert_close(found, (x * left[0, :, None] @ y[0] * 2 + bias).bfloat16())

    def grouped(a, b, left, right, offs):
        return F.scaled_grouped_mm(a, b, left, rows, right, rows, bias=bias, offs=offs, output_dtype=tg.float)

    each = (x * left[..., None]) @ (y * right[:, None]) + bias
    assert_close(grouped(a.expand(2, 4, 4), b, left, right, None), each)
    each = (x * left[0, :, None]) @ (y * right[:, None]) + bias
    assert_close(grouped(a, b, left[0], right, offs), tg.cat([each[0, :1], each[1, 1:]]))
    each = tg.stack([x[:, :1] @ y[0, :1], x[:, 1:] @ y[0, 1:]]) * left[..., None] * right[:, None] + bias
    assert_close(grouped(a, b[0], left.flatten(), right.flatten(), offs), each)
    with pytest.raises(RuntimeError, match=r"RowWise scale needs shape \(4, 1\)"):
        F.scaled_mm(a, a, left[0], rows, left[:1], rows)
    with pytest.raises(NotImplementedError, match="BlockWise1x32"):
        F.scaled_mm(a, a, left, F.ScalingType.BlockWise1x32, left[:1], rows)
