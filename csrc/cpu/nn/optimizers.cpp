#include "kernels/optimizers.h"

#include "core/thread_pool.h"
#include "cpu/isa.h"

namespace tg::kernels::cpu {
namespace {

// The parameters that compute in T are laid end to end, rounded up to stay aligned, and threads take ranges
// of that.
template <class T>
void update_those_in(const UpdateRule& rule, const Tensor& settings, std::span<const Update> updates) {
  struct Piece {
    StagedUpdate tensors;
    StepFactors<T> factors;
    int64_t begin, end;
  };
  std::vector<Piece> pieces;
  for (const Update& one : updates) {
    if (compute_dtype(real_dtype(one.parameter->dtype())) != dtype_of<T>()) continue;
    pieces.reserve(updates.size());
    const int64_t begin = pieces.empty() ? 0 : pieces.back().end;
    pieces.push_back({{one, dtype_of<T>()}, advance<T>(rule, settings, one), begin, 0});
    pieces.back().end = begin + ceil_div(pieces.back().tensors.count, 16) * 16;
  }
  if (pieces.empty()) return;
  const auto loop = loops<T>().update[static_cast<int>(formula_of(rule.algorithm))];
  parallel_ranges(pieces.back().end, grain_for(2), [&](int64_t begin, int64_t end) {
    for (auto piece = std::ranges::upper_bound(pieces, begin, {}, &Piece::end);
         piece != pieces.end() && piece->begin < end; ++piece) {
      const StagedUpdate& tensors = piece->tensors;
      const int64_t start = std::max<int64_t>(begin - piece->begin, 0);
      const int64_t count = std::min(end - piece->begin, tensors.count) - start;
      if (count <= 0) continue;
      const auto from_start = [&](void* data) { return data ? static_cast<T*>(data) + start : nullptr; };
      T* const buffers[] = {from_start(tensors.buffers[0]), from_start(tensors.buffers[1]),
                            from_start(tensors.buffers[2])};
      loop(piece->factors, from_start(tensors.parameter), from_start(tensors.gradient), buffers, count);
    }
  });
  for (const Piece& piece : pieces) piece.tensors.commit();
}

}  // namespace

void update(const UpdateRule& rule, const Tensor& setting_vector, std::span<const Update> updates) {
  update_those_in<float>(rule, setting_vector, updates);
  update_those_in<double>(rule, setting_vector, updates);
}

}  // namespace tg::kernels::cpu
