#include "kernels/scan.h"

#include <atomic>
#include <cmath>
#include <optional>

#include "core/allocator.h"
#include "core/thread_pool.h"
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
      return std::ldexp(x, exponent);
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

// In several chains of the vector loop. There is none for a short row, nor for one with an extreme factor.
template <class T>
std::optional<ScaledProduct<double>> chained_product(const T* factors, int64_t count) {
  constexpr int kChains = 16;
  if (count < 2 * kChains) return std::nullopt;
  double values[kChains];
  double exponents[kChains] = {};
  std::fill_n(values, kChains, 1.0);
  const auto multiply = [&](const T* x, int64_t rows, int64_t width) {
    return loops<T>().multiply_down(x, rows, width, kChains, values, exponents, nullptr);
  };
  const int64_t rest = count % kChains;
  if (!multiply(factors, count / kChains, kChains) || !multiply(factors + count - rest, 1, rest))
    return std::nullopt;
  for (int half = kChains / 2; half > 0; half /= 2) {
    for (int i = 0; i < half; ++i) {
      values[i] *= values[i + half];
      exponents[i] += exponents[i + half];
    }
  }
  return ScaledProduct<double>(values[0], static_cast<int64_t>(exponents[0]));
}

// The same, with a long row in parts that threads share.
template <class T>
std::optional<ScaledProduct<double>> row_product(const T* factors, int64_t count) {
  const int64_t parts = count / grain_for(2);
  if (parts < 2) return chained_product(factors, count);
  CachedVector<std::optional<ScaledProduct<double>>> products(parts);
  parallel_for(parts, [&](int64_t i) {
    const int64_t first = i * grain_for(2);
    products[i] = chained_product(factors + first, i + 1 < parts ? grain_for(2) : count - first);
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

// The running products, or only their ends, with a product in each of the vector's lanes. Returns false if a
// factor is extreme.
template <class T>
bool multiply_side_by_side(Tensor x, int dim, Tensor out) {
  constexpr int64_t kStrip = 128;
  const int64_t length = x.size(dim);
  const bool keeps_all = out.size(dim) > 1;
  int64_t inner = count_elements(x.shape().last(-dim - 1));
  if (inner < 8) {
    x = x.transposed(0, dim);
    out = out.transposed(0, dim);
    inner = x.numel() / length;
  }
  const Tensor factors = contiguous(x, dtype_of<T>());
  const Staged results(out, dtype_of<T>());
  const int64_t strips = ceil_div(inner, kStrip);
  std::atomic<bool> is_done{true};
  const int64_t tasks = x.numel() / (length * inner) * strips;
  parallel_ranges(tasks, grain_for(2 * length * std::min(inner, kStrip)), [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t column = task % strips * kStrip;
      const int64_t width = std::min(kStrip, inner - column);
      const int64_t first = task / strips * length * inner + column;
      double values[kStrip];
      double exponents[kStrip] = {};
      std::fill_n(values, kStrip, 1.0);
      if (!loops<T>().multiply_down(factors.data<T>() + first, length, width, inner, values, exponents,
                                    keeps_all ? results.data<T>() + first : nullptr))
        is_done = false;
      if (keeps_all) continue;
      // One more factor of 1 gives the products as plain numbers.
      T* ends = results.data<T>() + task / strips * inner + column;
      std::fill_n(ends, width, T{1});
      loops<T>().multiply_down(ends, 1, width, width, values, exponents, ends);
    }
  });
  if (is_done) results.commit();
  return is_done;
}

// Calls body(lane number, x's lane, out's lane) with `dim` made contiguous in both.
template <class T, class Body>
void for_each_lane(const Tensor& x, int dim, const Tensor& out, const Body& body) {
  if (out.numel() == 0) return;
  const Tensor lanes = contiguous(x.with_dim_last(dim), dtype_of<T>());
  const Staged results(out.with_dim_last(dim), dtype_of<T>());
  parallel_ranges(out.numel() / out.size(dim), grain_for(4 * x.size(dim)), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      body(i, lanes.data<T>() + i * x.size(dim), results.data<T>() + i * out.size(dim));
  });
  results.commit();
}

// A running sum down the columns of contiguous (outer, length, inner), which needs no transposing.
template <class T>
void sum_down_columns(const Tensor& x, int64_t length, int64_t inner, const Tensor& out) {
  constexpr int64_t kStrip = 1024;
  const int64_t strips = ceil_div(inner, kStrip);
  const Tensor terms = contiguous(x, dtype_of<T>());
  const Staged results(out, dtype_of<T>());
  parallel_ranges(x.numel() / (length * inner) * strips, grain_for(length * std::min(inner, kStrip)),
                  [&](int64_t begin, int64_t end) {
                    for (int64_t task = begin; task < end; ++task) {
                      const int64_t column = task % strips * kStrip;
                      const int64_t width = std::min(kStrip, inner - column);
                      Running<T> totals[kStrip];
                      std::fill_n(totals, width, Running<T>{});
                      for (int64_t row = task / strips * length; row < (task / strips + 1) * length; ++row) {
                        const T* from = terms.data<T>() + row * inner + column;
                        T* to = results.data<T>() + row * inner + column;
                        for (int64_t i = 0; i < width; ++i)
                          to[i] = static_cast<T>(totals[i] += static_cast<Running<T>>(from[i]));
                      }
                    }
                  });
  results.commit();
}

}  // namespace

void linear_scan(const Tensor& factor, const Tensor& term, int dim, bool is_reversed, const Tensor& out) {
  const int64_t length = out.size(dim);
  const int64_t first = is_reversed ? length - 1 : 0;
  const int64_t step = is_reversed ? -1 : 1;
  with_compute_type(out.dtype(), [&]<class T>(T) {
    const int64_t inner = count_elements(out.shape().last(-dim - 1));
    if (!factor && !is_reversed && inner > 1 && out.numel() > 0)
      return sum_down_columns<T>(term, length, inner, out);
    const Tensor factors = factor ? contiguous(factor.with_dim_last(dim), dtype_of<T>()) : Tensor();
    for_each_lane<T>(term, dim, out, [&](int64_t lane, const T* terms, T* results) {
      const T* lane_factors = factors ? factors.data<T>() + lane * length : nullptr;
      Running<T> total{};
      for (int64_t done = 0, i = first; done < length; ++done, i += step) {
        if (lane_factors && done > 0) total *= static_cast<Running<T>>(lane_factors[i]);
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

// The whole product over each factor, where there is no zero. Otherwise what comes before it times what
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
        if (const auto whole = row_product(factors, length); whole && whole->scaled_value() != 0) {
          const auto exponent = static_cast<int>(std::clamp<int64_t>(whole->exponent(), -1300, 1300));
          const double numerator = std::ldexp(whole->scaled_value(), exponent / 2);
          const double scale = std::ldexp(1.0, exponent - exponent / 2);
          if (!std::isnan(numerator)) {
            parallel_ranges(length, grain_for(4), [&](int64_t first, int64_t last) {
              for (int64_t i = first; i < last; ++i) others[i] = numerator / factors[i] * scale;
            });
            continue;
          }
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
