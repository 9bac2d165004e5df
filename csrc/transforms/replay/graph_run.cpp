#include "transforms/replay/graph_run.h"

#include "cuda/elementwise/copies.h"
#include "ops/nn/optimizers.h"

namespace tg::replay {
namespace {

constexpr int64_t kRoomAlignment = 256;

bool has_any_on(Device device, const Operands& tensors) {
  for (int i = 0; i < tensors.size(); ++i) {
    if (tensors[i] && tensors[i].device() == device) return true;
  }
  return false;
}

bool uses_gpu(const Step& step) {
  return has_any_on(Device::Cuda, step.in) || has_any_on(Device::Cuda, step.out);
}

// An optimizer's kernel reads its settings and raises its step counts as part of the host's work, by itself.
bool is_update(const Step& step) { return step.op && is_parameter_update(*step.op); }

// The same layout in the graph's inbox, which takes the host's elements before each launch.
Tensor through_inbox(const Tensor& on_host) {
  const ByteRange range = ByteRange::of(on_host);
  const Tensor room = cuda::from_host(range.end - range.begin, [on_host, range](std::byte* to) {
    std::memcpy(to, on_host.bytes() + range.begin, range.end - range.begin);
  });
  Tensor result(Ref<Storage>::share(room.storage()), -range.begin, on_host.shape(), on_host.strides(),
                on_host.dtype());
  if (on_host.is_number()) result.mark_as_number();
  return result;
}

}  // namespace

GraphRun::GraphRun(std::span<const Step> steps, std::vector<Port> ports) : steps_(steps) {
  for (Port& port : ports) ports_.push_back({std::move(port)});
  // The host's steps go first, so one that failed would leave undone the GPU's steps before it.
  bool is_after_gpu = false;
  for (const Step& step : steps) {
    is_after_gpu |= uses_gpu(step);
    is_possible_ &= !(is_after_gpu && !uses_gpu(step) && step.op && step.op->can_fail(step.in));
  }
}

// A parameter may move once, as when a checkpoint is loaded. What moves again is an argument, and gets a
// room.
bool GraphRun::has_moved(Watched& port) {
  if (port.offset_in_arena >= 0 || port.own_room || port.address == port.stand_in->data()) return false;
  if (port.address && ++port.moves > 1) {
    is_possible_ &= port.can_have_room;
    if (port.can_have_room)
      port.own_room = Storage::create(port.range.end - port.range.begin + kRoomAlignment, Device::Cuda);
  }
  return true;
}

bool GraphRun::try_run(std::byte* arena) {
  bool is_stale = std::exchange(arena_, arena) != arena;
  for (Watched& port : ports_) is_stale |= has_moved(port);
  if (is_stale) graph_ = nullptr;
  if (!graph_ && is_possible_) capture();
  if (graph_) graph_->launch();
  return graph_ != nullptr;
}

// The steps are captured while the stand-ins name the rooms. The copies look at them when the graph is
// launched.
void GraphRun::capture() {
  std::vector<cuda::MovingCopy> arrivals, departures;  // NOLINT(readability-isolate-declaration)
  for (Watched& port : ports_) {
    port.address = port.stand_in->data();
    if (port.offset_in_arena < 0 && !port.own_room) continue;
    const ByteRange range = port.range;
    const Ref<Storage> room = Storage::stand_in(Device::Cuda);
    // The first element of an argument is aligned in its room.
    room->redirect(port.own_room
                       ? port.own_room->data() + ceil_div(-range.begin, kRoomAlignment) * kRoomAlignment
                       : arena_ + port.offset_in_arena);
    const Tensor outside = bytes_in(port.stand_in, range.begin, range.end - range.begin);
    const Tensor inside = bytes_in(room, range.begin, range.end - range.begin);
    if (port.own_room) arrivals.push_back({outside, inside});
    if (port.is_written) departures.push_back({inside, outside});
    port.stand_in->redirect(room->data());
  }
  const auto restore = [&] {
    for (const Watched& port : ports_) port.stand_in->redirect(port.address);
  };
  try {
    graph_ = cuda::Graph::capture([&] {
      cuda::copy_moving(std::move(arrivals));
      queue_steps();
      cuda::copy_moving(std::move(departures));
    });
  } catch (...) {
    restore();
    throw;
  }
  restore();
  is_possible_ = graph_ != nullptr;
}

void GraphRun::queue_steps() const {
  for (const Step& step : steps_) {
    if (step.is_mark()) continue;
    if (!uses_gpu(step)) {
      cuda::Graph::capturing()->add_host_work([&step] { step.run(); });
      continue;
    }
    // Only a constant has memory of its own.
    std::deque<Tensor> sent;
    Operands inputs;
    for (int i = 0; i < step.in.size(); ++i) {
      const Tensor& input = step.in[i];
      const bool varies = input && input.device() == Device::Cpu && input.storage().is_borrowed();
      inputs.add(varies && !is_update(step) ? sent.emplace_back(through_inbox(input)) : input);
    }
    step.run_on(inputs);
  }
}

}  // namespace tg::replay
