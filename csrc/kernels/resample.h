// A sparse matrix applied along one dimension: each output position is a weighted sum of a few inputs.
#pragma once

#include <vector>

#include "kernels/kernel.h"

namespace tg::kernels {

// Output j sums the entries from ends[j] up to ends[j + 1].
struct Taps {
  struct Entry {
    int64_t source;
    double weight;
  };
  int64_t sources = 0;
  std::vector<int64_t> ends{0};
  std::vector<Entry> entries;

  int64_t outputs() const { return std::ssize(ends) - 1; }
  // Adds to the current output. A source beyond an edge is the edge; a weight of zero is left out.
  void add(int64_t source, double weight);
  void finish_output() { ends.push_back(std::ssize(entries)); }
  Taps transposed() const;
};

// `dim` counts from the end, and the tensors are floating.
TG_KERNEL(void, resample, const Taps& taps, const Tensor& x, int dim, const Tensor& out);

}  // namespace tg::kernels
