#include "ops/indexing/patches.h"

#include "autograd/families.h"
#include "autograd/window.h"
#include "autograd/write.h"
#include "kernels/copy.h"
#include "kernels/host/padding.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/rearrange.h"
#include "ops/shape/creation.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

// Takes off what the negative amounts say.
Var cropped(const Var& x, int dim, int64_t before, int64_t after) {
  if (before >= 0 && after >= 0) return x;
  const int64_t length =
      checked_add("pad", x.size(dim) + std::min<int64_t>(before, 0), std::min<int64_t>(after, 0));
  if (length < 0) fail("pad: (", before, ", ", after, ") crops more than a dimension of size ", x.size(dim));
  return narrow(x, dim, std::max<int64_t>(-before, 0), length);
}

// (x, value) -> a tensor whose last dimensions have these sizes, with x at `inside` and the value around it
class PadWithConstant final : public Fused {
 public:
  PadWithConstant(Shape sizes, Cuts inside)
      : Fused("pad"), sizes_(std::move(sizes)), inside_(std::move(inside)) {}

  Specs infer(const Operands& in) const override { return {{padded(in[0].shape()), in[0].dtype()}}; }
  // Only the margins are filled, unless one pass over everything takes less.
  void run(const Operands& in, const Operands& out) const override {
    constexpr int64_t kFewestForMargins = 1 << 13;
    const bool fills_margins = in[0].numel() >= kFewestForMargins && in[0].size(-1) >= 32;
    if (!fills_margins) kernels::copy(in[1], out[0]);
    Tensor rest = out[0];
    for (int d = rest.rank() - inside_.size(); const Cut& part : inside_) {
      const int64_t end = part.start + part.length;
      if (fills_margins) {
        kernels::copy(in[1], rest.narrowed(d, 0, part.start));
        kernels::copy(in[1], rest.narrowed(d, end, rest.size(d) - end));
      }
      rest = rest.narrowed(d++, part.start, part.length);
    }
    kernels::copy(in[0], rest);
  }
  bool has_gpu_kernel(const Operands&) const override { return false; }
  bool reads_on_host(int i, const Tensor&) const override { return i == 1; }
  bool can_fail(const Operands&) const override { return false; }
  Vars on_storage_dtypes(VarSpan inputs) const override { return composite(inputs); }
  Reads reads(uint32_t) const override { return {}; }
  Vars vjp(VarSpan seeds, const Saved&) const override { return {cut("pad", seeds[0], inside_), Var()}; }
  Vars composite(VarSpan inputs) const override {
    const Var& x = inputs[0];
    Var result = full(padded(x.shape()), inputs[1], x.dtype(), x.device());
    write("pad", cut("pad", result, inside_), x);
    return {result};
  }

 private:
  Shape padded(const Shape& shape) const { return shape.without_last(sizes_.size()) + sizes_; }

  Shape sizes_;
  Cuts inside_;
};

Var pad_with_constant(Var x, const Shape& amounts, const Var& value) {
  Shape sizes;
  Cuts inside;
  for (int d = -amounts.size() / 2; d < 0; ++d) {
    const int64_t before = amounts[-2 * d - 2];
    const int64_t after = amounts[-2 * d - 1];
    sizes.push_back(checked_add("pad", checked_add("pad", x.size(d), before), after));
    x = cropped(x, d, before, after);
    inside.push_back({Cut::Range, std::max<int64_t>(before, 0), x.size(d)});
  }
  const auto op = Op::make<PadWithConstant>(std::move(sizes), std::move(inside));
  const Vars inputs{x, fill_value("pad", value, x.dtype())};
  return inputs[1].as_stored().is_number() && !is_tracked(inputs[1]) && x.rank() > 0
             ? apply(*op, inputs)
             : op->composite(inputs)[0];
}

// Circular padding wraps what is left after cropping; the other modes read the whole input.
Var pad_from_itself(const Var& input, int dim, int64_t before, int64_t after, std::string_view mode) {
  const Var middle = cropped(input, dim, before, after);
  const Var& x = mode == "circular" ? middle : input;
  const int64_t size = x.size(dim);
  const auto margin = [&](int64_t width, bool is_after) {
    if (width <= 0) return narrow(x, dim, 0, 0);
    if (size == 0 || (mode != "replicate" && width > (mode == "reflect" ? size - 1 : size)))
      fail("pad: mode '", mode, "' cannot add ", width, " elements to a dimension of size ", size);
    if (mode == "circular") return narrow(x, dim, is_after ? 0 : size - width, width);
    if (mode == "reflect") return reversed(narrow(x, dim, is_after ? size - 1 - width : 1, width), {dim});
    Shape shape = x.shape();
    shape.at(dim) = width;
    return expand(narrow(x, dim, is_after ? size - 1 : 0, 1), shape);
  };
  return cat({margin(before, false), middle, margin(after, true)}, dim);
}

