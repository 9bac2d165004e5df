#include "cuda/elementwise/copies.h"

#include "cuda/elementwise/copies.cuh"
#include "cuda/graph.h"
#include "cuda/launch.h"
#include "kernels/copy.h"

namespace tg::kernels::cuda {
namespace {

int64_t copy_blocks(int64_t bytes) { return ceil_div(bytes, gpu::kBytesOfACopyBlock); }

// Nothing unless both are rows of neighbouring elements of one dtype.
std::optional<gpu::RowsCopy> as_rows_copy(const Tensor& from, const Tensor& to, int64_t first_block) {
  if (from.dtype() != to.dtype() || from.device() != Device::Cuda) return std::nullopt;
  Shape shape = to.shape();
  Strides strides[] = {from.strides(), to.strides()};
  merge_dimensions(shape, strides);
  const bool has_runs = !shape.empty() && strides[0].back() == 1 && strides[1].back() == 1;
  const int row_rank = shape.size() - (has_runs ? 1 : 0);
  if (row_rank > 1) return std::nullopt;
  const int64_t size = item_size(to.dtype());
  gpu::RowsCopy rows{static_cast<const char*>(address_of(from)),
                     static_cast<char*>(address_of(to)),
                     divider((has_runs ? shape.back() : 1) * size),
                     to.numel() * size,
                     row_rank > 0 ? strides[0][0] * size : 0,
                     row_rank > 0 ? strides[1][0] * size : 0,
                     static_cast<unsigned>(first_block)};
  const int64_t all = reinterpret_cast<intptr_t>(rows.from) | reinterpret_cast<intptr_t>(rows.to) |
                      rows.row_bytes.divisor | rows.from_stride | rows.to_stride | 16;
  rows.unit = static_cast<int>((all & -all) == 8 ? 4 : all & -all);
  return rows;
}

void launch_copies(int64_t blocks, const gpu::ManyCopies& copies) {
  kernel("cuda/elementwise/copies.cuh", "copy_many", gpu::kCopyThreads)({blocks}, copies);
}

}  // namespace

void copy_each(const Operands& sources, const Operands& targets) {
  SmallVector<gpu::RowsCopy, gpu::ManyCopies::kNear> all;
  int64_t blocks = 0;
  for (int i = 0; i < sources.size(); ++i) {
    if (targets[i].numel() == 0) continue;
    if (const std::optional<gpu::RowsCopy> rows = as_rows_copy(sources[i], targets[i], blocks)) {
      all.push_back(*rows);
      blocks += copy_blocks(rows->bytes);
    } else {
      copy(sources[i], targets[i]);
    }
  }
  gpu::ManyCopies copies{all.size()};
  Tensor table;
  if (all.size() <= gpu::ManyCopies::kNear) {
    std::ranges::copy(all, copies.near);
  } else {
    table = Tensor::empty({all.size() * int64_t{sizeof(gpu::RowsCopy)}}, DType::UInt8);
    std::memcpy(table.bytes(), all.data(), table.numel());
    table = on_gpu(table);
    copies.table = table.data<gpu::RowsCopy>();
  }
  launch_copies(blocks, copies);
}

void copy_moving(std::vector<MovingCopy> copies) {
  std::erase_if(copies, [](const MovingCopy& one) { return one.to.numel() == 0; });
  if (copies.empty()) return;
  int64_t blocks = 0;
  for (const MovingCopy& one : copies) blocks += copy_blocks(one.to.numel());
  const Tensor table = from_host(copies.size() * sizeof(gpu::RowsCopy), [copies](std::byte* bytes) {
    auto* rows = reinterpret_cast<gpu::RowsCopy*>(bytes);
    for (int64_t first_block = 0; const MovingCopy& one : copies) {
      *rows++ = as_rows_copy(one.from, one.to, first_block).value();
      first_block += copy_blocks(one.to.numel());
    }
  });
  launch_copies(blocks, {.count = static_cast<int>(copies.size()), .table = table.data<gpu::RowsCopy>()});
}

}  // namespace tg::kernels::cuda
