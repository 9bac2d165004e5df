"""Loops that stand in for a formula, or that serve only large inputs, against the plain way."""

import math

import numpy as np
import pytest
import scipy.special

import tapegrad as tg
from tapegrad import func

F = tg.nn.functional
close = tg.testing.assert_close


def real(*shape, dtype=tg.float64, low=-2.0, high=2.0):
    return tg.tensor(np.random.default_rng(shape).uniform(low, high, shape)).to(dtype)


def assert_same_as_composite(function, *inputs):
    """Under vmap a fused op runs its composite."""

    def with_gradients(*inputs):
        result, pull_back = func.vjp(function, *inputs)
        return result, *pull_back(real(*result.shape, dtype=result.dtype))

    composite = func.vmap(with_gradients)(*(x[None] for x in inputs))
    tolerance = 1e-11 if inputs[0].dtype == tg.float64 else 2e-4
    leaves = [x.detach().requires_grad_() for x in inputs]
    result = function(*leaves)
    eager = result, *tg.autograd.grad(result, leaves, real(*result.shape, dtype=result.dtype))
    for results in with_gradients(*inputs), eager:
        for found, expected in zip(results, composite, strict=True):
            close(found, expected[0], rtol=tolerance, atol=tolerance, equal_nan=True)


@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("aligns", [False, True])
def test_grid_sample(isa, mode, padding, aligns):
    def sample(x, grid):
        return F.grid_sample(x, grid, mode, padding, aligns)

    assert_same_as_composite(sample, real(2, 19, 7, 5).mT, real(2, 23, 29, 2) * 3)
    assert_same_as_composite(sample, real(1, 2, 3, 1, 4), real(1, 3, 4, 5, 3))
    assert_same_as_composite(sample, real(2, 3, 6, 9).float(), real(2, 25, 25, 2).float())
    assert_same_as_composite(sample, real(2, 5, 4, 19).float().movedim(-1, 1), real(2, 9, 15, 2).float())
    wild = tg.tensor([[[[math.nan, 0.1], [math.inf, 0.2], [0.3, -math.inf], [1e30, -1e30]]]]).double()
    image = real(1, 2, 4, 4)
    close(sample(image, wild), func.vmap(sample)(image[None], wild[None])[0], equal_nan=True)


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
@pytest.mark.parametrize("padding", ["zeros", "border"])
@pytest.mark.parametrize("width", [1, 2, 9])
def test_grid_sample_keeps_an_infinite_pixel_to_the_points_that_read_it(isa, mode, padding, width):
    x, grid = real(1, 2, 3, width).float(), real(1, 9, 37, 2).float()
    x[0, 0, 0, min(1, width - 1)] = x[0, 1, -1, -min(2, width)] = math.inf
    found, expected = (
        F.grid_sample(x.to(d), grid.to(d), mode, padding, False) for d in (tg.float32, tg.float64)
    )
    close(found, expected.float(), rtol=1e-4, atol=1e-4, equal_nan=True)


@pytest.mark.parametrize("reduction", ["sum", "mean", "prod", "max", "min"])
@pytest.mark.parametrize("initial", [None, 1.0])
@pytest.mark.parametrize("after", [(), (3, 100)])
def test_segment_reduce(reduction, initial, after):
    offsets = tg.tensor([[1, 1, 4, 20], [0, 7, 8, 22]])
    x = real(*after[::-1], 22, 2).round().permute(*reversed(range(len(after) + 2)))  # with ties and zeros
    assert_same_as_composite(
        lambda x: tg.segment_reduce(x, reduction, offsets=offsets, axis=1, initial=initial), x
    )


