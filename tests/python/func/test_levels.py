import itertools

import pytest

import tapegrad as tg
from tapegrad import func
from tapegrad.autograd import forward_ad


def reverse(f, x):
    return func.grad(f)(x)


def forward(f, x):
    return func.jvp(f, (x,), (tg.ones_like(x),))[1]


@pytest.mark.parametrize(("outer", "inner"), list(itertools.product([reverse, forward], repeat=2)))
def test_nested_derivatives_do_not_confuse_their_perturbations(outer, inner):
    assert outer(lambda x: x * inner(lambda y: x + y, tg.tensor(1.0)), tg.tensor(1.0)) == 1


@pytest.mark.parametrize("order", list(itertools.product([reverse, forward], repeat=3)))
def test_third_derivatives_in_any_order_under_vmap(order):
    first, second, third = order
    slopes = func.vmap(lambda x: first(lambda y: second(lambda z: third(lambda w: w**4, z), y), x))(
        tg.arange(3.0)
    )
    assert slopes.tolist() == [0, 24, 48]


def test_recording_modes():
    x = tg.tensor(3.0, requires_grad=True)
    with tg.no_grad():
        assert reverse(tg.square, x) == forward(tg.square, x) == 6 and not reverse(tg.square, x).requires_grad
    assert reverse(lambda y: y * tg.no_grad(tg.clone)(y), x) == 3
    assert forward(lambda y: y * tg.no_grad(tg.clone)(y), x) == 6
    assert reverse(lambda y: forward(lambda z: z * (y * z).detach(), y), x) == 0
    reverse(tg.square, x).backward()
    assert x.grad == 2


def test_nested_containers_and_aux():
    def f(params, scale):
        return (params["a"] * params["b"][0]).sum() * scale, {"note": "text", "a": params["a"]}

    params = {"a": tg.ones(2), "b": [tg.arange(2.0), tg.ones(1)]}
    gradients, aux = func.grad(f, has_aux=True)(params, 3)
    assert gradients["a"].tolist() == [0, 3] and gradients["b"][1].tolist() == [0]
    assert aux["note"] == "text" and not aux["a"].requires_grad
    result = func.vmap(
        lambda p, s: {"y": f(p, s)[0], "s": s}, ({"a": None, "b": [0, None]}, None), {"y": 0, "s": None}
    )(params, 2)
    assert result["y"].tolist() == [0, 4] and result["s"] == 2


def test_vmap_dimensions_chunks_and_empty_batches():
    x = tg.randn(2, 5, 3)
    for chunk_size in (None, 2):
        assert tg.allclose(func.vmap(lambda m: m.sum(0), 1, 1, chunk_size=chunk_size)(x), x.sum(0).T)
    assert tg.equal(
        func.vmap(func.vmap(tg.mul, (None, 0)), (0, None))(x[0, 0], x[1, 0]), x[0, 0].outer(x[1, 0])
    )
    assert func.vmap(lambda m: m.softmax(0) @ m.T)(x[:0]).shape == (0, 5, 5)
    with pytest.raises(ValueError, match=r"\[2, 5\]"):
        func.vmap(tg.add)(x, x[0])


@pytest.mark.parametrize("transform", [reverse, forward, lambda f, x: func.vmap(f)(x[None])])
def test_a_write_to_an_outer_tensor_is_refused(transform):
    outside = tg.zeros(2)
    for write in (outside.add_, outside[0].copy_, outside.detach().copy_):
        with pytest.raises(RuntimeError, match="outside"):
            transform(lambda x, write=write: write(x).sum(), tg.tensor(1.0))
    assert outside.tolist() == [0, 0]


def test_a_write_to_an_argument_reaches_the_callers_tensor_and_its_graph():
    w = tg.ones(2, 2, requires_grad=True)
    y = w * 1
    func.vmap(lambda row, scale: row.mul_(scale), (1, 0))(y, tg.tensor([2.0, 3.0]))
    y.sum().backward()
    assert y.tolist() == w.grad.tolist() == [[2, 3], [2, 3]]


def test_a_wrapper_that_escapes_acts_as_its_value():
    kept, x = [], tg.tensor(2.0, requires_grad=True)
    reverse(lambda y: kept.append(y * y) or y, x)
    (kept[0] * 2).backward()
    assert kept[0].item() == 4 and x.grad == 8
    func.vmap(lambda y: kept.append(y) or y)(tg.ones(2))
    with pytest.raises(RuntimeError, match="after its vmap returned"):
        kept[1] + 1


def test_what_cannot_work_inside_a_transform_says_so():
    for f, message in [
        (lambda x: x.backward(), "backward"),
        (lambda x: x.numpy(), "detach"),
        (lambda x: forward_ad.make_dual(x, x), "make_dual"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            reverse(f, tg.tensor(1.0))
    for f in (tg.Var.item, tg.nonzero, bool):
        with pytest.raises(RuntimeError, match="vmap"):
            func.vmap(f)(tg.ones(2))
    assert tg.is_recording()


def test_a_batched_write_does_not_leave_a_detached_alias_behind():
    def through_data(x):
        y = tg.zeros(())
        y.data.add_(x)
        return y

    with pytest.raises(RuntimeError, match="detached alias"):
        func.vmap(through_data)(tg.ones(2))


def test_debug_unwrap_shows_the_values_under_the_transforms():
    x, seen = tg.arange(6.0).view(2, 3), []

    def look(row):
        seen.extend([func.debug_unwrap(row).tolist(), func.debug_unwrap(row, recurse=False).shape])
        return row.sum()

    func.vmap(func.grad(look))(x)
    assert seen == [x.tolist(), (3,)] and func.debug_unwrap(x) is x
