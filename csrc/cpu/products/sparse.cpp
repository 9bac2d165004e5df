#include "kernels/host/sparse.h"

#include <atomic>
#include <cstring>
#include <unordered_map>

#include "core/allocator.h"
#include "core/thread_pool.h"
#include "cpu/isa.h"
#include "cpu/simd/layers.h"
#include "kernels/copy.h"

namespace tg::kernels::cpu {
namespace {

constexpr int64_t kEntriesInChunk = 1024;

// A private copy of some entries, which have been checked: the lists themselves may be a user's, and change.
struct EntryChunk {
  int64_t rows[kEntriesInChunk], columns[kEntriesInChunk];
  int64_t numbers[kEntriesInChunk];  // their positions in the lists
  int64_t count = 0;

  simd::SparseEntries over(int64_t width) const { return {count, width, rows, columns}; }
};

class EntryLists {
 public:
  EntryLists(const Tensor& rows, const Tensor& columns, int64_t row_count, int64_t column_count)
      : rows_(contiguous(rows, DType::Int64)),
        columns_(contiguous(columns, DType::Int64)),
        row_count_(row_count),
        column_count_(column_count) {}

  int64_t size() const { return rows_.numel(); }

  // Calls visit(chunk) for those entries of [begin, end) whose rows are in [low, high), in order.
  template <class Visit>
  void for_chunks(int64_t begin, int64_t end, int64_t low, int64_t high, const Visit& visit) const {
    const int64_t* rows = rows_.data<int64_t>();
    const int64_t* columns = columns_.data<int64_t>();
    const auto are_within = simd_table().are_within;
    EntryChunk chunk;
    for (int64_t first = begin; first < end; first += kEntriesInChunk) {
      const int64_t length = std::min(kEntriesInChunk, end - first);
      if (!are_within(rows + first, length, 0, row_count_)) return note_stray_entry();
      // In a sorted list, most chunks are another thread's.
      if (are_within(rows + first, length, 0, low) ||
          are_within(rows + first, length, high, row_count_ - high))
        continue;
      int64_t count = 0;
      for (int64_t e = first; e < first + length; ++e) {
        const int64_t row = rows[e];
        chunk.rows[count] = row;
        chunk.columns[count] = columns[e];
        chunk.numbers[count] = e;
        count += static_cast<uint64_t>(row) - low < static_cast<uint64_t>(high - low) ? 1 : 0;
      }
      chunk.count = count;
      if (!are_within(chunk.columns, count, 0, column_count_)) return note_stray_entry();
      visit(chunk);
    }
  }

  // Calls body(low, high) in each thread, which owns those rows and picks their entries out of the whole
  // list, which so needs no sorting. A row gets its terms in the order of the list however the rows are
  // shared out, and so has the same bits.
  template <class Body>
  void for_rows(int64_t width, const Body& body) const {
    const int64_t blocks =
        std::clamp<int64_t>((size() + row_count_) / grain_for(width / 4 + 1), 1, thread_count());
    parallel_for(
        blocks, [&](int64_t block) { body(row_count_ * block / blocks, row_count_ * (block + 1) / blocks); });
  }

  void check() const {
    if (has_stray_entry_)
      fail<ErrorKind::Index>("sparse.mm: an entry lies outside its matrix of shape ",
                             Shape{row_count_, column_count_});
  }

 private:
  void note_stray_entry() const { has_stray_entry_ = true; }

  Tensor rows_, columns_;
  int64_t row_count_, column_count_;
  mutable std::atomic<bool> has_stray_entry_{false};
};

template <class T>
void values_of_chunk(const EntryChunk& chunk, const Tensor& values, T* picked) {
  const T* all = values.data<T>();
  for (int64_t i = 0; i < chunk.count; ++i) picked[i] = all[chunk.numbers[i]];
}

// The sums of rows [low, high), from zero. A row that has had many terms is carried over into doubles, so
// that its error does not grow with its length.
template <class T>
class RowSums {
 public:
  RowSums(T* sums, int64_t width, int64_t low, int64_t high)
      : sums_(sums), width_(width), low_(low), terms_(high - low) {
    std::memset(sums + low * width, 0, (high - low) * width * sizeof(T));
  }

  void add(const EntryChunk& chunk, const T* values, const T* dense) {
    loops<T>().layers->add_sparse_terms(chunk.over(width_), values, dense, sums_);
    uint8_t* const terms = terms_.data();
    for (const int64_t low = low_; const int64_t row : std::span(chunk.rows, chunk.count)) {
      if (++terms[row - low] == 0) [[unlikely]]
        carry(row);
    }
  }

