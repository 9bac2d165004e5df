"""Recurrent layers in one launch, in one for each step, and with cuBLAS."""

import pytest

import tapegrad as tg
from devices import same_on_both, to_gpu
from tapegrad import nn
from tapegrad.func import functional_call

KINDS = {
    "tanh": nn.RNN,
    "relu": lambda *sizes, **options: nn.RNN(*sizes, nonlinearity="relu", **options),
    "gru": nn.GRU,
    "lstm": nn.LSTM,
}


def check(kind, steps, batch, hidden, dtype=tg.float32, **options):
    layer = KINDS[kind](3, hidden, dtype=dtype, **options)
    x = tg.randn(steps, batch, 3, dtype=dtype, requires_grad=True)
    h, c = (tg.randn(1, batch, hidden, dtype=dtype, requires_grad=True) for _ in range(2))
    inputs = x, (h, c) if kind == "lstm" else h
    same_on_both(functional_call, layer, dict(layer.named_parameters()), inputs)


@pytest.mark.parametrize(("kind", "hidden"), [("tanh", 7), ("relu", 72), ("gru", 5), ("lstm", 68)])
def test_small(kind, hidden):
    check(kind, 4, 3, hidden)


@pytest.mark.parametrize(("kind", "hidden"), [("gru", 107), ("lstm", 100)])
def test_a_launch_for_each_step(kind, hidden):
    check(kind, 3, 6, hidden)


@pytest.mark.parametrize(("kind", "hidden"), [("gru", 300), ("lstm", 260)])
def test_large(kind, hidden):
    check(kind, 2, 128, hidden)


def test_one_step_of_float64_without_a_bias():
    check("lstm", 1, 2, 6, tg.float64, bias=False)


def test_no_rows():
    check("gru", 2, 0, 4)


@pytest.mark.parametrize(("hidden", "each"), [(68, 0), (100, 1)])
def test_launches_of_a_step(hidden, each, counts):
    layer = nn.LSTM(3, hidden)
    weights = to_gpu(dict(layer.named_parameters()))

    def launches(steps):
        x = tg.ones(steps, 1, 3, device="cuda")
        tg.cuda.synchronize()
        counts.reset()
        functional_call(layer, weights, (x,))
        tg.cuda.synchronize()
        return counts.launches

    assert launches(5) - launches(3) == 2 * each
