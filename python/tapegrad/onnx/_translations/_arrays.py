"""Views, copies, reductions and indexing."""

import math

from .._values import (
    FLOAT64,
    INT64,
    Shape,
    Value,
    cast,
    expand,
    integers,
    literal,
    permute,
    positions,
    reshape,
    squeeze,
    unsqueeze,
    where,
    widened,
    zeros,
)
from ._table import VIEWS, Call, translates

_RANGE, _PICK, _NEW_AXIS = range(3)  # C++'s Cut::Kind
_REDUCTIONS = {"sum": "Sum", "mean": "Mean", "amax": "Max", "amin": "Min", "norm": "L2"}
_COMBINATIONS = (None, "add", "mul", "max", "min")  # C++'s Combine


@translates("reshape", table=VIEWS)
def _reshape(call: Call) -> Value:
    return reshape(call.inputs[0], call.shape)


@translates("expand", table=VIEWS)
def _expand(call: Call) -> Value:
    x: Value = call.inputs[0]
    result = expand(x, call.shape)
    if result is not x:
        result.origin = x.origin if x.op == "Expand" and x.origin else x
    return result


@translates("permute", table=VIEWS)
def _permute(call: Call) -> Value:
    rank, order = len(call.shape), call.fields["order"]
    return permute(call.inputs[0], [*range(rank - len(order)), *(rank + d for d in order)])


@translates("slice", table=VIEWS)
def _slice(call: Call) -> Value:
    x, numbers = call.inputs[0], call.fields["cuts"]
    cuts = [numbers[i : i + 4] for i in range(0, len(numbers), 4)]
    of_input, of_output = ([cut for cut in cuts if cut[0] != other] for other in (_NEW_AXIS, _PICK))
    bounds, counts = [], []
    for axis, (_, start, length, step) in enumerate(of_input, -len(of_input)):
        end = start + length * step
        if abs(step) > 1:  # the count is a size, and so has a formula, which the end may lack
            counts.append((0, length, axis))
            end = 2**63 - 1 if step > 0 else -1
        # A negative end would count from the back.
        bounds.append((start, end if end >= 0 else -(2**63), axis, step))
    # Whole dimensions stay in the list: at another size they may be cut.
    x = Value("Slice", x, *map(integers, zip(*bounds, strict=True))) if bounds else x
    x = Value("Slice", x, *map(integers, zip(*counts, strict=True))) if counts else x
    x = squeeze(x, *(axis for axis, cut in enumerate(of_input, -len(of_input)) if cut[0] == _PICK))
    return unsqueeze(x, *(axis for axis, cut in enumerate(of_output, -len(of_output)) if cut[0] == _NEW_AXIS))


@translates("copy")
def _copy(call: Call) -> Value:
    return call.broadcast(call.inputs[0], call.outputs[0])


@translates("empty")
def _empty(call: Call) -> Value:
    return zeros(call.shape, call.outputs[0].dtype)


@translates("arange")
def _arange(call: Call) -> Value:
    start, step = call.fields["start"], call.fields["step"]
    dtype = INT64 if isinstance(start, int) else FLOAT64
    return cast(positions(call.shape[0]), dtype) * literal(step, dtype) + literal(start, dtype)


@translates("spread")
def _spread(call: Call) -> Value:
    whole = call.outputs[0]._replace(dtype=widened(call.outputs[0].dtype))
    return whole.written(
        zeros(whole.shape, whole.dtype), call.part_of(whole), cast(call.inputs[0], whole.dtype), "add"
    )


@translates("cat", "stack")
def _join(call: Call) -> Value:
    dim, pieces = call.fields["dim"], [cast(x, call.outputs[0].dtype) for x in call.inputs]
    return Value("Concat", *(unsqueeze(x, dim) if call.kind == "stack" else x for x in pieces), axis=dim)


