// Scaled dot-product attention over a batch of heads, and rotary position embedding.
#pragma once

#include "kernels/kernel.h"

namespace tg::kernels {

// q (..., heads, queries, dim), k (..., groups, keys, dim), v (..., groups, keys, value_dim), with heads a
// multiple of groups. The mask is bool or additive, and broadcasts to (..., heads, queries, keys).
struct AttentionInputs {
  const Tensor &q, &k, &v;
  const Tensor& mask;        // may be undefined
  const Tensor& random_key;  // undefined without dropout
};

struct Attention {
  double scale, dropout;
  bool is_causal;
  bool is_mixed = false;  // as kernels/host/precision.h means it
};

// statistics (..., heads, queries, 2) keeps what the backward pass needs of each query's softmax.
TG_KERNEL(void, attention, const Attention& settings, const AttentionInputs& in, const Tensor& out,
          const Tensor& statistics);
TG_KERNEL(void, attention_backward, const Attention& settings, const AttentionInputs& in, const Tensor& out,
          const Tensor& statistics, const Tensor& dout, const Tensor& dq, const Tensor& dk, const Tensor& dv);

// Sums again each element of out = weights rows that is not finite, without the terms whose weight is zero.
// The three are float32 or float64 and have one batch shape, and `out` is contiguous.
TG_KERNEL(void, resum_skipping_zeros, const Tensor& weights, const Tensor& rows, const Tensor& out);

// Turns the pairs of x (..., length, dim) by the angles whose cos and sin are (length, dim / 2).
TG_KERNEL(void, rope, const Tensor& x, const Tensor& cos, const Tensor& sin, bool is_interleaved,
          bool is_inverse, const Tensor& y);

}  // namespace tg::kernels
