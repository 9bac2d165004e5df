// Where a view looks in its base, and the two ops that read and write there.
#pragma once

#include "autograd/var.h"

namespace tg {

// It means: lay the base out with `base_strides`, and read these strides at this offset. That is a linear
// map whatever the layout of the tensor it is applied to, and leading dimensions pass through it.
struct Window {
  Strides base_strides;
  Shape shape;
  Strides strides;
  int64_t byte_offset;
  DType dtype;

  static Window of_view(const VarState& view);
  // The part of a tensor that is laid out like the base.
  Tensor in(const Tensor& base) const;
};

Var read_window(const Var& base, const Window& window);

// Copies `source` into the window, or into all of the base without one, and returns the base's new state.
// `replaces_history` says that the source was computed from the old base, which needs no zero gradient.
Var write_window(const char* writer, const Var& base, const std::optional<Window>& window, const Var& source,
                 bool replaces_history);

// The same without any derivative.
void copy_into(const char* writer, const Var& target, const Var& source);

}  // namespace tg
