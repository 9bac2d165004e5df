#include "cuda/index/scatter.cuh"

#include "cuda/index/addressing.h"
#include "cuda/reduce/radix_sort.h"
#include "kernels/copy.h"

namespace tg::kernels::cuda {
namespace {

constexpr const char* kScatterFile = "cuda/index/scatter.cuh";
static_assert(static_cast<int>(gpu::Combining::Min) == static_cast<int>(Combine::Min));

// What the kernels take the elements for. Complex numbers are pairs, and an assignment only moves bits.
DType scattered_dtype(DType dtype, Combine combine) {
  if (combine != Combine::Assign) return real_dtype(dtype);
  const int64_t size = item_size(real_dtype(dtype));
  return size == 1 ? DType::Int8 : size == 2 ? DType::Int16 : size == 4 ? DType::Int32 : DType::Int64;
}

void scatter_by_sorting(const IndexAddressing& addressing, DType dtype, Combine combine) {
  constexpr int64_t kEnoughBlocks = 1024;
  constexpr int64_t kSharedEntryBytes = 32 << 10;
  constexpr int64_t kFewestPicksPerShare = 16;
  constexpr int64_t kMostPicksAtOnce = 1 << 28;

  const int64_t packed = std::min<int64_t>(4, 16 / item_size(dtype));
  const int64_t pack = addressing.widest_word() >= packed * item_size(dtype) ? packed : 1;
  const IndexDimensions words = addressing.in_words(pack * item_size(dtype));
  const IndexDimensions batches = words.only(IndexDimensions::kBatch);
  const IndexDimensions picks = words.only(IndexDimensions::kPick);
  const IndexDimensions columns = words.only(IndexDimensions::kColumn);
  // Where columns lie far apart, a warp does better with more runs, whose places are neighbours.
  const bool has_rows =
      !columns.shape.empty() && columns.strides[gpu::kInSelection].back() == pack * item_size(dtype);
  gpu::ScatterRuns task{.pair = addressing.pair(),
                        .batches = batches.walk(),
                        .picks = picks.walk(),
                        .columns = columns.walk(),
                        .batch_count = batches.count(),
                        .column_count = columns.count(),
                        .team_shift = shift_for(std::min<int64_t>(columns.count(), has_rows ? 16 : 4))};
  const int64_t column_tiles = ceil_div(task.column_count, int64_t{1} << task.team_shift);
  const int key_bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(task.pair.index.size)));
  const bool is_wide = key_bits > 32;
  const auto launch = [&](const char* name, int64_t shares, int64_t most_blocks, int64_t shared_bytes) {
    const int64_t column_blocks = std::min(column_tiles, ceil_div(most_blocks, task.batch_count * shares));
    task.shares = divider(shares);
    task.column_blocks = divider(column_blocks);
    kernel(kScatterFile, name, gpu::kIndexThreads, {dtype, pack, combine, is_wide})(
        {.x = task.batch_count * shares * column_blocks, .shared_bytes = shared_bytes}, task);
  };

  const int64_t pick_count = picks.count();
  if (pick_count <= kSharedEntryBytes / sort_entry_bytes(is_wide)) {
    task.pick_count = divider(pick_count);
    const int64_t shares = std::min({kEnoughBlocks / 2 / (task.batch_count * column_tiles),
                                     pick_count / kFewestPicksPerShare, task.pair.index.size});
    return launch("scatter_few", std::max<int64_t>(shares, 1), kEnoughBlocks,
                  pick_count * sort_entry_bytes(is_wide));
  }
  for (; task.first_pick < pick_count; task.first_pick += kMostPicksAtOnce) {
    const int64_t count = std::min(kMostPicksAtOnce, pick_count - task.first_pick);
    Tensor entries = empty_sort_entries(task.batch_count, count, is_wide);
    task.pick_count = divider(count);
    task.entries = address_of(entries);
    kernel(kScatterFile, "picks_to_entries", gpu::kIndexThreads, {is_wide})(
        {blocks_for(task.batch_count * count, gpu::kIndexThreads)}, task);
    entries = radix_sorted(entries, key_bits);
    task.entries = address_of(entries);
    // Many blocks, so that a long run's columns go to different ones.
    launch("scatter_sorted", ceil_div(count, gpu::kIndexThreads), 16 * kEnoughBlocks, 0);
  }
}

