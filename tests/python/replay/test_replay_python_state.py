"""A replay notices every change that is made, between calls, to the Python state that its function reaches."""

import abc
import argparse
import collections
import contextlib
import copy
import dataclasses
import enum
import functools
import logging
import math
import operator
import os
import pathlib
import sys
import types
import typing
import warnings
import weakref

import numpy as np
import pytest

import tapegrad as tg
from tapegrad import nn

SCALE = 1


class Plain:
    value = 1


@dataclasses.dataclass(eq=False)
class Record:
    value: int = 1
    folder: pathlib.Path | None = None


class Slotted:
    __slots__ = ("value",)

    def __init__(self):
        self.value = 1


class Abstract(abc.ABC, typing.Generic[typing.AnyStr]):
    value = 1

    @abc.abstractmethod
    def read(self): ...


class Derived(Abstract[str]):
    def read(self):
        return self.value

    @functools.cached_property
    def unused(self):
        return open("nowhere")

    @property
    def doubled(self):
        return 2 * self.value


def setter(owner, name="value"):
    return lambda value: setattr(owner, name, value)


# Each gives a function that reads a number, and one that changes it.
STATES = {}


def state(make):
    STATES[make.__name__] = make


def attribute(name, make, read):
    def made(_):
        owner = make()
        return lambda: read(owner), setter(owner)

    STATES[name] = made


def entry(name, make, read):
    def made(_):
        owner = make(value=1)
        return lambda: read(owner), functools.partial(owner.__setitem__, "value")

    STATES[name] = made


def tried(owner):
    try:
        return owner.value
    except AttributeError:
        return 1


def matched(owner):
    match owner:
        case Record(value):
            return value


attribute("hiding the class's", Plain, lambda o: o.value)
attribute("slot", Slotted, lambda o: o.value)
attribute("property", Derived, lambda o: o.doubled)
attribute("abstract", Derived, lambda o: o.read() if isinstance(o, Abstract) else 0)
attribute("arguments", lambda: argparse.Namespace(value=1), lambda o: o.value)
attribute("absent", types.SimpleNamespace, tried)
attribute("absent from a class", lambda: type("Empty", (), {}), tried)
attribute("absent from a module", lambda: types.ModuleType("settings"), tried)
attribute("absent from a tensor", lambda: tg.ones(1), tried)
attribute("absent from a function", lambda: lambda: None, tried)
attribute("absent from a layer", nn.ReLU, tried)
attribute("absent from an optimizer", lambda: tg.optim.SGD([tg.ones(1)]), tried)
attribute("computed name", lambda: types.ModuleType("settings"), lambda o: getattr(o, "VALUE".lower(), 1))
attribute("a module's vars", lambda: types.ModuleType("settings"), lambda o: vars(o).get("value", 1))
attribute("a module's dict", lambda: types.ModuleType("settings"), lambda o: o.__dict__.get("value", 1))
attribute("attrgetter", Record, operator.attrgetter("value"))
attribute("pattern", Record, matched)
attribute("astuple", Record, lambda o: dataclasses.astuple(o)[0])
attribute("replace", Record, lambda o: dataclasses.replace(o, folder=None).value)
attribute("copy", Record, lambda o: copy.deepcopy(o).value)
attribute("text", Record, lambda o: int(repr(o)[13]))
entry("dict", dict, lambda o: sum(o.values()))
entry("keywords", dict, lambda o: Record(**o).value)
entry("UserDict", collections.UserDict, lambda o: o.get("value"))
entry("ChainMap", lambda **o: collections.ChainMap({}, o), lambda o: o["value"])
entry("Counter", collections.Counter, lambda o: o.total())


@state
def variable(_):
    value = 1

    def change(new):
        nonlocal value
        value = new

    return lambda: value, change


@state
def global_of_a_helper(monkeypatch):
    def helper():
        return [SCALE for _ in range(1)][0]  # noqa: RUF015

    return lambda: helper(), lambda value: monkeypatch.setitem(globals(), "SCALE", value)


@state
def global_that_hides_a_builtin(monkeypatch):
    return lambda: abs(1), lambda value: monkeypatch.setitem(globals(), "abs", lambda _: value)


@state
def imported_inside(monkeypatch):
    def read():
        from replayed_settings import value

        return value

    module = types.ModuleType("replayed_settings")
    monkeypatch.setitem(sys.modules, "replayed_settings", module)
    module.value = 1
    return read, setter(module)


@state
def module_named_like_a_standard_one(_):
    module = types.ModuleType("random")
    exec("value = 1\ndef read(): return value", vars(module))
    return lambda: module.read(), setter(module)


@state
def environment(monkeypatch):
    return lambda: int(os.environ.get("GAIN", "1")), lambda value: monkeypatch.setenv("GAIN", str(value))


