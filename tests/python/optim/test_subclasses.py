"""Optimizers as users write them, hooks, and both under replay."""

import copy
import inspect

import pytest

import tapegrad as tg
from cases.optimizers import FIRST_ORDER
from tapegrad import nn, optim
from tapegrad.optim import lr_scheduler
from tapegrad.optim.optimizer import register_optimizer_step_post_hook, required


class Signum(optim.Optimizer):
    def __init__(self, params, lr=required, beta=0.5):
        super().__init__(params, {"lr": lr, "beta": beta})

    def __setstate__(self, state):
        super().__setstate__(state)
        for group in self.param_groups:
            group.setdefault("restored", True)

    @tg.no_grad()
    def step(self, closure=None):
        for group in self.param_groups:
            for p in group["params"]:
                if not self.state[p]:
                    self.state[p]["mean"] = tg.zeros_like(p)
            means = [self.state[p]["mean"] for p in group["params"]]
            tg._foreach_lerp_(means, [p.grad for p in group["params"]], 1 - group["beta"])
            tg._foreach_add_(group["params"], tg._foreach_sign(means), alpha=-group["lr"])


class Counting(optim.SGD):
    """Keeps a count in Python, which a replay cannot raise."""

    count = 0

    def step(self, closure=None):
        self.count += 1
        return super().step(closure) if self.count % 2 else None


class Wrapper(optim.Optimizer):
    def __init__(self, inner):
        self.inner, self.param_groups, self.state = inner, inner.param_groups, inner.state

    def step(self):
        self.inner.step()


class TwoHalves(optim.SGD):
    @tg.no_grad()
    def shrink(self):
        for group in self.param_groups:
            tg._foreach_mul_(group["params"], 1 - group["lr"])


def with_gradient():
    p = nn.Parameter(tg.ones(2))
    p.grad = tg.ones(2)
    return p


def test_a_subclass_steps_saves_and_is_scheduled():
    optimizer = Signum([("weight", p := with_gradient())], lr=0.5)
    schedule = lr_scheduler.ExponentialLR(Wrapper(optimizer), 0.5)
    for _ in range(2):
        schedule.optimizer.step()
        schedule.step()
    optimizer.state["epoch"] = 3
    other = Signum([q := with_gradient()], lr=1)
    other.load_state_dict(optimizer.state_dict())
    assert (
        p.tolist() == [0.25] * 2
        and other.state[q]["mean"].tolist() == [0.75] * 2
        and other.state["epoch"] == 3
    )
    assert [other.param_groups[0][key] for key in ("lr", "param_names", "restored")] == [
        0.125,
        ["weight"],
        True,
    ]
    assert list(inspect.signature(other.step).parameters) == ["closure"]
    with pytest.raises(ValueError, match="lacks lr"):
        Signum([p])


def test_step_hooks_run_once_and_in_order():
    optimizer, events = Counting([with_gradient()]), []
    handles = [
        register_optimizer_step_post_hook(lambda *_: events.append("global")),
        optimizer.register_step_post_hook(lambda *_: events.append("after")),
        optimizer.register_step_pre_hook(
            lambda _, args, kwargs: (args, {"closure": lambda: events.append("closure")})
        ),
    ]
    try:
        optimizer.step()
    finally:
        for handle in handles * 2:
            handle.remove()
    optimizer.step()
    assert events == ["closure", "after", "global"] and copy.deepcopy(optimizer).count == 2


def test_state_hooks():
    optimizer, events = optim.SGD([with_gradient()]), []
    optimizer.register_state_dict_pre_hook(lambda _: events.append("second"))
    optimizer.register_state_dict_pre_hook(lambda _: events.append("first"), prepend=True)
    optimizer.register_state_dict_post_hook(lambda _, state: {"inner": state})
    optimizer.register_load_state_dict_pre_hook(lambda _, state: state["inner"])
    optimizer.register_load_state_dict_post_hook(lambda _: events.append("loaded"))
    optimizer.load_state_dict(optimizer.state_dict())
    assert events == ["first", "second", "loaded"]


def test_foreach_functions():
    xs, ys = [tg.tensor([3.0, 4.0]), tg.tensor([2.0])], [tg.ones(2), tg.ones(1)]
    assert [x.item() for x in tg._foreach_norm(xs)] == [5, 2]
    assert [x.tolist() for x in tg._foreach_pow(2, xs)] == [[8, 16], [4]]
    assert [x.tolist() for x in tg._foreach_maximum(xs, [3.5, 1])] == [[3.5, 4], [2]]
    for factors in ([1, 10], tg.tensor([1.0, 10.0])):
        assert [x.tolist() for x in tg._foreach_addcmul(ys, xs, xs, factors)] == [[10, 17], [41]]
    with pytest.raises(RuntimeError, match=r"_foreach_add_.*\[1, 2\]"):
        tg._foreach_add_(xs, ys[:1])
    tg._foreach_addcdiv_(xs, xs, ys, value=-1)
    assert not any(x.any() for x in xs)


