// Templated code on `Scalar`, against the same code on `double`.
#include "checks.h"

#include <top/eigen.h>

using namespace top;
using test::doubles;

namespace {

template <class T>
using Vector = Eigen::VectorX<T>;

/// Checks a function of a vector under `jit` and `vmap` at the rows of `points`, and its gradient
/// at the first.
template <class F>
void check_as_double(F f, const Array& points, Where where = Where::current()) {
  INFO("line " << where.line());
  const auto traced = [&](const Vector<Scalar>& x) -> Scalar { return f(x); };
  const auto plain = [&](const Vector<double>& x) -> double { return f(x); };
  std::vector<double> values, slopes;
  for (const Array& row : unstack(points)) values.push_back(plain(to_eigen<Vector<double>>(row)));
  CHECK_CLOSE(jit(vmap(traced))(to_eigen<Vector<Scalar>>(points)).array(), values, 1e-9);
  const auto x = to_eigen<Vector<double>>(points[0]);
  for (Eigen::Index i = 0; i < x.size(); ++i) {
    const Vector<double> step = 1e-5 * Vector<double>::Unit(x.size(), i);
    slopes.push_back((plain(x + step) - plain(x - step)) / 2e-5);
  }
  CHECK_CLOSE(to_array(grad(traced)(x)), slopes, 1e-5);
}

Array points() {
  return array({{0.3, -1.2, 2.1, 0.7}, {-2.5, 0.4, 0.5, -0.1}, {0.0, 0.0, 0.0, 1.5}});
}

/// A matrix that needs pivoting.
template <class T>
Eigen::MatrixX<T> matrix_of(const Vector<T>& x, int size) {
  Eigen::MatrixX<T> m(size, size);
  for (int i = 0; i < size; ++i)
    for (int j = 0; j < size; ++j)
      m(i, j) = x[(i + 2 * j) % 4] / (1 + i) + (j == (i + 1) % size ? 4 + i : 0);
  return m;
}

/// Turns a point about an axis whose length is the angle.
struct Turn {
  template <class T>
  bool operator()(const T* const turn, const T* const point, T* turned) const {
    const Eigen::Map<const Eigen::Vector3<T>> w(turn), p(point);
    Eigen::Map<Eigen::Vector3<T>> out(turned);
    if (p[0] > limit) return false;
    if (const T angle = w.norm(); angle > T(1e-8))
      out = Eigen::AngleAxis<T>(angle, w / angle) * p;
    else
      out = p + w.cross(p);
    return true;
  }
  double limit;
};

} // namespace

#define OF_X(...) []<class T>(const Vector<T>& x) -> T { __VA_ARGS__ }

TEST_CASE("a Scalar has the functions of <cmath>") {
  using std::abs, std::max, std::min, std::clamp, std::pow;
  check_as_double(OF_X(T sum{}; sum += sin(x[0]) * cos(x[1]) - tan(x[2]) / 3; sum *= 2;
                       sum -= exp(x[3]) + log1p(abs(x[0])) + atan2(x[1], 1.5);
                       return sum + pow(x[0], 2) + pow(2.0, x[1]) + ::hypot(1, 2) +
                              sqrt(1 + x[2] * x[2]) + erf(x[3]) - (-x[0]);),
                  points());
  check_as_double(OF_X(return max(x[0], x[1]) + min(x[2], T(1)) + fmax(x[3], NAN) +
                                  clamp(x[1], T(-1), T(1)) + round(x[0]) + round(x[2]) +
                                  fmod(x[2], 0.8) + remainder(x[0], 1.0) + tgamma(x[3]) +
                                  fdim(x[0], x[1]) + ldexp(x[0], 3) + (x[0] > 0) * x[1];),
                  points());
}

TEST_CASE("a Scalar and an Array convert to each other") {
  const Scalar x = scalar(2.0F);
  const Array back = x * 3;
  CHECK(test::show(back) == "f32[] 6");
  CHECK_CLOSE(x * doubles({1, 2}) + sum(x), {4, 6});
  CHECK(fmt::format("{:.2f} {}", Scalar(1) / 4, static_cast<int>(x)) == "0.25 2");
  CHECK((x > 1 && !(x > 3)));
  CHECK(jit([](const Scalar& v) { return where(v > 0 && v < 1, v, 7); })(0.5).value() == 0.5);
  CHECK(while_loop([](const Scalar& v) { return v < 9; }, [](const Scalar& v) { return 2 * v; }, x)
            .value() == 16);
  CHECK_FAILS(rank_mismatch, "rank 0", Scalar(doubles({1, 2})));
}

