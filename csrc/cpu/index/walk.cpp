#include "cpu/index/walk.h"

#include "core/thread_pool.h"

namespace tg::kernels::cpu {
namespace {

using WalkAxes = SmallVector<WalkAxis, 5>;

// At least two, with neighbours merged where all their steps allow.
WalkAxes merged_axes(const Tensor& origins, const Tensor& index, const Tensor& selection) {
  WalkAxes axes;
  for (int d = 0; d < selection.rank(); ++d) {
    WalkAxis axis{selection.size(d), origins.stride(d) * item_size(origins.dtype()), index.stride(d),
                  selection.stride(d)};
    if (axis.size == 1) continue;
    if (!axes.empty() && axes.back().table == axis.size * axis.table &&
        axes.back().index == axis.size * axis.index && axes.back().selection == axis.size * axis.selection) {
      axis.size *= axes.back().size;
      axes.pop_back();
    }
    axes.push_back(axis);
  }
  while (axes.size() < 2) axes.insert(0, WalkAxis{});
  return axes;
}

class Walk {
 public:
  Walk(WalkAxes axes, int64_t item_bytes, bool writes_table)
      : axes_(std::move(axes)), item_bytes_(item_bytes), writes_table_(writes_table) {
    choose_order();
  }

  void run(const WalkTile& start, int64_t count, FunctionRef<void(const WalkTile&)> visit) const {
    const auto [shared, pieces] = choose_shares(count);
    if (pieces < 2) return descend(axes_, 0, start, visit);
    const WalkAxis& axis = axes_[shared];
    parallel_ranges(axis.size, ceil_div(axis.size, pieces), [&, d = shared](int64_t begin, int64_t end) {
      WalkAxes part = axes_;
      part[d].size = end - begin;
      WalkTile tile = start;
      tile.move(axis, begin);
      descend(part, 0, tile, visit);
    });
  }

 private:
  static constexpr int64_t kShortRow = 8;
  static constexpr int64_t kLongRow = 32;

  bool can_move(const WalkAxis& axis) const { return !writes_table_ || axis.is_free(); }

  void choose_order() {
    WalkAxis* const last = axes_.end() - 1;
    WalkAxis* const across = std::ranges::find(axes_, 1, &WalkAxis::index);
    const auto may_be_passed = [&](const WalkAxis& axis) { return can_move(axis); };
    if (last->index > 1 && across < last && across->size >= kShortRow &&
        (can_move(*across) || std::all_of(across + 1, last + 1, may_be_passed))) {
      if (std::abs(across->selection) <= 1) return void(std::rotate(across, across + 1, last + 1));
      // The index lies across the selection. A narrow band of a free axis uses all of each cache line, and
      // reads a small part of the table.
      std::rotate(across, across + 1, last);
      if (!last[-1].is_free()) std::swap(last[-1], *last);
      band_ = 16;
    } else if (last->size <= kShortRow && last[-1].size >= kLongRow &&
               (can_move(*last) || can_move(last[-1]))) {
      band_ = 1024;
    } else if (writes_table_ && last->index == 0 && last->selection == 0 &&
               std::abs(last->table) > item_bytes_) {
      // One value goes to scattered elements. Those of one slice lie closer together than those of one pick.
      if (!last[-1].is_free() && last[-1].size >= kLongRow) std::swap(last[-1], *last);
    }
  }

  // The axis that the threads share, and into how many pieces it is cut.
  std::pair<int, int64_t> choose_shares(int64_t count) const {
    constexpr int64_t kNarrowestStrip = 256;  // bytes, so that threads seldom write to one cache line
    const int64_t threads = thread_count();
    std::pair<int, int64_t> best{0, 1};
    for (int d = 0; d < axes_.size() && count > grain_for(2); ++d) {
      const WalkAxis& axis = axes_[d];
      if (!can_move(axis) || axis.size == 1) continue;
      const int64_t step = std::abs(writes_table_ ? axis.table : axis.selection * item_bytes_);
      const int64_t most = std::min(axis.size, axis.size * step / kNarrowestStrip);
      const int64_t wanted = std::min(ceil_div(count, grain_for(2)), d == 0 ? 4 * threads : threads);
      const int64_t pieces = std::min(most, wanted);
      if (pieces >= threads && (axis.size >= 4 * threads || axis.size % threads == 0))
        return {d, pieces - pieces % threads};
      if (std::min(pieces, threads) >= best.second) best = {d, std::min(pieces, threads)};
    }
    return best;
  }

  void descend(const WalkAxes& axes, int d, WalkTile tile, FunctionRef<void(const WalkTile&)> visit) const {
    const WalkAxis& axis = axes[d];
    if (d + 2 < axes.size()) {
      for (int64_t i = 0; i < axis.size; ++i, tile.move(axis, 1)) descend(axes, d + 1, tile, visit);
      return;
    }
    tile.rows = axis;
    tile.columns = axes.back();
    if (band_ == 0) return visit(tile);
    std::swap(tile.rows, tile.columns);
    for (int64_t first = 0; first < axis.size; first += band_, tile.move(axis, band_)) {
      tile.columns.size = std::min(band_, axis.size - first);
      visit(tile);
    }
  }

  WalkAxes axes_;
  int64_t item_bytes_;
  bool writes_table_;
  int64_t band_ =
      0;  // if not zero, so many of the last two axes' rows at a time are walked down their columns
};

}  // namespace

void for_tiles(const Tensor& origins, const Tensor& index, const Tensor& selection, bool writes_table,
               FunctionRef<void(const WalkTile&)> visit) {
  Walk(merged_axes(origins, index, selection), item_size(origins.dtype()), writes_table)
      .run({origins.bytes(), index.data<int64_t>(), 0, {}, {}}, selection.numel(), visit);
}

}  // namespace tg::kernels::cpu
