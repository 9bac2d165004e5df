// Each transform is one rule along a line, applied to the rows of a patch and then to its columns.
#include "cpu/simd/winograd.h"

#include "cpu/simd/images/tile.h"

namespace tg::simd::TG_ISA {
namespace {

template <int Length>
struct Line {
  Vec<float> at[Length];
};

TG_INLINE Line<4> expanded(Line<4> line) {
  const auto [a, b, c, d] = line.at;
  return {a - c, b + c, c - b, b - d};
}
TG_INLINE Line<4> expanded(Line<3> line) {
  const auto [a, b, c] = line.at;
  return {a, (a + c + b) * 0.5F, (a + c - b) * 0.5F, c};
}
TG_INLINE Line<4> expanded(Line<2> line) {
  const auto [a, b] = line.at;
  return {a, a + b, a - b, -b};
}

template <int Side>
TG_INLINE Line<Side> contracted(Line<4> line) {
  const auto [a, b, c, d] = line.at;
  if constexpr (Side == 3) {
    return {a + (b + c) * 0.5F, (b - c) * 0.5F, (b + c) * 0.5F + d};
  } else {
    return {a + b + c, b - c - d};
  }
}

// Calls write(row, column, value) with the transform of the square that read(row, column) gives.
template <int From, int To, class Rule, class Read, class Write>
TG_INLINE void transform_square(Rule rule, Read read, Write write) {
  Line<To> rows[From];
#pragma GCC unroll 4
  for (int r = 0; r < From; ++r) {
    Line<From> row;
#pragma GCC unroll 4
    for (int c = 0; c < From; ++c) row.at[c] = read(r, c);
    rows[r] = rule(row);
  }
#pragma GCC unroll 4
  for (int c = 0; c < To; ++c) {
    Line<From> column;
#pragma GCC unroll 4
    for (int r = 0; r < From; ++r) column.at[r] = rows[r].at[c];
    const Line<To> result = rule(column);
#pragma GCC unroll 4
    for (int r = 0; r < To; ++r) write(r, c, result.at[r]);
  }
}

// Calls body(pixel, entry) for each vector of each patch. Both map a row and a column to an address.
template <int Side, class Body>
TG_INLINE void for_patches(const Patches& patches, Body body) {
  const Patches p = patches;  // a copy that the stores cannot change
  for (int64_t patch = 0; patch < p.count; ++patch) {
    float* pixels[Side * Side];
#pragma GCC unroll 16
    for (int i = 0; i < Side * Side; ++i) {
      const int64_t offset = p.offsets[patch * Side * Side + i];
      pixels[i] = offset == Patches::kOutside ? p.outside : p.pixels + offset;
    }
    for (int64_t lane = 0; lane < p.width; lane += kLanes<float>) {
      float* first = p.matrices + patch * p.width + lane;
      body([&](int r, int c) TG_LAMBDA_INLINE { return pixels[r * Side + c] + lane; },
           [&](int r, int c) TG_LAMBDA_INLINE { return first + (r * 4 + c) * p.matrix_stride; });
    }
  }
}

template <int Side>
void expand_patches(const Patches& patches) {
  for_patches<Side>(patches, [](auto pixel, auto entry) TG_LAMBDA_INLINE {
    transform_square<Side, 4>([](Line<Side> line) TG_LAMBDA_INLINE { return expanded(line); },
                              [&](int r, int c) TG_LAMBDA_INLINE { return load(pixel(r, c)); },
                              [&](int r, int c, Vec<float> x) TG_LAMBDA_INLINE { store(entry(r, c), x); });
  });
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
    for (int64_t lane = 0; lane < p.width; lane += kLanes<float>) {
      const float* first = p.matrices + patch * p.width + lane;
      Vec<float> tile[4];
      transform_square<4, 2>([](Line<4> line) TG_LAMBDA_INLINE { return contracted<2>(line); },
                             [&](int r, int c)
                                 TG_LAMBDA_INLINE { return load(first + (r * 4 + c) * p.matrix_stride); },
                             [&](int r, int c, Vec<float> x) TG_LAMBDA_INLINE { tile[3 - 2 * r - c] = x; });
      probe += ((tile[0] + tile[1]) + (tile[2] + tile[3])) * 0;
      finish_pixels<4>(epilogue, Cursor<float, false>{lane}, offsets, p.pixels,
                       [&](int i) TG_LAMBDA_INLINE { return tile[i]; });
    }
  }
  return !any(is_nan(probe));
}

// A large pixel that a tap meets only under seeds of zero still enters its sums, and leaves its rounding
// there.
bool contract_weights(const Patches& patches) {
  Vec<float> probe{};
  Vec<float> terms{};
  Vec<float> taps[9] = {};
  for_patches<3>(patches, [&](auto pixel, auto entry) TG_LAMBDA_INLINE {
    Vec<float> total{};
    transform_square<4, 3>([](Line<4> line) TG_LAMBDA_INLINE { return contracted<3>(line); },
                           [&](int r, int c) TG_LAMBDA_INLINE {
                             const Vec<float> x = load(entry(r, c));
                             terms = at_least(terms, abs(x));
                             return x;
                           },
                           [&](int r, int c, Vec<float> x) TG_LAMBDA_INLINE {
                             store(pixel(r, c), x);
                             taps[r * 3 + c] = at_least(taps[r * 3 + c], abs(x));
                             total += x;
                           });
    probe += total * 0;
  });
  const float least = sum_lanes(terms) * 0x1p-12F;
  bool are_sound = !any(is_nan(probe));
  for (const Vec<float> tap : taps) are_sound &= sum_lanes(tap) >= least;
  return are_sound;
}

void survey_taps(const float* taps, int64_t width, float* lowest, float* highest, float* smallest) {
  for (int64_t lane = 0; lane < width; lane += kLanes<float>) {
    Vec<float> low = load(lowest + lane);
    Vec<float> high = load(highest + lane);
    Vec<float> small = load(smallest + lane);
    for (int64_t tap = 0; tap < 9; ++tap) {
      const Vec<float> value = load(taps + tap * width + lane);
      low = at_most(low, value);
      high = at_least(high, value);
      small = at_most(small, abs(value));
    }
    store(lowest + lane, low);
    store(highest + lane, high);
    store(smallest + lane, small);
  }
}

}  // namespace

void install_winograd(Table& table) {
  static constexpr WinogradLoops kLoops{expand_patches<4>, expand_patches<3>, expand_patches<2>,
                                        contract_weights,  contract_outputs,  survey_taps};
  table.winograd = &kLoops;
}

}  // namespace tg::simd::TG_ISA
