#include "cpu/products/row_products.h"

#include <deque>

#include "core/thread_pool.h"
#include "cpu/isa.h"
#include "cpu/products/epilogue.h"
#include "cpu/products/rounded_product.h"
#include "cpu/simd/products/row_products.h"
#include "kernels/copy.h"
#include "kernels/host/kept_weights.h"

namespace tg::kernels::cpu {
namespace {

// With more rows the register tiles repay their packing, and with less depth the sums across lanes dominate.
constexpr int64_t kMostRows = 24;
constexpr int64_t kLeastDepth = 64;
constexpr int64_t kDepthPerRow = 10;
constexpr int64_t kBlockWeights = 1 << 15;
// Fewer weights than this sit in one core's cache, and are done before another thread has started.
constexpr int64_t kLeastThreadedWork = 1 << 17;
// Up to this many weights, the order of strip_product.h is as fast.
constexpr int64_t kCachedWeights = 1 << 16;
// One run of so many rounded rows takes half of the second cache.
constexpr int64_t kMostTaskRows = 512;
constexpr int64_t kMostKeptOutputs = 768;  // one run of which still fits that cache
constexpr int64_t kFinishedRows = 96;

bool computes_in_float32(DType dtype) { return is_floating(dtype) && dtype != DType::Float64; }

simd::WeightFormat format_of(DType dtype) {
  if (dtype == DType::Float32) return simd::WeightFormat::Float32;
  return dtype == DType::Float16 ? simd::WeightFormat::Float16 : simd::WeightFormat::BFloat16;
}

bool is_weight(const Tensor& b, const Tensor& out) {
  return b.stride(-2) == 1 && b.numel() == b.size(-2) * b.size(-1) && computes_in_float32(b.dtype()) &&
         computes_in_float32(out.dtype());
}

// The operands of `matmul` as the loops take them.
class WeightOperands {
 public:
  WeightOperands(const Tensor& a, const Tensor& b, const Tensor& bias, const Tensor& out)
      : x_(contiguous(a, DType::Float32)),
        b_(b),
        bias_(contiguous(bias, DType::Float32)),
        y_(out, DType::Float32) {}

  // The product of these rows and outputs.
  simd::RowProduct part(int64_t row, int64_t end_row, int64_t output, int64_t end_output) const {
    return {.rows = end_row - row,
            .outputs = end_output - output,
            .depth = b_.size(-2),
            .x = x_.data<float>() + row * b_.size(-2),
            .weight = b_.bytes() + output * b_.stride(-1) * item_size(b_.dtype()),
            .weight_stride = b_.stride(-1),
            .format = format_of(b_.dtype()),
            .bias = bias_ ? bias_.data<float>() + output : nullptr,
            .y = y_.data<float>() + row * b_.size(-1) + output,
            .y_stride = b_.size(-1)};
  }
  void commit() const { y_.commit(); }

