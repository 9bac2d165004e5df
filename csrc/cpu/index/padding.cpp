#include "kernels/host/padding.h"

#include "core/thread_pool.h"
#include "cpu/cursor.h"
#include "cpu/even_split.h"
#include "cpu/isa.h"
#include "kernels/copy.h"

namespace tg::kernels::cpu {
namespace {

// The position inside [0, size) that stands for i.
int64_t padded_from(Padding mode, int64_t i, int64_t size) {
  if (i >= 0 && i < size) return i;
  if (mode == Padding::Replicate) return i < 0 ? 0 : size - 1;
  if (mode == Padding::Circular) return i < 0 ? i + size : i - size;
  return i < 0 ? -i : 2 * (size - 1) - i;
}

// The rows of a padded tensor, and those of the contiguous original from which they come.
class PaddedRows {
 public:
  PaddedRows(Padding mode, const Shape& amounts, const Tensor& x, const Tensor& padded)
      : mode_(mode),
        amounts_(amounts),
        x_(x),
        padded_(padded),
        height_(amounts.size() > 2 ? padded.size(-2) : 1) {}

  // Calls visit(row of x, padded row) for the padded rows [row, end).
  template <class Visit>
  void visit(int64_t row, int64_t end, Visit visit) const {
    for (int64_t plane = row / height_; row < end; ++plane) {
      const int64_t first = first_row_of(plane);
      for (int64_t y = row - plane * height_; y < height_ && row < end; ++y, ++row)
        visit(height_ > 1 ? first + padded_from(mode_, y - amounts_[2], x_.size(-2)) : first, row);
    }
  }

 private:
  // Of the plane of x from which a padded plane comes.
  int64_t first_row_of(int64_t plane) const {
    int64_t row = 0;
    int64_t step = height_ > 1 ? x_.size(-2) : 1;
    for (int d = -3; -2 * d <= amounts_.size(); plane /= padded_.size(d), step *= x_.size(d--))
      row += padded_from(mode_, plane % padded_.size(d) - amounts_[-2 * d - 2], x_.size(d)) * step;
    return row + plane * step;
  }

  Padding mode_;
  const Shape& amounts_;
  const Tensor &x_, &padded_;
  int64_t height_;
};

// For each element of a padded row's two margins, its position there and in the original row.
std::vector<std::pair<int64_t, int64_t>> margins_of(Padding mode, const Shape& amounts, int64_t size) {
  std::vector<std::pair<int64_t, int64_t>> margins;
  margins.reserve(amounts[0] + amounts[1]);
  for (int64_t i = -amounts[0]; i < 0; ++i) margins.emplace_back(i + amounts[0], padded_from(mode, i, size));
  for (int64_t i = size; i < size + amounts[1]; ++i)
    margins.emplace_back(i + amounts[0], padded_from(mode, i, size));
  return margins;
}

}  // namespace

void pad(Padding mode, const Shape& amounts, const Tensor& x, const Tensor& out) {
  if (out.numel() == 0) return;
  const Tensor source = contiguous(x, x.dtype());
  const int64_t size = x.size(-1);
  const int64_t width = out.size(-1);
  const int64_t count = out.numel() / width;
  const PaddedRows rows(mode, amounts, x, out);
  const auto listed = margins_of(mode, amounts, size);
  with_item_of_size(item_size(x.dtype()), [&]<class T>(T) {
    parallel_ranges(count, even_grain(count, grain_for(width + 16)), [&](int64_t begin, int64_t end) {
      rows.visit(begin, end,
                 [=, margins = std::span(listed), before = amounts[0], all = source.data<T>(),
                  results = out.data<T>()](int64_t row, int64_t padded_row) {
                   const T* from = all + row * size;
                   T* to = results + padded_row * width;
                   std::copy_n(from, size, to + before);
                   for (const auto& [outside, inside] : margins) to[outside] = from[inside];
                 });
    });
  });
}

// Each thread owns whole slices of the dimensions that are not padded.
void fold_margins(Padding mode, const Shape& amounts, const Tensor& padded, const Tensor& out) {
  if (out.numel() == 0) return;
  const Tensor source = contiguous(padded, padded.dtype());
  const int64_t size = out.size(-1);
  const int64_t width = padded.size(-1);
  const int64_t slices = count_elements(out.shape().without_last(amounts.size() / 2));
  const int64_t area = out.numel() / slices;
  const int64_t rows_in_slice = padded.numel() / width / slices;
  const PaddedRows rows(mode, amounts, out, padded);
  const auto margins = margins_of(mode, amounts, size);
  with_real_type(out.dtype(), [&]<class T>(T) {
    parallel_ranges(
        slices, even_grain(slices, grain_for(rows_in_slice * (width + 16))), [&](int64_t begin, int64_t end) {
          std::fill(out.data<T>() + begin * area, out.data<T>() + end * area, T{0});
          rows.visit(begin * rows_in_slice, end * rows_in_slice, [&](int64_t row, int64_t padded_row) {
            const T* from = source.data<T>() + padded_row * width;
            T* __restrict to = out.data<T>() + row * size;
            for (int64_t i = 0, before = amounts[0]; i < size; ++i) to[i] += from[before + i];
            for (const auto& [outside, inside] : margins) to[inside] += from[outside];
          });
        });
  });
}

}  // namespace tg::kernels::cpu
