#include "kernels/matmul.h"

#include "cuda/launch.h"
#include "cuda/products/blas.h"
#include "cuda/products/tiles.cuh"
#include "kernels/copy.h"
#include "kernels/map.h"

namespace tg::kernels::cuda {
namespace {

// In multiplications, with the results padded to whole tiles.
constexpr int64_t kSmallProduct = 1 << 23;

int64_t product_tiles(const Tensor& out) {
  return count_elements(out.shape().without_last(2)) * ceil_div(out.size(-2), gpu::kProductSide) *
         ceil_div(out.size(-1), gpu::kProductSide);
}

// All three have the batch dimensions of `out`.
void multiply_in_tiles(const Tensor& a, const Tensor& b, const Tensor& bias, const Tensor& out) {
  const int64_t tiles = product_tiles(out);
  const auto batch_strides = [](const Tensor& tensor) { return tensor.strides().without_last(2); };
  gpu::TiledProduct p{
      address_of(a),
      address_of(b),
      any_array(bias),
      any_array(out),
      strided<3>(out.shape().without_last(2), {batch_strides(a), batch_strides(b), batch_strides(out)}),
      out.size(-2),
      out.size(-1),
      a.size(-1),
      {a.stride(-2), a.stride(-1)},
      {b.stride(-2), b.stride(-1)},
      {out.stride(-2), out.stride(-1)},
      bias ? bias.stride(-1) : 0,
      divider(ceil_div(out.size(-1), gpu::kProductSide)),
      divider(ceil_div(out.size(-2), gpu::kProductSide))};
  // Sharing the sum costs about as much as two more panels.
  const int64_t panels = ceil_div(p.k, gpu::kProductDepth);
  const int64_t shares = panels <= 3 ? 1
                                     : std::clamp<int64_t>(2 * int64_t{start().multiprocessors} / tiles, 1,
                                                           std::min<int64_t>(panels, 16 + panels / 16));
  Tensor parts;
  if (shares > 1) {
    parts = empty_on_gpu({tiles, shares, gpu::kProductSide, gpu::kProductSide}, compute_dtype(a.dtype()));
    p.parts = address_of(parts);
    p.counters = counters(tiles);
  }
  kernel("cuda/products/tiles.cuh", "multiply_tiles", gpu::kProductThreads, {a.dtype()})({tiles, shares}, p);
}

Tensor in_lines(const Tensor& matrices) {
  return lies_in_rows(matrices) || lies_in_rows(matrices.transposed()) ? matrices
                                                                       : copied(matrices, matrices.dtype());
}

// (batch, rows, columns), or undefined if cuBLAS could not step through it.
Tensor as_blas_batch(const Tensor& matrices) {
  Tensor batch =
      matrices.viewed(Shape{count_elements(matrices.shape().without_last(2))} + matrices.shape().last(2));
  return batch && batch.stride(0) >= 0 && (lies_in_rows(batch) || lies_in_rows(batch.transposed()))
             ? batch
             : Tensor();
}

// Batch dimensions that cannot be made one are gone through here, unless there are so many that a copy is
// quicker.
bool multiply_by_blas(const Tensor& a, const Tensor& b, const Tensor& bias, const Tensor& out) {
  constexpr int64_t kMostCalls = 4;
  const Tensor left = as_blas_batch(a);
  const Tensor right = as_blas_batch(b);
  if (!(left && right) && out.rank() > 3 && out.size(0) <= kMostCalls) {
    for (int64_t i = 0; i < out.size(0); ++i)
      matmul(a.selected(0, i), b.selected(0, i), bias, out.selected(0, i));
    return true;
  }
  const Tensor direct = as_blas_batch(out);
  const bool is_direct = direct && lies_in_rows(direct);
  const Staged staged(is_direct ? Tensor() : out, out.dtype());
  const Tensor x = left ? left : as_blas_batch(copied(a, a.dtype()));
  const Tensor y = right ? right : as_blas_batch(copied(b, b.dtype()));
  const Tensor z = is_direct ? direct : as_blas_batch(staged.tensor());
  const Tensor shift = bias && !is_aligned(bias) ? copied(bias, out.dtype()) : contiguous(bias, out.dtype());
  const bool has_added = bias && !is_complex(out.dtype()) && try_blas_product(x, y, shift, z);
  if (!has_added && !try_blas_product(x, y, {}, z)) return false;
  if (bias && !has_added) map(Fn::Add, out.dtype(), {&z, &shift}, z);
  staged.commit();
  return true;
}

}  // namespace

void matmul(const Tensor& a, const Tensor& b, const Tensor& bias, const Tensor& out) {
  if (out.numel() == 0) return;
  const int64_t k = a.size(-1);
  const int64_t n = out.size(-1);
  if (k == 0) return bias ? copy(bias, out) : fill_zero(out);
  if (a.dtype() != b.dtype())
    return matmul(contiguous(a, out.dtype()), contiguous(b, out.dtype()), bias, out);
  // A batch times one matrix is one tall product.
  if (out.rank() > 2 && b.numel() == k * n) {
    const Tensor tall = a.viewed({a.numel() / k, k});
    const Tensor results = out.viewed({out.numel() / n, n});
    if (tall && results) return matmul(tall, b.restrided({k, n}, b.strides().last(2)), bias, results);
  }
  const auto in_batch = [&](const Tensor& matrices) {
    return matrices.expanded(out.shape().without_last(2) + matrices.shape().last(2));
  };
  const bool is_small =
      product_tiles(out) <= kSmallProduct / (int64_t{gpu::kProductSide} * gpu::kProductSide) / k;
  const bool suits_blas = is_complex(a.dtype()) || (is_floating(a.dtype()) && !is_small);
  if (suits_blas && multiply_by_blas(in_batch(in_lines(a)), in_batch(in_lines(b)), bias, out)) return;
  is_complex(a.dtype()) ? through_host<1, cpu::matmul>(a, b, bias, out)
                        : multiply_in_tiles(in_batch(a), in_batch(b), bias, out);
}

}  // namespace tg::kernels::cuda
