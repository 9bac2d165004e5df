// Transposes a matrix one square of vectors at a time.
#pragma once

#include "cpu/simd/vec.h"

namespace tg::simd::TG_ISA {

template <class T>
void transpose_square(const T* from, int64_t from_stride, T* to, int64_t to_stride) {
  Vec<T> square[kLanes<T>];
#pragma GCC unroll 16
  for (int i = 0; i < kLanes<T>; ++i) square[i] = load(from + i * from_stride);
  transpose_registers<T>(square);
#pragma GCC unroll 16
  for (int i = 0; i < kLanes<T>; ++i) store(to + i * to_stride, square[i]);
}

// With `Pads`, the rows of the result are filled up to whole vectors with zeros.
template <class T, bool Pads>
void transpose_by_squares(const T* from, int64_t from_stride, T* to, int64_t to_stride, int64_t rows,
                          int64_t columns) {
  constexpr int64_t kSide = kLanes<T>;
  // The last square of a long side moves back over its neighbour, which costs less than masks do.
  const auto whole = [](int64_t start, int64_t side) {
    return side < kSide ? start : smaller(start, side - kSide);
  };
  // Under such a stride, all the squares of a strip would be stored to a few sets of the cache. Those of a
  // diagonal are not.
  const int64_t slope = !Pads && to_stride * sizeof(T) % 512 == 0 ? kSide : 0;
  for (int64_t first = 0; first < rows; first += kSide) {
    for (int64_t column = 0, row = first; column < columns; column += kSide, row += slope) {
      if (row >= rows) row = 0;
      const int64_t r = Pads ? row : whole(row, rows);
      const int64_t c = whole(column, columns);
      const T* source = from + r * from_stride + c;
      T* target = to + c * to_stride + r;
      const int64_t height = smaller(kSide, rows - r);
      const int64_t width = smaller(kSide, columns - c);
      if (height == kSide && width == kSide) {
        transpose_square(source, from_stride, target, to_stride);
        continue;
      }
      alignas(kVectorBytes) T edge[kSide * kSide];
      for (int64_t i = 0; i < kSide; ++i) {
        store(edge + i * kSide, i < height ? load_first(source + i * from_stride, width) : Vec<T>{});
      }
      transpose_square(edge, kSide, edge, kSide);
      for (int64_t i = 0; i < width; ++i) {
        const Vec<T> line = load(edge + i * kSide);
        Pads || height == kSide ? store(target + i * to_stride, line)
                                : store_first(target + i * to_stride, line, height);
      }
    }
  }
}

}  // namespace tg::simd::TG_ISA
