// Each transform is one rule along a line, applied to the rows of a patch and then to its columns.
#include "cpu/simd/winograd.h"

#include "cpu/simd/images/tile.h"
#include "cpu/simd/products.h"

namespace tg::simd::TG_ISA {
namespace {

template <int Length>
struct Line {
  Vec<float> at[Length];
};

// The rules for tiles of 2 outputs. A line of a transform has kSpan entries.
struct TilesOfTwo {
  static constexpr int kSpan = 4;

  TG_INLINE static Line<4> from_inputs(Line<4> line) {
    const auto [a, b, c, d] = line.at;
    return {a - c, b + c, c - b, b - d};
  }
  TG_INLINE static Line<4> from_taps(Line<3> line) {
    const auto [a, b, c] = line.at;
    return {a, (a + c + b) * 0.5F, (a + c - b) * 0.5F, c};
  }
  TG_INLINE static Line<4> from_outputs(Line<2> line) {
    const auto [a, b] = line.at;
    return {a, a + b, a - b, -b};
  }
  TG_INLINE static Line<3> to_taps(Line<4> line) {
    const auto [a, b, c, d] = line.at;
    return {a + (b + c) * 0.5F, (b - c) * 0.5F, (b + c) * 0.5F + d};
  }
  TG_INLINE static Line<2> to_outputs(Line<4> line) {
    const auto [a, b, c, d] = line.at;
    return {a + b + c, b - c - d};
  }
};

// The outputs are a polynomial's coefficients, and their transform is its values at 0, P, -P, Q, -Q and
// infinity. The inputs meet the coefficients of the polynomial that is zero at all of those but one.
struct TilesOfFour {
  static constexpr int kSpan = 6;
  static constexpr float kP = 0.625F, kQ = 1.5F;  // near 1, and near each other's inverse, to round little
  static constexpr float kPP = kP * kP, kQQ = kQ * kQ;

  TG_INLINE static Line<6> from_inputs(Line<6> line) {
    const auto [a, b, c, d, e, f] = line.at;
    const Vec<float> even_p = e - kQQ * c, odd_p = d - kQQ * b, even_q = e - kPP * c, odd_q = d - kPP * b;
    return {even_p - kPP * (c - kQQ * a), even_p + kP * odd_p, even_p - kP * odd_p,
            even_q + kQ * odd_q,          even_q - kQ * odd_q, f - kQQ * d - kPP * odd_p};
  }
  TG_INLINE static Line<6> from_outputs(Line<4> line) {
    const auto [a, b, c, d] = line.at;
    const Vec<float> even_p = a + kPP * c, odd_p = b + kPP * d, even_q = a + kQQ * c, odd_q = b + kQQ * d;
    return {a, even_p + kP * odd_p, even_p - kP * odd_p, even_q + kQ * odd_q, even_q - kQ * odd_q, d};
  }
  TG_INLINE static Line<3> to_taps(Line<6> line) {
    constexpr float kAtP = 1 / (2 * kPP * (kPP - kQQ)), kAtQ = 1 / (2 * kQQ * (kQQ - kPP));
    const auto [a, b, c, d, e, f] = line.at;
    return {a * (1 / (kPP * kQQ)) + (b + c) * kAtP + (d + e) * kAtQ,
            (b - c) * (kP * kAtP) + (d - e) * (kQ * kAtQ),
            (b + c) * (kPP * kAtP) + (d + e) * (kQQ * kAtQ) + f};
  }
};

// Calls write(row, column, value) with the transform of the square that read(row, column) gives.
template <int From, int To, Line<To> Rule(Line<From>), class Read, class Write>
TG_INLINE void transform_square(Read read, Write write) {
  Line<To> rows[From];
#pragma GCC unroll 6
  for (int r = 0; r < From; ++r) {
    Line<From> row;
#pragma GCC unroll 6
    for (int c = 0; c < From; ++c) row.at[c] = read(r, c);
    rows[r] = Rule(row);
  }
#pragma GCC unroll 6
  for (int c = 0; c < To; ++c) {
    Line<From> column;
#pragma GCC unroll 6
    for (int r = 0; r < From; ++r) column.at[r] = rows[r].at[c];
    const Line<To> result = Rule(column);
#pragma GCC unroll 6
    for (int r = 0; r < To; ++r) write(r, c, result.at[r]);
  }
}

// How many patches, or rows of filters, ahead memory is fetched. The processor foresees none of these reads.
constexpr int64_t kAhead = 2;

template <int Side, int Span, Line<Span> Rule(Line<Side>)>
void expand_patches(const Patches& patches) {
  const Patches p = patches;  // a copy that the stores cannot change
  for (int64_t patch = 0; patch < p.count; ++patch) {
    const float* pixels[Side * Side];
#pragma GCC unroll 36
    for (int i = 0; i < Side * Side; ++i) {
      const int64_t offset = p.offsets[patch * Side * Side + i];
      pixels[i] = offset == Patches::kOutside ? p.outside : p.pixels + offset;
    }
    const int64_t* later = p.offsets + smaller(patch + kAhead, p.count - 1) * Side * Side;
    for (int64_t lane = 0; lane < p.width; lane += kLanes<float>) {
      float* first = p.matrices + patch * p.width + lane;
#pragma GCC unroll 36
      for (int i = 0; i < Side * Side; ++i) {
        // An input patch has its first two columns in common with the one before.
        if (Side < Span || i % Side >= 2) __builtin_prefetch(p.pixels + lane + later[i]);
      }
      transform_square<Side, Span, Rule>(
          [&](int r, int c) TG_LAMBDA_INLINE { return load(pixels[r * Side + c] + lane); },
          [&](int r, int c, Vec<float> x)
              TG_LAMBDA_INLINE { store(first + (r * Span + c) * p.matrix_stride, x); });
    }
  }
}

// A tile's first pixel is always inside the image, and those outside are written to its place before it is.
bool contract_outputs(const Patches& patches, const Epilogue<float>& steps) {
  const Patches p = patches;
  const Epilogue<float> epilogue = steps;
  Vec<float> probe{};  // 0 x is NaN unless x is finite
  for (int64_t patch = 0; patch < p.count; ++patch) {
    int64_t offsets[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      const int64_t offset = p.offsets[4 * patch + 3 - i];
      offsets[i] = offset == Patches::kOutside ? p.offsets[4 * patch] : offset;
    }
    const int64_t* later = p.offsets + smaller(patch + kAhead, p.count - 1) * 4;
    for (int64_t lane = 0; lane < p.width; lane += kLanes<float>) {
      const float* first = p.matrices + patch * p.width + lane;
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) {
        __builtin_prefetch(p.pixels + lane + later[i], 1);
        if (epilogue.addend) __builtin_prefetch(epilogue.addend + lane + later[i]);
      }
      Vec<float> tile[4];
      transform_square<4, 2, TilesOfTwo::to_outputs>(
          [&](int r, int c) TG_LAMBDA_INLINE { return load(first + (r * 4 + c) * p.matrix_stride); },
          [&](int r, int c, Vec<float> x) TG_LAMBDA_INLINE { tile[3 - 2 * r - c] = x; });
      probe += ((tile[0] + tile[1]) + (tile[2] + tile[3])) * 0;
      finish_pixels<4>(epilogue, Cursor<float, false>{lane}, offsets, p.pixels,
                       [&](int i) TG_LAMBDA_INLINE { return tile[i]; });
    }
  }
  return !any(is_nan(probe));
}

// The filters of one vector of columns, with a filter in each lane. The last column fills the vector up.
class FilterLanes {
 public:
  static constexpr int kTaps = 9;

