// The geometry of a window that slides over up to three axes, which convolutions and pooling share.
#pragma once

#include <array>

#include "core/shape.h"

namespace tg::kernels {

// Output i reads the inputs at i stride - padding + t dilation, for t below the kernel's size. An adaptive
// axis instead covers its input with windows of near-equal size.
struct Axis {
  int64_t input = 1, kernel = 1, output = 1;
  int64_t stride = 1, padding = 0, dilation = 1;
  bool is_adaptive = false;

  // The length of the padded input that the windows cover.
  int64_t covered() const { return (output - 1) * stride + (kernel - 1) * dilation + 1; }
};

struct Sliding {
  int rank;                  // the last `rank` axes are in use, and the others have size 1
  std::array<Axis, 3> axes;  // depth, height, width

  Shape sizes(int64_t Axis::* size) const {
    return Shape{axes[0].*size, axes[1].*size, axes[2].*size}.last(rank);
  }
  int64_t count(int64_t Axis::* size) const { return axes[0].*size * axes[1].*size * axes[2].*size; }
  int64_t inputs() const { return count(&Axis::input); }
  int64_t taps() const { return count(&Axis::kernel); }
  int64_t outputs() const { return count(&Axis::output); }
};

}  // namespace tg::kernels
