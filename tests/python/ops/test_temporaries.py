"""Formulas whose plain forms would hold every pair, pick or corner at once. At size they go in blocks."""

import pytest

import tapegrad as tg
from cases.checks import assert_close
from tapegrad import distributions, func, linalg

F = tg.nn.functional


def real(*shape):
    return tg.randn(shape, dtype=tg.float64, requires_grad=True)


def norms(a, b, order=2):
    return linalg.vector_norm(a[..., None, :] - b[..., None, :, :], order, -1)


def hinges(x, targets):
    is_listed = (targets < 0).cumsum(1) == 0
    labels = targets * is_listed
    is_other = tg.zeros_like(labels).scatter_add(1, labels, is_listed.long()) == 0
    terms = (1 - x.gather(1, labels)[:, :, None] + x[:, None]).relu()
    return (terms * is_listed[:, :, None] * is_other[:, None]).mean(2).sum(1)


def sample(x, grid):
    return F.grid_sample(x, grid, "bicubic", align_corners=False)


def each(function, dim=0):
    """For a function that takes its second argument's rows one by one, and so never in blocks."""
    return lambda a, b: tg.cat([function(a, part) for part in b.split(4, dim)], dim + (dim > 0))


# The function, its plain form, and their arguments.
FORMULAS = {
    "matrix by batch": lambda: (tg.matmul, each(tg.matmul), real(200, 190), real(64, 190, 2)),
    "batch by batch": lambda: (
        tg.matmul,
        lambda a, b: (a + 0 * b[:, :, :1, :1]) @ b,
        real(2, 1, 150, 140),
        real(1, 50, 140, 1),
    ),
    "solve": lambda: (linalg.solve, each(linalg.solve), real(2, 90, 90), real(100, 2, 90, 1)),
    "lstsq": lambda: (
        lambda a, b: linalg.lstsq(a, b)[0],
        lambda a, b: linalg.solve(a.T @ a, a.T @ b),
        real(2000, 8),
        real(2000, 2),
    ),
    "cdist": lambda: (tg.cdist, norms, real(200, 100), real(190, 100)),
    "cdist of batches": lambda: (
        lambda a, b: tg.cdist(a, b, 3),
        lambda a, b: norms(a, b, 3),
        real(30, 1, 5, 100),
        real(30, 6, 100),
    ),
    "cdist with itself": lambda: (
        lambda a: tg.cdist(a, a + 1, 1),
        lambda a: norms(a, a + 1, 1),
        real(200, 100),
    ),
    "pdist": lambda: (
        F.pdist,
        lambda a: (a[:, None] - a)[tuple(tg.triu_indices(250, 250, 1))].norm(dim=1),
        real(250, 100),
    ),
    "cosines": lambda: (
        lambda a, b: F.cosine_similarity(a[:, None], b, -1),
        lambda a, b: F.normalize(a) @ F.normalize(b).T,
        real(200, 100),
        real(190, 100),
    ),
    "pairwise_distance": lambda: (
        lambda a, b: F.pairwise_distance(a[:, None], b, eps=0),
        norms,
        real(200, 100),
        real(190, 100),
    ),
    "mean of bags": lambda: (
        lambda w, i: F.embedding_bag(i, w),
        lambda w, i: w[i].mean(1),
        real(300, 128),
        tg.randint(300, (300, 200)),
    ),
    "max of bags": lambda: (
        lambda w, i: F.embedding_bag(i, w, mode="max"),
        lambda w, i: w[i].amax(1),
        real(300, 128),
        tg.randint(300, (400, 200)),
    ),
    "weighted bags": lambda: (
        lambda w, i, p: F.embedding_bag(i, w, mode="sum", per_sample_weights=p),
        lambda w, i, p: (w[i] * p[..., None]).sum(1),
        *(real(300, 128), tg.randint(300, (400, 200)), real(400, 200)),
    ),
    "multilabel margin": lambda: (
        lambda x, t: F.multilabel_margin_loss(x, t, reduction="none"),
        hinges,
        real(6, 500),
        tg.randint(-1, 60, (6, 500)),
    ),
    "grid_sample": lambda: (sample, each(sample, 1), real(2, 4, 60, 60), real(2, 160, 160, 2)),
    "dilated unfold": lambda: (
        lambda x: F.unfold(x, 2, 20),
        lambda x: x.unfold(2, 40, 20).unfold(3, 40, 20).flatten(4).flatten(1, 3),
        real(2, 4, 60, 60),
    ),
    "mean of windows": lambda: (
        lambda x: x.unfold(0, 400, 1).mean(1),
        lambda x: F.avg_pool1d(x[None], 400, 1)[0],
        real(20_000),
    ),
    "take_along_dim": lambda: (
        lambda x, i: x.take_along_dim(i, 1),
        lambda x, i: x[0, i],
        real(1, 5000),
        tg.randint(5000, (500, 2)),
    ),
    "categories": lambda: (
        lambda x, i: distributions.Categorical(logits=x).log_prob(i),
        lambda x, i: x.log_softmax(1)[[0, 1], i],
        *(real(2, 5000), tg.randint(5000, (20, 25, 2))),
    ),
    "bilinear": lambda: (
        F.bilinear,
        lambda a, b, w: tg.einsum("...i,...j,kij->...k", a, b, w),
        real(2, 2500, 64),
        real(2, 2500, 8),
        real(96, 64, 8),
    ),
}
# In bytes, where a few blocks are more than a few times the operands.
BLOCKS = {
    "mean of bags": 25e6,
    "max of bags": 45e6,
    "weighted bags": 45e6,
    "grid_sample": 35e6,
    "bilinear": 120e6,
}


