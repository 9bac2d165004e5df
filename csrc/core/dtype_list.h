// The element types alone, in a file that GPU kernels can include too.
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
};
inline constexpr int kDTypeCount = 12;

}  // namespace tg
