// Layer norm and RMS norm, forward and backward.
#include "kernels/simd/vec.h"

namespace tg::simd::TG_ISA {
namespace {

// Maps a row's x to (x - mean) / sqrt(variance + epsilon). The backward pass measures the row again,
// which costs less than it would to store and fetch the statistics: the row is in cache by then.
template <class T>
class Standardizer {
 public:
  TG_INLINE Standardizer(const NormRows<T>& rows, const T* x) {
    if (!measure(rows, x)) [[unlikely]] {
      shrink_ = static_cast<T>(sizeof(T) == 4 ? 0x1p-80 : 0x1p-600);  // the sums overflowed
      measure_again(rows, x);
    }
  }

  TG_INLINE Vec<T> operator()(Vec<T> x) const { return ((x * shrink_ - mean_) - mean_error_) * scale_; }
  T inverse_deviation() const { return scale_ * shrink_; }

 private:
  TG_INLINE bool measure(const NormRows<T>& rows, const T* x) {
    const double share = 1 / static_cast<double>(rows.width);
    const auto centred = [&](auto at) TG_LAMBDA_INLINE { return at.load(x) * shrink_ - mean_; };
    mean_ = 0;
    if (rows.is_centred) {
      mean_ = static_cast<T>(sum_over<T>(rows.width, centred) * share);
      mean_error_ = static_cast<T>(sum_over<T>(rows.width, centred) * share);
    }
    const double squares = sum_over<T>(rows.width, [&](auto at) TG_LAMBDA_INLINE {
      const Vec<T> deviation = centred(at) - mean_error_;
      return deviation * deviation;
    });
    scale_ = static_cast<T>(1 / __builtin_sqrt(squares * share + rows.epsilon * shrink_ * shrink_));
    return squares < kInfinity<double>;
  }
  [[gnu::noinline]] void measure_again(const NormRows<T>& rows, const T* x) { measure(rows, x); }

  T shrink_ = 1, mean_ = 0, mean_error_ = 0, scale_ = 0;
};

// y = standardized(x) weight + bias
template <class T>
void norm(const NormRows<T>& rows, const T* bias, T* y) {
  const T* x = rows.x;
  const T* weight = rows.weight;
  for (int64_t r = 0; r < rows.rows; ++r, x += rows.width, y += rows.width) {
    const Standardizer<T> standardize(rows, x);
    for_vectors<T>(rows.width, [&](auto at) TG_LAMBDA_INLINE {
      Vec<T> value = standardize(at.load(x));
      if (weight) value *= at.load(weight);
      at.store(y, bias ? value + at.load(bias) : value);
    });
  }
}

// With z = standardized(x) and g = dy weight:  dx = (g - mean(g) - z mean(g z)) / deviation.
// RMS norm has no mean(g) term.
template <class T>
void norm_backward(const NormRows<T>& rows, const T* dy, T* dx, T* dweight, T* dbias) {
  const int64_t width = rows.width;
  const double share = 1 / static_cast<double>(width);
  const T* x = rows.x;
  const T* weight = rows.weight;
  for (int64_t r = 0; r < rows.rows; ++r, x += width, dy += width) {
    const Standardizer<T> standardize(rows, x);
    const auto g = [&](auto at)
                       TG_LAMBDA_INLINE { return weight ? at.load(dy) * at.load(weight) : at.load(dy); };
    const auto gz = [&](auto at) TG_LAMBDA_INLINE { return g(at) * standardize(at.load(x)); };
    const auto mean_g = static_cast<T>(rows.is_centred ? sum_over<T>(width, g) * share : 0);
    const auto mean_gz = static_cast<T>(sum_over<T>(width, gz) * share);
    for_vectors<T>(width, [&](auto at) TG_LAMBDA_INLINE {
      const Vec<T> z = standardize(at.load(x));
      if (dweight) at.store(dweight, at.load(dweight) + at.load(dy) * z);
      if (dbias) at.store(dbias, at.load(dbias) + at.load(dy));
      if (dx) at.store(dx + r * width, (g(at) - mean_g - z * mean_gz) * standardize.inverse_deviation());
    });
  }
}

}  // namespace

void install_norms(Table& table) {
  table.f32.norm = norm<float>;
  table.f64.norm = norm<double>;
  table.f32.norm_backward = norm_backward<float>;
  table.f64.norm_backward = norm_backward<double>;
}

}  // namespace tg::simd::TG_ISA
