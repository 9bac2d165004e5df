// A recorded step, which runs again with the effect of one more call of its function.
#pragma once

#include "transforms/replay/boundary.h"
#include "transforms/replay/program.h"

namespace tg::replay {

// Whether this thread has something open that has to see each op: a transform, tape, observer or recording.
bool must_run_eagerly();

// Its owner runs one recording of an arena at a time.
class Recording {
 public:
  Recording(Trace trace, Boundary boundary) : trace_(std::move(trace)), boundary_(std::move(boundary)) {}

  // Returns null and fills in the results, or else does nothing and says why the recording does not hold.
  // `poll` is called now and then, perhaps without the host's lock, and may throw.
  const char* try_run(VarSpan arguments, Arena& arena, FunctionRef<void()> poll, Vars& results);

  // Whether it adds to, or assigns, a .grad or a .data. Eager calls do so safely from several threads, and a
  // replay does not.
  bool changes_gradients() const;

  bool is_obsolete() const { return is_lost() || boundary_.is_obsolete(); }
  const Program::Statistics& statistics() { return program().statistics(); }

 private:
  class Run;

  // Made when it is first needed, since the first recording of a training step never runs.
  Program& program();

  bool is_lost() const { return is_taken_ && !program_; }
  const char* bind(VarSpan arguments, CachedVector<Var>& vars);

  Trace trace_;  // until the program takes it
  bool is_taken_ = false;
  Boundary boundary_;
  std::unique_ptr<Program> program_;
};

}  // namespace tg::replay
