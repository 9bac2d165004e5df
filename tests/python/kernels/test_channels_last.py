"""Images that lie with their channels last: asked for, or chosen by a convolution and hidden from the program."""

import pytest

import tapegrad as tg

nn, F = tg.nn, tg.nn.functional


def last(x):
    return x.contiguous(memory_format=tg.channels_last)


def hidden(x):
    """The same values, as a convolution leaves them."""
    return F.conv2d(x, tg.ones(x.shape[1], 1, 1, 1, dtype=x.dtype), groups=x.shape[1])


def with_gradients(function, inputs, seed=None):
    inputs = [x.detach().requires_grad_() for x in inputs]
    result = function(*inputs)
    seed = tg.randn(result.shape, generator=tg.Generator().manual_seed(1)) if seed is None else seed
    return [result, *tg.autograd.grad(result, inputs, seed.to(result.dtype))]


LAYERS = {
    "pointwise": (lambda x, w, b: F.conv2d(x, w, b), [(83, 24, 1, 1), (83,)]),
    "skipping": (lambda x, w: F.conv2d(x, w, stride=2), [(40, 24, 1, 1)]),
    "strided": (lambda x, w: F.conv2d(x, w, None, 2, (1, 2), (2, 1), 2), [(22, 12, 3, 3)]),
    "winograd": (lambda x, w, b: F.conv2d(x, w, b, padding=1), [(32, 24, 3, 3), (32,)]),
    "narrow": (lambda x, w, b: F.conv2d(x, w, b, 1, 1, 1, 6), [(12, 4, 3, 3), (12,)]),
    "narrow transposed": (lambda x, w, b: F.conv_transpose2d(x, w, b, 2, 1, 1, 4), [(24, 2, 3, 3), (8,)]),
    "transposed": (lambda x, w, b: F.conv_transpose2d(x, w, b, 2, 1), [(24, 9, 4, 4), (9,)]),
    "depthwise": (lambda x, w, b: F.conv2d(x, w, b, 1, 1, 1, 24), [(24, 1, 3, 3), (24,)]),
    "wide depthwise": (lambda x, w: F.conv2d(x, w, None, (2, 3), (6, 2), (1, 2), 24), [(24, 1, 5, 4)]),
    "batch norm": (lambda x, w, b: F.batch_norm(x, None, None, w, b, True), [(24,), (24,)]),
    "group norm": (lambda x, w, b: F.group_norm(x, 4, w, b), [(24,), (24,)]),
    "instance norm": (F.instance_norm, []),
    "max pool": (lambda x: F.max_pool2d(x, 3, 2, 1), []),
    "average pool": (lambda x: F.avg_pool2d(x, 3, 2, 1) + F.adaptive_avg_pool2d(x, (7, 1)), []),
    "resizing": (lambda x: F.interpolate(x, (20, 9), mode="bilinear"), []),
    "joining": (lambda x: tg.cat([x, x.relu()], 1), []),
    "in place": (lambda x: F.relu6((x * 4).add_(x), inplace=True), []),
}


@pytest.mark.parametrize("arrange", [last, hidden])
@pytest.mark.parametrize("name", LAYERS)
def test_layers_agree_with_contiguous_float64(isa, threads, name, arrange):
    layer, shapes = LAYERS[name]
    inputs = [tg.randn(shape) for shape in [(3, 24, 14, 11), *shapes]]
    expected = with_gradients(layer, [x.double() for x in inputs])
    runs = []
    for count in (1, 3):
        threads(count)
        runs.append(with_gradients(lambda x, *rest: layer(arrange(x), *rest), inputs))
    assert all(map(tg.equal, *runs))
    for found, right in zip(runs[0], expected, strict=True):
        assert (found - right).abs().max() <= 1e-5 * right.abs().max()
    assert all(gradient.is_contiguous() for gradient in runs[0][1:]) or arrange is last
    if arrange is hidden:
        assert runs[0][0].is_contiguous()
    elif name not in ("instance norm", "joining"):
        assert runs[0][0].is_contiguous(memory_format=tg.channels_last)


@pytest.mark.parametrize("name", ["group norm", "batch norm", "joining", "in place"])
def test_other_modes(name):
    layer, shapes = LAYERS[name]
    x, *rest = (tg.randn(shape) for shape in [(2, 24, 3, 4), *shapes])
    tangent = tg.randn(x.shape)

    def derivatives(arrange):
        leaf = x.clone().requires_grad_()
        (slope,) = tg.autograd.grad(layer(arrange(leaf), *rest).pow(3).sum(), leaf, create_graph=True)
        with tg.autograd.forward_ad.dual_level():
            dual = layer(arrange(tg.autograd.forward_ad.make_dual(x, tangent)), *rest)
            forward = tg.autograd.forward_ad.unpack_dual(dual).tangent
        captured = arrange(x)
        batched = tg.vmap(lambda shift: layer(captured + shift, *rest))(tg.tensor([0.0, 1.0]))
        return tg.autograd.grad(slope, leaf, tangent)[0], forward, batched

    for found, right in zip(derivatives(hidden), derivatives(lambda x: x), strict=True):
        assert (found - right).abs().max() <= 1e-4 * right.abs().max()


