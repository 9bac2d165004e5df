#include "cpu/linalg/batches.h"

#include <optional>

#include "cpu/products/blas.h"

namespace tg::kernels::cpu {

void check_lapack_size(const char* op, const Tensor& a) {
  // LAPACK's 32-bit workspace sizes grow as 4 n^2.
  constexpr int64_t kLargestSide = 23000;
  const auto [shorter, longer] = std::minmax({a.size(-2), a.size(-1)});
  if (shorter > kLargestSide || longer > INT32_MAX || shorter * longer > INT32_MAX)
    fail(op, ": a matrix of shape ", a.shape().last(2), " is too large for LAPACK's 32-bit sizes");
}

// A small matrix's time goes to moving it, so double precision costs it little.
DType working_dtype(const Tensor& a) {
  if (is_complex(a.dtype())) return DType::Complex128;
  return a.dtype() == DType::Float64 || std::max(a.size(-2), a.size(-1)) <= 16 ? DType::Float64
                                                                               : DType::Float32;
}

void check_info(const char* op, Defect defect, const Tensor& info) {
  const Tensor places = contiguous(info, DType::Int32);
  for (int64_t i = 0; i < info.numel(); ++i) {
    const int place = places.data<int>()[i];
    if (place == 0) continue;
    const std::string matrix = MatrixSizes(op, as_matrices(info, 0)).which(i);
    if (defect == Defect::Singular)
      fail<ErrorKind::LinAlg>(op, ": ", matrix, " is singular: pivot ", place, " is zero");
    fail<ErrorKind::LinAlg>(op, ": ", matrix, " is not positive-definite: its leading minor of order ", place,
                            " is not");
  }
}

Tensor as_matrices(const Tensor& items, int item_rank) {
  if (!items) return {};
  if (item_rank == 0) return items.restrided(items.shape() + Shape{1, 1}, items.strides() + Strides{1, 1});
  return items.restrided(items.shape() + Shape{1}, items.strides() + Strides{1}).transposed();
}

MatrixSizes::MatrixSizes(const char* op, const Tensor& a)
    : rows(static_cast<int>(a.size(-2))),
      columns(static_cast<int>(a.size(-1))),
      count(count_elements(a.shape().without_last(2))) {
  check_lapack_size(op, a);
}

std::string MatrixSizes::which(int64_t number) const {
  return count > 1 ? concat("matrix ", number, " of the batch") : "the matrix";
}

int64_t MatrixSizes::grain(int64_t sides) const {
  return grain_for(area() * (std::min(rows, columns) + sides) / 4 + 1024);
}

void MatrixSizes::for_each(FunctionRef<void(int64_t)> body, int64_t sides) const {
  parallel_ranges(count, grain(sides), [&](int64_t begin, int64_t end) {
    for (int64_t number = begin; number < end; ++number) body(number);
  });
}

void MatrixSizes::for_each_in_lapack(FunctionRef<void(int64_t)> body, int64_t sides) const {
  parallel_ranges(count, grain(sides), [&](int64_t begin, int64_t end) {
    // Small matrices pass OpenBLAS's gate together. A large one must not hold it while it uses the pool.
    std::optional<BlasCall> guard;
    if (end - begin > 1 && std::max<int64_t>({rows, columns, sides}) <= 48) guard.emplace();
    for (int64_t number = begin; number < end; ++number) body(number);
  });
}

}  // namespace tg::kernels::cpu
