"""When a body is recorded, when it stays in Python, and what is refused."""

import dataclasses
import itertools
import random
import subprocess
import sys
import threading

import numpy as np
import pytest

import tapegrad as tg
from tapegrad.testing import assert_close


def test_the_loop_runs_without_python(capsys):
    def step(total, x):
        print("called")
        return total + x, None

    xs = tg.ones(1000, requires_grad=True)
    total, nothing = tg.scan(step, 0.0, xs)
    total.backward()
    assert (total.item(), nothing, xs.grad.sum().item()) == (1000, None, 1000)
    assert capsys.readouterr().out.count("called") == 2


def counting():
    count = 0

    def step(x, _):
        nonlocal count
        count += 1
        return x + count, x

    return step


def drawing(source):
    return lambda x, _: (x + source(), x)


def adding_outside():
    total = tg.zeros(())
    return lambda x, _: (x + total.add_(1), x)


def catching(x, _):
    try:
        return x + int(x), x
    except RuntimeError:
        return x, x


def writing_to_a_picked_view(x, _):
    rows = x.repeat(2)
    rows[(x > 3).long()].add_(1)
    return rows.sum(), x


def writing_under_an_alias(x, _):
    y = x * 1
    alias = y.detach()
    y += 1
    return alias * 2, x


def writing_through_an_array(x, _):
    shift = tg.zeros(())
    array, before = shift.numpy(), x + shift
    array[...] = 5
    return before + shift, x


def differentiating(x, _):
    x = x.detach().requires_grad_()
    return tg.autograd.grad(x * x, x)[0], x.detach()


@pytest.mark.parametrize(
    "make",
    [
        counting,
        adding_outside,
        lambda: drawing(itertools.count().__next__),
        lambda: drawing(random.Random(0).random),
        lambda: lambda x, _: (x + 1 if x < 4 else x * 2, x),
        lambda: lambda x, _: (x + x.item(), x),
        lambda: lambda x, _: (x + (x.repeat(2) > 2).nonzero().numel() + 1, x),
        lambda: lambda x, _: (x.add_(1), x.clone()),
        lambda: lambda x, _: (tg.cat([x.view(-1), x.view(-1)]), x.sum()),
        lambda: catching,
        lambda: lambda x, _: (x + tg.rand((), generator=tg.Generator().manual_seed(1)), x),
        lambda: writing_through_an_array,
        lambda: writing_to_a_picked_view,
        lambda: writing_under_an_alias,
        lambda: differentiating,
    ],
)
def test_what_cannot_be_recorded_runs_in_python(make):
    step, carry, ys = make(), tg.ones(()), []
    for _ in range(8):
        carry, y = step(carry, None)
        ys.append(y)
    with pytest.warns(UserWarning, match="scan: runs as a Python loop"):
        found = tg.scan(make(), tg.ones(()), length=8)
    assert_close(found, (carry, tg.stack(ys)))


def test_what_a_placeholder_would_hide_runs_in_python():
    def doubling_a_copy(x, _):
        y = x + 1
        y.contiguous().mul_(2)
        return y, None

    dual, weight = tg.autograd.forward_ad, tg.tensor(2.0, requires_grad=True)
    with pytest.warns(UserWarning, match="not contiguous"):
        assert tg.scan(doubling_a_copy, tg.zeros(2, 2).T, length=4)[0][0, 0].item() == 4
    with dual.dual_level(), pytest.warns(UserWarning, match="unpacks a dual"):
        start = dual.make_dual(tg.ones(()), tg.ones(()))
        last, _ = tg.scan(lambda x, _: (x * dual.unpack_dual(x).primal, None), start, length=4)
        assert dual.unpack_dual(last).tangent.item() == 1
    with tg.no_grad(), pytest.warns(UserWarning, match="turns gradients on"):
        last, _ = tg.scan(tg.enable_grad()(lambda x, _: (x * weight, None)), tg.ones(()), length=4)
    assert tg.autograd.grad(last, weight)[0].item() == 32


def test_only_what_depends_on_a_weight_has_a_graph():
    weight, unused = (tg.tensor(2.0, requires_grad=True) for _ in range(2))

    def step(carry, _):
        x, clock = carry
        return (x * weight, clock + 1), (x.detach(), x * unused)

    (last, clock), (cut, _) = tg.scan(step, (1.0, 0.0), length=4)
    last.backward()
    assert (clock.requires_grad, cut.requires_grad, weight.grad.item(), unused.grad) == (
        False,
        False,
        32,
        None,
    )
    assert tg.scan(lambda x, _: (x * (2 if x.requires_grad else 3), None), 1.0, length=5)[0].item() == 243


