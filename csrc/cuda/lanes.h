// Lets the independent steps of a graph run side by side, since a small kernel leaves most of the GPU idle.
//
// A lane is a stream that is being captured. A step goes to the lane that ends in a step that it needs, if
// there is one, and its lane first waits for whatever else it needs. So a backward pass stays in one lane,
// and the gradients of its weights branch off.
#pragma once

#include "cuda/libraries.h"

namespace tg::kernels::cuda {

class Lanes {
 public:
  static constexpr int kCount = 4;

  Lanes();
  Lanes(const Lanes&) = delete;
  Lanes& operator=(const Lanes&) = delete;
  ~Lanes();

  // The capture begins and ends in lane 0.
  int current() const { return current_; }
  Handle stream() const { return lanes_[current_].stream; }

  // What is queued from here on reads and writes no tensors but these, and memory of its own.
  void begin_step(const Operands& in, const Operands& out);
  // What is queued from here on comes after all that came before, and ahead of all later steps.
  void join();

 private:
  struct Access {
    uintptr_t begin, end;
    bool is_write;
  };
  struct Step {
    int number;
    std::vector<Access> accesses;  // none for a join, which conflicts with everything
    Handle end = nullptr;          // an event
  };
  struct Lane {
    Handle stream = nullptr;
    std::vector<Step> steps;
    int waited[kCount] = {};  // for how many steps of each lane
  };

  static int steps_needed(const Lane& lane, const Step& step);
  void begin(Step step, int lane, const int (&needed)[kCount]);

  Lane lanes_[kCount];
  int current_ = 0, step_count_ = 0;
};

}  // namespace tg::kernels::cuda
