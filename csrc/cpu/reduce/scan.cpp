#include "kernels/scan.h"

#include <atomic>
#include <bit>
#include <cmath>
#include <optional>

#include "core/allocator.h"
#include "core/thread_pool.h"
#include "cpu/even_split.h"
#include "cpu/isa.h"
#include "kernels/copy.h"

namespace tg::kernels::cpu {
namespace {

// Floats accumulate in double, and integers wrap around.
template <class T>
using Running = std::conditional_t<std::is_same_v<T, float>, double,
                                   std::conditional_t<std::is_integral_v<T>, uint64_t, T>>;

// A product whose power of two is kept apart whenever it strays far from 1.
template <class T>
class ScaledProduct {
 public:
  ScaledProduct() = default;
  ScaledProduct(T value, int64_t exponent) : value_(value), exponent_(exponent) {}

  T scaled_value() const { return value_; }
  int64_t exponent() const { return exponent_; }
  void multiply(T factor) {
    if constexpr (std::is_integral_v<T>) {
      value_ *= factor;
    } else {
      value_ = tamed(value_ * tamed(factor));
    }
  }
  T value() const {
    if constexpr (!std::is_integral_v<T>) {
      if (exponent_ != 0 && value_ != T{})
        return shifted(value_, static_cast<int>(std::clamp<int64_t>(exponent_, -5000, 5000)));
    }
    return value_;
  }

 private:
  static T shifted(T x, int exponent) {
    if constexpr (std::is_same_v<T, Complex>) {
      return {std::ldexp(x.real(), exponent), std::ldexp(x.imag(), exponent)};
    } else {
      // A product with a power of two rounds as ldexp does, and costs no call.
      return std::abs(exponent) < 1023 ? x * std::bit_cast<double>(int64_t{exponent + 1023} << 52)
                                       : std::ldexp(x, exponent);
    }
  }
  T tamed(T x) {
    const double size = std::max(std::abs(std::real(x)), std::abs(std::imag(x)));
    // One test for zero and the usual sizes, since a mask's zeros would defeat a branch.
    const double probe = size + static_cast<double>(size == 0);
    if ((probe > 0x1p-500 && probe < 0x1p500) || !std::isfinite(size)) return x;
    exponent_ += std::ilogb(size);
    return shifted(x, -std::ilogb(size));
  }

  T value_ = 1;
  int64_t exponent_ = 0;
};

// By the vector loop. There is none for a short row, nor for one with an extreme factor.
template <class T>
std::optional<ScaledProduct<double>> chained_product(const T* factors, int64_t count) {
  double value = 0;
  double exponent = 0;
  if (count < 16 || !loops<T>().multiply_along(factors, count, &value, &exponent)) return std::nullopt;
  return ScaledProduct<double>(value, static_cast<int64_t>(exponent));
}

// The same, with a long row in parts that threads share.
template <class T>
std::optional<ScaledProduct<double>> row_product(const T* factors, int64_t count) {
  if (count <= grain_for(1)) return chained_product(factors, count);
  const int64_t length = even_length(count, grain_for(1), 64);
  const int64_t parts = (count + length / 2) / length;
  CachedVector<std::optional<ScaledProduct<double>>> products(parts);
  parallel_for(parts, [&](int64_t i) {
    products[i] = chained_product(factors + i * length, i + 1 < parts ? length : count - i * length);
  });
  double value = 1;
  int64_t exponent = 0;
  for (const auto& part : products) {
    if (!part) return std::nullopt;
    int shift = 0;
    value = std::frexp(value * part->scaled_value(), &shift);
    exponent += part->exponent() + shift;
  }
  return ScaledProduct<double>(value, exponent);
}

// A scan's input and output as (outer, length, lanes), so that a vector holds several lanes. One that is
// contiguous along the length instead is transposed, a tile at a time, while that is in the cache.
template <class T>
class SideBySide {
 public:
  static constexpr int64_t kWidestStrip = 1024;
  struct Strip {
    int64_t outer, first, width;
  };

  // `out` may have a length of 1.
  SideBySide(const Tensor& x, int dim, const Tensor& out) {
    const int64_t inner = count_elements(x.shape().last(-dim - 1));
    const bool is_last = inner == 1 && kTransposes;
    const auto in_three = [&](const Tensor& tensor) {
      const int64_t length = tensor.size(dim);
      const int64_t outer = tensor.numel() / (length * inner);
      if (!is_last) return tensor.viewed({outer, length, inner});
      const Tensor rows = tensor.viewed({1, outer, length});
      return rows ? rows.transposed() : rows;
    };
    if (x.dtype() == dtype_of<T>()) x_ = in_three(x);
    if (!x_ || (x_.stride(2) != 1 && !(kTransposes && x_.stride(1) == 1)))
      x_ = in_three(contiguous(x, dtype_of<T>()));
    out_ = in_three(out);
  }

