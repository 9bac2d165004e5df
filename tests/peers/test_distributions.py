"""Distributions against PyTorch."""

import inspect
import itertools

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import tapegrad as tg
from cases.distributions import DISTRIBUTIONS

LIBRARIES = (tg, torch)


def made(library, name, seed=0):
    leaf = library.tensor(np.random.default_rng(seed).standard_normal((3, 2, 3)), requires_grad=True)
    return DISTRIBUTIONS[name](library.distributions, *leaf), leaf


def with_gradient(library, result, leaf):
    if not result.requires_grad or not result.isfinite().all():
        return [result]
    weights = library.arange(result.numel()).view(result.shape).double().cos()
    return [result, *library.autograd.grad((result * weights).sum(), leaf, retain_graph=True)]


def assert_same(ours, theirs):
    for a, b in zip(ours, theirs, strict=False):
        assert_allclose(a.numpy(force=True), b.numpy(force=True), 1e-8, 1e-10, strict=True)


@pytest.mark.parametrize("name", [name for name in tg.distributions.__all__ if name[0].isupper()])
def test_signatures_and_modules(name):
    ours, theirs = (getattr(library.distributions, name) for library in LIBRARIES)
    assert list(inspect.signature(ours).parameters) == list(inspect.signature(theirs).parameters)
    assert ours.__module__.split(".")[1:] == theirs.__module__.split(".")[1:]


@pytest.mark.parametrize("expands", [False, True])
@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_values_and_gradients(name, expands):
    (ours, our_leaf), (theirs, their_leaf) = (made(library, name) for library in LIBRARIES)
    if expands:
        ours, theirs = (d.expand((4, *d.batch_shape)) for d in (ours, theirs))
    for field in ("batch_shape", "event_shape", "has_rsample", "has_enumerate_support"):
        assert getattr(ours, field) == getattr(theirs, field), field
    value, their_value = ours.sample((5,)).numpy(), theirs.sample((5,)).numpy()
    assert (value.shape, value.dtype) == (their_value.shape, their_value.dtype)
    quantiles = np.random.default_rng(1).random(value.shape)
    calls = {"log_prob": [value], "cdf": [value], "icdf": [quantiles], "entropy": [], "enumerate_support": []}
    if name == "multinomial":  # PyTorch's has a float32 term, and fails once expanded; SciPy is the oracle
        del calls["entropy"]
    compared = 0
    for member in [*calls, "mean", "mode", "variance", "stddev", *theirs.arg_constraints]:

        def result(library, d, member=member):
            found = getattr(d, member)
            return found(*map(library.tensor, calls[member])) if member in calls else found

        try:
            expected = result(torch, theirs)
            expected = (
                [expected]
                if (name, member) == ("gamma", "cdf")
                else with_gradient(torch, expected, their_leaf)
            )
        except NotImplementedError:
            continue
        assert_same(with_gradient(tg, result(tg, ours), our_leaf), expected)
        compared += 1
    assert compared


def test_divergences():
    compared = 0
    for names in itertools.product(DISTRIBUTIONS, repeat=2):
        results = []
        for library in LIBRARIES:
            (p, p_leaf), (q, q_leaf) = (made(library, name, seed) for seed, name in enumerate(names))
            try:
                divergence = library.distributions.kl_divergence(p, q)
            except NotImplementedError:
                assert library is tg or names[0] != names[1] or names[0] == "cauchy"
                break
            results.append(
                [*with_gradient(library, divergence, p_leaf), *with_gradient(library, divergence, q_leaf)]
            )
        if len(results) == 2:
            assert_same(*results)
            compared += 1
    assert compared >= 60


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_fitting_follows_pytorch(name):
    data, leaves = made(tg, name, seed=1)[0].sample((20,)).numpy(), []
    data = data.clip(-5, 5) if name == "uniform" else data
    for library in LIBRARIES:
        _, leaf = made(library, name)
        optimizer = library.optim.Adam([leaf], lr=0.02, eps=1e-3)
        for _ in range(5):
            optimizer.zero_grad()
            (
                -DISTRIBUTIONS[name](library.distributions, *leaf).log_prob(library.tensor(data)).mean()
            ).backward()
            optimizer.step()
        leaves.append([leaf])
    assert_same(*leaves)
