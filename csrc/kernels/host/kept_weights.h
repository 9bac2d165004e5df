// Lets a replay keep the packed forms of weights that do not change from run to run, and the kernels that
// are set up with those.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <typeindex>

#include "core/tensor.h"
#include "core/thread_pool.h"
#include "kernels/expression.h"

namespace tg::kernels::cpu {

// The forms of the weights in one storage.
struct KeptWeights {
  // A form's type, the instruction set, the weight's address, and the kernel's own number with the layout.
  using Key = std::tuple<std::type_index, const void*, const void*, std::vector<int64_t>>;

  Ref<Storage> storage;
  uint64_t version = 0;
  std::map<Key, std::shared_ptr<const void>> forms;
};

// Whoever sets this vouches that the elements are still those from which the forms were made.
inline constinit thread_local KeptWeights* kept_weights = nullptr;

inline bool is_kept(const Tensor& w) {
  if (!kept_weights) return false;
  const Storage& storage = *kept_weights->storage;
  return reinterpret_cast<uintptr_t>(w.bytes()) - reinterpret_cast<uintptr_t>(storage.data()) <
         static_cast<uintptr_t>(storage.bytes());
}

// What make() gives, a shared_ptr<Form>, which must depend only on w and on `variant`.
template <class Form, class Make>
std::shared_ptr<const Form> packed_form(const Tensor& w, int64_t variant, const Make& make) {
  if (!is_kept(w)) return make();
  const Shape layout = Shape{variant, static_cast<int64_t>(w.dtype())} + w.shape() + w.strides();
  KeptWeights::Key key(typeid(Form), current_loops(), w.bytes(), std::vector(layout.begin(), layout.end()));
  auto entry = kept_weights->forms.find(key);
  if (entry == kept_weights->forms.end()) entry = kept_weights->forms.emplace(std::move(key), make()).first;
  return std::static_pointer_cast<const Form>(entry->second);
}

// A kernel that has been set up, and does all of its op's work again on whatever the same tensors then hold.
struct KeptCall {
  bool holds_for(const Tensor& w) const {
    return !form.expired() && weight == w.bytes() && threads == thread_count();
  }

  std::function<void()> run;
  std::weak_ptr<const void> form;  // the packed weight that `run` reads
  const void* weight = nullptr;
  int threads = 0;
};

// Set along with `kept_weights`, by a caller whose tensors are the same objects in every run.
inline constinit thread_local KeptCall* kept_call = nullptr;

// `run` may hold views of the op's operands, but no copies of their elements and no addresses of those.
template <class Run>
void keep_call(const Tensor& w, const std::shared_ptr<const void>& form, Run run) {
  if (kept_call && is_kept(w)) *kept_call = {std::move(run), form, w.bytes(), thread_count()};
}

}  // namespace tg::kernels::cpu
