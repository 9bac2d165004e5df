// The convolution and its adjoint by the input, which is one too.
//
// The transformed filters are 16/9 the size of the weight. Where the tiles are many, all are made first and
// each band of tiles reads them. Where they are few, that traffic would cost more than the products save, so
// a task transforms a small block at a time, which never leaves the cache.
#include <atomic>
#include <cmath>
#include <deque>

#include "cpu/convolution/winograd/tiles.h"
#include "cpu/convolution/winograd/winograd.h"
#include "cpu/products/rounded_product.h"
#include "kernels/host/kept_weights.h"

namespace tg::kernels::cpu {
namespace winograd {
namespace {

constexpr int64_t kMatrices = 16;

// The filters as a grid (the channels that are summed over, those of the result). The adjoint swaps the two,
// and reads each filter backwards.
struct Weight {
  Weight(const Tensor& w, bool is_adjoint) : values(contiguous(w, DType::Float32)), mirrors(is_adjoint) {
    grid = {values.data<float>(), kTaps, w.size(1) * kTaps};
    if (is_adjoint) std::swap(grid.row_stride, grid.column_stride);
  }

  // Prefetches part `number` of `parts` of a block.
  void fetch(Channels rows, Channels columns, int64_t number, int64_t parts) const {
    const float* corner = grid.data + rows.first * grid.row_stride + columns.first * grid.column_stride;
    const int64_t runs = (mirrors ? rows : columns).count, length = (mirrors ? columns : rows).count * kTaps;
    const int64_t stride = mirrors ? grid.row_stride : grid.column_stride;
    for (int64_t run = number * runs / parts; run < (number + 1) * runs / parts; ++run) {
      for (int64_t i = 0; i < length; i += kLineLength<float>)
        __builtin_prefetch(corner + run * stride + i, 0, 2);
    }
  }

  Tensor values;
  simd::Matrix<float> grid{};
  bool mirrors;
};

// G g G^T for each filter g of a block, as 16 matrices (inputs, outputs).
class ExpandedFilters {
 public:
  // Each rounded product rounds its patches again, so its panels are wide.
  static constexpr int64_t kRoundedWidth = 128;

  ExpandedFilters(int64_t inputs, int64_t outputs, const simd::RoundedLoops* rounding)
      : panels_(kMatrices, inputs, outputs,
                rounding ? kRoundedWidth : simd_table().tile_vectors * lane_count<float>()),
        outputs_(outputs),
        lowest_(panels_.padded_columns()),
        highest_(panels_.padded_columns()),
        smallest_(panels_.padded_columns(), INFINITY) {
    for (int64_t i = 0; rounding && i < panel_count() * kMatrices; ++i)
      rounded_.emplace_back(*rounding, inputs, panels_.width(i / kMatrices * panels_.step()));
  }

  int64_t panel_count() const { return ceil_div(outputs_, panels_.step()); }

  // From the block of the weight that has these inputs, and starts at this output.
  void fill(int64_t panel, const Weight& weight, Channels inputs, int64_t first_output) {
    const Channels part = channels_from(panel * panels_.step(), panels_.step(), outputs_);
    simd::Matrix<float> grid = weight.grid;
    grid.data += inputs.first * grid.row_stride + (first_output + part.first) * grid.column_stride;
    simd_table().winograd->expand_filters(
        {inputs.count, part.count, part.width(), grid, panels_.at(0, 0, part.first), panels_.matrix_stride()},
        weight.mirrors, {&lowest_[part.first], &highest_[part.first], &smallest_[part.first]});
    for (int64_t matrix = 0; !rounded_.empty() && matrix < kMatrices; ++matrix)
      rounded_[panel * kMatrices + matrix].pack({panels_.at(matrix, 0, part.first), part.width(), 1},
                                                inputs.count);
  }

  void fill_all(const Weight& weight, Channels inputs, int64_t first_output) {
    for (int64_t panel = 0; panel < panel_count(); ++panel) fill(panel, weight, inputs, first_output);
  }

  // Of all that was filled in so far. A mask has taps that are zero, or as good as zero, and a fixed window
  // has taps of one sign.
  bool look_learnt() const {
    for (int64_t i = 0; i < outputs_; ++i) {
      const bool has_both_signs = lowest_[i] < 0 && highest_[i] > 0;
      if (!has_both_signs || smallest_[i] <= 0x1p-32F * (highest_[i] - lowest_[i])) return false;
    }
    return true;
  }

