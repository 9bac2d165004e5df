// Reductions of runs of slices, and sums of picked rows. The GPU runs these ops' composites instead.
#pragma once

#include <optional>

#include "kernels/checks.h"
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

// How the rows that a bag's ids name become one.
struct BagPooling {
  enum Mode : uint8_t { Sum, Mean, Max };
  Mode mode;
  int64_t padding;  // an id that belongs to no bag, or -1

  static constexpr Bounds kFirstOffset{"embedding_bag: the first offset", 0, 0, ErrorKind::Runtime};
  static Bounds lengths_among(int64_t ids) {
    return {"embedding_bag: the lengths of the bags, from one offset to the next,", 0,
            static_cast<double>(ids), ErrorKind::Runtime};
  }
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

// Row b of `out` pools the table's rows at ids[offsets[b] : offsets[b + 1]], or without offsets at row b of a
// matrix of ids. It checks both. The weights may be undefined, and so may the last two results, which are
// int64. `sources` is the bag of each id, with the number of bags for none; for Max, it is the id that gave
// each element of `out`, or -1. `sizes` counts each bag's ids, but not for Max.
void pool_bags(BagPooling pooling, const Tensor& table, const Tensor& ids, const Tensor& offsets,
               const Tensor& weights, const Tensor& out, const Tensor& sources, const Tensor& sizes);

}  // namespace cpu
}  // namespace tg::kernels
