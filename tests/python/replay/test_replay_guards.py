"""Arguments, results, and the Python state around a replayed function."""

import collections
import copy
import dataclasses

import numpy as np
import pytest

import tapegrad as tg


def test_each_shape_dtype_layout_and_plain_value_has_its_recording():
    def function(x, factor=1):
        return (x.reshape(-1) * factor).reciprocal()

    step, x = tg.replay(function), tg.arange(1.0, 5).view(2, 2)
    calls = [(x,), (x[0],), (x.double(),), (x.T,), (x.long(), 1), (x.long(), 1.0), (x, 0.0), (x, -0.0)]
    for arguments in calls * 2:
        ours, theirs = step(*arguments), function(*arguments)
        assert (ours.dtype, ours.tolist()) == (theirs.dtype, theirs.tolist())
    assert step.statistics()[:2] == (len(calls), len(calls))


def test_nested_arguments_and_results():
    Pair = collections.namedtuple("Pair", "first second")

    @dataclasses.dataclass(frozen=True)
    class Batch:
        x: tg.Var
        name: str

    @tg.replay
    def step(batch, parts, *, shift):
        total = batch.x + parts["a"][0] + shift
        return {
            "pair": Pair(total, None),
            "rest": [total, Batch(total * 2, batch.name), 7],
            "top": total.max(0),
        }

    for i in range(3):
        out = step(Batch(tg.tensor([float(i)]), "n"), {"a": [tg.ones(1), 3]}, shift=tg.ones(1))
        assert out["pair"].first is out["rest"][0]
        assert (out["pair"].first.item(), out["pair"].second, out["top"].values.item()) == (
            i + 2,
            None,
            i + 2,
        )
        assert (out["rest"][1].x.item(), out["rest"][1].name, out["rest"][2]) == (2 * i + 4, "n", 7)
        out["rest"].clear()
    assert step.statistics().recordings == 1


def test_results_share_memory_as_eager_ones_do():
    kept = tg.zeros(4)

    @tg.replay
    def step(x):
        made = x + 1
        return x, x[1:], kept, made, made[:2], tg.ones(2), tg.tensor([1, 2]), x[:0]

    for _ in range(3):
        x = tg.zeros(4)
        same, tail, captured, made, head, ones, constant, empty = step(x)
        assert same is x and captured is kept and empty.shape == (0,)
        assert (ones.tolist(), constant.tolist()) == ([1, 1], [1, 2])
        for view in (tail, head, ones, constant):
            view.add_(5)
        assert (x.tolist(), made.tolist()) == ([0, 5, 5, 5], [6, 6, 1, 1])
        weight = tg.ones(2, requires_grad=True)
        head.mul_(weight)
        made.sum().backward()
        assert weight.grad.tolist() == [6, 6]


def test_moving_slices_of_one_tensor_share_a_recording():
    data, step = tg.arange(40.0), tg.replay(lambda a, b: a.add_(b).sum())
    expected = data.clone()
    for i, j in [(0, 10), (3, 20), (30, 5), (8, 9), (20, 21), (9, 8)]:
        assert step(data[i : i + 4], data[j : j + 4]) == expected[i : i + 4].add_(expected[j : j + 4]).sum()
    assert tg.equal(data, expected)
    assert step.statistics().recordings == 3


def test_arguments_that_are_one_tensor_or_two():
    step = tg.replay(lambda a, b: (a * b * b).sum().backward())
    for are_same in (True, False, True, False):
        a = tg.tensor(2.0, requires_grad=True)
        step(a, a if are_same else tg.tensor(2.0, requires_grad=True))
        assert a.grad == (12 if are_same else 4)


@pytest.mark.parametrize("frozen", [False, True])
def test_an_argument_that_the_closure_also_has(frozen):
    origin = tg.tensor(1.0)
    step = tg.replay(lambda x: x - origin, frozen=frozen)
    assert [step(x).item() for x in (origin, tg.tensor(5.0), origin, tg.tensor(7.0))] == [0, 4, 0, 6]


