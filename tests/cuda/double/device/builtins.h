// What CUDA C++ has without an #include, but for its mathematics. These are more lenient than the real ones
// about types, which the real NVRTC checks.
#pragma once

#include "interface.h"

#define __CUDACC_RTC__ 1
#define __device__
#define __host__
#define __forceinline__ inline
#define __noinline__
#define __constant__ const
#define __shared__ static
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_assume(condition) ((condition) ? void() : double_trap())
#define __trap double_trap
#define memcpy double_copy
#define memset double_fill

using size_t = unsigned long;
using ptrdiff_t = long;
constexpr int warpSize = 32;
extern "C" int printf(const char*, ...);

#define VECTORS(name, T)                                     \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };         \
  struct alignas(16) name##4 { T x, y, z, w; };              \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; } \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
VECTORS(float, float)
VECTORS(double, double)
VECTORS(int, int)
VECTORS(uint, unsigned)
#undef VECTORS

// Barriers and warps.

inline void __syncthreads(int line = __builtin_LINE()) { double_sync_block(false, line); }
inline int __syncthreads_count(int vote, int line = __builtin_LINE()) {
  return double_sync_block(vote, line);
}
inline int __syncthreads_or(int vote, int line = __builtin_LINE()) {
  return double_sync_block(vote, line) > 0;
}
inline int __syncthreads_and(int vote, int line = __builtin_LINE()) {
  return double_sync_block(!vote, line) == 0;
}
inline void __syncwarp(unsigned mask = ~0U) { double_sync_warp(WarpOp::Sync, mask, 0, 0); }
inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __threadfence_system() {}

template <class T>
union WarpWord {
  unsigned long bits;
  T value;
};
template <class T>
unsigned long warp_bits(T value) {
  WarpWord<T> word{0};
  word.value = value;
  return word.bits;
}
template <class T>
T __shfl_sync(unsigned mask, T value, int from, int width = 32) {
  const unsigned lane = (threadIdx.x & 31 & -width) | (from & (width - 1));
  return WarpWord<T>{double_sync_warp(WarpOp::Shuffle, mask, warp_bits(value), lane)}.value;
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned distance, int width = 32) {
  const unsigned own = threadIdx.x % width;
  return __shfl_sync(mask, value, own >= distance ? own - distance : own, width);
}
template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned distance, int width = 32) {
  const unsigned own = threadIdx.x % width;
  return __shfl_sync(mask, value, own + distance < width ? own + distance : own, width);
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int flipped, int width = 32) {
  const unsigned own = threadIdx.x % 32, other = own ^ flipped;
  return __shfl_sync(mask, value, other / width > own / width ? own : other);
}
inline unsigned __ballot_sync(unsigned mask, int vote) {
  return double_sync_warp(WarpOp::Ballot, mask, vote, 0);
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }
template <class T>
unsigned __match_any_sync(unsigned mask, T value) {
  return double_sync_warp(WarpOp::Match, mask, warp_bits(value), 0);
}

// Memory. A thread runs undisturbed from one barrier to the next, so every access is atomic.

#define ATOMIC(name, result)       \
  template <class T>               \
  T name(T* at, decltype(T{}) x) { \
    const T old = *at;             \
    *at = result;                  \
    return old;                    \
  }
// clang-format off
ATOMIC(atomicAdd, old + x) ATOMIC(atomicSub, old - x) ATOMIC(atomicExch, x)
ATOMIC(atomicMin, x < old ? x : old) ATOMIC(atomicMax, x > old ? x : old)
ATOMIC(atomicInc, old >= x ? 0 : old + 1) ATOMIC(atomicDec, old == 0 || old > x ? x : old - 1)
ATOMIC(atomicAnd, old & x) ATOMIC(atomicOr, old | x) ATOMIC(atomicXor, old ^ x)
#undef ATOMIC
template <class T> T atomicCAS(T* at, decltype(T{}) expected, decltype(T{}) x) {
  return atomicExch(at, *at == expected ? x : *at);
}
template <class T> T __ldg(const T* at) { return *at; }
template <class T> T __ldcg(const T* at) { return *at; }
template <class T> T __ldcs(const T* at) { return *at; }
template <class T> T __ldcv(const T* at) { return *at; }
template <class T> void __stcg(T* at, T x) { *at = x; }
template <class T> void __stcs(T* at, T x) { *at = x; }

// Integers and bits.

inline unsigned __umulhi(unsigned a, unsigned b) { return 1UL * a * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) { return __uint128_t{a} * b >> 64; }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline unsigned __brev(unsigned x) {
  unsigned reversed = 0;
  for (int bit = 0; bit < 32; ++bit) reversed |= (x >> bit & 1) << (31 - bit);
  return reversed;
}
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned choice) {
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) result |= ((1UL * high << 32 | low) >> 8 * (choice >> 4 * i & 7) & 255) << 8 * i;
  return result;
}
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
inline int __double2loint(double x) { return __double_as_longlong(x); }
inline double __hiloint2double(int high, int low) { return __longlong_as_double(1UL * high << 32 | unsigned(low)); }
// clang-format on

#include "mathematics.h"
