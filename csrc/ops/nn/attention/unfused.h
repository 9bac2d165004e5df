// Attention in simple ops, with a whole matrix of scores: the composite of both fused passes.
#pragma once

#include "autograd/var.h"
#include "kernels/attention.h"

namespace tg {

// The attention ops start their inputs with these; the last two may be undefined.
enum AttentionInput : uint8_t { kQuery, kKey, kValue, kMask, kRandomKey, kInputCount };

// A pair of a query and a key that the mask hides counts for nothing, in derivatives of every order, even
// where one of them holds a NaN or an infinity.
class UnfusedAttention {
 public:
  UnfusedAttention(VarSpan inputs, const kernels::Attention& settings);

  Var output() const;
  // (..., queries, keys), after dropout.
  Var weights() const;
  // Of the query, the key, the value and an additive mask.
  Vars gradients(const Var& output_seed) const;

 private:
  // (..., heads, queries, n) <-> (..., groups, queries of all the group's heads, n), so that shared keys and
  // values need no copies.
  Var by_group(const Var& x) const;
  Var by_head(const Var& x) const;
  Var dropped(const Var& pairs) const;
  Var hidden(const Var& pairs) const;

  DType dtype_;
  int64_t group_;
  double scale_;
  bool is_mixed_;
  Var q_, k_, v_, is_seen_, weights_, kept_;
};

}  // namespace tg
