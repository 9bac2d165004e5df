// Reflects a real matrix to one with two or three diagonals, which is the first step to its spectrum. The
// reflectors are LAPACK's, but a step passes over the matrix once, and may use the thread pool.
#pragma once

#include "cpu/linalg/submatrix.h"

namespace tg::kernels::cpu {

// A vector of zeros, with room to fill up a last block of `CondensingStep`.
template <class T>
struct PaddedLine : Scratch<T> {
  explicit PaddedLine(int64_t length) : Scratch<T>(odd_lines<T>(length)) {
    std::fill_n(this->data(), odd_lines<T>(length), T{});
  }
};

// A finite matrix a, of no more columns than rows, as 2^exponent Q B P^T. B is upper bidiagonal. If a is
// symmetric, only its lower triangle counts, B is tridiagonal, and P is Q.
template <class T>
class Condensed {
 public:
  Condensed(Submatrix<T> a, bool is_symmetric);

  T* diagonal() const { return diagonal_.data(); }
  T* beside() const { return beside_.data(); }
  // Undoes the scaling on what took the diagonal's place.
  void write_values(T* values) const;
  // c = Q c and c = P c, for a row-major c.
  void apply_left(Submatrix<T> c) const;
  void apply_right(Submatrix<T> c) const;

 private:
  void make_tridiagonal();
  void make_bidiagonal();
  void update_line(int64_t k);
  void pass(int64_t k, T scale, T* dots, T* sums) const;

  int64_t rows_, columns_;
  bool is_symmetric_;
  int exponent_;
  // Row k of each starts as column k of a, or empty, and ends as the k-th reflector of Q, or of P.
  ScratchMatrix<T> lines_, rights_;
  PaddedLine<T> diagonal_, beside_, left_scales_, right_scales_;
  // As in `CondensingStep`.
  PaddedLine<T> p_, p_weights_, q_, q_weights_, u_;
};

}  // namespace tg::kernels::cpu
