// The element types, and the rules by which they combine.
#pragma once

#include <complex>
#include <cstdint>
#include <string>
#include <type_traits>

#include "core/dtype_list.h"

namespace tg {

enum class Category : uint8_t { Bool, Integer, Floating, Complex };

using Complex = std::complex<double>;

constexpr int64_t item_size(DType dtype) {
  constexpr uint8_t kSizes[kDTypeCount] = {1, 1, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16};
  return kSizes[static_cast<int>(dtype)];
}

constexpr Category category(DType dtype) {
  if (dtype >= DType::Complex64) return Category::Complex;
  if (dtype >= DType::Float16) return Category::Floating;
  return dtype == DType::Bool ? Category::Bool : Category::Integer;
}
constexpr bool is_integer(DType dtype) { return category(dtype) == Category::Integer; }
constexpr bool is_floating(DType dtype) { return category(dtype) == Category::Floating; }
constexpr bool is_complex(DType dtype) { return dtype >= DType::Complex64; }
constexpr bool is_half(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }
// Floating or complex: the dtypes that can have a gradient.
constexpr bool is_inexact(DType dtype) { return dtype >= DType::Float16; }

constexpr DType real_dtype(DType dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == DType::Complex64 ? DType::Float32 : DType::Float64;
}
constexpr DType complex_dtype(DType dtype) {
  return real_dtype(dtype) == DType::Float64 ? DType::Complex128 : DType::Complex64;
}

// 16-bit floats keep their gradients, statistics and optimizer state in float32.
constexpr DType at_least_float32(DType dtype) { return is_half(dtype) ? DType::Float32 : dtype; }

// The type that kernels compute in: float32, float64, int64 or complex128.
constexpr DType compute_dtype(DType dtype) {
  if (is_complex(dtype)) return DType::Complex128;
  return is_inexact(dtype) ? at_least_float32(dtype) : DType::Int64;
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
IntegerRange integer_range(DType dtype);
// The run of integers that any dtype holds exactly.
IntegerRange exact_range(DType dtype);

struct FloatLimits {
  int digits;  // of the significand, in bits
  double epsilon, smallest_normal, highest;
};
FloatLimits float_limits(DType dtype);

const char* dtype_name(DType dtype);
void append(std::string& text, DType dtype);

// The smallest dtype of the higher category that holds both.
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
