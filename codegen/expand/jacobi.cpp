// The eigenvalues and singular values of many small real matrices, by Jacobi's rotations. Each
// element of a matrix is an array over the batch, so a sweep is one kernel whose lanes are
// different matrices.
#include "expand/composites.h"

#include <top/ir/matrices.h>

namespace top::codegen {
namespace {

using namespace ir::matrices;
using ir::Builder;
using ir::Elementwise;
using ir::Val;

/// Convergence is quadratic, and takes about six sweeps.
constexpr int mostSweeps = 30;

Val magnitude(Val x) { return ir::apply(Elementwise::abs, x); }
Val root(Val x) { return ir::apply(Elementwise::sqrt, x); }

/// The power of two that a matrix's largest element is scaled to. It is as large as lets the test
/// for convergence take fourth powers, which leaves the most room for small elements.
double headroom(DType dtype) {
  return std::exp2(std::floor(std::log2(dtypes::limits(dtype).largest) / 4) - 3);
}

/// A smaller element off the diagonal counts as zero, since its square may underflow.
Val isSignificant(Val x) {
  return magnitude(x) > 4 * std::sqrt(dtypes::limits(x.dtype()).smallest);
}

/// Matrices as columns of elements, each divided by its `scale` and multiplied by the headroom.
struct Scaled {
  int64_t rows, columns;
  ir::Values elements;
  Val scale; ///< Infinite for a matrix that holds an infinity or a NaN.

  explicit Scaled(Val input) : rows(rowsOf(input).value()), columns(columnsOf(input).value()) {
    Builder& b = input.builder();
    for (const int64_t j : llvm::seq(columns))
      for (const int64_t i : llvm::seq(rows))
        elements.push_back(
            b.reshape(columnRange(rowRange(input, i, i + 1), j, j + 1), batched(input, {})));
    Val largest = magnitude(b(elements[0]));
    for (const mlir::Value element : llvm::drop_begin(elements))
      largest = ir::apply(Elementwise::max, largest, magnitude(b(element)));
    scale = exactScale(largest);
    for (mlir::Value& element : elements) element = b(element) / scale * headroom(input.dtype());
  }
};

/// The rotation that makes [[a, c], [c, b]] diagonal, or none where it is not `needed`.
struct Rotation {
  Val tangent, cosine, sine;

  Rotation(Val a, Val b, Val c, Val needed) {
    const Val half = (b - a) / 2, length = root(half * half + c * c);
    tangent = zeroUnless(needed, c / (half + a.builder().select(half < 0, -length, length)));
    cosine = 1 / root(1 + tangent * tangent);
    sine = cosine * tangent;
  }