@pytest.mark.parametrize("rows", [3, 5000])
def test_bags_with_crowded_ids_and_crowded_bags(rows):
    ids = real(4000, low=0, high=rows).long()

    def pooled(table, weights):
        offsets = tg.tensor([0, 5, 5, 3000])
        return F.embedding_bag(ids, table, offsets, mode="sum", per_sample_weights=weights, padding_idx=1)

    assert_same_as_composite(pooled, real(rows, 21), real(4000))


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
@pytest.mark.parametrize("width", [1, 16, 150])
@pytest.mark.parametrize("dtype", [tg.float32, tg.float64])
def test_bags_of_every_length(isa, mode, width, dtype):
    ids, table = real(1500, low=0, high=40).int(), real(40, width, dtype=dtype).round(decimals=1)
    offsets = tg.tensor([0, 0, 300, 900, 901, 904, 904, 1400])
    for pooled in (
        lambda table: F.embedding_bag(
            ids, table, offsets, mode=mode, padding_idx=-3, include_last_offset=True
        ),
        lambda table: F.embedding_bag(ids.view(5, 300).T, table, mode=mode),
    ):
        assert_same_as_composite(pooled, table)


@pytest.mark.parametrize(
    "ids, offsets, error, message",
    [
        ([0, 2], [0, 1], IndexError, r"index 2 at position \(1,\) is outside a table of 2 rows"),
        ([0, 1], [1, 2], RuntimeError, "the first offset"),
        ([0, 1], [0, 2, 1], RuntimeError, "lengths of the bags"),
    ],
)
def test_bags_check_even_what_they_leave_out(ids, offsets, error, message):
    with pytest.raises(error, match=message):
        F.embedding_bag(tg.tensor(ids), real(2, 3), tg.tensor(offsets), include_last_offset=True)


@pytest.mark.parametrize("left_out", [{"padding_idx": 0}, {"include_last_offset": True}])
def test_an_id_outside_every_bag_gives_no_gradient(left_out):
    table = tg.tensor([[float("inf")], [2.0]], requires_grad=True)
    weights = tg.tensor([3.0, float("inf")], requires_grad=True)
    ids, offsets = tg.tensor([1, 0]), tg.tensor([0, 1])
    pooled = F.embedding_bag(ids, table, offsets, mode="sum", per_sample_weights=weights, **left_out)
    pooled.sum().backward()
    assert pooled.sum().item() == 6
    assert table.grad.tolist() == [[0], [3]] and weights.grad.tolist() == [2, 0]


@pytest.mark.parametrize("rank", [2, 3])
def test_fractional_windows(rank):
    pool = F.fractional_max_pool2d if rank == 2 else F.fractional_max_pool3d
    x, samples = real(2, 3, *(9, 14, 11)[:rank]).round(), real(2, 3, rank, low=0, high=1)
    assert_same_as_composite(
        lambda x: pool(x, (2, 3, 2)[:rank], (5, 7, 1)[:rank], _random_samples=samples), x
    )


@pytest.mark.parametrize("dtype", [tg.float32, tg.float64])
@pytest.mark.parametrize("shape", [(70, 150), (3, 40, 9), (200, 3), (1000,)])
@pytest.mark.parametrize("odd", [1.0, 0.0, -1e-37, math.inf, math.nan])
def test_products_along_each_dimension(isa, dtype, shape, odd):
    x = real(*shape, low=-0.7, high=0.7).exp() * real(*shape).sign()
    x.view(-1)[77] = odd
    x = x.to(dtype)
    for dim in range(x.ndim):
        expected = tg.tensor(np.cumprod(x.double().numpy(), dim)).to(dtype)
        close(x.cumprod(dim), expected, equal_nan=True, rtol=1e-6, atol=0)
        close(x.prod(dim), expected.select(dim, -1), equal_nan=True, rtol=1e-6, atol=0)
        assert_same_as_composite(lambda x, dim=dim: x.prod(dim), x)


def test_a_long_product_and_its_gradient():
    x = real(70_001, low=-0.01, high=0.01).exp() * real(70_001).sign()
    close(x.prod(), x.cumprod(0)[-1], rtol=1e-11, atol=0)
    close(func.grad(tg.prod)(x), x.prod() / x, rtol=1e-11, atol=0)


@pytest.mark.parametrize("ones", [0, 100])
def test_the_gradient_of_a_product_whose_parts_leave_the_range(ones):
    def gradient(*factors):
        return func.grad(tg.prod)(tg.tensor([*factors] + [1] * ones, dtype=tg.float64)).tolist()[
            : len(factors)
        ]

    large, small = 2.0**700, 2.0**-700
    assert gradient(large, large, 3, small, small) == [3 * small, 3 * small, 1, 3 * large, 3 * large]
    assert gradient(large, large, 0, 3, small, small) == [0, 0, 3, 0, 0, 0]
    assert gradient(large, large, 3, 0) == [0, 0, 0, math.inf]


