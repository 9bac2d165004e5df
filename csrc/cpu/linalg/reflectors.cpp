// The QR factorization, as a product of reflectors.
#include "cpu/linalg/reflectors.h"

#include "cpu/linalg/batches.h"

namespace tg::kernels::cpu {
namespace {

// Reflectors are applied so many at a time, and LAPACK makes the smaller number at a time.
constexpr int64_t kReflectorBlock = 48;
constexpr int64_t kReflectorPanel = 16;

// With S = diag(scales), the product of a block is 1 - V (1 + S above(V^T V))^-1 S V^T. Its transpose takes
// the part below the diagonal instead.
template <class T>
void apply_reflector_block(Submatrix<T> packed, const T* scales, bool is_adjoint, Submatrix<T> c) {
  const int64_t count = packed.columns;
  if (c.columns == 0) return;
  const ScratchMatrix<T> v(packed.rows, count);
  copy_entries<T>(packed, v);
  clear_above_diagonal(v.part(0, 0, count, count));
  for (int64_t i = 0; i < count; ++i) v(i, i) = 1;
  const ScratchMatrix<T> products(count, count + c.columns);
  const Submatrix<T> overlaps = products.part(0, 0, count, count);
  const Submatrix<T> along = products.from(0, count);
  set_zero<T>(products);
  subtract_product<T>(overlaps, v.transposed(), v);
  subtract_product(along, v.transposed(), c);
  for (int64_t i = 0; i < count; ++i) {
    const T scale = -scales[i];
    for (T& entry : std::span(&products(i, 0), products.columns)) entry *= scale;
  }
  substitute(overlaps, {!is_adjoint, true}, along);
  subtract_product<T>(c, v, along);
}

}  // namespace

template <class T>
void make_reflectors(Submatrix<T> a, T* scales) {
  const int64_t count = std::min(a.rows, a.columns);
  if constexpr (std::is_floating_point_v<T>) {
    if (count > kReflectorPanel) {
      const int64_t step = count > kReflectorBlock ? kReflectorBlock : kReflectorPanel;
      for (int64_t first = 0; first < count; first += step) {
        const Submatrix<T> panel = a.part(first, first, a.rows - first, std::min(step, count - first));
        make_reflectors(panel, scales + first);
        apply_reflector_block(panel, scales + first, true, a.from(first, first + panel.columns));
      }
      return;
    }
  }
  const ScratchMatrix<T> columns(a.columns, a.rows);
  copy_entries(a, columns.transposed());
  Lapack<T>::householder(static_cast<int>(a.rows), static_cast<int>(a.columns), columns.data, scales);
  copy_entries(columns.transposed(), a);
}

template <class T>
void apply_reflectors(Submatrix<T> packed, const T* scales, bool is_adjoint, Submatrix<T> c,
                      bool is_identity) {
  const int64_t count = packed.columns;
  if (count == 0) return;
  if constexpr (std::is_floating_point_v<T>) {
    // A block's overlaps cost as much as that many columns of c.
    if (c.columns > 8) {
      const int64_t blocks = ceil_div(count, kReflectorBlock);
      for (int64_t step = 0; step < blocks; ++step) {
        const int64_t first = (is_adjoint ? step : blocks - 1 - step) * kReflectorBlock;
        apply_reflector_block(
            packed.part(first, first, packed.rows - first, std::min(kReflectorBlock, count - first)),
            scales + first, is_adjoint, c.from(first, is_identity ? first : 0));
      }
      return;
    }
  }
  const ScratchMatrix<T> vectors(count, packed.rows);
  const ScratchMatrix<T> columns(c.columns, c.rows);
  copy_entries(packed, vectors.transposed());
  copy_entries(c, columns.transposed());
  Lapack<T>::reflect(static_cast<int>(c.rows), static_cast<int>(count), vectors.data, scales, is_adjoint,
                     static_cast<int>(c.columns), columns.data);
  copy_entries(columns.transposed(), c);
}

template void make_reflectors(Submatrix<float>, float*);
template void make_reflectors(Submatrix<double>, double*);
template void apply_reflectors(Submatrix<float>, const float*, bool, Submatrix<float>, bool);
template void apply_reflectors(Submatrix<double>, const double*, bool, Submatrix<double>, bool);

void householder(const Tensor& a, const Tensor& packed, const Tensor& scales) {
  if (a.numel() == 0) return;
  const MatrixSizes sizes("linalg.qr", a);
  const auto in_lanes = [&]<class T>(T) {
    const auto matrices = MatrixStack<T>::of(a);
    const auto results = MatrixStack<T>::result(packed);
    const auto all_scales = MatrixStack<T>::result(as_matrices(scales, 1));
    for_lane_groups<T>(sizes, 0, [&](const auto& each) {
      const LaneMatrices<T> matrix(sizes.rows, sizes.columns);
      const LaneMatrices<T> scale(1, scales.size(-1));
      each([&](LaneGroup group) {
        matrix_loops<T>().householder(sizes.rows, sizes.columns, matrix.load(matrices, group), scale.data());
        matrix.store(results, group);
        scale.store(all_scales, group);
      });
    });
    results.commit();
    all_scales.commit();
  };
  if (try_in_lanes(a, sizes, 0, in_lanes)) return;
  with_working_type(a, [&]<class T>(T) {
    const auto results = MatrixStack<T>::result_from(a, packed);
    const auto all_scales = MatrixStack<T>::result(as_matrices(scales, 1));
    sizes.for_each_in_lapack([&](int64_t i) { make_reflectors(results[i], all_scales[i].data); });
    results.commit();
    all_scales.commit();
  });
}

void reflect(const Tensor& packed, const Tensor& scales, bool is_adjoint, const Tensor& c,
             const Tensor& out) {
  if (out.numel() == 0) return;
  const MatrixSizes sizes("ormqr", packed);
  const int columns = MatrixSizes("ormqr", out).columns;
  const int64_t count = scales.size(-1);
  with_working_type(packed, [&]<class T>(T) {
    const auto vectors = MatrixStack<T>::of(packed);
    const auto all_scales = MatrixStack<T>::of(as_matrices(scales, 1));
    const auto results = c ? MatrixStack<T>::result_from(c, out) : MatrixStack<T>::result(out);
    if (!c) sizes.for_each([&](int64_t i) { set_identity(results[i]); });
    if (count == 0) return results.commit();
    if constexpr (std::is_floating_point_v<T>) {
      if (sizes.suits_lanes(columns)) {
        for_lane_groups<T>(sizes, columns, [&](const auto& each) {
          const LaneMatrices<T> vector(sizes.rows, sizes.columns);
          const LaneMatrices<T> scale(1, count);
          const LaneMatrices<T> result(sizes.rows, columns);
          each([&](LaneGroup group) {
            vector.load(vectors, group);
            scale.load(all_scales, group);
            result.load(results, group);
            for (int64_t step = 0; step < count; ++step) {
              matrix_loops<T>().reflect(sizes.rows, vector.data(), sizes.columns,
                                        is_adjoint ? step : count - 1 - step, scale.data(), columns,
                                        result.data());
            }
            result.store(results, group);
          });
        });
        return results.commit();
      }
    }
    const auto reflect_one = [&](int64_t i) {
      apply_reflectors(vectors[i].part(0, 0, sizes.rows, count), all_scales[i].data, is_adjoint, results[i],
                       !c);
    };
    sizes.for_each_in_lapack(reflect_one, columns);
    results.commit();
  });
}

void qr(const Tensor& a, const Tensor& q, const Tensor& r) {
  const MatrixSizes sizes("linalg.qr", a);
  const Tensor packed = Tensor::empty(a.shape(), working_dtype(a));
  const Tensor scales =
      Tensor::empty(a.shape().without_last(2) + Shape{std::min(sizes.rows, sizes.columns)}, packed.dtype());
  householder(a, packed, scales);
  if (q) reflect(packed, scales, false, {}, q);
  if (r.numel() == 0) return;
  with_working_type(a, [&]<class T>(T) {
    const auto triangles = MatrixStack<T>::of(packed);
    sizes.for_each([&](int64_t i) {
      clear_above_diagonal(triangles[i].part(0, 0, r.size(-2), sizes.columns).transposed());
    });
  });
  copy(packed.narrowed(a.rank() - 2, 0, r.size(-2)), r);
}

}  // namespace tg::kernels::cpu
