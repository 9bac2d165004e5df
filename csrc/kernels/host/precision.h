// How far the CPU's products may round their operands.
#pragma once

#include <atomic>
#include <cstdint>

#include "core/scoped_value.h"

namespace tg::kernels {

enum class ProductPrecision : uint8_t { Highest, High, Medium };

// What `set_float32_matmul_precision` chose.
inline std::atomic<ProductPrecision> chosen_precision{ProductPrecision::Highest};

// What the kernel on this thread may do. Only the ops that the choice covers lower it, so a product inside
// any other kernel keeps every bit.
inline constinit thread_local ProductPrecision allowed_precision = ProductPrecision::Highest;

// Lets the kernels in a scope round. An op that `is_mixed` got 16-bit operands from autocast, which has
// already rounded them by more than "high" does.
class AllowedRounding : ScopedValue<ProductPrecision> {
 public:
  explicit AllowedRounding(bool is_mixed)
      : ScopedValue(allowed_precision, is_mixed ? ProductPrecision::High : chosen_precision.load()) {}
};

}  // namespace tg::kernels