// The adjoint of that, for amounts that are not negative.
Var fold_margins(const Var& padded, int dim, int64_t before, int64_t after, std::string_view mode) {
  Shape shape = padded.shape();
  shape.at(dim) -= before + after;
  const Var sources = pad_from_itself(arange(shape.at(dim), padded.device()), -1, before, after, mode);
  return index_slices("pad", zeros(shape, padded.dtype(), padded.device()), dim, sources, padded)
      .adding()
      .result();
}

// Either of those two in one pass, where its composite takes one for each dimension.
class PadFromItself final : public Fused {
 public:
  PadFromItself(Shape amounts, std::string_view mode, bool is_adjoint)
      : Fused("pad"), amounts_(std::move(amounts)), mode_(mode), is_adjoint_(is_adjoint) {}

  // Otherwise the composite crops, or refuses.
  bool has_kernel_for(const Var& x) const {
    int64_t most_copies = 1;  // of one element, whose gradients the kernel adds up one by one
    for (int i = 0; i < amounts_.size(); ++i) {
      const int64_t size = x.size(-1 - i / 2);
      if (amounts_[i] < 0 || size == 0 ||
          amounts_[i] >= (mode_ == "replicate" ? std::max<int64_t>(size, 64) : size))
        return false;
      if (mode_ == "replicate" && most_copies <= kMostCopies)
        most_copies *= i % 2 == 0 ? 1 : 1 + std::max(amounts_[i - 1], amounts_[i]);
    }
    const bool has_gradient_kernel =
        is_floating(x.dtype()) && !is_half(x.dtype()) && most_copies <= kMostCopies;
    return !amounts_.empty() && (!is_tracked(x) || has_gradient_kernel) && !x.as_stored().is_provisional() &&
           !is_storage_only(x.dtype());
  }
  bool has_gpu_kernel(const Operands&) const override { return false; }

  Specs infer(const Operands& in) const override {
    Shape shape = in[0].shape();
    for (int i = 0; i < amounts_.size(); ++i)
      shape.at(-1 - i / 2) += is_adjoint_ ? -amounts_[i] : amounts_[i];
    return {{shape, in[0].dtype()}};
  }
  void run(const Operands& in, const Operands& out) const override {
    using enum kernels::Padding;
    const kernels::Padding mode = mode_ == "reflect" ? Reflect : mode_ == "replicate" ? Replicate : Circular;
    (is_adjoint_ ? cpu::fold_margins : cpu::pad)(mode, amounts_, in[0], out[0]);
  }
  Reads reads(uint32_t) const override { return {}; }
  Vars vjp(VarSpan seeds, const Saved&) const override {
    return {apply<PadFromItself>(seeds, amounts_, mode_, !is_adjoint_)};
  }
  Vars composite(VarSpan inputs) const override {
    Var result = inputs[0];
    for (int i = 0; i < amounts_.size(); i += 2) {
      if (amounts_[i] != 0 || amounts_[i + 1] != 0)
        result = (is_adjoint_ ? fold_margins : pad_from_itself)(result, -1 - i / 2, amounts_[i],
                                                                amounts_[i + 1], mode_);
    }
    return {result.is(inputs[0]) ? clone(result) : result};
  }

 private:
  static constexpr int64_t kMostCopies = 32;

  Shape amounts_;
  std::string mode_;
  bool is_adjoint_;
};

// Splits the last three dimensions into five, reorders those, and gives a copy of this shape.
Var shuffled(const Var& x, const Shape& parts, const Dims& order, const Shape& result) {
  const Shape batch = x.shape().without_last(3);
  return view(copy_of(movedim(view(x, batch + parts), order, {-5, -4, -3, -2, -1}), x.dtype()),
              batch + result);
}

Shape as_pair(const char* op, const char* name, const Shape& given, int64_t least) {
  if (given.empty() || given.size() > 2 || std::ranges::min(given) < least)
    fail(op, ": ", name, " must be one or two numbers of at least ", least, ", not ", given);
  return {given[0], given.back()};
}

PatchLayout checked(const char* op, const PatchLayout& layout) {
  return {as_pair(op, "kernel_size", layout.size, 1), as_pair(op, "dilation", layout.dilation, 1),
          as_pair(op, "padding", layout.padding, 0), as_pair(op, "stride", layout.stride, 1)};
}

// A contiguous (..., h, w) with its padding -> a view (..., patch height, patch width, rows of patches,
// columns of patches). It is one view, so that its gradient needs no room for the gaps of a dilation.
Var patches_of(const char* op, const Var& image, const PatchLayout& layout) {
  const Shape padded = image.shape().last(2);
  Window window{{padded[1], 1}, layout.size + Shape{0, 0}, Strides(4, 0), 0, image.dtype()};
  for (int d = 0; d < 2; ++d) {
    const int64_t reach = checked_multiply(op, layout.size[d] - 1, layout.dilation[d]);
    if (reach >= padded[d])
      fail(op, ": patches of size ", layout.size, " and dilation ", layout.dilation,
           " do not fit a padded image of ", padded);
    window.shape[d + 2] = (padded[d] - reach - 1) / layout.stride[d] + 1;
    window.strides[d] = std::min(layout.dilation[d], padded[d]) * window.base_strides[d];
    window.strides[d + 2] = std::min(layout.stride[d], padded[d]) * window.base_strides[d];
  }
  return read_window(image, window);
}

