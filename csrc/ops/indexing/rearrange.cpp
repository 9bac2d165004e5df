#include "ops/indexing/rearrange.h"

#include "autograd/families.h"
#include "autograd/write.h"
#include "kernels/convert.h"
#include "kernels/copy.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/logic.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/sorting.h"
#include "ops/reduce/reductions.h"
#include "ops/reduce/scans.h"
#include "ops/shape/creation.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

// Joins its inputs along a dimension of the output, which stacking adds.
class Join final : public Op {
 public:
  Join(int dim, bool is_stack) : Op(is_stack ? "stack" : "cat"), dim_(dim), is_stack_(is_stack) {}

  Specs infer(const Operands& in) const override {
    Shape shape = in[0].shape();
    DType dtype = in[0].dtype();
    int64_t length = 0;
    for (int i = 0; i < in.size(); ++i) {
      if (!is_stack_ && in[i].rank() == shape.size()) shape.at(dim_) = in[i].size(dim_);
      if (in[i].shape() != shape)
        fail(name(), ": tensor ", i, " has shape ", in[i].shape(), ", which does not fit the first one's ",
             in[0].shape());
      length = checked_add(name(), length, is_stack_ ? 1 : in[i].size(dim_));
      dtype = promote(dtype, in[i].dtype());
    }
    if (is_stack_) shape.insert(shape.size() + 1 + dim_, 0);
    shape.at(dim_) = length;
    return {{shape, dtype}};
  }

  void run(const Operands& in, const Operands& out) const override {
    int64_t start = 0;
    SmallVector<Tensor, 4> parts;
    for (int i = 0; i < in.size(); ++i) {
      parts.push_back(is_stack_ ? out[0].selected(dim_, i) : out[0].narrowed(dim_, start, in[i].size(dim_)));
      start += is_stack_ ? 0 : in[i].size(dim_);
    }
    Operands targets;
    for (const Tensor& part : parts) targets.add(part);
    kernels::copy_each(in, targets);
  }
  bool only_moves(int) const override { return true; }

  Reads reads(uint32_t) const override { return {}; }

  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    Vars gradients(saved.input_count());
    int64_t start = 0;
    for (int i = 0; i < saved.input_count(); ++i) {
      const int64_t length = is_stack_ ? 1 : saved.shape(i).at(dim_);
      if (saved.needs(i))
        gradients[i] = is_stack_ ? select(seeds[0], dim_, i) : narrow(seeds[0], dim_, start, length);
      start += length;
    }
    return gradients;
  }

  Vars jvp(VarSpan tangents, const Saved& saved) const override {
    Vars pieces;
    for (int i = 0; i < tangents.size(); ++i)
      pieces.push_back(tangents[i] ? tangents[i]
                                   : expand(zeros({}, DType::Bool, saved.output().device()), saved.shape(i)));
    return apply_all(*this, pieces);
  }

  Vars batch(const Batch& batch) const override { return batch_by_expanding(*this, batch); }

 private:
  int dim_;
  bool is_stack_;
};

void check_not_empty(const char* op, VarSpan pieces) {
  if (pieces.empty()) fail(op, ": needs at least one tensor");
}

// column - row, for each element of x's matrices
Var diagonal_numbers(const char* op, const Var& x) {
  if (x.rank() < 2) fail(op, ": needs at least 2 dimensions, but the shape is ", x.shape());
  return arange(x.size(-1), x.device()) - unsqueeze(arange(x.size(-2), x.device()), 1);
}

}  // namespace

Var cat(VarSpan pieces, int64_t dim) {
  check_not_empty("cat", pieces);
  // An empty vector joins tensors of any shape: scripts start their lists with one.
  Vars joined;
  DType dtype = pieces[0].dtype();
  const bool has_matrices = std::ranges::any_of(pieces, [](const Var& piece) { return piece.rank() > 1; });
  for (const Var& piece : pieces) {
    if (piece.rank() == 0) fail("cat: tensor ", &piece - pieces.begin(), " is 0-d; use stack");
    if (!has_matrices || piece.rank() > 1 || piece.numel() > 0) joined.push_back(piece);
    dtype = promote(dtype, piece.dtype());
  }
  for (const Var& piece : joined) {
    if (piece.rank() != joined[0].rank())
      fail("cat: cannot join shape ", joined[0].shape(), " with ", piece.shape());
  }
  return cast(apply<Join>(joined, from_end("cat", dim, joined[0].rank()), false), dtype);
}

Var stack(VarSpan pieces, int64_t dim) {
  check_not_empty("stack", pieces);
  return apply<Join>(pieces, from_end("stack", dim, pieces[0].rank() + 1), true);
}