  // Calls body(strip) for each. The cost is that of one element.
  template <class Body>
  void for_each_strip(int64_t cost, const Body& body) const {
    const int64_t lanes = x_.size(2);
    const int64_t widest = lies_along(x_) || lies_along(out_) ? kTileLanes : kWidestStrip;
    const bool is_shared = x_.size(0) == 1 && x_.numel() > grain_for(cost) && lanes >= 32;
    const int64_t width = is_shared ? even_length(lanes, widest, 16) : even_grain(lanes, widest, 16);
    const int64_t strips = ceil_div(lanes, width);
    const int64_t tasks = x_.size(0) * strips;
    const int64_t grain = even_grain(tasks, grain_for(cost * x_.size(1) * std::min(lanes, width)));
    parallel_ranges(tasks, grain, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t first = task % strips * width;
        body(Strip{task / strips, first, std::min(width, lanes - first)});
      }
    });
  }

  // Calls scan(from, rows, to) for each tile, from the top. Both have contiguous rows, and they may be the
  // same. `to` is null if the output has a length of 1.
  template <class Scan>
  void for_each_tile(Strip strip, const Scan& scan) const {
    const int64_t length = x_.size(1);
    const bool has_output = out_.size(1) == length;
    const bool turns_output = has_output && lies_along(out_);
    const int64_t height = lies_along(x_) || turns_output ? kTileRows : length;
    alignas(64) T tile[kTransposes ? kTileRows * kTileLanes : 1];
    for (int64_t row = 0; row < length; row += height) {
      const int64_t rows = std::min(height, length - row);
      simd::Matrix<const T> from{at(x_, strip, row), x_.stride(1), 1};
      simd::Matrix<T> to{has_output ? at(out_, strip, row) : nullptr, out_.stride(1), 1};
      if constexpr (kTransposes) {
        if (lies_along(x_)) {
          transpose(from.data, x_.stride(2), tile, kTileLanes, strip.width, rows);
          from = {tile, kTileLanes, 1};
        }
        if (turns_output) {
          scan(from, rows, simd::Matrix<T>{tile, kTileLanes, 1});
          transpose(tile, kTileLanes, to.data, out_.stride(2), rows, strip.width);
          continue;
        }
      }
      scan(from, rows, to);
    }
  }

  T* first_results(Strip strip) const { return at(out_, strip, 0); }

 private:
  static constexpr bool kTransposes = std::is_floating_point_v<T>;
  static constexpr int64_t kTileLanes = 80;
  static constexpr int64_t kTileRows = 192 / sizeof(T);

  // The vector loop turns whole squares, which a few rows do not repay.
  static void transpose(const T* from, int64_t from_stride, T* to, int64_t to_stride, int64_t rows,
                        int64_t columns) {
    if (rows > 4) return loops<T>().transpose(from, from_stride, to, to_stride, rows, columns);
    for (int64_t r = 0; r < rows; ++r) {
      for (int64_t c = 0; c < columns; ++c) to[c * to_stride + r] = from[r * from_stride + c];
    }
  }
  static bool lies_along(const Tensor& tensor) { return tensor.size(2) > 1 && tensor.stride(2) != 1; }
  static T* at(const Tensor& tensor, Strip strip, int64_t row) {
    return tensor.data<T>() + strip.outer * tensor.stride(0) + row * tensor.stride(1) +
           strip.first * tensor.stride(2);
  }

  Tensor x_, out_;
};

// The running products, or only their ends. Returns false if a factor is extreme.
template <class T>
bool multiply_side_by_side(Tensor x, int dim, Tensor out) {
  const int64_t inner = count_elements(x.shape().last(-dim - 1));
  if (inner > 1 && inner < 8) {
    x = x.transposed(0, dim);
    out = out.transposed(0, dim);
    dim = -x.rank();
  }
  const Staged results(out, dtype_of<T>());
  const SideBySide<T> lanes(x, dim, results.tensor());
  std::atomic<bool> is_done{true};
  lanes.for_each_strip(2, [&](auto strip) {
    double values[lanes.kWidestStrip];
    double exponents[lanes.kWidestStrip];
    std::fill_n(values, strip.width, 1.0);
    std::fill_n(exponents, strip.width, 0.0);
    const auto multiply = [&](simd::Matrix<const T> from, int64_t rows, simd::Matrix<T> to) {
      if (!loops<T>().multiply_down(from, rows, strip.width, values, exponents, to)) is_done = false;
    };
    lanes.for_each_tile(strip, multiply);
    if (out.size(dim) == x.size(dim)) return;
    // One more factor of 1 gives the products as plain numbers.
    T* ends = lanes.first_results(strip);
    std::fill_n(ends, strip.width, T{1});
    multiply({ends, 0, 1}, 1, {ends, 0, 1});
  });
  if (is_done) results.commit();
  return is_done;
}

