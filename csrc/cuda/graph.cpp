#include "cuda/graph.h"

#include <mutex>

#include "core/allocator.h"
#include "core/fork_safe_mutex.h"
#include "cuda/runtime.h"

namespace tg::kernels::cuda {
namespace {

// The driver takes a copy of up to this size into the queue itself, without waiting for the GPU.
constexpr int64_t kInboxPage = 64 << 10;

// The default stream cannot be captured. Those that can are kept for the next capture.
class CaptureStream {
 public:
  CaptureStream() {
    const std::scoped_lock lock(mutex);
    if (spare().empty()) {
      check(driver().cuStreamCreate(&handle_, kNonBlockingStream), "making a stream");
    } else {
      handle_ = spare().back();
      spare().pop_back();
    }
  }
  CaptureStream(const CaptureStream&) = delete;
  CaptureStream& operator=(const CaptureStream&) = delete;
  ~CaptureStream() {
    const std::scoped_lock lock(mutex);
    spare().push_back(handle_);
  }
  Handle handle() const { return handle_; }

 private:
  static std::vector<Handle>& spare() {
    static auto* const streams = new std::vector<Handle>;
    return *streams;
  }

  static inline ForkSafeMutex mutex;
  Handle handle_ = nullptr;
};

void upload_bytes(const Tensor& from, const Tensor& to, int64_t bytes) {
  check(driver().cuMemcpyHtoDAsync_v2(to.bytes(), from.bytes(), bytes, nullptr), "copying to the GPU");
}

}  // namespace

std::unique_ptr<Graph> Graph::capture(FunctionRef<void()> queue) {
  start();
  const Driver& api = driver();
  const CaptureStream stream;
  auto graph = std::make_unique<Graph>();
  graph->stream_ = stream.handle();
  check(api.cuStreamBeginCapture_v2(graph->stream_, kRelaxedCapture), "capturing a graph");
  std::exception_ptr error;
  try {
    const ScopedValue capturing(open, graph.get());
    queue();
  } catch (...) {
    error = std::current_exception();
  }
  Handle captured = nullptr;
  Status status = api.cuStreamEndCapture(graph->stream_, &captured);
  if (status == 0 && !error) status = api.cuGraphInstantiateWithFlags(&graph->executable_, captured, 0);
  if (captured) api.cuGraphDestroy(captured);
  try {
    if (error) std::rethrow_exception(error);
  } catch (const NeedsHost&) {
    return nullptr;
  }
  check(status, "capturing a graph");
  return graph;
}

Graph::~Graph() {
  if (executable_ && !is_in_bad_fork()) driver().cuGraphExecDestroy(executable_);
}

void Graph::launch() {
  start();
  for (const std::function<void()>& work : host_work_) work();
  for (const Page& page : inbox_) upload_bytes(page.on_host, page.on_gpu, page.used);
  check(driver().cuGraphLaunch(executable_, nullptr), "launching a graph");
}

std::byte* Graph::add_to_inbox(int64_t bytes, std::function<void(std::byte*)> fill) {
  if (inbox_.empty() || inbox_.back().used + bytes > inbox_.back().on_gpu.numel()) {
    const OutsideCapture outside;
    const Shape size{std::max(bytes, kInboxPage)};
    inbox_.push_back({Tensor::empty(size, DType::UInt8, Device::Cuda), Tensor::empty(size, DType::UInt8)});
  }
  Page& page = inbox_.back();
  const int64_t offset = page.used;
  page.used = std::min(ceil_div(offset + bytes, 16) * 16, page.on_gpu.numel());
  add_host_work([fill = std::move(fill), place = page.on_host.bytes() + offset] { fill(place); });
  return page.on_gpu.bytes() + offset;
}

Tensor from_host(int64_t bytes, std::function<void(std::byte*)> fill) {
  if (Graph* graph = Graph::capturing()) {
    const Ref<Storage> room = Storage::stand_in(Device::Cuda);
    room->redirect(graph->add_to_inbox(bytes, std::move(fill)));
    return {room, 0, {bytes}, {1}, DType::UInt8};
  }
  Tensor result = Tensor::empty({bytes}, DType::UInt8, Device::Cuda);
  const Tensor filled = Tensor::empty({bytes}, DType::UInt8);
  fill(filled.bytes());
  if (bytes > 0) upload_bytes(filled, result, bytes);
  return result;
}

}  // namespace tg::kernels::cuda
