// A small vector type on GCC and Clang vector extensions. TG_ISA names the instruction set being compiled.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#ifdef __AVX2__
#include <immintrin.h>
#elif defined(__SSE2__)
#include <emmintrin.h>
#endif

#include "cpu/simd/table.h"

#define TG_INLINE [[gnu::always_inline]] inline
#define TG_LAMBDA_INLINE __attribute__((always_inline))

namespace tg::simd::TG_ISA {

#ifdef __AVX512F__
inline constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
inline constexpr int kVectorBytes = 32;
#else
inline constexpr int kVectorBytes = 16;
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
inline constexpr int kVectorRegisters = 32;
#else
inline constexpr int kVectorRegisters = 16;
#endif

template <class T, int Lanes>
struct VectorOf {
  using Type [[gnu::vector_size(Lanes * sizeof(T))]] = T;
};

template <class T>
inline constexpr int kLanes = kVectorBytes / sizeof(T);
template <class T, int Lanes = kLanes<T>>
using Vec = typename VectorOf<T, Lanes>::Type;

template <class V>
using Element = std::remove_cvref_t<decltype(V{}[0])>;
// Integers as wide as V's lanes: what a comparison gives, and what the bits are handled as.
template <class V>
using Bits = decltype(V{} < V{});

template <class V>
inline constexpr bool kIsFloat = sizeof(Element<V>) == 4;

template <class T>
inline constexpr T kInfinity = static_cast<T>(__builtin_inf());
template <class T>
inline constexpr T kNan = static_cast<T>(__builtin_nan(""));
template <class T>
inline constexpr T kHighest = static_cast<T>(sizeof(T) == 4 ? __FLT_MAX__ : __DBL_MAX__);

TG_INLINE int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

template <class V>
TG_INLINE V splat(auto value) {
  return static_cast<Element<V>>(value) - V{};
}

template <class V>
TG_INLINE Bits<V> to_bits(V x) {
  return __builtin_bit_cast(Bits<V>, x);
}
template <class V>
TG_INLINE V from_bits(Bits<V> bits) {
  return __builtin_bit_cast(V, bits);
}

// 0, 1, 2, ...
template <class V>
TG_INLINE Bits<V> lane_numbers() {
  return []<int... I>(std::integer_sequence<int, I...>) {
    return Bits<V>{I...};
  }(std::make_integer_sequence<int, kLanes<Element<V>>>());
}

template <class V>
TG_INLINE Bits<V> lanes_below(int64_t count) {
  return lane_numbers<V>() < splat<Bits<V>>(count);
}

template <class T>
TG_INLINE Vec<T> load(const T* from) {
  Vec<T> x;
  __builtin_memcpy(&x, from, sizeof x);
  return x;
}
template <class T>
TG_INLINE void store(T* to, Vec<T> x) {
  __builtin_memcpy(to, &x, sizeof x);
}

// The first `count` lanes, with zeros after them; touches no memory past those. ASan cannot see masked moves.
template <class T>
TG_INLINE Vec<T> load_first(const T* from, int64_t count) {
#if defined(__AVX512F__) && !defined(__SANITIZE_ADDRESS__)
  const auto words = static_cast<__mmask16>((1U << (count * sizeof(T) / 4)) - 1);
  return __builtin_bit_cast(Vec<T>, _mm512_maskz_loadu_ps(words, from));
#elif defined(__AVX2__) && !defined(__SANITIZE_ADDRESS__)
  const auto mask = __builtin_bit_cast(__m256i, lanes_below<Vec<T>>(count));
  return __builtin_bit_cast(Vec<T>, _mm256_maskload_ps(reinterpret_cast<const float*>(from), mask));
#else
  Vec<T> x{};
  for (int i = 0; i < kLanes<T>; ++i) x[i] = i < count ? from[i] : T{0};
  return x;
#endif
}

template <class T>
TG_INLINE void store_first(T* to, Vec<T> x, int64_t count) {
#if defined(__AVX512F__) && !defined(__SANITIZE_ADDRESS__)
  const auto words = static_cast<__mmask16>((1U << (count * sizeof(T) / 4)) - 1);
  _mm512_mask_storeu_ps(to, words, __builtin_bit_cast(__m512, x));
#elif defined(__AVX2__) && !defined(__AVX512F__)
  // In halves, since a masked store takes tens of cycles on AMD's processors.
  auto* words = reinterpret_cast<float*>(to);
  const auto all = __builtin_bit_cast(__m256, x);
  const int64_t left = count * (sizeof(T) / 4);
  if (left == 8) return _mm256_storeu_ps(words, all);
  __m128 part = _mm256_castps256_ps128(all);
  if ((left & 4) != 0) {
    _mm_storeu_ps(words, part);
    part = _mm256_extractf128_ps(all, 1);
  }
  if ((left & 2) != 0) {
    _mm_storel_pi(reinterpret_cast<__m64*>(words + (left & 4)), part);
    part = _mm_movehl_ps(part, part);
  }
  if ((left & 1) != 0) _mm_store_ss(words + (left & 6), part);
#else
  for (int i = 0; i < kLanes<T>; ++i) {
    if (i < count) to[i] = x[i];
  }
#endif
}

// A place in an array, either a whole vector or the tail. One loop body serves both.
template <class T, bool IsTail>
struct Cursor {
  int64_t index;
  int64_t count = kLanes<T>;

