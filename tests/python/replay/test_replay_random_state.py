"""Random stateful steps, with random changes between their calls, must do the same called and replayed."""

import random
import warnings

import pytest

import tapegrad as tg

# Each place holds a number: how to make it, and how to spell it. `{}` becomes a name of its own.
PLACES = [
    ("{} = 1", "{}"),
    ("{} = [1, [1]]", "{}[1][0]"),
    ("{} = dict(a=dict(b=1))", "{}['a']['b']"),
    ("{} = collections.defaultdict(lambda: 1)", "{}['a']"),
    ("{} = collections.OrderedDict(a=1)", "{}[next(iter({}))]"),
    ("{} = collections.UserList([1])", "{}[0]"),
    ("{} = collections.deque([1, 2])", "{}[-1]"),
    ("{} = (types.SimpleNamespace(a=1),)", "{}[0].a"),
    ("{} = type('Kind', (), dict(a=1))", "{}.a"),
    ("{} = type('Kind', (), dict(a=1))()", "{}.a"),
    ("{} = type('Kind', (), dict(a=1))()", "type({}).a"),
    ("{} = type('Kind', (), dict(__slots__=['a']))(); {}.a = 1", "{}.a"),
    ("{} = types.ModuleType('settings'); {}.a = 1", "{}.a"),
    ("{} = types.ModuleType('settings'); {}.a = 1", "vars({})['A'.lower()]"),
    ("{} = lambda: 0; {}.a = 1", "{}.a"),
    ("{} = tg.nn.Sequential(tg.nn.ReLU()); {}[0].a = 1", "{}[0].a"),
    ("{} = tg.ones(1); {}.a = 1", "{}.a"),
    ("{} = tg.optim.SGD([tg.ones(1)], lr=1)", "{}.param_groups[0]['lr']"),
    ("{} = np.ones(3, int)", "{}[1]"),
    ("{} = threading.local(); {}.a = 1", "{}.a"),
    ("{} = bytearray([1])", "{}[0]"),
    ("{} = tg.ones(())", "{}"),
]
# `P` and `Q` are places, and `x` is the tensor that the step computes.
READS = ["x = x * 0.5 + P", "x = x - P * Q", "x = x + (lambda: P)()", "x = x + sum(P for _ in range(2))"]
WRITES = [
    "P = 2",
    "P = len(x)",
    "P = Q + 0",
    "P = (P + 1) % 5",
    "P = now = (P + Q) % 7; x = x + now",
    "P, Q = Q + 0, P + 0",
    "P += 1; x = x + P; P -= 1",
    "if 'K' not in done: done.add('K'); P = 3; total.add_(100)",
    "if len(log) < 2: log.append(0); x = -x",
    "x = x + next(numbers)",
    "x = x + total.add_(1)",
]
WRAPPERS = [
    "{}",
    "tg.no_grad()({})",
    "functools.partial({})",
    "type('Kind', (tg.nn.Module,), dict(forward=staticmethod({})))()",
]


def source_of(r):
    """A module whose `make()` gives a step, a list of changes, and a function that shows all the state."""
    chosen = [[text.replace("{}", f"p{i}") for text in r.choice(PLACES)] for i in range(r.randint(1, 4))]
    places, names = [spelling for _, spelling in chosen], ", ".join(f"p{i}" for i in range(len(chosen)))
    scope = r.choice(["global", "nonlocal"])
    lines = ["import collections, functools, threading, types, numpy as np, tapegrad as tg", "def make():"]
    lines += [f" global {names}"] if scope == "global" else []
    lines += [" " + making.replace("; ", "\n ") for making, _ in chosen]
    lines += [" done, log, numbers, total = set(), [], iter(range(999)), tg.zeros(())"]
    for level in range(depth := r.randint(1, 3)):
        body = [r.choice(WRITES if r.random() < 0.25 else READS) for _ in range(r.randint(1, 3))]
        body = [
            s.replace("P", r.choice(places)).replace("Q", r.choice(places)).replace("K", str(level))
            for s in body
        ]
        body.insert(r.randint(0, len(body)), f"x = f{level - 1}(x)" if level else "pass")
        lines += [f" def f{level}(x):", f"  {scope} {names}", *(f"  {s}" for s in body), "  return x"]
        lines += [f" f{level} = {r.choice(WRAPPERS).format(f'f{level}')}"]
    for i, place in enumerate(places):
        lines += [f" def change{i}(value):", f"  {scope} {names}", f"  {place} = value"]
    changes = ", ".join(f"change{i}" for i in range(len(places)))
    shown = f"[float(v) for v in ({', '.join(places)}, total)], sorted(done), len(log)"
    return "\n".join([*lines, f" return f{depth - 1}, [{changes}], lambda: ({shown})"])


def history(source, seed, wrap):
    namespace, r, seen = {}, random.Random(seed), []
    exec(source, namespace)
    step, changes, show = namespace["make"]()
    step = wrap(step)
    for call in range(14):
        if r.random() < 0.2:
            r.choice(changes)(r.randrange(4))
        seen.append((step(tg.full((2 if r.random() < 0.9 else 3,), float(call))).tolist(), show()))
    return seen, step


@pytest.mark.parametrize("first", range(0, 400, 100))
def test_random_stateful_steps_replay_as_they_run(first):
    replayed = plain = 0
    for seed in range(first, first + 100):
        source = source_of(random.Random(seed))
        try:
            expected, _ = history(source, seed, lambda step: step)
        except (TypeError, ValueError):  # as when a tensor is put in a bytearray
            continue
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                found, step = history(source, seed, tg.replay)
            except RuntimeError as error:  # as when a tensor is put in an array
                assert "reads a tensor's value" in str(error), source
                continue
        assert found == expected, source
        replayed += step.statistics().replays >= 5
        plain += bool(caught)
    assert replayed >= 40 and plain >= 10
