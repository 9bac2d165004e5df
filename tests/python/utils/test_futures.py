import threading

import pytest

from tapegrad.futures import Future, collect_all, wait_all


def test_callbacks_run_when_another_thread_sets_the_result():
    first, second = Future(), Future()
    total = collect_all([first.then(lambda done: done.value() + 1), second]).then(
        lambda done: sum(wait_all(done.value()))
    )
    first.set_result(1)
    with pytest.raises(RuntimeError, match="not done"):
        total.value()
    threading.Thread(target=second.set_result, args=(5,)).start()
    assert total.wait() == 7 and collect_all([]).value() == []
    with pytest.raises(RuntimeError, match="only once"):
        first.set_result(2)


def test_an_exception_reaches_whoever_waits():
    source = Future()
    chained = source.then(lambda done: 1 / done.value())
    source.set_result(0)
    for future in (chained, collect_all([source, chained])):
        with pytest.raises(ZeroDivisionError):
            future.wait()
