"""Sums of very many equal terms, in which one rounding after another would all lean the same way."""

import pytest

import tapegrad as tg

F = tg.nn.functional
N = 300_007


def tenths(*shape):
    return tg.full(shape, 0.1)


def gradient(function, *shape):
    weight = tg.ones(shape, requires_grad=True)
    result = function(weight)
    return tg.autograd.grad(result, weight, tg.full_like(result, 0.1))[0]


def attend(queries, k, v):
    return F.scaled_dot_product_attention(tg.ones(queries, k.shape[1]), k, v, scale=1.0)


def signs():
    """Keys that all score 0 against a query of ones, and of which as many are positive as negative."""
    return tg.tensor([[1.0, -1.0], [-1.0, 1.0]]).repeat_interleave(N // 2, 0)


def sparse_row(values):
    places = tg.arange(len(values))
    return tg.sparse_coo_tensor(tg.stack([places * 0, places]), values, (1, len(values)))


FIRST = tg.zeros((), dtype=tg.int64).expand(N)
SUMS = {
    "dot": lambda: tenths(N) @ tg.ones(N),
    "vector by matrix": lambda: tenths(N) @ tg.ones(N, 3),
    "batch by matrix": lambda: tenths(2, 2, N) @ tg.ones(N, 3),
    "linear": lambda: F.linear(tenths(2, N), tg.ones(3, N), tg.full((3,), 1e4)) - 1e4,
    "linear's weight": lambda: gradient(lambda w: F.linear(tg.ones(N, 2), w), 2, 2),
    "scatter into few": lambda: tg.zeros(2).scatter_add(0, FIRST.contiguous(), tenths(N))[0],
    "scatter by one index": lambda: tg.zeros(2 * N).index_add(0, FIRST, tenths(N))[0],
    "put into many": lambda: tg.zeros(900, 900).T.index_put((FIRST, FIRST - 1), tenths(N), True)[0, -1],
    "embedding's weight": lambda: gradient(lambda w: F.embedding(FIRST.contiguous(), w), 2 * N, 3)[0],
    "embedding_bag": lambda: F.embedding_bag(FIRST[None], tenths(2, 8), mode="sum"),
    "sparse row": lambda: sparse_row(tenths(N)) @ tg.ones(N, 3),
    "sparse product's dense side": lambda: gradient(lambda w: sparse_row(tg.ones(N)).t() @ w, 1, 3),
    "sparse product's values": lambda: gradient(lambda v: tg.sparse.mm(sparse_row(v), tg.ones(2, N)), 2),
    "convolution": lambda: F.conv1d(tenths(1, 2, N), tg.ones(2, 2, N)) / 2,
    "convolution's weight": lambda: gradient(lambda w: F.conv1d(tg.ones(1, 2, N), w), 2, 2, 1),
    "depthwise": lambda: F.conv1d(tenths(1, 1, N), tg.ones(1, 1, N)),
    "depthwise's weight": lambda: gradient(lambda w: F.conv1d(tg.ones(1, 1, N + 2), w), 1, 1, 3),
    "average": lambda: F.avg_pool1d(tenths(1, 1, N), N) * N,
    "area": lambda: F.interpolate(tenths(1, 1, 2 * N), 2, mode="area") * N,
    "upsampling's input": lambda: gradient(lambda x: F.interpolate(x, N), 1, 1, 1),
    "attention": lambda: attend(5, tg.zeros(N, 2), tenths(N, 2)) * N,
    "attention of one query": lambda: (
        attend(1, tg.zeros(1, 32).expand(N, 32), tenths(1, 32).expand(N, 32)) * N
    ),
    "attention's query": lambda: (
        gradient(lambda q: F.scaled_dot_product_attention(q, signs(), signs()[:, :1], scale=1.0), 1, 2).abs()
        * N
    ),
    "attention's value": lambda: gradient(lambda v: attend(N, tg.ones(1, 2), v), 1, 2),
    "unfold's input": lambda: gradient(lambda x: x.unfold(0, 3000, 1), 6000)[3000] * (N / 3000),
}


@pytest.mark.parametrize("name", SUMS)
def test_a_long_sum_does_not_drift(name, threads):
    results = []
    for count in (1, 3):
        threads(count)
        results.append(SUMS[name]())
    assert tg.equal(*results)
    assert (results[0] / (N / 10) - 1).abs().max() < 2e-5


@pytest.mark.parametrize("dtype", [tg.bfloat16, tg.float32, tg.float64])
def test_a_product_in_pieces_has_every_term(dtype):
    a, b = tg.randint(-2, 3, (2, 1, 40_001, 3)).mT, tg.randint(-2, 3, (3, 40_001, 2))
    assert tg.equal(a.to(dtype) @ b.to(dtype), (a @ b).to(dtype))


def test_a_long_scatter_keeps_infinities():
    terms = tenths(2000, 3)
    terms[5] = tg.tensor([tg.inf, -tg.inf, tg.nan])
    totals = tg.zeros(1, 3).index_add(0, FIRST[:2000], terms)
    assert tg.allclose(totals, terms[5], equal_nan=True)


@pytest.mark.parametrize("dtype", [tg.bfloat16, tg.float16])
@pytest.mark.parametrize(
    "use", [tg.neg, lambda x: -x[:2], lambda x: -x[[0, 1]], lambda x: -x.expand(1, 2).float()]
)
def test_a_16_bit_value_that_is_used_many_times(dtype, use):
    x, seen = tg.ones(2, requires_grad=True), []
    shared = x.to(dtype) * 1
    shared.register_hook(lambda total: seen.append(total.dtype))
    sum(use(shared).float().sum() for _ in range(2560)).backward()
    assert x.grad.tolist() == [-2560, -2560] and seen == [dtype]


@pytest.mark.parametrize("keys", [4096, 4097, 8192, 9000])
def test_attention_over_several_parts_while_the_largest_score_grows(keys):
    tg.manual_seed(0)
    q, k, v = tg.rand(70, 3), tg.randn(keys, 3) + tg.linspace(0, 2, keys)[:, None], tg.randn(keys, 5)
    results = []
    for function in (F.scaled_dot_product_attention, lambda q, k, v: (q @ k.T / 3**0.5).softmax(-1) @ v):
        leaves = [x.double().requires_grad_() for x in (q, k, v)]
        result = function(*leaves)
        results.append([result, *tg.autograd.grad(result.sin().sum(), leaves)])
    tg.testing.assert_close(*results, rtol=1e-10, atol=1e-12)
    v[7, 0] = tg.inf
    result = F.scaled_dot_product_attention(q, k, v)
    assert (result[:, 0] == tg.inf).all() and result[:, 1:].isfinite().all()
