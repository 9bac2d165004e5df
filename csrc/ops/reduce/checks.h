// Checks of values. They are ops, so they also run under vmap and whenever a recorded step runs again.
#pragma once

#include "autograd/var.h"

namespace tg {

// Fails with "<subject> must lie in [low, high], but one is ...". NaN lies in no range.
void check_range(const char* subject, const Var& x, double low, double high,
                 ErrorKind kind = ErrorKind::Runtime);

// Fails with the message unless every element is true.
void require(const Var& condition, std::string_view message, ErrorKind kind = ErrorKind::Runtime);

// Whether the values can be read to spare some work: without a wait, and with no transform or recording that
// the same choice would have to suit.
bool is_at_hand(const Var& x);

}  // namespace tg
