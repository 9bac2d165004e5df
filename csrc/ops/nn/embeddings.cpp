#include "ops/nn/embeddings.h"

#include <cmath>

#include "autograd/witness.h"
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
#include "ops/shape/joining.h"
#include "ops/shape/recomputed.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

// How often each number below `count` occurs in a vector.
Var tally(const Var& numbers, int64_t count) {
  return scatter(zeros({count}, DType::Int64, numbers.device()), 0, numbers, 1).adding().result();
}

using kernels::BagPooling;

int64_t count_bags(const Var& ids, const Var& offsets, bool has_last_offset) {
  if (ids.rank() == 2 && !offsets) return ids.size(0);
  if (ids.rank() != 1 || !offsets || offsets.rank() != 1 || !is_integer(offsets.dtype()) ||
      (has_last_offset && offsets.numel() == 0))
    fail<ErrorKind::Value>(
        "embedding_bag: needs a matrix of ids and no offsets, or a vector of ids and one of integer offsets; "
        "the ids have shape ",
        ids.shape());
  return offsets.numel() - (has_last_offset ? 1 : 0);
}

// The bag of each id. One that is in none has the number of bags.
Var bags_of(const Var& ids, const Var& offsets) {
  if (!offsets) return flatten(expand(unsqueeze(arange(ids.size(0), ids.device()), 1), ids.shape()));
  if (offsets.numel() == 0) return zeros(ids.shape(), DType::Int64, ids.device());
  const auto check = [](const kernels::Bounds& bounds, const Var& x) {
    check_range(bounds.subject, x, bounds.low, bounds.high);
  };
  const Var starts = cast(offsets, DType::Int64);
  check(BagPooling::kFirstOffset, select(starts, 0, 0));
  check(BagPooling::lengths_among(ids.numel()), shifted(starts, -1, false, ids.numel()) - starts);
  return marks_passed(narrow(starts, 0, 1, starts.numel() - 1), ids.numel());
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

// The kernels copy a table that they cannot read as it lies, which a few ids would not repay.
bool has_bag_kernel(const Var& ids, const Var& table) {
  const bool is_readable = table.value().is_contiguous() && !is_half(table.dtype());
  return is_floating(table.dtype()) && table.device() != Device::Cuda &&
         (is_readable || table.size(0) <= ids.numel());
}

Var Bags::sums(const Var& weights) const {
  if (!has_bag_kernel(ids_, table_)) return sums_by_blocks(weights);
  const Var table = widened(table_);
  return apply<BagSums>(
      {table, cast(ids_, DType::Int64), bags_, weights ? cast(weights, table.dtype()) : weights}, shape_[0]);
}

Var pool_by_formula(const Var& ids, const Var& table, const Var& offsets, int64_t count,
                    BagPooling::Mode mode, const Var& id_weights, const Lookup& lookup) {
  Var bags = bags_of(ids, offsets);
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
  if (weights && (lookup.padding_index || (offsets && offsets.numel() > count)))
    weights = where(eq(bags, count), false, weights);
  Var pooled = mode == BagPooling::Max ? all.maxima() : all.sums(weights);
  if (mode == BagPooling::Mean) pooled = pooled / unsqueeze(maximum(tally(bags, count + 1), 1), 1);
  return copy_of(narrow(pooled, 0, 0, count), table.dtype());
}

// (table, ids, offsets, weights) -> (pooled, sources, sizes), as in the kernel.
class PooledBags final : public Fused {
 public:
  PooledBags(BagPooling pooling, int64_t count, bool has_gradient)
      : Fused("embedding_bag"), pooling_(pooling), count_(count), has_gradient_(has_gradient) {}

  // The formula has the other options, the transforms, and the errors of arguments that do not fit.
  static bool takes(VarSpan in, const Lookup& lookup) {
    const auto is_plain = [](const Var& x) {
      return !x || (x.device() == Device::Cpu && !x.current().level);
    };
    if (open_tracer() || !std::ranges::all_of(in, is_plain) || in[0].rank() != 2 ||
        !is_integer(in[1].dtype()))
      return false;
    const int64_t padding = lookup.padding_index.value_or(0);
    const bool is_wide = is_floating(in[0].dtype()) && !is_half(in[0].dtype());
    return (is_wide || has_bag_kernel(in[1], in[0])) && padding >= -in[0].size(0) &&
           padding < in[0].size(0) && !lookup.max_norm &&
           !(is_tracked(in[0]) && (lookup.scales_by_frequency || lookup.has_sparse_gradient));
  }

  Specs infer(const Operands& in) const override {
    const Shape shape{count_, in[0].size(1)};
    if (!has_gradient_) return {{shape, in[0].dtype()}, Spec::unwanted(), Spec::unwanted()};
    return {{shape, in[0].dtype()},
            {pooling_.mode == BagPooling::Max ? shape : Shape{in[1].numel()}, DType::Int64},
            {{count_}, DType::Int64}};
  }
  void run(const Operands& in, const Operands& out) const override {
    cpu::pool_bags(pooling_, in[0], in[1], in[2], in[3], out[0], out[1], out[2]);
  }
  int differentiable_outputs() const override { return 1; }
  Reads reads(uint32_t needs) const override { return {(needs & 8) != 0 ? 11U : 10U, 6}; }

  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    const Var& sources = saved.output(1);
    Var seed = seeds[0];
    if (pooling_.mode == BagPooling::Max) {
      return {scatter(zeros(saved.shape(0), seed.dtype(), seed.device()), 0, clamp_min(sources, 0),
                      where(lt(sources, 0), 0, seed))
                  .adding()
                  .result()};
    }
    if (pooling_.mode == BagPooling::Mean) seed = seed / unsqueeze(maximum(saved.output(2), 1), 1);
    const Var ids = cast(flatten(saved.input(1)), DType::Int64);
    // The ids of no bag get a row of zeros, which an infinite row or weight must not turn into NaN.
    seed = cat({seed, zeros({1, seed.size(1)}, seed.dtype(), seed.device())}, 0);
    const auto only_in_bags = [&](const Var& x) { return x ? where(eq(sources, count_), 0, flatten(x)) : x; };
    return {saved.needs(0)
                ? apply<BagSums>({seed, sources, ids, only_in_bags(saved.input(3))}, saved.shape(0)[0])
                : Var(),
            Var(), Var(),
            saved.needs(3)
                ? reshape(only_in_bags(sampled_product(sources, ids, seed, saved.input(0))), saved.shape(3))
                : Var()};
  }
  Vars composite(VarSpan in) const override {
    const auto padding = pooling_.padding < 0 ? std::nullopt : std::optional(pooling_.padding);
    return {pool_by_formula(in[1], in[0], in[2], count_, pooling_.mode, in[3], {padding, {}, 0, false})};
  }

 private:
  BagPooling pooling_;
  int64_t count_;
  bool has_gradient_;
};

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
  const int64_t count = count_bags(ids, offsets, has_last_offset);
  const auto pooling = mode == "sum" ? BagPooling::Sum : mode == "mean" ? BagPooling::Mean : BagPooling::Max;
  if (!PooledBags::takes({table, ids, offsets, id_weights}, lookup))
    return pool_by_formula(ids, table, offsets, count, pooling, id_weights, lookup);
  const Var wide = widened(table);
  const Vars inputs{wide, ids, offsets, id_weights ? cast(id_weights, wide.dtype()) : id_weights};
  const int64_t padding = lookup.padding_index ? (*lookup.padding_index + table.size(0)) % table.size(0) : -1;
  const bool has_gradient = is_tracked(table) || is_tracked(id_weights);
  return cast(apply_all<PooledBags>(inputs, BagPooling{pooling, padding}, count, has_gradient)[0],
              table.dtype());
}

}  // namespace tg
