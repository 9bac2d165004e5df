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

template <class T>
void find_taps(GridBlock<T>& block, int axis, const T* coordinates) {
  using V = Vec<T>;
  constexpr T kA = -0.75;  // the slope of Keys's cubic at 1
  const int32_t size = block.sizes[axis];
  const auto middle = static_cast<T>((size - 1) / 2.0);
  const auto scale = static_cast<T>((block.aligns_corners ? size - 1 : size) / 2.0);
  for (int64_t p = 0; p < block.points; p += kLanes<T>) {
    // NaN reads the first pixel.
    const auto set = [&](int tap, V pixel, V weight, V slope) TG_LAMBDA_INLINE {
      const auto index =
          __builtin_convertvector(is_nan(pixel) ? V{} : clamp(pixel, -1, 0x1p30), PixelOffsets<T>);
      const auto is_inside = index >= 0 && index < size;
      const PixelOffsets<T> offsets = ((index & is_inside) * block.strides[axis]) | ~is_inside;
      __builtin_memcpy(block.tap_offsets[axis] + tap * kGridBlock + p, &offsets, sizeof offsets);
      store(block.tap_weights[axis] + tap * kGridBlock + p, weight);
      store(block.tap_slopes[axis] + tap * kGridBlock + p, slope);
    };
    V slope = splat<V>(scale);
    V position = load(coordinates + p) * scale + middle;
    if (block.taps < 4) position = padded_position(block, axis, position, slope);
    if (block.taps == 1) {
      set(0, round(position), splat<V>(1), V{});
      continue;
    }
    const V below = floor(position);
    const V t = abs(position) == kInfinity<T> ? V{} : position - below;
    if (block.taps == 2) {
      set(0, below, 1 - t, -slope);
      set(1, below + 1, t, slope);
      continue;
    }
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

template <class T>
void find_corners(GridBlock<T>& block, const T* coordinates) {
  for (int axis = 0; axis < block.rank; ++axis) {
    T along[kGridBlock] = {};
    for (int64_t p = 0; p < block.points; ++p) along[p] = coordinates[p * block.rank + axis];
    find_taps(block, axis, along);
  }
  for (int k = 0; k < block.corners; ++k) {
    for (int64_t p = 0; p < block.points; p += kLanes<T>) {
      PixelOffsets<T> offsets{};
      Vec<T> weights = splat<Vec<T>>(1);
      for (int axis = 0; axis < block.rank; ++axis) {
        const auto more = load_offsets<T>(block.tap_offsets[axis] + tap_start(block, k, axis) + p);
        offsets = (offsets + more) | (offsets | more) >> 31;
        weights *= load(block.tap_weights[axis] + tap_start(block, k, axis) + p);
      }
      __builtin_memcpy(block.offsets + k * kGridBlock + p, &offsets, sizeof offsets);
      store(block.weights + k * kGridBlock + p, weights);
    }
  }
}

template <class T>
void sample_plane(const GridBlock<T>& block, const T* plane, T* samples) {
  for_vectors<T>(block.points, [&](auto at) TG_LAMBDA_INLINE {
    Vec<T> sum{};
    for (int64_t i = at.index; i < block.corners * kGridBlock; i += kGridBlock)
      sum += load(block.weights + i) * pixels_at(plane, block.offsets + i);
    at.store(samples, sum);
  });
}

template <class T>
void differentiate_by_points(const GridBlock<T>& block, int64_t channels, const T* planes, int64_t plane_step,
                             const T* seeds, int64_t seed_step, T* gradient) {
  using V = Vec<T>;
  for_vectors<T>(block.points, [&](auto at) TG_LAMBDA_INLINE {
    V sums[3] = {};
    for (int k = 0; block.taps > 1 && k < block.corners; ++k) {
      V dots{};
      for (int64_t c = 0; c < channels; ++c)
        dots += at.load(seeds + c * seed_step) *
                pixels_at(planes + c * plane_step, block.offsets + k * kGridBlock + at.index);
      for (int by = 0; by < block.rank; ++by) {
        const V slope = load(block.tap_slopes[by] + tap_start(block, k, by) + at.index);
        V term = dots * slope;
        for (int axis = 0; axis < block.rank; ++axis) {
          if (axis != by) term *= load(block.tap_weights[axis] + tap_start(block, k, axis) + at.index);
        }
        sums[by] += slope == 0 ? V{} : term;
      }
    }
    for (int axis = 0; axis < block.rank; ++axis) {
      for (int64_t i = 0; i < at.count; ++i) gradient[(at.index + i) * block.rank + axis] = sums[axis][i];
    }
  });
}

template <class T>
constexpr GridLoops<T> kGridLoops{find_corners<T>, sample_plane<T>, differentiate_by_points<T>};

}  // namespace

void install_grids(Table& table) {
  table.f32.grids = &kGridLoops<float>;
  table.f64.grids = &kGridLoops<double>;
}

}  // namespace tg::simd::TG_ISA