@pytest.mark.parametrize("dtype", [tg.float64, tg.complex128])
def test_higher_derivatives_of_a_product_whose_parts_leave_the_range(dtype):
    large, small = 2.0**600, 2.0**-600
    x = tg.tensor([large, large, 3, small, small], dtype=dtype, requires_grad=True)
    (slopes,) = tg.autograd.grad(x.prod().real, x, create_graph=True)
    (curvatures,) = tg.autograd.grad(slopes[2].real, x)
    assert slopes.tolist() == [3 * small, 3 * small, 1, 3 * large, 3 * large]
    assert curvatures.tolist() == [small, small, 0, large, large]


@pytest.mark.parametrize("reduction", ["none", "mean"])
@pytest.mark.parametrize("weight", [None, real(7).abs()])
def test_a_large_loss_over_pixels(reduction, weight):
    x, target = real(3, 7, 30, 20), real(3, 30, 20, low=0, high=7).long()
    found = F.nll_loss(x, target, weight, ignore_index=2, reduction=reduction)
    rows = F.nll_loss(
        x.movedim(1, -1).flatten(0, 2), target.flatten(), weight, ignore_index=2, reduction=reduction
    )
    close(found, rows.view(target.shape) if reduction == "none" else rows)


def test_products_side_by_side_keep_their_exponents_apart(isa):
    column = tg.tensor([2.0**100] * 30 + [2.0**-100] * 30 + [3.0], dtype=tg.float64)
    table = column[:, None].repeat(1, 20)
    assert table.prod(0).tolist() == table.cumprod(0)[-1].tolist() == [3] * 20
    assert table.T.repeat(1, 2).prod(1).tolist() == [9] * 20


@pytest.mark.parametrize("width", [1, 3, 255, 512, 513, 1024, 1500])
@pytest.mark.parametrize("dtype", [tg.float32, tg.float64, tg.int32, tg.complex64])
def test_operands_that_repeat(width, dtype):
    x, row, column = ((real(*shape) * 9).round().to(dtype) for shape in [(131, width), (width,), (131, 1)])
    for other in (row, row.flip(0), column, real(2, 1, width).round()):
        np.testing.assert_array_equal((x * other).numpy(), x.numpy() * other.numpy())