@pytest.mark.parametrize(
    "share",
    [
        lambda y: y.view(2, -1),
        lambda y: y.flatten(1),
        lambda y: y.detach(),
        lambda y: y.numpy(),
        lambda y: y.data,
    ],
)
def test_a_hidden_layout_still_gives_views(share):
    y = hidden(tg.randn(2, 16, 3, 5)).relu()
    shared = share(y)
    shared[1] = 7
    assert y.stride() == (240, 15, 5, 1)
    assert (y[1] == 7).all()
    y.zero_()
    assert not shared.any()


def test_a_hidden_layout_is_not_the_one_that_is_asked_for():
    y = hidden(tg.randn(2, 16, 3, 5))
    asked = last(y)
    assert asked.stride() == (asked + y).stride() == (240, 1, 80, 16)
    assert (y + asked).is_contiguous()
    assert y.contiguous() is y


def test_a_hidden_layout_crosses_replay_and_cond():
    x = tg.randn(2, 16, 3, 5)
    step = tg.replay(lambda y: (hidden(y), y.view(2, -1).mul_(2).sum()))
    for _ in range(3):
        y = hidden(x)
        result, total = step(y)
        assert tg.equal(result.view(-1), x.view(-1))
        assert tg.equal(y, 2 * x)
        assert tg.equal(total, (2 * x).view(2, -1).sum())
    assert step.statistics().replays > 0
    y = hidden(x)
    chosen = tg.cond(x.sum() < 1e9, lambda: (y + hidden(x)).view(-1), lambda: y.view(-1) * 0)
    assert tg.equal(chosen, 2 * x.view(-1))


@pytest.mark.parametrize(("scale", "offset"), [(1, 1e6), (1e30, 0), (0, 0.1), (0, 1e37)])
def test_norms_of_hard_values(isa, scale, offset):
    x = tg.randn(3, 20, 19, 18) * scale + offset
    for norm in (lambda x: F.batch_norm(x, None, None, training=True), lambda x: F.group_norm(x, 5)):
        for found, right in zip(
            with_gradients(norm, [last(x)]), with_gradients(norm, [x.double()]), strict=True
        ):
            assert (found - right).abs().max() <= 1e-5 * right.abs().max()


@pytest.mark.parametrize("activation", [nn.ReLU(True), nn.ReLU6(True)])
def test_an_activation_in_place_takes_no_memory(activation):
    y = tg.randn(1 << 16, requires_grad=True) * 4
    tg._C._reset_peak_memory()
    before = tg._C._peak_memory()
    assert activation(y) is y
    assert tg._C._peak_memory() == before


@pytest.mark.parametrize("activation", [F.relu, F.relu6])
def test_backward_masks_only_a_seed_of_its_own(activation):
    x, seed = (tg.randn(1 << 16) * 4).requires_grad_(), tg.ones(1 << 16)
    y = activation(x)
    expected = (y == x) * 3.0
    y.retain_grad()
    (y * 2).backward(seed, retain_graph=True)
    y.backward(seed)
    assert tg.equal(x.grad, expected)
    assert (seed == 1).all()
    assert (y.grad == 3).all()


@pytest.mark.parametrize("name", ["batch norm", "group norm"])
def test_a_norm_overwrites_only_a_seed_of_its_own(name):
    layer, shapes = LAYERS[name]
    inputs = [x.requires_grad_() for x in (last(tg.randn(4, 24, 15, 16)), *map(tg.randn, shapes))]
    seed = last(tg.randn(inputs[0].shape))
    kept, y = seed.clone(), layer(*inputs)
    expected = tg.autograd.grad(y, inputs, seed, retain_graph=True)
    assert tg.equal(seed, kept)
    assert all(map(tg.equal, tg.autograd.grad(y * 1, inputs, seed), expected))
    step = tg.replay(lambda seed: tg.autograd.grad(layer(*inputs) * 1, inputs, seed))
    for _ in range(3):
        assert all(map(tg.equal, step(seed), expected))
    assert step.statistics().replays > 0


@pytest.mark.parametrize("name", ["plain", "strided", "transposed"])
@pytest.mark.parametrize("size", [1, 3])
def test_rounded_products(threads, name, size):
    stride = 2 if name == "strided" else 1
    convolve = F.conv_transpose2d if name == "transposed" else F.conv2d
    inputs = [tg.randn(4, 144, 15, 14), tg.randn(144, 144, size, size), tg.randn(144)]
    expected = with_gradients(lambda *v: convolve(*v, stride, size // 2), inputs)
    runs = []
    tg.set_float32_matmul_precision("high")
    try:
        for count in (1, 3):
            threads(count)
            runs.append(with_gradients(lambda *v: convolve(*v, stride, size // 2), inputs))
    finally:
        tg.set_float32_matmul_precision("highest")
    assert all(map(tg.equal, *runs))
    for found, right in zip(runs[0], expected, strict=True):
        assert (found - right).norm() <= 5e-4 * right.norm()
