"""Replay joins products with what follows them, and keeps packed weights. Both must give eager's bits."""

import ctypes

import pytest

import tapegrad as tg

nn, F = tg.nn, tg.nn.functional


def normed(*args, **kwargs):
    norm = nn.BatchNorm2d(args[1]).eval()
    norm.running_mean.normal_()
    norm.running_var.uniform_(0.5, 2)
    return nn.Sequential(nn.Conv2d(*args, **kwargs), norm)


def added_in_place(layer, x):
    y = layer(x)
    y += layer(x * 2)
    return y.relu_()


def changed_meanwhile(layer, x):
    source = x.clone()
    y = layer(source)
    source.zero_()
    return y.relu() + source.sum()


def read_twice(layer, x):
    y = layer(x)
    return y.relu() + y


CHAINS = [
    lambda layer, x: F.relu6(layer(x), inplace=True),
    lambda layer, x: F.hardtanh(layer(-x) + layer(x), -0.3, 0.7),
    lambda layer, x: layer(x).relu() + layer[0](x),
    lambda layer, x: F.silu(layer(x)).view(2, -1),
    lambda layer, x: F.gelu(layer(x) + layer(-x)),
    lambda layer, x: (layer(x) + layer[0].bias[:, None, None]).relu(),
    lambda layer, x: layer[0](x) + layer[0].bias[:, None, None] + layer(x),
    added_in_place,
    changed_meanwhile,
    read_twice,
]


