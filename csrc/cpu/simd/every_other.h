// Loads elements that are two apart.
#pragma once

#include "cpu/simd/vec.h"

namespace tg::simd::TG_ISA {

template <class T>
constexpr int every_other_lane(int lane) {
  return 2 * lane < kLanes<T> ? 2 * lane : 2 * lane + 1;
}

// The two vectors overlap by one element, so that nothing is read past the last that is wanted.
template <class T>
TG_INLINE Vec<T> load_every_other(const T* first) {
  return shuffle<every_other_lane<T>>(load(first), load(first + kLanes<T> - 1));
}

}  // namespace tg::simd::TG_ISA
