"""Each kernel on every instruction set, at sizes that fill no whole vector and cross its blocks and tiles."""

import numpy as np
import pytest

import tapegrad as tg
from cases import Case
from cases.checks import (
    Differentiable,
    assert_close,
    column_major,
    directions,
    pairing,
    rows,
    tensors,
    tolerance,
)
from cases.table import index, mask, positive, real
from tapegrad import func

ATTEND = "F.scaled_dot_product_attention"


def heads(queries, keys, dim, value_dim, groups=2):
    return {
        "q": real(1, 2, queries, dim),
        "k": real(1, groups, keys, dim),
        "v": real(1, groups, keys, value_dim),
    }


def wide(rows, width):
    return [
        Case(
            "a * b + c, a / p, a.lerp(b, c), a.clamp(b, p), a.maximum(b)",
            "a * b + c, a / p, a + c * (b - a), np.minimum(np.maximum(a, b), p), np.maximum(a, b)",
            a=real(rows, width),
            b=real(width),
            c=real(rows, 1),
            p=positive(width),
        ),
        Case(
            "a.tanh(), a.sigmoid(), a.relu(), F.silu(a), F.gelu(a), F.gelu(a, 'tanh')",
            "np.tanh(a), sp.expit(a), np.maximum(a, 0), a * sp.expit(a), a * sp.ndtr(a), "
            "a * sp.expit(np.sqrt(8 / np.pi) * (a + 0.044715 * a**3))",
            a=real(rows, width, low=-6, high=6),
        ),
        Case(
            "a.sum(), a.sum(0), a.mean(1), a.amax(0), a.amin(1), a.norm(dim=0), a.norm(dim=1), "
            "a.var(0), a.std(1), a.cumsum(0)",
            "a.sum(), a.sum(0), a.mean(1), a.max(0), a.min(1), la.norm(a, axis=0), la.norm(a, axis=1), "
            "a.var(0, ddof=1), a.std(1, ddof=1), a.cumsum(0)",
            a=real(rows, width),
        ),
        Case(
            "a.softmax(0), a.softmax(1), a.log_softmax(0), a.log_softmax(1), a.logsumexp(1)",
            "sp.softmax(a, 0), sp.softmax(a, 1), sp.log_softmax(a, 0), sp.log_softmax(a, 1), sp.logsumexp(a, 1)",
            a=real(rows, width),
        ),
        Case(
            "F.layer_norm(a, w.shape, w, b), F.rms_norm(a, w.shape, w, 1e-5)",
            "ref.standardize(a, 1, 1e-5) * w + b, ref.standardize(a, 1, 1e-5, False) * w",
            a=real(rows, width),
            w=real(width),
            b=real(width),
        ),
        Case("F.cross_entropy(a, t)", "ref.cross_entropy(a, t)", a=real(rows, width), t=index(width, rows)),
        Case(
            "a.T.contiguous(), a.sort(0)[0], a.topk(3)[0], a.max(1)[0], a.min(0)[0], a[i], a.gather(0, j)",
            "a.T, np.sort(a, 0), -np.sort(-a)[:, :3], a.max(1), a.min(0), a[i], np.take_along_axis(a, j, 0)",
            a=real(rows, width),
            i=index(rows, 9),
            j=index(rows, 5, width),
        ),
        Case(
            "F.rope(x, 3), F.rope(x, interleaved=True)",
            "ref.rope(x, 3), ref.rope(x, interleaved=True)",
            x=real(2, rows, 2 * width),
        ),
    ]


LARGE = [
    *(case for shape in [(3, 7), (19, 37), (131, 1031), (4099, 5)] for case in wide(*shape)),
    *(
        Case(
            "F.linear(a, w, b), a @ w.T.contiguous()",
            "a @ w.T + b, a @ w.T",
            a=real(m, k),
            w=real(n, k),
            b=real(n),
        )
        for m, k, n in [(1, 131, 67), (67, 131, 1), (7, 1, 9), (23, 17, 35), (397, 401, 83), (31, 789, 531)]
    ),
    Case("a @ b", None, a=real(37, 11, 19), b=real(37, 19, 21)),
    Case("tg.manual_seed(3); F.dropout(a, 0.3)", "a * ref.dropout_factors(3, a.shape, 0.3)", a=real(7, 157)),
    Case(f"{ATTEND}(q, k, v)", "ref.attention(q, k, v)", **heads(1, 131, 7, 19)),
    Case(
        f"{ATTEND}(q, k, v, is_causal=True)", "ref.attention(q, k, v, causal=True)", **heads(131, 131, 19, 7)
    ),
    Case(
        f"{ATTEND}(q, k, v, is_causal=True)", "ref.attention(q, k, v, causal=True)", **heads(291, 67, 35, 35)
    ),
    Case(
        f"{ATTEND}(q, k, v, m, is_causal=True)",
        "ref.attention(q, k, v, m, True)",
        **heads(67, 149, 5, 67, 1),
        m=mask(67, 149),
    ),
    Case(
        f"{ATTEND}(q, k, v, b.detach())", "ref.attention(q, k, v, b)", **heads(71, 69, 3, 3), b=real(2, 1, 69)
    ),
    Case(
        f"tg.manual_seed(4); {ATTEND}(q, k, v, dropout_p=0.2)",
        "ref.attention(q, k, np.eye(67)) * ref.dropout_factors(4, (1, 2, 69, 67), 0.2) @ v",
        **heads(69, 67, 5, 3),
    ),
]


