#include "transforms/replay/image_slices.h"

#include <map>

#include "core/memory_format.h"
#include "core/thread_pool.h"
#include "transforms/replay/epilogues.h"

namespace tg::replay {
namespace {

class ImageSlicer {
 public:
  explicit ImageSlicer(Trace& trace) : trace_(trace), uses_(uses_of_buffers(trace)) {}

  void slice_all() {
    std::map<int, std::vector<int>> chains;  // by their last call
    std::vector<bool> is_in_chain(trace_.calls.size());
    for (int number = 0; number < std::ssize(trace_.calls); ++number) {
      if (is_in_chain[number] || !can_slice(trace_.calls[number])) continue;
      std::vector<int> chain = chain_from(number);
      if (chain.size() == 1) continue;
      for (const int member : chain) is_in_chain[member] = true;
      const int last = chain.back();
      chains[last] = std::move(chain);
    }
    std::deque<Call> calls;
    for (int number = 0; number < std::ssize(trace_.calls); ++number) {
      if (!is_in_chain[number]) calls.push_back(std::move(trace_.calls[number]));
      if (chains.contains(number)) add_slices(chains[number], calls);
    }
    trace_.calls = std::move(calls);
  }

 private:
  // What the threads' own caches hold together.
  static int64_t cache_bytes() { return int64_t{thread_count()} << 20; }

  // Each slice reads the weights again, so they must be small.
  bool can_slice(const Call& call) const {
    const kernels::Convolution* settings = convolution_of(call);
    if (!settings || trace_.device(call.places.back()) != Device::Cpu) return false;
    const Tensor& result = trace_.layout(call.places.back());
    const Tensor& weight = trace_.layout(call.places[kChainWeight]);
    return result.dtype() == DType::Float32 && result.size(0) > 1 && has_channels_last(result) &&
           weight.numel() > 0 && weight.numel() <= (1 << 16) && cpu::treats_images_alike(*settings, weight);
  }

  std::vector<int> chain_from(int first) const {
    std::vector<int> chain{first};
    for (std::vector<Place> inputs;;) {
      const Call& call = trace_.calls[chain.back()];
      const Place& result = call.places.back();
      const Buffer& buffer = trace_.buffers[result.buffer];
      const std::vector<int>& uses = uses_[result.buffer];
      if (buffer.kind != Buffer::Temporary || buffer.bytes <= 2 * cache_bytes() || uses.size() != 2)
        return chain;
      const Call& next = trace_.calls[uses[1]];
      inputs.insert(inputs.end(), call.inputs().begin(), call.inputs().end());
      if (!can_slice(next) || next.places[kChainImage] != result ||
          !can_wait(trace_, inputs, chain.back(), uses[1]))
        return chain;
      chain.push_back(uses[1]);
    }
  }

  void add_slices(const std::vector<int>& chain, std::deque<Call>& calls) {
    const int64_t images = trace_.layout(trace_.calls[chain[0]].places.back()).size(0);
    int64_t image_bytes = 1;
    for (const int member : chain)
      image_bytes =
          std::max(image_bytes, trace_.buffers[trace_.calls[member].places.back().buffer].bytes / images);
    const int64_t most = std::max<int64_t>(cache_bytes() / image_bytes, 1);
    for (int64_t first = 0; first < images; first += most) {
      const int64_t count = std::min(most, images - first);
      for (const int member : chain) {
        Call call = trace_.calls[member];
        call.time = trace_.calls[chain.back()].time;
        Place& image = call.places[kChainImage];
        image = member == chain[0] ? slice_of(image, first, count) : calls.back().places.back();
        if (call.input_count > kChainAddend && call.places[kChainAddend])
          call.places[kChainAddend] = slice_of(call.places[kChainAddend], first, count);
        Place& result = call.places.back();
        const int64_t bytes = trace_.buffers[result.buffer].bytes / images * count;
        result = slice_of(result, first, count);
        if (member != chain.back()) {
          result = {static_cast<int>(trace_.buffers.size()), result.layout, 0};
          trace_.buffers.push_back({.is_written = true, .family = result.buffer, .bytes = bytes});
        }
        calls.push_back(std::move(call));
      }
    }
  }

  Place slice_of(const Place& place, int64_t first, int64_t count) {
    const Tensor whole = trace_.layout(place);
    trace_.layouts.emplace_back(Ref<Storage>(), 0, Shape{count} + whole.shape().last(whole.rank() - 1),
                                whole.strides(), whole.dtype());
    return {place.buffer, static_cast<int>(trace_.layouts.size()) - 1,
            place.offset + first * whole.stride(0) * item_size(whole.dtype())};
  }

  Trace& trace_;
  std::vector<std::vector<int>> uses_;
};

}  // namespace

void slice_image_chains(Trace& trace) {
  if (std::ranges::any_of(trace.calls, convolution_of)) ImageSlicer(trace).slice_all();
}

}  // namespace tg::replay
