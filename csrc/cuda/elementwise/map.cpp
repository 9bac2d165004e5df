// Elementwise ops, and copies within the GPU and between it and the host.
#include "kernels/map.h"

#include "core/blocking.h"
#include "cuda/elementwise/expression.h"
#include "cuda/elementwise/fills.cuh"
#include "cuda/graph.h"
#include "cuda/launch.h"
#include "kernels/copy.h"

namespace tg::kernels::cuda {
namespace {

// It goes through the output in the order of its memory.
void map_one_step(const MapPlan& plan, const Operands& inputs, const Tensor& out) {
  const Expression expression{plan.inputs, {{plan, out.dtype(), {0, 1, 2}}}, {plan.inputs}};
  const Dims order = out.is_contiguous() ? Dims() : memory_order(out.shape(), out.strides());
  SmallVector<Tensor, 4> views;
  const auto in_order = [&](const Tensor& tensor) -> const Tensor& {
    if (tensor.numel() == 1 || (order.empty() && tensor.numel() == out.numel())) return tensor;
    return views.emplace_back(tensor.expanded(out.shape()).permuted(order));
  };
  Operands operands;
  for (int i = 0; i < plan.inputs; ++i) operands.add(in_order(inputs[i]));
  evaluate(expression, out.numel(), operands, {&in_order(out)});
}

// Whether one run of bytes from the first element on is all of both.
bool lie_alike(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.numel() != b.numel()) return false;
  if (a.is_contiguous() && b.is_contiguous()) return true;
  return a.shape() == b.shape() && a.has_strides(b.strides()) && a.is_dense();
}

// The driver has read ordinary memory by the time that it returns, but reads pinned memory when the copy's
// turn comes.
void upload(const Tensor& from, const Tensor& to) {
  if (Graph::capturing()) return copy(on_gpu(from), to);
  if (!lie_alike(from, to)) return copy(on_gpu(contiguous(from, from.dtype())), to);
  start();
  check(driver().cuMemcpyHtoDAsync_v2(to.bytes(), from.bytes(), to.numel() * item_size(to.dtype()), nullptr),
        "copying to the GPU");
  if (is_pinned(from) ? !uploads_may_lag : is_pinned_by_others(from)) wait();
}

// By value, since other threads run meanwhile.
void download(Tensor from, Tensor to) {  // NOLINT(performance-unnecessary-value-param)
  if (Graph::capturing()) throw NeedsHost();
  if (!lie_alike(from, to)) return cpu::copy(on_host(contiguous(from, from.dtype())), to);
  start();
  {
    const LongWork long_work;
    check(
        driver().cuMemcpyDtoHAsync_v2(to.bytes(), from.bytes(), to.numel() * item_size(to.dtype()), nullptr),
        "copying from the GPU");
  }
  wait();
}

template <class T>
void fill_with_range(T start, T step, const Tensor& vector) {
  kernel("cuda/elementwise/fills.cuh", "fill_range", 256, {dtype_of<T>()})(
      {blocks_for(vector.numel(), 256)}, gpu::Range<T>{start, step, vector.numel(), any_array(vector)});
}

}  // namespace

void map(Fn fn, DType dtype, const Operands& inputs, const Tensor& out) {
  if (out.numel() == 0) return;
  if (is_complex(dtype) || is_host_only(fn)) return through_host<1, cpu::map>(fn, dtype, inputs, out);
  map_one_step(plan_map(fn, dtype, inputs), inputs, out);
}

void copy(const Tensor& from, const Tensor& to) {
  if (to.numel() == 0) return;
  if (to.device() == Device::Cpu)
    return from.device() == Device::Cpu ? cpu::copy(from, to) : download(from, to);
  if (from.device() == Device::Cpu && !is_one_value(from)) return upload(from, to);
  map_one_step({Fn::Copy, to.dtype(), 1, 1}, {&from}, to);
}

void fill_zero(const Tensor& tensor) { copy(Tensor::number(false), tensor); }

void fill_integer_range(int64_t start, int64_t step, const Tensor& vector) {
  fill_with_range(start, step, vector);
}

void fill_real_range(double start, double step, const Tensor& vector) {
  fill_with_range(start, step, vector);
}

}  // namespace tg::kernels::cuda
