from .table import Case, real

PRODUCTS = [
    ((2, 3), (3, 4)),
    ((3,), (3,)),
    ((3,), (2, 3, 2)),
    ((2, 2, 3), (3,)),
    ((2, 2, 3), (3, 4)),
    ((2, 3), (2, 3, 2)),
    ((2, 1, 2, 3), (3, 3, 2)),
    ((2, 0), (0, 3)),
    ((0, 2), (2, 3)),
]
EQUATIONS = [
    ("ij,jk->ik", (2, 3), (3, 2)),
    ("bij,bkj->bki", (2, 2, 3), (2, 4, 3)),
    ("...j,j...", (2, 3), (3, 1)),
    ("ii,k", (3, 3), (2,)),
    ("iji,->j", (2, 3, 2), ()),
    ("ij,ij->", (2, 3), (2, 1)),
    ("aB,c->cBa", (2, 3), (2,)),
]
RECTANGLES = [(3, 3), (4, 2), (2, 2, 4)]

# Well-conditioned matrices from the input `a`, in each language.
REGULAR = "A = a + 5 * tg.eye(3, dtype=a.dtype); ", "A = a + 5 * np.eye(3); "
DEFINITE = "A = a @ a.mH + tg.eye(3, dtype=a.dtype); ", "A = a @ ref.H(a) + np.eye(3); "


def matrix(program, reference, start=("", ""), **inputs):
    """PyTorch has no 16-bit linear algebra, and rounding to 16 bits would swamp these results."""
    return Case(start[0] + program, start[1] + reference, kinds="fc", halves=False, **inputs)


def product(program, reference, *shapes, kinds="fic", **options):
    return Case(
        program,
        reference,
        kinds=kinds,
        **options,
        **{name: real(*shape) for name, shape in zip("abcd", shapes, strict=False)},
    )


