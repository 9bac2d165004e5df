#include "transforms/replay/trace.h"

#include <ranges>

#include "autograd/families.h"
#include "kernels/copy.h"

namespace tg::replay {
namespace {

class Restore final : public Constant {
 public:
  Restore() : Constant("restore") {}
  Specs infer(const Operands& in) const override { return {{in[0].shape(), in[0].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override { kernels::copy(in[0], out[0]); }
  bool is_copy() const override { return true; }
};
const Restore restore_op;

}  // namespace

Tensor Trace::tensor(const Place& place, Ref<Storage> storage, int64_t shift) const {
  const Tensor& like = layout(place);
  Tensor result(std::move(storage), place.offset + shift, like.shape(), like.strides(), like.dtype());
  if (like.is_number()) result.mark_as_number();
  if (like.is_provisional()) result.mark_as_provisional();
  return result;
}

void Trace::add_copy(const Place& from, const Place& to) {
  calls.push_back({Ref<const Op>::share(restore_op), {from, to}, 1, static_cast<int>(calls.size())});
}

ByteRange ByteRange::of(const Tensor& layout, int64_t offset) {
  const int64_t size = item_size(layout.dtype());
  if (layout.is_contiguous()) return {offset, offset + layout.numel() * size};
  const Extent extent = extent_of(layout.shape(), layout.strides());
  return {offset + extent.lowest * size, offset + (extent.highest + 1) * size};
}

Rehearsal::Rehearsal(const Trace& trace, const Call& call) {
  for (const Place& place : call.inputs()) {
    const Buffer* buffer = place ? &trace.buffers[place.buffer] : nullptr;
    tensors_.push_back(
        buffer ? trace.tensor(place, buffer->contents ? buffer->contents : Storage::stand_in(buffer->device))
               : Tensor());
  }
  for (const Tensor& tensor : tensors_) inputs_.add(tensor);
}

void drop_dead_calls(Trace& trace) {
  std::vector<bool> is_needed;
  for (const Buffer& buffer : trace.buffers) is_needed.push_back(buffer.kind != Buffer::Temporary);
  const auto is_needed_place = [&](const Place& place) { return place && is_needed[place.buffer]; };
  std::vector<bool> is_kept(trace.calls.size());
  for (const Call& call : std::views::reverse(trace.calls)) {
    if (call.op && std::ranges::none_of(call.outputs(), is_needed_place) &&
        !call.op->can_fail(Rehearsal(trace, call).inputs()))
      continue;
    is_kept[call.time] = true;
    // Outputs too: a write in place may leave some of the old elements.
    for (const Place& place : call.places) {
      if (place) is_needed[place.buffer] = true;
    }
  }
  std::erase_if(trace.calls, [&](const Call& call) { return !is_kept[call.time]; });
}

}  // namespace tg::replay
