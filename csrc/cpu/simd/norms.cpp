// Layer norm, RMS norm and batch norm, forward and backward.
#include "cpu/simd/layers.h"
#include "cpu/simd/vec.h"

namespace tg::simd::TG_ISA {
namespace {

// The Moments of `count` elements. sum(term) adds up term(x) over vectors x of them.
template <class T, class Sum>
TG_INLINE Moments<T> moments_at(T shrink, int64_t count, double epsilon, bool is_centred, const Sum& sum) {
  const double share = 1 / static_cast<double>(count);
  T mean = 0;
  T mean_error = 0;
  const auto centred = [&](Vec<T> x) TG_LAMBDA_INLINE { return x * shrink - mean; };
  if (is_centred) {
    mean = static_cast<T>(sum(centred) * share);
    // Exact for equal elements, so that they do not deviate. In float32 the cast sees to that.
    const double error = sum(centred);
    mean_error = static_cast<T>(sizeof(T) == 4 ? error * share : error / static_cast<double>(count));
  }
  const double variance = share * sum([&](Vec<T> x) TG_LAMBDA_INLINE {
                            const Vec<T> deviation = centred(x) - mean_error;
                            return deviation * deviation;
                          });
  const double scale = 1 / __builtin_sqrt(variance + epsilon * shrink * shrink);
  return {shrink, mean, mean_error, static_cast<T>(scale), static_cast<T>(variance)};
}

template <class T, class Sum>
[[gnu::noinline]] Moments<T> moments_of_huge(int64_t count, double epsilon, bool is_centred, const Sum& sum) {
  const auto shrink = static_cast<T>(sizeof(T) == 4 ? 0x1p-80 : 0x1p-600);
  const Moments<T> shrunk = moments_at(shrink, count, epsilon, is_centred, sum);
  if (shrunk.variance != 0) return shrunk;
  // Equal elements leave epsilon alone under the root, and it may not survive the shrinking.
  return {1, (shrunk.mean + shrunk.mean_error) / shrink, 0, static_cast<T>(1 / __builtin_sqrt(epsilon)), 0};
}

// Maps x to (x - mean) / sqrt(variance + epsilon).
template <class T>
struct Standardizer {
  Moments<T> moments;

  template <class Sum>
  TG_INLINE static Standardizer measure(int64_t count, double epsilon, bool is_centred, const Sum& sum) {
    const Moments<T> plain = moments_at(T{1}, count, epsilon, is_centred, sum);
    if (plain.variance < kInfinity<T>) [[likely]]
      return {plain};
    return {moments_of_huge<T>(count, epsilon, is_centred, sum)};
  }

  // The backward pass measures a row again, which costs less than it would to store and fetch the
  // moments: the row is in cache by then.
  TG_INLINE static Standardizer of_row(const NormRows<T>& rows, const T* x) {
    const int64_t width = rows.width;
    return measure(width, rows.epsilon, rows.is_centred, [x, width](auto term) TG_LAMBDA_INLINE {
      return sum_over<T>(width, [&](auto at) TG_LAMBDA_INLINE { return term(at.load(x)); });
    });
  }

