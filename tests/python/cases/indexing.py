from .table import Case, index, mask, positive, real

BASIC = ["1", "-1, 2", ":, 1:3", "..., ::2", "None, 1, ..., None", "1:1", "0, 0, 0", "...", ":, -9:9, 3"]
ADVANCED = [
    "[1, 0, 1]",
    "i",
    ":, i",
    "i, j",
    "i, :, j",
    "..., j",
    "None, i, 1:, None",
    "i[:, :1], j, j",
    "[]",
    "True",
    "i, ..., None, j",
]
MASKED = ["m", ":, m[0]", "m, 1:3", "m[0].any(), 1"]
PLACES = {"i": index(2, 2, 3, negative=True), "j": index(3, 3, negative=True)}


def places_in(key):
    return {name: spec for name, spec in PLACES.items() if name in key}


def writing(statement, reference=None, *, kinds="fic", **inputs):
    """The statement changes a copy of `a`, whose value is the result."""
    return Case(
        f"c = a.clone(); {statement}; c", f"c = a; {reference or statement}; c", kinds=kinds, **inputs
    )


ROWS = [
    *(Case(f"a[{key}]", None, a=real(2, 3, 4), kinds="fic", **places_in(key)) for key in BASIC + ADVANCED),
    *(Case(f"a[{key}]", None, a=real(2, 3, 4), m=mask(2, 3), kinds="fic", batches=False) for key in MASKED),
    Case("a[::-1, 3:0:-2]", None, a=real(3, 4), kinds="fic", peer=False),
    Case("a[i], a[:, i]", None, a=real(3, 3), i=index(3), kinds="fic"),
    Case("a[()], a[None], a[...]", None, a=real(), kinds="fic"),
    Case("sum(row * row for row in a)", None, a=real(3, 2), kinds="fic"),
    *(writing(f"c[{key}] = b", a=real(2, 3, 4), b=real()) for key in BASIC),
    # Where an index repeats, PyTorch gives the overwritten values a gradient too.
    *(
        writing(f"c[{key}] = b", a=real(2, 3, 4), b=real(), peer="values", **places_in(key))
        for key in ADVANCED
    ),
    *(writing(f"c[{key}] = 3", a=real(2, 3, 4), m=mask(2, 3), batches=key == "m") for key in MASKED),
    writing("c[1, :] = b", a=real(3, 4), b=real(1, 4)),
    writing("c[i] = b", a=real(2, 4), i=index(2, 5), b=real(5, 4), peer="values"),
    writing("c[m] = b", a=real(2, 3), m=mask(2, 3), b=real(3), batches=False),
    writing("c[:, 1] *= b; c[0] += c[1]", a=real(2, 3), b=real(2)),
    writing("c[1:] = c[:-1]", a=real(4, 2), peer=False),
    writing("c += c.T", a=real(3, 3), peer=False),
    writing("c *= c", a=real(3), peer=False),
    writing("v = c[1]; c *= b; c[0] = v * 2", a=real(2, 3), b=real(3), peer="values"),
    writing("c.T.diagonal(1).mul_(b)", "c[[1, 2], [0, 1]] *= b", a=real(3, 3), b=real(2), peer="values"),
    writing(
        "c.real.mul_(b.real); c.imag[0] = b.imag",
        "c.real *= b.real; c.imag[0] = b.imag",
        a=real(2, 3),
        b=real(3),
        kinds="c",
        peer="values",
    ),
    writing("c.copy_(b)", "c[...] = b", a=real(2, 3), b=real(3)),
    writing("c[0].fill_(b); c[:, 1].zero_()", "c[0] = b; c[:, 1] = 0", a=real(2, 3), b=real()),
    Case(
        "c = tg.zeros(2, 3, dtype=a.dtype); v = c[:, 0]; c[1] = a; c, v",
        "c = np.stack([a * 0, a]); c, c[:, 0]",
        a=real(3),
        kinds="fic",
    ),
    Case("a.gather(1, i)", "np.take_along_axis(a[:2], i, 1)", a=real(3, 4), i=index(4, 2, 5), kinds="fic"),
    Case("a.gather(0, i)", "np.take_along_axis(a[:, :3], i, 0)", a=real(3, 4), i=index(3, 2, 3), kinds="fic"),
    Case("a.gather(0, i), a.index_select(0, i)", "a, a", a=real(), i=index(1), kinds="fic"),
    Case("a.index_select(1, i)", "a[:, i]", a=real(2, 3, 2), i=index(3, 4), kinds="fic"),
    Case(
        "a.take_along_dim(i, 1), a.take_along_dim(i)",
        "np.take_along_axis(a, i, 1), a.ravel()[i[0]]",
        a=real(2, 4),
        i=index(4, 1, 3),
        kinds="fic",
    ),
    Case("a.take(i)", None, a=real(2, 3), i=index(6, 2, 2, negative=True), kinds="fic"),
    Case(
        "a.masked_select(m)",
        "a[np.broadcast_to(m, a.shape)]",
        a=real(2, 4),
        m=mask(4),
        kinds="fic",
        batches=False,
    ),
    Case(
        "m.nonzero(), m.argwhere(), *m.nonzero(as_tuple=True), *tg.where(m)",
        "np.argwhere(m), np.argwhere(m), *m.nonzero() * 2",
        m=mask(2, 3, 2),
        batches=False,
    ),
    Case(
        "a.scatter(1, i, b)",
        "ref.scatter(a, 1, i, b)",
        a=real(3, 3),
        i=index(3, 2, 4),
        b=real(2, 5),
        kinds="fic",
        peer="values",
    ),
    Case("a.scatter(0, i, 5)", "ref.scatter(a, 0, i, 5)", a=real(3, 3), i=index(3, 1, 3), kinds="fic"),
    Case(
        "a.scatter(0, i, value=5, reduce='add')",
        "ref.scatter(a, 0, i, 5, np.add)",
        a=real(3, 3),
        i=index(3, 2, 3),
        kinds="fi",
        peer="values",
    ),
    Case(
        "a.scatter_add(0, i, b)",
        "ref.scatter(a, 0, i, b, np.add)",
        a=real(2, 3),
        i=index(2, 4, 3),
        b=real(4, 3),
        kinds="fic",
    ),
    *(
        Case(
            f"a.scatter_reduce(0, i, b, '{name}', include_self={own})",
            f"ref.scatter_reduce(a, 0, i, b, np.{name}, {own})",
            a=real(4, 2),
            i=index(3, 4, 2),
            b=real(4, 2),
            kinds=kind,
            peer="values" if kind == "c" else True,
        )
        for name, kinds in [("sum", "fic"), ("prod", "fic"), ("mean", "fc"), ("amax", "fi"), ("amin", "fi")]
        for kind in kinds
        for own in (True, False)
    ),
    Case(
        "a.scatter_reduce(0, i, b * m, 'prod')",
        "ref.scatter_reduce(a, 0, i, b * m, np.prod)",
        a=positive(3),
        i=index(3, 6),
        b=real(6),
        m=mask(6),
    ),
    Case(
        "a.index_add(1, i, b, alpha=2)",
        "np.add.at(a, (slice(None), i), 2 * b); a",
        a=real(2, 3),
        i=index(3, 4),
        b=real(2, 4),
        kinds="fic",
    ),
    Case(
        "a.index_copy(0, i, b)",
        "a[i] = b; a",
        a=real(3, 2),
        i=index(3, 4),
        b=real(4, 2),
        kinds="fic",
        peer="values",
    ),
    Case("a.index_fill(1, i, 4)", "a[:, i] = 4; a", a=real(2, 3), i=index(3, 2, negative=True), kinds="fic"),
    Case(
        "a.index_put((i, j), b)",
        "a[i, j] = b; a",
        a=real(2, 3),
        i=index(2, 4),
        j=index(3, 4),
        b=real(4),
        kinds="fic",
        peer="values",
    ),
    Case(
        "a.index_put((i,), b, accumulate=True)",
        "np.add.at(a, i, b); a",
        a=real(2, 3),
        i=index(2, 4),
        b=real(3),
        kinds="fic",
    ),
]
