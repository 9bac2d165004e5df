// Runs scalar steps on a table of cells. Steps of one kind that do not wait for each other form a row, which
// is one short loop without any dispatch.
#include "kernels/host/scalar_code.h"

#include <algorithm>
#include <cstring>
#include <ranges>

#include "cpu/elementwise/map.h"

namespace tg::kernels::cpu {
namespace {

// The steps that a store depends on, without the constants, by block, then by depth, then by kind.
std::vector<int> scalar_order(const std::vector<ScalarStep>& steps) {
  std::vector<bool> is_needed(steps.size());
  std::vector<int> order;
  for (auto s = static_cast<int>(steps.size()) - 1; s >= 0; --s) {
    if (!(is_needed[s] || steps[s].kind == ScalarStep::Store) || steps[s].kind == ScalarStep::Constant)
      continue;
    order.push_back(s);
    for (const int operand : steps[s].operands) {
      if (operand >= 0) is_needed[operand] = true;
    }
  }
  std::vector<int> depths(steps.size());
  for (const int s : std::views::reverse(order)) {
    for (const int operand : steps[s].operands) {
      if (operand >= 0)
        depths[s] = std::max(depths[s], 1 + (steps[operand].block == steps[s].block ? depths[operand] : 0));
    }
    if (steps[s].kind == ScalarStep::Store) depths[s] = INT32_MAX;
  }
  std::ranges::sort(order, {},
                    [&](int s) { return std::tuple(steps[s].block, depths[s], steps[s].kind, s); });
  return order;
}

template <class T>
class ScalarMachine final : public ScalarCode {
 public:
  ScalarMachine(const std::vector<ScalarStep>& steps, int blocks) : blocks_(blocks) {
    const std::vector<int> order = scalar_order(steps);
    std::vector<int> cell_of(steps.size());
    std::vector<int> last_user(steps.size(), -1);
    for (const int s : order) {
      for (const int operand : steps[s].operands) {
        if (operand >= 0) last_user[operand] = s;
      }
    }
    for (size_t s = 0; s < steps.size(); ++s) {
      if (steps[s].kind != ScalarStep::Constant) continue;
      cell_of[s] = static_cast<int>(cells_.size());
      cells_.push_back(static_cast<T>(steps[s].constant));
      last_user[s] = -1;
    }
    std::vector<int> vacant;
    for (const int s : order) {
      const ScalarStep& step = steps[s];
      if (vacant.empty()) {
        vacant.push_back(static_cast<int>(cells_.size()));
        cells_.emplace_back();
      }
      if (step.kind != ScalarStep::Store) {
        cell_of[s] = vacant.back();
        vacant.pop_back();
      }
      Cells cells{static_cast<uint16_t>(cell_of[s])};
      for (int i = 0; i < 3 && step.operands[i] >= 0; ++i) {
        const int operand = step.operands[i];
        cells.in[i] = static_cast<uint16_t>(cell_of[operand]);
        if (last_user[operand] != s) continue;
        last_user[operand] = -1;
        vacant.push_back(cell_of[operand]);
      }
      add(blocks_[step.block], step, cells);
    }
  }

  void run(int number, const Operands& in, const Operands& out) override {
    const Block& block = blocks_[number];
    T* const cell = cells_.data();
    for (const Transfer& load : block.loads)
      std::memcpy(cell + load.cell, in[load.port].bytes() + load.offset, sizeof(T));
    const Cells* next = block.operands.data();
    for (const Row& row : block.rows) {
      const auto each = [&](auto formula) {
        for (const Cells* const end = next + row.length; next != end; ++next)
          cell[next->out] = formula(cell[next->in[0]], cell[next->in[1]], cell[next->in[2]]);
      };
      // clang-format off
      switch (row.kind) {
        case ScalarStep::Add: each([](T a, T b, T) { return a + b; }); break;
        case ScalarStep::Sub: each([](T a, T b, T) { return a - b; }); break;
        case ScalarStep::Mul: each([](T a, T b, T) { return a * b; }); break;
        case ScalarStep::Div: each([](T a, T b, T) { return a / b; }); break;
        case ScalarStep::Neg: each([](T a, T, T) { return -a; }); break;
        case ScalarStep::AddProduct: each([](T a, T b, T c) { return a * b + c; }); break;
        default:
          each([&](const T& a, const T& b, const T& c) {
            const void* const inputs[] = {&a, &b, &c};
            T result;
            row.loop(inputs, &result, 1);
            return result;
          });
      }
      // clang-format on
    }
    for (const Transfer& store : block.stores)
      std::memcpy(out[store.port].bytes() + store.offset, cell + store.cell, sizeof(T));
  }

  double cost(int block) const override { return blocks_[block].cost; }

 private:
  struct Cells {
    uint16_t out, in[3] = {};
  };
  struct Row {
    ScalarStep::Kind kind;
    int length;
    simd::MapLoop loop;
  };
  struct Transfer {
    int cell, port;
    int64_t offset;
  };
  struct Block {
    std::vector<Transfer> loads, stores;
    std::vector<Row> rows;
    std::vector<Cells> operands;
    double cost = 0;
  };

  static void add(Block& block, const ScalarStep& step, const Cells& cells) {
    block.cost += step.kind == ScalarStep::Loop ? 8 : 0.5;
    if (step.kind == ScalarStep::Load) return block.loads.push_back({cells.out, step.port, step.offset});
    if (step.kind == ScalarStep::Store) return block.stores.push_back({cells.in[0], step.port, step.offset});
    const simd::MapLoop loop = step.kind == ScalarStep::Loop ? loop_of({step.fn, dtype_of<T>()}) : nullptr;
    if (block.rows.empty() || block.rows.back().kind != step.kind || block.rows.back().loop != loop)
      block.rows.push_back({step.kind, 0, loop});
    ++block.rows.back().length;
    block.operands.push_back(cells);
  }

  std::vector<Block> blocks_;
  std::vector<T> cells_;
};

}  // namespace

std::unique_ptr<ScalarCode> compile(const std::vector<ScalarStep>& steps, int blocks, DType dtype) {
  if (dtype == DType::Float32) return std::make_unique<ScalarMachine<float>>(steps, blocks);
  return std::make_unique<ScalarMachine<double>>(steps, blocks);
}

}  // namespace tg::kernels::cpu