@pytest.mark.parametrize("case", LARGE, ids=repr)
def test_forward_and_backward(isa, case):
    expected = case.expected(*case.draw())
    # Forward mode runs none of the backward kernels, so it can check them.
    exact = Differentiable(case, "f")
    v = directions(tg, exact.point, 0)
    slope = func.jvp(exact.loss, exact.point, v)[1]
    for dtype in ("float64", "float32"):
        assert_close(case.run(tg, *tensors(tg, case, case.draw(), dtype)), expected, tolerance(dtype))
        f = Differentiable(case, "f", dtype=dtype)
        gradients = [g.double() for g in f.gradient(*f.point)]
        size = pairing([g.abs() for g in gradients], [x.abs() for x in v])
        assert abs(pairing(gradients, v) - slope) <= tolerance(dtype) / 10 * size


@rows(kinds="f")
def test_the_case_table(isa, case, kind):
    assert_close(
        case.run(tg, *tensors(tg, case, case.draw(kind), "float32")), case.expected(*case.draw(kind)), 1e-3
    )


@pytest.mark.parametrize("case", LARGE, ids=repr)
def test_any_thread_count_gives_the_same_bits(threads, case):
    f, outcomes = Differentiable(case, "f", dtype="float32"), set()
    for count in (1, 2, 5):
        threads(count)
        outcomes.add(b"".join(y.numpy().tobytes() for y in (*f(*f.point), *f.gradient(*f.point))))
    assert len(outcomes) == 1


@pytest.mark.parametrize("dtype", [tg.float32, tg.complex64])
def test_products_that_go_to_blas(threads, dtype):
    a, b, bias = (
        tg.randn(1031, 1027, dtype=dtype),
        tg.randn(1027, 1029, dtype=dtype),
        tg.randn(1029, dtype=dtype),
    )
    expected = a.numpy() @ b.numpy() + bias.numpy()
    threads(1)
    alone = tg.nn.functional.linear(column_major(a), b.T, bias)
    threads(3)
    assert tg.equal(tg.nn.functional.linear(column_major(a), b.T, bias), alone)
    assert_close([alone, a[:, ::-1] @ b.flip(0) + bias], [expected] * 2, 1e-5)


def test_random_streams_are_the_same_everywhere(isa, threads):
    threads(3)
    tg.manual_seed(5)
    drawn = tg.rand(100_003), tg.randint(1 << 40, (70_001,))
    threads(1)
    tg._C._select_isa("baseline")
    tg.manual_seed(5)
    assert tg.equal(tg.rand(100_003), drawn[0]) and tg.equal(tg.randint(1 << 40, (70_001,)), drawn[1])


def test_attention_memory_is_linear_in_the_length():
    def peak(length):
        q = tg.randn(1, 1, length, 8, requires_grad=True)
        tg._C._reset_peak_memory()
        before = tg._C._memory_in_use()
        tg.nn.functional.scaled_dot_product_attention(q, q, q, dropout_p=0.1, is_causal=True).sum().backward()
        return tg._C._peak_memory() - before

    assert peak(8192) < 4.5 * peak(2048) < 2048 * 2048 * 4


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64, np.int8])
@pytest.mark.parametrize("length", [50, 1000, 70_001])
def test_sorting_is_stable_at_every_length(dtype, length):
    values = (np.random.default_rng(0).standard_normal(length) * 30).round(1).astype(dtype)
    if values.dtype.kind == "f":
        values[::7], values[3], values[5] = np.nan, -0.0, -np.inf
    assert tg.tensor(values).argsort().tolist() == np.argsort(values, kind="stable").tolist()
    assert tg.tensor(values).argmax().item() == values.argmax()