TEST_CASE("Eigen's vectors and rotations trace") {
  check_as_double(OF_X(const Eigen::Vector3<T> v = x.template head<3>();
                       const Eigen::Vector3d w(1, 2, 3);
                       return v.normalized().dot(w) + v.cwiseAbs().maxCoeff() + x.minCoeff() +
                              v.cross(w).cwiseMax(0.5).sum() +
                              (Eigen::MatrixXd::Constant(20, 4, 0.5) * x * 2.0).sum() +
                              (x.array() > 0.45).select(x.array().exp(), T(1)).sum();),
                  points());
  check_as_double(
      OF_X(const Eigen::Quaternion<T> q = Eigen::Quaternion<T>(x[0], x[1], x[2], x[3]).normalized(),
           back(q.toRotationMatrix());
           const Eigen::AngleAxis<T> turn(q);
           const Eigen::Transform<T, 3, Eigen::Isometry> pose =
               Eigen::Translation<T, 3>(x.template head<3>()) * q;
           return (q.inverse() * Eigen::Vector3<T>(1, 2, 3)).sum() + back.coeffs().sum() +
                  turn.angle() * turn.axis().sum() +
                  q.slerp(0.3, Eigen::Quaternion<T>::Identity()).w() +
                  pose.inverse().translation().x();),
      points());
}

TEST_CASE("views, constant rotations and flags mix with Scalars") {
  const auto turned = [](const Eigen::Vector4<Scalar>& x, bool flag) {
    const Eigen::Map<const Eigen::Quaternion<Scalar>> q(x.data());
    const Eigen::Quaterniond half_turn(0, 0, 0, 1);
    Scalar y = (half_turn * q.slerp(0.5, Eigen::Quaternion<Scalar>::Identity()).vec()).x();
    const Condition is_behind = flag && y < 0;
    return where(is_behind, ++y, 7);
  };
  for (const bool flag : {false, true}) {
    const auto f = jit([&](const Eigen::Vector4<Scalar>& x) { return turned(x, flag); });
    CHECK_CLOSE(f(Eigen::Vector4d(1, 0, 0, 0)).array(), {flag ? 1 - std::sqrt(0.5) : 7}, 1e-12);
  }
}

TEST_CASE("Eigen's factorisations trace") {
  check_as_double(
      OF_X(const Eigen::MatrixX<T> a = matrix_of(x, 5); const Eigen::Matrix3<T> b = matrix_of(x, 3);
           const Eigen::Matrix4<T> c = matrix_of(x, 4);
           return a.inverse().sum() + a.determinant() / 1e3 + b.inverse()(0, 1) + b.determinant() +
                  c.inverse().trace() + c.partialPivLu().solve(x)[1];),
      points());
  check_as_double(
      OF_X(const Eigen::Matrix4<T> a = matrix_of(x, 4), positive = a * a.transpose(),
           indefinite =
               a + a.transpose() + Eigen::Matrix4<T>(Eigen::Vector4<T>(1, -9, 20, 5).asDiagonal());
           return positive.llt().solve(x).sum() + Eigen::MatrixX<T>(positive).llt().solve(a).sum() +
                  Eigen::Matrix4<T>(positive.llt().matrixL())(2, 1) +
                  indefinite.ldlt().solve(x)[2] + positive.ldlt().solve(a)(1, 3);),
      points());
  const auto solve = jit([](const Eigen::Matrix2<Scalar>& a) {
    return a.llt().solve(Eigen::Vector2<Scalar>(1, 1)).eval();
  });
  CHECK(all(isnan(to_array(solve(Eigen::Matrix2d{{1, 2}, {2, 1}})))));
}

