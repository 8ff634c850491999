// The rules of triangular solves and of factorisations.
//
// Where eigenvalues or singular values repeat, only the space that their vectors span moves
// smoothly. The rules move that space and do not turn the vectors within it, which is right for any
// function of simple values, their vectors, and the sums and projectors of clusters. The matrix in
// that basis then stays block diagonal, not diagonal, so higher derivatives must solve Sylvester
// equations with it where the first only divides by gaps: that is `diagonal_sylvester`.
// repeated/repeated.h completes other functions, or makes their derivatives NaN.
#include "rules/infinitesimals.h"
#include "rules/repeated/repeated.h"
#include "rules/rules.h"
#include "rules/spectrum.h"

#include <top/ir/matrices.h>

#include <cmath>

namespace top::transforms {
namespace {

using namespace ir::matrices;

Val lowerPart(Val x) { return zeroUnless(depthIn(x) > 0, x); }
Val upperPart(Val x) { return zeroUnless(depthIn(x) <= 0, x); }

/// x U^-1
Val overUpper(Val x, Val upper) {
  return transposed(x.builder().triangularSolve(transposed(upper), transposed(x), true, false));
}

/// `upper` with zeros for the pivots that are within rounding error of zero, relative to `sizes`,
/// which has a magnitude for each column. Dividing by such a pivot would give a finite but
/// meaningless derivative. The last pivot stays, since a quotient by it is multiplied by it again.
Val withoutNoise(Val upper, Val sizes) {
  Builder& b = upper.builder();
  const Dim k = rowsOf(upper);
  const Val size = abs(upper);
  const Val limit = inEachRow(sizes * (8 * epsilonOf(upper)), k);
  const Val isInner = b.iota(i32, upper.shape(), upper.rank() - 1) + 1 < b.size(k, i32);
  return zeroUnless(~(isZero(depthIn(upper)) & isInner & (size <= limit)), upper);
}

template <size_t count>
Values listOf(const std::array<Val, count>& results) {
  return Values(results.begin(), results.end());
}

struct CholeskyRules {
  using Op = ir::CholeskyOp;

  /// dL = L half(L^-1 dA L^-H), where half keeps the lower triangle and halves the diagonal.
  static Tangent jvp(Jvp& d, Op op) {
    const Val factor = d.b(op);
    const Val depth = depthIn(factor);
    const auto half = [&](Val x) { return *where(depth > 0, x, where(isZero(depth), x * 0.5)); };
    const auto solve = [&](Val x) { return d.b.triangularSolve(factor, x, true, false); };
    const Val lower = half(*d(op.getInput()));
    return matmul(factor, half(solve(adjoint(solve(lower + adjoint(lower))))));
  }

  static Val batch(Batch& v, Op op) { return v.b.cholesky(v(op.getInput())); }
};

struct TriangularSolveRules {
  using Op = ir::TriangularSolveOp;

  static Val solve(Op op, Val matrix, Val rhs) {
    return rhs.builder().triangularSolve(matrix, rhs, op.getLower(), op.getUnitDiagonal());
  }

  /// The solve with L before this one with U, if the two are the factors of one `lu`.
  static Op firstHalf(Op op) {
    auto first = op.getRhs().getDefiningOp<Op>();
    return first && first.getMatrix() == op.getMatrix() &&
                   op.getMatrix().getDefiningOp<ir::LuOp>() && first.getLower() &&
                   first.getUnitDiagonal() && !op.getLower() && !op.getUnitDiagonal()
               ? first
               : nullptr;
  }

  /// dx = A^-1 (db - dA x), for the part of A that is read. A solve with both factors of an `lu`
  /// takes their product for A, which spares differentiating the factors.
  static Tangent jvp(Jvp& d, Op op) {
    const Val matrix = d.b(op.getMatrix());
    const auto timesSolution = [&](Val a) { return matmul(a, d.b(op)); };
    if (Op first = firstHalf(op); first && d(matrix)) {
      auto lu = matrix.getDefiningOp<ir::LuOp>();
      const Val moved = pickRows(timesSolution(*d(lu.getInput())), d.b(lu.getPermutation()));
      return solve(op, matrix, solve(first, matrix, *(d(first.getRhs()) - Tangent(moved))));
    }
    const Val depth = op.getLower() ? depthIn(matrix) : -depthIn(matrix);
    const Tangent read = where(depth >= (op.getUnitDiagonal() ? 1 : 0), d(matrix));
    return solve(op, matrix, *(d(op.getRhs()) - read.map(timesSolution)));
  }

