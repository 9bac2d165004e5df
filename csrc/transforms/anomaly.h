// Stops at the first op that makes a NaN, forward or backward.
#pragma once

#include <functional>

#include "autograd/observer.h"

namespace tg {

class AnomalyDetector final : public Observer {
 public:
  // `locate` describes the line of the user's program that is running.
  explicit AnomalyDetector(std::function<std::string()> locate) : locate_(std::move(locate)) {}

  void before_op(VarSpan inputs) override;
  void after_op(const Op& op, VarSpan inputs, VarSpan outputs) override;
  void after_recording(Node& node) override;
  void before_rule(const Node&) override { ++rule_depth_; }
  void check_rule(const Node& node, VarSpan seeds, VarSpan gradients) override;
  void after_rule() override { --rule_depth_; }

 private:
  std::function<std::string()> locate_;
  int rule_depth_ = 0;
  bool is_excused_ = false;  // whether the running op may give a NaN
};

}  // namespace tg
