// Races `least_squares` against Ceres, and prints the times as JSON. Both get the same residuals.
//
//   bench_fits [NIST_FOLDER]
#include "clock.h"
#include "nist.h"

#include <top/eigen.h>

#include <nlohmann/json.hpp>

#include <ceres/ceres.h>
#include <ceres/rotation.h>
#include <random>
#include <thread>

namespace {

using nlohmann::json;
using top::Array;
using Numbers = std::vector<double>;

json row(const std::string& name, double top_ms, double peer_ms, double compile_ms) {
  return {{"name", name},
          {"peer", "Ceres"},
          {"top_ms", top_ms},
          {"peer_ms", peer_ms},
          {"compile_ms", compile_ms}};
}

template <class Model>
struct Regression {
  template <class T>
  bool operator()(const T* b, T* residuals) const {
    for (std::size_t i = 0; i < problem.y.size(); ++i)
      residuals[i] = model(b, problem.x[i], problem.z[i]) - problem.y[i];
    return true;
  }
  const nist::Problem& problem;
  Model model;
};

/// A start from which either misses the certified values is left out.
void race_regression(const std::string& name, const nist::Problem& problem,
                     const nist::Residuals& f, ceres::CostFunction* cost, json& rows) {
  const auto fit = top::jit([&](const Array& guess) {
    return top::least_squares(f, guess, {.on_failure = top::OnFailure::nan}).x;
  });
  const double compile_ms = milliseconds([&] { return fit(top::array(problem.certified)); });
  Numbers b = problem.certified;
  ceres::Problem theirs;
  theirs.AddResidualBlock(cost, nullptr, b.data());
  ceres::Solver::Options options;
  options.linear_solver_type = ceres::DENSE_QR;
  options.logging_type = ceres::SILENT;
  // With its default tolerances Ceres stops short of four digits.
  options.function_tolerance = 1e-12;
  options.gradient_tolerance = 0;
  options.max_num_iterations = 5000;
  double top_ms = 0, peer_ms = 0;
  for (const Numbers& start : problem.starts) {
    const double their_time = median_ms(
        [&] {
          std::ranges::copy(start, b.begin());
          ceres::Solver::Summary summary;
          ceres::Solve(options, &theirs, &summary);
        },
        30);
    const Array guess = top::array(start);
    if (nist::digits(b, problem.certified) < 4 ||
        nist::digits(fit(guess).to_vector<double>(), problem.certified) < 4)
      continue;
    peer_ms += their_time;
    top_ms += median_ms([&] { return fit(guess); }, 30);
  }
  rows.push_back(row("nist/" + name, top_ms, peer_ms, compile_ms));
}

/// Residuals that each depend on a row of two tables of unknowns, which may be one table, and on
/// data.
struct Links {
  Numbers first, second, data;
  std::vector<int> in_first, in_second;
};

/// The pose (x, y, heading) of `b` as `a` sees it, less what was measured.
struct Odometry {
  static constexpr int first = 3, second = 3, data = 3, residuals = 3;

  template <class T, class Data>
  bool operator()(const T* a, const T* b, const Data* measured, T* error) const {
    const Eigen::Vector2<T> seen =
        Eigen::Rotation2D<T>(-a[2]) * Eigen::Vector2<T>(b[0] - a[0], b[1] - a[1]);
    const T turn = b[2] - a[2] - measured[2];
    error[0] = seen[0] - measured[0];
    error[1] = seen[1] - measured[1];
    error[2] = 5.0 * (turn - 2 * std::numbers::pi * floor(turn / (2 * std::numbers::pi) + 0.5));
    return true;
  }
};

/// A camera is a rotation, a translation, a focal length and two terms of radial distortion.
struct Reprojection {
  static constexpr int first = 9, second = 3, data = 2, residuals = 2;

  template <class T, class Data>
  bool operator()(const T* camera, const T* point, const Data* seen, T* error) const {
    T p[3];
    ceres::AngleAxisRotatePoint(camera, point, p);
    const T depth = p[2] + camera[5], u = -(p[0] + camera[3]) / depth,
            v = -(p[1] + camera[4]) / depth;
    const T squared = u * u + v * v,
            zoom = camera[6] * (1.0 + squared * (camera[7] + camera[8] * squared));
    error[0] = zoom * u - seen[0];
    error[1] = zoom * v - seen[1];
    return true;
  }
};

/// Links two rows, with data that they fit but for noise.
template <class Functor>
void measure(Links& links, const Numbers& second, int i, int j, const Numbers& weights,
             std::mt19937& random) {
  const std::array<double, Functor::data> zeros{};
  std::array<double, Functor::residuals> exact{};
  Functor()(&links.first[i * Functor::first], &second[j * Functor::second], zeros.data(),
            exact.data());
  for (int k = 0; k < Functor::data; ++k)
    links.data.push_back((exact[k] + std::normal_distribution(0.0, weights.back())(random)) /
                         weights[k]);
  links.in_first.push_back(i);
  links.in_second.push_back(j);
}

void disturb(Numbers& values, double size, std::mt19937& random) {
  for (double& value : values) value += std::normal_distribution(0.0, size)(random);
}

/// A walk of 3,500 steps on the streets of a grid, which closes a loop wherever it has been before.
Links pose_graph() {
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): each run gets the same problem.
  Links links;
  std::map<std::pair<int, int>, int> last_visit;
  const Numbers weights{1, 1, 5, 0.03};
  for (int step = 0, x = 0, y = 0, heading = 0; step < 3500; ++step) {
    links.first.insert(links.first.end(), {1.0 * x, 1.0 * y, heading * std::numbers::pi / 2});
    if (step > 0) measure<Odometry>(links, links.first, step - 1, step, weights, random);
    if (const auto [visit, is_new] = last_visit.try_emplace({x, y}, step); !is_new)
      measure<Odometry>(links, links.first, std::exchange(visit->second, step), step, weights,
                        random);
    if (step % 4 == 0) heading = static_cast<int>(heading + 3 + random() % 3) % 4;
    x += (1 - heading) % 2;
    y += (2 - heading) % 2;
  }
  disturb(links.first, 0.2, random);
  return links;
}