ROWS = [
    *(product("a.matmul(b)", "a @ b", *shapes) for shapes in PRODUCTS),
    product("a.T @ b.T, a.mT @ a, b @ b.T", "a.T @ b.T, a.T @ a, b @ b.T", (3, 2), (4, 3)),
    product(
        "a.mm(b), a.mv(b[:, 0]), a[0].dot(b[:, 1]), a[0].vdot(a[1])",
        "a @ b, a @ b[:, 0], a[0] @ b[:, 1], np.vdot(a[0], a[1])",
        (2, 3),
        (3, 2),
    ),
    product("a.bmm(b)", "a @ b", (2, 2, 3), (2, 3, 2)),
    product("a.addmm(b, c, beta=2, alpha=3)", "2 * a + 3 * b @ c", (2, 2), (2, 3), (3, 2)),
    product("a.addmm(b, c, beta=0), tg.addmm(a, b, c)", "b @ c, a + b @ c", (2,), (2, 3), (3, 2)),
    product("a.baddbmm(b, c, alpha=2)", "a + 2 * b @ c", (2, 2, 2), (2, 2, 3), (2, 3, 2)),
    product("a.addmv(b, c, alpha=2)", "a + 2 * b @ c", (2,), (2, 3), (3,)),
    product("a.inner(b)", "np.inner(a, b)", (2, 3), (4, 3)),
    product("a.outer(b)", "np.outer(a, b)", (2,), (3,)),
    product("a.contiguous().kron(b.contiguous())", "np.kron(a, b)", (2, 3), (2, 1, 2)),
    product(
        "a.cross(b, 0), linalg.cross(a.T, b.T)", "np.cross(a, b, axis=0), np.cross(a.T, b.T)", (3, 2), (3, 1)
    ),
    product("a.trace()", None, (2, 3)),
    product(
        "tg.tensordot(a, b), tg.tensordot(a, b, ([2], [1]))",
        "np.tensordot(a, b), np.tensordot(a, b, ([2], [1]))",
        (2, 3, 2),
        (3, 2, 2),
    ),
    *(
        product(f"tg.einsum('{text}', a, b)", f"np.einsum('{text}', a, b)", *shapes, kinds="fc")
        for text, *shapes in EQUATIONS
    ),
    product(
        "tg.einsum('ij,jk,kl,l', [a, b, c, d])", "a @ b @ c @ d", (2, 3), (3, 2), (2, 3), (3,), halves=False
    ),
    product("tg.einsum(a, [0, 1], b, [1, ...], [..., 0])", "(a @ b).T", (2, 3), (3, 4)),
    matrix("A.inverse(), linalg.inv(A)", "[la.inv(A)] * 2", REGULAR, a=real(2, 3, 3)),
    matrix("linalg.solve(A, b)", "la.solve(A, b[None])", REGULAR, a=real(2, 3, 3), b=real(3, 2)),
    matrix("linalg.solve(A, b)", "la.solve(A, b)", REGULAR, a=real(3, 3), b=real(2, 3, 2)),
    matrix("linalg.solve(A, b)", "la.solve(A, b[..., None])[..., 0]", REGULAR, a=real(2, 3, 3), b=real(2, 3)),
    matrix("linalg.solve(A, b, left=False)", "b @ la.inv(A)", REGULAR, a=real(3, 3), b=real(2, 3)),
    matrix(
        "linalg.solve_triangular(A, b, upper=True)",
        "la.solve(np.triu(A), b[None])",
        REGULAR,
        a=real(2, 3, 3),
        b=real(3, 2),
    ),
    matrix(
        "linalg.solve_triangular(a, b, upper=False, left=False, unitriangular=True)",
        "b @ la.inv(np.tril(a, -1) + np.eye(3))",
        a=real(3, 3),
        b=real(2, 3),
    ),
    matrix(
        "linalg.cholesky(A), linalg.cholesky(A, upper=True)",
        "la.cholesky(A), ref.H(la.cholesky(A))",
        DEFINITE,
        a=real(2, 3, 3),
    ),
    matrix("b.cholesky_solve(linalg.cholesky(A))", "la.solve(A, b)", DEFINITE, a=real(3, 3), b=real(3, 2)),
    matrix(
        "tg.cholesky_solve(b, linalg.cholesky(A).mH, upper=True)",
        "la.solve(A, b)",
        DEFINITE,
        a=real(3, 3),
        b=real(2, 3, 2),
    ),
    matrix("a.det(), linalg.det(a)", "[la.det(a)] * 2", a=real(2, 3, 3)),
    matrix(
        "*(-A).slogdet(), *linalg.slogdet(A)", "*la.slogdet(-A), *la.slogdet(A)", REGULAR, a=real(2, 3, 3)
    ),
    matrix("A.logdet()", "np.log(la.det(A))", REGULAR, a=real(3, 3)),
    matrix(
        "a.det(), a.inverse(), linalg.svdvals(a), linalg.eigvalsh(a), linalg.pinv(a)",
        "1.0, a, np.zeros(0), np.zeros(0), a",
        a=real(0, 0),
    ),
    matrix(
        "a.matrix_exp(), linalg.matrix_exp(a / 9)",
        "sla.expm(a), sla.expm(a / 9)",
        a=real(2, 3, 3, low=-1, high=1),
    ),
    matrix(
        "A.matrix_power(3), A.matrix_power(-2), A.matrix_power(1)",
        "la.matrix_power(A, 3), la.matrix_power(A, -2), A",
        REGULAR,
        a=real(3, 3),
    ),
    matrix(
        "w, V = linalg.eigh(A); w, V.abs(), V[..., :1] @ V[..., :1].mH",
        "w, V = la.eigh(A); w, abs(V), V[..., :1] @ ref.H(V[..., :1])",
        DEFINITE,
        a=real(2, 3, 3),
    ),
    matrix("linalg.eigvalsh(A, 'U')", "la.eigvalsh(A)", DEFINITE, a=real(3, 3)),
    # The vectors themselves, phases and all. Each is turned so that its largest entry is real and positive.
    matrix(
        "V = linalg.eigh(A)[1]; V * V[:1].real.sign()",
        "V = ref.phased(la.eigh(A)[1]); V * np.sign(V[:1].real)",
        DEFINITE,
        a=real(3, 3),
        peer=False,
    ),
    *(
        matrix(
            "U, S, Vh = linalg.svd(a, full_matrices=False); S, U.abs(), Vh.abs(), U @ Vh, linalg.svdvals(a)",
            "U, S, Vh = la.svd(a, full_matrices=False); S, abs(U), abs(Vh), U @ Vh, S",
            a=real(*shape),
        )
        for shape in RECTANGLES
    ),
    matrix(
        "U = linalg.svd(a).U; U[:, 2:] @ U[:, 2:].mH",
        "np.eye(4) - a @ la.pinv(a)",
        a=real(4, 2),
        peer="values",
    ),
    matrix(
        "V = linalg.svd(a).Vh.mH; V[:, 2:] @ V[:, 2:].mH",
        "np.eye(3) - la.pinv(a) @ a",
        a=real(2, 3),
        peer="values",
    ),
    *(matrix("linalg.qr(a)", "la.qr(a)", a=real(*shape)) for shape in RECTANGLES),
    matrix(
        "Q, R = linalg.qr(a, 'complete'); Q[:, 2:] @ Q[:, 2:].mH, R, linalg.qr(a, 'r').R",
        "R = la.qr(a, 'complete')[1]; np.eye(4) - a @ la.pinv(a), R, R[:2]",
        a=real(4, 2),
        peer="values",
    ),
    *(
        matrix("linalg.pinv(a), linalg.matrix_rank(a)", "la.pinv(a), la.matrix_rank(a)", a=real(*shape))
        for shape in RECTANGLES
    ),
    matrix("linalg.pinv(a @ b, rtol=1e-4)", "la.pinv(a @ b, 1e-4)", a=real(3, 2), b=real(2, 3)),
    matrix("linalg.pinv(a, rtol=0.999)", "la.pinv(a, 0.999)", a=real(3, 2), peer="values"),
    matrix(
        "linalg.lstsq(a, b, driver='gelsd')",
        "la.lstsq(a, b, None)",
        a=real(4, 2),
        b=real(4, 3),
        peer="values",
    ),
    matrix("linalg.lstsq(a, b).solution", "la.lstsq(a, b, None)[0]", a=real(2, 4), b=real(2)),
    *(
        matrix(f"linalg.matrix_norm(a, {order})", f"la.norm(a, {order}, (-2, -1))", a=real(2, 3, 2))
        for order in ("'fro'", "'nuc'", 1, -1, 2, -2, "inf", "-inf")
    ),
    matrix(
        "linalg.norm(a), linalg.norm(a, 1, (2, 0), True), linalg.norm(a, 3, 1)",
        "la.norm(a), la.norm(a, 1, (2, 0), True), la.norm(a, 3, 1)",
        a=real(2, 3, 2),
    ),
    matrix(
        "*linalg.cholesky_ex(A), *linalg.inv_ex(A), *linalg.solve_ex(A, b), A.cholesky(upper=True)",
        "ok = np.zeros(2, np.int32); L = la.cholesky(A); L, ok, la.inv(A), ok, la.solve(A, b[None]), ok, ref.H(L)",
        DEFINITE,
        a=real(2, 3, 3),
        b=real(3, 2),
    ),
    matrix(
        "*b.triangular_solve(A, transpose=True), *a.qr()",
        "la.solve(np.triu(A).T, b), A, *la.qr(a)",
        REGULAR,
        a=real(3, 3),
        b=real(3, 2),
    ),
    *(
        matrix(
            "*linalg.lu(a), *tg.lu_unpack(*a.lu()), linalg.lu_factor(a).LU, linalg.lu_factor_ex(a).LU",
            "P, L, U = sla.lu(a); P = P.astype(a.dtype); "
            "LU = np.vectorize(lambda m: sla.lu_factor(m)[0], signature='(m,n)->(m,n)')(a); P, L, U, P, L, U, LU, LU",
            a=real(*shape),
        )
        for shape in RECTANGLES
    ),
    matrix(
        "LU, p = linalg.lu_factor(A.flip(-2)); b.lu_solve(LU, p), linalg.lu_solve(LU, p, b, adjoint=True), "
        "linalg.lu_solve(LU, p, b.mT, left=False)",
        "X = la.inv(A[:, ::-1]); X @ b, ref.H(X) @ b, b.T @ X",
        REGULAR,
        a=real(2, 3, 3),
        b=real(3, 2),
    ),
    # A small diagonal brings swaps and blocks of 2 x 2.
    *(
        matrix(
            f"A = a + a.{star}; A = A - A.diag().diag() * 0.875; LD, p = linalg.ldl_factor(A, hermitian={hermitian}); "
            f"linalg.ldl_factor_ex(A, hermitian={hermitian}).LD, linalg.ldl_solve(LD, p, b, hermitian={hermitian})",
            f"A = a + a{conjugate}.T; A = A - np.diag(np.diag(A)) * 0.875; "
            f"name = 'hetrf' if {hermitian} and np.iscomplexobj(A) else 'sytrf'; "
            "np.tril(sla.get_lapack_funcs(name, [A])(A, lower=True)[0]), la.solve(A, b)",
            a=real(5, 5),
            b=real(5, 2),
            peer="values",
        )
        for star, conjugate, hermitian in [("mT", "", False), ("mH", ".conj()", True)]
    ),
    *(
        matrix(
            "a.geqrf()", "h, tau = la.qr(a, 'raw'); h.swapaxes(-1, -2), tau", a=real(*shape), peer="values"
        )
        for shape in RECTANGLES
    ),
    matrix(
        "linalg.householder_product(a, b), a.orgqr(b), a.ormqr(b, c), a.ormqr(b, c.T, False, True)",
        "V = np.tril(a, -1) + np.eye(4, 2); H = [np.eye(4) - t * np.outer(v, v.conj()) for t, v in zip(b, V.T)]; "
        "Q = H[0] @ H[1]; Q[:, :2], Q[:, :2], Q @ c, c.T @ ref.H(Q)",
        a=real(4, 2),
        b=real(2),
        c=real(4, 3),
    ),
    matrix(
        "w, V = linalg.eig(a); w, V.abs(), linalg.eigvals(a)",
        "w, V = la.eig(a); w + 0j, abs(V), w + 0j",
        a=real(2, 3, 3),
    ),
    matrix("linalg.eig(a).eigenvectors.square()", "la.eig(a)[1] ** 2 + 0j", a=real(4, 4), peer="values"),
    matrix(
        "linalg.cond(A), linalg.cond(A, -2), linalg.cond(A, 1), linalg.cond(A, 'fro')",
        "[la.cond(A, p).real for p in (None, -2, 1, 'fro')]",
        REGULAR,
        a=real(2, 3, 3),
        peer="values",  # PyTorch's backward pass raises
    ),
    matrix(
        "A = (a + 7 * tg.eye(4, dtype=a.dtype)).reshape(2, 2, 4); "
        "linalg.tensorinv(A), linalg.tensorsolve(A.movedim(2, 0), b, (0,))",
        "A = (a + 7 * np.eye(4)).reshape(2, 2, 4); la.tensorinv(A), la.tensorsolve(A, b)",
        a=real(4, 4),
        b=real(2, 2),
    ),
    product("linalg.vander(a, N=4)", "a[..., None] ** np.arange(4)", (2, 3), halves=False),
    product("linalg.vecdot(a, b, dim=1)", "(a.conj() * b).sum(1)", (2, 3, 1), (3, 4), kinds="fc"),
    matrix("a.norm('nuc'), linalg.norm(a, 2)", "la.norm(a, 'nuc'), la.norm(a, 2)", a=real(3, 2)),
]
