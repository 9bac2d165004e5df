#include "cpu/cursor.h"

#include "cpu/isa.h"
#include "kernels/convert.h"

namespace tg::kernels::cpu {
namespace {

// Rows of evenly spaced elements; the steps are in bytes.
struct Grid {
  std::byte* at;
  int64_t row_step, step;
};

template <class Item>
void move_grid(Grid from, Grid to, int64_t rows, int64_t count) {
  constexpr int64_t kSize = sizeof(Item);
  if constexpr (kSize == 4 || kSize == 8) {
    // A complex64 may be aligned only like its parts.
    const auto places = reinterpret_cast<uintptr_t>(from.at) | reinterpret_cast<uintptr_t>(to.at);
    const bool is_long_copy = from.step == kSize && count >= kLongRun;
    const bool is_near = std::abs(from.step) <= kSize || (from.step == 2 * kSize && count >= 16);
    if (to.step == kSize && is_near && places % kSize == 0 && !is_long_copy) {
      const simd::Table& table = simd_table();
      return (kSize == 4 ? table.move_rows_of_4_bytes : table.move_rows_of_8_bytes)(
          {from.at, from.row_step / kSize, from.step / kSize}, to.at, to.row_step / kSize, rows, count);
    }
  }
  if (count <= 4 && rows >= 16) {  // many short rows go down their columns
    constexpr int64_t kBand = 256;
    for (int64_t r = 0; r < rows; r += kBand) {
      move_grid<Item>({from.at + r * from.row_step, from.step, from.row_step},
                      {to.at + r * to.row_step, to.step, to.row_step}, count, std::min(kBand, rows - r));
    }
    return;
  }
  for (int64_t r = 0; r < rows; ++r, from.at += from.row_step, to.at += to.row_step) {
    if (count >= 16 && to.step == kSize && from.step == kSize) {
      std::memcpy(to.at, from.at, count * kSize);
    } else if (count >= 16 && to.step == kSize && from.step == 0) {
      Item items[16];
      for (Item& item : items) std::memcpy(&item, from.at, kSize);
      for (int64_t i = 0; i + 16 < count; i += 16) std::memcpy(to.at + i * kSize, items, sizeof items);
      std::memcpy(to.at + (count - 16) * kSize, items, sizeof items);
    } else {
#pragma GCC unroll 4
      for (int64_t i = 0; i < count; ++i) std::memcpy(to.at + i * to.step, from.at + i * from.step, kSize);
    }
  }
}

// `dim` counts from the end.
template <class Item>
void move_from_dim(int dim, const Tensor& from, const Tensor& like, const std::byte* source,
                   std::byte* target) {
  constexpr int64_t kSize = sizeof(Item);
  const int64_t from_step = -dim <= from.rank() && from.size(dim) > 1 ? from.stride(dim) * kSize : 0;
  const int64_t to_step = like.size(dim) > 1 ? like.stride(dim) * kSize : 0;
  for (int64_t i = like.size(dim) - 1; i >= 0; --i) {
    if (dim == -1) {
      std::memcpy(target + i * to_step, source + i * from_step, kSize);
    } else {
      move_from_dim<Item>(dim + 1, from, like, source + i * from_step, target + i * to_step);
    }
  }
}

}  // namespace

void move_few(const Tensor& from, const Tensor& like, std::byte* to) {
  with_item_of_size(item_size(from.dtype()), [&]<class Item>(Item) {
    if (like.rank() == 0) return void(std::memcpy(to, from.bytes(), sizeof(Item)));
    move_from_dim<Item>(-like.rank(), from, like, from.bytes(), to);
  });
}

Cursor::Cursor(const Tensor& tensor, int64_t position) : at_(tensor.bytes()), dtype_(tensor.dtype()) {
  for (int d = tensor.rank() - 1; d >= 0; --d) {
    const int64_t step = tensor.stride(d) * item_size(dtype_);
    if (tensor.size(d) == 1) continue;
    if (!axes_.empty() && step == axes_.back().step * axes_.back().size) {
      axes_.back().size *= tensor.size(d);
    } else {
      axes_.push_back({tensor.size(d), step, 0});
    }
  }
  if (axes_.empty()) axes_.push_back({1, item_size(dtype_), 0});
  for (int i = 0; position > 0 && i < axes_.size(); ++i) {
    axes_[i].index = position % axes_[i].size;
    at_ += axes_[i].index * axes_[i].step;
    position /= axes_[i].size;
  }
}

void Cursor::exchange(std::byte* buffer, int64_t count, bool is_write) {
  const int64_t size = item_size(dtype_);
  while (count > 0) {
    const int64_t width = std::min(count, run());
    const int64_t rows = count > width ? std::min(count / width, rows_of(width)) : 1;
    const Grid here{at_, row_step(width), step()};
    const Grid there{buffer, width * size, size};
    with_item_of_size(size, [&]<class Item>(Item) {
      move_grid<Item>(is_write ? there : here, is_write ? here : there, rows, width);
    });
    advance_rows(rows, width);
    buffer += rows * width * size;
    count -= rows * width;
  }
}

void Cursor::read(void* buffer, DType dtype, int64_t count) {
  auto* to = static_cast<std::byte*>(buffer);
  if (dtype == dtype_) return exchange(to, count, false);
  alignas(64) std::byte raw[kBlockBytes];
  if (is_constant()) {
    convert(at_, dtype_, raw, dtype, 1);
    return with_item_of_size(item_size(dtype), [&]<class Item>(Item) {
      move_grid<Item>({raw, 0, 0}, {to, 0, sizeof(Item)}, 1, count);
    });
  }
  while (count > 0) {
    const int64_t taken = std::min(count, kBlockBytes / item_size(dtype_));
    if (is_direct(taken, dtype_)) {
      convert(at_, dtype_, to, dtype, taken);
      advance(taken);
    } else {
      exchange(raw, taken, false);
      convert(raw, dtype_, to, dtype, taken);
    }
    to += taken * item_size(dtype);
    count -= taken;
  }
}

void Cursor::write(const void* buffer, DType dtype, int64_t count) {
  const auto* from = static_cast<const std::byte*>(buffer);
  if (dtype == dtype_) return exchange(const_cast<std::byte*>(from), count, true);
  alignas(64) std::byte raw[kBlockBytes];
  while (count > 0) {
    const int64_t taken = std::min(count, kBlockBytes / item_size(dtype_));
    if (is_direct(taken, dtype_)) {
      convert(from, dtype, at_, dtype_, taken);
      advance(taken);
    } else {
      convert(from, dtype, raw, dtype_, taken);
      exchange(raw, taken, true);
    }
    from += taken * item_size(dtype);
    count -= taken;
  }
}

}  // namespace tg::kernels::cpu
