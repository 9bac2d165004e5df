import copy
import math
import pickle

import pytest

import tapegrad as tg
from cases.optimizers import SCHEDULES, advance
from tapegrad import optim
from tapegrad.optim import lr_scheduler as s


def sgd(lr=1.0):
    return optim.SGD([{"params": tg.ones(1)}, {"params": tg.ones(1), "lr": 0.5}], lr=lr)


def rates(schedule, epochs):
    found = []
    for epoch in epochs:
        found.append(float(schedule.optimizer.param_groups[0]["lr"]))
        assert found[-1] == schedule.get_last_lr()[0]
        advance(schedule, epoch)
    return found


class Warm(s._LRScheduler):
    def __init__(self, optimizer, length, last_epoch=-1):
        self.length = length
        super().__init__(optimizer, last_epoch)

    def get_lr(self):
        assert self._get_lr_called_within_step
        return [base * min(1, self._step_count / self.length) for base in self.base_lrs]


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda o: Warm(o, 4), [0.25, 0.5, 0.75, 1, 1]),
        (lambda o: s.StepLR(o, 2), [1, 1, 0.1, 0.1, 0.01]),
        (lambda o: s.MultiStepLR(o, [3, 1, 1]), [1, 0.01, 0.01, 0.001]),
        (lambda o: s.ExponentialLR(o, 0.5), [1, 0.5, 0.25]),
        (lambda o: s.ConstantLR(o, 0, 2), [0, 0, 1, 1]),
        (lambda o: s.LinearLR(o, 0.5, 0, 2), [0.5, 0.25, 0, 0]),
        (lambda o: s.PolynomialLR(o, 2, 2), [1, 0.25, 0, 0]),
        (lambda o: s.CosineAnnealingLR(o, 2, 0.2), [1, 0.6, 0.2, 0.6, 1, 0.6]),
        (lambda o: s.CosineAnnealingWarmRestarts(o, 1, 2), [1, 1, 0.5, 1]),
        (lambda o: s.LambdaLR(o, lambda e: e + 1), [1, 2, 3, 4]),
        (lambda o: s.MultiplicativeLR(o, lambda e: e + 1), [1, 2, 6, 24]),
        (lambda o: s.CyclicLR(o, 1, 3, 2, mode="triangular2"), [1, 2, 3, 2, 1, 1.5, 2]),
        (
            lambda o: s.OneCycleLR(o, 4, 5, None, None, 0.6, div_factor=2, final_div_factor=2),
            [2, 3, 4, 2.5, 1],
        ),
        (lambda o: s.OneCycleLR(o, 4, 2, pct_start=0.5), [4, 1.6e-5]),
        (lambda o: s.ReduceLROnPlateau(o, patience=1, min_lr=0.05), [1, 1, 1, 1, 0.1, 0.1, 0.05]),
        (lambda o: s.ChainedScheduler([s.ConstantLR(o, 0.1, 2), s.ExponentialLR(o, 2)]), [0.1, 0.2, 4]),
        (lambda o: s.SequentialLR(o, [Warm(o, 4), s.ExponentialLR(o, 2)], [2]), [0.25, 0.5, 1, 2]),
        (lambda o: s.SequentialLR(o, [Warm(o, 4), s.ExponentialLR(o, 2)], [0]), [1, 2]),
        (lambda o: s.SequentialLR(o, [Warm(o, 4), s.ExponentialLR(o, 2)], [2], last_epoch=2), [2, 4]),
        (
            lambda o: s.SequentialLR(
                o, [Warm(o, 4), s.SequentialLR(o, [s.ConstantLR(o, 0.1), s.ExponentialLR(o, 2)], [1])], [1]
            ),
            [0.25, 0.1, 1, 2],
        ),
    ],
)
def test_rates(make, expected):
    assert rates(make(sgd()), range(len(expected))) == pytest.approx(expected)


@pytest.mark.parametrize("name", SCHEDULES)
def test_a_saved_schedule_continues(name, tmp_path):
    first, second = (SCHEDULES[name](s, sgd()) for _ in range(2))
    rates(first, range(5))
    tg.save([first.optimizer.state_dict(), first.state_dict()], tmp_path / "state")
    third = copy.deepcopy(first)
    for target, state in zip((second.optimizer, second), tg.load(tmp_path / "state"), strict=True):
        target.load_state_dict(state)
    assert rates(first, range(5, 14)) == rates(second, range(5, 14)) == rates(third, range(5, 14))


