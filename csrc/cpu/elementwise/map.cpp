#include "cpu/elementwise/map.h"

#include "core/thread_pool.h"
#include "cpu/cursor.h"
#include "cpu/elementwise/scalar_functions.h"
#include "cpu/elementwise/transposition.h"
#include "cpu/even_split.h"
#include "cpu/isa.h"
#include "kernels/convert.h"
#include "kernels/copy.h"

namespace tg::kernels::cpu {
namespace {

constexpr int kMaxInputs = 3;

struct TypedLoop {
  simd::MapLoop run;
  DType dtype;
};

// Rare dtypes widen and reuse a loop: integers to int64, and bool to float32, where it is exact and fast.
TypedLoop find_loop(Fn fn, DType dtype) {
  const int index = static_cast<int>(fn);
  if (is_complex(dtype)) {
    const simd::MapLoop loop =
        dtype == DType::Complex64 ? loops<float>().complex_map[index] : loops<double>().complex_map[index];
    return loop ? TypedLoop{loop, dtype} : TypedLoop{scalar_loops().complex[index], DType::Complex128};
  }
  if (!is_integer(dtype)) {
    const bool is_double = dtype == DType::Float64;
    const simd::MapLoop loop = is_double ? loops<double>().map[index] : loops<float>().map[index];
    if (loop) return {loop, is_double ? DType::Float64 : DType::Float32};
    if (is_floating(dtype)) return {scalar_loops().quick_real[index], DType::Float64};
  }
  const simd::MapLoop loop = simd_table().integer_map[index];
  return {loop ? loop : scalar_loops().integer[index], DType::Int64};
}

// The cost of one element, relative to an addition. It goes by the groups in which Fn lists the loops.
int64_t cost_of(Fn fn) {
  if (is_host_only(fn)) return 64;
  if (fn == Fn::Pow || fn == Fn::NarrowPow) return 16;  // a logarithm and an exponential, both in float64
  return (fn >= Fn::Exp && fn <= Fn::Logit) || (fn >= Fn::Silu && fn < Fn::Eq) ? 4 : 1;
}

// Whether its elements lie in the order of the dense `out`.
bool lies_as(const Tensor& input, const Tensor& out) {
  if (input.numel() != out.numel()) return false;
  return out.is_contiguous() ? input.is_contiguous()
                             : input.rank() == out.rank() && input.has_strides(out.strides());
}

// One call of the loop, with no cursors to set up, serves small operands that lie alike, and tiny ones of any
// kind.
bool try_one_block(const MapPlan& loop, const Operands& inputs, const Tensor& out) {
  const int64_t count = out.numel();
  if (count > (out.dtype() == loop.dtype ? grain_for(4) : kFew) || !out.is_dense()) return false;
  alignas(64) std::byte buffers[kMaxInputs + 1][kFew * sizeof(Complex)];
  std::byte* const spare = buffers[kMaxInputs];
  const void* pointers[kMaxInputs] = {};
  for (int i = 0; i < loop.inputs; ++i) {
    const Tensor& input = inputs[i];
    const bool is_in_order = lies_as(input, out);
    pointers[i] = buffers[i];
    if (is_in_order && input.dtype() == loop.dtype) {
      pointers[i] = input.bytes();
    } else if (count > kFew) {
      return false;
    } else if (input.numel() == 1 && input.dtype() == DType::Float64 && is_floating(loop.dtype)) {
      with_real_type(loop.dtype, [&]<class T>(T) {
        std::fill_n(reinterpret_cast<T*>(buffers[i]), count, static_cast<T>(*input.data<double>()));
      });
    } else if (input.dtype() == loop.dtype) {
      move_few(input, out, buffers[i]);
    } else {
      if (!is_in_order) move_few(input, out, spare);
      convert(is_in_order ? input.bytes() : spare, input.dtype(), buffers[i], loop.dtype, count);
    }
  }
  loop_of(loop)(pointers, out.dtype() == loop.dtype ? out.bytes() : spare, count);
  if (out.dtype() != loop.dtype) convert(spare, loop.dtype, out.bytes(), out.dtype(), count);
  return true;
}

using Cursors = SmallVector<Cursor, kMaxInputs + 1>;

bool soon_repeats(const Cursor& cursor, DType dtype) {
  return cursor.period() * item_size(dtype) <= kBlockBytes;
}

// The loop over rows, if an operand has a single value for each, and would otherwise be spread out over a
// block.
simd::RowsLoop rows_loop_for(const MapPlan& loop, const Cursors& cursors) {
  constexpr int64_t kWideRow = 64;
  const auto is_readable = [&](const Cursor& cursor) {
    return cursor.step() == 0 ? cursor.dtype() == loop.dtype : cursor.step() == item_size(cursor.dtype());
  };
  const bool is_wide =
      std::ranges::all_of(cursors, [](const Cursor& c) { return c.whole_run() >= kWideRow; });
  const auto gains = [&](const Cursor& c) {
    return c.step() == 0 && (is_wide || !soon_repeats(c, loop.dtype));
  };
  if (!std::ranges::all_of(cursors, is_readable) || std::ranges::none_of(cursors, gains)) return nullptr;
  const int index = static_cast<int>(loop.fn);
  switch (loop.dtype) {
    case DType::Float32: return loops<float>().map_rows[index];
    case DType::Float64: return loops<double>().map_rows[index];
    case DType::Int64: return simd_table().integer_map_rows[index];
    default: return nullptr;
  }
}

// The last cursor is the output's. Operands of other dtypes go through a block each.
void map_by_rows(simd::RowsLoop run, DType dtype, Cursors& cursors, int64_t count) {
  const int inputs = cursors.size() - 1;
  const int64_t size = item_size(dtype);
  const auto is_converted = [&](const Cursor& cursor) { return cursor.dtype() != dtype; };
  const int64_t most = std::ranges::any_of(cursors, is_converted) ? 2 * kBlockBytes / size : count;
  alignas(64) std::byte buffers[kMaxInputs + 1][2 * kBlockBytes];
  Cursor& out = cursors.back();
  while (count > 0) {
    int64_t width = std::min(count, most);
    for (const Cursor& cursor : cursors) width = std::min(width, cursor.run());
    int64_t rows = std::min(count, most) / width;
    for (const Cursor& cursor : cursors) rows = std::min(rows, cursor.rows_of(width));
    simd::Matrix<const void> matrices[kMaxInputs] = {};
    for (int i = 0; i < inputs; ++i) {
      Cursor& cursor = cursors[i];
      if (is_converted(cursor)) {
        matrices[i] = {buffers[i], width, 1};
        cursor.read(buffers[i], dtype, rows * width);
      } else {
        matrices[i] = {cursor.at(), cursor.row_step(width) / size, cursor.step() == 0 ? 0 : 1};
        cursor.advance_rows(rows, width);
      }
    }
    if (is_converted(out)) {
      run(matrices, buffers[inputs], width, rows, width);
      out.write(buffers[inputs], dtype, rows * width);
    } else {
      run(matrices, out.at(), out.row_step(width) / size, rows, width);
      out.advance_rows(rows, width);
    }
    count -= rows * width;
  }
}

// `operands` is the inputs and then the output, all of one shape. An input that soon repeats, as a bias does,
// is laid out once, and each block starts somewhere in its first period.
void map_range(const MapPlan& loop, std::span<const Tensor> operands, int64_t begin, int64_t end) {
  const int inputs = static_cast<int>(operands.size()) - 1;
  const int64_t size = item_size(loop.dtype);
  const int64_t first = begin;
  const int64_t block = std::min(2 * kBlockBytes / size, end - begin);
  alignas(64) std::byte buffers[kMaxInputs + 1][3 * kBlockBytes];
  const void* pointers[kMaxInputs] = {};
  int64_t periods[kMaxInputs + 1] = {};
  Cursors cursors;
  for (const Tensor& operand : operands) cursors.emplace_back(operand, begin);
  if (const simd::RowsLoop run = rows_loop_for(loop, cursors))
    return map_by_rows(run, loop.dtype, cursors, end - begin);
  for (int i = 0; i < inputs; ++i) {
    Cursor& cursor = cursors[i];
    const int64_t period = cursor.period();
    if (!soon_repeats(cursor, loop.dtype) || period == operands[i].numel()) continue;
    periods[i] = period;
    cursor.read(buffers[i], loop.dtype, std::min(block + period - 1, end - begin));
  }
  Cursor& out = cursors.back();
  const simd::MapLoop run = loop_of(loop);
  for (int64_t count = 0; begin < end; begin += count) {
    count = std::min(block, end - begin);
    for (int i = 0; i <= inputs; ++i) {
      if (periods[i] == 0 && cursors[i].has_long_runs() && cursors[i].is_direct(1, loop.dtype))
        count = std::min(count, cursors[i].run());
    }
    for (int i = 0; i < inputs; ++i) {
      pointers[i] = buffers[i];
      if (periods[i] > 0) {
        pointers[i] = buffers[i] + (begin - first) % periods[i] * size;
      } else if (cursors[i].is_direct(count, loop.dtype)) {
        pointers[i] = cursors[i].at();
        cursors[i].advance(count);
      } else {
        cursors[i].read(buffers[i], loop.dtype, count);
      }
    }
    if (out.is_direct(count, loop.dtype)) {
      run(pointers, out.at(), count);
      out.advance(count);
    } else {
      run(pointers, buffers[inputs], count);
      out.write(buffers[inputs], loop.dtype, count);
    }
  }
}

// Sharing pays for small tensors too, since half of what a product wrote is in the other thread's cache. A
// block's set-up is felt in the shortest ones, so only small tensors get those.
int64_t block_length(int64_t count, int64_t cost) {
  if (count <= grain_for(std::max<int64_t>(cost, 2))) return count;
  return even_length(count, std::max(grain_for(cost), std::min(count / 16, grain_for(4))), 64);
}

// Common powers have loops of their own.
std::optional<Fn> power_function(const Tensor& exponent, DType dtype) {
  if (!exponent.is_number() || is_complex(exponent.dtype())) return std::nullopt;
  static constexpr std::pair<double, Fn> kPowers[] = {
      {2, Fn::Square},      {3, Fn::Cube},           {0.5, Fn::Sqrt},   {-0.5, Fn::Rsqrt},
      {-1, Fn::Reciprocal}, {-2, Fn::InverseSquare}, {1, Fn::Identity}, {0, Fn::One}};
  for (const auto& [power, fn] : kPowers) {
    if (power == read<double>(exponent) && can_map(fn, dtype)) return fn;
  }
  return std::nullopt;
}

// Copies the inputs that lie across the output's order. The first may go into the output itself, and so needs
// no memory; the others only if they are small. `operands` is the inputs and then the output, all of one
// shape.
void turn_inputs(std::span<Tensor> operands) {
  constexpr int64_t kSmallestCopy = 256, kLargestCopy = 1 << 20;
  const Tensor& out = operands.back();
  const std::span<Tensor> inputs = operands.first(operands.size() - 1);
  for (Tensor& input : inputs) {
    if (out.numel() < kSmallestCopy || !Transposition::between(input, out)) continue;
    if (input.dtype() == out.dtype() &&
        std::ranges::none_of(inputs, [&](const Tensor& other) { return other.may_overlap(out); })) {
      copy(input, out);
      input = out;
    } else if (input.numel() <= kLargestCopy) {
      input = copied(input, input.dtype());
    }
  }
}

// The loops of ldexp multiply by 2^y in float64, if y is no larger than this. So a y that many elements share
// needs its power only once.
bool try_shared_powers(DType dtype, const Operands& inputs, const Tensor& out) {
  constexpr double kLargestExponent = 1000;
  if (is_complex(dtype) || inputs[1].numel() > out.numel() / 8) return false;
  const Tensor powers = copied(contiguous(inputs[1], dtype), DType::Float64);
  const std::span exponents(powers.data<double>(), powers.numel());
  if (!std::ranges::all_of(exponents, [](double y) { return std::abs(y) <= kLargestExponent; })) return false;
  const Tensor x = inputs[0].dtype() == dtype ? inputs[0] : copied(inputs[0], dtype);
  map(Fn::Exp2, DType::Float64, {&powers}, powers);
  map(Fn::Mul, DType::Float64, {&x, &powers}, out);
  return true;
}

}  // namespace

bool can_map(Fn fn, DType dtype) { return find_loop(fn, dtype).run != nullptr; }

MapPlan plan_map(Fn fn, DType dtype, const Operands& inputs) {
  if (const auto simpler = fn == Fn::Pow ? power_function(inputs[1], dtype) : std::nullopt) {
    return plan_map(*simpler, dtype, {&inputs[0]});
  }
  // In float32 a huge odd exponent would round to an even one.
  if (fn == Fn::Pow && is_floating(dtype) && dtype != DType::Float64 && is_integer(inputs[1].dtype()) &&
      (!inputs[1].is_number() || std::abs(read<double>(inputs[1])) > 0x1p24))
    return plan_map(Fn::NarrowPow, DType::Float64, inputs);
  const TypedLoop loop = find_loop(fn, dtype);
  return {fn, loop.dtype, inputs.size(), cost_of(fn)};
}

simd::MapLoop loop_of(const MapPlan& plan) {
  return plan.dtype == DType::Bool ? scalar_loops().truth[static_cast<int>(plan.fn)]
                                   : find_loop(plan.fn, plan.dtype).run;
}

void map(Fn fn, DType dtype, const Operands& inputs, const Tensor& out) {
  MapPlan loop = plan_map(fn, dtype, inputs);
  if (dtype == DType::Bool && scalar_loops().truth[static_cast<int>(fn)]) loop.dtype = DType::Bool;
  if (out.numel() == 0 || try_one_block(loop, inputs, out)) return;
  if (fn == Fn::Ldexp && try_shared_powers(loop.dtype, inputs, out)) return;
  SmallVector<Tensor, kMaxInputs + 1> operands;
  for (int i = 0; i < loop.inputs; ++i) {
    // What is read many times is converted once.
    const bool converts =
        inputs[i].dtype() != loop.dtype && out.numel() > 1024 && inputs[i].numel() <= out.numel() / 8;
    const Tensor input = converts ? copied(inputs[i], loop.dtype) : inputs[i];
    operands.push_back(input.shape() == out.shape() ? input : input.expanded(out.shape()));
  }
  operands.push_back(out);
  if (!out.is_contiguous()) {
    const Dims order = memory_order(out.shape(), out.strides());
    for (Tensor& operand : operands) operand = operand.permuted(order);
  }
  turn_inputs({operands.begin(), operands.end()});
  parallel_ranges(out.numel(), block_length(out.numel(), loop.cost), [&](int64_t begin, int64_t end) {
    map_range(loop, {operands.begin(), operands.end()}, begin, end);
  });
}

}  // namespace tg::kernels::cpu
