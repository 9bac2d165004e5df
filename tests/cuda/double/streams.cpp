// Streams, events and graphs. There is one queue, and nothing in it runs until the host waits for it.
#include <chrono>
#include <deque>
#include <memory>
#include <optional>
#include <random>
#include <set>
#include <utility>

#include "double.h"

struct Node {
  std::function<void()> work;
  std::set<int> needs;  // earlier nodes
};
using Graph = std::vector<Node>;

struct Capture {
  const Stream* origin;
  Graph graph;
  bool is_spoiled = false;
};

// A point in a capture: what follows it needs these nodes.
struct Frontier {
  std::shared_ptr<Capture> capture;
  std::set<int> nodes;

  bool is_capturing() const { return capture && capture->origin; }
};

struct Stream : Frontier {};

namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kLongestQueue = 4096;
constexpr unsigned kUntimed = 2;

auto& queue = *new std::deque<std::function<void()>>;
auto& streams = *new std::set<const Stream*>;
uint64_t finished = 0;

struct Event {
  bool is_timed;
  bool was_queried = false;
  uint64_t position = 0;  // it has happened when this much work has finished
  std::shared_ptr<Clock::time_point> time;
  Frontier captured;
};

// A GPU would refuse everything after a kernel has failed. This goes on, for the sake of the next test.
void finish_until(uint64_t position) {
  std::optional<Refusal> first_failure;
  for (; finished < position; ++finished) {
    try {
      if (!first_failure) queue.front()();
    } catch (const Refusal& refusal) {
      first_failure = refusal;
    }
    queue.pop_front();
  }
  hide_device_memory();
  if (first_failure) throw *first_failure;
}

void refuse_capture(const Frontier* point, const char* what) {
  if (!point || !point->is_capturing()) return;
  point->capture->is_spoiled = true;
  require(false, kCaptureUnsupported, what, " is not allowed while capturing");
}

// The order of the capture is always right, so this takes others: the latest node that is ready, or any.
struct Executable {
  Graph graph;
  unsigned runs = 0;

  void run() {
    std::minstd_rand random(++runs);
    std::vector<std::vector<int>> followers(graph.size());
    std::vector<size_t> missing;
    std::set<int> ready;
    for (int i = 0; i < std::ssize(graph); ++i) {
      for (const int needed : graph[i].needs) followers[needed].push_back(i);
      if (missing.emplace_back(graph[i].needs.size()) == 0) ready.insert(i);
    }
    while (!ready.empty()) {
      const int next =
          ready.extract(std::prev(ready.end(), runs % 2 ? 1 : 1 + random() % ready.size())).value();
      graph[next].work();
      for (const int follower : followers[next])
        if (--missing[follower] == 0) ready.insert(follower);
    }
  }
};
// Queued launches keep it alive.
using ExecutableHandle = std::shared_ptr<Executable>;

}  // namespace

void submit(Stream* stream, std::function<void()> work) {
  if (stream && stream->is_capturing()) {
    Graph& graph = stream->capture->graph;
    graph.push_back({std::move(work), std::exchange(stream->nodes, {static_cast<int>(graph.size())})});
    return;
  }
  require(!stream, kInvalidValue, "work on a second stream would not be ordered with that on the first");
  queue.push_back(std::move(work));
  if (queue.size() > kLongestQueue) finish_until(finished + kLongestQueue / 2);
}

void finish_all_work() { finish_until(finished + queue.size()); }

EXPORT int cuStreamCreate(Stream** stream, unsigned flags) {
  return call([&] {
    require(flags == 1, kInvalidValue, "capturing a blocking stream would forbid the default stream");
    streams.insert(*stream = new Stream);
  });
}

EXPORT int cuStreamSynchronize(Stream* stream) {
  return call([&] {
    refuse_capture(stream, "a wait");
    ++double_state.waits;
    if (!stream) finish_all_work();
  });
}