  static void transpose(Cotangents& t, Op op, Val ct) {
    if (t.isLinear(op.getMatrix())) failNotLinear(op);
    Builder& b = t.b;
    Val x =
        b.triangularSolve(transposed(b(op.getMatrix())), ct, !op.getLower(), op.getUnitDiagonal());
    if (t.strongZeros) {
      const Val zeroColumn = b.reduce(ir::Combiner::all, isZero(ct), ct.rank() - 2);
      x = select(inEachRow(zeroColumn, rowsOf(ct)) & isNan(x), x.like(0), x);
    }
    t.add(op.getRhs(), x);
  }

  /// With one matrix for all examples, these become more columns.
  static Val batch(Batch& v, Op op) {
    const Val rhs = v(op.getRhs());
    if (v.varies(op.getMatrix())) return solve(op, v(op.getMatrix()), rhs);
    const Val matrix = v.get(op.getMatrix());
    const int64_t columns = matrix.rank() - 1;
    const Val moved = v.b.moveAxis(rhs, 0, columns);
    const Val merged = v.b.reshape(moved, batched(matrix, {rowsOf(rhs), v.size * columnsOf(rhs)}));
    return v.b.moveAxis(v.b.reshape(solve(op, matrix, merged), moved.shape()), columns, 0);
  }
};

struct LuRules {
  using Op = ir::LuOp;

  /// L^-1 P dA U^-1 = L^-1 dL + dU U^-1, a strictly lower and an upper triangle.
  static Tangents jvp(Jvp& d, Op op) {
    Builder& b = d.b;
    const Val factors = b(op.getFactors());
    const Dim m = rowsOf(factors);
    const Dim k = Dim::min(m, columnsOf(factors));
    const Val square = resized(factors, k, k);
    const Val change = pickRows(*d(op.getInput()), b(op.getPermutation()));
    const Val y = b.triangularSolve(square, rowRange(change, 0, k), true, true);
    // The lower triangle does not depend on the last pivot. Without it, a determinant has its
    // derivative at a matrix that lacks one rank.
    const Val isLast = eq(b.iota(i32, square.shape(), square.rank() - 2) + 1, b.size(k, i32));
    const Val sizes = abs(stopGradient(square));
    const Val cancelled =
        b.reduce(ir::Combiner::add, transposed(lowerPart(sizes)) * sizes, sizes.rank() - 2);
    const Val upper = withoutNoise(square, cancelled);
    const Val lower =
        lowerPart(overUpper(columnRange(y, 0, k), select(isLast, square.like(1), upper)));
    const Val du = upperPart(y - matmul(lower, upperPart(rowRange(factors, 0, k))));
    const Val dl = lower + matmul(lowerPart(square), lower);
    const Val top = resized(dl, k, columnsOf(factors)) + du;
    if (m == k) return {top, {}, {}};
    const Val rest =
        rowRange(change, k, m) - matmul(columnRange(rowRange(factors, k, m), 0, k), du);
    const Val bottom =
        resized(overUpper(columnRange(rest, 0, k), upper), m - k, columnsOf(factors));
    return {b.concatenate({top, bottom}, top.rank() - 2), {}, {}};
  }

