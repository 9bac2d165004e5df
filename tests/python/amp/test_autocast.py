import threading

import pytest

import tapegrad as tg
from tapegrad import nn
from tapegrad.utils.checkpoint import checkpoint

F = nn.functional


@pytest.mark.parametrize("low", [tg.bfloat16, tg.float16])
@pytest.mark.parametrize(
    "product",
    [
        lambda a, b: a @ b,
        lambda a, b: a.matmul(b),
        lambda a, b: tg.addmm(a, a, mat2=b),
        lambda a, b: F.linear(a, b, b[0]),
        lambda a, b: tg.einsum("ij,jk", a, b),
        lambda a, b: tg.einsum("ij,jk", [a, b]),
        lambda a, b: F.conv1d(a, b[:, :, None]),
        lambda a, b: F.scaled_dot_product_attention(a, b, b, a),
    ],
)
def test_products_run_on_rounded_operands(product, low):
    a, b = tg.randn(5, 5, requires_grad=True), tg.randn(5, 5, requires_grad=True)
    with tg.autocast("cpu", dtype=low):
        mixed = product(a, b)
    assert mixed.dtype == low
    assert tg.equal(mixed, product(a.to(low), b.to(low)))
    mixed.sum().backward()
    assert a.grad.dtype == b.grad.dtype == tg.float32


def test_sums_are_float32():
    with tg.autocast("cpu"):
        assert (tg.ones(20, 4096) @ tg.ones(4096, 20)).unique().tolist() == [4096]


def test_what_keeps_its_precision():
    x = tg.randn(3, 3)
    exact = tg.linalg.matrix_exp(x)
    with tg.autocast("cpu"):
        assert tg.equal(tg.linalg.matrix_exp(x), exact)
        assert F.cross_entropy(x @ x, tg.arange(3)).dtype == tg.float32
        assert F.ctc_loss((x @ x).log_softmax(1), tg.tensor([1]), 3, 1).dtype == tg.float32
        assert nn.LSTM(3, 2)(x @ x)[0].dtype == tg.float32
        assert (x.double() @ x.double()).dtype == tg.float64
        assert (x.long() @ x.long()).dtype == tg.int64
        assert tg.mm(x, x, out=tg.empty(3, 3)).dtype == tg.float32


def test_nests_decorates_and_survives_exceptions():
    @tg.autocast("cpu", dtype=tg.float16)
    def fails():
        with tg.autocast("cpu", enabled=False):
            assert not tg.is_autocast_enabled()
        with tg.autocast("cuda", enabled=False):
            assert tg.is_autocast_enabled("cpu")
        assert tg.get_autocast_dtype("cpu") == tg.float16
        raise KeyError

    with pytest.raises(KeyError):
        fails()
    assert (tg.is_autocast_enabled(), tg.get_autocast_dtype("cpu")) == (False, tg.bfloat16)


def test_other_threads_and_the_backward_pass_are_left_alone():
    seen, x = [], tg.ones(1, requires_grad=True)
    x.register_hook(lambda _: seen.append(tg.is_autocast_enabled()))
    with tg.autocast("cpu"):
        thread = threading.Thread(target=lambda: seen.append(tg.is_autocast_enabled()))
        thread.start()
        thread.join()
        x.sum().backward()
        seen.append(tg.is_autocast_enabled())
    assert seen == [False, False, True]


def test_a_checkpoint_runs_again_in_the_same_mode():
    model, x = nn.Sequential(nn.Linear(4, 4), nn.GELU(), nn.Linear(4, 4)), tg.randn(2, 4, requires_grad=True)
    with tg.autocast("cpu"):
        plain, saved = model(x), checkpoint(model, x)
    assert tg.equal(*(tg.autograd.grad(y.sum(), x)[0] for y in (plain, saved)))


def test_transforms_work_inside():
    w, x = tg.randn(4, 4), tg.randn(3, 4)
    gradients = tg.vmap(tg.func.grad(lambda w, row: (w @ row).float().square().sum()), (None, 0))
    with tg.autocast("cpu"):
        mixed = gradients(w, x)
    assert mixed.dtype == tg.float32
    assert tg.allclose(mixed, gradients(w, x), rtol=0.03, atol=0.1)


def test_refuses_what_it_cannot_do():
    with pytest.raises(ValueError, match="float64"):
        tg.autocast("cpu", dtype=tg.float64)
    with pytest.raises(RuntimeError, match="'gpu'"):
        tg.autocast("gpu")


@pytest.mark.parametrize("low", [tg.bfloat16, tg.float16])
@pytest.mark.parametrize("rows", [(3,), (2, 300)])
def test_a_product_leaves_float32_gradients_unrounded(has_bfloat16_products, low, rows, request):
    shapes = (*rows, 70), (300, 70), (300,)
    inputs = [tg.randn(shape).to(low).float().requires_grad_() for shape in shapes]
    leaves = [x.detach().to(low).requires_grad_() for x in inputs]
    seed = tg.randn(*rows, 300).to(low)
    with tg.autocast("cpu", dtype=low):
        F.linear(*inputs).backward(seed)
    tg.set_float32_matmul_precision("high")  # as which autocast multiplies
    request.addfinalizer(lambda: tg.set_float32_matmul_precision("highest"))
    F.linear(*leaves).backward(seed)
    if low == tg.bfloat16 and has_bfloat16_products:  # which round nothing further
        tg.set_float32_matmul_precision("highest")
    exact = tg.autograd.grad(F.linear(*inputs), inputs, seed.float())
    for x, leaf, expected in zip(inputs, leaves, exact, strict=True):
        assert tg.allclose(x.grad, expected, rtol=0, atol=1e-4)
        assert tg.equal(leaf.grad, x.grad)


@pytest.mark.parametrize("outer", [tg.func.jacrev, tg.func.jacfwd])
@pytest.mark.parametrize("inner", [tg.func.jacrev, tg.func.jacfwd])
def test_second_derivatives(outer, inner):
    w = tg.randn(4, 4)
    hessian = outer(inner(lambda w: F.linear(w, w, w[0]).float().square().sum()))
    with tg.autocast("cpu"):
        mixed = hessian(w)
    assert mixed.dtype == tg.float32
    assert (mixed - hessian(w)).abs().max() < 0.02 * mixed.abs().max()


def test_every_loss_states_its_rule_and_no_write_does():
    losses = [row for name, row in vars(tg._C).items() if name.endswith(("_loss", "_entropy"))]
    assert {row._autocast for row in losses} == {"float32"}
    methods = [row for row in vars(tg.Var).values() if isinstance(row, tg._C._Method)]
    assert {row._autocast for row in methods if row.__name__.endswith("_")} == {"unchanged"}


def test_a_scaler_steps_on_float16_gradients_whose_sum_is_beyond_float16():
    weight = tg.nn.Parameter(tg.zeros(100_000, dtype=tg.float16))
    optimizer, scaler = tg.optim.SGD([weight], lr=1), tg.amp.GradScaler("cpu", init_scale=2)
    scaler.scale(weight.float().sum()).backward()
    scaler.step(optimizer)
    assert weight.unique().tolist() == [-1]
