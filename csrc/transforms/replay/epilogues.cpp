#include "transforms/replay/epilogues.h"

#include <cmath>
#include <ranges>

#include "autograd/families.h"
#include "autograd/pointwise.h"
#include "core/memory_format.h"
#include "kernels/convert.h"
#include "kernels/host/precision.h"
#include "ops/linalg/products.h"
#include "ops/nn/convolution.h"

namespace tg::replay {
namespace {

using Bounds = std::optional<std::pair<float, float>>;

// A convolution or a matrix product, and its epilogue.
class WithEpilogue final : public Constant {
 public:
  // `steps` has those that no input gives.
  WithEpilogue(Ref<const Op> product, Spec result, kernels::Epilogue steps)
      : Constant(product->name()),
        product_(std::move(product)),
        convolution_(settings_if_convolution(*product_)),
        result_(std::move(result)),
        steps_(std::move(steps)) {}

  const kernels::Convolution* convolution() const { return convolution_; }
  Specs infer(const Operands&) const override { return {result_}; }
  void run(const Operands& in, const Operands& out) const override {
    const kernels::Epilogue epilogue{in[kChainScale] ? in[kChainScale] : steps_.scale, in[kChainShift],
                                     in[kChainAddend], steps_.bounds, steps_.activation};
    if (!convolution_)
      return run_matmul(*product_, in[kChainImage], in[kChainWeight], in[kChainBias], epilogue, out[0]);
    const kernels::AllowedRounding rounding(false);
    cpu::convolve_with_epilogue(*convolution_, in[kChainImage], in[kChainWeight], in[kChainBias], epilogue,
                                out[0]);
  }

 private:
  Ref<const Op> product_;
  const kernels::Convolution* convolution_;
  Spec result_;
  kernels::Epilogue steps_;
};

bool is_matrix_product(const Call& call) { return call.op && is_matmul(*call.op); }
bool is_product(const Call& call) { return is_matrix_product(call) || convolution_of(call); }

bool has_coefficients(const Call& call) {
  return dynamic_cast<const WithEpilogue*>(call.op.get()) && call.places[kChainScale];
}

class EpilogueJoiner {
 public:
  explicit EpilogueJoiner(Trace& trace)
      : trace_(trace), uses_(uses_of_buffers(trace)), is_joined_(trace.calls.size()) {}

  // From the end, so that a sum of two products goes to the later one, and neither has to wait.
  void join_all() {
    for (int number = static_cast<int>(trace_.calls.size()) - 1; number >= 0; --number) join_from(number);
    int number = 0;
    std::deque<Call> calls;
    for (Call& call : trace_.calls) {
      if (!is_joined_[number++]) calls.push_back(std::move(call));
    }
    trace_.calls = std::move(calls);
  }

 private:
  struct Chain {
    SmallVector<int, 4> calls;
    SmallVector<Place, 3> inputs;
    Place result;
    bool is_of_matrices;
    kernels::Epilogue steps{};
  };

  bool can_have_epilogue(const Call& call) const {
    if (!is_product(call) || !is_host_float(call.places.back())) return false;
    const Tensor& result = trace_.layout(call.places.back());
    if (is_matrix_product(call)) return result.is_contiguous() && result.numel() > 0;
    return has_channels_last(result) && trace_.layout(call.places[kChainImage]).numel() > 0 &&
           cpu::can_have_epilogue(*convolution_of(call), trace_.layout(call.places[kChainWeight]));
  }

  void join_from(int number) {
    const Call& first = trace_.calls[number];
    if (!can_have_epilogue(first)) return;
    const Place own = first.places.back();
    Chain chain{{number}, {first.inputs().begin(), first.inputs().end()}, own, is_matrix_product(first)};
    chain.inputs.resize(kChainAddend + 1);
    if (chain.is_of_matrices) std::swap(chain.inputs[2], chain.inputs[kChainBias]);
    while (try_extending(chain)) {
    }
    if (chain.calls.size() == 1) return;
    if (chain.inputs[kChainShift] && !chain.inputs[kChainScale]) {
      const std::vector<float> ones(trace_.layout(chain.inputs[kChainShift]).numel(), 1);
      chain.steps.scale = Tensor::from<float>(ones, {std::ssize(ones)});
    }
    Call& last = trace_.calls[chain.calls.back()];
    last.op = Ref<const Op>::share(
        *Op::make<WithEpilogue>(first.op, Spec::like(trace_.layout(own), DType::Float32), chain.steps));
    last.input_count = chain.inputs.size();
    last.places = std::move(chain.inputs);
    last.places.push_back({chain.result.buffer, own.layout, chain.result.offset});
    chain.calls.pop_back();
    for (const int joined : chain.calls) is_joined_[joined] = true;
  }