  TG_INLINE Vec<T> operator()(Vec<T> x) const {
    return ((x * moments.shrink - moments.mean) - moments.mean_error) * moments.scale;
  }
  TG_INLINE T inverse_deviation() const { return moments.scale * moments.shrink; }
};

// y = standardized(x) weight + bias
template <class T>
void norm_by_row(const NormRows<T>& rows, const T* bias, T* y) {
  const T* x = rows.x;
  const T* weight = rows.weight;
  for (int64_t r = 0; r < rows.rows; ++r, x += rows.width, y += rows.width) {
    const auto standardize = Standardizer<T>::of_row(rows, x);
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
void norm_backward_by_row(const NormRows<T>& rows, const T* dy, T* dx, T* dweight, T* dbias) {
  const int64_t width = rows.width;
  const double share = 1 / static_cast<double>(width);
  const T* x = rows.x;
  const T* weight = rows.weight;
  for (int64_t r = 0; r < rows.rows; ++r, x += width, dy += width) {
    const auto standardize = Standardizer<T>::of_row(rows, x);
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

// Rows that are narrower than a vector, turned so that each has a lane.
template <class T>
struct NarrowRows {
  Vec<T> columns[kLanes<T>];

  TG_INLINE NarrowRows(const T* x, int64_t rows, int64_t width) {
#pragma GCC unroll 16
    for (int r = 0; r < kLanes<T>; ++r) columns[r] = r < rows ? load_first(x + r * width, width) : Vec<T>{};
    transpose_registers<T>(columns);
  }
  TG_INLINE void store_to(T* y, int64_t rows, int64_t width) {
    transpose_registers<T>(columns);
    for (int r = 0; r < rows; ++r) store_first(y + r * width, columns[r], width);
  }

  // As a Standardizer does. It fails if a variance is not finite.
  TG_INLINE bool standardize(const NormRows<T>& rows, Vec<T>& scale) {
    const int64_t width = rows.width;
    // The second pass takes out the first one's rounding error.
    for (int pass = 0; rows.is_centred && pass < 2; ++pass) {
      Vec<T> mean{};
      for (int c = 0; c < width; ++c) mean += columns[c];
      mean /= static_cast<T>(width);
      for (int c = 0; c < width; ++c) columns[c] -= mean;
    }
    Vec<T> squares{};
    for (int c = 0; c < width; ++c) squares += columns[c] * columns[c];
    if (any(~(squares < kInfinity<T>))) return false;
    const double share = 1 / static_cast<double>(width);
    for (int r = 0; r < kLanes<T>; ++r)
      scale[r] = static_cast<T>(1 / __builtin_sqrt(squares[r] * share + rows.epsilon));
    for (int c = 0; c < width; ++c) columns[c] *= scale;
    return true;
  }
};

template <class T>
TG_INLINE NormRows<T> lanes_from(NormRows<T> rows, int64_t first) {
  rows.rows = smaller(kLanes<T>, rows.rows - first);
  rows.x += first * rows.width;
  return rows;
}

template <class T>
void norm(const NormRows<T>& all, const T* bias, T* y) {
  const int64_t width = all.width;
  if (width >= kLanes<T>) return norm_by_row(all, bias, y);
  for (int64_t first = 0; first < all.rows; first += kLanes<T>) {
    const NormRows<T> rows = lanes_from(all, first);
    NarrowRows<T> z(rows.x, rows.rows, width);
    if (Vec<T> scale{}; !z.standardize(rows, scale)) {
      norm_by_row(rows, bias, y + first * width);
      continue;
    }
    for (int c = 0; c < width; ++c) {
      const Vec<T> value = rows.weight ? z.columns[c] * rows.weight[c] : z.columns[c];
      z.columns[c] = bias ? value + bias[c] : value;
    }
    z.store_to(y + first * width, rows.rows, width);
  }
}

template <class T>
void norm_backward(const NormRows<T>& all, const T* dy, T* dx, T* dweight, T* dbias) {
  const int64_t width = all.width;
  if (width >= kLanes<T>) return norm_backward_by_row(all, dy, dx, dweight, dbias);
  for (int64_t first = 0; first < all.rows; first += kLanes<T>) {
    const NormRows<T> rows = lanes_from(all, first);
    T* out = dx ? dx + first * width : nullptr;
    NarrowRows<T> z(rows.x, rows.rows, width);
    Vec<T> scale{};
    if (!z.standardize(rows, scale)) {
      norm_backward_by_row(rows, dy + first * width, out, dweight, dbias);
      continue;
    }
    NarrowRows<T> g(dy + first * width, rows.rows, width);
    Vec<T> mean_g{};
    Vec<T> mean_gz{};
    for (int c = 0; c < width; ++c) {
      // Without epsilon, the lanes that have no row hold NaN.
      if (dweight)
        dweight[c] += sum_lanes(lanes_below<Vec<T>>(rows.rows) ? g.columns[c] * z.columns[c] : Vec<T>{});
      if (dbias) dbias[c] += sum_lanes(g.columns[c]);
      if (rows.weight) g.columns[c] *= rows.weight[c];
      mean_g += g.columns[c];
      mean_gz += g.columns[c] * z.columns[c];
    }
    if (!dx) continue;
    mean_g = rows.is_centred ? mean_g / static_cast<T>(width) : Vec<T>{};
    mean_gz /= static_cast<T>(width);
    for (int c = 0; c < width; ++c) g.columns[c] = (g.columns[c] - mean_g - z.columns[c] * mean_gz) * scale;
    g.store_to(out, rows.rows, width);
  }
}

// Stores value(cursor) along a row. The last vector of a long row moves back over its neighbour, which costs
// less than a masked store.
template <class T, class Value>
TG_INLINE void fill_row(T* out, int64_t width, Value value) {
  const auto fill = [&](auto at) TG_LAMBDA_INLINE { at.store(out, value(at)); };
  if (width < kLanes<T>) return fill(Cursor<T, true>{0, width});
  for (int64_t i = 0; i + kLanes<T> < width; i += kLanes<T>) fill(Cursor<T, false>{i});
  fill(Cursor<T, false>{width - kLanes<T>});
}

// A channel's rows are short and far apart, so the processor does not foresee the next one.
template <class T>
TG_INLINE void fetch_next_row(const Channel& channel, const T* row, int64_t index) {
  __builtin_prefetch(row + channel.stride + index);
}

template <class T>
Moments<T> batch_norm(const Channel& channel, const T* x, double epsilon, const T* weight, const T* bias,
                      T* y) {
  const auto sum = [x, channel](auto term) TG_LAMBDA_INLINE {
    if (channel.stride == channel.width)
      return sum_over<T>(channel.rows * channel.width,
                         [&](auto at) TG_LAMBDA_INLINE { return term(at.load(x)); });
    double total = 0;
    for (int64_t r = 0; r < channel.rows; ++r)
      total += sum_over<T>(channel.width, [&](auto at) TG_LAMBDA_INLINE {
        fetch_next_row(channel, x + r * channel.stride, at.index);
        return term(at.load(x + r * channel.stride));
      });
    return total;
  };
  const auto standardize = Standardizer<T>::measure(channel.rows * channel.width, epsilon, true, sum);
  for (int64_t r = 0; r < channel.rows; ++r) {
    const T* row = x + r * channel.stride;
    const T gain = weight ? weight[r * channel.parameter_step] : 1;
    const T shift = bias ? bias[r * channel.parameter_step] : 0;
    fill_row(y + r * channel.stride, channel.width, [&](auto at) TG_LAMBDA_INLINE {
      fetch_next_row(channel, y + r * channel.stride, at.index);
      return standardize(at.load(row)) * gain + shift;
    });
  }
  return standardize.moments;
}

// The formula of norm_backward, with one weight for each row.
template <class T>
void batch_norm_backward(const Channel& channel, const T* x, const Moments<T>& moments, const T* weight,
                         const T* dy, T* dx, T* dweight, T* dbias) {
  const Standardizer<T> standardize{moments};
  const int64_t step = channel.parameter_step;
  double sum_dy = 0;
  double sum_dy_z = 0;
  double sum_g = 0;
  double sum_gz = 0;
  for (int64_t r = 0; r < channel.rows; ++r) {
    const T* row = x + r * channel.stride;
    const T* seeds = dy + r * channel.stride;
    // This sum comes first, so that both rows are fetched from memory at once.
    const double with_z = sum_over<T>(channel.width, [&](auto at) TG_LAMBDA_INLINE {
      fetch_next_row(channel, seeds, at.index);
      fetch_next_row(channel, row, at.index);
      return at.load(seeds) * standardize(at.load(row));
    });
    const double plain = sum_over<T>(channel.width, [&](auto at) TG_LAMBDA_INLINE { return at.load(seeds); });
    sum_g += weight ? plain * weight[r * step] : plain;
    sum_gz += weight ? with_z * weight[r * step] : with_z;
    sum_dy = step == 0 ? sum_dy + plain : plain;
    sum_dy_z = step == 0 ? sum_dy_z + with_z : with_z;
    dbias[r * step] = static_cast<T>(sum_dy);
    dweight[r * step] = static_cast<T>(sum_dy_z);
  }
  const auto count = static_cast<double>(channel.rows * channel.width);
  const auto mean_g = static_cast<T>(sum_g / count);
  const auto mean_gz = static_cast<T>(sum_gz / count);
  for (int64_t r = 0; dx && r < channel.rows; ++r) {
    const int64_t start = r * channel.stride;
    const T gain = weight ? weight[r * step] : 1;
    fill_row(dx + start, channel.width, [&](auto at) TG_LAMBDA_INLINE {
      fetch_next_row(channel, dx + start, at.index);
      return (at.load(dy + start) * gain - mean_g - standardize(at.load(x + start)) * mean_gz) *
             standardize.inverse_deviation();
    });
  }
}

}  // namespace

template <class T>
void install_batch_norm(LayerLoops<T>& loops) {
  loops.batch_norm = batch_norm<T>;
  loops.batch_norm_backward = batch_norm_backward<T>;
}
template void install_batch_norm(LayerLoops<float>&);
template void install_batch_norm(LayerLoops<double>&);

void install_norms(Table& table) {
  table.f32.norm = norm<float>;
  table.f64.norm = norm<double>;
  table.f32.norm_backward = norm_backward<float>;
  table.f64.norm_backward = norm_backward<double>;
}

}  // namespace tg::simd::TG_ISA
