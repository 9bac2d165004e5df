"""The kernels that work row by row: softmax, the losses over classes, the norms, and rope."""

import math

import pytest

import tapegrad as tg
import tapegrad.nn.functional as F
from devices import assert_same, same_on_both, to_gpu

INF = math.inf
# Teams of one thread, of part of a warp, of several warps and of a block, and rows of several chunks. Odd widths are read
# an element at a time.
SHAPES = [(300, 2), (37, 10), (9, 65), (21, 128), (5, 384), (2, 2056), (3, 8200)]


def leaf(*shape, dtype=tg.float32):
    return (3 * tg.randn(*shape)).to(dtype).requires_grad_()


def softmaxes(x, dim=-1):
    return x.softmax(dim), x.log_softmax(dim)


def separately(function, *inputs):
    """Compares each result and its own gradients, so that no sum of gradients hides a small one."""
    for i in range(len(function(*inputs))):
        same_on_both(lambda *xs, i=i: function(*xs)[i], *inputs)


@pytest.mark.parametrize("shape", SHAPES)
def test_softmax(shape):
    separately(softmaxes, leaf(*shape))


@pytest.mark.parametrize("dtype", [tg.float64, tg.bfloat16])
def test_softmax_in_other_dtypes(dtype):
    separately(softmaxes, leaf(7, 40, dtype=dtype))


@pytest.mark.parametrize(
    ("shape", "dim"), [((3, 5, 70), 1), ((2100, 2), 0), ((2, 40, 3, 3), 1), ((4, 6, 1), 1)]
)
def test_softmax_along_an_earlier_dimension(shape, dim):
    same_on_both(lambda x: softmaxes(x, dim), tg.randn(*shape))


def test_softmax_of_views():
    x = tg.randn(6, 3, 24)
    for view in (x[:, 1], x[:, :, 1:9], x[:, :, ::2], x.transpose(0, 2), x[:1].expand(4, 3, 24), x[:0]):
        same_on_both(lambda x: (*softmaxes(x), *softmaxes(x, 0), x.logsumexp(-1)), view)


@pytest.mark.parametrize("width", [5, 8200])
def test_softmax_of_infinities_and_nans(width):
    x = tg.randn(6, width)
    x[0] = -INF
    x[1, :-1] = -INF
    x[2, 1] = x[2, -1] = INF
    x[3, -1] = math.nan
    x[4, 0], x[4, -1] = math.nan, INF
    x[5] = tg.finfo(tg.float32).min
    for row in x:
        same_on_both(lambda x: (*softmaxes(x), x.logsumexp(-1)), row.clone())


def test_log_sum_exp_of_nothing():
    same_on_both(lambda x: x.logsumexp(-1), tg.zeros(3, 0))


@pytest.mark.parametrize("loss", [F.cross_entropy, F.nll_loss])
@pytest.mark.parametrize("shape", [*SHAPES, (1100, 3), (0, 4)])
def test_losses(loss, shape):
    target = tg.randint(shape[1], (shape[0],))
    target[1::4] = -100
    separately(lambda x, t: [loss(x, t, reduction=r) for r in ("mean", "sum", "none")], leaf(*shape), target)


@pytest.mark.parametrize("loss", [F.cross_entropy, F.nll_loss])
@pytest.mark.parametrize("dtype", [tg.float64, tg.bfloat16])
def test_losses_in_other_dtypes(loss, dtype):
    same_on_both(loss, leaf(50, 40, dtype=dtype), tg.randint(40, (50,)))


@pytest.mark.parametrize("loss", [F.cross_entropy, F.nll_loss])
def test_losses_of_views_and_ignored_rows(loss):
    x = tg.randn(6, 3, 8)
    x[2] = math.nan
    target = tg.tensor([0, 9, 1, 9, -100, 9, 3, 9, 4, 9, 5, 9])[::2]
    same_on_both(loss, x[:, 1].requires_grad_(), target)
    same_on_both(loss, tg.randn(8, 6).T.requires_grad_(), target)
    same_on_both(loss, leaf(6, 8), tg.full((6,), -100))


def test_a_confident_row_keeps_its_digits():
    same_on_both(F.cross_entropy, tg.tensor([[40.0, 0.0, 1.0]], requires_grad=True), tg.tensor([0]))


