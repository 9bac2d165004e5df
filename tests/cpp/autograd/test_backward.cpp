#include "autograd/backward.h"
#include "autograd/dual.h"
#include "autograd/node.h"
#include "autograd/tape.h"
#include "autograd/write.h"
#include "check.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/functions.h"
#include "ops/reduce/reductions.h"
#include "ops/shape/views.h"

namespace tg::test {

TEST(copies_share_a_gradient_that_accumulates) {
  const Var x = leaf({1, 2});
  const Vars twins{x};
  CHECK(!x.grad());
  backward({sum(x * twins[0])});
  backward({sum(twins[0] * 3)});
  CHECK(is_near(x.grad(), {5, 7}) && twins[0].grad().is(x.grad()));
}

TEST(the_tape_lists_what_is_recorded) {
  const Var x = leaf({1, 2});
  const auto tape = std::make_shared<Tape>();
  tape->open();
  const Var y = sum(exp(x));
  {
    const NoGrad no_grad;
    CHECK(!(y * y).requires_grad());
  }
  tape->close();
  CHECK(tape->size() == 2 && tape->links().size() == 1);
  CHECK(std::string_view(tape->operations()[0].node->op->name()) == "exp");
}

TEST(create_graph_gives_second_derivatives) {
  const Var x = leaf({2});
  const Var slope = grad({sum(pow(x, 3))}, {x}, {}, {true, true})[0];
  CHECK(is_near(slope, {12}) && is_near(grad({sum(slope)}, {x})[0], {12}) && !x.grad());
}

TEST(a_changed_or_freed_saved_value_is_an_error) {
  const Var x = leaf({1, 2});
  const Var y = exp(x);
  const Var loss = sum(y);
  backward({loss}, {}, {.retain_graph = true});
  add.in_place("add_", y, {y, 1});
  CHECK_FAILS("exp saved its output, which add_", backward({loss}));
  const Var square_sum = sum(x * x);
  backward({square_sum});
  CHECK_FAILS("retain_graph", backward({square_sum}));
}

TEST(a_write_through_a_view_reaches_the_other_views) {
  const Var x = leaf({5});
  const Var base = zeros({3}, DType::Float64, Device::Cpu);
  const Var tail = narrow(base, 0, 1, 2);
  write("copy_", narrow(base, 0, 0, 2), x);
  backward({sum(tail * tail)});
  CHECK(is_near(tail, {5, 0}) && is_near(x.grad(), {10}));
}

TEST(a_gradient_of_a_dual_carries_a_tangent) {
  const Var x = leaf({2});
  open_dual_level();
  backward({sum(pow(make_dual(x, values({1}, {1})), 3))});
  CHECK(is_near(tangent_of(x.grad()), {12}));
  close_dual_level();
  CHECK(!tangent_of(x.grad()));
}

TEST(a_graph_dies_with_its_output_without_recursion) {
  const Var x = leaf({1});
  Var y = x + 1;
  const std::weak_ptr<Vertex> first = y.state().edge.target;
  for (int i = 0; i < 300'000; ++i) y = y + 1;
  backward({y});
  y = {};
  CHECK(first.expired() && is_near(x.grad(), {1}));
}

TEST(a_chain_of_gradients_dies_without_recursion) {
  Var head = leaf({1});
  const Var::Weak last = head.weak();
  for (int i = 0; i < 300'000; ++i) {
    const Var next = leaf({1});
    next.set_grad(head);
    head = next;
  }
  head = {};
  CHECK(last.expired());
}

}  // namespace tg::test
