// How a recording meets the Vars around it: what they must be like for it to hold, and what it does to them.
#pragma once

#include <optional>

#include "kernels/host/precision.h"
#include "transforms/replay/trace.h"

namespace tg::replay {

class Gradients;

// All about a Var that decides which kernels a step runs on it, but for its gradient.
struct Traits {
  enum class History : uint8_t { None, Leaf, Computed };

  static Traits of(const Var& var);
  // Null if they fit, or else what differs.
  const char* mismatch(const Var& var) const;

  struct Flags {
    History history = History::None;
    bool is_watched = false, is_transformed = false, has_tracked_base = false, is_cut = false;
    bool is_provisional = false;
    uint64_t gradient_owner = 0;

    static Flags of(const VarState& state);
    bool operator==(const Flags&) const = default;
  };

  Shape shape;
  Strides strides;
  DType dtype = DType::Float32;
  Device device = Device::Cpu;
  Flags flags;
};

// A Var from before the step. Each run finds it among the arguments, as another root's gradient, or by
// identity.
struct Root {
  static constexpr int kAny = -1, kNone = -2;

  Var::Weak var;
  bool is_pinned = false;  // it must be this very Var
  Traits traits;
  uint64_t node = 0;                   // if not zero, the stamp of the node that must have made it
  std::optional<int64_t> byte_offset;  // if it matters where in its storage it lies
  int gradient = kAny;                 // the root that its .grad must be
  int buffer = -1;
  int64_t shift = 0;             // bytes from the first element of its family's first root
  int relative = 0;              // that root
  const char* writer = nullptr;  // the last op to raise its version
};

// A Var that the step hands out: a root, or a new one.
struct Product {
  int root = -1;  // without a place, the Var itself; with one, the root whose memory that is in
  Place place;
  int base = -1;  // the product that it is a view of
  bool is_cut = false;
  bool needs_gradient = false;  // of a view, which gets its graph from its base's
};

// What the step leaves different about a root.
struct Change {
  enum Kind : uint8_t { Data, RequiresGrad, Gradient };

  Kind kind;
  int root;
  int value;  // a product, or -1 for no gradient; for the flag, 0 or 1
  int time;   // how many calls came before it
};

struct Boundary {
  struct Array {
    int buffer;
    Ref<Storage> storage;
  };

  std::vector<Root> roots;
  std::vector<int> arguments;  // roots
  std::vector<Array> arrays;
  std::vector<Product> products;  // bases come before their views
  std::vector<int> results;       // products
  std::vector<Change> changes;
  std::vector<int> cleared;  // for each mark of the trace, the root whose gradient is freed there

  // Null unless results need a gradient. The arguments are roots, or -1; the other two lists are products.
  std::shared_ptr<Gradients> gradients;
  std::vector<int> gradient_arguments, attached, residuals;

  // The thread's and the process's modes.
  struct Modes {
    bool is_recording;
    DType default_dtype;
    std::pair<std::optional<DType>, std::optional<DType>> autocast;  // on the CPU, and on the GPU
    const void* loops;
    Device default_device;
    bool allows_tf32_products, allows_tf32_convolutions;
    kernels::ProductPrecision precision;

    static Modes now();
    bool operator==(const Modes&) const = default;
  };
  Modes modes = Modes::now();

  // Finds each root's Var. Returns null, or else why the recording does not hold for this call.
  const char* bind(const Trace& trace, VarSpan given, CachedVector<Var>& vars);
  // Whether a Var that it needs has died.
  bool is_obsolete() const;

 private:
  // The addresses of a root, or of an array.
  struct Span {
    intptr_t first;
    ByteRange range;
    int root, family;
    bool is_written;

    int64_t begin() const { return first + range.begin; }
    int64_t end() const { return first + range.end; }
  };

  void list_spans(const Trace& trace, const CachedVector<Var>& vars);
  const char* check_memory(const Trace& trace, const CachedVector<Var>& vars);

  std::vector<Span> spans_;          // in the order of the last run
  std::vector<const char*> states_;  // where the pinned roots were found last; never read through
};

}  // namespace tg::replay