  static Values batch(Batch& v, Op op) { return listOf(v.b.lu(v(op.getInput()))); }
};

/// The tangent of a unitary matrix, given that of its first columns. The others span what is left,
/// and turn no more than they must.
Val completed(Val whole, Val first) {
  const Dim k = columnsOf(first);
  if (columnsOf(whole) == k) return first;
  const Val rest = columnRange(whole, k, columnsOf(whole));
  const Val change = -matmul(columnRange(whole, 0, k), matmul(adjoint(first), rest));
  return whole.builder().concatenate({first, change}, whole.rank() - 1);
}

/// The same for a product of as many reflections as `first` has columns, which fixes how the others
/// turn: Q - I has no greater rank, so that Q2 - I2 = (Q1 - I1) Z with Z = (Q11 - I)^-1 Q12.
Val completedByReflections(Val whole, Val first) {
  Builder& b = whole.builder();
  const Dim k = columnsOf(first);
  const Dim m = columnsOf(whole);
  if (m == k) return first;
  const Val q1 = columnRange(whole, 0, k);
  const Val q2 = columnRange(whole, k, m);
  const Val identity = identityLike(rowRange(q1, 0, k));
  const Val corner = rowRange(q1, 0, k) - identity;

  // LAPACK skips the reflection of a column that is already zero below the diagonal, but reflects
  // any column near it, so Q is discontinuous there. The derivative is then that of the branch on
  // which the extra columns rotate least.
  const Val pivots = abs(b.lu(stopGradient(corner))[0]);
  const Val skipped =
      b.reduce(ir::Combiner::any, isZero(depthIn(pivots)) & (pivots < std::sqrt(epsilonOf(whole))),
               {whole.rank() - 2, whole.rank() - 1});
  const auto [factors, swaps, order] = b.lu(select(alongBatch(skipped, corner), identity, corner));
  const Val top = rowRange(q2, 0, k);
  const Val rhs = pickRows(zeroUnless(~alongBatch(skipped, top), top), order);
  const Val z =
      b.triangularSolve(factors, b.triangularSolve(factors, rhs, true, true), false, false);

  const Val outward = matmul(adjoint(q2), first);
  const Val back = adjoint(outward) + matmul(matmul(adjoint(q1), first), z);
  const Val change = matmul(matmul(q2, outward), z) - matmul(matmul(q2, adjoint(z)), back) -
                     matmul(q1, adjoint(outward));
  return b.concatenate({first, change}, whole.rank() - 1);
}

struct QrRules {
  using Op = ir::QrOp;

  /// Q^H dA R^-1 = Q^H dQ + dR R^-1, an anti-Hermitian matrix and an upper triangle whose diagonal
  /// is real.
  static Tangents jvp(Jvp& d, Op op) {
    const Val change = *d(op.getInput());
    const Dim k = Dim::min(rowsOf(change), columnsOf(change));
    const Val whole = d.b(op.getQ());
    const Val q = columnRange(whole, 0, k);
    const Val r = rowRange(d.b(op.getR()), 0, k);
    const Val square = columnRange(r, 0, k);
    const Val lengths = d.b.reduce(ir::Combiner::add, abs(stopGradient(square)), r.rank() - 2);
    const Val moved = overUpper(columnRange(change, 0, k), withoutNoise(square, lengths));
    const Val both = matmul(adjoint(q), moved);
    const Val depth = depthIn(both);
    const Val lower = *where(depth > 0, both, where(isZero(depth), both * 0.5));
    const Val turn = lower - adjoint(lower);
    const Val dq = rowsOf(q) == k ? matmul(q, turn) : moved + matmul(q, turn - both);
    const Val dr =
        columnsOf(r) == k ? matmul(both - turn, r) : matmul(adjoint(q), change) - matmul(turn, r);
    return {completedByReflections(whole, dq),
            resized(upperPart(dr), columnsOf(whole), columnsOf(r))};
  }

  static Values batch(Batch& v, Op op) { return listOf(v.b.qr(v(op.getInput()), op.getFull())); }
};

/// The real part of the diagonal of x^H y, without the rest of that product.
Val diagonalOfProduct(Val x, Val y) {
  return x.builder().reduce(ir::Combiner::add, real(conj(x) * y), x.rank() - 2);
}

struct EighRules {
  using Op = ir::EighOp;

  static Values expand(Builder& b, Op op) { return settleRepeatedValues(b, op); }

  /// With dV = V X:  V^H dA V = dW + X W - W X.
  static Tangents jvp(Jvp& d, Op op) {
    const Val v = d.b(op.getVectors());
    const Val moved = matmul(hermitianFromLower(*d(op.getInput())), v);
    const Val diagonal = matmul(adjoint(v), matmul(hermitianFromLower(d.b(op.getInput())), v));
    const Spectrum spectrum(d.b(op.getValues()));
    const Val inner = matmul(adjoint(v), moved);
    return {diagonalOfProduct(v, moved), matmul(v, spectrum.solve(inner, diagonal, -1))};
  }

  static Values batch(Batch& v, Op op) {
    return settledLike(op, listOf(v.b.eigh(v(op.getInput()))));
  }
};

struct SvdRules {
  using Op = ir::SvdOp;

  static Values expand(Builder& b, Op op) { return settleRepeatedValues(b, op); }

