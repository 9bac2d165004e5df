#include "kernels/reduce.h"

#include <cmath>

#include "cuda/launch.h"
#include "cuda/reduce/reduce.cuh"
#include "kernels/copy.h"
#include "kernels/map.h"

namespace tg::kernels::cuda {
namespace {

gpu::Total total_for(Reduce kind) {
  if (kind == Reduce::Norm) return gpu::Total::Norm;
  if (kind == Reduce::Max) return gpu::Total::Max;
  return kind == Reduce::Min ? gpu::Total::Min : gpu::Total::Sum;
}

// How many neighbouring terms a thread can load at once.
int terms_in_a_pack(const Tensor& x, const gpu::Reduction& r) {
  const auto width = static_cast<int>(std::min<int64_t>(16 / item_size(x.dtype()), 8));
  const auto& last = r.reduced.near[0];
  bool fits =
      r.terms >= 32 * width && last.strides[0] == 1 && last.size.divisor % width == 0 && is_aligned(x);
  for (int d = 0; d < std::min(r.kept.rank, r.kept.kNear); ++d)
    fits &= r.kept.near[d].strides[0] % width == 0;
  for (int d = 1; d < std::min(r.reduced.rank, r.reduced.kNear); ++d)
    fits &= r.reduced.near[d].strides[0] % width == 0;
  return fits && !r.kept.far && !r.reduced.far ? width : 1;
}

}  // namespace

void reduce(Reduce kind, const Tensor& x, DimSet dims, const Tensor& out) {
  if (x.numel() == 0) return copy(Tensor::number(kind == Reduce::Mean ? std::nan("") : 0.0), out);
  const int rank = x.rank();
  if (is_complex(x.dtype())) {
    DimSet same_dims;
    for (const int64_t d : dims.list(rank)) same_dims.add(static_cast<int>(d), rank + 1);
    return reduce(kind, as_real_pairs(x), same_dims, as_real_pairs(out));
  }
  // Both the results and the terms are counted in the order of x's memory.
  const Strides out_strides = contiguous_strides(dims.reduce(x.shape(), true));
  Shape kept, reduced;  // NOLINT(readability-isolate-declaration)
  std::array<Strides, 2> kept_strides;
  Strides reduced_strides;
  bool is_last_reduced = true;
  for (const int64_t d : memory_order(x.shape(), x.strides())) {
    if (x.size(d) == 1) continue;
    is_last_reduced = dims.has(static_cast<int>(d), rank);
    (is_last_reduced ? reduced : kept).push_back(x.size(d));
    (is_last_reduced ? reduced_strides : kept_strides[0]).push_back(x.stride(d));
    if (!is_last_reduced) kept_strides[1].push_back(out_strides[d]);
  }
  const int64_t outputs = out.numel();
  const int64_t terms = x.numel() / outputs;
  gpu::Reduction r{address_of(x),
                   any_array(out),
                   strided<2>(kept, kept_strides),
                   strided<1>(reduced, {reduced_strides}),
                   outputs,
                   terms,
                   kind == Reduce::Mean ? static_cast<double>(terms) : 1};
  r.are_lanes_adjacent = is_last_reduced;
  const int width = is_last_reduced ? terms_in_a_pack(x, r) : 1;

  // More lanes while each has a few loads left, and the GPU has room for more threads. Lanes that are
  // adjacent fill a warp first, and others leave at least 32 bytes of neighbouring results.
  constexpr int64_t kLoads = 4;
  const int64_t room = 1024 * int64_t{start().multiprocessors};
  const int64_t loads = terms / width;
  const int most_bits =
      shift_for(gpu::kReduceThreads) - (is_last_reduced ? 0 : std::min(shift_for(outputs), 3));
  r.lane_bits = std::min({most_bits, shift_for(ceil_div(loads, kLoads)), shift_for(ceil_div(room, outputs))});
  if (is_last_reduced) r.lane_bits = std::max(r.lane_bits, std::min(shift_for(loads), 5));
  const int64_t blocks = ceil_div(outputs, gpu::kReduceThreads >> r.lane_bits);
  // Sharing costs about as much as eight more rounds of loads.
  const int64_t loads_of_lane = loads >> r.lane_bits;
  const int64_t shares =
      blocks > kMostCounters || loads_of_lane <= 8 * kLoads
          ? 1
          : std::clamp<int64_t>(2 * room / gpu::kReduceThreads / blocks, 1, loads_of_lane / (2 * kLoads));
  Tensor parts;
  if (shares > 1) {
    parts = empty_on_gpu({shares, outputs, 3}, DType::Float64);
    r.parts = address_of(parts);
    r.counters = counters(blocks);
  }
  kernel("cuda/reduce/reduce.cuh", "reduce_terms", gpu::kReduceThreads, {x.dtype(), total_for(kind), width})(
      {blocks, shares}, r);
}

void total_of_map(Fn fn, DType dtype, const Operands& inputs, bool is_mean, const Tensor& out) {
  const Tensor terms = empty_on_gpu(inputs[0].shape(), at_least_float32(dtype));
  map(fn, dtype, inputs, terms);
  reduce(is_mean ? Reduce::Mean : Reduce::Sum, terms, DimSet("sum", {}, terms.rank()), out);
}

}  // namespace tg::kernels::cuda
