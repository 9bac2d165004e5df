// A block of b is packed once. Each strip of a is then converted or copied, multiplied by all of it, and
// rounded into c, so that the strip never leaves the nearest cache.
#include "cpu/products/strip_product.h"

#include <cstring>

#include "cpu/blocks.h"
#include "cpu/products/panels.h"
#include "cpu/products/rounded_product.h"

namespace tg::kernels::cpu {
namespace {

using Floats = simd::Matrix<const float>;

constexpr int64_t kPackedSteps = 16;  // at a time, when b's rows are contiguous

// The most that a strip has. A tile's step takes one float or one pair from each operand.
struct StripSize {
  int64_t rows, steps;
};

// Every tile of a transposed strip reads all through it, so it must fit the first cache. Its columns are
// whole vectors.
StripSize strip_size(StoredMatrix a) {
  return a.column_stride == 1 ? StripSize{48, 384} : StripSize{3 * lane_count<float>(), 256};
}

// Of the rows of a converted block.
int64_t stride_for(int64_t length) {
  return length <= 3 * lane_count<float>() ? in_whole_vectors<float>(length) : odd_lines<float>(length);
}

StoredMatrix flipped(StoredMatrix x) { return {x.data, x.dtype, x.column_stride, x.row_stride}; }
Floats flipped(Floats x) { return {x.data, x.column_stride, x.row_stride}; }

// The first (rows, depth) of a matrix in float32: the matrix itself, or a copy in the same order.
Floats widened(StoredMatrix from, int64_t rows, int64_t depth, float* buffer) {
  if (!is_half(from.dtype))
    return {reinterpret_cast<const float*>(from.data), from.row_stride, from.column_stride};
  if (from.column_stride != 1) return flipped(widened(flipped(from), depth, rows, buffer));
  convert_runs(from.data, from.dtype, from.row_stride, buffer, DType::Float32, stride_for(depth), rows,
               depth);
  return {buffer, stride_for(depth), 1};
}

// The same for bfloat16, as (rows, depth / 2) pairs.
Floats paired(StoredMatrix from, int64_t rows, int64_t depth, float* buffer) {
  const auto* values = reinterpret_cast<const uint16_t*>(from.data);
  if (from.column_stride != 1) {
    simd_table().pairs.pair_rows(values, from.column_stride, buffer, stride_for(rows), depth, rows);
    return {buffer, 1, stride_for(rows)};
  }
  if (depth % 2 == 0 && from.row_stride % 2 == 0 && reinterpret_cast<uintptr_t>(values) % sizeof(float) == 0)
    return {reinterpret_cast<const float*>(values), from.row_stride / 2, 1};
  const int64_t pairs = ceil_div(depth, 2);
  const int64_t stride = stride_for(pairs);
  for (int64_t r = 0; r < rows; ++r) {
    buffer[r * stride + pairs - 1] = 0;
    std::memcpy(buffer + r * stride, values + r * from.row_stride, depth * sizeof(uint16_t));
  }
  return {buffer, stride, 1};
}

// What the tiles read of a block of b (depth, n), and of one strip of a (rows, depth) at a time.
class TileOperands {
 public:
  TileOperands(bool pairs, int64_t k, int64_t n, StripSize strip)
      : terms_(pairs ? 2 : 1),
        most_steps_(ceil_div(k, terms_ * ceil_div(k, terms_ * strip.steps))),
        n_(n),
        panels_(1, most_steps_, n),
        buffer_(std::max(stride_for(most_steps_) * std::max(strip.rows, 2 * panels_.step()),
                         kPackedSteps * stride_for(n))) {}

  int64_t most_depth() const { return terms_ * most_steps_; }

  void pack(StoredMatrix b, int64_t depth) const {
    is_half(b.dtype) && b.column_stride == 1 && b.row_stride != 1 ? pack_rows(b, depth)
                                                                  : pack_columns(b, depth);
  }

  // c (rows, n) = a b + bias, or c += a b
  void multiply(StoredMatrix a, int64_t rows, int64_t depth, float* c, int64_t c_stride, bool accumulate,
                const float* bias) const {
    const auto multiply_panel = terms_ == 2 ? simd_table().pairs.multiply : loops<float>().multiply;
    const Floats strip =
        is_half(a.dtype) || a.row_stride != 1 ? converted(a, rows, depth) : gathered(a, rows, depth);
    for (int64_t j = 0; j < n_; j += panels_.step()) {
      multiply_panel({.m = rows,
                      .n = std::min(panels_.step(), n_ - j),
                      .k = ceil_div(depth, terms_),
                      .a = strip,
                      .b = {panels_.at(0, 0, j), panels_.width(j), 1},
                      .c = c + j,
                      .c_stride = c_stride,
                      .accumulate = accumulate,
                      .bias = bias ? bias + j : nullptr,
                      .is_b_packed = true});
    }
  }

 private:
  Floats converted(StoredMatrix x, int64_t rows, int64_t depth) const {
    return (terms_ == 2 ? paired : widened)(x, rows, depth, buffer_.data());
  }

  // Brings the columns of a float32 strip together.
  Floats gathered(StoredMatrix a, int64_t rows, int64_t depth) const {
    layer_loops<float>().pack(flipped(converted(a, rows, depth)), depth, rows, buffer_.data(),
                              stride_for(rows));
    return {buffer_.data(), 1, stride_for(rows)};
  }

