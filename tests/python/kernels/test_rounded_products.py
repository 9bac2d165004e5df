"""Products under `set_float32_matmul_precision`. docs/numerics.md states the bounds."""

import contextlib
import itertools
import math

import pytest

import tapegrad as tg

F = tg.nn.functional
BOUNDS = {"high": 2**-10, "medium": 2**-7}
lowered = pytest.mark.parametrize("level", BOUNDS)


@contextlib.contextmanager
def precision(level):
    tg.set_float32_matmul_precision(level)
    try:
        yield
    finally:
        tg.set_float32_matmul_precision("highest")


def rounds(level):
    """Whether the instruction set in use has anything faster than float32."""
    return tg._C._rounded_products()[level == "medium"] != "float32"


def error_of(product, a, b):
    """The largest, as a share of the length of the row times that of the column."""
    a, b = a.double(), b.double()
    lengths = a.norm(dim=-1, keepdim=True) * b.norm(dim=-2, keepdim=True)
    return ((product - a @ b).abs() / lengths.clamp_min(1e-300)).max()


def relative_error(x, exact):
    return (x - exact).norm() / exact.norm()


def layouts(x):
    yield x
    yield x.mT.contiguous().mT
    yield F.pad(x, (1, 2, 1, 2), value=math.nan)[1:-2, 1:-2]
    yield x.repeat_interleave(2, 1)[:, ::2]


@lowered
@pytest.mark.parametrize(("m", "k", "n"), [(64, 64, 64), (113, 49, 131), (50, 1031, 65), (101, 530, 47)])
def test_the_bound_holds_in_any_layout(isa, level, m, k, n):
    x, y = tg.randn(m, k), tg.randn(k, n)
    for a, b in itertools.product(layouts(x), layouts(y)):
        with precision(level):
            product = a @ b
        assert error_of(product, x, y) < BOUNDS[level]
        assert relative_error(product, x.double() @ y.double()) < (2.9e-4 if level == "high" else 3e-3)
        assert tg.equal(product, a @ b) != rounds(level)


@lowered
def test_the_bound_holds_where_the_roundings_agree_and_the_sums_are_largest(isa, level):
    a = tg.ones(64, 512) * tg.linspace(-1, 1, 64)[:, None]
    spiked = a * (0.49 / 32767)
    spiked[:, 0] = 1
    for x, y in itertools.product((a, spiked), repeat=2):
        with precision(level):
            assert error_of(x @ y.T, x, y.T) < BOUNDS[level]


@lowered
@pytest.mark.parametrize(("rows", "columns"), [(12, 12), (30, 0), (0, 30)])
def test_rows_and_columns_of_any_size_keep_their_accuracy(isa, level, rows, columns):
    a = tg.randn(100, 200) * tg.logspace(-rows, rows, 100)[:, None]
    b = tg.randn(200, 90) * tg.logspace(-columns, columns, 90)
    a[7], b[:, 3] = 0, 0
    with precision(level):
        assert error_of(a @ b, a, b) < BOUNDS[level] / 4


def test_large_terms_that_meet_only_small_ones_do_not_wipe_out_the_rest(isa):
    sizes = tg.logspace(-6, 6, 200)
    a, b = tg.randn(100, 200) * sizes, tg.randn(200, 90) / sizes[:, None]
    with precision("high"):
        assert relative_error(a @ b, a.double() @ b.double()) < 1e-6


@lowered
def test_nan_and_infinity_reach_the_same_outputs(isa, level):
    a, b, bias = tg.randn(120, 600), tg.randn(150, 600), tg.randn(150)
    a[3, 5], a[50, 599], a[51, 0], a[51, 1], a[60] = math.nan, math.inf, math.inf, -math.inf, 0
    b[2, 599], b[4, 599], b[100, 7], b[149, 400] = 0, 1e-12, math.nan, -math.inf
    b[5, 599] = 1e-40  # which bfloat16 counts as zero
    exact = F.linear(a, b, bias)
    for x, w in itertools.product(layouts(a), layouts(b)):
        with precision(level):
            tg.testing.assert_close(F.linear(x, w, bias), exact, rtol=0, atol=0.5, equal_nan=True)


@lowered
@pytest.mark.parametrize("dtype", [tg.float32, tg.bfloat16, tg.float16])
@pytest.mark.parametrize(("m", "k", "n"), [(49, 1031, 200), (531, 530, 131), (113, 65, 1100)])
def test_a_weight_is_rounded_from_its_own_dtype(isa, level, dtype, m, k, n):
    x, bias = tg.randn(m, k), tg.randn(n)
    weight = F.pad(tg.randn(n, k), (1, 2, 1, 2), value=math.nan).to(dtype)[1:-2, 1:-2]
    with precision(level):
        assert error_of(F.mixed_linear(x, weight, bias) - bias, x, weight.T) < BOUNDS[level]
    x[-1, -1], weight[70, 3] = math.inf, math.nan
    exact = F.mixed_linear(x, weight, bias)
    with precision(level):
        tg.testing.assert_close(F.mixed_linear(x, weight, bias), exact, rtol=0, atol=0.6, equal_nan=True)


