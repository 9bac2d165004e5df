// Runs the steps of a program as one CUDA graph.
//
// The steps of the CPU, such as drawing a random key, are done first, and what the GPU reads of their results
// goes through the graph's inbox. A graph fixes addresses, so the memory that changes from run to run has a
// fixed room: an argument is copied into its room as the graph begins, and results are copied out of theirs
// as it ends.
#pragma once

#include "cuda/graph.h"
#include "transforms/replay/step.h"

namespace tg::replay {

class GraphRun {
 public:
  // A buffer of the GPU whose memory is named anew for each run.
  struct Port {
    Ref<Storage> stand_in;
    ByteRange range;  // what the steps reach of it
    bool is_written;
    bool can_have_room;
    int64_t offset_in_arena = -1;  // of a result's room
  };

  GraphRun(std::span<const Step> steps, std::vector<Port> ports);

  // Whether it has not been found to need the host, or memory that a graph cannot follow.
  bool is_possible() const { return is_possible_; }
  // Once the stand-ins of the ports and of the arena have been given their memory. Returns false, having done
  // nothing, when it finds that it is not possible.
  bool try_run(std::byte* arena);

 private:
  struct Watched : Port {
    std::byte* address = nullptr;  // at the capture
    int moves = 0;
    Ref<Storage> own_room;
  };

  bool has_moved(Watched& port);
  void capture();
  void queue_steps() const;

  std::span<const Step> steps_;
  std::vector<Watched> ports_;
  std::unique_ptr<cuda::Graph> graph_;
  std::byte* arena_ = nullptr;
  bool is_possible_ = true;
};

}  // namespace tg::replay