 private:
  Tensor x_;
  const Tensor& b_;
  Tensor bias_;
  Staged y_;
};

// A float32 weight that a replay keeps, rounded once, in blocks of `width` outputs. The bits are those that
// rounding it panel by panel gives.
using RoundedBlocks = std::deque<RoundedMatrix>;

std::shared_ptr<const RoundedBlocks> kept_blocks(const Tensor& b, const simd::RoundedLoops& loops,
                                                 int64_t width) {
  // No two loops are as far apart as 2^40 bytes.
  return packed_form<RoundedBlocks>(b, reinterpret_cast<intptr_t>(&loops) + (width << 40), [&] {
    auto blocks = std::make_shared<RoundedBlocks>();
    for (int64_t first = 0; first < b.size(-1); first += width)
      blocks->emplace_back(loops, b.size(-2), std::min(width, b.size(-1) - first));
    parallel_for(std::ssize(*blocks), [&](int64_t i) {
      (*blocks)[i].pack({b.data<float>() + i * width * b.stride(-1), 1, b.stride(-1)}, b.size(-2));
    });
    return blocks;
  });
}

}  // namespace

bool is_row_product(const Tensor& a, const Tensor& b, const Tensor& out) {
  const int64_t depth = a.size(-1);
  return depth >= kLeastDepth && a.numel() <= std::min(kMostRows, depth / kDepthPerRow) * depth &&
         is_weight(b, out);
}

void row_product(const Tensor& a, const Tensor& b, const Tensor& bias, const Tensor& out) {
  const int64_t depth = a.size(-1);
  const int64_t rows = a.numel() / depth;
  const int64_t outputs = b.size(-1);
  const WeightOperands operands(a, b, bias, out);
  const auto loop = simd_table().multiply_rows;
  const int64_t grain =
      rows * b.numel() < kLeastThreadedWork ? outputs : 16 * ceil_div(kBlockWeights, 16 * depth);
  parallel_ranges(outputs, grain,
                  [&](int64_t begin, int64_t end) { loop(operands.part(0, rows, begin, end)); });
  operands.commit();
}

bool is_rounded_row_product(const Tensor& a, const Tensor& b, const Tensor& out) {
  return rounded_loops(a.dtype(), b.dtype()) && a.dtype() == DType::Float32 && a.is_contiguous() &&
         is_weight(b, out) && b.numel() > kCachedWeights &&
         gains_from_rounding(a.numel() / a.size(-1), b.size(-1), a.size(-1));
}

void rounded_row_product(const Tensor& a, const Tensor& b, const Tensor& bias, const Epilogue* epilogue,
                         const Tensor& out) {
  const int64_t rows = a.numel() / a.size(-1);
  const int64_t outputs = b.size(-1);
  const int64_t threads = thread_count();
  // Each task rounds its part of both operands, so tasks are as few as the threads allow. Rows are cut
  // sooner, since the ops before and after share theirs among the threads in the same way.
  int64_t down = ceil_div(rows, kMostTaskRows);
  const bool keeps = b.dtype() == DType::Float32 && is_kept(b);
  int64_t across = keeps ? ceil_div(outputs, kMostKeptOutputs) : 1;
  while (down * across < 4 * threads && down * across % threads != 0)
    ++(outputs / across > 2 * rows / down ? across : down);
  const int64_t height = 8 * ceil_div(rows, 8 * down);
  const int64_t width = 64 * ceil_div(outputs, 64 * across);
  across = ceil_div(outputs, width);
  const WeightOperands operands(a, b, bias, out);
  const simd::RoundedLoops& loops = *rounded_loops(a.dtype(), b.dtype());
  const auto kept = keeps ? kept_blocks(b, loops, width) : nullptr;
  const Epilogue* of_parts = finishes_each_part(down, across) ? epilogue : nullptr;
  parallel_for(ceil_div(rows, height) * across, [&](int64_t task) {
    const int64_t row = task / across * height;
    const int64_t output = task % across * width;
    const simd::RowProduct p =
        operands.part(row, std::min(row + height, rows), output, std::min(output + width, outputs));
    const auto finish = [&](int64_t first, int64_t count) {
      if (of_parts) finish_block(*of_parts, {row + first, count, output, p.outputs}, out);
    };
    if (!kept) {
      const Scratch<float> room(loops.room_for_rows(height));
      loops.multiply_weight(p, room.data());
      return finish(0, p.rows);
    }
    // Sums of one run are complete strip by strip, and are finished before they leave the cache.
    const int64_t most = of_parts && p.depth <= simd::kLongestRun ? kFinishedRows : p.rows;
    for (int64_t first = 0; first < p.rows; first += most) {
      const int64_t count = std::min(most, p.rows - first);
      (*kept)[task % across].multiply({p.x + first * p.depth, p.depth, 1}, count, p.y + first * p.y_stride,
                                      p.y_stride, false, p.bias);
      finish(first, count);
    }
  });
  operands.commit();
  if (!of_parts) finish_all(epilogue, out);
}

}  // namespace tg::kernels::cpu