  TG_INLINE Vec<T> load(const T* array) const {
    if constexpr (IsTail) return load_first(array + index, count);
    return TG_ISA::load(array + index);
  }
  TG_INLINE void store(T* array, Vec<T> x) const {
    if constexpr (IsTail) return store_first(array + index, x, count);
    TG_ISA::store(array + index, x);
  }
  // x, with `filler` in the lanes past the end of the array.
  TG_INLINE Vec<T> pad(Vec<T> x, T filler) const {
    if constexpr (IsTail) return lanes_below<Vec<T>>(count) ? x : splat<Vec<T>>(filler);
    return x;
  }
};

template <class T, class Body>
TG_INLINE void for_vectors(int64_t count, Body body) {
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) body(Cursor<T, false>{i});
  if (i < count) body(Cursor<T, true>{i, count - i});
}

// Lane i of the result is lane pick(i) of a and b laid end to end.
template <auto Pick, class V>
TG_INLINE V shuffle(V a, V b) {
  return [&]<int... I>(std::integer_sequence<int, I...>) TG_LAMBDA_INLINE {
#ifdef __clang__
    return __builtin_shufflevector(a, b, Pick(I)...);
#else
    return __builtin_shuffle(a, b, Bits<V>{Pick(I)...});
#endif
  }(std::make_integer_sequence<int, kLanes<Element<V>>>());
}

// Within 128 bits, interleaving two rows takes one instruction on every set, and gives the same end.
template <class T, int Distance, bool IsLower>
constexpr int transposed_lane(int lane) {
  if (sizeof(T) == 4 && Distance <= 2)
    return lane % 2 * kLanes<T> + lane / 4 * 4 + lane % 4 / 2 + (IsLower ? 2 : 0);
  const int from = (lane & Distance) != 0 ? kLanes<T> + lane - Distance : lane;
  return IsLower ? from + Distance : from;
}

// Transposes a square of vectors. It swaps the off-diagonal blocks of each size in turn.
template <class T, int Distance = kLanes<T> / 2>
TG_INLINE void transpose_registers(Vec<T>* rows) {
  if constexpr (Distance > 0) {
#pragma GCC unroll 16
    for (int i = 0; i < kLanes<T>; ++i) {
      if ((i & Distance) != 0) continue;
      const Vec<T> upper = rows[i];
      rows[i] = shuffle<transposed_lane<T, Distance, false>>(upper, rows[i + Distance]);
      rows[i + Distance] = shuffle<transposed_lane<T, Distance, true>>(upper, rows[i + Distance]);
    }
    transpose_registers<T, Distance / 2>(rows);
  }
}

template <int Distance>
constexpr int lane_across(int lane) {
  return lane ^ Distance;
}

// Combines all lanes, pairwise.
template <class V, class Combine, int Distance = kLanes<Element<V>> / 2>
TG_INLINE Element<V> fold(V x, Combine combine) {
  if constexpr (Distance == 0) {
    return x[0];
  } else {
    return fold<V, Combine, Distance / 2>(combine(x, shuffle<lane_across<Distance>>(x, x)), combine);
  }
}

template <class V>
TG_INLINE Element<V> sum_lanes(V x) {
  return fold(x, [](V a, V b) TG_LAMBDA_INLINE { return a + b; });
}

template <class Mask>
TG_INLINE bool any(Mask mask) {
#ifdef __AVX512F__
  const auto bits = __builtin_bit_cast(__m512i, mask);
  return _mm512_test_epi32_mask(bits, bits) != 0;
#elif defined(__AVX2__)
  return _mm256_movemask_epi8(__builtin_bit_cast(__m256i, mask)) != 0;
#else
  const auto halves = __builtin_bit_cast(Vec<int64_t>, mask);
  return (halves[0] | halves[1]) != 0;
#endif
}

// 1 where the mask is set, and 0 elsewhere.
template <class V>
TG_INLINE V indicator(Bits<V> mask) {
  return mask ? splat<V>(1) : V{};
}

template <class V>
TG_INLINE Bits<V> is_nan(V x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}

template <class V>
TG_INLINE V abs(V x) {
  return from_bits<V>(to_bits(x) & ~to_bits(-V{}));
}
template <class V>
TG_INLINE V copysign(V magnitude, V sign) {
  return from_bits<V>(to_bits(abs(magnitude)) | (to_bits(sign) & to_bits(-V{})));
}

