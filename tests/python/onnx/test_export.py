"""What export takes, what it refuses, and what it leaves behind."""

import io
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

import onnx
import tapegrad as tg
from onnx_runs import assert_agrees, check, session_of
from tapegrad import nn
from tapegrad.onnx import Dim, TrainingMode, _program, export


def network():
    return nn.Sequential(nn.Linear(4, 300), nn.BatchNorm1d(300), nn.Dropout(), nn.Linear(300, 2))


def dims_of(ports):
    return {p.name: [d.dim_param or d.dim_value for d in p.type.tensor_type.shape.dim] for p in ports}


def test_a_module_is_exported_in_eval_mode_under_its_names(tmp_path):
    model, path = network(), tmp_path / "model.onnx"
    axes = {"x": {0: "batch"}, "y": {0: "batch"}}
    export(model, tg.randn(1, 4), path, input_names=["x"], output_names=["y"], dynamic_axes=axes, verify=True)
    assert all(part.training for part in model.modules()) and os.listdir(tmp_path) == ["model.onnx"]
    graph = onnx.load(path).graph
    assert dims_of([*graph.input, *graph.output]) == {"x": ["batch", 4], "y": ["batch", 2]}
    assert {"0.weight", "1.running_var", "3.bias"} <= {tensor.name for tensor in graph.initializer}
    assert_agrees(path, model.eval(), tg.randn(13, 4))


def test_nested_arguments_and_sizes_that_must_be_equal():
    def function(pair, unused, *, scale, shift):
        return {"sum": pair[0] * scale + pair[1] + shift, "none": None, "same": shift}

    args, kwargs = ((tg.randn(3, 2), tg.randn(3, 2)), "text"), {"shift": tg.randn(2), "scale": 2.0}
    for dynamic in (
        {"dynamic_axes": {"pair_0": [0], "pair_1": [0]}},
        {"dynamic_shapes": {"pair": ({0: Dim.DYNAMIC}, [Dim.AUTO, Dim.STATIC])}},
    ):
        export(function, args, file := io.BytesIO(), kwargs=kwargs, **dynamic)
        inputs = tg.randn(20, 2), tg.randn(20, 2), tg.randn(2)
        assert_agrees(file, lambda a, b, c: function((a, b), None, scale=2.0, shift=c), *inputs)


def test_weights_can_be_inputs():
    model, x = nn.Linear(3, 2), tg.randn(5, 3)
    export(model, x, file := io.BytesIO(), export_params=False)
    assert_agrees(file, nn.functional.linear, x, tg.randn(2, 3), tg.randn(2))
    graph = export(model, x, keep_initializers_as_inputs=True).model_proto.graph
    assert list(dims_of(graph.input)) == ["input", "weight", "bias"] and len(graph.initializer) == 2


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.calls, self.history = nn.BatchNorm1d(3), 0, []
        self.register_buffer("total", tg.zeros(3))

    def forward(self, x):
        self.calls += 1
        self.history.append(x)
        self.total = self.total + x.sum(0)
        self.norm.bias.data = self.norm.bias.data + 1
        self.norm.weight.data[1:].mul_(2)
        tg.rand(2)
        tg.manual_seed(1)
        y = self.norm(x) + self.total
        y.sum().backward()
        x.zero_()
        return y


@pytest.mark.parametrize("fails", [False, True])
def test_the_model_and_the_generator_are_left_as_they_were(fails):
    model, x = Stateful(), tg.randn(4, 3)
    before = (
        {name: value.clone() for name, value in model.state_dict().items()},
        tg.get_rng_state(),
        x.clone(),
    )
    if fails:
        hook = model.register_forward_hook(lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            export(model, x, training=TrainingMode.PRESERVE)
        hook.remove()
    else:
        export(model, x, file := io.BytesIO(), training=TrainingMode.PRESERVE)
    tg.testing.assert_close((dict(model.state_dict()), tg.get_rng_state(), x), before, rtol=0, atol=0)
    assert (model.calls, model.history, model.norm.weight.grad) == (0, [], None)
    assert not tg.onnx.is_in_onnx_export()
    if not fails:
        assert_agrees(file, model, tg.randn(4, 3))


def swallowing(x):
    try:
        return x * x.sum().item()
    except RuntimeError:
        return x


def elsewhere(function, *arguments):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def threaded(x):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(tg.exp, x).result() + 1


def through_numpy(x):
    y = tg.zeros(3)
    y.numpy()[0] = 1
    return x + y


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x.lgamma() + x.cumprod(0), "no ONNX translation for lgamma, cumprod"),
        (lambda x: tg.fft.fft(x).abs(), "complex"),
        (lambda x: x.view(tg.int32), "another dtype"),
        (lambda x: x + tg.randn(3), "randn"),
        (nn.functional.dropout, "random numbers|dropout"),
        (lambda x: x if x.sum() > 0 else -x, "into Python with"),
        (lambda x: tg.tensor(x.tolist()), "tolist"),
        (lambda x: tg.from_numpy(x.numpy() + 1), "numpy"),
        (lambda x: x[x > 0], "nonzero"),
        (lambda x: tg.cond(x.sum() > 0, tg.neg, tg.exp, (x,)), "cond"),
        (swallowing, "item"),
        (threaded, "another thread"),
        (lambda x: x * elsewhere(len, x), "another thread"),
        (lambda x: x * elsewhere(lambda y: y.shape[0], x + 1), "another thread"),
        (lambda x: x * elsewhere(float, x.sum()), "another thread"),
        (lambda x: x * elsewhere(lambda y: tg.cat([y, y]).numel(), x), "another thread"),
        (through_numpy, "numpy"),
    ],
)
def test_what_no_graph_holds_is_refused_by_name(function, message, tmp_path):
    (path := tmp_path / "model.onnx").write_bytes(b"older")
    with pytest.raises(RuntimeError, match=message):
        export(function, tg.rand(2, 3), path)
    assert os.listdir(tmp_path) == ["model.onnx"] and path.read_bytes() == b"older"


