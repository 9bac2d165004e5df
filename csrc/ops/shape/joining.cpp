#include "ops/shape/joining.h"

#include <array>

#include "autograd/exporting/described.h"
#include "autograd/families.h"
#include "autograd/write.h"
#include "kernels/copy.h"
#include "ops/shape/creation.h"
#include "ops/shape/image_layout.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

// Joins its inputs along a dimension of the output, which stacking adds.
class Join final : public Op, public Described {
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
    return {!is_stack_ && in[0].is_provisional() ? images_like(in[0], shape, dtype) : Spec{shape, dtype}};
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
        gradients[i] = is_stack_ ? select(seeds[0], dim_, i) : piece_of(seeds[0], start, length);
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
  Description describe(const Operands&) const override { return {name(), {{"dim", dim_}}}; }

 private:
  // A view would first make a provisional seed contiguous.
  Var piece_of(const Var& seed, int64_t start, int64_t length) const {
    if (!seed.as_stored().is_provisional() || !seed.current().is_plain())
      return narrow(seed, dim_, start, length);
    Tensor piece = seed.as_stored().narrowed(seed.rank() + dim_, start, length);
    piece.mark_as_provisional();
    return Var(std::move(piece));
  }

  int dim_;
  bool is_stack_;
};

// Along a dimension that counts from the end, by at least 0 and less than its size.
struct Turn {
  int dim;
  int64_t shift;

  Var of(const Var& x) const {
    const int64_t rest = x.size(dim) - shift;
    return cat({narrow(x, dim, rest, shift), narrow(x, dim, 0, rest)}, dim);
  }
  // The last `shift` slices and the rest of a tensor that is read, and where they go in one that is written.
  std::array<Tensor, 2> read(const Tensor& x) const {
    const int64_t rest = x.size(dim) - shift;
    return {x.narrowed(x.rank() + dim, rest, shift), x.narrowed(x.rank() + dim, 0, rest)};
  }
  std::array<Tensor, 2> written(const Tensor& x) const {
    return {x.narrowed(x.rank() + dim, 0, shift), x.narrowed(x.rank() + dim, shift, x.size(dim) - shift)};
  }
  Turn undone(const Shape& shape) const { return {dim, (shape.at(dim) - shift) % shape.at(dim)}; }
};

// Rolls two dimensions in one pass.
class RollPlane final : public Fused {
 public:
  RollPlane(Turn outer, Turn inner) : Fused("roll"), outer_(outer), inner_(inner) {}

  Specs infer(const Operands& in) const override { return {{in[0].shape(), in[0].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override {
    for (int half = 0; half < 2; ++half) {
      const auto from = inner_.read(outer_.read(in[0])[half]);
      const auto to = inner_.written(outer_.written(out[0])[half]);
      kernels::copy_each({&from[0], &from[1]}, {&to[0], &to[1]});
    }
  }
  bool only_moves(int) const override { return true; }
  Reads reads(uint32_t) const override { return {}; }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    return {apply<RollPlane>(seeds, outer_.undone(saved.shape(0)), inner_.undone(saved.shape(0)))};
  }
  Vars composite(VarSpan inputs) const override { return {inner_.of(outer_.of(inputs[0]))}; }

 private:
  Turn outer_, inner_;
};

void check_not_empty(const char* op, VarSpan pieces) {
  if (pieces.empty()) fail(op, ": needs at least one tensor");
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
  SmallVector<Turn, 4> turns;
  for (int i = 0; i < dims.size(); ++i) {
    const int dim = from_end("roll", dims[i], x.rank());
    if (x.rank() == 0) fail<ErrorKind::Index>("roll: a 0-d tensor has no dimension ", dims[i]);
    if (x.numel() == 0) return clone(x);
    const int64_t size = x.size(dim);
    turns.push_back({dim, (shifts[i] % size + size) % size});
  }
  Var result = x;
  for (int i = 0; i < turns.size(); ++i) {
    if (i + 1 < turns.size() && turns[i].dim != turns[i + 1].dim) {
      const auto [outer, inner] =
          std::minmax(turns[i], turns[i + 1], [](Turn a, Turn b) { return a.dim < b.dim; });
      result = apply<RollPlane>({result}, outer, inner);
      ++i;
    } else {
      result = turns[i].of(result);
    }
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

}  // namespace tg
