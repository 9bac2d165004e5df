// Rows for the ops behind tapegrad.sparse, and the way of sparse gradients between the engine and Python.
#include "bindings/tables/sparse.h"

#include "autograd/backward.h"
#include "autograd/node.h"
#include "bindings/callback.h"
#include "ops/indexing/sparse_reads.h"
#include "ops/linalg/sparse_products.h"
#include "ops/shape/joining.h"

namespace tg::python {
namespace {

// A reshaped() view has no cell, and sees its source's gradient as a dense one.
SparseGradient sparse_gradient_of(const Var& var) {
  const std::shared_ptr<GradientCell> cell = var.current().cell;
  return cell ? cell->get_sparse() : SparseGradient();
}

SparsePart joined_parts(const SparseGradient& gradient) {
  if (gradient.size() == 1) return gradient[0];
  Vars indices;
  Vars values;
  for (const SparsePart& part : gradient) {
    indices.push_back(part.indices);
    values.push_back(part.values);
  }
  return {cat(indices, 1), cat(values, 0)};
}

// It holds the part's own Vars, so that what is done to it in place is done to the gradient.
py::object sparse_tensor(const SparsePart& part, const Shape& shape) {
  if (!sparse_type) py::module_::import("tapegrad.sparse");
  const py::object make = py::handle(reinterpret_cast<PyObject*>(sparse_type)).attr("_of_gradient");
  return call_back(make, part.indices, part.values, to_python(shape), part.is_coalesced);
}

void assign_sparse_gradient(In var, In indices, In values, bool is_coalesced) {
  const SparsePart part{indices, values, is_coalesced};
  if (!part.fits(var.shape(), var.device()) || values.dtype() != at_least_float32(var.dtype()) ||
      !values.current().is_plain() || indices.current().level) {
    fail("grad: cannot assign sparse values of ", values.dtype(), " and shape ", values.shape(), " on ",
         values.device(), " to a tensor of ", var.dtype(), " and shape ", var.shape(), " on ", var.device());
  }
  if (var.state().gradient_owner) fail("grad: a reshaped() view cannot take a sparse gradient");
  std::shared_ptr<GradientCell>& cell = var.state().cell;
  if (!cell) {
    cell = std::make_shared<GradientCell>(var.value());
    cell->owner = var.weak();
  }
  cell->set_sparse({part});
}

bool is_sparse_object(PyObject* object) { return Py_TYPE(object) == sparse_type; }

// For optimizers: whether a parameter or its gradient is sparse.
bool has_sparse_member(py::handle parameters) {
  for (const py::handle parameter : parameters) {
    if (is_sparse_object(parameter.ptr()) ||
        (is_var(parameter) && !sparse_gradient_of(var_of(parameter)).empty()))
      return true;
  }
  return false;
}

}  // namespace

bool holds_sparse(std::span<PyObject* const> arguments) {
  return std::ranges::any_of(arguments, [](PyObject* argument) {
    if (!is_list_or_tuple(argument)) return is_sparse_object(argument);
    PyObject** items = PySequence_Fast_ITEMS(argument);
    return std::any_of(items, items + PySequence_Fast_GET_SIZE(argument), is_sparse_object);
  });
}

py::object gradient_of(const Var& var) {
  const SparseGradient gradient = sparse_gradient_of(var);
  if (gradient.empty()) {
    const VarState& state = var.current();
    const bool is_kept = state.gradient_owner || (state.cell && state.cell->is_open);
    Var found = var.grad();
    if (!found && !state.level && !var.is_leaf() && !is_kept) {
      warn(concat("grad: is None, because this tensor is not a leaf: ",
                  static_cast<const Node&>(*state.edge.target).op->name(),
                  " computed it from others, and backward keeps only the gradients of leaves. Call "
                  "retain_grad() on it "
                  "before backward, or read the .grad of the tensor that it was made from")
               .c_str());
    }
    return to_python(std::move(found));
  }
  const SparsePart part = joined_parts(gradient);
  if (gradient.size() > 1) var.state().cell->set_sparse({part});
  return sparse_tensor(part, var.shape());
}

bool has_gradient(const Var& var) { return !sparse_gradient_of(var).empty() || var.grad(); }

void assign_gradient(const Var& var, py::handle gradient) {
  if (gradient.is_none()) return var.set_grad({});
  if (!is_var(gradient)) fail<ErrorKind::Type>("grad: must be a tensor, not ", type_name(gradient));
  if (!is_sparse_object(gradient.ptr())) return var.set_grad(var_of(gradient));
  call_back(py::object(gradient.attr("_become_gradient_of")), var);
}

py::tuple differentiate(VarSpan outputs, VarSpan inputs, VarSpan seeds, bool retain_graph,
                        bool create_graph) {
  std::vector<SparseGradient> sparse;
  const Vars dense = grad(outputs, inputs, seeds, {retain_graph, create_graph}, &sparse);
  py::tuple results = to_python(dense);
  for (size_t i = 0; i < sparse.size(); ++i) {
    if (!sparse[i].empty())
      results[i] = sparse_tensor(joined_parts(sparse[i]), inputs[static_cast<int>(i)].shape());
  }
  return results;
}

void bind_sparse(Table& table) {
  table.add(kFunction, "_set_sparse_class(cls)", [](py::handle type) {
    auto* subclass = reinterpret_cast<PyTypeObject*>(type.ptr());
    if (!PyType_Check(type.ptr()) || subclass == var_type || PyType_IsSubtype(subclass, var_type) == 0)
      fail<ErrorKind::Type>("expected a subclass of Var");
    sparse_type = reinterpret_cast<PyTypeObject*>(Py_NewRef(type.ptr()));
  });
  table.add(kFunction, "_set_sparse_grad(input, indices, values, is_coalesced)", assign_sparse_gradient);
  table.add(kFunction, "_has_sparse_member(params)", has_sparse_member);
  table.add(kFunction, "_key_ranks(keys)", key_ranks);
  table.add(kFunction, "_sparse_product(rows, columns, values, dense, row_count)", sparse_product);
  table.add(kFunction, "_sampled_product(rows, columns, left, right)", sampled_product);
  table.add(kFunction, "_sparse_extremes(rows, columns, values, dense, row_count, is_max)", sparse_extremes);
}

}  // namespace tg::python