def attend(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


LAYERS = {
    "linear": (F.linear, (3, 270, 140), (600, 140), (600,)),
    "batched": (tg.matmul, (3, 70, 100), (3, 100, 130)),
    "winograd": (lambda x, w, b: F.conv2d(x, w, b, padding=1), (3, 70, 22, 20), (90, 70, 3, 3), (90,)),
    "few_tiles": (lambda x, w: F.conv2d(x, w, padding=1), (4, 150, 7, 7), (140, 150, 3, 3)),
    "pointwise": (F.conv2d, (2, 150, 15, 15), (160, 150, 1, 1), (160,)),
    "strided": (
        lambda x, w, b: F.conv2d(x, w, b, 2, (1, 3), (1, 2)),
        (3, 64, 29, 30),
        (130, 64, 3, 3),
        (130,),
    ),
    "transposed": (
        lambda x, w, b: F.conv_transpose2d(x, w, b, (2, 3), 1, (1, 0), dilation=(1, 2)),
        (5, 100, 6, 7),
        (100, 83, 4, 3),
        (83,),
    ),
    "volume": (lambda x, w: F.conv3d(x, w, padding=1), (1, 40, 5, 12, 11), (130, 40, 2, 3, 3)),
    "attention": (attend, *[(1, 2, 300, 72)] * 3),
}


def derivatives(name):
    """The result, its gradients and its tangent."""
    function, *shapes = LAYERS[name]
    tg.manual_seed(0)
    inputs, tangents = (tuple(map(tg.randn, shapes)) for _ in range(2))
    result, pull = tg.func.vjp(function, *inputs)
    return [result, *pull(tg.randn(result.shape)), tg.func.jvp(function, inputs, tangents)[1]]


@lowered
@pytest.mark.parametrize("name", LAYERS)
def test_layers_and_their_derivatives_round_alike_at_any_thread_count(threads, level, name):
    exact = derivatives(name)
    with precision(level):
        threads(1)
        rounded = derivatives(name)
        for count in (2, 7):
            threads(count)
            assert all(map(tg.equal, rounded, derivatives(name)))
    assert all(relative_error(x, y) < BOUNDS[level] for x, y in zip(rounded, exact, strict=True))
    assert all(tg.equal(rounded[i], exact[i]) != rounds(level) for i in (0, -1))
    assert all(map(tg.equal, rounded[1:3], exact[1:3])) != rounds(level)


@lowered
@pytest.mark.parametrize(("stride", "factor"), [(1, 6), (2, 1)])
def test_a_convolution_keeps_its_bound_and_its_nans(isa, level, stride, factor):
    x, w = tg.randn(3, 64, 24, 24) * tg.logspace(-3, 3, 24), tg.randn(130, 64, 3, 3)
    w *= tg.logspace(-5, 5, 130)[:, None, None, None]

    def convolve(x, w):
        return F.conv2d(x, w, stride=stride, padding=1)

    lengths = (
        convolve(x.double() ** 2, tg.ones(1, 64, 3, 3).double()).sqrt()
        * w.flatten(1).norm(dim=1)[:, None, None]
    )
    with precision(level):
        assert ((convolve(x, w) - convolve(x.double(), w.double())).abs() / lengths).max() < factor * BOUNDS[
            level
        ]
        x[0, 3, 5, 5], x[2, 0, 0, 23] = math.nan, math.inf
        spoilt = convolve(x, w)
    for test in (tg.isnan, tg.isposinf, tg.isneginf):
        assert tg.equal(test(spoilt), test(convolve(x, w)))


@lowered
@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(70, 530, 1601), (600, 1100, 90)])
@tg.no_grad()
def test_a_replay_that_keeps_a_rounded_weight_has_the_eager_bits(isa, level, rows, inputs, outputs):
    layer, x = tg.nn.Linear(inputs, outputs), tg.randn(rows, inputs)
    step = tg.replay(layer)
    with precision(level):
        for _ in range(2):
            assert all(tg.equal(step(x), layer(x)) for _ in range(4))
            layer.weight[5] *= 1e25  # which only float32 can hold


def test_a_replayed_convolution_has_the_eager_bits():
    x, w, scale = tg.randn(3, 64, 24, 24), tg.randn(64, 64, 3, 3), tg.randn(64, 1, 1)

    def layers(x):
        return F.conv2d((F.conv2d(x, w, padding=1) * scale).relu(), tg.cat([w, w]), stride=2).relu()

    step = tg.replay(layers)
    for level in ("high", "highest", "medium"):
        with precision(level), tg.no_grad():
            assert all(tg.equal(step(x), layers(x)) for _ in range(4))


