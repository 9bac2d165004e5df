#include "ops/embeddings.h"

#include "kernels/convert.h"
#include "ops/arithmetic.h"
#include "ops/checks.h"
#include "ops/creation.h"
#include "ops/distances.h"
#include "ops/indexing.h"
#include "ops/logic.h"
#include "ops/rearrange.h"
#include "ops/reductions.h"
#include "ops/sorting.h"
#include "ops/views.h"

namespace tg {
namespace {

// How often each number below `count` occurs in a vector.
Var tally(const Var& numbers, int64_t count) {
  return scatter(zeros({count}, DType::Int64, numbers.device()), 0, numbers, 1).adding().result();
}

// The bag of each id, and the number of bags. An id that is in none has that number.
std::pair<Var, int64_t> bags_of(const Var& ids, const Var& offsets, bool has_last_offset) {
  if (ids.rank() == 2 && !offsets)
    return {flatten(expand(unsqueeze(arange(ids.size(0), ids.device()), 1), ids.shape())), ids.size(0)};
  if (ids.rank() != 1 || !offsets || offsets.rank() != 1 || !is_integer(offsets.dtype()) ||
      (has_last_offset && offsets.numel() == 0))
    fail<ErrorKind::Value>(
        "embedding_bag: needs a matrix of ids and no offsets, or a vector of ids and one of integer offsets; "
        "the ids have shape ",
        ids.shape());
  if (offsets.numel() == 0) return {zeros(ids.shape(), DType::Int64, ids.device()), 0};
  const Var starts = cast(offsets, DType::Int64);
  check_range("embedding_bag: the first offset", select(starts, 0, 0), 0, 0);
  check_range("embedding_bag: the lengths of the bags, from one offset to the next,",
              shifted(starts, -1, false, ids.numel()) - starts, 0, static_cast<double>(ids.numel()));
  return {searchsorted(starts, arange(ids.numel(), ids.device()), true) - 1,
          offsets.numel() - (has_last_offset ? 1 : 0)};
}

}  // namespace

Var one_hot(const Var& ids, int64_t classes) {
  if (!is_integer(ids.dtype()))
    fail("one_hot: needs integer class numbers, not ", ids.dtype(), "; convert them with long()");
  if (classes < -1 || (classes == -1 && ids.numel() == 0))
    fail("one_hot: cannot take num_classes=", classes, " for shape ", ids.shape(),
         "; give the number of classes");
  if (classes == -1)
    classes = checked_add("one_hot",
                          std::max<int64_t>(kernels::read<int64_t>(amax(ids).readable("one_hot")), 0), 1);
  check_range("one_hot: the class numbers", ids, 0, static_cast<double>(classes - 1));
  return scatter(zeros(ids.shape() + Shape{classes}, DType::Int64, ids.device()), -1, unsqueeze(ids, -1), 1)
      .result();
}

Var look_up(const Var& ids, const Var& table, const Lookup& lookup) {
  if (lookup.max_norm) {
    const Var rows = renorm(embedding(flatten(ids), detach(table)), lookup.norm_order, 0, *lookup.max_norm);
    index_slices("embedding", detach(table), 0, flatten(ids), rows).write("embedding with max_norm");
  }
  Var rows = embedding(ids, table, lookup.padding_index);
  if (!lookup.scales_by_frequency) return rows;
  const Var reads = unsqueeze(take(tally(flatten(ids), table.size(0)), ids), -1);
  return detach(rows) + where(isfinite(rows), rows - detach(rows), 0) / reads;
}

Var embedding_bag(const Var& ids, const Var& table, const Var& offsets, bool has_last_offset,
                  std::string_view mode, const Var& id_weights, const Lookup& lookup) {
  if (mode != "sum" && mode != "mean" && mode != "max")
    fail<ErrorKind::Value>("embedding_bag: mode is 'sum', 'mean' or 'max', not '", mode, "'");
  if (id_weights && mode != "sum")
    fail<ErrorKind::NotImplemented>("embedding_bag: per_sample_weights needs mode 'sum', not '", mode, "'");
  if (id_weights && id_weights.shape() != ids.shape())
    fail<ErrorKind::Value>("embedding_bag: per_sample_weights of shape ", id_weights.shape(),
                           " do not fit ids of shape ", ids.shape());
  auto [bags, count] = bags_of(ids, offsets, has_last_offset);
  Var rows = widened(look_up(flatten(ids), table, lookup));
  if (id_weights) rows = rows * unsqueeze(cast(flatten(id_weights), rows.dtype()), 1);
  if (const auto padding = lookup.padding_index)
    bags = where(eq(flatten(ids), *padding < 0 ? *padding + table.size(0) : *padding), count, bags);
  Placement pooling = index_slices(
      "embedding_bag", zeros({count + 1, table.size(1)}, rows.dtype(), rows.device()), 0, bags, rows);
  Var pooled = mode == "max" ? pooling.reduced("amax", false) : pooling.adding().result();
  if (mode == "mean") pooled = pooled / unsqueeze(maximum(tally(bags, count + 1), 1), 1);
  return copy_of(narrow(pooled, 0, 0, count), table.dtype());
}

}  // namespace tg
