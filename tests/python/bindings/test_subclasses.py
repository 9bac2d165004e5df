"""Subclasses of Var, `__torch_function__` and function modes."""

import copy
import gc
import pickle
import threading
import weakref
from typing import Any, ClassVar

import numpy as np
import pytest

import tapegrad as tg
from tapegrad import nn, overrides
from tapegrad.nn import functional as F
from tapegrad.utils.checkpoint import checkpoint


class Image(tg.Var):
    pass


class Photo(Image):
    pass


class Mask(tg.Var):
    pass


class Logged(tg.Var):
    calls: ClassVar = []

    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        cls.calls.append(func)
        return super().__torch_function__(func, types, args, kwargs)


class Duck:
    """It is no tensor, and gives back the call that it gets."""

    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        return func, types, args, kwargs


class Log(overrides.TorchFunctionMode):
    def __init__(self):
        self.calls = []

    def __torch_function__(self, func, types, args=(), kwargs=None):
        self.calls.append(func)
        return func(*args, **(kwargs or {}))


def made(kind, *shape):
    return tg.full(shape, 2.0).as_subclass(kind)


def evaluated(code, kind):
    ints = tg.ones(2, 2, dtype=tg.int64).as_subclass(kind)
    names = {"tg": tg, "F": F, "np": np, "x": made(kind, 2, 2), "n": ints, "p": tg.ones(2, 2)}
    Logged.calls.clear()
    return eval(code, names)


CALLS = {
    "x + 1": "Tensor.add",
    "1 + x": "Tensor.add",
    "p * x": "Tensor.mul",
    "1 - x": "Tensor.__rsub__",
    "1 / x": "Tensor.__rtruediv__",
    "x // 2": "Tensor.__floordiv__",
    "3 % x": "Tensor.__rmod__",
    "x ** 3": "Tensor.__pow__",
    "3 ** x": "Tensor.__rpow__",
    "p @ x": "Tensor.matmul",
    "np.ones((3, 2), 'f') @ x": "Tensor.matmul",
    "n & 3": "Tensor.__and__",
    "2 | n": "Tensor.bitwise_or",
    "3 << n": "Tensor.__rlshift__",
    "-x": "Tensor.neg",
    "+x": "Tensor.__pos__",
    "~n": "Tensor.__invert__",
    "x == 2": "Tensor.__eq__",
    "1 < x": "Tensor.gt",
    "x.__isub__(p)": "Tensor.sub_",
    "x.__ipow__(2)": "Tensor.__ipow__",
    "x[0]": "Tensor.__getitem__",
    "p[:, n]": "Tensor.__getitem__",
    "x.T": "Tensor.T.__get__",
    "x.data": "Tensor.data.__get__",
    "x.sum(0)": "Tensor.sum",
    "x.new_ones(2)": "Tensor.new_ones",
    "x.type(tg.int32)": "Tensor.type",
    "tg.cat([p, x])": "cat",
    "tg.add(p, other=x)": "add",
    "tg.zeros_like(x)": "zeros_like",
    "tg.linalg.multi_dot([p, x, p])": "linalg.multi_dot",
    "F.linear(p, x)": "nn.functional.linear",
    "F.softmin(input=x, dim=0)": "nn.functional.softmin",
    "F.lp_pool1d(x, 2, 2)": "nn.functional.lp_pool1d",
}


@pytest.mark.parametrize("code", CALLS)
def test_a_call_is_seen_once_and_keeps_the_class(code):
    result = evaluated(code, Logged)
    assert [overrides.resolve_name(func) for func in Logged.calls] == [f"torch.{CALLS[code]}"]
    assert type(result) is Logged
    assert result.tolist() == evaluated(code, tg.Var).tolist()


@pytest.mark.parametrize("code", ["len(x)", "x.shape", "x.tolist()", "3 in x", "x.is_signed()", "x.grad"])
def test_what_gives_no_tensor_is_seen_too(code):
    result = evaluated(code, Logged)
    assert len(Logged.calls) == 1
    assert overrides.is_tensor_method_or_property(Logged.calls[0])
    assert result == evaluated(code, tg.Var)


def test_conversions_and_assignments_are_seen():
    x = tg.tensor([3]).as_subclass(Logged)
    Logged.calls.clear()
    x[0] = 2
    x.requires_grad = False
    assert (bool(x), int(x), float(x), "abc"[x]) == (True, 2, 2.0, "c")
    assert Logged.calls == [
        *(tg.Var.__setitem__, tg.Var.requires_grad.__set__),
        *(tg.Var.__bool__, tg.Var.__int__, tg.Var.__float__, tg.Var.__index__),
    ]


def test_results_keep_their_containers_and_identity():
    x = made(Image, 2, 2)
    assert type(x.max(0).indices) is Image and type(x.shape) is tg.Size
    assert {type(row) for row in (*x, *x.split(1))} == {Image}
    y = x + 1
    assert y.add_(1) is y and y.contiguous() is y and y.to(tg.float32) is y
    assert type(tg.tensor(x)) is tg.Var and type(x.as_subclass(tg.Var)) is tg.Var
    assert repr(x[0]) == "Image([2., 2.])"
    for twin in (copy.copy(x), copy.deepcopy(x), pickle.loads(pickle.dumps(x))):
        assert type(twin) is Image and twin.equal(x)


