"""Optimizers and schedules against PyTorch."""

import copy
import inspect

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import tapegrad as tg
from cases.optimizers import FIRST_ORDER, SCHEDULES, advance

LIBRARIES = (tg, torch)


@pytest.fixture(autouse=True)
def doubles():
    """PyTorch keeps some scalars of the state in the default dtype."""
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def assert_same(ours, theirs, rtol=1e-9, atol=1e-12):
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        ours, theirs = [ours[key] for key in theirs], list(theirs.values())
    if isinstance(theirs, list | tuple):
        for a, b in zip(ours, theirs, strict=True):
            assert_same(a, b, rtol, atol)
    elif isinstance(theirs, torch.Tensor | float):
        a, b = (x.tolist() if hasattr(x, "tolist") else x for x in (ours, theirs))
        assert_allclose(a, b, rtol, atol)
    else:
        assert ours == theirs


def parameters_in(library, dtype="float64", shapes=((3, 5), (7,), ())):
    rng = np.random.default_rng(0)
    arrays = [rng.standard_normal((2, *shape)) for shape in shapes]
    values = [a[0] + 1j * a[1] if "complex" in dtype else a[0] for a in arrays]
    return [library.tensor(np.asarray(value, dtype)).requires_grad_() for value in values]


def train(optimizer, steps):
    parameters = [p for group in optimizer.param_groups for p in group["params"]]
    for step in steps:

        def closure(step=step):
            optimizer.zero_grad()
            used = parameters[:-1] if step in (0, 3) else parameters  # the last one sometimes has no gradient
            loss = sum(((p * (1 + step / 3) / 4).sin().abs() ** 2).sum() for p in used)
            loss.backward()
            return loss

        optimizer.step(closure)
    return parameters


@pytest.mark.parametrize(
    "name", [name for name in tg.optim.__all__ if name[0].isupper()] + tg.optim.lr_scheduler.__all__
)
def test_signatures(name):
    def described(library):
        kind = getattr(library.optim, name, None) or getattr(library.optim.lr_scheduler, name)
        return [(p.name, p.kind, p.default) for p in inspect.signature(kind).parameters.values()]

    assert described(tg) == described(torch)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize(("name", "options"), FIRST_ORDER)
def test_steps_and_state(name, options, dtype):
    results = []
    for library in LIBRARIES:
        first, *others = parameters_in(library, dtype)
        optimizer = getattr(library.optim, name)(
            [{"params": first, "lr": 0.03}, {"params": others}], **options
        )
        results.append([train(optimizer, range(9)), optimizer.state_dict()])
    assert_same(*results)


@pytest.mark.parametrize(
    ("name", "options"), [*FIRST_ORDER, ("LBFGS", {"max_iter": 3, "line_search_fn": "strong_wolfe"})]
)
def test_a_pytorch_state_continues(name, options):
    theirs = getattr(torch.optim, name)(parameters_in(torch), **options)
    ours = getattr(tg.optim, name)(
        [tg.tensor(p.numpy(force=True)).requires_grad_() for p in train(theirs, range(3))]
    )
    ours.load_state_dict(theirs.state_dict())
    assert_same(train(ours, range(3, 7)), train(theirs, range(3, 7)))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {
            "lr": 0.02,
            "weight_decay": 0.5,
            "momentum": 0.6,
            "nesterov": False,
            "adjust_lr_fn": "match_rms_adamw",
        },
        {
            "lr": 0.02,
            "ns_coefficients": (1.5, -0.5, 0.0),
            "ns_steps": 3,
            "eps": 10.0,
            "adjust_lr_fn": "original",
        },
    ],
)
def test_muon(options):
    results = []
    for library in LIBRARIES:
        optimizer = library.optim.Muon(parameters_in(library, "float32", [(9, 4), (3, 8), (5, 5)]), **options)
        results.append([train(optimizer, range(5)), optimizer.state_dict()])
    # Both round to bfloat16, where one rounding that falls the other way changes a step by a few percent.
    assert_same(*results, rtol=0, atol=0.05 * options.get("lr", 1e-3))


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize(
    "options",
    [
        {"lr": 0.1, "max_iter": 4},
        {"lr": 0.2, "max_iter": 9, "max_eval": 3, "history_size": 2},
        {"line_search_fn": "strong_wolfe", "max_iter": 6},
        {"line_search_fn": "strong_wolfe", "max_iter": 1},
        {"line_search_fn": "strong_wolfe", "lr": 30, "history_size": 3, "max_iter": 5, "max_eval": 40},
        {"line_search_fn": "strong_wolfe", "lr": 1e-3, "max_iter": 5, "max_eval": 7},
        {"line_search_fn": "strong_wolfe", "tolerance_grad": 0.5},
        {"line_search_fn": "strong_wolfe", "tolerance_change": 0.1},
    ],
)
def test_lbfgs(options, dtype):
    results = []
    for library in LIBRARIES:
        x, unused = parameters_in(library, dtype, [(6,), (2,)])
        optimizer = library.optim.LBFGS([x, unused], **options)

        def rosenbrock(x=x, optimizer=optimizer):
            optimizer.zero_grad()
            loss = (10 * (x[1:] - x[:-1] ** 2).abs() ** 2 + (1 - x[:-1]).abs() ** 2).sum()
            loss.backward()
            return loss

        losses = [optimizer.step(rosenbrock) for _ in range(3)]
        results.append([losses, x, {key: value for key, value in optimizer.state[x].items() if key != "al"}])
    assert_same(*results, rtol=1e-6, atol=1e-8)


