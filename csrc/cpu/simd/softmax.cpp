// Softmax and its logarithm, forward and backward.
#include "cpu/simd/math.h"

namespace tg::simd::TG_ISA {
namespace {

// x - largest. Entries at +inf tie with each other, instead of giving NaN.
template <class V>
TG_INLINE V below(V x, V largest) {
  return x == kInfinity<Element<V>> ? V{} : x - largest;
}

// sum(exp(x - largest)) - 1. The largest term is 1, and summing the others apart keeps the digits of a result
// close to zero. Its ties are counted in integers, since a float32 stops counting at 2^24. A true comparison
// is -1.
template <class T>
TG_INLINE T sum_of_others(const T* x, int64_t width, T largest) {
  using V = Vec<T>;
  Bits<V> ties{};
  const double others = sum_over<T>(width, [&](auto at) TG_LAMBDA_INLINE {
    const V shifted = at.pad(below(at.load(x), splat<V>(largest)), -1);
    ties -= shifted == 0;
    return shifted == 0 ? V{} : exp(shifted);
  });
  return static_cast<T>(others + (sum_lanes(__builtin_convertvector(ties, V)) - 1));
}

template <class T>
TG_INLINE T largest_of(const T* x, int64_t width) {
  return largest_over<T>(width, [x](auto at) TG_LAMBDA_INLINE { return at.load(x); });
}

template <class T>
void log_sum_exp(const T* x, int64_t width, T* statistics) {
  statistics[0] = largest_of(x, width);
  statistics[1] = log1p(splat<Vec<T>>(sum_of_others(x, width, statistics[0])))[0];
}

// Short rows go through each pass together, so that none waits for its own maximum, sum and logarithm.
template <class T>
void log_softmax_rows(const T* x, T* y, int64_t rows, int64_t width) {
  const int64_t together = smaller(1 + 2048 / width, kLanes<T>);
  for (int64_t count = 0; rows > 0; rows -= count) {
    count = smaller(together, rows);
    T largest[kLanes<T>];
    T sums[kLanes<T>] = {};
    for (int64_t r = 0; r < count; ++r) largest[r] = largest_of(x + r * width, width);
    for (int64_t r = 0; r < count; ++r) sums[r] = sum_of_others(x + r * width, width, largest[r]);
    store(sums, log1p(load(sums)));
    for (int64_t r = 0; r < count; ++r, x += width, y += width) {
      const auto top = splat<Vec<T>>(largest[r]);
      const T log_sum = sums[r];
      for_vectors<T>(width, [&](auto at) TG_LAMBDA_INLINE { at.store(y, below(at.load(x), top) - log_sum); });
    }
  }
}

template <class T>
void scaled_softmax(const T* x, const T* statistics, T scale, T* y, int64_t width) {
  const auto largest = splat<Vec<T>>(statistics[0]);
  const T log_sum = statistics[1];
  for_vectors<T>(width, [&](auto at) TG_LAMBDA_INLINE {
    at.store(y, exp(below(at.load(x), largest) - log_sum) * scale);
  });
}

// y = exp(x - largest) / sum(exp(x - largest))
template <class T>
void softmax_rows(const T* x, T* y, int64_t rows, int64_t width, bool is_log) {
  using V = Vec<T>;
  if (is_log) return log_softmax_rows(x, y, rows, width);
  for (int64_t r = 0; r < rows; ++r, x += width, y += width) {
    const V largest = splat<V>(largest_of(x, width));
    const double total = sum_over<T>(width, [&](auto at) TG_LAMBDA_INLINE {
      const V e = exp(below(at.load(x), largest));
      at.store(y, e);
      return e;
    });
    const auto scale = static_cast<T>(1 / total);
    for_vectors<T>(width, [&](auto at) TG_LAMBDA_INLINE { at.store(y, at.load(y) * scale); });
  }
}

// The same down each column. The passes take a band of rows at a time, so that memory is read nearly in order
// and a column's state stays in registers.
template <class T, bool IsLog>
void softmax_down(const T* x, T* y, int64_t rows, int64_t width, int64_t stride) {
  using V = Vec<T>;
  constexpr int64_t kBand = 8;
  struct {
    V largest, others, lost;
    Bits<V> ties;
  } states[kSoftmaxColumns / kLanes<T>];
  // Calls visit(state, cursor, the first row's offset, the offset past the last row).
  const auto each_band = [&](auto visit) TG_LAMBDA_INLINE {
    for (int64_t r = 0; r < rows; r += kBand) {
      for_vectors<T>(width, [&](auto at) TG_LAMBDA_INLINE {
        visit(states[at.index / kLanes<T>], at, r * stride, smaller(r + kBand, rows) * stride);
      });
    }
  };
  const int64_t used = (width + kLanes<T> - 1) / kLanes<T>;
  for (int64_t i = 0; i < used; ++i) states[i] = {splat<V>(-kInfinity<T>), V{}, V{}, Bits<V>{}};
  // A NaN need not be the largest, since it reaches the sum.
  each_band([=](auto& s, auto at, int64_t row, int64_t end) TG_LAMBDA_INLINE {
    V largest = s.largest;
    for (; row < end; row += stride) largest = at_least(largest, at.load(x + row));
    s.largest = largest;
  });
  each_band([=](auto& s, auto at, int64_t row, int64_t end) TG_LAMBDA_INLINE {
    const V largest = s.largest;
    V band{};
    Bits<V> ties = s.ties;
    for (; row < end; row += stride) {
      const V shifted = below(at.load(x + row), largest);
      const V e = exp(shifted);
      if constexpr (!IsLog) at.store(y + row, e);
      ties -= shifted == 0;
      band += shifted == 0 ? V{} : e;
    }
    const V term = band - s.lost;  // Kahan's compensated sum
    const V total = s.others + term;
    s = {largest, total, (total - s.others) - term, ties};
  });
  for (int64_t i = 0; i < used; ++i) {
    auto& s = states[i];
    const V ties = __builtin_convertvector(s.ties, V);
    s.others = IsLog ? log1p(s.others + (ties - 1)) : 1 / (s.others + ties);
  }
  each_band([=](const auto& s, auto at, int64_t row, int64_t end) TG_LAMBDA_INLINE {
    const V largest = s.largest;
    const V others = s.others;
    for (; row < end; row += stride)
      at.store(y + row, IsLog ? below(at.load(x + row), largest) - others : at.load(y + row) * others);
  });
}

template <class T>
void softmax_columns(const T* x, T* y, int64_t rows, int64_t width, int64_t stride, bool is_log) {
  (is_log ? softmax_down<T, true> : softmax_down<T, false>)(x, y, rows, width, stride);
}

// softmax: dx = y (dy - sum(dy y));  log_softmax: dx = dy - exp(y) sum(dy)
template <class T>
void softmax_backward(const T* dy, const T* y, T* dx, int64_t rows, int64_t width, bool is_log) {
  using V = Vec<T>;
  for (int64_t r = 0; r < rows; ++r, dy += width, y += width, dx += width) {
    if (is_log) {
      const auto total =
          static_cast<T>(sum_over<T>(width, [dy](auto at) TG_LAMBDA_INLINE { return at.load(dy); }));
      for_vectors<T>(width,
                     [&](auto at) TG_LAMBDA_INLINE { at.store(dx, at.load(dy) - exp(at.load(y)) * total); });
    } else {
      const auto dot = static_cast<T>(
          sum_over<T>(width, [=](auto at) TG_LAMBDA_INLINE -> V { return at.load(dy) * at.load(y); }));
      for_vectors<T>(width,
                     [&](auto at) TG_LAMBDA_INLINE { at.store(dx, at.load(y) * (at.load(dy) - dot)); });
    }
  }
}

template <class T>
void install(Loops<T>& loops) {
  loops.softmax_rows = softmax_rows<T>;
  loops.softmax_columns = softmax_columns<T>;
  loops.softmax_backward = softmax_backward<T>;
  loops.log_sum_exp = log_sum_exp<T>;
  loops.scaled_softmax = scaled_softmax<T>;
}

}  // namespace

void install_softmax(Table& table) {
  install(table.f32);
  install(table.f64);
}

}  // namespace tg::simd::TG_ISA
