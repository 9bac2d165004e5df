// The functions of resampling.h that read an image at a grid of points, and make such grids.
#include "kernels/host/grids.h"
#include "kernels/resample.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/logic.h"
#include "ops/elementwise/spacing.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/patches.h"
#include "ops/indexing/rearrange.h"
#include "ops/linalg/products.h"
#include "ops/nn/resampling.h"
#include "ops/shape/creation.h"
#include "ops/shape/joining.h"
#include "ops/shape/recomputed.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

using kernels::far_cubic;
using kernels::GridSampling;
using kernels::kCubicSlope;
using kernels::near_cubic;

// One dimension of grid_sample's input.
struct GridAxis {
  // A position, and its share of the result.
  struct Corner {
    Var index, weight;
  };

  int64_t size;
  GridSampling sampling;

  // Brings a position inside, unless the padding is zeros. On an edge its gradient is zero.
  Var padded(Var position) const {
    if (sampling.padding == GridSampling::Zeros) return position;
    if (const int64_t span = sampling.aligns_corners ? size - 1 : size;
        sampling.padding == GridSampling::Reflection && span > 0) {
      const double low = sampling.aligns_corners ? 0 : -0.5;
      position = span + low - abs(remainder(position - low, 2 * span) - span);
    }
    return where(le(position, 0), 0, where(ge(position, size - 1), size - 1, position));
  }

  // Whatever lies outside reads the border of zeros that the input was given.
  Corner corner(const Var& position, const Var& weight) const {
    return {cast(clamp(detach(position), -1, size), DType::Int64) + 1, weight};
  }

  std::vector<Corner> corners(const Var& coordinate) const {
    const auto length = static_cast<double>(size);
    Var position = mul_add(coordinate, (sampling.aligns_corners ? length - 1 : length) / 2, (length - 1) / 2);
    if (sampling.mode == GridSampling::Nearest) return {corner(round(padded(position)), 1)};
    if (sampling.mode == GridSampling::Linear) position = padded(position);
    const Var below = floor(detach(position));
    const Var t = where(isinf(position), 0, position - below);
    if (sampling.mode == GridSampling::Linear) return {corner(below, 1 - t), corner(below + 1, t)};
    return {corner(padded(below - 1), far_cubic(t + 1, kCubicSlope)),
            corner(padded(below), near_cubic(t, kCubicSlope)),
            corner(padded(below + 1), near_cubic(1 - t, kCubicSlope)),
            corner(padded(below + 2), far_cubic(2 - t, kCubicSlope))};
  }
};

// (batch, channels, sizes with a border...) at (batch, 1, points, rank) -> (batch, channels, points)
Var sample_points(const Var& bordered, const Var& points, GridSampling sampling) {
  // Each corner's index counts through the flattened input.
  const int rank = bordered.rank() - 2;
  std::vector<GridAxis::Corner> corners{{0, 1}};
  for (int d = 0; d < rank; ++d) {
    const GridAxis axis{bordered.size(d + 2) - 2, sampling};
    std::vector<GridAxis::Corner> finer;
    for (const auto& step : axis.corners(select(points, -1, rank - 1 - d))) {
      for (const auto& [index, weight] : corners)
        finer.push_back({mul_add(index, bordered.size(d + 2), step.index), weight * step.weight});
    }
    corners = std::move(finer);
  }
  const Var table = flatten(bordered, 2);
  Var total;
  for (const auto& [index, weight] : corners)
    total = add_optional(total, take_along_dim(table, index, 2) * weight);
  return total;
}

// (x, grid) -> samples
class GridSample final : public FusedOnCpu {
 public:
  explicit GridSample(GridSampling sampling) : FusedOnCpu("grid_sample"), sampling_(sampling) {}

  Specs infer(const Operands& in) const override {
    return {{in[0].shape().first(2) + in[1].shape().without_last(1).last(in[1].size(-1)), in[0].dtype()}};
  }
  void run(const Operands& in, const Operands& out) const override {
    cpu::grid_sample(sampling_, in[0], in[1], out[0]);
  }
  void run_backward(const Operands& in, const Operands& gradients) const override {
    cpu::grid_sample_backward(sampling_, in[0], in[1], in[2], gradients[0], gradients[1]);
  }