TEST_CASE("matrices are trees") {
  const auto product = jit([](const Eigen::MatrixX<Scalar>& a) { return a * a.transpose(); });
  CHECK_CLOSE(to_array(product(Eigen::MatrixXd{{1, 2, 3}, {4, 5, 6}})),
              array({{14.0, 32.0}, {32.0, 77.0}}));
  CHECK(product(Eigen::MatrixXd{{1, 2}, {3, 4}, {5, 6}}).rows() == 3);
  const auto m = to_eigen(array({{1, 2}, {3, 4}}));
  CHECK_CLOSE(ravel(m).first, {1, 2, 3, 4});
  CHECK(tree_paths(m)[1] == "0.1");
  const auto squares = [](const Eigen::Vector2<Scalar>& v) { return v.cwiseProduct(v).eval(); };
  CHECK_CLOSE(jacfwd(squares)(Eigen::Vector2d(1, 2)).dense(), {2, 0, 0, 4});
  const auto residuals = [&](const Eigen::Vector2<Scalar>& v) {
    return (squares(v) - Eigen::Vector2d(4, 9)).eval();
  };
  CHECK(least_squares(residuals, Eigen::Vector2d(1, 1))
            .x.cast<double>()
            .isApprox(Eigen::Vector2d(2, 3)));
  CHECK_FAILS(shape_mismatch, "3 by 1", to_eigen<Eigen::Vector3d>(doubles({1, 2})));
}

TEST_CASE("a branch on a traced Scalar is an error at its line") {
  const auto relu = [](const Scalar& x) { return x > 0 ? x : 0; };
  CHECK_FAILS_AT(__LINE__ - 1, tracer_misuse, "top::where", jit(relu)(1.0));
  const auto larger = [](const Scalar& x) { return std::max(x, 2 * x); };
  CHECK_FAILS_AT(__LINE__ - 1, tracer_misuse, "without std::", jit(larger)(1.0));
  using Matrix = Eigen::Matrix2<Scalar>;
  const auto qr = [](const Scalar& x) { return Matrix(x * x * Matrix::Ones()).fullPivLu().rank(); };
  CHECK_FAILS_AT(__LINE__ - 1, tracer_misuse, "top::linalg::solve", jit(qr)(1.0));
  const auto number = [](const Scalar& x) { return static_cast<double>(x + 1); };
  CHECK_FAILS_AT(__LINE__ - 1, tracer_misuse, "no value while tracing", jit(number)(1.0));
}

TEST_CASE("branching joins the paths of a function") {
  const auto piecewise = branching([](const Scalar& x) -> Scalar {
    if (x < 0) return 3 * x;
    return std::min(sqrt(x), Scalar(2));
  });
  const Array x = doubles({-4, 1, 9});
  const auto on_arrays = [&](const Array& v) { return piecewise(Scalar(v)).array(); };
  CHECK_CLOSE(jit(vmap(on_arrays))(x), {-12, 1, 2});
  CHECK_CLOSE(vmap(grad(on_arrays))(x), {3, 0.5, 0});

  const auto halve = [](Scalar v) {
    while (v > 1) v /= 2;
    return v;
  };
  CHECK_FAILS_AT(__LINE__ - 3, tracer_misuse, "top::while_loop", jit(branching(halve))(9.0));
  const auto prints = [](const Scalar& v) { return v > 0 ? (debug_print("{}", v), v) : -v; };
  CHECK_FAILS_AT(__LINE__ - 1, tracer_misuse, "prints or checks", jit(branching(prints))(9.0));
}

TEST_CASE("a functor in the style of Ceres serves as it is") {
  const auto turn = from_functor(Turn{5}, 3);
  const Array point = doubles({1, 2, 3}), rest = doubles({0, 0, 0}),
              angles = doubles({0.2, -0.5, 0.1});
  std::vector<double> turned(3);
  Turn{5}(angles.to_vector<double>().data(), point.to_vector<double>().data(), turned.data());
  CHECK_CLOSE(jit(turn)(angles, point), turned);
  CHECK_CLOSE(jacrev(turn)(rest, point), {0, 3, -2, -3, 0, 1, 2, -1, 0});
  CHECK(all(isnan(jit(turn)(angles, 9 * point))));
  const Array cloud = array({{1.0, 2.0, 3.0}, {-1.0, 0.0, 2.0}});
  const auto moved = [&](const Array& w) { return vmap(turn, in_axes(none, 0))(w, cloud); };
  CHECK_CLOSE(least_squares([&](const Array& w) { return moved(w) - moved(angles); }, rest).x,
              angles, 1e-9);
}
