"""Every row of the case table against NumPy, in every dtype and layout; and that no op lacks a row."""

import copy
import re

import pytest

import tapegrad as tg
from cases import CASES, Case
from cases.checks import (
    LAYOUTS,
    Differentiable,
    as_array,
    assert_close,
    dtypes_of,
    expanded,
    rows,
    tensors,
    tolerance,
)


@rows()
def test_matches_numpy(case, kind):
    for dtype in dtypes_of(case, kind):
        inputs = tensors(tg, case, case.draw(kind), dtype)
        results = case.run(tg, *inputs)
        for result, expected in zip(results, case.expected(*map(as_array, inputs)), strict=True):
            if not isinstance(result, tg.Var):
                assert result == expected
            elif result.is_floating_point() or result.is_complex():
                assert_close([result], [expected], tolerance(result.dtype, dtype), dtype)
            else:
                assert result.tolist() == expected.astype("int64").astype(result.numpy().dtype).tolist(), (
                    dtype
                )


@rows()
def test_takes_any_layout(case, kind):
    inputs = tensors(tg, case, case.draw(kind))
    expected = case.run(tg, *inputs)
    for layout in LAYOUTS:
        assert_close(
            case.run(tg, *map(layout, inputs)), expected, 1e-6 if kind == "i" else 1e-9, layout.__name__
        )
    assert_close(inputs, case.draw(kind), 0, "an input changed")


@rows(where=lambda case: case.halves and case.batches)
def test_takes_expanded_inputs(case, kind):
    inputs = [expanded(x) for x in tensors(tg, case, case.draw(kind))]
    assert_close(
        case.run(tg, *inputs), case.run(tg, *(x.contiguous() for x in inputs)), 1e-6 if kind == "i" else 1e-9
    )


def in_place_form(case):
    """The same row through `a.op_(...)`, if it is one call of a method that has that form."""
    call = re.fullmatch(r"(\w)\.(\w+)(\((?:[^()]|\([^()]*\))*\))", case.program)
    if not call or not hasattr(tg.Var, call[2] + "_"):
        return None
    changed = copy.copy(case)
    changed._program = Case(f"x = {call[1]}.clone(); assert x.{call[2]}_{call[3]} is x; x", None)._program
    return changed


@rows(where=in_place_form)
def test_in_place_form_agrees(case, kind):
    changed, inputs = in_place_form(case), tensors(tg, case, case.draw(kind))
    (result,) = case.run(tg, *inputs)
    target = inputs[list(case.inputs).index(case.program[0])]
    if result.shape != target.shape or not tg.can_cast(result.dtype, target.dtype):
        with pytest.raises(RuntimeError, match="in place"):
            changed.run(tg, *inputs)
        return
    assert_close(changed.run(tg, *inputs), [result])
    if kind != "i" and case.varying and result.dtype == target.dtype:
        ours, plain = Differentiable(changed, kind), Differentiable(case, kind)
        assert_close(ours.gradient(*plain.point), plain.gradient(*plain.point))


# These are not ops on values, or are random. Each group has tests of its own.
NOT_IN_THE_TABLE = [
    "get_default_dtype",
    "set_default_dtype",
    "get_default_device",
    "set_default_device",
    "get_device",
    "cuda",
    "pin_memory",
    "is_pinned",
    "available_memory",
    "empty_lasting",
    "get_num_threads",
    "set_num_threads",
    "is_recording",
    "can_cast",
    "promote_types",
    "result_type",
    "data_ptr",
    "dim",
    "dim_order",
    "is_conj",
    "is_neg",
    "is_nonzero",
    "is_same_size",
    "is_signed",
    "element_size",
    "is_complex",
    "is_contiguous",
    "is_floating_point",
    "nelement",
    "numel",
    "size",
    "storage_offset",
    "stride",
    "item",
    "tolist",
    "numpy",
    "half",
    "bfloat16",
    "float",
    "cfloat",
    "chalf",
    "backward",
    "detach",
    "detach_",
    "register_hook",
    "requires_grad_",
    "reshaped",
    "retain_grad",
    "zero_grad",
    "bernoulli",
    "bernoulli_",
    "cauchy_",
    "exponential_",
    "geometric_",
    "log_normal_",
    "poisson",
    "multinomial",
    "normal",
    "normal_",
    "rand",
    "rand_like",
    "randint",
    "randint_like",
    "randn",
    "randn_like",
    "random_",
    "randperm",
    "uniform_",
]


def test_every_op_has_a_row():
    programs = " ".join(case.program for case in CASES)
    called = set(re.findall(r"(?:\b(fft|windows|linalg|F|special))?\.(\w+)\(", programs))
    in_place_forms = {("", name + "_") for space, name in called if space != "windows"}
    spaces = {"_fft_": "fft", "_linalg_": "linalg", "_nn_": "F", "_special_": "special"}
    lacking = set()
    for attribute, op in (vars(tg._C) | vars(tg.Var)).items():
        space = next((space for prefix, space in spaces.items() if attribute.startswith(prefix)), "")
        is_public_op = isinstance(op, tg._C._Function | tg._C._Method) and not op.__name__.startswith("_")
        if is_public_op and (space, op.__name__) not in called | in_place_forms:
            lacking.add(f"{space}.{op.__name__}".lstrip("."))
    assert lacking == set(NOT_IN_THE_TABLE)
