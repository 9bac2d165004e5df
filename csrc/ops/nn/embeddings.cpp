#include "ops/nn/embeddings.h"

#include <cmath>

#include "kernels/convert.h"
#include "kernels/host/segments.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/logic.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/rearrange.h"
#include "ops/indexing/sorting.h"
#include "ops/indexing/sparse_reads.h"
#include "ops/linalg/distances.h"
#include "ops/linalg/sparse_products.h"
#include "ops/reduce/checks.h"
#include "ops/reduce/reductions.h"
#include "ops/shape/creation.h"
#include "ops/shape/recomputed.h"
#include "ops/shape/views.h"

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
  return {marks_passed(narrow(starts, 0, 1, starts.numel() - 1), ids.numel()),
          offsets.numel() - (has_last_offset ? 1 : 0)};
}

void limit_norms(const Var& ids, const Var& table, const Lookup& lookup) {
  if (!lookup.max_norm) return;
  const Var values = detach(table);
  // With more ids than rows, it takes less to go through the table, and to leave the unread rows as they are.
  const bool is_whole = ids.numel() > table.size(0);
  const Var numbers = is_whole ? arange(table.size(0), table.device()) : flatten(ids);
  Var rows = renorm(embedding(numbers, values), lookup.norm_order, 0, *lookup.max_norm);
  if (is_whole) rows = where(unsqueeze(gt(tally(flatten(ids), table.size(0)), 0), 1), rows, values);
  index_slices("embedding", values, 0, numbers, rows).write("embedding with max_norm");
}

// The same values, with each row's gradient divided by its number of reads.
Var with_gradient_shared(const Var& rows, const Var& reads) {
  return detach(rows) + where(isfinite(rows), rows - detach(rows), 0) / unsqueeze(reads, -1);
}

// Reads no element, and so only checks.
void check_ids(const Var& ids, const Var& table, std::optional<int64_t> padding_index) {
  embedding(ids, table.rank() == 2 ? narrow(detach(table), 1, 0, 0) : table, padding_index);
}

// Pools the rows of a vector of ids into (count, width), a block of ids at a time.
class Bags {
 public:
  Bags(const Var& ids, const Var& bags, int64_t count, const Var& table)
      : ids_(ids), bags_(bags), table_(table), shape_{count, table.size(1)} {}

  Var sums(const Var& weights) const;

  Var sums_by_blocks(const Var& weights) const {
    // A weight's gradient needs its row, and a block that reads those again has a gradient of the table's
    // size.
    const bool keeps_rows = is_tracked(weights);
    const int64_t length = block_length(keeps_rows ? table_.numel() : 0);
    const auto weighted_rows = [](VarSpan in) {
      const Var rows = widened(embedding(in[0], in[1]));
      return in.size() > 2 ? rows * unsqueeze(cast(in[2], rows.dtype()), 1) : rows;
    };
    Var totals = filled(0, at_least_float32(table_.dtype()));
    for_blocks(length, [&](const auto& part) {
      Vars inputs{part(ids_), table_};
      if (weights) inputs.push_back(part(weights));
      const Var rows = keeps_rows && length < ids_.numel()
                           ? recomputed("embedding_bag", inputs, weighted_rows)
                           : weighted_rows(inputs);
      totals = index_slices("embedding_bag", totals, 0, part(bags_), rows).adding().result();
    });
    return totals;
  }

  // It finds the first id that has each maximum, and reads the table there, so the gradient follows.
  Var maxima() const {
    if (ids_.numel() == 0) return largest_of(table_);
    const Var values = detach(table_);
    const Var largest = largest_of(values);
    const int64_t none = ids_.numel();
    const Var positions = arange(none, ids_.device());
    Var winners = filled(none, DType::Int64);
    for_blocks(block_length(0), [&](const auto& part) {
      const Var rows = embedding(part(ids_), values);
      const Var wins = logical_or(eq(rows, embedding(part(bags_), largest)), isnan(rows));
      winners = index_slices("embedding_bag", winners, 0, part(bags_),
                             where(wins, unsqueeze(part(positions), 1), none))
                    .reduced("amin", true);
    });
    return where(eq(winners, none), 0, gather(table_, 0, take(ids_, clamp_max(winners, none - 1))));
  }

 private:
  Var filled(const Var& value, DType dtype) const { return full(shape_, value, dtype, table_.device()); }

  // Each block copies the result, so it is no smaller than that.
  int64_t block_length(int64_t least_elements) const {
    return ceil_div(std::max({4 * block_elements(table_.device()), count_elements(shape_), least_elements}),
                    std::max<int64_t>(shape_[1], 1));
  }

