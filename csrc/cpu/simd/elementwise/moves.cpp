// Copies of short, repeated or reversed rows. Only bits move.
#include "cpu/simd/vec.h"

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
    each_row([&](const Word* row, auto at) TG_LAMBDA_INLINE {
      Vec<Word> words{};
      if (at.count == kLanes<Word>) {
        words = load(row - at.index - (kLanes<Word> - 1));
        return shuffle<mirrored_lane<Word>>(words, words);
      }
      for (int i = 0; i < at.count; ++i) words[i] = word_at(row - i);
      return words;
    });
  }
}

}  // namespace

void install_moves(Table& table) {
  table.move_rows_of_4_bytes = move_rows<uint32_t>;
  table.move_rows_of_8_bytes = move_rows<uint64_t>;
}

}  // namespace tg::simd::TG_ISA
