// Rows times the transpose of a weight matrix, on one thread. Like table.h, it holds plain data only.
#pragma once

#include <cstdint>

namespace tg::simd {

enum class WeightFormat : uint8_t { Float32, Float16, BFloat16 };

// y (rows, outputs) = x (rows, depth) weight (outputs, depth)^T + bias. Every row is contiguous.
// Unless the operands are rounded, each element of y sums in float32, in an order that depends on the depth
// alone.
struct RowProduct {
  int64_t rows, outputs, depth;
  const float* x;
  const void* weight;
  int64_t weight_stride;
  WeightFormat format;
  const float* bias;  // or null
  float* y;
  int64_t y_stride;
};

}  // namespace tg::simd
