#include "kernels/optimizers.h"

#include <vector>

#include "core/thread_pool.h"
#include "cpu/isa.h"
#include "kernels/convert.h"
#include "kernels/copy.h"

namespace tg::kernels::cpu {
namespace {

// Some elements of one parameter, its gradient and its state.
template <class T>
struct Piece {
  T* parameter;
  const T* gradient;
  T* buffers[3];
  int64_t count;
  double step, momentum_product;

  Piece part(int64_t start, int64_t length) const {
    const auto from = [&](T* data) { return data ? data + start : nullptr; };
    return {parameter + start,
            gradient + start,
            {from(buffers[0]), from(buffers[1]), from(buffers[2])},
            length,
            step,
            momentum_product};
  }
  template <class Body>
  void each(const Body& body) const {
    for (int64_t i = 0; i < count; ++i) body(i);
  }
};

// The tensors of an Update, contiguous in the type that it computes in. A complex number counts as two reals.
class Prepared {
 public:
  Prepared(const Update& update, double step, double momentum_product)
      : dtype_(compute_dtype(real_dtype(update.parameter->dtype()))),
        count_(update.parameter->numel() * (is_complex(update.parameter->dtype()) ? 2 : 1)),
        step_(step),
        momentum_product_(momentum_product) {
    gradient_ = stage(update.gradient, gradient_copy_);
    parameter_ = stage(update.parameter, written_copies_);
    for (int i = 0; i < 3; ++i) buffers_[i] = stage(update.buffers[i], written_copies_);
  }

  DType dtype() const { return dtype_; }
  int64_t count() const { return count_; }
  template <class T>
  Piece<T> whole() const {
    const auto typed = [](void* data) { return static_cast<T*>(data); };
    return {typed(parameter_),
            typed(gradient_),
            {typed(buffers_[0]), typed(buffers_[1]), typed(buffers_[2])},
            count_,
            step_,
            momentum_product_};
  }
  void commit() const {
    for (const Staged& staged : written_copies_) staged.commit();
  }

 private:
  void* stage(const Tensor* tensor, std::vector<Staged>& copies) const {
    if (!tensor) return nullptr;
    if (tensor->is_contiguous() && real_dtype(tensor->dtype()) == dtype_) return tensor->bytes();
    const Tensor reals = is_complex(tensor->dtype()) ? as_real_pairs(*tensor) : *tensor;
    return copies.emplace_back(reals, dtype_, Staged::kCopy).tensor().bytes();
  }