// Waiting for an event of a capture draws a stream into that capture. Any other stream is the default one or
// another library's, and has nothing to wait for here.
EXPORT int cuStreamWaitEvent(Stream* stream, Event* event, unsigned) {
  return call([&] {
    require(event, kInvalidHandle, "a null event");
    const bool is_ours = streams.contains(stream);
    if (!event->captured.is_capturing())
      return refuse_capture(is_ours ? stream : nullptr, "a wait for an event from outside");
    require(is_ours && (!stream->is_capturing() || stream->capture == event->captured.capture),
            kCaptureUnsupported, "a stream cannot join this capture");
    if (!stream->is_capturing()) *stream = {{event->captured.capture}};
    stream->nodes.insert(event->captured.nodes.begin(), event->captured.nodes.end());
  });
}

EXPORT int cuEventCreate(Event** event, unsigned flags) {
  return call([&] { *event = new Event{(flags & kUntimed) == 0}; });
}

EXPORT int cuEventRecord(Event* event, Stream* stream) {
  return call([&] {
    if (stream && stream->is_capturing()) {
      *event = {.is_timed = event->is_timed, .captured = *stream};
      return;
    }
    *event = {event->is_timed, false, finished + queue.size() + 1, std::make_shared<Clock::time_point>()};
    submit(stream, [time = event->time] { *time = Clock::now(); });
  });
}

// The first answer is no, and the second yes, so that a loop that polls ends.
EXPORT int cuEventQuery(Event* event) {
  return call([&] {
    refuse_capture(&event->captured, "asking about an event");
    if (event->was_queried) finish_until(event->position);
    event->was_queried = true;
    require(finished >= event->position, kNotReady, "device not ready");
  });
}

EXPORT int cuEventSynchronize(Event* event) {
  return call([&] {
    refuse_capture(&event->captured, "a wait");
    ++double_state.waits;
    finish_until(event->position);
  });
}

EXPORT int cuEventElapsedTime_v2(float* milliseconds, Event* start, Event* end) {
  return call([&] {
    require(start->is_timed && end->is_timed && start->time && end->time, kInvalidHandle,
            "invalid resource handle");
    require(finished >= std::max(start->position, end->position), kNotReady, "device not ready");
    *milliseconds = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
  });
}

EXPORT int cuEventDestroy_v2(Event* event) {
  return call([&] { delete event; }, Needs::Init);
}

EXPORT int cuStreamBeginCapture_v2(Stream* stream, int mode) {
  return call([&] {
    require(stream, kCaptureUnsupported, "the default stream cannot be captured");
    require(mode == 2, kInvalidValue, "only a relaxed capture lets memory be allocated meanwhile");
    require(!stream->is_capturing(), kIllegalState, "the stream is capturing already");
    *stream = {{std::make_shared<Capture>(stream)}};
  });
}

EXPORT int cuStreamEndCapture(Stream* stream, Graph** graph) {
  return call([&] {
    *graph = nullptr;
    require(stream && stream->is_capturing() && stream->capture->origin == stream, kIllegalState,
            "the stream did not begin a capture");
    stream->capture->origin = nullptr;
    Graph captured = std::move(stream->capture->graph);
    require(!stream->capture->is_spoiled, kCaptureInvalidated, "the capture failed earlier");
    std::set<int> joined = stream->nodes;
    for (const Node& node : captured) joined.insert(node.needs.begin(), node.needs.end());
    require(joined.size() == captured.size(), kIllegalState, "the capture has work that was not joined");
    *graph = new Graph(std::move(captured));
  });
}

EXPORT int cuGraphInstantiateWithFlags(ExecutableHandle** executable, Graph* graph, unsigned long long) {
  return call([&] { *executable = new ExecutableHandle(std::make_shared<Executable>(*graph)); });
}

EXPORT int cuGraphLaunch(ExecutableHandle* executable, Stream* stream) {
  return call([&] {
    refuse_capture(stream, "a graph's launch");
    ++double_state.graph_launches;
    submit(stream, [graph = *executable] { graph->run(); });
  });
}

EXPORT int cuGraphDestroy(Graph* graph) {
  return call([&] { delete graph; }, Needs::Init);
}

EXPORT int cuGraphExecDestroy(ExecutableHandle* executable) {
  return call([&] { delete executable; }, Needs::Init);
}
