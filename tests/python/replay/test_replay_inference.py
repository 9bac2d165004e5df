"""Replay joins convolutions with what follows them, and keeps packed weights. Both must give eager's bits."""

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
    added_in_place,
    changed_meanwhile,
    read_twice,
]


@pytest.mark.parametrize("chain", CHAINS)
@pytest.mark.parametrize(
    ("outputs", "size", "stride", "groups"),
    [(70, 1, 1, 1), (32, 3, 1, 1), (21, 3, 1, 1), (24, 3, 2, 1), (40, 3, 1, 40)],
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
        nn.Conv2d(16, 16, 3), nn.Conv2d(16, 16, 3, groups=16), nn.Conv2d(16, 8, 1), nn.Linear(30, 70)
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


@pytest.mark.parametrize("layout", [tg.contiguous_format, tg.channels_last])
@tg.no_grad()
def test_large_filters_on_small_images_follow_their_changes(layout):
    model = nn.Sequential(nn.Conv2d(130, 144, 3, padding=1), nn.BatchNorm2d(144), nn.ReLU())
    model.eval().to(memory_format=layout)
    step, x = tg.replay(model), tg.randn(3, 130, 5, 7)
    for _ in range(2):
        assert all(tg.equal(step(x), model(x)) for _ in range(4))
        model[0].weight.mul_(-2)
