"""A replayed function whose results need a gradient is one op, with the plain function's derivatives."""

import copy
import dataclasses

import pytest

import tapegrad as tg
from tapegrad import func, nn
from tapegrad.testing import assert_close


def network():
    tg.manual_seed(0)
    return nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.GELU(), nn.Dropout(0.2), nn.Linear(8, 2))


def test_an_ordinary_training_loop():
    def train(wrap):
        model = network()
        forward, optimizer = wrap(model), tg.optim.AdamW(model.parameters())
        for _ in range(6):
            optimizer.zero_grad()
            first, second = forward(tg.randn(5, 3)), forward(tg.randn(5, 3))
            (first.square().mean() + second.sum()).backward()
            optimizer.step()
        return forward, model.state_dict()

    forward, found = train(tg.replay)
    assert_close(found, train(lambda model: model)[1], rtol=0, atol=0)
    assert forward.statistics().replays >= 10
    assert forward(tg.randn(5, 3)).grad_fn.name() == "replay"


WEIGHT = tg.linspace(-1, 1, 9, dtype=tg.float64).view(3, 3).clone().requires_grad_()


class Cube(tg.autograd.Function):
    @staticmethod
    def forward(ctx, x, scale):
        ctx.save_for_backward(x)
        ctx.scale = scale
        return scale * x**3

    @staticmethod
    def backward(ctx, seed):
        return 3 * ctx.scale * ctx.saved_tensors[0] ** 2 * seed, None

    @staticmethod
    def jvp(ctx, tangent, _):
        return Cube.backward(ctx, tangent)[0]


def views_of_one(x):
    y = (WEIGHT * x).tanh() * 2
    return y[0], y.T


def with_an_inner_gradient(x):
    (slope,) = tg.autograd.grad((WEIGHT @ x.detach()).sin().sum(), WEIGHT, create_graph=True)
    return (slope.sum(0),)


FUNCTIONS = [
    lambda x: ((WEIGHT @ x).softmax(0).view(1, 3),),
    lambda x: (x.exp(), (WEIGHT / 3).sin(), x.argmax(), x.detach() * 2),
    lambda x: (x, WEIGHT, x * WEIGHT),
    lambda x: (y := x.sin() * WEIGHT[0], y),
    lambda x: (Cube.apply(WEIGHT @ x, 2.0),),
    lambda x: (tg.scan(lambda h, _: ((WEIGHT @ h).tanh(), None), x, length=5)[0],),
    views_of_one,
    with_an_inner_gradient,
]


def loss_of(results, only=None):
    return sum(y.sin().sum() for y in results[:only] if y.is_floating_point())


@pytest.mark.parametrize("only", [None, 1])
@pytest.mark.parametrize("orders", [1, 3])
@pytest.mark.parametrize("function", FUNCTIONS)
def test_derivatives_of_any_order(function, orders, only):
    def derivatives(call, x):
        loss = loss_of(call(x.cos()), only)
        for order in range(orders):
            found = tg.autograd.grad(loss, (x, WEIGHT), create_graph=order < orders - 1, allow_unused=True)
            loss = loss_of([y for y in found if y is not None])
        return found

    replayed = tg.replay(function)
    for _ in range(5):
        x = tg.randn(3, dtype=tg.float64, requires_grad=True)
        assert_close(derivatives(replayed, x), derivatives(function, x))
    assert replayed.statistics().replays == 4


@pytest.mark.parametrize(
    "transform", [func.grad, func.jacrev, func.hessian, lambda f: func.jacrev(func.grad(f))]
)
@pytest.mark.parametrize("function", FUNCTIONS[:-1])
def test_under_a_transform(function, transform):
    def derivatives(call, x):
        found = transform(lambda x: loss_of(call(x.cos())))(x)
        return found, tg.autograd.grad(
            found.square().sum(), (x, WEIGHT), allow_unused=True, materialize_grads=True
        )

    replayed = tg.replay(function)
    for _ in range(4):
        x = tg.randn(3, dtype=tg.float64, requires_grad=True)
        assert_close(derivatives(replayed, x), derivatives(function, x))


