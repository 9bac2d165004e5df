// A trace made ready to run: fused, with its memory planned and every operand built once.
#pragma once

#include <deque>

#include "transforms/replay/fusion.h"

namespace tg::replay {

// The memory for temporaries. Programs that never run at the same time may share one.
class Arena {
 public:
  std::byte* reserve(int64_t bytes);

 private:
  Ref<Storage> memory_;
};

class Program {
 public:
  struct Statistics {
    int64_t recorded = 0, kept = 0, stages = 0, arena_bytes = 0;
  };
  // What one run leaves, even if it throws.
  struct Progress {
    std::vector<Ref<Storage>> results;  // by `result_number`; null until they are made
    int time = 0;                       // every call before this one has finished
  };

  explicit Program(Trace trace);

  // Names the memory of an Outside buffer for the next run.
  void locate(int buffer, std::byte* first) { stand_ins_[buffer]->redirect(first); }
  // `at_mark` gets the mark's number. `poll` is called between stages, every so much work, and may throw.
  void run(Arena& arena, Progress& progress, FunctionRef<void(int)> at_mark, FunctionRef<void()> poll);

  // Without its calls and constants.
  const Trace& trace() const { return trace_; }
  int result_number(int buffer) const { return result_numbers_.at(buffer); }
  const Statistics& statistics() const { return statistics_; }

 private:
  struct Step {
    Ref<const Op> op;
    Operands in, out;
    std::unique_ptr<FusedRun> fused;  // in place of the op; with neither, it is a mark
    SmallVector<int, 1> new_results;  // buffers
    int time = 0;
    bool polls = false;
  };

  void add_steps(const std::vector<Stage>& stages);
  void make_result(int buffer, Progress& progress);

  Trace trace_;
  std::vector<Step> steps_;
  std::deque<Tensor> operands_;
  std::vector<Ref<Storage>> stand_ins_;  // of the Outside and Result buffers
  Ref<Storage> arena_ = Storage::stand_in(Device::Cpu);
  std::map<int, int> result_numbers_;
  Statistics statistics_;
};

}  // namespace tg::replay
