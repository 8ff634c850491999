// What the functions of `top::linalg` share.
#pragma once

#include <top/array.h>

namespace top::detail {

/// `a` as floats or complex numbers. Throws unless it holds matrices, or square ones.
Array as_matrices(const Array& a);
Array as_square(const Array& a);
Array adjoint(const Array& a);
/// The identity matrices of the type and shape of `a`.
Array identity_like(const Array& a);

/// The two sides of a x = b, in one dtype. `b` holds matrices, in the batch that both broadcast to.
struct System {
  /// `a` may have any number of columns.
  System(const Array& matrix, const Array& rhs);
  /// What the caller wants for `x`, the solution for `b`.
  [[nodiscard]] Array solution(const Array& x) const;

  Array a, b;

private:
  bool is_vector_;
};

} // namespace top::detail
