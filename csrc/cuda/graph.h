// A CUDA graph: kernels that are captured once, and then queued all together by one call.
//
// A graph fixes every argument of its kernels. What changes from one launch to the next reaches them through
// the graph's inbox: a block on the GPU that the host fills, with one copy, before each launch.
#pragma once

#include <functional>

#include "core/function_ref.h"
#include "core/scoped_value.h"
#include "cuda/libraries.h"
#include "cuda/memory.h"

namespace tg::kernels::cuda {

// Thrown when the host would have to wait for a kernel that is only being captured.
struct NeedsHost {};

class Graph {
 public:
  // Calls `queue`, whose kernels are captured and do not run. Null if that needed the host.
  static std::unique_ptr<Graph> capture(FunctionRef<void()> queue);
  // The graph that this thread is capturing, if any.
  static Graph* capturing() { return open; }
  // Where this thread's kernels go.
  static Handle stream() { return open ? open->stream_ : nullptr; }

  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  // Does the host's work, in the order in which it was added, and queues the kernels.
  void launch();

  // The rest is for the time of the capture.
  void add_host_work(std::function<void()> work) { host_work_.push_back(std::move(work)); }
  // Room in the inbox, which `fill` writes at each launch, as part of the host's work.
  std::byte* add_to_inbox(int64_t bytes, std::function<void(std::byte*)> fill);
  void keep(const Tensor& tensor) { kept_.push_back(tensor); }
  Workspace& workspace() { return workspace_; }

 private:
  struct Page {
    Tensor on_gpu, on_host;
    int64_t used = 0;
  };

  static inline constinit thread_local Graph* open = nullptr;

  Handle stream_ = nullptr, executable_ = nullptr;
  std::vector<std::function<void()>> host_work_;
  std::vector<Page> inbox_;
  std::vector<Tensor> kept_;
  Workspace workspace_;

  friend class OutsideCapture;
};

// For a scope, work is done at once, and memory is not the graph's.
class OutsideCapture : ScopedValue<Graph*> {
 public:
  OutsideCapture() : ScopedValue(Graph::open, nullptr) {}
};

// Bytes on the GPU that `fill` writes on the host: now, or in a graph before each launch.
Tensor from_host(int64_t bytes, std::function<void(std::byte*)> fill);

}  // namespace tg::kernels::cuda
