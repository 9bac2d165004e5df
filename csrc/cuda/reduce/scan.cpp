#include "kernels/scan.h"

#include "cuda/reduce/lane_set.h"
#include "cuda/reduce/scan.cuh"
#include "kernels/copy.h"
#include "kernels/sort.h"

namespace tg::kernels::cuda {
namespace {

using gpu::ScanKind;
using gpu::ScanStage;

// `factors` has the dtype of `in`, and so has `out` unless it holds positions.
void scan_along(int dim, ScanKind kind, const Tensor& in, const Tensor& out, const Tensor& factors = {},
                bool is_largest = false) {
  if (out.numel() == 0) return;
  const gpu::LaneSet lanes = lane_set(dim, in, out, factors);
  const gpu::LaneShares shares = share_lanes(lanes, gpu::kScanThreads, gpu::kScanItems);
  const Tensor totals =
      shares.chunks > 1 ? empty_on_gpu({lanes.count, shares.chunks, gpu::kMostScanStateBytes}, DType::UInt8)
                        : Tensor();
  const Function& scan = kernel("cuda/reduce/scan.cuh", "scan_lanes", gpu::kScanThreads, {in.dtype(), kind});
  const auto launch = [&](ScanStage stage) {
    scan({lane_groups(lanes, shares) * shares.chunks},
         gpu::ScanLanes{lanes, shares, address_of(in), address_of(factors), address_of(out),
                        address_of(totals), stage, is_largest});
  };
  if (totals) launch(ScanStage::Totals);
  launch(out.size(dim) == in.size(dim) ? ScanStage::Every : ScanStage::End);
}

}  // namespace

void linear_scan(const Tensor& factor, const Tensor& term, int dim, bool is_reversed, const Tensor& out) {
  if (out.numel() == 0) return;
  if (term.dtype() != out.dtype() || (factor && factor.dtype() != out.dtype())) {
    const DType dtype = compute_dtype(out.dtype());
    const Staged staged(out, dtype);
    linear_scan(contiguous(factor, dtype), contiguous(term, dtype), dim, is_reversed, staged.tensor());
    return staged.commit();
  }
  if (is_complex(out.dtype())) {
    return factor ? through_host<1, cpu::linear_scan>(factor, term, dim, is_reversed, out)
                  : linear_scan({}, as_real_pairs(term), dim - 1, is_reversed, as_real_pairs(out));
  }
  const auto directed = [&](const Tensor& tensor) {
    return is_reversed ? backwards_along(dim, tensor) : tensor;
  };
  scan_along(dim, factor ? ScanKind::Recurrence : ScanKind::Sum, directed(term), directed(out),
             directed(factor));
}

void running_product(const Tensor& x, int dim, const Tensor& out) {
  if (is_complex(out.dtype())) return through_host<1, cpu::running_product>(x, dim, out);
  scan_along(dim, ScanKind::Product, x, out);
}

void running_log_sum_exp(const Tensor& x, int dim, const Tensor& out) {
  scan_along(dim, ScanKind::LogSumExp, x, out);
}

void running_extreme(const Tensor& x, int dim, bool is_largest, const Tensor& indices) {
  scan_along(dim, ScanKind::Extreme, x, indices, {}, is_largest);
}

}  // namespace tg::kernels::cuda
