"""Distributions against PyTorch."""

import importlib
import inspect
import itertools

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import tapegrad as tg
from cases.distributions import DISTRIBUTIONS

LIBRARIES = (tg, torch)
# PyTorch's GeneralizedPareto fails in float64, so SciPy is its oracle. Its Wishart warns of every sample.
COMPARABLE = [name for name in DISTRIBUTIONS if name != "generalized_pareto"]
pytestmark = pytest.mark.filterwarnings("ignore:Singular sample")


def made(library, name, seed=0):
    leaf = library.tensor(np.random.default_rng(seed).standard_normal((3, 2, 3)), requires_grad=True)
    return DISTRIBUTIONS[name](library.distributions, *leaf), leaf


def with_gradient(library, result, leaf):
    if not result.requires_grad or not result.isfinite().all():
        return [result]
    weights = library.arange(result.numel()).view(result.shape).double().cos()
    return [result, *library.autograd.grad((result * weights).sum(), leaf, retain_graph=True)]


def assert_same(ours, theirs, label="", atol=1e-10):
    for a, b in zip(ours, theirs, strict=False):
        assert_allclose(a.numpy(force=True), b.numpy(force=True), 1e-8, atol, err_msg=str(label), strict=True)


@pytest.mark.parametrize("name", [name for name in tg.distributions.__all__ if name[0].isupper()])
def test_signatures_and_modules(name):
    ours, theirs = (getattr(library.distributions, name) for library in LIBRARIES)
    assert list(inspect.signature(ours).parameters) == list(inspect.signature(theirs).parameters)
    assert ours.__module__.split(".")[1:] == theirs.__module__.split(".")[1:]


@pytest.mark.parametrize("expands", [False, True])
@pytest.mark.parametrize("name", COMPARABLE)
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
        if name == "von_mises" and member in ("log_prob", "variance", "stddev"):
            continue  # PyTorch's Bessel functions have 7 digits there; SciPy is the oracle
        if (name, member) == ("kumaraswamy", "mode"):
            continue  # PyTorch's is NaN

        def result(library, d, member=member):
            found = getattr(d, member)
            return found(*map(library.tensor, calls[member])) if member in calls else found

        try:
            expected = result(torch, theirs)
            expected = (
                [expected]
                if name in ("gamma", "chi2", "inverse_gamma") and member == "cdf"
                else with_gradient(torch, expected, their_leaf)
            )
        except NotImplementedError:
            continue
        assert_same(with_gradient(tg, result(tg, ours), our_leaf), expected)
        compared += 1
    assert compared


def has_divergence(library, names):
    try:
        library.distributions.kl_divergence(
            *(made(library, name, seed)[0] for seed, name in enumerate(names))
        )
    except NotImplementedError:
        return False
    return True


def test_no_name_is_missing():
    for file in ("", ".constraints", ".transforms", ".utils", ".constraint_registry"):
        ours, theirs = (
            importlib.import_module(f"{library.__name__}.distributions{file}") for library in LIBRARIES
        )
        assert set(theirs.__all__) <= set(ours.__all__)


def test_divergences():
    compared = 0
    for names in itertools.product(DISTRIBUTIONS, repeat=2):
        if names == ("wishart", "wishart"):  # see the next test
            continue
        results = []
        for library in LIBRARIES:
            (p, p_leaf), (q, q_leaf) = (made(library, name, seed) for seed, name in enumerate(names))
            try:
                divergence = library.distributions.kl_divergence(p, q)
            except NotImplementedError:
                assert library is torch or not has_divergence(torch, names), names
                break
            except RuntimeError:  # PyTorch cannot broadcast a low-rank normal against a batch of full ones
                assert library is torch and "multivariate_low_rank" in names, names
                break
            results.append(
                [*with_gradient(library, divergence, p_leaf), *with_gradient(library, divergence, q_leaf)]
            )
        if len(results) == 2:
            # PyTorch's trigamma has 9 digits, and this pair's gradient is a small difference with it.
            assert_same(*results, label=names, atol=1e-9 if names == ("gamma", "gumbel") else 1e-10)
            compared += 1
    assert compared >= 60


def test_the_divergence_of_wisharts_one_by_one():
    """PyTorch's adds a term over the whole batch."""
    p, q = (made(tg, "wishart", seed)[0] for seed in range(2))
    for i, found in enumerate(tg.distributions.kl_divergence(p, q)):
        members = (
            torch.distributions.Wishart(
                *(torch.tensor(x[i].tolist(), dtype=torch.float64) for x in (d.df, d.covariance_matrix))
            )
            for d in (p, q)
        )
        assert found.item() == pytest.approx(torch.distributions.kl_divergence(*members).item(), rel=1e-9)


@pytest.mark.parametrize("name", COMPARABLE)
def test_fitting_follows_pytorch(name, monkeypatch):
    # The polynomial that PyTorch's VonMises takes for log I0 has 7 digits. Its `i0e` has all.
    monkeypatch.setattr(
        "torch.distributions.von_mises._log_modified_bessel_fn",
        lambda x, order: (torch.special.i0e, torch.special.i1e)[order](x).log() + x,
    )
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
