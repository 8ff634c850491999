// Times the Jacobian of a seven-joint arm's inverse dynamics, written once in Eigen, by Top, by
// Ceres's jets and by the C that CasADi generates for the same recursion. Prints the times as JSON.
//
//   bench_arm CASADI_LIBRARY
#include "clock.h"

#include <top/eigen.h>
#include <top/top.h>

#include <nlohmann/json.hpp>

#include <ceres/jet.h>
#include <dlfcn.h>

namespace {

constexpr int joints = 7, inputs = 3 * joints;
using Jacobian = Eigen::Matrix<double, joints, inputs, Eigen::RowMajor>;

/// Newton and Euler's recursion. `state` holds the angles, their rates and their accelerations.
template <class T>
Eigen::Vector<T, joints> torques(const Eigen::Vector<T, inputs>& state) {
  using Vector = Eigen::Vector3<T>;
  using Rotation = Eigen::Matrix3<T>;
  const Vector axis = Vector::UnitZ();
  const auto offset = [](int i) -> Vector {
    return Eigen::Vector3d(0.02 * i, 0.05, 0.3 - 0.02 * i).cast<T>();
  };
  const Vector centre = Eigen::Vector3d(0.01, 0.03, 0.1).cast<T>();
  const Rotation inertia =
      Eigen::Matrix3d{{0.05, 0.001, 0.002}, {0.001, 0.04, 0.003}, {0.002, 0.003, 0.02}}.cast<T>();

  std::array<Rotation, joints> turns;
  std::array<Vector, joints> forces, moments;
  Vector spin = Vector::Zero(), spin_rate = Vector::Zero(), acceleration = T(9.81) * axis;
  for (int i = 0; i < joints; ++i) {
    const T c = cos(state[i]), s = sin(state[i]);
    const Rotation twist =
        Eigen::AngleAxisd(i % 2 == 0 ? 1.2 : -1.4, Eigen::Vector3d::UnitX()).matrix().cast<T>();
    turns[i] = twist * Rotation{{c, -s, T(0)}, {s, c, T(0)}, {T(0), T(0), T(1)}};
    acceleration =
        turns[i].transpose() *
        (acceleration + spin_rate.cross(offset(i)) + spin.cross(spin.cross(offset(i)))).eval();
    const Vector carried = turns[i].transpose() * spin, own = state[joints + i] * axis;
    spin_rate =
        (turns[i].transpose() * spin_rate + carried.cross(own) + state[2 * joints + i] * axis)
            .eval();
    spin = carried + own;
    forces[i] =
        T(4 - 0.4 * i) * (acceleration + spin_rate.cross(centre) + spin.cross(spin.cross(centre)));
    moments[i] = inertia * spin_rate + spin.cross(inertia * spin) + centre.cross(forces[i]);
  }
  Eigen::Vector<T, joints> result;
  for (int i = joints - 1; i >= 0; --i) {
    result[i] = moments[i].z();
    if (i == 0) break;
    const Vector force = turns[i] * forces[i];
    forces[i - 1] += force;
    moments[i - 1] += turns[i] * moments[i] + offset(i).cross(force);
  }
  return result;
}

template <class Work>
double time_of(Work work) {
  constexpr int repeats = 200;
  return median_ms(
             [&] {
               for (int i = 0; i < repeats; ++i) work();
             },
             300) /
         repeats;
}

} // namespace

int main(int argc, char** argv) try {
  using Generated = int (*)(const double**, double**, void*, void*, int);
  void* library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : nullptr;
  const auto generated =
      reinterpret_cast<Generated>(library != nullptr ? dlsym(library, "arm") : nullptr);
  if (generated == nullptr) throw std::runtime_error("usage: bench_arm CASADI_LIBRARY");
  Eigen::Vector<double, inputs> state = Eigen::Vector<double, inputs>::LinSpaced(-1, 2);
  Jacobian ours, by_jets, by_casadi;

  std::optional<top::PreparedCall> call;
  const double compile_ms = milliseconds([&] {
    const auto f = [](const top::Array& x) {
      return top::to_array(torques(top::to_eigen<Eigen::Vector<top::Scalar, inputs>>(x)));
    };
    call = top::trace(top::jacrev(f), top::spec(top::f64, {inputs})).compile().entry().prepare();
  });
  const double top_ms = time_of([&] {
    std::ignore =
        call->run({std::span(state.data(), inputs)}, {std::span(ours.data(), ours.size())});
  });
  const double jets_ms = time_of([&] {
    using Jet = ceres::Jet<double, inputs>;
    Eigen::Vector<Jet, inputs> seeded;
    for (int j = 0; j < inputs; ++j) seeded[j] = Jet(state[j], j);
    const Eigen::Vector<Jet, joints> all = torques(seeded);
    for (int i = 0; i < joints; ++i) by_jets.row(i) = all[i].v;
  });
  const double casadi_ms = time_of([&] {
    const double* argument = state.data();
    double* result = by_casadi.data();
    generated(&argument, &result, nullptr, nullptr, 0);
  });
  if (!ours.isApprox(by_jets, 1e-12) || !ours.isApprox(by_casadi, 1e-12))
    throw std::runtime_error("the Jacobians differ");

  nlohmann::json rows;
  for (const auto& [peer, time] : {std::pair("ceres::Jet", jets_ms), {"CasADi", casadi_ms}})
    rows.push_back({{"name", "arm_jacobian"},
                    {"peer", peer},
                    {"top_ms", top_ms},
                    {"peer_ms", time},
                    {"compile_ms", compile_ms}});
  fmt::print("{}\n", rows.dump());
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
