"""What export takes, what it refuses, and what it leaves behind."""

import io
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import onnx
import tapegrad as tg
from onnx_runs import assert_agrees, check, session_of
from tapegrad import nn
from tapegrad.onnx import Dim, OnnxExporterError, TrainingMode, _program, export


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
    ("function", "size"),
    [
        (lambda x: sum(x), 4),
        (lambda x: x * 2 if len(x) % 2 else x + 2, 4),
        (lambda x: x * (2 if len(x) > 100 else 3), 4),
        (lambda x: x + (len(x) > 100) * 7, 4),
        (lambda x: x.exp() if len(x) < 4 else x, 20),
        (lambda x: x * np.log(len(x)), 4),
        (lambda x: x + tg.tensor([[i] for i in range(len(x))]), 4),
        (lambda x: x * (2 if len(x) == 1 else 3), 1),
        (lambda x: x.squeeze(), 1),
        (lambda x: x.squeeze(), 4),
        (lambda x: x * (2 if len(x) == 1 else 3), 4),
        (lambda x: x[0] if x.size(0) == 1 else x[1], 4),
        (lambda x: x * max(len(x), 2), 9),
        (lambda x: -x if x.shape[0] > 5000 else x, 4),
        (lambda x: -x if np.log2(x.numel()) > 24 else x, 4),
        (lambda x: -x if len(x) == 100 else x, 4),
        (lambda x: -x if x.shape == (100_000, 3) else x, 4),
        (lambda x: -x if 300 < x.size()[0] < 400 else x, 4),
        (lambda x: -x if x.numel() / 2 in (150, 450) else x, 4),
        (lambda x: -x if len(x[::2]) // 8 == 70 else x, 4),
        (lambda x: x if len(x) % 100 else -x, 4),
        (lambda x: -x if len(x) > 600 and len(x) % 100 == 50 else x, 4),
        (lambda x: -x if len(x) % 7 == 3 and 40 < len(x) < 50 else x, 4),
        (lambda x: -x if len(x) % 64 == 0 and len(x) % 11 == 0 else x, 4),
        (lambda x: sum(part.sum(0) for part in x.split(5000)), 4),
    ],
)
def test_graphs_that_differ_by_more_than_their_sizes_are_refused(function, size):
    with pytest.raises(OnnxExporterError, match="differ by more than their sizes"):
        export(function, tg.randn(size, 3), dynamic_shapes=[{0: "n"}])


@pytest.mark.parametrize("is_odd", [lambda b, n: b > 100 and n > 1000, lambda b, n: b == 1 and n > 1000])
def test_a_branch_on_two_sizes_is_refused(is_odd):
    with pytest.raises(OnnxExporterError, match="differ by more than their sizes"):
        export(lambda x: -x if is_odd(*x.shape) else x, tg.randn(3, 5), dynamic_axes={"x": [0, 1]})


@pytest.mark.unsanitized  # it reserves 1.6 GB, and the sanitizer's allocator gives at most 1 GB at once
def test_a_branch_is_found_in_a_model_too_slow_to_run_there():
    layer = nn.Linear(512, 512)

    def function(x):
        y = layer(x).tanh() @ x.T
        return y.sum(0) if x.shape[0] > 20_000 else y.mean(0)

    with pytest.raises(OnnxExporterError, match="differ by more than their sizes"):
        export(function, tg.randn(4, 512), dynamic_shapes=[{0: "n"}])


@pytest.mark.parametrize(
    "function", [lambda x: x[:5000] * 2, lambda x: x[-5000:] * 2, lambda x: x * min(len(x), 5000)]
)
def test_a_distant_limit_is_part_of_the_file(function):
    check(function, lambda n: (tg.randn(n),), (4,), (50,), (7000,), shapes=[{0: "n"}])


def raising_past_300(x):
    if len(x) > 300:
        raise ValueError("too long")
    return x.sum()


