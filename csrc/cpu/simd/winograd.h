// The transforms of Winograd's convolution, which cpu/convolution/winograd/winograd.h describes. Plain data
// only.
#pragma once

#include "cpu/simd/layers.h"

namespace tg::simd {

// Square patches of pixels, and their transforms: 16 or 36 matrices with a row for each patch. A pixel and a
// row are both `width` channels, a whole number of vectors.
struct Patches {
  static constexpr int64_t kOutside = -1;

  int64_t count, width;
  float* pixels;
  const int64_t* offsets;  // (count, side, side), in `pixels`; kOutside for a pixel that the image lacks
  float* outside;          // stands for those
  float* matrices;
  int64_t matrix_stride;
};

// A grid of filters, each nine contiguous taps, and their transforms: matrices (rows, width), where `width`
// is the columns in whole vectors.
struct FilterGrid {
  int64_t rows, columns, width;
  Matrix<float> filters;
  float* matrices;
  int64_t matrix_stride;
};

// For each column of filters, the extremes of its taps and their smallest magnitude.
struct TapRanges {
  float *lowest, *highest, *smallest;
};

// The size of each tap in a grid of filters, and that of the terms which they were made of.
struct TapSizes {
  float taps[9], terms;
};

// What the weight's gradient needs, for tiles of one size.
struct TileLoops {
  void (*expand_inputs)(const Patches& patches);
  void (*expand_outputs)(const Patches& patches);
  // Returns whether every tap is finite.
  bool (*contract_filters)(const FilterGrid& grid, TapSizes& sizes);
};

struct WinogradLoops {
  TileLoops of_two, of_four;  // by the tile's side
  // These two are for a side of 2. The first also widens the ranges. The second returns whether every result
  // is finite.
  void (*expand_filters)(const FilterGrid& grid, bool mirrors, TapRanges ranges);
  bool (*contract_outputs)(const Patches& patches, const Epilogue<float>& epilogue);
};

}  // namespace tg::simd