  TG_INLINE FilterLanes(const FilterGrid& grid, int64_t column) : filters_(grid.filters) {
    for (int i = 0; i < kSide; ++i)
      offsets_[i] = smaller(column + i, grid.columns - 1) * filters_.column_stride;
  }

  TG_INLINE void read(int64_t row, Vec<float>* taps) const {
    const float* from = filters_.data + row * filters_.row_stride;
#pragma GCC unroll 2
    for (int tap = 0; tap < kInSquares; tap += kSide) {
      Vec<float> square[kSide];
#pragma GCC unroll 16
      for (int i = 0; i < kSide; ++i)
        square[i] = kSide > kTaps ? load_first(from + offsets_[i], kTaps) : load(from + offsets_[i] + tap);
      transpose_registers<float>(square);
#pragma GCC unroll 16
      for (int i = 0; i < (kSide < kTaps ? kSide : kTaps); ++i) taps[tap + i] = square[i];
    }
    if constexpr (kInSquares < kTaps) {
      Vec<float> last{};
#pragma GCC unroll 8
      for (int i = 0; i < kSide; ++i) last[i] = from[offsets_[i] + kInSquares];
      taps[kInSquares] = last;
    }
  }

  // Backwards, so that the last column's own lane is stored after those that fill up.
  TG_INLINE void write(int64_t row, const Vec<float>* taps) const {
    float* to = filters_.data + row * filters_.row_stride;
#pragma GCC unroll 2
    for (int tap = 0; tap < kInSquares; tap += kSide) {
      Vec<float> square[kSide];
#pragma GCC unroll 16
      for (int i = 0; i < kSide; ++i) square[i] = taps[smaller(tap + i, kTaps - 1)];
      transpose_registers<float>(square);
#pragma GCC unroll 16
      for (int i = kSide - 1; i >= 0; --i)
        kSide > kTaps ? store_first(to + offsets_[i], square[i], kTaps)
                      : store(to + offsets_[i] + tap, square[i]);
    }
    if constexpr (kInSquares < kTaps) {
#pragma GCC unroll 8
      for (int i = kSide - 1; i >= 0; --i) to[offsets_[i] + kInSquares] = taps[kInSquares][i];
    }
  }

 private:
  static constexpr int kSide = kLanes<float>;
  static constexpr int kInSquares = kSide > kTaps ? kTaps : 8;  // the taps that move by transposing

