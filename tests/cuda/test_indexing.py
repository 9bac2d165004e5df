"""Gathers, scatters, masks and resampling.

A scatter has three ways, by the number of picks: none is sorted up to 32, shared memory sorts up to 4,096, and a
radix sort takes the rest.
"""

import math

import pytest

import tapegrad as tg
from devices import assert_same, same_on_both
from tapegrad.nn import functional as F

PICKS = [20, 700, 4_500]


def skewed(size, count):
    """Indices of which nearly half are one value, as with padding."""
    return tg.where(tg.rand(count) < 0.4, size // 2, tg.randint(size, (count,)))


def exactly(function, *inputs):
    return same_on_both(function, *inputs, tolerance=0)


@pytest.mark.parametrize("dtype", [tg.bool, tg.bfloat16, tg.float32, tg.int64, tg.complex128])
def test_gathers_of_every_word_size(dtype):
    def pick(x, i):
        return x[i], x[:, 1:][i], x[:, :6][i], x[:, i], x.T[i], x.gather(1, i.abs().view(3, -1))

    exactly(pick, (tg.randn(9, 16) * 2).round().to(dtype), tg.randint(-8, 9, (12,)))


@pytest.mark.parametrize("dtype", [tg.uint8, tg.int8, tg.int16, tg.int32])
def test_index_dtypes(dtype):
    index = tg.tensor([0, 200, 3] if dtype == tg.uint8 else [0, -100, 3], dtype=dtype)
    exactly(tg.take, tg.randn(250), index)


def test_several_indices():
    def pick(x, i, j):
        return x[i, j], x[:, i, :, j], x[i, j, i, j, i], x.permute(5, 3, 1, 4, 2, 0)[:, i, j, i], x[i, j[:0]]

    x = tg.randn(3, 4, 3, 4, 3, 2).requires_grad_()
    same_on_both(pick, x, tg.randint(-3, 3, (9, 1)), tg.randint(-3, 3, (5,)))


def test_a_gather_with_more_words_than_threads():
    exactly(lambda x, i: x[i], tg.randn(50, 3), tg.randint(50, (90_000,)))


@pytest.mark.parametrize("picks", PICKS)
@pytest.mark.parametrize("width", [1, 7, 72])
def test_the_gradient_of_an_embedding(picks, width):
    same_on_both(F.embedding, skewed(300, picks), tg.randn(300, width).requires_grad_())


@pytest.mark.parametrize("picks", PICKS)
def test_short_runs_add_in_the_order_of_the_cpu(picks):
    table, index, rows = tg.randn(picks, 4), tg.randint(picks // 4, (picks,)), tg.randn(picks, 4)
    exactly(lambda table, index, rows: table.index_add(0, index, rows), table, index, rows)


@pytest.mark.parametrize("picks", PICKS)
def test_the_last_write_wins(picks):
    def write(table, index, rows):
        return table.index_copy(0, index, rows), table.index_fill(0, index, 2.5)

    exactly(write, tg.randn(50, 3), skewed(50, picks), tg.randn(picks, 3))


@pytest.mark.parametrize("picks", PICKS)
def test_batches_and_columns_on_either_side(picks):
    def add(table, index, source):
        return (
            table.scatter_add(1, index.expand_as(source), source),
            table.transpose(0, 2).scatter_add(
                1, index.expand_as(source).transpose(0, 2), source.transpose(0, 2)
            ),
            table[..., 0].index_add(1, index[0, :, 0], source[..., 0]),
        )

    same_on_both(add, tg.randn(2, 40, 3), skewed(40, 2 * picks).view(2, picks, 1), tg.randn(2, picks, 3))


@pytest.mark.parametrize("picks", [4, 100, 1_100])
def test_picks_that_do_not_lie_evenly(picks):
    def add(table, index, rows):
        return table.index_put((index.T,), rows.transpose(0, 1), accumulate=True)

    same_on_both(add, tg.randn(30, 4), tg.randint(-30, 30, (5, picks)), tg.randn(5, picks, 4))


@pytest.mark.parametrize(("reduction", "picks"), [("prod", 20), ("prod", 700), ("amax", 20), ("amin", 4_500)])
def test_reductions(reduction, picks):
    source = 1 + tg.randn(picks) / 20
    source[3] = math.nan
    same_on_both(
        lambda x, i, s: x.scatter_reduce(0, i, s, reduction), tg.rand(9) + 1, skewed(9, picks), source
    )


@pytest.mark.parametrize("picks", [30, 900])
def test_16_bit_sums_do_not_stall(picks):
    table = tg.full((2, 4), 256.0, dtype=tg.bfloat16)
    rows = tg.ones(picks, 4, dtype=tg.bfloat16)
    exactly(lambda table, index, rows: table.index_add(0, index, rows), table, tg.zeros(picks).long(), rows)


@pytest.mark.parametrize("dtype", [tg.int64, tg.int8, tg.bool, tg.complex128])
def test_sums_of_other_dtypes(dtype):
    source = tg.randn(200, dtype=dtype) if dtype.is_complex else tg.randint(-99, 99, (200,)).to(dtype)
    same_on_both(lambda x, i, s: x.scatter_add(0, i, s), tg.zeros(20, dtype=dtype), skewed(20, 200), source)


def test_complex_products():
    table, source = tg.randn(3, dtype=tg.complex64), tg.randn(7, dtype=tg.complex64)
    same_on_both(lambda x, i, s: x.scatter_reduce(0, i, s, "prod"), table, skewed(3, 7), source)


def test_overlapping_windows():
    def windows(x):
        return x.unfold(2, 3, 1), x.unfold(1, 3, 2).unfold(2, 4, 1), x.as_strided((4, 5, 3), (2, 1, 7))

    same_on_both(windows, tg.randn(3, 9, 10).requires_grad_())


@pytest.mark.parametrize("shape", [(), (0, 3), (5,), (7, 11, 13), (3, 5_000)])
def test_masks(shape):
    def select(x, mask):
        written = x.detach().clone()
        written[mask] = x.detach()[mask] * 2
        return (
            mask.nonzero(),
            mask.t().nonzero() if mask.ndim == 2 else (),
            x[mask],
            x.masked_select(mask),
            written,
        )

    same_on_both(select, tg.randn(shape).requires_grad_(), tg.rand(shape) < 0.3)


def spoiled(count, device):
    index = tg.zeros(count, dtype=tg.int64)
    index[count // 2] = 7
    return index.to(device)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: F.embedding(spoiled(24, x.device).view(2, 3, 4), x),
        lambda x: x.gather(1, -spoiled(6, x.device).view(2, 3)),
        lambda x: x[spoiled(5, x.device) * 0, spoiled(3, x.device)[:, None]],
        lambda x: x[:0].index_select(0, spoiled(1, x.device)),
        lambda x: x.index_fill(1, spoiled(3, x.device), 1.0),
        *[lambda x, n=n: x.index_add(0, spoiled(n, x.device), x.new_ones(n, 4)) for n in PICKS],
    ],
)
def test_a_bad_index_gives_the_error_of_the_cpu(call):
    messages = []
    for device in ("cpu", "cuda"):
        with pytest.raises(IndexError) as caught:
            call(tg.ones(5, 4, device=device)).cpu()
        messages.append(str(caught.value))
    assert messages[1].endswith(messages[0])
    assert tg.arange(3, device="cuda")[[2, 0]].tolist() == [2, 0]


def test_an_embedding_takes_one_launch_each_way(counts):
    table, ids, rows = tg.zeros(100, 8).cuda(), skewed(100, 2_000).cuda(), tg.ones(2_000, 8).cuda()
    counts.reset()
    F.embedding(ids, table)
    table.index_add_(0, ids, rows)
    assert (counts.launches, counts.uploads, counts.waits) == (2, 0, 0)


def test_distinct_places_are_not_sorted(counts):
    x = tg.randn(5_000).cuda().requires_grad_()
    values = x.sort().values
    counts.reset()
    tg.autograd.grad(values, x, x.detach())
    assert counts.launches <= 2


def test_a_replay_picks_by_a_tensor_without_the_host():
    x = tg.randn(6, 3)
    table = x.cuda()
    pick = tg.replay(lambda i: table[i] * 2)
    for i in range(-2, 4):
        assert_same(pick(tg.tensor(i, device="cuda")), x[i] * 2)
    assert pick.statistics().is_graph


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic", "area"])
def test_interpolate(mode):
    x = tg.randn(2, 9, 7, 3).permute(0, 3, 1, 2).requires_grad_()
    same_on_both(lambda x: F.interpolate(x, (4, 17), mode=mode), x)


def test_the_taps_are_uploaded_once(counts):
    x = tg.randn(1, 1, 5, 6).cuda()
    F.interpolate(x, scale_factor=2.0, mode="bilinear")
    counts.reset()
    F.interpolate(x, scale_factor=2.0, mode="bilinear")
    assert (counts.launches, counts.uploads) == (2, 0)


@pytest.mark.real_gpu
def test_many_edges():
    index = skewed(20_000, 1_000_000)
    same_on_both(lambda x, index: x.index_select(0, index), tg.randn(20_000, 16).requires_grad_(), index)
    exactly(lambda mask: mask.nonzero(), tg.rand(3_000, 3_000) < 0.1)


@pytest.mark.real_gpu
@pytest.mark.parametrize("picks", [700, 4_500])
def test_a_table_beyond_32_bits(picks):
    table = tg.zeros(2**32 + 8, dtype=tg.int8, device="cuda")
    index = (tg.arange(picks) % 4 * 2**30 + 2**30).cuda()
    table.index_add_(0, index, tg.ones(picks, dtype=tg.int8, device="cuda"))
    assert table[index[:4]].tolist() == tg.full((4,), picks // 4).to(tg.int8).tolist()
    assert table[0].item() == 0


@pytest.mark.real_gpu
def test_more_picks_than_one_sort_takes():
    picks = 2**28 + 2**10
    index = tg.arange(picks, device="cuda") % 2**10
    totals = tg.zeros(2**10, device="cuda").index_add_(0, index, tg.ones(1, device="cuda").expand(picks))
    assert totals.tolist() == [2**18 + 1] * 2**10
