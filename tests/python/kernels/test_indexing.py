"""The orders in which gathers and scatters walk, and the loops for masks, triangles, rolls, pads and maxima."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tapegrad as tg
from tapegrad.nn import functional as F

rng = np.random.default_rng(0)


def layouts(x):
    """The same values in each order of the dimensions, and reversed in memory."""
    for order in itertools.permutations(range(x.ndim)):
        yield tg.tensor(x.transpose(order).copy()).permute(*np.argsort(order).tolist())
    yield tg.tensor(x[..., ::-1].copy())[..., ::-1]


def places_along(index, dim):
    places = list(np.indices(index.shape))
    places[dim] = index
    return tuple(places)


@pytest.mark.parametrize("shape", [(150, 131), (70, 256), (6000, 3), (3, 6000), (19, 33, 37)])
def test_gather_and_scatter_in_every_layout(threads, shape):
    table, terms = rng.standard_normal((2, *shape))
    for dim in range(len(shape)):
        index = rng.integers(0, shape[dim], shape)
        places = places_along(index, dim)
        assigned, added = table.copy(), table.copy()
        assigned[places] = terms
        np.add.at(added, places, terms)
        tables, sources = [*layouts(table)], [*layouts(terms)]
        for k, i in enumerate(layouts(index)):
            for count, x, source in [
                (1, tables[k], sources[0]),
                (2, tables[0], sources[k]),
                (5, tables[k], sources[k]),
            ]:
                threads(count)
                assert_array_equal(x.gather(dim, i), table[places])
                assert_array_equal(x.scatter(dim, i, source), assigned)
                assert_array_equal(x.scatter_add(dim, i, source), added)


@pytest.mark.parametrize("key", ["i, j", "i, :, j", ":, i", ":, i, j", "i[:, :1], j, j", "i[0]", "m", "True"])
def test_subscripts_in_every_layout(threads, key):
    threads(3)
    table = rng.standard_normal((41, 43, 47))
    arrays = {"i": rng.integers(-41, 41, (30, 35)), "j": rng.integers(-43, 43, 35), "m": table[..., 0] > 0}
    plain = eval(f"np.s_[{key}]", arrays | {"np": np})
    ours = eval(f"np.s_[{key}]", {name: [*layouts(x)][-2] for name, x in arrays.items()} | {"np": np})
    terms = rng.standard_normal(table[plain].shape)
    filled, assigned, is_hit = table.copy(), table.copy(), np.zeros(table.shape, bool)
    filled[plain], assigned[plain], is_hit[plain] = 7, terms, True
    for x in layouts(table):
        assert_array_equal(x[ours], table[plain])
        y, z, value = x.clone(), x.clone(), tg.tensor(7.0, dtype=tg.float64, requires_grad=True)
        y[ours], z[ours] = value, tg.tensor(terms)
        assert_array_equal(y.detach(), filled)
        assert_array_equal(z, assigned)
        assert_allclose(tg.autograd.grad(y, value, x)[0], table[is_hit].sum(), rtol=1e-10)


def test_large_slices_are_picked_whole():
    table = rng.standard_normal((2, 3, 260, 270)).astype(np.float32)
    for x in itertools.islice(layouts(table), 0, None, 5):
        assert_array_equal(x[:, [2, -3, 2]], table[:, [2, -3, 2]])


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.complex128])
def test_rows_of_every_short_length(dtype):
    ids = rng.integers(0, 9, 300)
    for width in range(1, 36):
        table = rng.integers(0, 200, (9, width)).astype(dtype)
        assert_array_equal(tg.tensor(table)[ids], table[ids])


@pytest.mark.parametrize("bad", [200, -1, -(2**63), 2**63 - 1])
def test_a_gather_names_the_first_bad_index_in_any_layout(threads, bad):
    threads(4)
    index = rng.integers(0, 200, (300, 250))
    index[170, 240], index[171, 0] = bad, 201
    for i in layouts(index):
        x = tg.zeros(300, 200)
        for call in (lambda: x.gather(1, i), lambda: x.scatter_(1, i, 1.0)):  # noqa: B023
            with pytest.raises(IndexError, match=rf"index {bad} at position \(170, 240\)"):
                call()
        assert not x.any()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("bins", [1, 5, 70, 9000])
def test_many_terms_in_few_places(threads, dtype, bins):
    index, weights = rng.integers(0, bins, 100_003), rng.standard_normal(100_003).astype(dtype)
    groups = np.split(weights[np.argsort(index)], np.cumsum(np.bincount(index))[:-1])
    exact = np.array([math.fsum(group) for group in groups], dtype)
    results = []
    for count in (1, 3):
        threads(count)
        assert_array_equal(tg.tensor(index).bincount(), np.bincount(index))
        results.append(tg.tensor(index).bincount(tg.tensor(weights)))
    assert_array_equal(*results)
    assert_allclose(results[0], exact, rtol=np.finfo(dtype).eps)


def test_tallies_keep_infinities_and_leave_other_places_alone():
    index, terms = tg.arange(9000) % 3 * 2, tg.ones(9000, dtype=tg.float64)
    terms[3], terms[4] = math.inf, math.nan
    table = tg.full((6, 2), -0.0, dtype=tg.float64)
    table[:, 1].index_add_(0, index, terms)
    assert_array_equal(table[:, 1], [math.inf, 0, math.nan, 0, 3000, 0])
    assert table[1::2].signbit().all()
    assert table[:, 0].signbit().all()


@pytest.mark.parametrize("shape", [(70_001,), (3, 30_001), (30_001, 3), (41, 43, 47)])
@pytest.mark.parametrize("share", [0.0001, 0.5, 1])
def test_the_positions_of_a_large_mask(threads, shape, share):
    threads(3)
    mask = rng.random(shape) < share
    assert_array_equal(tg.tensor(mask).nonzero(), np.argwhere(mask))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64])
@pytest.mark.parametrize(("dim", "size", "step"), [(0, 3, 1), (1, 40, 7), (2, 3, 2), (2, 50, 1)])
def test_the_gradient_of_windows_that_overlap(threads, dtype, dim, size, step):
    threads(3)
    x = tg.tensor(np.zeros((20, 60, 70), dtype), requires_grad=True)
    windows = x.unfold(dim, size, step)
    seed = rng.integers(-99, 99, windows.shape).astype(dtype)
    expected = np.zeros(x.numel(), dtype)
    np.add.at(expected, tg.arange(x.numel()).view(x.shape).unfold(dim, size, step).numpy(), seed)
    assert_array_equal(tg.autograd.grad(windows, x, tg.tensor(seed))[0].flatten(), expected)


@pytest.mark.parametrize("dtype", [np.int8, np.float64])
@pytest.mark.parametrize("shape", [(300, 211), (5, 70, 130), (2000, 5, 3)])
def test_triangles_rolls_and_margins_of_large_tensors(threads, dtype, shape):
    threads(3)
    values = rng.integers(1, 99, shape).astype(dtype)
    margins = [(0, 0)] * (len(shape) - 2) + [(0, 2), (3, 1)]
    for x in layouts(values):
        for diagonal in (-1000, -2, 0, 17, 1000):
            assert_array_equal(x.triu(diagonal), np.triu(values, diagonal))
            assert_array_equal(x.tril(diagonal), np.tril(values, diagonal))
        for shifts, dims in [((2, -1), (-1, 0)), ((0, 1, 2), (0, 1, -1)), ((1, 1, 4), (1, 1, 0))]:
            assert_array_equal(x.roll(shifts, dims), np.roll(values, shifts, dims))
        assert_array_equal(F.pad(x, (3, 1, 0, 2), value=-5), np.pad(values, margins, constant_values=-5))


@pytest.mark.parametrize("dtype", [tg.float32, tg.float64])
@pytest.mark.parametrize("window", [(1, 1), (3, 2, 1, 2), (2, 3, 1), (7, 1, 3, 5), (4, 4, 2, 1, True)])
@pytest.mark.parametrize("length", [157, 2500])
def test_maxima_alone_are_those_that_come_with_places(isa, dtype, window, length):
    x = tg.tensor(
        rng.choice([-math.inf, -1, -0.0, 0.0, 2, math.nan], (2, 3, length), p=[0.19] * 5 + [0.05]),
        dtype=dtype,
    )
    alone, placed = F.max_pool1d(x, *window), F.max_pool1d(x, *window, return_indices=True)[0]
    assert_array_equal(alone, placed)
    assert_array_equal(alone.signbit(), placed.signbit())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_maximum_of_a_whole_plane_is_the_first_or_the_last_nan(isa, dtype):
    values = rng.integers(0, 300, (5, 31, 37)).astype(dtype)
    values[1], values[2, -1, -1], values[3, [0, 20, 20], [5, 6, 9]] = -math.inf, math.inf, math.nan
    places = values.reshape(5, -1).argmax(1)
    places[3] = 20 * 37 + 9
    for x in layouts(values):
        largest, found = F.adaptive_max_pool2d(x, 1, return_indices=True)
        assert_array_equal(largest.flatten(), values.max((1, 2)))
        assert_array_equal(found.flatten(), places)


@pytest.mark.parametrize(
    ("mode", "size"), [("nearest", (50, 41)), ("bicubic", (1, 1)), ("bilinear", (19, 7))]
)
def test_resizing_transposed_images(isa, mode, size):
    x = tg.tensor(rng.standard_normal((2, 3, 19, 23)))
    resized = F.interpolate(x.mT.contiguous().mT, size, mode=mode)
    assert resized.is_contiguous()
    assert_allclose(resized, F.interpolate(x, size, mode=mode), atol=1e-14)


@pytest.mark.parametrize("mode", ["reflect", "replicate", "circular"])
@pytest.mark.parametrize("amounts", [(2, 0), (1, 2, 3, 0), (2, 2, 0, 1, 1, 2), (9, 8, 7, 8)])
def test_the_gradient_of_margins(threads, mode, amounts):
    threads(3)
    x = tg.zeros(7, 3, 9, 20, 31, requires_grad=True)
    sources = F.pad(tg.arange(x.numel()).view(x.shape), amounts, mode).numpy()
    seed = rng.integers(-99, 99, sources.shape).astype(np.float32)
    expected = np.bincount(sources.flatten(), seed.flatten())
    assert_array_equal(tg.autograd.grad(F.pad(x, amounts, mode), x, tg.tensor(seed))[0].flatten(), expected)


def test_a_fill_with_many_repeats_checks_its_index_and_spares_other_slices():
    x, index = tg.zeros(30, 9, 20), tg.tensor(rng.choice([-8, 1, 4, -1], 500))
    x[:, index] = 1
    assert_array_equal(x.mean((0, 2)), [0, 1, 0, 0, 1, 0, 0, 0, 1])
    index[77] = 9
    with pytest.raises(IndexError, match="index 9 at position"):
        x[:, index] = 2
    assert x.max() == 1


def test_a_dilated_window_as_long_as_the_plane_skips_elements():
    x = tg.arange(600.0)[None]
    assert F.max_pool1d(x, 600, dilation=2, ceil_mode=True).item() == 598


def test_triangles_of_repeated_and_reversed_columns(isa):
    values = rng.standard_normal((40, 37))
    for x in (tg.tensor(values[0])[:, None].expand(37, 40), tg.tensor(values)[::-1].T):
        assert_array_equal(x.triu(2), np.triu(x.numpy(), 2))
        assert_array_equal(x.tril(-3), np.tril(x.numpy(), -3))


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
@pytest.mark.parametrize("padding", [None, 4, 9])
def test_a_few_bags_from_a_transposed_table(mode, padding):
    table = tg.tensor(rng.standard_normal((7, 50))).T.requires_grad_()
    ids, offsets = tg.tensor([4, 49, 4, 0, 7]), tg.tensor([0, 3, 3])
    results = [
        F.embedding_bag(ids, rows, offsets, mode=mode, padding_idx=padding)
        for rows in (table, table.contiguous())
    ]
    assert_array_equal(*(y.detach() for y in results))
    assert_array_equal(*(tg.autograd.grad(y, table, y.detach())[0] for y in results))


def test_the_padding_row_keeps_the_gradient_of_its_other_uses():
    table, ids = tg.ones(4, 3, requires_grad=True), tg.tensor([1, 2, 1, 2, 0])
    looked_up = [F.embedding(ids, table, padding_idx=1).sum() for _ in range(2)]
    (sum(looked_up) + (table * 10).sum()).backward()
    assert table.grad[:, 0].tolist() == [12, 10, 14, 10]
