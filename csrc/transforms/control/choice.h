// Ops that run one of a family of functions, which the value of their first input chooses.
#pragma once

#include "transforms/control/calculus.h"

namespace tg::control {

// Runs one body or the other on the arguments. They have the same inputs, and results of the same shapes.
Vars branch(const Var& predicate, std::shared_ptr<const Body> if_true, std::shared_ptr<const Body> if_false,
            VarSpan arguments);

// Functions whose steps depend on a count. Any count above the needed one must give the same results.
using Family = std::function<Vars(int64_t count, VarSpan arguments)>;

// The gradients of the wanted arguments of `family(count, arguments)`, as one op that reads the count when it
// runs.
Vars counted_gradients(const Var& count, Family family, VarSpan arguments, const Mask& wanted, VarSpan seeds);

}  // namespace tg::control
