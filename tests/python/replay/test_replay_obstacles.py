"""A function that changes Python state, or reaches what cannot be watched, warns once and is then the plain function."""

import collections
import contextvars
import copy
import datetime
import functools
import importlib
import itertools
import os
import pickle
import random
import threading
import time
import types
import weakref

import numpy as np
import pytest

import tapegrad as tg
from tapegrad import models, nn

# Each makes new state, and gives a function of a tensor that uses it.
PROGRAMS = {}


def program(message):
    def register(make):
        PROGRAMS[make.__name__] = make, message

    return register


@program("changes 'state'")
def carried_tensor():
    state = tg.zeros(())

    def step(x):
        nonlocal state
        state = state + x
        return state

    return step


@program("changes 'layer.calls'")
def counter_in_a_layer():
    class WarmingUp(nn.Module):
        calls = 0

        def forward(self, x):
            self.calls += 1
            return x * min(self.calls / 4, 1)

    layer = WarmingUp()
    return lambda x: layer(x * 1)


@program("changes 'calls'")
def counter_on_the_function():
    def step(x):
        step.calls += 1
        return x * step.calls

    step.calls = 0
    return step


@program("changes")
def mutable_default():
    return lambda x, seen=[]: seen.append(0) or x * len(seen)


@program("changes 'flags'")
def alternation():
    flags = [False]
    return lambda x: flags.append(not flags.pop()) or x * flags[0]


@program("changes 'window'")
def sliding_window():
    window = collections.deque(maxlen=2)
    return lambda x: window.append(x) or sum(window)


@program("changes 'counts'")
def counter_in_an_array():
    counts = np.zeros(1)
    return lambda x: x * float(np.add(counts, 1, out=counts)[0])


