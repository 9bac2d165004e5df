"""Dynamic sizes: at each one the file gives what the model gives or fails, unless the export was refused."""

import io
import logging
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tapegrad as tg
from onnx_runs import assert_agrees, check, session_of
from tapegrad import nn
from tapegrad.onnx import Dim, OnnxExporterError, export


def exported(function, *shape, dim="n"):
    export(function, tg.randn(shape), file := io.BytesIO(), dynamic_shapes=[{0: dim}])
    return file


def assert_fails(file, *shape, match):
    session = session_of(file)
    with pytest.raises(Exception, match=f"this model was exported for {match}"):
        session.run(None, {session.get_inputs()[0].name: np.ones(shape, np.float32)})


def dividing_by_zero_at_100(x):
    try:
        1 / (len(x) - 100)
    except ZeroDivisionError:
        return -x
    return x


def writing_to_an_alias_at_1(x):
    y = x * 2
    y.T.contiguous().zero_()
    return y


@pytest.mark.parametrize(
    ("function", "size"),
    [
        (lambda x: sum(x), 4),
        (lambda x: x * 2 if len(x) % 2 else x + 2, 4),
        (lambda x: x * (2 if len(x) > 100 else 3), 4),
        (lambda x: x + (len(x) > 100) * 7, 4),
        (lambda x: x.exp() if len(x) < 4 else x, 20),
        (lambda x: x + tg.tensor([[i] for i in range(len(x))]), 4),
        (lambda x: x.squeeze(), 1),
        (lambda x: x.squeeze(), 4),
        (lambda x: x[50:].squeeze().sum(0), 60),
        (lambda x: -x if tg.numel(x) == 300 else x, 4),
        (lambda x: -x if tg.Var.size(x, 0) == 100 else x, 4),
        (lambda x: -x if x.nbytes == 1200 else x, 4),
        (lambda x: -x if x.shape.numel() == 300 else x, 4),
        (lambda x: -x if x.T.contiguous().stride(0) == 100 else x, 4),
        (lambda x: -x if 0.5 * len(x) == 50 else x, 4),
        (lambda x: -x if len(x) == 200_000 else x, 4),
        (lambda x: -x if len(x.unbind()) == 100 else x, 4),
        (lambda x: tg.func.grad(lambda x: (x[:, 0] if len(x) == 1 else x[:, 1]).sum())(x * 2) * x, 4),
        (lambda x: x * len(x[: len(x) - 100]), 4),
        (dividing_by_zero_at_100, 4),
        (writing_to_an_alias_at_1, 4),
        (lambda x: writing_to_an_alias_at_1(x[50:]), 60),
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


@pytest.mark.parametrize(
    "is_odd",
    [lambda b, n: b > 100 and n > 1000, lambda b, n: b == 1 and n > 1000, lambda b, n: b == 5 and n == 100],
)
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


def failing_to_add(x):
    try:
        return x + tg.ones(100, 3) + 1
    except RuntimeError:
        return x


class Branching(tg.autograd.Function):
    forward = staticmethod(lambda x, n: x * (2 if int(n) == 100 else 3))
    setup_context = staticmethod(lambda *_: None)


def without_overriding(x):
    with tg.overrides.DisableTorchFunction():
        return -x if int(x.shape[0]) == 100 else x


@pytest.mark.parametrize(
    "function",
    [
        lambda x: -x if int(len(x)) == 100 else x,  # noqa: RUF046
        lambda x: x * {100: 2}.get(len(x), 1),
        lambda x: x * np.log(len(x)),
        lambda x: x / math.sqrt(x.size(0)),
        lambda x: -x if len(range(len(x))) == 100 else x,
        lambda x: -x if f"{len(x)}" == "100" else x,
        lambda x: -x if "100," in str(x.shape) else x,
        lambda x: -x if x.__len__() == 100 else x,
        lambda x: -x if tg.tensor(len(x)).item() == 100 else x,
        lambda x: -x if tg.ones_like(x).sum() == 300 else x,
        lambda x: x + (tg.tensor([len(x)]) == 100).cumprod(0),
        lambda x: -x if x.is_same_size(tg.empty(100, 3)) else x,
        lambda x: Branching.apply(x, len(x)),
        without_overriding,
    ],
)
def test_a_size_that_becomes_plain_is_refused_by_line(function):
    with pytest.raises(OnnxExporterError, match=r"turns into .* at .*test_sizes.py:\d+ .*Dim\(min=, max=\)"):
        exported(function, 4, 3)


def test_an_exception_that_is_caught_gives_the_sizes_away():
    with pytest.raises(OnnxExporterError, match="an exception that it catches"):
        exported(failing_to_add, 4, 3, dim=Dim("n", min=2))


def test_a_plain_size_is_harmless_in_a_range_that_is_traced_whole():
    def function(x):
        return x.view(int(x.numel())) / math.sqrt(len(x)) * {100: 2}.get(len(x), 1)

    assert_agrees(exported(function, 4, 3, dim=Dim("n", max=99)), function, tg.randn(77, 3))
    with pytest.raises(OnnxExporterError, match="no simple formula"):
        exported(function, 4, 3, dim=Dim("n", max=101))


def with_messages(x):
    print(x.shape, f"{len(x):4d}")
    logging.getLogger(__name__).warning("%d rows", len(x))
    return x * 2


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x / math.sqrt(x.exp().size(-1)) + sum(x[:, i, None] for i in range((x * 2).shape[1])),
        lambda x: x * len(x) ** -0.5 + 0.5 * len(x) - x.numel() / 7,
        lambda x: x * (len(x) % 1000 // 999) + math.ceil(len(x) / 3) + round(len(x) / 2),
        lambda x: x * max(len(x), 2) + (2 if len(x) == 1 else 3),
        lambda x: x.new_zeros((*x.shape[:1], 2) + x.shape[1:]).add_(len(x)).view(tg.Size([len(x), -1])),  # noqa: RUF005
        lambda x: x[:-1:100].sum(0) + x[3::7].sum(0) * len(x[2::7]),
        lambda x: x * (1 if isinstance(len(x), int) and isinstance(len(x) / 2, float) else 0),
        lambda x: x + tg.Tensor(len(x), 3).fill_(1) * tg.Tensor([len(x)]) + tg.tensor(x.shape).sum(),
        with_messages,
    ],
)
def test_what_stays_a_formula_is_part_of_the_file(function):
    file = exported(function, 4, 3, dim=Dim("n", min=4))
    for size in (4, 9, 10, 100, 101, 102, 998, 999, 1000, 1999):
        assert_agrees(file, function, tg.randn(size, 3))


def test_a_stride_is_not_taken_for_a_multiple_of_another():
    def function(x):
        return x[3::2].sum(0) * len(x.unfold(0, 1, 8))

    for example in range(10, 21):
        file = exported(function, example, 3, dim=Dim("n", min=4, max=30))
        for size in (9, 17, 25):
            assert_agrees(file, function, tg.randn(size, 3))


def test_the_last_chunk_shrinks_and_grows():
    def function(x):
        return x.chunk(3)[-1].mean(0) + x.split(split_size=(len(x) + 1) // 2)[1].mean(0)

    file = exported(function, 10, 3, dim=Dim("n", min=10))
    for size in range(10, 40):
        assert_agrees(file, function, tg.randn(size, 3))


def test_the_file_fails_at_a_branch_that_no_trace_took():
    def function(x):
        return -x if len(x) % 1009 == 1008 and len(x) % 251 == 250 else x

    file = exported(function, 4)
    assert_agrees(file, function, tg.randn(1008))
    assert_fails(file, 1009 * 251 - 1, match=r"the sizes that act as traced at test_sizes.py:\d+")


def test_the_file_fails_where_its_integers_would_overflow():
    file = exported(lambda x: -x if len(x) ** 4 == 2**60 + 1 else x, 4, dim=Dim("n", max=70_000))
    assert_fails(file, 65_536, match="numbers that fit int64")


def test_the_file_fails_for_sizes_that_ought_to_be_equal():
    export(tg.add, (tg.randn(3), tg.randn(3)), file := io.BytesIO(), dynamic_shapes=[{0: "n"}, {0: "m"}])
    with pytest.raises(Exception, match="one size of m and n"):
        assert_agrees(file, tg.add, tg.randn(5), tg.randn(1))


@pytest.mark.parametrize(
    "function", [tg.func.grad(lambda x: x[-2:].mean(0).sin().sum()), lambda x: x[1:].mean(0)]
)
def test_a_small_size_for_which_the_formulas_are_wrong_is_left_out(function):
    file = exported(function, 9, 3)
    assert_agrees(file, function, tg.randn(2, 3))
    assert_fails(file, 1, 3, match="the sizes at which its formulas are known to hold")


def test_a_model_that_takes_only_multiples():
    def function(x):
        return x.view(-1, 5).sum(1)

    file = exported(function, 20)
    assert_agrees(file, function, tg.randn(35))
    assert_fails(file, 36, match="n from 5 to .* in steps of 5")


def test_a_model_that_tells_a_size_from_an_int_is_refused():
    with pytest.raises(OnnxExporterError, match="second call"):
        exported(lambda x: -x if type(len(x)) is int else x, 4)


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
    kept = []

    def function(x):
        kept.append((len(x), tg.arange(len(x)) * 2, tg.zeros(len(x), 301)))
        return x + kept[-1][1] + kept[-1][2][:, 0]

    export(function, tg.randn(4), dynamic_shapes=[{0: Dim("n", max=1000)}])
    n, x, zeros = max(kept, key=lambda entry: entry[0])
    assert tg.equal(x, tg.arange(0, 2 * n, 2)) and not zeros.any() and (x * n)[1] == 2000
    assert {type(size) for size in (len(x), x.numel(), x.size(0), *x.shape)} == {int}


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


def test_other_threads_do_not_repeat_their_draws():
    draw = during_a_probe(lambda: tg.rand(4))
    assert not tg.equal(draw, tg.rand(4))


def test_a_size_that_the_model_fixes_is_refused():
    real = len
    with pytest.raises(OnnxExporterError, match=r"no other size for 'n'.*view"):
        export(lambda x: x.view(12), tg.randn(4, 3), dynamic_shapes=[{0: "n"}])
    assert len is real


def test_an_example_at_the_longest_length():
    table = tg.randn(32, 3)
    check(lambda x: x + table[: len(x)], lambda n: (tg.randn(n, 3),), (32,), (9,), shapes=[{0: "n"}])


def test_a_padded_embedding_with_fewer_and_more_ids_than_rows():
    table = nn.Embedding(20, 3, padding_idx=1)

    def look_up(x):
        return table((x > 0).long())

    session = session_of(exported(look_up, 2, 5))
    for x in (tg.randn(1, 5), tg.randn(9, 5)):
        (found,) = session.run(None, {session.get_inputs()[0].name: x.numpy()})
        np.testing.assert_array_equal(found, look_up(x).detach())
