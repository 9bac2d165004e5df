"""Arguments and results keep their class and their attributes on the way through a transform."""

import collections
import dataclasses
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.optimize

import tapegrad as tg
from tapegrad import func
from tapegrad.utils.checkpoint import checkpoint


class Named(dict):
    def __init__(self, x):
        super().__init__(x=x)


class OwnAttributes(dict):
    def __init__(self, **entries):
        super().__init__(entries)
        self.__dict__ = self


class Repeated(collections.OrderedDict):
    def __init__(self, **entries):
        super().__init__(entries)
        vars(self).update(entries)


class Forwarding(dict):
    __getattr__ = dict.__getitem__


class Scaled(list):
    factor = 1.0


class Pair(collections.namedtuple("Pair", "x y")):
    def __new__(cls, x):
        return super().__new__(cls, x, x.detach())


def scaled(x):
    holder = Scaled([x / 4])
    holder.factor = 4.0
    return holder


# How to put a tensor in, and how to get it out.
CONTAINERS = {
    "counter": (lambda x: collections.Counter(x=x), lambda held: held["x"]),
    "defaultdict": (
        lambda x: collections.defaultdict(int, x=x),
        lambda held: held["x"] + held.default_factory(),
    ),
    "constructor": (Named, lambda held: held["x"]),
    "own attributes": (lambda x: OwnAttributes(x=x), lambda held: held.x),
    "repeated": (lambda x: Repeated(x=x), lambda held: held.x),
    "forwarding": (lambda x: Forwarding(x=x), lambda held: held.x),
    "attribute": (scaled, lambda held: held[0] * held.factor),
    "named tuple": (Pair, lambda held: held.x),
}


@pytest.fixture(params=CONTAINERS)
def container(request):
    return CONTAINERS[request.param]


def test_a_checkpoint_runs_again_on_the_same_arguments(container):
    put, get = container
    x = tg.tensor([1.0, 2.0], requires_grad=True)
    checkpoint(lambda held: get(held) ** 3, put(x)).sum().backward()
    assert x.grad.tolist() == [3, 12]


def test_transforms_take_and_give_them(container):
    put, get = container
    x = tg.tensor([1.0, 2.0])
    result = func.vmap(lambda held: put(get(held) * 2))(put(x))
    assert type(result) is type(put(x)) and get(result).tolist() == [2, 4]
    assert func.jvp(lambda held: get(held) ** 3, (put(x),), (put(tg.ones(2)),))[1].tolist() == [3, 12]


def test_a_replay_takes_and_gives_them(container):
    put, get = container
    step = tg.replay(lambda held: put(get(held) * 2))
    assert [get(step(put(tg.tensor(float(n))))).item() for n in range(4)] == [0, 2, 4, 6]
    assert step.statistics().replays > 0


def test_a_replay_notices_that_an_attribute_of_an_argument_changed():
    step, held = tg.replay(lambda held: held[0] * held.factor), Scaled([tg.ones(())])
    for held.factor in (1.0, 1.0, 2.0, 2.0, 3.0):
        assert step(held).item() == held.factor


def test_an_object_that_has_every_attribute_is_not_a_named_tuple():
    class Settings:
        def __getattr__(self, name):
            return 3.0

    assert func.vmap(lambda x, settings: x * settings.scale, (0, None))(tg.ones(2), Settings()).tolist() == [
        3,
        3,
    ]


@dataclasses.dataclass(frozen=True)
class Parabola:
    height: tg.Tensor
    shift: float
    power: int = 2

    def at(self, x):
        return self.height * (x - self.shift) ** self.power


def test_dataclasses():
    curve = Parabola(tg.tensor(3.0), 1.0)
    slopes = tg.func.grad(Parabola.at)(curve, 3)
    assert (slopes.height.item(), slopes.shift.item(), slopes.power) == (4, -12, 2)
    assert tg.func.jvp(lambda curve: curve.at(3), (curve,), (slopes,))[1].item() == 4 * 4 + 12 * 12
    assert tg.func.hessian(Parabola.at)(curve, 3).shift.shift.item() == 6
    many = Parabola(tg.arange(3.0), 1.0)
    assert tg.vmap(Parabola.at, (Parabola(0, None), None))(many, 3).tolist() == [0, 4, 8]
    assert tg.vmap(lambda x, given: Parabola(x + (given is curve), x), (0, None))(
        many.height, curve
    ).height.tolist() == [1, 2, 3]


def test_what_scipy_passes():
    def rosenbrock(x):
        return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()

    gradient = tg.func.grad(rosenbrock)
    found = scipy.optimize.minimize(
        rosenbrock,
        np.zeros(4),
        jac=gradient,
        hess=tg.func.hessian(rosenbrock),
        method="trust-ncg",
        tol=1e-9,
    )
    np.testing.assert_allclose(found.x, 1, rtol=1e-5)
    along = tg.func.jvp(gradient, (found.x,), (np.ones(4),))[1]
    np.testing.assert_allclose(along, scipy.optimize.rosen_hess_prod(found.x, np.ones(4)))
    root = scipy.optimize.newton(lambda x: x * x - 2, 1.0, tg.func.grad(lambda x: x * x - 2))
    assert float(root) == pytest.approx(2**0.5, abs=1e-12)


@pytest.mark.parametrize("is_plain_first", [False, True])
def test_a_plain_call_in_another_thread_is_refused_during_functional_call(is_plain_first):
    class Waiting(tg.nn.Linear):
        def forward(self, other):
            if other:
                with ThreadPoolExecutor(1) as pool, pytest.raises(RuntimeError, match="one thread calls"):
                    pool.submit(other, None).result()
            return self.weight.item()

    model = Waiting(1, 1)
    own = model.weight.item()

    def functional(other):
        return tg.func.functional_call(model, {"weight": tg.full((1, 1), 9.0)}, (other,))

    assert (model(functional) == own) if is_plain_first else (functional(model) == 9)
    assert (model(None), functional(None)) == (own, 9)