@translates(*_REDUCTIONS)
def _reduce(call: Call) -> Value:
    x, dims = cast(call.inputs[0], widened(call.outputs[0].dtype)), list(call.fields["dims"])
    if not dims:
        return Value("Abs", x) if call.kind == "norm" else x
    if call.kind == "mean" and any(call.inputs[0].sizes[dim] == 0 for dim in dims):
        return expand(literal(math.nan, x.dtype), call.shape)  # where ONNX Runtime gives 0
    return Value("Reduce" + _REDUCTIONS[call.kind], x, axes=dims, keepdims=call.fields["keepdim"])


@translates("cumsum")
def _cumsum(call: Call) -> Value | None:
    terms, factors = call.inputs
    if factors:
        return None
    dim, reverse = integers(call.fields["dim"]), call.fields["is_reversed"]
    return Value("CumSum", cast(terms, widened(terms.dtype)), dim, reverse=reverse)


@translates("rank")
def _rank(call: Call) -> Value:
    x = cast(call.inputs[0], widened(call.inputs[0].dtype))
    dim, is_descending, first = (call.fields[name] for name in ("dim", "is_descending", "first"))
    end = first + call.shape[dim]
    if end == 1:
        return Value("ArgMax" if is_descending else "ArgMin", x, dtype=INT64, axis=dim)
    best = Value("TopK", x, integers([end]), results=2, axis=dim, largest=is_descending).part(1, INT64)
    return Value("Slice", best, *map(integers, ([first], [end], [dim])))


def _unexpanded(index: Value) -> tuple[Value, Shape]:
    """An index as it was before it was broadcast, and its shape at the full rank."""
    thin = index.origin if index.op == "Expand" and index.origin else index
    return cast(thin, INT64), (1,) * (len(index.sizes) - len(thin.sizes)) + thin.sizes


def _flat_positions(table: Shape, indices: list[Value], after: int) -> Value:
    """The place in the flattened table of each element of the selection. See csrc/kernels/index.h."""
    selection, before = indices[0].sizes, len(table) - len(indices) - after
    coordinates = [positions(selection[d], len(selection) - 1 - d) for d in range(before)]
    for size, index in zip(table[before:], indices, strict=False):
        thin = _unexpanded(index)[0]
        coordinates.append(where(thin < 0, thin + size, thin))
    coordinates += [positions(selection[d], -1 - d) for d in range(-after, 0)]
    flat = coordinates[0]
    for size, coordinate in zip(table[1:], coordinates[1:], strict=True):
        flat = flat * size + coordinate
    return expand(flat, selection)


@translates("gather")
def _gather(call: Call) -> Value:
    table, *indices = call.inputs
    picked, after = call.fields["picked"], call.fields["after"]
    axis = len(table.sizes) - 1 - after
    if len(indices) == 1:
        thin, shape = _unexpanded(indices[0])
        picks = call.shape[axis : axis + picked]
        takes_slices = call.shape == table.sizes[:axis] + picks + table.sizes[axis + 1 :]
        if takes_slices and shape == (1,) * axis + picks + (1,) * after:
            return Value("Gather", table, reshape(thin, picks), axis=axis)
        if picked == 1:
            return Value("GatherElements", table, cast(indices[0], INT64), axis=axis)
    return Value("Gather", reshape(table, [-1]), _flat_positions(table.sizes, indices, after))


@translates("scatter")
def _scatter(call: Call) -> Value | None:
    table, source, *indices = call.inputs
    reduction, after = _COMBINATIONS[call.fields["combine"]], call.fields["after"]
    if reduction in ("max", "min") and call.opset < 18:
        return None
    work = widened(table.dtype)
    target, updates = cast(table, work), expand(cast(source, work), indices[0].sizes)
    if len(indices) == 1 and call.fields["picked"] == 1:
        return Value(
            "ScatterElements", target, cast(indices[0], INT64), updates, axis=-1 - after, reduction=reduction
        )
    flat = [reshape(x, [-1]) for x in (target, _flat_positions(table.sizes, indices, after), updates)]
    return reshape(Value("ScatterElements", *flat, reduction=reduction), call.shape)