@tg.no_grad()
def test_a_batch_that_replay_slices_has_the_eager_bits():
    sizes = [(16, 96), (96, 24), (24, 96), (96, 96), (96, 16)]
    model = tg.nn.Sequential(*(tg.nn.Conv2d(*pair, 1) for pair in sizes))
    step = tg.replay(model)
    with precision("high"):
        for x in (tg.randn(5, 16, 64, 64), tg.randn(601, 16, 5, 6)):
            assert all(tg.equal(step(x), model(x)) for _ in range(4))


@lowered
def test_what_attention_masks_changes_no_bit(isa, level):
    q, k, v = tg.randn(3, 1, 1, 300, 64)
    with precision(level):
        before = attend(q, k, v)
        k[..., 150:, :] *= 1000
        v[..., 150:, :] *= 1000
        assert tg.equal(attend(q, k, v)[..., :150, :], before[..., :150, :])


def test_vmap_rounds_as_a_loop_does():
    a, b = tg.randn(2, 3, 80, 80)
    with precision("high"):
        assert tg.equal(tg.vmap(tg.mm)(a, b), tg.stack(list(map(tg.mm, a, b))))


def test_a_replay_notices_the_setting():
    a, step = tg.randn(80, 80), tg.replay(lambda x: x @ x)
    for level in ("highest", "high", "medium", "high", "highest"):
        with precision(level):
            assert all(tg.equal(step(a), a @ a) for _ in range(4))


@pytest.mark.parametrize("name", ["pinv", "inv", "qr", "eigh", "svd", "lu"])
def test_linear_algebra_rounds_nothing(name):
    x, seed = tg.randn(70, 70, requires_grad=True), tg.randn(70, 70)

    def gradient():
        results = getattr(tg.linalg, name)(x)
        return tg.autograd.grad(results[-1] if isinstance(results, tuple) else results, x, seed)[0]

    exact = gradient()
    with precision("medium"):
        assert tg.equal(gradient(), exact)


def test_small_products_float64_and_the_gpus_switches_round_nothing(monkeypatch):
    a, x, w = tg.randn(200, 200), tg.randn(2, 64, 12, 12), tg.randn(64, 64, 3, 3)

    def unrounded():
        return [a[:8] @ a, a[:30, :30] @ a[:30, :30], a.double() @ a.double()]

    exact, product, convolution = unrounded(), a @ a, F.conv2d(x, w)
    with precision("medium"):
        assert all(map(tg.equal, unrounded(), exact))
        tg.backends.cuda.matmul.allow_tf32 = False
        assert tg.get_float32_matmul_precision() == "highest" and tg.equal(a @ a, product)
    monkeypatch.setattr(tg.backends.cudnn, "allow_tf32", True)
    monkeypatch.setattr(tg.backends.cuda.matmul, "allow_tf32", True)
    assert tg.equal(a @ a, product) and tg.equal(F.conv2d(x, w), convolution)


@pytest.mark.parametrize("dtype", [tg.bfloat16, tg.float16])
def test_autocast_takes_the_integers_where_its_dtype_has_no_instructions(isa, has_bfloat16_products, dtype):
    a, b = tg.randn(2, 130, 600).to(dtype).float()
    seed = tg.randn(130, 130).to(dtype)
    with tg.autocast("cpu", dtype=dtype):
        product = F.linear(a.requires_grad_(), b)
    product.backward(seed)
    takes_integers = rounds("high") and not (dtype == tg.bfloat16 and has_bfloat16_products)
    with precision("high" if isa == "amx" and not takes_integers else "highest"):  # AMX adds in another order
        assert tg.equal(product, F.linear(a.to(dtype), b.to(dtype))) != takes_integers
    assert relative_error(product.float(), a @ b.T) < tg.finfo(dtype).eps / 2
    error = relative_error(a.grad, seed.float() @ b)
    assert error < 2.9e-4 and (error > 1e-5) == takes_integers


def test_autocast_takes_the_integers_for_convolutions_too():
    x, w = tg.randn(2, 96, 15, 15).half(), tg.randn(80, 96, 2, 2).half()
    with tg.autocast("cpu", dtype=tg.float16):
        y = F.conv2d(x, w)
    assert tg.equal(y, F.conv2d(x, w)) != rounds("high")
    assert relative_error(y.float(), F.conv2d(x.float(), w.float())) < 2**-11


@pytest.mark.parametrize("dtype", [tg.float32, tg.float64, tg.bfloat16])
@pytest.mark.parametrize(
    ("m", "k", "n"),
    [
        (1, 1, 1),
        (3, 3, 1),
        (1, 5, 2),
        (4, 4, 4),
        (15, 7, 9),
        (16, 16, 16),
        (2, 2, 2),
        (2, 67, 3),
        (31, 2, 99),
    ],
)
def test_batches_of_tiny_products(isa, dtype, m, k, n):
    x, y = tg.randint(-3, 4, (3, 7, m, k)), tg.randint(-3, 4, (3, 7, k, n))

    def forms(z):
        return [z, z.mT.contiguous().mT, z[:, :1], z[0, 0]]

    for a, b in itertools.product(forms(x), forms(y)):
        assert tg.equal(a.to(dtype) @ b.to(dtype), (a @ b).to(dtype))
