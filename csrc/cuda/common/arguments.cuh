// The parts from which kernels' arguments are made. The host sees their fields, and the GPU their methods
// too.
#pragma once

#include <cstdint>

#include "core/dtype_list.h"
#include "core/philox.h"

#ifdef __CUDACC_RTC__
#include "cuda/common/threads.cuh"
#endif

namespace tg::gpu {

// Elements whose dtype a kernel learns only when it runs. That costs a branch for each access, and spares
// compiling the kernel for each dtype.
struct AnyArray {
  void* data;
  DType dtype;

#ifdef __CUDACC_RTC__
  explicit operator bool() const { return data != nullptr; }
  template <class T>
  T load(int64_t i) const {
    return load_any<T>(data, dtype, i);
  }
  template <class T>
  void store(int64_t i, T value) const {
    store_any(data, dtype, i, value);
  }
#endif
};

// Divides numbers that are not negative, by a multiplication where both are below 2^31.
struct Divider {
  int64_t divisor;
  uint32_t magic, shift;

#ifdef __CUDACC_RTC__
  TG_INLINE uint32_t small_quotient(uint32_t n) const { return (__umulhi(n, magic) + n) >> shift; }
  TG_INLINE int64_t quotient(int64_t n) const {
    return (n | divisor) >> 31 == 0 ? small_quotient(static_cast<uint32_t>(n)) : n / divisor;
  }
  // Leaves the quotient in n, and returns the remainder.
  TG_INLINE int64_t split(int64_t& n) const {
    const int64_t before = n;
    n = quotient(n);
    return before - n * divisor;
  }
#endif
};

// N layouts of one shape. The dimensions are listed from the last to the first.
template <int N>
struct Strided {
  static constexpr int kNear = 4;
  struct Dimension {
    Divider size;
    int64_t strides[N];
  };

  int rank;
  Dimension near[kNear];
  const Dimension* far;  // those after the first kNear

#ifdef __CUDACC_RTC__
  // Where element number i lies in each layout, in elements.
  TG_INLINE Array<int64_t, N> offsets(int64_t i) const {
    Array<int64_t, N> result{};
    const auto step = [&](const Dimension& dimension, bool is_last) {
      const int64_t coordinate = is_last ? i : dimension.size.split(i);
      TG_UNROLL for (int k = 0; k < N; ++k) result[k] += coordinate * dimension.strides[k];
    };
    TG_UNROLL for (int d = 0; d < kNear; ++d) {
      if (d >= rank) return result;
      step(near[d], d == rank - 1);
    }
    TG_NO_UNROLL for (int d = kNear; d < rank; ++d) step(far[d - kNear], false);
    return result;
  }
#endif
};

// One random key by value, or a table of them.
struct Keys {
  RandomKey only;
  const RandomKey* table;

#ifdef __CUDACC_RTC__
  RandomKey operator[](int64_t i) const { return table ? table[i] : only; }
#endif
};

struct FaultRecord {
  const char* op;
  void* raise;
  int64_t values[4];
};

// How a kernel tells of a bad value, such as an index. It then skips the access, and goes on. Only the first
// report is kept.
struct Fault {
  unsigned* is_reported;
  FaultRecord* record;
  const char* op;  // these two are the host's
  void* raise;

#ifdef __CUDACC_RTC__
  void report(int64_t a = 0, int64_t b = 0, int64_t c = 0, int64_t d = 0) const {
    if (atomicExch(is_reported, 1U) == 0) *record = {op, raise, {a, b, c, d}};
  }
#endif
};

}  // namespace tg::gpu
