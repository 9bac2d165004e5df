// The pass over a matrix that each step of cpu/linalg/condensed.cpp makes.
#include "cpu/simd/linalg/matrices.h"
#include "cpu/simd/vec.h"

namespace tg::simd::TG_ISA {
namespace {

template <class T, bool IsSymmetric>
TG_INLINE void condense_group(const CondensingStep<T>& step, int64_t line, T* sums) {
  using V = Vec<T>;
  constexpr int64_t kBlock = kCondensingBytes / sizeof(T);
  const auto [data, stride, length, k, is_symmetric, p, p_weights, q, q_weights, u, scale, dots] = step;
  T* const group = data + line * stride;
  T of_p[kCondensedLines];
  T of_q[kCondensedLines];
  T weights[kCondensedLines];
  V totals[kCondensedLines] = {};
  for (int i = 0; i < kCondensedLines; ++i) {
    of_p[i] = p_weights[line + i];
    of_q[i] = q_weights[line + i];
    weights[i] = u[line + i];
  }
  const auto update = [&]<bool Sums>(int64_t first, int64_t end) TG_LAMBDA_INLINE {
    for (int64_t j = first; j < end; j += kLanes<T>) {
      const V along_p = load(step.p + j);
      const V along_q = load(step.q + j);
      const V along_u = load(step.u + j);
      V sum = Sums ? load(sums + j) : V{};
#pragma GCC unroll 4
      for (int i = 0; i < kCondensedLines; ++i) {
        T* const place = group + i * step.stride + j;
        const V x = load(place) - of_p[i] * along_p - of_q[i] * along_q;
        store(place, x);
        totals[i] += x * along_u;
        sum += x * weights[i];
      }
      if (Sums) store(sums + j, sum);
    }
  };
  const int64_t first = (IsSymmetric ? line : k) / kBlock * kBlock;
  update.template operator()<false>(first, IsSymmetric ? first + kBlock : length);
  if (IsSymmetric) update.template operator()<true>(first + kBlock, length);
#pragma GCC unroll 4
  for (int i = 0; i < kCondensedLines; ++i) {
    const T dot = sum_lanes(totals[i]);
    dots[line + i] = dot;
    weights[i] = line + i > k ? group[i * stride + k] - scale * dot : 0;
  }
  for (int64_t j = first; j < length && !IsSymmetric; j += kLanes<T>) {
    V sum = load(sums + j);
#pragma GCC unroll 4
    for (int i = 0; i < kCondensedLines; ++i) sum += load(group + i * stride + j) * weights[i];
    store(sums + j, sum);
  }
}

template <class T>
void condense(const CondensingStep<T>& shared, int64_t line, int64_t end, int64_t gap, T* sums) {
  const CondensingStep<T> step = shared;  // which no store can change
  for (; line < end; line += gap)
    step.is_symmetric ? condense_group<T, true>(step, line, sums)
                      : condense_group<T, false>(step, line, sums);
}

}  // namespace

template <class T>
void install_condensing(
    MatrixLoops<T>& loops) {  // NOLINT(misc-use-internal-linkage): matrices.cpp declares it
  loops.condense = condense<T>;
}
template void install_condensing(MatrixLoops<float>&);
template void install_condensing(MatrixLoops<double>&);

}  // namespace tg::simd::TG_ISA