def test_a_dataclass_carries_its_tensors_and_may_change_nothing_else():
    @dataclasses.dataclass
    class State:
        x: tg.Tensor
        count: int = 0

        def __post_init__(self):
            self.twice = 2 * self.x

    assert (
        tg.scan(lambda state, _: (State(state.twice), None), State(tg.ones(())), length=4)[0].x.item() == 16
    )
    with pytest.raises(ValueError, match=r"'count': 1.*must hold a tensor"):
        tg.while_loop(lambda s: s.count < 3, lambda s: (State(s.x, s.count + 1),), (State(tg.ones(())),))


def test_a_first_step_may_set_things_up():
    layer = tg.nn.LazyLinear(2)
    total, _ = tg.scan(lambda total, x: (total + layer(x).sum(), None), 0, tg.ones(9, 3))
    assert_close(total, 9 * layer(tg.ones(3)).sum())


def test_state_that_is_local_to_a_replayed_step_is_noticed():
    def step(x):
        numbers = iter(range(10))
        return tg.scan(lambda x, _: (x + next(numbers), None), x, length=5)[0]

    replayed = tg.replay(step)
    with pytest.warns(UserWarning, match="Python loop|plainly"):
        assert [replayed(tg.zeros(())).item() for _ in range(3)] == [10] * 3


def test_replay_watches_what_only_a_branch_reaches():
    settings = {"scale": 2}
    step = tg.replay(lambda x: tg.cond(x > 0, lambda: x * settings["scale"], lambda: x))
    assert [step(tg.tensor(x)).item() for x in (-1.0, 1.0, 1.0)] == [-1, 2, 2]
    settings["scale"] = 5
    assert step(tg.tensor(1.0)).item() == 5


def test_a_branch_with_an_effect_is_refused_where_it_may_not_be_taken():
    log = []

    def choose(x):
        return tg.cond(x > 100, lambda: log.append(1) or x, lambda: x + 1)

    with pytest.raises(RuntimeError, match=r"cond: under vmap .* changes 'log'"):
        tg.vmap(choose)(tg.ones(2))
    with pytest.raises(RuntimeError, match="changes 'log'"):
        tg.scan(lambda x, _: (choose(x), None), tg.ones(()), length=5)


def test_a_stale_view_from_outside_stays_what_it_is():
    base = tg.ones(2, requires_grad=True) * 1
    first = base[0]
    base.mul_(3)
    chosen = tg.vmap(lambda x: tg.cond(x > 0, lambda: x * first, lambda: x))(tg.tensor([2.0, -1.0]))
    assert (chosen.tolist(), first.item()) == ([6, -1], 3)


def test_numbers_arrays_and_no_steps():
    total, running = tg.scan(lambda total, x: (total + x, total), 0.1, np.ones(4))
    assert (total.dtype, running[0].item()) == (tg.float64, 0.1)
    carry, ys = tg.scan(lambda c, x: (c, {"y": x.repeat(2)}), tg.ones(()), tg.zeros(0, 3))
    assert (carry.item(), ys["y"].shape) == (1, (0, 6))
    assert tg.scan(lambda _, x: (None, 2 * x), None, tg.arange(4))[1].tolist() == [0, 2, 4, 6]
    assert tg.while_loop(lambda i: i < 0, lambda i: i + 1, (3,))[0].item() == 3


def test_a_result_may_be_changed_before_backward():
    w = tg.tensor(2.0, requires_grad=True)
    last, ys = tg.scan(lambda x, _: (x * w, x), tg.ones(()), length=4)
    (last.mul_(2) + ys.mul_(0).sum()).backward()
    assert w.grad.item() == 2 * 4 * 2**3


def test_checkpoint_keeps_few_carries():
    def saved_rows(**options):
        with tg.Tape() as tape:
            last, _ = tg.scan(
                lambda x, _: (x.sin(), None), tg.ones(5, requires_grad=True), length=401, **options
            )
        shapes = [shape for node in tape.operations if node.name == "scan" for shape in node.output_shapes]
        return sum(shape[0] for shape in shapes if len(shape) == 2), last

    (few, last), (many, expected) = saved_rows(checkpoint=True), saved_rows()
    assert (few, many) == (20, 400)
    assert_close(last, expected)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: tg.scan(lambda c, x: c, tg.ones(3), length=2), TypeError, "a pair"),
        (lambda: tg.scan(lambda c, x: (c, x), 0, (tg.ones(2), tg.ones(3))), ValueError, r"\[2, 3\]"),
        (lambda: tg.scan(lambda c, x: (c, x), 0), ValueError, "one length"),
        (lambda: tg.scan(lambda c, x: (c, x), 0, length=-1), ValueError, "-1"),
        (lambda: tg.scan(lambda c, x: (c, x), 0, tg.ones(())), ValueError, "first dimension"),
        (lambda: tg.scan(lambda c, x: ((c, c), x), 0, length=2), ValueError, "structure"),
        (lambda: tg.scan(lambda c, x: (c, "y"), 0, length=2), TypeError, "not str"),
        (lambda: tg.scan(lambda c, i: (c, c[i]), tg.ones(3), tg.arange(5)), IndexError, "3"),
        (lambda: tg.while_loop(lambda x: x > 0, lambda x: x, (tg.ones(2),)), ValueError, "one element"),
        (lambda: tg.while_loop(lambda x: x > 0, lambda x: x, tg.ones(())), TypeError, "a tuple or a list"),
        (
            lambda: tg.vmap(lambda x: tg.cond(x > 0, x.float, x.long))(tg.ones(2)),
            RuntimeError,
            "int64.*float32",
        ),
        (
            lambda: tg.vmap(lambda x: tg.while_loop(lambda n: n < x, lambda n: n + x, (0,)))(tg.ones(2)),
            RuntimeError,
            "float32.*int64",
        ),
    ],
)
def test_bad_calls(call, kind, message):
    with pytest.raises(kind, match=message):
        call()


