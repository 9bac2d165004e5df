// Pooling. Each thread gathers one result, in the adjoints too.
#pragma once

#include "cuda/convolution/planes.cuh"

namespace tg::gpu {

struct PoolPlaces {
  Planes planes;
  const void* from;
  void* to;
  void* places;
  bool has_wide_places;

#ifdef __CUDACC_RTC__
  template <class Index>
  TG_INLINE Index place_if(bool is_there, Index i) const {
    // Wide places are little-endian, so their first halves will do for a narrow Index.
    if (sizeof(Index) == 8 && has_wide_places)
      return static_cast<Index>(load_if(is_there, static_cast<const int64_t*>(places), i));
    return load_if(is_there, static_cast<const int32_t*>(places), has_wide_places ? 2 * i : i);
  }
#endif
};

struct PoolAverages {
  Planes planes;
  const void* from;
  void* to;
  double fixed_divisor;  // or zero
  bool counts_padding;
  // A power of two that scales each term, so that a sum overflows only if its average does.
  double share;

#ifdef __CUDACC_RTC__
  template <class T, class Walk>
  TG_INLINE T divisor(const Walk& walk, const typename Walk::Point& output) const {
    return fixed_divisor != 0 ? static_cast<T>(fixed_divisor)
                              : walk.template window_size<T>(output, counts_padding);
  }
#endif
};

#ifdef __CUDACC_RTC__

// The first of equal maxima wins, and the last NaN.
template <class T, class Index, int Kernel, int Stride>
void pool_maxima(const PoolPlaces& a) {
  const PlaneWalk<Index, Kernel, Stride> walk(a.planes);
  walk.template for_points<false>([&](Index i, const auto& output) {
    const T* plane = static_cast<const T*>(a.from) + output.plane * walk.inputs();
    Compute<T> largest = -kInfinity<Compute<T>>;
    Index place = -1;
    walk.for_inputs(output, [&](Index position, Index, bool is_inside) {
      const Compute<T> value = element_if(is_inside, plane, position);
      const bool wins = is_inside & ((value > largest) | (value != value) | (place < 0));
      largest = wins ? value : largest;
      place = wins ? position : place;
    });
    static_cast<T*>(a.to)[i] = convert<T>(largest);
    if (a.has_wide_places)
      static_cast<int64_t*>(a.places)[i] = place;
    else
      static_cast<int32_t*>(a.places)[i] = static_cast<int32_t>(place);
  });
}

template <class T, class Index, int Kernel, int Stride>
void pool_take_places(const PoolPlaces& a) {
  const PlaneWalk<Index, Kernel, Stride> walk(a.planes);
  walk.template for_points<false>([&](Index i, const auto& output) {
    const Index place = a.place_if(true, i);
    const T* plane = static_cast<const T*>(a.from) + output.plane * walk.inputs();
    static_cast<T*>(a.to)[i] = place >= 0 && place < walk.inputs() ? plane[place] : T{};
  });
}

template <class T, class Index, int Kernel, int Stride>
void pool_add_at_places(const PoolPlaces& a) {
  const PlaneWalk<Index, Kernel, Stride> walk(a.planes);
  walk.template for_points<true>([&](Index i, const auto& input) {
    const Index own = i - input.plane * walk.inputs();
    const Index first = input.plane * walk.outputs();
    Compute<T> total = 0;
    walk.for_outputs(input, [&](Index position, Index, bool is_inside, const auto&) {
      const Index place = a.place_if(is_inside, first + position);
      const Compute<T> seed = element_if(is_inside, static_cast<const T*>(a.from), first + position);
      total += place == own ? seed : 0;
    });
    static_cast<T*>(a.to)[i] = convert<T>(total);
  });
}

template <class T, class Index, int Kernel, int Stride>
void pool_averages(const PoolAverages& a) {
  // A window that is not unrolled may be too large to sum in float32.
  using Total = Choose<Kernel == 0, double, Compute<T>>;
  const PlaneWalk<Index, Kernel, Stride> walk(a.planes);
  const auto share = static_cast<Total>(a.share);
  walk.template for_points<false>([&](Index i, const auto& output) {
    const T* plane = static_cast<const T*>(a.from) + output.plane * walk.inputs();
    Total total = 0;
    walk.for_inputs(output, [&](Index position, Index, bool is_inside) {
      total = fma(static_cast<Total>(element_if(is_inside, plane, position)), share, total);
    });
    static_cast<T*>(a.to)[i] = convert<T>(total / (a.divisor<Total>(walk, output) * share));
  });
}

template <class T, class Index, int Kernel, int Stride>
void pool_spread_averages(const PoolAverages& a) {
  const PlaneWalk<Index, Kernel, Stride> walk(a.planes);
  walk.template for_points<true>([&](Index i, const auto& input) {
    const T* plane = static_cast<const T*>(a.from) + input.plane * walk.outputs();
    Compute<T> total = 0;
    walk.for_outputs(input, [&](Index position, Index, bool is_inside, const auto& output) {
      const Compute<T> seed = element_if(is_inside, plane, position);
      if (is_inside) total += seed / a.divisor<Compute<T>>(walk, output);
    });
    static_cast<T*>(a.to)[i] = convert<T>(total);
  });
}

#endif

}  // namespace tg::gpu
