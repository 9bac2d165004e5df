import gc
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tapegrad as tg
from tapegrad import func
from tapegrad.autograd import Function, GradcheckError, forward_ad, gradcheck, gradgradcheck
from tapegrad.autograd.function import once_differentiable


class ScaledExp(Function):
    """(w exp(x), a note, x's order)"""

    @staticmethod
    def forward(ctx, x, note, w):
        y = w * x.exp()
        ctx.save_for_backward(x, y, None)
        return y, note, x.argsort()

    @staticmethod
    def backward(ctx, g, _note, _order):
        x, y, _ = ctx.saved_tensors
        return g * y, None, g * x.exp() if ctx.needs_input_grad[2] else None

    @staticmethod
    def jvp(ctx, tx, _note, tw):
        x, y, _ = ctx.saved_tensors
        return tx * y + tw * x.exp(), None, None


def scaled_exp(x, w):
    return ScaledExp.apply(x, "note", w)[0]


def leaf(*shape, dtype=tg.float64):
    return tg.randn(shape, dtype=dtype, requires_grad=True)


def defined(**methods):
    return type("Custom", (Function,), {name: staticmethod(method) for name, method in methods.items()}).apply


def test_every_mode_and_order():
    inputs = leaf(2, 3), leaf(3)
    _, note, order = ScaledExp.apply(inputs[0], "note", inputs[1])
    assert note == "note" and not order.requires_grad
    assert gradcheck(scaled_exp, inputs, check_forward_ad=True) and gradgradcheck(
        scaled_exp, inputs, check_fwd_over_rev=True
    )


@pytest.mark.parametrize("dims", [(0, 0), (0, None), (None, 0)])
def test_under_vmap_inside_and_outside_other_transforms(dims):
    inputs = [
        leaf(*([] if dim is None else [4]), *shape) for dim, shape in zip(dims, [(2, 3), (3,)], strict=True)
    ]
    assert gradcheck(func.vmap(scaled_exp, dims), inputs, check_forward_ad=True)
    assert gradgradcheck(func.vmap(scaled_exp, dims), inputs)
    ours, plain = (
        func.vmap(func.hessian(lambda x, w, f=f: f(x, w).sum()), dims)(*inputs)
        for f in (scaled_exp, lambda x, w: w * x.exp())
    )
    assert tg.allclose(ours, plain)


def test_an_identity_with_its_own_gradient_does_not_alias_its_input():
    reverse = defined(
        forward=lambda x: x, setup_context=lambda ctx, inputs, output: None, backward=lambda ctx, g: g.neg_()
    )
    x = tg.ones(2, requires_grad=True)
    h = x * 1
    (reverse(h).mul_(3) + h).sum().backward()
    assert x.grad.tolist() == [-2, -2] and h.tolist() == [1, 1]


def test_dirty_constant_and_unused_results():
    def forward(ctx, x):
        constant = x.clone()
        ctx.mark_dirty(x.mul_(2))
        ctx.mark_non_differentiable(constant)
        ctx.set_materialize_grads(False)
        return constant, x, x + 1

    x = tg.ones(1, requires_grad=True)
    h = x * 1
    constant, same, _ = defined(
        forward=forward, backward=lambda ctx, a, g, b: 2 * g if a is b is None else None
    )(h)
    h.backward()
    assert same is h and h == 2 and x.grad == 2 and not constant.requires_grad


def saving(tensors):
    return lambda ctx, x: ctx.save_for_backward(tensors(x)) or x * x


def test_a_saved_tensor_that_changes_is_caught():
    h = leaf(2) * 1
    y = defined(forward=saving(lambda x: x), backward=lambda ctx, g: g)(h)
    h += 1
    with pytest.raises(RuntimeError, match="Custom saved its input, which add_"):
        y.sum().backward()


def test_a_backward_that_cannot_be_differentiated_says_so():
    outside = once_differentiable(
        lambda ctx, g: tg.from_numpy(np.multiply(*(x.detach().numpy() for x in (g, *ctx.saved_tensors)))) * 2
    )
    for square, message in [
        (
            defined(forward=saving(lambda x: 2 * x), backward=lambda ctx, g: g * ctx.saved_tensors[0]),
            "neither an argument nor a result",
        ),
        (defined(forward=saving(lambda x: x), backward=outside), "once_differentiable"),
    ]:
        assert gradcheck(square, leaf(2))
        with pytest.raises(RuntimeError, match=message):
            gradgradcheck(square, leaf(2))
        with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="jvp"):
            square(forward_ad.make_dual(leaf(2), leaf(2)))


