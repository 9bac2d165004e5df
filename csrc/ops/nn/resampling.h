// Signals, images and volumes (batch, channels, ...) read at other positions than their own.
#pragma once

#include <string_view>
#include <vector>

#include "autograd/var.h"

namespace tg {

// `factors` is empty, or the scale factors that `sizes` was rounded from, which then place the samples.
Var interpolate(const Var& x, const Shape& sizes, const std::vector<double>& factors, std::string_view mode,
                std::optional<bool> aligns_corners, bool antialiases);

// The grid (batch, ..., rank) holds points in [-1, 1], with the coordinate of the last dimension first.
Var grid_sample(const Var& x, const Var& grid, std::string_view mode, std::string_view padding,
                bool aligns_corners);
// The grid for an output of this shape, moved by matrices (batch, rank, rank + 1).
Var affine_grid(const Var& matrices, const Shape& shape, bool aligns_corners);

}  // namespace tg
