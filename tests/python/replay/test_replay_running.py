"""How a recording runs: what is dropped and fused, its memory, threads and interrupts."""

import cProfile
import gc
import sys
import threading
import time
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

import tapegrad as tg


def test_dead_ops_are_dropped_and_an_elementwise_run_is_one_pass():
    @tg.replay
    def step(x, bias):
        (x @ x.T).exp()
        return tg.where(x > 0, (x * 2 + bias).tanh(), x.square()).double()

    step(tg.randn(300, 300), tg.randn(300))
    statistics = step.statistics()
    assert (statistics.ops, statistics.live_ops, statistics.stages, statistics.arena_bytes) == (9, 7, 1, 0)


def test_temporaries_share_the_arena():
    @tg.replay
    def step(x):
        for _ in range(20):
            x = (x @ x).tanh()
        return x

    step(tg.randn(64, 64))
    assert step.statistics().arena_bytes == 2 * 64 * 64 * 4


@pytest.mark.parametrize("dtype", [tg.float32, tg.float64, tg.float16, tg.int16, tg.complex64])
def test_fused_runs_give_the_eager_bits(dtype, isa, threads):
    def function(x, row, column, one):
        y = (x.T * row + column) * one - x.T.flip(0)
        y[1:] += y[:-1]
        y *= y[0, 0]
        return tg.where(y == x.T, y, y * 3) ** 2, (y * 0.01).exp()

    step = tg.replay(function)
    for count in (1, 3, 2):
        threads(count)
        arguments = [(tg.rand(shape) * 2).to(dtype) for shape in [(301, 230), (301,), (230, 1), ()]]
        for ours, theirs in zip(step(*arguments), function(*arguments), strict=True):
            assert tg.equal(ours, theirs) and ours.stride() == theirs.stride()
    assert step.statistics().replays == 2


def test_memory_stays_flat_and_is_freed_with_the_function():
    def train():
        model = tg.nn.Sequential(tg.nn.Linear(64, 64), tg.nn.Tanh(), tg.nn.Linear(64, 64))
        optimizer = tg.optim.Adam(model.parameters())

        @tg.replay
        def step(x):
            optimizer.zero_grad()
            model(x).square().mean().backward()
            optimizer.step()

        used = []
        for call in range(60):
            if call % 10 == 9:
                optimizer.load_state_dict(optimizer.state_dict())
            step(tg.randn(128, 64))
            used.append(tg._C._memory_in_use())
        assert used[10:20] == used[50:60]
        model.step = step
        return weakref.ref(model)

    gc.collect()
    before, model = tg._C._memory_in_use(), train()
    gc.collect()
    assert (model(), tg._C._memory_in_use()) == (None, before)


def test_threads_share_one_function():
    weight = tg.zeros(48, requires_grad=True)

    @tg.replay
    def step(x):
        (x @ weight).sum().backward()
        return (x @ x.T).sum(0) @ x

    def work(value):
        x = tg.full((48, 48), float(value))
        return all(step(x)[0] == 48**3 * value**3 and tg.ones(()).item() for _ in range(200))

    with ThreadPoolExecutor(4) as pool, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "replay: step keeps being recorded")  # threads may spoil recordings
        assert all(pool.map(work, range(4)))
    assert weight.grad.tolist() == [48 * 200 * 6] * 48
    replays = step.statistics().replays
    step.reset()
    work(1)
    assert step.statistics().replays == replays + 199


@pytest.mark.parametrize("is_recorded", [False, True])
def test_a_thread_does_not_wait_for_anothers_call(threads, is_recorded):
    threads(1)
    weight = tg.eye(1000, dtype=tg.complex128)

    @tg.replay
    def step(x, progress, count):
        for _ in range(count):
            x = x @ weight
            progress.add_(1)
        return x

    progress, x = tg.zeros(()), tg.ones_like(weight[:1])
    if is_recorded:
        step(x, tg.zeros(()), 1000)
    with ThreadPoolExecutor(1) as pool:
        large = pool.submit(step, x, progress, 1000)
        while progress.item() == 0 and not large.done():
            time.sleep(0.001)
        assert tg.equal(step(x, tg.zeros(()), 1), x)
        assert progress.item() < 1000
        assert tg.equal(large.result(), x)


