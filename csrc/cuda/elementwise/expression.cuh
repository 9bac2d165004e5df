// The ways in which a generated elementwise kernel reaches an operand; expression.cpp has the choice among
// them, and packs their fields. Each thread works on W neighbouring positions, starting at i.
#pragma once

#include "cuda/common/arguments.cuh"
#include "cuda/elementwise/formulas.cuh"

namespace tg::gpu::access {

template <int W, class T>
TG_INLINE Pack<T, W> repeated(T value) {
  Pack<T, W> pack;
  TG_UNROLL for (int k = 0; k < W; ++k) pack[k] = value;
  return pack;
}

template <class T, int W>
struct Value {
  T value;
  TG_INLINE Pack<T, W> load(int64_t) const { return repeated<W>(value); }
};

template <class T, int W>
struct Single {
  const T* data;
  TG_INLINE Pack<T, W> load(int64_t) const { return repeated<W>(*data); }
};

template <class T, int W>
struct Direct {
  T* data;
  TG_INLINE Pack<T, W> load(int64_t i) const { return load_pack<W>(data + i); }
  TG_INLINE void store(int64_t i, const Pack<T, W>& pack) const { store_pack(data + i, pack); }
};

template <class T, int W>
struct InRuns {
  T* data;
  Strided<1> layout;
  TG_INLINE Pack<T, W> load(int64_t i) const { return load_pack<W>(data + layout.offsets(i)[0]); }
  TG_INLINE void store(int64_t i, const Pack<T, W>& pack) const {
    store_pack(data + layout.offsets(i)[0], pack);
  }
};

template <class T, int W>
struct Steady {
  const T* data;
  Strided<1> layout;
  TG_INLINE Pack<T, W> load(int64_t i) const { return repeated<W>(data[layout.offsets(i)[0]]); }
};

template <class T, int W>
struct Scattered {
  T* data;
  Strided<1> layout;
  TG_INLINE Pack<T, W> load(int64_t i) const {
    Pack<T, W> pack;
    TG_UNROLL for (int k = 0; k < W; ++k) pack[k] = data[layout.offsets(i + k)[0]];
    return pack;
  }
  TG_INLINE void store(int64_t i, const Pack<T, W>& pack) const {
    TG_UNROLL for (int k = 0; k < W; ++k) data[layout.offsets(i + k)[0]] = pack[k];
  }
};

// Here T is the type of the computation, and W is 1.
template <class T, int W>
struct Any {
  AnyArray array;
  Strided<1> layout;
  TG_INLINE Pack<T, W> load(int64_t i) const { return repeated<W>(array.load<T>(layout.offsets(i)[0])); }
  TG_INLINE void store(int64_t i, const Pack<T, W>& pack) const {
    array.store(layout.offsets(i)[0], pack[0]);
  }
};

}  // namespace tg::gpu::access