def with_gradients(function, arguments, seed=None):
    result = function(*arguments)
    seed = tg.randn_like(result) if seed is None else seed
    return seed, [result, *tg.autograd.grad(result, [x for x in arguments if x.requires_grad], seed)]


@pytest.mark.parametrize("name", FORMULAS)
def test_blocks_take_little_memory_and_change_nothing(name, threads):
    function, plain, *arguments = FORMULAS[name]()
    threads(1)
    before = tg._C._memory_in_use()
    tg._C._reset_peak_memory()
    seed, found = with_gradients(function, arguments)
    assert tg._C._peak_memory() - before < BLOCKS.get(name, 20e6 if "cdist" in name else 12e6)
    assert_close(found, with_gradients(plain, arguments, seed)[1], 1e-7)


def test_every_mode_differentiates_the_blocks():
    a, b = real(70, 64), real(80, 64)

    def derivatives(distances):
        def total(x):
            return distances(x, x[:1] * b).sin().sum()

        (slope,) = tg.autograd.grad(total(a), a, create_graph=True)
        seeds, point = tg.tensor([1.0, 2.0], dtype=tg.float64), a.detach()
        return [
            *tg.autograd.grad(slope.square().sum(), [a, b]),
            *tg.autograd.grad(total(a), a, seeds, is_grads_batched=True),
            *tg.autograd.grad(func.grad(total)(a).square().sum(), [a, b]),
            func.grad(total)(point),
            func.jacrev(total)(point),
            func.jvp(func.grad(total), (point,), (point,))[1],
            func.vmap(func.grad(total))(tg.stack([point, -point])),
        ]

    assert_close(derivatives(tg.cdist), derivatives(norms), 1e-9)
    assert not func.grad(lambda x: tg.cdist(x, b.detach()).sum())(a.detach()).requires_grad


def test_blocks_replay():
    a, b = real(70, 64), real(80, 64)

    def slope(x):
        return tg.autograd.grad(tg.cdist(x, b).sum(), b)[0]

    replayed = tg.replay(slope)
    for shift in range(4):
        assert_close(replayed(a.detach() + shift), slope(a + shift), 1e-12)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, w: F.conv2d(x, w, w[:, 0, 0, 0], (2, 1), (9, 1), (4, 1), groups=2),
        lambda x, w: F.conv2d(x, w, None, (5, 1), groups=2),
        lambda x, w: F.conv_transpose2d(x, w, w[:, 0, 0, 0], (2, 1), 1, groups=2),
        lambda x, w: F.avg_pool2d(x * w.sum(), 3, 2, 1, ceil_mode=True, count_include_pad=False),
        lambda x, w: F.max_pool2d(x * w.sum(), 3, (1, 2), 1, (2, 1)),
        lambda x, w: F.adaptive_avg_pool2d(x * w.sum(), (77, None)),
    ],
)
def test_a_large_plane_goes_in_bands(function, threads):
    """The reference is a strip at the left, which is small enough to go in one."""
    x, w = real(1, 2, 1200, 100), real(2, 1, 3, 3)
    threads(1)
    before = tg._C._memory_in_use()
    tg._C._reset_peak_memory()
    seed, found = with_gradients(function, [x, w])
    assert tg._C._peak_memory() - before < 10 * x.nbytes
    narrow = function(x[..., :10], w)
    assert_close(found[0][..., :3], narrow[..., :3], 1e-12)
    seed[..., 3:] = 0
    expected = tg.autograd.grad(narrow[..., :3], [x, w], seed[..., :3])
    assert_close(with_gradients(function, [x, w], seed)[1][1:], list(expected), 1e-10)
