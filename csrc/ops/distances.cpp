#include "ops/distances.h"

#include "ops/arithmetic.h"
#include "ops/creation.h"
#include "ops/indexing.h"
#include "ops/logic.h"
#include "ops/patches.h"
#include "ops/rearrange.h"
#include "ops/reductions.h"
#include "ops/views.h"

namespace tg {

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
  return cast(sum(unit(a) * unit(b), {d}), dtype);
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
  if (x.rank() < 3 || size < 1 || !is_floating(x.dtype())) {
    fail<ErrorKind::Value>(
        "local_response_norm: needs a floating (batch, channels, ...) and a positive size, not ", x.dtype(),
        " of shape ", x.shape(), " and ", size);
  }
  if (x.numel() == 0) return clone(x);
  const Var squares =
      pad(square(widened(x)), Shape(2 * (x.rank() - 2), 0) + Shape{size / 2, (size - 1) / 2}, "constant", 0);
  const Var power = mean(movedim(unfold(squares, 1, x.size(1), 1), {-1}, {2}), {1});
  return cast(x * pow(mul_add(power, alpha, offset), -beta), x.dtype());
}

Var pairwise_distance(const Var& a, const Var& b, double order, double eps, bool keepdim) {
  return cast(vector_norm(widened(a) - widened(b) + eps, order, {-1}, keepdim),
              real_dtype(inexact_dtype(promote(a.dtype(), b.dtype()))));
}

Var pdist(const Var& x, double order) {
  if (x.rank() != 2) fail("pdist: needs a matrix, not shape ", x.shape());
  if (!(order >= 0)) fail("pdist: p must not be negative, but is ", order);
  const Vars pairs = unbind(triangle_indices(true, x.size(0), x.size(0), 1, x.device()), 0);
  return vector_norm(index_select(x, 0, pairs[0]) - index_select(x, 0, pairs[1]), order, {1});
}

// From the differences, since expanding the square would cancel for close points. The rows of `a` go in
// blocks, so that without gradients the differences never all exist at once.
Var cdist(const Var& a, const Var& b, double order) {
  constexpr int64_t kBlockElements = 1 << 18;
  if (a.rank() < 2 || b.rank() < 2 || a.size(-1) != b.size(-1))
    fail("cdist: cannot compare the rows of ", a.shape(), " and ", b.shape());
  if (!is_floating(a.dtype()) || a.dtype() != b.dtype())
    fail("cdist: needs one floating dtype, not ", a.dtype(), " and ", b.dtype());
  if (!(order >= 0)) fail("cdist: p must not be negative, but is ", order);
  const Var others = unsqueeze(b, -3);
  Vars blocks = split(a, ceil_div(kBlockElements, std::max<int64_t>(b.numel(), 1)), -2);
  for (Var& block : blocks) block = vector_norm(unsqueeze(block, -2) - others, order, {-1});
  return blocks.size() == 1 ? blocks[0] : cat(blocks, -2);
}

}  // namespace tg