def settings(optimizer):
    return [{name: group[name] for name in ("lr", "momentum")} for group in optimizer.param_groups]


@pytest.mark.parametrize("name", SCHEDULES)
@pytest.mark.parametrize("rate", [float, tg.tensor])
def test_a_schedule_may_be_made_after_its_optimizer_is_loaded(name, rate):
    first, optimizer = SCHEDULES[name](s, sgd(rate(1.0))), sgd(rate(1.0))
    rates(first, range(5))
    optimizer.load_state_dict(first.optimizer.state_dict())
    second = SCHEDULES[name](s, optimizer)
    second.load_state_dict(first.state_dict())
    assert settings(optimizer) == settings(first.optimizer)
    assert rates(second, range(5, 14)) == rates(first, range(5, 14))


@pytest.mark.parametrize("is_loaded_first", [True, False])
def test_two_schedules_and_a_rate_set_by_hand_resume(is_loaded_first):
    def schedules(optimizer):
        return [s.LinearLR(optimizer, 0.5), s.ConstantLR(optimizer, 0.1)]

    first, second = sgd(), sgd()
    saved = schedules(first)
    for schedule in saved:
        schedule.step()
    first.param_groups[0]["lr"] = 7
    if is_loaded_first:
        second.load_state_dict(first.state_dict())
    made = schedules(second)
    if not is_loaded_first:
        second.load_state_dict(first.state_dict())
    for schedule, original in zip(made, saved, strict=True):
        schedule.load_state_dict(original.state_dict())
    assert settings(second) == settings(first)


@pytest.mark.parametrize("name", SCHEDULES)
def test_a_tensor_rate_is_written_in_place(name):
    lr = tg.tensor(1.0, dtype=tg.float64)
    schedule = SCHEDULES[name](s, sgd(lr))
    assert rates(schedule, range(14)) == pytest.approx(rates(SCHEDULES[name](s, sgd()), range(14)))
    assert schedule.optimizer.param_groups[0]["lr"] is lr


class Power:
    def __init__(self, base):
        self.base = base

    def __call__(self, epoch):
        return self.base**epoch


def test_a_callable_object_is_part_of_the_state():
    schedule = s.LambdaLR(sgd(), Power(1))
    schedule.load_state_dict(s.LambdaLR(sgd(), Power(2)).state_dict())
    assert rates(pickle.loads(pickle.dumps(schedule)), range(3)) == [1, 2, 4]


def test_a_long_cosine_does_not_drift():
    found = rates(s.CosineAnnealingLR(sgd(), 2000), range(2001))
    assert found == pytest.approx([(1 + math.cos(math.pi * e / 2000)) / 2 for e in range(2001)], abs=1e-12)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda o: s.StepLR(o.param_groups, 1), TypeError, "not an Optimizer"),
        (lambda o: s.StepLR(o, 0), ValueError, "step_size"),
        (lambda o: s.StepLR(o, 1, last_epoch=3), KeyError, "initial_lr"),
        (lambda o: s.LinearLR(o, 0), ValueError, "start_factor"),
        (lambda o: s.LambdaLR(o, [abs]), ValueError, "each of the 2 groups"),
        (lambda o: s.OneCycleLR(o, 1), ValueError, "total_steps"),
        (lambda o: rates(s.OneCycleLR(o, 1, 3), range(4)), ValueError, "step 4 times"),
        (lambda o: s.CyclicLR(optim.Adagrad([tg.ones(1)]), 1, 2), ValueError, "cycle_momentum=False"),
        (lambda o: s.ReduceLROnPlateau(o, "lowest"), ValueError, "mode"),
        (lambda o: s.SequentialLR(o, [Warm(o, 1)], [1]), ValueError, "milestones"),
        (lambda o: s.ChainedScheduler([Warm(o, 1), Warm(sgd(), 1)]), ValueError, "another optimizer"),
        (lambda o: s.ChainedScheduler([s.ReduceLROnPlateau(o)]), ValueError, "needs a metric"),
    ],
)
def test_misuse_is_explained(call, kind, message):
    with pytest.raises(kind, match=message):
        call(sgd())