  // With the next call that uses its result.
  bool try_extending(Chain& chain) const {
    const std::vector<int>& uses = uses_[chain.result.buffer];
    const auto next = std::ranges::upper_bound(uses, chain.calls.back());
    if (next == uses.end() || is_joined_[*next] || chain.steps.bounds || chain.steps.activation) return false;
    if (!can_wait(trace_, {chain.inputs.begin(), chain.inputs.end()}, chain.calls.back(), *next))
      return false;
    const Call& call = trace_.calls[*next];
    const auto* op = dynamic_cast<const Pointwise*>(call.op.get());
    const Place& output = call.places.back();
    if (op && chain.is_of_matrices && has_same_rows(output, chain.result))
      chain.result.layout = output.layout;
    if (!op || !lie_alike(output, chain.result)) return false;
    const bool is_only_reader =
        trace_.buffers[chain.result.buffer].kind == Buffer::Temporary && uses.back() == *next;
    const bool is_new = trace_.buffers[output.buffer].kind != Buffer::Outside &&
                        std::ranges::count(call.inputs(), output.buffer, &Place::buffer) == 0 &&
                        uses_[output.buffer].front() == *next;
    if (!is_same(output, chain.result) && !(is_only_reader && is_new)) return false;
    if (std::ranges::count(call.inputs(), chain.result.buffer, &Place::buffer) != 1) return false;
    if (!try_taking(chain, op->fn(), call)) return false;
    chain.calls.push_back(*next);
    chain.result = output;
    return true;
  }

  // The steps come in the epilogue's order, each at most once.
  bool try_taking(Chain& chain, Fn fn, const Call& call) const {
    const std::span<const Place> in = call.inputs();
    const int side = fn == Fn::Add && !is_same(in[0], chain.result) ? 1 : 0;
    if (!is_same(in[side], chain.result)) return false;
    const auto can_shift_by = [&](const Place& shift) {
      return !chain.inputs[kChainShift] && !chain.inputs[kChainAddend] && is_per_channel(shift, chain);
    };
    if (fn == Fn::MulAdd) {
      if (!is_per_channel(in[1], chain) || !can_shift_by(in[2])) return false;
      chain.inputs[kChainScale] = in[1];
      chain.inputs[kChainShift] = in[2];
      return true;
    }
    if (fn == Fn::Add) {
      const bool shifts = can_shift_by(in[1 - side]);
      if (!shifts && (chain.inputs[kChainAddend] || !lie_alike(in[1 - side], chain.result))) return false;
      chain.inputs[shifts ? kChainShift : kChainAddend] = in[1 - side];
      return true;
    }
    constexpr Fn kActivations[] = {Fn::Gelu, Fn::GeluTanh, Fn::Silu, Fn::Sigmoid, Fn::Tanh};
    if (std::ranges::count(kActivations, fn) > 0) {
      chain.steps.activation = fn;
      return true;
    }
    chain.steps.bounds = bounds_of(fn, call);
    return chain.steps.bounds.has_value();
  }

  Bounds bounds_of(Fn fn, const Call& call) const {
    if (fn == Fn::Relu || fn == Fn::Relu6) return std::pair(0.0F, fn == Fn::Relu ? INFINITY : 6.0F);
    const auto is_fixed = [&](const Place& place) {
      return trace_.buffers[place.buffer].kind == Buffer::Constant && trace_.layout(place).is_number();
    };
    if (fn != Fn::Clamp || !is_fixed(call.places[1]) || !is_fixed(call.places[2])) return std::nullopt;
    const Rehearsal rehearsal(trace_, call);
    const std::pair bounds(kernels::read<float>(rehearsal.inputs()[1]),
                           kernels::read<float>(rehearsal.inputs()[2]));
    return bounds.first <= bounds.second ? Bounds(bounds) : std::nullopt;
  }

