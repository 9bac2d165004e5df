"""Statistics, and the smaller conveniences of the array language."""

from .table import Case, Integers, index, mask, positive, real

ROWS = [
    Case(
        "a.quantile(0.3), a.nanquantile(0.7, 0, True)",
        "np.quantile(a, 0.3), np.quantile(a, 0.7, 0, keepdims=True)",
        a=real(3, 4),
        halves=False,
    ),
    *(
        Case(
            f"a.quantile(a.new_tensor([0.1, 0.6, 1]), 1, interpolation='{name}')",
            f"np.quantile(a, [0.1, 0.6, 1], 1, method='{name}')",
            a=real(2, 4),
            halves=False,
        )
        for name in ("linear", "lower", "higher", "nearest", "midpoint")
    ),
    Case("a.nanmedian(), a.nanmedian(1).values", "np.median(a), np.median(a, 1)", a=real(3, 5)),
    Case("i.mode(0).values", "np.array([np.bincount(c).argmax() for c in i.T])", i=index(3, 7, 2)),
    Case("a.mode()", "a.min(1), a.argmin(1)", a=real(2, 3), halves=False),
    Case("a.swapaxes(axis0=0, axis1=1), a.true_divide(3)", "a.T, a / 3", a=real(2, 3)),
    Case("tg.isin(i, 1), i.any(dim=()), i.all(dim=())", "i == 1, i != 0, i != 0", i=index(3, 5)),
    Case(
        "tg.searchsorted(a, b, sorter=a.argsort())",
        "np.searchsorted(np.sort(a), b)",
        a=real(5),
        b=real(3),
    ),
    Case(
        "*a.svd(compute_uv=False), linalg.matrix_rank(a, tol=1.5)",
        "np.zeros((3, 3)), la.svd(a)[1], np.zeros((2, 2)), la.matrix_rank(a, 1.5)",
        a=real(3, 2),
        halves=False,
    ),
    Case(
        "linalg.pinv(a + a.mH, hermitian=True)",
        "la.inv(a + a.conj().T)",
        a=real(2, 2),
        kinds="fc",
        halves=False,
    ),
    Case("a.aminmax(dim=1)", "a.min(1), a.max(1)", a=real(2, 3)),
    Case(
        "*tg.std_mean(a, 0), *tg.var_mean(a, False)",
        "a.std(0, ddof=1), a.mean(0), a.var(), a.mean()",
        a=real(3, 2),
    ),
    Case("i.unique_consecutive()", "i[np.append(True, i[1:] != i[:-1])]", i=index(2, 9), batches=False),
    Case(
        "a.histc(3, -1, 1.5), a.histc(4)",
        "np.histogram(a, 3, (-1, 1.5))[0], np.histogram(a, 4)[0]",
        a=real(3, 4),
        peer="values",
        halves=False,
    ),
    Case(
        "a.histogram(3, range=(-1, 1), weight=w, density=True)",
        "np.histogram(a, 3, (-1, 1), True, w)",
        a=real(8),
        w=positive(8),
        peer="values",
        halves=False,
    ),
    Case(
        "a.cov(), a.cov(correction=2, fweights=n, aweights=w)",
        "np.cov(a), np.cov(a, ddof=2, fweights=n, aweights=w)",
        a=real(2, 5),
        n=Integers((5,), 1, 4),
        w=positive(5),
        halves=False,
    ),
    Case("a.corrcoef()", "np.corrcoef(a)", a=real(3, 5), kinds="fc", halves=False),
    Case(
        "a.renorm(2, 1, 2.0)", "n = la.norm(a, axis=0); a * np.where(n > 2, 2 / (n + 1e-7), 1)", a=real(3, 4)
    ),
    Case(
        "tg.trapezoid(a, x, dim=0), tg.cumulative_trapezoid(a, dx=0.5)",
        "np.diff(x) @ (a[1:] + a[:-1]) / 2, np.cumsum(a[:, 1:] + a[:, :-1], 1) / 4",
        a=real(3, 4),
        x=real(3),
    ),
    Case("a.copysign(b)", "np.copysign(a, b)", a=real(2, 3), b=real(4, 1, 1)),
    Case("u, s, v = a.svd(); u * s @ v.mT, a.pinverse()", "a, la.pinv(a)", a=real(3, 2), halves=False),
    Case(
        "(a.tril() + 3 * tg.eye(2)).cholesky_inverse()",
        "f = np.tril(a) + 3 * np.eye(2); la.inv(f @ f.T)",
        a=real(2, 2),
        halves=False,
    ),
    *(
        Case(f"a.{name}(0.5, b)", f"a {sign} b / 2", a=real(3), b=real(3))
        for name, sign in [("add", "+"), ("sub", "-")]
    ),
    *(
        Case(f"a.{name}(2, b, c)", f"a + 2 * b {sign} c", a=real(3), b=real(3), c=positive(3))
        for name, sign in [("addcmul", "*"), ("addcdiv", "/")]
    ),
    Case("a.sinc()", "np.sinc(a)", a=real(2, 3), kinds="fc"),
    Case("a.deg2rad(), a.rad2deg()", "np.deg2rad(a), np.rad2deg(a)", a=real(2, 3)),
    Case("i.float_power(0.5)", "i**0.5", i=index(9, 3)),
    Case("tg.selu(a)", "a * 1.0507009873554805", a=positive(3)),
    Case("a.fmax(b), a.fmin(b)", "np.fmax(a, b), np.fmin(a, b)", a=real(2, 3), b=real(3)),
    Case("i.heaviside(i + 5)", "np.heaviside(i, 5)", i=index(2, 8, negative=True)),
    Case("(a / 0).isposinf(), (a / 0).isneginf(), (a * 0).signbit()", "a > 0, a < 0, a < 0", a=real(4)),
    Case("a.masked_scatter(m, b)", "a[m] = b[:3]; a", a=real(2, 3), m=mask(2, 3), b=real(7)),
    Case(
        "a.clone().fill_diagonal_(2, wrap=True)",
        "np.fill_diagonal(a, 2, True); a",
        a=real(5, 2),
        peer="values",
    ),
    Case("tg.unravel_index(i, (2, 3, 4))", "np.unravel_index(i, (2, 3, 4))", i=index(24, 5)),
    Case(
        "*a.tensor_split(3, 1), *a.tensor_split([1, -1, 9], 1)",
        "*np.array_split(a, 3, 1), *np.array_split(a, [1, -1, 9], 1)",
        a=real(2, 4),
    ),
    Case(
        "*a.hsplit(2), *a.vsplit([1]), *a.split_with_sizes([2, 0])",
        "*np.hsplit(a, 2), a[:1], a[1:], a, a[2:]",
        a=real(2, 4),
    ),
    Case("tg.cat([a, a]).as_strided((2, 3), (1, 2), 1)", "np.tile(a, 2)[[[1, 3, 5], [2, 4, 6]]]", a=real(4)),
    Case(
        "tg.atleast_1d(a[0]), tg.atleast_2d(a), *tg.atleast_3d(a, a[0])",
        "a[:1], a[None], *np.atleast_3d(a, a[0])",
        a=real(3),
    ),
    Case(
        "tg.block_diag(a, b), tg.column_stack([a, b]), tg.dstack([b, b]), tg.cartesian_prod(b, b), a.diagflat(1)",
        "sla.block_diag(a, b), np.column_stack([a, b]), np.dstack([b, b]), "
        "b[[[0, 0], [0, 1], [1, 0], [1, 1]]], np.diagflat(a, 1)",
        a=real(2, 3),
        b=real(2),
    ),
    Case(
        "a.fliplr(), a.flipud(), *(a.rot90(k) for k in range(-1, 3))",
        "a[:, ::-1], a[::-1], *(np.rot90(a, k) for k in range(-1, 3))",
        a=real(2, 3),
    ),
    Case(
        "tg.tril_indices(4, 3, -1), tg.triu_indices(3, 4, 1), tg.scalar_tensor(2)",
        "np.array(np.tril_indices(4, -1, 3)), np.array(np.triu_indices(3, 1, 4)), 2",
    ),
    Case(
        "a.contiguous(memory_format=tg.channels_last), a.clone(memory_format=tg.contiguous_format)",
        "a, a",
        a=real(2, 3, 1, 2),
    ),
    Case(
        "tg.combinations(a), tg.combinations(a[:2], 3, True), tg.combinations(a, 4)",
        "a[[[0, 1], [0, 2], [1, 2]]], a[[[0, 0, 0], [0, 0, 1], [0, 1, 1], [1, 1, 1]]], np.zeros((0, 4))",
        a=real(3),
    ),
    Case(
        "linalg.multi_dot([a, a.T, a, b]), linalg.multi_dot([b, a.T, a]), linalg.vecdot(a, b), linalg.diagonal(a)",
        "a @ a.T @ a @ b, b @ a.T @ a, a @ b, np.diagonal(a)",
        a=real(2, 3),
        b=real(3),
        halves=False,
    ),
    Case("special.ndtr(a)", "sp.ndtr(a)", a=real(3)),
    Case(
        "i = tg.tensor([[1, 2]]); F.max_unpool1d(a, i, 2), F.max_unpool2d(a[None], i[None], 2, output_size=(2, 5))",
        "np.pad(a, ((0, 0), (1, 1))), np.pad(a, ((0, 0), (1, 7))).reshape(1, 2, 5)",
        a=real(1, 2),
    ),
    Case(
        "F.lp_pool1d(a[0], 2, 2), F.lp_pool2d(a, 3, 2)",
        "np.hypot(a[0, :, :1], a[0, :, 1:]), np.cbrt((a**3).sum(keepdims=True))",
        a=positive(1, 2, 2),
    ),
]