def test_func_grad_replays():
    @dataclasses.dataclass
    class Line:
        slope: tg.Tensor
        power: int

    replayed = tg.replay(lambda line, x: (line.slope * x**line.power).sum())
    for x in range(6):
        assert func.grad(replayed)(Line(tg.ones(()), 2), tg.full((2,), float(x))).slope.item() == 2 * x**2
    assert replayed.statistics().replays == 4


def test_a_transforms_tensors_may_come_another_way():
    model = nn.Linear(2, 1)
    model.forward = tg.replay(copy.copy(model).forward)

    def loss(weight, x):
        return func.functional_call(model, {"weight": weight}, (x,)).sum()

    for _ in range(4):
        weight, x = tg.randn(1, 2), tg.randn(2)
        assert_close(func.grad(loss, (0, 1))(weight, x), (x[None], weight[0]))


def test_a_write_to_one_result_reaches_the_others():
    def gradient(call):
        x = tg.ones(3, dtype=tg.float64, requires_grad=True)
        row, whole = call(x)
        row.mul_(5)
        return tg.autograd.grad(whole.sum(), x)

    replayed = tg.replay(views_of_one)
    for _ in range(3):
        assert_close(gradient(replayed), gradient(views_of_one))


def test_backward_checks_what_it_always_does():
    weight = tg.ones(2, requires_grad=True)
    replayed = tg.replay(lambda x: (weight * x * weight).sum())
    for _ in range(3):
        loss = replayed(tg.ones(2))
        loss.backward()
        with pytest.raises(RuntimeError, match="retain_graph"):
            loss.backward()
        loss = replayed(tg.ones(2))
        weight.detach().mul_(2)
        with pytest.raises(RuntimeError, match="changed in place"):
            loss.backward()


def test_a_step_may_return_its_spent_loss():
    weight = tg.ones(2, requires_grad=True)

    @tg.replay
    def step(x):
        loss = (weight * x).sum()
        loss.backward()
        return loss

    losses = [step(tg.ones(2)) for _ in range(4)]
    assert (weight.grad.tolist(), step.statistics().replays) == ([4, 4], 2)
    with pytest.raises(RuntimeError, match="retain_graph"):
        losses[-1].backward()


class Root(tg.autograd.Function):
    """A square root by Newton's method, with the implicit gradient."""

    @staticmethod
    def forward(ctx, square):
        ctx.root, _ = tg.scan(lambda x, _: ((x + square / x) / 2, None), square, length=20)
        ctx.twice = 2 * ctx.root
        return ctx.root

    @staticmethod
    def backward(ctx, seed):
        return seed / ctx.twice


def test_a_function_inside_a_step():
    step = tg.replay(func.grad(Root.apply))
    assert [step(tg.tensor(x)).item() for x in (4.0, 16.0, 64.0)] == [1 / 4, 1 / 8, 1 / 16]
    assert step.statistics().replays == 2


def hooked(x):
    y = x * 2
    y.register_hook(lambda gradient: 3 * gradient)
    return y


@pytest.mark.parametrize(
    "function",
    [
        hooked,
        lambda x: Root.apply(x),
        lambda x: x[None],
        lambda x: tg.utils.checkpoint.checkpoint(tg.sin, x),
    ],
)
def test_what_one_op_cannot_stand_for_is_called_plainly(function):
    def slopes(call):
        points = [tg.tensor(float(x), requires_grad=True) for x in range(1, 6)]
        return [tg.autograd.grad(call(x).sum(), x) for x in points]

    with pytest.warns(UserWarning, match="called plainly"):
        assert_close(slopes(tg.replay(function)), slopes(function))


def test_a_result_behind_another_gets_its_whole_gradient():
    replayed = tg.replay(lambda x: (hidden := 3 * x, hidden * hidden))
    with pytest.warns(UserWarning, match="another result lies behind"):
        found = [tg.autograd.grad(*replayed(tg.ones((), requires_grad=True))[::-1]) for _ in range(5)]
    assert [slope.item() for (slope,) in found] == [6] * 5
