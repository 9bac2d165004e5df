#include "kernels/host/cross.h"

#include "core/thread_pool.h"
#include "cpu/cursor.h"
#include "cpu/isa.h"

namespace tg::kernels::cpu {

void cross(const Tensor& a, const Tensor& b, int dim, const Tensor& out) {
  const int64_t a_step = a.stride(dim), b_step = b.stride(dim), out_step = out.stride(dim);
  with_real_type(out.dtype(), [&]<class T>(T) {
    parallel_ranges(out.numel() / 3, grain_for(8), [&](int64_t begin, int64_t end) {
      Cursor left(a.selected(dim, 0), begin), right(b.selected(dim, 0), begin),
          result(out.selected(dim, 0), begin);
      const auto pitch = [](const Cursor& cursor) { return cursor.step() / static_cast<int64_t>(sizeof(T)); };
      const int64_t a_pitch = pitch(left), b_pitch = pitch(right), out_pitch = pitch(result);
      for (int64_t count = 0; begin < end; begin += count) {
        count = std::min({end - begin, left.run(), right.run(), result.run()});
        for (int64_t i = 0; i < count; ++i) {
          const T* x = reinterpret_cast<const T*>(left.at()) + i * a_pitch;
          const T* y = reinterpret_cast<const T*>(right.at()) + i * b_pitch;
          const T u[] = {x[0], x[a_step], x[2 * a_step]}, v[] = {y[0], y[b_step], y[2 * b_step]};
          T* w = reinterpret_cast<T*>(result.at()) + i * out_pitch;
          w[0] = u[1] * v[2] - u[2] * v[1];
          w[out_step] = u[2] * v[0] - u[0] * v[2];
          w[2 * out_step] = u[0] * v[1] - u[1] * v[0];
        }
        for (Cursor* cursor : {&left, &right, &result}) cursor->advance(count);
      }
    });
  });
}

}  // namespace tg::kernels::cpu
