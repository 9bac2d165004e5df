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

}  // namespace tg::gpu