  Vars composite(VarSpan inputs) const override {
    const Var& x = inputs[0];
    const Var& grid = inputs[1];
    const int rank = x.rank() - 2;
    const Var bordered = pad(x, Shape(2 * rank, 1), "constant", 0);
    const Var points = unsqueeze(flatten(grid, 1, -2), 1);
    const auto formula = [sampling = sampling_](VarSpan in) { return sample_points(in[0], in[1], sampling); };
    // Each block gives the whole input a gradient, so there are no more of them than its corners repay.
    const int64_t corners = sampling_.corners(rank);
    const int64_t work = checked_multiply("grid_sample", points.numel() / rank, corners * (x.size(1) + 4));
    const int64_t count =
        std::min(work / std::max(4 * block_elements(x.device()), bordered.numel()), points.size(2));
    // Four corners keep only a few times the result, and are faster whole.
    Vars blocks = count > 1 && corners > 4 ? split_evenly(points, count, 2) : Vars();
    for (Var& block : blocks) block = recomputed("grid_sample", {bordered, block}, formula);
    const Var samples = blocks.empty() ? formula({bordered, points}) : cat(blocks, 2);
    return {unflatten(samples, 2, grid.shape().without_last(1).last(rank))};
  }

 private:
  GridSampling sampling_;
};

}  // namespace

Var grid_sample(const Var& x, const Var& grid, std::string_view mode, std::string_view padding,
                bool aligns_corners) {
  if (mode != "bilinear" && mode != "nearest" && mode != "bicubic")
    fail<ErrorKind::Value>("grid_sample: mode is 'bilinear', 'nearest' or 'bicubic', not '", mode, "'");
  if (padding != "zeros" && padding != "border" && padding != "reflection")
    fail<ErrorKind::Value>("grid_sample: padding_mode is 'zeros', 'border' or 'reflection', not '", padding,
                           "'");
  const int rank = x.rank() - 2;
  if (rank < 1 || rank > 3 || grid.rank() != x.rank() || grid.size(0) != x.size(0) || grid.size(-1) != rank ||
      count_elements(x.shape().last(rank)) == 0)
    fail("grid_sample: cannot sample an input of shape ", x.shape(), " on a grid of shape ", grid.shape());
  if (!is_floating(x.dtype()) || x.dtype() != grid.dtype())
    fail("grid_sample: needs one floating dtype, not ", x.dtype(), " and ", grid.dtype());
  using Grid = GridSampling;
  const auto op = Op::make<GridSample>(GridSampling{mode == "nearest"    ? Grid::Nearest
                                                    : mode == "bilinear" ? Grid::Linear
                                                                         : Grid::Cubic,
                                                    padding == "zeros"    ? Grid::Zeros
                                                    : padding == "border" ? Grid::Border
                                                                          : Grid::Reflection,
                                                    aligns_corners});
  const Vars inputs{widened(x), widened(grid)};
  const bool has_kernel = count_elements(x.shape().last(rank)) <= Grid::kLargestPlane;
  return cast(has_kernel ? (*op)(inputs) : op->composite(inputs)[0], x.dtype());
}

Var affine_grid(const Var& matrices, const Shape& shape, bool aligns_corners) {
  const int rank = shape.size() - 2;
  if (rank < 1 || !is_floating(matrices.dtype()) || matrices.shape() != Shape{shape[0], rank, rank + 1} ||
      std::ranges::min(shape.last(rank)) < 1) {
    fail<ErrorKind::Value>("affine_grid: ", matrices.dtype(), " matrices of shape ", matrices.shape(),
                           " do not fit the size ", shape, "; images take floating (batch, 2, 3)");
  }
  const Var wide = widened(matrices);
  Vars coordinates;
  for (int d = -1; d >= -rank; --d) {
    const int64_t size = shape.at(d);
    const double end = aligns_corners && size > 1 ? 1 : 1 - 1 / static_cast<double>(size);
    coordinates.push_back(
        view(linspace(-end, end, size, wide.dtype(), wide.device()), Shape{size} + Shape(-d - 1, 1)));
  }
  coordinates.push_back(full({}, 1, wide.dtype(), wide.device()));
  const Var points = flatten(stack(broadcast_tensors(coordinates), -1), 0, -2);
  return cast(unflatten(matmul(points, transpose(wide)), 1, shape.last(rank)), matrices.dtype());
}

}  // namespace tg
