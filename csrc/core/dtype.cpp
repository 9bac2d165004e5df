#include "core/dtype.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "core/error.h"

namespace tg {
namespace {

std::atomic<DType> default_float{DType::Float32};

FloatLimits limits_from_bits(int digits, int highest_exponent) {
  const double epsilon = std::ldexp(1.0, 1 - digits);
  return {digits, epsilon, std::ldexp(1.0, 1 - highest_exponent), std::ldexp(2 - epsilon, highest_exponent)};
}

}  // namespace

IntegerRange integer_range(DType dtype) {
  if (dtype == DType::Bool) return {0, 1};
  if (dtype == DType::UInt8) return {0, 255};
  const int64_t highest = INT64_MAX >> (64 - 8 * item_size(dtype));
  return {-highest - 1, highest};
}

FloatLimits float_limits(DType dtype) {
  switch (real_dtype(dtype)) {
    case DType::Float16: return limits_from_bits(11, 15);
    case DType::BFloat16: return limits_from_bits(8, 127);
    case DType::Float32: return limits_from_bits(24, 127);
    default: return limits_from_bits(53, 1023);
  }
}

const char* dtype_name(DType dtype) {
  static constexpr const char* kNames[kDTypeCount] = {"bool",    "uint8",   "int8",      "int16",
                                                      "int32",   "int64",   "float16",   "bfloat16",
                                                      "float32", "float64", "complex64", "complex128"};
  return kNames[static_cast<int>(dtype)];
}

void append(std::string& text, DType dtype) { text += dtype_name(dtype); }

DType promote(DType a, DType b) {
  const DType low = std::min(a, b);
  const DType high = std::max(a, b);
  if (low == DType::UInt8 && high == DType::Int8) return DType::Int16;
  if (low == DType::Float16 && high == DType::BFloat16) return DType::Float32;
  if (low == DType::Float64 && high == DType::Complex64) return DType::Complex128;
  return high;
}

DType default_dtype() { return default_float.load(std::memory_order_relaxed); }

void set_default_dtype(DType dtype) {
  if (!is_floating(dtype)) fail<ErrorKind::Type>("set_default_dtype: ", dtype, " is not a floating dtype");
  default_float.store(dtype, std::memory_order_relaxed);
}

DType default_dtype_like(DType dtype) {
  if (is_complex(dtype)) return complex_dtype(default_dtype());
  if (is_floating(dtype)) return default_dtype();
  return dtype == DType::Bool ? dtype : DType::Int64;
}

IntegerRange exact_range(DType dtype) {
  if (!is_inexact(dtype)) return integer_range(dtype);
  const int64_t highest = int64_t{1} << float_limits(dtype).digits;
  return {-highest, highest};
}

}  // namespace tg
