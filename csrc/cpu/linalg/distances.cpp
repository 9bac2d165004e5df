// Distances between all pairs of points. They come from the differences, since expanding the square into a
// matrix product would cancel for close points.
#include "cpu/linalg/batches.h"

namespace tg::kernels::cpu {
namespace {

// A task takes this many points against one strip of the others.
constexpr int64_t kPointBlock = 128;

simd::Metric metric_of(double order) {
  return order == 2   ? simd::Metric::Euclidean
         : order == 1 ? simd::Metric::Manhattan
                      : simd::Metric::Chebyshev;
}

// In units of the largest difference, no square overflows or vanishes.
template <class T>
T scaled_distance(const T* a, const T* b, int64_t features) {
  double unit = 0;
  for (int64_t k = 0; k < features; ++k) unit = std::max(unit, std::abs(double{a[k]} - b[k]));
  if (unit == 0 || std::isinf(unit)) return static_cast<T>(unit);
  double total = 0;
  for (int64_t k = 0; k < features; ++k) {
    const double gap = (double{a[k]} - b[k]) / unit;
    total += gap * gap;
  }
  return static_cast<T>(unit * std::sqrt(total));
}

template <class T>
void mend_extreme_distances(Submatrix<T> a, Submatrix<T> b, Submatrix<T> out) {
  constexpr T kLeast = sizeof(T) == 4 ? 0x1p-50 : 0x1p-480;
  for (int64_t i = 0; i < out.rows; ++i) {
    for (int64_t j = 0; j < out.columns; ++j) {
      if (out(i, j) < kLeast || std::isinf(out(i, j)))
        out(i, j) = scaled_distance(&a(i, 0), &b(j, 0), a.columns);
    }
  }
}

// Few points in each set would leave most of a strip empty, so the lanes go across the batch instead.
bool suits_lanes_of_sets(const Tensor& a, const Tensor& b, double order) {
  return order == 2 && a.size(-2) <= 12 && b.size(-2) <= 12 && a.size(-1) <= 16;
}

template <class T>
void distances_in_lanes(const Tensor& a, const Tensor& b, const Tensor& out) {
  const MatrixSizes sizes("cdist", out);
  const int64_t features = a.size(-1);
  const auto lefts = MatrixStack<T>::of(contiguous(a, dtype_of<T>()));
  const auto rights = MatrixStack<T>::of(contiguous(b, dtype_of<T>()));
  const auto results = MatrixStack<T>::result(out);
  for_lane_groups<T>(sizes, 0, [&](const auto& each) {
    const LaneMatrices<T> left(sizes.rows, features);
    const LaneMatrices<T> right(sizes.columns, features);
    const LaneMatrices<T> result(sizes.rows, sizes.columns);
    each([&](LaneGroup group) {
      const bool is_doubtful =
          matrix_loops<T>().distances_across(sizes.rows, sizes.columns, features, left.load(lefts, group),
                                             right.load(rights, group), result.data());
      result.store(results, group);
      for (int64_t i = group.first; is_doubtful && i < group.first + group.count; ++i)
        mend_extreme_distances(lefts[i], rights[i], results[i]);
    });
  });
  results.commit();
}

template <class T>
void pull_in_lanes(const Tensor& a, const Tensor& b, const Tensor& weights, const Tensor& out) {
  const MatrixSizes sizes("cdist", weights);
  const int64_t features = a.size(-1);
  const auto lefts = MatrixStack<T>::of(a);
  const auto rights = MatrixStack<T>::of(b);
  const auto all_weights = MatrixStack<T>::of(weights);
  const auto results = MatrixStack<T>::result(out);
  for_lane_groups<T>(sizes, 0, [&](const auto& each) {
    const LaneMatrices<T> left(sizes.rows, features);
    const LaneMatrices<T> right(sizes.columns, features);
    const LaneMatrices<T> weight(sizes.rows, sizes.columns);
    const LaneMatrices<T> result(sizes.columns, features);
    each([&](LaneGroup group) {
      matrix_loops<T>().pull_across(sizes.rows, sizes.columns, features, left.load(lefts, group),
                                    right.load(rights, group), weight.load(all_weights, group),
                                    result.data());
      result.store(results, group);
    });
  });
  results.commit();
}

// Matrix `number` of a batch of T, as it lies.
template <class T>
Submatrix<T> matrix_of(const Tensor& matrices, int64_t number) {
  T* corner = matrices.data<T>();
  for (int d = matrices.rank() - 3; d > 0; number /= matrices.size(d--))
    corner += number % matrices.size(d) * matrices.stride(d);
  return {corner + number * matrices.stride(0), matrices.size(-2), matrices.size(-1), matrices.stride(-2),
          matrices.stride(-1)};
}

// The tensor, or a copy, with contiguous matrices of T. A batch that is broadcast stays so.
template <class T>
Tensor with_packed_rows(const Tensor& points) {
  Tensor distinct = points;
  for (int d = 0; d < points.rank() - 2; ++d) {
    if (points.stride(d) == 0) distinct = distinct.narrowed(d, 0, 1);
  }
  return contiguous(distinct, dtype_of<T>()).expanded(points.shape());
}

template <class T>
Submatrix<T> points_of(const Tensor& packed, int64_t number) {
  return {matrix_of<T>(packed, number).data, packed.size(-2), packed.size(-1)};
}

}  // namespace

void distances(const Tensor& a, const Tensor& b, double order, const Tensor& out) {
  if (out.numel() == 0) return;
  const int64_t rows = a.size(-2);
  const int64_t columns = b.size(-2);
  const int64_t features = a.size(-1);
  // The lanes go across b's points, so those should not be the few.
  if (columns < 8 && rows > 4 * columns) return distances(b, a, order, out.transposed());
  with_real_type(out.dtype(), [&]<class T>(T) {
    if (suits_lanes_of_sets(a, b, order)) return distances_in_lanes<T>(a, b, out);
    constexpr int64_t kWidth = simd::kStripBytes / sizeof(T);
    const Tensor lefts = with_packed_rows<T>(a);
    const Tensor rights = with_packed_rows<T>(b);
    const auto results = MatrixStack<T>::result(out);
    const int64_t down = ceil_div(rows, kPointBlock);
    const int64_t across = ceil_div(columns, kWidth);
    const int64_t cost = std::min(rows, kPointBlock) * kWidth * (features + 8) / 8;
    parallel_ranges(
        out.numel() / (rows * columns) * down * across, grain_for(cost), [&](int64_t begin, int64_t end) {
          const Scratch<T> strip(features * kWidth);
          for (int64_t task = begin; task < end; ++task) {
            const int64_t number = task / (down * across);
            const int64_t row = task / across % down * kPointBlock;
            const int64_t column = task % across * kWidth;
            const Submatrix<T> tile = results[number].part(row, column, std::min(kPointBlock, rows - row),
                                                           std::min(kWidth, columns - column));
            const Submatrix<T> left = points_of<T>(lefts, number).from(row, 0);
            const Submatrix<T> right = points_of<T>(rights, number).from(column, 0);
            layer_loops<T>().pack(right.transposed().strided(), features, tile.columns, strip.data(), kWidth);
            if (matrix_loops<T>().distances(
                    {metric_of(order), tile.rows, tile.columns, features, left.data, strip.data()}, tile.data,
                    columns))
              mend_extreme_distances(left, right, tile);
          }
        });
    results.commit();
  });
}

void distances_within(const Tensor& points, double order, const Tensor& out) {
  const int64_t n = points.size(0);
  with_real_type(out.dtype(), [&]<class T>(T) {
    const Staged results(out, dtype_of<T>());
    T* next = results.data<T>();
    // A band of rows at a time, against the points from its first one on.
    for (int64_t first = 0; first < n; first += kPointBlock) {
      const int64_t rows = std::min(kPointBlock, n - first);
      const Tensor band = Tensor::empty({rows, n - first}, dtype_of<T>());
      distances(points.narrowed(0, first, rows), points.narrowed(0, first, n - first), order, band);
      for (int64_t i = 0; i < rows; ++i)
        next = std::copy_n(band.data<T>() + i * (n - first + 1) + 1, n - first - i - 1, next);
    }
    results.commit();
  });
}

void pull(const Tensor& a, const Tensor& b, const Tensor& weights, double order, const Tensor& out) {
  if (out.numel() == 0 || a.numel() == 0) return fill_zero(out);
  const int64_t rows = a.size(-2);
  const int64_t columns = b.size(-2);
  const int64_t features = a.size(-1);
  with_real_type(out.dtype(), [&]<class T>(T) {
    if (suits_lanes_of_sets(a, b, order)) return pull_in_lanes<T>(a, b, weights, out);
    constexpr int64_t kWidth = simd::kStripBytes / sizeof(T);
    const Tensor lefts = with_packed_rows<T>(a);
    const Tensor rights = with_packed_rows<T>(b);
    const Tensor all_weights = weights.dtype() == dtype_of<T>() ? weights : copied(weights, dtype_of<T>());
    const auto results = MatrixStack<T>::result(out);
    const int64_t across = ceil_div(columns, kWidth);
    const int64_t cost = rows * kWidth * (features + 8) / 8;
    parallel_ranges(
        out.numel() / (columns * features) * across, grain_for(cost), [&](int64_t begin, int64_t end) {
          const Scratch<T> strip(features * kWidth);
          const Scratch<T> block(std::min(rows, kPointBlock) * kWidth);
          const ScratchMatrix<T> sums(features, kWidth);
          for (int64_t task = begin; task < end; ++task) {
            const int64_t number = task / across;
            const int64_t column = task % across * kWidth;
            const int64_t width = std::min(kWidth, columns - column);
            const Submatrix<T> left = points_of<T>(lefts, number);
            const Submatrix<T> weight = matrix_of<T>(all_weights, number);
            layer_loops<T>().pack(points_of<T>(rights, number).from(column, 0).transposed().strided(),
                                  features, width, strip.data(), kWidth);
            set_zero<T>(sums);
            for (int64_t row = 0; row < rows; row += kPointBlock) {
              const int64_t height = std::min(kPointBlock, rows - row);
              layer_loops<T>().pack(weight.from(row, column).strided(), height, width, block.data(), kWidth);
              matrix_loops<T>().pull({metric_of(order), height, width, features, &left(row, 0), strip.data()},
                                     block.data(), sums.data);
            }
            copy_entries(sums.part(0, 0, features, width).transposed(),
                         results[number].part(column, 0, width, features));
          }
        });
    results.commit();
  });
}

}  // namespace tg::kernels::cpu