def test_what_does_not_depend_on_the_inputs_needs_no_translation():
    weight = tg.rand(3) + 1

    def function(x):
        x.lgamma()
        constant = tg.tensor([1.0, 2.0, 3.0])
        first = x * constant
        return first + constant.add_(1) + weight.detach().lgamma() * weight.max().item() + weight[:1]

    check(function, lambda n: (tg.randn(n, 3),), (2,), (5,), shapes=[{0: "n"}])


def test_autograd_through_a_function_that_saves_an_input():
    class Square(tg.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x * x

        @staticmethod
        def backward(ctx, seed):
            return 2 * seed * ctx.saved_tensors[0]

    def slope(x):
        return tg.autograd.grad(Square.apply(x).sum(), x)

    check(slope, lambda n: (tg.randn(n, requires_grad=True),), (2,), (5,), shapes=[{0: "n"}])


def test_asking_whether_it_exports_does_not_stop_a_replay():
    step = tg.replay(lambda x: x + (1 if tg.onnx.is_in_onnx_export() else 2))
    assert [step(tg.zeros(())).item() for _ in range(4)] == [2] * 4  # an obstacle would warn
    export(step, tg.zeros(()), file := io.BytesIO())
    assert_agrees(file, lambda x: x + 1, tg.ones(()))


def test_a_function_with_its_own_rules():
    class Double(tg.autograd.Function):
        forward = staticmethod(lambda x: 2 * x)
        setup_context = staticmethod(lambda *_: None)
        backward = staticmethod(lambda _, seed: 5 * seed)

    function = tg.func.grad_and_value(lambda x: Double.apply(x).square().sum())
    check(function, lambda n: (tg.randn(n),), (2,), (5,), shapes=[{0: "n"}])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"opset_version": 11}, ValueError, "opset_version"),
        ({"custom_translation_table": {1: 2}}, NotImplementedError, "custom_translation_table"),
        ({"input_names": ["a", "b"]}, ValueError, "input_names"),
        ({"input_names": ["a"], "output_names": ["a"]}, ValueError, "different names"),
        ({"dynamic_axes": {"typo": [0]}}, ValueError, "typo"),
        ({"dynamic_axes": {"x": [2]}}, ValueError, "no axis 2"),
        ({"dynamic_shapes": {"y": {0: "n"}}}, ValueError, "nested"),
        ({"dynamic_shapes": [{0: "n", 1: "n"}]}, ValueError, "both 2 and 3"),
        ({"training": True}, TypeError, "TrainingMode"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        export(lambda x: -x, tg.randn(2, 3), **options)


def test_large_weights_go_beside_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(_program, "_LARGEST_MESSAGE", 4000)
    monkeypatch.setattr(_program, "_CHUNK", 100)
    model, x, path = network().eval(), tg.randn(2, 4), tmp_path / "model.onnx"
    model[3].weight.data = tg.randn(300, 2).T
    with pytest.raises(ValueError, match="external_data"):
        export(model, x, path, external_data=False)
    with pytest.raises(ValueError, match="needs a path"):
        export(model, x, io.BytesIO())
    assert not os.listdir(tmp_path)
    export(model, x, path)
    assert sorted(os.listdir(tmp_path)) == ["model.onnx", "model.onnx.data"] and path.stat().st_size < 4000
    assert_agrees(path, model, x)
    assert len(session_of(path).get_inputs()) == 1
