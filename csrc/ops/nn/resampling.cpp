#include "ops/nn/resampling.h"
#include "ops/elementwise/spacing.h"

#include <cmath>
#include <numbers>

#include "autograd/exporting/described.h"
#include "autograd/families.h"
#include "kernels/resample.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/logic.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/patches.h"
#include "ops/indexing/rearrange.h"
#include "ops/linalg/products.h"
#include "ops/shape/creation.h"
#include "ops/shape/image_layout.h"
#include "ops/shape/recomputed.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

using kernels::Taps;

class Resample final : public Linear, public Described {
 public:
  Resample(Taps taps, int dim, bool is_gradient = false)
      : Linear("interpolate"), taps_(std::move(taps)), dim_(dim), is_gradient_(is_gradient) {}

  Specs infer(const Operands& in) const override {
    Shape shape = in[0].shape();
    shape.at(dim_) = taps_.outputs();
    const bool keeps_pixels = in[0].rank() + dim_ > 1 && in[0].size(1) > kernels::kMostColours;
    return {keeps_pixels ? images_like(in[0], shape, in[0].dtype(), is_gradient_)
                         : Spec{shape, in[0].dtype()}};
  }
  void run(const Operands& in, const Operands& out) const override {
    kernels::resample(taps_, in[0], dim_, out[0]);
  }
  Var adjoint(const Var& seed, const Saved&) const override {
    return apply<Resample>({seed}, taps_.transposed(), dim_, true);
  }
  Description describe(const Operands&) const override {
    std::vector<int64_t> sources;
    std::vector<double> weights;
    for (const Taps::Entry& entry : taps_.entries) {
      sources.push_back(entry.source);
      weights.push_back(entry.weight);
    }
    return {"resample", {{"dim", dim_}, {"ends", taps_.ends}, {"sources", sources}, {"weights", weights}}};
  }

 private:
  Taps taps_;
  int dim_;
  bool is_gradient_;
};

enum class Filter : uint8_t { Nearest, NearestExact, Area, Linear, Cubic, Lanczos };

Filter parse_filter(std::string_view mode, const Shape& shape) {
  if (mode == "nearest") return Filter::Nearest;
  if (mode == "nearest-exact") return Filter::NearestExact;
  if (mode == "area") return Filter::Area;
  const int rank = mode == "linear"                                               ? 3
                   : mode == "bilinear" || mode == "bicubic" || mode == "lanczos" ? 4
                   : mode == "trilinear"                                          ? 5
                                                                                  : 0;
  if (rank == 0) {
    fail<ErrorKind::NotImplemented>(
        "interpolate: mode is 'nearest', 'nearest-exact', 'linear', 'bilinear', 'bicubic', 'lanczos', "
        "'trilinear' or 'area', not '",
        mode, "'");
  }
  if (rank != shape.size())
    fail<ErrorKind::NotImplemented>("interpolate: mode '", mode, "' needs ", rank,
                                    " dimensions, but the shape is ", shape);
  return mode == "bicubic" ? Filter::Cubic : mode == "lanczos" ? Filter::Lanczos : Filter::Linear;
}

// Keys's cubic convolution kernel, within distance 1 and from there to 2. `a` is its slope at 1.
template <class T>
T near_cubic(const T& distance, double a) {
  return (distance * (a + 2) - (a + 3)) * distance * distance + 1;
}
template <class T>
T far_cubic(const T& distance, double a) {
  return (distance - 1) * (distance - 2) * (distance - 2) * a;
}
constexpr double kCubicSlope = -0.75;
constexpr double kAntialiasedCubicSlope = -0.5;

double normalized_sinc(double x) {
  return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x);
}

// How one dimension changes.
struct Resize {
  int64_t from, to;
  double step;  // input positions for each output position
  Filter filter;
  bool aligns_corners, antialiases;
  bool ignores_factor;

  // In float, as in PyTorch: its rounding decides which neighbour is taken.
  int64_t nearest(int64_t j) const {
    if (ignores_factor) return to == from ? j : j / 2;
    const double centre = static_cast<double>(j) + (filter == Filter::NearestExact ? 0.5 : 0);
    const double position =
        from < (1 << 22) ? static_cast<float>(centre * static_cast<float>(step)) : centre * step;
    return std::min(static_cast<int64_t>(position), from - 1);
  }

  double weight_at(double distance) const {
    const double a = antialiases ? kAntialiasedCubicSlope : kCubicSlope;
    if (filter == Filter::Linear) return std::max(1 - distance, 0.0);
    if (filter == Filter::Lanczos)
      return distance < 3 ? normalized_sinc(distance) * normalized_sinc(distance / 3) : 0;
    return distance < 1 ? near_cubic(distance, a) : distance < 2 ? far_cubic(distance, a) : 0;
  }

