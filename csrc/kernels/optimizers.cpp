#include "kernels/optimizers.h"

#include <vector>

#include "core/thread_pool.h"
#include "kernels/copy.h"
#include "kernels/isa.h"

namespace tg::kernels {
namespace {

// One parameter's tensors, contiguous in the type that it computes in. A complex number counts as two reals.
class Buffers {
 public:
  Buffers(const Tensor& gradient, std::initializer_list<const Tensor*> written) {
    const auto reals = [](const Tensor& tensor) {
      return tensor && is_complex(tensor.dtype()) ? as_real_pairs(tensor) : tensor;
    };
    const DType dtype = compute_dtype(real_dtype((*written.begin())->dtype()));
    gradient_ = contiguous(reals(gradient), dtype);
    for (const Tensor* tensor : written) written_.emplace_back(reals(*tensor), dtype, Staged::kCopy);
  }

  const Tensor& gradient() const { return gradient_; }
  template <class T>
  T* written(int which, int64_t start) const {
    T* data = written_[which].data<T>();
    return data ? data + start : nullptr;
  }
  void commit() const {
    for (const Staged& staged : written_) staged.commit();
  }

 private:
  Tensor gradient_;
  SmallVector<Staged, 4> written_;
};

// Calls body(T{}, parameter number, start, count) on pieces of all the parameters laid end to end.
template <class Body>
void update_all(const std::vector<Buffers>& all, const Body& body) {
  std::vector<int64_t> ends;
  ends.reserve(all.size());
  for (const Buffers& buffers : all) {
    // Rounding up keeps the pieces aligned.
    ends.push_back((ends.empty() ? 0 : ends.back()) + ceil_div(buffers.gradient().numel(), 16) * 16);
  }
  parallel_ranges(ends.empty() ? 0 : ends.back(), grain_for(2), [&](int64_t begin, int64_t end) {
    for (auto i = std::ranges::upper_bound(ends, begin) - ends.begin(); i < std::ssize(all); ++i) {
      const int64_t origin = i == 0 ? 0 : ends[i - 1];
      if (origin >= end) break;
      const int64_t start = std::max<int64_t>(begin - origin, 0);
      const int64_t count = std::min(end - origin, all[i].gradient().numel()) - start;
      with_real_type(all[i].gradient().dtype(), [&](auto zero) { body(zero, i, start, count); });
    }
  });
  for (const Buffers& buffers : all) buffers.commit();
}

}  // namespace

void adam(std::span<const AdamUpdate> updates) {
  std::vector<Buffers> all;
  all.reserve(updates.size());
  for (const AdamUpdate& u : updates) {
    all.emplace_back(u.gradient, std::initializer_list<const Tensor*>{&u.parameter, &u.mean, &u.square,
                                                                      &u.largest_square});
  }
  update_all(all, [&]<class T>(T, int64_t i, int64_t start, int64_t count) {
    const Buffers& b = all[i];
    loops<T>().adam(updates[i].step, b.written<T>(0, start), b.gradient().data<T>() + start,
                    b.written<T>(1, start), b.written<T>(2, start), b.written<T>(3, start), count);
  });
}

void sgd(std::span<const SgdUpdate> updates) {
  std::vector<Buffers> all;
  all.reserve(updates.size());
  for (const SgdUpdate& u : updates)
    all.emplace_back(u.gradient, std::initializer_list<const Tensor*>{&u.parameter, &u.velocity});
  update_all(all, [&]<class T>(T, int64_t i, int64_t start, int64_t count) {
    const Buffers& b = all[i];
    loops<T>().sgd(updates[i].step, b.written<T>(0, start), b.gradient().data<T>() + start,
                   b.written<T>(1, start), count);
  });
}

}  // namespace tg::kernels