@pytest.mark.parametrize(
    ("backward", "error", "message"),
    [
        (lambda ctx, g: (), RuntimeError, "a gradient for each"),
        (lambda ctx, g: g[:1], RuntimeError, r"Custom gave a gradient of shape \(1,\)"),
        (lambda ctx, g: 1.0, TypeError, "not float"),
        (lambda ctx, g: 1 / 0, ZeroDivisionError, "division"),
    ],
)
def test_a_faulty_backward_leaves_the_engine_usable(backward, error, message):
    with pytest.raises(error, match=message):
        defined(forward=lambda ctx, x: x * 2, backward=backward)(leaf(2)).sum().backward()
    assert tg.is_recording() and gradcheck(tg.sin, leaf(2))


def test_a_ctx_that_holds_its_result_is_collected():
    box = []
    y = defined(forward=lambda ctx, x: box.append(ctx) or x * 2)(leaf(2))
    box.pop().result, alive = y, weakref.ref(y)
    del y
    gc.collect()
    assert alive() is None


def test_gradcheck_names_the_wrong_entry():
    wrong = defined(
        forward=lambda ctx, a, b: a + b, backward=lambda ctx, g: (g, g * tg.tensor([[1, 1], [3, 1]]))
    )
    inputs = leaf(2, 2), leaf(2, 2)
    with pytest.raises(
        GradcheckError,
        match=r"output 0 at \(1, 0\) by input 1 at \(1, 0\) is 3, but finite differences give 1",
    ):
        gradcheck(wrong, inputs)
    assert not gradcheck(wrong, inputs, raise_exception=False) and not gradcheck(
        lambda x: x.detach() * 2, leaf(1), raise_exception=False
    )
    assert gradcheck(lambda z: (z * z.conj(), z.abs()), leaf(2, dtype=tg.complex128), check_forward_ad=True)


def test_saved_tensors_keep_requires_grad_so_a_rule_can_take_a_gradient():
    weight = tg.tensor([3.0], requires_grad=True)

    class Recomputed(tg.autograd.Function):
        @staticmethod
        def forward(ctx, x, w, constant):
            ctx.save_for_backward(x, w, constant)
            return x * w * constant

        @staticmethod
        def backward(ctx, seed):
            x, w, constant = ctx.saved_tensors
            assert w is weight and not constant.requires_grad
            x = x.detach().requires_grad_(x.requires_grad)
            with tg.enable_grad():
                return *tg.autograd.grad(x * weight * constant, (x, w), seed), None

    start = tg.tensor([5.0], requires_grad=True)
    Recomputed.apply(start * 2, weight, tg.tensor([7.0])).backward()
    assert (start.grad.item(), weight.grad.item()) == (42, 70)


class Affine(Function):
    @staticmethod
    def forward(ctx, x, shift=0, scale=3, unused=None):
        ctx.scale = scale
        return x * scale + shift

    @staticmethod
    def vjp(ctx, seed):
        return seed * ctx.scale, None, None


class AffineWithSetup(Function):
    @staticmethod
    def forward(x, shift=0, scale=3):
        return x * scale + shift

    @staticmethod
    def setup_context(ctx, inputs, output):
        _, _, ctx.scale = inputs

    backward = Affine.vjp


@pytest.mark.parametrize("function", [Affine, AffineWithSetup])
def test_arguments_may_be_named_or_left_out(function):
    x = tg.tensor(1.0, requires_grad=True)
    for y, slope in ((function.apply(x), 3), (function.apply(x, scale=5), 5), (function.apply(x=x), 3)):
        assert y.item() == tg.autograd.grad(y, x)[0].item() == slope
    with pytest.raises(TypeError, match=rf"{function.__name__}.apply: .*'size'"):
        function.apply(x, size=1)


def test_a_function_has_one_reverse_rule():
    with pytest.raises(TypeError, match="vjp is another name for backward"):
        type("Both", (Function,), {"vjp": Affine.vjp, "backward": Affine.vjp})


