// The transforms of Winograd's convolution, which cpu/convolution/winograd.cpp describes. Plain data only.
#pragma once

#include "cpu/simd/layers.h"

namespace tg::simd {

// Square patches of pixels, and their transforms: 16 matrices with a row for each patch. A pixel and a row
// are both `width` channels, a whole number of vectors.
struct Patches {
  static constexpr int64_t kOutside = -1;

  int64_t count, width;
  float* pixels;
  const int64_t* offsets;  // (count, side, side), in `pixels`; kOutside for a pixel that the image lacks
  float* outside;          // stands for those
  float* matrices;
  int64_t matrix_stride;
};

struct WinogradLoops {
  // From patches with sides of 4, 3 and 2.
  void (*expand_inputs)(const Patches& patches);
  void (*expand_weights)(const Patches& patches);
  void (*expand_outputs)(const Patches& patches);
  // The adjoints of the last two. They return whether every result is finite, and the first also that no
  // tap is only what is left of far larger terms.
  bool (*contract_weights)(const Patches& patches);
  bool (*contract_outputs)(const Patches& patches, const Epilogue<float>& epilogue);
  // Updates each column's extremes, and its smallest magnitude, with the taps (9, width).
  void (*survey_taps)(const float* taps, int64_t width, float* lowest, float* highest, float* smallest);
};

}  // namespace tg::simd