def trained(make, wrap, between):
    tg.manual_seed(0)
    model, x = nn.Linear(3, 2, bias=False), tg.randn(4, 3)
    optimizer = make(model.parameters())
    update = getattr(optimizer, "shrink", optimizer.step)

    @wrap
    def step(x):
        optimizer.zero_grad()
        model(x).sin().sum().backward()
        update()

    for number in range(9):
        step(x)
        between(optimizer, number)
    return model.weight, step


def replayed_like_eager(make, between):
    (expected, _), (found, step) = (trained(make, wrap, between) for wrap in (lambda f: f, tg.replay))
    assert tg.allclose(found, expected, atol=1e-6)
    return step.statistics()


def change_numbers(optimizer, _):
    group = optimizer.param_groups[0]
    for name in {"lr", "weight_decay", "momentum", "eps"} & group.keys():
        group[name] *= 0.9
    if "betas" in group:
        group["betas"] = tuple(0.99 * beta for beta in group["betas"])


@pytest.mark.parametrize(
    ("name", "options"), [*FIRST_ORDER[11:], ("Muon", {}), ("Adam", {"lr": tg.tensor(0.1)})]
)
def test_new_numbers_reach_a_replay_without_recording(name, options):
    statistics = replayed_like_eager(
        lambda ps: getattr(optim, name)(ps, **copy.deepcopy(options)), change_numbers
    )
    assert statistics.recordings <= 3


@pytest.mark.parametrize(
    "change",
    [
        lambda o: o.state.clear(),
        lambda o: o.load_state_dict(copy.deepcopy(o.state_dict())),
        lambda o: o.param_groups[0].update(maximize=True),
        lambda o: o.param_groups[0].update(momentum=0, amsgrad=True),
        lambda o: o.param_groups[0].update(lr=tg.tensor(0.3)),
        lambda o: o.param_groups.__setitem__(0, o.param_groups[0] | {"lr": 0.3}),
    ],
)
@pytest.mark.parametrize("make", [optim.Adam, lambda ps: optim.SGD(ps, 0.1, 0.5, 0.5)])
def test_other_changes_reach_a_replay(make, change):
    assert replayed_like_eager(make, lambda o, number: number == 4 and change(o)).replays >= 3


def test_a_subclass_that_counts_in_python_is_called_plainly():
    with pytest.warns(UserWarning, match="it changes '.*count'"):
        assert replayed_like_eager(lambda ps: Counting(ps, 0.1), change_numbers).replays == 0


@pytest.mark.parametrize("kind", [Signum, TwoHalves])
def test_a_subclass_never_goes_stale(kind):
    statistics = replayed_like_eager(lambda ps: kind(ps, 0.1), lambda o, n: n == 4 and change_numbers(o, n))
    assert statistics.replays >= 4


def test_what_a_replay_would_skip_is_refused():
    optimizer = optim.SGD([p := with_gradient()])
    schedule, lbfgs = lr_scheduler.StepLR(optimizer, 1), optim.LBFGS([p])
    step = tg.replay(lambda: optimizer.step())
    for _ in range(3):
        step()
    optimizer.register_step_post_hook(lambda *_: None)
    for call, name in [
        (step, "hook"),
        (tg.replay(schedule.step), "StepLR"),
        (tg.replay(lambda: lbfgs.step(p.sum)), "LBFGS"),
    ]:
        with pytest.raises(RuntimeError, match=f"replay.*{name}"):
            call()


def test_an_optimizer_steps_the_parameters_and_state_that_it_is_lent():
    def stepped(lr, steps):
        weight = nn.Parameter(tg.ones(2))
        weight.grad = tg.tensor([1.0, -2.0])
        optimizer = optim.Adam([weight], lr=lr)
        for _ in range(steps):
            optimizer.step()
        return weight, optimizer

    (own, optimizer), (lent, lender), (expected, reference) = (
        stepped(0.1, 1),
        stepped(0.3, 2),
        stepped(0.3, 3),
    )
    before = copy.deepcopy((own, optimizer.state_dict()))
    with (
        pytest.raises(KeyError),
        optim.swap_in_optimizer_params_and_state(optimizer, {"w": lent}, lender.state_dict()),
    ):
        optimizer.step()
        raise KeyError
    tg.testing.assert_close((lent, lender.state[lent]), (expected, reference.state[expected]))
    tg.testing.assert_close((own, optimizer.state_dict()["state"]), (before[0], before[1]["state"]))
    assert optimizer.param_groups[0]["lr"] == 0.1 and optimizer.param_groups[0]["params"][0] is own
    with pytest.raises(RuntimeError, match="0 tensors"):
        optim.swap_in_optimizer_params_and_state(optimizer, {}, lender.state_dict()).__enter__()