  // Calls visit(part), where part(vector) is the block's part of a vector that is as long as the ids.
  template <class Visit>
  void for_blocks(int64_t length, const Visit& visit) const {
    for (int64_t first = 0; first < std::max<int64_t>(ids_.numel(), 1); first += length)
      visit([&](const Var& vector) {
        return narrow(vector, 0, first, std::min(length, ids_.numel() - first));
      });
  }

  Var largest_of(const Var& table) const {
    const Var lowest = is_inexact(table.dtype()) ? Var(-INFINITY) : Var(integer_range(table.dtype()).lowest);
    Var largest = filled(ids_.numel() > 0 ? lowest : 0, table.dtype());
    for_blocks(block_length(0), [&](const auto& part) {
      largest = index_slices("embedding_bag", largest, 0, part(bags_), embedding(part(ids_), table))
                    .reduced("amax", true);
    });
    return largest;
  }

  Var ids_, bags_, table_;
  Shape shape_;
};

// (table, ids, bags, weights) -> (count, width). The table's gradient is the same sum, with the ids and the
// bags exchanged.
class BagSums final : public Fused {
 public:
  explicit BagSums(int64_t count) : Fused("embedding_bag"), count_(count) {}

  Specs infer(const Operands& in) const override { return {{{count_, in[0].size(1)}, in[0].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override {
    cpu::sum_bags(in[0], in[1], in[2], in[3], out[0]);
  }
  bool has_gpu_kernel(const Operands&) const override { return false; }
  Reads reads(uint32_t needs) const override { return {.inputs = (needs & 8) != 0 ? kAll : ~1U}; }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    const VarSpan in = saved.inputs();
    return {saved.needs(0) ? apply<BagSums>({seeds[0], in[2], in[1], in[3]}, saved.shape(0)[0]) : Var(),
            Var(), Var(), saved.needs(3) ? sampled_product(in[2], in[1], seeds[0], in[0]) : Var()};
  }
  Vars composite(VarSpan in) const override {
    return {Bags(in[1], in[2], count_, in[0]).sums_by_blocks(in[3])};
  }

 private:
  int64_t count_;
};

// The kernel copies a table that it cannot read as it lies, which a few ids would not repay.
Var Bags::sums(const Var& weights) const {
  const bool is_readable = table_.value().is_contiguous() && !is_half(table_.dtype());
  if (!is_floating(table_.dtype()) || table_.device() == Device::Cuda ||
      (!is_readable && table_.size(0) > ids_.numel()))
    return sums_by_blocks(weights);
  const Var table = widened(table_);
  return apply<BagSums>(
      {table, cast(ids_, DType::Int64), bags_, weights ? cast(weights, table.dtype()) : weights}, shape_[0]);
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
  if (lookup.max_norm) check_ids(ids, table, lookup.padding_index);
  limit_norms(ids, table, lookup);
  const Var rows = (lookup.has_sparse_gradient ? embedding_with_sparse_gradient : embedding)(
      ids, table, lookup.padding_index);
  return lookup.scales_by_frequency
             ? with_gradient_shared(rows, take(tally(flatten(ids), table.size(0)), ids))
             : rows;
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
  const Var flat = flatten(ids);
  check_ids(flat, table, lookup.padding_index);
  limit_norms(flat, table, lookup);
  // Padding goes to one more bag, which is then dropped.
  if (const auto padding = lookup.padding_index)
    bags = where(eq(flat, *padding < 0 ? *padding + table.size(0) : *padding), count, bags);
  const Bags all = [&](const Var& bag_numbers, int64_t bag_count) {
    if (lookup.has_sparse_gradient && takes_sparse_gradient(table, flat)) {
      // The rows that are read make a table of their own, which has the gradient's values.
      const Var rows = look_up(flat, table, {lookup.padding_index, {}, 0, lookup.scales_by_frequency, true});
      return Bags(arange(flat.numel(), table.device()), bag_numbers, bag_count, rows);
    }
    return Bags(flat, bag_numbers, bag_count,
                lookup.scales_by_frequency
                    ? with_gradient_shared(table, maximum(tally(flat, table.size(0)), 1))
                    : table);
  }(bags, count + 1);
  Var weights = id_weights ? flatten(id_weights) : id_weights;
  // The dropped bag's seed is zero, which an infinite row or weight would turn into a gradient of NaN.
  if (weights && (lookup.padding_index || has_last_offset)) weights = where(eq(bags, count), false, weights);
  Var pooled = mode == "max" ? all.maxima() : all.sums(weights);
  if (mode == "mean") pooled = pooled / unsqueeze(maximum(tally(bags, count + 1), 1), 1);
  return copy_of(narrow(pooled, 0, 0, count), table.dtype());
}

}  // namespace tg
