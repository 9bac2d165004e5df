// Scaled dot-product attention, and rotary position embedding.
#pragma once

#include "autograd/var.h"

namespace tg {

// query (..., heads, queries, dim), key (..., heads, keys, dim), value (..., heads, keys, value_dim).
// A bool mask keeps what is true, and a floating one is added. A query that sees no key gives zeros.
Var scaled_dot_product_attention(const Var& query, const Var& key, const Var& value, const Var& mask = {},
                                 double dropout = 0, bool is_causal = false, std::optional<double> scale = {},
                                 bool has_grouped_heads = false);

// The result, and the weights (..., queries, keys) after dropout. Nothing broadcasts but the mask.
std::pair<Var, Var> attention_with_weights(const Var& query, const Var& key, const Var& value,
                                           const Var& mask = {}, double dropout = 0);

// Turns pair i of x (..., length, dim) at position p by (offset + p) frequencies[i], which default to
// base^(-2i / dim). The pairs are (i, i + dim / 2), or neighbours when interleaved.
Var rope(const Var& x, const Var& offset = 0, double base = 10000, bool is_interleaved = false,
         const Var& frequencies = {});

// The same by given angles, whose cosines and sines are (length, dim / 2).
Var rotate_pairs(const Var& x, const Var& cosines, const Var& sines, bool is_interleaved = false);

}  // namespace tg
