// Arithmetic on single numbers, as a list of steps. It stands in for kernels on tensors so small that calling
// each would cost more than its work.
#pragma once

#include <memory>
#include <vector>

#include "kernels/map.h"

namespace tg::kernels {

// Its operands are the numbers of earlier steps.
struct ScalarStep {
  // In the order in which a block runs those that do not depend on each other.
  enum Kind : uint8_t { Constant, Load, Add, Sub, Mul, Div, Neg, AddProduct, Loop, Store };

  Kind kind;
  int operands[3] = {-1, -1, -1};  // AddProduct is a b + c
  Fn fn = Fn::Copy;                // of a Loop
  double constant = 0;
  int block = 0;       // blocks run in turn, with other work between them
  int port = 0;        // which of the block's inputs a Load reads, or which output a Store writes
  int64_t offset = 0;  // in bytes from there
};

namespace cpu {

inline constexpr int kMostScalarSteps = 1 << 16;

// One thread at a time can run it, since it holds the values that go from block to block.
class ScalarCode {
 public:
  virtual ~ScalarCode() = default;
  virtual void run(int block, const Operands& in, const Operands& out) = 0;
  // About how many nanoseconds the block takes; 0 if nothing in it is needed.
  virtual double cost(int block) const = 0;
};

// For float32 or float64. A block does all its loads first, and its stores last.
std::unique_ptr<ScalarCode> compile(const std::vector<ScalarStep>& steps, int blocks, DType dtype);

}  // namespace cpu
}  // namespace tg::kernels