// These two give x when either is NaN. With a constant bound, GCC would not find the one instruction.
template <class V>
TG_INLINE V at_least(V x, V bound) {
#ifdef __AVX512F__
  if constexpr (std::is_same_v<V, Vec<float>>) return _mm512_maskz_max_ps(0xffff, bound, x);
  if constexpr (std::is_same_v<V, Vec<double>>) return _mm512_maskz_max_pd(0xff, bound, x);
#elif defined(__AVX2__)
  if constexpr (std::is_same_v<V, Vec<float>>) return _mm256_max_ps(bound, x);
  if constexpr (std::is_same_v<V, Vec<double>>) return _mm256_max_pd(bound, x);
#endif
  return bound > x ? bound : x;
}
template <class V>
TG_INLINE V at_most(V x, V bound) {
#ifdef __AVX512F__
  if constexpr (std::is_same_v<V, Vec<float>>) return _mm512_maskz_min_ps(0xffff, bound, x);
  if constexpr (std::is_same_v<V, Vec<double>>) return _mm512_maskz_min_pd(0xff, bound, x);
#elif defined(__AVX2__)
  if constexpr (std::is_same_v<V, Vec<float>>) return _mm256_min_ps(bound, x);
  if constexpr (std::is_same_v<V, Vec<double>>) return _mm256_min_pd(bound, x);
#endif
  return bound < x ? bound : x;
}
template <class V>
TG_INLINE V clamp(V x, double low, double high) {
  return at_most(at_least(x, splat<V>(low)), splat<V>(high));
}

// These two give NaN when either is NaN.
template <class V>
TG_INLINE V maximum(V a, V b) {
  return is_nan(b) ? b : at_least(a, b);
}
template <class V>
TG_INLINE V minimum(V a, V b) {
  return is_nan(b) ? b : at_most(a, b);
}

template <class V>
TG_INLINE V sqrt(V x) {
  V root{};
  for (int i = 0; i < kLanes<Element<V>>; ++i) {  // one instruction, as errno is off
    if constexpr (kIsFloat<V>) {
      root[i] = __builtin_sqrtf(x[i]);
    } else {
      root[i] = __builtin_sqrt(x[i]);
    }
  }
  return root;
}

// The sum of term(cursor) over an array. Runs of 1,024 are summed in T, in several chains, and the runs
// in double, so that the error hardly grows with the length.
template <class T, class Term>
TG_INLINE double sum_over(int64_t count, Term term) {
  constexpr int64_t kStep = kLanes<T>;
  double total = 0;
  for (int64_t i = 0; i < count;) {
    const int64_t end = smaller(count, i + 1024);
    Vec<T> even{};
    Vec<T> odd{};
    for (; i + 2 * kStep <= end; i += 2 * kStep) {
      even += term(Cursor<T, false>{i});
      odd += term(Cursor<T, false>{i + kStep});
    }
    for (; i < end; i += kStep) {
      const Cursor<T, true> tail{i, smaller(kStep, end - i)};
      even += tail.pad(term(tail), 0);
    }
    total += sum_lanes(even + odd);
  }
  return total;
}

// The largest of term(cursor) over an array, or NaN if any is.
template <class T, class Term>
TG_INLINE T largest_over(int64_t count, Term term) {
  using V = Vec<T>;
  V largest = splat<V>(-kInfinity<T>);
  Bits<V> has_nan{};
  for_vectors<T>(count, [&](auto at) TG_LAMBDA_INLINE {
    const V x = at.pad(term(at), -kInfinity<T>);
    largest = at_least(largest, x);
    has_nan |= is_nan(x);
  });
  return any(has_nan) ? kNan<T> : fold(largest, [](V a, V b) TG_LAMBDA_INLINE { return at_least(a, b); });
}

// Each file fills its part of the table.
void install_elementwise(Table& table);
void install_quick_forms(Table& table);
void install_moves(Table& table);
void install_conversions(Table& table);
void install_reductions(Table& table);
void install_products(Table& table);
void install_row_products(Table& table);
void install_pairs(Table& table);
void install_winograd(Table& table);
void install_fourier(Table& table);
void install_resampling(Table& table);
void install_grids(Table& table);
void install_matrices(Table& table);
void install_softmax(Table& table);
void install_norms(Table& table);
void install_attention(Table& table);
void install_random(Table& table);
void install_optimizers(Table& table);
template <class T>
void install_gathered_products(LayerLoops<T>& loops);
void install_gathered_products(PairLoops& loops);
template <class T>
void install_windows(LayerLoops<T>& loops);
template <class T>
void install_batch_norm(LayerLoops<T>& loops);
template <class T>
void install_cells(LayerLoops<T>& loops);

}  // namespace tg::simd::TG_ISA
