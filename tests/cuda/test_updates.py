"""The optimizers' one kernel."""

import functools

import pytest

import tapegrad as tg
from devices import same_on_both
from tapegrad import optim


def steps_of(make, parameters, gradients):
    parameters = [p.clone().requires_grad_() for p in parameters]
    optimizer = make(parameters)
    for step in range(7):
        for p, g in zip(parameters, gradients, strict=True):
            p.grad = g * (step - 2.5)
        optimizer.step()
    return [p.detach() for p in parameters]


@pytest.mark.parametrize(
    "make",
    [
        functools.partial(optim.SGD, lr=0.1),
        functools.partial(optim.SGD, lr=0.1, momentum=0.9, nesterov=True, weight_decay=0.1),
        functools.partial(optim.Adam, lr=0.1, amsgrad=True, maximize=True),
        functools.partial(optim.AdamW, lr=0.1),
        functools.partial(optim.Adamax, lr=0.1),
        functools.partial(optim.NAdam, lr=0.1),
        functools.partial(optim.RAdam, lr=0.1),
        functools.partial(optim.Adagrad, lr=0.1, lr_decay=0.1),
        optim.Adadelta,
        functools.partial(optim.RMSprop, momentum=0.5),
        functools.partial(optim.RMSprop, momentum=0.5, centered=True),
    ],
)
def test_algorithms(make):
    parameters = [tg.randn(3), tg.randn(0), tg.randn(2_051), tg.randn(6, 5).T, tg.randn(())]
    same_on_both(functools.partial(steps_of, make), parameters, [tg.randn_like(p) for p in parameters])


def test_many_parameters_of_mixed_dtypes():
    dtypes = [tg.float32] * 40 + [tg.float64, tg.bfloat16, tg.float16]
    parameters = [tg.randn(9).to(dtype) for dtype in dtypes]
    same_on_both(functools.partial(steps_of, optim.AdamW), parameters, [tg.randn_like(p) for p in parameters])


def test_a_step_is_one_launch(counts):
    parameters = [tg.ones(5, device="cuda", requires_grad=True) for _ in range(50)]
    optimizer = optim.AdamW(parameters)
    for p in parameters:
        p.grad = tg.ones_like(p)
    optimizer.step()
    counts.reset()
    optimizer.step()
    assert (counts.launches, counts.waits) == (1, 0)
