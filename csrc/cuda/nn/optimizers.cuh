// One optimizer step on all the parameters of one dtype.
#pragma once

#include "cuda/common/arguments.cuh"
#include "kernels/formulas/algorithm.h"

namespace tg::gpu {

inline constexpr int kUpdateThreads = 256, kElementsOfAnUpdateBlock = 4 * kUpdateThreads;

// C is float or double.
template <class C>
struct UpdatePiece {
  void* parameter;
  const C* gradient;
  C* buffers[3];
  int64_t count;
  unsigned first_block;
  bool is_aligned;  // all of its tensors, to 16 bytes
  StepFactors<C> factors;
};

template <class C>
struct Updates {
  const UpdatePiece<C>* pieces;
  int count;
  const unsigned* has_fault;
};

}  // namespace tg::gpu

#ifdef __CUDACC_RTC__
#include "cuda/common/pieces.cuh"
#include "cuda/elementwise/formulas.cuh"
#include "kernels/formulas/updates.h"

namespace tg::gpu {

template <class T, Algorithm A, int W>
TG_INLINE void update_run(const UpdatePiece<Compute<T>>& piece, int64_t i) {
  using C = Compute<T>;
  T* parameter = static_cast<T*>(piece.parameter) + i;
  Pack<T, W> p = load_pack<W>(parameter);
  const Pack<C, W> g = load_pack<W>(piece.gradient + i);
  Pack<C, W> kept[3] = {};
  TG_UNROLL for (int b = 0; b < 3; ++b) {
    if (piece.buffers[b]) kept[b] = load_pack<W>(piece.buffers[b] + i);
  }
  TG_UNROLL for (int k = 0; k < W; ++k) {
    C value = convert<C>(p[k]);
    C state[] = {kept[0][k], kept[1][k], kept[2][k]};
    math::update_elements<A>(piece.factors, value, g[k], state);
    p[k] = convert<T>(value);
    TG_UNROLL for (int b = 0; b < 3; ++b) kept[b][k] = state[b];
  }
  store_pack(parameter, p);
  TG_UNROLL for (int b = 0; b < 3; ++b) {
    if (piece.buffers[b]) store_pack(piece.buffers[b] + i, kept[b]);
  }
}

// Gradients that come after a bad index or target are not to be trusted, so then nothing changes.
template <class T, Algorithm A>
void update_parameters(const Updates<Compute<T>>& a) {
  const UpdatePiece<Compute<T>> piece = piece_of_block(a.pieces, a.count);
  if (*a.has_fault != 0) return;
  const int64_t first = int64_t{blockIdx.x - piece.first_block} * kElementsOfAnUpdateBlock + 4 * threadIdx.x;
  if (piece.is_aligned && first + 4 <= piece.count) return update_run<T, A, 4>(piece, first);
  TG_NO_UNROLL for (int64_t i = first; i < smaller(first + 4, piece.count); ++i)
      update_run<T, A, 1>(piece, i);
}

}  // namespace tg::gpu
#endif
