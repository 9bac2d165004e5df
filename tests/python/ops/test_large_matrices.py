"""Linear algebra at the sizes where its kernels change method, against SciPy. The table of cases has tiny ones."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose
from scipy.spatial import distance

import tapegrad as tg
from tapegrad import func, linalg, nn

# Lanes with a tail, one matrix at a time, and recursions with uneven halves.
SIZES = pytest.mark.parametrize(
    ("batch", "n"), [((), 1), ((21,), 5), ((), 13), ((5,), 27), ((2,), 45), ((), 101), ((), 270)]
)
DTYPES = pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex128])


def draw(dtype, *shape, seed=0):
    parts = np.random.default_rng([seed, *shape]).standard_normal((2, *shape))
    return (parts[0] + 1j * parts[1] if dtype == np.complex128 else parts[0]).astype(dtype)


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def definite(dtype, batch, n):
    a = draw(dtype, *batch, n, n)
    return (a @ adjoint(a) / n + np.eye(n)).astype(dtype)


def layouts(a):
    return tg.tensor(a), tg.tensor(a.swapaxes(-1, -2).copy()).mT


def check(found, expected, slack=1):
    expected = expected.detach().numpy() if isinstance(expected, tg.Var) else expected
    allowed = slack * (2e-5 if found.dtype in (tg.float32, tg.complex64) else 1e-12)
    assert_allclose(found.detach().numpy(), expected, rtol=0, atol=allowed * np.abs(expected).max(initial=1))


@SIZES
@DTYPES
def test_triangular_systems(batch, n, dtype):
    whole = definite(dtype, batch, n)
    for columns, upper, unit in [(1, False, False), (2, True, True), (7, True, False), (70, False, True)]:
        b = draw(dtype, *batch, n, columns)
        part = np.triu(whole, unit) if upper else np.tril(whole, -unit)
        expected = np.linalg.solve(part + unit * np.eye(n), b)
        for a, side in zip(layouts(whole), layouts(b), strict=True):
            check(linalg.solve_triangular(a, side, upper=upper, unitriangular=unit), expected)
    for upper in (False, True):
        found = linalg.solve_triangular(tg.tensor(whole), tg.tensor(np.eye(n, dtype=dtype)), upper=upper)
        check(found, np.linalg.inv(np.triu(whole) if upper else np.tril(whole)))


def test_a_triangle_larger_than_the_cache():
    a, b = draw(np.float64, 1100, 1100) / 100 + np.eye(1100), draw(np.float64, 1100, 5)
    for upper in (False, True):
        found = linalg.solve_triangular(tg.tensor(a), tg.tensor(b), upper=upper)
        check(found, scipy.linalg.solve_triangular(a, b, lower=not upper))


@SIZES
@DTYPES
def test_cholesky_and_its_gradient(batch, n, dtype):
    whole, seed = definite(dtype, batch, n), tg.tensor(draw(dtype, *batch, n, n))
    for a in layouts(whole):
        factor = linalg.cholesky(a.requires_grad_())
        check(factor, np.linalg.cholesky(whole))
        # A gradient that is recorded comes from the formula, and a plain one from the kernel.
        by_formula = tg.autograd.grad(factor, a, seed, create_graph=True)[0]
        check(tg.autograd.grad(factor, a, seed)[0], by_formula)


@SIZES
@DTYPES
def test_lu_and_what_it_solves(batch, n, dtype):
    for shape in [(n, n + 9), (n + 9, n)]:
        for a in layouts(draw(dtype, *batch, *shape)):
            p, lower, upper = linalg.lu(a)
            check(p @ lower @ upper, a, 5)
            assert lower.abs().max() < 1.5
    whole = definite(dtype, batch, n)[..., np.random.default_rng(0).permutation(n), :]
    b, inverse = draw(dtype, *batch, n, 3), np.linalg.inv(whole)
    for a in layouts(whole):
        check(linalg.inv(a), inverse)
        check(linalg.solve(a, tg.tensor(b)), inverse @ b)
        check(linalg.lu_solve(*linalg.lu_factor(a), tg.tensor(b), adjoint=True), adjoint(inverse) @ b)
        for found, expected in zip(linalg.slogdet(a), np.linalg.slogdet(whole), strict=True):
            check(found, expected)
    scaled = tg.tensor(whole / 1.8, requires_grad=True)
    det = linalg.det(scaled)
    det.backward(tg.ones_like(det))
    check(scaled.grad / det.conj()[..., None, None], 1.8 * adjoint(inverse))


@SIZES
@DTYPES
def test_reflectors(batch, n, dtype):
    for shape in [(n, n), (n + 20, n), (n, n + 20)]:
        a = tg.tensor(draw(dtype, *batch, *shape))
        q, r = linalg.qr(a, "complete")
        check(q @ r, a)
        check(q.mH @ q, np.broadcast_to(np.eye(shape[0]), q.shape))
        assert tg.equal(r, r.triu()) and tg.equal(linalg.qr(a, "r").R, linalg.qr(a).R)
        check(tg.ormqr(*a.geqrf(), a, transpose=True), r)
        check(tg.ormqr(*a.geqrf(), r[..., :2]), a[..., :2])


@SIZES
@DTYPES
def test_spectra(batch, n, dtype):
    n = min(n, 120)
    a = tg.tensor(draw(dtype, *batch, n, n))
    values, vectors = linalg.eigh(a.tril() + a.tril().mH)
    check(vectors * values[..., None, :] @ vectors.mH, a.tril() + a.tril().mH)
    check(linalg.eigvalsh(a.tril() + a.tril().mH), values)
    for shape in [(n, n), (3 * n, n), (n, n + 7)]:
        b = tg.tensor(draw(dtype, *batch, *shape))
        u, s, vh = linalg.svd(b, full_matrices=False)
        check(u * s[..., None, :] @ vh, b)
        check(linalg.svdvals(b), s)
    values, vectors = linalg.eig(a)
    check(a.to(vectors.dtype) @ vectors, vectors * values[..., None, :], 3)


def awkward_matrices(dtype, rows, columns):
    """Those whose reflectors are empty, or come from tiny or huge entries."""
    a, tiny = draw(dtype, rows, columns), np.finfo(dtype).tiny
    faint_row = a.copy()
    faint_row[1:, 0], faint_row[0, 1:] = 0, a[0, 1:] * tiny / 1000
    graded = a * np.logspace(0, np.log10(tiny), columns, dtype=dtype)
    yield from [a, 0 * a, 0 * a + 1, np.eye(rows, columns, dtype=dtype), a[:, :2] @ a[:2], faint_row, graded]
    yield from [a * tiny * 1000, a / 1000 / tiny]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(25, 25), (50, 33), (33, 50), (110, 31), (31, 110), (97, 97)])
def test_spectra_of_awkward_matrices(shape, dtype):
    n = min(shape)
    for a in awkward_matrices(dtype, *shape):
        unit = np.linalg.norm(a.astype(np.float64), 2) or 1.0
        plain = a.astype(np.float64) / unit
        u, s, vh = linalg.svd(tg.tensor(a))
        for values in (s, linalg.svdvals(tg.tensor(a))):
            check(values / unit, np.linalg.svd(plain, compute_uv=False))
        check(u[:, :n] * (s / unit) @ vh[:n], plain)
        check(u.T @ u, np.eye(shape[0]))
        check(vh @ vh.T, np.eye(shape[1]))
        values, vectors = linalg.eigh(tg.tensor(a[:n, :n]), "U")
        check(vectors * (values / unit) @ vectors.T, np.triu(plain[:n, :n]) + np.triu(plain[:n, :n], 1).T)
        check(vectors.T @ vectors, np.eye(n))
        check(linalg.eigvalsh(tg.tensor(a[:n, :n]), "U") / unit, values / unit)


@pytest.mark.parametrize("n", [6, 90, 130])
def test_eig_of_a_matrix_that_is_partly_triangular(n):
    a = draw(np.float64, n, n)
    a[1:, 0], a[-1, :-1] = 0, 0
    values, vectors = linalg.eig(tg.tensor(a))
    check(tg.tensor(a + 0j) @ vectors, vectors * values)
    for found in (values, linalg.eigvals(tg.tensor(a))):
        assert np.abs(found.numpy()[:, None] - np.linalg.eigvals(a)).min(0).max() < 1e-11


@pytest.mark.parametrize("dtype", [tg.float32, tg.float64])
@pytest.mark.parametrize("n", [16, 17, 130])
def test_eig_of_a_triangular_matrix_is_its_diagonal(n, dtype):
    diagonal = tg.arange(n, dtype=dtype)
    above = tg.ones(n, n, dtype=dtype).triu(1)
    for a in (0 * above, diagonal.diag(), diagonal.diag() + above, diagonal.diag() + above.T):
        values, vectors = linalg.eig(a)
        for found in (values, linalg.eigvals(a)):
            assert tg.equal(found.real.sort().values, a.diagonal()) and not found.imag.any()
        assert tg.allclose(a.to(vectors.dtype) @ vectors, vectors * values, atol=1e-4)


@pytest.mark.parametrize("shape", [(45, 45), (60, 41), (41, 60), (100, 41), (41, 100)])
def test_vectors_have_lapacks_signs(shape):
    a = draw(np.float64, *shape)
    for found, expected in zip(linalg.svd(tg.tensor(a)), scipy.linalg.svd(a), strict=True):
        check(found, expected, 100)
    check(
        linalg.eigh(tg.tensor(a @ a.T + np.diag(a[:, 0]))).eigenvectors,
        np.linalg.eigh(a @ a.T + np.diag(a[:, 0]))[1],
        1000,
    )


def test_spectra_of_a_matrix_larger_than_the_cache(isa):
    a = draw(np.float64, 1100, 1100)
    check(linalg.eigvalsh(tg.tensor(a)), np.linalg.eigvalsh(a))
    check(linalg.svdvals(tg.tensor(a)), np.linalg.svd(a, compute_uv=False))


def test_spectra_have_the_same_bits_on_any_threads(threads):
    a, found = tg.tensor(draw(np.float64, 750, 750)), []
    for count in (1, 3):
        threads(count)
        found.append(tg.stack([linalg.eigvalsh(a), linalg.svdvals(a)]))
    assert tg.equal(*found)


@pytest.mark.parametrize("shape", [(1, 1), (3, 3), (12, 12), (2, 7), (9, 4)])
def test_the_values_alone_of_many_small_matrices(shape):
    a = draw(np.float64, 19, *shape)
    a[0], a[1], a[2, 0] = 0, 1, 0
    scales = np.logspace(-300, 300, 19)[:, None]
    scaled = tg.tensor(a * scales[..., None])
    check(linalg.svdvals(scaled) / tg.tensor(scales), np.linalg.svd(a, compute_uv=False), 0.01)
    if shape[0] == shape[1]:
        check(linalg.eigvalsh(scaled) / tg.tensor(scales), np.linalg.eigvalsh(a), 0.01)
        values, vectors = linalg.eig(scaled)
        check(tg.tensor(a + 0j) @ vectors, vectors * (values / tg.tensor(scales))[:, None])


@DTYPES
@pytest.mark.parametrize(("rows", "columns", "rank"), [(90, 60, 60), (90, 60, 20), (30, 60, 30), (7, 3, 2)])
def test_least_squares_give_the_shortest_solution(rows, columns, rank, dtype):
    a = np.linalg.qr(draw(dtype, rows, rank))[0] @ draw(dtype, rank, columns)
    a, b = a + 20 * np.eye(rows, columns, dtype=dtype) * (rank == columns), draw(dtype, rows, 2)
    found = linalg.lstsq(tg.tensor(a), tg.tensor(b))
    assert found.rank == rank
    check(found.solution, np.linalg.pinv(a, 1e-5) @ b)


@SIZES
@DTYPES
def test_matrix_exp(batch, n, dtype):
    for scale in (0.01, 3):
        a = draw(dtype, *batch, n, n) * scale / n**0.5
        check(linalg.matrix_exp(tg.tensor(a)), scipy.linalg.expm(a.astype(np.result_type(dtype, float))))


@DTYPES
def test_ldl_solves_an_indefinite_system(dtype):
    a, b = draw(dtype, 2, 40, 40), tg.tensor(draw(dtype, 2, 40, 3))
    a = tg.tensor(a + adjoint(a))
    factors, pivots = linalg.ldl_factor(a, hermitian=True)
    assert (pivots < 0).any()
    for tracked in (False, True):
        check(a @ linalg.ldl_solve(factors.requires_grad_(tracked), pivots, b, hermitian=True), b, 20)


@pytest.mark.parametrize("n", [3, 12, 100])
def test_info_names_the_place_where_each_matrix_fails(n):
    a = tg.eye(n).repeat(9, 1, 1)
    a[4, n - 1, n - 1] = a[7, 1, 1] = 0
    expected = [0, 0, 0, 0, n, 0, 0, 2, 0]
    for function in (linalg.cholesky_ex, linalg.inv_ex, linalg.lu_factor_ex, linalg.ldl_factor_ex):
        result = function(a)
        assert result.info.tolist() == expected and tg.equal(result[0][8], a[8])
        with pytest.raises(linalg.LinAlgError, match="matrix 4 of the batch"):
            function(a, check_errors=True)
    assert not linalg.solve_ex(a, a).result[4].isfinite().all()
    assert linalg.cond(a, 1)[3:5].tolist() == [1, np.inf]


def test_a_matrix_that_fails_leaves_the_gradients_of_the_others():
    a = tg.stack([4 * tg.eye(2), -tg.eye(2)]).requires_grad_()
    factor, info = linalg.cholesky_ex(a)
    factor[info == 0].diagonal(0, 1, 2).sum().backward()
    assert tg.equal(a.grad, tg.stack([tg.eye(2) / 4, tg.zeros(2, 2)]))


@pytest.mark.parametrize("pivots", [[0, 2], [3, 2], [1, -2], [-2, 2], [-(2**31), 1]])
def test_pivots_out_of_range_are_refused(pivots):
    a, pivots = tg.eye(2), tg.tensor(pivots, dtype=tg.int32)
    for call in (linalg.lu_solve, linalg.ldl_solve, lambda a, pivots, _: tg.lu_unpack(a, pivots)):
        with pytest.raises(RuntimeError, match="pivot"):
            call(a, pivots, a)


def test_a_vast_batch_of_empty_matrices_takes_no_time():
    a = tg.empty(2**40, 0, 0)
    assert linalg.svd(a).U.shape == linalg.qr(a).Q.shape == linalg.pinv(a).shape == a.shape


def test_the_bits_do_not_depend_on_the_threads():
    a = tg.tensor(definite(np.float32, (), 400), requires_grad=True)

    def results():
        factor = linalg.cholesky(a)
        return factor, *tg.autograd.grad(factor.sum(), a), linalg.inv(a), *linalg.qr(a), *linalg.eigh(a)

    before, expected = tg.get_num_threads(), results()
    try:
        tg.set_num_threads(1 if before > 1 else 3)
        assert all(map(tg.equal, results(), expected))
    finally:
        tg.set_num_threads(before)


@pytest.mark.parametrize(("p", "metric"), [(1, "cityblock"), (2, "euclidean"), (np.inf, "chebyshev")])
@pytest.mark.parametrize(("rows", "columns", "features"), [(135, 83, 7), (50, 3, 1), (1, 20, 40)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_distances(p, metric, rows, columns, features, dtype):
    a, b = draw(dtype, rows, features) + 1000, draw(dtype, columns, features, seed=1) + 1000
    x, y = tg.tensor(a), tg.tensor(b)
    check(tg.cdist(x, y, p), distance.cdist(a, b, metric), 0.05)
    check(nn.functional.pdist(x, p), distance.pdist(a, metric), 0.05)

    def by_norms(x, y, p):
        return linalg.vector_norm(x[:, None] - y, p, -1)

    def gradients(function):
        return func.grad(lambda x, y: function(x, y, p).sin().sum(), (0, 1))(x, y)

    for found, expected in zip(gradients(tg.cdist), gradients(by_norms), strict=True):
        check(found, expected, 5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_distances_of_many_small_sets(isa, dtype):
    a, b, seed = draw(dtype, 37, 1, 5, 3), draw(dtype, 2, 7, 3), tg.tensor(draw(dtype, 37, 2, 5, 7))
    a[20, 0, 1] = b[1, 2]
    for x, y in zip(layouts(a), layouts(b), strict=True):
        found = tg.cdist(x.requires_grad_(), y.requires_grad_())
        expected = linalg.vector_norm(x[..., None, :] - y[:, None], dim=-1)
        check(found, expected, 0.05)
        for pair in zip(*(tg.autograd.grad(z, (x, y), seed) for z in (found, expected)), strict=True):
            check(*pair)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_distances_whose_squares_do_not_fit(scale):
    x = tg.tensor([[0.0, 0.0], [3.0, 4.0]]) * scale
    assert_allclose(tg.cdist(x, x).numpy(), [[0, 5 * scale], [5 * scale, 0]], rtol=1e-6)


@pytest.mark.parametrize("dim", [1, -3])
def test_vecdot_of_many_pairs_along_an_inner_dimension(dim):
    x, y = tg.randn(30, 9, 1, 2, dtype=tg.complex128), tg.randn(9, 40, 2)
    tg.testing.assert_close(linalg.vecdot(x, y, dim=dim), (x.conj() * y).sum(1))


def test_multi_dot_takes_the_cheapest_order():
    """In either plain order, one of the products would hold 10^12 elements."""
    column = tg.full((10**6, 1), 0.5)
    product = linalg.multi_dot([column, column.T, column, column.T, column[:, 0]])
    assert tg.equal(product, tg.full((10**6,), 0.5 * 250000.0**2))
    assert tg.equal(linalg.multi_dot([column[:, 0], column, column.T, column, column.T]), product)


@pytest.mark.parametrize("dtype", [tg.float32, tg.float64])
@pytest.mark.parametrize(("batch", "length"), [((), 257), ((), 70001), ((3,), 1031), ((2, 5), 9000)])
def test_long_dot_products_and_their_gradients(isa, dtype, batch, length):
    x, y = tg.randint(-3, 4, (*batch, 1, length)), tg.randint(-3, 4, (*batch[1:], length, 1))
    a, b = x.to(dtype).requires_grad_(), y.to(dtype).requires_grad_()
    assert tg.equal(a @ b, (x @ y).to(dtype))
    (2 * (a @ b)).sum().backward()
    assert tg.equal(a.grad, 2 * b.mT.expand(a.shape)) and tg.equal(b.grad, 2 * a.mT.sum_to_size(b.shape))


def test_vecdot_of_all_pairs_holds_no_more_than_its_result():
    x, y = tg.ones(300, 1, 200), tg.ones(300, 200)
    tg._C._reset_peak_memory()
    before = tg._C._peak_memory()
    assert tg.equal(linalg.vecdot(x, y), tg.full((300, 300), 200.0))
    assert tg._C._peak_memory() - before < 2e6


@DTYPES
def test_low_rank_routines_find_a_matrix_of_low_rank(dtype):
    a = tg.tensor(draw(dtype, 2, 30, 3) @ draw(dtype, 2, 3, 50))
    mean = a.mean(-2, keepdim=True)
    for u, s, v in (tg.svd_lowrank(a, 4, M=mean), tg.pca_lowrank(a, 4)):
        assert s.shape == (2, 4)
        check(u * s[:, None] @ v.mH, a - mean)


@pytest.mark.parametrize("largest", [False, True])
@pytest.mark.parametrize("is_general", [False, True])
def test_lobpcg(largest, is_general):
    tg.manual_seed(0)
    a, b = definite(np.float64, (2,), 40), np.stack([np.diag(np.linspace(1, 1 + is_general, 40))] * 2)
    expected = np.stack([scipy.linalg.eigvalsh(*pair) for pair in zip(a, b, strict=True)])
    for tracked in (False, True):
        A, B = tg.tensor(a, requires_grad=tracked), tg.tensor(b)
        values, vectors = tg.lobpcg(A, 2, B if is_general else None, n=4, largest=largest, tol=1e-10)
        check(values, expected[:, :-3:-1] if largest else expected[:, :2], 100)
        check(A @ vectors, B @ vectors * values[:, None], 1e4)
        assert values.requires_grad == tracked


@pytest.mark.parametrize("shape", [(4, 4), (5, 3), (3, 5)])
@pytest.mark.parametrize("kind", ["matrix_exp", "cayley", "householder"])
@pytest.mark.parametrize("trivializes", [False, True])
def test_an_orthogonal_weight_stays_so_and_can_be_assigned(shape, kind, trivializes):
    layer = nn.utils.parametrizations.orthogonal(
        nn.Linear(*shape[::-1]), "weight", kind, use_trivialization=trivializes
    )
    if kind == "householder" or trivializes:
        target = nn.init.orthogonal_(tg.empty(shape))
        layer.weight = target
        check(layer.weight, target)
    before = layer.weight.detach()
    layer(tg.ones(shape[1])).sum().backward()
    tg.optim.SGD(layer.parameters(), lr=0.1).step()
    assert not tg.allclose(layer.weight, before)
    check(linalg.svdvals(layer.weight), np.ones(min(shape)))


def test_low_rank_routines_take_sparse_matrices():
    a = tg.zeros(40, 30, dtype=tg.float64)
    a[::3, :3] = tg.tensor(draw(np.float64, 14, 3))
    for routine, whole in [(tg.svd_lowrank, a), (tg.pca_lowrank, a - a.mean(0))]:
        u, s, v = routine(a.to_sparse(), 4)
        check(u * s @ v.mT, whole)
    check(tg.lobpcg(tg.arange(30.0).double().diag().to_sparse(), 2)[0], [29, 28], 100)