@pytest.mark.parametrize(
    ("function", "dim", "least", "most"),
    [
        (lambda x: x * (2 if 3 <= len(x) <= 512 else 3), Dim("n", min=3, max=512), 3, 512),
        (raising_past_300, "n", 1, 300),
        (lambda x: x @ tg.ones(len(x), len(x)), "n", 1, 4096),
    ],
)
def test_the_file_fails_outside_the_sizes_that_were_tried(function, dim, least, most):
    export(function, tg.randn(4), file := io.BytesIO(), dynamic_shapes=[{0: dim}])
    for size in (least, most):
        assert_agrees(file, function, tg.randn(size))
    for size in (least - 1, most + 1):
        with pytest.raises(Exception, match=f"exported for n from {least} to {most}"):
            session_of(file).run(None, {"x": np.ones(size, np.float32)})


def test_padding_does_not_limit_the_batch():
    program = export(lambda x: nn.functional.pad(x, (1, 1)), tg.randn(2, 100_000), dynamic_shapes=[{0: "n"}])
    (bounds,) = [node.name for node in program.model_proto.graph.node if "exported for" in node.name]
    assert int(bounds.split()[-1]) > 1000


def test_what_a_model_keeps_of_a_probe_is_right_and_sizes_are_plain_again():
    tables = {}

    def function(x):
        tables[len(x)] = tg.arange(len(x)) * 2
        tables[-len(x)] = tg.zeros(len(x), 301)
        return x + tables[len(x)] + tables[-len(x)][:, 0]

    export(function, tg.randn(4), dynamic_shapes=[{0: Dim("n", max=1000)}])
    assert tg.equal(tables[1000], tg.arange(0, 2000, 2)) and not tables[-1000].any()
    assert {type(size) for x in tables.values() for size in (len(x), x.numel(), x.size(0), *x.shape)} == {int}


def during_a_probe(action):
    """What another thread gets from `action`, while an export watches sizes."""
    results = []

    def function(x):
        if not results and type(len(x)) is not int:
            results.append(pool.submit(action).result())
        return -x

    with ThreadPoolExecutor(1) as pool:
        export(function, tg.randn(4), dynamic_shapes=[{0: Dim("n", max=8)}])
    return results[0]


def test_other_threads_go_on_as_usual_during_an_export():
    class Noting(tg.overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            seen.append(func)
            return func(*args, **(kwargs or {}))

    def action():
        with Noting():
            sizes = x.shape, x.size(0)
        return sizes, x.to_sparse().shape, pickle.loads(pickle.dumps(len))("ab"), tg.Var.size

    x, seen = tg.ones(3), []
    assert during_a_probe(action) == (((3,), 3), (3,), 2, tg.Var.size)
    assert seen == [tg.Var.shape.__get__, tg.Var.size]


def test_another_threads_replay_outlasts_an_export():
    step = tg.replay(lambda x: x * len(x) + x.shape[0] + x.size(0))

    def run():
        return [step(tg.ones(2))[0].item() for _ in range(4)]

    assert during_a_probe(run) == run() == [6] * 4 and step.statistics().replays >= 4


def test_an_export_puts_back_the_readers_that_it_found(monkeypatch):
    export(tg.neg, tg.randn(4), dynamic_shapes=[{0: Dim("n", max=8)}])
    monkeypatch.setattr(tg.Var, "nelement", own := lambda x: x.numel())
    real = len
    with pytest.raises(OnnxExporterError, match="no other size"):
        export(lambda x: x.view(4), tg.randn(4), dynamic_shapes=[{0: "n"}])
    assert vars(tg.Var)["nelement"] is own and len is real


def test_a_size_that_the_model_fixes_is_refused():
    with pytest.raises(OnnxExporterError, match=r"no other size for 'n'.*view"):
        export(lambda x: x.view(12), tg.randn(4, 3), dynamic_shapes=[{0: "n"}])


def test_an_example_at_the_longest_length():
    table = tg.randn(32, 3)
    check(lambda x: x + table[: len(x)], lambda n: (tg.randn(n, 3),), (32,), (9,), shapes=[{0: "n"}])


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