Shape all_around(const Shape& padding, int64_t sign) {
  return {sign * padding[1], sign * padding[1], sign * padding[0], sign * padding[0]};
}

}  // namespace

Var pad(const Var& x, const Shape& amounts, std::string_view mode, const Var& value) {
  if (amounts.size() % 2 != 0 || amounts.size() > 2 * x.rank())
    fail("pad: ", amounts, " must be pairs (before, after) for the last dimensions of shape ", x.shape());
  if (value) check_single("pad", value);
  if (mode == "constant") return pad_with_constant(x, amounts, value ? value : false);
  if (mode != "reflect" && mode != "replicate" && mode != "circular")
    fail<ErrorKind::NotImplemented>("pad: mode is 'constant', 'reflect', 'replicate' or 'circular', not '",
                                    mode, "'");
  if (value && !is_number(value, 0)) fail("pad: mode '", mode, "' takes no value");
  const auto op = Op::make<PadFromItself>(amounts, mode, false);
  return op->has_kernel_for(x) ? apply(*op, {x}) : op->composite({x})[0];
}

Var pixel_shuffle(const Var& x, int64_t factor) {
  if (x.rank() < 3 || factor < 1 || x.size(-3) % checked_multiply("pixel_shuffle", factor, factor) != 0)
    fail("pixel_shuffle: the channels of shape ", x.shape(),
         " must be a multiple of the square of the factor ", factor);
  const int64_t channels = x.size(-3) / factor / factor;
  return shuffled(x, {channels, factor, factor, x.size(-2), x.size(-1)}, {-5, -2, -4, -1, -3},
                  {channels, checked_multiply("pixel_shuffle", x.size(-2), factor),
                   checked_multiply("pixel_shuffle", x.size(-1), factor)});
}

Var pixel_unshuffle(const Var& x, int64_t factor) {
  if (x.rank() < 3 || factor < 1 || x.size(-2) % factor != 0 || x.size(-1) % factor != 0)
    fail("pixel_unshuffle: the height and width of shape ", x.shape(), " must be multiples of the factor ",
         factor);
  const int64_t height = x.size(-2) / factor;
  const int64_t width = x.size(-1) / factor;
  return shuffled(x, {x.size(-3), height, factor, width, factor}, {-5, -3, -1, -4, -2},
                  {count_elements({x.size(-3), factor, factor}), height, width});
}

Var channel_shuffle(const Var& x, int64_t groups) {
  if (x.rank() < 3 || groups < 1 || x.size(1) % groups != 0) {
    fail("channel_shuffle: cannot split shape ", x.shape(), ", as (batch, channels, ...), into ", groups,
         " groups");
  }
  const Var dealt = transpose(unflatten(x, 1, {groups, x.size(1) / groups}), 1, 2);
  return view(copy_of(dealt, x.dtype()), x.shape());
}

Var unfold_patches(const Var& x, PatchLayout layout) {
  if (x.rank() != 3 && x.rank() != 4)
    fail("unfold: needs an image or a batch of them, not shape ", x.shape());
  layout = checked("unfold", layout);
  const Var patches =
      patches_of("unfold", pad_with_constant(x, all_around(layout.padding, 1), false), layout);
  return flatten(flatten(copy_of(patches, x.dtype()), -2, -1), -4, -2);
}

// Unfolding the numbers of the pixels shows where each element belongs.
Var fold_patches(const Var& columns, const Shape& image_size, PatchLayout layout) {
  layout = checked("fold", layout);
  Shape padded = as_pair("fold", "output_size", image_size, 1);
  for (int d = 0; d < 2; ++d)
    padded[d] = checked_add("fold", padded[d], checked_multiply("fold", layout.padding[d], 2));
  const Var pixels =
      patches_of("fold", view(arange(count_elements(padded), columns.device()), padded), layout);
  const int64_t area = count_elements(layout.size);
  const int64_t count = pixels.numel() / area;
  if (columns.rank() < 2 || columns.rank() > 3 || columns.size(-2) % area != 0 || columns.size(-1) != count)
    fail("fold: expected the shape (batch, channels * ", area, ", ", count, "), not ", columns.shape());
  const Shape planes = columns.shape().without_last(2) + Shape{columns.size(-2) / area};
  const Var image =
      index_slices("fold", zeros(planes + Shape{count_elements(padded)}, columns.dtype(), columns.device()),
                   -1, flatten(pixels), reshape(columns, planes + Shape{pixels.numel()}))
          .adding()
          .result();
  return pad_with_constant(view(image, planes + padded), all_around(layout.padding, -1), false);
}

}  // namespace tg