def test_a_tensor_from_another_thread_is_never_recorded():
    def function(x):
        made = []
        thread = threading.Thread(target=lambda: made.append(x * 2))
        thread.start()
        thread.join()
        return made[0] + 1

    step = tg.replay(function, frozen=True)
    with pytest.warns(UserWarning, match="another thread"):
        assert [step(tg.tensor(i)).item() for i in range(5)] == [1, 3, 5, 7, 9]


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("way", ["argument", "closure", "result"])
def test_a_recording_keeps_no_finished_model_alive(way, frozen):
    class Trial:
        def __init__(self):
            self.model = tg.nn.Linear(64, 64)
            self.optimizer = tg.optim.Adam(self.model.parameters())
            self.callbacks = [self.train]

        def train(self):
            self.optimizer.zero_grad()
            self.model(tg.ones(64)).sum().backward()
            self.optimizer.step()
            return self.model if way == "result" else None

    step = tg.replay((lambda: trial.train()) if way == "closure" else Trial.train, frozen=frozen)
    for _ in range(3):
        trial = Trial()
        for _ in range(4):
            result = step() if way == "closure" else step(trial)
        assert result is (trial.model if way == "result" else None)
        parts = [weakref.ref(part) for part in (trial, trial.model, trial.model.weight, trial.optimizer)]
        trial = result = None
        gc.collect()
        assert [part() for part in parts] == [None] * 4
    assert step.statistics().replays == 6


@pytest.mark.parametrize("frozen", [False, True])
def test_a_new_object_at_a_dead_ones_address_does_not_pass_for_it(frozen):
    class Settings:
        def __init__(self, gain):
            self.gains = [{"gain": gain}]

    step = tg.replay(lambda settings: tg.ones(()) * settings.gains[0]["gain"], frozen=frozen)
    assert [step(Settings(gain)).item() for gain in range(8)] == list(range(8))


def test_a_profiler_and_the_collector_are_left_as_they_were():
    def afterwards():
        pass

    with cProfile.Profile() as profile:
        step = tg.replay(lambda x: x + 1)
        step(tg.ones(1)), step(tg.ones(1)), afterwards()
    assert afterwards.__code__ in [entry.code for entry in profile.getstats()]
    assert (step.statistics().replays, sys.getprofile(), gc.isenabled()) == (1, None, True)


def test_other_threads_run_during_a_replay_and_can_interrupt_it(threads, ctrl_c):
    threads(1)
    # A vector times a complex128 matrix goes to BLAS, so it takes no longer under a sanitizer.
    progress, weight = tg.zeros(()), tg.eye(1000, dtype=tg.complex128)

    @tg.replay
    def step(x):
        for _ in range(1000):
            x = x @ weight
            progress.add_(1)
        return x

    def interrupt():
        while progress.item() == 0:
            time.sleep(0.001)
        ctrl_c()

    x = step(tg.ones_like(weight[:1]))
    progress.zero_()
    thread = threading.Thread(target=interrupt, daemon=True)
    with pytest.raises(KeyboardInterrupt):
        thread.start()
        step(x)
    thread.join()
    assert 0 < progress.item() < 1000
    assert tg.equal(step(x), x)
    assert step.statistics().recordings == 1


def test_the_places_of_plain_values_among_the_tensors_count():
    def weigh(*terms, last=0):
        return sum(10**place * term for place, term in enumerate((*terms, last)))

    step, x = tg.replay(weigh), tg.tensor(1)
    calls = [((x, 2), {}), ((2, x), {}), ((x, 2, x), {}), ((x, x, 2), {}), ((x, 2), {"last": x}), ((x,), {})]
    for args, kwargs in 3 * calls:
        assert step(*args, **kwargs) == weigh(*args, **kwargs)
    assert step.statistics().replays > 0
