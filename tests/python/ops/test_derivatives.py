"""Every row of the case table against finite differences in float64, in every mode, and under vmap."""

import tapegrad as tg
from cases.checks import (
    LAYOUTS,
    Differentiable,
    assert_close,
    directions,
    dtypes_of,
    gradient_of,
    has_derivative,
    pairing,
    rows,
    tensors,
    tolerance,
)
from tapegrad import func
from tapegrad.autograd import forward_ad

STEP = 1e-6
TOLERANCE = 2e-6
differentiable = rows(kinds="fc", where=has_derivative)


def finite_difference(f, point, direction):
    ahead, behind = (
        f(*(x + sign * STEP * v for x, v in zip(point, direction, strict=True))) for sign in (1, -1)
    )
    return [(a - b) / (2 * STEP) for a, b in zip(ahead, behind, strict=True)]


def leaves(point):
    return [x.detach().requires_grad_() for x in point]


def tangents_of(duals):
    unpacked = map(forward_ad.unpack_dual, duals)
    return [tg.zeros_like(primal) if tangent is None else tangent for primal, tangent in unpacked]


def every_argument(f):
    return tuple(range(len(f.point)))


@differentiable
def test_first_order(case, kind):
    f = Differentiable(case, kind)
    results, pullback = func.vjp(f, *f.point)
    assert_close(results, f(*f.point))
    u = directions(tg, results, 2)
    for position in every_argument(f):
        # One input at a time, so that each rule also runs with the others held constant.
        def alone(x, position=position):
            return f(*f.point[:position], x, *f.point[position + 1 :])

        x, v = f.point[position : position + 1], directions(tg, f.point[position : position + 1], 3)
        slopes = finite_difference(alone, x, v)
        assert_close(func.jvp(alone, x, v)[1], slopes, TOLERANCE, "func.jvp")
        with forward_ad.dual_level():
            assert_close(tangents_of(alone(forward_ad.make_dual(*x, *v))), slopes, TOLERANCE, "duals")
        leaf = leaves(x)
        gradient = gradient_of(tg, pairing(u, alone(*leaf)), leaf)
        assert_close([pairing(gradient, v)], [pairing(u, slopes)], TOLERANCE, "reverse")
        assert_close([pullback(u)[position]], gradient, message="func.vjp")


@differentiable
def test_second_order(case, kind):
    f = Differentiable(case, kind)
    x, v, w = f.point, directions(tg, f.point, 4), directions(tg, f.point, 5)
    expected = finite_difference(f.gradient, x, v)
    gradient = func.grad(f.loss, every_argument(f))

    def slope(*point):
        return func.jvp(f.loss, point, v)[1]

    product = func.jvp(gradient, x, v)[1]
    assert_close(product, expected, 10 * TOLERANCE, "forward over reverse")
    assert_close(func.grad(slope, every_argument(f))(*x), product, 1e-8, "reverse over forward")
    assert_close(
        func.grad(lambda *p: pairing(gradient(*p), v), every_argument(f))(*x),
        product,
        1e-8,
        "reverse over reverse",
    )
    assert_close([func.jvp(slope, x, w)[1]], [pairing(product, w)], 1e-8, "forward over forward")

    inputs = leaves(x)
    first = gradient_of(tg, f.loss(*inputs), inputs, create_graph=True)
    assert_close(gradient_of(tg, pairing(first, v), inputs), product, 1e-8, "create_graph")
    with forward_ad.dual_level():
        loss = f.loss(*map(forward_ad.make_dual, inputs, v))
        assert_close(tangents_of(gradient_of(tg, loss, inputs)), product, 1e-8, "backward through duals")


@differentiable
def test_gradient_in_any_layout_and_dtype(case, kind):
    f = Differentiable(case, kind)
    expected = f.gradient(*f.point)
    for layout in LAYOUTS:
        assert_close(f.gradient(*map(layout, f.point)), expected, message=layout.__name__)
    for dtype in dtypes_of(case, kind)[1:]:
        narrow = Differentiable(case, kind, dtype=dtype)
        gradients = narrow.gradient(*narrow.point)
        assert [g.dtype for g in gradients] == [x.dtype for x in narrow.point]
        if "float16" not in dtype:
            assert_close(gradients, expected, 10 * tolerance(dtype), dtype)


def looped(f, inputs, dims, count):
    samples = (
        f(*(x if dim is None else x.select(dim, i) for x, dim in zip(inputs, dims, strict=True)))
        for i in range(count)
    )
    return [tg.stack(column) for column in zip(*samples, strict=True)]


@rows(where=lambda case: case.batches and case.inputs)
def test_vmap_matches_a_loop(case, kind):
    samples = [tensors(tg, case, case.draw(kind, variant)) for variant in range(3)]
    everyone = range(len(case.inputs))
    for chosen in {tuple(everyone), *((i,) for i in everyone)}:
        dims = tuple((0, -1)[i % 2 == len(chosen) % 2] if i in chosen else None for i in everyone)
        inputs = [
            column[0] if dim is None else tg.stack(column, dim)
            for *column, dim in zip(*samples, dims, strict=True)
        ]
        batched = func.vmap(lambda *x: case.run(tg, *x), dims, randomness="same")(*inputs)
        expected = looped(lambda *x: case.run(tg, *x), inputs, dims, 3)
        assert [y.dtype for y in batched] == [y.dtype for y in expected]
        assert_close(batched, expected, 1e-6 if kind == "i" else 1e-9, f"in_dims={dims}")


@rows(kinds="fc", where=has_derivative)
def test_vmap_nests_with_derivatives(case, kind):
    f = Differentiable(case, kind)
    # Many seeds through one graph, and many tangents through one point.
    results, pullback = func.vjp(f, *f.point)
    for linear, like in ((lambda *u: pullback(u), results), (lambda *v: func.jvp(f, f.point, v)[1], f.point)):
        many = [
            tg.stack(column) for column in zip(*(directions(tg, like, seed) for seed in (6, 7)), strict=True)
        ]
        assert_close(func.vmap(linear, randomness="same")(*many), looped(linear, many, [0] * len(many), 2))
    if not case.batches:
        return
    points = [
        tg.stack(column) for column in zip(f.point, Differentiable(case, kind, variant=1).point, strict=True)
    ]
    expected = looped(f.gradient, points, [0] * len(points), 2)
    assert_close(
        func.vmap(func.grad(f.loss, every_argument(f)), randomness="same")(*points),
        expected,
        message="vmap of grad",
    )
    inputs = leaves(points)
    assert_close(
        gradient_of(tg, func.vmap(f.loss, randomness="same")(*inputs).sum(), inputs),
        expected,
        message="grad of vmap",
    )