def test_arrays_that_share_memory():
    array, step = np.ones(4, np.float32), tg.replay(lambda a, b: a.add_(1) * b)
    assert step(tg.ones(4), tg.ones(4)).tolist() == [2] * 4
    assert step(tg.from_numpy(array), tg.from_numpy(array)).tolist() == [4] * 4
    array.flags.writeable = False
    with pytest.raises(RuntimeError, match="read-only"):
        step(tg.from_numpy(array), tg.ones(4))


@pytest.mark.parametrize("frozen", [False, True])
def test_an_array_in_the_closure_is_read_afresh(frozen):
    array = np.zeros(2, np.float32)
    step = tg.replay(
        lambda x: x + array + tg.from_numpy(array) + tg.tensor([1.0, 2.0]).add_(x), frozen=frozen
    )
    for i in range(3):
        array[:] = i
        assert step(tg.ones(2)).tolist() == [3 + 2 * i, 4 + 2 * i]
    assert step.statistics().recordings == (1 if frozen else 3)


def test_what_numpy_or_a_list_gave_is_recorded_again_when_they_change():
    array, listed, queue = np.ones(1), [1.0], collections.deque([tg.ones(1)])
    step = tg.replay(lambda: tg.tensor(array * 2) + tg.tensor(listed) + queue[-1])
    assert step() == step() == 4
    array[0] = 2
    assert step() == step() == 6
    listed[0] = 2.0
    assert step() == step() == 7
    queue.append(tg.zeros(1))
    assert step() == step() == 6
    assert step.statistics().recordings == 4


def test_state_that_is_made_on_first_use():
    totals = {}

    @tg.replay
    def step(x):
        if len(x) not in totals:
            totals[len(x)] = tg.zeros_like(x)
        return totals[len(x)].add_(x).sum()

    assert [step(tg.ones(n)).item() for n in (1, 2, 2, 2, 1, 1, 3, 3, 3)] == [1, 2, 4, 6, 2, 3, 3, 6, 9]


def test_a_view_of_a_moving_slice():
    data, step = tg.arange(9.0), tg.replay(lambda x: x[1:])
    views = [step(data[i : i + 3]) for i in (0, 3, 6)]
    data.mul_(tg.tensor(2.0, requires_grad=True))
    assert [(view.tolist(), view.requires_grad) for view in views] == [
        ([2 * i + 2, 2 * i + 4], True) for i in (0, 3, 6)
    ]
    assert step.statistics().recordings == 1


def test_a_view_at_a_fixed_place_in_the_storage():
    data, step = tg.arange(9.0), tg.replay(lambda x: x.as_strided((2,), (1,), 3) * 1)
    assert [step(data[i : i + 6].detach()).tolist() for i in range(3)] == [[3, 4]] * 3


def test_autocast_around_a_call_is_guarded():
    step, x = tg.replay(lambda x: x @ x), tg.eye(2)
    for dtype in [tg.float32, tg.bfloat16, tg.float16] * 2:
        with tg.autocast("cpu", dtype):
            assert step(x).dtype == dtype
    assert step.statistics().recordings == 3


def test_shapes_that_keep_changing_stop_being_recorded():
    step = tg.replay(lambda x: x.sum())
    with pytest.warns(UserWarning, match="another shape") as caught:
        assert [step(tg.ones(n)).item() for n in range(500)] == list(range(500))
    assert [warning.filename for warning in caught] == [__file__]
    assert step.statistics()[:3] == (10, 0, 10)
    assert [step(tg.ones(3)).item(), step.statistics().replays] == [3, 1]
    step.reset()
    assert step.statistics().cached == 0


def test_replays_earn_more_recordings_and_the_cache_is_bounded():
    step = tg.replay(lambda x: x.sum())
    for n in range(50):
        assert {step(tg.ones(n)).item() for _ in range(40)} == {n}
    assert step.statistics()[:3] == (50, 50 * 39, 32)


def test_a_shape_that_settles_late_is_recorded_in_the_end():
    step = tg.replay(lambda x: x.sum())
    with pytest.warns(UserWarning, match="another shape"):
        for n in range(1200):
            step(tg.ones(min(n, 20)))
    assert step.statistics().replays > 100