@pytest.mark.parametrize("mode, twin", [("reflect", "reflect"), ("replicate", "edge"), ("circular", "wrap")])
@pytest.mark.parametrize("amounts", [(2, 0), (0, 0, 1, 3), (1, 4, 0, 0, 2, 1), (3, 2, 39, 1, 0, 2)])
def test_padding_in_one_pass(mode, twin, amounts):
    x = real(7, 3, 40, 50)
    pairs = [(0, 0)] * (4 - len(amounts) // 2) + list(zip(amounts[-2::-2], amounts[::-2], strict=True))
    np.testing.assert_array_equal(F.pad(x, amounts, mode), np.pad(x.numpy(), pairs, twin))


@pytest.mark.parametrize("dtype", [tg.int8, tg.uint8, tg.int16, tg.int32])
def test_short_integers_wrap_as_int64_does(isa, dtype):
    x = real(200) * 1e5
    x[[3, 50, 90, 130]] = tg.tensor([math.nan, 2.0**40 + 2**20, -math.inf, -(2.0**31)]).double()
    for values in (x, x.float()):
        assert values.to(dtype).equal(values.long().to(dtype))


def test_pieces_that_interleave():
    pieces = [real(5, 70, 300)[..., :1], real(5, 300, 70).mT, real(5, 70, 0), real(5, 70, 2).float()]
    for turn in (lambda x: x, lambda x: x[0].repeat(3, 1)):
        turned = [turn(piece) for piece in pieces]
        np.testing.assert_array_equal(tg.cat(turned, -1), np.concatenate([x.numpy() for x in turned], -1))


@pytest.mark.parametrize("largest", [False, True])
def test_a_few_of_many_ranks(largest):
    x = real(6, 500).round(decimals=1)
    x[0, [0, 300]] = x[1, :497] = math.nan
    assert x.topk(7, largest=largest).indices.equal(x.sort(stable=True, descending=largest).indices[:, :7])


@pytest.mark.parametrize("side", ["left", "right"])
def test_searches_for_ascending_values(side):
    edges, values = (
        real(300).round(decimals=1).sort().values,
        (real(1000) * 2).round(decimals=2).sort().values,
    )
    values[-100:] = math.nan
    expected = np.searchsorted(edges.numpy(), values.numpy(), side)
    np.testing.assert_array_equal(tg.searchsorted(edges, values, side=side), expected)


def test_slices_scattered_into_a_turned_table():
    table, index, rows = real(5, 7, 6).mT, tg.tensor([4, 0, 4]), real(3, 6, 7)
    close(table.clone().index_add_(0, index, rows), table.contiguous().index_add(0, index, rows))


@pytest.mark.parametrize("place", [0, -1])
def test_large_tensors_that_differ_at_either_end(place):
    x = real(300, 200)
    y = x.clone()
    assert x.equal(y)
    y[place, place] = 7
    assert not x.equal(y)


def test_log_gamma_of_negative_numbers():
    x = tg.cat([real(5000, low=-30, high=0), 1e-12 - tg.arange(1, 30.0, dtype=tg.float64)])
    close(x.lgamma(), tg.tensor(scipy.special.gammaln(x.numpy())), rtol=2e-15, atol=1e-14)


def test_the_power_minus_two_at_the_ends_of_the_range():
    x = tg.tensor([10.0, 2.0**70, 2.0**-63, 0.0, -math.inf])
    assert (x**-2).equal(tg.tensor([0.01, 2.0**-140, 2.0**126, math.inf, 0.0]))


@pytest.mark.parametrize("largest", [False, True])
@pytest.mark.parametrize("k", [3, 40, 1000])
def test_ties_among_the_top_few_come_in_their_order(k, largest):
    x = tg.randint(50, (20_000,)).float()
    assert (
        x.topk(k, largest=largest).indices.tolist() == x.argsort(descending=largest, stable=True)[:k].tolist()
    )


@pytest.mark.parametrize("scale", [0.01, 1, 100, 2000])
@pytest.mark.parametrize("dtype", [tg.float32, tg.float64])
def test_ctc_of_paths_whose_probabilities_are_far_apart(scale, dtype):
    log_probs = (real(70, 5, 4, dtype=dtype) * scale).log_softmax(2)
    log_probs[::7, 1, 2] = -math.inf
    targets = real(5, 30, low=1, high=4).long()

    def losses(x):
        return F.ctc_loss(x, targets, [70, 69, 20, 0, 70], [30, 9, 19, 0, 0], reduction="none")

    assert_same_as_composite(lambda x: losses(x) / scale, log_probs)


@pytest.mark.parametrize("dtype", [tg.float32, tg.float64])
def test_ctc_keeps_the_digits_of_a_tiny_loss(dtype):
    log_probs = tg.tensor([[-1e-20, -90], [-90, -2e-20], [-3e-20, -90]], dtype=dtype)
    close(F.ctc_loss(log_probs, tg.tensor([1]), 3, 1), tg.tensor(6e-20, dtype=dtype), rtol=1e-6, atol=0)


def test_ctc_with_a_huge_or_undefined_log_probability():
    log_probs = tg.full((2, 2, 2), -1.0, dtype=tg.float64)
    log_probs[0, 0], log_probs[0, 1, 1] = -1e300, math.nan
    losses = F.ctc_loss(log_probs, tg.tensor([[1], [1]]), [2, 2], [1, 1], reduction="none")
    assert losses[0] == 1e300 and losses[1].isnan()


@pytest.mark.parametrize("classes", [1, 7, 60])
def test_multilabel_margins_with_ties_and_repeated_labels(classes):
    x, targets = real(50, classes).round(), real(50, classes, low=-1, high=classes).floor().long()
    assert_same_as_composite(lambda x: F.multilabel_margin_loss(x, targets, reduction="none"), x)
    x[:3, 0] = tg.tensor([math.nan, -math.inf, math.inf])
    close(
        F.multilabel_margin_loss(x, targets, reduction="none"),
        func.vmap(lambda x: F.multilabel_margin_loss(x, targets, reduction="none"))(x[None])[0],
        equal_nan=True,
    )


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
@pytest.mark.parametrize("weights", [[1, 0, 2.5], [0, 0, 0], [1, 0, -1]])
def test_class_weights_of_zero(reduction, weights):
    x, targets = real(4, 3), tg.tensor([0, 1, -100, 2])
    x[1, 1] = -math.inf
    weight = tg.tensor(weights, dtype=x.dtype)
    assert_same_as_composite(lambda x: F.nll_loss(x, targets, weight, reduction=reduction), x)
    expected = F.nll_loss(x.log_softmax(1), targets, weight, reduction=reduction)
    close(F.cross_entropy(x, targets, weight, reduction=reduction), expected, equal_nan=True)


@pytest.mark.parametrize("length", [5, 64, 1001])
@pytest.mark.parametrize("scale", [1, 50, 2**40])
def test_ranks_and_runs_of_integers(length, scale):
    x = (real(3, length) * scale).long()
    order = np.argsort(x.numpy(), 1, kind="stable")
    assert x.argsort(1).tolist() == order.tolist()
    for k in 1, 2, length // 2, length:
        assert x.kthvalue(k).indices.tolist() == order[:, k - 1].tolist()
    for rows, dim in (x.flatten(), None), (x.T, 0), (x.T[:, :, None].expand(-1, -1, 2).flatten(1), 0):
        expected = np.unique(rows.numpy(), return_inverse=True, return_counts=True, axis=dim)
        for found, wanted in zip(rows.unique(True, True, True, dim), expected, strict=True):
            assert found.flatten().tolist() == wanted.flatten().tolist()


def test_nanmedian_of_lanes_with_any_number_of_nans():
    x = real(41, 40).round(decimals=1).where(real(41, 40, low=0, high=40) >= tg.arange(41)[:, None], math.nan)
    by_sorting = func.vmap(lambda x: x.nanmedian(1))(x[None])
    for found, expected in zip(x.nanmedian(1), by_sorting, strict=True):
        close(found, expected[0], equal_nan=True)


@pytest.mark.parametrize("dtype", [tg.float32, tg.float64])
def test_histograms_of_values_on_their_edges(dtype):
    x = real(30_000, dtype=dtype).round(decimals=1)
    x[:3] = tg.tensor([math.nan, math.inf, -math.inf])
    for edges in tg.linspace(-1.5, 1.5, 31, dtype=dtype), tg.tensor([-1.9, -1, -1, 0.1, 0.2, 2], dtype=dtype):
        assert x.histogram(edges).hist.tolist() == np.histogram(x[3:].numpy(), edges.numpy())[0].tolist()


@pytest.mark.parametrize("width", [1, 3, 7, 15])
@pytest.mark.parametrize("dtype", [tg.float32, tg.float64])
def test_norms_of_narrow_rows(isa, width, dtype):
    x, weight, bias = real(150, width, dtype=dtype), real(width, dtype=dtype), real(1, width, dtype=dtype)[0]

    def centred(x, weight, bias):
        return (x - x.mean(1, True)) / (x.var(1, False, True) + 0.1).sqrt() * weight + bias

    def plain(x, weight):
        return x / x.square().mean(1, True).sqrt() * weight

    for fused, formula, inputs in [
        (lambda x, weight, bias: F.layer_norm(x, [width], weight, bias, 0.1), centred, (x, weight, bias)),
        (lambda x, weight: F.rms_norm(x, [width], weight, 0), plain, (x, weight)),
    ]:
        found, expected = ((y, *back(x)) for y, back in (func.vjp(f, *inputs) for f in (fused, formula)))
        close(found, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("count", [2, 3, 4, 5])
@pytest.mark.parametrize("dtype", [tg.float32, tg.int64])
def test_stacks_along_the_last_dimension(count, dtype):
    pieces = [(real(33, 17) * 9 + k).to(dtype).T for k in range(count)]
    expected = np.stack([piece.numpy() for piece in pieces], -1).tolist()
    assert tg.stack(pieces, -1).tolist() == tg.cat([x[..., None] for x in pieces], -1).tolist() == expected


def test_a_scatter_shares_out_its_columns():
    index, source = real(700, 200, low=0, high=3).long(), real(700, 200)
    expected = np.zeros((3, 200))
    np.add.at(expected, (index.numpy(), np.arange(200)), source.numpy())
    close(tg.zeros(3, 200, dtype=source.dtype).scatter_add(0, index, source), tg.tensor(expected))


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
@pytest.mark.parametrize("weights", [None, [1, 0, 2.5], [0, 0, 0]])
@pytest.mark.parametrize("dtype", [tg.float32, tg.float64])
def test_cross_entropy_of_images(isa, reduction, weights, dtype):
    x, targets = real(2, 3, 19, 17, dtype=dtype) * 5, real(2, 19, 17, low=0, high=4).long()
    targets[0, 0, :2] = 3
    x[0, 0, 0, :2] = tg.tensor([math.nan, math.inf])
    weight = weights and tg.tensor(weights, dtype=dtype)
    for logits in x, x.contiguous(memory_format=tg.channels_last), x.mT.contiguous().mT:
        assert_same_as_composite(
            lambda x: F.cross_entropy(x, targets, weight, ignore_index=3, reduction=reduction), logits
        )
    with pytest.raises(IndexError, match="target 3 at position 0 is outside the 3 classes"):
        F.cross_entropy(x, targets, weight, reduction=reduction)


def test_cross_entropy_of_images_keeps_the_digits_of_a_confident_pixel():
    x = tg.tensor([40.0, 0.0])[None, :, None].repeat(1, 1, 20).requires_grad_()
    loss = F.cross_entropy(x, tg.zeros(1, 20, dtype=tg.int64), reduction="sum")
    loss.backward()
    close(
        tg.stack([loss / 20, -x.grad[0, 0, 7], x.grad[0, 1, 7]]),
        tg.full((3,), math.exp(-40)),
        rtol=1e-6,
        atol=0,
    )


@pytest.mark.parametrize(
    "pool",
    [
        lambda x: F.avg_pool3d(x, 2),
        lambda x: F.avg_pool3d(x, (1, 3, 5), (3, 2, 1), (0, 1, 2), True, False),
        lambda x: F.avg_pool3d(x, 3, 2, 1, divisor_override=-2),
        lambda x: F.adaptive_avg_pool3d(x, (4, 100, 3)),
    ],
)
@pytest.mark.parametrize("dtype", [tg.float32, tg.float64])
def test_averages_of_one_plane_are_those_of_many(pool, dtype):
    x = real(1, 1, 23, 41, 50, dtype=dtype)
    seed = real(*pool(x).shape, dtype=dtype)
    one, back_of_one = func.vjp(pool, x)
    many, back_of_many = func.vjp(pool, x.repeat(1, 8, 1, 1, 1))
    close(one, many[:, :1])
    close(back_of_one(seed)[0], back_of_many(seed.expand_as(many))[0][:, :1])


@pytest.mark.parametrize("rank", [40, 30])
def test_the_shortest_solution_of_a_wide_system(rank):
    a, b = real(2, 40, rank) @ real(2, rank, 70), real(2, 40, 3)
    found = tg.linalg.lstsq(a, b)
    assert found.rank.tolist() == [rank, rank]
    close(found.solution, tg.linalg.pinv(a) @ b)


def test_picks_from_short_rows_and_from_a_transposed_table():
    x, index = real(2500, 4), real(2500, 3, low=-4, high=4).floor().long()
    assert x[:, [2, 0, -1]].tolist() == x.numpy()[:, [2, 0, -1]].tolist()
    assert x.take_along_dim(index, 1).tolist() == np.take_along_axis(x.numpy(), index.numpy(), 1).tolist()
    assert x[:5].T[index].tolist() == x.numpy()[:5].T[index.numpy()].tolist()
