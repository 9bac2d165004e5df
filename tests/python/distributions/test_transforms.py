"""Transforms, and the registries that find one for a constraint."""

import pickle

import pytest

import tapegrad as tg
from tapegrad import distributions as D
from tapegrad.distributions import constraints as C
from tapegrad.distributions.utils import tril_matrix_to_vec, vec_to_tril_matrix

# Each with the shape of a batch of two unconstrained values.
BIJECTIVE = [
    (C.real, (2, 3)),
    (C.positive, (2, 3)),
    (C.greater_than_eq(2), (2, 3)),
    (C.less_than(tg.tensor([1.0, 2, 3], dtype=tg.float64)), (2, 3)),
    (C.unit_interval, (2, 3)),
    (C.half_open_interval(-2, 5), (2, 3)),
    (C.independent(C.positive, 1), (2, 3)),
    (C.simplex, (2, 3)),
    (C.corr_cholesky, (2, 6)),
    (C.cat([C.positive, C.unit_interval], -1, [2, 1]), (2, 3)),
    (C.cat([C.real_vector, C.positive], -1, [2, 1]), (2, 3)),
    (C.stack([C.positive, C.real, C.less_than(0)], -1), (2, 3)),
    (C.stack([C.real_vector, C.independent(C.positive, 1)], 0), (2, 3)),
    (C.stack([C.real_vector, C.independent(C.positive, 1)], -1), (2, 3, 2)),
]
MATRICES = [(C.lower_cholesky, (2, 3, 3)), (C.positive_definite, (2, 3, 3))]


def noise(shape):
    return tg.randn(shape, dtype=tg.float64, generator=tg.Generator().manual_seed(0))


@pytest.mark.parametrize(("constraint", "shape"), BIJECTIVE)
def test_bijections_have_their_inverse_and_jacobian(constraint, shape):
    transform, x = D.biject_to(constraint), noise(shape)
    y = transform(x)
    assert transform.bijective and constraint.check(y).all() and tg.allclose(transform.inv(y), x)
    assert (transform.forward_shape(x.shape), transform.inverse_shape(y.shape)) == (y.shape, x.shape)
    assert pickle.loads(pickle.dumps(transform)) == transform and tg.equal(transform.with_cache()(x), y)

    def free_entries(flat):
        y = transform(flat.view(shape))
        if constraint is C.corr_cholesky:
            return tril_matrix_to_vec(y, -1).flatten()
        return (y[..., :-1] if constraint is C.simplex else y).flatten()

    log_det = transform.log_abs_det_jacobian(x, y)
    assert log_det.shape == constraint.check(y).shape == y.shape[: y.ndim - constraint.event_dim]
    assert tg.allclose(log_det.sum(), tg.func.jacrev(free_entries)(x.flatten()).slogdet().logabsdet)


@pytest.mark.parametrize(("constraint", "shape"), BIJECTIVE + MATRICES)
def test_transform_to_reaches_the_set(constraint, shape):
    transform = D.transform_to(constraint)
    y = transform(noise(shape))
    assert constraint.check(y).all() and tg.allclose(transform(transform.inv(y)), y)


@pytest.mark.parametrize("transform", [D.StickBreakingTransform(), D.CorrCholeskyTransform()])
def test_small_shares_keep_their_digits(transform):
    x = tg.tensor([15.0, -12, 20])
    assert transform.codomain.check(transform(x)) and tg.allclose(transform.inv(transform(x)), x)


def test_registering_a_constraint():
    class Odd(C.Constraint):
        pass

    registry = D.constraint_registry.ConstraintRegistry()
    with pytest.raises(NotImplementedError, match="Odd"):
        registry(Odd())
    registry.register(Odd)(lambda constraint: D.ExpTransform())
    assert registry(Odd()) == D.ExpTransform()
    with pytest.raises(NotImplementedError, match="IntegerInterval"):
        D.biject_to(C.integer_interval(0, 3))


def test_transforms_of_distributions():
    normal, x = D.Normal(tg.zeros(6), 1), tg.linspace(0.1, 0.9, 6)
    even = D.TransformedDistribution(normal, D.CumulativeDistributionTransform(normal))
    assert tg.allclose(even.log_prob(x), tg.zeros(6), atol=1e-6)
    grid = D.TransformedDistribution(normal, D.ReshapeTransform((6,), (2, 3)))
    assert grid.sample((4,)).shape == (4, 2, 3) and tg.allclose(
        grid.log_prob(x.view(2, 3)), normal.log_prob(x).sum()
    )
    folded = D.TransformedDistribution(normal, D.AbsTransform())
    with pytest.raises(NotImplementedError, match="lose information"):
        D.kl_divergence(folded, folded)


@pytest.mark.parametrize("diag", [-2, -1, 0, 1, 3])
def test_triangles_as_vectors(diag):
    matrix = noise((2, 4, 4)).tril(diag)
    assert tg.equal(vec_to_tril_matrix(tril_matrix_to_vec(matrix, diag), diag), matrix)