@pytest.mark.parametrize("loss", [F.cross_entropy, F.nll_loss])
@pytest.mark.parametrize("bad", [-1, 4, 2**40])
def test_a_bad_target_is_named(loss, bad):
    x = to_gpu(leaf(3, 4))
    with pytest.raises(
        IndexError, match=f"{loss.__name__}: target {bad} at position 1 is outside the 4 classes"
    ):
        loss(x, tg.tensor([0, bad, 1]).cuda()).backward()
        tg.cuda.synchronize()
    assert loss(x, tg.tensor([0, 2, 1]).cuda()).isfinite().item()


def layer_norm(x, weight=None, bias=None):
    return F.layer_norm(x, x.shape[-1:], weight, bias)


def rms_norm(x, weight=None):
    return F.rms_norm(x, x.shape[-1:], weight)


@pytest.mark.parametrize("shape", [*SHAPES[1:], (70, 512), (20, 1500), (0, 8)])
def test_norms(shape):
    x, weight, bias = (leaf(*shape) + 5).detach().requires_grad_(), leaf(shape[1]), leaf(shape[1])
    same_on_both(layer_norm, x, weight, bias)
    same_on_both(rms_norm, x, weight)


@pytest.mark.parametrize(
    ("dtype", "parameters"), [(tg.float64, tg.float64), (tg.float16, tg.float16), (tg.bfloat16, tg.float32)]
)
def test_norms_in_other_dtypes(dtype, parameters):
    same_on_both(layer_norm, leaf(9, 48, dtype=dtype), leaf(48, dtype=parameters), leaf(48, dtype=parameters))


@pytest.mark.parametrize("shape", [(1600, 260), (130, 4100)])
def test_a_norm_whose_blocks_take_several_rows_in_turn(shape):
    same_on_both(layer_norm, leaf(*shape), leaf(shape[1]), leaf(shape[1]))


def test_norms_with_some_operands_or_gradients_left_out():
    x, weight, bias = leaf(2, 5, 16), leaf(16), leaf(16)
    same_on_both(layer_norm, x)
    same_on_both(layer_norm, x, None, bias)
    same_on_both(layer_norm, x.detach(), weight, bias.detach())
    same_on_both(layer_norm, x.detach().transpose(0, 1).requires_grad_(), tg.randn(17)[1:].requires_grad_())
    same_on_both(lambda x, weight: F.layer_norm(x, (5, 16), weight), x, leaf(5, 16))


@pytest.mark.parametrize("norm", [layer_norm, rms_norm])
def test_norms_of_extreme_rows(norm):
    x = tg.randn(1, 12)
    for row in (
        x * 1e30,
        x + 1e5,
        x * 1e-30,
        x * 0 + 0.1,
        x * 0 + 3e38,
        x.index_fill(1, tg.tensor([3]), INF),
    ):
        same_on_both(norm, row.requires_grad_(), leaf(12))


@pytest.mark.parametrize("interleaved", [False, True])
@pytest.mark.parametrize("dtype", [tg.float32, tg.bfloat16])
def test_rope(dtype, interleaved):
    x = tg.randn(2, 7, 3, 12).to(dtype).transpose(1, 2).requires_grad_()
    same_on_both(lambda x: F.rope(x, 5, interleaved=interleaved), x)


def test_each_pass_is_one_launch(counts):
    x, weight, bias, target = to_gpu([leaf(70, 512), leaf(512), leaf(512), tg.randint(512, (70,))])
    seed = tg.ones((), device="cuda")
    counts.reset()
    tg.autograd.grad(F.cross_entropy(layer_norm(x, weight, bias), target), [x, weight, bias], seed)
    assert (counts.launches, counts.waits) == (4, 0)


@pytest.mark.real_gpu
@pytest.mark.parametrize("dtype", [tg.float32, tg.bfloat16])
@pytest.mark.parametrize("shape", [(100_000, 2), (20_000, 384), (1500, 4096), (300, 50_257), (5, 200_000)])
def test_large(shape, dtype):
    x = leaf(*shape, dtype=dtype)
    separately(softmaxes, x)
    same_on_both(F.cross_entropy, x, tg.randint(shape[1], (shape[0],)))
    if shape[1] > 2:
        same_on_both(layer_norm, x, leaf(shape[1]), leaf(shape[1]))


@pytest.mark.real_gpu
def test_more_than_2_to_the_31_elements():
    row = tg.randn(1, 1024).bfloat16()
    assert_same(row.cuda().expand(2**21 + 3, 1024).contiguous().softmax(-1)[-1:], row.softmax(-1))
