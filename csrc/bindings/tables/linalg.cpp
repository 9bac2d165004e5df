// Rows for products, norms and tapegrad.linalg.
#include "autograd/apply.h"
#include "bindings/module.h"
#include "bindings/whole_numbers.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/linalg/chains.h"
#include "ops/linalg/decompositions.h"
#include "ops/linalg/distances.h"
#include "ops/linalg/eig.h"
#include "ops/linalg/einsum.h"
#include "ops/linalg/householder.h"
#include "ops/linalg/ldl.h"
#include "ops/linalg/lu.h"
#include "ops/linalg/products.h"
#include "ops/linalg/solvers.h"
#include "ops/linalg/spectral.h"
#include "ops/reduce/reductions.h"
#include "ops/shape/creation.h"
#include "ops/shape/views.h"

namespace tg::python {
namespace {

using Driver = std::optional<std::string_view>;

std::optional<NormOrder> order_from(py::handle order) {
  if (order.is_none()) return std::nullopt;
  if (PyUnicode_Check(order.ptr())) return NormOrder{.name = Argument<std::string_view>::load(order)};
  if (!Argument<double>::kType.accepts(order))
    fail<ErrorKind::Type>("the order must be a number or a name, not ", type_name(order));
  return NormOrder{Argument<double>::load(order)};
}

// The older norm takes numbers as vector norms, whatever the dimensions.
Var older_norm(In x, py::handle p, Ints dims, bool keepdim, Type dtype) {
  const NormOrder order = order_from(p).value_or(NormOrder());
  if (order.name.empty() || order.name == "fro") return vector_norm(x, order.power, dims, keepdim, dtype);
  return linalg_norm(x, order, dims, keepdim, dtype);
}

Var tensordot_by(In a, In b, py::handle dims) {
  if (!Argument<int64_t>::kType.accepts(dims)) {
    const py::tuple pair = is_var(dims) ? dims.attr("tolist")() : owned(dims);
    if (pair.size() != 2) fail("tensordot: dims is a count, or two lists of dimensions");
    return tensordot(a, b, Argument<Shape>::load(pair[0]), Argument<Shape>::load(pair[1]));
  }
  return contract_ends(a, b, Argument<int64_t>::load(dims));
}

// einsum(a, [0, 1], b, [1, 2], [0, 2])
Var einsum_of_sublists(In first, py::handle rest) {
  const auto term = [](py::handle sublist) {
    std::string text;
    for (const py::handle item : py::iter(sublist)) {
      const int64_t label = item.ptr() == Py_Ellipsis ? 0 : Argument<int64_t>::load(item);
      if (label < 0 || label >= 52) fail<ErrorKind::Value>("einsum: a subscript is 0 to 51, not ", label);
      text += item.ptr() == Py_Ellipsis
                  ? "..."
                  : std::string(1, static_cast<char>(label < 26 ? 'A' + label : 'a' + label - 26));
    }
    return text;
  };
  const py::tuple items =
      PyTuple_Check(rest.ptr()) && py::len(rest) > 1 && py::isinstance<py::sequence>(rest[py::int_(0)])
          ? py::tuple(owned(rest))
          : py::make_tuple(rest);
  Vars operands{first};
  std::string equation = term(items[0]);
  for (size_t i = 1; i + 1 < items.size(); i += 2) {
    operands.append(Argument<VarSpan>::load(py::make_tuple(items[i])));
    equation += "," + term(items[i + 1]);
  }
  return einsum(items.size() % 2 == 0 ? equation + "->" + term(items[items.size() - 1]) : equation, operands);
}

template <int LeftRank, int RightRank>
Var add_product_of(In x, In a, In b, In beta, In alpha) {
  const char* op = LeftRank == 3 ? "baddbmm" : RightRank == 2 ? "addmm" : "addmv";
  return add_product_of_ranks(op, x, a, LeftRank, b, RightRank, whole_for(op, a.dtype(), beta),
                              whole_for(op, a.dtype(), alpha));
}

// An operand of a product whose result is wanted in `dtype`.
Var in_out_dtype(In x, DType dtype) {
  if (dtype != x.dtype() && dtype != at_least_float32(x.dtype()))
    fail("out_dtype is the operands' dtype, or float32 for 16-bit floats; not ", dtype, " for ", x.dtype());
  return cast(x, dtype);
}

template <int Rank>
Var product_in(In a, In b, DType dtype) {
  return product_of_ranks(Rank == 2 ? "mm" : "bmm", in_out_dtype(a, dtype), Rank, in_out_dtype(b, dtype),
                          Rank);
}

template <int Rank>
Var add_product_in(In x, In a, In b, DType dtype, In beta, In alpha) {
  return add_product_of<Rank, Rank>(in_out_dtype(x, dtype), in_out_dtype(a, dtype), in_out_dtype(b, dtype),
                                    beta, alpha);
}

void refuse_driver(const char* op, Driver driver) {
  if (driver) fail(op, ": the driver '", *driver, "' is a GPU's; leave it out");
}

Vars checked_lu(const char* op, In a, bool pivots, bool checks) {
  if (!pivots) fail(op, ": LU without pivoting is not implemented; leave pivot=True");
  return lu_factor(op, a, checks);
}

Vars without_info(const Vars& results) { return {results[0], results[1]}; }

Vars older_triangular_solve(In b, In a, bool is_upper, bool transposes, bool has_unit_diagonal) {
  const Var x =
      solve_triangular(transposes ? transpose(a) : a, b, is_upper != transposes, true, has_unit_diagonal);
  return {x, clone(broadcast_to(a, x.shape().without_last(2) + a.shape().last(2)))};
}

void bind_products(Table& table) {
  table.add(
      kBoth | kToLow, "matmul(input, other)", [](In a, In b) { return matmul(a, b); },
      "The matrix product, batched and broadcast. A vector counts as one row or one column.");
  table.add(
      kBoth | kToLow, "mm(input, mat2)", [](In a, In b) { return product_of_ranks("mm", a, 2, b, 2); },
      "The product of two matrices.");
  table.add(
      kBoth | kToLow, "bmm(input, mat2)", [](In a, In b) { return product_of_ranks("bmm", a, 3, b, 3); },
      "The products of two batches of matrices.");
  table.add(
      kBoth | kToLowOnGpu, "mv(input, vec)", [](In a, In b) { return product_of_ranks("mv", a, 2, b, 1); },
      "The product of a matrix and a vector.");
  table.add(
      kBoth, "dot(input, tensor)", [](In a, In b) { return product_of_ranks("dot", a, 1, b, 1); },
      "The dot product of two vectors, with no conjugation.");
  table.add(
      kBoth, "vdot(input, other)", [](In a, In b) { return product_of_ranks("vdot", conj(a), 1, b, 1); },
      "The dot product, with the input conjugated.");
  table.add(kAllForms | kToLow, "addmm(input, mat1, mat2, *, beta: Operand=1, alpha: Operand=1)",
            add_product_of<2, 2>, "beta * input + alpha * (mat1 @ mat2)");
  table.add(kAllForms | kToLow, "baddbmm(input, batch1, batch2, *, beta: Operand=1, alpha: Operand=1)",
            add_product_of<3, 3>, "`addmm` for batches of matrices.");
  table.add(kAllForms | kToLowOnGpu, "addmv(input, mat, vec, *, beta: Operand=1, alpha: Operand=1)",
            add_product_of<2, 1>, "beta * input + alpha * (mat @ vec)");
  table.add(kFunction, "mm(input, mat2, out_dtype)", product_in<2>);
  table.add(kFunction, "bmm(input, mat2, out_dtype)", product_in<3>);
  table.add(kFunction, "addmm(input, mat1, mat2, out_dtype, *, beta: Operand=1, alpha: Operand=1)",
            add_product_in<2>);
  table.add(kFunction, "baddbmm(input, batch1, batch2, out_dtype, *, beta: Operand=1, alpha: Operand=1)",
            add_product_in<3>);
  table.add(
      kAllForms | kToLow, "addbmm(input, batch1, batch2, *, beta: Operand=1, alpha: Operand=1)",
      [](In x, In a, In b, In beta, In alpha) {
        return addbmm(x, a, b, whole_for("addbmm", a.dtype(), beta), whole_for("addbmm", a.dtype(), alpha));
      },
      "beta * input + alpha * (batch1 @ batch2).sum(0)");
  table.add(kAllForms | kToLowOnGpu, "addr(input, vec1, vec2, *, beta: Operand=1, alpha: Operand=1)", addr,
            "beta * input + alpha * outer(vec1, vec2)");
  table.add(kBoth | kToLow, "inner(input, other)", inner_product,
            "The sums of products over the last dimensions.");
  table.add(kBoth, "outer(input, vec2)", outer, "The outer product of two vectors.");
  table.add(kBoth, "kron(input, other)", kron, "The Kronecker product.");
  table.add(kBoth, "cross(input, other, dim=None)", cross,
            "The cross product along `dim`, by default the first dimension of size 3.");
  table.add(kBoth | kToFloat32, "trace(input)", trace, "The sum of a matrix's diagonal.");
  table.add(kFunction | kToLow, "tensordot(a, b, dims: int | Sequence[Ints] | Var=2)", tensordot_by,
            "Contracts the last dimensions of `a` with the first of `b`, or the two lists of dimensions.");
  table.add(
      kFunction | kToLow, "einsum(equation, *operands)", einsum,
      "Einstein summation over any number of operands, in the order that takes the fewest multiplications.");
  table.add(kFunction, "einsum(operand, *sublists)", einsum_of_sublists);
  table.add(kBoth | kToFloat32OnGpu,
            "norm(input, p: float | str | None='fro', dim=None, keepdim=False, dtype=None)", older_norm,
            "The vector norm of order `p`, or with 'nuc' the nuclear norm.");
  table.add(
      kBoth | kToFloat32OnGpu, "dist(input, other, p=2.0)",
      [](In a, In b, double p) { return vector_norm(a - b, p); }, "The norm of input - other.");
  table.add(
      kFunction | kToFloat32, "cdist(x1, x2, p=2.0, compute_mode='use_mm_for_euclid_dist_if_necessary')",
      [](In a, In b, double p, std::string_view) { return cdist(a, b, p); },
      "The distance between each row of `x1` and each of `x2`. It is taken from their difference whatever "
      "`compute_mode` says, so close points keep their digits.");
}

void bind_solvers(Table& table) {
  table.add(kBoth | kToFloat32, "inverse(input)", inverse,
            "The inverse of each matrix. A singular one raises `linalg.LinAlgError`.");
  table.add(
      kBoth, "pinverse(input, rcond=1e-15)", [](In a, double rcond) { return pinv(a, {{}, rcond}); },
      "The older form of `linalg.pinv`.");
  table.add(kBoth, "svd(input, some=True, compute_uv=True) -> SvdWithV", svd_with_v,
            "The older form of `linalg.svd`, which gives V instead of Vh. Without `compute_uv`, U and V are "
            "zeros.");
  table.add(kBoth, "cholesky_inverse(input, upper=False)", cholesky_inverse,
            "The inverse of the matrix that has this Cholesky factor.");
  table.alias("ger", "outer");
  table.add(kBoth | kToFloat32, "det(input)", det, "The determinant of each matrix.");
  table.add(kBoth | kToFloat32, "logdet(input)", logdet,
            "The logarithm of the determinant; NaN where that is negative.");
  table.add(kBoth | kToFloat32, "slogdet(input) -> SignLogDet", slogdet,
            "The determinant's sign, and the logarithm of its magnitude.");
  table.add(kBoth | kToFloat32, "cholesky_solve(input, input2, upper=False)", cholesky_solve,
            "Solves A x = input, given A's Cholesky factor `input2`.");
  table.add(kBoth, "matrix_exp(input)", matrix_exp, "The matrix exponential.");
  table.add(kBoth, "matrix_power(input, n)", matrix_power, "Each matrix to an integer power.");
}

void bind_older_factorizations(Table& table) {
  table.add(kBoth | kToFloat32, "cholesky(input, upper=False)", cholesky,
            "The older form of `linalg.cholesky`.");
  table.add(
      kBoth | kToFloat32, "qr(input, some=True) -> Qr",
      [](In a, bool is_reduced) { return qr(a, is_reduced ? "reduced" : "complete"); },
      "The older form of `linalg.qr`: reduced if `some` is true, and complete if not.");
  table.add(
      kBoth | kToFloat32,
      "triangular_solve(input, A, upper=True, transpose=False, unitriangular=False) -> TriangularSolution",
      older_triangular_solve,
      "The older form of `linalg.solve_triangular`, with its operands swapped. It also gives a copy of `A`.");
  table.add(
      kBoth | kToFloat32, "lu(A, pivot=True, get_infos=False)",
      [](In a, bool pivots, bool gives_info) {
        const Vars results = checked_lu("lu", a, pivots, false);
        return gives_info ? results : without_info(results);
      },
      "The older form of `linalg.lu_factor_ex`, which gives the info only with `get_infos`.");
  table.add(
      kBoth | kToFloat32, "lu_solve(input, LU_data, LU_pivots)",
      [](In b, In factors, In pivots) { return lu_solve(factors, pivots, b, true, false); },
      "The older form of `linalg.lu_solve`, with the right-hand side first.");
  table.add(kFunction, "lu_unpack(LU_data, LU_pivots, unpack_data=True, unpack_pivots=True) -> Plu",
            lu_unpack, "P, L and U from the results of `linalg.lu_factor`. What is not unpacked is empty.");
  table.add(
      kBoth | kToFloat32, "geqrf(input) -> Reflectors", geqrf,
      "The QR factorization as LAPACK packs it: R with Householder's vectors below it, and their scales.");
  table.add(kBoth | kToFloat32, "orgqr(input, input2)", householder_product,
            "The older name of `linalg.householder_product`.");
  table.add(kBoth | kToFloat32, "ormqr(input, input2, input3, left=True, transpose=False)", ormqr,
            "Multiplies `input3` by the Q of `geqrf`'s two results, or by its adjoint.");
  table.add(
      kFunction, "_is_tracked(input)", [](In x) { return is_tracked(x); },
      "Whether ops on this tensor are differentiated or batched.");
}

void bind_factorizations(Table table) {
  table.add(
      kFunction | kToFloat32, "cholesky_ex(input, *, upper=False, check_errors=False) -> CholeskyInfo",
      cholesky_with_info,
      "`cholesky`, and an info in place of the error: 0, or the order of the first leading minor that is "
      "not positive-definite.");
  table.add(kFunction | kToFloat32, "inv_ex(A, *, check_errors=False) -> InverseInfo", inverse_with_info,
            "`inv`, and an info in place of the error: 0, or the place of the first zero pivot.");
  table.add(kFunction | kToFloat32, "solve_ex(A, B, *, left=True, check_errors=False) -> SolutionInfo",
            solve_with_info,
            "`solve`, and an info in place of the error: 0, or the place of the first zero pivot.");
  table.add(
      kFunction | kToFloat32, "lu(A, *, pivot=True) -> Plu",
      [](In a, bool pivots) {
        const Vars results = checked_lu("linalg.lu", a, pivots, false);
        return lu_unpack(results[0], results[1]);
      },
      "A permutation P, a lower triangle L with ones on its diagonal, and an upper one U, with A = P L U.");
  table.add(
      kFunction | kToFloat32, "lu_factor(A, *, pivot=True) -> Lu",
      [](In a, bool pivots) { return without_info(checked_lu("linalg.lu_factor", a, pivots, true)); },
      "L and U in one matrix, and the rows that were swapped, for `lu_solve`. A zero pivot raises "
      "`LinAlgError`.");
  table.add(
      kFunction | kToFloat32, "lu_factor_ex(A, *, pivot=True, check_errors=False) -> LuInfo",
      [](In a, bool pivots, bool checks) { return checked_lu("linalg.lu_factor_ex", a, pivots, checks); },
      "`lu_factor`, and an info in place of the error: 0, or the place of the first zero pivot.");
  table.add(kFunction | kToFloat32, "lu_solve(LU, pivots, B, *, left=True, adjoint=False)", lu_solve,
            "Solves A X = B or X A = B, for A or its adjoint, from the results of `lu_factor`.");
  table.add(
      kFunction | kToFloat32, "ldl_factor(input, *, hermitian=False) -> Ldl",
      [](In a, bool is_hermitian) { return without_info(ldl_factor(a, is_hermitian, true)); },
      "The factors and pivots of symmetric or Hermitian matrices, for `ldl_solve`. It reads the lower "
      "triangle. A singular matrix raises `LinAlgError`.");
  table.add(kFunction | kToFloat32, "ldl_factor_ex(input, *, hermitian=False, check_errors=False) -> LdlInfo",
            ldl_factor,
            "`ldl_factor`, and an info in place of the error: 0, or the place of the first zero pivot.");
  table.add(kFunction | kToFloat32, "ldl_solve(LD, pivots, B, *, hermitian=False)", ldl_solve,
            "Solves A X = B from the results of `ldl_factor`.");
  table.add(kFunction | kToFloat32, "householder_product(input, tau)", householder_product,
            "The first columns of the product of the reflectors that `geqrf` gives.");
  table.add(kFunction | kToFloat32, "eig(input) -> Eigen", eig,
            "The complex eigenvalues, in no order, and the eigenvectors of any square matrices.");
  table.add(kFunction | kToFloat32, "eigvals(input)", eigvals,
            "The complex eigenvalues, in no order, of any square matrices.");
}

void bind_namespace(Table table) {
  table.add(
      kFunction | kToFloat32, "cond(input, p: float | str=None)",
      [](In a, py::handle order) { return condition_number(a, order_from(order)); },
      "The condition number in a `matrix_norm`, by default the spectral one.");
  table.add(kFunction | kToFloat32, "tensorinv(input, ind=2)", tensor_inverse,
            "The inverse under `tensordot` over `ind` dimensions.");
  table.add(kFunction | kToFloat32, "tensorsolve(input, other, dims=None)", tensor_solve,
            "The X with tensordot(input, X, X.ndim) = other, once `dims` are moved to the input's end.");
  table.add(kFunction, "vander(x, *, N=None)", vandermonde,
            "The powers 0 to N - 1 of each element, along a new last dimension.");
  table.add(kFunction | kToFloat32, "inv(A)", inverse,
            "The inverse of each matrix. A singular one raises `LinAlgError`.");
  table.add(kFunction | kToFloat32, "det(A)", det, "The determinant of each matrix.");
  table.add(kFunction | kToFloat32, "slogdet(A) -> SignLogDet", slogdet,
            "The determinant's sign, and the logarithm of its magnitude.");
  table.add(kFunction | kToFloat32, "matrix_exp(input)", matrix_exp, "The matrix exponential.");
  table.add(kFunction | kToFloat32, "solve(A, B, *, left=True)", solve,
            "Solves A X = B, or X A = B. A singular matrix raises `LinAlgError`.");
  table.add(kFunction | kToFloat32, "solve_triangular(input, B, *, upper, left=True, unitriangular=False)",
            solve_triangular, "`solve`, reading one triangle of the input.");
  table.add(
      kFunction | kToFloat32, "cholesky(input, *, upper=False)", cholesky,
      "The triangular L with input = L L^H. A matrix that is not positive-definite raises `LinAlgError`.");
  table.add(kFunction | kToFloat32, "eigh(input, UPLO='L') -> Eigen", eigh,
            "The eigenvalues, ascending, and the eigenvectors of Hermitian matrices.");
  table.add(kFunction | kToFloat32, "eigvalsh(input, UPLO='L')", eigvalsh,
            "The eigenvalues, ascending, of Hermitian matrices.");
  table.add(
      kFunction | kToFloat32, "svd(A, full_matrices=True, *, driver=None) -> Svd",
      [](In a, bool is_full, Driver driver) {
        refuse_driver("linalg.svd", driver);
        return svd(a, is_full);
      },
      "U, S and Vh with A = U diag(S) Vh.");
  table.add(
      kFunction | kToFloat32, "svdvals(A, *, driver=None)",
      [](In a, Driver driver) {
        refuse_driver("linalg.svdvals", driver);
        return svdvals(a);
      },
      "The singular values, descending.");
  table.add(kFunction | kToFloat32, "qr(A, mode='reduced') -> Qr", qr,
            "Q and R with A = Q R. The mode is 'reduced', 'complete' or 'r'.");
  table.add(
      kFunction | kToFloat32,
      "pinv(input, rcond: Operand=None, hermitian=False, *, atol: Operand=None, rtol: Operand=None)",
      [](In a, In rcond, bool is_hermitian, In atol, In rtol) {
        if (rcond && rtol) fail<ErrorKind::Type>("pinv: give either rcond or rtol");
        return pinv(a, {atol, rcond ? rcond : rtol}, is_hermitian);
      },
      "The pseudo-inverse. Singular values up to max(atol, rtol * the largest) count as zero.\n"
      "With `hermitian`, only the lower triangle is read.");
  table.add(
      kFunction | kToFloat32,
      "matrix_rank(input, tol: Operand=None, hermitian=False, *, atol: Operand=None, rtol: Operand=None)",
      [](In a, In tol, bool is_hermitian, In atol, In rtol) {
        if (tol && (atol || rtol)) fail<ErrorKind::Type>("matrix_rank: give either tol, or atol and rtol");
        return matrix_rank(is_hermitian ? from_lower_triangle("linalg.matrix_rank", a) : a,
                           tol ? Tolerance{tol, 0} : Tolerance{atol, rtol});
      },
      "The number of singular values above `tol`, or above max(atol, rtol * the largest).\n"
      "With `hermitian`, only the lower triangle is read.");
  table.add(
      kFunction | kToFloat32, "lstsq(input, b, rcond=None, *, driver=None) -> LeastSquares", lstsq,
      "The shortest X that minimises the norm of input @ X - b. `driver` chooses which other results are "
      "filled in.");
  table.add(
      kFunction, "cross(input, other, *, dim=-1)", [](In a, In b, int64_t dim) { return cross(a, b, dim); },
      "The cross product along `dim`.");
  table.add(
      kFunction | kToLow, "multi_dot(tensors)", multi_dot,
      "The product of matrices, in the order that takes the fewest operations. The two ends may be vectors.");
  table.add(kFunction | kToLow, "vecdot(x, y, *, dim=-1)", vecdot,
            "The sum of conj(x) y along `dim`, after broadcasting.");
  table.add(kFunction | kToFloat32OnGpu,
            "vector_norm(input, ord=2.0, dim=None, keepdim=False, *, dtype=None)", vector_norm,
            "The norm of order `ord` over `dim`, or of everything.");
  table.add(
      kFunction | kToFloat32,
      "matrix_norm(input, ord: float | str='fro', dim=None, keepdim=False, *, dtype=None)",
      [](In a, py::handle order, Ints dims, bool keepdim, Type dtype) {
        return matrix_norm(a, order_from(order).value_or(NormOrder{.name = "fro"}),
                           dims.empty() ? Dims{-2, -1} : dims, keepdim, dtype);
      },
      "The norm of each matrix, by default in the last two dimensions: 'fro', 'nuc', or plus or minus 1, 2 "
      "or inf.");
  table.add(
      kFunction | kToFloat32OnGpu,
      "norm(input, ord: float | str=None, dim=None, keepdim=False, *, dtype=None)",
      [](In a, py::handle order, Ints dims, bool keepdim, Type dtype) {
        return linalg_norm(a, order_from(order), dims, keepdim, dtype);
      },
      "A vector norm over one dimension, a matrix norm over two, and without `ord` the Euclidean norm of "
      "everything.");
}

}  // namespace

void bind_linear_algebra(Table& table) {
  bind_products(table);
  bind_solvers(table);
  bind_older_factorizations(table);
  bind_factorizations(table.with_prefix("_linalg_"));
  bind_namespace(table.with_prefix("_linalg_"));
}

}  // namespace tg::python
