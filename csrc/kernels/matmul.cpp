#include "kernels/matmul.h"

#include "core/thread_pool.h"
#include "kernels/blas.h"
#include "kernels/copy.h"
#include "kernels/cursor.h"
#include "kernels/isa.h"
#include "kernels/row_products.h"

namespace tg::kernels {
namespace {

using simd::Product;

// Below this many multiplications, handing work to another thread costs more than it saves.
constexpr int64_t kWorthAThread = 1 << 18;

// Both give the same bits at any thread count: the choice depends on the shapes alone, as do the blocks
// that BLAS gets, and our tiles sum each element in one order however they are split.
template <class T>
bool prefers_blas(int64_t m, int64_t n, int64_t k) {
  if (std::is_integral_v<T>) return false;
  if (std::is_same_v<T, Complex>) return true;
  if (std::max({m, n, k}) > INT32_MAX) return false;
  if (m == 1 || n == 1) return k > 1 && m * n * k >= 2048;
  // Up to these sizes the tiles measure clearly faster, since they pack less. Without wide vectors they do
  // not.
  return std::min({m, n, k}) >= (simd_table().vector_bytes > 16 ? 1024 : 32);
}

void multiply_integers(const Product<int64_t>& p) {
  for (int64_t i = 0; i < p.m; ++i) {
    auto* c = reinterpret_cast<uint64_t*>(p.c + i * p.c_stride);
    for (int64_t j = 0; j < p.n; ++j) c[j] = p.bias ? p.bias[j] : 0;
    for (int64_t inner = 0; inner < p.k; ++inner) {
      const uint64_t a = p.a.data[i * p.a.row_stride + inner * p.a.column_stride];
      for (int64_t j = 0; j < p.n; ++j) c[j] += a * p.b.data[inner * p.b.row_stride + j * p.b.column_stride];
    }
  }
}

template <class T>
void multiply_block(const Product<T>& product, bool uses_blas) {
  if constexpr (std::is_integral_v<T>) {
    multiply_integers(product);
  } else if constexpr (std::is_same_v<T, Complex>) {
    blas_multiply(product);
  } else {
    uses_blas ? blas_multiply(product) : loops<T>().multiply(product);
  }
}

struct Block {
  int64_t rows, columns;
};

// The size of `parts` near-equal pieces of `size`, as a multiple of `unit`.
int64_t piece(int64_t size, int64_t parts, int64_t unit) {
  return ceil_div(ceil_div(size, parts), unit) * unit;
}

Block blas_block(int64_t m, int64_t n, int64_t k) {
  const int64_t side = m == 1 || n == 1 ? std::max<int64_t>(kWorthAThread / 2 / k, 64) : 512;
  return {piece(m, ceil_div(m, side), 16), piece(n, ceil_div(n, side), 16)};
}

// Rows are split first: the ops before and after split their rows among the threads in the same way.
Block tile_block(int64_t m, int64_t n, int64_t k, int64_t batches) {
  constexpr int64_t kRowUnit = 24;
  constexpr int64_t kColumnUnit = 64;
  constexpr int64_t kMostRows = 384;
  constexpr int64_t kMostColumns = 256;
  const int64_t threads =
      std::min<int64_t>(ceil_div(thread_count(), batches), ceil_div(m * n, ceil_div(kWorthAThread, k)));
  if (threads == 1) return {std::min(m, kMostRows), n};
  const bool splits_rows = m >= threads * 4 * kRowUnit || n < threads * kColumnUnit;
  const int64_t down = splits_rows ? piece(ceil_div(m, kMostRows), 1, threads) : ceil_div(m, kMostRows);
  const int64_t across =
      splits_rows ? ceil_div(n, kMostColumns) : piece(ceil_div(n, kMostColumns), 1, threads);
  return {piece(m, down, m > kMostRows / 4 ? kRowUnit : 2), piece(n, across, kColumnUnit)};
}

// The first element of each matrix of a batch.
Tensor corners(const Tensor& matrices, const Shape& batch) {
  return matrices.restrided(matrices.shape().without_last(2), matrices.strides().without_last(2))
      .expanded(batch);
}

template <class T>
void multiply_batches(Tensor a, Tensor b, const T* bias, const Tensor& out) {
  const int64_t m = a.size(-2);
  const int64_t k = a.size(-1);
  const int64_t n = b.size(-1);
  const bool uses_blas = prefers_blas<T>(m, n, k);
  if (uses_blas && std::max(n, k) > INT32_MAX) fail("matmul: complex matrices have at most 2^31 - 1 columns");
  for (Tensor* operand : {&a, &b}) {
    const bool is_readable = !uses_blas || is_blas_layout(operand->size(-2), operand->size(-1),
                                                          operand->stride(-2), operand->stride(-1));
    if (operand->dtype() != dtype_of<T>() || !is_readable) *operand = copied(*operand, dtype_of<T>());
  }
  const int64_t batches = out.numel() / (m * n);
  const Block block = uses_blas ? blas_block(m, n, k) : tile_block(m, n, k, batches);
  const int64_t down = ceil_div(m, block.rows);
  const int64_t across = ceil_div(n, block.columns);
  const Tensor a_corners = batches > 1 ? corners(a, out.shape().without_last(2)) : Tensor();
  const Tensor b_corners = batches > 1 ? corners(b, out.shape().without_last(2)) : Tensor();
  const int64_t grain = down * across > 1 ? 1 : ceil_div(kWorthAThread, (m * n + 256) * k);
  parallel_ranges(batches * down * across, grain, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t batch = task / (down * across);
      const int64_t row = task / across % down * block.rows;
      const int64_t column = task % across * block.columns;
      const T* a_data = batches > 1 ? reinterpret_cast<T*>(Cursor(a_corners, batch).at()) : a.data<T>();
      const T* b_data = batches > 1 ? reinterpret_cast<T*>(Cursor(b_corners, batch).at()) : b.data<T>();
      multiply_block<T>({std::min(block.rows, m - row),
                         std::min(block.columns, n - column),
                         k,
                         {a_data + row * a.stride(-2), a.stride(-2), a.stride(-1)},
                         {b_data + column * b.stride(-1), b.stride(-2), b.stride(-1)},
                         out.data<T>() + (batch * m + row) * n + column,
                         n,
                         false,
                         bias ? bias + column : nullptr},
                        uses_blas);
    }
  });
}

}  // namespace

void matmul(const Tensor& a, const Tensor& b, const Tensor& bias, const Tensor& out) {
  if (out.numel() == 0) return;
  const int64_t k = a.size(-1);
  if (k == 0) return bias ? copy(bias, out) : fill_zero(out);
  if (is_row_product(a, b, out)) return row_product(a, b, bias, out);
  // A batch times one matrix is one tall product.
  const Tensor tall = a.rank() > 2 && b.numel() == k * b.size(-1) ? a.viewed({a.numel() / k, k}) : Tensor();
  with_compute_type(out.dtype(), [&]<class T>(T) {
    const Staged staged(out, dtype_of<T>());
    multiply_batches<T>(tall ? tall : a, b, contiguous(bias, dtype_of<T>()).template data_or_null<T>(),
                        staged.tensor());
    staged.commit();
  });
}

}  // namespace tg::kernels
