import numpy as np
import pytest
from numpy.testing import assert_allclose

import tapegrad as tg
from tapegrad import nn, optim


def adam(
    p,
    gradients,
    lr,
    betas=(0.9, 0.999),
    eps=1e-8,
    weight_decay=0.0,
    amsgrad=False,
    maximize=False,
    decoupled=False,
):
    m = v = largest = 0
    for t, raw in enumerate(gradients, 1):
        g = (-raw if maximize else raw) + (0 if decoupled else weight_decay * p)
        m, v = betas[0] * m + (1 - betas[0]) * g, betas[1] * v + (1 - betas[1]) * g * g
        largest = np.maximum(largest, v) if amsgrad else v
        p = p * (1 - lr * weight_decay * decoupled) - lr * m / (1 - betas[0] ** t) / (
            np.sqrt(largest / (1 - betas[1] ** t)) + eps
        )
    return p


def adamw(p, gradients, weight_decay=0.01, **options):
    return adam(p, gradients, weight_decay=weight_decay, decoupled=True, **options)


def sgd(p, gradients, lr, momentum=0.0, dampening=0.0, weight_decay=0.0, nesterov=False, maximize=False):
    velocity = None
    for raw in gradients:
        g = (-raw if maximize else raw) + weight_decay * p
        velocity = g if velocity is None else momentum * velocity + (1 - dampening) * g
        p = p - lr * (g + momentum * velocity if nesterov else velocity)
    return p


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("kind", "reference", "options"),
    [
        (optim.SGD, sgd, {}),
        (optim.SGD, sgd, {"momentum": 0.9, "dampening": 0.2, "weight_decay": 0.1, "maximize": True}),
        (optim.SGD, sgd, {"momentum": 0.8, "nesterov": True}),
        (optim.AdamW, adamw, {}),
        (
            optim.AdamW,
            adamw,
            {"betas": (0.5, 0.6), "eps": 1e-2, "weight_decay": 0.3, "amsgrad": True, "maximize": True},
        ),
        (optim.Adam, adam, {"weight_decay": 0.3, "eps": 0.1}),
    ],
)
def test_steps_follow_the_formula(isa, kind, reference, options, dtype):
    rng = np.random.default_rng(0)
    starts = [rng.standard_normal(shape).astype(dtype) for shape in [(), (0,), (37,), (211, 103)]]
    histories = [rng.standard_normal((5, *start.shape)).astype(dtype) for start in starts]
    parameters = [nn.Parameter(tg.tensor(start.T).T) for start in starts]
    optimizer = kind(parameters, lr=0.1, **options)
    for step in range(5):
        for parameter, history in zip(parameters, histories, strict=True):
            parameter.grad = tg.tensor(history[step])
        optimizer.step()
    for parameter, start, history in zip(parameters, starts, histories, strict=True):
        assert_allclose(
            parameter.numpy(force=True),
            reference(start, history, lr=0.1, **options),
            atol=300 * np.finfo(dtype).eps,
        )


def take_step(optimizer):
    def closure():
        optimizer.zero_grad()
        loss = sum((p.float() ** 2).sum() for group in optimizer.param_groups for p in group["params"])
        loss.backward()
        return loss

    with tg.no_grad():
        return optimizer.step(closure)


def test_groups_have_their_own_settings_and_skip_missing_gradients():
    a, b, frozen = nn.Parameter(tg.ones(1)), nn.Parameter(tg.ones(1)), nn.Parameter(tg.ones(1), False)
    optimizer = optim.SGD([{"params": a}, {"params": [b, frozen], "lr": 0.25}], lr=0.5, weight_decay=0)
    assert take_step(optimizer) == 3 and (a.item(), b.item(), frozen.item()) == (0, 0.5, 1)
    optimizer.zero_grad(set_to_none=False)
    assert a.grad == 0 and frozen.grad is None


@pytest.mark.parametrize("make", [optim.AdamW, lambda parameters: optim.SGD(parameters, momentum=0.9)])
def test_a_loaded_state_is_a_copy_that_continues_alike(make):
    first, second = (make([nn.Parameter(tg.ones(3, dtype=tg.bfloat16))]) for _ in range(2))
    first.param_groups[0]["lr"] = 0.1
    take_step(first)
    (p,), (q,) = first.state, second.param_groups[0]["params"]
    q.data.copy_(p.data)
    second.load_state_dict(first.state_dict())
    for optimizer in (first, second):
        take_step(optimizer)
    assert tg.equal(p, q) and p[0] < 0.9
    for name, tensor in second.state[q].items():
        assert tg.equal(tensor, first.state[p][name]) and tensor is not first.state[p][name]
        assert name == "step" or tensor.dtype == tg.float32


def test_a_step_between_forward_and_backward_is_caught():
    w = nn.Parameter(tg.ones(1))
    optimizer, loss = optim.AdamW([w]), (w * w).sum()
    take_step(optimizer)
    with pytest.raises(RuntimeError, match="which AdamW later changed"):
        loss.backward()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda w: optim.SGD([]), "empty"),
        (lambda w: optim.SGD([w * 2]), "leaf"),
        (lambda w: optim.SGD([w, w]), "twice"),
        (lambda w: optim.SGD([w], nesterov=True), "momentum"),
        (lambda w: optim.AdamW([{"params": [w], "lr": -1}]), "lr"),
        (lambda w: optim.AdamW([w], betas=(0.9, 1)), "betas"),
    ],
)
def test_bad_settings_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make(nn.Parameter(tg.ones(1)))
