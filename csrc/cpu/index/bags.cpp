// The sums and maxima of `embedding_bag`.
#include "core/allocator.h"
#include "core/thread_pool.h"
#include "cpu/even_split.h"
#include "cpu/index/crowds.h"
#include "cpu/index/rows.h"
#include "cpu/isa.h"
#include "cpu/simd/layers.h"
#include "kernels/copy.h"
#include "kernels/host/segments.h"
#include "kernels/host/sparse.h"

namespace tg::kernels::cpu {
namespace {

// The most terms that are summed in the table's own dtype.
constexpr int64_t kBagPiece = 256;

// Some of the terms of `sum_bags`.
struct BagTerms {
  std::vector<int64_t> numbers, bags;

  void add(int64_t number, int64_t bag) {
    numbers.push_back(number);
    bags.push_back(bag);
  }
  void sum(const Tensor& table, const Tensor& ids, const Tensor& weights, const Tensor& out) const {
    const Tensor positions = Tensor::from<int64_t>(numbers, {std::ssize(numbers)});
    const auto picked = [&](const Tensor& vector) {
      Tensor some = Tensor::empty(positions.shape(), vector.dtype());
      gather({"embedding_bag", 1, 0, false}, vector, {&positions}, some);
      return some;
    };
    sparse_product(Tensor::from<int64_t>(bags, positions.shape()), picked(ids), picked(weights), table, out);
  }
};

// Where each bag starts, and then where the ids end. It is a checked copy, since the offsets may change.
void find_bag_edges(const Tensor& ids, const Tensor& offsets, std::span<int64_t> edges) {
  const int64_t count = std::ssize(edges) - 1;
  edges[count] = ids.numel();
  if (!offsets) {
    for (int64_t b = 0, length = ids.size(1); b < count; ++b) edges[b] = b * length;
    return;
  }
  std::copy_n(contiguous(offsets, DType::Int64).data<int64_t>(), count, edges.begin());
  if (count > 0 && edges[0] != 0) BagPooling::kFirstOffset.refuse(static_cast<double>(edges[0]));
  uint64_t signs = 0;
  for (int64_t b = 0; b < count; ++b)
    signs |= edges[b + 1] | (static_cast<uint64_t>(edges[b + 1]) - edges[b]);
  if (signs >> 63 == 0) return;
  const auto fall = std::ranges::adjacent_find(edges, std::greater());
  BagPooling::lengths_among(ids.numel()).refuse(static_cast<double>(fall[1]) - static_cast<double>(fall[0]));
}

// Sums a long bag in pieces, and those in double.
template <class T>
int64_t sum_long_bag(const simd::BagRows<T>& rows, const int64_t* edges, bool is_mean, T* out) {
  CachedVector<double> totals(rows.width);
  int64_t size = 0;
  for (int64_t first = edges[0]; first < edges[1]; first += kBagPiece) {
    const int64_t piece[] = {first, std::min(edges[1], first + kBagPiece)};
    int64_t terms = 0;
    loops<T>().layers->sum_bags(rows, piece, 1, false, out, &terms);
    for (int64_t c = 0; c < rows.width; ++c) totals[c] += out[c];
    size += terms;
  }
  const auto divisor = static_cast<double>(is_mean && size > 0 ? size : 1);
  for (int64_t c = 0; c < rows.width; ++c) out[c] = static_cast<T>(totals[c] / divisor);
  return size;
}

template <class T>
void sum_each_bag(const simd::BagRows<T>& rows, const int64_t* edges, int64_t count, bool is_mean, T* out,
                  int64_t* sizes) {
  for (int64_t bag = 0, end = 0; bag < count; bag = ++end) {
    while (end < count && edges[end + 1] - edges[end] <= kBagPiece) ++end;
    loops<T>().layers->sum_bags(rows, edges + bag, end - bag, is_mean, out + bag * rows.width, sizes + bag);
    if (end < count) sizes[end] = sum_long_bag(rows, edges + end, is_mean, out + end * rows.width);
  }
}

template <class T>
void find_bag_maxima(const simd::BagRows<T>& rows, const int64_t* edges, int64_t count, T* out,
                     int64_t* winners) {
  std::fill_n(out, count * rows.width, T{0});
  std::fill_n(winners, count * rows.width, -1);
  int64_t bags[kBagPiece];
  int64_t ids[kBagPiece];
  T ones[kBagPiece];
  std::fill_n(ones, kBagPiece, T{1});
  for (int64_t e = edges[0], bag = 0; e < edges[count];) {
    int64_t listed = 0;
    for (; listed < kBagPiece && e < edges[count]; ++e) {
      while (e >= edges[bag + 1]) ++bag;
      bags[listed] = bag;
      ids[listed] = place_inside(rows.ids[e], rows.table_rows);
      listed += ids[listed] != rows.padding ? 1 : 0;
    }
    loops<T>().layers->keep_largest_terms({listed, rows.width, bags, ids}, ids, ones, rows.table, out,
                                          winners);
  }
}

// A contiguous table, and the checked ids as numbers of its rows. Where a few ids would not repay a copy of
// the whole table, it has a row for each id.
struct ReadableTable {
  Tensor rows, ids;
  int64_t padding;
  bool is_by_id;

