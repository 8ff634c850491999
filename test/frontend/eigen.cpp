// Eigen's matrices with `Array` for their scalar. The expected values are Eigen's for `double`.
#include "checks.h"

#include <Eigen/Geometry>

using namespace top;
using test::doubles;

namespace {

using Vector = Eigen::Matrix<Array, 3, 1>;

Vector vector_of(const Array& x) { return {x[0], x[1], x[2]}; }
Array array_of(const Vector& v) { return stack({v[0], v[1], v[2]}); }

template <class T>
T angle_from_rest(const T& w, const T& x) {
  const Eigen::Quaternion<T> rest(T(1.0), T(0.0), T(0.0), T(0.0));
  return Eigen::Quaternion<T>(w, x, T(0.0), T(0.0)).angularDistance(rest);
}

} // namespace

TEST_CASE("Eigen knows that an Array has a sign") {
  const Array x = doubles({-2.5, 0.5, -3});
  const auto magnitudes = [](const Array& v) { return array_of(vector_of(v).cwiseAbs()); };
  CHECK_CLOSE(magnitudes(x), {2.5, 0.5, 3});
  CHECK_CLOSE(jit(magnitudes)(x), {2.5, 0.5, 3});
  CHECK(vector_of(x).lpNorm<1>().item<double>() == 6);

  const auto angle = [](const Array& q) { return angle_from_rest(q[0], q[1]); };
  const Array q = doubles({-0.8, 0.6});
  CHECK(angle(q).item<double>() == Approx(angle_from_rest(-0.8, 0.6)));
  CHECK_CLOSE(grad(angle)(q), {1.2, 1.6});
}

TEST_CASE("Eigen's rounding and norms mean what they do for numbers") {
  CHECK_CLOSE(array_of(vector_of(doubles({-2.5, 0.5, 1.4})).array().round()), {-3, 1, 1});
  const Array z = complex(doubles({1, 0, 2}), doubles({0, 2, 4}));
  CHECK(test::show(vector_of(z).norm()) == "f64[] 5");
}

TEST_CASE("Eigen gets no tolerance that is wrong for the dtype") {
  CHECK_THROWS_WITH(Eigen::NumTraits<Array>::dummy_precision(),
                    Catch::Contains("dummy_precision of top::Array"));
  CHECK_THROWS_WITH(Eigen::NumTraits<Array>::epsilon(), Catch::Contains("depends on the dtype"));
  CHECK(Eigen::NumTraits<Array>::infinity().item<float>() == INFINITY);
}
