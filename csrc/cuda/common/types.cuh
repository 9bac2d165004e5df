// The element types on the GPU, and the conversions between them, which are those of kernels/convert.h.
#pragma once

#include "core/dtype_list.h"
#include "cuda/common/instructions.cuh"
#include "kernels/formulas/float8.h"

namespace tg::gpu {

template <class Arguments>
Arguments argument_of(void (*)(const Arguments&));

// A number as a template argument, which converts to the parameter's type: an integer, a bool or an enum.
template <int64_t Value>
struct Number {
  template <class T>
  constexpr operator T() const {
    return static_cast<T>(Value);
  }
};

template <class A, class B>
inline constexpr bool kIsSame = false;
template <class A>
inline constexpr bool kIsSame<A, A> = true;

template <bool Condition, class A, class B>
struct Chooser {
  using Type = A;
};
template <class A, class B>
struct Chooser<false, A, B> {
  using Type = B;
};
template <bool Condition, class A, class B>
using Choose = typename Chooser<Condition, A, B>::Type;

template <class T, int N>
struct Array {
  T items[N];
  TG_INLINE T& operator[](int i) { return items[i]; }
  TG_INLINE const T& operator[](int i) const { return items[i]; }
};

// N neighbouring elements that move with one instruction. Their address is a multiple of their size, or
// of 16.
template <class T, int N>
struct alignas(N == 1 ? alignof(T) : (sizeof(T) * N < 16 ? sizeof(T) * N : 16)) Pack : Array<T, N> {};

template <int N, class T>
TG_INLINE Pack<T, N> load_pack(const T* from) {
  return *reinterpret_cast<const Pack<T, N>*>(from);
}
template <int N, class T>
TG_INLINE void store_pack(T* to, const Pack<T, N>& pack) {
  *reinterpret_cast<Pack<T, N>*>(to) = pack;
}

// The same for global memory alone. In some kernels, the compiler turns store_pack into a store for each
// element.
template <int N, class T>
TG_INLINE void store_global_pack(T* to, const Pack<T, N>& pack) {
  if constexpr (N > 1 && (sizeof pack == 8 || sizeof pack == 16)) {
    uint32_t words[sizeof pack / 4];
    memcpy(words, &pack, sizeof pack);
    store_words(to, words);
  } else {
    store_pack(to, pack);
  }
}

// A bool that came from outside may hold any byte.
struct Bool {
  uint8_t byte;
};
struct Half {
  uint16_t bits;
};
struct BFloat16 {
  uint16_t bits;
};
// Its parameters are the fields of a FloatFormat.
template <int ExponentBits, int FractionBits, int Bias, int SpecialValues>
struct Float8 {
  uint8_t byte;
  static constexpr FloatFormat format() {
    return {ExponentBits, FractionBits, Bias, static_cast<Specials>(SpecialValues)};
  }
};
template <class T>
struct ComplexOf {
  T real, imaginary;
};

template <class T>
inline constexpr bool kIsHalf = kIsSame<T, Half> || kIsSame<T, BFloat16>;
template <class T>
inline constexpr bool kIsFloat8 = false;
template <int ExponentBits, int FractionBits, int Bias, int SpecialValues>
inline constexpr bool kIsFloat8<Float8<ExponentBits, FractionBits, Bias, SpecialValues>> = true;
template <class T>
inline constexpr bool kIsReal = kIsSame<T, float> || kIsSame<T, double>;
template <class T>
inline constexpr bool kIsComplex = false;
template <class T>
inline constexpr bool kIsComplex<ComplexOf<T>> = true;

// What a kernel computes in for elements of type T: float, double or int64_t.
template <class T>
using Compute = Choose<kIsHalf<T>, float, Choose<kIsReal<T> || kIsComplex<T>, T, int64_t>>;

template <class T>
inline constexpr T kInfinity = static_cast<T>(__builtin_bit_cast(double, 0x7ff0000000000000));
template <class T>
inline constexpr T kHighest = static_cast<T>(sizeof(T) == 4 ? 0x1.fffffep127 : 0x1.fffffffffffffp1023);
inline constexpr int64_t kHighestInteger = 0x7fffffffffffffff;

template <class To, class From>
TG_INLINE To convert(From x) {
  if constexpr (kIsSame<From, Bool>)
    return convert<To>(static_cast<uint8_t>(x.byte != 0));
  else if constexpr (kIsSame<From, To>)
    return x;
  else if constexpr (kIsSame<From, Half>)
    return convert<To>(float16_to_float(x.bits));
  else if constexpr (kIsSame<From, BFloat16>)
    return convert<To>(__uint_as_float(uint32_t{x.bits} << 16));
  else if constexpr (kIsFloat8<From>)
    return convert<To>(formulas::float8_to_float(x.byte, From::format()));
  else if constexpr (kIsComplex<From> && kIsComplex<To>)
    return {convert<decltype(To::real)>(x.real), convert<decltype(To::real)>(x.imaginary)};
  else if constexpr (kIsComplex<From> && kIsSame<To, Bool>)
    return {convert<double>(x.real) != 0 || convert<double>(x.imaginary) != 0};
  else if constexpr (kIsComplex<From>)
    return convert<To>(x.real);
  else if constexpr (kIsSame<To, Bool>)
    return {x != 0};
  else if constexpr (kIsSame<To, Half>)
    return {float_to_float16(static_cast<float>(x))};
  else if constexpr (kIsSame<To, BFloat16>)
    return {float_to_bfloat16(static_cast<float>(x))};
  else if constexpr (kIsFloat8<To>)
    return {formulas::float_to_float8(static_cast<float>(x), To::format())};
  else if constexpr (kIsComplex<To>)
    return {convert<decltype(To::real)>(x), {}};
  else if constexpr (kIsReal<From> && !kIsReal<To>) {
    if (x < From{0x1p63} && x > From{-0x1p63}) return static_cast<To>(static_cast<int64_t>(x));
    if constexpr (kIsSame<To, uint64_t>) {
      if (x > 0) return x < From{0x1p64} ? static_cast<To>(x) : ~To{0};
    }
    return static_cast<To>(x != x ? 0 : (x > 0 ? kHighestInteger : -kHighestInteger - 1));
  } else
    return static_cast<To>(x);
}

// Calls body(T{}) with the type of a dtype. Those for storage only are left out, to keep this quick to
// compile: only kernels that were made for them take them.
template <class Body>
TG_INLINE auto with_type(DType dtype, Body body) {
  if (dtype == DType::Float32) return body(float{});
  if (dtype == DType::Int64) return body(int64_t{});
  if (dtype == DType::BFloat16) return body(BFloat16{});
  switch (dtype) {
    case DType::Bool: return body(Bool{});
    case DType::UInt8: return body(uint8_t{});
    case DType::Int8: return body(int8_t{});
    case DType::Int16: return body(int16_t{});
    case DType::Int32: return body(int32_t{});
    case DType::Float16: return body(Half{});
    case DType::Float64: return body(double{});
    case DType::Complex64: return body(ComplexOf<float>{});
    default: return body(ComplexOf<double>{});
  }
}

template <class T>
TG_INLINE T load_any(const void* data, DType dtype, int64_t i) {
  return with_type(dtype,
                   [&]<class Stored>(Stored) { return convert<T>(static_cast<const Stored*>(data)[i]); });
}
template <class T>
TG_INLINE void store_any(void* data, DType dtype, int64_t i, T value) {
  with_type(dtype, [&]<class Stored>(Stored) { static_cast<Stored*>(data)[i] = convert<Stored>(value); });
}

}  // namespace tg::gpu
