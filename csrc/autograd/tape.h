// Each thread's recording mode, and the Tape that lists what is recorded while it is open.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "autograd/var.h"
#include "core/scoped_value.h"

namespace tg {

class Observer;
class Saver;
class Tape;
struct Node;

struct ThreadModes {
  bool is_recording = true;
  Tape* tape = nullptr;          // the innermost open one
  Level* level = nullptr;        // the innermost open transform
  Observer* observer = nullptr;  // the innermost open one
  Saver* saver = nullptr;        // takes over the values that nodes save
};
inline constinit thread_local ThreadModes thread_modes;

inline bool is_recording() { return thread_modes.is_recording; }

// Sets the recording mode for a scope.
class Recording : ScopedValue<bool> {
 public:
  explicit Recording(bool is_on) : ScopedValue(thread_modes.is_recording, is_on) {}
};

class NoGrad : public Recording {
 public:
  NoGrad() : Recording(false) {}
};

// Keeps a level or an observer open for a scope.
template <class T>
class OpenScope {
 public:
  explicit OpenScope(T& target) : target_(target) { target_.open(); }
  OpenScope(const OpenScope&) = delete;
  OpenScope& operator=(const OpenScope&) = delete;
  ~OpenScope() { target_.close(); }

 private:
  T& target_;
};

// Gradients do not need a Tape, since outputs own their nodes. It keeps them as well, for inspection.
class Tape : public std::enable_shared_from_this<Tape> {
 public:
  // What a drawing shows of an operand. Only a small one has a value, and a cell that backward fills.
  struct Glimpse {
    Tensor value;
    std::shared_ptr<GradientCell> gradient;
    bool needs_gradient = false;
  };
  struct Operation {
    std::shared_ptr<Node> node;
    std::vector<uint64_t> input_ids, output_ids;  // 0 for an operand that was left out
    std::vector<Glimpse> inputs, outputs;         // only for the first ops
  };
  struct Link {
    int64_t producer, consumer;
    uint64_t var_id;
  };

  // Tapes nest, and an outer one lists what an inner one does. Closing restores the recording mode.
  void open();
  void close();

  bool is_enabled() const { return is_enabled_; }
  void set_enabled(bool is_on);

  int64_t size() const;
  std::vector<Operation> operations() const;
  std::vector<Link> links() const;
  void clear();

  void note(const std::shared_ptr<Node>& node, VarSpan inputs, VarSpan outputs);

 private:
  mutable std::mutex mutex_;
  std::vector<Operation> operations_;
  std::atomic<bool> is_enabled_{true};
  std::shared_ptr<Tape> while_open_;  // itself: the thread points to it
  Tape* outer_ = nullptr;
  bool was_recording_ = true;
};

}  // namespace tg
