"""Every row of the case table on the GPU, against the CPU, whose results tests/python checks."""

import os
import re
from pathlib import Path

import numpy as np
import pytest

import tapegrad as tg
from cases import CASES, elementwise
from cases.checks import (
    LAYOUTS,
    Differentiable,
    On,
    as_array,
    assert_close,
    directions,
    dtypes_of,
    expanded,
    gradient_of,
    has_derivative,
    pairing,
    reads_values,
    rows,
    tensors,
    tolerance,
    with_gradients,
)
from devices import IS_REAL
from tapegrad import func
from tapegrad.autograd import forward_ad

GPU = On("cuda")
# The double spends its time compiling, so it leaves out what needs many kernels and shows little that is new.
IS_FULL = IS_REAL or os.environ.get("TAPEGRAD_FULL_TABLE") == "1"
DTYPES_LEFT_OUT = () if IS_FULL else ("int32", "int16", "int8", "complex128")


def assert_agree(compute, case, allowed):
    """`compute(library)` gives a list of results."""
    tg.manual_seed(0)
    expected = compute(tg)
    GPU.manual_seed(0)
    assert_results(compute(GPU), expected, case, allowed)


def assert_results(found, expected, case, allowed):
    assert len(found) == len(expected)
    for i, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
        label = f"result {i}, to within {allowed}"
        if not isinstance(theirs, tg.Var):
            assert ours == theirs, label
            continue
        assert ours.dtype == theirs.dtype, label
        assert ours.is_cuda or ".cpu()" in case.program, label
        if ours.is_floating_point() or ours.is_complex():
            assert_close([ours], [theirs], max(allowed, tolerance(ours.dtype)), label)
        else:
            np.testing.assert_array_equal(as_array(ours), as_array(theirs), label, strict=True)


def differentiates(case):
    """A loss cannot add up results from two devices."""
    return ".cpu()" not in case.program and has_derivative(case)


def mixes_ranks(case):
    """Without the row that moves one input to the other's device."""
    return len({spec.shape == () for spec in case.inputs.values()}) == 2 and "a.to(b)" not in case.program


def dtypes_for(case, kind):
    return [name for name in dtypes_of(case, kind) if name not in DTYPES_LEFT_OUT]


def inputs_on(library, case, kind, dtype=None, variant=0):
    """Rounded on the CPU, so that both devices start from the same bits."""
    inputs = tensors(tg, case, case.draw(kind, variant), dtype)
    return [x.cuda() for x in inputs] if library is GPU else inputs


@rows()
def test_values(case, kind):
    for dtype in dtypes_for(case, kind):
        assert_agree(
            lambda on, dtype=dtype: case.run(on, *inputs_on(on, case, kind, dtype)), case, tolerance(dtype)
        )


@pytest.mark.parametrize("case", [case for case in CASES if case.varying and "i" in case.kinds], ids=repr)
def test_bools_give_the_cpus_result_or_its_error(case):
    def compute(on):
        inputs = inputs_on(on, case, "i")
        results = case.run(on, *(x % 3 != 0 if i in case.varying else x for i, x in enumerate(inputs)))
        tg.cuda.synchronize()
        return results

    try:
        compute(tg)
    except (RuntimeError, TypeError, ZeroDivisionError) as error:
        with pytest.raises(type(error), match=re.escape(str(error).partition(":")[0])):
            compute(GPU)
    else:
        assert_agree(compute, case, tolerance("float32"))


@rows(kinds="fic" if IS_FULL else "f")
def test_layouts(case, kind):
    for layout in LAYOUTS + [expanded] * (case.halves and case.batches):
        assert_agree(
            lambda on, layout=layout: case.run(on, *map(layout, inputs_on(on, case, kind))), case, 1e-9
        )


@rows(kinds="fc", where=differentiates)
def test_gradients_in_each_dtype_and_layout(case, kind):
    def gradients(on, dtype, layout=lambda x: x):
        f = Differentiable(case, kind, on, dtype)
        return f.gradient(*map(layout, f.point))

    widest, *others = dtypes_for(case, kind)
    for layout in LAYOUTS if kind == "f" or IS_FULL else LAYOUTS[:1]:
        assert_agree(lambda on, layout=layout: gradients(on, widest, layout), case, tolerance(widest))
    for dtype in others:
        assert_agree(lambda on, dtype=dtype: gradients(on, dtype), case, tolerance(dtype))


@rows(kinds="f", where=lambda case: case in elementwise.ROWS and mixes_ranks(case) and differentiates(case))
def test_inputs_of_rank_0_may_stay_on_the_host(case, kind):
    def compute(on):
        f = Differentiable(case, kind, on)
        point = [x if x.ndim else x.cpu() for x in f.point]
        gradients = f.gradient(*point)
        assert [g.device for g in gradients] == [x.device for x in point]
        return [*f(*point), *(g.to(x.device) for g, x in zip(gradients, f.point, strict=True))]

    assert_agree(compute, case, 1e-9)


