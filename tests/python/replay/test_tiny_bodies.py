"""Bodies on tiny tensors run as arithmetic on single elements. Random ones are compared with the Python loop."""

import random

import pytest

import tapegrad as tg
from tapegrad import func
from tapegrad.nn import functional as F
from tapegrad.testing import assert_close


def written(a, b):
    c = a.clone()
    c[1] = b[0] * 2
    c[:, 0] += b[:, 1]
    return c


OPS = [
    lambda a, b: a + b,
    lambda a, b: a * b * 0.5,
    lambda a, b: a - b.T,
    lambda a, b: a / (2 + b * b),
    lambda a, b: -a,
    lambda a, b: a @ b * 0.3,
    lambda a, b: a.T @ b.T * 0.3,
    lambda a, b: a.tanh(),
    lambda a, b: a * b[0, 1].sin(),
    lambda a, b: a + b.sum(0) * 0.2,
    lambda a, b: a + b.sum(-1, keepdim=True) * 0.2,
    lambda a, b: tg.cat([a[:1], b[1:]]),
    lambda a, b: tg.stack([a[0], b[:, 1], a[2]], 1),
    lambda a, b: a.flip(0),
    written,
    lambda a, b: tg.where(a > b, a, b * 0.5),
    lambda a, b: a.double().to(a.dtype),
    lambda a, b: a + b.diagonal(),
    lambda a, b: a.repeat(4, 4).cos()[2:5, 1:4],
    lambda a, b: F.linear(a, b, a[0]) * 0.3,
    lambda a, b: a + b.flatten().unfold(0, 3, 2)[:3],
    lambda a, b: a.softmax(1),
    lambda a, b: a + b.mean(),
    lambda a, b: tg.addcmul(a, b, a[0, 0]) * 0.5,
    lambda a, b: a * 1 + 0,
    lambda a, b: a + b[0, :2].pow(2).sum() * 0.1,
    lambda a, b: F.pad(a[1:, 1:], (1, 0, 0, 1), value=0.3),
    lambda a, b: a.roll(1, 1).clamp(-1, 1),
    lambda a, b: (a[None] @ tg.stack([a, b])).sum(0) * 0.1,
    lambda a, b: a * tg.tensor([1, 0, 2]),
    lambda a, b: a + (b[0] @ a[1]) * 0.1,
]


def python_scan(step, carry, xs):
    ys = []
    for x in xs:
        carry, y = step(carry, x)
        ys.append(y)
    return carry, tg.stack(ys)


@pytest.mark.parametrize("seed", range(60))
def test_a_random_body(seed):
    draws, dtype = random.Random(seed), tg.float64 if seed % 3 else tg.float32
    ops = [OPS[seed % len(OPS)], *draws.choices(OPS, k=draws.randint(1, 8))]
    program = [(op, 2 + i, draws.randrange(3 + i)) for i, op in enumerate(ops)]
    tg.manual_seed(seed)
    first, weight, xs = tg.randn(7, 3, 3, dtype=dtype).split([1, 1, 5])

    def run(scan, point):
        def step(carry, x):
            values = [carry, x, carry * point[0] + weight[0] * point[1]]
            for op, i, j in program:
                values.append(op(values[i], values[j]))
            return values[-1] * 0.4, values[len(values) // 2] * 1

        return scan(step, first[0], xs)

    def loss(scan):
        return lambda point: sum(x.sin().sum() for x in run(scan, point))

    point, tolerance = tg.tensor([0.5, 0.3], dtype=dtype), 1e-10 if dtype == tg.float64 else 1e-3
    assert_close(run(tg.scan, point), run(python_scan, point), rtol=0, atol=0)
    for derivative in (func.grad, func.hessian):
        found, expected = (derivative(loss(scan))(point) for scan in (tg.scan, python_scan))
        assert_close(found, expected, rtol=tolerance, atol=tolerance)


def test_signed_zeros_and_nans_pass_as_in_the_python_loop():
    xs = tg.tensor([[-0.0, 0.0], [float("inf"), -0.0], [-0.0, float("nan")], [-0.0, 1.0]])

    def step(carry, x):
        return carry, tg.stack([1 / (x + 0), 1 / (x * 1), x * 0, 1 / -x])

    assert_close(tg.scan(step, xs[0], xs), python_scan(step, xs[0], xs), equal_nan=True)


def test_a_masked_infinity_stays_out_of_the_derivatives_of_attention():
    q = tg.tensor([[[1.0], [2.0]]])
    values = tg.tensor([[[[1.0], [float("inf")]]]] * 3)

    def step(carry, v):
        return carry + 0, F.scaled_dot_product_attention(carry, carry, v, is_causal=True)

    _, tangents = func.jvp(lambda q: tg.scan(step, q, values)[1], (q,), (q,))
    assert tangents[:, 0, 0, 0].tolist() == [0, 0, 0]
