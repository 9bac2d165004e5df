// Kernels that the GPU lacks so far.
#include "kernels/attention.h"
#include "kernels/batch_norm.h"
#include "kernels/cell.h"
#include "kernels/checks.h"
#include "kernels/convert.h"
#include "kernels/convolution.h"
#include "kernels/copy.h"
#include "kernels/fn.h"
#include "kernels/gamma.h"
#include "kernels/index.h"
#include "kernels/kernel.h"
#include "kernels/linalg.h"
#include "kernels/map.h"
#include "kernels/matmul.h"
#include "kernels/nll.h"
#include "kernels/normalize.h"
#include "kernels/optimizers.h"
#include "kernels/poisson.h"
#include "kernels/random.h"
#include "kernels/recurrent.h"
#include "kernels/reduce.h"
#include "kernels/resample.h"
#include "kernels/scan.h"
#include "kernels/sliding.h"
#include "kernels/softmax.h"
#include "kernels/sort.h"
#include "kernels/windows.h"
#pragma GCC diagnostic ignored "-Wunused-parameter"
namespace tg::kernels::cuda {
[[gnu::weak]] void attention(const Attention& settings, const AttentionInputs& in, const Tensor& out,
                             const Tensor& statistics) {
  fail<ErrorKind::NotImplemented>("attention: has no GPU kernel yet");
}
[[gnu::weak]] void attention_backward(const Attention& settings, const AttentionInputs& in, const Tensor& out,
                                      const Tensor& statistics, const Tensor& dout, const Tensor& dq,
                                      const Tensor& dk, const Tensor& dv) {
  fail<ErrorKind::NotImplemented>("attention_backward: has no GPU kernel yet");
}
[[gnu::weak]] void rope(const Tensor& x, const Tensor& cos, const Tensor& sin, bool is_interleaved,
                        bool is_inverse, const Tensor& y) {
  fail<ErrorKind::NotImplemented>("rope: has no GPU kernel yet");
}
[[gnu::weak]] void batch_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon,
                              const Tensor& y, const Tensor& moments) {
  fail<ErrorKind::NotImplemented>("batch_norm: has no GPU kernel yet");
}
[[gnu::weak]] void batch_norm_backward(const Tensor& dy, const Tensor& x, const Tensor& weight,
                                       const Tensor& moments, const Tensor& dx, const Tensor& dweight,
                                       const Tensor& dbias) {
  fail<ErrorKind::NotImplemented>("batch_norm_backward: has no GPU kernel yet");
}
[[gnu::weak]] void require(const Tensor& condition, const std::string& message, ErrorKind kind) {
  fail<ErrorKind::NotImplemented>("require: has no GPU kernel yet");
}
[[gnu::weak]] void check_range(const Bounds& bounds, const Tensor& x) {
  fail<ErrorKind::NotImplemented>("check_range: has no GPU kernel yet");
}
[[gnu::weak]] void convolve(const Convolution& settings, const Tensor& x, const Tensor& w, const Tensor& bias,
                            const Tensor& y) {
  fail<ErrorKind::NotImplemented>("convolve: has no GPU kernel yet");
}
[[gnu::weak]] void convolve_transposed(const Convolution& settings, const Tensor& y, const Tensor& w,
                                       const Tensor& bias, const Tensor& x) {
  fail<ErrorKind::NotImplemented>("convolve_transposed: has no GPU kernel yet");
}
[[gnu::weak]] void correlate(const Convolution& settings, const Tensor& x, const Tensor& y, const Tensor& w) {
  fail<ErrorKind::NotImplemented>("correlate: has no GPU kernel yet");
}
[[gnu::weak]] void copy(const Tensor& from, const Tensor& to) {
  fail<ErrorKind::NotImplemented>("copy: has no GPU kernel yet");
}
[[gnu::weak]] void fill_zero(const Tensor& tensor) {
  fail<ErrorKind::NotImplemented>("fill_zero: has no GPU kernel yet");
}
[[gnu::weak]] void fill_integer_range(int64_t start, int64_t step, const Tensor& vector) {
  fail<ErrorKind::NotImplemented>("fill_integer_range: has no GPU kernel yet");
}
[[gnu::weak]] void fill_real_range(double start, double step, const Tensor& vector) {
  fail<ErrorKind::NotImplemented>("fill_real_range: has no GPU kernel yet");
}
[[gnu::weak]] void copy_each(const Operands& sources, const Operands& targets) {
  fail<ErrorKind::NotImplemented>("copy_each: has no GPU kernel yet");
}
[[gnu::weak]] void gather(const Indexing& indexing, const Tensor& table, const Operands& indices,
                          const Tensor& selection) {
  fail<ErrorKind::NotImplemented>("gather: has no GPU kernel yet");
}
[[gnu::weak]] void scatter(const Indexing& indexing, Combine combine, const Tensor& table,
                           const Operands& indices, const Tensor& selection) {
  fail<ErrorKind::NotImplemented>("scatter: has no GPU kernel yet");
}
[[gnu::weak]] void spread(const Tensor& from, const Tensor& zeroed_view) {
  fail<ErrorKind::NotImplemented>("spread: has no GPU kernel yet");
}
[[gnu::weak]] int64_t count_true(const Tensor& mask) {
  fail<ErrorKind::NotImplemented>("count_true: has no GPU kernel yet");
}
[[gnu::weak]] void true_positions(const Tensor& mask, const Tensor& out) {
  fail<ErrorKind::NotImplemented>("true_positions: has no GPU kernel yet");
}
[[gnu::weak]] void map(Fn fn, DType dtype, const Operands& inputs, const Tensor& out) {
  fail<ErrorKind::NotImplemented>("map: has no GPU kernel yet");
}
[[gnu::weak]] void matmul(const Tensor& a, const Tensor& b, const Tensor& bias, const Tensor& out) {
  fail<ErrorKind::NotImplemented>("matmul: has no GPU kernel yet");
}
[[gnu::weak]] void nll(CrossEntropy settings, const Tensor& log_p, const Tensor& targets,
                       const Tensor& loss) {
  fail<ErrorKind::NotImplemented>("nll: has no GPU kernel yet");
}
[[gnu::weak]] void nll_backward(CrossEntropy settings, const Tensor& dloss, const Tensor& targets,
                                const Tensor& dlog_p) {
  fail<ErrorKind::NotImplemented>("nll_backward: has no GPU kernel yet");
}
[[gnu::weak]] void normalize(const Normalization& settings, const Tensor& x, const Tensor& weight,
                             const Tensor& bias, const Tensor& y) {
  fail<ErrorKind::NotImplemented>("normalize: has no GPU kernel yet");
}
[[gnu::weak]] void normalize_backward(const Normalization& settings, const Tensor& dy, const Tensor& x,
                                      const Tensor& weight, const Tensor& dx, const Tensor& dweight,
                                      const Tensor& dbias) {
  fail<ErrorKind::NotImplemented>("normalize_backward: has no GPU kernel yet");
}
[[gnu::weak]] void update(const UpdateRule& rule, const Tensor& setting_vector,
                          std::span<const Update> updates) {
  fail<ErrorKind::NotImplemented>("update: has no GPU kernel yet");
}
[[gnu::weak]] void uniform(const Tensor& keys, double low, double high, const Tensor& out) {
  fail<ErrorKind::NotImplemented>("uniform: has no GPU kernel yet");
}
[[gnu::weak]] void normal(const Tensor& keys, const Tensor& out) {
  fail<ErrorKind::NotImplemented>("normal: has no GPU kernel yet");
}
[[gnu::weak]] void uniform_integers(const Tensor& keys, int64_t low, uint64_t range, const Tensor& out) {
  fail<ErrorKind::NotImplemented>("uniform_integers: has no GPU kernel yet");
}
[[gnu::weak]] void dropout(const Tensor& keys, double probability, const Tensor& x, const Tensor& y) {
  fail<ErrorKind::NotImplemented>("dropout: has no GPU kernel yet");
}
[[gnu::weak]] void recur(const Sequence& sequence, const Tensor& bias) {
  fail<ErrorKind::NotImplemented>("recur: has no GPU kernel yet");
}
[[gnu::weak]] void recur_backward(const Sequence& sequence, const Tensor& dh, const Tensor& dstate,
                                  const Tensor& dinput_gates, const Tensor& dhidden_gates,
                                  const Tensor& dh0) {
  fail<ErrorKind::NotImplemented>("recur_backward: has no GPU kernel yet");
}
[[gnu::weak]] void reduce(Reduce kind, const Tensor& x, DimSet dims, const Tensor& out) {
  fail<ErrorKind::NotImplemented>("reduce: has no GPU kernel yet");
}
[[gnu::weak]] void total_of_map(Fn fn, DType dtype, const Operands& inputs, bool is_mean, const Tensor& out) {
  fail<ErrorKind::NotImplemented>("total_of_map: has no GPU kernel yet");
}
[[gnu::weak]] void resample(const Taps& taps, const Tensor& x, int dim, const Tensor& out) {
  fail<ErrorKind::NotImplemented>("resample: has no GPU kernel yet");
}
[[gnu::weak]] void linear_scan(const Tensor& factor, const Tensor& term, int dim, bool is_reversed,
                               const Tensor& out) {
  fail<ErrorKind::NotImplemented>("linear_scan: has no GPU kernel yet");
}
[[gnu::weak]] void running_product(const Tensor& x, int dim, const Tensor& out) {
  fail<ErrorKind::NotImplemented>("running_product: has no GPU kernel yet");
}
[[gnu::weak]] void running_log_sum_exp(const Tensor& x, int dim, const Tensor& out) {
  fail<ErrorKind::NotImplemented>("running_log_sum_exp: has no GPU kernel yet");
}
[[gnu::weak]] void softmax(const Tensor& x, int dim, bool is_log, const Tensor& y) {
  fail<ErrorKind::NotImplemented>("softmax: has no GPU kernel yet");
}
[[gnu::weak]] void softmax_backward(const Tensor& dy, const Tensor& y, bool is_log, const Tensor& dx) {
  fail<ErrorKind::NotImplemented>("softmax_backward: has no GPU kernel yet");
}
[[gnu::weak]] void log_sum_exp(const Tensor& x, const Tensor& out) {
  fail<ErrorKind::NotImplemented>("log_sum_exp: has no GPU kernel yet");
}
[[gnu::weak]] void cross_entropy(const CrossEntropy& settings, const Tensor& logits, const Tensor& targets,
                                 const Tensor& loss, const Tensor& statistics) {
  fail<ErrorKind::NotImplemented>("cross_entropy: has no GPU kernel yet");
}
[[gnu::weak]] void cross_entropy_backward(const CrossEntropy& settings, const Tensor& dloss,
                                          const Tensor& logits, const Tensor& targets,
                                          const Tensor& statistics, const Tensor& dlogits) {
  fail<ErrorKind::NotImplemented>("cross_entropy_backward: has no GPU kernel yet");
}
[[gnu::weak]] void rank(const Tensor& x, int dim, Order order, int64_t first_rank, const Tensor& indices) {
  fail<ErrorKind::NotImplemented>("rank: has no GPU kernel yet");
}
[[gnu::weak]] void running_extreme(const Tensor& x, int dim, bool is_largest, const Tensor& indices) {
  fail<ErrorKind::NotImplemented>("running_extreme: has no GPU kernel yet");
}
[[gnu::weak]] void search_sorted(const Tensor& sorted, const Tensor& values, DType common, bool is_after,
                                 const Tensor& out) {
  fail<ErrorKind::NotImplemented>("search_sorted: has no GPU kernel yet");
}
[[gnu::weak]] void max_of_windows(const Sliding& sliding, const Tensor& x, const Tensor& y,
                                  const Tensor& places) {
  fail<ErrorKind::NotImplemented>("max_of_windows: has no GPU kernel yet");
}
[[gnu::weak]] void take_places(const Sliding& sliding, const Tensor& x, const Tensor& places,
                               const Tensor& y) {
  fail<ErrorKind::NotImplemented>("take_places: has no GPU kernel yet");
}
[[gnu::weak]] void add_at_places(const Sliding& sliding, const Tensor& y, const Tensor& places,
                                 const Tensor& x) {
  fail<ErrorKind::NotImplemented>("add_at_places: has no GPU kernel yet");
}
[[gnu::weak]] void average_windows(const Sliding& sliding, Divisor divisor, const Tensor& x,
                                   const Tensor& y) {
  fail<ErrorKind::NotImplemented>("average_windows: has no GPU kernel yet");
}
[[gnu::weak]] void spread_averages(const Sliding& sliding, Divisor divisor, const Tensor& y,
                                   const Tensor& x) {
  fail<ErrorKind::NotImplemented>("spread_averages: has no GPU kernel yet");
}
}  // namespace tg::kernels::cuda
