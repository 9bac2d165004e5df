#include "ops/linalg/einsum.h"

#include <bit>
#include <bitset>
#include <limits>

#include "ops/elementwise/arithmetic.h"
#include "ops/linalg/products.h"
#include "ops/reduce/reductions.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

// The letters come first, in ASCII order. The dimensions of an ellipsis follow, aligned at their end.
constexpr int kLetters = 52;
constexpr int kLabelCount = kLetters + kMaxRank;
constexpr int64_t kEllipsis = -1;
using Labels = Dims;
using LabelSet = std::bitset<kLabelCount>;

// The best order is searched for among this many operands; more are first merged greedily.
constexpr int kMostSearched = 9;

LabelSet set_of(const Labels& labels) {
  LabelSet set;
  for (const int64_t label : labels) set.set(label);
  return set;
}

Labels only(const Labels& labels, const LabelSet& wanted) {
  Labels kept;
  for (const int64_t label : labels) {
    if (wanted[label]) kept.push_back(label);
  }
  return kept;
}

int position_of(const Labels& labels, int64_t label) {
  return static_cast<int>(std::ranges::find(labels, label) - labels.begin());
}

std::string name_of(int64_t label) {
  return label >= kLetters
             ? "the ellipsis"
             : concat("subscript ",
                      std::string(1, static_cast<char>(label < 26 ? 'A' + label : 'a' + label - 26)));
}

Labels parse_term(std::string_view text) {
  Labels labels;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (text.substr(i).starts_with("...") && std::ranges::count(labels, kEllipsis) == 0) {
      labels.push_back(kEllipsis);
      i += 2;
    } else if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z')) {
      labels.push_back(c >= 'a' ? c - 'a' + 26 : c - 'A');
    } else if (c != ' ') {
      fail("einsum: '", text, "' is not a term of letters with at most one ellipsis");
    }
  }
  return labels;
}

Labels with_ellipsis_of(const Labels& labels, int width) {
  Labels expanded;
  for (const int64_t label : labels) {
    if (label != kEllipsis) expanded.push_back(label);
    for (int i = 0; label == kEllipsis && i < width; ++i) expanded.push_back(kLabelCount - width + i);
  }
  return expanded;
}

// An operand with a distinct label for each dimension.
struct Term {
  Var value;
  Labels labels;

  Var arranged(const Labels& order) const {
    Dims dims;
    for (const int64_t label : order) dims.push_back(position_of(labels, label));
    return std::ranges::is_sorted(dims) ? value : permute(value, dims);
  }

  void take_diagonals() {
    for (int second = 1; second < labels.size(); ++second) {
      const int64_t label = labels[second];
      const int first = position_of(labels, label);
      if (first == second) continue;
      if (value.size(first) != value.size(second))
        fail("einsum: ", name_of(label), " is repeated for sizes ", value.size(first), " and ",
             value.size(second));
      value = diagonal(value, 0, first, second);
      labels.erase(second);
      labels.erase(first);
      labels.push_back(label);
      second = 0;
    }
  }

  void sum_all_but(const LabelSet& kept) {
    Dims dims;
    for (const int64_t label : only(labels, ~kept)) dims.push_back(position_of(labels, label));
    if (!dims.empty()) value = sum(value, dims, false, value.dtype());
    labels = only(labels, kept);
  }
};

class Contraction {
 public:
  Contraction(std::string_view equation, VarSpan operands) {
    const size_t arrow = equation.find("->");
    const int widest_ellipsis = read_operands(equation.substr(0, arrow), operands);
    output_ = with_ellipsis_of(
        arrow == std::string_view::npos ? implied_output() : parse_term(equation.substr(arrow + 2)),
        widest_ellipsis);
    for (int i = 0; i < output_.size(); ++i) {
      if (uses_[output_[i]] == 0) fail("einsum: the output's ", name_of(output_[i]), " is in no operand");
      if (position_of(output_, output_[i]) != i)
        fail("einsum: the output has ", name_of(output_[i]), " twice");
    }
    for (Term& term : terms_) drop_broadcast_dims(term);
  }

  Var result() {
    for (size_t i = 0; i < terms_.size(); ++i) terms_[i].sum_all_but(needed_without(i, i));
    while (std::ssize(terms_) > kMostSearched) merge_cheapest_pair();
    return search().arranged(output_);
  }

 private:
  int read_operands(std::string_view text, VarSpan operands) {
    if (std::ranges::count(text, ',') + 1 != operands.size())
      fail("einsum: '", text, "' does not name ", operands.size(), " operands");
    DType dtype = DType::Bool;
    for (const Var& operand : operands) dtype = promote(dtype, operand.dtype());
    int widest = 0;
    for (const Var& operand : operands) {
      const std::string_view piece = text.substr(0, text.find(','));
      text.remove_prefix(std::min(piece.size() + 1, text.size()));
      const Labels written = parse_term(piece);
      const int width =
          operand.rank() - written.size() + static_cast<int>(std::ranges::count(written, kEllipsis));
      Term term{cast(operand, dtype), with_ellipsis_of(written, width)};
      if (term.labels.size() != operand.rank())
        fail("einsum: '", piece, "' does not fit an operand of shape ", operand.shape());
      widest = std::max(widest, width);
      for (const int64_t label : term.labels) ++uses_[label];
      term.take_diagonals();
      note_sizes(term);
      terms_.push_back(std::move(term));
    }
    return widest;
  }

