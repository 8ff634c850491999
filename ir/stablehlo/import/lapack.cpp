// The calls of LAPACK that JAX prints for factorisations on a CPU.
#include "stablehlo/import/rules.h"
#include "stablehlo/raise/raise.h"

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

/// The ops give NaN where LAPACK reports a failure, which is what JAX makes of the report.
Val noFailure(Val matrix) {
  return matrix.builder().zeros(matrix.builder().arrayType(i32, batched(matrix, {})));
}

/// Both factors in one matrix, the swaps counted from 1, and likewise the first zero pivot, or 0.
Values getrf(const Site& s) {
  Builder& b = s.b;
  const auto [factors, pivots, permutation] = b.lu(matrixAt(s, 0));
  const Val isZeroPivot = eq(factors, factors.like(0)) & eq(depthIn(factors), b.scalar(i32, 0));
  const Val number = b.iota(i32, factors.shape(), factors.rank() - 1) + 1;
  const Val none = b.identity(Combiner::min, i32);
  const Val first = b.reduce(Combiner::min, b.select(isZeroPivot, number, none),
                             {factors.rank() - 2, factors.rank() - 1});
  const Val info = b.select(eq(first, none), first.like(0), first);
  // The max with 0 lets `raiseFactorizations` prove `info >= 0`, and drop JAX's test of that.
  return {factors, pivots + 1, apply(Elementwise::max, info, info.like(0))};
}

Values geqrf(const Site& s) {
  const Val input = matrixAt(s, 0);
  const Dim k = Dim::min(rowsOf(input), columnsOf(input));
  return s.b.hostCall(pendingReflections, "", input,
                      {input.type(), input.type().withShape(batched(input, {k}))}, /*pure=*/true);
}

Values orgqr(const Site& s) {
  const Val vectors = matrixAt(s, 0);
  const Val coefficients = s[1];
  if (coefficients.dtype() != vectors.dtype() || coefficients.rank() != vectors.rank() - 1 ||
      coefficients.shape().drop_back() != vectors.shape().drop_back(2) ||
      coefficients.shape().back() > columnsOf(vectors) || columnsOf(vectors) > rowsOf(vectors))
    s.fail("{} are not the coefficients of the reflections in {}", coefficients.type().getSpec(),
           vectors.type().getSpec());
  return s.b.hostCall(pendingProduct, "", s.operands, vectors.type(), /*pure=*/true);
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
    rule(isReal ? "orgqr" : "ungqr") = {2, orgqr};
    rule(isReal ? "syevd" : "heevd") = {1, syevd};
    rule("gesdd") = rule("gesvd") = {1, gesdd};
  }
}

} // namespace top::ir::hlo
