// csrc/cuda/common/instructions.cuh in plain C++. Every function there needs one here.
#pragma once

#include <cstdint>

#define TG_INLINE inline
#define TG_UNROLL
#define TG_NO_UNROLL

extern "C" __attribute__((visibility("hidden"))) char __bss_start[], _end[], __ehdr_start[];

#define TG_ENTRY(name, threads, ...)                                                                         \
  using EntryArguments = decltype(tg::gpu::argument_of(&__VA_ARGS__));                                       \
  extern "C" __attribute__((visibility("default")))                                                          \
  const KernelEntry name{[](const void* bytes) { __VA_ARGS__(*static_cast<const EntryArguments*>(bytes)); }, \
                         sizeof(EntryArguments),                                                             \
                         threads,                                                                            \
                         __bss_start,                                                                        \
                         _end,                                                                               \
                         __ehdr_start};

namespace tg::gpu {

template <class T>
TG_INLINE T* dynamic_shared() {
  return static_cast<T*>(double_dynamic_shared());
}

TG_INLINE float float16_to_float(uint16_t bits) { return __builtin_bit_cast(_Float16, bits); }

TG_INLINE uint16_t float_to_float16(float x) {
  return x != x ? 0x7fff : __builtin_bit_cast(uint16_t, static_cast<_Float16>(x));
}

TG_INLINE uint16_t float_to_bfloat16(float x) {
  const uint32_t bits = __float_as_uint(x);
  return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

template <class T, class Index>
TG_INLINE T load_if(bool is_wanted, const T* from, Index i) {
  return is_wanted ? from[i] : T{};
}

TG_INLINE void store_words(void* to, const uint32_t (&words)[2]) {
  *static_cast<uint2*>(to) = {words[0], words[1]};
}
TG_INLINE void store_words(void* to, const uint32_t (&words)[4]) {
  *static_cast<uint4*>(to) = {words[0], words[1], words[2], words[3]};
}

TG_INLINE uint32_t round_to_tf32(float x) {
  return x != x ? 0x7fffe000 : (__float_as_uint(x) + 0x1000) & ~0x1fffU;
}

// `term` gives the i-th of the Terms numbers in a word.
template <int Terms, class Term>
void multiply_words(float* sums, const uint32_t* a, const uint32_t* b, Term term) {
  static float lefts[32][16][8 * Terms], rights[32][8][8 * Terms];
  const unsigned g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
  auto& left = lefts[threadIdx.x / 32];
  auto& right = rights[threadIdx.x / 32];
  for (int i = 0; i < Terms; ++i) {
    for (int n = 0; n < 4; ++n) left[g + n % 2 * 8][(t + n / 2 * 4) * Terms + i] = term(a[n], i);
    for (int n = 0; n < 2; ++n) right[g][(t + n * 4) * Terms + i] = term(b[n], i);
  }
  __syncwarp();
  for (int n = 0; n < 4; ++n) {
    for (int k = 0; k < 8 * Terms; ++k) sums[n] += left[g + n / 2 * 8][k] * right[2 * t + n % 2][k];
  }
  __syncwarp();
}

TG_INLINE void mma_tf32(float* sums, const uint32_t* a, const uint32_t* b) {
  multiply_words<1>(sums, a, b, [](uint32_t word, int) { return __uint_as_float(word & ~0x1fffU); });
}
TG_INLINE void mma_float16(float* sums, const uint32_t* a, const uint32_t* b) {
  multiply_words<2>(sums, a, b, [](uint32_t word, int i) { return float16_to_float(word >> 16 * i); });
}
TG_INLINE void mma_bfloat16(float* sums, const uint32_t* a, const uint32_t* b) {
  multiply_words<2>(sums, a, b, [](uint32_t word, int i) { return __uint_as_float(word >> 16 * i << 16); });
}

TG_INLINE float quick_exp2(float x) { return x < -126 ? 0 : exp2f(x); }

// The copy is done at once, so a missing wait goes unnoticed.
TG_INLINE void start_copy(void* to, const void* from, bool is_present) {
  *static_cast<uint4*>(to) = is_present ? *static_cast<const uint4*>(from) : uint4{};
}
TG_INLINE void wait_for_copies() {}

template <bool IsBFloat16>
TG_INLINE uint32_t pair_of_halves(float low, float high) {
  const auto round = IsBFloat16 ? float_to_bfloat16 : float_to_float16;
  return round(low) | uint32_t{round(high)} << 16;
}

// Calls body(values, g, t), where values[i] is what lane i brought, and this is lane 4 g + t.
template <class T, class Body>
void with_whole_warp(const T& own, Body body) {
  static const T* values[1024];
  values[threadIdx.x] = &own;
  __syncwarp();
  body(values + threadIdx.x / 32 * 32, threadIdx.x % 32 / 4, threadIdx.x % 4);
  __syncwarp();
}

TG_INLINE void load_matrices(uint32_t (&words)[4], const void* row) {
  with_whole_warp(*static_cast<const uint4*>(row), [&](auto rows, int g, int t) {
    for (int i = 0; i < 4; ++i) words[i] = reinterpret_cast<const uint32_t*>(rows[8 * i + g])[t];
  });
}

TG_INLINE void load_transposed_matrices(uint32_t (&words)[4], const void* row) {
  with_whole_warp(*static_cast<const uint4*>(row), [&](auto rows, int g, int t) {
    const auto element = [&](int r) -> uint32_t { return reinterpret_cast<const uint16_t*>(rows[r])[g]; };
    for (int i = 0; i < 4; ++i) words[i] = element(8 * i + 2 * t) | element(8 * i + 2 * t + 1) << 16;
  });
}

}  // namespace tg::gpu