  // With antialiasing the filter widens with the step, and its part inside the input is scaled to sum to 1.
  void add_filtered(Taps& taps, int64_t j) const {
    const double shift = aligns_corners && !antialiases ? 0 : 0.5;
    const double centre = (static_cast<double>(j) + shift) * step - shift;
    const double width = antialiases ? std::max(step, 1.0) : 1;
    const double reach = width * (filter == Filter::Linear ? 1 : filter == Filter::Cubic ? 2 : 3);
    const size_t first = taps.entries.size();
    double total = 0;
    for (auto i = static_cast<int64_t>(std::ceil(centre - reach)); static_cast<double>(i) < centre + reach;
         ++i) {
      if (antialiases && (i < 0 || i >= from)) continue;
      const double weight = weight_at(std::abs(static_cast<double>(i) - centre) / width);
      taps.add(i, weight);
      total += weight;
    }
    for (Taps::Entry& entry : std::span(taps.entries).subspan(first)) entry.weight /= total;
  }

  Taps taps() const {
    Taps taps{from};
    for (int64_t j = 0; j < to; ++j) {
      if (filter == Filter::Area) {
        const int64_t begin = j * from / to;
        const int64_t end = ceil_div((j + 1) * from, to);
        for (int64_t i = begin; i < end; ++i) taps.add(i, 1 / static_cast<double>(end - begin));
      } else if (filter <= Filter::NearestExact) {
        taps.add(nearest(j), 1);
      } else {
        add_filtered(taps, j);
      }
      taps.finish_output();
    }
    return taps;
  }

  Var resized_bytes(const Var& x, int dim) const {
    Taps weights = taps();
    const bool is_long = weights.has_long_sum();
    if (!is_long) weights.round_for_bytes();
    if (!is_long && x.device() == Device::Cpu) return apply<Resample>({x}, std::move(weights), dim);
    const Var sums = apply<Resample>({cast(x, DType::Float64)}, std::move(weights), dim);
    return cast(clamp(sums + 0.5, 0, 255), DType::UInt8);
  }

  Var resized(const Var& x, int dim) const {
    if (from == to &&
        (step == 1 || ignores_factor || filter == Filter::Area || (filter == Filter::Linear && !antialiases)))
      return x;
    if (is_floating(x.dtype())) return apply<Resample>({x}, taps(), dim);
    if (x.dtype() == DType::UInt8) return resized_bytes(x, dim);
    std::vector<int64_t> sources(to);
    for (int64_t j = 0; j < to; ++j) sources[j] = nearest(j);
    return index_select(x, dim, Var(Tensor::from<int64_t>(sources, {to})));
  }
};

// For the nearest pixels of these images alone, PyTorch takes a side that stays or doubles to have a factor
// of exactly 1 or 2.
bool rounds_factors(const Var& x, const Shape& sizes) {
  if (sizes.size() != 2) return false;
  return sizes[0] + sizes[1] <= 128 || (x.size(1) > 3 && !x.as_stored().is_provisional() &&
                                        x.value().permuted({-4, -2, -1, -3}).is_contiguous());
}

// One dimension of grid_sample's input.
struct GridAxis {
  // A position, and its share of the result.
  struct Corner {
    Var index, weight;
  };

  int64_t size;
  std::string_view padding;
  bool aligns_corners;

  // Brings a position inside, unless the padding is zeros. On an edge its gradient is zero.
  Var padded(Var position) const {
    if (padding == "zeros") return position;
    if (const int64_t span = aligns_corners ? size - 1 : size; padding == "reflection" && span > 0) {
      const double low = aligns_corners ? 0 : -0.5;
      position = span + low - abs(remainder(position - low, 2 * span) - span);
    }
    return where(le(position, 0), 0, where(ge(position, size - 1), size - 1, position));
  }

  // Whatever lies outside reads the border of zeros that the input was given.
  Corner corner(const Var& position, const Var& weight) const {
    return {cast(clamp(detach(position), -1, size), DType::Int64) + 1, weight};
  }

  std::vector<Corner> corners(const Var& coordinate, std::string_view mode) const {
    const auto length = static_cast<double>(size);
    Var position = mul_add(coordinate, (aligns_corners ? length - 1 : length) / 2, (length - 1) / 2);
    if (mode == "nearest") return {corner(round(padded(position)), 1)};
    if (mode == "bilinear") position = padded(position);
    const Var below = floor(detach(position));
    const Var t = where(isinf(position), 0, position - below);
    if (mode == "bilinear") return {corner(below, 1 - t), corner(below + 1, t)};
    return {corner(padded(below - 1), far_cubic(t + 1, kCubicSlope)),
            corner(padded(below), near_cubic(t, kCubicSlope)),
            corner(padded(below + 1), near_cubic(1 - t, kCubicSlope)),
            corner(padded(below + 2), far_cubic(2 - t, kCubicSlope))};
  }
};

