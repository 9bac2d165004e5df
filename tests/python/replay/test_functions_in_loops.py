"""A `Function` in a loop's body is recorded with its rules, and gives what the Python loop gives."""

import random

import numpy as np
import pytest

import tapegrad as tg
from tapegrad import func
from tapegrad.autograd import Function
from tapegrad.autograd.function import once_differentiable
from tapegrad.testing import assert_close


class Root(Function):
    """The root of x^3 + x = c, whose rules come from the equation and not from the steps."""

    @staticmethod
    def forward(c):
        def newton(x):
            return (x - (x**3 + x - c) / (3 * x * x + 1),)

        return tg.while_loop(lambda x: ((x**3 + x - c).abs() > 1e-13).any(), newton, (c,))[0]

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(output)

    @staticmethod
    def backward(ctx, seed):
        return seed / (3 * ctx.saved_tensors[0] ** 2 + 1)

    jvp = backward


class Scaled(Function):
    """Its rules are not its derivatives, call it again, and read a tensor from ctx."""

    @staticmethod
    def forward(ctx, x, factor):
        ctx.factor = factor
        return x.sin(), (x > 0).long()

    @staticmethod
    def backward(ctx, seed, _):
        return Scaled.apply(seed, 1.5)[0].mul_(ctx.factor) if ctx.needs_input_grad[0] else None, None

    @staticmethod
    def jvp(ctx, tangent, _):
        return tangent * ctx.factor, None


def losses(step):
    def scanned(w):
        return tg.scan(lambda x, _: (step(x, w), None), tg.ones_like(w), length=5)[0].square().sum()

    def looped(w):
        x = tg.ones_like(w)
        for _ in range(5):
            x = step(x, w)
        return x.square().sum()

    return scanned, looped


def backward(loss):
    def gradient(w):
        w = w.detach().requires_grad_()
        return tg.autograd.grad(loss(w), w)

    return gradient


POINT = tg.tensor([0.7, -0.4], dtype=tg.float64)


@pytest.mark.parametrize(
    "step",
    [
        lambda x, w: Root.apply(x * w + 1),
        lambda x, w: Root.apply(w) + x * x / 4,
        lambda x, w: Scaled.apply(x * w, 2.0)[0] + w,
        lambda x, w: Scaled.apply(x * w, w.detach() * 3)[0] + w,
        lambda x, w: func.grad(lambda y: Root.apply(y * w).sum())(x),
        lambda x, w: tg.vmap(Root.apply)(x + w),
    ],
)
@pytest.mark.parametrize(
    "transform",
    [
        backward,
        func.jacfwd,
        func.hessian,
        lambda loss: func.jacrev(func.grad(loss)),
        lambda loss: lambda w: tg.vmap(func.grad(loss))(tg.stack([w, 2 * w])),
        tg.no_grad(),
    ],
)
def test_rules_in_ops_are_recorded(step, transform):
    scanned, looped = losses(step)  # a Python loop would warn
    assert_close(transform(scanned)(POINT), transform(looped)(POINT))


def test_a_replay_follows_what_only_a_rule_reads():
    gate, settings = tg.ones(2, dtype=tg.float64), {"scale": 2}

    class Gated(Function):
        forward = staticmethod(lambda ctx, y: y.sin())
        backward = staticmethod(lambda ctx, seed: seed * gate * settings["scale"])

    scanned, looped = losses(lambda x, w: Gated.apply(x * w))
    replayed = tg.replay(func.grad(scanned))
    for change in (int, int, lambda: gate.mul_(3), lambda: settings.update(scale=5)):
        change()
        assert_close(replayed(POINT), func.grad(looped)(POINT))
    assert replayed.statistics().replays == 2


class Once(Function):
    forward = staticmethod(lambda ctx, x: x.sin())
    backward = staticmethod(once_differentiable(lambda ctx, seed: seed * 3))


class Keeping(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x.cos())
        return x.sin()

    backward = staticmethod(lambda ctx, seed: seed * ctx.saved_tensors[0])


@pytest.mark.parametrize(
    ("function", "message"), [(Once, "once_differentiable"), (Keeping, "neither an argument")]
)
def test_what_a_function_lacks_is_an_error_only_when_needed(function, message):
    scanned, looped = losses(lambda x, w: function.apply(x * w))
    assert_close(func.grad(scanned)(POINT), func.grad(looped)(POINT))
    with pytest.raises(RuntimeError, match=message):
        func.jacrev(func.grad(scanned))(POINT)
    with pytest.raises(NotImplementedError, match="no jvp"):
        func.jacfwd(scanned)(POINT)


@pytest.mark.parametrize(
    "rule",
    [
        lambda seed: tg.from_numpy(np.tanh(seed.numpy())),
        lambda seed: seed * 2 if seed.sum() > 0 else seed,
        lambda seed: seed + 0 * random.random(),
        lambda seed: seed + 0 * tg.rand_like(seed),
    ],
)
def test_other_rules_run_in_python(rule):
    class Other(Function):
        forward = staticmethod(lambda ctx, x: x.sin())
        backward = staticmethod(lambda ctx, seed: rule(seed))

    scanned, looped = losses(lambda x, w: Other.apply(x * w))
    with pytest.warns(UserWarning, match="runs as a Python loop"):
        assert_close(backward(scanned)(POINT), backward(looped)(POINT))
