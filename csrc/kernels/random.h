// Random values as pure functions of a key and a position, so they do not depend on threads.
//
// `keys` is int64 (batch..., 2), and each key fills one slice of an output (batch..., rest...).
#pragma once

#include "core/tensor.h"
#include "cpu/simd/table.h"

namespace tg::kernels {

RandomKey key_at(const Tensor& keys, int64_t position);
// Copies a generator's state to `key` and counts it as used, in one step even across threads.
void take_key(const Tensor& state, const Tensor& key);

// In [low, high), also after rounding to the output's dtype.
void uniform(const Tensor& keys, double low, double high, const Tensor& out);
void normal(const Tensor& keys, const Tensor& out);
// In [low, low + range); a range of 0 stands for 2^64.
void uniform_integers(const Tensor& keys, int64_t low, uint64_t range, const Tensor& out);

simd::DropRule drop_rule(RandomKey key, double probability);
// Zeroes elements with the given probability, and scales the rest up. An undefined x stands for ones.
void dropout(const Tensor& keys, double probability, const Tensor& x, const Tensor& y);

}  // namespace tg::kernels