  DType dtype_;
  int64_t count_;
  double step_, momentum_product_;
  void *parameter_, *gradient_, *buffers_[3];
  std::vector<Staged> gradient_copy_, written_copies_;
};

// average = keep average + (1 - keep) g
template <class T>
void average_gradient(const Piece<T>& x, T* average, double keep) {
  x.each(
      [g = x.gradient, average, gain = T(1 - keep)](int64_t i) { average[i] += (g[i] - average[i]) * gain; });
}

// average = keep average + (1 - keep) g^2
template <class T>
void average_square(const Piece<T>& x, T* average, double keep) {
  x.each([g = x.gradient, average, kept = T(keep), gain = T(1 - keep)](int64_t i) {
    average[i] = average[i] * kept + g[i] * gain * g[i];
  });
}

// u = max(beta2 u, |g| + epsilon);  p -= rate m / (1 - beta1^t) / u
template <class T>
void adamax(const double* settings, const Piece<T>& x) {
  T *p = x.parameter, *mean = x.buffers[0], *largest = x.buffers[1];
  const T rate = settings[0] / (1 - std::pow(settings[3], x.step)), epsilon = settings[2],
          beta2 = settings[4];
  average_gradient(x, mean, settings[3]);
  x.each([=, g = x.gradient](int64_t i) {
    largest[i] = std::max(std::abs(g[i]) + epsilon, largest[i] * beta2);
    p[i] -= rate * mean[i] / largest[i];
  });
}

double nadam_momentum(const double* settings, double step) {
  return settings[3] * (1 - 0.5 * std::pow(0.96, step * settings[5]));
}

// Adam, whose mean looks one step ahead under a momentum that warms up.
template <class T>
void nadam(const double* settings, const Piece<T>& x) {
  T *p = x.parameter, *mean = x.buffers[0], *square = x.buffers[1];
  const double next = nadam_momentum(settings, x.step + 1);
  const T gradient_rate = settings[0] * (1 - nadam_momentum(settings, x.step)) / (1 - x.momentum_product);
  const T mean_rate = settings[0] * next / (1 - x.momentum_product * next);
  const T scale = 1 / (1 - std::pow(settings[4], x.step)), epsilon = settings[2];
  average_gradient(x, mean, settings[3]);
  average_square(x, square, settings[4]);
  x.each([=, g = x.gradient](int64_t i) {
    p[i] -= (gradient_rate * g[i] + mean_rate * mean[i]) / (std::sqrt(square[i] * scale) + epsilon);
  });
}

// Adam times a rectifier, once the mean square rests on more than 5 samples (rho); until then, momentum
// alone.
template <class T>
void radam(const double* settings, const Piece<T>& x) {
  T *p = x.parameter, *mean = x.buffers[0], *square = x.buffers[1];
  const double rate = settings[0] / (1 - std::pow(settings[3], x.step));
  const double faded = std::pow(settings[4], x.step), limit = 2 / (1 - settings[4]) - 1;
  const double rho = limit - 2 * x.step * faded / (1 - faded);
  average_gradient(x, mean, settings[3]);
  average_square(x, square, settings[4]);
  if (rho > 5) {
    const double rectifier = std::sqrt((rho - 4) * (rho - 2) * limit / ((limit - 4) * (limit - 2) * rho));
    const T scale = rate * rectifier * std::sqrt(1 - faded), epsilon = settings[2];
    x.each([=](int64_t i) { p[i] -= scale * mean[i] / (std::sqrt(square[i]) + epsilon); });
  } else {
    x.each([=, scale = T(rate)](int64_t i) { p[i] -= scale * mean[i]; });
  }
}

// s += g^2;  p -= rate / (1 + (t - 1) decay) g / (sqrt(s) + epsilon)
template <class T>
void adagrad(const double* settings, const Piece<T>& x) {
  T *p = x.parameter, *sum = x.buffers[0];
  const T rate = settings[0] / (1 + (x.step - 1) * settings[3]), epsilon = settings[2];
  x.each([=, g = x.gradient](int64_t i) {
    sum[i] += g[i] * g[i];
    p[i] -= rate * g[i] / (std::sqrt(sum[i]) + epsilon);
  });
}

// d = g sqrt((u + epsilon) / (v + epsilon)), where u and v average d^2 and g^2;  p -= rate d
template <class T>
void adadelta(const double* settings, const Piece<T>& x) {
  T *p = x.parameter, *square = x.buffers[0], *change_square = x.buffers[1];
  const T rate = settings[0], epsilon = settings[2], rho = settings[3], gain = 1 - settings[3];
  average_square(x, square, settings[3]);
  x.each([=, g = x.gradient](int64_t i) {
    const T change = g[i] * std::sqrt((change_square[i] + epsilon) / (square[i] + epsilon));
    change_square[i] = change_square[i] * rho + change * gain * change;
    p[i] -= rate * change;
  });
}

// d = g / (sqrt(v - m^2) + epsilon), with m = 0 unless centred;  p -= rate (d, or its velocity)
template <class T>
void rms_prop(const double* settings, bool is_centred, const Piece<T>& x, T* g) {
  T *p = x.parameter, *square = x.buffers[0], *mean = x.buffers[1], *velocity = x.buffers[is_centred ? 2 : 1];
  const T rate = settings[0], epsilon = settings[2], momentum = settings[4];
  average_square(x, square, settings[3]);
  if (is_centred) {
    average_gradient(x, mean, settings[3]);
    // Under a steady gradient, rounding can take the variance below zero.
    x.each([=](int64_t i) { g[i] /= std::sqrt(std::max(square[i] - mean[i] * mean[i], T{0})) + epsilon; });
  } else {
    x.each([=](int64_t i) { g[i] /= std::sqrt(square[i]) + epsilon; });
  }
  if (velocity) x.each([=](int64_t i) { g[i] = velocity[i] = velocity[i] * momentum + g[i]; });
  x.each([=](int64_t i) { p[i] -= rate * g[i]; });
}

// The algorithms without a vector loop make several short passes over a block that stays in the cache.
constexpr int64_t kUpdateBlock = 1024;

template <class T>
void update_block(const UpdateRule& rule, const double* settings, Piece<T> x) {
  T scratch[kUpdateBlock];
  T *g = scratch, *p = x.parameter;
  x.each([g, raw = x.gradient, sign = T(rule.maximize ? -1 : 1)](int64_t i) { g[i] = raw[i] * sign; });
  x.gradient = g;
  if (settings[1] != 0 && rule.is_decoupled) {
    x.each([p, kept = T(1 - settings[0] * settings[1])](int64_t i) { p[i] *= kept; });
  } else if (settings[1] != 0) {
    x.each([g, p, decay = T(settings[1])](int64_t i) { g[i] += p[i] * decay; });
  }
  switch (rule.algorithm) {
    case Algorithm::Adamax: return adamax(settings, x);
    case Algorithm::NAdam: return nadam(settings, x);
    case Algorithm::RAdam: return radam(settings, x);
    case Algorithm::Adagrad: return adagrad(settings, x);
    case Algorithm::Adadelta: return adadelta(settings, x);
    default: return rms_prop(settings, rule.is_centred, x, g);
  }
}

template <class T>
void update_piece(const UpdateRule& rule, const double* s, const Piece<T>& x) {
  if (rule.algorithm == Algorithm::Adam) {
    loops<T>().adam({s[0], s[3], s[4], s[2], s[1], x.step, rule.is_decoupled, rule.maximize}, x.parameter,
                    x.gradient, x.buffers[0], x.buffers[1], x.buffers[2], x.count);
  } else if (rule.algorithm == Algorithm::Sgd) {
    const simd::SgdStep step{.learning_rate = s[0],
                             .momentum = s[2],
                             .dampening = s[3],
                             .weight_decay = s[1],
                             .nesterov = rule.nesterov,
                             .maximize = rule.maximize};
    loops<T>().sgd(step, x.parameter, x.gradient, x.buffers[0], x.count);
  } else {
    for (int64_t start = 0; start < x.count; start += kUpdateBlock)
      update_block(rule, s, x.part(start, std::min(kUpdateBlock, x.count - start)));
  }
}

Prepared advance(const double* settings, const Update& update) {
  double step = 0;
  double momentum_product = 1;
  if (const Tensor* count = update.numbers[0]) {
    step = read<double>(*count) + 1;
    write(*count, step);
  }
  if (const Tensor* product = update.numbers[1]) {
    momentum_product = read<double>(*product) * nadam_momentum(settings, step);
    write(*product, momentum_product);
  }
  return {update, step, momentum_product};
}

}  // namespace

void update(const UpdateRule& rule, const Tensor& setting_vector, std::span<const Update> updates) {
  const double* settings = setting_vector.data<double>();
  // The parameters are laid end to end, rounded up to stay aligned, and threads take ranges of that.
  std::vector<Prepared> all;
  std::vector<int64_t> ends;
  all.reserve(updates.size());
  ends.reserve(updates.size());
  for (const Update& one : updates) {
    all.push_back(advance(settings, one));
    ends.push_back((ends.empty() ? 0 : ends.back()) + ceil_div(all.back().count(), 16) * 16);
  }
  parallel_ranges(ends.empty() ? 0 : ends.back(), grain_for(2), [&](int64_t begin, int64_t end) {
    for (auto i = std::ranges::upper_bound(ends, begin) - ends.begin(); i < std::ssize(all); ++i) {
      const int64_t origin = i == 0 ? 0 : ends[i - 1];
      if (origin >= end) break;
      const int64_t start = std::max<int64_t>(begin - origin, 0);
      const int64_t count = std::min(end - origin, all[i].count()) - start;
      if (count <= 0) continue;
      with_real_type(all[i].dtype(),
                     [&]<class T>(T) { update_piece(rule, settings, all[i].whole<T>().part(start, count)); });
    }
  });
  for (const Prepared& prepared : all) prepared.commit();
}

}  // namespace tg::kernels::cpu
