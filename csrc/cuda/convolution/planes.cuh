// Walks over the windows of contiguous planes, for pooling and depthwise convolution.
#pragma once

#include "cuda/common/arguments.cuh"

namespace tg::gpu {

// As kernels::Axis.
struct PlaneAxis {
  Divider input, output, stride, dilation;
  int64_t kernel, padding;
  bool is_adaptive;
};

struct Planes {
  PlaneAxis axes[3];
  int64_t count;
  int64_t inputs, outputs, taps;  // of one plane
};

#ifdef __CUDACC_RTC__

// With a Kernel, the planes have two axes, both with this kernel and Stride and no dilation, and the loops
// are unrolled. They then visit the padding too, so that all the loads can be in flight at once.
template <class IndexType, int Kernel, int Stride>
class PlaneWalk {
 public:
  using Index = IndexType;
  struct Point {
    Index plane, at[3];
  };

  TG_INLINE explicit PlaneWalk(const Planes& planes) : planes_(planes) {}

  TG_INLINE static Index quotient(Index n, const Divider& by) {
    if constexpr (sizeof(Index) == 4)
      return by.small_quotient(n);
    else
      return by.quotient(n);
  }
  TG_INLINE static Index remainder(Index n, const Divider& by) {
    return n - quotient(n, by) * narrow(by.divisor);
  }

  TG_INLINE Index inputs() const { return narrow(planes_.inputs); }
  TG_INLINE Index outputs() const { return narrow(planes_.outputs); }
  TG_INLINE Index taps() const { return Kernel > 0 ? Kernel * Kernel : narrow(planes_.taps); }

  template <bool IsInput>
  TG_INLINE Point locate(Index number) const {
    Point point{};
    TG_UNROLL for (int i = 2; i >= kFirstAxis; --i) {
      const Divider& size = IsInput ? planes_.axes[i].input : planes_.axes[i].output;
      point.at[i] = remainder(number, size);
      number = quotient(number, size);
    }
    point.plane = number;
    return point;
  }

  // Calls body(number, point) for this thread's share of all the planes' inputs, or outputs.
  template <bool IsInput, class Body>
  TG_INLINE void for_points(Body body) const {
    const int64_t count = planes_.count * (IsInput ? planes_.inputs : planes_.outputs);
    TG_NO_UNROLL for (int64_t i = first_item(); i < count; i += item_step())
        body(narrow(i), locate<IsInput>(narrow(i)));
  }

  // Calls visit(position in the plane, tap, is_inside) for the inputs in an output's window, in their order.
  template <class Visit>
  TG_INLINE void for_inputs(const Point& output, Visit visit) const {
    along_window<0>(output.at[0], [&](Index d, Index tap_d, bool has_d) {
      along_window<1>(output.at[1], [&](Index h, Index tap_h, bool has_h) {
        along_window<2>(output.at[2], [&](Index w, Index tap_w, bool has_w) {
          visit((d * input(1) + h) * input(2) + w, tap_number(tap_d, tap_h, tap_w), has_d && has_h && has_w);
        });
      });
    });
  }

  // Calls visit(position in the plane, tap, is_inside, point) for the outputs whose windows hold an input.
  template <class Visit>
  TG_INLINE void for_outputs(const Point& input, Visit visit) const {
    along_readers<0>(input.at[0], [&](Index d, Index tap_d, bool has_d) {
      along_readers<1>(input.at[1], [&](Index h, Index tap_h, bool has_h) {
        along_readers<2>(input.at[2], [&](Index w, Index tap_w, bool has_w) {
          visit((d * output(1) + h) * output(2) + w, tap_number(tap_d, tap_h, tap_w), has_d && has_h && has_w,
                Point{input.plane, {d, h, w}});
        });
      });
    });
  }

  // Where one tap of an output's window lies in the plane, or -1 in the padding. No axis is adaptive.
  TG_INLINE Index input_at(const Point& output, const Index (&tap)[3]) const {
    Index position = 0;
    bool is_inside = true;
    TG_UNROLL for (int i = kFirstAxis; i < 3; ++i) {
      const Index at = window_start(i, output.at[i]) + tap[i] * dilation(i);
      is_inside &= at >= 0 && at < input(i);
      position = position * input(i) + at;
    }
    return is_inside ? position : -1;
  }

  template <class T>
  TG_INLINE T window_size(const Point& output, bool counts_padding) const {
    T size = 1;
    TG_UNROLL for (int i = kFirstAxis; i < 3; ++i) {
      const Span span = span_of(i, output.at[i], counts_padding ? padding(i) : 0);
      size *= static_cast<T>(span.end_tap - span.first_tap);
    }
    return size;
  }

