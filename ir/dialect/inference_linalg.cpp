// The type rules of reductions and linear algebra.
#include "dialect/inference.h"

#include <top/ir/matrices.h>

namespace top::ir {

using enum ErrorKind;

namespace {

Dim rowsOf(ArrayType matrix) { return matrix.getShape().drop_back().back(); }
Dim columnsOf(ArrayType matrix) { return matrix.getShape().back(); }
Dim diagonalOf(ArrayType matrix) { return Dim::min(rowsOf(matrix), columnsOf(matrix)); }

/// The leading axes of `matrix`, then `sizes`.
Shape batched(ArrayType matrix, ShapeRef sizes) {
  Shape shape = matrix.getShape().drop_back(2).vec();
  llvm::append_range(shape, sizes);
  return shape;
}

ArrayType spectrumOf(ArrayType matrix) {
  return matrix.withDtype(real_dtype(matrix.getDtype()))
      .withShape(batched(matrix, {diagonalOf(matrix)}));
}

} // namespace

ArrayType Inference::reduce(ArrayType input, AxesRef axes) const {
  expectAxes(axes, input);
  expectAscending("axes", axes);
  Shape shape;
  for (const int64_t axis : otherAxes(input.getRank(), axes))
    shape.push_back(input.getShape()[axis]);
  return input.withShape(shape);
}

ArrayType Inference::dot(ArrayType lhs, ArrayType rhs, const DotAxes& axes) {
  expectSameDtype(lhs, rhs);
  expectNumeric(lhs);
  expectAxes(llvm::to_vector(llvm::concat<const int64_t>(axes.lhsBatch, axes.lhsContracting)), lhs);
  expectAxes(llvm::to_vector(llvm::concat<const int64_t>(axes.rhsBatch, axes.rhsContracting)), rhs);
  const auto expectPaired = [&](const char* verb, AxesRef left, AxesRef right) {
    if (left.size() != right.size())
      reject(invalid_argument, "cannot {} axes {} with axes {}", verb, left, right);
    for (auto [l, r] : llvm::zip(left, right))
      if (lhs.getShape()[l] != rhs.getShape()[r])
        reject(shape_mismatch, "cannot {} {} with {}: {} != {}", verb, lhs, rhs, lhs.getShape()[l],
               rhs.getShape()[r]);
  };
  expectPaired("batch", axes.lhsBatch, axes.rhsBatch);
  expectPaired("contract", axes.lhsContracting, axes.rhsContracting);

  Shape shape;
  for (const int64_t axis : axes.lhsBatch) shape.push_back(lhs.getShape()[axis]);
  for (const int64_t axis : otherAxes(lhs.getRank(), axes.lhsBatch, axes.lhsContracting))
    shape.push_back(lhs.getShape()[axis]);
  for (const int64_t axis : otherAxes(rhs.getRank(), axes.rhsBatch, axes.rhsContracting))
    shape.push_back(rhs.getShape()[axis]);
  return shaped(lhs, shape);
}

ArrayType Inference::convolution(ArrayType input, ArrayType kernel, AxesRef strides,
                                 AxesRef dilations) {
  expectSameDtype(input, kernel);
  expectNumeric(input);
  if (input.getRank() < 3 || kernel.getRank() != input.getRank())
    reject(rank_mismatch,
           "expected [group,batch,space...,in] and [group,window...,in,out], but got {} and {}",
           input, kernel);
  const ShapeRef x = input.getShape();
  const ShapeRef w = kernel.getShape();
  if (x.front() != w.front())
    reject(shape_mismatch, "{} and {} differ in groups: {} != {}", input, kernel, x[0], w[0]);
  if (x.back() != w.drop_back().back())
    reject(shape_mismatch, "{} and {} differ in input channels: {} != {}", input, kernel, x.back(),
           w.drop_back().back());
  Shape shape{x[0], x[1]};
  llvm::append_range(shape, positions(x.drop_front(2).drop_back(), w.drop_front().drop_back(2),
                                      strides, dilations));
  shape.push_back(w.back());
  return shaped(input, shape);
}

ArrayType Inference::fft(FftKind kind, ArrayType input, Dim length) {
  const DType dtype = input.getDtype();
  if (kind == FftKind::rfft ? dtype != f32 && dtype != f64 : !is_complex(dtype))
    reject(dtype_mismatch, "`{}` takes {} arrays, but got {}", stringifyFftKind(kind),
           kind == FftKind::rfft ? "f32 or f64" : "complex", input);
  if (input.getRank() == 0) reject(rank_mismatch, "{} has no axis to transform", input);
  Shape shape = input.getShape().vec();
  const auto bins = [](Dim signal) { return signal == 0 ? signal : (signal / 2) + 1; };
  if (kind == FftKind::rfft) {
    shape.back() = bins(shape.back());
    return shaped(input.withDtype(dtype == f32 ? c64 : c128), shape);
  }
  if (kind != FftKind::irfft) return input;
  if (!mayBeEqual(shape.back(), bins(length)))
    reject(shape_mismatch, "a signal of length {} has {} frequencies, but got {}", length,
           bins(length), input);
  shape.back() = length;
  return shaped(input.withDtype(real_dtype(dtype)), shape);
}

ArrayType Inference::matrix(ArrayType input) const {
  if (!is_inexact(input.getDtype()))
    reject(dtype_mismatch, "takes floating-point or complex arrays, but got {}", input);
  if (input.getRank() < 2) reject(rank_mismatch, "expected a matrix, but got {}", input);
  return input;
}

ArrayType Inference::squareMatrix(ArrayType input) const {
  if (!llvm::all_equal(matrix(input).getShape().take_back(2)))
    reject(shape_mismatch, "expected a square matrix, but got {}", input);
  return input;
}

ArrayType Inference::triangularSolve(ArrayType matrix, ArrayType rhs) const {
  expectSameDtype(squareMatrix(matrix), rhs);
  if (matrix.getRank() != rhs.getRank())
    reject(rank_mismatch, "{} and {} differ in rank", matrix, rhs);
  if (matrix.getShape().drop_back() != rhs.getShape().drop_back())
    reject(shape_mismatch, "cannot solve {} for {}: only their last axes may differ", matrix, rhs);
  return rhs;
}

llvm::SmallVector<mlir::Type> Inference::lu(ArrayType input) const {
  const ArrayType indices = matrix(input).withDtype(i32);
  return {input, indices.withShape(batched(input, {diagonalOf(input)})),
          indices.withShape(batched(input, {rowsOf(input)}))};
}

llvm::SmallVector<mlir::Type> Inference::qr(ArrayType input, bool full) {
  const Dim rows = rowsOf(matrix(input));
  const Dim inner = full ? rows : diagonalOf(input);
  return {shaped(input, batched(input, {rows, inner})),
          input.withShape(batched(input, {inner, columnsOf(input)}))};
}

llvm::SmallVector<mlir::Type> Inference::eigh(ArrayType input) const {
  return {spectrumOf(squareMatrix(input)), input};
}

llvm::SmallVector<mlir::Type> Inference::svd(ArrayType input, bool full) {
  const Dim rows = rowsOf(matrix(input));
  const Dim columns = columnsOf(input);
  return {shaped(input, batched(input, {rows, full ? rows : diagonalOf(input)})), spectrumOf(input),
          shaped(input, batched(input, {full ? columns : diagonalOf(input), columns}))};
}

llvm::SmallVector<mlir::Type> Inference::eig(ArrayType input) {
  const DType dtype = real_dtype(squareMatrix(input).getDtype()) == f64 ? c128 : c64;
  const ArrayType vectors = shaped(input.withDtype(dtype), input.getShape());
  return {spectrumOf(input).withDtype(dtype), vectors, vectors};
}

llvm::SmallVector<mlir::Type> Inference::householder(ArrayType input, MatrixForm form) const {
  const Dim count = matrices::isSimilarity(form) ? Dim::max(rowsOf(squareMatrix(input)) - 1, 0)
                                                 : diagonalOf(matrix(input));
  return {input, input.withShape(batched(input, {count})),
          input.withDtype(i32).withShape(batched(input, {columnsOf(input)}))};
}

ArrayType Inference::diagonalSylvester(ArrayType rhs, ArrayType right, ArrayType left) const {
  const Dim rows = rowsOf(matrix(rhs));
  const Dim columns = columnsOf(rhs);
  expectType("the right matrix", right, rhs.withShape(batched(rhs, {columns, columns})));
  if (left) expectType("the left matrix", left, rhs.withShape(batched(rhs, {rows, rows})));
  return rhs;
}

} // namespace top::ir
