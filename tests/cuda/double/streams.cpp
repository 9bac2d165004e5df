// Streams, events and graphs. There is one queue, and nothing in it runs until the host waits for it.
#include <chrono>
#include <deque>
#include <memory>
#include <optional>

#include "double.h"

using Graph = std::vector<std::function<void()>>;

struct Stream {
  std::unique_ptr<Graph> captured;
  bool is_spoiled = false;
};

namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kLongestQueue = 4096;
constexpr unsigned kUntimed = 2;

auto& queue = *new std::deque<std::function<void()>>;
uint64_t finished = 0;

struct Event {
  bool is_timed;
  bool was_queried = false;
  uint64_t position = 0;  // it has happened when this much work has finished
  std::shared_ptr<Clock::time_point> time;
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

void refuse_capture(Stream* stream, const char* what) {
  if (!stream || !stream->captured) return;
  stream->is_spoiled = true;
  require(false, kCaptureUnsupported, what, " on a stream that is capturing");
}

}  // namespace

void submit(Stream* stream, std::function<void()> work) {
  if (stream && stream->captured) return stream->captured->push_back(std::move(work));
  require(!stream, kInvalidValue, "work on a second stream would not be ordered with that on the first");
  queue.push_back(std::move(work));
  if (queue.size() > kLongestQueue) finish_until(finished + kLongestQueue / 2);
}

void finish_all_work() { finish_until(finished + queue.size()); }

EXPORT int cuStreamCreate(Stream** stream, unsigned flags) {
  return call([&] {
    require(flags == 1, kInvalidValue, "capturing a blocking stream would forbid the default stream");
    *stream = new Stream;
  });
}

EXPORT int cuStreamSynchronize(Stream* stream) {
  return call([&] {
    refuse_capture(stream, "a wait");
    ++double_state.waits;
    if (!stream) finish_all_work();
  });
}

// The stream is another library's, whose work this queue does not have.
EXPORT int cuStreamWaitEvent(void*, Event* event, unsigned) {
  return call([&] { require(event, kInvalidHandle, "a null event"); });
}

EXPORT int cuEventCreate(Event** event, unsigned flags) {
  return call([&] { *event = new Event{(flags & kUntimed) == 0}; });
}

EXPORT int cuEventRecord(Event* event, Stream* stream) {
  return call([&] {
    refuse_capture(stream, "an event");
    *event = {event->is_timed, false, finished + queue.size() + 1, std::make_shared<Clock::time_point>()};
    submit(stream, [time = event->time] { *time = Clock::now(); });
  });
}

// The first answer is no, and the second yes, so that a loop that polls ends.
EXPORT int cuEventQuery(Event* event) {
  return call([&] {
    if (event->was_queried) finish_until(event->position);
    event->was_queried = true;
    require(finished >= event->position, kNotReady, "device not ready");
  });
}

EXPORT int cuEventSynchronize(Event* event) {
  return call([&] {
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
    require(!stream->captured, kIllegalState, "the stream is capturing already");
    *stream = {std::make_unique<Graph>()};
  });
}

EXPORT int cuStreamEndCapture(Stream* stream, Graph** graph) {
  return call([&] {
    *graph = nullptr;
    require(stream && stream->captured, kIllegalState, "the stream is not capturing");
    std::unique_ptr<Graph> captured = std::move(stream->captured);
    require(!stream->is_spoiled, kCaptureInvalidated, "the capture failed earlier");
    *graph = captured.release();
  });
}

// Queued launches keep it alive.
using Executable = std::shared_ptr<const Graph>;

EXPORT int cuGraphInstantiateWithFlags(Executable** executable, Graph* graph, unsigned long long) {
  return call([&] { *executable = new Executable(std::make_shared<Graph>(*graph)); });
}

EXPORT int cuGraphLaunch(Executable* executable, Stream* stream) {
  return call([&] {
    refuse_capture(stream, "a graph's launch");
    ++double_state.graph_launches;
    submit(stream, [graph = *executable] {
      for (const auto& work : *graph) work();
    });
  });
}

EXPORT int cuGraphDestroy(Graph* graph) {
  return call([&] { delete graph; }, Needs::Init);
}

EXPORT int cuGraphExecDestroy(Executable* executable) {
  return call([&] { delete executable; }, Needs::Init);
}
