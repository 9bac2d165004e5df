#include "core/dtype.h"

#include <atomic>
#include <cmath>
#include <utility>

#include "core/error.h"

namespace tg {
namespace {

std::atomic<DType> default_float{DType::Float32};

constexpr bool rows_are_in_order() {
  for (int i = 0; i < kDTypeCount; ++i) {
    if (kDTypeTraits[i].dtype != static_cast<DType>(i)) return false;
  }
  return kDTypeTraits.size() == kDTypeCount;
}
static_assert(rows_are_in_order());

}  // namespace

IntegerRange integer_range(DType dtype) {
  if (dtype == DType::Bool) return {0, 1};
  const int64_t highest = INT64_MAX >> (64 - 8 * item_size(dtype));
  if (traits_of(dtype).is_signed) return {-highest - 1, highest};
  return {0, dtype == DType::UInt64 ? highest : 2 * highest + 1};
}

FloatLimits float_limits(DType dtype) {
  const FloatFormat format = traits_of(is_inexact(dtype) ? real_dtype(dtype) : DType::Float64).format;
  const double epsilon = std::ldexp(1.0, -format.fraction_bits);
  const bool has_subnormals = format.specials != Specials::PowersOfTwo;
  const bool spares_an_exponent = format.specials == Specials::Ieee || !has_subnormals;
  const int top = (1 << format.exponent_bits) - (spares_an_exponent ? 2 : 1) - format.bias;
  return {format.fraction_bits + 1, epsilon, std::ldexp(1.0, (has_subnormals ? 1 : 0) - format.bias),
          std::ldexp(2 - (format.specials == Specials::NoInfinity ? 2 : 1) * epsilon, top)};
}

void append(std::string& text, DType dtype) { text += dtype_name(dtype); }

DType promote(DType a, DType b) {
  if (a == b) return a;
  const auto standing = [](DType dtype) { return std::pair(category(dtype), item_size(dtype)); };
  const auto [low, high] = standing(a) < standing(b) ? std::pair(a, b) : std::pair(b, a);
  if (low == DType::Bool) return high;
  if (is_integer(high) && !traits_of(low).is_signed && !traits_of(high).is_signed) return high;
  if (is_integer(high) && (low == DType::UInt64 || high == DType::UInt64))
    fail<ErrorKind::Type>("no dtype holds both ", a, " and ", b, "; convert one with to()");
  if (is_storage_only(a) || is_storage_only(b)) return promote(traits_of(a).holder, traits_of(b).holder);
  // uint8 with int8, and float16 with bfloat16.
  if (standing(a) == standing(b)) return is_integer(a) ? DType::Int16 : DType::Float32;
  return low == DType::Float64 && is_complex(high) ? DType::Complex128 : high;
}

DType default_dtype() { return default_float.load(std::memory_order_relaxed); }

void set_default_dtype(DType dtype) {
  if (!is_floating(dtype)) fail<ErrorKind::Type>("set_default_dtype: ", dtype, " is not a floating dtype");
  if (is_storage_only(dtype)) fail<ErrorKind::Type>("set_default_dtype: ", dtype, " is for storage only");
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
