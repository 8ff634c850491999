// A robot drives three laps, and its odometry drifts. Places that it recognises close the loops,
// though a few of those are mistakes. The residual is a functor in the style of Ceres, written on
// Eigen.
//
//   pose_graph [PLOT.svg]
#include "line_plot.h"

#include <top/eigen.h>
#include <top/top.h>

#include <numbers>

using top::all;
using top::Array;

namespace {

constexpr int lap = 120, poses = 3 * lap;

/// A pose is x, y and the heading. This is pose `b` as `a` sees it, less what was measured.
struct RelativePose {
  template <class T>
  bool operator()(const T* a, const T* b, const T* measured, T* error) const {
    using Vector = Eigen::Vector2<T>;
    using Position = Eigen::Map<const Vector>;
    Eigen::Map<Vector> offset(error);
    offset = Eigen::Rotation2D<T>(-a[2]) * (Position(b) - Position(a)) - Position(measured);
    const T turn = b[2] - a[2] - measured[2];
    error[2] = atan2(sin(turn), cos(turn));
    return true;
  }
};

struct Edges {
  Array from, to, measured;
};

Array errors(const Array& x, const Edges& edges) {
  return top::vmap(top::from_functor(RelativePose(), 3))(x[edges.from], x[edges.to],
                                                         edges.measured);
}

Edges measure(const Array& truth, const Array& from, const Array& to, int seed) {
  const Array exact = errors(truth, {from, to, top::zeros({from.size(), 3})});
  return {from, to,
          exact + 0.01 * top::random::normal(top::random::key(seed), exact.shape(), top::f64)};
}

Array dead_reckoning(const Array& start, const Edges& odometry) {
  const auto advance = [](const Array& pose, const Array& move) {
    const Array c = top::cos(pose[2]), s = top::sin(pose[2]);
    const Array next =
        pose + top::stack({c * move[0] - s * move[1], s * move[0] + c * move[1], move[2]});
    return std::pair(next, next);
  };
  return top::vstack({start, top::scan(advance, start, odometry.measured).second});
}

} // namespace

int main(int argc, char** argv) try {
  const Array t = top::arange(poses, top::f64) * (2 * std::numbers::pi / lap);
  const Array truth = top::stack({12 * top::sin(t), 5 * top::sin(2 * t),
                                  top::unwrap(top::atan2(10 * top::cos(2 * t), 12 * top::cos(t)))},
                                 1);
  const Edges odometry = measure(truth, top::arange(poses - 1), top::arange(1, poses), 1);
  Edges loops = measure(truth, top::arange(0, poses - lap, 4), top::arange(lap, poses, 4), 2);
  loops.to = loops.to.at(top::slice(5, top::none, 20)).subtract(17);

  const auto residuals = [&](const Array& x) {
    return std::tuple(x[0] - truth[0], errors(x, odometry),
                      top::robust(errors(x, loops), top::Loss::cauchy, 0.05, 1));
  };
  const Array guess = dead_reckoning(truth[0], odometry);
  const auto [fit, info] = top::least_squares(residuals, guess);

  const auto distance = [&](const Array& x) {
    return top::mean(top::linalg::norm((x - truth)(all, top::slice(2)), 1)).item<double>();
  };
  fmt::print("the mean error falls from {:.2f} m to {:.2f} m in {} steps\n", distance(guess),
             distance(fit), info.steps);
  const auto track = [](const Array& x) {
    return LinePlot::Points{x(all, 0).to_vector<double>(), x(all, 1).to_vector<double>()};
  };
  LinePlot figure("Three laps, before and after closing the loops", "Metres", {-20, 20, 5},
                  {-10, 10, 5});
  figure.add("Odometry", "#d95f02", track(guess));
  figure.add("Truth", "#999", track(truth));
  figure.add("Fit", "#1f77b4", track(fit));
  figure.save(argc > 1 ? argv[1] : "pose_graph.svg");
  return distance(fit) < distance(guess) / 2 ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
