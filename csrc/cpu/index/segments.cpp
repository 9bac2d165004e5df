#include "kernels/host/segments.h"

#include <cmath>

#include "core/thread_pool.h"
#include "cpu/isa.h"
#include "kernels/copy.h"

namespace tg::kernels::cpu {
namespace {

constexpr int64_t kSegmentStrip = 256;

// A strip of the columns of one run. Its results and its gradient start at these elements of their tensors.
template <class T>
struct Segment {
  const T* x;
  int64_t rows, width, stride;
  int64_t result, gradient, gradient_stride;

  // totals[c] = combine(... combine(start, x[0, c]) ..., x[rows - 1, c])
  template <class Step>
  void fold(double start, double* __restrict totals, Step combine) const {
    std::fill_n(totals, width, start);
    for (int64_t r = 0; r < rows; ++r) {
      for (int64_t c = 0; c < width; ++c) totals[c] = combine(totals[c], x[r * stride + c], c);
    }
  }
  // Its part of `whole` gets slope(x[r, c], c).
  template <class Slope>
  void spread(T* __restrict whole, Slope slope) const {
    for (int64_t r = 0; r < rows; ++r) {
      for (int64_t c = 0; c < width; ++c)
        whole[gradient + r * gradient_stride + c] = static_cast<T>(slope(x[r * stride + c], c));
    }
  }

  void reduce(const Segments& segments, double* totals) const {
    const auto by = [&](auto combine) { fold(segments.start, totals, combine); };
    const auto or_nan = [](double value, double extreme) { return std::isnan(value) ? value : extreme; };
    switch (segments.combine) {
      case Combine::Multiply: return by([](double a, double b, int64_t) { return a * b; });
      case Combine::Max: return by([&](double a, double b, int64_t) { return or_nan(b, b > a ? b : a); });
      case Combine::Min: return by([&](double a, double b, int64_t) { return or_nan(b, b < a ? b : a); });
      default: return by([](double a, double b, int64_t) { return a + b; });
    }
  }
};

template <class T, class Visit>
void for_segments(int dim, const Tensor& x, const Tensor& bounds, const Visit& visit) {
  const int64_t length = x.size(dim);
  const int64_t count = bounds.size(-1) - 1;
  const int64_t outer = bounds.numel() / (count + 1);
  const int64_t inner = count_elements(x.shape().last(-dim - 1));
  if (count == 0 || outer == 0 || inner == 0) return;
  Tensor slices = x.viewed({outer, length, inner});
  if (!slices || (inner > 1 && slices.stride(2) != 1))
    slices = copied(x, x.dtype()).viewed({outer, length, inner});
  const Tensor edges = contiguous(bounds, DType::Int64);
  const int64_t strips = ceil_div(inner, kSegmentStrip);
  const int64_t cost = 2 * (length / count + 2) * std::min(inner, kSegmentStrip);
  parallel_ranges(outer * strips * count, grain_for(cost), [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t run = task % count;
      const int64_t column = task / count % strips * kSegmentStrip;
      const int64_t slice = task / count / strips;
      const int64_t* edge = edges.data<int64_t>() + slice * (count + 1) + run;
      const int64_t first = std::clamp<int64_t>(edge[0], 0, length);
      visit(Segment<T>{slices.data<T>() + slice * slices.stride(0) + first * slices.stride(1) + column,
                       std::clamp<int64_t>(edge[1], first, length) - first,
                       std::min(kSegmentStrip, inner - column), slices.stride(1),
                       (slice * count + run) * inner + column, (slice * length + first) * inner + column,
                       inner});
    }
  });
}

template <class T>
void spread_over_product(const Segment<T>& run, double start, const T* seeds, T* gradient) {
  double zeros[kSegmentStrip];
  double others[kSegmentStrip];
  run.fold(0, zeros, [](double count, double x, int64_t) { return count + (x == 0 ? 1 : 0); });
  run.fold(start, others, [](double product, double x, int64_t) { return product * (x == 0 ? 1 : x); });
  run.spread(gradient, [&](double x, int64_t c) {
    const double slope = seeds[c] * others[c] / (x == 0 ? 1 : x);
    return zeros[c] > (x == 0 ? 1 : 0) ? 0 : slope;
  });
}

template <class T>
void spread_over_ties(const Segment<T>& run, const Segments& segments, const T* seeds, T* gradient) {
  double extremes[kSegmentStrip];
  double shares[kSegmentStrip];
  run.reduce(segments, extremes);
  const auto attains = [&](double x, int64_t c) { return std::isnan(x) || x == extremes[c]; };
  run.fold(0, shares, [&](double ties, double x, int64_t c) { return ties + (attains(x, c) ? 1 : 0); });
  for (int64_t c = 0; c < run.width; ++c)
    shares[c] = seeds[c] / (shares[c] + (attains(segments.start, c) ? 1 : 0));
  run.spread(gradient, [&](double x, int64_t c) { return attains(x, c) ? shares[c] : 0; });
}

}  // namespace

void reduce_segments(const Segments& segments, const Tensor& x, const Tensor& bounds, const Tensor& out) {
  with_real_type(x.dtype(), [&]<class T>(T) {
    for_segments<T>(segments.dim, x, bounds, [&](const Segment<T>& run) {
      double totals[kSegmentStrip];
      run.reduce(segments, totals);
      if (segments.is_mean && (run.rows > 0 || !segments.has_start)) {
        for (int64_t c = 0; c < run.width; ++c) totals[c] /= static_cast<double>(run.rows);
      }
      std::copy_n(totals, run.width, out.data<T>() + run.result);
    });
  });
}

void segments_backward(const Segments& segments, const Tensor& seed, const Tensor& x, const Tensor& bounds,
                       const Tensor& gradient) {
  const Tensor all_seeds = contiguous(seed, x.dtype());
  fill_zero(gradient);
  with_real_type(x.dtype(), [&]<class T>(T) {
    for_segments<T>(segments.dim, x, bounds, [&](const Segment<T>& run) {
      const T* seeds = all_seeds.data<T>() + run.result;
      if (segments.combine == Combine::Multiply)
        return spread_over_product(run, segments.start, seeds, gradient.data<T>());
      if (segments.combine != Combine::Add) return spread_over_ties(run, segments, seeds, gradient.data<T>());
      const double share = segments.is_mean ? 1 / static_cast<double>(run.rows) : 1;
      run.spread(gradient.data<T>(), [&](T, int64_t c) { return seeds[c] * share; });
    });
  });
}

}  // namespace tg::kernels::cpu
