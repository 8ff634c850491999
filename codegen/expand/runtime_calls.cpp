// Calls of the runtime's Fourier transforms and of LAPACK. runtime/src/numeric/ has the other side.
// LAPACK reads each matrix transposed. Its workspace is a result, so that it lies in the arena.
#include "expand/composites.h"

#include <top/ir/matrices.h>

#include <cfloat>

namespace top::codegen {
namespace {

using namespace ir::matrices;
using ir::ArrayType;
using ir::Builder;
using ir::Val;
using ir::Values;

/// The most matrices of a batch that are factorised at once, each with its own workspace.
constexpr int64_t mostWorkspaces = 64;
/// Room for the blocks of LAPACK's routines, which are no wider than this.
constexpr int64_t blockWidth = 64;

/// The types of the results of a call on `input`.
class Results {
public:
  explicit Results(Val input) : input_(input), dtype_(input.dtype()) {}

  Results& each(DType dtype, ir::ShapeRef sizes) {
    types_.push_back(input_.builder().arrayType(dtype, batched(input_, sizes)));
    return *this;
  }
  /// A matrix that is `rows` by `columns` to LAPACK.
  Results& matrix(Dim rows, Dim columns) { return each(dtype_, {columns, rows}); }
  Results& workspace(DType dtype, Dim size) {
    const Dim count = Dim::min(element_count(input_.shape().drop_back(2)), mostWorkspaces);
    types_.push_back(input_.builder().arrayType(dtype, {count, size + 1}));
    return *this;
  }

  [[nodiscard]] llvm::SmallVector<Val> of(llvm::StringRef routine, mlir::ValueRange inputs,
                                          llvm::StringRef config = "") const {
    Builder& b = input_.builder();
    return llvm::map_to_vector(
        b.hostCall(("top.lapack." + routine).str(), config, inputs, types_, /*pure=*/true),
        [&](mlir::Value result) { return b(result); });
  }

private:
  Val input_;
  DType dtype_;
  llvm::SmallVector<mlir::Type> types_;
};

Val isZero(Val x) { return eq(x, x.like(0)); }

/// Matrices that are safe to search and iterate on: LAPACK may never end, or run off an array, once
/// it meets a NaN. Those that are not finite become zeros, and those whose norms could overflow are
/// scaled down by a power of two.
class Tamed {
public:
  explicit Tamed(Val input) : finite(allFinite(input)) {
    const double limit = (real_dtype(input.dtype()) == f64 ? DBL_MAX : FLT_MAX) / room;
    isHuge_ = input.builder().reduce(ir::Combiner::any, pivotSize(input) > limit,
                                     {input.rank() - 2, input.rank() - 1});
    matrix = zeroUnless(alongBatch(finite, input), scaled(input, 1 / room));
  }

  /// A result that is proportional to the matrix, at the input's scale.
  [[nodiscard]] Val restored(Val x) const { return scaled(x, room); }

  Val finite, matrix;

private:
  [[nodiscard]] Val scaled(Val x, double factor) const {
    return x.builder().select(alongBatch(isHuge_, x), x * factor, x);
  }

