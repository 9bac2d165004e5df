#include "autograd/level.h"

#include "autograd/tape.h"

namespace tg {

void Level::open() {
  if (number_ != 0) fail("func: a level opens only once");
  number_ = next_stamp();
  while_open_ = shared_from_this();
  enclosing_ = std::exchange(thread_modes.level, this);
  is_open_ = true;
}

void Level::close() {
  Level** link = &thread_modes.level;
  while (*link && *link != this) link = &(*link)->enclosing_;
  if (!*link) fail("func: this level is not open in this thread");
  *link = std::exchange(enclosing_, nullptr);
  is_open_ = false;
  const std::shared_ptr<Level> last_use = std::move(while_open_);
}

Var Level::wrap(const Var& inner) {
  const Tensor& value = inner.value();
  const int rank = value.rank() - 1;
  Var wrapper(is_batching() ? value.restrided(value.shape().last(rank), value.strides().last(rank)) : value);
  wrapper.state().level = shared_from_this();
  wrapper.state().inner = inner;
  return wrapper;
}

Vars Level::unwrap(VarSpan vars) const {
  Vars inners;
  for (const Var& var : vars) inners.push_back(unwrap(var));
  return inners;
}

void Level::check_escape() const {
  if (is_batching())
    fail("vmap: a batched tensor was used after its vmap returned; return it from the function instead");
}

}  // namespace tg
