#include "ops/nn/resampling.h"

#include <cmath>
#include <numbers>

#include "autograd/exporting/described.h"
#include "autograd/families.h"
#include "kernels/resample.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/logic.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/rearrange.h"
#include "ops/shape/creation.h"
#include "ops/shape/image_layout.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

using kernels::far_cubic;
using kernels::kCubicSlope;
using kernels::near_cubic;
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
    if (8 * std::ssize(taps_.entries) < taps_.sources) return adjoint_of_few(seed);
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
  // Where most sources are never read, a scatter spares listing them all.
  Var adjoint_of_few(const Var& seed) const {
    std::vector<int64_t> outputs;
    std::vector<int64_t> sources;
    std::vector<double> weights;
    for (int64_t j = 0; j < taps_.outputs(); ++j) outputs.resize(taps_.ends[j + 1], j);
    for (const Taps::Entry& entry : taps_.entries) {
      sources.push_back(entry.source);
      weights.push_back(entry.weight);
    }
    const auto listed = [&]<class T>(const std::vector<T>& values, int ones) {
      return to_device(Var(Tensor::from<T>(values, Shape{std::ssize(values)} + Shape(ones, 1))),
                       seed.device());
    };
    const Var terms =
        index_select(seed, dim_, listed(outputs, 0)) * cast(listed(weights, -dim_ - 1), seed.dtype());
    Shape shape = seed.shape();
    shape.at(dim_) = taps_.sources;
    return index_slices("interpolate", expand(zeros({}, seed.dtype(), seed.device()), shape), dim_,
                        listed(sources, 0), terms)
        .adding()
        .result();
  }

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
    if (filter == Filter::Linear && !antialiases) {
      const auto below = static_cast<int64_t>(centre + 1) - 1;
      const double rest = std::max(centre - static_cast<double>(below), 0.0);
      taps.add(below, 1 - rest);
      return taps.add(below + 1, rest);
    }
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
    taps.ends.reserve(to + 1);
    taps.entries.reserve(2 * to);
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
  // The last dimension's loop is the slowest, so it runs when the tensor is smallest, or lies transposed.
  const bool starts_across = count_elements(sizes) > count_elements(from) || (is_bytes && filters_images) ||
                             kernels::has_turned_planes(result.as_stored());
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

}  // namespace tg
