// How the kernels go through a batch of matrices: one at a time, or small ones side by side in vector lanes.
#pragma once

#include <cmath>
#include <string>

#include "core/function_ref.h"
#include "cpu/linalg/lapack.h"
#include "cpu/linalg/submatrix.h"
#include "kernels/copy.h"

namespace tg::kernels::cpu {

// Calls body(T{}) with float, double or Complex.
template <class Body>
void with_working_type(const Tensor& a, const Body& body) {
  const DType dtype = working_dtype(a);
  is_complex(dtype) ? body(Complex{}) : with_real_type(dtype, body);
}

template <class T>
bool are_all_finite(const T* values, int64_t count) {
  const auto* parts = reinterpret_cast<const RealOf<T>*>(values);
  int64_t finite = 0;
  count *= sizeof(T) / sizeof(RealOf<T>);
  for (int64_t i = 0; i < count; ++i)
    finite += parts[i] - parts[i] == 0 ? 1 : 0;  // NOLINT(misc-redundant-expression)
  return finite == count;
}

template <class T>
void set_identity(Submatrix<T> a) {
  set_zero(a.column_stride == 1 ? a : a.transposed());
  for (int64_t i = 0; i < std::min(a.rows, a.columns); ++i) a(i, i) = 1;
}

template <class T>
void clear_above_diagonal(Submatrix<T> a) {
  for (int64_t i = 0; i < a.rows; ++i) {
    for (int64_t j = i + 1; j < a.columns; ++j) a(i, j) = T{};
  }
}

struct MatrixSizes {
  int rows, columns;
  int64_t count;

  MatrixSizes(const char* op, const Tensor& a);

  int64_t area() const { return int64_t{rows} * columns; }
  // For an error message.
  std::string which(int64_t number) const;

  // Calls the body with the number of each matrix. `sides` is how many more columns each works on.
  void for_each(FunctionRef<void(int64_t)> body, int64_t sides = 0) const;
  // The same for a body that calls LAPACK.
  void for_each_in_lapack(FunctionRef<void(int64_t)> body, int64_t sides = 0) const;

  // Whether lanes are the faster way. A single matrix wastes all but one, so it must be smaller.
  bool suits_lanes(int64_t sides = 0) const {
    return int64_t{rows} * std::max<int64_t>(columns, sides) <= (count < 4 ? 64 : 1024);
  }

 private:
  int64_t grain(int64_t sides) const;
};

// Contiguous matrices of T that stand in for a tensor. An undefined tensor gives null pointers.
template <class T>
class MatrixStack {
 public:
  enum Order : uint8_t { kByRows, kByColumns };

  // For reading: the tensor itself, if it lies in either order.
  static MatrixStack of(const Tensor& matrices) {
    const bool is_by_columns = !matrices.is_contiguous() && matrices.transposed().is_contiguous();
    return {contiguous(is_by_columns ? matrices.transposed() : matrices, dtype_of<T>()), {}, is_by_columns};
  }
  // For LAPACK to overwrite.
  static MatrixStack columns_of(const Tensor& matrices) {
    return {copied(matrices.transposed(), dtype_of<T>()), {}, true};
  }
  // For a result, which `commit` hands to the target.
  static MatrixStack result(const Tensor& target, Order order = kByRows) {
    if (!target) return {{}, {}, false};
    const Tensor in_order = order == kByRows ? target : target.transposed();
    if (in_order.is_contiguous() && target.dtype() == dtype_of<T>())
      return {in_order, {}, order == kByColumns};
    return {Tensor::empty(in_order.shape(), dtype_of<T>()), in_order, order == kByColumns};
  }
  // The same, where the work is done in place on a copy of `start`.
  static MatrixStack result_from(const Tensor& start, const Tensor& target, Order order = kByRows) {
    MatrixStack stack = result(target, order);
    copy(start, stack.tensor());
    return stack;
  }