/// 49 cameras along a street, and 7,776 points that each appear in two to six of them.
Links bundle() {
  constexpr int cameras = 49, points = 7776;
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): each run gets the same problem.
  std::uniform_real_distribution within(-1.0, 1.0);
  Links links;
  for (int i = 0; i < cameras; ++i)
    links.first.insert(links.first.end(),
                       {within(random) / 20, within(random) / 20, within(random) / 20, -0.3 * i,
                        within(random), within(random), 500, 0, 0});
  for (int j = 0; j < points; ++j) {
    const auto count = static_cast<int>(2 + random() % 5),
               nearest = static_cast<int>(random() % (cameras - 3 * count + 1));
    links.second.insert(links.second.end(), {0.3 * nearest + 4 * within(random), 4 * within(random),
                                             -10 + 3 * within(random)});
    for (int k = 0; k < count; ++k)
      measure<Reprojection>(links, links.second, nearest + 3 * k + static_cast<int>(random() % 3),
                            j, {1, 1, 0.5}, random);
  }
  disturb(links.first, 0.01, random);
  disturb(links.second, 0.1, random);
  return links;
}

template <class Functor>
struct WithData {
  template <class T>
  bool operator()(const T* a, const T* b, T* error) const {
    return Functor()(a, b, data, error);
  }
  const double* data;
};

template <class Functor>
json race_links(const std::string& name, const Links& links, ceres::LinearSolverType solver) {
  const bool is_one_table = links.second.empty();
  const auto table = [](const Numbers& values, int width) {
    return top::array(values, {values.size() / width, width});
  };
  using Unknown = std::pair<Array, Array>;
  const Unknown guess(table(links.first, Functor::first), table(links.second, Functor::second));
  const auto residuals = [&](const Unknown& x) {
    return top::vmap(top::from_functor(Functor(), Functor::residuals))(
        x.first[top::array(links.in_first)],
        (is_one_table ? x.first : x.second)[top::array(links.in_second)],
        table(links.data, Functor::data));
  };
  // Both stop when a step changes the sum of squares by a part in 10^8.
  const auto fit = top::jit(
      [&](const Unknown& x) { return top::least_squares(residuals, x, {.tolerance = 1e-4}).info; });
  top::SolveInfo info;
  const double first_ms = milliseconds([&] { info = fit(guess); }),
               top_ms = median_ms([&] { return fit(guess); }, 1000);

  Links moved = links;
  ceres::Problem problem;
  for (std::size_t k = 0; k < links.in_first.size(); ++k) {
    using Cost = ceres::AutoDiffCostFunction<WithData<Functor>, Functor::residuals, Functor::first,
                                             Functor::second>;
    problem.AddResidualBlock(
        new Cost(new WithData<Functor>{&links.data[k * Functor::data]}), nullptr,
        &moved.first[links.in_first[k] * Functor::first],
        &(is_one_table ? moved.first : moved.second)[links.in_second[k] * Functor::second]);
  }
  ceres::Solver::Options options;
  options.linear_solver_type = solver;
  options.logging_type = ceres::SILENT;
  options.function_tolerance = 1e-8;
  options.max_num_iterations = 500;
  options.num_threads = static_cast<int>(std::thread::hardware_concurrency());
  ceres::Solver::Summary summary;
  const double peer_ms = median_ms(
      [&] {
        std::ranges::copy(links.first, moved.first.begin());
        std::ranges::copy(links.second, moved.second.begin());
        ceres::Solve(options, &problem, &summary);
      },
      1000);
  const double ours = std::pow(info.residual.item<double>(), 2) / 2;
  fmt::print(stderr, "{}: {} steps to {:.9g}, and Ceres {} to {:.9g}\n", name, info.steps, ours,
             summary.iterations.size(), summary.final_cost);
  if (ours > summary.final_cost * (1 + 1e-6))
    throw std::runtime_error(name + ": Top's fit is the worse");
  return row(name, top_ms, peer_ms, first_ms - top_ms);
}

} // namespace

int main(int argc, char** argv) try {
  // Ceres would spend its time on a report of each step that overflows.
  FLAGS_minloglevel = google::GLOG_ERROR;
  json rows = json::array();
  nist::for_each_model([&]<class Model>(const std::vector<std::string>& names, auto unknowns,
                                        Model model) {
    for (const std::string& name : argc > 1 ? names : std::vector<std::string>()) {
      const nist::Problem problem(argv[1], name, unknowns);
      using Cost =
          ceres::AutoDiffCostFunction<Regression<Model>, ceres::DYNAMIC, decltype(unknowns)::value>;
      auto* regression = new Regression<Model>{problem, model};
      race_regression(name, problem, nist::residuals_of(problem, model),
                      new Cost(regression, static_cast<int>(problem.y.size())), rows);
    }
  });
  rows.push_back(race_links<Odometry>("pose_graph", pose_graph(), ceres::SPARSE_NORMAL_CHOLESKY));
  rows.push_back(race_links<Reprojection>("bundle_adjustment", bundle(), ceres::DENSE_SCHUR));
  fmt::print("{}\n", rows.dump());
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
