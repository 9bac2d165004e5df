import math

import pytest
from numpy.testing import assert_allclose

import tapegrad as tg
from tapegrad import optim
from tapegrad.optim._line_search import Trial, strong_wolfe


def minimize(function, *parameters, **options):
    optimizer = optim.LBFGS([p.requires_grad_() for p in parameters], **options)

    def closure():
        optimizer.zero_grad()
        loss = function(*parameters)
        loss.backward()
        return loss

    return optimizer.step(closure), optimizer.state[parameters[0]]


def rosenbrock(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


@pytest.mark.parametrize("history_size", [3, 100])
def test_it_solves_rosenbrock(history_size):
    x = tg.zeros(8, dtype=tg.float64)
    options = {"max_iter": 300, "tolerance_change": 1e-16, "line_search_fn": "strong_wolfe"}
    first_loss, state = minimize(lambda x: 1000 * rosenbrock(x), x, history_size=history_size, **options)
    assert first_loss == 7000 and len(state["old_dirs"]) <= history_size
    assert_allclose(x.detach(), 1, atol=1e-6)


def test_mixed_dtypes_layouts_and_unused_parameters():
    a, z, unused = tg.zeros(3, 2).T, tg.zeros(2, dtype=tg.complex128), tg.ones(2, dtype=tg.bfloat16)
    target = tg.arange(6.0).view(2, 3)
    minimize(lambda a, z, _: (a - target).square().sum() + 3 * (z - 1j).abs().square().sum(), a, z, unused)
    assert tg.allclose(a, target, atol=1e-3) and (z - 1j).abs().max() < 1e-3 and unused.tolist() == [1, 1]


def test_the_search_backs_away_from_nan():
    x = tg.full((1,), 5.0, dtype=tg.float64)
    minimize(lambda x: (x - x.log()).sum(), x, lr=100, max_iter=50, line_search_fn="strong_wolfe")
    assert x.item() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("first", [1e-6, 1e-2, 1.0, 30.0, 1e5])
@pytest.mark.parametrize(
    ("f", "slope"),
    [
        (lambda t: -t / (t * t + 2), lambda t: (t * t - 2) / (t * t + 2) ** 2),
        (lambda t: (t - 3) ** 4, lambda t: 4 * (t - 3) ** 3),
        (lambda t: math.hypot(t - 2, 1e-2), lambda t: (t - 2) / math.hypot(t - 2, 1e-2)),
    ],
)
def test_the_search_meets_both_conditions(f, slope, first):
    def at(t):
        return Trial(t, f(t), slope(t), None)

    found = strong_wolfe(at, at(0), first, 1, 60)
    assert found.loss <= f(0) + 1e-4 * found.t * slope(0) and abs(found.slope) <= 0.9 * abs(slope(0))


def test_an_interrupted_search_leaves_the_parameters():
    x, calls = tg.zeros(2), []

    def fails_later(x):
        calls.append(x)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return rosenbrock(x)

    with pytest.raises(KeyboardInterrupt):
        minimize(fails_later, x, line_search_fn="strong_wolfe")
    assert not x.any()


def test_misuse_is_explained():
    optimizer = optim.LBFGS([x := tg.zeros(2)])
    with pytest.raises(TypeError, match="needs a closure"):
        optimizer.step()
    with pytest.raises(TypeError, match="must return the loss"):
        optimizer.step(lambda: None)
    with pytest.raises(RuntimeError, match="strong_wolfe"):
        minimize(rosenbrock, x, line_search_fn="armijo")


@pytest.mark.parametrize("scale", [1e-14, 1e14])
@pytest.mark.parametrize("dtype", [tg.float32, tg.float64])
@pytest.mark.parametrize("search", [None, "strong_wolfe"])
def test_the_scale_of_the_loss_does_not_matter(scale, dtype, search):
    point, curvatures = tg.ones(3, dtype=dtype, requires_grad=True), tg.tensor([1, 10, 100], dtype=dtype)
    lbfgs = tg.optim.LBFGS([point], max_iter=40, tolerance_grad=0, tolerance_change=0, line_search_fn=search)

    def closure():
        lbfgs.zero_grad()
        loss = scale * (curvatures * (point - 2) ** 2).sum()
        loss.backward()
        return loss

    lbfgs.step(closure)
    assert (point - 2).abs().max() < 1e-4
