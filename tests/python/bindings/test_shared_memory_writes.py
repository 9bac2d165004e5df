"""Backward notices a write that went through another library's array."""

import ctypes

import numpy as np
import pytest

import tapegrad as tg

CHANGED = "changed through an array"


@pytest.mark.parametrize(
    "share",
    [
        tg.from_numpy,
        tg.as_tensor,
        tg.from_dlpack,
        lambda array: tg.from_numpy(array[::-2]),
        lambda array: tg.from_numpy(array.reshape(-1, 2))[:, 1],
        lambda array: tg.from_numpy(np.broadcast_to(array, (2, len(array)))),
        lambda array: tg.frombuffer(array, dtype=tg.float64),
    ],
)
@pytest.mark.parametrize("size", [2, 300_000])
def test_an_array_that_a_tensor_was_made_on(share, size):
    array, weight = np.ones(size), tg.ones((), requires_grad=True)
    loss = (weight * share(array)).sum()
    loss.backward(retain_graph=True)
    array[-1] = 5
    with pytest.raises(RuntimeError, match=CHANGED):
        loss.backward()


def through_dlpack(x):
    """Older versions of NumPy make the array read-only, so this writes at its address."""
    return np.ctypeslib.as_array(np.from_dlpack(x).ctypes.data_as(ctypes.POINTER(ctypes.c_float)), x.shape)


@pytest.mark.parametrize("export", [np.asarray, through_dlpack, lambda x: x[1:].numpy()])
@pytest.mark.parametrize("is_early", [False, True])
@pytest.mark.parametrize("size", [3, 300_001])
def test_an_array_that_was_made_on_a_tensor(export, is_early, size):
    x, weight = tg.ones(size), tg.ones((), requires_grad=True)
    array = export(x) if is_early else None
    loss = (weight * x).sum()
    if not is_early:
        array = export(x)
    loss.backward(retain_graph=True)
    array[-1] = 5
    del array
    with pytest.raises(RuntimeError, match=CHANGED):
        loss.backward()


@pytest.mark.parametrize("make", [lambda: tg.zeros(50, 2), lambda: tg.from_numpy(np.zeros((50, 2)))])
def test_writes_beside_and_before_what_was_saved_are_harmless(make):
    rows, weight = make(), tg.ones((), requires_grad=True)
    for _ in range(2):
        loss = (weight * rows[0]).sum()
        for i in range(1, 50):
            rows.numpy()[i] += 1
            loss = loss + (weight * rows[i]).sum()
        loss.backward()
    assert weight.grad.item() == 49 * 2 * 3


def test_a_second_tensor_on_one_array():
    array, weight = np.ones(2), tg.ones((), requires_grad=True)
    loss = (weight * tg.from_numpy(array)).sum()
    tg.from_numpy(array).zero_()
    with pytest.raises(RuntimeError, match=CHANGED):
        loss.backward()


@pytest.mark.parametrize("size", [2, 2000])
def test_views_follow_a_tensor_that_grows(size):
    x = tg.arange(size)
    view, alias, array = x[1:], x.detach(), x.numpy()
    for grown in range(size + 1, size + 9):
        x.resize_(grown)
    x[1] = 7
    assert (view[0].item(), alias[1].item(), array[1], x[-1].item()) == (7, 7, 1, 0)
    assert x.resize_(1).resize_(2).tolist() == [0, 7]
    with pytest.raises(RuntimeError, match="cannot grow"):
        tg.from_numpy(array)[:1].resize_(size + 1)
