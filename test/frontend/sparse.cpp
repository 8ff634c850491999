#include "library/expect.h"

#include <Eigen/SparseCore>

using namespace top;
using namespace top::test;

namespace {

using Function = std::function<Array(const Array&)>;

Array diffusion(const Array& u) {
  const Array padded = pad(u, {{1, 1}});
  return padded[slice(2, none)] * u - 2 * exp(u) + sin(padded[slice(none, -2)]);
}

/// Checks the values, and returns how many entries of the pattern are zero at this point.
std::int64_t surplus(const Function& f, const Array& x) {
  const SparseMatrix found = sparse_jacobian(f)(x);
  const Array expected = jacfwd(f)(x).reshape({-1, x.size()});
  CHECK_CLOSE(found.dense(), expected);
  return found.pattern.nonzeros() - sum(expected != 0).item<std::int64_t>();
}

} // namespace

TEST_CASE("a tridiagonal Jacobian of size 10,000 takes three passes, and Eigen maps it") {
  const Array u = ramp({10000}), v = cos(u);
  const SparseMatrix j = jit(sparse_jacobian(diffusion))(u);
  CHECK(j.passes == 3);
  CHECK(j.pattern.nonzeros() == 29998);

  const auto matrix = j.map<Eigen::Map<const Eigen::SparseMatrix<double, Eigen::RowMajor>>>();
  const std::vector<double> direction = v.to_vector<double>();
  const Eigen::VectorXd product = matrix * Eigen::VectorXd::Map(direction.data(), 10000);
  CHECK_CLOSE(jvp(diffusion, std::tuple(u), std::tuple(v)).second,
              std::vector(product.begin(), product.end()), 1e-11);
  using Floats = Eigen::Map<const Eigen::SparseMatrix<float, Eigen::RowMajor>>;
  CHECK_FAILS(dtype_mismatch, "f32[29998]", j.map<Floats>());
}

TEST_CASE("patterns are exact where indices, masks and zeros are known") {
  const Array picks = array({4, 0, 0, 11, 7}), band = eye(4, 4, 1, f64) + eye(4, f64);
  const Array stencil = array({0.0, 1.0, 0.0, 1.0, -4.0, 1.0, 0.0, 1.0, 0.0}, {1, 1, 3, 3});
  const auto add_up = [](const Array& total, const Array& row) {
    return std::pair(total + row, square(total));
  };
  const std::vector<Function> functions{
      [](const Array& x) {
        return concatenate({flip(x, 1).transpose(), square(x).reshape({4, 3})});
      },
      [](const Array& x) { return sum(square(x), 1); },
      [](const Array& x) { return concatenate({cumsum(x, 1), cumprod(x, 0)}); },
      [&](const Array& x) { return matmul(sin(x), band); },
      [&](const Array& x) { return matmul(band, x.transpose()); },
      [](const Array& x) { return matmul(x, x.transpose()); },
      [](const Array& x) { return einsum("bi,bj->bij", x, exp(x)); },
      [&](const Array& x) { return take(x, picks); },
      [&](const Array& x) { return flatten(x).at(picks).add(square(take(x, flip(picks, 0)))); },
      [&](const Array& x) { return flatten(x).at(picks).set(exp(flatten(x)[slice(1, 6)])); },
      [](const Array& x) { return where(arange(4) < 2, x, stop_gradient(x)) * arange(4); },
      [&](const Array& x) { return conv(x.reshape({1, 1, 3, 4}), stencil, {.padding = "SAME"}); },
      grad([](const Array& x) { return sum(exp(sum_pool(x, {2, 2}))); }),
      [&](const Array& x) { return scan(add_up, ones({4}, f64), x, {.reverse = true}).second; },
      [](const Array& x) {
        const auto step = [&](const Array& i, const Array& y) {
          return y.at(i).set(x[i] * x[i - 1]);
        };
        return fori_loop(1, 3, step, zeros_like(x));
      },
  };
  for (std::size_t i = 0; i < functions.size(); ++i) {
    INFO("function " << i);
    CHECK(surplus(functions[i], ramp({3, 4}) + 2) == 0);
  }
}

TEST_CASE("patterns cover every index, branch and number of steps that data could choose") {
  const auto doubling = [](const Array& x) {
    return while_loop([](const Array& y) { return sum(y) < 100; },
                      [](const Array& y) { return y + square(roll(y, 1, 1)); }, x);
  };
  const std::vector<std::pair<Function, int>> functions{
      {[](const Array& x) { return sort(x, 1); }, 48},
      {[](const Array& x) { return x[argmax(x(top::all, 0))]; }, 12},
      {[](const Array& x) { return x.at(argmax(x(top::all, 0), 0, true)).add(x[0] * 2); }, 20},
      {[](const Array& x) {
         return dynamic_update_slice(x, x[slice(0, 1)], {argmax(x(top::all, 0)), 0});
       },
       20},
      {[](const Array& x) {
         return cond(x(0, 0) > 0, [&] { return x; }, [&] { return flip(x, 1); });
       },
       24},
      {doubling, 48},
      {grad([&](const Array& x) { return sum(doubling(x)); }), 48},
  };
  for (const auto& [f, entries] : functions) {
    CHECK(jacobian_sparsity(f, ramp({3, 4})).nonzeros() == entries);
    surplus(f, ramp({3, 4}) + 2);
  }
}

