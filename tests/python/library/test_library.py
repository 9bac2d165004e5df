"""Ops that are defined by name, with their rules."""

import pickle

import numpy as np
import pytest

import tapegrad as tg
from tapegrad import Tensor, func, library, ops
from tapegrad.testing import assert_close


@pytest.fixture
def sine():
    @library.custom_op("tests::sine", mutates_args=())
    def sine(x: Tensor, scale: float = 1.0, *, shift: float = 0.0) -> Tensor:
        return tg.from_numpy(np.asarray(np.sin(x.numpy(force=True)) * scale + shift))

    return sine


def derive(sine):
    def setup_context(ctx, inputs, output, keyword_only_inputs):
        ctx.save_for_backward(inputs[0])
        ctx.scale = inputs[1]

    sine.register_autograd(
        lambda ctx, g: (g * ctx.saved_tensors[0].cos() * ctx.scale, None), setup_context=setup_context
    )


def values(*shape):
    return tg.linspace(-1, 2, int(np.prod(shape)), dtype=tg.float64).view(shape).clone()


def test_an_op_has_its_names_and_defaults(sine):
    x = values(3)
    for call in (sine, ops.tests.sine, ops.tests.sine.default, pickle.loads(pickle.dumps(ops.tests.sine))):
        assert_close(call(x, scale=2.0, shift=1.0), 2 * x.sin() + 1)
    assert (
        str(ops.tests.sine.default._schema)
        == "tests::sine(Tensor x, float scale=1.0, *, float shift=0.0) -> Tensor"
    )
    assert not hasattr(ops.tests, "other") and not hasattr(ops.tests.sine, "other")
    for args, kwargs, text in [
        ((), {}, "'x' is missing"),
        ((1,), {}, "cannot be int"),
        ((x,), {"y": 1}, "unknown"),
        ((x, 1, 2), {}, "at most 2"),
    ]:
        with pytest.raises(RuntimeError, match=text):
            sine(*args, **kwargs)


def test_the_backward_rule_serves_every_order(sine):
    derive(sine)
    x = values(3).requires_grad_()
    assert tg.autograd.gradcheck(lambda x: sine(x, 3.0), x) and tg.autograd.gradgradcheck(sine, x)
    assert_close(func.grad(lambda x: sine(x).sum())(x), x.cos())


def test_a_missing_derivative_is_an_error_and_never_zero(sine):
    x = values(3).requires_grad_()
    y = sine(x) + x
    with pytest.raises(RuntimeError, match="tests::sine has no derivative"):
        y.sum().backward()
    with pytest.raises(NotImplementedError, match="jvp"):
        func.jvp(sine, (values(3),), (values(3),))
    with pytest.raises(RuntimeError, match="tests::sine has no derivative"):
        func.vmap(sine)(x).sum().backward()


@pytest.mark.parametrize("has_rule", [False, True])
def test_vmap_runs_the_rule_or_else_each_sample(sine, has_rule):
    derive(sine)
    seen = []
    if has_rule:

        @sine.register_vmap
        def _(info, in_dims, x, scale, shift):
            seen.append((info.batch_size, info.randomness, in_dims))
            return sine(x, scale, shift=shift).movedim(0, -1), -1

    x = values(2, 3, 4)
    assert_close(func.vmap(func.vmap(sine), in_dims=1, out_dims=1)(x), x.sin())
    assert seen == [(2, "error", (0, None)), (3, "error", (0, None))] * has_rule
    assert_close(func.vmap(func.grad(lambda row: sine(row).sum()))(x), x.cos())
    assert_close(func.grad(lambda x: func.vmap(sine)(x).sum())(x), x.cos())


def test_meta_tensors_take_the_fake_kernel(sine):
    with pytest.raises(NotImplementedError, match="register_fake"):
        sine(tg.empty(2, device="meta"))
    sine.register_fake(lambda x, scale, shift: tg.empty_like(x))
    assert sine(tg.empty(2, 5, device="meta")).shape == (2, 5)


def test_autocast_converts_the_arguments():
    @library.custom_op("tests::copy", mutates_args=())
    def copy(x: Tensor) -> Tensor:
        return x.clone()

    copy.register_autocast("cpu", tg.bfloat16)
    with tg.autocast("cpu"):
        assert copy(tg.ones(1)).dtype is tg.bfloat16
    assert copy(tg.ones(1)).dtype is tg.float32


def test_lists_of_tensors_go_in_and_out():
    @library.custom_op("tests::scaled", mutates_args=())
    def scaled(xs: list[Tensor], by: list[int], extra: Tensor | None = None) -> list[Tensor]:
        return [x * k for x, k in zip(xs, by, strict=True)]

    def backward(ctx, seeds):
        assert ctx.needs_input_grad == ([True, False], False, False)
        return [seeds[0] * 2, None], None, None

    scaled.register_autograd(backward)
    x = values(2).requires_grad_()
    results = scaled([x, values(3)], [2, 3])
    sum(result.sum() for result in results).backward()
    assert isinstance(results, list) and x.grad.tolist() == [2, 2]