  /// With U^H dU = X + Y and V^H dV = X - Y:  U^H dA V = dS + (X S - S X) + (Y S + S Y), of which
  /// the last term is the anti-Hermitian part. What dA V has outside the span of U is dU S.
  static Tangents jvp(Jvp& d, Op op) {
    const Val change = *d(op.getInput());
    const Dim k = op.getS().getType().getShape().back();
    const Val allU = d.b(op.getU());
    const Val allV = adjoint(d.b(op.getVh()));
    const Val u = columnRange(allU, 0, k);
    const Val v = columnRange(allV, 0, k);
    const Spectrum spectrum(d.b(op.getS()));
    const Val diagonal = matmul(adjoint(u), matmul(d.b(op.getInput()), v));

    const Val moved = matmul(change, v);
    const Val inner = matmul(adjoint(u), moved);
    const Val hermitian = (inner + adjoint(inner)) * 0.5;
    const Val skew = inner - hermitian;
    Val together = spectrum.solve(hermitian, diagonal, -1);
    const Val apart = spectrum.solve(skew, diagonal, 1);
    // As in JAX, U takes the whole change in the phase of a pair of vectors.
    if (is_complex(u.dtype())) together = together + zeroUnless(isZero(depthIn(apart)), apart);
    Val du = matmul(u, together + apart);
    Val dv = matmul(v, together - apart);
    if (rowsOf(u) != k) du = du + spectrum.divide(moved - matmul(u, inner), diagonal, op.getFull());
    if (rowsOf(v) != k) {
      const Val outside = matmul(adjoint(change), u) - matmul(v, adjoint(inner));
      dv = dv + spectrum.divide(outside, diagonal, op.getFull());
    }
    return {completed(allU, du), diagonalOfProduct(u, moved), adjoint(completed(allV, dv))};
  }

  static Values batch(Batch& v, Op op) {
    return settledLike(op, listOf(v.b.svd(v(op.getInput()), op.getFull())));
  }
};

/// The inverse of the eigenvectors `v` of `a`, or NaN if two of its `values` may be equal: their
/// vectors then have no derivative, nor have the values if `a` is defective. How far rounding can
/// move a value is bounded element by element, which does not depend on how `a` is scaled.
Val inverseIfSimple(Val a, Val values, Val v) {
  Builder& b = v.builder();
  const Dim n = rowsOf(v);
  const auto [factors, swaps, order] = b.lu(v);
  const Val half = b.triangularSolve(factors, pickRows(identityLike(v), order), true, true);
  const Val inverse = b.triangularSolve(factors, half, false, false);

  const auto size = [](Val x) { return abs(stopGradient(x)); };
  const Val reach = b.reduce(ir::Combiner::add,
                             transposed(size(inverse)) * matmul(size(a), size(v)), v.rank() - 2);
  const Val largest = b.reduce(ir::Combiner::max, size(values), v.rank() - 2);
  const Val rounding =
      (ir::apply(ir::Elementwise::sqrt, b.size(n, reach.dtype())) + 1) * (2 * epsilonOf(v));
  const Val errors = (reach + alongBatch(largest, reach)) * rounding;
  const Val gaps = size(inEachRow(values, n) - inEachColumn(values, n));
  const Val areApart =
      isZero(depthIn(gaps)) | (gaps > inEachRow(errors, n) + inEachColumn(errors, n));
  const Val isSimple = b.reduce(ir::Combiner::all, areApart, {v.rank() - 2, v.rank() - 1});
  // A factor, unlike a choice, also reaches the derivatives of the inverse.
  return inverse * notANumberUnless(isSimple, v.like(1));
}

struct EigRules {
  using Op = ir::EigOp;

  /// `dv` plus the multiple of each column of `v` that keeps its length 1 and its largest element
  /// real. That element is told from others of its size by an imaginary part of exactly zero.
  static Val normalized(Val v, Val dv) {
    Builder& b = v.builder();
    const Dim n = rowsOf(v);
    const int64_t rows = v.rank() - 2;
    const Val fixed = stopGradient(v);
    const Val sizes = zeroUnless(isZero(imag(fixed)), abs(real(fixed)));
    const Val numbers = b.iota(i32, v.shape(), rows);
    const Val isLargest = eq(sizes, inEachRow(b.reduce(ir::Combiner::max, sizes, rows), n));
    const Val first = b.reduce(ir::Combiner::min, select(isLargest, numbers, b.size(n, i32)), rows);
    const auto atLargest = [&](Val x) {
      return b.reduce(ir::Combiner::add, zeroUnless(eq(numbers, inEachRow(first, n)), x), rows);
    };
    const Val multiples =
        complex(diagonalOfProduct(v, dv), atLargest(imag(dv)) / atLargest(real(v)));
    return dv - v * inEachRow(multiples, n);
  }

