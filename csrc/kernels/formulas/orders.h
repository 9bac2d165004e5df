// How far the special functions go. Their loops rely on these limits, and their ops check them.
#pragma once

namespace tg::formulas {

inline constexpr int kMaxPolygammaOrder = 100;
// Of a derivative of the other special functions.
inline constexpr int kMaxSpecialOrder = 16;

}  // namespace tg::formulas
