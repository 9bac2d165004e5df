// Conversions between float and the 8-bit floats, for the CPU and the GPU alike. They round as PyTorch's do.
#pragma once

#include "core/dtype_list.h"

namespace tg::formulas {

inline float float_with_bits(uint32_t bits) { return __builtin_bit_cast(float, bits); }

inline float float8_to_float(uint8_t byte, FloatFormat format) {
  constexpr uint32_t kInfinityBits = 0x7f800000;
  constexpr uint32_t kNanBits = 0x7fc00000;
  if (format.specials == Specials::PowersOfTwo)
    return float_with_bits(byte == 0xff ? kNanBits : (byte == 0 ? 1U << 22 : uint32_t{byte} << 23));
  const uint32_t sign = (byte & 0x80U) << 24;
  const int code = byte & 0x7f;
  const int one = 1 << format.fraction_bits;
  const int exponent = code >> format.fraction_bits;
  if (format.specials == Specials::NoNegativeZero && byte == 0x80) return float_with_bits(kNanBits);
  if (format.specials == Specials::NoInfinity && code == 0x7f) return float_with_bits(sign | kNanBits);
  if (format.specials == Specials::Ieee && code >= 0x80 - one)
    return float_with_bits(sign | (code == 0x80 - one ? kInfinityBits : kNanBits));
  // A subnormal has no leading one, and the same unit as the smallest normal numbers.
  const int units = (code & (one - 1)) + (exponent > 0 ? one : 0);
  const int unit_exponent = (exponent > 0 ? exponent : 1) - format.bias - format.fraction_bits;
  return static_cast<float>(units) * float_with_bits(sign | static_cast<uint32_t>(unit_exponent + 127) << 23);
}

// bits / 2^shift, to the nearest integer, and to the even one from halfway.
inline uint32_t shifted_to_nearest(uint32_t bits, int shift) {
  return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

inline uint8_t float_to_float8(float x, FloatFormat format) {
  const auto bits = __builtin_bit_cast(uint32_t, x);
  const uint32_t sign = bits >> 24 & 0x80;
  const int float_exponent = static_cast<int>(bits >> 23 & 0xff);
  const uint32_t significand = (bits & 0x7fffff) | (float_exponent > 0 ? 0x800000 : 0);
  if (format.specials == Specials::PowersOfTwo) {
    if (float_exponent == 0xff) return 0xff;
    return static_cast<uint8_t>((float_exponent > 0 ? float_exponent - 1 : 0) +
                                shifted_to_nearest(significand, 23));
  }
  // Below the smallest normal number the exponent stays at 1, and more bits are dropped instead. The
  // significand's leading one, and any carry out of it, add to the exponent.
  const int exponent = float_exponent - 127 + format.bias;
  const int kept_exponent = exponent > 0 ? exponent : 1;
  const int dropped = 23 - format.fraction_bits + kept_exponent - exponent;
  const uint32_t code = (static_cast<uint32_t>(kept_exponent - 1) << format.fraction_bits) +
                        (dropped > 24 ? 0 : shifted_to_nearest(significand, dropped));
  if (format.specials == Specials::NoNegativeZero)
    return static_cast<uint8_t>(code > 0x7f ? 0x80 : (code == 0 ? 0 : sign | code));
  const uint32_t overflow = format.specials == Specials::Ieee ? 0x80 - (1U << format.fraction_bits) : 0x7e;
  const bool is_nan = float_exponent == 0xff && significand != 0x800000;
  return static_cast<uint8_t>(sign | (is_nan ? 0x7f : (code < overflow ? code : overflow)));
}

}  // namespace tg::formulas
