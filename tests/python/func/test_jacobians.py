import pytest

import tapegrad as tg
from cases.checks import assert_close
from tapegrad import func, nn
from tapegrad.autograd import functional, gradcheck

A = tg.arange(6.0, dtype=tg.float64).view(2, 3)
X, S = tg.tensor([1.0, 2.0, 3.0], dtype=tg.float64), tg.tensor(2.0, dtype=tg.float64)


def pair(x, s):
    return s * (A @ x), x.square().sum()


def scalar(x, s):
    return s * (x**3).sum()


JACOBIAN = [2 * A, A @ X, 2 * X, 0 * S]
HESSIAN = [(12 * X).diag(), 3 * X * X, 3 * X * X, 0 * S]


@pytest.mark.parametrize(
    "jacobian",
    [
        lambda: func.jacrev(pair, (0, 1))(X, S),
        lambda: func.jacrev(pair, (0, 1), chunk_size=2)(X, S),
        lambda: func.jacfwd(pair, (0, 1))(X, S),
        lambda: functional.jacobian(pair, (X, S)),
        lambda: functional.jacobian(pair, (X, S), vectorize=True),
        lambda: functional.jacobian(pair, (X, S), vectorize=True, strategy="forward-mode"),
    ],
)
def test_jacobian(jacobian):
    assert_close([block for row in jacobian() for block in row], JACOBIAN)


@pytest.mark.parametrize(
    "hessian",
    [
        lambda: func.hessian(scalar, (0, 1))(X, S),
        lambda: func.jacrev(func.jacfwd(scalar, (0, 1)), (0, 1))(X, S),
        lambda: functional.hessian(scalar, (X, S)),
        lambda: functional.hessian(scalar, (X, S), vectorize=True, outer_jacobian_strategy="forward-mode"),
    ],
)
def test_hessian(hessian):
    assert_close([block for row in hessian() for block in row], HESSIAN)


def test_products():
    v = tg.ones_like(X), tg.ones_like(S)
    assert_close(functional.jvp(pair, (X, S), v)[1], [2 * A.sum(1) + A @ X, 2 * X.sum()])
    assert_close(functional.vjp(pair, (X, S), (v[0][:2], v[1]))[1], [2 * A.sum(0) + 2 * X, (A @ X).sum()])
    for product in (functional.hvp, functional.vhp):
        value, products = product(scalar, (X, S), v)
        assert_close([value, *products], [72, 12 * X + 3 * X * X, 3 * X @ X])
        assert not value.requires_grad


@pytest.mark.parametrize("name", ["jacobian", "hessian", "vjp", "jvp", "hvp"])
def test_create_graph_and_strict(name):
    derivative, x = getattr(functional, name), S.clone().requires_grad_()
    assert gradcheck(lambda y: derivative(tg.sin, y, create_graph=True), x)
    with pytest.raises(RuntimeError, match="strict"):
        derivative(lambda y: S * 2, x, strict=True)


def test_aux_and_nested_structures():
    for transform in (func.jacrev, func.jacfwd):
        jacobian, aux = transform(lambda p: ({"y": p["a"] * p["b"]}, p["a"] + 1), has_aux=True)(
            {"a": X, "b": S}
        )
        assert_close([jacobian["y"]["a"], jacobian["y"]["b"], aux], [2 * tg.eye(3), X, X + 1])


def test_per_sample_gradients_and_ensembles_through_a_module():
    model = nn.Sequential(nn.Linear(3, 3), nn.LayerNorm(3), nn.Linear(3, 3)).double()
    model[2].weight = weight = model[0].weight
    x, weights = tg.randn(4, 3, dtype=tg.float64), {name: p.detach() for name, p in model.named_parameters()}
    gradients = func.vmap(
        func.grad(lambda w, row: func.functional_call(model, w, row, strict=True).sin().sum()), (None, 0)
    )(weights, x)
    for i, row in enumerate(x):
        assert_close(
            [g[i] for g in gradients.values()],
            tg.autograd.grad(model(row).sin().sum(), list(model.parameters())),
        )
    ensemble = func.vmap(lambda w: func.functional_call(model, [w], (x,)))(
        {"2.bias": tg.stack([weights["2.bias"], weights["2.bias"] + 1])}
    )
    assert_close(ensemble, [model(x), model(x) + 1])
    for tensors, message in [
        ({"0.wieght": weight}, "wieght"),
        ({"0.weight": weight, "2.weight": weight + 1}, "tied"),
        ({"0.weight": X}, "linear|layer_norm"),
    ]:
        with pytest.raises((RuntimeError, ValueError), match=message):
            func.functional_call(model, tensors, x)
    assert model[0].weight is model[2].weight is weight