  bool is_host_float(const Place& place) const {
    return trace_.device(place) == Device::Cpu && trace_.layout(place).dtype() == DType::Float32;
  }
  bool lie_alike(const Place& place, const Place& result) const {
    const Tensor& layout = trace_.layout(place);
    return is_host_float(place) && layout.shape() == trace_.layout(result).shape() &&
           layout.has_strides(trace_.layout(result).strides());
  }
  bool is_same(const Place& place, const Place& result) const {
    return place.buffer == result.buffer && place.offset == result.offset && lie_alike(place, result);
  }
  // As a matrix product's result has when its batch is viewed in another shape.
  bool has_same_rows(const Place& place, const Place& result) const {
    const Tensor& layout = trace_.layout(place);
    return layout.rank() > 0 && layout.is_contiguous() && layout.numel() == trace_.layout(result).numel() &&
           layout.size(-1) == trace_.layout(result).size(-1);
  }
  bool is_per_channel(const Place& place, const Chain& chain) const {
    const Tensor& values = trace_.layout(place);
    const Tensor& result = trace_.layout(chain.result);
    const int dim = chain.is_of_matrices ? -1 : 1 - result.rank();
    return is_host_float(place) && values.is_contiguous() && values.numel() == result.size(dim) &&
           values.rank() >= -dim && values.size(dim) == result.size(dim);
  }

  Trace& trace_;
  std::vector<std::vector<int>> uses_;  // the calls that use each buffer
  std::vector<bool> is_joined_;         // to a later call
};

}  // namespace

void join_epilogues(Trace& trace) {
  if (std::ranges::any_of(trace.calls, is_product)) EpilogueJoiner(trace).join_all();
}

const kernels::Convolution* convolution_of(const Call& call) {
  if (const auto* joined = dynamic_cast<const WithEpilogue*>(call.op.get())) return joined->convolution();
  return call.op ? settings_if_convolution(*call.op) : nullptr;
}

std::vector<bool> coefficient_buffers(const Trace& trace) {
  if (std::ranges::none_of(trace.calls, has_coefficients)) return {};
  std::vector<int> writes(trace.buffers.size());
  for (const Call& call : trace.calls) {
    for (const Place& place : call.outputs()) {
      if (place) ++writes[place.buffer];
    }
  }
  std::vector<bool> is_fixed;
  for (const Buffer& buffer : trace.buffers)
    is_fixed.push_back(buffer.kind == Buffer::Constant ||
                       (buffer.kind == Buffer::Outside && !buffer.is_written));
  const auto is_fixed_place = [&](const Place& place) {
    return place && is_fixed[place.buffer] && trace.device(place) == Device::Cpu;
  };
  for (const Call& call : trace.calls) {
    if (!dynamic_cast<const Pointwise*>(call.op.get())) continue;
    const int result = call.places.back().buffer;
    is_fixed[result] = trace.buffers[result].kind == Buffer::Temporary && writes[result] == 1 &&
                       std::ranges::all_of(call.inputs(), is_fixed_place);
  }
  std::vector<bool> is_wanted(trace.buffers.size());
  for (const Call& call : std::views::reverse(trace.calls)) {
    const bool makes_one = call.op && std::ranges::any_of(call.outputs(), [&](const Place& place) {
                             return place && is_wanted[place.buffer];
                           });
    for (int i = 0; i < call.input_count; ++i) {
      const bool is_one = (i == kChainScale || i == kChainShift) && has_coefficients(call);
      if ((makes_one || is_one) && is_fixed_place(call.places[i])) is_wanted[call.places[i].buffer] = true;
    }
  }
  return is_wanted;
}

std::vector<std::vector<int>> uses_of_buffers(const Trace& trace) {
  std::vector<std::vector<int>> uses(trace.buffers.size());
  for (int number = 0; number < std::ssize(trace.calls); ++number) {
    for (const Place& place : trace.calls[number].places) {
      if (place) uses[place.buffer].push_back(number);
    }
  }
  return uses;
}

bool can_wait(const Trace& trace, std::span<const Place> inputs, int from, int until) {
  constexpr int kLongestWait = 64;  // which keeps the search short
  if (until - from > kLongestWait) return false;
  for (int number = from + 1; number < until; ++number) {
    for (const Place& written : trace.calls[number].outputs()) {
      const auto is_written = [&](const Place& input) {
        return input && written && trace.buffers[input.buffer].family == trace.buffers[written.buffer].family;
      };
      if (std::ranges::any_of(inputs, is_written)) return false;
    }
  }
  return true;
}

}  // namespace tg::replay