  // Prefetches part `number` of `parts`, unless the products read a rounded form.
  void fetch(int64_t number, int64_t parts) const {
    const int64_t lines = rounded_.empty() ? kMatrices * panels_.matrix_stride() / kLineLength<float> : 0;
    for (int64_t line = number * lines / parts; line < (number + 1) * lines / parts; ++line)
      __builtin_prefetch(panels_.at(0, 0, 0) + line * kLineLength<float>, 0, 2);
  }

  // `p` lacks its b, which is the columns of this matrix from `first` on. Its a may be rounded already.
  void multiply(simd::Product<float> p, int64_t matrix, int64_t first, const float* strips = nullptr) const {
    for (int64_t column = first, end = first + p.n; column < end && p.m > 0; column += panels_.step()) {
      p.n = std::min(panels_.width(column), end - column);
      p.b = {panels_.at(matrix, 0, column), panels_.width(column), 1};
      p.is_b_packed = true;
      if (rounded_.empty()) {
        loops<float>().multiply(p);
      } else {
        rounded_[column / panels_.step() * kMatrices + matrix].multiply(p.a, p.m, p.c, p.c_stride,
                                                                        p.accumulate, p.bias, strips);
      }
      p.c += p.n;
      if (p.bias) p.bias += p.n;
    }
  }

 private:
  Panels<float> panels_;
  int64_t outputs_;
  std::deque<RoundedMatrix> rounded_;  // for each panel and matrix, unless the products are in float32
  CachedVector<float> lowest_, highest_, smallest_;  // of each output's taps
};

// At most `count` of a product's rows, and perhaps none.
simd::Product<float> some_rows(simd::Product<float> p, int64_t first, int64_t count) {
  const Positions rows = overlap({0, p.m}, {first, count});
  p.m = rows.count;
  p.a.data += rows.first * p.a.row_stride;
  p.c += rows.first * p.c_stride;
  return p;
}

// The transformed patches of a band, for a block of the inputs. They serve every block of the outputs, and so
// are rounded here, in the pieces of rows that the products take.
class ExpandedPatches {
 public:
  ExpandedPatches(const Tiling& tiling, Positions band, Channels inputs, const simd::RoundedLoops* rounding)
      : transforms(tiling, band.count, inputs.width()),
        rows(rounding ? 48 : 24),
        pieces(ceil_div(band.count, rows)),
        band_(band),
        inputs_(inputs),
        rounding_(rounding),
        piece_size_(rounding ? rounding->left_size(rows, inputs.count) : 0),
        strips_(kMatrices * pieces * piece_size_) {}

  void fill(const Tiling& tiling, const TiledImages& images) const {
    simd_table().winograd->of_two.expand_inputs(images.patches(images.locate(band_), inputs_, transforms));
    for (int64_t matrix = 0; rounding_ && matrix < kMatrices; ++matrix) {
      const Positions tiles = tiling.needing(matrix, band_);
      for (int64_t first = 0; first < tiles.count; first += rows) {
        rounding_->pack_left(
            {transforms.matrix(matrix) + (tiles.first + first) * inputs_.width(), inputs_.width(), 1},
            std::min(rows, tiles.count - first), inputs_.count, strips(matrix * pieces + first / rows));
      }
    }
  }

  float* strips(int64_t part) const { return rounding_ ? strips_.data() + part * piece_size_ : nullptr; }

  Transforms transforms;
  int64_t rows, pieces;  // of each piece, and of each matrix

 private:
  Positions band_;
  Channels inputs_;
  const simd::RoundedLoops* rounding_;
  int64_t piece_size_;
  Scratch<float> strips_;
};

class TileConvolution {
 public:
  TileConvolution(const Tensor& x, PatchShape shape, const Tensor& bias, const Epilogue& epilogue,
                  const Tensor& y)
      : inputs_(x.size(1)),
        outputs_(y.size(1)),
        tiling_(y, 2),
        source_(x, TiledImages::kRead, tiling_, shape),
        target_(y, TiledImages::kWrite, tiling_, {2, 0, 0}),
        epilogue_(epilogue) {
    if (!bias) return;
    bias_ = Tensor::empty({in_whole_vectors<float>(outputs_)}, DType::Float32);
    fill_zero(bias_);
    copy(bias, bias_.narrowed(0, 0, outputs_));
  }

  bool run(const Tensor& w, int64_t groups, bool is_adjoint) {
    if (groups > 1) {
      with_groups(w, groups, is_adjoint);
    } else {
      2 * tiling_.count() > outputs_ ? with_many_tiles(w, is_adjoint) : with_few_tiles(w, is_adjoint);
    }
    if (is_sound_) target_.commit();
    return is_sound_;
  }

