#include "ops/linalg/distances.h"

#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/logic.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/patches.h"
#include "ops/indexing/rearrange.h"
#include "ops/linalg/matrix_op.h"
#include "ops/reduce/reductions.h"
#include "ops/shape/creation.h"
#include "ops/shape/recomputed.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

// A formula that reduces the last dimension of two operands. Where both are broadcast, it goes in blocks that
// are no larger than an operand or than the cache.
Var over_pairs(const char* op, const Var& x, const Var& y, const BlockFormula& formula,
               bool is_block = false) {
  const Shape shape = broadcast_shapes(op, x.shape(), y.shape());
  const int64_t most = std::max({block_elements(x.device()), x.numel(), y.numel()});
  const auto size_of = [](const Var& operand, int d) { return -d <= operand.rank() ? operand.size(d) : 1; };
  int d = -shape.size();
  while (d < -1 && size_of(x, d) == size_of(y, d)) ++d;
  if (d >= -1 || count_elements(shape) <= most)
    return is_block ? recomputed(op, {x, y}, formula) : formula({x, y});
  const bool splits_x = size_of(x, d) > 1;
  Vars blocks =
      split(splits_x ? x : y, std::max<int64_t>(most / (count_elements(shape) / shape.at(d)), 1), d);
  for (Var& block : blocks) block = over_pairs(op, splits_x ? block : x, splits_x ? y : block, formula, true);
  return cat(blocks, d + 1);
}

Var cdist_formula(const Var& a, const Var& b, double order) {
  return over_pairs("cdist", unsqueeze(a, -2), unsqueeze(b, -3),
                    [order](VarSpan in) { return vector_norm(in[0] - in[1], order, {-1}); });
}

Var pdist_formula(const Var& x, double order) {
  const auto formula = [order](VarSpan in) {
    const auto rows = [&](int end) { return index_select(in[0], 0, select(in[1], 0, end)); };
    return vector_norm(rows(0) - rows(1), order, {1});
  };
  const Var pairs = triangle_indices(true, x.size(0), x.size(0), 1, x.device());
  const int64_t most = std::max(block_elements(x.device()), x.numel()) / std::max<int64_t>(x.size(1), 1);
  if (pairs.size(1) <= most) return formula({x, pairs});
  Vars blocks = split(pairs, most, 1);
  for (Var& block : blocks) block = recomputed("pdist", {x, block}, formula);
  return cat(blocks);
}

// The loops add a point's features one after another, which would drift over very many. They have no gradient
// for the largest difference, whose ties share it.
bool suits_distance_loops(const Var& a, const Var& b, double order) {
  const bool has_order = order == 2 || order == 1 || (std::isinf(order) && !is_tracked(a) && !is_tracked(b));
  return has_order && a.device() != Device::Cuda && is_floating(a.dtype()) && a.size(-1) > 0 &&
         a.size(-1) <= 8192;
}