  void note_sizes(const Term& term) {
    for (int d = 0; d < term.labels.size(); ++d) {
      const int64_t size = term.value.size(d);
      int64_t& known = sizes_[term.labels[d]];
      if (size != 1 && known != 1 && size != known)
        fail("einsum: ", name_of(term.labels[d]), " has sizes ", known, " and ", size);
      if (size != 1) known = size;
    }
  }

  Labels implied_output() const {
    Labels labels{kEllipsis};
    for (int label = 0; label < kLetters; ++label) {
      if (uses_[label] == 1) labels.push_back(label);
    }
    return labels;
  }

  void drop_broadcast_dims(Term& term) const {
    LabelSet kept;
    for (int d = 0; d < term.labels.size(); ++d)
      kept[term.labels[d]] = term.value.size(d) == sizes_[term.labels[d]];
    if (kept.count() == static_cast<size_t>(term.labels.size())) return;
    term.labels = only(term.labels, kept);
    term.value = view(term.value, shape_of(term.labels));
  }

  Shape shape_of(const Labels& labels) const {
    Shape shape;
    for (const int64_t label : labels) shape.push_back(sizes_[label]);
    return shape;
  }

  double volume(const LabelSet& labels) const {
    double product = 1;
    for (int label = 0; label < kLabelCount; ++label)
      product *= labels[label] ? static_cast<double>(sizes_[label]) : 1;
    return product;
  }

  LabelSet needed_without(size_t first, size_t second) const {
    LabelSet needed = set_of(output_);
    for (size_t i = 0; i < terms_.size(); ++i)
      needed |= i == first || i == second ? LabelSet() : set_of(terms_[i].labels);
    return needed;
  }

  // (batch, rows, inner) by (batch, inner, columns)
  Term contract(const Term& a, const Term& b, const LabelSet& needed) const {
    const LabelSet shared = set_of(a.labels) & set_of(b.labels);
    const Labels batch = only(a.labels, shared & needed);
    const Labels inner = only(a.labels, shared & ~needed);
    const Labels rows = only(a.labels, ~shared);
    const Labels columns = only(b.labels, ~shared);
    const auto count = [&](const Labels& labels) { return count_elements(shape_of(labels)); };
    const Var left =
        reshape(a.arranged(batch + rows + inner), shape_of(batch) + Shape{count(rows), count(inner)});
    const Var right =
        reshape(b.arranged(batch + inner + columns), shape_of(batch) + Shape{count(inner), count(columns)});
    const Labels labels = batch + rows + columns;
    return {reshape(inner.empty() ? left * right : matmul(left, right), shape_of(labels)), labels};
  }

  // The pair that shrinks the most, or grows the least.
  void merge_cheapest_pair() {
    // At least once, twice and three times.
    LabelSet seen[3] = {set_of(output_), set_of(output_), set_of(output_)};
    std::vector<LabelSet> sets;
    for (const Term& term : terms_) {
      const LabelSet& set = sets.emplace_back(set_of(term.labels));
      for (int times = 2; times >= 0; --times) seen[times] |= times > 0 ? seen[times - 1] & set : set;
    }
    std::pair<size_t, size_t> best{0, 1};
    double lowest = std::numeric_limits<double>::infinity();
    for (size_t i = 0; i < sets.size(); ++i) {
      for (size_t j = i + 1; j < sets.size(); ++j) {
        if ((sets[i] & sets[j]).none()) continue;
        const double growth =
            volume((sets[i] ^ sets[j]) | (sets[i] & sets[j] & seen[2])) - volume(sets[i]) - volume(sets[j]);
        if (growth >= lowest) continue;
        lowest = growth;
        best = {i, j};
      }
    }
    terms_[best.first] =
        contract(terms_[best.first], terms_[best.second], needed_without(best.first, best.second));
    terms_.erase(terms_.begin() + static_cast<int64_t>(best.second));
  }

  // For each subset of the operands, the split into two that takes the fewest multiplications.
  Term search() const {
    const unsigned everything = (1U << terms_.size()) - 1;
    std::vector<LabelSet> labels(everything + 1);
    for (unsigned subset = 1; subset <= everything; ++subset)
      labels[subset] = labels[subset & (subset - 1)] | set_of(terms_[std::countr_zero(subset)].labels);
    const LabelSet output = set_of(output_);
    const auto kept = [&](unsigned subset) {
      return labels[subset] & (output | labels[everything ^ subset]);
    };
    std::vector<double> costs(everything + 1);
    std::vector<unsigned> splits(everything + 1);
    for (unsigned subset = 1; subset <= everything; ++subset) {
      for (unsigned part = (subset - 1) & subset; part > (subset ^ part); part = (part - 1) & subset) {
        const double cost = costs[part] + costs[subset ^ part] + volume(kept(part) | kept(subset ^ part));
        if (splits[subset] != 0 && cost >= costs[subset]) continue;
        costs[subset] = cost;
        splits[subset] = part;
      }
    }
    const auto build = [&](const auto& self, unsigned subset) -> Term {
      if (splits[subset] == 0) return terms_[std::countr_zero(subset)];
      const Term first = self(self, subset ^ splits[subset]);
      return contract(first, self(self, splits[subset]), kept(subset));
    };
    return build(build, everything);
  }

  std::vector<Term> terms_;
  Labels output_;
  std::vector<int64_t> sizes_ = std::vector<int64_t>(kLabelCount, 1);
  std::vector<int> uses_ = std::vector<int>(kLabelCount);
};

}  // namespace

Var einsum(std::string_view equation, VarSpan operands) { return Contraction(equation, operands).result(); }

}  // namespace tg
