#include "library/matrices.h"

#include <top/threads.h>

namespace top::test {
namespace {

Array off_identity(const Array& q) { return matmul(adjoint(q), q) - eye(q.shape(-1), q.dtype()); }

/// How far the factors are from the matrix, from being triangles, and from being orthonormal.
Arrays reconstruction_errors(const Array& a) {
  const auto [p, l, u] = la::lu(a);
  const auto [q, r] = la::qr(a);
  const auto [full_q, full_r] = la::qr(a, la::Mode::complete);
  const la::Svd thin = la::svd(a, la::Mode::reduced), full = la::svd(a);
  const Array gram = matmul(adjoint(a), a);
  const auto [w, v] = la::eigh(gram);
  const Array shifted = gram + eye(a.shape(-1), a.dtype());
  const Array inverse = la::pinv(a);
  return {matmul(p, matmul(l, u)) - a,
          matmul(q, r) - a,
          tril(r, -1),
          off_identity(q),
          matmul(full_q, full_r) - a,
          off_identity(full_q),
          product(thin) - a,
          off_identity(thin.u),
          off_identity(adjoint(thin.vh)),
          full.s - thin.s,
          off_identity(full.u),
          off_identity(full.vh),
          matmul(gram, v) - v * expand_dims(w, -2),
          off_identity(v),
          projector(la::cholesky(shifted)) - shifted,
          matmul(a, matmul(inverse, a)) - a,
          matmul(shifted, la::solve(shifted, adjoint(a))) - adjoint(a)};
}

void check_reconstruction(const Arrays& errors, double epsilon) {
  for (std::size_t i = 0; i < errors.size(); ++i) {
    CAPTURE(i);
    const auto is_small = [&](std::complex<double> error) {
      return std::abs(error) <= 400 * epsilon;
    };
    CHECK(std::ranges::all_of(errors[i].to_vector<std::complex<double>>(), is_small));
  }
}

TEST_CASE("factors multiply back to the matrix, at sizes that are known only when it is called") {
  const DType dtype = f32;
  const Graph graph = trace(reconstruction_errors, spec(dtype, {"b", "m", "n"}));
  for (const Shape& shape : std::vector<Shape>{
           {2, 7, 4}, {1, 4, 11}, {70, 3, 3}, {1, 1, 1}, {2, 0, 3}, {2, 3, 0}, {0, 2, 2}}) {
    CAPTURE(fmt::format("{}", shape));
    const Array a = noise(shape, dtype);
    constexpr double epsilon = 0x1p-23;
    check_reconstruction(graph({a}), epsilon);
    const Array rank_one = noise({shape[0], shape[1], 1}, dtype) * noise({shape[2]}, dtype);
    check_reconstruction(graph({rank_one}), epsilon);
  }
}

TEST_CASE("factors multiply back to the matrix, at fixed sizes") {
  const auto [dtype, rows, count] =
      GENERATE(table<DType, int, int>({{f64, 5, 4}, {c64, 4, 11}, {f64, 3, 0}, {f32, 0, 2}}));
  CAPTURE(dtype, rows, count);
  const Array a = noise({9, rows, count}, dtype);
  const double epsilon = dtype == f64 ? 0x1p-52 : 0x1p-23;
  check_reconstruction(jit(reconstruction_errors)(a), epsilon);
}

TEST_CASE("large matrices are factored in blocks, the same for any number of threads") {
  const auto factors = [](const Array& tall, const Array& wide, const Array& square) {
    const Array positive = projector(square) / 400 + eye(square.shape(0), square.dtype());
    const Array l = la::cholesky(positive);
    const auto lu_error = [](const Array& a) {
      const auto [packed, order] = la::lu_factor(a);
      const Dim k = Dim::min(a.shape(0), a.shape(1));
      const Array lower = tril(columns(packed, 0, k), -1) + eye(a.shape(0), k, a.dtype());
      return matmul(lower, triu(packed[slice(k)])) - a[order];
    };
    return Arrays{lu_error(tall), lu_error(wide), projector(l) - positive,
                  matmul(positive, la::cho_solve(l, square)) - square};
  };
  const auto compiled = jit(factors);
  const auto run = [&](int threads) {
    set_thread_count(threads);
    return compiled(noise({450, 390}, f64), noise({385, 530}, f64), noise({400, 400}, c128));
  };
  const Arrays one = run(1), three = run(3);
  set_thread_count(0);
  for (std::size_t i = 0; i < one.size(); ++i) {
    CAPTURE(i);
    CHECK(max(abs(one[i])).item<double>() < 1e-12);
    CHECK(array_equal(one[i], three[i]).item<bool>());
  }
}

TEST_CASE("derivatives agree with finite differences") {
  const auto everything = [](const Array& a) {
    const auto [q, r] = la::qr(a);
    const auto [u, s, vh] = la::svd(a, la::Mode::reduced);
    const Array b = noise({a.shape(0)}, a.dtype());
    return concatenate({flatten(la::lu(a).l), flatten(la::lu(a).u), flatten(q), flatten(r),
                        flatten(matmul(u * sqrt(s), vh)), flatten(la::pinv(a)), la::lstsq(a, b).x});
  };
  const auto [dtype, rows, count] =
      GENERATE(table<DType, int, int>({{f64, 11, 9}, {c128, 2, 3}, {f64, 0, 3}}));
  CAPTURE(dtype, rows, count);
  CHECK(derivative_error(everything, noise({rows, count}, dtype)) < 1e-6);
}

TEST_CASE("functions of square matrices have second derivatives") {
  const auto everything = [](const Array& a) {
    const auto [sign, size] = la::slogdet(a);
    return la::inv(a) * la::det(a) + la::expm(3 * a) * sign / 50 + size;
  };
  CHECK(derivative_error(everything, noise({4, 4}, f64), 2) < 1e-6);
  CHECK(derivative_error(everything, noise({9, 9}, c128) / 2) < 1e-6);
}

TEST_CASE("derivatives hold at matrices that lack full rank") {
  const Array a = with_spectrum({3, 2, 0, 0}, 6, f64, false);
  const auto leading = [](const Array& x) {
    const auto [u, s, vh] = la::svd(x, la::Mode::reduced);
    return product({columns(u, 0, 2), columns(s, 0, 2), vh[slice(2)]});
  };
  CHECK(derivative_error(leading, a) < 1e-6);
  // Moving a factor keeps the rank, without which the pseudoinverse jumps.
  const auto of_factor = [](const Array& left) {
    const Array x = matmul(left, noise({2, 4}, f64, 1));
    return concatenate({flatten(la::pinv(x)), la::lstsq(x, noise({5}, f64), 1e-9).x});
  };
  CHECK(derivative_error(of_factor, noise({5, 2}, f64)) < 1e-6);
  CHECK(la::matrix_rank(a).item<int>() == 2);
  CHECK(derivative_error(la::det, with_spectrum({3, 2, 1, 0}, 4, f64, false)) < 1e-6);
  CHECK_CLOSE(grad(la::det)(diag(doubles({2, 3, 4, 0}))), diag(doubles({0, 0, 0, 24})));
}

TEST_CASE("repeated values do not spoil a derivative that exists") {
  const auto corner = [](const Array& a) {
    const Array v = la::eigh(a).eigenvectors(all, -1);
    return v[0] * v[1];
  };
  CHECK_CLOSE(grad(corner)(diag(doubles({4, 1, 1}))), {0, 1 / 6.0, 0, 1 / 6.0, 0, 0, 0, 0, 0});

  // Here rounding has split the equal values. Nearby, the derivatives that are differenced lose
  // digits to the small gaps, so the steps are long.
  const auto spaces = [](const Array& a) {
    const Array v = la::eigh(a).eigenvectors;
    return projector(columns(v, 0, 2)) + 3 * projector(columns(v, 4, 5));
  };
  CHECK(derivative_error(spaces, with_spectrum({-1, -1, 2, 2, 4}, 5, f64, true), 3, 3e-3) < 1e-6);
  const auto polar = [](const Array& a) {
    const auto [u, s, vh] = la::svd(a, la::Mode::reduced);
    return matmul(u, vh) + s[0] * matmul(columns(u, 0, 1), vh[slice(1)]);
  };
  CHECK(derivative_error(polar, with_spectrum({3, 1, 1}, 4, c128, false), 2) < 1e-6);
  CHECK(derivative_error([](const Array& a) { return la::pinv(a); }, eye(3, 2, f64), 2) < 1e-6);
}

TEST_CASE("functions that weight vectors by their values have a derivative where those repeat") {
  const auto of_hermitian = [](const Array& a) {
    const auto [w, v] = la::eigh(a);
    const Array b = noise({4}, a.dtype());
    const Array turned = matmul(v * exp(w * std::complex<double>(0, 1)), adjoint(v));
    const Array rising = columns(flip(v, 1), 0, 3) * sqrt(flip(w)[slice(3)]);
    return turned + matmul(matmul(v, diag(log(w))), adjoint(v)) + projector(rising) +
           matmul(v, matmul(adjoint(v), b) / w) + einsum("ik,k,jk->ij", v, w * w, conj(v));
  };
  CHECK(derivative_error(of_hermitian, with_spectrum({1, 2, 2, 2}, 4, c128, true)) < 1e-6);
  const auto log_det = [](const Array& a) { return sum(log(la::eigvalsh(a))); };
  CHECK(derivative_error(vmap(grad(log_det)), stack({eye(3, f64), diag(doubles({4, 1, 1}))})) <
        1e-6);

  const Array bend = hessian(log_det)(eye(2, f64));
  CHECK_CLOSE(bend(0, 1), {0, -0.5, -0.5, 0});

  const auto twice = [](const Array& a) {
    const la::Svd f = la::svd(a, la::Mode::reduced);
    return product(f) + matmul(f.u, expand_dims(tanh(f.s), -1) * f.vh);
  };
  CHECK(derivative_error(twice, with_spectrum({2, 2, 1, 0, 0}, 6, c128, false)) < 1e-6);
  CHECK(derivative_error(twice, adjoint(with_spectrum({1, 1, 0}, 5, f64, false))) < 1e-6);
  CHECK(derivative_error(twice, diag(doubles({1, 0, 0, 1}))) < 1e-6);
}

TEST_CASE("a truncated SVD compiles once for all ranks, and has a derivative") {
  const Array a = with_spectrum({3, 2, 2, 0.1, 0}, 7, f64, false);
  int traces = 0;
  const auto kept = jit([&](const Array& x, const Array& threshold) {
    ++traces;
    return la::truncated_svd(x, threshold).s;
  });
  CHECK_CLOSE(kept(a, 0.01), {3, 2, 2, 0.1});
  CHECK_CLOSE(kept(a, 1.0), {3, 2, 2});
  CHECK(kept(a, 5.0).size() == 0);
  CHECK(traces == 1);
  CHECK(la::truncated_svd(a, 0.5, {.relative = true}).u.shape() == Shape{7, 3});
  CHECK(la::truncated_svd(a, 0.5, {.max_rank = 1}).vh.shape() == Shape{1, 5});
  CHECK(derivative_error([](const Array& x) { return product(la::truncated_svd(x, 1)); }, a) <
        1e-6);
  const auto energy = [](const Array& x) { return sum(square(la::truncated_svd(x, 1).s)); };
  CHECK_CLOSE(vmap(energy)(stack({a, 0.4 * a})), {17, 1.44});
}

TEST_CASE("results agree with known values") {
  const Array a = array<double>({{2, 1}, {4, 5}});
  CHECK_CLOSE(la::solve(a, array<int>({3, 9})), {1, 1});
  CHECK_CLOSE(la::solve(a, stack({a, 2 * a})), {1, 0, 0, 1, 2, 0, 0, 2});
  CHECK_CLOSE(la::solve(stack({a, 2 * a}), doubles({3, 9})), {1, 1, 0.5, 0.5});
  CHECK_CLOSE(la::lu_solve(la::lu_factor(a), doubles({3, 9})), {1, 1});
  CHECK_CLOSE(la::triangular_solve(a, doubles({3, 5})), {1, 1});
  CHECK_CLOSE(la::triangular_solve(a, doubles({6, 5}), {.left_side = false, .lower = true}),
              {1, 1});
  CHECK_CLOSE(
      la::triangular_solve(a, doubles({1, 2}), {.transpose_a = true, .unit_diagonal = true}),
      {1, 1});
  CHECK_CLOSE(la::eigh(a, la::Triangle::lower).eigenvalues,
              {3.5 - std::sqrt(18.25), 3.5 + std::sqrt(18.25)});
  CHECK_CLOSE(la::matrix_power(a, -2), la::inv(matmul(a, a)));
  CHECK_CLOSE(la::matrix_norm(a, 1), scalar(6.0));
  CHECK_CLOSE(la::matrix_norm(a, -INFINITY), scalar(3.0));
  CHECK_CLOSE(la::matrix_norm(a, 2) * la::matrix_norm(a, -2), scalar(6.0));
  CHECK_CLOSE(la::det(flip(diag(doubles({1, 2, 3, 4, 5, 6})), 0)), scalar(-720.0));
  CHECK_CLOSE(la::det(zeros({0, 0}, f64)), scalar(1.0));

  const auto [x, residuals, rank, s] =
      la::lstsq(array<double>({{1, 0}, {1, 1}, {1, 2}}), doubles({0, 2, 1}));
  CHECK_CLOSE(x, {0.5, 0.5});
  CHECK_CLOSE(residuals, doubles({1.5}));
  CHECK(rank.item<int>() == 2);

  // Each angle needs its own number of squarings.
  const Array angles = doubles({0, 0.5, 1000});
  const Array turns = reshape(angles, {3, 1, 1}) * array<double>({{0, -1}, {1, 0}});
  CHECK_CLOSE(la::expm(turns)(all, 1, 0), sin(angles));
  CHECK_CLOSE(la::expm(turns.astype(f32))(all, 0, 0), cos(angles).astype(f32), 1e-4);
  CHECK(show(isnan(la::expm(turns, 3)(all, 0, 0))) == "bool[3] [false, false, true]");
}

TEST_CASE("singular, indefinite and NaN matrices spoil only their own results") {
  const Dim n = GENERATE(3, 12);
  const auto finite = [](const Array& a) {
    const auto each = [](const Array& x) { return all(isfinite(x), {1, 2}); };
    return stack({each(la::cholesky(a)), each(la::inv(a)), each(la::eigh(a).eigenvectors),
                  each(la::svd(a).u), each(la::qr(a).r), each(la::expm(a))});
  };
  const Array one = eye(n, f64);
  const Array a = stack({one, one.at(1, 1).set(-1), ones({n, n}, f64), one.at(1, 0).set(NAN),
                         one.at(2, 1).set(INFINITY)});
  CHECK_CLOSE(jit(finite)(a), {1, 0, 0, 0, 0, 1, 1, 0, 0, 0, 1, 1, 1, 0, 0,
                               1, 1, 1, 0, 0, 1, 1, 1, 0, 0, 1, 1, 1, 0, 0});
  CHECK(array_equal(isnan(la::cholesky(-one)), tril(ones({n, n}, bool_))).item<bool>());
  const auto [sign, size] = la::slogdet(ones({n, n}, f64));
  CHECK_CLOSE(stack({sign, size}), {0, -INFINITY});
}

TEST_CASE("linalg names what is wrong with its arguments") {
  const Array a = ones({2, 3}), square = ones({2, 2});
  CHECK_FAILS(shape_mismatch, "linalg::inv: expected a square matrix", la::inv(a));
  CHECK_FAILS(rank_mismatch, "linalg::svd: expected a matrix", la::svd(ones({3})));
  CHECK_FAILS(shape_mismatch, "a vector of 2", la::solve(square, ones({3})));
  CHECK_FAILS(invalid_argument, "the order must be", la::matrix_norm(a, 3));
}

} // namespace
} // namespace top::test