// (batch, channels, sizes with a border...) at (batch, 1, points, rank) -> (batch, channels, points)
Var sample_points(const Var& bordered, const Var& points, std::string_view mode, std::string_view padding,
                  bool aligns_corners) {
  // Each corner's index counts through the flattened input.
  const int rank = bordered.rank() - 2;
  std::vector<GridAxis::Corner> corners{{0, 1}};
  for (int d = 0; d < rank; ++d) {
    const GridAxis axis{bordered.size(d + 2) - 2, padding, aligns_corners};
    std::vector<GridAxis::Corner> finer;
    for (const auto& step : axis.corners(select(points, -1, rank - 1 - d), mode)) {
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

}  // namespace

Var interpolate(const Var& x, const Shape& sizes, const std::vector<double>& factors, std::string_view mode,
                std::optional<bool> aligns_corners, bool antialiases) {
  const Filter filter = parse_filter(mode, x.shape());
  if (aligns_corners && filter < Filter::Linear)
    fail<ErrorKind::Value>("interpolate: align_corners does not apply to mode '", mode, "'");
  const bool filters_images = filter >= Filter::Linear && sizes.size() == 2;
  if (antialiases && !filters_images)
    fail<ErrorKind::Value>("interpolate: antialias applies to 'bilinear', 'bicubic' and 'lanczos', not to '",
                           mode, "'");
  if (filter == Filter::Lanczos && (!antialiases || aligns_corners.value_or(false)))
    fail<ErrorKind::Value>("interpolate: mode 'lanczos' needs antialias=True, and cannot align the corners");
  const Shape from = x.shape().last(sizes.size());
  if (count_elements(from) == 0 || std::ranges::min(sizes) < 1)
    fail("interpolate: cannot resize ", from, " to ", sizes);
  const Shape shape = x.shape().first(2) + sizes;
  const bool mixes = filter > Filter::NearestExact;
  const bool is_bytes = x.dtype() == DType::UInt8;
  if (mixes && !is_bytes && !is_floating(x.dtype()))
    fail("interpolate: mode '", mode, "' needs a floating or uint8 tensor, not ", x.dtype());
  if (count_elements(shape) == 0) return reshape(x, shape);
  // Memory that cannot be had is refused here, before the taps grow towards it.
  Tensor::empty({std::ranges::max(sizes), 8}, DType::Float64);

  // As in PyTorch, an image of bytes is resized across, rounded, and then resized down. Others round once.
  const bool rounds_once = is_bytes && mixes && !filters_images;
  Var result = rounds_once ? cast(x, DType::Float32) : mixes ? widened(x) : x;
  // The last dimension's loop is the slowest, so it runs when the tensor is smallest.
  const bool starts_across = count_elements(sizes) > count_elements(from) || (is_bytes && filters_images);
  for (int turn = 0; turn < sizes.size(); ++turn) {
    const int d = starts_across ? sizes.size() - 1 - turn : turn;
    const bool ignores_factor = filter == Filter::Nearest && rounds_factors(x, sizes) &&
                                (sizes[d] == from[d] || sizes[d] == 2 * from[d]);
    Resize axis{from[d], sizes[d], 0, filter, aligns_corners.value_or(false), antialiases, ignores_factor};
    if (axis.aligns_corners) {
      axis.step = axis.to > 1 ? static_cast<double>(axis.from - 1) / static_cast<double>(axis.to - 1) : 0;
    } else {
      axis.step =
          factors.empty() ? static_cast<double>(axis.from) / static_cast<double>(axis.to) : 1 / factors[d];
    }
    // Rows of whole pixels are combined as they lie. The pass across parts the colours.
    if (turn == 0 && d == 0 && sizes.size() == 2 && sizes[1] != from[1] && x.device() == Device::Cpu &&
        result.size(-3) <= kernels::kMostColours && kernels::has_interleaved_colours(result.value())) {
      result = movedim(axis.resized(movedim(result, {-3}, {-1}), -3), {-1}, {-3});
    } else {
      result = axis.resized(result, d - sizes.size());
    }
  }
  if (rounds_once) result = clamp(round(result), 0, 255);
  return result.is(x) ? clone(x) : cast(result, x.dtype());
}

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

  const Var bordered = pad(widened(x), Shape(2 * rank, 1), "constant", 0);
  const Var points = unsqueeze(flatten(widened(grid), 1, -2), 1);
  const auto formula = [mode = std::string(mode), padding = std::string(padding), aligns_corners](
                           VarSpan in) { return sample_points(in[0], in[1], mode, padding, aligns_corners); };
  // Each block gives the whole input a gradient, so there are no more of them than its corners repay.
  const int64_t corners = mode == "nearest" ? 1 : int64_t{1} << (mode == "bilinear" ? rank : 2 * rank);
  const int64_t work = checked_multiply("grid_sample", points.numel() / rank, corners * (x.size(1) + 4));
  const int64_t count =
      std::min(work / std::max(4 * block_elements(x.device()), bordered.numel()), points.size(2));
  // Four corners keep only a few times the result, and are faster whole.
  Vars blocks = count > 1 && corners > 4 ? split_evenly(points, count, 2) : Vars();
  for (Var& block : blocks) block = recomputed("grid_sample", {bordered, block}, formula);
  const Var samples = blocks.empty() ? formula({bordered, points}) : cat(blocks, 2);
  return cast(unflatten(samples, 2, grid.shape().without_last(1).last(rank)), x.dtype());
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