def test_threads_differentiate_one_loop_at_once():
    w = tg.tensor(1.001, dtype=tg.float64, requires_grad=True)
    last, _ = tg.scan(lambda x, _: (x * w, None), 1.0 * w.detach(), length=2000)
    found = []
    threads = [
        threading.Thread(target=lambda: found.extend(tg.autograd.grad(last, w, retain_graph=True)))
        for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [slope.item() for slope in found] == pytest.approx([2000 * 1.001**2000] * 4)


@pytest.mark.unsanitized
def test_an_interrupt_stops_an_endless_loop():
    program = """
import os, signal, threading, tapegrad as tg
forever = lambda: tg.while_loop(lambda x: x > 0, lambda x: x * 1, (tg.ones(()),))
tg.scan(lambda x, _: (x, None), 0, length=3)
threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    forever()
except KeyboardInterrupt:
    print(tg.while_loop(lambda x: x < 9, lambda x: x + 1, (0,))[0].item())
"""
    assert (
        subprocess.run(
            [sys.executable, "-c", program], capture_output=True, text=True, timeout=60, check=True
        ).stdout
        == "9\n"
    )


def scanned(choose):
    return lambda x: tg.scan(lambda total, y: (total + choose(y), None), 0.0, x.expand(4))[0] / 4


@pytest.mark.parametrize(
    "wrap", [lambda f: f, tg.replay, scanned, lambda f: lambda x: tg.vmap(f)(x[None])[0]]
)
def test_a_cond_gives_the_same_gradients_recorded_or_not(wrap):
    taken, untaken, compared, beside = weights = [tg.tensor(2.0, requires_grad=True) for _ in range(4)]

    def choose(x):
        return tg.cond(x > 0, lambda: (x * taken, x * beside), lambda: (untaken * (x < compared), x))[0]

    function = wrap(choose)
    for _ in range(3):
        gradients = tg.autograd.grad(function(tg.tensor(3.0)), weights, allow_unused=True)
        assert [x if x is None else x.item() for x in gradients] == [3, 0, None, None]


def test_weight_decay_reaches_the_untaken_branch_in_a_plain_step_as_in_a_replayed_one():
    def trained(wrap):
        tg.manual_seed(0)
        first, second = layers = tg.nn.ModuleList([tg.nn.Linear(2, 2), tg.nn.Linear(2, 2)])
        optimizer = tg.optim.AdamW(layers.parameters(), weight_decay=1)

        @wrap
        def step(x):
            optimizer.zero_grad()
            tg.cond(x.sum() > 0, first, second, (x,)).square().sum().backward()
            optimizer.step()

        for sign in (1, 1, -1, 1, 1):
            step(sign * tg.ones(2))
        return layers.state_dict()

    assert_close(trained(lambda step: step), trained(tg.replay), rtol=0, atol=0)


def test_the_untaken_branch_of_a_plain_cond():
    weight, log, yes = tg.tensor(2.0, requires_grad=True), [], tg.tensor(True)
    assert tg.cond(yes, lambda: tg.ones(()), lambda: log.append(1)).item() == 1 and not log
    for untaken in (
        lambda: weight.item(),
        lambda: weight.repeat(2),
        lambda: weight.mul_(2),
        lambda: weight / random.random(),
    ):
        assert tg.cond(yes, lambda: weight * 1, untaken).item() == weight.item() == 2
    with pytest.raises(RuntimeError, match=r"not taken.*changes 'log'"):
        tg.cond(yes, lambda: weight * 1, lambda: log.append(1) or weight * 2)

    def power(n):
        return tg.cond(n > 0, lambda: weight * power(n - 1), lambda: tg.ones(()))

    assert tg.autograd.grad(power(tg.tensor(3)), weight)[0].item() == 12


def test_what_only_the_condition_of_a_loop_uses_gets_no_gradient():
    weight, limit = (tg.tensor(value, requires_grad=True) for value in (2.0, 20.0))
    tg.while_loop(lambda x: x < limit, lambda x: x * weight, (1.0,))[0].backward()
    assert (weight.grad.item(), limit.grad) == (5 * 2**4, None)
