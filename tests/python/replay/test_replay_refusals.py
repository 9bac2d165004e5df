"""What a replay could not repeat is an error that names the user's line, and leaves everything usable."""

import contextlib
import copy

import numpy as np
import pytest

import tapegrad as tg
from tapegrad import nn, optim


def hooked_backward(x):
    y = x.clone().requires_grad_()
    y.register_hook(lambda gradient: gradient)
    y.sum().backward()


def swallowed(x):
    with contextlib.suppress(RuntimeError):
        x.tolist()


def picked_then_changed(x):
    picked = x[x.argmax()]
    x.zero_()
    return picked + 1


def trained(make):
    return make(optim.SGD([tg.ones(1, requires_grad=True)], lr=0.1))


WEIGHT = tg.ones(3, requires_grad=True)
COMPUTED = WEIGHT * 2
SCHEDULE = trained(lambda optimizer: optim.lr_scheduler.StepLR(optimizer, 1))

REFUSED = {
    "item": (lambda x: x.sum().item(), "with item"),
    "bool": (lambda x: x if x.sum() > 0 else -x, "with bool"),
    "float": (lambda x: float(x[0]), "with float"),
    "constant": (lambda x: tg.ones(()).item(), "with item"),
    "size": (lambda x: tg.zeros(x.argmax()), "with index"),
    "slice": (lambda x: x[: x.argmax()], "with index"),
    "numpy": (lambda x: x.numpy(), "with numpy"),
    "asarray": (lambda x: np.asarray(x), "with numpy"),
    "dlpack": (lambda x: np.from_dlpack(x), "with __dlpack__"),
    "tolist": (lambda x: x.tolist(), "with tolist"),
    "deepcopy": (lambda x: copy.deepcopy(x), "with copy"),
    "print": (lambda x: repr(x), "reads a tensor's value"),
    "equal": (lambda x: tg.equal(x, x), "reads a tensor's value"),
    "mask": (lambda x: x[x > 0], "shape or steps depend"),
    "nonzero": (lambda x: x.nonzero(), "shape or steps depend"),
    "arange": (lambda x: tg.arange(x.sum()), "(shape or steps depend|reads a tensor's value)"),
    "unique": (lambda x: x.unique(), "unique"),
    "bincount": (lambda x: x.long().bincount(), "bincount"),
    "repeats": (lambda x: x.repeat_interleave(x.long()), "repeat_interleave"),
    "swallowed": (swallowed, "with tolist"),
    "hook": (hooked_backward, "Python hook"),
    "scheduler": (lambda x: SCHEDULE.step(), "StepLR"),
    "object": (lambda x: iter([x]), "returns a list_iterator"),
    "graph in a gradient": (
        lambda x: x.requires_grad_().exp().sum().backward(create_graph=True),
        "leaves a .grad",
    ),
    "graph in an argument": (lambda x: x.mul_(WEIGHT).detach(), "into a tensor from outside"),
    "older graph": (lambda x: (x * COMPUTED).sum().backward(), "graph from before the call"),
    "array": (lambda x: tg.from_numpy(np.zeros(3)).add_(x), "an array's memory"),
    "picked view": (lambda x: x[x.argmax()].add_(1), "0-d tensor picked"),
    "picked source": (picked_then_changed, "0-d tensor picked"),
}


@pytest.mark.parametrize(("function", "message"), REFUSED.values(), ids=REFUSED)
def test_it_is_refused_every_time(function, message):
    step = tg.replay(function)
    for _ in range(2):
        with pytest.raises(RuntimeError, match=f"(?s)replay: .*{message}.*test_replay_refusals.py:[0-9]+: "):
            step(tg.tensor([1.0, 2.0, 3.0]))
    assert tg.ones(()).item() == 1
    assert not tg._C._must_run_eagerly()


def test_the_error_quotes_the_line():
    @tg.replay
    def reads(x):
        loss = x.sum()
        print(loss.item())

    @tg.replay
    def returns(x):
        loss = (x * WEIGHT).sum()
        return loss, iter([])

    with pytest.raises(RuntimeError, match=r": print\(loss.item\(\)\)"):
        reads(tg.ones(3))
    with pytest.raises(
        RuntimeError, match=r": return loss, iter\(\[\]\)\n  called at .*: returns\(tg.ones\(3\)\)"
    ):
        returns(tg.ones(3))


@pytest.mark.parametrize(
    "register",
    [
        lambda model: model[0].weight.register_hook(lambda gradient: None),
        lambda model: model[0].register_forward_hook(lambda *_: None),
        lambda model: nn.modules.module.register_module_forward_pre_hook(lambda *_: None),
    ],
)
def test_a_hook_that_comes_later_is_noticed(register):
    model = nn.Sequential(nn.Linear(2, 2))
    step = tg.replay(lambda: model.zero_grad() or model(tg.ones(2)).sum().backward())
    step()
    step()
    with register(model), pytest.raises(RuntimeError, match=r"replay: .*hook"):
        step()
    step()
    assert model[0].bias.grad.tolist() == [1, 1]


def test_bad_arguments():
    with pytest.raises(TypeError, match="replay: expected a function"):
        tg.replay(3)
    with pytest.raises(TypeError, match=r"replay: .*from_numpy"):
        tg.replay(lambda x: x)(np.ones(2))


@pytest.mark.parametrize(
    ("check", "good", "bad", "error"),
    [
        (lambda i: tg.ones(3)[i], [2], [3], IndexError),
        (lambda i: nn.functional.embedding(i, tg.ones(3, 2)), [2], [-1], IndexError),
        (lambda i: tg.zeros(3).index_fill_(0, i, 1), [2], [3], IndexError),
        (lambda i: 1 // i, [2], [0], RuntimeError),
        (lambda i: tg.ones(2, dtype=tg.int8).clamp(max=i), 2, 300, RuntimeError),
        (tg.bernoulli, [0.5], [2.0], RuntimeError),
        (tg.linalg.cholesky, [[1.0]], [[-1.0]], tg.linalg.LinAlgError),
    ],
)
def test_a_dead_op_still_checks_its_values(check, good, bad, error):
    step = tg.replay(lambda x: check(x).ndim)
    step(tg.tensor(good))
    with pytest.raises(error):
        step(tg.tensor(bad))
    step(tg.tensor(good))
    assert step.statistics()[:2] == (1, 1)


def test_a_call_that_failed_or_caught_a_failure_is_not_kept():
    @tg.replay
    def step(i, catches):
        try:
            return tg.arange(3)[i]
        except IndexError:
            if not catches:
                raise
            return i * 0 - 1

    with pytest.raises(IndexError):
        step(tg.tensor([5]), False)
    assert [step(tg.tensor([i]), True).item() for i in (5, 1, 2)] == [-1, 1, 2]
    assert step(tg.tensor([1]), False) == 1
