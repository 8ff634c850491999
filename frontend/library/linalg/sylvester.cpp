// What is solved column by column in the triangle of a complex Schur form. That form has no
// derivative, so these take theirs from their equations.
#include "core/floats.h"
#include "library/linalg/matrices.h"
#include "transform/staging.h"

#include <top/control.h>
#include <top/creation.h>
#include <top/custom.h>
#include <top/implicit.h>
#include <top/layout.h>
#include <top/linalg.h>
#include <top/products.h>

#include <cmath>

namespace top::linalg {
using namespace detail;

namespace {

Schur complex_schur(const Array& a) { return schur(is_complex(a.dtype()) ? a : complex(a, 0)); }

Array as_dtype_of(const Array& x, const Array& like) {
  return is_complex(like.dtype()) ? x : real(x);
}

Array column_of(const Array& x, const Array& j) { return expand_dims(x(ellipsis, j), -1); }

Array with_column(const Array& x, const Array& j, const Array& column) {
  return x.at(ellipsis, j).set(squeeze(column, -1));
}

/// The `j`th element of each diagonal, as a matrix of 1 by 1.
Array pivot_of(const Array& x, const Array& j) { return expand_dims(x(ellipsis, j, j), {-2, -1}); }

Array bartels_stewart(const Array& a, const Array& b, const Array& c) {
  const Schur left = complex_schur(a), right = complex_schur(b);
  const Array rhs = matmul(matmul(adjoint(left.z), c), right.z);
  const auto next = [&](const Array& j, const Array& y) {
    const Array shifted = left.t + pivot_of(right.t, j) * identity_like(left.t);
    return with_column(
        y, j, triangular_solve(shifted, column_of(rhs, j) - matmul(y, column_of(right.t, j))));
  };
  const Array y = top::fori_loop(0, c.shape(-1), next, zeros_like(rhs));
  return as_dtype_of(matmul(matmul(left.z, y), adjoint(right.z)), c);
}

/// Björck and Hammarling's recurrence.
Array root_by_schur(const Array& a) {
  const Schur form = complex_schur(a);
  const Array identity = identity_like(form.t), rows = iota(i64, {a.shape(-1), 1});
  const auto next = [&](const Array& j, const Array& root) {
    // Two zero eigenvalues leave an element open. The check below tells whether any value will do.
    const Array shifted = root + pivot_of(root, j) * identity;
    const Array above = triangular_solve(where(shifted == 0, identity, shifted),
                                         where(rows < j, column_of(form.t, j), 0));
    return with_column(root, j, where(rows < j, above, column_of(root, j)));
  };
  const Array triangle =
      top::fori_loop(0, a.shape(-1), next, embed_diag(sqrt(extract_diag(form.t))));
  const Array root = as_dtype_of(matmul(matmul(form.z, triangle), adjoint(form.z)), a);
  const double allowed = std::pow(dtypes::limits(real_dtype(a.dtype())).epsilon, 2.0 / 3);
  const Array is_root = matrix_norm(matmul(root, root) - a) <=
                        allowed * sqrt(Operand(a.shape(-1))) * square(matrix_norm(root));
  return where(expand_dims(is_root, {-2, -1}), root, NAN);
}

Array principal_root(const Array& matrix) {
  const auto rule = [](const Array& a, const Array& da) {
    const Array root = principal_root(a);
    return std::pair(root, solve_sylvester(root, root, da));
  };
  return top::custom_jvp(root_by_schur, rule)(matrix);
}

} // namespace

Array solve_sylvester(const Operand& a, const Operand& b, const Operand& c) {
  return transformation(
             "linalg::solve_sylvester", a.where(),
             [&] {
               if (as_matrices(c).shape(-2) != as_square(a).shape(-1) ||
                   c.shape(-1) != as_square(b).shape(-1))
                 fail(ErrorKind::shape_mismatch, "a x + x b cannot be {}, for {} and {}", c.spec(),
                      a.spec(), b.spec());
               const Type type{inexact(promote({a, b, c})).dtype, false};
               const auto wide = [&](const Array& x) { return to_single_or_wider(cast(x, type)); };
               const Array left = wide(a), right = wide(b);
               const auto apply = [&](const Array& x) {
                 return matmul(left, x) + matmul(x, right);
               };
               const Array x = top::custom_linear_solve(
                   apply, broadcast_to(wide(c), apply(wide(c)).shape()),
                   [&](const auto&, const Array& rhs) { return bartels_stewart(left, right, rhs); },
                   [&](const auto&, const Array& rhs) {
                     return bartels_stewart(matrix_transpose(left), matrix_transpose(right), rhs);
                   });
               return trees_of(Tree::make(cast(x, type)));
             })
      .front()
      .take<Array>();
}

Array sqrtm(const Operand& a) {
  return operation("linalg::sqrtm", a.where(), [&] {
    return convert(principal_root(to_single_or_wider(as_square(a))), as_square(a).dtype());
  });
}

} // namespace top::linalg
