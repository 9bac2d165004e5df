#include "cpu/products/row_products.h"

#include "core/thread_pool.h"
#include "cpu/isa.h"
#include "cpu/simd/products/row_products.h"
#include "kernels/copy.h"

namespace tg::kernels::cpu {
namespace {

// With more rows the register tiles repay their packing, and with less depth the sums across lanes dominate.
constexpr int64_t kMostRows = 24;
constexpr int64_t kLeastDepth = 64;
constexpr int64_t kDepthPerRow = 10;
constexpr int64_t kBlockWeights = 1 << 15;
// Fewer weights than this sit in one core's cache, and are done before another thread has started.
constexpr int64_t kLeastThreadedWork = 1 << 17;

bool computes_in_float32(DType dtype) { return is_floating(dtype) && dtype != DType::Float64; }

simd::WeightFormat format_of(DType dtype) {
  if (dtype == DType::Float32) return simd::WeightFormat::Float32;
  return dtype == DType::Float16 ? simd::WeightFormat::Float16 : simd::WeightFormat::BFloat16;
}

}  // namespace

bool is_row_product(const Tensor& a, const Tensor& b, const Tensor& out) {
  const int64_t depth = a.size(-1);
  return depth >= kLeastDepth && a.numel() <= std::min(kMostRows, depth / kDepthPerRow) * depth &&
         b.stride(-2) == 1 && b.numel() == depth * b.size(-1) && computes_in_float32(b.dtype()) &&
         computes_in_float32(out.dtype());
}

void row_product(const Tensor& a, const Tensor& b, const Tensor& bias, const Tensor& out) {
  const int64_t depth = a.size(-1);
  const int64_t rows = a.numel() / depth;
  const int64_t outputs = b.size(-1);
  const Tensor x = contiguous(a, DType::Float32);
  const Tensor offsets = contiguous(bias, DType::Float32);
  const Staged y(out, DType::Float32);
  const auto loop = simd_table().multiply_rows;
  const int64_t grain =
      rows * b.numel() < kLeastThreadedWork ? outputs : 16 * ceil_div(kBlockWeights, 16 * depth);
  parallel_ranges(outputs, grain, [&](int64_t begin, int64_t end) {
    loop({.rows = rows,
          .outputs = end - begin,
          .depth = depth,
          .x = x.data<float>(),
          .weight = b.bytes() + begin * b.stride(-1) * item_size(b.dtype()),
          .weight_stride = b.stride(-1),
          .format = format_of(b.dtype()),
          .bias = offsets ? offsets.data<float>() + begin : nullptr,
          .y = y.data<float>() + begin,
          .y_stride = outputs});
  });
  y.commit();
}

}  // namespace tg::kernels::cpu
