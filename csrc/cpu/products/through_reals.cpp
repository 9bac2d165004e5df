#include "cpu/products/through_reals.h"

#include "core/thread_pool.h"
#include "cpu/isa.h"
#include "kernels/convert.h"
#include "kernels/copy.h"
#include "kernels/host/precision.h"
#include "kernels/matmul.h"
#include "kernels/reduce.h"

namespace tg::kernels::cpu {
namespace {

// A contiguous copy of the matrices, without those that a broadcast batch repeats.
Tensor distinct_matrices(Tensor x, DType dtype) {
  for (int d = 0; d < x.rank() - 2; ++d) {
    if (x.stride(d) == 0) x = x.narrowed(d, 0, 1);
  }
  return contiguous(x, dtype);
}

// Contiguous complex rows, as real ones of twice the length.
Tensor as_real_rows(const Tensor& x) {
  return as_real_pairs(x).viewed(x.shape().without_last(1) + Shape{2 * x.size(-1)});
}

// A number x + iy times a row of b is x times that row, plus y times i times it.
Tensor with_turned_rows(const Tensor& b) {
  const int64_t width = 2 * b.size(-1);
  Tensor both =
      Tensor::empty(b.shape().without_last(2) + Shape{2 * b.size(-2), width}, real_dtype(b.dtype()));
  with_real_type(both.dtype(), [&]<class T>(T) {
    const T* const rows = as_real_pairs(b).data<T>();
    parallel_ranges(b.numel() / b.size(-1), grain_for(2 * width), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const T* __restrict row = rows + i * width;
        T* __restrict to = both.data<T>() + 2 * i * width;
        for (int64_t j = 0; j < width; j += 2) {
          to[j] = to[width + j + 1] = row[j];
          to[j + 1] = row[j + 1];
          to[width + j] = -row[j + 1];
        }
      }
    });
  });
  return both;
}

void multiply_complex(const Tensor& a, const Tensor& b, const Tensor& bias, const Tensor& out) {
  const DType dtype = out.dtype();
  const ScopedValue exact(allowed_precision, ProductPrecision::Highest);
  const Staged result(out, dtype);
  const Tensor left = as_real_rows(distinct_matrices(a, dtype));
  cpu::matmul(left.expanded(out.shape().without_last(2) + left.shape().last(2)),
              with_turned_rows(distinct_matrices(b, dtype)),
              bias ? as_real_rows(contiguous(bias, dtype)) : Tensor(), as_real_rows(result.tensor()));
  result.commit();
}

double largest_size(const Tensor& x) {
  const auto extreme = [&](Reduce kind) {
    const Tensor found = Tensor::empty({}, DType::Float64);
    cpu::reduce(kind, x, DimSet("matmul", {}, x.rank()), found);
    return read<double>(found);
  };
  return std::max(extreme(Reduce::Max), -extreme(Reduce::Min));
}

// Float64 holds every whole number below 2^53, so sums that stay below it are exact in any order.
bool try_in_doubles(const Tensor& a, const Tensor& b, const Tensor& bias, const Tensor& out) {
  const Tensor left = distinct_matrices(a, DType::Float64);
  const Tensor right = distinct_matrices(b, DType::Float64);
  const Tensor shift = contiguous(bias, DType::Float64);
  const double largest_term = largest_size(left) * largest_size(right);
  if (largest_term * static_cast<double>(a.size(-1)) + (shift ? largest_size(shift) : 0) > 0x1p52)
    return false;
  const Tensor sums = Tensor::empty(out.shape(), DType::Float64);
  cpu::matmul(left.expanded(out.shape().without_last(2) + left.shape().last(2)), right, shift, sums);
  cpu::copy(sums, out);
  return true;
}

}  // namespace

bool try_through_reals(const Tensor& a, const Tensor& b, const Tensor& bias, const Tensor& out) {
  // With so few rows or columns, preparing the other operand takes longer than the product.
  const int64_t rows = b.rank() == 2 ? out.numel() / b.size(-1) : a.size(-2);
  const int64_t shorter = std::min(rows, b.size(-1));
  if (is_integer(out.dtype()))
    return shorter >= 4 && out.numel() * a.size(-1) >= 4096 && try_in_doubles(a, b, bias, out);
  if (!is_complex(out.dtype())) return false;
  const bool is_large = std::max(a.size(-2), b.size(-1)) * a.size(-1) > 1024;
  if (shorter == 1 && is_large && out.dtype() == DType::Complex128) return false;
  multiply_complex(a, b, bias, out);
  return true;
}

}  // namespace tg::kernels::cpu