@program("changes 'mirror'")
def array_on_a_written_tensors_memory():
    last = tg.zeros(())
    mirror = last.numpy()
    return lambda x: last.copy_(x // 3) * 0 + float(mirror)


@program("changes 'cache")
def key_value_cache():
    config = models.DecoderConfig(vocabulary_size=8, context=16, width=32, layers=1)
    model, cache = models.Decoder(config).eval(), models.KVCache()
    return tg.no_grad()(lambda x: model(x.long().view(1, 1), cache).sum())


@program("changes an optimizer's settings")
def rate_that_changes_within_the_call():
    weight = tg.zeros((), requires_grad=True)
    optimizer, weight.grad = tg.optim.SGD([weight], lr=2.0), tg.ones(())

    def step(x):
        for optimizer.param_groups[0]["lr"] in (1.0, 2.0):
            optimizer.step()
        return weight.detach() + x

    return step


@program("attributes or a class of its own")
def result_with_an_attribute():
    def step(x):
        y = x + 1
        y.label = "sum"
        return y

    return step


@program(r"reaches 'rates' \(cycle\)")
def iterator():
    rates = itertools.cycle([1, 2, 3])
    return lambda x: sum(x * rate for _, rate in zip(range(2), rates, strict=False))


@program("reaches 'box.take")
def method_of_a_generator():
    box = types.SimpleNamespace(take=(n * n for n in range(20)).__next__)
    return lambda x: x * box.take()


@program("reaches 'batches")
def loader_whose_values_are_read():
    batches = iter(tg.utils.data.DataLoader(tg.arange(8.0), shuffle=True))
    return lambda x: x * next(batches).item()


@program("reaches 'random")
def pythons_random_numbers():
    random.seed(0)
    return lambda x: x * random.gauss(0, 1)


@program("reaches 'draw")
def numpys_random_numbers():
    draw = functools.partial(np.random.default_rng(0).normal, 0)
    return lambda x: x * draw()


@program("reaches 'np.random")
def generator_made_inside():
    return lambda x: x * (np.random.default_rng().random() < 2)


@program("reaches 'time.time'")
def clock():
    return lambda x: x * (time.time() > 0)


@program("reaches 'datetime.date'")
def class_that_reads_the_clock():
    return lambda x: x * (datetime.date.today().year > 0)


@program("reaches 'open'")
def file():
    def step(x):
        with open(__file__) as source:
            return x * len(source.readline())

    return step


@program("importlib")
def import_by_name():
    return lambda x: x * importlib.import_module("math").pi


@program("reaches 'tg.get_num_threads'")
def state_of_the_process():
    return lambda x: x * tg.get_num_threads()


@program("reads _version")
def count_of_writes():
    total = tg.zeros(())
    return lambda x: total.add_(x) * total._version


@program("calls ndarray.tofile")
def writing_a_file():
    return lambda x, path=os.devnull: np.ones(0).tofile(path) or x * 1


@program(r"reaches 'local' \(_local\)")
def thread_local():
    local = threading.local()
    return lambda x: x * getattr(local, "gain", 1)


@program(r"reaches 'gain' \(ContextVar\)")
def context_variable():
    gain = contextvars.ContextVar("gain", default=2)
    return lambda x: x * gain.get()


@program(r"reaches 'parent' \(.*ProxyType\)")
def proxy():
    parent = weakref.proxy(nn.ReLU)
    return lambda x: parent()(x)


@program("reaches 'table' .*too large")
def large_list():
    table = list(range(100_000))
    return lambda x: x * table[7]


@program("reaches 'table' .*too large")
def large_array():
    table = np.ones(1_000_000)
    return lambda x: x * float(table[7])


@program("one too many")
def large_structure():
    table = [[0] * 10_000 for _ in range(50)]
    return lambda x: x + table[7][7]


@pytest.mark.parametrize(("make", "message"), PROGRAMS.values(), ids=PROGRAMS)
def test_it_warns_once_and_gives_the_plain_results(make, message):
    def results(wrap):
        tg.manual_seed(0)
        step = wrap(make())
        return [(y.item(), vars(y)) for y in map(step, tg.arange(8.0))], step

    with pytest.warns(UserWarning, match=f"will be called plainly, because it .*({message})") as caught:
        found, step = results(tg.replay)
    assert found == results(lambda step: step)[0]
    assert [warning.filename for warning in caught] == [__file__]
    assert step.statistics().recordings <= 3 and step.statistics().replays == 0


def test_a_file_of_tensors_is_read_each_time(tmp_path):
    path = tmp_path / "gain.safetensors"
    step = tg.replay(lambda: tg.ones(()) * tg.load(path)["gain"])
    with pytest.warns(UserWarning, match="will be called plainly"):
        for gain in (1, 1, 1, 2):
            tg.save({"gain": gain}, path)
            assert step() == gain


def test_the_warning_quotes_the_line_and_reset_gives_another_chance():
    box = types.SimpleNamespace(rates=iter([1, 2]))

    @tg.replay
    def step(x):
        y = x + 1
        return y * next(iter(box.rates))

    with pytest.warns(UserWarning, match=r"'box.rates' \(list_iterator\).*\n  at .*: return y \* next"):
        step(tg.ones(1))
    box.rates = [3]
    step.reset()
    assert [step(tg.ones(1)).item(), step(tg.ones(1)).item(), step.statistics().replays] == [6, 6, 1]


def test_recordings_from_before_an_obstacle_stay_in_use():
    step = tg.replay(lambda x, read: x * read())
    constant, rising = (lambda: 2), itertools.count().__next__
    step(tg.ones(()), constant)
    with pytest.warns(UserWarning, match="will be called plainly"):
        assert [step(tg.ones(()), read).item() for read in (rising, constant, rising)] == [0, 2, 1]
    assert step.statistics().replays == 1


def test_a_frozen_function_skips_python_whatever_it_reaches():
    local, table, calls = threading.local(), list(range(100_000)), []
    weight = tg.zeros((), requires_grad=True)
    optimizer = tg.optim.SGD([weight], lr=1.0, momentum=0.5)

    def function(x):
        calls.append(time.time())
        optimizer.zero_grad()
        (weight * x * table[getattr(local, "index", 1)]).backward()
        optimizer.step()

    step = tg.replay(function, frozen=True)
    for optimizer.param_groups[0]["lr"] in (1.0, 1.0, 2.0, 8.0):
        step(tg.ones(()))
    assert (weight.item(), len(calls)) == (-(1 + 1.5 + 2 * 1.75 + 8 * 1.875), 2)


def test_a_frozen_function_that_hands_tensors_on_is_still_not_stale():
    step = tg.replay(PROGRAMS["sliding_window"][0](), frozen=True)
    outer = tg.replay(lambda x: step(x + 1), frozen=True)
    with pytest.warns(UserWarning, match="changes 'window'"):
        assert [outer(x).item() for x in tg.arange(5.0)] == [1, 3, 5, 7, 9]


def test_a_script_for_pytorch_meets_no_obstacle(python):
    program = """
import warnings, tapegrad.compat
warnings.simplefilter("error")
tapegrad.compat.install()
import torch
model = torch.nn.Linear(2, 2)
optimizer = torch.optim.Adam(model.parameters())
@tapegrad.replay
def step(x):
    optimizer.zero_grad()
    with torch.autocast("cpu", enabled=hasattr(torch, "autocast")):
        torch.nn.functional.mse_loss(model(x), torch.zeros(2)).backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
    optimizer.step()
for _ in range(5):
    step(torch.ones(2))
print(step.statistics().replays)"""
    assert python(program) == "3"


def test_a_copy_stays_frozen():
    frozen = tg.replay(functools.partial(max, map(abs, [1]), default=0), frozen=True)
    for twin in (copy.deepcopy(frozen), pickle.loads(pickle.dumps(frozen))):
        assert (twin(), twin(), twin.statistics().replays) == (1, 1, 1)
