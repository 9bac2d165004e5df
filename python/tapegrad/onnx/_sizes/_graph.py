"""Writes the one graph for all sizes: formulas for the numbers in which the traces differ, and nodes that check."""

from collections.abc import Mapping, Sequence

import numpy as np

from .._values import INT64, LITERAL, Value, cast, integers, literal, reshape, unsqueeze
from ._conditions import Conditions
from ._fitting import Fitter
from ._formulas import Writer
from ._matching import Mismatch, Values, matched, operands_of

_LONGEST_LIST = 64  # of numbers that may depend on the sizes: shapes and bounds, and not tables


def _size_of(value: Value, axis: int) -> Value:
    return Value("Gather", Value("Shape", value, dtype=INT64), integers(axis))


def _general_literal(column: Values, fitter: Fitter, write: Writer) -> Value:
    first: Value = column[0]
    if all(other.data.tobytes() == first.data.tobytes() for other in column):
        return first
    if first.data.size > _LONGEST_LIST or first.data.dtype == np.bool_:
        raise Mismatch(f"a constant of shape {first.shape} has other values")
    elements = []
    for numbers in zip(*(x.data.ravel().tolist() for x in column), strict=True):
        if (formula := fitter.find(numbers)) is None:
            raise Mismatch(f"a number is {', '.join(map(str, numbers))} in turn, by no simple formula")
        is_fixed = len(set(numbers)) == 1
        elements.append(literal(formula, first.dtype) if is_fixed else cast(write(formula), first.dtype))
    if not first.shape:
        return elements[0]
    vector = Value("Concat", *(unsqueeze(x, 0) for x in elements), axis=0)
    return vector if len(first.shape) == 1 else reshape(vector, first.shape)


def _generalized(outputs: Sequence[Sequence[Value]], fitter: Fitter, write: Writer) -> list[Value]:
    """The outputs of one graph for all sizes. Its inputs are those of the first trace."""
    made: dict[Values, Value] = {}
    for column in matched(outputs):
        first = column[0]
        if first.op == LITERAL:
            made[column] = _general_literal(column, fitter, write)
        elif not first.operands:
            made[column] = first
        else:
            operands = [x and made[x] for x in operands_of(column)]
            made[column] = Value(first.op, *operands, dtype=first.dtype, **first.attributes)
    return [made[column] for column in zip(*outputs, strict=True)]


def _checked(checks: Sequence[tuple[str, Value]]) -> Value:
    """A vector of one zero, from nodes that fail in turn unless each condition holds.

    ONNX has no assertion. An index out of range is an error, and a runtime's message for it has the node's name.
    """
    labels: dict[str, Value] = {}
    for label, condition in checks:
        labels[label] = labels[label] & condition if label in labels else condition
    zero = integers([0])
    for label, condition in labels.items():
        index = unsqueeze(cast(~condition, INT64), 0)
        zero = Value("Gather", zero, index, label=f"this model was exported for {label}")
    return zero


def _within(name: str, size: Value, allowed: range) -> tuple[str, Value]:
    label = f"{name} from {allowed[0]} to {allowed[-1]}"
    holds = (size >= allowed[0]) & (size <= allowed[-1])
    if allowed.step > 1:
        label += f" in steps of {allowed.step}"
        holds &= Value("Mod", size - allowed[0], allowed.step).equals(0)
    return label, holds


def guarded_outputs(
    conditions: Conditions,
    names: Sequence[Mapping[int, str]],
    leaders: Mapping[str, str],
    ranges: Mapping[str, range],
) -> list[Value]:
    """`names` has each input's dynamic dimensions by axis. Each must equal its leader, which has a range."""
    traces = [run.trace for run in conditions.regular]
    pairs = zip(traces[0].inputs, names, strict=True)
    places = [(name, _size_of(x, axis)) for x, own in pairs for axis, name in own.items()]
    sizes = dict(reversed(places))
    checks = [_within(name, sizes[name], allowed) for name, allowed in ranges.items()]
    for name, size in places:
        if size is not sizes[leader := leaders[name]]:
            checks.append(
                (f"one size of {name}" + f" and {leader}" * (name != leader), size.equals(sizes[leader]))
            )
    write = Writer(sizes, {name: ranges[leader][-1] for name, leader in leaders.items()})
    outputs = _generalized([trace.outputs for trace in traces], conditions.fitter, write)
    # The checks are made last, since ONNX Runtime then runs them first, and reports them and not their effects.
    shapes = [Value("Shape", x, dtype=INT64) for x in outputs]
    checks += [(label, write(condition)) for label, condition in conditions.checks()]
    zero = _checked(checks + [("numbers that fit int64", fits) for fits in write.fits_int64])
    return [Value("Reshape", x, shape + zero) for x, shape in zip(outputs, shapes, strict=True)]