  void finish() const {
    for (const auto& [row, totals] : carried_) {
      T* sums = sums_ + row * width_;
      for (int64_t j = 0; j < width_; ++j) sums[j] = static_cast<T>(totals[j] + sums[j]);
    }
  }

 private:
  void carry(int64_t row) {
    std::vector<double>& totals = carried_.try_emplace(row, width_).first->second;
    for (int64_t j = 0; j < width_; ++j) totals[j] += std::exchange(sums_[row * width_ + j], 0);
  }

  T* sums_;
  int64_t width_, low_;
  std::vector<uint8_t> terms_;  // of each row, modulo 256
  std::unordered_map<int64_t, std::vector<double>> carried_;
};

// Runs the kernel on each sample, if there is a batch, and says whether nothing is left to do.
template <class Kernel>
bool is_done_by_samples(const Kernel& kernel, const Tensor& rows, const Tensor& columns, const Tensor& a,
                        const Tensor& b, const Tensor& out) {
  if (rows.rank() == 1) return out.numel() == 0;
  for (int64_t i = 0; i < rows.size(0); ++i)
    kernel(rows.selected(0, i), columns.selected(0, i), a.selected(0, i), b.selected(0, i),
           out.selected(0, i));
  return true;
}

}  // namespace

void sparse_product(const Tensor& rows, const Tensor& columns, const Tensor& values, const Tensor& dense,
                    const Tensor& out) {
  if (is_done_by_samples(sparse_product, rows, columns, values, dense, out)) return;
  const EntryLists entries(rows, columns, out.size(0), dense.size(0));
  const int64_t width = out.size(1);
  with_real_type(out.dtype(), [&]<class T>(T) {
    const Tensor factors = contiguous(values, dtype_of<T>());
    const Tensor source = contiguous(dense, dtype_of<T>());
    const Staged sums(out, dtype_of<T>());
    entries.for_rows(width, [&](int64_t low, int64_t high) {
      RowSums<T> own(sums.data<T>(), width, low, high);
      entries.for_chunks(0, entries.size(), low, high, [&](const EntryChunk& chunk) {
        T picked[kEntriesInChunk];
        values_of_chunk(chunk, factors, picked);
        own.add(chunk, picked, source.data<T>());
      });
      own.finish();
    });
    sums.commit();
  });
  entries.check();
}

void sampled_product(const Tensor& rows, const Tensor& columns, const Tensor& left, const Tensor& right,
                     const Tensor& out) {
  if (is_done_by_samples(sampled_product, rows, columns, left, right, out)) return;
  const EntryLists entries(rows, columns, left.size(0), right.size(0));
  const int64_t width = left.size(1);
  with_real_type(out.dtype(), [&]<class T>(T) {
    const Tensor a = contiguous(left, dtype_of<T>());
    const Tensor b = contiguous(right, dtype_of<T>());
    const Staged dots(out, dtype_of<T>());
    const int64_t grain = std::max(kEntriesInChunk, grain_for(width / 4 + 1));
    parallel_ranges(entries.size(), grain, [&](int64_t begin, int64_t end) {
      entries.for_chunks(begin, end, 0, left.size(0), [&](const EntryChunk& chunk) {
        loops<T>().layers->sampled_dots(chunk.over(width), a.data<T>(), b.data<T>(),
                                        dots.data<T>() + chunk.numbers[0]);
      });
    });
    dots.commit();
  });
  entries.check();
}

void largest_terms(const Tensor& rows, const Tensor& columns, const Tensor& values, const Tensor& dense,
                   const Tensor& out) {
  if (is_done_by_samples(largest_terms, rows, columns, values, dense, out)) return;
  const EntryLists entries(rows, columns, out.size(0), dense.size(0));
  const int64_t width = out.size(1);
  with_real_type(dense.dtype(), [&]<class T>(T) {
    const Tensor factors = contiguous(values, dtype_of<T>());
    const Tensor source = contiguous(dense, dtype_of<T>());
    const Staged winners(out, DType::Int64);
    const Scratch<T> largest(out.numel());
    entries.for_rows(width, [&](int64_t low, int64_t high) {
      std::memset(largest.data() + low * width, 0, (high - low) * width * sizeof(T));
      std::fill(winners.data<int64_t>() + low * width, winners.data<int64_t>() + high * width, -1);
      entries.for_chunks(0, entries.size(), low, high, [&](const EntryChunk& chunk) {
        T picked[kEntriesInChunk];
        values_of_chunk(chunk, factors, picked);
        loops<T>().layers->keep_largest_terms(chunk.over(width), chunk.numbers, picked, source.data<T>(),
                                              largest.data(), winners.data<int64_t>());
      });
    });
    winners.commit();
  });
  entries.check();
}

}  // namespace tg::kernels::cpu
