// A point in each lane. The positions and weights are those of the composite in ops/nn/grids.cpp.
#include "cpu/simd/grids/loops.h"

#include "cpu/simd/math.h"

namespace tg::simd::TG_ISA {
namespace {

template <class T>
using PixelOffsets = Vec<int32_t, kLanes<T>>;

template <class T>
TG_INLINE PixelOffsets<T> load_offsets(const int32_t* from) {
  PixelOffsets<T> offsets;
  __builtin_memcpy(&offsets, from, sizeof offsets);
  return offsets;
}

// Zero where the offset is negative.
template <class T>
TG_INLINE Vec<T> pixels_at(const T* plane, const int32_t* offsets) {
#if defined(__AVX512F__) && !defined(__SANITIZE_ADDRESS__)
  if constexpr (sizeof(T) == 4) {
    const __m512i at = _mm512_loadu_si512(offsets);
    return _mm512_mask_i32gather_ps(_mm512_setzero_ps(), _mm512_cmpge_epi32_mask(at, _mm512_setzero_si512()),
                                    at, plane, 4);
  }
#endif
  Vec<T> pixels{};
  for (int i = 0; i < kLanes<T>; ++i) pixels[i] = plane[offsets[i] < 0 ? 0 : offsets[i]];
  return __builtin_convertvector(load_offsets<T>(offsets), Bits<Vec<T>>) < 0 ? Vec<T>{} : pixels;
}

constexpr int even_lane(int lane) { return 2 * lane; }
constexpr int odd_lane(int lane) { return 2 * lane + 1; }

template <class T, int Half>
constexpr int woven_lane(int lane) {
  return lane % 2 * kLanes<T> + (Half * kLanes<T> + lane) / 2;
}

template <class T>
struct PixelPair {
  Vec<T> left, right;
};

// The pixels at corners k and k + 1 of the points from p on.
template <class T>
TG_INLINE PixelPair<T> pair_at(const GridBlock<T>& block, const T* plane, int k, int64_t p) {
  const int32_t* offsets = block.offsets + k * kGridBlock + p;
  if constexpr (sizeof(T) == 4) {
    if (block.has_pairs) {
      const int32_t* starts = block.pairs + k / 2 * kGridBlock + p;
      const auto half = [&]<int... I>(const int32_t* at, std::integer_sequence<int, I...>) TG_LAMBDA_INLINE {
        const auto both = [plane](int32_t start) TG_LAMBDA_INLINE {
          double bits = 0;
          __builtin_memcpy(&bits, plane + start, sizeof bits);
          return bits;
        };
        return __builtin_bit_cast(Vec<T>, Vec<double>{both(at[I])...});
      };
      constexpr auto kHalf = std::make_integer_sequence<int, kLanes<double>>();
      const Vec<T> low = half(starts, kHalf);
      const Vec<T> high = half(starts + kLanes<double>, kHalf);
      const Vec<T> first = shuffle<even_lane>(low, high);
      const Vec<T> second = shuffle<odd_lane>(low, high);
      const auto lacks_left = load_offsets<T>(offsets) < 0;
      const auto lacks_right = load_offsets<T>(offsets + kGridBlock) < 0;
      return {lacks_left    ? Vec<T>{}
              : lacks_right ? second
                            : first,
              lacks_right  ? Vec<T>{}
              : lacks_left ? first
                           : second};
    }
  }
  return {pixels_at(plane, offsets), pixels_at(plane, offsets + kGridBlock)};
}

// A corner whose neighbour is outside is on an edge, and its pair reaches inwards.
template <class T>
void find_pairs(GridBlock<T>& block) {
  block.has_pairs = false;
  if constexpr (sizeof(T) == 4) {
    if (block.taps < 2 || block.strides[0] != 1 || block.sizes[0] < 2) return;
    PixelOffsets<T> is_apart{};
    const int64_t points = block.points;
    for (int k = 0; k < block.corners; k += 2) {
      const int32_t* offsets = block.offsets + k * kGridBlock;
      int32_t* pairs = block.pairs + k / 2 * kGridBlock;
      for (int64_t p = 0; p < points; p += kLanes<T>) {
        const auto left = load_offsets<T>(offsets + p);
        const auto right = load_offsets<T>(offsets + kGridBlock + p);
        const PixelOffsets<T> starts = left < 0 ? right & ~(right >> 31) : left + (right >> 31);
        is_apart |= (right - left - 1) & ~((left | right) >> 31);
        __builtin_memcpy(pairs + p, &starts, sizeof starts);
      }
    }
    block.has_pairs = !any(is_apart);
  }
}

// Brings positions inside, unless the padding is zeros, and multiplies `slope` by the derivative of that.
template <class T, class V = Vec<T>>
TG_INLINE V padded_position(const GridBlock<T>& block, int axis, V position, V& slope) {
  if (!block.clamps) return position;
  const auto last = static_cast<T>(block.sizes[axis] - 1);
  if (const T span = block.aligns_corners ? last : last + 1; block.reflects && span > 0) {
    const T low = block.aligns_corners ? 0 : -0.5;
    V turn = position - low;
    if (any(abs(turn) >= 2 * span)) {
      for (int i = 0; i < kLanes<T>; ++i) turn[i] = static_cast<T>(__builtin_fmod(turn[i], 2 * span));
    }
    turn = turn < 0 ? turn + 2 * span : turn;
    slope *= indicator<V>(turn < span) - indicator<V>(turn > span);
    position = span + low - abs(turn - span);
  }
  slope = position <= 0 || position >= last ? V{} : slope;
  return clamp(position, 0, last);
}

template <class T, int Taps>
void find_taps(GridBlock<T>& block, int axis, const T* coordinates) {
  using V = Vec<T>;
  constexpr T kA = -0.75;  // the slope of Keys's cubic at 1
  const int32_t size = block.sizes[axis];
  const int32_t stride = block.strides[axis];
  const int64_t points = block.points;
  const auto middle = static_cast<T>((size - 1) / 2.0);
  const auto scale = static_cast<T>((block.aligns_corners ? size - 1 : size) / 2.0);
  for (int64_t p = 0; p < points; p += kLanes<T>) {
    // NaN reads the first pixel.
    const auto set = [&](int tap, V pixel, V weight, V slope) TG_LAMBDA_INLINE {
      const auto index =
          __builtin_convertvector(is_nan(pixel) ? V{} : clamp(pixel, -1, 0x1p30), PixelOffsets<T>);
      const auto is_outside = (index | (size - 1 - index)) >> 31;
      const PixelOffsets<T> offsets = ((index & ~is_outside) * stride) | is_outside;
      __builtin_memcpy(block.tap_offsets[axis] + tap * kGridBlock + p, &offsets, sizeof offsets);
      store(block.tap_weights[axis] + tap * kGridBlock + p, weight);
      store(block.tap_slopes[axis] + tap * kGridBlock + p, slope);
    };
    V slope = splat<V>(scale);
    V position = load(coordinates + p) * scale + middle;
    if (Taps < 4) position = padded_position(block, axis, position, slope);
    if (Taps == 1) {
      set(0, round(position), splat<V>(1), V{});
      continue;
    }
    const V below = floor(position);
    const V t = abs(position) == kInfinity<T> ? V{} : position - below;
    if (Taps == 2) {
      set(0, below, 1 - t, -slope);
      set(1, below + 1, t, slope);
      continue;
    }
#pragma GCC unroll 4
    for (int tap = 0; tap < 4; ++tap) {
      const V d = abs(t + static_cast<T>(1 - tap));
      const bool is_near = tap == 1 || tap == 2;
      V unused{};
      set(tap, padded_position(block, axis, below + static_cast<T>(tap - 1), unused),
          is_near ? (d * (kA + 2) - (kA + 3)) * d * d + 1 : (d - 1) * (d - 2) * (d - 2) * kA,
          (tap < 2 ? slope : -slope) *
              (is_near ? (d * (3 * (kA + 2)) - 2 * (kA + 3)) * d : (d - 2) * (d * 3 - 4) * kA));
    }
  }
}

// Where a corner's tap along an axis starts in that axis's arrays.
template <class T>
TG_INLINE int64_t tap_start(const GridBlock<T>& block, int corner, int axis) {
  return (corner >> block.taps / 2 * axis & (block.taps - 1)) * kGridBlock;
}

template <class T, int Rank>
void find_corners_in(GridBlock<T>& block, const T* coordinates) {
  const int64_t points = block.points;
  T along[Rank][kGridBlock];
  for (int axis = 0; axis < Rank; ++axis) store(along[axis] + (points - 1) / kLanes<T> * kLanes<T>, Vec<T>{});
  for (int64_t p = 0; p < points; ++p) {
    for (int axis = 0; axis < Rank; ++axis) along[axis][p] = coordinates[p * Rank + axis];
  }
  for (int axis = 0; axis < Rank; ++axis)
    (block.taps == 2   ? find_taps<T, 2>
     : block.taps == 1 ? find_taps<T, 1>
                       : find_taps<T, 4>)(block, axis, along[axis]);
  for (int k = 0; k < block.corners; ++k) {
    int32_t* all_offsets = block.offsets + k * kGridBlock;
    T* all_weights = block.weights + k * kGridBlock;
    int64_t starts[Rank];
    for (int axis = 0; axis < Rank; ++axis) starts[axis] = tap_start(block, k, axis);
    for (int64_t p = 0; p < points; p += kLanes<T>) {
      auto offsets = load_offsets<T>(block.tap_offsets[0] + starts[0] + p);
      Vec<T> weights = load(block.tap_weights[0] + starts[0] + p);
      for (int axis = 1; axis < Rank; ++axis) {
        const auto more = load_offsets<T>(block.tap_offsets[axis] + starts[axis] + p);
        offsets = (offsets + more) | (offsets | more) >> 31;
        weights *= load(block.tap_weights[axis] + starts[axis] + p);
      }
      __builtin_memcpy(all_offsets + p, &offsets, sizeof offsets);
      store(all_weights + p, weights);
    }
  }
  find_pairs(block);
}

template <class T>
void find_corners(GridBlock<T>& block, const T* coordinates) {
  (block.rank == 2   ? find_corners_in<T, 2>
   : block.rank == 3 ? find_corners_in<T, 3>
                     : find_corners_in<T, 1>)(block, coordinates);
}

template <class T>
void sample_plane(const GridBlock<T>& block, const T* plane, T* samples) {
  for_vectors<T>(block.points, [&](auto at) TG_LAMBDA_INLINE {
    const T* weights = block.weights + at.index;
    Vec<T> sum = block.taps == 1 ? pixels_at(plane, block.offsets + at.index) : Vec<T>{};
    for (int k = 0; k + 1 < block.corners; k += 2, weights += 2 * kGridBlock) {
      const auto [left, right] = pair_at(block, plane, k, at.index);
      sum += load(weights) * left;
      sum += load(weights + kGridBlock) * right;
    }
    at.store(samples, sum);
  });
}

// A channel in each lane, until a square of sums is turned.
template <class T>
void sample_pixels(const GridBlock<T>& block, int64_t channels, const T* image, T* samples, int64_t step) {
  for_vectors<T>(channels, [&](auto lanes) TG_LAMBDA_INLINE {
    for (int64_t p = 0; p < block.points; p += kLanes<T>) {
      Vec<T> sums[kLanes<T>] = {};
      for (int64_t i = p; i < block.corners * kGridBlock; i += kGridBlock) {
#pragma GCC unroll 16
        for (int r = 0; r < kLanes<T>; ++r) {
          const int32_t at = block.offsets[i + r];
          sums[r] += block.weights[i + r] * (at < 0 ? Vec<T>{} : lanes.load(image + at));
        }
      }
      transpose_registers<T>(sums);
      for (int64_t c = 0; c < lanes.count; ++c)
        store_first(samples + (lanes.index + c) * step + p, sums[c], smaller(kLanes<T>, block.points - p));
    }
  });
}

template <class T>
void differentiate_by_points(const GridBlock<T>& block, int64_t channels, const T* planes, int64_t plane_step,
                             const T* seeds, int64_t seed_step, T* gradient) {
  using V = Vec<T>;
  for_vectors<T>(block.points, [&](auto at) TG_LAMBDA_INLINE {
    V sums[3] = {};
    const auto add_corner = [&](int k, V dots) TG_LAMBDA_INLINE {
      for (int by = 0; by < block.rank; ++by) {
        const V slope = load(block.tap_slopes[by] + tap_start(block, k, by) + at.index);
        V term = dots * slope;
        for (int axis = 0; axis < block.rank; ++axis) {
          if (axis != by) term *= load(block.tap_weights[axis] + tap_start(block, k, axis) + at.index);
        }
        sums[by] += slope == 0 ? V{} : term;
      }
    };
    for (int k = 0; k + 1 < block.corners; k += 2) {
      PixelPair<T> dots{};
      for (int64_t c = 0; c < channels; ++c) {
        const auto [left, right] = pair_at(block, planes + c * plane_step, k, at.index);
        dots.left += at.load(seeds + c * seed_step) * left;
        dots.right += at.load(seeds + c * seed_step) * right;
      }
      add_corner(k, dots.left);
      add_corner(k + 1, dots.right);
    }
    T* out = gradient + at.index * block.rank;
    if (block.rank == 2 && at.count == kLanes<T>) {
      store(out, shuffle<woven_lane<T, 0>>(sums[0], sums[1]));
      store(out + kLanes<T>, shuffle<woven_lane<T, 1>>(sums[0], sums[1]));
      return;
    }
    for (int axis = 0; axis < block.rank; ++axis) {
      for (int64_t i = 0; i < at.count; ++i) out[i * block.rank + axis] = sums[axis][i];
    }
  });
}

template <class T>
void spread_fours(const GridBlock<T>& block, const double* seeds, double* sums) {
  using Four = Vec<double, 4>;
  const int64_t points = block.points;
  for (int k = 0; k < block.corners; ++k) {
    const int32_t* at = block.offsets + k * kGridBlock;
    const T* weights = block.weights + k * kGridBlock;
#pragma GCC unroll 4
    for (int64_t p = 0; p < points; ++p) {
      double* pixel = sums + int64_t{4} * at[p];
      Four sum;
      Four seed;
      __builtin_memcpy(&sum, pixel, sizeof sum);
      __builtin_memcpy(&seed, seeds + 4 * p, sizeof seed);
      sum += seed * static_cast<double>(weights[p]);
      __builtin_memcpy(pixel, &sum, sizeof sum);
    }
  }
}

template <class T>
constexpr GridLoops<T> kGridLoops{find_corners<T>, sample_plane<T>, sample_pixels<T>,
                                  differentiate_by_points<T>, spread_fours<T>};

}  // namespace

void install_grids(Table& table) {
  table.f32.grids = &kGridLoops<float>;
  table.f64.grids = &kGridLoops<double>;
}

}  // namespace tg::simd::TG_ISA
