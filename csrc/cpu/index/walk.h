// The order in which a gather or a scatter visits its selection, and how the threads share it.
#pragma once

#include "core/function_ref.h"
#include "core/tensor.h"

namespace tg::kernels::cpu {

// One dimension of a selection, with its step in each operand: bytes in the table, and elements in the
// others.
struct WalkAxis {
  int64_t size = 1, table = 0, index = 0, selection = 0;

  // Otherwise it is picked, and only the index says where its positions lead.
  bool is_free() const { return table != 0; }
};

// Part of a selection, to be visited row by row. `selection` counts elements from the selection's first.
struct WalkTile {
  std::byte* table;
  const int64_t* index;
  int64_t selection;
  WalkAxis rows, columns;

  void move(const WalkAxis& axis, int64_t count) {
    table += count * axis.table;
    index += count * axis.index;
    selection += count * axis.selection;
  }
};

// The three tensors have one shape, and are not empty. Positions that differ along a free axis are different
// elements of the table. So when that is written, only free axes are moved about or shared among threads, and
// each element gets its values in row-major order.
void for_tiles(const Tensor& origins, const Tensor& index, const Tensor& selection, bool writes_table,
               FunctionRef<void(const WalkTile&)> visit);

}  // namespace tg::kernels::cpu
