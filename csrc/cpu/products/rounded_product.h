// Float32 products that round their operands to 16 bits, and so take half the instructions. A kernel calls
// `rounded_loops` once, on the thread of its op, and hands the answer to its tasks:
//
//   if (const auto* loops = rounded_loops(x.dtype(), w.dtype()); loops && gains_from_rounding(m, n, k)) {
//     RoundedMatrix weights(*loops, k, n);
//     weights.pack(w, k);
//     weights.multiply(x, m, y, n);  // any number of times, on any threads
//   }
//
// docs/numerics.md gives the error. No result depends on how the rows are cut, or the columns at multiples of
// 64.
#pragma once

#include "core/allocator.h"
#include "core/dtype.h"
#include "cpu/simd/rounded/loops.h"
#include "kernels/host/precision.h"

namespace tg::kernels::cpu {

// The fastest loops within a precision, for operands of these dtypes. Null where those are the usual ones.
const simd::RoundedLoops* rounded_loops(DType a, DType b, ProductPrecision precision = allowed_precision);

// Whether (m, k) times (k, n) is large enough to repay rounding both operands and scaling the results.
bool gains_from_rounding(int64_t m, int64_t n, int64_t k);

// The right operand of products, rounded and packed. It should fit the second cache, at 2 bytes an element.
class RoundedMatrix {
 public:
  RoundedMatrix(const simd::RoundedLoops& loops, int64_t most_rows, int64_t columns)
      : loops_(loops), columns_(columns), packed_(loops.packed_size(most_rows, columns)) {}

  // b has contiguous rows or columns, and must stay as it is while this is multiplied.
  void pack(simd::Matrix<const float> b, int64_t rows) {
    b_ = b;
    rows_ = rows;
    loops_.pack(b, rows, columns_, packed_.data());
  }

  // c (m, columns) = a b, plus c itself or a bias. a has contiguous rows or columns, and `strips` may be what
  // `pack_left` made of it.
  void multiply(simd::Matrix<const float> a, int64_t m, float* c, int64_t c_stride, bool accumulate = false,
                const float* bias = nullptr, const float* strips = nullptr) const {
    const simd::Product<float> product{m, columns_, rows_, a, b_, c, c_stride, accumulate, bias};
    strips ? loops_.multiply_packed(product, strips, packed_.data())
           : loops_.multiply(product, packed_.data());
  }

 private:
  const simd::RoundedLoops& loops_;
  simd::Matrix<const float> b_{};
  int64_t rows_ = 0, columns_;
  Scratch<float> packed_;
};

}  // namespace tg::kernels::cpu