// Calls body(first lane's number, count, x's lanes, out's lanes) with `dim` made contiguous in both.
template <class T, class Body>
void for_lanes(const Tensor& x, int dim, const Tensor& out, const Body& body) {
  if (out.numel() == 0) return;
  const Tensor lanes = contiguous(x.with_dim_last(dim), dtype_of<T>());
  const Staged results(out.with_dim_last(dim), dtype_of<T>());
  const int64_t count = out.numel() / out.size(dim);
  parallel_ranges(count, even_grain(count, grain_for(3 * out.size(dim) + x.size(dim) + 16)),
                  [&](int64_t begin, int64_t end) {
                    body(begin, end - begin, lanes.data<T>() + begin * x.size(dim),
                         results.data<T>() + begin * out.size(dim));
                  });
  results.commit();
}

// Calls body(lane number, x's lane, out's lane).
template <class T, class Body>
void for_each_lane(const Tensor& x, int dim, const Tensor& out, const Body& body) {
  const int64_t length = x.size(dim);
  const int64_t kept = out.size(dim);
  for_lanes<T>(x, dim, out, [&](int64_t first, int64_t count, const T* lanes, T* results) {
    for (int64_t i = 0; i < count; ++i) body(first + i, lanes + i * length, results + i * kept);
  });
}

template <class T>
void divide_by_factors(ScaledProduct<double> whole, const T* factors, int64_t count, double* others) {
  const auto exponent = static_cast<int>(std::clamp<int64_t>(whole.exponent(), -1300, 1300));
  const double numerator = std::ldexp(whole.scaled_value(), exponent / 2);
  const double scale = std::ldexp(1.0, exponent - exponent / 2);
  parallel_ranges(count, even_grain(count, grain_for(4), 64), [&](int64_t begin, int64_t end) {
    loops<T>().divide_by_each(numerator, factors + begin, scale, others + begin, end - begin);
  });
}

// For finite factors whose product is this zero. Only the place of a lone zero gets more than a sign.
template <class T>
void products_beside_zero(double zero, const T* factors, int64_t count, double* others) {
  for (int64_t i = 0; i < count; ++i) others[i] = zero * factors[i];
  const T* first = std::find(factors, factors + count, T{0});
  if (std::find(first + 1, factors + count, T{0}) != factors + count) return;
  ScaledProduct<double> rest;
  for (const T* factor = factors; factor < factors + count; ++factor) {
    if (factor != first) rest.multiply(*factor);
  }
  others[first - factors] = rest.value();
}

template <class T>
void add_side_by_side(const Tensor& x, int dim, const Tensor& out) {
  const Staged results(out, dtype_of<T>());
  const SideBySide<T> lanes(x, dim, results.tensor());
  lanes.for_each_strip(1, [&](auto strip) {
    Running<T> totals[lanes.kWidestStrip];
    std::fill_n(totals, strip.width, Running<T>{});
    lanes.for_each_tile(strip, [&](simd::Matrix<const T> from, int64_t rows, simd::Matrix<T> to) {
      for (int64_t row = 0; row < rows; ++row) {
        const T* terms = from.data + row * from.row_stride;
        T* sums = to.data + row * to.row_stride;
        for (int64_t i = 0; i < strip.width; ++i)
          sums[i] = static_cast<T>(totals[i] += static_cast<Running<T>>(terms[i]));
      }
    });
  });
  results.commit();
}

// Running sums along the last dimension. Several rows go together, since each sum waits for the one before.
template <class T, int Together>
void add_along_rows(const T* terms, T* sums, int64_t rows, int64_t length, bool is_reversed) {
  const int64_t step = is_reversed ? -1 : 1;
  for (; rows >= Together; rows -= Together, terms += Together * length, sums += Together * length) {
    Running<T> totals[Together] = {};
    for (int64_t done = 0, i = is_reversed ? length - 1 : 0; done < length; ++done, i += step) {
#pragma GCC unroll 4
      for (int r = 0; r < Together; ++r)
        sums[r * length + i] = static_cast<T>(totals[r] += static_cast<Running<T>>(terms[r * length + i]));
    }
  }
  if constexpr (Together > 1) add_along_rows<T, 1>(terms, sums, rows, length, is_reversed);
}

}  // namespace

