// Derivatives where values repeat or the rank drops. The references are finite differences, or
// formulas without a factorisation.
#include "library/matrices.h"

namespace top::test {
namespace {

/// The first derivative of a function of one number in both modes, or the second in all four.
Array slopes(const Function& f, int order) {
  const auto forward = [](const Function& g) -> Function { return jacfwd(g); };
  const auto reverse = [](const Function& g) -> Function { return grad(g); };
  return jit([&](const Array& t) {
    if (order == 1) return stack({forward(f)(t), reverse(f)(t)});
    return stack({forward(forward(f))(t), forward(reverse(f))(t), reverse(forward(f))(t),
                  reverse(reverse(f))(t)});
  })(scalar(0.0));
}

/// Along an irregular line through `at`.
Array slopes(const Function& f, const Array& at, int order) {
  const Array direction = noise(at.shape(), at.dtype(), 7);
  return slopes([&](const Array& t) { return Probe{f}(at + t * direction); }, order);
}

bool all_nan(const Array& x) { return all(isnan(x)).item<bool>(); }
Array symmetric(const Array& a) { return (a + adjoint(a)) / 2; }

TEST_CASE("sums over repeated eigenvalues have second derivatives in every mode") {
  const Array swap = array<double>({{0, 1, 0}, {1, 0, 0}, {0, 0, 0}});
  const auto energy = [&](const Array& t) {
    return sum(square(la::eigvalsh(eye(3, f64) + t * swap)));
  };
  CHECK_CLOSE(slopes(energy, 2), {4, 4, 4, 4});
  // Before and after batching, beside a matrix whose values are simple.
  const Array batch = stack({eye(3, f64), diag(doubles({1, 2, 3}))});
  const auto of_matrix = [&](const Array& a, const Array& t) {
    return sum(square(la::eigvalsh(a + t * swap)));
  };
  const auto bend = [&](const Array& a) {
    return jacfwd(jacfwd([&](const Array& t) { return of_matrix(a, t); }))(scalar(0.0));
  };
  CHECK_CLOSE(vmap(bend)(batch), {4, 4});
  const auto total = [&](const Array& t) {
    return sum(vmap([&](const Array& a) { return of_matrix(a, t); })(batch));
  };
  CHECK_CLOSE(slopes(total, 2), {8, 8, 8, 8});

  const Array at = with_spectrum({1, 2, 2, 2}, 4, GENERATE(f64, c128), true);
  const auto by_values = [](const Array& a) {
    const Array w = la::eigvalsh(a);
    return mean(log(w)) + la::norm(w / sum(w)) + matmul(w, w * w);
  };
  const auto by_products = [](const Array& a) {
    const Array h = symmetric(a);
    return la::slogdet(h).logabsdet / 4 + la::norm(h) / real(top::trace(h)) +
           real(top::trace(la::matrix_power(h, 3)));
  };
  CHECK_CLOSE(slopes(by_values, at, 2), slopes(by_products, at, 2), 1e-10);
}

TEST_CASE("sums over repeated and zero singular values have second derivatives") {
  const Array at = GENERATE(with_spectrum({2, 2, 0, 0}, 4, f64, false),
                            with_spectrum({1, 1, 0}, 5, c128, false));
  const auto by_values = [](const Array& a) { return sum(log1p(square(la::svdvals(a)))); };
  const auto by_products = [](const Array& a) {
    return la::slogdet(matmul(adjoint(a), a) + eye(a.shape(1), a.dtype())).logabsdet;
  };
  CHECK_CLOSE(slopes(by_values, at, 2), slopes(by_products, at, 2), 1e-10);
  // |s| has a kink at zero.
  CHECK(all_nan(slopes([](const Array& a) { return sum(la::svdvals(a)); }, at, 2)));
}

TEST_CASE("first derivatives that exist at repeated values are right in both modes") {
  const Array at = with_spectrum({1, 2, 2, 2}, 4, f64, true);
  const Array b = noise({4}, f64);
  const auto by_vectors = [&](const Array& a) {
    const auto [w, v] = la::eigh(a);
    const Array form = sum(square(matmul(b, v)) / w);
    const Array inverse = cond(
        w[0] > 0, [&] { return matmul(v, matmul(diag(1 / w), adjoint(v))); }, [&] { return a; });
    return inverse * form + sum(v * v * w, -1);
  };
  const auto by_solving = [&](const Array& a) {
    const Array h = symmetric(a);
    return la::inv(h) * matmul(b, la::solve(h, b)) + extract_diag(h);
  };
  CHECK_CLOSE(slopes(by_vectors, at, 1), slopes(by_solving, at, 1), 1e-10);

  const auto simple = [](const Array& a) {
    const auto [w, v] = la::eigh(a);
    const Array lowest = take(v, argmin(w), 1);
    return lowest * lowest[0] * min(w) + square(v)(1, 0);
  };
  CHECK(derivative_error(simple, at, 2) < 1e-6);
  CHECK_CLOSE(grad([](const Array& a) { return sum(la::eigvalsh(a)); })(eye(2, f64)), {1, 0, 0, 1});
  CHECK_CLOSE(grad([](const Array& a) { return sum(la::pinv(a)); })(eye(2, f64)), {-1, -1, -1, -1});
  // The curvature of these overflows, which must not reach the gradient.
  const auto log_det = [](const Array& a) { return sum(log(la::eigvalsh(a))); };
  CHECK_CLOSE(grad(log_det)(eye(2) * 1e-25) * 1e-25, {1, 0, 0, 1}, 1e-6);
}

TEST_CASE("values that nearly repeat keep the digits of a derivative") {
  const auto twice = [](const Array& a) {
    const auto [w, v] = la::eigh(a);
    return matmul(v * w * w, adjoint(v));
  };
  const auto plain = [](const Array& a) { return la::matrix_power(symmetric(a), 2); };
  const double gap = GENERATE(2e-14, 1e-12, 1e-9);
  // A batch of one, whose axis other ops are free to drop.
  const Array at = expand_dims(with_spectrum({1, 2, 2 + gap}, 3, f64, true), 0);
  const auto weighted = [](const Array& a) {
    const auto [w, v] = la::eigh(a);
    return matmul(v[0] * w * w, adjoint(v));
  };
  CHECK_CLOSE(slopes(twice, at[0], 1), slopes(plain, at[0], 1), 1e-5);
  CHECK_CLOSE(slopes(weighted, at, 1), slopes(plain, at, 1), 1e-5);
}

TEST_CASE("small values that rounding cannot tell apart do not share a slope that varies") {
  const auto entry_of = [](Array (*g)(const Operand&)) {
    return grad([g](const Array& a) {
      const auto [w, v] = la::eigh(a);
      return matmul(v * g(w), adjoint(v))(1, 2);
    });
  };
  const auto inverted = grad([](const Array& a) {
    const auto [w, v] = la::eigh(a);
    return matmul(v / w, adjoint(v))(1, 2);
  });
  const Array graded = diag(array({1e7, 1.0, 5.0}));
  CHECK_CLOSE(entry_of(log)(graded)(1, 2), scalar(std::log(5.0) / 8), 1e-12);
  CHECK(isnan(entry_of(log)(graded.astype(f32))(1, 2)).item<bool>());
  CHECK(isnan(inverted(graded.astype(f32))(1, 2)).item<bool>());
  CHECK_CLOSE(entry_of(exp)(graded.astype(f32) * 1e-7)(1, 2), scalar(0.5F), 1e-6);
  CHECK_CLOSE(entry_of(log)(diag(array({1e7F, 2.0F, 2.0F})))(1, 2), scalar(0.25F), 1e-6);

  const Array swap = literal("3x3xf32=0,0,0,0,0,1,0,1,0");
  const auto log_det = [&](const Array& t) {
    return sum(log(la::eigvalsh(graded.astype(f32) + t * swap)));
  };
  CHECK(isnan(jacfwd(jacfwd(log_det))(0.0F)).item<bool>());
}

TEST_CASE("the modulus has no curvature at zero, but its square has") {
  const auto power = [](const Array& x) { return sum(square(abs(fft::fft(x)))); };
  CHECK_CLOSE(hessian(power)(ones({4}, f64)), 8 * eye(4, f64), 1e-12);
  const auto bell = [](const Array& x) { return cos(hypot(x[0], x[1])); };
  CHECK_CLOSE(grad(bell)(zeros({2}, f64)), zeros({2}, f64), 0);
  const auto twice = jacfwd(jacfwd(bell))(zeros({2}, f64));
  CHECK(all(isnan(extract_diag(twice))).item<bool>());
  CHECK(all(isnan(extract_diag(hessian(bell)(zeros({2}, f64))))).item<bool>());
}

TEST_CASE("a conjugate that is put together from parts, as imports have it, is followed") {
  const auto by_parts = [](const Array& a) {
    const auto [w, v] = la::eigh(a);
    return matmul(v * sqrt(w), matrix_transpose(complex(real(v), -imag(v))));
  };
  CHECK(derivative_error(by_parts, with_spectrum({1, 2, 2}, 3, c128, true)) < 1e-6);
}

TEST_CASE("derivatives that repeated values leave unknown are NaN") {
  const auto root = [](const Array& w, const Array& v) { return matmul(v * sqrt(w), adjoint(v)); };
  using OfFactors = std::function<Array(const Array&, const Array&)>;
  const std::vector<std::pair<int, OfFactors>> cases{
      {1, [](const Array&, const Array& v) { return square(v(0, 1)); }},
      {1, [](const Array&, const Array& v) { return projector(columns(v, 1, 3)); }},
      {1, [&](const Array&, const Array& v) { return root(doubles({1, 2, 3}), v); }},
      {1, [&](const Array& w, const Array& v) { return root(take(w, array<int>({1, 0, 2})), v); }},
      {1,
       [&](const Array& w, const Array& v) {
         return root(w, fori_loop(0, 2, [](const Array&, const Array& x) { return x * 2; }, v));
       }},
      {2, root},
      {2, [](const Array& w, const Array&) { return square(w[0] - 1); }},
      {2, [](const Array& w, const Array&) { return prod(w); }},
  };
  const std::size_t i = GENERATE(range(0, 8));
  CAPTURE(i);
  const auto& [order, f] = cases[i];
  const Array direction = noise({3, 3}, f64, 7);
  const auto both = jit([&](const Array& at) {
    Function along = [&](const Array& t) {
      const auto [w, v] = la::eigh(at + t * direction);
      const Array y = f(w, v);
      return sum(y * noise(y.shape(), f64, 3));
    };
    if (order == 2) along = i % 2 == 0 ? Function(jacfwd(along)) : Function(grad(along));
    return stack({jacfwd(along)(scalar(0.0)), grad(along)(scalar(0.0))});
  });
  CHECK(all_nan(both(diag(doubles({1, 1, 4})))));
  CHECK(all(isfinite(both(diag(doubles({1, 2, 4}))))).item<bool>());
}

TEST_CASE("a tie spoils neither values nor other matrices nor lower derivatives") {
  const Array batch = stack({eye(2, f64), diag(doubles({1, 3}))});
  const auto corners = [](const Array& a) {
    const Array v = la::eigh(a).eigenvectors;
    return sum(v(ellipsis, 0, 1) * v(ellipsis, 1, 1));
  };
  for (const Array& g :
       {grad(corners)(batch), vmap(grad(corners))(batch), jacfwd(corners)(batch)}) {
    CHECK(all_nan(g[0](0, 1)));
    CHECK_CLOSE(g[1], {0, 0.25, 0.25, 0});
  }
  CHECK_CLOSE(value_and_grad(corners)(batch).first, scalar(0.0));

  const auto cubes = [](const Array& a) { return sum(pow(la::eigvalsh(a), 3)); };
  const Array direction = noise({2, 2}, f64);
  CHECK(all_nan(slopes(grad([&](const Array& t) { return cubes(batch[0] + t * direction); }), 2)));
  // The slope in an exponent and in the matrix together.
  const auto mixed = [&](const Array& p) {
    const auto power = [&](const Array& t) {
      const auto [w, v] = la::eigh(batch[0] + t * direction);
      return matmul(v * pow(w, p + 2), adjoint(v))(0, 1);
    };
    return grad(power)(scalar(0.0));
  };
  CHECK_CLOSE(mixed(scalar(0.0)), 2 * symmetric(direction)(0, 1));
  CHECK(all_nan(slopes(mixed, 1)));
}

TEST_CASE("zero singular values give right derivatives or NaN") {
  const Array exact = diag(doubles({2, 1, 0, 0}))(all, slice(3));
  const auto whole = [](const Array& a) { return product(la::svd(a, la::Mode::reduced)); };
  const auto polar = [](const Array& a) {
    const auto [u, s, vh] = la::svd(a, la::Mode::reduced);
    return matmul(u, vh);
  };
  CHECK(all_nan(slopes(whole, exact, 1)));
  CHECK(all_nan(slopes(polar, diag(doubles({2, 0, 0})), 1)));
  const auto null_vector = [](const Array& a) { return square(la::svd(a).vh[-1]); };
  CHECK(derivative_error(null_vector, exact) < 1e-6);
  CHECK(all_nan(slopes(null_vector, exact, 2)));

  const Array tall = noise({5, 2}, f64);
  const auto beyond = [](const Array& a) { return projector(columns(la::svd(a).u, 2, 5)); };
  CHECK(derivative_error(beyond, tall, 2) < 1e-6);
  CHECK(all_nan(slopes([](const Array& a) { return la::svd(a).u(0, 4); }, tall, 1)));
}

TEST_CASE("the gradient of a determinant is the cofactors, wherever a zero pivot falls") {
  const auto gradient = jit(grad(la::det));
  const auto cofactors = jit([](const Array& a) {
    const Array index = arange(3, i64), skipped = reshape(arange(4, i64), {4, 1});
    const Array kept = index + (index >= skipped);
    const Array minors = a(reshape(kept, {4, 1, 3, 1}), reshape(kept, {1, 4, 1, 3}));
    return la::det(minors) * (1 - 2 * ((skipped + arange(4, i64)) & 1));
  });
  const Array dense = noise({4, 4}, f64);
  const Arrays matrices{diag(doubles({0, 5, 2, 1})), diag(doubles({5, 0, 2, 1})),
                        diag(doubles({5, 0, 0, 1})), diag(doubles({2, 3, 4}), 1),
                        zeros({4, 4}, f64),          dense,
                        dense.at(all, 0).set(0),     dense.at(all, 1).set(dense(all, 0) / 3),
                        dense.at(2).set(dense[0])};
  CHECK_CLOSE(gradient(matrices[0]), diag(doubles({10, 0, 0, 0})));
  for (const Array& a : matrices) CHECK_CLOSE(gradient(a), cofactors(a), 1e-11);
  const Array batch = stack(matrices);
  CHECK_CLOSE(vmap(jacfwd(la::det))(batch), vmap(cofactors)(batch), 1e-11);
  const Graph symbolic =
      top::trace(grad([](const Array& a) { return sum(la::det(a)); }), spec(f64, {"b", "n", "n"}));
  CHECK_CLOSE(symbolic({batch})[0], vmap(cofactors)(batch), 1e-11);
  CHECK(derivative_error(la::det, noise({4, 4}, c128).at(all, 1).set(0)) < 1e-6);

  CHECK(derivative_error(la::det, matrices[8], 3, 1e-2) < 1e-9);
  for (const std::size_t i : {0, 7})
    CHECK(!any(isfinite(slopes(la::det, matrices[i], 2))).item<bool>());
}

TEST_CASE("qr and lu have right derivatives, or none where rounding hides a zero pivot") {
  const auto complete = [](const Array& a) { return la::qr(a, la::Mode::complete).q; };
  CHECK(derivative_error(complete, noise({5, 2}, f64), 2) < 1e-6);
  CHECK(derivative_error(complete, noise({4, 2}, c128)) < 1e-6);
  const auto beyond = [&](const Array& a) { return projector(columns(complete(a), 2, 4)); };
  CHECK(derivative_error(beyond, eye(4, 2, f64), 2) < 1e-6);

  const Array dense = noise({4, 4}, f64);
  const Array dependent = dense.at(all, 1).set(dense(all, 0) / 3);
  const auto qr = [](const Array& a) { return matmul(la::qr(a).q, la::qr(a).r); };
  const auto lu = [](const Array& a) { return matmul(la::lu(a).l, la::lu(a).u); };
  CHECK(!any(isfinite(slopes(qr, dependent, 1))).item<bool>());
  CHECK(!any(isfinite(slopes(lu, dependent, 1))).item<bool>());
}

TEST_CASE("pinv and lstsq have the derivatives of what they compute, whatever they drop") {
  const auto both = [](const Array& a) {
    return concatenate({flatten(la::pinv(a, 0.2)), la::lstsq(a, noise({5}, a.dtype()), 0.2).x});
  };
  CHECK(derivative_error(both, with_spectrum({3, 2, 0.4}, 5, f64, false)) < 1e-6);
  CHECK(derivative_error(both, with_spectrum({2, 2, 0.3}, 5, c128, false)) < 1e-6);
  const auto inverse = [](const Array& a) { return la::pinv(a, 0.2); };
  // Nearby, what is dropped is no longer zero.
  const Array at = with_spectrum({3, 2, 0}, 4, f64, false), direction = noise({4, 3}, f64, 7);
  const auto along = jit([&](const Array& t) { return Probe{inverse}(at + t * direction); });
  constexpr double h = 1e-4;
  const Array bend = (along(scalar(h)) - 2 * along(scalar(0.0)) + along(scalar(-h))) / (h * h);
  CHECK_CLOSE(hessian(along)(scalar(0.0)), bend, 1e-5);
}

} // namespace
} // namespace top::test
