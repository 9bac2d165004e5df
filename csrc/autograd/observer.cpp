#include "autograd/observer.h"

namespace tg {

void Observer::open() {
  if (while_open_) fail("this scope is already open");
  while_open_ = shared_from_this();
  enclosing_ = std::exchange(thread_modes.observer, this);
}

void Observer::close() {
  Observer** link = &thread_modes.observer;
  while (*link && *link != this) link = &(*link)->enclosing_;
  if (!*link) fail("this scope is not open in this thread");
  *link = enclosing_;
  const std::shared_ptr<Observer> last_use = std::move(while_open_);
}

}  // namespace tg
