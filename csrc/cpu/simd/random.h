// Dropout on a run of elements, which attention uses too.
#pragma once

#include "cpu/simd/vec.h"

namespace tg::simd::TG_ISA {

template <class T>
void dropout(const DropRule& rule, int64_t first_word, const T* x, T* y, int64_t count);

}  // namespace tg::simd::TG_ISA
