// Walks a strided tensor in row-major order, one evenly spaced run of elements at a time.
#pragma once

#include "core/tensor.h"

namespace tg::kernels::cpu {

// The most bytes that a block of converted operands takes; several fit the L1 cache.
inline constexpr int64_t kBlockBytes = 4096;

// Runs this long are worth a call of their own; shorter ones are gathered into blocks.
inline constexpr int64_t kLongRun = 256;

// Up to this many elements, a Cursor costs more to set up than `move_few` takes.
inline constexpr int64_t kFew = 64;

// Broadcasts `from` to the shape of `like`, and stores it at `to` under the strides of `like`.
void move_few(const Tensor& from, const Tensor& like, std::byte* to);

class Cursor {
 public:
  // Starts at element number `position` of a tensor that is not empty.
  Cursor(const Tensor& tensor, int64_t position);

  std::byte* at() const { return at_; }
  DType dtype() const { return dtype_; }
  // Elements left in this run, and the bytes between them.
  int64_t run() const { return axes_[0].size - axes_[0].index; }
  int64_t step() const { return axes_[0].step; }
  int64_t whole_run() const { return axes_[0].size; }
  bool has_long_runs() const { return whole_run() >= kLongRun; }
  bool is_constant() const { return axes_.size() == 1 && step() == 0; }
  // After this many elements the same ones come again, or the tensor ends.
  int64_t period() const {
    int64_t count = 1;
    for (int i = 0; i < axes_.size() - (axes_.back().step == 0 ? 1 : 0); ++i) count *= axes_[i].size;
    return count;
  }
  // Whether the next `count` elements lie side by side and have this dtype.
  bool is_direct(int64_t count, DType dtype) const {
    return dtype == dtype_ && count <= run() && step() == item_size(dtype);
  }

  // `count` is at most run().
  void advance(int64_t count) { advance_axis(0, count); }

  // How many evenly spaced rows of this width, which is at most run(), come next; and the bytes between them.
  int64_t rows_of(int64_t width) const {
    return is_whole_row(width) ? axes_[1].size - axes_[1].index : run() / width;
  }
  int64_t row_step(int64_t width) const { return is_whole_row(width) ? axes_[1].step : width * step(); }
  void advance_rows(int64_t rows, int64_t width) {
    is_whole_row(width) ? advance_axis(1, rows) : advance(rows * width);
  }

  // These move on by `count` elements, converting them to or from a contiguous buffer.
  void read(void* buffer, DType dtype, int64_t count);
  void write(const void* buffer, DType dtype, int64_t count);

 private:
  struct Axis {
    int64_t size, step, index;
  };

  bool is_whole_row(int64_t width) const { return axes_.size() > 1 && width == axes_[0].size; }
  void advance_axis(int axis, int64_t count) {
    for (; axis < axes_.size(); ++axis, count = 1) {
      Axis& a = axes_[axis];
      if (a.index + count < a.size) {
        a.index += count;
        at_ += count * a.step;
        return;
      }
      at_ -= a.index * a.step;
      a.index = 0;
    }
  }
  void exchange(std::byte* buffer, int64_t count, bool is_write);

  SmallVector<Axis, 5> axes_;  // innermost first, with neighbours merged where their strides allow
  std::byte* at_;
  DType dtype_;
};

// The first element of each matrix of a tensor (..., rows, columns), so that a Cursor can find matrix i.
inline Tensor corners_of(const Tensor& matrices) {
  return matrices.restrided(matrices.shape().without_last(2), matrices.strides().without_last(2));
}

// Calls body(Item{}) with a plain type of this many bytes.
template <class Body>
void with_item_of_size(int64_t bytes, const Body& body) {
  struct Pair {
    uint64_t halves[2];
  };
  struct NarrowPair {  // complex64 is aligned like its parts
    uint32_t halves[2];
  };
  switch (bytes) {
    case 1: return body(uint8_t{});
    case 2: return body(uint16_t{});
    case 4: return body(uint32_t{});
    case 8: return body(NarrowPair{});
    default: return body(Pair{});
  }
}

}  // namespace tg::kernels::cpu
