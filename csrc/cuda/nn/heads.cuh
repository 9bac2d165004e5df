// What all the attention kernels are given.
#pragma once

#include "cuda/common/arguments.cuh"

namespace tg::gpu {

// A tensor (batch, heads, rows, columns). Its rows are contiguous, unless it is the mask.
struct HeadMatrices {
  void* data;
  int64_t batch_stride, head_stride, row_stride;

#ifdef __CUDACC_RTC__
  template <class T>
  TG_INLINE T* row(int64_t batch, int64_t head, int64_t number) const {
    return static_cast<T*>(data) + batch * batch_stride + head * head_stride + number * row_stride;
  }
#endif
};

// An additive mask is in the inputs' type, or in the wider one that they are computed in.
enum class MaskKind : uint8_t { None, Bool, Same, Wide };

// What the backward pass needs of a query. A weight is exp(score - largest) inverse_total.
template <class C>
struct alignas(16) QueryTerms {
  C largest, inverse_total;
  C expected;  // sum(out dout)
  C padding;
};

// The lanes that work out the terms of one query.
inline constexpr int kLanesForTerms = 8;

struct AttentionHeads {
  int64_t all_heads;     // of queries, over the whole batch
  Divider heads, group;  // in one sample, and sharing one head of keys
  int64_t queries, keys, dim, value_dim;
  HeadMatrices q, k, v, out, mask;
  int64_t mask_key_stride;
  MaskKind mask_kind;
  bool is_causal;
  double scale;
  Keys random_key;
  uint64_t drop_threshold;  // zero without dropout
  double kept_scale;
  void* statistics;  // (all_heads, queries, 2): largest and inverse_total

  // For the backward pass.
  HeadMatrices dout, dq, dk, dv;
  void* terms;  // QueryTerms (all_heads, queries)
};

#ifdef __CUDACC_RTC__

// A head of queries.
struct Head {
  TG_INLINE Head(const AttentionHeads& a, int64_t of_all) : number(of_all), batch(a.heads.quotient(of_all)) {
    own = number - batch * a.heads.divisor;
    shared = a.group.quotient(own);
  }
  // The next one that has the same keys.
  TG_INLINE void advance() {
    ++number;
    ++own;
  }

  int64_t number, batch;
  int64_t own, shared;  // its place in a sample of q, and that of its keys in a sample of k
};

// The place of a weight's word in the random stream, which is the weight's place among all the scores.
TG_INLINE uint64_t word_of_weight(const AttentionHeads& a, const Head& head, int64_t query, int64_t key) {
  return (head.number * a.queries + query) * a.keys + key;
}

template <class T, MaskKind Kind>
using MaskElement = Choose<Kind == MaskKind::Same, T, Choose<Kind == MaskKind::Wide, Compute<T>, Bool>>;

// A masked score is -inf, whatever the product of its query and key.
template <class C, class Element>
TG_INLINE C masked(C score, Element mask) {
  if constexpr (kIsSame<Element, Bool>)
    return mask.byte != 0 ? score : -kInfinity<C>;
  else
    return convert<C>(mask) == -kInfinity<C> ? -kInfinity<C> : score + convert<C>(mask);
}

#endif

}  // namespace tg::gpu