// (a, b, weights) -> the gradient of b. For order 2, the weights are the seed over the distances.
class Pull final : public Shortcut {
 public:
  explicit Pull(double order) : Shortcut("cdist_backward"), order_(order) {}
  Specs infer(const Operands& in) const override { return {{in[1].shape(), in[1].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override {
    kernels::pull(in[0], in[1], in[2], order_, out[0]);
  }
  Vars composite(VarSpan in) const override {
    const Var gaps = unsqueeze(in[1], -3) - unsqueeze(in[0], -2);
    return {sum(unsqueeze(in[2], -1) * (order_ == 1 ? sign(gaps) : gaps), {-3})};
  }

 private:
  double order_;
};

// Between the rows of a and b, which have one batch shape; or, without b, those of a among themselves.
class Distances final : public Fused {
 public:
  Distances(const char* name, double order) : Fused(name), order_(order) {}

  Specs infer(const Operands& in) const override {
    const int64_t n = in[0].size(-2);
    if (in.size() == 1) return {{{checked_multiply(name(), n, n - 1) / 2}, in[0].dtype()}};
    return {{in[0].shape().without_last(1) + Shape{in[1].size(-2)}, in[0].dtype()}};
  }
  void run(const Operands& in, const Operands& out) const override {
    if (in.size() == 1) return kernels::distances_within(in[0], order_, out[0]);
    kernels::distances(in[0], in[1], order_, out[0]);
  }
  Vars composite(VarSpan in) const override {
    return {in.size() == 1 ? pdist_formula(in[0], order_) : cdist_formula(in[0], in[1], order_)};
  }

  Reads reads(uint32_t) const override { return {kAll, order_ == 2 ? 1U : 0U}; }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    const Var& a = saved.input(0);
    const Var weights = order_ == 2 ? direction(widened(seeds[0]), widened(saved.output())) : seeds[0];
    if (saved.input_count() == 1) {
      const Var places = arange(a.size(0), a.device());
      const Var upper = masked_scatter(zeros({a.size(0), a.size(0)}, weights.dtype(), a.device()),
                                       lt(unsqueeze(places, 1), places), weights);
      return {apply<Pull>({a, a, upper}, order_) + apply<Pull>({a, a, transpose(upper)}, order_)};
    }
    const Var& b = saved.input(1);
    return {saved.needs(0) ? apply<Pull>({b, a, transpose(weights)}, order_) : Var(),
            saved.needs(1) ? apply<Pull>({a, b, weights}, order_) : Var()};
  }

 private:
  double order_;
};

}  // namespace

Var normalize(const Var& x, double order, const Dims& dims, double eps) {
  const Var wide = widened(x);
  return cast(wide / clamp_min(vector_norm(wide, order, dims, true), eps), x.dtype());
}

Var cosine_similarity(const Var& a, const Var& b, int64_t dim, double eps) {
  const DType dtype = promote(a.dtype(), b.dtype());
  if (!is_floating(dtype)) fail("cosine_similarity: needs real floating inputs, not ", dtype);
  const Shape shape = broadcast_shapes("cosine_similarity", a.shape(), b.shape());
  const int d = from_end("cosine_similarity", dim, shape.size());
  const auto unit = [&](const Var& x) {
    // Broadcasting changes a norm only when it happens along the vectors.
    const bool is_whole = x.rank() >= -d && x.size(d) == shape.at(d);
    const Var wide = cast(x, at_least_float32(dtype));
    return normalize(is_whole ? wide : broadcast_to(wide, shape), 2, {d}, eps);
  };
  if (d != -1) return cast(sum(unit(a) * unit(b), {d}), dtype);
  return cast(
      over_pairs("cosine_similarity", unit(a), unit(b), [](VarSpan in) { return sum(in[0] * in[1], {-1}); }),
      dtype);
}

Var renorm(const Var& x, double order, int64_t dim, double limit) {
  if (x.rank() < 2) fail("renorm: needs at least 2 dimensions, but the shape is ", x.shape());
  if (!(order > 0 && limit >= 0))
    fail("renorm: needs a positive order and a limit that is not negative, not ", order, " and ", limit);
  Dims others = DimSet("renorm", {}, x.rank()).list(x.rank());
  others.erase(wrap_dim("renorm", dim, x.rank()));
  const Var norms = vector_norm(widened(x), order, others, true);
  return cast(x * where(gt(norms, limit), limit / (norms + 1e-7), 1), x.dtype());
}

Var local_response_norm(const Var& x, int64_t size, double alpha, double beta, double offset) {
  if (x.rank() < 3 || size < 1 || (!is_floating(x.dtype()) && x.dtype() != DType::Int64)) {
    fail<ErrorKind::Value>(
        "local_response_norm: needs a floating (batch, channels, ...) and a positive size, not ", x.dtype(),
        " of shape ", x.shape(), " and ", size);
  }
  if (x.numel() == 0) return clone(x);
  const Var squares =
      pad(square(widened(x)), Shape(2 * (x.rank() - 2), 0) + Shape{size / 2, (size - 1) / 2}, "constant", 0);
  const Var windows = movedim(unfold(squares, 1, x.size(1), 1), {-1}, {2});
  // The mean of integers is rounded, as in `avg_pool`.
  const Var power = is_floating(x.dtype()) ? mean(windows, {1}) : trunc_divide(sum(windows, {1}), size);
  return cast(x * pow(mul_add(power, alpha, offset), -beta), inexact_dtype(x.dtype()));
}

Var pairwise_distance(const Var& a, const Var& b, double order, double eps, bool keepdim) {
  const Var distances = over_pairs("pairwise_distance", widened(a), widened(b), [order, eps](VarSpan in) {
    return vector_norm(in[0] - in[1] + eps, order, {-1});
  });
  const bool has_dimension = keepdim && std::max(a.rank(), b.rank()) > 0;
  return cast(has_dimension ? unsqueeze(distances, -1) : distances,
              real_dtype(inexact_dtype(promote(a.dtype(), b.dtype()))));
}

Var pdist(const Var& x, double order) {
  if (x.rank() != 2) fail("pdist: needs a matrix, not shape ", x.shape());
  if (!(order >= 0)) fail("pdist: p must not be negative, but is ", order);
  return suits_distance_loops(x, x, order) ? apply<Distances>({x}, "pdist", order) : pdist_formula(x, order);
}

// From the differences, since expanding the square would cancel for close points.
Var cdist(const Var& a, const Var& b, double order) {
  if (a.rank() < 2 || b.rank() < 2 || a.size(-1) != b.size(-1))
    fail("cdist: cannot compare the rows of ", a.shape(), " and ", b.shape());
  if (!is_floating(a.dtype()) || a.dtype() != b.dtype())
    fail("cdist: needs one floating dtype, not ", a.dtype(), " and ", b.dtype());
  if (!(order >= 0)) fail("cdist: p must not be negative, but is ", order);
  if (!suits_distance_loops(a, b, order)) return cdist_formula(a, b, order);
  const Shape batch = broadcast_shapes("cdist", a.shape().without_last(2), b.shape().without_last(2));
  return apply<Distances>({with_batch(a, batch), with_batch(b, batch)}, "cdist", order);
}

}  // namespace tg
