"""A few singular vectors or eigenvectors of large matrices, which are only ever multiplied by, and may be sparse."""

import dataclasses
from collections.abc import Callable
from typing import Any

from .. import _C, linalg
from .._C import Var
from .._limits import finfo
from .._overriding import overridable
from .._types import layout

_Product = Callable[[Var], Var]

_MOST_ITERATIONS = 10_000  # of a randomized SVD, which has converged long before


def _check_matrices(op: str, A: Var) -> None:
    if A.ndim < 2 or not (A.is_floating_point() or A.is_complex()):
        raise RuntimeError(
            f"{op}: needs floating or complex matrices, not {A.dtype} of shape {tuple(A.shape)}"
        )


def _randomized_svd(A: Var, q: int, niter: int, left: Var | None = None) -> tuple[Var, Var, Var]:
    """Of A - left @ left.mH @ A, by Halko, Martinsson and Tropp's subspace iteration."""
    adjoint = A.transpose(-2, -1).conj() if A.is_complex() else A.transpose(-2, -1)

    def projected(x: Var) -> Var:
        return x if left is None else x - left @ (left.mH @ x)

    start = _C.randn(A.shape[-1], min(q, *A.shape[-2:]), dtype=A.dtype, device=A.device)
    basis = linalg.qr(projected(A @ start)).Q
    for _ in range(niter):
        basis = linalg.qr(projected(A @ linalg.qr(adjoint @ projected(basis)).Q)).Q
    v, values, uh = linalg.svd(adjoint @ projected(basis), full_matrices=False)
    return basis @ uh.mH, values, v


@overridable
def svd_lowrank(
    A: Var, q: int | None = 6, niter: int | None = 2, M: Var | None = None
) -> tuple[Var, Var, Var]:
    """U, S and V with A - M near U @ diag(S) @ V.mH, of rank `q`, from a random start.

    `q` should be a little above the rank that is wanted. Each of `niter` iterations sharpens the result.
    A sparse A stays sparse, unless M is given.
    """
    _check_matrices("svd_lowrank", A)
    q, niter = 6 if q is None else q, 2 if niter is None else niter
    if q < 0 or not 0 <= niter <= _MOST_ITERATIONS:
        raise ValueError(
            f"svd_lowrank: needs q >= 0 and 0 <= niter <= {_MOST_ITERATIONS}, not {q} and {niter}"
        )
    return _randomized_svd(A if M is None else _dense(A) - M, q, niter)


@overridable
def pca_lowrank(A: Var, q: int | None = None, center: bool = True, niter: int = 2) -> tuple[Var, Var, Var]:
    """`svd_lowrank` of rows of samples, less their mean if `center` is true. V holds the principal directions."""
    _check_matrices("pca_lowrank", A)
    rows, most = A.shape[-2], min(A.shape[-2:])
    q = min(6, most) if q is None else q
    if not 0 <= q <= most or not 0 <= niter <= _MOST_ITERATIONS:
        raise ValueError(
            f"pca_lowrank: needs 0 <= q <= {most} and 0 <= niter <= {_MOST_ITERATIONS}, not {q} and {niter}"
        )
    if not center or not _is_sparse(A):
        return _randomized_svd(A - A.mean(-2, keepdim=True) if center else A, q, niter)
    return _randomized_svd(A, q, niter, _C.full((rows, 1), rows**-0.5, dtype=A.dtype, device=A.device))


def _is_sparse(A: Var) -> bool:
    return A.layout != layout.strided


def _dense(A: Any) -> Var:
    dense: Var = A.to_dense() if _is_sparse(A) else A
    return dense


def _needs_rules(A: Var) -> bool:
    return A.requires_grad and _C.is_grad_enabled() if _is_sparse(A) else _C._is_tracked(A)


@dataclasses.dataclass
class _Progress:
    """What `lobpcg` shows its tracker after each step. Setting bvars["force_stop"] ends the iteration."""

    E: Var
    X: Var
    R: Var
    ivars: dict[str, int]
    tvars: dict[str, Var]
    bvars: dict[str, bool] = dataclasses.field(default_factory=dict)


def _orthonormal(vectors: Var, by_b: _Product) -> Var:
    """A basis of their span with basis.mH @ B @ basis = 1. Where they are dependent, it spans more."""
    basis = linalg.qr(vectors).Q
    weighted = by_b(basis)
    if weighted is basis:
        return basis
    return linalg.solve_triangular(linalg.cholesky(basis.mH @ weighted).mH, basis, upper=True, left=False)