  ReadableTable(const Tensor& table, const Tensor& given, int64_t padding_id)
      : ids(given), padding(padding_id), is_by_id(!table.is_contiguous() && given.numel() < table.size(0)) {
    if (!is_by_id) {
      rows = contiguous(table, table.dtype());
      return;
    }
    const int64_t count = given.numel();
    rows = Tensor::empty({count, table.size(1)}, table.dtype());
    const Tensor places = given.restrided(rows.shape(), {1, 0});
    cpu::gather({"embedding_bag", 1, 1, false}, table, {&places}, rows);
    ids = Tensor::empty({count}, DType::Int64);
    padding = -1;
    for (int64_t e = 0; e < count; ++e) {
      const bool is_padding = given.data<int64_t>()[e] == padding_id;
      if (is_padding && padding < 0) padding = e;
      ids.data<int64_t>()[e] = is_padding ? padding : e;
    }
  }
};

}  // namespace

// Where a bag is crowded, its later terms are summed in pieces, which a scatter then adds with care.
void sum_bags(const Tensor& table, const Tensor& ids, const Tensor& bags, const Tensor& weights,
              const Tensor& out) {
  const Tensor factors = weights ? weights : copied(Tensor::number(1.0), table.dtype()).expanded(ids.shape());
  if (Crowds({"embedding_bag", 1, 0, false}, bags).empty())
    return sparse_product(bags, ids, factors, table, out);
  struct Filling {
    int64_t terms = 0, piece = -1;
  };
  CachedVector<Filling> fillings(out.size(0));
  BagTerms early;
  BagTerms late;
  std::vector<int64_t> owners;
  for (int64_t e = 0; e < bags.numel(); ++e) {
    const int64_t bag = bags.data<int64_t>()[e * bags.stride(0)];
    if (bag < 0 || bag >= out.size(0))
      fail_on_index("embedding_bag", 1, bags.shape(), e, bag, out.size(0), 0);
    Filling& filling = fillings[bag];
    if (filling.terms++ == kBagPiece) {
      filling = {1, std::ssize(owners)};
      owners.push_back(bag);
    }
    filling.piece < 0 ? early.add(e, bag) : late.add(e, filling.piece);
  }
  const Tensor rows = contiguous(table, table.dtype());
  const Tensor pieces = Tensor::empty({std::ssize(owners), out.size(1)}, out.dtype());
  early.sum(rows, ids, factors, out);
  late.sum(rows, ids, factors, pieces);
  const Tensor places = Tensor::from<int64_t>(owners, {pieces.size(0), 1}).expanded(pieces.shape());
  scatter({"embedding_bag", 1, 1, false}, Combine::Add, out, {&places}, pieces);
}

void pool_bags(BagPooling pooling, const Tensor& table, const Tensor& ids, const Tensor& offsets,
               const Tensor& weights, const Tensor& out, const Tensor& sources, const Tensor& sizes) {
  const int64_t starts = (offsets ? offsets : ids).size(0);
  const Scratch<int64_t> edges(starts + 1);
  find_bag_edges(ids, offsets, std::span(edges.data(), starts + 1));
  const Tensor list = contiguous(ids, DType::Int64);
  check_indices({"embedding_bag", 1, 1, false}, list, table.size(0), 0);
  const int64_t count = out.size(0);
  const int64_t width = out.size(1);
  const bool is_max = pooling.mode == BagPooling::Max;
  const Tensor winners = is_max && !sources ? Tensor::empty(out.shape(), DType::Int64) : sources;
  const Tensor counts = sizes ? sizes : Tensor::empty({count}, DType::Int64);
  if (is_max) fill_zero(counts);
  const ReadableTable readable(table, list, pooling.padding);
  const Tensor factors = contiguous(weights, table.dtype());
  const int64_t* numbers = list.data<int64_t>();
  const int64_t cost = (edges[count] / std::max<int64_t>(count, 1) + 1) * (width / 4 + 4);
  with_real_type(table.dtype(), [&]<class T>(T) {
    const simd::BagRows<T> all{readable.rows.size(0),    width,
                               readable.padding,         ids.numel(),
                               readable.rows.data<T>(),  readable.ids.data<int64_t>(),
                               factors.data_or_null<T>()};
    parallel_ranges(count, even_grain(count, grain_for(cost)), [&](int64_t begin, int64_t end) {
      T* results = out.data<T>() + begin * width;
      is_max
          ? find_bag_maxima(all, &edges[begin], end - begin, results, winners.data<int64_t>() + begin * width)
          : sum_each_bag(all, &edges[begin], end - begin, pooling.mode == BagPooling::Mean, results,
                         counts.data<int64_t>() + begin);
    });
  });
  if (sources && is_max && readable.is_by_id) {
    for (int64_t& winner : std::span(sources.data<int64_t>(), sources.numel()))
      winner = winner < 0 ? winner : numbers[winner];
  }
  if (!sources || is_max) return;
  auto* bags = sources.data<int64_t>();
  for (int64_t bag = 0; bag < count; ++bag) {
    for (int64_t e = edges[bag]; e < edges[bag + 1]; ++e)
      bags[e] = numbers[e] == pooling.padding ? count : bag;
  }
  std::fill(bags + edges[count], bags + ids.numel(), count);
}

}  // namespace tg::kernels::cpu