@state
def code(_):
    def read():
        return 1

    return read, lambda value: setattr(read, "__code__", eval(f"lambda: {value}").__code__)


@state
def defaults(_):
    def read(a=1, *, b=0):
        return a + b

    def change(value):
        if value == 2:
            read.__defaults__ = (value,)
        else:
            read.__kwdefaults__["b"] = value

    return read, change


@state
def method(_):
    kind = type("Kind", (), {"read": lambda self: 1})
    owner = kind()
    return lambda: owner.read(), lambda value: setattr(kind, "read", lambda self: value)


@state
def class_of_an_object(_):
    owner = Plain()
    return lambda: owner.value, lambda value: setattr(owner, "__class__", type("Other", (), {"value": value}))


@state
def base_class(_):
    base = type("Base", (), {"value": 1})
    kind = type("Kind", (base,), {})
    return lambda: kind().value, setter(base)


@state
def member_of_an_enum(_):
    owner = Plain()

    class Choice(enum.Enum):
        ONLY = 1

        def read(self):
            return self.value * owner.value

    return Choice.ONLY.read, setter(owner)


@state
def order(_):
    recent = collections.OrderedDict.fromkeys([1, 2, 3])
    return lambda: next(iter(recent)), lambda value: recent.move_to_end(value, last=False)


@state
def rotation(_):
    queue = collections.deque([1, 2, 3])
    return lambda: queue[0], lambda _: queue.rotate(-1)


@state
def membership(_):
    chosen = {1}
    return lambda: max(chosen), chosen.add


@state
def view(_):
    table = {"a": 1}
    values, proxy = table.values(), types.MappingProxyType(table)
    return lambda: sum(values) + proxy["a"], lambda value: table.update(a=value)


@state
def factory(_):
    table = collections.defaultdict(lambda: 1)
    return lambda: table.default_factory(), lambda value: setattr(table, "default_factory", lambda: value)


@state
def partial_and_bound_builtin(_):
    table = {"a": 1}
    return functools.partial(table.get, "a"), lambda value: table.update(a=value)


@state
def weak_reference(_):
    owner = Plain()
    find = weakref.ref(owner)
    return lambda: find().value, setter(owner)


@state
def context_manager(_):
    owner = Plain()

    @contextlib.contextmanager
    def scope():
        yield owner.value

    def read():
        with scope() as value, contextlib.nullcontext():
            return value

    return read, setter(owner)


@state
def inside_a_decorator(_):
    owner = Plain()
    return tg.no_grad()(tg.autocast("cpu")(lambda: owner.value)), setter(owner)


@state
def inside_another_replay(_):
    owner = Plain()
    return tg.replay(lambda: owner.value), setter(owner)


@state
def array(_):
    table = np.ones(20_000)
    return lambda: float(np.sqrt(table[::2]).max() * np.pi + np.mean(table)), lambda value: table.fill(value)


@state
def learning_rate(_):
    optimizer = tg.optim.SGD([tg.ones(1)], lr=1)
    return lambda: optimizer.param_groups[0]["lr"], lambda value: optimizer.param_groups[0].update(lr=value)


@state
def group_of_an_optimizer(_):
    optimizer = tg.optim.SGD([tg.ones(1)], lr=1)
    group = optimizer.param_groups[0]
    return lambda: optimizer.zero_grad() or group["lr"], lambda value: group.update(lr=value)


@state
def state_dict_of_an_optimizer(_):
    optimizer = tg.optim.SGD([tg.ones(1)], lr=1)

    def read():
        *_, groups = optimizer.state_dict().values()
        return groups[0]["lr"]

    return read, lambda value: optimizer.param_groups[0].update(lr=value)


@state
def schedule(_):
    optimizer = tg.optim.SGD([tg.ones(1)], lr=1)
    scheduler = tg.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
    return lambda: scheduler.get_last_lr()[0], lambda _: optimizer.step() or scheduler.step()


@state
def patched_layer_class(monkeypatch):
    layer = nn.Identity()
    return lambda: layer(1), lambda value: monkeypatch.setattr(nn.Identity, "forward", lambda *_: value)


@state
def patched_function_of_the_library(monkeypatch):
    layer = nn.Softmax(0)
    patch = lambda value: monkeypatch.setattr(nn.functional, "softmax", lambda *_, **__: value)  # noqa: E731
    return lambda: layer(tg.ones(())) * nn.functional.softmax(tg.ones(()), 0), patch


@state
def method_added_to_tensors(monkeypatch):
    patch = lambda value: monkeypatch.setattr(tg.Var, "gain", lambda _: value, raising=False)  # noqa: E731
    patch(1)
    return lambda: tg.ones(()).gain(), patch