 private:
  // The matrices for so many tiles and channels stay in cache.
  static constexpr int64_t kMostChannels = 64;

  static const simd::RoundedLoops* rounding_for(int64_t tiles, int64_t outputs, int64_t inputs) {
    return gains_from_rounding(tiles, outputs, inputs) ? rounded_loops(DType::Float32, DType::Float32)
                                                       : nullptr;
  }

  // Null unless they look learnt.
  std::shared_ptr<ExpandedFilters> expand_all(const Weight& weight,
                                              const simd::RoundedLoops* rounding) const {
    const auto filters = std::make_shared<ExpandedFilters>(inputs_, outputs_, rounding);
    parallel_ranges(filters->panel_count(), grain_for(kMatrices * inputs_ * kMostChannels),
                    [&](int64_t begin, int64_t end) {
                      for (int64_t panel = begin; panel < end; ++panel)
                        filters->fill(panel, weight, {0, inputs_}, 0);
                    });
    return filters->look_learnt() ? filters : nullptr;
  }

  // A task takes a band of tiles, and all the outputs unless the bands are too few for the threads.
  void with_many_tiles(const Tensor& w, bool is_adjoint) {
    constexpr int64_t kMostTiles = 48;
    const simd::RoundedLoops* rounding = rounding_for(tiling_.count(), outputs_, inputs_);
    const auto filters =
        packed_form<ExpandedFilters>(w, reinterpret_cast<intptr_t>(rounding) + is_adjoint,
                                     [&] { return expand_all(Weight(w, is_adjoint), rounding); });
    is_sound_ = filters != nullptr;
    if (!filters) return;
    const int64_t at_once = rounding ? ExpandedFilters::kRoundedWidth : kMostChannels;
    const int64_t threads = thread_count();
    const int64_t fewest_bands = ceil_div(tiling_.count(), kMostTiles);
    const int64_t across = fewest_bands < threads ? ceil_div(outputs_, at_once) : 1;
    const Bands bands(tiling_.count(), across > 1 ? fewest_bands : ceil_div(fewest_bands, threads) * threads);
    const int64_t width = across > 1 ? at_once : outputs_;
    parallel_for(bands.count() * across, [&](int64_t task) {
      const Positions band = bands[task / across];
      const Channels inputs{0, inputs_};
      const Channels outputs = channels_from(task % across * width, width, outputs_);
      const Transforms patches(tiling_, kMostTiles, inputs.width());
      const Transforms products(tiling_, kMostTiles, std::min(at_once, outputs.width()));
      simd_table().winograd->of_two.expand_inputs(source_.patches(source_.locate(band), inputs, patches));
      const CachedVector<int64_t> places = target_.locate(band);
      for (int64_t first = outputs.first; first < outputs.first + outputs.count; first += at_once) {
        const Channels part = channels_from(first, at_once, outputs_);
        for (int64_t matrix = 0; matrix < kMatrices; ++matrix)
          filters->multiply(start_product(matrix, band, patches, inputs, products, part), matrix, first);
        finish(places, part, products);
      }
    });
  }

  // Null unless they look learnt.
  std::shared_ptr<std::deque<ExpandedFilters>> expand_groups(const Weight& weight, int64_t groups) const {
    const int64_t depth = inputs_ / groups, width = outputs_ / groups;
    const auto all = std::make_shared<std::deque<ExpandedFilters>>();
    for (int64_t group = 0; group < groups; ++group) all->emplace_back(depth, width, nullptr);
    parallel_ranges(groups, grain_for(2 * kMatrices * depth * width), [&](int64_t begin, int64_t end) {
      for (int64_t group = begin; group < end; ++group)
        (*all)[group].fill_all(weight, {weight.mirrors ? group * depth : 0, depth},
                               weight.mirrors ? 0 : group * width);
    });
    return std::ranges::all_of(*all, &ExpandedFilters::look_learnt) ? all : nullptr;
  }