def test_gradcheck_notices_a_backward_that_varies():
    class Noisy(Function):
        @staticmethod
        def forward(ctx, x):
            return x.clone()

        @staticmethod
        def backward(ctx, seed):
            return seed + 1e-8 * tg.rand_like(seed)

    x = tg.ones(2, dtype=tg.float64, requires_grad=True)
    with pytest.raises(GradcheckError, match="nondet_tol"):
        gradcheck(Noisy.apply, x)
    assert gradcheck(Noisy.apply, x, nondet_tol=1e-7, check_undefined_grad=False, check_grad_dtypes=True)


def test_gradcheck_can_batch_its_seeds_and_refuses_to_check_nothing():
    class Peeking(Function):
        @staticmethod
        def forward(ctx, x):
            return x.clone()

        @staticmethod
        def backward(ctx, seed):
            return tg.tensor(seed.tolist(), dtype=seed.dtype)

    x = tg.tensor([1 + 2j, 3j], dtype=tg.complex128, requires_grad=True)
    assert gradcheck(tg.sin, x, check_batched_grad=True) and gradgradcheck(tg.sin, x, check_batched_grad=True)
    assert gradcheck(Peeking.apply, x)
    with pytest.raises(RuntimeError, match="vmap"):
        gradcheck(Peeking.apply, x, check_batched_grad=True)
    with pytest.raises(ValueError, match="nothing would be checked"):
        gradgradcheck(tg.sin, x, check_rev_over_rev=False)


def test_a_missing_rule_names_its_function():
    with pytest.raises(NotImplementedError, match="Affine has no jvp method or composite"):
        func.jvp(Affine.apply, (tg.ones(1),), (tg.ones(1),))


def test_a_result_kept_as_an_attribute_is_differentiated():
    def forward(ctx, x):
        ctx.result = x.exp()
        return ctx.result

    exp = defined(forward=forward, backward=lambda ctx, g: g * ctx.result)
    assert gradgradcheck(exp, leaf(3))


def test_arguments_kept_as_attributes_are_differentiated_in_every_mode():
    def slope(ctx, g):
        return g * ctx.inputs[1] * ctx.inputs[0] ** (ctx.inputs[1] - 1)

    power = defined(
        forward=lambda x, n: x**n,
        setup_context=lambda ctx, inputs, _: setattr(ctx, "inputs", inputs),
        backward=lambda ctx, g: (slope(ctx, g), None),
        jvp=lambda ctx, t, _: slope(ctx, t),
    )
    assert gradgradcheck(lambda x: power(x, 3), leaf(3), check_fwd_over_rev=True)
    assert func.vmap(func.grad(func.grad(lambda x: power(x, 3))))(tg.tensor([1.0, 2.0])).tolist() == [6, 12]


@pytest.mark.parametrize("detaches", [True, False])
def test_backward_may_use_a_graph_that_forward_recorded(detaches):
    x, weight = tg.ones(2, requires_grad=True), tg.full((2,), 3.0, requires_grad=True)

    def forward(ctx, given):
        start = given.detach().requires_grad_() if detaches else given
        with tg.enable_grad():
            y = start * start * weight
        ctx.save_for_backward(start, weight, y)
        return y.detach()

    def backward(ctx, g):
        start, saved_weight, y = ctx.saved_tensors
        gradient, saved_weight.grad = tg.autograd.grad(y, [start, saved_weight], g)
        return gradient

    defined(forward=forward, backward=backward)(x * 2).sum().backward()
    assert x.grad.tolist() == [24, 24] and weight.grad.tolist() == [4, 4]


def test_passes_through_one_node_may_overlap():
    def backward(ctx, g):
        time.sleep(0.002)
        needs, (a, b) = ctx.needs_input_grad, ctx.saved_tensors
        return g * b if needs[0] else None, g * a if needs[1] else None

    inputs = [tg.tensor(value, requires_grad=True) for value in (2.0, 3.0)]
    y = defined(forward=lambda ctx, a, b: ctx.save_for_backward(a, b) or a * b, backward=backward)(*inputs)
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda x: tg.autograd.grad(y, x, retain_graph=True)[0].item(), inputs * 2)
    assert list(found) == [3, 2, 3, 2]
