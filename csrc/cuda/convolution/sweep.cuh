// How a convolution's windows sweep an image, as the kernel that multiplies them needs to know it.
//
// The windows form a matrix that is never written out. One of its indices numbers the positions (image,
// depth, height, width), and the other the taps (channel, depth, height, width). Each index gives an offset,
// and an element lies at the sum of the two, unless that is in the padding.
#pragma once

#include "cuda/common/arguments.cuh"

namespace tg::gpu {

// Position p and tap t read the image at start + p position_step + t tap_step.
//
// The adjoint of a stride has phases: the positions p with one remainder by `phases` meet only every
// `tap_period`-th tap. Each phase is a convolution of its own with a stride of 1, so no zeros are multiplied.
// The steps are then those between the positions and the taps of one phase.
struct SweptAxis {
  int64_t size, positions, taps;
  int64_t start, position_step, tap_step;
  int64_t image_stride, position_stride, tap_stride;  // the last two are in the other two tensors
  int64_t phases, tap_period, dilation;
  int first_bit, bits;  // of its taps in a NearSpot's mask; an axis that never reads padding has none
};

struct SweptCount {
  int64_t count, image_stride, other_stride;
};

struct Sweep {
  SweptAxis axes[3];
  int first_axis;  // those before it have size 1
  SweptCount images, channels;
  bool channels_are_inner;  // whether the taps' index counts the channels fastest, or the width
};

inline constexpr int kMaskBits = 30;

#ifdef __CUDACC_RTC__

// What one index adds to the place of an element. In the mask a position has a bit for each tap of each axis
// that falls outside the image, and a tap has its own bit on each axis, so one instruction tests a pair.
struct alignas(8) NearSpot {
  using Index = int;
  int offset;
  unsigned mask;

  // The two top bits keep every index from meeting one that is past the end.
  static NearSpot present(bool is_summed) { return {0, is_summed ? 1U << kMaskBits : 2U << kMaskBits}; }
  static NearSpot missing() { return {0, ~0U}; }

  void mark_position(const SweptAxis& axis, int, int at) {
    TG_NO_UNROLL for (int tap = 0; tap < axis.bits; ++tap, at += static_cast<int>(axis.tap_step)) {
      if (static_cast<unsigned>(at) >= static_cast<unsigned>(axis.size)) mask |= 1U << (axis.first_bit + tap);
    }
  }
  void mark_tap(const SweptAxis& axis, int, int tap) {
    if (axis.bits > 0) mask |= 1U << (axis.first_bit + tap);
  }
  TG_INLINE bool meets(const NearSpot& other, const Sweep&) const { return (mask & other.mask) == 0; }
};

// The same for offsets beyond 32 bits, or more taps than a mask has bits.
struct FarSpot {
  using Index = int64_t;
  int64_t offset;
  int64_t at[3];

  static FarSpot present(bool) { return {}; }
  static FarSpot missing() { return {0, {-(int64_t{1} << 61), 0, 0}}; }

  void mark_position(const SweptAxis&, int number, int64_t start) { at[number] = start; }
  void mark_tap(const SweptAxis& axis, int number, int64_t tap) { at[number] = tap * axis.tap_step; }
  TG_INLINE bool meets(const FarSpot& other, const Sweep& sweep) const {
    bool is_inside = true;
    TG_UNROLL for (int i = 0; i < 3; ++i) is_inside &=
        static_cast<uint64_t>(at[i] + other.at[i]) < static_cast<uint64_t>(sweep.axes[i].size);
    return is_inside;
  }
};

// One phase of one axis.
template <class Index>
struct AxisPhase {
  Index first_position, positions, first_tap, taps, start;

  static AxisPhase of(const SweptAxis& axis, Index phase) {
    const auto positions = static_cast<Index>(axis.positions);
    const auto taps = static_cast<Index>(axis.taps);
    auto start = static_cast<Index>(axis.start);
    if (axis.phases == 1) return {0, positions, 0, taps, start};
    const auto phases = static_cast<Index>(axis.phases);
    const auto period = static_cast<Index>(axis.tap_period);
    Index tap = 0;
    for (start += phase; tap < taps && start % phases != 0; ++tap) start -= static_cast<Index>(axis.dilation);
    return {phase, (positions - phase + phases - 1) / phases, tap, (taps - tap + period - 1) / period,
            start / phases};
  }
};

// Turns the numbers of one phase's positions and taps into offsets.
template <class Spot>
struct Locator {
  using Index = typename Spot::Index;
  struct Place {
    Spot in_image;
    Index in_other;
  };

  const Sweep& sweep;
  const AxisPhase<Index>* phases;  // one for each axis

  template <bool IsPosition>
  Index count() const {
    auto total = static_cast<Index>(IsPosition ? sweep.images.count : sweep.channels.count);
    TG_UNROLL for (int i = 0; i < 3; ++i) total *= IsPosition ? phases[i].positions : phases[i].taps;
    return total;
  }

  // `number` is below count<IsPosition>().
  template <bool IsPosition>
  Place locate(Index number, bool is_summed) const {
    const auto narrow = [](int64_t value) { return static_cast<Index>(value); };
    const auto next_digit = [&](Index base) {
      const Index before = number;
      number /= base;
      return before - number * base;
    };
    const SweptCount& outer = IsPosition ? sweep.images : sweep.channels;
    const bool starts_outside = !IsPosition && sweep.channels_are_inner;
    Index outer_digit = starts_outside ? next_digit(narrow(outer.count)) : 0;
    Place place{Spot::present(is_summed), 0};
    TG_NO_UNROLL for (int i = 2; i >= sweep.first_axis; --i) {
      const SweptAxis& axis = sweep.axes[i];
      const AxisPhase<Index>& phase = phases[i];
      const Index digit = next_digit(IsPosition ? phase.positions : phase.taps);
      const Index at =
          IsPosition ? phase.start + digit * narrow(axis.position_step) : digit * narrow(axis.tap_step);
      place.in_image.offset += at * narrow(axis.image_stride);
      if constexpr (IsPosition) {
        place.in_image.mark_position(axis, i, at);
        place.in_other += (phase.first_position + digit * narrow(axis.phases)) * narrow(axis.position_stride);
      } else {
        place.in_image.mark_tap(axis, i, digit);
        place.in_other += (phase.first_tap + digit * narrow(axis.tap_period)) * narrow(axis.tap_stride);
      }
    }
    if (!starts_outside) outer_digit = number;
    place.in_image.offset += outer_digit * narrow(outer.image_stride);
    place.in_other += outer_digit * narrow(outer.other_stride);
    return place;
  }
};

#endif

}  // namespace tg::gpu
