// Copies of short, repeated or reversed rows and of every other element, and transpositions. Only bits move.
#include "cpu/simd/elementwise/squares.h"
#include "cpu/simd/every_other.h"

namespace tg::simd::TG_ISA {
namespace {

template <class Word>
constexpr int mirrored_lane(int lane) {
  return kLanes<Word> - 1 - lane;
}

template <class Word>
void move_rows(const Matrix<const void>& from, void* to, int64_t to_stride, int64_t rows, int64_t width) {
  const auto word_at = [](const Word* place) TG_LAMBDA_INLINE {
    Word word;
    __builtin_memcpy(&word, place, sizeof word);
    return word;
  };
  // A row of a vector or more has one at each end, which overlap the aligned ones in between.
  const auto each_row = [&](auto vector_at) TG_LAMBDA_INLINE {
    const auto* source = static_cast<const Word*>(from.data);
    auto* target = static_cast<Word*>(to);
    for (int64_t r = 0; r < rows; ++r, source += from.row_stride, target += to_stride) {
      if (width < kLanes<Word>) {
        store_first(target, vector_at(source, Cursor<Word, true>{0, width}), width);
        continue;
      }
      store(target, vector_at(source, Cursor<Word, false>{0}));
      const auto misfit =
          static_cast<int64_t>(reinterpret_cast<uintptr_t>(target) % kVectorBytes / sizeof(Word));
      for (int64_t i = kLanes<Word> - misfit; i + kLanes<Word> < width; i += kLanes<Word>)
        store(target + i, vector_at(source, Cursor<Word, false>{i}));
      store(target + width - kLanes<Word>, vector_at(source, Cursor<Word, false>{width - kLanes<Word>}));
    }
  };
  if (from.column_stride == 1) {
    each_row([](const Word* row, auto at) TG_LAMBDA_INLINE { return at.load(row); });
  } else if (from.column_stride == 0) {
    each_row([&](const Word* row, auto) TG_LAMBDA_INLINE { return splat<Vec<Word>>(word_at(row)); });
  } else {
    const int64_t step = from.column_stride;
    each_row([&](const Word* row, auto at) TG_LAMBDA_INLINE {
      const Word* first = row + at.index * step;
      Vec<Word> words{};
      if (at.count < kLanes<Word>) {
        for (int i = 0; i < at.count; ++i) words[i] = word_at(first + i * step);
        return words;
      }
      if (step == 2) return load_every_other(first);
      words = load(first - (kLanes<Word> - 1));
      return shuffle<mirrored_lane<Word>>(words, words);
    });
  }
}

// A matrix of `Count` vectors, or its transpose, whose rows of `Count` elements are laid end to end. Vector
// `Target` of the one takes its lanes from each vector of the other in turn.
template <class T, int Count, bool Interleaves, int Target, int Source>
constexpr int picked_lane(int lane) {
  const int place = Target * kLanes<T> + lane;
  const int origin = Interleaves ? place % Count * kLanes<T> + place / Count : lane * Count + Target;
  if (origin / kLanes<T> == Source) return kLanes<T> + origin % kLanes<T>;
  return Source == 1 && origin < kLanes<T> ? origin : lane;
}

template <class T, int Count, bool Interleaves, int Target, int Source = Count - 1>
TG_INLINE Vec<T> picked(const Vec<T>* vectors) {
  if constexpr (Source == 0) {
    return vectors[0];
  } else {
    return shuffle<picked_lane<T, Count, Interleaves, Target, Source>>(
        picked<T, Count, Interleaves, Target, Source - 1>(vectors), vectors[Source]);
  }
}

// Between a few rows of this length, which are `stride` apart, and their elements in turns. The last step
// moves back over its neighbour.
template <class T, bool Interleaves, int... K>
void transpose_few(const T* from, T* to, int64_t stride, int64_t length, std::integer_sequence<int, K...>) {
  constexpr int64_t kCount = sizeof...(K);
  for (int64_t start = 0; start < length; start += kLanes<T>) {
    const int64_t i = smaller(start, length - kLanes<T>);
    const Vec<T> vectors[] = {
        load(from + (Interleaves ? K * stride + i : i * kCount + K * int64_t{kLanes<T>}))...};
    (store(to + (Interleaves ? i * kCount + K * int64_t{kLanes<T>} : K * stride + i),
           picked<T, kCount, Interleaves, K>(vectors)),
     ...);
  }
}

// A side that would leave most of a square empty takes the loop for its length.
template <class T, int Count = 2>
void transpose(const T* from, int64_t from_stride, T* to, int64_t to_stride, int64_t rows, int64_t columns) {
  if constexpr (Count < 8 && Count < kLanes<T>) {
    constexpr auto kEach = std::make_integer_sequence<int, Count>();
    if (rows == Count && to_stride == Count && columns >= kLanes<T>)
      return transpose_few<T, true>(from, to, from_stride, columns, kEach);
    if (columns == Count && from_stride == Count && rows >= kLanes<T>)
      return transpose_few<T, false>(from, to, to_stride, rows, kEach);
    if (smaller(rows, columns) < 8)
      return transpose<T, Count + 1>(from, from_stride, to, to_stride, rows, columns);
  }
  transpose_by_squares<T, false>(from, from_stride, to, to_stride, rows, columns);
}

}  // namespace

void install_moves(Table& table) {
  table.move_rows_of_4_bytes = move_rows<uint32_t>;
  table.move_rows_of_8_bytes = move_rows<uint64_t>;
  table.f32.transpose = transpose<float>;
  table.f64.transpose = transpose<double>;
}

}  // namespace tg::simd::TG_ISA