Var hstack(VarSpan pieces) {
  check_not_empty("hstack", pieces);
  return cat(with_rank_at_least(pieces, 1), pieces[0].rank() > 1 ? 1 : 0);
}

Var vstack(VarSpan pieces) { return cat(with_rank_at_least(pieces, 2), 0); }

Vars with_rank_at_least(VarSpan pieces, int rank) {
  Vars results(pieces.begin(), pieces.end());
  for (Var& piece : results) {
    while (piece.rank() < rank) piece = unsqueeze(piece, piece.rank() < 2 ? 0 : 2);
  }
  return results;
}

Var block_diag(VarSpan blocks) {
  check_not_empty("block_diag", blocks);
  const Vars matrices = with_rank_at_least(blocks, 2);
  Shape shape{0, 0};
  DType dtype = matrices[0].dtype();
  for (const Var& matrix : matrices) {
    if (matrix.rank() > 2) fail("block_diag: needs matrices, not shape ", matrix.shape());
    for (int d = 0; d < 2; ++d) shape[d] = checked_add("block_diag", shape[d], matrix.size(d));
    dtype = promote(dtype, matrix.dtype());
  }
  Var result = zeros(shape, dtype, matrices[0].device());
  for (int64_t row = 0, column = 0; const Var& matrix : matrices) {
    write("block_diag", narrow(narrow(result, 0, row, matrix.size(0)), 1, column, matrix.size(1)), matrix);
    row += matrix.size(0);
    column += matrix.size(1);
  }
  return result;
}

Var rot90(const Var& x, int64_t turns, const Dims& plane) {
  if (x.rank() < 2 || plane.size() != 2 || DimSet("rot90", plane, x.rank()).size() != 2)
    fail("rot90: cannot turn shape ", x.shape(), " in the dimensions ", plane);
  if (turns % 2 == 0) return turns % 4 == 0 ? clone(x) : flip(x, plane);
  return transpose(flip(x, {plane[(turns & 3) == 1 ? 1 : 0]}), plane[0], plane[1]);
}

Var flip(const Var& x, const Dims& dims) { return clone(reversed(x, dims)); }

Var roll(const Var& x, const Shape& shifts, const Dims& dims) {
  if (dims.empty() && shifts.size() == 1) return view(roll(flatten(x), shifts, {0}), x.shape());
  if (shifts.size() != dims.size() || dims.empty())
    fail("roll: the shifts ", shifts, " do not match the dimensions ", dims);
  Var result = x;
  for (int i = 0; i < dims.size(); ++i) {
    const int dim = wrap_dim("roll", dims[i], x.rank());
    if (x.rank() == 0 || x.numel() == 0) return clone(x);
    const int64_t size = x.size(dim);
    const int64_t wrapped = (shifts[i] % size + size) % size;
    result = cat({narrow(result, dim, size - wrapped, wrapped), narrow(result, dim, 0, size - wrapped)}, dim);
  }
  return result;
}

Var shifted(const Var& x, int dim, bool is_later, const Var& filler) {
  const int64_t size = x.size(dim);
  if (size == 0) return x;
  Shape one_slice = x.shape();
  one_slice.at(dim) = 1;
  const Var gap = full(one_slice, filler, x.dtype(), x.device());
  return is_later ? cat({gap, narrow(x, dim, 0, size - 1)}, dim)
                  : cat({narrow(x, dim, 1, size - 1), gap}, dim);
}

Var repeat(const Var& x, const Shape& times) {
  if (times.size() < x.rank() || std::ranges::any_of(times, [](int64_t count) { return count < 0; })) {
    fail("repeat: cannot repeat shape ", x.shape(), " by ", times);
  }
  const Shape sizes = Shape(times.size() - x.rank(), 1) + x.shape();
  Shape source;
  Shape spread;
  Shape result;
  for (int d = 0; d < times.size(); ++d) {
    if (times[d] != 1) {
      source.push_back(1);
      spread.push_back(times[d]);
    }
    source.push_back(sizes[d]);
    spread.push_back(sizes[d]);
    result.push_back(checked_multiply("repeat", sizes[d], times[d]));
  }
  return view(copy_of(expand(view(x, source), spread), x.dtype()), result);
}

Var tile(const Var& x, const Shape& times) {
  return repeat(x, Shape(std::max(x.rank() - times.size(), 0), 1) + times);
}

