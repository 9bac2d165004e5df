import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tapegrad as tg
from cases.optimizers import FIRST_ORDER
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
        (lambda w: optim.Adam([w], lr=tg.ones(2)), "one element"),
        (lambda w: optim.RMSprop([w], alpha=float("nan")), "alpha"),
        (lambda w: optim.Adadelta([w], rho=2), "rho"),
        (lambda w: optim.Rprop([w], etas=(0.5, 0.9)), "etas"),
        (lambda w: optim.Muon([w]), "2D"),
        (lambda w: optim.LBFGS([{"params": w}, {"params": []}]), "one parameter group"),
        (lambda w: optim.AdamW([w], betas=(0.9, 1)), "betas"),
    ],
)
def test_bad_settings_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make(nn.Parameter(tg.ones(1)))


def stepped(name, options, start, steps=range(7)):
    p = start.clone()
    optimizer = getattr(optim, name)([p], **options)
    for step in steps:
        p.grad = (p + step).sin()
        optimizer.step()
    return p, optimizer


@pytest.mark.parametrize("dtype", [tg.float32, tg.float64, tg.complex128])
@pytest.mark.parametrize(("name", "options"), FIRST_ORDER)
def test_kernels_agree_with_their_formulas(name, options, dtype):
    start = tg.randn(37, 70, dtype=dtype).T / 4
    results = []
    for differentiable in (False, True):
        p = start.clone()
        optimizer = getattr(optim, name)([p], **options, differentiable=differentiable)
        for step in range(8):
            p.grad = (start + step).sin()
            optimizer.step()
        results.append({"p": p, **optimizer.state[p]})
    assert results[0].keys() == results[1].keys()
    for key, value in results[0].items():
        assert_allclose(value, results[1][key], *[1000 * tg.finfo(dtype).eps] * 2)


@pytest.mark.parametrize(
    ("name", "options"), [case for case in FIRST_ORDER if case[1] and case[0] not in ("ASGD", "Rprop")]
)
def test_differentiable_steps(name, options):
    def end(start, lr):
        return stepped(name, options | {"lr": lr, "differentiable": True}, start)[0]

    inputs = tg.tensor([0.3, -0.7], dtype=tg.float64), tg.tensor(0.02, dtype=tg.float64)
    assert tg.autograd.gradcheck(end, [x.requires_grad_() for x in inputs])


@pytest.mark.parametrize(("name", "options"), FIRST_ORDER)
def test_state_lies_as_its_parameter_does(name, options):
    start = tg.randn(2, 3, 4, 5)
    plain, trained = stepped(name, options, start)
    turned, optimizer = stepped(name, options, start.contiguous(memory_format=tg.channels_last))
    assert tg.equal(turned, plain)
    for _ in range(2):
        for key, value in optimizer.state[turned].items():
            assert tg.equal(value, trained.state[plain][key])
            assert value.ndim == 0 or value.stride() == turned.stride() != plain.stride()
        optimizer.load_state_dict(trained.state_dict())


def test_a_differentiable_step_from_a_zero_gradient_is_finite():
    start = tg.tensor([0.0, 1.0], requires_grad=True)
    p, _ = stepped("Adam", {"differentiable": True}, start, [0])
    assert tg.autograd.grad(p.sum(), start)[0].isfinite().all()


@pytest.mark.parametrize("name", ["RMSprop", "Adagrad", "NAdam"])
def test_threads_do_not_change_a_step(name, threads):
    start, results = tg.randn(100_003), []
    for count in (1, 2):
        threads(count)
        results.append(stepped(name, {}, start, range(2))[0])
    assert tg.equal(*results)


def test_centred_rmsprop_survives_a_steady_gradient():
    p = tg.zeros(500)
    optimizer, p.grad = optim.RMSprop([p], alpha=0.3, centered=True), tg.randn(500)
    for _ in range(40):
        optimizer.step()
    assert not p.isnan().any()


@pytest.mark.parametrize("shape", [(12, 5), (5, 12)])
def test_muon_steps_by_a_nearly_orthogonal_matrix(shape):
    p = tg.zeros(shape)
    p.grad = tg.randn(shape) * 100
    optim.Muon([p], lr=1).step()
    u, _, vh = tg.linalg.svd(p.grad, full_matrices=False)
    singular_values = u.T @ -p @ vh.T / max(1, shape[0] / shape[1]) ** 0.5
    assert_allclose(singular_values, 0.92 * np.eye(5), atol=0.27)


def through_a_file(optimizer, tmp_path):
    tg.save(optimizer.state_dict(), tmp_path / "state")
    twin = type(optimizer)([nn.Parameter(optimizer.param_groups[0]["params"][0].detach().clone())])
    twin.load_state_dict(tg.load(tmp_path / "state"))
    return twin


@pytest.mark.parametrize(
    "copied", [lambda o, _: copy.deepcopy(o), lambda o, _: pickle.loads(pickle.dumps(o)), through_a_file]
)
@pytest.mark.parametrize(
    ("name", "options"), [*FIRST_ORDER[11:], ("Muon", {"lr": 0.1}), ("LBFGS", {"lr": 0.1, "max_iter": 2})]
)
def test_a_copy_continues_alike(name, options, copied, tmp_path):
    optimizer = getattr(optim, name)([nn.Parameter(tg.randn(2, 3))], **options)
    optimizer.register_step_pre_hook(lambda *_: None)
    take_step(optimizer)
    twin = copied(optimizer, tmp_path)
    for each in (optimizer, twin, optimizer, twin):
        take_step(each)
    (p,), (q,) = optimizer.state, twin.state
    assert p is not q and tg.equal(p, q)


def test_an_old_checkpoint_loads():
    optimizer = optim.AdamW([p := nn.Parameter(tg.ones(1))])
    state = {7: {"step": 3, "exp_avg": tg.ones(1), "exp_avg_sq": tg.ones(1)}}
    optimizer.load_state_dict({"state": state, "param_groups": [{"lr": 0.5, "params": [7]}]})
    take_step(optimizer)
    assert optimizer.state[p]["step"] == 4 and optimizer.param_groups[0]["lr"] == 0.5


@pytest.mark.parametrize("name", ["Adam", "RMSprop", "Rprop"])
def test_a_state_that_does_not_fit_changes_nothing(name):
    p, optimizer = stepped(name, {}, tg.ones(3), [0])
    with pytest.raises(ValueError, match="groups of"):
        optimizer.load_state_dict(optim.SGD([tg.ones(1), tg.ones(1)]).state_dict())
    with pytest.raises(KeyError, match="not an optimizer's state"):
        optimizer.load_state_dict({"weight": p})
    with pytest.raises(ValueError, match="another optimizer's"):
        optimizer.load_state_dict(stepped("Adagrad", {}, tg.ones(3))[1].state_dict())
    assert optimizer.state[p]["step"] == 1
    before = p.clone()
    optimizer.load_state_dict(stepped(name, {}, tg.ones(1), [0])[1].state_dict())
    with pytest.raises(RuntimeError, match="another model"):
        optimizer.step()
    assert tg.equal(p, before)
