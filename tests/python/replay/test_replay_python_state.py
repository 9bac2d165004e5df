"""A replay never freezes the Python state that its function reads or changes."""

import collections
import enum
import functools
import itertools
import operator
import random
import sys
import types

import numpy as np
import pytest

import tapegrad as tg

SCALE = tg.tensor(2.0)


def test_python_side_effects_happen_only_while_recording():
    calls, count = [], 0

    @tg.replay
    def double(x):
        nonlocal count
        count += 1
        calls.append("ran")
        return x * 2

    results = [double(tg.full((3,), float(i))) for i in range(4)]
    assert [r.tolist() for r in results] == [[2.0 * i] * 3 for i in range(4)]
    assert (count, calls, double.__name__) == (1, ["ran"], "double")
    count = 0
    calls.clear()
    double(tg.ones(3))
    assert (count, calls) == (0, [])


def test_a_log_of_tensors_is_a_side_effect():
    log = []
    step = tg.replay(lambda x: log.append(x + 1) or x * 2)
    assert [step(tg.tensor(i)).item() for i in range(5)] == [0, 2, 4, 6, 8]
    assert len(log) == 2


def test_rebound_variables_are_read_afresh(monkeypatch):
    class Settings:
        power = 1

    shift, settings, table, listed = tg.tensor(0.0), Settings(), {"gain": 1.0}, [tg.tensor(0.0)]

    def helper(x):
        return x * SCALE * table["gain"]

    def function(x):
        return (helper(x) + shift + sum(listed)) ** settings.power

    step, x, kept = tg.replay(function), tg.tensor(1.0), [shift, listed[0]]

    def check():
        assert step(x) == function(x) == step(x)

    check()
    settings.unrelated = kept
    check()
    assert step.statistics().recordings == 1
    shift = tg.tensor(3.0)
    check()
    monkeypatch.setitem(globals(), "SCALE", tg.tensor(5.0))
    check()
    table["gain"] = 2.0
    check()
    listed.append(tg.tensor(1.0))
    check()
    Settings.power = 2
    check()
    settings.power = 3
    check()


def test_an_attribute_or_a_key_that_was_absent():
    box, options = types.SimpleNamespace(), {"scale": 1}
    step = tg.replay(
        lambda: tg.ones(()) * options["scale"] * options.get("gain", 1) + getattr(box, "shift", 0)
    )
    assert step() == step() == 1
    box.shift = 2
    assert step() == step() == 3
    options["gain"] = 5
    assert step() == step() == 7


def carried_tensor():
    state, history = tg.zeros(()), []

    def step():
        nonlocal state
        history.append(state)
        state = state + 1
        return state

    return step


def carried_attribute():
    box = types.SimpleNamespace(state=tg.zeros(()))

    def step():
        box.state = box.state + 1
        return box.state

    return step


def carried_in_a_queue():
    queue = collections.deque([tg.zeros(())])
    return lambda: queue.append(queue[-1] + 1) or queue[-1] * 1


def carried_in_an_argument():
    return lambda box: box.update(state=box["state"] + 1) or box["state"]


def counted():
    count = 0

    def step():
        nonlocal count
        count += 1
        return tg.ones(()) * count

    return step


def decayed():
    rate = [1.0]

    def step():
        rate[0] *= 0.5
        return tg.ones(()) * rate[0]

    return step


def moved():
    box = types.SimpleNamespace(place=(0, 0))

    def step():
        box.place = (box.place[0] + 1, 0)
        return tg.tensor(box.place).sum()

    return step


def iterated():
    batches = iter(tg.arange(20.0).unbind())
    return lambda: next(batches) * 1


def drawn_by_numpy():
    rng = np.random.default_rng(0)
    return lambda: tg.tensor(rng.random())


def drawn_by_python():
    random.seed(0)
    return lambda: tg.tensor(random.random())


@pytest.mark.parametrize(
    "make",
    [
        *(carried_tensor, carried_attribute, carried_in_a_queue, carried_in_an_argument),
        *(counted, decayed, moved, iterated, drawn_by_numpy, drawn_by_python),
    ],
)
def test_state_that_python_carries_between_calls_is_never_frozen(make):
    def results(wrap):
        step = wrap(make())
        arguments = [{"state": tg.zeros(())}] if make is carried_in_an_argument else []
        return [step(*arguments).item() for _ in range(12)]

    with pytest.warns(
        UserWarning, match="keeps being recorded again.* it (changes|takes|draws|hands|replaces)"
    ):
        assert results(tg.replay) == results(lambda step: step)


def test_what_only_a_first_call_does_is_not_replayed():
    total, is_first = tg.zeros(()), True

    @tg.replay
    def step():
        nonlocal is_first
        if is_first:
            total.fill_(10)
            is_first = False
        return total.add_(1).clone()

    assert [step().item() for _ in range(4)] == [11, 12, 13, 14]
    assert step.statistics().recordings == 2


def test_state_that_is_reached_without_its_name(monkeypatch):
    class Settings:
        pass

    class Wrapper:
        def __init__(self, function):
            functools.update_wrapper(self, function)

        def __call__(self):
            return self.scale0

    class Reader:
        def __init__(self):
            self.value = settings.scale0

    class Choice(enum.Enum):
        ONLY = 1

        def read(self):
            return settings.scale0

    def imported():
        import replayed_settings

        return replayed_settings.scale0

    settings, weight, wrapper, module = Settings(), tg.ones(1), Wrapper(print), types.ModuleType("settings")
    names, getter, choice = ["scale0"], operator.attrgetter("scale0"), Choice.ONLY
    monkeypatch.setitem(sys.modules, "replayed_settings", module)
    for holder, read in [
        (weight, lambda: weight.scale0),
        (wrapper, wrapper),
        (module, imported),
        (settings, lambda: getattr(settings, f"scale{len(names) - 1}")),
        (settings, lambda: getattr(settings, names[0])),
        (settings, lambda: sum(vars(settings).values())),
        (settings, lambda: getter(settings)),
        (settings, lambda: Reader().value),
        (settings, choice.read),
    ]:
        step = tg.replay(lambda read: tg.ones(()) * read())
        for value in (1, 1, 2):
            holder.scale0 = value
            assert step(read) == value
        assert step.statistics().replays == 1


def test_a_method_that_is_replaced():
    class Scaler:
        def scale(self, x):
            return x * 2

    scaler = Scaler()
    step = tg.replay(lambda: scaler.scale(tg.ones(())))
    assert step() == 2
    Scaler.scale = lambda self, x: x * 3
    assert step() == 3
    scaler.scale = lambda x: x * 4
    assert step() == 4


def test_counts_that_the_function_uses():
    state, count, seen, queue, numbers = types.SimpleNamespace(n=0), 0, [], [1, 2, 3], itertools.count(1)

    def through_a_local():
        n = state.n + 1
        state.n = n
        return n

    def in_an_expression():
        nonlocal count
        return (count := count + 1)

    for take in (
        through_a_local,
        in_an_expression,
        lambda: seen.append(0) or len(seen),
        lambda: queue.pop(0),
        lambda: next(numbers),
    ):
        step = tg.replay(lambda take: tg.ones(()) * take())
        assert [step(take).item() for _ in range(3)] == [1, 2, 3]


def test_a_learning_rate_that_changes_between_steps_of_one_call():
    weight = tg.zeros((), requires_grad=True)
    optimizer, weight.grad = tg.optim.SGD([weight]), tg.ones(())

    @tg.replay
    def step():
        for rate in (1.0, 2.0):
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()

    for _ in range(4):
        step()
    assert weight == -12
