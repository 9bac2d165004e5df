// A matrix laid out as the register tiles read it, for products that use it many times.
#pragma once

#include "core/allocator.h"
#include "core/shape.h"
#include "core/thread_pool.h"
#include "cpu/isa.h"
#include "cpu/simd/layers.h"

namespace tg::kernels::cpu {

template <class T>
const simd::LayerLoops<T>& layer_loops() {
  return *loops<T>().layers;
}

template <class T>
int64_t lane_count() {
  return simd_table().vector_bytes / static_cast<int64_t>(sizeof(T));
}

template <class T>
int64_t in_whole_vectors(int64_t count) {
  return ceil_div(count, lane_count<T>()) * lane_count<T>();
}

template <class T>
inline constexpr int64_t kLineLength = 64 / sizeof(T);

// At least `length`, in an odd number of cache lines. Rows that far apart do not evict each other.
template <class T>
int64_t odd_lines(int64_t length) {
  return checked_multiply("padding a row", ceil_div(length, kLineLength<T>) | 1, kLineLength<T>);
}

// `count` matrices (rows, columns), each cut into panels one tile wide whose rows are contiguous. The last
// panel is padded with zeros to whole vectors.
template <class T>
class Panels {
 public:
  Panels(int64_t count, int64_t rows, int64_t columns)
      : Panels(count, rows, columns, simd_table().tile_vectors * lane_count<T>()) {}
  // With panels of another width, a whole number of vectors.
  Panels(int64_t count, int64_t rows, int64_t columns, int64_t step)
      : rows_(rows),
        columns_(columns),
        padded_columns_(in_whole_vectors<T>(columns)),
        step_(step),
        matrix_stride_(odd_lines<T>(rows * padded_columns_)),
        data_(count * matrix_stride_) {}

  int64_t padded_columns() const { return padded_columns_; }
  int64_t matrix_stride() const { return matrix_stride_; }
  // Panels start at the multiples of this.
  int64_t step() const { return step_; }
  int64_t width(int64_t column) const { return std::min(step_, padded_columns_ - column); }
  T* at(int64_t matrix, int64_t row, int64_t column) const {
    return data_.data() + matrix * matrix_stride_ + column * rows_ + row * width(column);
  }

  // Fills `rows` rows of the panel at `column`, from `row` on. `from` points at the first of those elements.
  void pack(int64_t matrix, int64_t row, int64_t column, simd::Matrix<const T> from, int64_t rows) const {
    layer_loops<T>().pack(from, rows, std::min(step_, columns_ - column), at(matrix, row, column),
                          width(column));
  }

  // Fills every panel. source(i) gives matrix i.
  template <class Source>
  void pack_all(int64_t count, const Source& source) const {
    const int64_t across = ceil_div(columns_, step_);
    parallel_ranges(count * across, grain_for(rows_ * step_), [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t column = task % across * step_;
        simd::Matrix<const T> from = source(task / across);
        from.data += column * from.column_stride;
        pack(task / across, 0, column, from, rows_);
      }
    });
  }

 private:
  int64_t rows_, columns_, padded_columns_, step_, matrix_stride_;
  Scratch<T> data_;
};

}  // namespace tg::kernels::cpu