@pytest.mark.parametrize("chain", CHAINS)
@pytest.mark.parametrize(
    ("outputs", "size", "stride", "groups"),
    [(70, 1, 1, 1), (32, 3, 1, 1), (21, 3, 1, 1), (24, 3, 2, 1), (40, 3, 1, 40), (32, 3, 2, 2)],
)
@tg.no_grad()
def test_epilogues_give_the_eager_bits(isa, chain, outputs, size, stride, groups):
    layer = normed(40, outputs, size, stride, size // 2, groups=groups)
    step = tg.replay(lambda x: chain(layer, x))
    for turn in range(4):
        x = tg.randn(2, 40, 13, 12)
        x[0, 0, 0, 0] = float("nan") if turn == 3 else 0
        tg.testing.assert_close(step(x), chain(layer, x), rtol=0, atol=0, equal_nan=True)
    assert step.statistics().replays > 0


@tg.no_grad()
def test_a_chain_is_one_stage():
    layer, x = nn.Conv2d(16, 16, 1), tg.randn(2, 16, 5, 5).contiguous(memory_format=tg.channels_last)
    step = tg.replay(lambda x: (layer(x) + x).relu())
    step(x)
    assert (step.statistics().stages, step.statistics().arena_bytes) == (1, 0)


def same_bits(x, y):
    return tg.equal(x.isnan(), y.isnan()) and tg.equal(*(z.nan_to_num().view(tg.int32) for z in (x, y)))


def linear_chains(w, bias, norm):
    """Functions of an input and a residual, each with the stages that it takes."""

    def layer(x):
        return F.linear(x, w, bias)

    def into_the_residual(x, residual):
        total = residual * 2
        total += layer(x)
        return total

    return [
        (1, lambda x, r: (layer(x) + r).relu()),
        (1, lambda x, r: F.hardtanh(r + (x @ w.T + bias), -0.3, 0.7)),
        (1, lambda x, r: (layer(x)[None] + r[None]).tanh_()),
        *((1, lambda x, r, f=f: f(layer(x))) for f in (F.gelu, F.silu, tg.sigmoid, nn.GELU("tanh"))),
        (2, lambda x, r: layer(x).relu() + r),
        (2, lambda x, r: layer(x) + r + r),
        (None, lambda x, r: F.relu6(norm(layer(x).flatten(0, -2)) + r.flatten(0, -2))),
        (None, lambda x, r: layer(x) + r[..., :1]),
        (None, lambda x, r: layer(x).mT.relu()),
        (None, lambda x, r: layer(x)[:1].relu()),
        (None, lambda x, r: layer(x).view(r.mT.shape) + r.mT),
        (None, into_the_residual),
        *((None, lambda x, r, f=f: f(layer, x)) for f in (added_in_place, changed_meanwhile, read_twice)),
    ]


@pytest.mark.parametrize(
    ("level", "rows", "inputs", "outputs"),
    [
        ("highest", (5,), 7, 3),
        ("highest", (3,), 300, 301),
        ("highest", (2, 201), 33, 270),
        ("highest", (300,), 16, 1),
        ("highest", (3,), 0, 5),
        ("highest", (2,), 40000, 3),
        ("high", (130,), 70, 90),
        ("high", (2, 110), 130, 530),
        ("high", (70,), 530, 131),
    ],
)
@pytest.mark.parametrize("count", [1, 3])
@tg.no_grad()
def test_linear_layers_take_epilogues_with_the_eager_bits(
    isa, request, threads, count, level, rows, inputs, outputs
):
    threads(count)
    tg.set_float32_matmul_precision(level)
    request.addfinalizer(lambda: tg.set_float32_matmul_precision("highest"))
    norm = nn.BatchNorm1d(outputs).eval()
    norm.running_mean.normal_()
    for stages, chain in linear_chains(tg.randn(outputs, inputs) / 10, tg.randn(outputs), norm):
        step = tg.replay(chain)
        for _ in range(3):
            x, residual = tg.randn(*rows, inputs), tg.randn(*rows, outputs)
            residual.view(-1)[:2] = tg.tensor([float("nan"), float("-inf")])
            assert same_bits(step(x, residual), chain(x, residual))
        assert step.statistics().replays > 0 and stages in (None, step.statistics().stages)


@pytest.mark.parametrize(("batch", "m", "k", "n"), [((9,), 3, 4, 5), ((2, 3), 40, 9, 70), ((), 40, 1024, 30)])
@tg.no_grad()
def test_other_products_take_epilogues(batch, m, k, n):
    def chain(a, b, c):
        return F.gelu(a.mT @ b + c)

    step = tg.replay(chain)
    for _ in range(3):
        operands = tg.randn(*batch, k, m), tg.randn(*batch, k, n), tg.randn(*batch, m, n)
        assert tg.equal(step(*operands), chain(*operands))
    assert step.statistics().stages == 1


@tg.no_grad()
def test_a_large_batch_goes_through_a_chain_in_slices(threads):
    threads(1)
    grow, mix, shrink = normed(8, 64, 1), normed(64, 64, 3, 1, 1, groups=64), normed(64, 8, 1)

    def block(x):
        return x + shrink(F.relu6(mix(F.relu6(grow(x)))))

    step = tg.replay(block)
    for _ in range(3):
        x = tg.randn(9, 8, 40, 40).contiguous(memory_format=tg.channels_last)
        assert tg.equal(step(x), block(x))
    assert step.statistics().arena_bytes < 9 * 64 * 40 * 40 * 4


def test_a_model_that_needs_gradients_keeps_its_layouts_and_so_its_bits():
    model = nn.Sequential(normed(16, 20, 3).train(), nn.ReLU(True), nn.GroupNorm(4, 20), nn.Conv2d(20, 16, 1))
    stem, step, x = nn.Conv2d(3, 16, 1), tg.replay(model), tg.randn(3, 3, 14, 13)
    parameters = [*stem.parameters(), *model.parameters()]
    for _ in range(4):
        runs = [tg.autograd.grad(f(stem(x)).square().mean(), parameters) for f in (step, model)]
        assert all(map(tg.equal, *runs))
    assert step.statistics().replays > 0


def through_an_array(weight):
    weight.detach().numpy()[0] += 1


def through_its_address(weight):
    ctypes.memset(weight.data_ptr(), 0, 16)


def through_new_data(weight):
    weight.data = weight * 2


@pytest.mark.parametrize(
    "change",
    [
        lambda w: w.mul_(2),
        lambda w: w.data[0].add_(1),
        through_an_array,
        through_its_address,
        through_new_data,
    ],
)
@pytest.mark.parametrize("is_shared", [False, True])
@tg.no_grad()
def test_packed_weights_follow_their_changes(change, is_shared):
    model = nn.Sequential(
        nn.Conv2d(16, 16, 3),
        nn.Conv2d(16, 16, 3, groups=16),
        nn.Conv2d(16, 16, 3, 1, 1, groups=2),
        nn.Conv2d(16, 8, 1),
        nn.Linear(30, 70),
    )
    if is_shared:
        model.share_memory()
    step, x = tg.replay(model), tg.randn(2, 16, 14, 34)
    for layer in model:
        for _ in range(3):
            assert tg.equal(step(x), model(x))
        change(layer.weight)
    assert tg.equal(step(x), model(x))
    assert step.statistics().replays > 3


@pytest.mark.parametrize(
    "change", [lambda w: w.mul_(2), through_an_array, through_its_address, through_new_data]
)
@pytest.mark.parametrize("name", ["weight", "bias", "running_mean", "running_var"])
@tg.no_grad()
def test_every_recording_follows_a_batch_norms_changes(name, change):
    model = nn.Sequential(normed(8, 24, 1), nn.ReLU(), normed(24, 24, 1))
    model[0][1].bias.normal_()
    step, inputs = tg.replay(model), [tg.randn(batch, 8, 5, 5) for batch in (1, 2)]
    for _ in range(3):
        assert all(tg.equal(step(x), model(x)) for x in inputs for _ in range(4))
        change(getattr(model[0][1], name))
    assert step.statistics().replays > 12


@tg.no_grad()
def test_a_batch_norm_follows_statistics_that_are_arguments():
    conv = nn.Conv2d(8, 24, 1)

    def layer(x, mean, variance):
        return F.batch_norm(conv(x), mean, variance)

    step = tg.replay(layer)
    for _ in range(5):
        operands = tg.randn(2, 8, 5, 5), tg.randn(24), tg.rand(24)
        assert tg.equal(step(*operands), layer(*operands))


@pytest.mark.parametrize(("size", "groups"), [(1, 1), (3, 160), (5, 160), (3, 20)])
@pytest.mark.parametrize("layout", [tg.contiguous_format, tg.channels_last])
@tg.no_grad()
def test_a_layer_that_stays_set_up_follows_its_other_operands(threads, size, groups, layout):
    weights = tg.randn(2, 160, 160 // groups, size, size)
    w = weights[0]

    def layer(x, bias, residual):
        return F.silu(F.conv2d(x, w, bias, 1, size // 2, 1, groups) + residual)

    step, seen = tg.replay(layer), []
    for turn in range(12):
        threads(1 + turn // 4)
        if turn == 6:
            w.data = weights[1]
        x, residual = (tg.randn(2, 160, 7, 9).contiguous(memory_format=layout) for _ in range(2))
        operands = x, tg.randn(160), residual
        seen.append((step(*operands), operands))  # so that each turn has new addresses
        assert tg.equal(seen[-1][0], layer(*operands))
    assert step.statistics().replays > 6


@pytest.mark.parametrize("layout", [tg.contiguous_format, tg.channels_last])
@tg.no_grad()
def test_large_filters_on_small_images_follow_their_changes(layout):
    model = nn.Sequential(nn.Conv2d(130, 144, 3, padding=1), nn.BatchNorm2d(144), nn.ReLU())
    model.eval().to(memory_format=layout)
    step, x = tg.replay(model), tg.randn(3, 130, 5, 7)
    for change in (tg.tensor(-2.0), tg.tensor([1.0, 1.0, 0.0]), tg.tensor(1.0)):  # the second is a mask
        assert all(tg.equal(step(x), model(x)) for _ in range(4))
        model[0].weight.mul_(change)


@pytest.mark.parametrize("shape", [(3, 150, 24), (2, 23, 700), (5, 901, 7), (1, 9, 2048)])
@pytest.mark.parametrize("dtype", [tg.float32, tg.float64])
def test_factors_that_repeat_along_a_fused_run(shape, dtype):
    def chain(x, per_image, per_channel, per_row):
        return ((x * per_image + per_channel).relu() * per_row) - per_channel

    step = tg.replay(chain)
    images, rows, channels = shape
    for _ in range(3):
        factors = tg.randn(images, 1, channels), tg.randn(2 * channels)[::2], tg.randn(rows, 1)
        x = tg.randn(shape, dtype=dtype)
        assert tg.equal(step(x, *factors), chain(x, *factors))
    assert step.statistics().replays > 0


@pytest.mark.parametrize("outputs", [260, 288, 320, 401, 456])
@pytest.mark.parametrize("pixels", [1, 17, 64, 230])
def test_threads_that_share_a_wide_layer_unevenly_leave_out_no_pixel(isa, threads, pixels, outputs):
    layer = nn.Sequential(normed(96, outputs, 1), nn.SiLU()).requires_grad_(False)
    step = tg.replay(layer)
    for count in (2, 2, 3, 4, 1):
        x = tg.randn(1, 96, 1, pixels).contiguous(memory_format=tg.channels_last)
        threads(count)
        found = step(x)
        threads(1)
        assert tg.equal(found, layer(x))
    assert step.statistics().replays == 4
