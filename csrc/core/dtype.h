// The element types, and the rules by which they combine.
#pragma once

#include <array>
#include <complex>
#include <cstdint>
#include <string>
#include <type_traits>

#include "core/dtype_list.h"

namespace tg {

enum class Category : uint8_t { Bool, Integer, Floating, Complex };

using Complex = std::complex<double>;

struct DTypeTraits {
  DType dtype;
  const char* name;  // NumPy's and PyTorch's
  Category category;
  uint8_t size;  // in bytes
  bool is_signed;
  FloatFormat format;  // of a floating dtype
  DType real;          // of a complex number's parts; any other dtype itself
  // A dtype that no loop computes in is for storage only: its elements are moved, compared and converted.
  // `holder` is the dtype in which they are compared, and is any other dtype itself.
  DType holder;
};

// clang-format off
inline constexpr auto kDTypeTraits = [] {
  using enum DType;
  using enum Specials;
  constexpr Category kInteger = Category::Integer, kFloating = Category::Floating;
  return std::to_array<DTypeTraits>({
    // dtype         name               category          size signed format                   real            holder
    {Bool,           "bool",            Category::Bool,    1,  false, {},                        Bool,           Bool},
    {UInt8,          "uint8",           kInteger,          1,  false, {},                        UInt8,          UInt8},
    {Int8,           "int8",            kInteger,          1,  true,  {},                        Int8,           Int8},
    {Int16,          "int16",           kInteger,          2,  true,  {},                        Int16,          Int16},
    {Int32,          "int32",           kInteger,          4,  true,  {},                        Int32,          Int32},
    {Int64,          "int64",           kInteger,          8,  true,  {},                        Int64,          Int64},
    {Float16,        "float16",         kFloating,         2,  true,  {5, 10, 15, Ieee},         Float16,        Float16},
    {BFloat16,       "bfloat16",        kFloating,         2,  true,  {8, 7, 127, Ieee},         BFloat16,       BFloat16},
    {Float32,        "float32",         kFloating,         4,  true,  {8, 23, 127, Ieee},        Float32,        Float32},
    {Float64,        "float64",         kFloating,         8,  true,  {11, 52, 1023, Ieee},      Float64,        Float64},
    {Complex64,      "complex64",       Category::Complex, 8,  true,  {},                        Float32,        Complex64},
    {Complex128,     "complex128",      Category::Complex, 16, true,  {},                        Float64,        Complex128},
    {UInt16,         "uint16",          kInteger,          2,  false, {},                        UInt16,         Int32},
    {UInt32,         "uint32",          kInteger,          4,  false, {},                        UInt32,         Int64},
    // The only holder that changes values: those from 2^63 on wrap, but stay distinct.
    {UInt64,         "uint64",          kInteger,          8,  false, {},                        UInt64,         Int64},
    {Float8E4M3Fn,   "float8_e4m3fn",   kFloating,         1,  true,  {4, 3, 7, NoInfinity},     Float8E4M3Fn,   Float32},
    {Float8E4M3Fnuz, "float8_e4m3fnuz", kFloating,         1,  true,  {4, 3, 8, NoNegativeZero}, Float8E4M3Fnuz, Float32},
    {Float8E5M2,     "float8_e5m2",     kFloating,         1,  true,  {5, 2, 15, Ieee},          Float8E5M2,     Float32},
    {Float8E5M2Fnuz, "float8_e5m2fnuz", kFloating,         1,  true,  {5, 2, 16, NoNegativeZero}, Float8E5M2Fnuz, Float32},
    {Float8E8M0Fnu,  "float8_e8m0fnu",  kFloating,         1,  false, {8, 0, 127, PowersOfTwo},  Float8E8M0Fnu,  Float32},
    {Complex32,      "complex32",       Category::Complex, 4,  true,  {},                        Float16,        Complex64},
  });
}();
// clang-format on

constexpr const DTypeTraits& traits_of(DType dtype) { return kDTypeTraits[static_cast<int>(dtype)]; }

constexpr const char* dtype_name(DType dtype) { return traits_of(dtype).name; }
constexpr int64_t item_size(DType dtype) { return traits_of(dtype).size; }
constexpr Category category(DType dtype) { return traits_of(dtype).category; }
constexpr bool is_integer(DType dtype) { return category(dtype) == Category::Integer; }
constexpr bool is_floating(DType dtype) { return category(dtype) == Category::Floating; }
constexpr bool is_complex(DType dtype) { return category(dtype) == Category::Complex; }
constexpr bool is_half(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }
constexpr bool is_float8(DType dtype) { return is_floating(dtype) && item_size(dtype) == 1; }
// Floating or complex: the dtypes that can have a gradient.
constexpr bool is_inexact(DType dtype) { return category(dtype) >= Category::Floating; }
constexpr bool is_storage_only(DType dtype) { return traits_of(dtype).holder != dtype; }

constexpr DType real_dtype(DType dtype) { return traits_of(dtype).real; }
// The one that computes, so never complex32.
constexpr DType complex_dtype(DType dtype) {
  return real_dtype(dtype) == DType::Float64 ? DType::Complex128 : DType::Complex64;
}

// 16-bit floats keep their gradients, statistics and optimizer state in float32.
constexpr DType at_least_float32(DType dtype) {
  if (dtype == DType::Complex32) return DType::Complex64;
  return is_half(dtype) ? DType::Float32 : dtype;
}

// The type that kernels compute in: float32, float64, int64 or complex128.
constexpr DType compute_dtype(DType dtype) {
  if (is_complex(dtype)) return DType::Complex128;
  if (!is_floating(dtype)) return DType::Int64;
  return dtype == DType::Float64 ? dtype : DType::Float32;
}

template <class T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, bool>) return DType::Bool;
  if constexpr (std::is_same_v<T, int64_t>) return DType::Int64;
  if constexpr (std::is_same_v<T, float>) return DType::Float32;
  if constexpr (std::is_same_v<T, double>) return DType::Float64;
  if constexpr (std::is_same_v<T, Complex>) return DType::Complex128;
}

struct IntegerRange {
  int64_t lowest, highest;
};
// For uint64, the part of it that int64 has too.
IntegerRange integer_range(DType dtype);
// The run of integers that any dtype holds exactly.
IntegerRange exact_range(DType dtype);

struct FloatLimits {
  int digits;  // of the significand, in bits
  double epsilon, smallest_normal, highest;
};
FloatLimits float_limits(DType dtype);

void append(std::string& text, DType dtype);

// The smallest dtype of the higher category that holds both. It is for storage only if one of them is so,
// and the other is the same or bool, or both are unsigned. Throws for uint64 and a signed integer.
DType promote(DType a, DType b);

// A result may be stored in a dtype of its own category or a higher one.
constexpr bool can_cast(DType from, DType to) { return category(from) <= category(to); }

DType default_dtype();
void set_default_dtype(DType dtype);

// What a Python number of this dtype's category becomes in a tensor.
DType default_dtype_like(DType dtype);

// Integers and bool give the default dtype; the rest stay.
inline DType inexact_dtype(DType dtype) { return is_inexact(dtype) ? dtype : default_dtype(); }

}  // namespace tg
