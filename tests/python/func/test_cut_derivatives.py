"""Ways to leave the graph that a program takes without meaning to, and calls from several threads."""

import cmath
import copy
import math
import threading
import time

import numpy as np
import pytest

import tapegrad as tg
from tapegrad import func
from tapegrad.autograd import forward_ad


def by_duals(function):
    def slope(x):
        with forward_ad.dual_level():
            return forward_ad.unpack_dual(function(forward_ad.make_dual(x, tg.ones_like(x)))).tangent

    return slope


SLOPES = [func.grad, func.jacfwd, by_duals, lambda f: lambda x: func.vmap(func.grad(f))(x[None])[0]]


def assigned(x):
    result = tg.zeros(2)
    result[:] = [x, x * x]
    return result


@pytest.mark.parametrize("slope", SLOPES)
@pytest.mark.parametrize(
    "collect",
    [
        lambda x: tg.tensor([[x, 5], [x * x, np.float32(1)]]),
        lambda x: tg.as_tensor((x, x * x), dtype=tg.float64),
        lambda x: x.new_tensor([x, x * x]),
        lambda x: tg.Tensor([x, x * x]),
        lambda x: tg.tensor(x + x * x),
        assigned,
    ],
)
def test_a_tensor_of_tensors_keeps_their_derivatives(slope, collect):
    assert slope(lambda x: collect(x).sum())(tg.tensor(3.0)) == 7


@pytest.mark.parametrize("slope", SLOPES)
@pytest.mark.parametrize(
    "convert", [math.sin, cmath.exp, float, np.float32, lambda x: np.ones(1).fill(x), np.sin]
)
def test_an_implicit_number_is_refused(slope, convert):
    with pytest.raises((TypeError, ValueError, RuntimeError)):
        slope(lambda x: [convert(x), x][1])(tg.tensor(3.0))


@pytest.mark.parametrize("slope", SLOPES)
def test_a_deep_copy_is_refused(slope):
    with pytest.raises(RuntimeError, match="deepcopy"):
        slope(lambda x: copy.deepcopy({"state": x})["state"] * x)(tg.tensor(3.0))


@pytest.mark.parametrize("slope", SLOPES[:3])
def test_a_number_that_is_asked_for_is_given(slope):
    assert slope(lambda x: x * x.item() * math.sqrt(x.detach()) * int(x))(tg.tensor(4.0)) == 32


def test_functional_calls_on_overlapping_modules_take_turns():
    inner = tg.nn.Linear(1, 1, bias=False)
    outer, weight, wrong = tg.nn.Sequential(inner), inner.weight, []
    inner.register_forward_pre_hook(lambda *_: time.sleep(0.001))

    def call(module, name, value):
        for _ in range(20):
            if func.functional_call(module, {name: tg.full((1, 1), value)}, tg.ones(1)) != value:
                wrong.append(value)

    threads = [
        threading.Thread(target=call, args=args)
        for args in ((inner, "weight", 2.0), (outer, "0.weight", 3.0))
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert not wrong and inner.weight is weight