  static constexpr double room = 0x1p20;
  Val isHuge_;
};

/// The runtime's `eig` on finite matrices: t, values, parts, left, right and `info`.
llvm::SmallVector<Val> callQrIteration(Val input, char leftJob, bool wantsRight) {
  const Dim n = rowsOf(input);
  const DType dtype = input.dtype();
  return Results(input)
      .matrix(n, n)
      .each(dtype, {n})
      .each(real_dtype(dtype), {is_complex(dtype) ? 2 * n : n})
      .matrix(n, leftJob == 'V' ? n : 0)
      .matrix(n, wantsRight ? n : 0)
      .each(i32, {})
      .workspace(dtype, 4 * n + (2 * n + blockWidth + 1) * blockWidth)
      .of("eig", transposed(input), std::string{leftJob, wantsRight ? 'V' : 'N'});
}

/// The complex eigenvectors of a real matrix, as rows. For a pair of values, LAPACK stores the real
/// part of the first one's vector and then its imaginary part.
Val unpackPairs(Val rows, Val imaginaryParts) {
  Builder& b = rows.builder();
  const Val signs = inEachColumn(imaginaryParts, columnsOf(rows));
  const int64_t axis = rows.rank() - 2;
  const Val real = b.select(signs < 0, movedAlong(rows, axis, 1), rows);
  const Val imaginary =
      b.select(signs > 0, movedAlong(rows, axis, -1), zeroUnless(signs < 0, -rows));
  return ir::apply(ir::Elementwise::complex, real, imaginary);
}

/// Looks through transposes: axis i of `array` is axis `order[i]` of what is returned.
Val untransposed(Val array, ir::Axes& order) {
  order = llvm::to_vector<4>(llvm::seq(array.rank()));
  while (auto transpose = array.getDefiningOp<ir::TransposeOp>()) {
    for (int64_t& axis : order) axis = transpose.getPermutation()[axis];
    array = array.builder()(transpose.getInput());
  }
  return array;
}

} // namespace

Val callFft(ir::FftKind kind, Val input, ArrayType result) {
  Builder& b = input.builder();
  const std::string name = ("top.fft." + ir::stringifyFftKind(kind)).str();
  if (kind == ir::FftKind::rfft || kind == ir::FftKind::irfft)
    return b(b.hostCall(name, "", input, result, /*pure=*/true)[0]);
  // Any axis can be transformed where it lies.
  ir::Axes order;
  const Val source = untransposed(input, order);
  return b.transpose(
      b.hostCall(name, std::to_string(order.back()), source, source.type(), /*pure=*/true)[0],
      order);
}

// The lower triangle is, to LAPACK, the upper one of the conjugate, whose factor is L^T.
Val callCholesky(Val input) {
  const Dim n = rowsOf(input);
  const auto results = Results(input).matrix(n, n).each(i32, {}).of("cholesky", input);
  const Val factor = results[0];
  // OpenBLAS does not report NaN, but one anywhere propagates to the factor's last element.
  const Dim corner = n - Dim::min(n, 1);
  const Val last = columnRange(rowRange(factor, corner, n), corner, n);
  const Val isNumber =
      input.builder().reduce(ir::Combiner::all, eq(last, last), {last.rank() - 2, last.rank() - 1});
  return zeroUnless(depthIn(factor) >= 0, notANumberUnless(isZero(results[1]) & isNumber, factor));
}

// A x = b is x^T A^T = b^T.
Val callTriangularSolve(Val matrix, Val rhs, bool lower, bool unitDiagonal) {
  ir::Axes order;
  const Val source = untransposed(matrix, order);
  std::swap(order[order.size() - 2], order.back());
  const bool flipped = llvm::is_sorted(order);
  const std::string config{lower != flipped ? 'U' : 'L', flipped ? 'T' : 'N',
                           unitDiagonal ? 'U' : 'N'};
  return Results(rhs)
      .matrix(columnsOf(rhs), rowsOf(rhs))
      .of("triangular_solve", {flipped ? source : matrix, rhs}, config)[0];
}

std::array<Val, 3> callLu(Val input) {
  const Dim m = rowsOf(input), n = columnsOf(input);
  const auto results = Results(input)
                           .matrix(m, n)
                           .each(i32, {Dim::min(m, n)})
                           .each(i32, {m})
                           .of("lu", transposed(input));
  return {transposed(results[0]), results[1], results[2]};
}

std::array<Val, 2> callQr(Val input, bool full, bool wantsVectors) {
  const Dim m = rowsOf(input), n = columnsOf(input), k = Dim::min(m, n), inner = full ? m : k;
  const auto results = Results(input)
                           .matrix(m, n)
                           .matrix(m, wantsVectors ? inner : 0)
                           .workspace(input.dtype(), k + (n + inner) * blockWidth)
                           .of("qr", transposed(input));
  const Val r = rowRange(transposed(results[0]), 0, inner);
  return {wantsVectors ? transposed(results[1]) : Val(), zeroUnless(depthIn(r) <= 0, r)};
}

std::array<Val, 2> callEigh(Val input, bool wantsVectors) {
  const Dim n = rowsOf(input), square = wantsVectors ? n * n : 0;
  const DType dtype = input.dtype(), real = real_dtype(dtype);
  // LAPACK's iterations may never end on a matrix that is not finite.
  const Val finite = allFinite(zeroUnless(depthIn(input) >= 0, input));
  // Applying the reflections in blocks needs a triangle of its own.
  const Dim blocks = (n + (wantsVectors ? blockWidth + 1 : 0)) * blockWidth;
  const auto results = Results(input)
                           .matrix(n, n)
                           .each(real, {n})
                           .each(i32, {})
                           .workspace(dtype, 2 * square + 6 * n + blocks)
                           .workspace(real, is_complex(dtype) ? 2 * square + 5 * n : 0)
                           .workspace(i32, 5 * n + 2)
                           .of("eigh", transposed(zeroUnless(alongBatch(finite, input), input)),
                               wantsVectors ? "V" : "N");
  const Val succeeded = finite & isZero(results[2]);
  return {notANumberUnless(succeeded, results[1]),
          wantsVectors ? notANumberUnless(succeeded, transposed(results[0])) : Val()};
}

std::array<Val, 3> callSvd(Val input, bool full, bool wantsVectors) {
  Builder& b = input.builder();
  const Dim m = rowsOf(input), n = columnsOf(input), k = Dim::min(m, n);
  const Dim kept = wantsVectors ? k : 0;
  full = full && wantsVectors;
  const DType dtype = input.dtype(), real = real_dtype(dtype);
  const Val finite = allFinite(input);
  const char* job = full ? "A" : "S";
  const auto results =
      Results(input)
          .matrix(m, full ? m : kept)
          .each(real, {k})
          .matrix(full ? n : kept, n)
          .each(i32, {})
          .workspace(dtype, m * n)
          .workspace(dtype, 4 * k * kept + 10 * k + (m + n + blockWidth + 1) * blockWidth)
          .workspace(real, is_complex(dtype) ? 7 * k + kept * (5 * k + 2 * Dim::max(m, n)) : 0)
          .workspace(i32, 8 * k)
          .of("svd", transposed(zeroUnless(alongBatch(finite, input), input)),
              wantsVectors ? job : "N");
  const Val succeeded = finite & isZero(results[3]);
  const auto vectors = [&](Val stored) {
    if (!wantsVectors) return Val();
    const Val matrix = notANumberUnless(succeeded, transposed(stored));
    // LAPACK writes nothing for an empty matrix.
    return k.is_static() ? matrix : b.select(isZero(b.size(k)), identityLike(matrix), matrix);
  };
  return {vectors(results[0]), notANumberUnless(succeeded, results[1]), vectors(results[2])};
}

std::array<Val, 3> callHouseholder(Val input, ir::MatrixForm form) {
  const Dim m = rowsOf(input), n = columnsOf(input);
  const DType dtype = input.dtype();
  const bool pivots = form == ir::MatrixForm::pivoted;
  const auto call = [&](Val matrix) {
    return Results(input)
        .matrix(m, n)
        .each(dtype, {isSimilarity(form) ? Dim::max(n - 1, 0) : Dim::min(m, n)})
        .each(i32, {pivots ? n : 0})
        .workspace(dtype, 3 * n + (n + blockWidth + 1) * blockWidth)
        .workspace(real_dtype(dtype), 2 * n)
        .of("householder", transposed(matrix),
            llvm::StringRef("QPHT").substr(static_cast<size_t>(form), 1));
  };
  if (!pivots) {
    const auto results = call(input);
    return {transposed(results[0]), results[1],
            input.builder().iota(i32, batched(input, {n}), input.rank() - 2)};
  }
  const Tamed tamed(input);
  const auto results = call(tamed.matrix);
  const Val stored = transposed(results[0]);
  const Val packed = input.builder().select(depthIn(stored) > 0, stored, tamed.restored(stored));
  return {notANumberUnless(tamed.finite, packed), notANumberUnless(tamed.finite, results[1]),
          results[2]};
}

std::array<Val, 3> callEig(Val input, bool wantsLeft, bool wantsRight) {
  const Tamed tamed(input);
  const auto results = callQrIteration(tamed.matrix, wantsLeft ? 'V' : 'N', wantsRight);
  const Val succeeded = tamed.finite & isZero(results[5]);
  const bool isReal = !is_complex(input.dtype());
  const Val values =
      isReal ? ir::apply(ir::Elementwise::complex, results[1], results[2]) : results[1];
  const auto vectors = [&](Val rows) {
    return notANumberUnless(succeeded, transposed(isReal ? unpackPairs(rows, results[2]) : rows));
  };
  return {notANumberUnless(succeeded, tamed.restored(values)),
          wantsLeft ? vectors(results[3]) : Val(), wantsRight ? vectors(results[4]) : Val()};
}

std::array<Val, 2> callSchur(Val input, bool wantsVectors) {
  const Tamed tamed(input);
  const auto results = callQrIteration(tamed.matrix, 'S', wantsVectors);
  const Val succeeded = tamed.finite & isZero(results[5]);
  return {notANumberUnless(succeeded, tamed.restored(transposed(results[0]))),
          wantsVectors ? notANumberUnless(succeeded, transposed(results[4])) : Val()};
}

} // namespace top::codegen