void linear_scan(const Tensor& factor, const Tensor& term, int dim, bool is_reversed, const Tensor& out) {
  const int64_t length = out.size(dim);
  const int64_t first = is_reversed ? length - 1 : 0;
  const int64_t step = is_reversed ? -1 : 1;
  with_compute_type(out.dtype(), [&]<class T>(T) {
    const int64_t inner = count_elements(out.shape().last(-dim - 1));
    const bool lies_across =
        std::is_floating_point_v<T> && term.stride(dim) > 1 && out.numel() >= 16 * length;
    if (!factor && !is_reversed && (inner > 1 || lies_across) && out.numel() > 0)
      return add_side_by_side<T>(term, dim, out);
    if (!factor) {
      return for_lanes<T>(term, dim, out, [&](int64_t, int64_t count, const T* terms, T* sums) {
        add_along_rows<T, 4>(terms, sums, count, length, is_reversed);
      });
    }
    const Tensor factors = contiguous(factor.with_dim_last(dim), dtype_of<T>());
    for_each_lane<T>(term, dim, out, [&](int64_t lane, const T* terms, T* results) {
      const T* lane_factors = factors.data<T>() + lane * length;
      Running<T> total{};
      for (int64_t done = 0, i = first; done < length; ++done, i += step) {
        if (done > 0) total *= static_cast<Running<T>>(lane_factors[i]);
        total += static_cast<Running<T>>(terms[i]);
        results[i] = static_cast<T>(total);
      }
    });
  });
}

void running_product(const Tensor& x, int dim, const Tensor& out) {
  const int64_t length = x.size(dim);
  const bool keeps_all = out.size(dim) > 1;
  with_compute_type(out.dtype(), [&]<class T>(T) {
    if constexpr (std::is_floating_point_v<T>) {
      const bool has_long_rows = !keeps_all && x.stride(dim) == 1 && length >= 64;
      if (x.numel() >= 256 && x.numel() >= 8 * length && !has_long_rows &&
          multiply_side_by_side<T>(x, dim, out))
        return;
    }
    for_each_lane<T>(x, dim, out, [&](int64_t, const T* factors, T* results) {
      if constexpr (std::is_floating_point_v<T>) {
        if (const auto product = keeps_all ? std::nullopt : row_product(factors, length))
          return void(results[0] = static_cast<T>(product->value()));
      }
      ScaledProduct<Running<T>> product;
      for (int64_t i = 0; i < length; ++i) {
        product.multiply(static_cast<Running<T>>(factors[i]));
        if (keeps_all) results[i] = static_cast<T>(product.value());
      }
      if (!keeps_all) results[0] = static_cast<T>(product.value());
    });
  });
}

// The whole product over each factor, where none is extreme. Otherwise what comes before it times what
// comes after it, either of which may leave the range while their product does not.
void products_of_others(const Tensor& x, const Tensor& out) {
  if (out.numel() == 0) return;
  const int64_t length = x.size(-1);
  with_real_type(x.dtype(), [&]<class T>(T) {
    const Tensor rows = contiguous(x, dtype_of<T>());
    parallel_ranges(x.numel() / length, grain_for(4 * length), [&](int64_t begin, int64_t end) {
      const Scratch<int64_t> exponents(length);
      for (int64_t row = begin; row < end; ++row) {
        const T* factors = rows.data<T>() + row * length;
        double* others = out.data<double>() + row * length;
        if (const auto whole = row_product(factors, length)) {
          if (whole->scaled_value() != 0) {
            divide_by_factors(*whole, factors, length, others);
          } else {
            products_beside_zero(whole->scaled_value(), factors, length, others);
          }
          continue;
        }
        ScaledProduct<double> before;
        ScaledProduct<double> after;
        for (int64_t i = 0; i < length; before.multiply(factors[i++])) {
          others[i] = before.scaled_value();
          exponents[i] = before.exponent();
        }
        for (int64_t i = length - 1; i >= 0; after.multiply(factors[i--]))
          others[i] =
              ScaledProduct(others[i] * after.scaled_value(), exponents[i] + after.exponent()).value();
      }
    });
  });
}

void running_log_sum_exp(const Tensor& x, int dim, const Tensor& out) {
  if (is_complex(x.dtype())) {
    // The term with the larger real part chooses the logarithm's branch, as in logaddexp.
    return for_each_lane<Complex>(x, dim, out, [&](int64_t, const Complex* values, Complex* results) {
      results[0] = values[0];
      for (int64_t i = 1; i < x.size(dim); ++i) {
        const auto [low, high] =
            std::minmax(values[i], results[i - 1], [](Complex a, Complex b) { return a.real() < b.real(); });
        results[i] = low.real() == -INFINITY ? high : high + std::log(1.0 + std::exp(low - high));
      }
    });
  }
  for_each_lane<double>(x, dim, out, [&](int64_t, const double* values, double* results) {
    double total = results[0] = values[0];
    for (int64_t i = 1; i < x.size(dim); ++i) {
      const double gap = total == values[i] ? 0 : std::abs(total - values[i]);
      total = results[i] = std::max(total, values[i]) + std::log1p(std::exp(-gap));
    }
  });
}

}  // namespace tg::kernels::cpu
