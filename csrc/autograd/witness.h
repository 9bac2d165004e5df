// How a recording learns of every kernel, Var and gradient that this thread uses.
#pragma once

#include <string_view>

#include "autograd/op.h"
#include "core/function_ref.h"
#include "core/witness.h"

namespace tg {

class Witness : public MemoryWitness {
 public:
  // Calls `kernel`, which runs the op. `are_new` says that the outputs were allocated for it.
  virtual void run(const Op& op, const Operands& in, const Operands& out, bool are_new,
                   FunctionRef<void()> kernel) = 0;
  // Before anything looks at the Var, or changes it.
  virtual void before_using(const Var& var) = 0;
  virtual void before_using(const GradientCell& cell, bool is_read) = 0;
  // Python is about to get the elements, or with `is_shared` their memory.
  virtual void before_exporting(const char* op, const Tensor& tensor, bool is_shared) = 0;
  // Whether the elements may be others in the next run.
  virtual bool varies(const Tensor& tensor) = 0;
  // `copy` takes the place of a view of `source`, so a write to either would tell them apart.
  virtual void stands_for_view(const Tensor& copy, const Tensor& source) = 0;
  // Lets the call go on, but no recording will stand for later ones. `why` starts with "it".
  virtual void give_up(const char* why) = 0;
  // Throws. `what` completes "the function ...".
  virtual void refuse(std::string_view what) = 0;

  // A level that is offered every op, whoever owns its inputs.
  Level* tracer = nullptr;
};

// Null unless this thread is being recorded.
inline Witness* witness() { return static_cast<Witness*>(memory_witness()); }

inline Level* open_tracer() { return witness() ? witness()->tracer : nullptr; }

inline void note_export(const char* op, const Tensor& tensor, bool is_shared = false) {
  if (Witness* recording = witness()) recording->before_exporting(op, tensor, is_shared);
}

// The number of its entries changes from step to step, and a recording holds fixed shapes.
inline void note_sparse_gradient() {
  if (Witness* recording = witness()) recording->give_up("it has a sparse gradient");
}

// For work that a replay would skip.
inline void refuse_recording(std::string_view what) {
  if (Witness* recording = witness()) recording->refuse(what);
}

}  // namespace tg