  Matrix<float> filters_;
  int64_t offsets_[kSide];
};

template <bool Mirrors>
void expand_filters(const FilterGrid& grid, TapRanges ranges) {
  const FilterGrid g = grid;
  for (int64_t lane = 0; lane < g.width; lane += kLanes<float>) {
    const FilterLanes filters(g, lane);
    Vec<float> lowest = load(ranges.lowest + lane);
    Vec<float> highest = load(ranges.highest + lane);
    Vec<float> smallest = load(ranges.smallest + lane);
    for (int64_t row = 0; row < g.rows; ++row) {
      Vec<float> taps[FilterLanes::kTaps];
      filters.read(row, taps);
      if constexpr (Mirrors) {  // then a row is contiguous, and far from the next
        const float* later = starting_at(g.filters, smaller(row + 2 * kAhead, g.rows - 1), lane).data;
#pragma GCC unroll 9
        for (int i = 0; i < FilterLanes::kTaps * kLanes<float>; i += 16) __builtin_prefetch(later + i);
      }
      // The row's own taps come first, so that only the last comparison waits for the row before.
      const auto over_taps = [&](Vec<float> before, auto pick, auto of) TG_LAMBDA_INLINE {
        Vec<float> found = of(taps[0]);
#pragma GCC unroll 8
        for (int tap = 1; tap < FilterLanes::kTaps; ++tap) found = pick(found, of(taps[tap]));
        return pick(before, found);
      };
      const auto lower = [](Vec<float> a, Vec<float> b) TG_LAMBDA_INLINE { return at_most(a, b); };
      const auto higher = [](Vec<float> a, Vec<float> b) TG_LAMBDA_INLINE { return at_least(a, b); };
      const auto value = [](Vec<float> x) TG_LAMBDA_INLINE { return x; };
      lowest = over_taps(lowest, lower, value);
      highest = over_taps(highest, higher, value);
      smallest = over_taps(smallest, lower, [](Vec<float> x) TG_LAMBDA_INLINE { return abs(x); });
      float* first = g.matrices + row * g.width + lane;
      transform_square<3, 4, TilesOfTwo::from_taps>(
          [&](int r, int c) TG_LAMBDA_INLINE { return taps[Mirrors ? 8 - r * 3 - c : r * 3 + c]; },
          [&](int r, int c, Vec<float> x)
              TG_LAMBDA_INLINE { store(first + (r * 4 + c) * g.matrix_stride, x); });
    }
    store(ranges.lowest + lane, lowest);
    store(ranges.highest + lane, highest);
    store(ranges.smallest + lane, smallest);
  }
}

template <class Tiles>
bool contract_filters(const FilterGrid& grid, TapSizes& sizes) {
  const FilterGrid g = grid;
  Vec<float> probe{};
  Vec<float> largest_term{};
  Vec<float> largest_taps[FilterLanes::kTaps] = {};
  for (int64_t lane = 0; lane < g.width; lane += kLanes<float>) {
    const FilterLanes filters(g, lane);
    for (int64_t row = 0; row < g.rows; ++row) {
      const float* first = g.matrices + row * g.width + lane;
      Vec<float> taps[FilterLanes::kTaps];
      Vec<float> term{};
      Vec<float> total{};
      transform_square<Tiles::kSpan, 3, Tiles::to_taps>(
          [&](int r, int c) TG_LAMBDA_INLINE {
            const Vec<float> x = load(first + (r * Tiles::kSpan + c) * g.matrix_stride);
            term = at_least(term, abs(x));
            return x;
          },
          [&](int r, int c, Vec<float> x) TG_LAMBDA_INLINE {
            taps[r * 3 + c] = x;
            largest_taps[r * 3 + c] = at_least(largest_taps[r * 3 + c], abs(x));
            total += x;
          });
      largest_term = at_least(largest_term, term);
      probe += total * 0;
      filters.write(row, taps);
    }
  }
  sizes.terms = sum_lanes(largest_term);
  for (int tap = 0; tap < FilterLanes::kTaps; ++tap) sizes.taps[tap] = sum_lanes(largest_taps[tap]);
  return !any(is_nan(probe));
}

template <class Tiles, int Span = Tiles::kSpan>
constexpr TileLoops kTileLoops{expand_patches<Span, Span, Tiles::from_inputs>,
                               expand_patches<Span - 2, Span, Tiles::from_outputs>, contract_filters<Tiles>};

}  // namespace

void install_winograd(Table& table) {
  static constexpr WinogradLoops kLoops{kTileLoops<TilesOfTwo>, kTileLoops<TilesOfFour>,
                                        [](const FilterGrid& grid, bool mirrors, TapRanges ranges) {
                                          mirrors ? expand_filters<true>(grid, ranges)
                                                  : expand_filters<false>(grid, ranges);
                                        },
                                        contract_outputs};
  table.winograd = &kLoops;
}

}  // namespace tg::simd::TG_ISA
