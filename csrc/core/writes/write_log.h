// Which parts of a storage its latest writes went to. A saved value that they all missed is still good,
// although the storage's version has moved.
#pragma once

#include <list>

#include "core/fork_safe_mutex.h"
#include "core/tensor.h"

namespace tg {

class WriteLog {
 public:
  // Call it after the write to `target` has raised the version.
  void add(const Tensor& target);
  // Whether each write after that version is in the log, and went to none of the elements of `saved`.
  bool spares(const Tensor& saved, uint64_t version) const;

 private:
  // A tensor's bytes in its storage. The last dimension runs over those of one element.
  struct Region {
    explicit Region(const Tensor& tensor);
    bool misses(const Region& other) const;
    // The first and the last offset, without the steps that are multiples of `period`.
    std::pair<int64_t, int64_t> span_within(int64_t period) const;

    int64_t offset;
    Shape shape;
    Strides strides;
  };
  struct Write {
    uint64_t version;
    Region region;
  };

  mutable ForkSafeMutex mutex_;
  std::list<Write> latest_first_;
};

}  // namespace tg