# Not SGD with momentum, whose first velocity PyTorch cuts from the graph.
@pytest.mark.parametrize(
    ("name", "options"), [("SGD", {}), *(case for case in FIRST_ORDER if case[0] in ("Adam", "AdamW"))]
)
def test_differentiable_steps(name, options):
    results = []
    for library in LIBRARIES:
        (start,) = parameters_in(library, shapes=[(4,)])
        p = start.clone()
        optimizer = getattr(library.optim, name)([p], **options, differentiable=True)
        p.grad = start.sin()
        optimizer.step()
        results.append([p, *library.autograd.grad((p * p).sum(), start)])
    assert_same(*results)


def scheduled(library, name, kind="SGD", lr=0.1):
    a, b, _ = parameters_in(library)
    optimizer = getattr(library.optim, kind)([{"params": a}, {"params": b, "lr": 0.5}], lr=lr)
    return SCHEDULES[name](library.optim.lr_scheduler, optimizer)


def history(schedule, epochs):
    rows = []
    for epoch in epochs:
        rows.append(copy.deepcopy([schedule.get_last_lr(), schedule.optimizer.state_dict()["param_groups"]]))
        advance(schedule, epoch)
    return rows


@pytest.mark.parametrize("kind", ["SGD", "AdamW"])
@pytest.mark.parametrize("name", SCHEDULES)
def test_schedules(name, kind):
    ours, theirs = (scheduled(library, name, kind) for library in LIBRARIES)
    assert_same(history(ours, range(14)), history(theirs, range(14)))
    assert ours.state_dict().keys() == theirs.state_dict().keys()


@pytest.mark.parametrize("name", SCHEDULES)
@pytest.mark.parametrize("stop", [1, 5])
@pytest.mark.parametrize("order", [1, -1])
def test_a_schedule_continues_in_the_other_library(name, stop, order):
    first, second = (scheduled(library, name) for library in LIBRARIES[::order])
    history(first, range(stop))
    second.optimizer.load_state_dict(first.optimizer.state_dict())
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    assert_same(history(second, range(stop, 14)), history(first, range(stop, 14)))


@pytest.mark.parametrize("last_epoch", [2, 3])
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("StepLR", (2,)),
        ("MultiStepLR", ([4, 6],)),
        ("ConstantLR", (0.5, 4)),
        ("LinearLR", (0.5, 1, 8)),
        ("ExponentialLR", (0.5,)),
        ("PolynomialLR", (9,)),
        ("CosineAnnealingLR", (9,)),
        ("CosineAnnealingWarmRestarts", (5,)),
        ("LambdaLR", (lambda e: 1 / (1 + e),)),
        ("MultiplicativeLR", (lambda e: 0.5,)),
    ],
)
@pytest.mark.filterwarnings("ignore:The epoch parameter")
def test_resuming_by_last_epoch_and_jumping(name, arguments, last_epoch):
    results = []
    for library in LIBRARIES:
        optimizer = library.optim.SGD([{"params": parameters_in(library), "initial_lr": 0.3}], lr=0.1)
        schedule = getattr(library.optim.lr_scheduler, name)(optimizer, *arguments, last_epoch=last_epoch)
        rows = history(schedule, range(4))
        schedule.step(6.5 if "Restarts" in name else 6)
        results.append(rows + history(schedule, range(2)))
    assert_same(*results)


@pytest.mark.parametrize(
    "options",
    [
        lambda swa: {},
        lambda swa: {"avg_fn": swa.get_ema_avg_fn(0.7), "use_buffers": True},
        lambda swa: {"multi_avg_fn": swa.get_ema_multi_avg_fn(0.7)},
        lambda swa: {"multi_avg_fn": swa.get_swa_multi_avg_fn()},
    ],
)
@pytest.mark.parametrize("annealing", [(3, "cos"), (4, "linear"), (0, "cos")])
def test_weight_averaging(options, annealing):
    results = []
    for library in LIBRARIES:
        swa, model = library.optim.swa_utils, library.nn.BatchNorm1d(3).double()
        batches = [x.detach() for x in parameters_in(library, shapes=[(4, 3)] * 6)]
        optimizer, average = (
            library.optim.SGD(model.parameters(), 0.1),
            swa.AveragedModel(model, **options(swa)),
        )
        schedule = swa.SWALR(optimizer, 0.02, *annealing)
        for x in batches:
            optimizer.zero_grad()
            model(x).sin().sum().backward()
            advance(schedule, 0)
            average.update_parameters(model)
        before = copy.deepcopy(average.state_dict())
        swa.update_bn(batches, average)
        results.append([before, average.state_dict(), schedule.state_dict()])
    assert_same(*results)
