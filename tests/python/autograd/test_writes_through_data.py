"""A write through `.data` is refused only if it may have reached what backward needs."""

import itertools

import numpy as np
import pytest

import tapegrad as tg

PARTS = [
    np.s_[:2], np.s_[2], np.s_[3:], np.s_[:, :2], np.s_[:, 2:], np.s_[:, 3], np.s_[..., 0], np.s_[..., 1:],
    np.s_[1:3, 1:3], np.s_[::2], np.s_[1::2], np.s_[::-1, 4], np.s_[3, 4, 2], np.s_[...],
]  # fmt: skip


def gradient_after_writes(saved, *written):
    """Whether backward gives the gradient, which is then the right one."""
    values = tg.arange(60.0).view(4, 5, 3).clone()
    scale, expected = tg.ones((), requires_grad=True), values[saved].sum().item()
    loss = (values[saved] * scale).sum()
    for part in written:
        values.data[part] = -1
    try:
        loss.backward()
    except RuntimeError as error:
        assert "later changed in place" in str(error)
        return False
    assert scale.grad.item() == expected
    return True


def test_a_write_is_refused_exactly_if_it_reaches_the_saved_part():
    places = np.arange(60).reshape(4, 5, 3)
    for saved, written in itertools.product(PARTS, repeat=2):
        are_apart = not np.intersect1d(places[saved], places[written]).size
        assert gradient_after_writes(saved, written) == are_apart, (saved, written)


def test_every_write_since_counts():
    assert gradient_after_writes(0, 1, 2, 3)
    for writes in ([0, 1, 2], [1, 0, 2], [1, ..., 2], [[0, 2], 1], [0] + [1] * 1000):
        assert not gradient_after_writes(0, *writes)


def test_a_write_of_another_dtype_counts_by_its_bytes():
    values, scale = tg.ones(4), tg.ones((), requires_grad=True)
    loss = (values[:2] * scale).sum()
    values.data.view(tg.uint8)[8] = 1
    loss.backward(retain_graph=True)
    values.data.view(tg.uint8)[7] = 1
    with pytest.raises(RuntimeError, match="later changed in place"):
        loss.backward()


class Store(tg.autograd.Function):
    """As an ODE solver fills in the stages of a step."""

    @staticmethod
    def forward(ctx, stages, value, place):
        ctx.place = place
        stages.data[..., place] = value
        return stages

    @staticmethod
    def backward(ctx, grad):
        return grad, grad[..., ctx.place], None


def test_a_buffer_that_is_filled_while_it_is_used():
    def step(y, dt):
        stages = Store.apply(tg.empty(3, 4, dtype=tg.float64), y.sin(), 0)
        for place in (1, 2, 3):
            stages = Store.apply(stages, (y + (stages[..., :place] * dt).sum(-1)).sin(), place)
        return (stages * dt).sum(-1)

    inputs = [tg.rand(size, dtype=tg.float64, requires_grad=True) for size in (3, 1)]
    assert tg.autograd.gradcheck(step, inputs)
