from .table import Case, Integers, real


def moving(program, reference, *shape, **options):
    """An op that only moves elements, so any dtype will do."""
    return Case(program, reference, a=real(*shape), kinds="fic", **options)


def joining(program, reference, first, second):
    return Case(program, reference, a=real(*first), b=real(*second), kinds="fic")


ROWS = [
    moving(
        "a.contiguous().view(3, -1), a.contiguous().view_as(a.T)", "a.reshape(3, -1), a.reshape(3, 2)", 2, 3
    ),
    moving(
        "a.reshape(-1, 2), tg.reshape(a, (6,)), a.reshape_as(a.T), a.ravel()",
        "a.reshape(-1, 2), a.ravel(), a.reshape(3, 2), a.ravel()",
        2,
        3,
    ),
    moving("a.reshape(2, 0, 5), a.flatten()", None, 0, 3),
    moving(
        "a.flatten(), a.unsqueeze(0), a.reshape(1, 1), a.t(), a.expand(2)",
        "a[None], a[None], a[None, None], a, np.stack([a, a])",
    ),
    moving(
        "a.flatten(1), a.flatten(0, 1), a.unflatten(2, (2, -1))",
        "a.reshape(2, 12), a.reshape(6, 4), a.reshape(2, 3, 2, 2)",
        2,
        3,
        4,
    ),
    moving(
        "a.squeeze(), a.squeeze(0), a.squeeze(1), a.squeeze((0, 2)), a.unsqueeze(-2)",
        "a[0, :, 0], a[0], a, a[0, :, 0], a[:, :, None]",
        1,
        3,
        1,
    ),
    moving(
        "a.expand(2, -1, 4), a.broadcast_to((3, 2))",
        "np.broadcast_to(a, (2, 3, 4)), np.broadcast_to(a, (3, 2))",
        3,
        1,
    ),
    joining("a.expand_as(b) * b", "a * b", (3, 1), (3, 2)),
    joining("tg.broadcast_tensors(a, b)", "np.broadcast_arrays(a, b)", (3, 1), (2,)),
    moving(
        "a.permute(2, 0, 1), a.transpose(0, -1), a.mT, a.mH, a.adjoint()",
        "a.transpose(2, 0, 1), a.T, a.swapaxes(1, 2), ref.H(a), ref.H(a)",
        2,
        3,
        4,
    ),
    moving("a.t(), a.T, a.H", "a.T, a.T, ref.H(a)", 2, 3),
    moving(
        "a.movedim(0, -1), a.movedim((2, 0), (0, 1))",
        "np.moveaxis(a, 0, -1), np.moveaxis(a, (2, 0), (0, 1))",
        2,
        3,
        4,
    ),
    moving("a.narrow(1, 1, 2), a.narrow(0, -1, 1), a.select(1, -1)", "a[:, 1:3], a[-1:], a[:, -1]", 2, 4),
    moving("a.diagonal(), a.diagonal(1, 2, 0), a.diagonal(-1, 1, 2), a.diagonal(9)", None, 2, 3, 4),
    moving(
        "a.unfold(0, 3, 1), a.unfold(-1, 2, 2)",
        "np.stack([a[i : i + 3].T for i in range(2)]), a[:, :4].reshape(4, 2, 2)",
        4,
        5,
    ),
    moving("a.split(2, 1)", "np.split(a, [2, 4], 1)", 2, 5),
    moving("tg.split(a, [1, 0, 3])", "np.split(a, [1, 1])", 4, 2),
    moving("a.chunk(3)", "np.split(a, [2, 4])", 5, 2),
    moving("a.unbind(1)", "list(a.T)", 2, 3),
    joining("tg.cat([a, b, a], 1)", "np.concatenate([a, b, a], 1)", (2, 3), (2, 1)),
    joining("tg.cat((a, b))", "a", (2, 3), (0,)),
    joining(
        "tg.stack([a, b]), tg.stack([a, b], -1)", "np.stack([a, b]), np.stack([a, b], -1)", (2, 3), (2, 3)
    ),
    joining("tg.stack([a, b]), tg.hstack([a, b])", "np.stack([a, b]), np.stack([a, b])", (), ()),
    joining("tg.hstack([a, b]), tg.vstack([a, b])", "np.hstack([a, b]), np.vstack([a, b])", (3,), (3,)),
    joining("tg.hstack([a, b]), tg.vstack([a, b])", "np.hstack([a, b]), np.vstack([a, b])", (2, 3), (2, 3)),
    Case("tg.cat([a, i])", "np.concatenate([a, i])", a=real(2), i=Integers((3,), 0, 9), kinds="fic"),
    moving("a.flip(0), tg.flip(a, (0, 1))", "a[::-1], a[::-1, ::-1]", 2, 3),
    moving(
        "a.roll(1), a.roll(-4, 1), a.roll((1, 2), (0, 1))",
        "np.roll(a, 1), np.roll(a, -4, 1), np.roll(a, (1, 2), (0, 1))",
        2,
        3,
    ),
    moving("a.repeat(2, 1, 2), a.tile((2,))", "np.tile(a, (2, 1, 2)), np.tile(a, 2)", 2, 3),
    moving("a.repeat_interleave(2), a.repeat_interleave(3, 0)", "a.repeat(2), a.repeat(3, 0)", 2, 3),
    moving("a.repeat_interleave(tg.tensor([2, 0, 1]), 1)", "a.repeat([2, 0, 1], 1)", 2, 3),
    Case("tg.repeat_interleave(i)", "np.arange(4).repeat(i)", i=Integers((4,), 0, 3), batches=False),
    joining("tg.meshgrid(a, b, indexing='ij')", "np.meshgrid(a, b, indexing='ij')", (2,), (3,)),
    joining("tg.meshgrid([a, b], indexing='xy')", "np.meshgrid(a, b)", (2,), (3,)),
    moving("a.tril()", "np.tril(a)", 2, 3, 4),
    moving("a.triu(1)", "np.triu(a, 1)", 4, 3),
    moving("a.diag(), a.diag(-1)", "np.diag(a), np.diag(a, -1)", 3),
    moving("a.diag(1)", "np.diag(a, 1)", 3, 4),
    moving(
        "a.diag_embed(), a.diag_embed(1, 0, 2)",
        "a[..., None] * np.eye(3), np.stack([np.diag(row, 1) for row in a], 1)",
        2,
        3,
    ),
    moving(
        "tg.zeros_like(a), tg.ones_like(a), tg.full_like(a, 3), tg.empty_like(a).fill_(2)",
        "a * 0, a * 0 + 1, a * 0 + 3, a * 0 + 2",
        2,
        3,
    ),
    moving(
        "a.new_zeros(2), a.new_ones(1, 2), a.new_full((2,), 3), a.new_empty(2).zero_(), a.new_tensor([4])",
        "[0, 0], [[1, 1]], [3, 3], [0, 0], [4]",
        2,
    ),
    Case(
        "tg.zeros(2, 1), tg.ones((2,)), tg.full((2,), 7), tg.empty(0, 2), tg.eye(2, 3)",
        "[[0], [0]], [1, 1], [7, 7], np.empty((0, 2)), np.eye(2, 3)",
    ),
    Case("tg.tensor([[1, 2.5]]), tg.tensor(True), tg.as_tensor([1j])", "[[1, 2.5]], True, [1j]"),
    Case(
        "tg.arange(3), tg.arange(5, 0, -2), tg.arange(0, 1, 0.25)",
        "np.arange(3), np.arange(5, 0, -2), np.arange(0, 1, 0.25)",
    ),
    Case(
        "tg.linspace(-1, 2, 7), tg.linspace(3, 4, 1), tg.logspace(0, 3, 4, 2)",
        "np.linspace(-1, 2, 7), [3], [1, 2, 4, 8]",
    ),
    Case(
        "tg.linspace(a, b, 4, dtype=a.dtype)",
        "np.linspace(a, b, 4)",
        a=real(),
        b=real(),
        kinds="fc",
        peer=False,
    ),
    Case(
        "tg.logspace(a, b, 3, dtype=a.dtype)",
        "np.logspace(a, b, 3)",
        a=real(low=-1, high=0),
        b=real(low=0, high=1),
        peer=False,
    ),
    Case("tg.full((2, 2), a)", "np.full((2, 2), a)", a=real(), kinds="fic", peer=False),
]
