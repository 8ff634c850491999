// A wave on a string whose stiffness varies, split among the replicas. The code is that for one
// process: Top makes neighbours exchange their edge points, forwards and for the gradient.
//   mpirun -n 4 split_wave
#include <top/top.h>

using top::Array;

namespace {

constexpr int points = 240;
constexpr int steps = 400;

/// How far the string ends up from `wanted`, after it starts at rest from `start`.
Array misfit(const Array& stiffness, const Array& start, const Array& wanted) {
  const auto step = [&](const Array&, const std::pair<Array, Array>& state) {
    const auto& [before, now] = state;
    const Array end = top::zeros({1}, top::f64), wide = top::concatenate({end, now, end});
    const Array bend = wide(top::slice(2, top::none)) - 2 * now + wide(top::slice(0, -2));
    return std::pair{now, 2 * now - before + stiffness * bend};
  };
  const Array last = top::fori_loop(0, steps, step, std::pair{start, start}).second;
  return top::sum(top::square(last - wanted));
}

} // namespace

int main() try {
  const Array x = top::linspace(0.0, 1.0, points);
  const Array stiffness = 0.5 + 0.3 * top::sin(9 * x);
  const Array start = top::exp(-200 * top::square(x - 0.3)), wanted = top::sin(3.14159 * x);

  const auto slope = top::jit(top::grad(misfit));
  const Array expected = slope(stiffness, start, wanted);
  const Array split = slope(top::distribute(stiffness), start, wanted);

  const auto error =
      (top::max(top::abs(split - expected)) / top::max(top::abs(expected))).item<double>();
  if (top::replica_index() == 0)
    fmt::print("{} replicas: the gradients differ by {:.1e}\n", top::replica_count(), error);
  return error < 1e-11 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
