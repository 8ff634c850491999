// Calls of the runtime's Fourier transforms and of LAPACK. runtime/src/numeric/ has the other side.
// LAPACK reads each matrix transposed. Its workspace is a result, so that it lies in the arena.
#include "expand/composites.h"

#include <top/ir/matrices.h>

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

/// `flags`, one for each matrix, in the shape of `like`.
Val spread(Val flags, Val like) {
  return like.builder().broadcast(flags, like.shape(), llvm::to_vector(llvm::seq(flags.rank())));
}

Val notANumberUnless(Val succeeded, Val x) {
  return x.builder().select(spread(succeeded, x), x, notANumber(x));
}

/// Whether each matrix is finite. LAPACK's iterations may never end on one that is not.
Val allFinite(Val matrix) {
  Val finite = ir::apply(ir::Elementwise::is_finite, realPart(matrix));
  if (is_complex(matrix.dtype()))
    finite =
        finite & ir::apply(ir::Elementwise::is_finite, ir::apply(ir::Elementwise::imag, matrix));
  return matrix.builder().reduce(ir::Combiner::all, finite, {matrix.rank() - 2, matrix.rank() - 1});
}

Val isZero(Val x) { return eq(x, x.like(0)); }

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
                           .of("eigh", transposed(zeroUnless(spread(finite, input), input)),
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
          .of("svd", transposed(zeroUnless(spread(finite, input), input)),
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

} // namespace top::codegen
