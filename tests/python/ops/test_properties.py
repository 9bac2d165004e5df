"""Seeded random tests of broadcasting, indexing, and chains of views and writes, against NumPy."""

import operator

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as shapes

import tapegrad as tg
from cases.checks import LAYOUTS, assert_close
from tapegrad import func
from tapegrad.autograd import forward_ad

layouts = st.sampled_from([tg.clone, *LAYOUTS])


def noise(shape, seed=0):
    return np.asarray(np.random.default_rng(seed).uniform(0.5, 1.5, shape))


def slope(f, x, v):
    """By a complex step, which has no rounding error to speak of."""
    return np.imag(f(x + 1e-30j * v)) * 1e30


@given(
    shapes.mutually_broadcastable_shapes(num_shapes=2, min_side=0, max_side=5, max_dims=5),
    st.sampled_from([operator.add, operator.sub, operator.mul, operator.truediv, operator.pow]),
    st.tuples(layouts, layouts),
)
def test_broadcasting(drawn, op, arrangement):
    a, b = (noise(shape, seed) for seed, shape in enumerate(drawn.input_shapes))
    x, y = (
        layout(tg.tensor(array)).requires_grad_() for layout, array in zip(arrangement, (a, b), strict=True)
    )
    weights = noise(drawn.result_shape, 2)
    op(x, y).backward(tg.tensor(weights))
    assert_close([op(x, y)], [op(a, b)])
    for gradient, f, array in ((x.grad, lambda z: op(z, b), a), (y.grad, lambda z: op(a, z), b)):
        v = noise(array.shape, 3)
        assert gradient.shape == array.shape
        assert_close([(gradient * v).sum()], [(slope(f, array, v) * weights).sum()])


@st.composite
def subscripts(draw):
    shape = draw(shapes.array_shapes(min_dims=1, max_dims=4, max_side=4))
    if draw(st.booleans()):
        return shape, draw(shapes.basic_indices(shape, allow_newaxis=True))
    # Arrays, at most one mask, and slices. Integers stay out: between arrays, NumPy and PyTorch differ on them.
    key = list(
        draw(shapes.integer_array_indices(shape, result_shape=shapes.array_shapes(max_dims=2, max_side=3)))
    )
    for dim, size in enumerate(shape):
        if draw(st.booleans()):
            key[dim] = draw(st.slices(size))
    if draw(st.booleans()):
        first = draw(st.integers(0, len(shape) - 1))
        covered = shape[first : draw(st.integers(first + 1, len(shape)))]
        key = [*(draw(st.slices(size)) for size in shape[:first]), draw(shapes.arrays(bool, covered))]
    key.insert(
        draw(st.integers(0, len(key))),
        draw(st.sampled_from([None, None, Ellipsis])) if len(key) == len(shape) else None,
    )
    return shape, tuple(key)


@given(subscripts(), layouts)
def test_reading_and_writing_by_index(drawn, layout):
    shape, key = drawn
    array = noise(shape)
    # NumPy lets an ellipsis of no dimensions separate two arrays, and PyTorch does not.
    has_arrays = isinstance(key, tuple) and any(isinstance(item, np.ndarray) for item in key)
    same = tuple(item for item in key if item is not Ellipsis) if has_arrays else key
    x, weights = layout(tg.tensor(array)).requires_grad_(), noise(array[same].shape, 1)
    assert_close([x[key]], [array[same]], 0)
    x[key].backward(tg.tensor(weights))
    expected = np.zeros(shape)
    np.add.at(expected.reshape(-1), np.arange(array.size).reshape(shape)[same], weights)
    assert_close([x.grad], [expected])

    def written(values, target):
        target[same if isinstance(target, np.ndarray) else key] = values
        return target

    source, v = tg.tensor(weights, requires_grad=True), noise(weights.shape, 2)
    result = written(source, layout(tg.tensor(array)))
    assert_close([result], [written(weights, array.copy())], 0)
    result.backward(tg.tensor(array))
    assert_close(
        [(source.grad * v).sum()], [(slope(lambda z: written(z, array + 0j), weights, v) * array).sum()]
    )


def _scale(target, source):
    target *= source + 0  # the rule saves this operand, and a later step may write to the source


def _shift(target, source):
    target += source


def _assign(target, source):
    target[...] = source


def _assign_by_index(target, source):
    target[[0, -1]] = source.sum()


VIEWS = [
    lambda x: x[1:] if len(x) > 1 else x,
    lambda x: x[::-1],
    lambda x: x[..., ::2],
    lambda x: x[-1] if x.ndim > 1 else x,
    lambda x: x.T,
    lambda x: x[:, None] if x.ndim < 3 else x[:, 0],
    lambda x: x + 1,
]
WRITES = [_scale, _shift, _assign, _assign_by_index]
picks = st.integers(0, 50)
programs = st.lists(st.tuples(st.sampled_from(VIEWS + WRITES), picks, picks), min_size=2, max_size=12)


def run(program, x, zeros):
    """Every step makes a view of an earlier value, or writes one earlier value into another."""
    values = [x / 2, zeros]
    for step, first, second in program:
        target, source = values[first % len(values)], values[second % len(values)]
        if step in VIEWS:
            values.append(step(target))
        else:
            step(target, source if source.shape == target.shape else source.mean())
    return sum(((value + number) ** 2).mean() for number, value in enumerate(values))


@given(programs, st.sampled_from([tg.clone, LAYOUTS[0]]))
def test_chains_of_views_and_writes(program, layout):
    array, direction = noise((3, 3)) / 2, noise((3, 3), 1)
    x, v = layout(tg.tensor(array)), tg.tensor(direction)

    def f(z):
        return run(program, z, layout(tg.zeros(3, 3, dtype=tg.float64)))

    def reference(z):
        return run(program, z, np.zeros_like(z))

    expected = [slope(reference, array, direction)]
    leaf = x.clone().requires_grad_()
    f(leaf).backward()
    assert_close([f(x)], [reference(array)])
    assert_close([(leaf.grad * v).sum()], expected)
    assert_close([(func.grad(f)(x) * v).sum()], expected)
    assert_close([func.jvp(f, (x,), (v,))[1]], expected)
    with forward_ad.dual_level():
        assert_close([forward_ad.unpack_dual(f(forward_ad.make_dual(x, v))).tangent], expected)
    pair = tg.stack([x, v / 2])
    assert_close(func.vmap(f)(pair), [reference(array), reference(direction / 2)])
    assert_close([func.vmap(func.grad(f))(pair)[0]], [leaf.grad])
    assert_close([func.grad(lambda z: func.vmap(f)(z)[0])(pair)[0]], [leaf.grad])
    assert_close(
        [func.jvp(func.grad(f), (x,), (v,))[1]], [func.grad(lambda z: func.jvp(f, (z,), (v,))[1])(x)]
    )
