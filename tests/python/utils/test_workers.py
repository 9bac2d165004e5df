import contextlib
import itertools
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import tapegrad as tg
from checkpoints import assert_same
from tapegrad.utils import data
from tapegrad.utils.data import DataLoader, get_worker_info


class Calls(data.Dataset):
    def __init__(self, function, length=8):
        self.function, self.length = function, length

    def __getitem__(self, index):
        return self.function(index)

    def __len__(self):
        return self.length


class Shares(data.IterableDataset):
    def __iter__(self):
        info = get_worker_info()
        return iter(range(10 * info.id, 10 * info.id + 2 + 5 * info.id))


def singly(dataset, workers=2, **options):
    return DataLoader(dataset, None, num_workers=workers, **options)


@pytest.fixture(autouse=True)
def forks():
    """These datasets cannot be pickled, as the default method of Python 3.14 needs."""
    usual = multiprocessing.get_start_method(allow_none=True)
    multiprocessing.set_start_method("fork", force=True)
    yield
    multiprocessing.set_start_method(usual, force=True)


@pytest.fixture(autouse=True)
def nothing_leaks():
    yield
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("options", [{}, {"persistent_workers": True}, {"multiprocessing_context": "spawn"}])
def test_workers_change_neither_the_batches_nor_the_callers_random_numbers(options):
    dataset = data.TensorDataset(tg.rand(20, 20_000), tg.rand(20).bfloat16(), tg.zeros(20, 0))

    def run(**options):
        tg.manual_seed(1)
        loader = DataLoader(dataset, 3, shuffle=True, **options)
        return [(x.sum(1), rest, tg.rand(1)) for _ in range(2) for x, *rest in loader]

    assert_same(run(num_workers=1 if "multiprocessing_context" in options else 3, **options), run())


def test_any_sample_crosses():
    sample = {
        "a": tg.tensor(1),
        "b": [tg.rand(3, 2).T, "é", None, tg.rand(3, 2)[:1, 0], tg.zeros(0, 2), tg.ones(1).expand(1, 1)],
        "c": tg.nn.Parameter(tg.ones(1)),
    }
    assert_same(next(iter(singly([sample]))), sample)


def test_a_buffer_that_the_dataset_reuses_is_copied():
    buffer = tg.zeros(200_000)
    assert [batch.mean().item() for batch in singly(Calls(buffer.fill_, 4), 1)] == [0, 1, 2, 3]


def test_batches_are_made_ahead_but_only_so_far():
    made = multiprocessing.Semaphore(0)
    tasks = itertools.count()
    batches = iter(
        singly(Calls(lambda _: made.release() or tg.zeros(10**6)), sampler=tasks, prefetch_factor=3)
    )
    assert all(made.acquire(timeout=60) for _ in range(6))
    assert next(tasks) == 6
    del batches


def test_no_two_workers_or_epochs_draw_the_same_numbers():
    def draws():
        tg.manual_seed(5)
        dataset = Calls(lambda _: [tg.rand((), dtype=tg.float64).item(), random.random(), np.random.rand()])  # noqa: NPY002
        loaders = [singly(dataset), singly(dataset, persistent_workers=True)]
        return [number for loader in loaders * 2 for sample in loader for number in sample]

    numbers = draws()
    assert len(set(numbers)) == 96
    assert draws() == numbers


def test_a_worker_knows_who_it_is():
    def set_up(number):
        get_worker_info().dataset.function = lambda _: [number, *get_worker_info()[:2], tg.get_num_threads()]

    assert list(singly(Calls(None, 3), worker_init_fn=set_up)) == [[0, 0, 2, 1], [1, 1, 2, 1], [0, 0, 2, 1]]
    assert get_worker_info() is None


@pytest.mark.parametrize("persistent", [False, True])
def test_streams_take_turns_until_each_ends(persistent):
    loader = DataLoader(Shares(), 2, num_workers=2, persistent_workers=persistent)
    next(iter(loader))
    for _ in range(2):
        assert [batch.tolist() for batch in loader] == [[0, 1], [10, 11], [12, 13], [14, 15], [16]]


def test_persistent_workers_stay():
    loader = singly(Calls(lambda _: os.getpid()), persistent_workers=True)
    assert list(loader) == list(loader)


def test_out_of_order_batches_do_not_wait_for_a_slow_one():
    go = multiprocessing.Event()
    batches = iter(
        singly(Calls(lambda i: i if i or go.wait(60) else None), in_order=False, prefetch_factor=1)
    )
    assert list(itertools.islice(batches, 7)) == [1, 2, 3, 4, 5, 6, 7]
    go.set()
    assert list(batches) == [0]


def test_an_exception_arrives_in_its_turn_with_its_traceback():
    batches = iter(singly(Calls(lambda index: {0: "a", 2: "c"}[index], 3)))
    assert next(batches) == "a"
    with pytest.raises(KeyError, match="1") as caught:
        next(batches)
    assert "worker process 1" in str(caught.value.__cause__)
    assert "in __getitem__" in str(caught.value.__cause__)
    assert list(batches) == ["c"]


def fail(_):
    class Local(ValueError):
        pass

    raise Local("boom")


def failing_sampler():
    yield 0
    raise OSError("no more")


@pytest.mark.parametrize(
    ("function", "options", "error", "message"),
    [
        (fail, {}, ValueError, "Local: boom"),
        (int, {"worker_init_fn": fail}, ValueError, "boom"),
        (int, {"collate_fn": fail}, ValueError, "boom"),
        (int, {"sampler": failing_sampler()}, OSError, "no more"),
        (lambda _: (n for n in ()), {}, TypeError, "pickle"),
        (lambda _: tg.ones(1, requires_grad=True) * 2, {}, RuntimeError, "gradient would be lost"),
        (lambda _: os._exit(3), {}, RuntimeError, "worker 0 exited unexpectedly, with exit code 3"),
        (lambda _: os.kill(os.getpid(), signal.SIGKILL), {}, RuntimeError, "signal 9"),
        (lambda _: time.sleep(600), {"timeout": 0.05}, RuntimeError, "timed out after 0.05"),
    ],
)
def test_a_failure_reaches_the_caller_and_stops_the_workers(function, options, error, message):
    with pytest.raises(error, match=message):
        list(singly(Calls(function), **options))


def test_leaving_early_stops_the_workers_and_closes_their_channels():
    before = len(os.listdir("/dev/fd"))
    for _ in singly(Calls(lambda _: tg.zeros(10**6), 100)):
        break
    assert len(os.listdir("/dev/fd")) == before


@pytest.mark.parametrize("ending", ["pass", "os.kill(os.getpid(), 9)", "os.killpg(0, 2); time.sleep(600)"])
def test_workers_end_with_the_program(ending):
    program = f"""
import os, time, tapegrad as tg
loader = tg.utils.data.DataLoader(tg.zeros(50, 10**5), num_workers=2, persistent_workers=True)
batches = iter(loader)
next(batches), next(batches)  # so both have started
{ending}
"""
    # The pipes stay open for as long as any worker lives.
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], start_new_session=True, **pipes) as process:
        try:
            errors = process.communicate(timeout=60)[1]
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    assert errors.count(b"Traceback") == ("killpg" in ending)
