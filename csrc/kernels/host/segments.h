// Reductions of runs of slices, and sums of picked rows. The GPU runs these ops' composites instead.
#pragma once

#include <optional>

#include "kernels/index.h"

namespace tg::kernels {

// x (before..., length, after...) is cut along `dim`, which counts from the end, by the int64 bounds
// (before..., count + 1). A bound outside the length counts as the nearer end.
struct Segments {
  int dim;
  Combine combine;
  bool is_mean;
  double start;    // of each reduction
  bool has_start;  // without one, the mean of nothing is NaN
};

namespace cpu {

// All but the bounds are float32 or all are float64. `out` and `gradient` are contiguous.
void reduce_segments(const Segments& segments, const Tensor& x, const Tensor& bounds, const Tensor& out);
// Ties share the gradient, and the start counts among them.
void segments_backward(const Segments& segments, const Tensor& seed, const Tensor& x, const Tensor& bounds,
                       const Tensor& gradient);

// out[bags[e], :] += weights[e] table[ids[e], :], from zero, as `sparse_product` does. The weights may be
// undefined, and a long sum does not drift.
void sum_bags(const Tensor& table, const Tensor& ids, const Tensor& bags, const Tensor& weights,
              const Tensor& out);

}  // namespace cpu
}  // namespace tg::kernels