  /// With dV = V X:  V^-1 dA V = dW + X W - W X. Gives dW and dV.
  static std::array<Val, 2> motion(Val a, Val change, Val values, Val v) {
    const Dim n = rowsOf(v);
    const Val inverse = inverseIfSimple(a, values, v);
    const Val moved = matmul(change, v);
    const Val isDiagonal = isZero(depthIn(v));
    const Val gaps = select(isDiagonal, v.like(1), inEachRow(values, n) - inEachColumn(values, n));
    const Val x = matmul(inverse, moved) * zeroUnless(~isDiagonal, 1 / gaps);
    return {v.builder().reduce(ir::Combiner::add, transposed(inverse) * moved, v.rank() - 2),
            normalized(v, matmul(v, x))};
  }

  /// The left vectors are the right ones of the adjoint.
  static Tangents jvp(Jvp& d, Op op) {
    const Val values = d.b(op.getValues());
    const Val a = as(values, d.b(op.getInput()));
    const Val change = as(values, *d(op.getInput()));
    const auto [dw, right] = motion(a, change, values, d.b(op.getRight()));
    return {dw, motion(adjoint(a), adjoint(change), conj(values), d.b(op.getLeft()))[1], right};
  }

  static Values batch(Batch& v, Op op) { return v.b.make<Op, 3>(v(op.getInput())); }
};

struct SchurRules {
  using Op = ir::SchurOp;

  static Values batch(Batch& v, Op op) { return v.b.make<Op, 2>(v(op.getInput())); }
};

struct HouseholderRules {
  using Op = ir::HouseholderOp;

  /// A reflection jumps where its column is already clear, as in the identity. So only JAX's raw
  /// `qr`, which asks for the reflections themselves, has the derivative of the loop that finds
  /// them.
  static Values expand(Builder& b, Op op) {
    if (op.getForm() != ir::MatrixForm::triangular) return {};
    return listOf(reflect(b(op.getInput()), op.getForm()));
  }

  static Tangents jvp(Jvp&, Op op) {
    failMissingRule(
        op, fmt::format("derivative in the {} form", ir::stringifyMatrixForm(op.getForm()).str()));
  }

  static Values batch(Batch& v, Op op) { return v.b.make<Op, 3>(v(op.getInput()), op.getForm()); }
};

struct DiagonalSylvesterRules {
  using Op = ir::DiagonalSylvesterOp;

  static Tangent jvp(Jvp& d, Op op) {
    if (isInfinitesimal(op)) return InfinitesimalRules::jvp(d, op);
    const Val y = d.b(op);
    Tangent rhs = d(op.getRhs()) - d(op.getRight()).map([&](Val x) { return matmul(y, x); });
    if (op.getLeft()) rhs = rhs - d(op.getLeft()).map([&](Val x) { return matmul(x, y); });
    return rhs.map([&](Val x) {
      return d.b.diagonalSylvester(x, op.getScale(), op.getRight(), op.getLeft());
    });
  }

  static void transpose(Cotangents& t, Op op, Val ct) {
    if (isInfinitesimal(op)) return InfinitesimalRules::transpose(t, op, ct);
    if (llvm::any_of(op->getOperands().drop_front(), [&](Value x) { return t.isLinear(x); }))
      failNotLinear(op);
    const Val right = transposed(t.b(op.getRight()));
    const Val left = op.getLeft() ? transposed(t.b(op.getLeft())) : Val();
    t.add(op.getRhs(), t.b.diagonalSylvester(ct, op.getScale(), right, left));
  }

  static Val batch(Batch& v, Op op) {
    if (isInfinitesimal(op)) return InfinitesimalRules::batch(v, op);
    const Values all = v.all(op->getOperands());
    return v.b.diagonalSylvester(all[0], all[1], all[2], op.getLeft() ? all[3] : Value());
  }
};

} // namespace

void loadFactorizationRules(mlir::MLIRContext* context) {
  attachRules<CholeskyRules, TriangularSolveRules, LuRules, QrRules, EighRules, SvdRules, EigRules,
              SchurRules, HouseholderRules, DiagonalSylvesterRules>(context);
}

} // namespace top::transforms
