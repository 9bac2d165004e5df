// Writes in place, and how views follow them.
//
// A write gives the base a new edge. Its views notice by the base's epoch, and renew theirs when next used.
#pragma once

#include "autograd/var.h"

namespace tg {

class Op;

void link_view(const Var& view, const Var& source);

// Whether a write to this Var has more to do than copy.
bool is_write_tracked(const Var& target);

// target[...] = source, broadcast and converted. `writer` names the op in errors, and must outlive them.
void write(const char* writer, const Var& target, const Var& source);

// The end of an in-place op: its result must have the target's shape, and a dtype that the target can hold.
void write_result(const char* writer, const Var& target, const Var& result);
void check_result_fits(const char* writer, const Shape& shape, DType dtype, const Var& target);

// The same with no copy: the op runs straight into the target, and is recorded. The target is floating and no
// view, nothing has a level or a tangent, and the op's rule reads none of the old elements.
void write_by(const char* writer, const Op& op, VarSpan inputs, const Var& target);

// What to compute from, in place of an operand that the write to `target` would spoil for its rule.
Var protect_from_write(const Var& operand, const Var& target);

}  // namespace tg
