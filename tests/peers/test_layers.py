"""Convolution, pooling, norm and recurrent modules follow PyTorch for several steps from the same weights."""

import numpy as np
import pytest
import torch

import tapegrad as tg
from cases.modules import LAYERS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def flat(result):
    return [leaf for part in result for leaf in flat(part)] if isinstance(result, tuple) else [result]


def pair_of(source):
    ours, theirs = (eval(source, vars(library.nn)).double() for library in (tg, torch))
    ours.load_state_dict({name: tg.tensor(value.numpy()) for name, value in theirs.state_dict().items()})
    return ours, theirs


def trace(library, module, shape, call=lambda module, x: module(x)):
    rng, seen = np.random.default_rng(0), []
    for step in range(4):
        module.train(step < 3).zero_grad()
        x = library.tensor(rng.standard_normal(shape), requires_grad=True)
        results = flat(call(module, x))
        sum((y * library.tensor(rng.standard_normal(tuple(y.shape)))).sum() for y in results).backward()
        for parameter in module.parameters():
            parameter.data -= 0.01 * parameter.grad
        seen += [value.detach().numpy().copy() for value in (*results, x.grad, *module.state_dict().values())]
    return seen


def assert_same(ours, theirs):
    for found, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-10, strict=True)


@pytest.mark.parametrize(("source", "shape"), LAYERS)
def test_module_follows_pytorch(source, shape):
    ours, theirs = pair_of(source)
    assert repr(ours) == repr(theirs)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    assert_same(trace(tg, ours, shape), trace(torch, theirs, shape))


@pytest.mark.parametrize(
    "source", ["Conv2d(30, 40, 3)", "ConvTranspose2d(30, 40, 3, groups=2)", "LSTM(20, 50)"]
)
def test_starts_within_the_same_bounds(source):
    ours, theirs = (eval(source, vars(library.nn)) for library in (tg, torch))
    for mine, other in zip(ours.parameters(), theirs.parameters(), strict=True):
        assert mine.abs().max().item() == pytest.approx(other.abs().max().item(), rel=0.2)


@pytest.mark.parametrize("source", ["GRU(3, 4, 2, bidirectional=True)", "LSTM(3, 4, 2, bidirectional=True)"])
def test_packed_sequences(source):
    def run(library, module):
        def call(module, x):
            start = x[:, :4, :1].transpose(0, 1).expand(4, 3, 4)
            packed = library.nn.utils.rnn.pack_padded_sequence(x, [2, 5, 3], True, False)
            output, state = module(packed, (start, start * 2) if "LSTM" in source else start)
            return output.data, library.nn.utils.rnn.pad_packed_sequence(output, True, 7.0, 6), state

        return trace(library, module, (3, 6, 3), call)

    assert_same(*map(run, (tg, torch), pair_of(source)))


@pytest.mark.parametrize("seed", range(60))
def test_random_geometry(seed):
    rng = np.random.default_rng(seed)
    rank, groups = rng.integers(1, 4).item(), rng.integers(1, 4).item()
    kernel, stride, dilation, padding = (tuple(rng.integers(low, 4, rank).tolist()) for low in (1, 1, 1, 0))
    inputs, outputs = (groups * rng.choice([1, 1, 2, 9, 17], 2)).tolist()
    half = tuple(min(pad, size // 2) for pad, size in zip(padding, kernel, strict=True))
    shape = (rng.integers(1, 4).item(), inputs, *rng.integers(7, 11, rank).tolist())
    for source in (
        f"Conv{rank}d({inputs}, {outputs}, {kernel}, {stride}, {padding}, {dilation}, {groups})",
        f"ConvTranspose{rank}d({inputs}, {outputs}, {kernel}, {stride}, {padding}, 0, {groups}, True, {dilation})",
        f"MaxPool{rank}d({kernel}, {stride}, {half}, {dilation}, False, {seed % 2 == 0})",
        f"AvgPool{rank}d({kernel}, {stride}, {half}, {seed % 2 == 0}, {seed % 3 == 0})",
    ):
        ours, theirs = pair_of(source)
        assert_same(trace(tg, ours, shape), trace(torch, theirs, shape))
