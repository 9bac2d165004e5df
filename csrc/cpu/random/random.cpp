#include "kernels/random.h"

#include <cmath>
#include <numbers>

#include "core/thread_pool.h"
#include "cpu/isa.h"
#include "kernels/convert.h"
#include "kernels/copy.h"

namespace tg::kernels::cpu {
namespace {

constexpr int64_t kBlock = 512;

// Calls body(key, first position in the key's slice, count, position in the output) on blocks of the output.
template <class Body>
void for_each_block(const Tensor& keys, const Tensor& out, const Body& body) {
  if (out.numel() == 0) return;
  const int64_t slice = out.numel() / (keys.numel() / 2);
  const int64_t blocks = ceil_div(slice, kBlock);
  const Tensor dense_keys = contiguous(keys, DType::Int64);
  parallel_ranges(keys.numel() / 2 * blocks, grain_for(4 * kBlock), [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t first = task % blocks * kBlock;
      body(key_at(dense_keys, task / blocks), first, std::min(kBlock, slice - first),
           task / blocks * slice + first);
    }
  });
}

// Multiples of 2^-digits in [0, 1), from one word for each float and two for each double.
template <class T>
void fractions(const RandomKey& key, int64_t first, int64_t count, int digits, T* out) {
  constexpr int64_t kWords = sizeof(T) / 4;
  uint32_t words[kBlock * kWords];
  simd_table().random_words(key, first * kWords, count * kWords, words);
  const T unit = std::ldexp(T{1}, -digits);
  for (int64_t i = 0; i < count; ++i) {
    if constexpr (kWords == 1) {
      out[i] = static_cast<T>(static_cast<int32_t>(words[i] >> (32 - digits))) * unit;
    } else {
      out[i] = static_cast<T>(
                   static_cast<int64_t>((uint64_t{words[2 * i]} << 32 | words[2 * i + 1]) >> (64 - digits))) *
               unit;
    }
  }
}

template <class T>
void map_in_place(Fn fn, T* values, int64_t count) {
  const void* inputs[] = {values};
  loops<T>().map[static_cast<int>(fn)](inputs, values, count);
}

template <class T>
void store_block(const T* values, int64_t count, const Tensor& out, int64_t position) {
  convert(values, dtype_of<T>(), out.bytes() + position * item_size(out.dtype()), out.dtype(), count);
}

template <class T>
void round_to(DType dtype, T* values, int64_t count) {
  uint16_t narrow[kBlock];
  if (!is_half(dtype)) return;
  convert(values, dtype_of<T>(), narrow, dtype, count);
  convert(narrow, dtype, values, dtype_of<T>(), count);
}

}  // namespace

RandomKey key_at(const Tensor& keys, int64_t position) {
  return {keys.data<uint64_t>()[2 * position], keys.data<uint64_t>()[2 * position + 1]};
}

void take_key(const Tensor& state, const Tensor& count, const Tensor& key) {
  key.data<uint64_t>()[0] = state.data<uint64_t>()[0];
  key.data<uint64_t>()[1] =
      __atomic_fetch_add(state.data<uint64_t>() + 1, count ? *count.data<int64_t>() : 1, __ATOMIC_RELAXED);
}

void uniform(const Tensor& keys, double low, double high, const Tensor& out) {
  if (is_complex(out.dtype())) return uniform(keys, low, high, as_real_pairs(out));
  const int digits = float_limits(out.dtype()).digits;
  with_real_type(out.dtype(), [&]<class T>(T) {
    T ends[] = {static_cast<T>(low), static_cast<T>(high)};
    round_to(out.dtype(), ends, 2);
    const T half_span = ends[1] / 2 - ends[0] / 2;  // the whole span could overflow
    for_each_block(keys, out, [&](const RandomKey& key, int64_t first, int64_t count, int64_t position) {
      T values[kBlock];
      fractions(key, first, count, digits, values);
      for (int64_t i = 0; i < count; ++i) values[i] = ends[0] + values[i] * half_span + values[i] * half_span;
      round_to(out.dtype(), values, count);
      for (int64_t i = 0; i < count; ++i) values[i] = values[i] < ends[1] ? values[i] : ends[0];
      store_block(values, count, out, position);
    });
  });
}

// Box and Muller: sqrt(-2 log u) times the cosine and the sine of 2 pi v, with u in (0, 1].
void normal(const Tensor& keys, const Tensor& out) {
  const Tensor reals = is_complex(out.dtype()) ? as_real_pairs(out) : out;
  with_real_type(reals.dtype(), [&]<class T>(T) {
    const T twice_variance = is_complex(out.dtype()) ? 1 : 2;
    for_each_block(keys, reals, [&](const RandomKey& key, int64_t first, int64_t count, int64_t position) {
      const int64_t pairs = ceil_div(count, 2);
      T values[kBlock];
      T radius[kBlock / 2];
      T cosine[kBlock / 2];
      T sine[kBlock / 2];
      fractions(key, first, 2 * pairs, sizeof(T) == 4 ? 31 : 63, values);
      for (int64_t i = 0; i < pairs; ++i) {
        radius[i] = values[2 * i] + (sizeof(T) == 4 ? T{0x1p-32} : T{0x1p-64});
        cosine[i] = sine[i] = values[2 * i + 1] * (2 * std::numbers::pi_v<T>);
      }
      map_in_place(Fn::Log, radius, pairs);
      for (int64_t i = 0; i < pairs; ++i) radius[i] *= -twice_variance;
      map_in_place(Fn::Sqrt, radius, pairs);
      map_in_place(Fn::Cos, cosine, pairs);
      map_in_place(Fn::Sin, sine, pairs);
      for (int64_t i = 0; i < pairs; ++i) {
        values[2 * i] = radius[i] * cosine[i];
        values[2 * i + 1] = radius[i] * sine[i];
      }
      store_block(values, count, reals, position);
    });
  });
}

// The range times a 128-bit fraction, whose bias is below 2^-64 for any range.
void uniform_integers(const Tensor& keys, int64_t low, uint64_t range, const Tensor& out) {
  for_each_block(keys, out, [&](const RandomKey& key, int64_t first, int64_t count, int64_t position) {
    uint32_t words[4 * kBlock];
    int64_t values[kBlock];
    simd_table().random_words(key, 4 * first, 4 * count, words);
    for (int64_t i = 0; i < count; ++i) {
      uint64_t halves[2];
      std::memcpy(halves, words + 4 * i, sizeof halves);
      const __uint128_t scaled = __uint128_t{halves[0]} * range + (__uint128_t{halves[1]} * range >> 64);
      values[i] = static_cast<int64_t>(low + (range == 0 ? halves[0] : static_cast<uint64_t>(scaled >> 64)));
    }
    store_block(values, count, out, position);
  });
}

DropRule drop_rule(RandomKey key, double probability) {
  return {key, static_cast<uint64_t>(std::ceil(probability * 0x1p32)),
          probability < 1 ? 1 / (1 - probability) : 0};
}

void dropout(const Tensor& keys, double probability, const Tensor& x, const Tensor& y) {
  with_real_type(y.dtype(), [&]<class T>(T) {
    const Tensor input = contiguous(x, dtype_of<T>());
    const Staged output(y, dtype_of<T>());
    for_each_block(keys, y, [&](const RandomKey& key, int64_t first, int64_t count, int64_t position) {
      loops<T>().dropout(drop_rule(key, probability), first, x ? input.data<T>() + position : nullptr,
                         output.data<T>() + position, count);
    });
    output.commit();
  });
}

}  // namespace tg::kernels::cpu
