#include "ops/indexing/rearrange.h"

#include "autograd/families.h"
#include "autograd/write.h"
#include "kernels/convert.h"
#include "kernels/host/triangle.h"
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

// It is its own adjoint.
class KeepTriangle final : public Fused {
 public:
  KeepTriangle(bool is_upper, int64_t diagonal)
      : Fused(is_upper ? "triu" : "tril"), is_upper_(is_upper), diagonal_(diagonal) {}

  Specs infer(const Operands& in) const override { return {{in[0].shape(), in[0].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override {
    cpu::keep_triangle(is_upper_, diagonal_in(in[0].shape()), in[0], out[0]);
  }
  bool has_gpu_kernel(const Operands&) const override { return false; }
  bool can_fail(const Operands&) const override { return false; }
  Vars on_storage_dtypes(VarSpan inputs) const override { return composite(inputs); }
  Reads reads(uint32_t) const override { return {}; }
  Vars vjp(VarSpan seeds, const Saved&) const override { return apply_all(*this, seeds); }
  Vars batch(const Batch& batch) const override { return apply_all(*this, batch.inputs); }
  Vars composite(VarSpan inputs) const override {
    const Var& x = inputs[0];
    const Var edges = unsqueeze(arange(x.size(-2), x.device()) + diagonal_in(x.shape()), 1);
    return {where((is_upper_ ? ge : le)(arange(x.size(-1), x.device()), edges), x, false)};
  }

 private:
  int64_t diagonal_in(const Shape& shape) const { return std::clamp(diagonal_, -shape.at(-2), shape.at(-1)); }

  bool is_upper_;
  int64_t diagonal_;
};

Var triangle_of(bool is_upper, const Var& x, int64_t diagonal) {
  if (x.rank() < 2)
    fail(is_upper ? "triu" : "tril", ": needs at least 2 dimensions, but the shape is ", x.shape());
  return apply<KeepTriangle>({x}, is_upper, diagonal);
}

}  // namespace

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

Var marks_passed(const Var& marks, int64_t count) {
  const Var blank = zeros({checked_add("repeat_interleave", count, 1)}, DType::Int64, marks.device());
  return cumsum(narrow(scatter(blank, 0, marks, 1).adding().result(), 0, 0, count), 0);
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
  if (repeats.numel() != 1) return index_select(source, d, marks_passed(cumsum(repeats, 0), total));
  Shape spread = source.shape();
  spread.insert(d + 1, fewest);
  return flatten(copy_of(expand(unsqueeze(source, d + 1), spread), x.dtype()), d, d + 1);
}

Vars meshgrid(VarSpan axes, std::optional<std::string_view> indexing) {
  if (axes.empty()) fail("meshgrid: needs at least one tensor");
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

Var tril(const Var& x, int64_t diagonal) { return triangle_of(false, x, diagonal); }

Var triu(const Var& x, int64_t diagonal) { return triangle_of(true, x, diagonal); }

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
