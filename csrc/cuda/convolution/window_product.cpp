#include "cuda/convolution/window_product.h"

#include <cmath>

#include "cuda/convolution/pieces.h"
#include "kernels/matmul.h"

namespace tg::kernels::cuda {
namespace {

using gpu::Multiplier;

struct ProductTile {
  int rows, columns;
  int resident;  // how many of its blocks have room on a multiprocessor
};
// The first is the only one with far spots, and the first two are the only ones for float64.
constexpr ProductTile kProductTiles[] = {{32, 64, 8}, {64, 64, 5}, {64, 128, 3}, {128, 128, 1}};

// Of the largest phase.
struct WindowProductSizes {
  int64_t rows, columns, terms;
  int64_t copies;  // phases times groups
};

struct WindowProductPlan {
  ProductTile tile;
  int64_t pieces;
};

Multiplier multiplier_for(DType dtype) {
  if (start().major < 8 || dtype == DType::Float64) return Multiplier::Fma;
  if (is_half(dtype)) return Multiplier::Pairs;
  return allows_tf32_convolutions ? Multiplier::Tf32 : Multiplier::Fma;
}

int64_t phases_with_positions(const gpu::SweptAxis& axis) { return std::min(axis.phases, axis.positions); }

WindowProductSizes sizes_of(const WindowProductCall& call) {
  int64_t positions = call.sweep.images.count;
  int64_t taps = call.sweep.channels.count;
  int64_t copies = call.groups;
  for (const gpu::SweptAxis& axis : call.sweep.axes) {
    positions *= ceil_div(axis.positions, axis.phases);
    taps *= ceil_div(axis.taps, axis.tap_period);
    copies *= phases_with_positions(axis);
  }
  return {call.rows, call.sums_positions ? taps : positions, call.sums_positions ? positions : taps, copies};
}

// Gives bits to the axes that read padding, and tells whether a mask has that many.
bool assign_mask_bits(gpu::Sweep& sweep) {
  int64_t used = 0;
  for (gpu::SweptAxis& axis : sweep.axes) {
    const int64_t reach = (axis.taps - 1) * axis.tap_step;
    const int64_t last = axis.start + (axis.positions - 1) * axis.position_step;
    if (axis.phases == 1 && axis.start + std::min<int64_t>(reach, 0) >= 0 &&
        last + std::max<int64_t>(reach, 0) < axis.size)
      continue;
    const int64_t bits = ceil_div(axis.taps, axis.tap_period);
    if (used + bits > gpu::kMaskBits) return false;
    axis.first_bit = static_cast<int>(used);
    axis.bits = static_cast<int>(bits);
    used += bits;
  }
  return true;
}

// Whether every count and offset, those in the padding too, leaves room to spare in 32 bits.
bool has_near_offsets(const WindowProductCall& call) {
  const auto real = [](int64_t value) { return std::abs(static_cast<double>(value)); };
  double farthest = 0;
  for (const gpu::SweptAxis& axis : call.sweep.axes) {
    const double span = real(axis.start) + real(axis.phases) +
                        real(axis.positions) * real(axis.position_step) +
                        real(axis.taps) * real(axis.dilation);
    farthest += span * std::max(real(axis.image_stride), 1.0);
  }
  for (const Tensor* tensor : {&call.left, &call.image, &call.out})
    farthest += real(std::max(tensor->numel(), extent_of(tensor->shape(), tensor->strides()).length()));
  return farthest < 0x1.cp30;
}

// A rough count of the cycles that the busiest multiprocessor needs. Only comparisons of it matter.
double estimated_cycles(const WindowProductPlan& plan, Multiplier by, int64_t tiles, int64_t steps,
                        int64_t outputs) {
  const auto [rows, columns, resident] = plan.tile;
  const double multiplying = rows * columns / (by == Multiplier::Fma ? 8.0 : 32.0);
  const double gathering = 1.5 * gpu::terms_in_word(by) * (rows + columns);
  const int64_t blocks = ceil_div(tiles * plan.pieces, start().multiprocessors);
  const auto own_steps = static_cast<double>(ceil_div(steps, plan.pieces));
  const double busy =
      static_cast<double>(blocks) * (own_steps * (multiplying + gathering) + rows * columns / 8.0);
  // Blocks that share a multiprocessor wait at the same time.
  const double waiting = static_cast<double>(ceil_div(blocks, resident)) * (500 * own_steps + 2000);
  const double adding = plan.pieces == 1 ? 0 : 4000 + static_cast<double>(plan.pieces * outputs) / 300;
  return busy + waiting + adding;
}

WindowProductPlan plan_product(const WindowProductCall& call, const WindowProductSizes& sizes, Multiplier by,
                               std::span<const ProductTile> choices) {
  const int64_t outputs = call.out.numel();
  const int64_t steps = ceil_div(sizes.terms, int64_t{gpu::kTileDepth} * gpu::terms_in_word(by));
  // The pieces hold no more numbers than the operands, unless they are small.
  const int64_t room = std::max<int64_t>(call.left.numel() + call.image.numel() + outputs, 1 << 21);
  const int64_t most_pieces = std::min(room / outputs, ceil_div(steps, 2));
  WindowProductPlan best{};
  double least = HUGE_VAL;
  for (const ProductTile& tile : choices) {
    const int64_t tiles =
        ceil_div(sizes.rows, tile.rows) * ceil_div(sizes.columns, tile.columns) * sizes.copies;
    for (int64_t each = 0; each <= tile.resident; ++each) {
      const int64_t wanted = std::clamp<int64_t>(each * start().multiprocessors / tiles, 1, most_pieces);
      const WindowProductPlan plan{tile, ceil_div(steps, ceil_div(steps, wanted))};
      if (const double cycles = estimated_cycles(plan, by, tiles, steps, outputs); cycles < least) {
        least = cycles;
        best = plan;
      }
    }
  }
  return best;
}

const Function& product_kernel(const WindowProductCall& call, Multiplier by, ProductTile tile, bool is_near) {
  const char* file = "cuda/convolution/window_product.cuh";
  const int threads = gpu::tile_threads(tile.rows);
  const DType dtype = call.image.dtype();
  if (!is_near)
    return kernel(file, "far_window_product", threads,
                  {dtype, by, tile.rows, tile.columns, call.sums_positions});
  const gpu::Sweep& sweep = call.sweep;
  const bool has_channels_last = sweep.channels_are_inner && sweep.channels.image_stride == 1;
  return kernel(file, "near_window_product", threads,
                {dtype, by, tile.rows, tile.columns, call.sums_positions, call.left_strides.row != 1,
                 call.sums_positions != has_channels_last});
}

}  // namespace

void multiply_windows(const WindowProductCall& call) {
  const DType dtype = call.image.dtype();
  gpu::Sweep sweep = call.sweep;
  const bool is_near = has_near_offsets(call) && assign_mask_bits(sweep);
  const Multiplier by = multiplier_for(dtype);
  const WindowProductSizes sizes = sizes_of(call);
  const size_t near_choices = dtype == DType::Float64 ? 2 : std::size(kProductTiles);
  const auto [tile, count] =
      plan_product(call, sizes, by, std::span(kProductTiles).first(is_near ? near_choices : 1));

  const Pieces pieces(call.out, count);
  const int64_t column_tiles = ceil_div(sizes.columns, tile.columns);
  const int64_t row_tiles = ceil_div(sizes.rows, tile.rows);
  const auto phases = [&](int axis) {
    return static_cast<unsigned>(phases_with_positions(sweep.axes[axis]));
  };
  product_kernel(call, by, tile, is_near)(
      {column_tiles * row_tiles * sizes.copies, count},
      gpu::WindowProduct{.sweep = sweep,
                         .left = address_of(call.left),
                         .image = address_of(call.image),
                         .bias = any_array(call.bias),
                         .out = address_of(pieces.tensor()),
                         .is_out_wide = !is_half(pieces.tensor().dtype()),
                         .left_strides = call.left_strides,
                         .out_strides = call.out_strides,
                         .image_group_stride = sweep.channels.count * sweep.channels.image_stride,
                         .piece_stride = call.out.numel(),
                         .rows = call.rows,
                         .column_tiles = static_cast<unsigned>(column_tiles),
                         .row_tiles = static_cast<unsigned>(row_tiles),
                         .phase_counts = {phases(0), phases(1), phases(2)}});
  pieces.add_up();
}

}  // namespace tg::kernels::cuda
