#include "cuda/index/addressing.h"

namespace tg::kernels::cuda {
namespace {

constexpr const char* kAddressingFile = "cuda/index/addressing.cuh";

// An index's site is these words, and then its sizes but the first. Sites last for ever, and the first size
// is the one that tends to change.
enum SiteWord : uint8_t { kSiteDim, kSiteAfterRank, kSiteRank, kSiteWords };

void raise_bad_index(const char* op, const int64_t* values) {
  const auto word = [site = std::bit_cast<const char*>(values[3])](int i) {
    int64_t value = 0;
    std::memcpy(&value, site + i * sizeof value, sizeof value);
    return value;
  };
  Shape shape(word(kSiteRank), 1);
  for (int d = 1; d < shape.size(); ++d) shape[d] = word(kSiteWords + d - 1);
  fail_on_index(op, static_cast<int>(word(kSiteAfterRank)), shape, values[1], values[0], values[2],
                static_cast<int>(word(kSiteDim)));
}

// `index` has no repeats.
gpu::CheckedIndex checked_index(const Indexing& indexing, const Tensor& index, const Tensor& table, int dim) {
  SmallVector<int64_t, 8> site{dim, indexing.after_rank, index.rank()};
  for (int d = 1; d < index.rank(); ++d) site.push_back(index.size(d));
  const char* lasting = interned({reinterpret_cast<const char*>(site.data()), site.size() * sizeof(int64_t)});
  return {any_array(index), indexing.wraps_negative ? -table.size(dim) : 0, table.size(dim),
          fault(indexing.op, raise_bad_index), std::bit_cast<int64_t>(lasting)};
}

// Strides that broadcast a layout to `rank` dimensions.
Strides broadcasting(const Shape& shape, const Strides& strides, int rank) {
  Strides result(rank, 0);
  for (int d = -shape.size(); d < 0; ++d) result.at(d) = shape.at(d) == 1 ? 0 : strides.at(d);
  return result;
}
Strides numbering(const Shape& shape, int rank) {
  return broadcasting(shape, contiguous_strides(shape), rank);
}

Strides in_bytes(Strides strides, DType dtype) {
  for (int64_t& stride : strides) stride *= item_size(dtype);
  return strides;
}

// The places in row-major order among the indexed dimensions, or -1 where an index is bad.
Tensor joined_indices(const Indexing& indexing, const Tensor& table, int first_dim, const Operands& indices) {
  Shape shape;
  for (int i = 0; i < indices.size(); ++i)
    shape = broadcast_shapes(indexing.op, shape, without_repeats(indices[i]).shape());
  Tensor joined = empty_on_gpu(shape, DType::Int64);
  gpu::JoinIndices task{.out = joined.data<int64_t>(), .count = joined.numel()};
  for (int i = 0; i < indices.size(); ++i) {
    const Tensor index = without_repeats(indices[i]);
    task.terms[task.term_count++] = {
        checked_index(indexing, index, table, first_dim + i),
        strided<2>(shape, {broadcasting(index.shape(), index.strides(), shape.size()),
                           numbering(index.shape(), shape.size())})};
    if (task.term_count < gpu::JoinIndices::kMost && i + 1 < indices.size()) continue;
    kernel(kAddressingFile, "join_indices", gpu::kIndexThreads)({blocks_for(task.count, gpu::kIndexThreads)},
                                                                task);
    task.term_count = 0;
    task.has_earlier = true;
  }
  return joined;
}

}  // namespace

IndexDimensions IndexDimensions::only(Role wanted) const {
  IndexDimensions part;
  for (int d = 0; d < shape.size(); ++d) {
    if (role(d) != wanted || shape[d] == 1) continue;
    part.shape.push_back(shape[d]);
    for (int k = 0; k < gpu::kIndexLayouts; ++k) part.strides[k].push_back(strides[k][d]);
  }
  return part;
}

IndexAddressing::IndexAddressing(const Indexing& indexing, const Tensor& table, const Operands& indices,
                                 const Tensor& selection) {
  const int first_dim = table.rank() - indexing.after_rank - indices.size();
  const auto indexed = [&](const Shape& all) {
    return all.without_last(indexing.after_rank).last(indices.size());
  };
  const Strides table_strides = in_bytes(table.strides(), table.dtype());
  if (indices.size() == 1) {
    index_ = without_repeats(indices[0]);
    pair_.index = checked_index(indexing, index_, table, first_dim);
  } else {
    index_ = joined_indices(indexing, table, first_dim, indices);
    pair_.index = {.values = any_array(index_), .size = count_elements(indexed(table.shape()))};
  }
  pair_.table = static_cast<char*>(address_of(table));
  pair_.selection = static_cast<char*>(address_of(selection));
  pair_.places = strided<1>(indexed(table.shape()), {indexed(table_strides)});

  // An element's bytes are one more dimension, which merges with a contiguous row.
  const int rank = selection.rank();
  const Shape picked = selection.shape().without_last(indexing.after_rank).last(indexing.picked_rank);
  bytes_ = {
      selection.shape(),
      {table_strides.first(first_dim) + Strides(picked.size(), 0) + table_strides.last(indexing.after_rank),
       in_bytes(selection.strides(), table.dtype()), broadcasting(index_.shape(), index_.strides(), rank),
       numbering(index_.shape(), rank),
       numbering(picked, rank - indexing.after_rank) + Strides(indexing.after_rank, 0)}};
  bytes_.shape.push_back(item_size(table.dtype()));
  for (int k = 0; k < gpu::kIndexLayouts; ++k) bytes_.strides[k].push_back(k <= gpu::kInSelection ? 1 : 0);
  merge_dimensions(bytes_.shape, bytes_.strides);

  const int last = bytes_.shape.size() - 1;
  const Strides& in_table = bytes_.strides[gpu::kInTable];
  const Strides& in_selection = bytes_.strides[gpu::kInSelection];
  if (last < 0 || bytes_.role(last) != IndexDimensions::kColumn || in_table[last] != 1 ||
      in_selection[last] != 1)
    return;
  int64_t bits =
      16 | bytes_.shape[last] | std::bit_cast<int64_t>(pair_.table) | std::bit_cast<int64_t>(pair_.selection);
  for (int d = 0; d < last; ++d) bits |= in_table[d] | in_selection[d];
  for (const int64_t stride : indexed(table_strides)) bits |= stride;
  widest_word_ = bits & -bits;
}

IndexDimensions IndexAddressing::in_words(int64_t bytes) const {
  IndexDimensions words = bytes_;
  if (bytes > 1) {
    words.shape.back() /= bytes;
    words.strides[gpu::kInTable].back() = words.strides[gpu::kInSelection].back() = bytes;
  }
  return words;
}

void IndexAddressing::move(bool is_to_table) const {
  // Until the GPU is full, a thread takes one word.
  constexpr int64_t kEnoughBlocks = 1024;
  const IndexDimensions words = in_words(widest_word_);
  const int64_t count = words.count();
  const int64_t blocks = std::max(std::min(ceil_div(count, gpu::kIndexThreads), kEnoughBlocks),
                                  blocks_for(count, int64_t{gpu::kIndexThreads} * gpu::kWordsAtOnce));
  kernel(kAddressingFile, "move_words", gpu::kIndexThreads, {widest_word_, is_to_table})(
      {blocks}, gpu::MoveWords{pair_, words.walk(), count});
}

void gather(const Indexing& indexing, const Tensor& table, const Operands& indices, const Tensor& selection) {
  if (selection.numel() > 0) IndexAddressing(indexing, table, indices, selection).move(false);
}

}  // namespace tg::kernels::cuda
