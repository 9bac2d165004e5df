// A small layer runs in one launch, a middling one in one for each step, and a large one has cuBLAS multiply.
#include "kernels/recurrent.h"

#include "cuda/launch.h"
#include "cuda/nn/recurrent.cuh"
#include "kernels/copy.h"
#include "kernels/matmul.h"

namespace tg::kernels::cuda {
namespace {

constexpr const char* kRecurrentFile = "cuda/nn/recurrent.cuh";
// A weight of this many bytes stays in a multiprocessor's cache from step to step.
constexpr int64_t kMostCachedWeightBytes = int64_t{128} << 10;
// Up to this many multiplications in a step, a second launch costs more than cuBLAS saves.
constexpr int64_t kMostFusedProducts = int64_t{1} << 25;

gpu::Recurrence recurrence_of(const Sequence& s) {
  return {.steps = s.h.size(0),
          .batch = s.h.size(1),
          .hidden = s.h.size(2),
          .input_gates = address_of(s.input_gates),
          .h0 = address_of(s.h0),
          .c0 = address_of(s.c0),
          .h = address_of(s.h),
          .c = address_of(s.c),
          .hidden_gates = address_of(s.hidden_gates)};
}

bool fuses_products(const Sequence& s) { return s.weight.numel() <= kMostFusedProducts / s.h.size(1); }

// Calls run(arguments) for each step, in the order of the pass.
void for_each_step(gpu::Recurrence arguments, bool is_backward,
                   FunctionRef<void(const gpu::Recurrence&)> run) {
  for (int64_t done = 0; done < arguments.steps + (is_backward ? 1 : 0); ++done) {
    arguments.first_step = is_backward ? arguments.steps - 1 - done : done;
    arguments.end_step = arguments.first_step + 1;
    run(arguments);
  }
}

// `weight` has the sum along its rows, and multiplies the rows of `first` and `later`.
void run_fused(const Sequence& s, gpu::Recurrence arguments, bool is_backward, const Tensor& weight,
               const Tensor& first, const Tensor& later) {
  const DType dtype = weight.dtype();
  const bool is_packed = dtype == DType::Float32 && weight.size(1) % 4 == 0 && is_aligned(weight) &&
                         is_aligned(first) && is_aligned(later);
  const bool is_one_launch = weight.numel() * item_size(dtype) <= kMostCachedWeightBytes;
  const int rows = is_one_launch ? 1 : gpu::kSharedRows;
  const int threads = is_one_launch ? 512 : 128;
  const Function& steps = kernel(kRecurrentFile, "recurrent_steps", threads,
                                 {dtype, s.cell, is_backward, rows, is_packed ? 4 : 1});
  arguments.weight = address_of(weight);
  if (is_one_launch) {
    arguments.first_step = is_backward ? -1 : 0;
    arguments.end_step = arguments.steps;
    return steps({arguments.batch}, arguments);
  }
  const Grid grid{ceil_div(arguments.batch, rows),
                  ceil_div(arguments.hidden, threads / gpu::team_lanes(rows))};
  for_each_step(arguments, is_backward, [&](const gpu::Recurrence& step) { steps(grid, step); });
}

void run_after_products(const Sequence& s, const gpu::Recurrence& arguments, bool is_backward,
                        FunctionRef<void(int64_t)> multiply) {
  constexpr int kThreads = 256;
  const Function& cells =
      kernel(kRecurrentFile, "recurrent_cells", kThreads, {s.h.dtype(), s.cell, is_backward});
  for_each_step(arguments, is_backward, [&](const gpu::Recurrence& step) {
    multiply(step.first_step);
    cells({blocks_for(s.h0.numel(), kThreads)}, step);
  });
}

}  // namespace

void recur(const Sequence& sequence, const Tensor& bias) {
  const Sequence& s = sequence;
  if (s.h.numel() == 0) return;
  gpu::Recurrence arguments = recurrence_of(s);
  arguments.bias = address_of(bias);
  if (fuses_products(s)) return run_fused(s, arguments, false, s.weight, s.h0, s.h);
  run_after_products(s, arguments, false, [&](int64_t step) {
    matmul(step == 0 ? s.h0 : s.h.selected(0, step - 1), s.weight.transposed(), {},
           s.hidden_gates.selected(0, step));
  });
}

void recur_backward(const Sequence& sequence, const Tensor& dh, const Tensor& dstate,
                    const Tensor& dinput_gates, const Tensor& dhidden_gates, const Tensor& dh0) {
  const Sequence& s = sequence;
  if (s.h.numel() == 0) return;
  const Tensor& sent = dhidden_gates ? dhidden_gates : dinput_gates;
  gpu::Recurrence arguments = recurrence_of(s);
  arguments.dh = address_of(dh);
  arguments.dstate = address_of(dstate);
  arguments.dinput_gates = address_of(dinput_gates);
  arguments.dhidden_gates = address_of(sent);
  arguments.dh0 = address_of(dh0);
  if (fuses_products(s))
    return run_fused(s, arguments, true, copied(s.weight.transposed(), s.weight.dtype()), sent, sent);
  run_after_products(s, arguments, true, [&](int64_t step) {
    if (step + 1 < arguments.steps) matmul(sent.selected(0, step + 1), s.weight, {}, dh0);
  });
}

}  // namespace tg::kernels::cuda