  // A task takes a band of tiles through the groups, a strip of them at a time.
  void with_groups(const Tensor& w, int64_t groups, bool is_adjoint) {
    constexpr int64_t kMostTiles = 48;
    const auto filters = packed_form<std::deque<ExpandedFilters>>(
        w, 2 * groups + is_adjoint, [&] { return expand_groups(Weight(w, is_adjoint), groups); });
    is_sound_ = filters != nullptr;
    if (!filters) return;
    const int64_t depth = inputs_ / groups, width = outputs_ / groups,
                  together = groups_in_strip(depth, width);
    const Bands bands(tiling_.count(),
                      ceil_div(tiling_.count(), kMostTiles * thread_count()) * thread_count());
    parallel_for(bands.count(), [&](int64_t task) {
      const Positions band = bands[task];
      const Transforms patches(tiling_, band.count, together * depth),
          products(tiling_, band.count, together * width);
      const CachedVector<int64_t> sources = source_.locate(band), places = target_.locate(band);
      for (int64_t first = 0; first < groups; first += together) {
        const Channels inputs = channels_from(first * depth, together * depth, inputs_);
        const Channels outputs = channels_from(first * width, together * width, outputs_);
        simd_table().winograd->of_two.expand_inputs(source_.patches(sources, inputs, patches));
        for (int64_t matrix = 0; matrix < kMatrices; ++matrix) {
          // No group writes the lanes past the last one.
          if (outputs.count < outputs.width())
            std::fill_n(products.matrix(matrix), band.count * outputs.width(), 0.0F);
          simd::Product<float> p = start_product(matrix, band, patches, {0, inputs.count}, products, outputs);
          p.k = depth;
          p.n = width;
          for (int64_t group = first; group < std::min(first + together, groups); ++group) {
            (*filters)[group].multiply(p, matrix, 0);
            p.a.data += depth;
            p.c += width;
            if (p.bias) p.bias += width;
          }
        }
        finish(places, outputs, products);
      }
    });
  }

  // The blocks of `with_few_tiles`, in the order of its tasks. Null unless they look learnt.
  std::shared_ptr<std::deque<ExpandedFilters>> expand_blocks(const Weight& weight, int64_t depth) const {
    const auto blocks = std::make_shared<std::deque<ExpandedFilters>>();
    for (int64_t output = 0; output < outputs_; output += kMostChannels) {
      const Channels outputs = channels_from(output, kMostChannels, outputs_);
      // Only filters over all the inputs show whether they look learnt.
      ExpandedFilters whole(depth, outputs.count, nullptr);
      for (int64_t input = 0; input < inputs_; input += depth) {
        const Channels inputs = channels_from(input, depth, inputs_);
        whole.fill_all(weight, inputs, output);
        blocks->emplace_back(depth, outputs.count, nullptr).fill_all(weight, inputs, output);
      }
      if (!whole.look_learnt()) return nullptr;
    }
    return blocks;
  }

  // A task takes a band of tiles and a few outputs, and goes through the inputs a few at a time.
  void with_few_tiles(const Tensor& w, bool is_adjoint) {
    constexpr int64_t kMostTiles = 96;
    const int64_t depth = std::min(2 * kMostChannels, inputs_);
    const simd::RoundedLoops* rounding = rounding_for(tiling_.count(), kMostChannels, depth);
    // A replay keeps the transformed blocks, or else the copy of a weight in another layout or dtype.
    const bool keeps_blocks = is_kept(w) && !rounding;
    const auto read_weight = [&] { return std::make_shared<Weight>(w, is_adjoint); };
    const auto weight = keeps_blocks ? nullptr : packed_form<Weight>(w, is_adjoint, read_weight);
    const auto kept = !keeps_blocks ? nullptr : packed_form<std::deque<ExpandedFilters>>(w, is_adjoint, [&] {
      return expand_blocks(*read_weight(), depth);
    });
    is_sound_ = kept || weight;
    const int64_t down = ceil_div(inputs_, depth);
    const int64_t across = ceil_div(outputs_, kMostChannels);
    const Bands bands(tiling_.count(),
                      std::max(ceil_div(tiling_.count(), kMostTiles), thread_count() / across));
    const auto outputs_of = [&](int64_t task) {
      return channels_from(task / bands.count() * kMostChannels, kMostChannels, outputs_);
    };
    std::deque<ExpandedPatches> all_patches;
    for (int64_t i = 0; is_sound_ && i < bands.count() * down; ++i)
      all_patches.emplace_back(tiling_, bands[i / down], channels_from(i % down * depth, depth, inputs_),
                               rounding);
    parallel_for(std::ssize(all_patches), [&](int64_t i) { all_patches[i].fill(tiling_, source_); });
    parallel_for(bands.count() * across, [&](int64_t task) {
      if (!is_sound_) return;
      const Positions band = bands[task % bands.count()];
      const Channels outputs = outputs_of(task);
      std::optional<ExpandedFilters> fresh;
      if (weight) fresh.emplace(depth, outputs.count, rounding);
      const Transforms products(tiling_, band.count, outputs.width());
      for (int64_t first = 0; first < inputs_; first += depth) {
        const Channels inputs = channels_from(first, depth, inputs_);
        const int64_t block = task / bands.count() * down + first / depth;
        if (fresh) fresh->fill_all(*weight, inputs, outputs.first);
        const ExpandedFilters& filters = fresh ? *fresh : (*kept)[block];
        const ExpandedPatches& patches = all_patches[task % bands.count() * down + first / depth];
        // The products leave memory idle, so the next block comes meanwhile, a little before each few rows.
        // A thread's next task is most often the one after its last.
        const bool is_last = first + depth >= inputs_;
        const Channels next_inputs = channels_from(is_last ? 0 : first + depth, depth, inputs_);
        const Channels next_outputs = outputs_of(std::min(task + is_last, bands.count() * across - 1));
        const int64_t rows = patches.rows, pieces = patches.pieces;
        for (int64_t matrix = 0; matrix < kMatrices; ++matrix) {
          const simd::Product<float> whole =
              start_product(matrix, band, patches.transforms, inputs, products, outputs);
          for (int64_t piece = 0; piece < pieces; ++piece) {
            const int64_t part = matrix * pieces + piece, parts = kMatrices * pieces;
            fresh ? weight->fetch(next_inputs, next_outputs, part, parts)
                  : (*kept)[std::min(block + 1, across * down - 1)].fetch(part, parts);
            filters.multiply(some_rows(whole, piece * rows, rows), matrix, 0, patches.strips(part));
          }
        }
      }
      if (fresh && !fresh->look_learnt()) is_sound_ = false;
      finish(target_.locate(band), outputs, products);
    });
  }