def test_a_write_is_seen_by_the_graph():
    @library.custom_op("tests::clear", mutates_args=["x"])
    def clear(x: Tensor) -> None:
        x.numpy(force=True)[...] = 0

    x, w = values(2), values(2).requires_grad_()
    y = (x * w).sum()
    clear(x)
    with pytest.raises(RuntimeError, match="changed in place"):
        y.backward()
    with pytest.raises(RuntimeError, match="no_grad"):
        clear(w)
    with pytest.raises(RuntimeError, match="writes to an argument"):
        clear.register_autograd(print)


def test_a_library_has_overloads_and_dispatch_keys():
    class Straight(tg.autograd.Function):
        forward = staticmethod(lambda ctx, x: ops.lib.rounded(x))
        backward = staticmethod(lambda ctx, g: g)

    x = values(3).requires_grad_()
    with library.Library("lib", "DEF") as lib:
        lib.define("plus(Tensor x, Tensor y) -> Tensor")
        lib.define("plus.number(Tensor x, int[2] n=[1, 2]) -> Tensor")
        lib.define("rounded(Tensor x) -> Tensor")
        lib.impl("plus", tg.add)
        lib.impl("plus.number", lambda x, n: x + sum(n), "CPU")
        lib.impl("rounded", lambda x: x.detach().round(), "CPU")
        assert_close(ops.lib.plus(x), x + 3)
        assert_close(func.jvp(ops.lib.plus, (x, x), (x, x))[1], 2 * x)
        with pytest.raises(RuntimeError, match="no derivative"):
            (ops.lib.rounded(x) + x).sum().backward()
        lib.impl("rounded", Straight.apply, "Autograd")
        assert tg.autograd.grad(ops.lib.rounded(x).sum(), x)[0].tolist() == [1, 1, 1]
        with pytest.raises(RuntimeError, match="already"):
            lib.define("rounded(Tensor x) -> Tensor")
    assert not hasattr(ops.lib, "plus")


def test_a_subclass_sees_one_call(sine):
    class Seeing(Tensor):
        @classmethod
        def __torch_function__(cls, f, types, args=(), kwargs=None):
            return f

    assert sine(tg.ones(1).as_subclass(Seeing)) is ops.tests.sine.default


def test_what_cannot_be_an_op_is_refused():
    with pytest.raises(ValueError, match="'x' has no annotation"):
        library.custom_op("tests::bad", lambda x: x, mutates_args=())
    with pytest.raises(ValueError, match="namespace::name"):
        library.custom_op("bad", print, mutates_args=())
    with pytest.raises(ValueError, match="expected a schema"):
        library.define("tests::bad", "Tensor")
    with pytest.raises(NotImplementedError, match="built in"):
        library.register_kernel("aten::add", "cpu", print)
    with pytest.raises(OSError, match="compiled against PyTorch"):
        ops.load_library("ops.so")


def failed_checks(op, *args):
    outcomes = library.opcheck(op, args, raise_exception=False)
    return [name.removeprefix("test_") for name, outcome in outcomes.items() if outcome != "SUCCESS"]


def test_opcheck_finds_each_rule_that_is_missing_or_untrue(sine):
    x = values(3).requires_grad_()
    assert failed_checks(sine, x) == ["autograd_registration", "faketensor", "aot_dispatch_dynamic"]
    derive(sine)
    sine.register_fake(lambda x, scale, shift: x.new_empty(2))
    with pytest.raises(RuntimeError, match=r"test_faketensor failed for tests::sine: .*\(3,\).*\(2,\)"):
        library.opcheck(sine, (x,), {"shift": 1.0})
    sine.register_fake(lambda x, scale, shift: tg.empty_like(x))
    assert failed_checks(ops.tests.sine, x) == [] and x.grad is None


@pytest.mark.parametrize(
    ("kernel", "written", "failed"),
    [
        (lambda x: x.add_(1) * 2, ["x"], []),
        (lambda x: x.add_(1) * 2, [], ["schema"]),
        (lambda x: x[:], [], ["schema"]),
        (tg.rand_like, [], ["aot_dispatch_dynamic"]),
    ],
)
def test_opcheck_finds_what_the_schema_does_not_say(kernel, written, failed):
    @library.custom_op("tests::checked", mutates_args=written)
    def checked(x: Tensor) -> Tensor:
        return kernel(x)

    checked.register_fake(tg.empty_like)
    x = values(3)
    assert failed_checks(checked, x) == failed and tg.equal(x, values(3))
