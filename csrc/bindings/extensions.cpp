// What users' own ops are built on, in Python and in Cython.

#include "autograd/basic_ops.h"
#include "autograd/write.h"
#include "bindings/callback.h"
#include "bindings/module.h"
#include "bindings/var_class.h"
#include "core/thread_pool.h"
#include "ops/reduce/checks.h"
#include "transforms/custom.h"

#include "ops/elementwise/logic.h"
#include "ops/elementwise/ratios.h"
#include "ops/nn/fractional_pooling.h"
#include "tapegrad.h"

namespace tg::python {
namespace {

// `rules` has methods vjp and jvp, which take (given, saved inputs, saved outputs, needs).
class PythonOp final : public CustomOp {
 public:
  PythonOp(const char* name, int arguments, int differentiable, Reads saved, py::object rules)
      : CustomOp(name, arguments, differentiable, saved), rules_(hold(std::move(rules))) {
    ++python_objects_in_graphs;
  }
  ~PythonOp() { --python_objects_in_graphs; }

  PyObject* rules() const { return static_cast<PyObject*>(rules_.get()); }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    return call("vjp", seeds, saved, argument_count());
  }
  Vars jvp(VarSpan tangents, const Saved& saved) const override {
    return call("jvp", tangents, saved, saved.output_count());
  }

 private:
  Vars call(const char* rule, VarSpan given, const Saved& saved, int count) const {
    const WithGil gil;
    py::list needs;
    for (int i = 0; i < argument_count(); ++i) needs.append(saved.needs(i));
    // A rule may write to what it is given, so that must be a buffer of its own.
    Vars own;
    for (const Var& var : given) own.push_back(!var || is_exclusive(var) ? var : clone(var));
    Vars results =
        Argument<VarSpan>::load(call_back(py::handle(rules()).attr(rule), to_python(own),
                                          to_python(saved.inputs()), to_python(saved.outputs()), needs));
    if (results.size() != count) fail(name(), ": ", rule, " gave ", results.size(), " results, not ", count);
    for (Var& result : results) {
      if (result) result = frozen(result);
    }
    return results;
  }

  std::shared_ptr<void> rules_;
};

uint32_t mask_of(const Shape& positions) {
  uint32_t mask = 0;
  for (const int64_t position : positions) mask |= 1U << std::clamp<int64_t>(position, 0, 31);
  return mask;
}

Vars attach_rules(std::string_view name, py::handle rules, VarSpan arguments, VarSpan results,
                  int64_t differentiable, const Shape& saved_arguments, const Shape& saved_results) {
  Vars inputs(arguments.begin(), arguments.end());
  for (const Var& result : results) {
    // A write to a result that shares memory with another tensor here would go unrecorded for that one.
    Var own = detach(result);
    for (const Var& other : inputs) own = protect_from_write(own, other);
    inputs.push_back(std::move(own));
  }
  return apply_all<PythonOp>(inputs, lasting(name), arguments.size(),
                             static_cast<int>(std::clamp<int64_t>(differentiable, 0, results.size())),
                             Reads{mask_of(saved_arguments), mask_of(saved_results)}, owned(rules));
}

// Whether a graph alone cannot give this Var's derivatives.
bool is_transformed(const Var& var) {
  const Var settled = var.settled();
  return settled.state().level || settled.state().has_tangent();
}

const TapegradApi c_api{TAPEGRAD_API_VERSION, [](int64_t count, TapegradTask task, void* context) {
                          parallel_for(count, [&](int64_t index) { task(context, index); });
                        }};

}  // namespace

PyObject* python_rules_of(const Op& op) {
  const auto* python_op = dynamic_cast<const PythonOp*>(&op);
  return python_op && op.has_one_owner() ? python_op->rules() : nullptr;
}

void bind_extensions(py::module_& module) {
  module.attr("_c_api") = py::capsule(&c_api, TAPEGRAD_API_CAPSULE);
  Table table(module);
  table.add(kFunction,
            "_attach_rules(name, rules, arguments, results, differentiable, saved_arguments, saved_results)",
            attach_rules);
  table.add(kFunction, "_is_transformed(input)", is_transformed);
  table.add(kFunction, "_fractional_max_pool(input, rank, kernel_size, output_size, samples)",
            fractional_max_pool);
  table.add(kFunction, "_is_at_hand(input)", is_at_hand);
  table.add(kFunction, "_weighted(weight, input)",
            [](const Var& weight, const Var& x) { return weighted(weight, x); });
  table.add(kFunction, "_expm1_ratio(input)", expm1_ratio);
  table.add(kFunction, "_log1p_ratio(input)", log1p_ratio);
  table.add(kFunction, "_require(condition, message, is_value_error=False)",
            [](const Var& condition, std::string_view message, bool is_value_error) {
              require(condition, message, is_value_error ? ErrorKind::Value : ErrorKind::Runtime);
            });
}

}  // namespace tg::python