def _iterate(
    A: Var,
    B: Var | None,
    X: Var,
    iK: Var | None,
    k: int,
    niter: int,
    tol: float,
    largest: bool,
    tracker: Callable[[Any], object] | None,
) -> tuple[Var, Var]:
    """Knyazev's iteration: each step takes the best vectors in the span of X, its residuals and its last move."""

    def by_b(x: Var) -> Var:
        return x if B is None else B @ x

    width, step = X.shape[-1], 0
    basis = _orthonormal(X, by_b)
    size_of_a, size_of_b = (linalg.norm(x) / linalg.norm(X) for x in (A @ X, by_b(X)))
    while True:
        images = A @ basis
        values, mix = linalg.eigh(basis.mH @ images)
        values, mix = (x.flip(-1)[..., :width] if largest else x[..., :width] for x in (values, mix))
        X = basis @ mix
        residuals = images @ mix - by_b(X) * values
        scales = linalg.vector_norm(X, dim=0) * (size_of_a + values.abs() * size_of_b)
        sizes = linalg.vector_norm(residuals, dim=0)
        converged = int((sizes <= tol * scales).cumprod(0).sum())
        step += 1
        counts = {"istep": step, "converged_count": converged}
        progress = _Progress(values, X, residuals, counts, {"rerr": sizes / scales})
        if tracker is not None:
            tracker(progress)
        if converged >= k or step == niter or progress.bvars.get("force_stop"):
            return values[:k], X[:, :k]
        # The basis starts with the span of the last X, so the rest of it is the move.
        moves = [basis[:, width:] @ mix[width:]] if len(mix) > width else []
        basis = _orthonormal(_C.cat([X, residuals if iK is None else iK @ residuals, *moves], 1), by_b)


def _exact_pairs(A: Var, B: Var | None, k: int, largest: bool) -> tuple[Var, Var]:
    if B is None:
        values, vectors = linalg.eigh(A)
    else:
        factor = linalg.cholesky(B)
        half = linalg.solve_triangular(factor, A, upper=False)
        values, vectors = linalg.eigh(linalg.solve_triangular(factor, half.mH, upper=False))
        vectors = linalg.solve_triangular(factor.mH, vectors, upper=True)
    return (
        (values.flip(-1)[..., :k], vectors.flip(-1)[..., :k])
        if largest
        else (values[..., :k], vectors[..., :k])
    )


@overridable
def lobpcg(
    A: Var,
    k: int | None = None,
    B: Var | None = None,
    X: Var | None = None,
    n: int | None = None,
    iK: Var | None = None,
    niter: int | None = None,
    tol: float | None = None,
    largest: bool | None = None,
    method: str | None = None,
    tracker: Callable[[Any], object] | None = None,
    ortho_iparams: dict[str, int] | None = None,
    ortho_fparams: dict[str, float] | None = None,
    ortho_bparams: dict[str, bool] | None = None,
) -> tuple[Var, Var]:
    """The `k` largest or smallest eigenvalues and their vectors, for A x = value B x with a positive-definite B.

    It improves `n` vectors, which start as X or at random, until the residuals are below `tol` or `niter` steps are
    over (1000, or no limit for -1). `iK` is a preconditioner, and `tracker` is called after each step. The basis is
    always orthogonalized by QR, so `method` and the `ortho_` parameters change nothing. Matrices that need a
    derivative, or are batched by vmap, get the exact pairs from a dense `linalg.eigh` instead.
    """
    _check_matrices("lobpcg", A)
    side = A.shape[-1]
    k = (1 if X is None else X.shape[-1]) if k is None else k
    n = (k if n is None else n) if X is None else X.shape[-1]
    if A.shape[-2] != side or (B is not None and B.shape != A.shape):
        raise ValueError(
            f"lobpcg: needs square matrices A, and B of the same shape, but A is {tuple(A.shape)}"
        )
    if not 1 <= k <= n <= side or (X is not None and X.shape[:-1] != A.shape[:-1]):
        raise ValueError(
            f"lobpcg: needs 1 <= k <= n <= {side}, not {k} and {n}, and an X with a row for each of A's"
        )
    if method not in (None, "ortho", "basic"):
        raise ValueError(f"lobpcg: the method is 'ortho' or 'basic', not {method!r}")
    largest = largest is None or largest
    if A.is_meta or 0 in A.shape or any(_needs_rules(x) for x in (A, B) if x is not None):
        return _exact_pairs(_dense(A), None if B is None else _dense(B), k, largest)
    limit = 1000 if niter is None else niter or 1
    tol = finfo(A.dtype).eps ** 0.5 if tol is None else tol

    def solved(A: Var, B: Var | None, X: Var | None, iK: Var | None) -> tuple[Var, Var]:
        if A.ndim == 2:
            start = _C.randn(side, n, dtype=A.dtype, device=A.device) if X is None else X.detach()
            return _iterate(A, B, start, iK, k, limit, tol, largest, tracker)
        parts = [
            solved(A[i], *(x if x is None or x.ndim < A.ndim else x[i] for x in (B, X, iK)))
            for i in range(len(A))
        ]
        return _C.stack([part[0] for part in parts]), _C.stack([part[1] for part in parts])

    return solved(A, B, X, iK)
