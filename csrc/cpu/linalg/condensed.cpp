#include "cpu/linalg/condensed.h"

#include <cmath>
#include <limits>
#include <numeric>

#include "cpu/linalg/lapack.h"
#include "cpu/linalg/reflectors.h"

namespace tg::kernels::cpu {
namespace {

using simd::kCondensedLines;

template <class T>
constexpr int64_t kCondensingBlock = simd::kCondensingBytes / sizeof(T);

template <class T>
int64_t in_whole_blocks(int64_t count) {
  return ceil_div(count, kCondensingBlock<T>) * kCondensingBlock<T>;
}

// y += factor x, from entry `first` to before `end`.
template <class T>
void add_multiple(T* __restrict y, T factor, const T* __restrict x, int64_t first, int64_t end) {
  for (int64_t i = first; i < end; ++i) y[i] += factor * x[i];
}

template <class T>
T dot_of(const T* x, const T* y, int64_t first, int64_t end) {
  return static_cast<T>(std::inner_product(x + first, x + end, y + first, 0.0));
}

// Reflects line[first:end] onto its first entry, and returns the scale. The reflector's vector goes to
// `whole` too, with its leading 1, and zeros before that.
template <class T>
T reflect_line(T* line, int64_t first, int64_t end, T* whole) {
  const T scale = RealLapack<T>::make_reflector(static_cast<int>(end - first), line + first);
  std::fill_n(whole, first, T{});
  whole[first] = 1;
  std::copy(line + first + 1, line + end, whole + first + 1);
  return scale;
}

}  // namespace

template <class T>
Condensed<T>::Condensed(Submatrix<T> a, bool is_symmetric)
    : rows_(a.rows),
      columns_(a.columns),
      is_symmetric_(is_symmetric),
      lines_(ceil_div(columns_, kCondensedLines) * kCondensedLines, odd_lines<T>(rows_)),
      rights_(is_symmetric ? 0 : columns_, columns_),
      diagonal_(columns_),
      beside_(columns_),
      left_scales_(columns_),
      right_scales_(columns_),
      p_(rows_),
      p_weights_(columns_),
      q_(rows_),
      q_weights_(columns_),
      u_(rows_) {
  set_zero<T>(lines_);
  copy_entries(a.transposed(), lines_.part(0, 0, columns_, rows_));
  for (int64_t i = 0; i < columns_ && is_symmetric; ++i) {
    const int64_t own_block = i / kCondensingBlock<T> * kCondensingBlock<T>;
    for (int64_t j = 0; j < i; ++j) lines_(i, j) = j < own_block ? 0 : lines_(j, i);
  }
  exponent_ = moderate_entries(std::span(lines_.data, lines_.rows * lines_.columns));
  is_symmetric ? make_tridiagonal() : make_bidiagonal();
}

// The next reflector comes from line k, which so cannot wait for the pass.
template <class T>
void Condensed<T>::update_line(int64_t k) {
  add_multiple(&lines_(k, 0), -std::exchange(p_weights_[k], 0), p_.data(), k, rows_);
  add_multiple(&lines_(k, 0), -std::exchange(q_weights_[k], 0), q_.data(), k, rows_);
}

// A part takes the same lines at every step, so that they stay in its core's cache.
template <class T>
void Condensed<T>::pass(int64_t k, T scale, T* dots, T* sums) const {
  const int64_t length = in_whole_blocks<T>(rows_);
  const simd::CondensingStep<T> step{
      lines_.data, lines_.columns,    length,    k,     is_symmetric_, p_.data(), p_weights_.data(),
      q_.data(),   q_weights_.data(), u_.data(), scale, dots};
  const int64_t first = (k + 1) / kCondensedLines;
  const int64_t bytes = (columns_ - k) * (rows_ - k) * (is_symmetric_ ? 1 : 2) * int64_t{sizeof(T)} / 2;
  const int64_t parts = bytes < (1 << 19) ? 1 : bytes < (1 << 22) ? 2 : 8;
  const ScratchMatrix<T> others(parts - 1, length);
  parallel_ranges(parts, 1, [&](int64_t part, int64_t) {
    T* const own = part == 0 ? sums : &others(part - 1, 0);
    std::fill_n(own, length, T{});
    const int64_t group = first + (part + parts - first % parts) % parts;
    matrix_loops<T>().condense(step, group * kCondensedLines, columns_, parts * kCondensedLines, own);
  });
  for (int64_t i = 0; i < others.rows; ++i) add_multiple(sums, T{1}, &others(i, 0), k, rows_);
}

// With H = 1 - s u u^T and y = s A u, H A H = A - u w^T - w u^T, where w = y - (s u.y / 2) u.
template <class T>
void Condensed<T>::make_tridiagonal() {
  const int64_t n = columns_;
  const PaddedLine<T> dots(n);
  const PaddedLine<T> sums(n);
  for (int64_t k = 0; k < n; ++k) {
    update_line(k);
    diagonal_[k] = lines_(k, k);
    if (k + 1 == n) break;
    const T scale = left_scales_[k] = reflect_line(&lines_(k, 0), k + 1, n, u_.data());
    beside_[k] = lines_(k, k + 1);
    pass(k, scale, dots.data(), sums.data());
    for (int64_t i = k; i < n; ++i) q_[i] = i > k ? scale * (dots[i] + sums[i]) : 0;
    add_multiple(q_.data(), -scale / 2 * dot_of(q_.data(), u_.data(), k, n), u_.data(), k, n);
    std::copy_n(u_.data(), n, p_.data());
    std::copy_n(u_.data(), n, q_weights_.data());
    std::copy_n(q_.data(), n, p_weights_.data());
  }
}

// The left reflector turns A into A - u y^T, with y = s A^T u. Row k of that is r, which gives the right
// reflector (t, v). That one subtracts z v^T, with z = t (A v - (y.v) u). The pass finds A r before v is
// known, which serves since v is r, shrunk, but for its first entry.
template <class T>
void Condensed<T>::make_bidiagonal() {
  const int64_t m = rows_;
  const int64_t n = columns_;
  const PaddedLine<T> dots(n);
  const PaddedLine<T> sums(m);
  T* const y = p_weights_.data();
  T* const v = q_weights_.data();
  T* const z = q_.data();
  for (int64_t k = 0; k < n; ++k) {
    update_line(k);
    const T scale = left_scales_[k] = reflect_line(&lines_(k, 0), k, m, u_.data());
    diagonal_[k] = lines_(k, k);
    if (k + 1 == n) break;
    pass(k, scale, dots.data(), sums.data());
    T* const row = &rights_(k, 0);
    for (int64_t j = k + 1; j < n; ++j) {
      y[j] = scale * dots[j];
      row[j] = lines_(j, k) - y[j];
    }
    const T head = row[k + 1];
    const T right_scale = right_scales_[k] = reflect_line(row, k + 1, n, v);
    const T corner = beside_[k] = row[k + 1];
    std::fill_n(z, m, T{});
    if (right_scale != 0 && std::abs(corner) > std::sqrt(std::numeric_limits<T>::min())) {
      add_multiple(sums.data(), -corner, &lines_(k + 1, 0), k + 1, m);
      add_multiple(z, right_scale / (head - corner), sums.data(), k + 1, m);
    } else if (right_scale != 0) {  // r is so small that its products may have vanished
      for (int64_t j = k + 1; j < n; ++j) add_multiple(z, right_scale * v[j], &lines_(j, 0), k + 1, m);
    }
    add_multiple(z, -right_scale * dot_of(y, v, k + 1, n), u_.data(), k + 1, m);
    std::copy_n(u_.data(), m, p_.data());
  }
}

template <class T>
void Condensed<T>::write_values(T* values) const {
  for (int64_t i = 0; i < columns_; ++i) values[i] = std::ldexp(diagonal_[i], exponent_);
}

template <class T>
void Condensed<T>::apply_left(Submatrix<T> c) const {
  const int64_t first = is_symmetric_ ? 1 : 0;
  apply_reflectors(lines_.part(0, first, columns_ - first, rows_ - first).transposed(), left_scales_.data(),
                   false, c.from(first, 0));
}

template <class T>
void Condensed<T>::apply_right(Submatrix<T> c) const {
  apply_reflectors(rights_.part(0, 1, columns_ - 1, columns_ - 1).transposed(), right_scales_.data(), false,
                   c.from(1, 0));
}

template class Condensed<float>;
template class Condensed<double>;

}  // namespace tg::kernels::cpu
