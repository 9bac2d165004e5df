// Each of the three is a matrix product with channels in the lanes. Its other operand is read from the image
// through tables of offsets, so nothing is unfolded, and any stride or dilation costs the same. Images are
// written with their channels last, straight from the register tiles.
#include "cpu/convolution/direct.h"

#include "cpu/blocks.h"
#include "cpu/convolution/padded_images.h"
#include "cpu/convolution/spreading.h"
#include "cpu/even_split.h"
#include "kernels/host/kept_weights.h"

namespace tg::kernels::cpu {
namespace {

// One task's share of the positions and of the channels.
constexpr int64_t kBlockPositions = 192;
constexpr int64_t kGatheredPositions = 240;
constexpr int64_t kBlockChannels = 128;
// Work is cut into at least this many tasks where the shapes allow.
constexpr int64_t kTasks = 16;

int64_t grain_for_products(int64_t multiplications) { return grain_for(multiplications / 8); }

struct Sizes {
  int64_t images, groups;
  int64_t inputs, outputs;  // the channels of one group
  int64_t positions;        // of one output plane
  int64_t depth;            // inputs x taps

  Sizes(const Convolution& convolution, const Tensor& w, const Tensor& y)
      : images(y.size(0)),
        groups(convolution.groups),
        inputs(w.size(1)),
        outputs(w.size(0) / groups),
        positions(convolution.sliding.outputs()),
        depth(inputs * convolution.sliding.taps()) {}
};

template <class T>
using Multiply = void (*)(const simd::GatheredProduct<T>& product);

// Every product of this file goes through the function that this gives.
template <class T>
Multiply<T> multiply_for(Arithmetic arithmetic) {
  if constexpr (std::is_same_v<T, float>) {
    if (arithmetic.pairs) return simd_table().pairs.multiply_gathered;
  }
  return layer_loops<T>().multiply_gathered;
}

// For each group, w^T (depth, outputs).
template <class T>
struct Filters : Panels<T> {
  Filters(const Sizes& sizes, const Tensor& w) : Panels<T>(sizes.groups, sizes.depth, sizes.outputs) {
    const Tensor values = contiguous(w, dtype_of<T>());
    this->pack_all(sizes.groups, [&](int64_t group) {
      return simd::Matrix<const T>{values.data<T>() + group * sizes.outputs * sizes.depth, 1, sizes.depth};
    });
  }
};

// For each group and tap, w (outputs, inputs).
template <class T>
struct FiltersByTap : Panels<T> {
  FiltersByTap(const Sizes& sizes, int64_t taps, const Tensor& w)
      : Panels<T>(sizes.groups * taps, sizes.outputs, sizes.inputs) {
    const Tensor values = contiguous(w, dtype_of<T>());
    if (taps == 1) {
      this->pack_all(sizes.groups, [&](int64_t group) {
        return simd::Matrix<const T>{values.data<T>() + group * sizes.outputs * sizes.inputs, sizes.inputs,
                                     1};
      });
      return;
    }
    parallel_ranges(w.size(0), grain_for(sizes.depth), [&](int64_t begin, int64_t end) {
      for (int64_t filter = begin; filter < end; ++filter) {
        for (int64_t first = 0; first < sizes.inputs; first += this->step()) {
          layer_loops<T>().pack({values.data<T>() + filter * sizes.depth + first * taps, 1, taps}, taps,
                                std::min(this->step(), sizes.inputs - first),
                                this->at(filter / sizes.outputs * taps, filter % sizes.outputs, first),
                                this->matrix_stride());
        }
      }
    });
  }
};

// The weights of `gather_windows`: panels, or else the filters as they are stored.
template <class T>
struct FilterSource {
  const Panels<T>* panels;
  const T* stored;