@pytest.mark.parametrize("make", STATES.values(), ids=STATES)
def test_a_change_between_calls_takes_effect(make, monkeypatch):
    read, change = make(monkeypatch)

    def function(x):
        return x * read()

    step, x, seen = tg.replay(function), tg.ones(()), set()
    for value in (2, 3, None):
        expected = function(x).item()
        replays = step.statistics().replays
        assert [step(x).item() for _ in range(3)] == [expected] * 3
        assert step.statistics().replays > replays
        seen.add(expected)
        if value:
            change(value)
    assert len(seen) == 3


def test_equal_values_need_no_new_recording_and_only_equal_ones():
    box = types.SimpleNamespace(shape=None, zero=0.0)

    @tg.replay
    def step(x):
        box.shape = x.shape
        return x * math.copysign(1, box.zero)

    assert [step(tg.ones(1)).item() for _ in range(4)] == [1] * 4
    box.zero = float("0")
    assert (step(tg.ones(1)), step.statistics().recordings) == (1, 2)
    box.zero = -0.0
    assert step(tg.ones(1)) == -1


def test_what_the_step_has_no_use_for_does_not_stop_it():
    class Trainer:
        def __init__(self):
            self.model, self.folder = nn.Linear(2, 2), pathlib.Path("runs")
            self.optimizer = tg.optim.Adam(self.model.parameters())
            self.schedule = tg.optim.lr_scheduler.OneCycleLR(self.optimizer, 0.1, 20)
            self.loader = tg.utils.data.DataLoader(tg.utils.data.TensorDataset(tg.ones(8, 2)), shuffle=True)

        def save(self):
            with open(self.folder / str(np.random.default_rng().random()), "w") as file:
                file.write("never called")

        @tg.replay
        def step(self, x):
            self.model.train()
            self.optimizer.zero_grad()
            self.model(x.to("cuda" if tg.cuda.is_available() and not x.is_cpu else "cpu")).sum().backward()
            self.optimizer.step()

    trainer = Trainer()
    for (x,) in trainer.loader:
        trainer.step(x)
        trainer.schedule.step()
    assert Trainer.step.statistics()[:2] == (2, 6)


def test_printing_and_logging_happen_only_while_recording(capsys, caplog):
    logger = logging.getLogger("replayed")

    @tg.replay
    def step(x):
        print("printed", x.shape[0], file=sys.stderr)
        logger.error("logged")
        logging.getLogger("replayed").error("logged")
        warnings.warn("warned", stacklevel=1)
        return x * 2

    with pytest.warns(UserWarning, match="warned") as caught:
        assert [step(tg.tensor([i])).item() for i in range(4)] == [0, 2, 4, 6]
    assert (capsys.readouterr().err, caplog.messages, len(caught)) == ("printed 1\n", ["logged"] * 2, 1)


def test_what_only_a_first_call_does_is_not_replayed():
    total, done = tg.zeros(()), set()

    @functools.lru_cache(maxsize=4)
    def table(length):
        return tg.arange(length)

    @tg.replay
    def step():
        if not done:
            total.fill_(10)
            done.add("filled")
        return total.add_(table(2)[1]).clone()

    assert [step().item() for _ in range(4)] == [11, 12, 13, 14]
    assert step.statistics().recordings == 2


def test_what_an_argument_brings_along():
    class Batch(typing.NamedTuple):
        x: tg.Var

        def scaled(self):
            return self.x * gains["batch"] * getattr(self.x, "gain", 1) * gains.get(self.x, 1)

    known, tagged, gains = tg.ones(()), tg.ones(()), {"batch": 1}
    step, gains[known] = tg.replay(lambda batch: batch.scaled()), 7
    for gains["batch"], tagged.gain in [(1, 2), (1, 2), (1, 3), (5, 3)]:
        for x in (tg.ones(()), known, tagged):
            assert step(Batch(x)) == Batch(x).scaled()
    assert step.statistics().replays >= 3


def test_a_result_that_is_older_than_the_call_is_returned_itself():
    history = [1]
    step = tg.replay(lambda: (history, [1]))
    first, second = step(), step()
    assert second[0] is history and second[1] is not first[1] and step.statistics().replays == 1


def test_the_librarys_own_modes():
    layer = nn.utils.parametrizations.weight_norm(nn.Linear(1, 1, bias=False))
    step = tg.replay(lambda: layer.weight.detach().abs().round() + tg.is_inference_mode_enabled())
    with tg.no_grad():
        length = layer.parametrizations.weight.original0.fill_(2)
        assert step() == step() == 2
        with tg.inference_mode():
            assert step() == step() == 3
        with nn.utils.parametrize.cached():
            assert step() == 2
            length.fill_(4)
            assert step() == step() == 2
        assert step() == 4
