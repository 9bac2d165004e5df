#include "cpu/simd/images/planes.h"

#include "cpu/simd/images/tile.h"

namespace tg::simd::TG_ISA {
namespace {

// Calls body<Rows>(first output) for the rows of register tiles that cover the outputs.
template <int Rows = 4, class Body>
TG_INLINE void for_output_rows(int64_t outputs, Body body, int64_t first = 0) {
  if constexpr (Rows > 0) {
    for (; first + Rows <= outputs; first += Rows) body.template operator()<Rows>(first);
    for_output_rows<Rows - 1>(outputs, body, first);
  }
}

// The other side of a register tile.
template <int Rows>
constexpr int kPlaneTileWidth = kVectorRegisters == 32 || Rows <= 2 ? 4 : 2;

// Calls body(cursor) with the cursor at the start of a piece.
template <class T, class Body>
TG_INLINE void at_piece(const RowPiece& piece, Body body) {
  piece.count == kLanes<T> ? body(Cursor<T, false>{0}) : body(Cursor<T, true>{0, piece.count});
}

// A tile that reaches past the last piece repeats that one.
template <class T, int Rows>
void convolve_rows(const PlaneWindows& windows, const T* x, const T* w, const T* bias, T* y) {
  constexpr int kPieces = kPlaneTileWidth<Rows>;
  constexpr int64_t kChain = 320;  // a longer sum is a chain of such pieces
  const PlaneWindows p = windows;
  for (int64_t first = 0; first < p.piece_count; first += kPieces) {
    const T* sources[kPieces];
#pragma GCC unroll 4
    for (int j = 0; j < kPieces; ++j) sources[j] = x + p.pieces[smaller(first + j, p.piece_count - 1)].source;
    for (int64_t start = 0; start < p.depth; start += kChain) {
      Vec<T> sums[Rows][kPieces] = {};
      for (int64_t tap = start, end = smaller(start + kChain, p.depth); tap < end; ++tap) {
        Vec<T> values[kPieces];
#pragma GCC unroll 4
        for (int j = 0; j < kPieces; ++j) values[j] = load(sources[j] + p.taps[tap]);
#pragma GCC unroll 4
        for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 4
          for (int j = 0; j < kPieces; ++j) sums[i][j] += values[j] * w[i * p.depth + tap];
        }
      }
#pragma GCC unroll 4
      for (int j = 0; j < kPieces; ++j) {
        if (first + j >= p.piece_count) break;
        T* const target = y + p.pieces[first + j].target;
        at_piece<T>(p.pieces[first + j], [&](auto at) TG_LAMBDA_INLINE {
#pragma GCC unroll 4
          for (int i = 0; i < Rows; ++i) {
            T* const row = target + i * p.y_stride;
            at.store(row, sums[i][j] + (start > 0 ? at.load(row) : splat<Vec<T>>(bias ? bias[i] : 0)));
          }
        });
      }
    }
  }
}

template <class T>
void convolve_planes(const PlaneWindows& p, const T* x, const T* w, const T* bias, T* y) {
  for_output_rows(p.outputs, [&]<int Rows>(int64_t first) TG_LAMBDA_INLINE {
    convolve_rows<T, Rows>(p, x, w + first * p.depth, bias ? bias + first : nullptr, y + first * p.y_stride);
  });
}

// A tile that reaches past the last tap repeats that one.
template <class T, int Rows>
void correlate_rows(const PlaneWindows& windows, const T* x, const T* y, T* w) {
  constexpr int kTaps = kPlaneTileWidth<Rows>;
  const PlaneWindows p = windows;
  for (int64_t first = 0; first < p.depth; first += kTaps) {
    const T* sources[kTaps];
#pragma GCC unroll 4
    for (int j = 0; j < kTaps; ++j) sources[j] = x + p.taps[smaller(first + j, p.depth - 1)];
    Vec<T> sums[Rows][kTaps] = {};
    for (const RowPiece* piece = p.pieces; piece != p.pieces + p.piece_count; ++piece) {
      at_piece<T>(*piece, [&](auto at) TG_LAMBDA_INLINE {
        Vec<T> values[kTaps];
#pragma GCC unroll 4
        for (int j = 0; j < kTaps; ++j) values[j] = at.load(sources[j] + piece->source);
#pragma GCC unroll 4
        for (int i = 0; i < Rows; ++i) {
          const Vec<T> seed = at.load(y + i * p.y_stride + piece->target);
#pragma GCC unroll 4
          for (int j = 0; j < kTaps; ++j) sums[i][j] += values[j] * seed;
        }
      });
    }
#pragma GCC unroll 4
    for (int j = 0; j < kTaps; ++j) {
      if (first + j >= p.depth) break;
#pragma GCC unroll 4
      for (int i = 0; i < Rows; ++i) w[i * p.depth + first + j] += sum_lanes(sums[i][j]);
    }
  }
}

template <class T>
void correlate_planes(const PlaneWindows& p, const T* x, const T* y, T* w) {
  for_output_rows(p.outputs, [&]<int Rows>(int64_t first) TG_LAMBDA_INLINE {
    correlate_rows<T, Rows>(p, x, y + first * p.y_stride, w + first * p.depth);
  });
}

}  // namespace

template <class T>
void install_planes(PixelLoops<T>& loops) {
  static constexpr PlaneLoops<T> kLoops{convolve_planes<T>, correlate_planes<T>};
  loops.planes = &kLoops;
}
template void install_planes(PixelLoops<float>&);
template void install_planes(PixelLoops<double>&);

}  // namespace tg::simd::TG_ISA
