// The calls of LAPACK that JAX prints for factorisations on a CPU.
#include "stablehlo/import/rules.h"
#include "stablehlo/raise/raise.h"
#include "stablehlo/support.h"

#include <top/ir/matrices.h>

namespace top::ir::hlo {
namespace {

using namespace matrices;

Val matrixAt(const Site& s, size_t index) {
  const Val input = s[index];
  if (input.rank() < 2 || !is_inexact(input.dtype()))
    s.fail("takes floating-point or complex matrices, not {}", input.type().getSpec());
  return input;
}

Values householder(const Site& s, Val input, MatrixForm form) {
  return s.b.make<HouseholderOp, 3>(input, form);
}

/// Whether the attribute asks for vectors.
bool wants(const Site& s, llvm::StringRef key) {
  const int64_t job = s.integer(key);
  if (job != 'V' && job != 'N') s.fail("its {} must be V or N", key.str());
  return job == 'V';
}

/// The ops give NaN where LAPACK reports a failure, which is what JAX makes of the report.
Val noFailure(Val matrix) {
  return matrix.builder().zeros(matrix.builder().arrayType(i32, batched(matrix, {})));
}

/// The first index along the last axis at which `holds` does, counted from 1, or else 0.
Val firstWhere(Val holds, AxesRef axes) {
  Builder& b = holds.builder();
  const Val number = b.iota(i32, holds.shape(), holds.rank() - 1) + 1;
  const Val none = b.identity(Combiner::min, i32);
  const Val first = b.reduce(Combiner::min, b.select(holds, number, none), axes);
  return b.select(eq(first, none), first.like(0), first);
}

/// Both factors in one matrix, the swaps counted from 1, and likewise the first zero pivot, or 0.
Values getrf(const Site& s) {
  Builder& b = s.b;
  const auto [factors, pivots, permutation] = b.lu(matrixAt(s, 0));
  const Val isZeroPivot = eq(factors, factors.like(0)) & eq(depthIn(factors), b.scalar(i32, 0));
  const Val info = firstWhere(isZeroPivot, {factors.rank() - 2, factors.rank() - 1});
  // The max with 0 lets `raiseFactorizations` prove `info >= 0`, and drop JAX's test of that.
  return {factors, pivots + 1, apply(Elementwise::max, info, info.like(0))};
}

Values geqrf(const Site& s) {
  const Values results = householder(s, matrixAt(s, 0), MatrixForm::triangular);
  return {results[0], results[1]};
}

/// The packed factors, the permutation counted from 1, and the coefficients.
Values geqp3(const Site& s) {
  const Val input = matrixAt(s, 0);
  // Outside `jit`, JAX passes even its zeros as an argument.
  if (splatValue(s[1]) != 0)
    failWhenRun(s, s.b.reduce(Combiner::any, ne(s[1], s[1].like(0)), axesBetween(0, s[1].rank())),
                "geqp3 cannot keep chosen columns in front, so jpvt must be all zeros");
  const Values results = householder(s, input, MatrixForm::pivoted);
  return {results[0], s.b(results[2]) + 1, results[1]};
}

/// The packed matrix, the coefficients and `info`.
Values gehrd(const Site& s) {
  const Val input = matrixAt(s, 0);
  if (s.integer("low") != 1 || s.integer("high") != rowsOf(input))
    s.reject(ErrorKind::unsupported,
             fmt::format("gehrd reduces only whole matrices, so low must be 1 and high {}",
                         rowsOf(input)));
  const Values results = householder(s, input, MatrixForm::hessenberg);
  return {results[0], results[1], noFailure(input)};
}

/// The packed matrix, the two diagonals, the coefficients and `info`. From the upper triangle,
/// LAPACK does the same with the rows and columns in reverse order.
Values sytrd(const Site& s) {
  const Val input = matrixAt(s, 0);
  const bool isLower = s.integer("uplo") == 'L';
  const int64_t batchRank = input.rank() - 2;
  const auto oriented = [&](Val x) {
    return isLower ? x : s.b.reverse(x, axesBetween(batchRank, x.rank()));
  };
  const Values results = householder(s, oriented(input), MatrixForm::tridiagonal);
  const Val packed = s.b(results[0]), coefficients = s.b(results[1]);
  const Val subdiagonal =
      s.b.sliceAxis(diagonalAt(realPart(packed), 1), batchRank, 0, coefficients.shape().back());
  return {oriented(packed), oriented(diagonalAt(realPart(packed), 0)), oriented(subdiagonal),
          oriented(coefficients), noFailure(input)};
}

/// The first operand, if the second has the coefficients of reflections in it.
Val reflectionsAt(const Site& s) {
  const Val vectors = matrixAt(s, 0);
  const Val coefficients = s[1];
  if (coefficients.dtype() != vectors.dtype() || coefficients.rank() != vectors.rank() - 1 ||
      coefficients.shape().drop_back() != vectors.shape().drop_back(2) ||
      coefficients.shape().back() > columnsOf(vectors) ||
      coefficients.shape().back() > rowsOf(vectors))
    s.fail("{} are not the coefficients of the reflections in {}", coefficients.type().getSpec(),
           vectors.type().getSpec());
  return vectors;
}

Values orgqr(const Site& s) {
  const Val vectors = reflectionsAt(s);
  if (columnsOf(vectors) > rowsOf(vectors))
    s.fail("{} has more columns than the product of its reflections", vectors.type().getSpec());
  return s.b.hostCall(pendingProduct, "", s.operands, vectors.type(), /*pure=*/true);
}

/// C Q is the adjoint of Q^H C^H.
Values ormqr(const Site& s) {
  const Val vectors = reflectionsAt(s);
  const bool isLeft = s.integer("left") != 0, isAdjoint = s.integer("transpose") != 0;
  const Val matrix = isLeft ? matrixAt(s, 2) : adjoint(matrixAt(s, 2));
  if (matrix.dtype() != vectors.dtype() ||
      matrix.shape().drop_back() != vectors.shape().drop_back())
    s.fail("cannot apply the reflections in {} to {}", vectors.type().getSpec(),
           s[2].type().getSpec());
  const Val product = applyReflections(vectors, s[1], matrix, isAdjoint == isLeft);
  return {isLeft ? product : adjoint(product)};
}

/// The values, in two parts if the matrix is real, the left and the right vectors, and `info`.
Values geev(const Site& s) {
  const Val input = matrixAt(s, 0);
  const Values eig = s.b.make<EigOp, 3>(input);
  Values results{eig[0]};
  if (!is_complex(input.dtype()))
    results = {realPart(s.b(eig[0])), apply(Elementwise::imag, s.b(eig[0]))};
  results.push_back(wants(s, "compute_left") ? eig[1] : s.b.zeros(eig[1].getType()));
  results.push_back(wants(s, "compute_right") ? eig[2] : s.b.zeros(eig[2].getType()));
  results.push_back(noFailure(input));
  return results;
}

/// The form, the vectors, the values as `geev` has them, how many were sorted, and `info`.
Values gees(const Site& s) {
  const Val input = matrixAt(s, 0);
  if (s.integer("sort") != 'N')
    s.reject(ErrorKind::unsupported, "gees cannot sort the eigenvalues, so its sort must be N");
  Values results = s.b.make<SchurOp, 2>(input);
  if (!wants(s, "mode")) results[1] = input.like(0);
  const Val t = s.b(results[0]);
  results.push_back(diagonalAt(t, 0));
  if (!is_complex(input.dtype())) {
    // The block [[a, b], [c, a]] has the values a + sqrt(b c) and a - sqrt(b c).
    const auto root = [](Val x) {
      return apply(Elementwise::sqrt, apply(Elementwise::abs, diagonalAt(x, 1)));
    };
    const Val first = root(t) * root(transposed(t));
    results.push_back(first - movedAlong(first, first.rank() - 1, 1));
  }
  results.append(2, noFailure(input));
  return results;
}

/// JAX pads the lower diagonal at its start, and the upper one at its end.
TridiagonalSolution solveBands(const Site& s, bool perturbs) {
  const Val rhs = matrixAt(s, 3);
  for (const size_t band : {0, 1, 2})
    if (s[band].type() != rhs.type().withShape(rhs.shape().drop_back()))
      s.fail("{} is not a diagonal of a matrix to solve for {}", s[band].type().getSpec(),
             rhs.type().getSpec());
  const int64_t axis = rhs.rank() - 2;
  const Dim n = rowsOf(rhs), padding = Dim::min(n, 1);
  return solveTridiagonal(s.b.sliceAxis(s[0], axis, padding, n), s[1],
                          s.b.sliceAxis(s[2], axis, 0, n - padding), rhs, perturbs);
}

/// The three spoilt diagonals, the solution, and the first zero pivot as `getrf` has it.
Values gtsv(const Site& s) {
  const auto [x, pivots] = solveBands(s, /*perturbs=*/false);
  return {s[0], s[1], s[2], x, firstWhere(eq(pivots, pivots.like(0)), pivots.rank() - 1)};
}

/// The vectors, the values and `info`.
Values syevd(const Site& s) {
  const Val input = matrixAt(s, 0);
  const auto [values, vectors] = s.b.eigh(s.integer("uplo") == 'L' ? input : adjoint(input));
  return {vectors, values, noFailure(input)};
}

/// The spoilt input, s, u, vh and `info`. The op always has its vectors, which a derivative needs,
/// and they cost nothing while they are not used.
Values gesdd(const Site& s) {
  const Val input = matrixAt(s, 0);
  const int64_t mode = s.integer("mode");
  const auto [u, values, vh] = s.b.svd(input, /*full=*/mode == 'A');
  if (mode == 'A' || mode == 'S') return {input, values, u, vh, noFailure(input)};
  if (mode != 'N') s.fail("its mode must be A, S or N");
  return {input, values, s.b.zeros(s.resultType(2)), s.b.zeros(s.resultType(3)), noFailure(input)};
}

} // namespace

void addLapackRules(Rules& rules) {
  for (const char precision : {'s', 'd', 'c', 'z'}) {
    const bool isReal = precision == 's' || precision == 'd';
    const auto rule = [&](const char* routine) -> Rule& {
      return rules[fmt::format("@lapack_{}{}_ffi", precision, routine)];
    };
    rule("getrf") = {1, getrf};
    rule("geqrf") = {1, geqrf};
    rule("geqp3") = {2, geqp3};
    rule("gehrd") = {1, gehrd};
    rule(isReal ? "sytrd" : "hetrd") = {1, sytrd};
    rule(isReal ? "orgqr" : "ungqr") = {2, orgqr};
    rule(isReal ? "ormqr" : "unmqr") = {3, ormqr};
    rule("geev") = {1, geev};
    rule("gees") = {1, gees};
    rule("gtsv") = {4, gtsv};
    rule(isReal ? "syevd" : "heevd") = {1, syevd};
    rule("gesdd") = rule("gesvd") = {1, gesdd};
  }
  rules["@tridiagonal_solve_perturbed_ffi"] = {
      4, [](const Site& s) -> Values { return {solveBands(s, /*perturbs=*/true).x}; }};
}

} // namespace top::ir::hlo