TEST_CASE("the matrices of a batch keep to themselves in a factorisation") {
  const std::vector<Function> functions{
      [](const Array& a) { return square(linalg::eigh(a).eigenvectors); },
      [](const Array& a) { return square(linalg::svd(a).u); },
      [](const Array& a) { return linalg::qr(a).q; },
      [](const Array& a) { return linalg::inv(a); }};
  for (const Function& f : functions) {
    const Array x = ramp({3, 2, 2}) + 3 * eye(2, f64);
    CHECK(jacobian_sparsity(f, x).nonzeros() <= 48);
    surplus(f, x);
  }
}

TEST_CASE("a pattern holds on every replica") {
  const auto own = [](const Array& x) { return x[replica_id()]; };
  CHECK(jacobian_sparsity(own, ramp({4})).nonzeros() == 4);
  const auto shared = [](const Array& x) { return all_reduce(x[0]); };
  CHECK(jacobian_sparsity(shared, ramp({4})).nonzeros() == 4);
  const auto local = [](const Array& x) { return square(replicated(x)); };
  CHECK(jacobian_sparsity(local, ramp({4})).nonzeros() == 4);
}

TEST_CASE("a full row is differentiated in reverse, and a Hessian by its symmetry") {
  const Array x = ramp({50}) + 2;
  const auto bordered = [](const Array& v) {
    return concatenate({square(v), sum(exp(v), 0, true)});
  };
  CHECK(sparse_jacobian(bordered)(x).passes == 2);
  CHECK(surplus(bordered, x) == 0);

  const auto arrow = [](const Array& v) { return sum(sin(v * v[-1])); };
  const auto chain = [](const Array& v) { return sum(exp(diff(v))); };
  const auto tangle = [](const Array& v) {
    return sum(v * v[(arange(50) * 7 + 3) % 50] * roll(v, 1, 0));
  };
  CHECK(sparse_hessian(arrow)(x).passes == 2);
  CHECK(sparse_hessian(chain)(x).passes == 3);
  for (const Function& f : std::vector<Function>{arrow, chain, tangle})
    CHECK_CLOSE(sparse_hessian(f)(x).dense(), hessian(f)(x));
}

TEST_CASE("sparse derivatives take trees and complex values, and can be transformed") {
  const Array x = ramp({5});
  const auto pair = [](const Array& a, const Array& b) { return std::pair(a * b[0], square(b)); };
  CHECK_CLOSE(sparse_jacobian<0, 1>(pair)(x, x + 1).dense(), jacfwd<0, 1>(pair)(x, x + 1).dense());
  const Array z = complex(x, square(x));
  CHECK(allclose(sparse_jacobian(diffusion, holomorphic)(z).dense(),
                 jacfwd(diffusion, holomorphic)(z)));
  CHECK_FAILS(dtype_mismatch, "pass top::holomorphic", sparse_jacobian(top::conj)(z));
  CHECK_FAILS(dtype_mismatch, "must be complex", sparse_jacobian<0, 1>(pair, holomorphic)(z, x));
  const auto modulus = [](const Array& v) { return abs(v + 1); };
  CHECK(allclose(sparse_jacobian(modulus)(z).dense(), jacrev(modulus)(z)));

  CHECK_CLOSE(vmap(sparse_jacobian(diffusion))(ramp({2, 5})).dense(),
              vmap(jacfwd(diffusion))(ramp({2, 5})));
  CHECK_CLOSE(
      grad([](const Array& u) { return sum(square(sparse_jacobian(diffusion)(u).values)); })(x),
      grad([](const Array& u) { return sum(square(jacfwd(diffusion)(u))); })(x));
  CHECK(sparse_jacobian(top::floor)(x).pattern.nonzeros() == 0);
  CHECK(sparse_jacobian(top::sin)(zeros({0})).dense().shape() == Shape{0, 0});
}

TEST_CASE("a given pattern is checked") {
  const Sparsity diagonal(2, {0, 1, 2}, {0, 1});
  CHECK_CLOSE(sparse_jacobian(top::square, diagonal)(doubles({3, 4})).values, doubles({6, 8}));
  CHECK_FAILS(shape_mismatch, "2 by 2", sparse_jacobian(top::square, diagonal)(ramp({3})));
  CHECK_FAILS(invalid_argument, "from 0 to 2", Sparsity(2, {0, 3}, {0, 1}));
  CHECK_FAILS(invalid_argument, "row 0", Sparsity(2, {0, 2}, {1, 1}));
  const Sparsity upper(2, {0, 2, 3}, {0, 1, 1});
  CHECK_FAILS(invalid_argument, "both triangles", sparse_hessian(top::prod, upper)(ramp({2})));
  CHECK_FAILS(unsupported, "static sizes", trace(sparse_jacobian(top::sin), spec(f64, {"n"})));
}
