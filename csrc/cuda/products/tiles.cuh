// Matrix products with any strides, for what cuBLAS has no kernel for, and for those so small that calling it
// would take longer than the work.
//
// A block makes one square tile of one result, and each thread four of its elements. Where there are few
// tiles, the blocks along y share the sum, and the last of them to finish adds their parts.
#pragma once

#include "cuda/common/arguments.cuh"

namespace tg::gpu {

inline constexpr int kProductSide = 32, kProductDepth = 64, kProductThreads = 256;

// out (batch..., m, n) = a (batch..., m, k) b (batch..., k, n) + bias (n,)
struct TiledProduct {
  const void *a, *b;
  AnyArray bias, out;
  Strided<3> batch;  // in a, b and out
  int64_t m, n, k;
  int64_t a_strides[2], b_strides[2], out_strides[2], bias_stride;
  Divider tiles_across, tiles_down;
  void* parts;  // (tiles, blocks along y, kProductSide^2)
  unsigned* counters;
};

#ifdef __CUDACC_RTC__

// One thread's share of a panel: kProductSide lines of an operand, over kProductDepth terms.
template <class T>
struct PanelShare {
  static constexpr int kCount = kProductSide * kProductDepth / kProductThreads;

  const T* data;
  int64_t lines, line_stride, term_stride;
  Compute<T> values[kCount];

  // Neighbouring threads go whichever way the memory does.
  TG_INLINE int line(int i) const {
    return term_stride == 1 ? (threadIdx.x + i * kProductThreads) / kProductDepth
                            : threadIdx.x % kProductSide;
  }
  TG_INLINE int term(int i) const {
    return term_stride == 1 ? threadIdx.x % kProductDepth
                            : (threadIdx.x + i * kProductThreads) / kProductSide;
  }

  TG_INLINE void fetch(int64_t first, int64_t end) {
    TG_UNROLL for (int i = 0; i < kCount; ++i) {
      const bool is_inside = line(i) < lines && first + term(i) < end;
      values[i] =
          is_inside ? convert<Compute<T>>(data[line(i) * line_stride + (first + term(i)) * term_stride]) : 0;
    }
  }
  template <class Panel>
  TG_INLINE void put(Panel& panel) const {
    TG_UNROLL for (int i = 0; i < kCount; ++i) panel[term(i)][line(i)] = values[i];
  }
};

template <class C>
TG_INLINE C multiply_add(C a, C b, C c) {
  if constexpr (kIsReal<C>)
    return fma(a, b, c);
  else
    return static_cast<uint64_t>(a) * b + c;
}

template <class T>
void multiply_tiles(const TiledProduct& p) {
  using C = Compute<T>;
  alignas(16) __shared__ C left[kProductDepth][kProductSide + 2];
  alignas(16) __shared__ C right[kProductDepth][kProductSide + 2];
  int64_t matrix = blockIdx.x;
  const int64_t first_column = p.tiles_across.split(matrix) * kProductSide;
  const int64_t first_row = p.tiles_down.split(matrix) * kProductSide;
  const Array<int64_t, 3> origins = p.batch.offsets(matrix);
  PanelShare<T> a{static_cast<const T*>(p.a) + origins[0] + first_row * p.a_strides[0],
                  p.m - first_row,
                  p.a_strides[0],
                  p.a_strides[1],
                  {}};
  PanelShare<T> b{static_cast<const T*>(p.b) + origins[1] + first_column * p.b_strides[1],
                  p.n - first_column,
                  p.b_strides[1],
                  p.b_strides[0],
                  {}};
  const int row = threadIdx.x / (kProductSide / 2) * 2;
  const int column = threadIdx.x % (kProductSide / 2) * 2;

  C sums[4] = {};
  const int64_t step = int64_t{gridDim.y} * kProductDepth;
  int64_t first = int64_t{blockIdx.y} * kProductDepth;
  a.fetch(first, p.k);
  b.fetch(first, p.k);
  for (; first < p.k; first += step) {
    __syncthreads();
    a.put(left);
    b.put(right);
    __syncthreads();
    if (first + step < p.k) {
      a.fetch(first + step, p.k);
      b.fetch(first + step, p.k);
    }
    for (int group = 0; group < kProductDepth && first + group < p.k; group += 8) {
      TG_UNROLL for (int t = group; t < group + 8; ++t) {
        const Pack<C, 2> x = load_pack<2>(&left[t][row]);
        const Pack<C, 2> y = load_pack<2>(&right[t][column]);
        TG_UNROLL for (int i = 0; i < 4; ++i) sums[i] = multiply_add(x[i / 2], y[i % 2], sums[i]);
      }
    }
  }

  if (gridDim.y > 1) {
    C* parts = static_cast<C*>(p.parts) + int64_t{blockIdx.x} * gridDim.y * 4 * kProductThreads + threadIdx.x;
    TG_UNROLL for (int i = 0; i < 4; ++i) parts[(blockIdx.y * 4 + i) * kProductThreads] = sums[i];
    if (!is_last_block(p.counters + blockIdx.x, gridDim.y)) return;
    TG_UNROLL for (C& sum : sums) sum = 0;
    _Pragma("unroll 8") for (unsigned part = 0; part < gridDim.y; ++part) {
      TG_UNROLL for (int i = 0; i < 4; ++i) sums[i] =
          multiply_add(load_fresh(&parts[(part * 4 + i) * kProductThreads]), C{1}, sums[i]);
    }
  }
  TG_UNROLL for (int i = 0; i < 4; ++i) {
    const int64_t r = first_row + row + i / 2;
    const int64_t c = first_column + column + i % 2;
    if (r >= p.m || c >= p.n) continue;
    const C sum = p.bias ? multiply_add(p.bias.load<C>(c * p.bias_stride), C{1}, sums[i]) : sums[i];
    p.out.store(origins[2] + r * p.out_strides[0] + c * p.out_strides[1], sum);
  }
}

#endif

}  // namespace tg::gpu