  Submatrix<T> operator[](int64_t number) const {
    if (!items_) return {nullptr, 0, 0};
    const Submatrix<T> stored{items_.data<T>() + number * items_.size(-2) * items_.size(-1), items_.size(-2),
                              items_.size(-1)};
    return is_by_columns_ ? stored.transposed() : stored;
  }
  Tensor tensor() const { return is_by_columns_ ? items_.transposed() : items_; }
  void commit() const {
    if (target_) copy(items_, target_);
  }

 private:
  MatrixStack(Tensor items, Tensor target, bool is_by_columns)
      : items_(std::move(items)), target_(std::move(target)), is_by_columns_(is_by_columns) {}

  Tensor items_, target_;
  bool is_by_columns_;
};

// Vectors (..., n) as rows (..., 1, n), and single values as (..., 1, 1), so that a stack can hold them.
Tensor as_matrices(const Tensor& items, int item_rank);

// As many consecutive matrices of a batch as a vector has lanes, or the last few.
struct LaneGroup {
  int64_t first, count;
};

// Working memory (rows, columns, lanes) for the small matrices' loops.
template <class T>
class LaneMatrices {
 public:
  // Larger than a small block, so that it is aligned; and twice the size, to reorder a transposed matrix.
  LaneMatrices(int64_t rows, int64_t columns)
      : area_(rows * columns), lanes_(lane_count<T>()), memory_(2 * area_ * lanes_ + kSmallBlock) {}

  T* data() const { return memory_.data(); }

  // `first` is the first of `count` contiguous matrices, or any single one. Other lanes get zeros.
  T* load(Submatrix<T> first, int64_t count) const {
    const bool is_in_order = first.column_stride == 1 && first.row_stride == first.columns;
    T* const spare = data() + area_ * lanes_;
    if (is_in_order || count > 1)
      layer_loops<T>().pack({first.data, 1, area_}, area_, count, is_in_order ? data() : spare, lanes_);
    for (int64_t i = 0; i < first.rows && !is_in_order; ++i) {
      for (int64_t j = 0; j < first.columns; ++j) {
        T* const to = data() + (i * first.columns + j) * lanes_;
        count > 1 ? std::copy_n(spare + (&first(i, j) - first.data) * lanes_, lanes_, to)
                  : std::fill_n(to, lanes_, first(i, j));
      }
    }
    return data();
  }
  T* load(const MatrixStack<T>& stack, LaneGroup group) const {
    return load(stack[group.first], group.count);
  }

  // The stack is by rows.
  void store(const MatrixStack<T>& stack, LaneGroup group) const {
    loops<T>().transpose(data(), lanes_, stack[group.first].data, area_, area_, group.count);
  }
  void store_first(Submatrix<T> to) const {
    for (int64_t i = 0; i < to.rows; ++i) {
      for (int64_t j = 0; j < to.columns; ++j) to(i, j) = memory_[(i * to.columns + j) * lanes_];
    }
  }

 private:
  int64_t area_, lanes_;
  Scratch<T> memory_;
};

// Calls work(each) on the pool's threads. That sets up its working memory, and calls each(body) to have
// body(LaneGroup) called for its share of the groups.
template <class T, class Work>
void for_lane_groups(const MatrixSizes& sizes, int64_t sides, const Work& work) {
  const int64_t lanes = lane_count<T>();
  const int64_t cost = sizes.rows * (sizes.columns + sides) * (sizes.columns + 32);
  parallel_ranges(ceil_div(sizes.count, lanes), grain_for(cost), [&](int64_t begin, int64_t end) {
    work([&](const auto& body) {
      for (int64_t first = begin * lanes; first < end * lanes; first += lanes)
        body(LaneGroup{first, std::min(lanes, sizes.count - first)});
    });
  });
}

// Calls body(T{}) and returns true if the matrices are real and suit lanes.
template <class Body>
bool try_in_lanes(const Tensor& a, const MatrixSizes& sizes, int64_t sides, const Body& body) {
  if (is_complex(a.dtype()) || !sizes.suits_lanes(sides)) return false;
  with_real_type(working_dtype(a), body);
  return true;
}

}  // namespace tg::kernels::cpu