  // `rows` rows of a group's panel at this column. They may be packed into `room` first.
  const T* piece(const Sizes& sizes, int64_t group, int64_t row, int64_t rows, int64_t column,
                 int64_t columns, T* room) const {
    if (panels) return panels->at(group, row, column);
    layer_loops<T>().pack({stored + (group * sizes.outputs + column) * sizes.depth + row, 1, sizes.depth},
                          rows, columns, room, in_whole_vectors<T>(columns));
    return room;
  }
};

// A 16-bit result is rounded block by block.
template <class T>
StagedPixels room_for_sums(const Tensor& y) {
  return {y, has_channels_last(y) ? y.dtype() : dtype_of<T>()};
}

// y^T (positions, outputs) = windows (positions, depth) w^T (depth, outputs). No sum is split among tasks.
template <class T>
void gather_windows(const Sliding& sliding, const Sizes& sizes, const PaddedImages<T>& images,
                    FilterSource<T> weights, const T* bias, const Epilogue& epilogue,
                    const StagedPixels& pixels, Multiply<T> multiply) {
  const int64_t step = simd_table().tile_vectors * lane_count<T>();
  constexpr int64_t kRowUnit = 4;  // the shortest register tile, so that no block has a row to waste
  const int64_t total = sizes.images * sizes.positions;
  const int64_t panels = sizes.groups * ceil_div(sizes.outputs, step);
  // Each thread reads either its own part of the weights, or its own part of the images, whichever is larger.
  const bool splits_weights = total < sizes.outputs * sliding.taps() && panels >= 2 * thread_count();
  // Panels that the threads cannot share evenly are halved, unless each half would have to pack them.
  const bool halves = weights.panels && panels % thread_count() != 0 && total >= 4 * kRowUnit;
  const int64_t parts = splits_weights ? 1 + halves : thread_count();
  const int64_t wanted_blocks = ceil_div(ceil_div(total, kGatheredPositions), parts) * parts;
  const int64_t unit = total >= 2 * kRowUnit * wanted_blocks ? kRowUnit : 2;
  const int64_t length = ceil_div(total, wanted_blocks * unit) * unit;
  const int64_t blocks = ceil_div(total, length);
  const int64_t width = splits_weights || blocks * sizes.groups < kTasks ? step : 2 * kBlockChannels;
  const int64_t across = ceil_div(sizes.outputs, width);
  const int64_t strips = sizes.groups * across;
  const bool joins_halves = splits_weights && total <= kGatheredPositions;
  const int64_t longest = joins_halves ? total : length, threads = thread_count();
  const int64_t depth = even_piece(sizes.depth, kFilterPanelDepth);
  const int64_t channels = sizes.groups * sizes.outputs;
  // Where the halves of a panel meet. The last panel may be narrow, and the cut makes up for that.
  const auto cut_of = [&](int64_t strip) {
    if (!joins_halves || blocks != 2) return length;
    // A panel that lies within one thread's share stays whole, and so fetches all of the next one.
    const int64_t thread = strip * threads / strips;
    if (thread == ((strip + 1) * threads - 1) / strips) return total;
    if (sizes.groups > 1) return length;
    const int64_t columns = (thread + 1) * in_whole_vectors<T>(sizes.outputs) / threads - strip * step;
    return std::clamp(columns * total / step / kRowUnit * kRowUnit, int64_t{0}, total);
  };
  constexpr int64_t kRowsOfAFetch = 12;  // fewer rows take as long, since they wait for the weights
  const int64_t grain =
      grain_for_products(std::max(length, kRowsOfAFetch) *
                         std::min(width, in_whole_vectors<T>(sizes.outputs)) * (sizes.depth + 16));
  parallel_ranges(blocks * strips, even_grain(blocks * strips, grain), [&](int64_t begin, int64_t end) {
    const Scratch<T> room(weights.panels ? 0 : depth * step);
    const Blocks<T> results(pixels.tensor(), longest * step);
    int64_t windows[kGatheredPositions];
    int64_t rows[kGatheredPositions];
    int64_t row_stride = 0;  // that `rows` holds the multiples of
    for (int64_t task = begin; task < end; ++task) {
      const int64_t number = splits_weights ? task % blocks : task / strips;
      const int64_t strip = splits_weights ? task / blocks : task % strips;
      const int64_t cut = cut_of(strip), start = number * cut;
      const Positions block{start, number + 1 == blocks ? total - start : cut};
      if (block.count == 0) continue;
      const int64_t group = strip / across;
      const int64_t first = strip % across * width;
      images.locate(block, windows);
      for (int64_t c = first; c < std::min(first + width, sizes.outputs); c += step) {
        const int64_t channel = group * sizes.outputs + c;
        const int64_t offset = start * channels + channel;
        const int64_t columns = std::min(step, sizes.outputs - c);
        const Runs runs{offset, block.count, columns, channels};
        const simd::Matrix<T> sums = results.place(runs);
        if (std::exchange(row_stride, sums.row_stride) != sums.row_stride) {
          for (int64_t i = 0; i < longest; ++i) rows[i] = i * row_stride;
        }
        for (int64_t inner = 0; inner < sizes.depth; inner += depth) {
          const int64_t terms = std::min(depth, sizes.depth - inner);
          multiply({block.count, columns, terms, images.from_channel(group * sizes.inputs), windows,
                    images.taps() + inner, weights.piece(sizes, group, inner, terms, c, columns, room.data()),
                    sums.data, rows, inner > 0, bias ? bias + channel : nullptr,
                    inner + terms == sizes.depth ? epilogue_at<T>(epilogue, channel, offset)
                                                 : simd::Epilogue<T>()});
        }
        results.commit(runs);
      }
      if (epilogue.activation) {
        activate_block(epilogue, pixels.data<float>() + start * channels + group * sizes.outputs + first,
                       block.count, std::min(width, sizes.outputs - first), channels);
      }
    }
  });
  pixels.commit();
}

// w^T (depth, outputs) = windows^T (depth, positions) y^T (positions, outputs). When w is too small to cut
// into tasks, the positions are cut into shares, whose sums are added at the end.
template <class T>
void correlate_windows(const Sliding& sliding, const Sizes& sizes, const Tensor& x, const Tensor& y,
                       const Tensor& w, Multiply<T> multiply) {
  const PaddedImages<T> images(x, sliding, sizes.inputs);
  const int64_t channels = sizes.groups * sizes.outputs;
  const bool is_by_pixel = has_channels_last(y) || sizes.positions == 1;
  const Tensor values = is_by_pixel ? by_pixel(y, dtype_of<T>()) : contiguous(y, dtype_of<T>());
  const simd::Matrix<const T> plane{values.data<T>(), is_by_pixel ? channels : 1,
                                    is_by_pixel ? 1 : sizes.positions};
  const int64_t total = sizes.images * sizes.positions;
  const int64_t length = even_piece(total, kBlockPositions);
  const int64_t blocks = ceil_div(total, length);
  const int64_t height = even_piece(sizes.depth, kFilterPanelDepth);
  const int64_t down = ceil_div(sizes.depth, height);
  const int64_t across = ceil_div(sizes.outputs, kBlockChannels);
  const int64_t parts = sizes.groups * down * across;
  const int64_t shares = std::max(std::min(ceil_div(blocks, parts > 1 ? 4 : 1), ceil_div(kTasks, parts)),
                                  ceil_div(blocks, kLongestChain));
  const FilterShares<T> filters(w, shares);
  const int64_t stride = odd_lines<T>(std::min(sizes.outputs, kBlockChannels));
  const std::vector<int64_t> sum_rows = multiples(height, stride);
  const int64_t grain = grain_for_products(total / shares * stride * (height + 16));
  parallel_ranges(shares * parts, grain, [&](int64_t begin, int64_t end) {
    const Scratch<T> sums(height * stride);
    int64_t windows[kBlockPositions];
    for (int64_t task = begin; task < end; ++task) {
      const int64_t share = task / parts;
      const int64_t group = task / (down * across) % sizes.groups;
      const int64_t row = task / across % down * height;
      const int64_t rows = std::min(height, sizes.depth - row);
      const int64_t first = group * sizes.outputs + task % across * kBlockChannels;
      const int64_t count = std::min(kBlockChannels, (group + 1) * sizes.outputs - first);
      const Panels<T> seeds(1, length, count);
      const int64_t first_block = share * blocks / shares;
      for (int64_t number = first_block; number < (share + 1) * blocks / shares; ++number) {
        const Positions block{number * length, std::min(length, total - number * length)};
        images.locate(block, windows);
        for (int64_t c = 0; c < count; c += seeds.step()) {
          // The seeds of a narrow layer already lie as one panel does.
          const bool is_panel = is_by_pixel && count == channels && channels == seeds.width(0);
          block.for_images(sizes.positions, [&](int64_t image, int64_t place, int64_t done, int64_t run) {
            simd::Matrix<const T> from = plane;
            from.data += image * channels * sizes.positions + place * from.row_stride +
                         (first + c) * from.column_stride;
            if (!is_panel) seeds.pack(0, done, c, from, run);
          });
          const T* panel = is_panel ? plane.data + block.first * channels : seeds.at(0, 0, c);
          multiply({rows, seeds.width(c), block.count, images.from_channel(group * sizes.inputs),
                    images.taps() + row, windows, panel, sums.data() + c, sum_rows.data(),
                    number > first_block, nullptr});
        }
      }
      filters.put(share, row, first, {sums.data(), stride, 1}, rows, count);
    }
  });
  filters.commit();
}

// For each tap, x^T (the positions that it reaches, inputs) += y^T (positions, outputs) w_tap (outputs,
// inputs). Windows overlap, so a task takes whole images.
template <class T>
void spread_windows(const Sliding& sliding, const Sizes& sizes, const T* y, const Panels<T>& weights,
                    const T* bias, T* x, Multiply<T> multiply) {
  constexpr int64_t kMostSeeds = 256;
  const int64_t taps = sliding.taps();
  const int64_t plane = sliding.inputs();
  const int64_t x_channels = sizes.groups * sizes.inputs;
  const int64_t y_channels = sizes.groups * sizes.outputs;
  const int64_t chunk = even_piece(sizes.images, std::max<int64_t>(kMostSeeds / sizes.positions, 1));
  const int64_t chunks = ceil_div(sizes.images, chunk);
  const int64_t width =
      std::min(weights.padded_columns(), chunks * sizes.groups < kTasks ? weights.step() : kBlockChannels);
  const int64_t across = ceil_div(sizes.inputs, width);
  const int64_t depth = even_piece(sizes.outputs, kFilterPanelDepth);
  const std::vector<int64_t> seed_columns = multiples(depth, 1);
  const int64_t grain = grain_for_products(chunk * sizes.positions * width * taps * (sizes.outputs + 8));
  parallel_ranges(chunks * sizes.groups * across, grain, [&](int64_t begin, int64_t end) {
    int64_t seed_rows[kMostSeeds];
    int64_t sum_rows[kMostSeeds];
    for (int64_t task = begin; task < end; ++task) {
      const int64_t first_image = task / (sizes.groups * across) * chunk;
      const int64_t images = std::min(chunk, sizes.images - first_image);
      const int64_t group = task / across % sizes.groups;
      const int64_t first = task % across * width;
      const int64_t count = std::min(width, sizes.inputs - first);
      const int64_t channel = group * sizes.inputs + first;
      T* sums = x + first_image * plane * x_channels + channel;
      start_sums(bias ? bias + channel : nullptr, sums, images * plane, count, x_channels);

      const int64_t total = images * sizes.positions;
      const int64_t length = even_piece(total, kMostSeeds);
      for (int64_t start = 0; start < total; start += length) {
        const T* seeds = y + (first_image * sizes.positions + start) * y_channels + group * sizes.outputs;
        for (int64_t tap = 0; tap < taps; ++tap) {
          const int64_t rows = reached_by(sliding, tap, {start, std::min(length, total - start)}, x_channels,
                                          seed_rows, sum_rows);
          for (int64_t i = 0; i < rows; ++i) seed_rows[i] *= y_channels;
          for (int64_t inner = 0; inner < sizes.outputs; inner += depth) {
            for (int64_t c = 0; c < count; c += weights.step()) {
              multiply({rows, std::min(weights.step(), count - c), std::min(depth, sizes.outputs - inner),
                        seeds + inner, seed_rows, seed_columns.data(),
                        weights.at(group * taps + tap, inner, first + c), sums + c, sum_rows, true, nullptr});
            }
          }
        }
      }
    }
  });
}

}  // namespace

void direct_forward(const Convolution& settings, Arithmetic arithmetic, const Tensor& x, const Tensor& w,
                    const Tensor& bias, const Epilogue& epilogue, const Tensor& y) {
  const Sizes sizes(settings, w, y);
  with_real_type(arithmetic.dtype, [&]<class T>(T) {
    // Weights that meet only one block of positions are packed piece by piece, and never leave the cache.
    const bool packs_first = is_kept(w) || sizes.images * sizes.positions > kGatheredPositions;
    const auto make_panels = [&] { return std::make_shared<Filters<T>>(sizes, w); };
    const auto panels = packs_first ? packed_form<Filters<T>>(w, sizes.groups, make_panels) : nullptr;
    const Tensor stored = packs_first ? Tensor() : contiguous(w, dtype_of<T>());
    auto call = [&sliding = settings.sliding, sizes, epilogue, multiply = multiply_for<T>(arithmetic),
                 images = PaddedImages<T>(x, settings.sliding, sizes.inputs),
                 weights = FilterSource<T>{panels.get(), stored.data_or_null<T>()},
                 shifts = contiguous(bias, dtype_of<T>()), pixels = room_for_sums<T>(y)] {
      gather_windows<T>(sliding, sizes, images, weights, shifts.template data_or_null<T>(), epilogue, pixels,
                        multiply);
    };
    call();
    // Only these are read in place, and never go by Winograd's method, which looks at the values.
    if (kept_call && std::is_same_v<T, float> && is_pointwise(settings.sliding) &&
        are_float_pixels(x, y, bias))
      keep_call(w, panels, std::move(call));
  });
}

void direct_transposed(const Convolution& settings, Arithmetic arithmetic, const Tensor& y, const Tensor& w,
                       const Tensor& bias, const Tensor& x) {
  const Sliding& sliding = settings.sliding;
  Sizes sizes(settings, w, y);
  with_real_type(arithmetic.dtype, [&]<class T>(T) {
    const auto weights = packed_form<FiltersByTap<T>>(
        w, sizes.groups, [&] { return std::make_shared<FiltersByTap<T>>(sizes, sliding.taps(), w); });
    const Tensor shifts = contiguous(bias, dtype_of<T>());
    if (is_pointwise(sliding)) {
      // This is a convolution too, from the outputs to the inputs.
      std::swap(sizes.inputs, sizes.outputs);
      sizes.depth = sizes.inputs;
      return gather_windows<T>(sliding, sizes, {y, sliding, sizes.inputs}, {weights.get(), nullptr},
                               shifts.data_or_null<T>(), {}, room_for_sums<T>(x),
                               multiply_for<T>(arithmetic));
    }
    const StagedPixels output(x, dtype_of<T>());
    spread_windows<T>(sliding, sizes, by_pixel(y, dtype_of<T>()).template data<T>(), *weights,
                      shifts.data_or_null<T>(), output.data<T>(), multiply_for<T>(arithmetic));
    output.commit();
  });
}

void direct_correlate(const Convolution& settings, Arithmetic arithmetic, const Tensor& x, const Tensor& y,
                      const Tensor& w) {
  with_real_type(arithmetic.dtype, [&]<class T>(T) {
    correlate_windows<T>(settings.sliding, Sizes(settings, w, y), x, y, w, multiply_for<T>(arithmetic));
  });
}

}  // namespace tg::kernels::cpu
