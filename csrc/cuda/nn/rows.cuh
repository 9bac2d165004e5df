// How the kernels that work row by row share out a matrix: a team of threads takes each row.
//
// A team holds a chunk of its row in registers. Most rows are one chunk, and are read once however many
// passes a kernel makes over them. Long ones are read again in each pass.
#pragma once

#include "cuda/common/arguments.cuh"

namespace tg::gpu {

enum class RowAccess : uint8_t {
  Packs,    // 16 bytes at a time
  Singles,  // one element at a time
  Across    // the same, where neighbours in memory belong to neighbouring rows
};

struct RowLayout {
  int64_t rows, width;
  int team_shift;  // a team has 2^team_shift threads
};

// Rows whose elements are contiguous.
struct RowsIn {
  const void* data;
  int64_t stride;
};

// How many elements of a chunk each thread holds.
constexpr int held_elements(int64_t item_size, bool is_long) { return is_long && item_size < 8 ? 16 : 8; }
// The threads of a block, unless one team has more.
inline constexpr int kRowThreads = 256;

#ifdef __CUDACC_RTC__

struct Chunk {
  int64_t start;
  int count;
};

template <class T>
struct Two {
  T first, second;
  TG_INLINE Two operator+(Two other) const { return {first + other.first, second + other.second}; }
};

template <class T, RowAccess Access, bool IsLong>
class Team {
 public:
  static constexpr int kPack = Access == RowAccess::Packs ? 16 / sizeof(T) : 1;
  static constexpr int kHeld = held_elements(sizeof(T), IsLong);
  static constexpr bool kIsAcross = Access == RowAccess::Across;

  // A row's elements are `step` apart.
  TG_INLINE explicit Team(const RowLayout& layout, int64_t step = 1)
      : size(1 << layout.team_shift),
        teams(blockDim.x >> layout.team_shift),
        member(kIsAcross ? threadIdx.x / teams : threadIdx.x & (size - 1)),
        number(kIsAcross ? threadIdx.x % teams : threadIdx.x >> layout.team_shift),
        layout_(layout),
        step_(step) {}

  // Calls body(row, width). All the block's threads make equally many calls, so that the body can reduce;
  // those past the last row get a width of zero.
  template <class Body>
  TG_INLINE void for_rows(Body body) const {
    TG_NO_UNROLL for (int64_t first = int64_t{blockIdx.x} * teams; first < layout_.rows;
                      first += int64_t{gridDim.x} * teams) {
      body(first + number, first + number < layout_.rows ? layout_.width : 0);
    }
  }

  TG_INLINE Chunk chunk_at(int64_t start, int64_t width) const {
    return {start, static_cast<int>(smaller<int64_t>(width - start, size * kHeld))};
  }
  template <class Body>
  TG_INLINE void for_chunks(int64_t width, Body body) const {
    int64_t start = 0;
    TG_NO_UNROLL do {
      body(chunk_at(start, width));
      start += size * kHeld;
    }
    while (IsLong && start < width);
  }

  // Where this thread's element i lies in a chunk, and whether the chunk reaches that far.
  TG_INLINE int place(int i) const { return (i / kPack * size + member) * kPack + i % kPack; }
  TG_INLINE bool has(Chunk chunk, int i) const { return place(i - i % kPack) < chunk.count; }

  // This thread's elements of one chunk of a row at a time, with `padding` past the row's end.
  template <class Stored>
  class Reader {
   public:
    TG_INLINE Reader(const Team& team, const Stored* row, int64_t width, Compute<T> padding = 0)
        : team_(team), row_(row), width_(row ? width : 0), padding_(convert<Stored>(padding)) {
      load(0);
    }
    TG_INLINE Reader(const Team& team, RowsIn rows, int64_t row, int64_t width, Compute<T> padding = 0)
        : Reader(team, static_cast<const Stored*>(rows.data) + row * rows.stride, width, padding) {}

    TG_INLINE void move_to(Chunk chunk) {
      if (IsLong && chunk.start != start_) load(chunk.start);
    }
    TG_INLINE Compute<T> operator[](int i) const { return convert<Compute<T>>(packs_[i / kPack][i % kPack]); }

   private:
    TG_INLINE void load(int64_t start) {
      start_ = start;
      const Chunk chunk = team_.chunk_at(smaller(start, width_), width_);
      TG_UNROLL for (int i = 0; i < kHeld; i += kPack) {
        TG_UNROLL for (int j = 0; j < kPack; ++j) packs_[i / kPack][j] = padding_;
        if (team_.has(chunk, i)) packs_[i / kPack] = load_pack<kPack>(row_ + team_.offset(chunk, i));
      }
    }

    const Team& team_;
    const Stored* row_;
    int64_t width_, start_;
    Stored padding_;
    Pack<Stored, kPack> packs_[kHeld / kPack];
  };

  // Writes value(i) for each of this thread's elements.
  template <class Stored, class Value>
  TG_INLINE void store(Stored* row, Chunk chunk, Value value) const {
    TG_UNROLL for (int i = 0; i < kHeld; i += kPack) {
      Pack<Stored, kPack> pack;
      TG_UNROLL for (int j = 0; j < kPack; ++j) pack[j] = convert<Stored>(value(i + j));
      if (has(chunk, i)) store_pack(row + offset(chunk, i), pack);
    }
  }

  // Gives each member the result over its team. All the block's threads must call it.
  template <class Value, class Combine>
  TG_INLINE Value reduce(Value value, Combine combine) const {
    __shared__ Value shares[kIsAcross ? kRowThreads : kWarp];
    if (!kIsAcross) value = warp_reduce(value, combine, size);
    const int count = kIsAcross ? size : size / kWarp;
    if (count <= 1) return value;
    __syncthreads();  // the call before this one may still be reading
    if (kIsAcross)
      shares[number * count + member] = value;
    else if (member % kWarp == 0)
      shares[number * count + member / kWarp] = value;
    __syncthreads();
    value = shares[number * count];
    TG_NO_UNROLL for (int i = 1; i < count; ++i) value = combine(value, shares[number * count + i]);
    return value;
  }

  const int size, teams;     // the threads of a team, and the teams of a block
  const int member, number;  // this thread's among those

 private:
  TG_INLINE int64_t offset(Chunk chunk, int i) const { return (chunk.start + place(i)) * step_; }

  const RowLayout& layout_;
  const int64_t step_;
};

template <class Team, class Stored>
using RowReader = typename Team::template Reader<Stored>;

#endif

}  // namespace tg::gpu
