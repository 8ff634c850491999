// Sparse matrices and GMRES, against the dense calls.
#include "expect.h"

using namespace top;
using test::doubles;

namespace {

constexpr int n = 40;

/// Not symmetric, with zeros on its diagonal and some entries given twice.
SparseMatrix matrix_of(const Array& values) {
  const Array i = arange(n);
  return sparse_matrix(values, concatenate({i, i, i}),
                       concatenate({(i + 1) % n, (i * i) % n, (3 * i + 5) % n}), {n, n});
}

Array entries() { return test::ramp({3 * n}) + 3 * (arange(3 * n) < n); }

} // namespace

TEST_CASE("a sparse matrix multiplies and solves as its dense form does") {
  const Array b = test::ramp({n, 2});
  const auto by_sparse = [&](const Array& v) {
    const SparseMatrix a = matrix_of(v);
    return sum(sin(linalg::solve(a, b))) + sum(sin(matmul(transpose(b), a))) +
           sum(cos(matmul(transpose(a), b(all, 0))));
  };
  const auto by_dense = [&](const Array& v) {
    const Array a = matrix_of(v).dense();
    return sum(sin(linalg::solve(a, b))) + sum(sin(matmul(transpose(b), a))) +
           sum(cos(matmul(transpose(a), b(all, 0))));
  };
  const Array v = entries();
  CHECK_CLOSE(by_sparse(v), by_dense(v), 1e-10);
  CHECK_CLOSE(jit(vmap(grad(by_sparse)))(stack({v, 2 * v})),
              vmap(grad(by_dense))(stack({v, 2 * v})), 1e-9);
  CHECK_CLOSE(jvp(grad(by_sparse), std::tuple(v), std::tuple(v * v)).second,
              jvp(grad(by_dense), std::tuple(v), std::tuple(v * v)).second, 1e-8);
  const SparseMatrix complex_matrix = matrix_of(complex(v, flip(v)).astype(c64));
  CHECK(allclose(matmul(complex_matrix, linalg::solve(complex_matrix, b.astype(f32))), b, 0, 1e-4));
}

TEST_CASE("bad sparse matrices") {
  const Array two = array({0, 1}), ones = doubles({1, 1});
  CHECK_CLOSE(sparse_matrix(doubles({1, 2}), 0 * two, 0 * two + 1, {1, 3}).dense(), {0, 3, 0});
  CHECK(all(isnan(linalg::solve(sparse_matrix(ones, two, 0 * two, {2, 2}), ones))));
  CHECK(all(isnan(linalg::solve(sparse_matrix(ones, two, two, {900, 900}), zeros({900})))));
  CHECK_FAILS(invalid_argument, "entry 1 has the row 1", sparse_matrix(ones, two, two, {1, 2}));
  const SparseMatrix wide = sparse_matrix(ones, two, two, {2, 3});
  CHECK_FAILS(shape_mismatch, "does not fit", matmul(wide, ones));
  CHECK_FAILS(shape_mismatch, "square", linalg::solve(wide, ones));
  const auto traced = [&](const Array& i) { return sparse_matrix(ones, i, i, {2, 2}); };
  CHECK_FAILS_AT(__LINE__ - 1, tracer_misuse, "must be concrete", jit(traced)(two));
}

TEST_CASE("gmres solves real and complex systems, and their derivatives") {
  const Array a = matrix_of(entries()).dense(), b = test::ramp({n});
  const auto by_gmres = [](const Array& m, const Array& rhs) {
    return sum(abs(gmres([&](const Array& x) { return matmul(m, x); }, rhs).x));
  };
  const auto directly = [](const Array& m, const Array& rhs) {
    return sum(abs(linalg::solve(m, rhs)));
  };
  CHECK_CLOSE(jit(grad(by_gmres))(a, b), grad(directly)(a, b), 1e-8);
  CHECK_CLOSE(vmap(by_gmres, in_axes(none, 0))(a, stack({b, 0 * b, 1e-200 * b})) *
                  doubles({1, 1, 1e200}),
              directly(a, b) * doubles({1, 0, 1}), 1e-9);
  const Array c = complex(a, transpose(a) / 2), d = complex(b, 1);
  CHECK(allclose(grad(by_gmres)(c, d), grad(directly)(c, d), 1e-8));
}

TEST_CASE("gmres restarts, and a preconditioner serves its transpose too") {
  const Array scales = logspace(0, 6, n),
              a = expand_dims(scales, 1) * (eye(n, f64) + test::ramp({n, n}) / 50),
              b = test::ramp({n});
  const Array rough = linalg::inv(tril(a));
  const auto apply = [&](const Array& x) { return matmul(a, x); };
  const auto total = [&](const Array& rhs) {
    return sum(gmres(apply, rhs,
                     {.max_steps = 40,
                      .restart = 3,
                      .preconditioner = [&](const Array& x) { return matmul(rough, x); }})
                   .x);
  };
  CHECK_CLOSE(grad(total)(b), sum(linalg::inv(a), 0), 1e-6);
  CHECK_FAILS(check_failed, "did not converge", gmres(apply, b, {.max_steps = 40, .restart = 3}));
  const auto singular = [](const Array& x) { return x * doubles({1, 0}); };
  CHECK_FAILS(check_failed, "did not converge", gmres(singular, doubles({1, 1})));
  CHECK(gmres(apply, b, {.tolerance = 1e-6, .guess = linalg::solve(a, b)}).info.steps.item<int>() ==
        0);
}
