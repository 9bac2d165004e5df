#include "transforms/replay/program.h"

#include <numeric>
#include <set>

#include "transforms/replay/arena.h"
#include "transforms/replay/epilogues.h"
#include "transforms/replay/image_slices.h"

namespace tg::replay {
namespace {

// In elements: well under a millisecond of simple work, and far more than a look at the clock.
constexpr int64_t kWorkBetweenPolls = 1 << 18;
constexpr int64_t kLongProgram = 1 << 13;
constexpr int64_t kWorkOfAStep = 256;
constexpr int64_t kGpuStep = 256;
// The recorded call left its memory in the allocator's cache, where a replay has no use for it. Beyond these
// sizes, it is given back before more is taken.
constexpr int64_t kLargeArena = 1 << 19, kLongTrace = 2000;
// A packed form is a second copy, so a large model keeps only so many bytes of its weights packed.
constexpr int64_t kMostPackedWeights = 256 << 20;

// Whether the op is a product on whose second input, the weight, the CPU's kernel spends time packing.
bool packs_its_weight(const Op& op) {
  const std::string_view name = op.name();
  return name == "linear" || name == "matmul" || name.starts_with("conv");
}

void for_each_place(const Stage& stage, FunctionRef<void(const Place&)> visit) {
  const auto visit_call = [&](const Call& call) {
    for (const Place& place : call.places) {
      if (place) visit(place);
    }
  };
  if (stage.elements.empty()) visit_call(*stage.call);
  for (const Element& element : stage.elements) visit_call(*element.call);
}

std::vector<Lifetime> lifetimes_in(const Trace& trace, const std::vector<Stage>& stages) {
  std::vector<Lifetime> lifetimes(trace.buffers.size());
  for (int s = 0; s < std::ssize(stages); ++s) {
    for_each_place(stages[s], [&](const Place& place) {
      Lifetime& lifetime = lifetimes[place.buffer];
      if (lifetime.first < 0) lifetime.first = s;
      lifetime.last = s;
    });
  }
  return lifetimes;
}

// Lets a run's outputs overwrite the inputs that it is the last to read, whose blocks are in the cache
// already. `owners` gets, for each such output, the buffer whose room it takes.
void share_within_run(const Trace& trace, const Stage& stage, int number, std::vector<Lifetime>& lifetimes,
                      std::vector<int>& owners) {
  const auto is_whole = [&](const Place& place) {
    const Tensor& layout = trace.layout(place);
    return layout.numel() * item_size(layout.dtype()) == trace.buffers[place.buffer].bytes;
  };
  const auto has_room = [&](int buffer) { return lifetimes[owners[buffer]].bytes > 0; };
  // Null for a buffer that is not always read position by position.
  std::map<int, const Element*> last_uses;
  const auto note = [&](const Place& place, bool is_direct, const Element& element) {
    const Element*& last = last_uses.try_emplace(place.buffer, &element).first->second;
    last = last && is_direct && is_whole(place) ? &element : nullptr;
  };
  for (const Element& element : stage.elements) {
    for (int i = 0; i < element.plan.inputs; ++i)
      note(element.input(i), element.accesses[i] == Element::Access::Direct, element);
    note(element.output(), true, element);
  }
  std::map<DType, std::vector<int>> vacant;
  std::set<int> written;
  for (const Element& element : stage.elements) {
    for (int i = 0; i < element.plan.inputs; ++i) {
      const int buffer = element.input(i).buffer;
      if (last_uses[buffer] != &element || !has_room(buffer) || lifetimes[buffer].last != number) continue;
      last_uses[buffer] = nullptr;
      if (buffer != element.output().buffer)
        vacant[trace.layout(element.input(i)).dtype()].push_back(owners[buffer]);
    }
    const int output = element.output().buffer;
    std::vector<int>& rooms = vacant[trace.layout(element.output()).dtype()];
    Lifetime& lifetime = lifetimes[output];
    const bool is_new = lifetime.first == number && written.insert(output).second;
    if (!is_new || lifetime.bytes == 0 || rooms.empty() || !is_whole(element.output())) continue;
    owners[output] = rooms.back();
    rooms.pop_back();
    lifetimes[owners[output]].last = lifetime.last;
    lifetime.bytes = 0;
  }
}

}  // namespace

std::byte* Arena::reserve(Device device, int64_t bytes) {
  Ref<Storage>& memory = memory_[static_cast<int>(device)];
  if (!memory || memory->bytes() < bytes) {
    memory = {};
    if (device == Device::Cpu && bytes > kLargeArena) release_cached_memory();
    memory = Storage::create(std::max<int64_t>(bytes, 2 * kSmallBlock), device);
  }
  return memory->data();
}

std::shared_ptr<cpu::KeptWeights> Arena::packed_forms(Storage& storage) {
  if (const auto entry = packed_.find(&storage); entry != packed_.end() && !entry->second.expired())
    return entry->second.lock();
  std::erase_if(packed_, [](const auto& entry) { return entry.second.expired(); });
  auto forms = std::make_shared<cpu::KeptWeights>();
  forms->storage = Ref<Storage>::share(storage);
  packed_[&storage] = forms;
  return forms;
}

Program::Program(Trace trace) : trace_(std::move(trace)) {
  const auto count_calls = [&] {
    return std::ranges::count_if(trace_.calls, [](const Call& call) { return call.op.get(); });
  };
  statistics_.recorded = count_calls();
  if (statistics_.recorded > kLongTrace) release_cached_memory();
  drop_dead_calls(trace_);
  statistics_.kept = count_calls();
  join_epilogues(trace_);
  slice_image_chains(trace_);
  stand_ins_.resize(trace_.buffers.size());
  for (int b = 0; b < std::ssize(trace_.buffers); ++b) {
    const Buffer::Kind kind = trace_.buffers[b].kind;
    if (kind == Buffer::Outside || kind == Buffer::Result)
      stand_ins_[b] = Storage::stand_in(trace_.buffers[b].device);
    if (kind == Buffer::Result) result_numbers_.emplace(b, result_numbers_.size());
  }
  const std::vector<Stage> stages = schedule(trace_);
  add_steps(stages);
  prepare_graph(stages);
  trace_.calls = std::deque<Call>();
  for (Buffer& buffer : trace_.buffers) buffer.contents = {};
}

void Program::add_steps(const std::vector<Stage>& stages) {
  std::vector<Lifetime> lifetimes = lifetimes_in(trace_, stages);
  const auto is_private = [&](int buffer) {
    const Lifetime& lifetime = lifetimes[buffer];
    return trace_.buffers[buffer].kind == Buffer::Temporary && lifetime.first == lifetime.last &&
           lifetime.first >= 0 && !stages[lifetime.first].elements.empty();
  };
  steps_.resize(stages.size());
  // Coefficients last from run to run, and so lie outside the arena.
  const std::vector<bool> coefficients = coefficient_buffers(trace_);
  const auto is_coefficient = [&](int buffer) { return !coefficients.empty() && coefficients[buffer]; };
  for (int b = 0; b < std::ssize(lifetimes); ++b) {
    Buffer& buffer = trace_.buffers[b];
    if (buffer.kind == Buffer::Temporary && !is_private(b)) {
      if (is_coefficient(b)) buffer.contents = Storage::create(buffer.bytes, Device::Cpu);
      lifetimes[b].bytes = buffer.contents ? 0 : buffer.bytes;
    }
    if (buffer.kind == Buffer::Outside && is_coefficient(b)) {
      weight_buffer(b).gives_coefficients = true;
      ++sources_;
    }
    if (buffer.kind == Buffer::Result && lifetimes[b].first >= 0)
      steps_[lifetimes[b].first].new_results.push_back(b);
  }
  std::vector<int> owners(lifetimes.size());
  std::iota(owners.begin(), owners.end(), 0);
  const auto is_on_gpu = [&](const Stage& stage) {
    return trace_.device(stage.call->places.back()) == Device::Cuda;
  };
  for (int s = 0; s < std::ssize(stages); ++s) {
    if (!stages[s].elements.empty() && !is_on_gpu(stages[s]))
      share_within_run(trace_, stages[s], s, lifetimes, owners);
  }
  ArenaPlan plans[2];
  for (const Device device : {Device::Cpu, Device::Cuda}) {
    const auto is_there = [&](const Buffer& buffer) { return buffer.device == device; };
    if (std::ranges::none_of(trace_.buffers, is_there)) continue;
    std::vector<Lifetime> there = lifetimes;
    for (size_t b = 0; b < there.size(); ++b) {
      // cuBLAS wants its operands to start at multiples of 256 bytes.
      if (device == Device::Cuda) there[b].bytes = ceil_div(there[b].bytes, kGpuStep) * kGpuStep;
      if (!is_there(trace_.buffers[b])) there[b] = {};
    }
    const auto d = static_cast<int>(device);
    plans[d] = plan_arena(there);
    statistics_.arena_bytes += arena_bytes_[d] = plans[d].bytes;
  }

  const auto tensor_at = [&](const Place& place) {
    if (!place) return Tensor();
    const Buffer& buffer = trace_.buffers[place.buffer];
    const auto d = static_cast<int>(buffer.device);
    if (buffer.kind == Buffer::Temporary && !buffer.contents)
      return trace_.tensor(place, arenas_[d], plans[d].offsets[owners[place.buffer]]);
    return trace_.tensor(place, buffer.contents ? buffer.contents : stand_ins_[place.buffer]);
  };
  const auto keep = [&](Tensor tensor) -> const Tensor& { return operands_.emplace_back(std::move(tensor)); };
  cpu::ConstantBlocks constants;
  int64_t work = 0;
  for (size_t s = 0; s < stages.size(); ++s) {
    const Call& call = *stages[s].call;
    Step& step = steps_[s];
    step.time = call.time;
    if (!stages[s].elements.empty()) {
      fuse(step, stages[s].elements, {trace_, tensor_at, is_private, keep, constants});
      step.makes_coefficients = std::ranges::all_of(stages[s].elements, [&](const Element& element) {
        return is_coefficient(element.output().buffer);
      });
      if (step.fused) work += step.fused->work();
    } else if ((step.op = call.op)) {
      step.weights = weights_of(call);
      for (const Place& place : call.inputs()) step.in.add(operands_.emplace_back(tensor_at(place)));
      for (const Place& place : call.outputs()) step.out.add(operands_.emplace_back(tensor_at(place)));
      for_each_place(stages[s], [&](const Place& place) { work += trace_.layout(place).numel(); });
    }
    statistics_.stages += call.op ? 1 : 0;
    work += kWorkOfAStep;
    step.polls = work >= kWorkBetweenPolls;
    is_long_ |= work >= kLongProgram;
    if (step.polls) work = 0;
  }
}

WeightBuffer& Program::weight_buffer(int buffer) {
  if (buffer >= std::ssize(weights_)) weights_.resize(buffer + 1);
  if (!weights_[buffer]) weights_[buffer] = std::make_unique<WeightBuffer>();
  return *weights_[buffer];
}

const WeightBuffer* Program::weights_of(const Call& call) {
  if (call.input_count < 2 || !call.places[1] || !packs_its_weight(*call.op)) return nullptr;
  const Place& weight = call.places[1];
  const Buffer& buffer = trace_.buffers[weight.buffer];
  if (buffer.kind != Buffer::Outside || buffer.device != Device::Cpu || buffer.is_written) return nullptr;
  if (weight.buffer >= std::ssize(weights_) || !weights_[weight.buffer]) {
    const int64_t bytes = trace_.layout(weight).numel() * item_size(trace_.layout(weight).dtype());
    if (weight_bytes_ + bytes > kMostPackedWeights) return nullptr;
    weight_bytes_ += bytes;
  }
  return &weight_buffer(weight.buffer);
}

// The version tells of every write, unless another library or process can reach the memory.
void Program::watch(int buffer, Storage& storage, Arena& arena) {
  if (buffer >= std::ssize(weights_) || !weights_[buffer]) return;
  auto& [packed, is_steady, gives_coefficients, version, first] = *weights_[buffer];
  if (!packed || packed->storage.get() != &storage) {
    packed = arena.packed_forms(storage);
    first = nullptr;
  }
  is_steady = std::exchange(packed->version, storage.version()) == storage.version() &&
              !storage.is_borrowed() && !storage.may_be_exposed() && !storage.has(Storage::kAddressed);
  // An array that is made on a saved storage seals it, which still shows when the array is gone.
  is_steady ? storage.set(Storage::kSaved) : packed->forms.clear();
  if (!gives_coefficients) return;
  steady_sources_ += is_steady && version == storage.version() && first == stand_ins_[buffer]->data();
  version = storage.version();
  first = is_steady ? stand_ins_[buffer]->data() : nullptr;
}

void Program::prepare_graph(const std::vector<Stage>& stages) {
  std::map<int, GraphRun::Port> ports;
  std::map<int, int64_t> bytes_used;
  bool uses_gpu = false;
  for (const Stage& stage : stages) {
    for_each_place(stage, [&](const Place& place) {
      const Buffer& buffer = trace_.buffers[place.buffer];
      const Tensor& layout = trace_.layout(place);
      uses_gpu |= buffer.device == Device::Cuda;
      if (buffer.device != Device::Cuda || !stand_ins_[place.buffer] || layout.numel() == 0) return;
      const ByteRange range = ByteRange::of(layout, place.offset);
      ByteRange& all = ports.try_emplace(place.buffer, GraphRun::Port{stand_ins_[place.buffer], range})
                           .first->second.range;
      all = {std::min({all.begin, range.begin, int64_t{0}}), std::max(all.end, range.end)};
      bytes_used[place.buffer] += layout.numel() * item_size(layout.dtype());
    });
  }
  if (!uses_gpu) return;
  std::map<int, int> members;
  std::set<int> written_families;
  for (const Buffer& buffer : trace_.buffers) {
    if (buffer.kind != Buffer::Outside) continue;
    ++members[buffer.family];
    if (buffer.is_written) written_families.insert(buffer.family);
  }
  std::vector<GraphRun::Port> listed;
  int64_t& arena_bytes = arena_bytes_[static_cast<int>(Device::Cuda)];
  for (auto& [number, port] : ports) {
    const Buffer& buffer = trace_.buffers[number];
    port.is_written = buffer.is_written || buffer.kind == Buffer::Result;
    // Rooms would part tensors that share memory, and a thin slice of a large tensor would bring all of it
    // along.
    const bool is_thin = port.range.end - port.range.begin > 4 * bytes_used[number] + kLargeArena;
    port.can_have_room =
        !is_thin && (members[buffer.family] == 1 || !written_families.contains(buffer.family));
    if (buffer.kind == Buffer::Result) {
      port.offset_in_arena = arena_bytes;
      arena_bytes += ceil_div(buffer.bytes, kGpuStep) * kGpuStep;
    }
    listed.push_back(std::move(port));
  }
  statistics_.arena_bytes = arena_bytes_[0] + arena_bytes;
  graph_ = std::make_unique<GraphRun>(steps_, std::move(listed));
}

// The marks come first, so that the gradients that they free make room for the new ones.
bool Program::try_graph(Progress& progress, FunctionRef<void(int)> at_mark) {
  if (!graph_->is_possible()) return false;
  for (int marks = 0; const Step& step : steps_) {
    if (step.is_mark()) at_mark(marks++);
  }
  for (const auto& [buffer, number] : result_numbers_) make_result(buffer, progress);
  return graph_->try_run(arenas_[static_cast<int>(Device::Cuda)]->data());
}

void Program::make_result(int buffer, Progress& progress) {
  Ref<Storage>& storage = progress.results[result_number(buffer)];
  storage = Storage::create(trace_.buffers[buffer].bytes, trace_.buffers[buffer].device);
  stand_ins_[buffer]->redirect(storage->data());
}

void Program::run(Arena& arena, Progress& progress, FunctionRef<void(int)> at_mark,
                  FunctionRef<void()> poll) {
  const bool keeps_coefficients = std::exchange(steady_sources_, 0) == sources_ && has_coefficients_;
  has_coefficients_ = false;
  progress.results.resize(result_numbers_.size());
  arenas_[0]->redirect(arena.reserve(Device::Cpu, arena_bytes_[0]));
  if (graph_) {
    arenas_[1]->redirect(arena.reserve(Device::Cuda, arena_bytes_[1]));
    statistics_.is_graph = try_graph(progress, at_mark);
    if (statistics_.is_graph) {
      progress.time = INT32_MAX;
      return;
    }
  }
  int marks = 0;
  for (const Step& step : steps_) {
    if (step.makes_coefficients && keeps_coefficients) continue;
    progress.time = step.time;
    for (const int buffer : step.new_results) make_result(buffer, progress);
    step.is_mark() ? at_mark(marks++) : step.run();
    if (step.polls) poll();
  }
  has_coefficients_ = true;
  // An empty result has no call.
  for (const auto& [buffer, number] : result_numbers_) {
    if (!progress.results[number]) make_result(buffer, progress);
  }
  progress.time = INT32_MAX;
}

}  // namespace tg::replay
