// Random values as pure functions of a key and a position, so they do not depend on threads.
//
// `keys` is int64 (batch..., 2), and each key fills one slice of an output (batch..., rest...).
#pragma once

#include "core/philox.h"
#include "kernels/kernel.h"

namespace tg::kernels {

namespace cpu {
RandomKey key_at(const Tensor& keys, int64_t position);
}
using cpu::key_at;
// Copies a generator's state to `key` and counts so many keys, or one, as used, in one step even across
// threads.
namespace cpu {
void take_key(const Tensor& state, const Tensor& count, const Tensor& key);
}
using cpu::take_key;

// In [low, high), also after rounding to the output's dtype.
TG_KERNEL(void, uniform, const Tensor& keys, double low, double high, const Tensor& out);
TG_KERNEL(void, normal, const Tensor& keys, const Tensor& out);
// In [low, low + range); a range of 0 stands for 2^64.
TG_KERNEL(void, uniform_integers, const Tensor& keys, int64_t low, uint64_t range, const Tensor& out);

namespace cpu {
DropRule drop_rule(RandomKey key, double probability);
}
using cpu::drop_rule;
// Zeroes elements with the given probability, and scales the rest up. An undefined x stands for ones.
TG_KERNEL(void, dropout, const Tensor& keys, double probability, const Tensor& x, const Tensor& y);

}  // namespace tg::kernels