  void turn(mlir::Value& x, mlir::Value& y) const {
    const Val first = cosine.builder()(x), second = cosine.builder()(y);
    x = cosine * first - sine * second;
    y = sine * first + cosine * second;
  }
};

/// Applies `rotate` to each pair of columns, until it finds none that needs it in any matrix. A
/// matrix that has converged stays as it is, so its result does not depend on the others.
ir::Values sweep(Builder& b, const Scaled& matrices,
                 llvm::function_ref<Val(ir::Values&, int64_t, int64_t)> rotate) {
  ir::Values inits = matrices.elements;
  inits.append({b.scalar(bool_, 1), b.scalar(i32, 0)});
  const auto test = [&](mlir::ValueRange state) {
    return ir::Values{b(state.drop_back().back()) & (b(state.back()) < mostSweeps)};
  };
  ir::Values results = b.whileLoop(inits, test, [&](mlir::ValueRange state) {
    ir::Values next = state.drop_back(2);
    Val changed = b.zeros(matrices.scale.type().withDtype(bool_));
    for (const int64_t p : llvm::seq(matrices.columns))
      for (const int64_t q : llvm::seq(p + 1, matrices.columns))
        changed = changed | rotate(next, p, q);
    next.append({b.reduce(ir::Combiner::any, changed, ir::otherAxes(changed.rank(), {})),
                 b(state.back()) + 1});
    return next;
  });
  results.pop_back_n(2);
  return results;
}

/// The values in ascending or descending order along a new last axis, at the matrices' own scale.
Val ordered(llvm::SmallVector<Val> values, Val scale, bool descending) {
  for (size_t end = values.size(); end > 1; --end)
    for (size_t i = 1; i < end; ++i) {
      const Val x = values[i - 1], y = values[i];
      values[i - 1] = ir::apply(descending ? Elementwise::max : Elementwise::min, x, y);
      values[i] = ir::apply(descending ? Elementwise::min : Elementwise::max, x, y);
    }
  const Val finite = ir::apply(Elementwise::is_finite, scale);
  const ir::Values columns = llvm::map_to_vector(values, [&](Val value) -> mlir::Value {
    return inEachColumn(
        scale.builder().select(finite, value / headroom(scale.dtype()) * scale, notANumber(value)),
        1);
  });
  return scale.builder().concatenate(columns, scale.rank());
}

} // namespace

Val exactScale(Val size) {
  Builder& b = size.builder();
  const int fraction = dtypes::info(size.dtype()).fraction_bits;
  const Val bits = b.bitcast(size, size.dtype() == f32 ? i32 : i64);
  const Val power =
      b.bitcast(bits & b.fullInteger(bits.type(), -(int64_t{1} << fraction)), size.dtype());
  return ir::apply(Elementwise::max, power, power.like(dtypes::limits(size.dtype()).smallest));
}

// One-sided: the rotations make the columns orthogonal, and their lengths are the values.
Val jacobiSingularValues(Val input) {
  Builder& b = input.builder();
  const Scaled matrices(rowsOf(input) < columnsOf(input) ? transposed(input) : input);
  const int64_t rows = matrices.rows;
  const double epsilon = dtypes::limits(input.dtype()).epsilon;
  const auto inner = [&](const ir::Values& all, int64_t p, int64_t q) {
    Val sum = b(all[p * rows]) * b(all[q * rows]);
    for (const int64_t i : llvm::seq<int64_t>(1, rows))
      sum = sum + b(all[p * rows + i]) * b(all[q * rows + i]);
    return sum;
  };
  const ir::Values result = sweep(b, matrices, [&](ir::Values& all, int64_t p, int64_t q) {
    const Val first = inner(all, p, p), second = inner(all, q, q), both = inner(all, p, q);
    const Val needed =
        (both * both > first * second * (16 * epsilon * epsilon)) & isSignificant(both);
    const Rotation rotation(first, second, both, needed);
    for (const int64_t i : llvm::seq(rows)) rotation.turn(all[p * rows + i], all[q * rows + i]);
    return needed;
  });
  // Each column is scaled for itself, or the squares of a short one would underflow.
  const auto lengthOf = [&](int64_t j) {
    ir::Values column(llvm::ArrayRef(result).slice(j * rows, rows));
    Val largest = matrices.scale.like(dtypes::limits(input.dtype()).smallest);
    for (const mlir::Value element : column)
      largest = ir::apply(Elementwise::max, largest, magnitude(b(element)));
    for (mlir::Value& element : column) element = b(element) / largest;
    return root(inner(column, 0, 0)) * largest;
  };
  return ordered(llvm::map_to_vector(llvm::seq(matrices.columns), lengthOf), matrices.scale, true);
}

Val jacobiEigenvalues(Val input) {
  Builder& b = input.builder();
  const Scaled matrices(zeroUnless(depthIn(input) >= 0, input));
  const int64_t n = matrices.rows;
  const auto lower = [&](int64_t i, int64_t j) { return std::min(i, j) * n + std::max(i, j); };
  const double epsilon = dtypes::limits(input.dtype()).epsilon;
  const ir::Values result = sweep(b, matrices, [&](ir::Values& all, int64_t p, int64_t q) {
    const Val first = b(all[lower(p, p)]), second = b(all[lower(q, q)]), both = b(all[lower(p, q)]);
    const Val needed =
        (both * both > magnitude(first * second) * (epsilon * epsilon)) & isSignificant(both);
    const Rotation rotation(first, second, both, needed);
    all[lower(p, p)] = first - rotation.tangent * both;
    all[lower(q, q)] = second + rotation.tangent * both;
    all[lower(p, q)] = zeroUnless(~needed, both);
    for (const int64_t i : llvm::seq(n))
      if (i != p && i != q) rotation.turn(all[lower(i, p)], all[lower(i, q)]);
    return needed;
  });
  return ordered(
      llvm::map_to_vector(llvm::seq(n), [&](int64_t i) { return b(result[lower(i, i)]); }),
      matrices.scale, false);
}

} // namespace top::codegen
