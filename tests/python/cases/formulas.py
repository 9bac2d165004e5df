"""Rarer functions that are formulas over the ops: copies of views, replaced parts, runs and slopes."""

from .table import Case, Integers, index, mask, positive, real

ROWS = [
    Case(
        "tg.alias_copy(a), tg.diagonal_copy(a, 1), tg.expand_copy(a, (2, 2, 3)), a.narrow_copy(1, 1, 2), "
        "tg.permute_copy(a, (1, 0)), tg.select_copy(a, 1, -1), tg.slice_copy(a, 1, -3, None, 2), tg.t_copy(a), "
        "tg.transpose_copy(a, 0, 1), tg.unfold_copy(a, 1, 2, 1), tg.view_copy(a.T, (-1,))",
        "a, a.diagonal(1), np.stack([a, a]), a[:, 1:], a.T, a[:, -1], a[:, ::2], a.T, a.T, "
        "a[:, [[0, 1], [1, 2]]], a.T.ravel()",
        a=real(2, 3),
        kinds="fi",
    ),
    Case(
        "*tg.split_copy(a, 2), *tg.split_with_sizes_copy(a, [1, 2]), *tg.unbind_copy(a), "
        "tg.squeeze_copy(tg.unsqueeze_copy(a, 1)), tg.as_strided_copy(a.clone(), (2,), (2,))",
        "a[:2], a[2:], a[:1], a[1:], *a, a, a[::2]",
        a=real(3),
    ),
    Case(
        "tg.detach_copy(i), *i.dsplit(2), *i.dsplit([1])",
        "i, *np.dsplit(i, 2), *np.dsplit(i, 2)",
        i=index(9, 1, 2, 2),
    ),
    Case(
        "tg.view_as_real_copy(tg.view_as_complex_copy(a.contiguous()))",
        "a",
        a=real(3, 2),
        halves=False,
        peer="values",
    ),
    Case("a.slice_scatter(b, 1, 1, None, 2)", "a[:, 1::2] = b; a", a=real(2, 4), b=real(2, 2), kinds="fi"),
    Case("a.select_scatter(b, 1, -1)", "a[:, -1] = b; a", a=real(2, 3), b=real(2), kinds="fi"),
    Case("a.diagonal_scatter(b, 1)", "a[[0, 1], [1, 2]] = b; a", a=real(2, 3), b=real(2), kinds="fic"),
    Case(
        "(a * 1).as_strided_scatter(b, (2,), (3,), 1)",
        "a[1::3] = b; a",
        a=real(5),
        b=real(2),
        kinds="fic",
        peer="values",
    ),
    Case(
        "a.put(i, b, True)",
        "np.add.at(a.reshape(-1), i, b); a",
        a=real(2, 3),
        i=index(6, 4, negative=True),
        b=real(4),
    ),
    Case(
        "a.put(tg.tensor([[4], [-1]]), b)",
        "a.put([4, -1], b); a",
        a=real(2, 3),
        b=real(2),
        kinds="fic",
        peer="values",
    ),
    *(
        Case(
            f"a.index_reduce(1, i, b, '{name}')",
            f"np.{ufunc}.at(a, (..., i), b); a",
            a=real(2, 3),
            i=index(3, 4),
            b=real(2, 4),
        )
        for name, ufunc in [("prod", "multiply"), ("amax", "maximum"), ("amin", "minimum")]
    ),
    Case(
        "a.index_reduce(0, tg.tensor([1, 1]), b, 'mean', include_self=False)",
        "a[1] = b.mean(); a",
        a=real(3),
        b=real(2),
    ),
    *(
        Case(
            f"tg.segment_reduce(a, '{name}', lengths=tg.tensor([1, 3])), "
            f"tg.segment_reduce(a.T, '{name}', offsets=tg.tensor([[0, 2, 4], [1, 2, 3]]), axis=1)",
            f"np.stack([a[0], a[1:].{name}(0)]), np.array([a[:, 0].reshape(2, 2).{name}(1), a[1:3, 1]])",
            a=real(4, 2),
            peer="values",
        )
        for name in ("sum", "prod", "mean", "max", "min")
    ),
    Case(
        "m.nonzero_static(size=2), m.nonzero_static(size=7, fill_value=-2)",
        "found = np.pad(np.argwhere(m), ((0, 7), (0, 0)), constant_values=-2); found[:2], found[:7]",
        m=mask(2, 3),
    ),
    Case(
        "a.addr(b, c, beta=2, alpha=3)",
        "2 * a + 3 * np.outer(b, c)",
        a=real(2, 3),
        b=real(2),
        c=real(3),
        kinds="fic",
    ),
    Case(
        "a.addbmm(b, c, beta=2, alpha=3)",
        "2 * a + 3 * (b @ c).sum(0)",
        a=real(2, 3),
        b=real(3, 2, 2),
        c=real(3, 2, 3),
        kinds="fc",
    ),
    Case(
        "tg.mm(a, a, a.dtype), tg.bmm(b, b, a.dtype), tg.addmm(a, a, a, a.dtype), tg.baddbmm(a, b, b, a.dtype, beta=2)",
        "a @ a, b @ b, a + a @ a, 2 * a + b @ b",
        a=real(2, 2),
        b=real(3, 2, 2),
        peer=False,
    ),
    Case("tg.gradient(a, spacing=0.5)", "np.gradient(a, 0.5)", a=real(2, 4), kinds="fic"),
    Case(
        "*tg.gradient(a, spacing=[x.cumsum(0)], dim=0, edge_order=2), *tg.gradient(a, spacing=[2.0], dim=1, edge_order=2)",
        "np.gradient(a, x.cumsum(), axis=0, edge_order=2), np.gradient(a, 2, axis=1, edge_order=2)",
        a=real(4, 3),
        x=positive(4),
    ),
    Case(
        "counts, edges = tg.histogramdd(a, [2, 3], range=[-2, 2, -1, 2], weight=w, density=True); counts, *edges",
        "counts, edges = np.histogramdd(a, [2, 3], [(-2, 2), (-1, 2)], True, w); counts, *edges",
        a=real(9, 2),
        w=positive(9),
        peer="values",
        halves=False,
    ),
    Case(
        "tg.vander(a), tg.vander(a, 2, True)",
        "np.vander(a), np.vander(a, 2, True)",
        a=real(3),
        kinds="fic",
        peer="values",
    ),
    Case("i.hash_tensor(1).long()", "np.bitwise_xor.reduce(i, 1)", i=Integers((2, 7), -(2**40), 2**40)),
    Case("i.double().hash_tensor().long()", "np.bitwise_xor.reduce((i * 1.0).view(int))", i=index(99, 5)),
    Case("a.logaddexp2(b)", "np.logaddexp2(a, b)", a=real(2, 3), b=real(3)),
    Case(
        "tg.rsub(a, 2), tg.rsub(a, b, alpha=3), a.positive(), a.resolve_neg(), a.isreal(), tg.fill(a, 2) * b",
        "2 - a, b - 3 * a, a, a, np.isreal(a), 2 * b + 0 * a",
        a=real(2, 3),
        b=real(3),
        kinds="fic",
    ),
    Case("a.conj_physical()", "a.conj()", a=real(3), kinds="fc"),
    Case("a.msort(), a.hardshrink(0.0), a.prelu(a.new_ones(1))", "np.sort(a, 0), a, a", a=real(3, 2)),
    Case("a.logcumsumexp(1).exp()", "np.exp(a).cumsum(1)", a=real(2, 4), kinds="c"),
    Case(
        "tg.empty_strided((2, 3), (1, 4)).zero_(), tg.empty_permuted((2, 3), (1, 0)).zero_(), "
        "i.new_empty_strided((2,), (3,)).zero_()",
        "np.zeros((2, 3)), np.zeros((2, 3)), np.zeros(2)",
        i=index(2, 1),
    ),
]