def in_every_mode(f):
    on, x = f.library, f.point
    v = directions(on, x, 4)
    gradient = func.grad(f.loss, tuple(range(len(x))))
    found = [*func.jvp(f, x, v)[1], *func.jvp(gradient, x, v)[1]]
    leaves = [point.detach().requires_grad_() for point in x]
    first = gradient_of(on, f.loss(*leaves), leaves, create_graph=True)
    found += gradient_of(on, pairing(first, v), leaves)
    # Gradients and their tangents accumulate in the leaves.
    with forward_ad.dual_level():
        for _ in range(2):
            if (loss := f.loss(*map(forward_ad.make_dual, leaves, v))).requires_grad:
                loss.backward()
        duals = [forward_ad.unpack_dual(leaf.grad) for leaf in leaves if leaf.grad is not None]
        return found + [part.detach() for dual in duals for part in dual if part is not None]


@rows(kinds="fc" if IS_FULL else "f", where=differentiates)
def test_forward_mode_and_second_order(case, kind):
    assert_agree(lambda on: in_every_mode(Differentiable(case, kind, on)), case, 1e-8)


@rows(kinds="fic" if IS_FULL else "f", where=lambda case: case.batches and case.inputs)
def test_vmap(case, kind):
    def compute(on):
        samples = [inputs_on(on, case, kind, variant=variant) for variant in range(3)]
        everyone, found = range(len(case.inputs)), []
        randomness = "different" if "dropout" in case.program else "same"
        for chosen in sorted({tuple(everyone), *((i,) for i in everyone)}):
            dims = tuple((0, -1)[i % 2 == len(chosen) % 2] if i in chosen else None for i in everyone)
            columns = zip(*samples, dims, strict=True)
            inputs = [column[0] if dim is None else tg.stack(column, dim) for *column, dim in columns]
            found += func.vmap(lambda *x: case.run(on, *x), dims, randomness=randomness)(*inputs)
        if kind != "i" and differentiates(case):
            f = Differentiable(case, kind, on)
            points = [tg.stack([sample[i] for sample in samples]) for i in case.varying]
            found += func.vmap(func.grad(f.loss, tuple(range(len(points)))), randomness=randomness)(*points)
        return found

    assert_agree(compute, case, 1e-9)


# Each row fuses into kernels of its own, so the double takes a sample.
@pytest.mark.parametrize("case", CASES if IS_FULL else CASES[::12], ids=repr)
def test_a_replay_on_other_values_has_the_eager_bits(case):
    eager, step, kind = with_gradients(case, GPU), tg.replay(with_gradients(case, GPU)), case.kinds[0]
    try:
        step(*inputs_on(GPU, case, kind))
    except RuntimeError as error:
        assert "replay: the function" in str(error)
        assert reads_values(case), error
        return
    for variant in (1, 2, 3):
        found = []
        for function in (eager, step):
            tg.manual_seed(variant)
            found.append(function(*inputs_on(GPU, case, kind, variant=variant)))
        for theirs, ours in zip(*found, strict=True):
            assert (ours.dtype, ours.device) == (theirs.dtype, theirs.device)
            assert np.array_equal(as_array(ours), as_array(theirs), equal_nan=True)
    assert step.statistics().replays == 3


# The manual has the list of the ops that wait for the GPU, and names the other reasons in its text.
MANUAL = (Path(__file__).parents[2] / "docs/cuda.md").read_text("utf-8")
WAITING_OPS = set(re.findall(r"`(\w+)`", MANUAL.split("| these ops | are |")[1].partition("\n\n")[0]))
OTHER_WAITS = re.compile(
    r"\dj\b|complex\(|polar\(|cdouble|\.cpu\(\)"
    r"|norm\('nuc'\)"  # which is matrix_norm
    r"|a\[(:, )?m\b|c\[m\] = b|^a\[i\], a\[:, i\]$"
)


def listed_ops(case):
    return WAITING_OPS & set(re.findall(r"(\w+)\(", case.program))


def waits(case, kind, counts):
    inputs = inputs_on(GPU, case, kind)
    counts.reset()
    with_gradients(case, GPU)(*inputs) if kind == case.kinds[0] else case.run(GPU, *inputs)
    found = counts.downloads + counts.waits
    tg.cuda.synchronize()
    return found


@rows(kinds="fi", where=lambda case: not listed_ops(case) and not OTHER_WAITS.search(case.program))
def test_an_op_that_is_not_listed_never_waits_for_the_gpu(case, kind, counts):
    assert waits(case, kind, counts) == 0


@pytest.mark.parametrize("op", sorted(WAITING_OPS))
def test_a_listed_op_does_wait(op, counts):
    assert any(waits(case, case.kinds[0], counts) for case in CASES if op in listed_ops(case))