  // The product, without its b, that adds these inputs' terms to one matrix of a band. The rows that it skips
  // are set to zero.
  simd::Product<float> start_product(int64_t matrix, Positions band, const Transforms& patches,
                                     Channels inputs, const Transforms& products, Channels outputs) const {
    constexpr int64_t kInEveryOutput = 5;  // the matrix that A^T and A add to all four
    const int64_t width = outputs.width();
    const Positions tiles = tiling_.needing(matrix, band);
    if (inputs.first == 0 && tiles.count < band.count)
      std::fill_n(products.matrix(matrix), band.count * width, 0.0F);
    return some_rows(
        {.m = band.count,
         .n = width,
         .k = inputs.count,
         .a = {patches.matrix(matrix), inputs.width(), 1},
         .b = {},
         .c = products.matrix(matrix),
         .c_stride = width,
         .accumulate = inputs.first > 0,
         .bias = bias_ && matrix == kInEveryOutput ? bias_.data<float>() + outputs.first : nullptr},
        tiles.first, tiles.count);
  }

  void finish(const CachedVector<int64_t>& places, Channels outputs, const Transforms& products) {
    if (!simd_table().winograd->contract_outputs(target_.patches(places, outputs, products),
                                                 epilogue_at<float>(epilogue_, outputs.first, outputs.first)))
      is_sound_ = false;
  }

  int64_t inputs_, outputs_;
  Tiling tiling_;
  TiledImages source_, target_;
  const Epilogue& epilogue_;
  Tensor bias_;
  std::atomic<bool> is_sound_{true};
};

}  // namespace
}  // namespace winograd

bool winograd_forward(const Convolution& convolution, const Tensor& x, const Tensor& w, const Tensor& bias,
                      const Epilogue& epilogue, const Tensor& y) {
  if (!winograd::suits_tiled_result(convolution, w, y)) return false;
  const auto& axes = convolution.sliding.axes;
  // The loops take whole vectors, which an epilogue's operands may not have, and no activation.
  const bool is_whole = y.size(1) == in_whole_vectors<float>(y.size(1)) && !epilogue.activation;
  const Epilogue in_loops = is_whole ? epilogue : Epilogue();
  if (!winograd::TileConvolution(x, {4, axes[1].padding, axes[2].padding}, bias, in_loops, y)
           .run(w, convolution.groups, false))
    return false;
  if (!is_whole) finish_images(epilogue, y);
  return true;
}

// It has the padding that the forward convolution leaves of 2.
bool winograd_transposed(const Convolution& convolution, const Tensor& y, const Tensor& w, const Tensor& bias,
                         const Tensor& x) {
  const auto& axes = convolution.sliding.axes;
  return winograd::suits_tiled_result(convolution, w, x) &&
         winograd::TileConvolution(y, {4, 2 - axes[1].padding, 2 - axes[2].padding}, bias, {}, x)
             .run(w, convolution.groups, true);
}

}  // namespace tg::kernels::cpu
