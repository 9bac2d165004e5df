"""Products, and the triangular algebra that ONNX has only as loops."""

from .._values import BOOL, Value, cast, integers, literal, positions, swap_last, where, zeros
from ._table import Call, translates

# Fills one row of x, which starts as zeros, in each step. The formula makes `row` from `a_row`, and `rows` is a column
# that says at which step each row is due.
_ROW_BY_ROW = """
by_rows (int64 @step, bool @go, {type}[] @x, {type}[] @a, {type}[] @b, int64[] @rows)
    => (bool @go2, {type}[] @x2, {type}[] @a2, {type}[] @b2, int64[] @rows2) {{
  @is_due = Equal(@rows, @step)
  @vector = Constant<value = int64[1] {{-1}}>()
  @place = Reshape(@step, @vector)
  @i = Gather(@rows, @place)
  @at = Reshape(@i, @vector)
  @a_row = Gather<axis = -2>(@a, @at)
  {formula}
  @x2 = Where(@is_due, @row, @x)
  @go2 = Identity(@go)
  @a2 = Identity(@a)
  @b2 = Identity(@b)
  @rows2 = Identity(@rows)
}}"""
# x[i] = (b[i] - a[i] x) / a[i, i]
_SUBSTITUTION = """
  @b_row = Gather<axis = -2>(@b, @at)
  @known = MatMul(@a_row, @x)
  @rest = Sub(@b_row, @known)
  @pivot = Gather<axis = -1>(@a_row, @at)
  @row = Div(@rest, @pivot)"""
# With a = x^T x:  rest = a[i] - x[:, i]^T x,  x[i] = rest / sqrt(rest[i])
_ELIMINATION = """
  @column = Gather<axis = -1>(@x, @step)
  @second_last = Constant<value = int64[1] {-2}>()
  @as_row = Unsqueeze(@column, @second_last)
  @known = MatMul(@as_row, @x)
  @rest = Sub(@a_row, @known)
  @square = Gather<axis = -1>(@rest, @at)
  @pivot = Sqrt(@square)
  @row = Div(@rest, @pivot)"""


@translates("matmul", "matmul_skipping_zeros")
def _matmul(call: Call) -> Value:
    dtype = call.outputs[0].dtype
    a, b, *rest = (cast(x, dtype) for x in call.inputs if x)
    bias = rest[0] if rest else None
    transposes_a, transposes_b = call.fields["transposes_a"], call.fields["transposes_b"]
    if len(call.shape) == 2 and dtype.is_floating_point:
        return Value("Gemm", a, b, bias, transA=transposes_a, transB=transposes_b)
    a, b = (
        swap_last(x, len(x.sizes)) if is_turned else x
        for x, is_turned in ((a, transposes_a), (b, transposes_b))
    )
    result = Value("MatMul", a, b) + bias if bias else Value("MatMul", a, b)
    result.origin = call if call.name == "linear" else None
    return result


def _by_rows(call: Call, formula: str, a: Value, b: Value, *, from_the_last: bool = False) -> Value:
    count = call.shape[-2]
    rows = count - 1 - positions(count, 1) if from_the_last else positions(count, 1)
    body = _ROW_BY_ROW.format(type="double" if a.dtype.itemsize == 8 else "float", formula=formula)
    start = zeros(call.shape, a.dtype)
    loop = Value(
        "Loop", integers(count), literal(True, BOOL), start, a, b, rows, dtype=a.dtype, results=4, body=body
    )
    return loop.part(0)


def _triangle(x: Value, size: int, is_upper: bool) -> Value:
    rows, columns = positions(size, 1), positions(size)
    return where(rows <= columns if is_upper else rows >= columns, x, 0)


@translates("cholesky")
def _cholesky(call: Call) -> Value:
    rank, size = len(call.shape), call.shape[-1]
    a = swap_last(call.inputs[0], rank)
    return swap_last(_triangle(_by_rows(call, _ELIMINATION, a, literal(0, a.dtype)), size, True), rank)


@translates("solve_triangular")
def _solve_triangular(call: Call) -> Value:
    size, is_upper = call.shape[-2], call.fields["is_upper"]
    a = _triangle(call.inputs[0], size, is_upper)
    if call.fields["has_unit_diagonal"]:
        a = where(positions(size, 1).equals(positions(size)), 1, a)
    return _by_rows(call, _SUBSTITUTION, a, call.inputs[1], from_the_last=is_upper)
