// Checkpoints, anomaly detection and the profiler.
#include "autograd/backward.h"
#include "check.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/reduce/reductions.h"
#include "transforms/anomaly.h"
#include "transforms/checkpoint.h"
#include "transforms/profiler.h"

namespace tg::test {

TEST(a_checkpoint_runs_its_function_again_for_the_backward_pass) {
  const Var x = leaf({1, 2});
  int runs = 0;
  const auto cube = [&](const Var& input) {
    ++runs;
    return input * input * input;
  };
  Var y;
  checkpoint({x}, [&] { y = cube(x); }, [&](VarSpan again) { cube(again[0]); });
  CHECK(runs == 1);
  backward({sum(y)});
  CHECK(runs == 2 && is_near(x.grad(), {3, 12}));
}

TEST(a_checkpoint_notices_a_function_that_does_something_else) {
  const Var x = leaf({1, 2});
  Var y;
  checkpoint({x}, [&] { y = x * x; }, [](VarSpan again) { sum(again[0]); });
  CHECK_FAILS("did something else", backward({sum(y)}));
}

TEST(anomaly_detection_names_the_op_that_made_a_nan) {
  const auto detector = std::make_shared<AnomalyDetector>([] { return "this line"; });
  const OpenScope watching(*detector);
  CHECK_FAILS("sqrt made a NaN from inputs of shapes (1,), at this line", sqrt(leaf({-1})));
  CHECK_FAILS("the backward pass of sqrt", backward({sqrt(leaf({0})) * 0}));
}

TEST(the_profiler_gives_each_op_its_rule_and_its_bytes) {
  const Var x = leaf({1, 2});
  const auto profiler = std::make_shared<Profiler>();
  {
    const OpenScope watching(*profiler);
    grad({-x}, {x}, {values({1, 1}, {2})});
  }
  const std::vector<Profiler::Event> events = profiler->events();
  CHECK(events.size() == 2 && !events[0].rule && events[0].bytes == 16);
  CHECK(std::string_view(events[1].rule) == "neg" &&
        events[1].on_host.start >= events[0].on_host.start + events[0].on_host.duration);
}

}  // namespace tg::test