// The table and the selection have one dtype.
void scatter_alike(const Indexing& indexing, Combine combine, const Tensor& table, const Operands& indices,
                   const Tensor& selection) {
  const IndexAddressing addressing(indexing, table, indices, selection);
  const DType dtype = scattered_dtype(table.dtype(), combine);
  const IndexDimensions elements = addressing.in_words(item_size(dtype));
  const IndexDimensions picks = elements.only(IndexDimensions::kPick);
  const bool may_meet = !indexing.are_distinct && picks.count() > 1;
  const bool are_equal = std::ranges::count(picks.strides[gpu::kInSelection], 0) == picks.shape.size();
  if (combine == Combine::Assign && (!may_meet || are_equal)) return addressing.move(true);

  const bool is_atomic = combine == Combine::Add && dtype == DType::Int64;
  if (may_meet && !is_atomic && picks.count() > gpu::kLongestSerialRun)
    return scatter_by_sorting(addressing, dtype, combine);
  kernel(kScatterFile, "scatter_each", gpu::kIndexThreads, {dtype, combine})(
      {blocks_for(elements.count(), gpu::kIndexThreads)},
      gpu::ScatterEach{addressing.pair(), elements.walk(), picks.walk(), elements.count(),
                       may_meet && !is_atomic ? static_cast<int>(picks.count()) : 0});
}

// The table comes last, as through_host wants its outputs.
void multiply_on_host(const Indexing& indexing, const Operands& indices, const Tensor& selection,
                      const Tensor& table) {
  cpu::scatter(indexing, Combine::Multiply, table, indices, selection);
}

}  // namespace

void scatter(const Indexing& indexing, Combine combine, const Tensor& table, const Operands& indices,
             const Tensor& selection) {
  if (selection.numel() == 0) return;
  if (is_complex(table.dtype()) && combine == Combine::Multiply)
    return through_host<1, multiply_on_host>(indexing, indices, selection, table);
  if (selection.dtype() == table.dtype()) return scatter_alike(indexing, combine, table, indices, selection);

  const DType dtype = combine == Combine::Assign ? table.dtype() : compute_dtype(table.dtype());
  const Tensor target = dtype == table.dtype() ? table : copied(table, dtype);
  scatter_alike(indexing, combine, target, indices,
                dtype == selection.dtype()
                    ? selection
                    : copied(without_repeats(selection), dtype).expanded(selection.shape()));
  if (dtype != table.dtype()) copy(target, table);
}

// The leading dimensions that take no part in the overlap share one index: the offsets of the others.
void spread(const Tensor& from, const Tensor& zeroed_view) {
  if (!zeroed_view.overlaps_itself()) return copy(from, zeroed_view);
  for (int rank = 1;; ++rank) {
    const Shape shape = zeroed_view.shape().last(rank);
    const Strides strides = zeroed_view.strides().last(rank);
    const Extent extent = extent_of(shape, strides);
    const Tensor table =
        zeroed_view.restrided(zeroed_view.shape().without_last(rank) + Shape{extent.length()},
                              zeroed_view.strides().without_last(rank) + Strides{1}, extent.lowest);
    if (table.overlaps_itself()) continue;
    const Tensor numbers = empty_on_gpu({extent.length()}, DType::Int64);
    fill_integer_range(0, 1, numbers);
    const Tensor offsets = numbers.restrided(shape, strides, -extent.lowest);
    return scatter({"unfold", rank, 0, false}, Combine::Add, table, {&offsets},
                   from.expanded(zeroed_view.shape()));
  }
}

}  // namespace tg::kernels::cuda