Var repeat_interleave(const Var& x, const Var& repeats, std::optional<int64_t> dim,
                      std::optional<int64_t> output_size) {
  const Var source = dim && x.rank() > 0 ? x : flatten(x);
  const int d = wrap_dim("repeat_interleave", dim.value_or(0), source.rank());
  if (!is_integer(repeats.dtype()) || repeats.rank() > 1 ||
      (repeats.numel() != 1 && repeats.numel() != source.size(d))) {
    fail("repeat_interleave: expected one integer count or ", source.size(d), ", not ", repeats.dtype(),
         " of shape ", repeats.shape());
  }
  const auto read = [](const Var& value) {
    return kernels::read<int64_t>(value.readable("repeat_interleave"));
  };
  const int64_t fewest = repeats.numel() > 0 ? read(amin(repeats)) : 0;
  if (fewest < 0) fail("repeat_interleave: a count of ", fewest, " is negative");
  checked_multiply("repeat_interleave", repeats.numel() > 0 ? read(amax(repeats)) : 0, source.size(d));
  const int64_t total = repeats.numel() == 1 ? fewest * source.size(d) : read(sum(repeats));
  if (output_size && *output_size != total)
    fail("repeat_interleave: output_size is ", *output_size, ", but the counts add up to ", total);
  if (repeats.numel() != 1)
    return index_select(source, d, searchsorted(cumsum(repeats, 0), arange(total, repeats.device()), true));
  Shape spread = source.shape();
  spread.insert(d + 1, fewest);
  return flatten(copy_of(expand(unsqueeze(source, d + 1), spread), x.dtype()), d, d + 1);
}

Vars meshgrid(VarSpan axes, std::optional<std::string_view> indexing) {
  check_not_empty("meshgrid", axes);
  if (indexing && indexing != "ij" && indexing != "xy")
    fail("meshgrid: indexing is 'ij' or 'xy', not '", *indexing, "'");
  const bool swaps = indexing == "xy" && axes.size() > 1;
  Vars lines;
  for (int i = 0; i < axes.size(); ++i) {
    if (axes[i].rank() > 1) fail("meshgrid: needs vectors, but tensor ", i, " has shape ", axes[i].shape());
    Shape shape(axes.size(), 1);
    shape[swaps && i < 2 ? 1 - i : i] = axes[i].numel();
    lines.push_back(view(axes[i], shape));
  }
  return broadcast_tensors(lines);
}

Var tril(const Var& x, int64_t diagonal) {
  return where(le(diagonal_numbers("tril", x), diagonal), x, false);
}

Var triu(const Var& x, int64_t diagonal) {
  return where(ge(diagonal_numbers("triu", x), diagonal), x, false);
}

Var diag_embed(const Var& x, int64_t offset, int64_t dim1, int64_t dim2) {
  if (x.rank() == 0) fail<ErrorKind::Index>("diag_embed: needs a tensor with at least one dimension");
  const int row_dim = wrap_dim("diag_embed", dim1, x.rank() + 1);
  const int column_dim = wrap_dim("diag_embed", dim2, x.rank() + 1);
  if (row_dim == column_dim) fail("diag_embed: dimensions ", dim1, " and ", dim2, " are the same one");
  const int64_t side =
      checked_add("diag_embed", x.size(-1), checked_multiply("diag_embed", offset, offset < 0 ? -1 : 1));
  Shape shape = x.shape().without_last(1);
  shape.insert(std::min(row_dim, column_dim), side);
  shape.insert(std::max(row_dim, column_dim), side);
  Var result = zeros(shape, x.dtype(), x.device());
  write("diag_embed", diagonal(result, offset, row_dim, column_dim), x);
  return result;
}

Var diag(const Var& x, int64_t offset) {
  if (x.rank() != 1 && x.rank() != 2) fail("diag: needs a vector or a matrix, not shape ", x.shape());
  return x.rank() == 1 ? diag_embed(x, offset) : clone(diagonal(x, offset));
}

void fill_diagonal(const Var& x, const Var& value, bool wraps) {
  if (x.rank() < 2 || (x.rank() > 2 && x.shape() != Shape(x.rank(), x.size(0))) || value.rank() > 0)
    fail("fill_diagonal_: needs a matrix or equal sizes, and one value, not shapes ", x.shape(), " and ",
         value.shape());
  const Var filler = fill_value("fill_diagonal_", value, x.dtype());
  if (x.numel() == 0) return;
  for (int64_t row = 0; row < (wraps ? x.size(0) : 1); row += x.size(1) + 1) {
    Var line = diagonal(x, -row);
    while (line.rank() > 1) line = diagonal(line);
    write("fill_diagonal_", line, filler);
  }
}

}  // namespace tg
