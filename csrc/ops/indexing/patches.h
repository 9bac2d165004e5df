// Padding, and moving the patches of images (..., channels, height, width) into and out of the channels.
#pragma once

#include <string_view>

#include "autograd/var.h"

namespace tg {

// `amounts` is (before, after) for each dimension, from the last one backwards. A negative amount crops.
// The mode is "constant", "reflect", "replicate" or "circular".
Var pad(const Var& x, const Shape& amounts, std::string_view mode, const Var& value);

// (..., c factor^2, h, w) <-> (..., c, h factor, w factor)
Var pixel_shuffle(const Var& x, int64_t factor);
Var pixel_unshuffle(const Var& x, int64_t factor);
// Splits the channels of (batch, channels, ...) into groups, and takes one from each group in turn.
Var channel_shuffle(const Var& x, int64_t groups);

// Each has one number, or one for the height and one for the width.
struct PatchLayout {
  Shape size, dilation, padding, stride;
};
// (..., c, h, w) <-> (..., c patch elements, patches). Where patches overlap, they add up.
Var unfold_patches(const Var& x, PatchLayout layout);
Var fold_patches(const Var& columns, const Shape& image_size, PatchLayout layout);

}  // namespace tg
