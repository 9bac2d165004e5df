#include "transforms/replay/epilogues.h"

#include <cmath>

#include "autograd/families.h"
#include "autograd/pointwise.h"
#include "core/memory_format.h"
#include "kernels/convert.h"
#include "kernels/host/precision.h"
#include "ops/nn/convolution.h"

namespace tg::replay {
namespace {

using Bounds = std::optional<std::pair<float, float>>;

class ConvolutionWithEpilogue final : public Constant {
 public:
  ConvolutionWithEpilogue(const char* name, const kernels::Convolution& settings, Spec result, Bounds bounds)
      : Constant(name), settings_(settings), result_(std::move(result)), bounds_(bounds) {}

  const kernels::Convolution& settings() const { return settings_; }
  Specs infer(const Operands&) const override { return {result_}; }
  void run(const Operands& in, const Operands& out) const override {
    const kernels::AllowedRounding rounding(false);
    cpu::convolve_with_epilogue(settings_, in[kChainImage], in[kChainWeight], in[kChainBias],
                                {in[kChainScale], in[kChainShift], in[kChainAddend], bounds_}, out[0]);
  }

 private:
  kernels::Convolution settings_;
  Spec result_;
  Bounds bounds_;
};

class EpilogueJoiner {
 public:
  explicit EpilogueJoiner(Trace& trace)
      : trace_(trace), uses_(uses_of_buffers(trace)), is_joined_(trace.calls.size()) {}

  // From the end, so that a sum of two convolutions goes to the later one, and neither has to wait.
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
    Bounds bounds;
  };

  void join_from(int number) {
    const Call& first = trace_.calls[number];
    const kernels::Convolution* settings = first.op ? settings_if_convolution(*first.op) : nullptr;
    if (!settings || !is_host_float(first.places.back())) return;
    const Tensor& result = trace_.layout(first.places.back());
    if (!has_channels_last(result) || trace_.layout(first.places[kChainImage]).numel() == 0 ||
        !cpu::can_have_epilogue(*settings, trace_.layout(first.places[kChainWeight])))
      return;
    Chain chain{{number}, {first.inputs().begin(), first.inputs().end()}, first.places.back(), {}};
    chain.inputs.resize(kChainAddend + 1);
    while (try_extending(chain)) {
    }
    if (chain.calls.size() == 1) return;
    Call& last = trace_.calls[chain.calls.back()];
    last.op = Ref<const Op>::share(*Op::make<ConvolutionWithEpilogue>(
        first.op->name(), *settings, Spec::like(result, result.dtype()), chain.bounds));
    last.input_count = chain.inputs.size();
    last.places = std::move(chain.inputs);
    last.places.push_back(chain.result);
    chain.calls.pop_back();
    for (const int joined : chain.calls) is_joined_[joined] = true;
  }

  // With the next call that uses its result.
  bool try_extending(Chain& chain) const {
    const std::vector<int>& uses = uses_[chain.result.buffer];
    const auto next = std::ranges::upper_bound(uses, chain.calls.back());
    if (next == uses.end() || is_joined_[*next] || chain.bounds) return false;
    if (!can_wait(trace_, {chain.inputs.begin(), chain.inputs.end()}, chain.calls.back(), *next))
      return false;
    const Call& call = trace_.calls[*next];
    const auto* op = dynamic_cast<const Pointwise*>(call.op.get());
    const Place& output = call.places.back();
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
    if (fn == Fn::MulAdd) {
      if (chain.inputs[kChainScale] || chain.inputs[kChainAddend]) return false;
      if (!is_per_channel(in[1], chain.result) || !is_per_channel(in[2], chain.result)) return false;
      chain.inputs[kChainScale] = in[1];
      chain.inputs[kChainShift] = in[2];
      return true;
    }
    if (fn == Fn::Add) {
      if (chain.inputs[kChainAddend] || !lie_alike(in[1 - side], chain.result)) return false;
      chain.inputs[kChainAddend] = in[1 - side];
      return true;
    }
    chain.bounds = bounds_of(fn, call);
    return chain.bounds.has_value();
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
  bool is_per_channel(const Place& place, const Place& result) const {
    const Tensor& values = trace_.layout(place);
    const Tensor& images = trace_.layout(result);
    return is_host_float(place) && values.is_contiguous() && values.numel() == images.size(1) &&
           values.rank() >= images.rank() - 1 && values.size(1 - images.rank()) == images.size(1);
  }

  Trace& trace_;
  std::vector<std::vector<int>> uses_;  // the calls that use each buffer
  std::vector<bool> is_joined_;         // to a later call
};

}  // namespace

void join_epilogues(Trace& trace) {
  if (std::ranges::any_of(trace.calls, convolution_of)) EpilogueJoiner(trace).join_all();
}

const kernels::Convolution* convolution_of(const Call& call) {
  if (const auto* joined = dynamic_cast<const ConvolutionWithEpilogue*>(call.op.get()))
    return &joined->settings();
  return call.op ? settings_if_convolution(*call.op) : nullptr;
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
