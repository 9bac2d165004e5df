// A trace made ready to run: fused, with its memory planned and every operand built once.
#pragma once

#include <deque>

#include "transforms/replay/graph_run.h"

namespace tg::replay {

// The memory for temporaries. Programs that never run at the same time may share one.
class Arena {
 public:
  std::byte* reserve(Device device, int64_t bytes);
  // They share the packed forms of a weight too, for as long as one of them holds those.
  std::shared_ptr<cpu::KeptWeights> packed_forms(Storage& storage);

 private:
  std::map<const Storage*, std::weak_ptr<cpu::KeptWeights>> packed_;
  Ref<Storage> memory_[2];  // of the CPU and of the GPU
};

class Program {
 public:
  struct Statistics {
    int64_t recorded = 0, kept = 0, stages = 0, arena_bytes = 0;
    bool is_graph = false;  // whether the last run was one CUDA graph
  };
  // What one run leaves, even if it throws.
  struct Progress {
    CachedVector<Ref<Storage>> results;  // by `result_number`; null until they are made
    int time = 0;                        // every call before this one has finished
  };

  explicit Program(Trace trace);

  // Names the memory of an Outside buffer for the next run.
  void locate(int buffer, std::byte* first) { stand_ins_[buffer]->redirect(first); }
  // Says which storage that memory is in. If it is a weight that stands still, it is then packed only once,
  // and so are coefficients made.
  void watch(int buffer, Storage& storage, Arena& arena);
  // `at_mark` gets the mark's number. `poll` is called between stages, every so much work, and may throw.
  void run(Arena& arena, Progress& progress, FunctionRef<void(int)> at_mark, FunctionRef<void()> poll);

  // Without its calls and constants.
  const Trace& trace() const { return trace_; }
  int result_number(int buffer) const { return result_numbers_.at(buffer); }
  // Whether a run is worth handing the host's lock to other threads.
  bool is_long() const { return is_long_ || graph_; }
  const Statistics& statistics() const { return statistics_; }

 private:
  void add_steps(const std::vector<Stage>& stages);
  WeightBuffer& weight_buffer(int buffer);
  const WeightBuffer* weights_of(const Call& call);
  void prepare_graph(const std::vector<Stage>& stages);
  bool try_graph(Progress& progress, FunctionRef<void(int)> at_mark);
  void make_result(int buffer, Progress& progress);

  Trace trace_;
  std::vector<Step> steps_;
  std::deque<Tensor> operands_;
  std::vector<std::unique_ptr<WeightBuffer>> weights_;  // by buffer, and mostly null
  int64_t weight_bytes_ = 0;
  int sources_ = 0, steady_sources_ = 0;  // of the coefficients: all, and those found unchanged for this run
  bool has_coefficients_ = false;         // from the last run, which came to its end
  std::vector<Ref<Storage>> stand_ins_;   // of the Outside and Result buffers
  Ref<Storage> arenas_[2] = {Storage::stand_in(Device::Cpu), Storage::stand_in(Device::Cuda)};
  int64_t arena_bytes_[2] = {};
  std::unique_ptr<GraphRun> graph_;  // null without steps on the GPU
  std::map<int, int> result_numbers_;
  bool is_long_ = false;
  Statistics statistics_;
};

}  // namespace tg::replay