  void pack_rows(StoredMatrix b, int64_t depth) const {
    for (int64_t row = 0; row < depth; row += terms_ * kPackedSteps) {
      const int64_t rows = std::min(terms_ * kPackedSteps, depth - row);
      const Floats part = flipped(converted(flipped(b.starting_at(row, 0)), n_, rows));
      for (int64_t j = 0; j < n_; j += panels_.step())
        panels_.pack(0, row / terms_, j, {part.data + j, part.row_stride, 1}, ceil_div(rows, terms_));
    }
  }

  void pack_columns(StoredMatrix b, int64_t depth) const {
    for (int64_t j = 0; j < n_; j += panels_.step()) {
      const StoredMatrix columns = flipped(b.starting_at(0, j));
      const int64_t count = std::min(panels_.step(), n_ - j);
      if (terms_ == 2 || b.dtype != DType::BFloat16) {
        panels_.pack(0, 0, j, flipped(converted(columns, count, depth)), ceil_div(depth, terms_));
        continue;
      }
      // Pairs take half as long to transpose as their members would.
      const int64_t pairs = ceil_div(depth, 2);
      float* transposed = buffer_.data() + count * stride_for(pairs);
      layer_loops<float>().pack(flipped(paired(columns, count, depth, buffer_.data())), pairs, count,
                                transposed, panels_.width(j));
      simd_table().pairs.split_rows(transposed, panels_.at(0, 0, j), depth, panels_.width(j));
    }
  }

  int64_t terms_;  // of the sum, in each step
  int64_t most_steps_, n_;
  Panels<float> panels_;
  Scratch<float> buffer_;
};

// The same for operands that are rounded to 16 bits. Those that are not float32 are widened first.
class RoundedOperands {
 public:
  RoundedOperands(const simd::RoundedLoops& loops, int64_t k, int64_t n, int64_t strip_rows, DType a, DType b)
      : most_depth_(ceil_div(k, 32 * ceil_div(k, simd::kLongestRun)) * 32),
        n_(n),
        matrix_(loops, most_depth_, n),
        strip_(is_half(a) ? stride_for(most_depth_) * stride_for(strip_rows) : 0),
        block_(is_half(b) ? stride_for(most_depth_) * stride_for(n) : 0) {}

  int64_t most_depth() const { return most_depth_; }
  void pack(StoredMatrix b, int64_t depth) { matrix_.pack(widened(b, depth, n_, block_.data()), depth); }
  void multiply(StoredMatrix a, int64_t rows, int64_t depth, float* c, int64_t c_stride, bool accumulate,
                const float* bias) const {
    matrix_.multiply(widened(a, rows, depth, strip_.data()), rows, c, c_stride, accumulate, bias);
  }

 private:
  int64_t most_depth_, n_;
  RoundedMatrix matrix_;
  Scratch<float> strip_, block_;
};

template <class Operands>
void multiply_strips(Operands& operands, int64_t strip_rows, int64_t m, int64_t n, int64_t k, StoredMatrix a,
                     StoredMatrix b, const float* bias, StoredMatrix c) {
  const bool is_narrowed = is_half(c.dtype);
  // Sums that are finished in one go can all take the same place.
  const int64_t kept_rows = operands.most_depth() < k ? m : std::min(m, strip_rows);
  const int64_t stride = is_narrowed ? stride_for(n) : c.row_stride;
  const Scratch<float> sums(is_narrowed ? kept_rows * stride : 0);
  for (int64_t inner = 0; inner < k; inner += operands.most_depth()) {
    const int64_t depth = std::min(operands.most_depth(), k - inner);
    operands.pack(b.starting_at(inner, 0), depth);
    for (int64_t row = 0; row < m; row += strip_rows) {
      const int64_t rows = std::min(strip_rows, m - row);
      std::byte* corner = c.starting_at(row, 0).data;
      float* target = is_narrowed ? sums.data() + row % kept_rows * stride : reinterpret_cast<float*>(corner);
      operands.multiply(a.starting_at(row, inner), rows, depth, target, stride, inner > 0, bias);
      if (is_narrowed && inner + depth == k)
        convert_runs(target, DType::Float32, stride, corner, c.dtype, c.row_stride, rows, n);
    }
  }
}

}  // namespace

void multiply_in_strips(int64_t m, int64_t n, int64_t k, StoredMatrix a, StoredMatrix b, const float* bias,
                        StoredMatrix c) {
  const StripSize strip = strip_size(a);
  const TileOperands operands(a.dtype == b.dtype && multiplies_pairs(a.dtype), k, n, strip);
  multiply_strips(operands, strip.rows, m, n, k, a, b, bias, c);
}

void multiply_in_strips(int64_t m, int64_t n, int64_t k, StoredMatrix a, StoredMatrix b, const float* bias,
                        StoredMatrix c, const simd::RoundedLoops& loops) {
  const int64_t strip_rows = is_half(a.dtype) || is_half(c.dtype) ? loops.strip_rows : m;
  RoundedOperands operands(loops, k, n, strip_rows, a.dtype, b.dtype);
  multiply_strips(operands, strip_rows, m, n, k, a, b, bias, c);
}

}  // namespace tg::kernels::cpu