def test_the_grad_mode_and_the_default_dtype_are_guarded():
    step = tg.replay(lambda: tg.ones(1) * tg.is_grad_enabled())
    assert step() == 1
    with tg.no_grad():
        assert step() == 0
    tg.set_default_dtype(tg.float64)
    try:
        assert step().dtype == tg.float64
    finally:
        tg.set_default_dtype(tg.float32)


def test_changes_to_an_argument_are_repeated():
    @tg.replay
    def step(x, y):
        x.requires_grad_().square().sum().backward()
        y.unsqueeze_(0)
        return x.grad

    for i in range(3):
        x, y = tg.full((2,), float(i)), tg.zeros(2)
        assert step(x, y) is x.grad
        assert (x.requires_grad, x.grad.tolist(), y.shape) == (True, [2 * i] * 2, (1, 2))
    assert step.statistics().recordings == 1


def test_a_replayed_write_spoils_a_saved_value():
    x, step = tg.ones(2), tg.replay(lambda x: x.mul_(2))
    step(x)
    loss = (tg.ones(2, requires_grad=True) * x).sum()
    step(x)
    with pytest.raises(RuntimeError, match="mul_ later changed in place"):
        loss.backward()


def test_a_computed_argument_may_be_detached():
    weight, source = tg.ones(2, requires_grad=True), tg.ones(2, requires_grad=True)
    step = tg.replay(lambda fake: (fake.detach() * weight).sum().backward())
    for i in range(4):
        step(source * i)
    assert (weight.grad.tolist(), source.grad, step.statistics().recordings) == ([6, 6], None, 2)


def test_generators_and_their_states():
    def function(generator):
        tg.randn(3)  # dead, but it counts
        state = tg.get_rng_state()
        first = tg.rand(2)
        tg.set_rng_state(state)
        own = tg.Generator().manual_seed(3)
        return tg.cat([first, tg.rand(2), tg.rand(2, generator=generator), tg.rand(2, generator=own)])

    draws = []
    for step in (function, tg.replay(function)):
        tg.manual_seed(0)
        generator = tg.Generator().manual_seed(1)
        draws.append([step(generator).tolist() for _ in range(3)] + tg.rand(1).tolist())
    assert draws[0] == draws[1]
    assert step.statistics().recordings == 1


def test_an_index_in_a_0d_tensor_is_read_afresh():
    table, log = tg.arange(12.0).view(4, 3).requires_grad_(), tg.zeros(4)

    @tg.replay
    def step(i):
        table.grad = None
        row = table[i, 1:]
        row.sum().backward()
        log[i] = row.detach().sum()

    for i in (0, 2, -1):
        step(tg.tensor(i))
        assert table.grad[i].tolist() == [0, 1, 1] and table.grad.sum() == 2
    assert log.tolist() == [3, 0, 15, 21]
    with pytest.raises(IndexError):
        step(tg.tensor(4))
    assert step.statistics().recordings == 1


def test_methods_modules_and_copies():
    class Counter:
        def __init__(self, step):
            self.total, self.step = tg.zeros(()), step

        @tg.replay
        def advance(self):
            return self.total.add_(self.step).clone()

    one, ten = Counter(1), Counter(10)
    assert [counter.advance().item() for counter in (one, ten, one, ten)] == [1, 10, 2, 20]
    model, x = tg.replay(tg.nn.Linear(2, 2).requires_grad_(False)), tg.ones(2)
    assert tg.equal(model(x), copy.deepcopy(model)(x))


def test_it_is_an_ordinary_call_where_each_op_has_to_be_seen():
    inner = tg.replay(lambda x: x.sin())
    outer, x = tg.replay(lambda x: inner(x) * 2), tg.tensor([0.5])
    inner(x)
    assert [outer(x * i).item() for i in (1, 2)] == [(x * i).sin().item() * 2 for i in (1, 2)]
    assert tg.func.grad(inner)(x[0]) == x.cos()
    assert tg.equal(tg.vmap(inner)(x[None]), x.sin()[None])
    with tg.profile() as profile:
        inner(x)
    assert "sin" in str(profile.table())
    assert inner.statistics()[:2] == (1, 0)
