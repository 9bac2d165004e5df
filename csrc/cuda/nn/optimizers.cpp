#include "kernels/optimizers.h"

#include "cuda/graph.h"
#include "cuda/launch.h"
#include "cuda/nn/optimizers.cuh"

namespace tg::kernels::cuda {
namespace {

// The table that the kernel reads. The host makes it at every step, also in a graph, since the factors
// change.
template <class C>
struct UpdateTable {
  // The step counts are held here, and the rest of an Update only says which buffers there are.
  struct Row {
    gpu::UpdatePiece<C> piece;
    Update update;
    Tensor numbers[2];
  };

  UpdateRule rule;
  Tensor settings;
  std::vector<Row> rows;

  void operator()(std::byte* bytes) const {
    for (auto* piece = reinterpret_cast<gpu::UpdatePiece<C>*>(bytes); const Row& row : rows) {
      Update update = row.update;
      for (int i = 0; i < 2; ++i) update.numbers[i] = row.numbers[i] ? &row.numbers[i] : nullptr;
      *piece = row.piece;
      piece++->factors = advance<C>(rule, settings, update);
    }
  }
};

template <class C>
void update_those_of(DType dtype, const UpdateRule& rule, const Tensor& settings,
                     std::span<const Update> updates) {
  UpdateTable<C> table{rule, settings};
  std::vector<StagedUpdate> staged;
  int64_t blocks = 0;
  for (const Update& one : updates) {
    if (real_dtype(one.parameter->dtype()) != dtype) continue;
    staged.reserve(updates.size());
    table.rows.reserve(updates.size());
    const StagedUpdate& tensors = staged.emplace_back(one, dtype);
    uintptr_t bits = 0;
    for (const void* data :
         {tensors.parameter, tensors.gradient, tensors.buffers[0], tensors.buffers[1], tensors.buffers[2]})
      bits |= reinterpret_cast<uintptr_t>(data);
    const auto typed = [](void* data) { return static_cast<C*>(data); };
    const auto number = [&](int i) { return one.numbers[i] ? *one.numbers[i] : Tensor(); };
    table.rows.push_back({{tensors.parameter,
                           typed(tensors.gradient),
                           {typed(tensors.buffers[0]), typed(tensors.buffers[1]), typed(tensors.buffers[2])},
                           tensors.count,
                           static_cast<unsigned>(blocks),
                           bits % 16 == 0},
                          one,
                          {number(0), number(1)}});
    blocks += ceil_div(tensors.count, gpu::kElementsOfAnUpdateBlock);
  }
  if (staged.empty()) return;
  const Function& function = kernel("cuda/nn/optimizers.cuh", "update_parameters", gpu::kUpdateThreads,
                                    {dtype, formula_of(rule.algorithm)});
  const Tensor pieces = from_host(staged.size() * sizeof(gpu::UpdatePiece<C>), std::move(table));
  function({blocks}, gpu::Updates<C>{pieces.data<gpu::UpdatePiece<C>>(), static_cast<int>(staged.size()),
                                     fault(nullptr, nullptr).is_reported});
  for (const StagedUpdate& tensors : staged) tensors.commit();
}

}  // namespace

void update(const UpdateRule& rule, const Tensor& setting_vector, std::span<const Update> updates) {
  for (const DType dtype : {DType::Float32, DType::BFloat16, DType::Float16})
    update_those_of<float>(dtype, rule, setting_vector, updates);
  update_those_of<double>(DType::Float64, rule, setting_vector, updates);
}

}  // namespace tg::kernels::cuda
