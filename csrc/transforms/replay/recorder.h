// Watches one ordinary call of a step, and makes a recording of it.
#pragma once

#include <functional>

#include "autograd/observer.h"
#include "autograd/witness.h"
#include "transforms/replay/recording.h"
#include "transforms/replay/tracer.h"

namespace tg::replay {

class Recorder final : public Witness, public Observer {
 public:
  // `explain` turns what the function did into an error message.
  explicit Recorder(std::function<std::string(std::string_view)> explain) : explain_(std::move(explain)) {}

  void start(VarSpan arguments);
  // One more argument, which is made while the step runs.
  void add_argument(const Var& var);
  // The step may reach this argument by itself too, so later calls must be given the same one.
  void pin(const Var& argument);
  // While it is on, Python may read what the step has not changed. The caller reads it again before each run.
  void allow_reading(bool is_on) { allows_reading_ = is_on; }
  // Null if the call cannot stand for later ones, and `obstacle` then says why. Either way, it stops.
  std::shared_ptr<Recording> finish(VarSpan results);
  void stop();
  // The call is known not to stand for later ones, so from here on it may read values like any other.
  void abandon() { is_abandoned_ = true; }

  // Returns the error message. `finish` fails with it too, since the function may catch the error and go on.
  std::string note_refusal(std::string_view what);

  const char* obstacle() const { return obstacle_; }
  // Whether the step left memory behind in Python, which a later call might use.
  bool has_survivors() const { return has_survivors_; }
  // Whether it wrote to a tensor from outside that lies on some of these addresses.
  bool writes_to(intptr_t begin, intptr_t end) const;

  void created(const Storage& storage) override { tracer_.created(storage); }
  void destroyed(const Storage& storage) noexcept override { tracer_.destroyed(storage); }
  void before_reading(const char* op, const Tensor& tensor) override;
  void before_exporting(const char* op, const Tensor& tensor, bool is_shared) override;
  void run(const Op& op, const Operands& in, const Operands& out, bool are_new,
           FunctionRef<void()> kernel) override;
  void before_using(const Var& var) override;
  void before_using(const GradientCell& cell, bool is_read) override;
  bool varies(const Tensor& tensor) override;
  void stands_for_view(const Tensor& copy, const Tensor& source) override;
  void give_up(const char* why) override {
    abandon();
    obstacle_ = why;
  }
  [[noreturn]] void refuse(std::string_view what) override;

  void before_op(VarSpan inputs) override;
  void after_op(const Op& op, VarSpan inputs, VarSpan outputs) override;
  void before_rule(const Node& node) override;

 private:
  // What a root was like when the step first used it.
  struct Before {
    uint64_t id, version, edge, cell;  // the last two are stamps
    const Storage* storage;
    const std::byte* first;
    int64_t byte_offset;
    bool is_made_here = false;
    bool is_differentiated = false;
    // Of its gradient: the id at the last use, the time of that use, and when it was last replaced.
    uint64_t gradient = 0;
    int use_time = -1, change_time = INT32_MAX;

    void notice(const Var& gradient_now);
  };

  template <class Action>
  auto or_refuse(const Action& action);
  int root_of(const Var& var, bool is_pinned);
  int product_of(const Var& var);
  void list_results(VarSpan results);
  void list_gradients(VarSpan attached);
  void list_changes(int root, const Var& var);
  void list_gradient_change(int root, const VarState& state);
  ByteRange addresses_of(int root) const;
  void find_families();

  std::function<std::string(std::string_view)> explain_;
  Tracer tracer_;
  Boundary boundary_;
  std::vector<Before> befores_;
  std::unordered_map<uint64_t, int> roots_, cells_, products_;  // by id or stamp
  std::vector<ByteRange> written_;
  std::string refusal_;
  const char* obstacle_ = nullptr;
  uint64_t start_ = 0;
  bool is_in_kernel_ = false, is_looking_ = false, allows_reading_ = false, is_abandoned_ = false;
  bool has_backward_ = false, has_survivors_ = false;
};

}  // namespace tg::replay