def test_gradients_flow_and_no_op_is_added():
    source = tg.ones(2, requires_grad=True)
    x = source.as_subclass(Image)
    with tg.Tape() as tape:
        loss = (x * 3).sum()
    assert [op.name for op in tape.operations] == ["mul", "sum"]
    loss.backward()
    assert source.grad.tolist() == [3, 3]
    leaf = tg.Var._make_subclass(Image, source, True)
    assert type(tg.autograd.grad(leaf.sum(), leaf)[0]) is Image
    leaf.sum().backward()
    assert leaf.is_leaf and type(leaf.grad) is tg.Var


def test_layers_functions_and_transforms_take_subclasses():
    class Double(tg.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 2)
        backward = staticmethod(lambda ctx, seed: seed * 2)

    x = tg.Var._make_subclass(Image, tg.ones(3, 2), True)
    for result in (Double.apply(x), nn.Linear(2, 2)(x), nn.LSTM(2, 2)(x)[0]):
        assert type(result) is Image and result.requires_grad
    assert tg.vmap(tg.func.grad(lambda row: row.square().sum()))(x).tolist() == [[2, 2]] * 3
    with tg.autocast("cpu"):
        product = x @ x.T
    assert type(product) is Image and product.dtype is tg.bfloat16


def test_the_most_derived_class_wins_and_unrelated_ones_give_a_plain_tensor():
    assert type(made(Image) + made(Photo)) is Photo
    assert type(made(Image) + made(Mask)) is tg.Var
    with pytest.raises(TypeError, match=r"add: no implementation.*Logged.*Mask"):
        made(Logged) + made(Mask)


def test_parameters_and_buffers_opt_out():
    class Weight(nn.Parameter):
        pass

    class Plain(tg.Var):
        __torch_function__ = overrides.disabled_torch_function

    for x in (nn.Parameter(tg.ones(2)), nn.Buffer(tg.ones(2)), Weight(tg.ones(2)), made(Plain, 2)):
        assert type(x * 2) is tg.Var and type(x * made(Image)) is Image
        assert not overrides.has_torch_function([x])
        with tg.no_grad():
            assert x.add_(made(Image)) is x


def test_a_parameter_keeps_the_class_of_its_data():
    module = nn.Module()
    module.weight, module.mask = nn.Parameter(made(Image, 2)), nn.Buffer(made(Mask, 2), persistent=False)
    assert type(module.weight) is Image and not isinstance(module.weight * 2, nn.Parameter)
    assert list(module.state_dict()) == ["weight"] and list(dict(module.named_buffers())) == ["mask"]
    module = copy.deepcopy(module).double()
    module.weight.sum().backward()
    tg.optim.SGD(module.parameters(), 0.5).step()
    assert isinstance(module.weight, nn.Parameter) and module.weight.tolist() == [1.5, 1.5]


def test_a_subclass_is_saved(tmp_path):
    tg.save({"x": made(Image, 2) * 2, "weight": nn.Parameter(made(Image, 1))}, tmp_path / "file")
    loaded = tg.load(tmp_path / "file")
    assert loaded["x"].tolist() == [4, 4] and loaded["weight"].tolist() == [2]
    assert isinstance(loaded["weight"], nn.Parameter) and loaded["weight"].requires_grad


