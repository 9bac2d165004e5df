// Medians, running extremes, distinct rows and histograms. The GPU and transforms run formulas instead, as do
// recordings for most.
#pragma once

#include "kernels/kernel.h"

namespace tg::kernels::cpu {

// The position of the lower median of the numbers along the last dimension, or of the first NaN if there are
// none.
void middle_numbers(const Tensor& x, const Tensor& positions);

// The running extremes of float32 or float64 along `dim`, with their int64 positions, and the gradient.
// Results are contiguous.
void hold_records(const Tensor& x, int dim, bool is_largest, const Tensor& values, const Tensor& positions);
void hold_records_backward(const Tensor& seed, const Tensor& positions, int dim, const Tensor& dx);

// The stable order of a matrix's rows, compared from the first column on.
void order_rows(const Tensor& rows, const Tensor& order);

// Finds the runs of equal rows, taken in this order, or in their own if it is undefined. NaN equals nothing.
// `firsts` gets each run's first row and `lengths` its length, `runs` each row's run, and `found` their
// number. All are contiguous int64.
void find_runs(const Tensor& rows, const Tensor& order, const Tensor& firsts, const Tensor& lengths,
               const Tensor& runs, const Tensor& found);

// counts[i] = how many of x lie in [edges[i], edges[i + 1]). The last bin has its right edge too.
void count_in_bins(const Tensor& x, const Tensor& edges, const Tensor& counts);

}  // namespace tg::kernels::cpu
