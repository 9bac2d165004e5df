from .table import Case, Integers, index, mask, positive, real

ALONG = [
    ("", "axis=None"),
    ("1", "axis=1"),
    ("(0, -1), keepdim=True", "axis=(0, -1), keepdims=True"),
    ("(0, 1)", "axis=(0, 1)"),
]

ROWS = [
    *(
        Case(f"a.{name}({ours})", f"a.{same}({theirs})", a=real(2, 3, 2), kinds=kinds)
        for name, same, kinds in [
            ("sum", "sum", "fic"),
            ("mean", "mean", "fc"),
            ("amax", "max", "fi"),
            ("amin", "min", "fi"),
        ]
        for ours, theirs in ALONG
    ),
    *(
        Case(f"m.{name}({ours})", f"m.{name}({theirs})", m=mask(2, 3, 2))
        for name in ("any", "all")
        for ours, theirs in ALONG
    ),
    *(
        Case(f"a.var({ours})", f"a.var({theirs}, ddof=1)", a=real(2, 3, 2), kinds="fc")
        for ours, theirs in ALONG
    ),
    *(
        Case(f"a.std({ours})", f"a.std({theirs}, ddof=1)", a=real(2, 3, 2), kinds="fc")
        for ours, theirs in ALONG
    ),
    *(
        Case(f"a.logsumexp({ours})", f"sp.logsumexp(a, {theirs})", a=real(2, 3, 2), kinds="fic")
        for ours, theirs in ALONG[1:]
    ),
    Case(
        "a.sum(), a.mean(0), a.amax(-1), a.prod(0), a.logsumexp(0), a.cumsum(0), a.cumprod(0)",
        "[a] * 7",
        a=real(),
    ),
    Case("a.sum(0), a.sum(1), a.prod(0), a.cumsum(0), a.cumprod(1)", None, a=real(0, 3), kinds="fic"),
    Case(
        "a.any(0), a.all(0), a.amax(1), a.argmax(1)",
        "a.any(0), a.all(0), a.max(1), a.argmax(1)",
        a=real(0, 3),
    ),
    Case(
        "a.sum(axis=0, keepdims=True), a.sum(dtype=tg.float64)",
        "a.sum(0, keepdims=True), a.sum()",
        a=real(2, 3),
        kinds="fi",
    ),
    Case("a.masked_fill(m, inf - inf).nanmean()", "a[~m].mean()", a=real(2, 3), m=mask(2, 3)),
    Case(
        "tg.isin(i, j), tg.isin(i, j, invert=True)",
        "np.isin(i, j), ~np.isin(i, j)",
        i=index(6, 2, 3),
        j=index(6, 3),
    ),
    Case("a.nansum(1), a.sum_to_size(1, 3)", "a.sum(1), a.sum(0, keepdims=True)", a=real(2, 3)),
    Case(
        "a.var(0, unbiased=False), a.std(False), a.var(correction=2)",
        "a.var(0), a.std(), a.var(ddof=2)",
        a=real(3, 2),
    ),
    Case(
        "a.prod(), a.prod(0), a.prod(-1, keepdim=True)",
        "a.prod(), a.prod(0), a.prod(-1, keepdims=True)",
        a=real(2, 3, low=-1.5, high=1.5),
        kinds="fic",
    ),
    Case("(a * m).prod(1), (a * m).cumprod(0)", None, a=real(3, 3), m=mask(3, 3), kinds="fic"),
    Case(
        "(a * m).count_nonzero(), m.count_nonzero(1)",
        "np.count_nonzero(m), np.count_nonzero(m, 1)",
        a=real(2, 3),
        m=mask(2, 3),
        kinds="fic",
    ),
    *(
        Case(f"a.{name}({dim})", None, a=real(3, 4, low=-1.5, high=1.5), kinds="fic")
        for name in ("cumsum", "cumprod")
        for dim in (0, -1)
    ),
    Case("a.logcumsumexp(0)", "np.logaddexp.accumulate(a, 0)", a=real(4, 2)),
    Case("a.diff(), a.diff(2, 0)", "np.diff(a), np.diff(a, 2, 0)", a=real(4, 3), kinds="fic"),
    Case(
        "a.diff(prepend=b, append=b)",
        "np.diff(a, prepend=b, append=b)",
        a=real(2, 3),
        b=real(2, 1),
        kinds="fic",
    ),
    Case("m.diff()", "np.diff(m)", m=mask(6)),
    *(
        Case(f"a.{name}({dim})", f"sp.{name}(a, {dim})", a=real(2, 3, 4))
        for name in ("softmax", "log_softmax")
        for dim in (0, 1, -1)
    ),
    Case("a.softmax(0), a.log_softmax(-1)", "1.0, 0.0", a=real()),
    Case("a.softmax(0), a.log_softmax(1)", "a, a", a=real(0, 2)),
    *(
        row
        for name in ("max", "min")
        for row in (
            Case(f"a.{name}(), a.arg{name}(), a.arg{name}(0)", None, a=real(3, 4), kinds="fi"),
            Case(f"a.{name}(1)", f"a.{name}(1), a.arg{name}(1)", a=real(3, 4), kinds="fi"),
            Case(
                f"tg.{name}(a, dim=0, keepdim=True)",
                f"a.{name}(0, keepdims=True), a.arg{name}(0, keepdims=True)",
                a=real(3, 4),
                kinds="fi",
            ),
            Case(f"tg.{name}(a, b)", f"np.{name}imum(a, b)", a=real(3, 4), b=real(4), kinds="fi"),
            Case(f"a.cum{name}(0).values", f"np.{name}imum.accumulate(a, 0)", a=real(4, 2), kinds="fi"),
            Case(f"a.{name}(0)", "a, 0", a=real()),
        )
    ),
    Case("a.median()", "np.sort(a, None)[5]", a=real(3, 4), kinds="fi"),
    Case("a.median(1)", "np.sort(a, 1)[:, 1], np.argsort(a, 1)[:, 1]", a=real(3, 4)),
    Case("a.kthvalue(3, 0, True)", "np.sort(a, 0)[2:3], np.argsort(a, 0)[2:3]", a=real(4, 2)),
    Case("a.sort(stable=True)", "np.sort(a), np.argsort(a, kind='stable')", a=real(3, 4), kinds="fi"),
    Case(
        "a.sort(dim=0, descending=True, stable=True)",
        "-np.sort(-a, 0), np.argsort(-a, 0, kind='stable')",
        a=real(3, 4),
        kinds="fi",
    ),
    Case("a.argsort(0)", None, a=real(3, 4)),
    Case("a.sort()", "a, a.astype(int)", a=real(2, 0)),
    Case("a.topk(2)", "-np.sort(-a)[:, :2], np.argsort(-a)[:, :2]", a=real(3, 4)),
    Case("a.topk(2, 0, largest=False)", "np.sort(a, 0)[:2], np.argsort(a, 0)[:2]", a=real(3, 4)),
    Case(
        "tg.searchsorted(a.sort().values, b)",
        "np.searchsorted(np.sort(a), b)",
        a=real(5),
        b=real(2, 3),
        kinds="fi",
    ),
    Case(
        "tg.searchsorted(a.sort().values, b, right=True)",
        "(a[:, None] <= b[..., None]).sum(-1)",
        a=real(2, 5),
        b=real(2, 3),
        kinds="fi",
    ),
    Case("tg.bucketize(b, a.sort().values)", "np.searchsorted(np.sort(a), b)", a=real(5), b=real(3)),
    Case(
        "i.unique(return_inverse=True, return_counts=True)",
        "np.unique(i, return_inverse=True, return_counts=True)",
        i=Integers((9,), -2, 3),
        batches=False,
    ),
    Case(
        "i.unique(dim=0, return_counts=True)",
        "np.unique(i, axis=0, return_counts=True)",
        i=index(2, 7, 2),
        batches=False,
    ),
    Case("a.unique()", "np.unique(a)", a=real(2, 3), kinds="fi", batches=False, peer="values"),
    Case("i.bincount(minlength=7)", "np.bincount(i, minlength=7)", i=index(4, 9), batches=False),
    Case("i.bincount(w)", "np.bincount(i, w)", i=index(4, 9), w=real(9), batches=False, peer="values"),
    *(
        Case(
            f"linalg.vector_norm(a, {order}, 1), a.norm({order})",
            f"la.norm(a, {order}, 1), la.norm(a.ravel(), {order})",
            a=real(2, 3),
            kinds="fc",
        )
        for order in (2, 1, 0, 3, 0.5, -1, "inf", "-inf")
    ),
    Case(
        "a.norm(), a.norm(dim=(0, 2), keepdim=True)",
        "la.norm(a), la.norm(a, axis=(0, 2), keepdims=True)",
        a=real(2, 3, 2),
        kinds="fc",
    ),
    Case("a.dist(b), a.dist(b, 1)", "la.norm(a - b), abs(a - b).sum()", a=real(2, 3), b=real(3)),
    *(
        Case(
            f"tg.cdist(a, b, {p})",
            f"la.norm(a[..., None, :] - b, {p}, -1)",
            a=real(2, 3, 2),
            b=positive(4, 2),
        )
        for p in (2, 1, 3)
    ),
]
