/// @file
/// Products of vectors and matrices.
#pragma once

#include <top/array.h>

namespace top {

/// Which axes of its operands `dot_general` pairs up.
struct DotDims {
  /// The pairs of axes that are summed over. @{
  Axes lhs_contracting, rhs_contracting;
  /// @}
  /// The pairs of axes that are kept, as a batch. @{
  // NOLINTNEXTLINE(readability-redundant-member-init): spares users a warning if left out.
  Axes lhs_batch = {}, rhs_batch = {};
  /// @}
};
/// Any contraction. The result's axes are the batch, then the rest of `lhs`, then of `rhs`.
Array dot_general(const Operand& lhs, const Operand& rhs, const DotDims& dims);

/// The product of matrices in the last two axes, with the others broadcast. A vector is a row on
/// the left and a column on the right.
Array matmul(const Operand& a, const Operand& b);
/// Contracts the last axis of `a` with the last but one of `b`, or with its only one.
Array dot(const Operand& a, const Operand& b);
/// The sum of `conj(a) * b` over all elements.
Array vdot(const Operand& a, const Operand& b);
/// Each element of `a` times each of `b`, as a matrix.
Array outer(const Operand& a, const Operand& b);

/// Contracts the last `count` axes of `a` with the first of `b`, or the given axes pairwise. @{
Array tensordot(const Operand& a, const Operand& b, std::int64_t count = 2);
Array tensordot(const Operand& a, const Operand& b, const Axes& a_axes, const Axes& b_axes);
/// @}
/// Contracts the last axis of each.
Array inner(const Operand& a, const Operand& b);
/// The Kronecker product.
Array kron(const Operand& a, const Operand& b);
/// The cross product of the vectors of three elements along the last axis.
Array cross(const Operand& a, const Operand& b);

} // namespace top
