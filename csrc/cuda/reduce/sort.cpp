#include "kernels/sort.h"

#include "cuda/reduce/lane_set.h"
#include "cuda/reduce/radix_sort.h"
#include "cuda/reduce/sort.cuh"

namespace tg::kernels::cuda {
namespace {

constexpr const char* kSortFile = "cuda/reduce/sort.cuh";

bool has_wide_keys(DType dtype) { return item_size(dtype) == 8; }

// The most entries that a block sorts in shared memory.
int64_t longest_tile(DType dtype) { return (32 << 10) / sort_entry_bytes(has_wide_keys(dtype)); }

// `task` has its lanes and its flags.
void launch_find_leaders(DType dtype, gpu::FindLeaders task) {
  const gpu::LaneSet& lanes = task.ranked.lanes;
  task.shares = share_lanes(lanes, gpu::kRankThreads, gpu::kRankItems);
  const int64_t groups = lane_groups(lanes, task.shares);
  Tensor of_chunks;
  if (task.shares.chunks > 1) {
    of_chunks = empty_on_gpu({lanes.count, task.shares.chunks, 2}, DType::Int64);
    task.of_chunks = of_chunks.data<int64_t>();
    task.counters = counters(groups);
  }
  kernel(kSortFile, "find_leaders", gpu::kRankThreads, {dtype})({groups * task.shares.chunks}, task);
}

// A lane that fits a tile takes one launch. A longer one is a tournament, in which the leaders of each tile
// go on to the next round.
void rank_in_tiles(DType dtype, const gpu::RankedLanes& ranked) {
  constexpr int64_t kBusyTile = int64_t{2} * gpu::kTileSortThreads;
  const bool is_wide = has_wide_keys(dtype);
  const int64_t lanes = ranked.lanes.count;
  const int64_t leaders = ranked.first + ranked.count;
  Tensor candidates;
  do {
    const int64_t length = candidates ? candidates.size(1) : ranked.lanes.length;
    const int64_t span = std::min(power_of_two_for(length), longest_tile(dtype));
    const int64_t pieces = ceil_div(length, span);
    const int64_t tile = std::max(span, std::min(kBusyTile, power_of_two_for(lanes * span)));
    Tensor survivors = pieces > 1 ? empty_sort_entries(lanes, pieces * leaders, is_wide) : Tensor();
    kernel(kSortFile, "sort_tiles", gpu::kTileSortThreads, {dtype})(
        {.x = ceil_div(lanes * pieces, tile / span), .shared_bytes = tile * sort_entry_bytes(is_wide)},
        gpu::SortTiles{ranked, address_of(candidates), address_of(survivors), length, divider(pieces),
                       divider(survivors ? leaders : ranked.count), static_cast<int>(tile), shift_for(span),
                       static_cast<int>(power_of_two_for(leaders))});
    candidates = std::move(survivors);
  } while (candidates);
}

void rank_by_radix(DType dtype, const gpu::RankedLanes& ranked) {
  const bool is_wide = has_wide_keys(dtype);
  const auto launch = [&](const char* name, Parameter parameter, const Tensor& entries, int64_t each) {
    kernel(kSortFile, name, gpu::kRankThreads, {parameter})(
        {blocks_for(ranked.lanes.count * each, gpu::kRankThreads)},
        gpu::LaneEntries{ranked, address_of(entries), divider(each)});
  };
  const Tensor entries = empty_sort_entries(ranked.lanes.count, ranked.lanes.length, is_wide);
  launch("lanes_to_entries", dtype, entries, ranked.lanes.length);
  launch("entries_to_ranks", is_wide, radix_sorted(entries, static_cast<int>(8 * item_size(dtype))),
         ranked.count);
}

}  // namespace

void rank(const Tensor& x, int dim, Order order, int64_t first_rank, const Tensor& indices) {
  if (indices.numel() == 0) return;
  const DType dtype = x.dtype();
  const int64_t length = x.size(dim);
  const int64_t count = indices.size(dim);
  const bool nan_wins = order.nan_wins && is_floating(dtype);
  const auto ranks_of = [&](const Tensor& in, bool is_descending) {
    return gpu::RankedLanes{lane_set(dim, in, indices),
                            address_of(in),
                            static_cast<int64_t*>(address_of(indices)),
                            first_rank,
                            count,
                            is_descending};
  };
  const gpu::RankedLanes ranked = ranks_of(x, order.is_descending);
  if (count == 1 && first_rank == 0)
    return launch_find_leaders(dtype, {.ranked = ranked, .nan_leads = nan_wins});
  // The last of a stable order leads the opposite order of the reversed lane.
  if (first_rank == length - 1 && !nan_wins) {
    return launch_find_leaders(
        dtype, {.ranked = ranks_of(backwards_along(dim, x), !order.is_descending), .counts_from_end = true});
  }

  if (length >= UINT32_MAX)
    fail("sort: the GPU sorts fewer than ", UINT32_MAX, " elements along a dimension, not ", length,
         "; use .cpu()");
  if (length <= longest_tile(dtype) || first_rank + count <= longest_tile(dtype) / 4)
    rank_in_tiles(dtype, ranked);
  else
    rank_by_radix(dtype, ranked);
  if (nan_wins) launch_find_leaders(dtype, {.ranked = ranked, .nan_leads = true, .writes_only_nans = true});
}

void search_sorted(const Tensor& sorted, const Tensor& values, DType common, bool is_after,
                   const Tensor& out) {
  if (out.numel() == 0) return;
  const Strides rows =
      sorted.rank() > 1 ? sorted.strides().without_last(1) + Strides{0} : Strides(out.rank(), 0);
  kernel(kSortFile, "search_rows", gpu::kRankThreads, {compute_dtype(common)})(
      {blocks_for(out.numel(), gpu::kRankThreads)},
      gpu::SearchRows{strided<3>(out.shape(), {rows, values.strides(), out.strides()}), any_array(sorted),
                      any_array(values), static_cast<int64_t*>(address_of(out)), out.numel(), sorted.size(-1),
                      sorted.stride(-1), is_after});
}

}  // namespace tg::kernels::cuda
