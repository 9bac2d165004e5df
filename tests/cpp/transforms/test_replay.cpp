#include "autograd/backward.h"
#include "autograd/write.h"
#include "check.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/functions.h"
#include "ops/indexing/indexing.h"
#include "ops/reduce/checks.h"
#include "ops/reduce/reductions.h"
#include "transforms/replay/arena.h"
#include "transforms/replay/recorder.h"

namespace tg::test {
namespace {

// A step of one argument, which runs once as it is recorded.
class Replayed {
 public:
  Replayed(FunctionRef<Var(const Var&)> step, const Var& argument) {
    const auto recorder =
        std::make_shared<replay::Recorder>([](std::string_view what) { return std::string(what); });
    recorder->start({argument});
    try {
      recording = recorder->finish({step(argument)});
    } catch (...) {
      recorder->stop();
      throw;
    }
    CHECK(recording);
  }

  Var operator()(const Var& argument) {
    Vars results;
    if (const char* reason = recording->try_run({argument}, arena_, [] {}, results)) fail(reason);
    return results[0];
  }

  std::shared_ptr<replay::Recording> recording;

 private:
  replay::Arena arena_;
};

Var pair(double a, double b) { return values({a, b}, {2}); }

}  // namespace

TEST(a_replay_drops_dead_ops_and_fuses_the_rest) {
  Replayed step(
      [](const Var& x) {
        exp(x);
        return x * x + 1;
      },
      pair(1, 2));
  const Var first = step(pair(3, 4));
  CHECK(is_near(step(pair(5, 6)), {26, 37}) && is_near(first, {10, 17}));
  const auto& statistics = step.recording->statistics();
  CHECK(statistics.recorded == 3 && statistics.kept == 2 && statistics.stages == 1);
}

// Each step halves the distance to its argument.
TEST(a_replayed_step_trains) {
  const Var weight = leaf({8, 16});
  Replayed step(
      [&](const Var& target) {
        weight.set_grad({});
        const Var loss = sum(square(weight - target));
        backward({loss});
        const NoGrad no_grad;
        write("step", weight, weight - weight.grad() / 4);
        return detach(loss);
      },
      pair(0, 0));
  CHECK(is_near(weight, {4, 8}));
  CHECK(is_near(step(pair(2, 4)), {20}) && is_near(weight, {3, 6}) && is_near(weight.grad(), {4, 8}));
}

TEST(a_recording_says_why_it_does_not_hold) {
  Var scale = pair(2, 3);
  Replayed step([&](const Var& x) { return x * scale; }, pair(1, 1));
  CHECK_FAILS("another shape", step(values({1, 2, 3}, {3})));
  CHECK_FAILS("requires_grad", step(leaf({1, 2})));
  CHECK_FAILS("grad mode", const NoGrad no_grad; step(pair(1, 1)));
  CHECK(is_near(step(pair(2, 2)), {4, 6}) && !step.recording->is_obsolete());
  scale = pair(2, 3);
  CHECK_FAILS("replaced", step(pair(1, 1)));
  CHECK(step.recording->is_obsolete());
}

TEST(a_replay_repeats_checks_whose_results_nothing_uses) {
  Replayed step(
      [](const Var& x) {
        check_range("the input", x, 0, 9);
        return -x;
      },
      pair(1, 2));
  CHECK_FAILS("one is 10", step(pair(1, 10)));
  CHECK(is_near(step(pair(3, 4)), {-3, -4}));
}

TEST(a_shape_that_depends_on_values_is_refused) {
  CHECK_FAILS("depend on a tensor's values", Replayed([](const Var& x) { return nonzero(x); }, pair(0, 1)));
  CHECK(!replay::must_run_eagerly());
}

TEST(buffers_share_the_arena_only_when_their_lives_do_not_meet) {
  std::vector<replay::Lifetime> lives;
  int64_t total = 0;
  for (int i = 0; i < 200; ++i)
    total += lives.emplace_back(replay::Lifetime{1 + i * i * 37 % 5000, i, i + i * 7 % 11}).bytes;
  const replay::ArenaPlan plan = replay::plan_arena(lives);
  for (size_t i = 0; i < lives.size(); ++i) {
    CHECK(plan.offsets[i] % 64 == 0 && plan.offsets[i] + lives[i].bytes <= plan.bytes);
    for (size_t j = 0; j < i; ++j) {
      CHECK(lives[j].last < lives[i].first || plan.offsets[j] + lives[j].bytes <= plan.offsets[i] ||
            plan.offsets[i] + lives[i].bytes <= plan.offsets[j]);
    }
  }
  CHECK(plan.bytes < total / 8);
}

}  // namespace tg::test
