// The element types alone, in a file that GPU kernels can include too. Their order means nothing: dtype.h has
// the table of their traits.
#pragma once

#include <cstdint>

namespace tg {

enum class DType : uint8_t {
  Bool,
  UInt8,
  Int8,
  Int16,
  Int32,
  Int64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Complex64,
  Complex128,
  UInt16,
  UInt32,
  UInt64,
  Float8E4M3Fn,
  Float8E4M3Fnuz,
  Float8E5M2,
  Float8E5M2Fnuz,
  Float8E8M0Fnu,
  Complex32,
};
inline constexpr int kDTypeCount = 21;

// What a floating dtype does with the bit patterns that are no ordinary number.
enum class Specials : uint8_t {
  Ieee,            // the highest exponent is for infinities and NaNs
  NoInfinity,      // all ones is NaN, and what is too large becomes the largest number
  NoNegativeZero,  // its pattern is NaN, as is what is too large
  PowersOfTwo,     // no sign, fraction or zero; all ones is NaN
};

// An ordinary number is 1.fraction * 2^(exponent - bias).
struct FloatFormat {
  uint8_t exponent_bits, fraction_bits;
  int16_t bias;
  Specials specials;
};

}  // namespace tg