def test_a_checkpoint_runs_again_with_the_same_classes_and_modes():
    class Swapping(overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            return (tg.Var.exp if func is tg.Var.sin else func)(*args, **kwargs)

    def block(x):
        y = x.sin()
        classes.append(type(y))
        return y.square()

    classes, source = [], tg.zeros(1, requires_grad=True)
    with Swapping():
        loss = checkpoint(block, source.as_subclass(Image)).sum()
    loss.backward()
    assert classes == [Image, Image] and source.grad.tolist() == [2]
    assert not overrides.has_torch_function(())


def test_any_class_can_take_a_call_over():
    duck, x = Duck(), tg.ones(2)
    assert tg.stack([duck, duck], dim=1) == (tg.stack, (Duck,), ([duck, duck],), {"dim": 1})
    assert (x - duck)[0] is tg.Var.sub and (duck - x)[0] is tg.Var.__rsub__
    assert F.softmax(duck)[0] is F.softmax and x[duck][0] is tg.Var.__getitem__
    assert overrides.is_tensor_like(duck) and not overrides.is_tensor_like(1)


def test_an_operand_that_declines_still_gets_its_own_operator():
    class Shy:
        __torch_function__ = classmethod(lambda *_: NotImplemented)

        def __radd__(self, other):
            return "mine"

    assert tg.ones(1) + Shy() == "mine"
    with pytest.raises(TypeError, match="unsupported operand"):
        made(Image) + "text"


def test_a_programs_function_can_be_overridable():
    @overrides.wrap_torch_function(lambda x, factor: (x,))
    def scaled(x, factor):
        return x * factor

    duck = Duck()
    assert scaled(duck, factor=2) == (scaled, (Duck,), (duck,), {"factor": 2})
    assert scaled(tg.ones(()), 2) == 2 and type(scaled(made(Image), 2)) is Image
    assert overrides.resolve_name(scaled) is None
    assert F.softmax in overrides.get_overridable_functions()[F]


@pytest.mark.parametrize("module", [F, tg.linalg, tg.masked, tg.special])
def test_every_function_of_these_modules_is_overridable(module):
    public = [value for name, value in vars(module).items() if callable(value) and not name.startswith("_")]
    assert [
        f for f in public if not isinstance(f, type) and f is not Any and overrides.resolve_name(f) is None
    ] == []


def test_modes_nest_and_come_before_subclasses():
    x = made(Image, 2)
    with Log() as outer, Log() as inner:
        y = F.softmax(tg.zeros(2) + x, 0)
        tg.get_default_dtype()
    assert inner.calls == outer.calls == [tg.zeros, tg.Var.add, F.softmax]
    assert type(y) is Image and len(inner.calls) == 3


def test_a_mode_is_its_threads_alone_and_survives_errors():
    with Log() as mode:
        other = threading.Thread(target=tg.ones, args=(1,))
        other.start()
        other.join()
        with pytest.raises(RuntimeError, match="add"):
            tg.ones(2) + tg.ones(3)
        tg.eye(1)
    assert mode.calls == [tg.ones, tg.ones, tg.Var.add, tg.eye]
    assert not overrides.has_torch_function(())


def test_overriding_can_be_turned_off():
    x = made(Image)
    with Log() as mode:
        with overrides.DisableTorchFunctionSubclass():
            assert type(-x) is tg.Var
        with overrides.DisableTorchFunction():
            assert type(x + 1) is tg.Var
        assert type(x * 2) is Image
    assert mode.calls == [tg.Var.neg, tg.Var.mul]


def test_bad_handlers_and_classes_are_errors():
    class Endless(tg.Var):
        __torch_function__ = classmethod(lambda cls, func, types, args, kwargs: func(*args, **kwargs))

    class Negative(tg.Var):
        __torch_function__ = classmethod(lambda *_: -1)

    with pytest.raises(RecursionError):
        made(Endless) + 1
    with pytest.raises(ValueError, match="length of -1"):
        len(made(Negative))
    with pytest.raises(TypeError, match="subclass of Var"):
        tg.ones(1).as_subclass(int)
    with pytest.raises(NotImplementedError, match="mode needs"), overrides.TorchFunctionMode():
        tg.ones(1)


def test_a_result_is_freed_without_the_collector():
    gc.disable()
    try:
        find = weakref.ref(made(Image) + 1)
        assert find() is None
    finally:
        gc.enable()


def test_a_class_chooses_the_dtype_of_an_array():
    class Converting(tg.Var):
        keeps_array_dtype = False

    assert Image(np.ones(2)).dtype is tg.float64 and Converting(np.ones(2)).dtype is tg.float32


def test_replay_does_not_skip_a_mode():
    step, x = tg.replay(lambda x: x * 2), tg.ones(2)
    for _ in range(3):
        step(x)
    assert step.statistics().replays > 0
    with Log() as mode:
        step(x), step(x)
    assert mode.calls == [tg.Var.mul] * 2


@pytest.mark.parametrize("frozen", [False, True])
def test_replay_does_not_skip_a_handler(frozen):
    step = tg.replay(lambda x: (x.as_subclass(Logged) * 2).as_subclass(tg.Var), frozen=frozen)
    Logged.calls.clear()
    with pytest.warns(UserWarning, match="called plainly"):
        step(tg.ones(2))
    for _ in range(3):
        step(tg.ones(2))
    assert Logged.calls == [tg.Var.mul] * 4


@pytest.mark.parametrize("frozen", [False, True])
def test_replay_does_not_skip_a_handler_that_changes_nothing(frozen, capsys):
    class Loud(tg.Var):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            print(func.__name__, args[0].as_subclass(tg.Var).tolist())
            return super().__torch_function__(func, types, args, kwargs)

    step, x = tg.replay(lambda x: x * 2, frozen=frozen), made(Loud, 2)
    with pytest.warns(UserWarning, match="calls a __torch_function__"):
        step(x)
    step(x), step(x)
    assert capsys.readouterr().out.splitlines() == ["mul [2.0, 2.0]"] * 3


def test_replay_keeps_a_class_that_has_no_handler():
    step = tg.replay(lambda x: x * 2)
    results = [step(tg.full((2,), value).as_subclass(Image)) for value in (1.0, 2.0, 3.0, 4.0)]
    assert [(type(y), y[0].item()) for y in results] == [(Image, value) for value in (2, 4, 6, 8)]
    assert step.statistics().replays > 0