 private:
  static constexpr int kFirstAxis = Kernel > 0 ? 1 : 0;
  struct Span {
    Index start, first_tap, end_tap;
  };

  TG_INLINE static Index narrow(int64_t value) { return static_cast<Index>(value); }
  TG_INLINE Index input(int i) const { return narrow(planes_.axes[i].input.divisor); }
  TG_INLINE Index output(int i) const { return narrow(planes_.axes[i].output.divisor); }
  TG_INLINE Index padding(int i) const { return narrow(planes_.axes[i].padding); }
  TG_INLINE Index kernel(int i) const { return Kernel > 0 ? Kernel : narrow(planes_.axes[i].kernel); }
  TG_INLINE Index stride(int i) const { return Kernel > 0 ? Stride : narrow(planes_.axes[i].stride.divisor); }
  TG_INLINE Index dilation(int i) const { return Kernel > 0 ? 1 : narrow(planes_.axes[i].dilation.divisor); }
  TG_INLINE Index window_start(int i, Index at) const { return at * stride(i) - padding(i); }
  TG_INLINE Index tap_number(Index d, Index h, Index w) const { return (d * kernel(1) + h) * kernel(2) + w; }

  // From floor(at to / from) up to ceil((at + 1) to / from): an adaptive window, or those that hold an input.
  TG_INLINE static Span scaled(int64_t at, const Divider& from, int64_t to) {
    const int64_t start = from.quotient(at * to);
    return {narrow(start), 0, narrow(from.quotient((at + 1) * to + from.divisor - 1) - start)};
  }

  // The taps that lie on the axis, or within `margin` of it.
  TG_INLINE Span span_of(int i, Index at, Index margin) const {
    const PlaneAxis& axis = planes_.axes[i];
    if (Kernel == 0 && axis.is_adaptive) return scaled(at, axis.output, axis.input.divisor);
    const Index start = window_start(i, at);
    const auto taps_before = [&](Index end) {
      const Index distance = larger<Index>(end - start, 0);
      return smaller(kernel(i), Kernel > 0 ? distance : quotient(distance + dilation(i) - 1, axis.dilation));
    };
    return {start, taps_before(-margin), taps_before(input(i) + margin)};
  }

  template <int I, class Body>
  TG_INLINE void along_window(Index at, Body body) const {
    if constexpr (I < kFirstAxis) {
      body(0, 0, true);
    } else if constexpr (Kernel > 0) {
      const Index start = window_start(I, at);
      TG_UNROLL for (int tap = 0; tap < Kernel; ++tap)
          body(start + tap, tap, start + tap >= 0 && start + tap < input(I));
    } else {
      const Span span = span_of(I, at, 0);
      for (Index tap = span.first_tap; tap < span.end_tap; ++tap)
        body(span.start + tap * dilation(I), tap, true);
    }
  }

  template <int I, class Body>
  TG_INLINE void along_readers(Index at, Body body) const {
    const PlaneAxis& axis = planes_.axes[I];
    const Index padded = at + padding(I);
    if constexpr (I < kFirstAxis) {
      body(0, 0, true);
    } else if constexpr (Kernel > 0) {
      TG_UNROLL for (int back = (Kernel - 1) / Stride; back >= 0; --back) {
        const Index reader = padded / Stride - back;
        const Index tap = padded % Stride + back * Stride;
        body(reader, tap, tap < Kernel && reader >= 0 && reader < output(I));
      }
    } else {
      Index first, end;
      if (axis.is_adaptive) {
        const Span span = scaled(at, axis.input, axis.output.divisor);
        first = span.start;
        end = first + span.end_tap;
      } else {
        first =
            quotient(larger<Index>(padded - (kernel(I) - 1) * dilation(I), 0) + stride(I) - 1, axis.stride);
        end = smaller(quotient(padded, axis.stride) + 1, output(I));
      }
      TG_NO_UNROLL for (Index reader = first; reader < end; ++reader) {
        const Index distance = axis.is_adaptive ? 0 : padded - reader * stride(I);
        if (remainder(distance, axis.dilation) == 0) body(reader, quotient(distance, axis.dilation), true);
      }
    }
  }

  const Planes& planes_;
};

// An element, or zero where there is none.
template <class T, class Index>
TG_INLINE Compute<T> element_if(bool is_there, const T* plane, Index position) {
  return convert<Compute<T>>(load_if(is_there, plane, position));
}

#endif

}  // namespace tg::gpu
