// Eigenvalues of any matrix, the Schur, Hessenberg and tridiagonal forms, and pivoted QR.
#include "library/matrices.h"

namespace top::test {
namespace {

Array off_identity(const Array& q) { return matmul(adjoint(q), q) - eye(q.shape(-1), q.dtype()); }
Array similar(const Array& q, const Array& form) { return matmul(matmul(q, form), adjoint(q)); }

/// Each is zero but for rounding.
Arrays form_errors(const Array& a) {
  const auto [w, v] = la::eig(a);
  const auto [t, z] = la::schur(a);
  const auto [h, q] = la::hessenberg(a);
  const auto [diagonal, beside, p] = la::tridiagonal(a);
  const Array banded = matmul(adjoint(p), matmul((a + adjoint(a)) / 2, p));
  const Array below = sum(triu(tril(banded, -1), -1), {-2});
  return {matmul(a, v) - v * expand_dims(w, -2),
          sum(abs(v) * abs(v), {-2}) - 1,
          similar(z, t) - a,
          off_identity(z),
          tril(t, is_complex(a.dtype()) ? -1 : -2),
          similar(q, h) - a,
          off_identity(q),
          tril(h, -2),
          off_identity(p),
          tril(banded, -2),
          sum(triu(tril(banded)), {-2}) - diagonal,
          columns(below, 0, beside.shape(-1)) - beside};
}

void check_small(const Arrays& errors, double bound) {
  for (std::size_t i = 0; i < errors.size(); ++i) {
    CAPTURE(i);
    const auto is_small = [&](std::complex<double> error) { return std::abs(error) <= bound; };
    CHECK(std::ranges::all_of(errors[i].to_vector<std::complex<double>>(), is_small));
  }
}

TEST_CASE("the forms of a square matrix multiply back to it") {
  const DType dtype = GENERATE(f32, c128);
  const double epsilon = dtype == f32 ? 0x1p-23 : 0x1p-52;
  const Graph graph = trace(form_errors, spec(dtype, {"b", "n", "n"}));
  for (const auto& [count, n] :
       std::vector<std::pair<int, int>>{{2, 7}, {70, 2}, {1, 1}, {1, 90}, {2, 0}, {0, 3}}) {
    CAPTURE(dtype, count, n);
    check_small(graph({noise({count, n, n}, dtype)}), 40 * (n + 1) * epsilon);
  }
}

TEST_CASE("pivoted QR reveals the rank, and has a derivative") {
  const Array a = matmul(noise({2, 6, 2}, c128), noise({2, 5}, c128, 9));
  const auto errors = [](const Array& x) {
    const auto [q, r, order] = la::pivoted_qr(x);
    const Array sizes = abs(sum(triu(tril(r)), {-2}));
    return Arrays{matmul(q, r) - take_along_axis(x, expand_dims(order, -2), -1), off_identity(q),
                  sizes(ellipsis, 0) - max(la::vector_norm(x, 2, {-2}), {-1}),
                  columns(sizes, 2, 5)};
  };
  check_small(jit(errors)(a), 1e-14);
  const Array scales = diag(doubles({1, 3, 2}));
  CHECK_CLOSE(la::pivoted_qr(scales).permutation, {1, 2, 0});
  CHECK(derivative_error([](const Array& x) { return la::pivoted_qr(x).q; }, noise({4, 3}, f64)) <
        1e-8);
}

TEST_CASE("the eigenvalues of a real matrix come in exact pairs") {
  const Array w = la::eigvals(literal("2x2xf32=1,-4,1,1"));
  CHECK(w.dtype() == c64);
  CHECK_CLOSE(stack({real(w), imag(w)}), {1, 1, 2, -2}, 1e-6);
  CHECK(array_equal(w(0), conj(w(1))).item<bool>());
}

TEST_CASE("eig has derivatives at simple eigenvalues, and NaN at repeated ones") {
  const auto vectors = [](const Array& a) { return la::eig(a).eigenvectors; };
  const auto squares = [&](const Array& a) { return vectors(a) * vectors(a); };
  CHECK(derivative_error(squares, noise({4, 4}, f64)) < 1e-7);
  CHECK(derivative_error(vectors, noise({3, 3}, c128)) < 1e-7);

  // The sum of the squares is the trace of a a.
  const auto slope = jit(vmap(grad([](const Array& a) {
    const Array w = la::eigvals(a);
    return real(sum(w * w));
  })));
  const Array basis = literal("2x2xf64=1,0.3,0.7,2");
  const Array defective = matmul(matmul(basis, literal("2x2xf64=2,1,0,2")), la::inv(basis));
  const Array slopes = slope(stack({literal("2x2xf64=1,1e9,-1e-9,3.5"), eye(2, f64), defective}));
  CHECK_CLOSE(slopes(0), {2, -2e-9, 2e9, 7}, 1e-9);
  CHECK(all(isnan(slopes(slice(1, 3)))).item<bool>());
}

TEST_CASE("matrices that are not finite give NaN, and huge ones their answer") {
  const DType dtype = GENERATE(f32, c64);
  const Array good = noise({12, 12}, dtype);
  const Array a = stack({good, good.at(3, 1).set(NAN), good.at(1, 3).set(INFINITY)});
  const auto numbers = [](const Array& x) {
    const auto each = [](const Array& y) { return any(!isnan(y), {1, 2}); };
    return stack({each(la::eig(x).eigenvectors), each(expand_dims(la::eigvals(x), -1)),
                  each(la::schur(x).t), each(la::schur(x).z)});
  };
  CHECK_CLOSE(jit(numbers)(a), {1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0});
  CHECK_CLOSE(jit([](const Array& x) { return la::pivoted_qr(x).permutation(1); })(a),
              arange(12, i32));

  const auto results = jit([](const Array& x, const Array& scale) {
    return Arrays{sort(abs(la::eigvals(x * scale))) / scale,
                  la::pivoted_qr(x * scale * 8).permutation};
  });
  const Arrays plain = results(good, scalar(1.0F)), huge = results(good, scalar(0x1p124F));
  CHECK_CLOSE(huge[0], plain[0], 1e-4);
  CHECK_CLOSE(huge[1], plain[1]);
}

TEST_CASE("tridiagonal systems are solved with row swaps") {
  const auto residual = [](const Array& d, const Array& b) {
    const Dim n = d.shape(-1);
    const Array lower = sin(d(0, slice(1, n)) * 3) * 2, upper = cos(columns(d, 1, n));
    const Array x = la::tridiagonal_solve(lower, d, upper, b);
    const auto rows = [&](const Array& band, Dim start, Dim stop) {
      return expand_dims(band, -1) * x(ellipsis, slice(start, stop), slice(0, 2));
    };
    const Array product = rows(d, 0, n) + pad(rows(lower, 0, n - 1), {{0, 0}, {1, 0}, {0, 0}}) +
                          pad(rows(upper, 1, n), {{0, 0}, {0, 1}, {0, 0}});
    // Some of these systems are nearly singular, so this is the backward error.
    return Arrays{(product - b) / expand_dims(max(abs(x), {-2}), -2)};
  };
  const Graph graph = trace(residual, spec(c128, {3, "n"}), spec(c128, {"n", 2}));
  for (const int n : {1, 2, 40})
    check_small(graph({noise({3, n}, c128), noise({n, 2}, c128, 4)}), 1e-14);

  const Array ones_beside = ones({1}, f64), b = doubles({3, 5});
  const auto solve = [&](const Array& d) {
    return la::tridiagonal_solve(ones_beside, d, ones_beside, b);
  };
  CHECK_CLOSE(solve(zeros({2}, f64)), {5, 3});
  CHECK(!any(isfinite(solve(ones({2}, f64)))).item<bool>());
  CHECK(derivative_error(solve, zeros({2}, f64), 2) < 1e-8);
  const Array none = zeros({0}, f64);
  CHECK(la::tridiagonal_solve(none, none, none, none).shape() == Shape{0});
}

TEST_CASE("the forms name what is wrong with their arguments") {
  const Array a = ones({2, 3}), two = ones({2}), three = ones({3});
  CHECK_FAILS(shape_mismatch, "linalg::eig: expected a square matrix", la::eig(a));
  CHECK_FAILS(shape_mismatch, "linalg::hessenberg: expected a square", la::hessenberg(a));
  CHECK_FAILS(shape_mismatch, "n - 1, n and n - 1", la::tridiagonal_solve(two, two, two, two));
  CHECK_FAILS(shape_mismatch, "a vector of 3", la::tridiagonal_solve(two, three, two, two));
}

} // namespace
} // namespace top::test
