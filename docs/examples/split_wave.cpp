// A wave on a string whose stiffness varies, split among the replicas. At each step a replica sends
// its edge points to its neighbours, and the gradient flows back through those exchanges.
//   mpirun -n 4 split_wave
#include <top/top.h>

using top::Array;

namespace {

constexpr int points = 240;
constexpr int steps = 400;

/// The ends of the string are held at 0.
Array with_fixed_ends(const Array& u) {
  return top::concatenate({top::zeros({1}, top::f64), u, top::zeros({1}, top::f64)});
}

/// A replica without a neighbour on one side gets zeros from there, which is that same condition.
Array with_halo(const Array& u) {
  top::ReplicaPairs rightwards, leftwards;
  for (int i = 0; i + 1 < top::replica_count(); ++i) {
    rightwards.emplace_back(i, i + 1);
    leftwards.emplace_back(i + 1, i);
  }
  const Array left = top::collective_permute(u(top::slice(-1, top::none)), rightwards);
  const Array right = top::collective_permute(u(top::slice(0, 1)), leftwards);
  return top::concatenate({left, u, right});
}

/// How far the string ends up from `wanted`, after it starts at rest from `start`.
Array misfit(const Array& stiffness, const Array& start, const Array& wanted,
             Array (*extend)(const Array&)) {
  const auto step = [&](const Array&, const std::pair<Array, Array>& state) {
    const auto& [before, now] = state;
    const Array wide = extend(now);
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

  const auto whole = [&](const Array& k) { return misfit(k, start, wanted, with_fixed_ends); };
  // Each replica's result is its own term of the misfit, and `grad` differentiates their sum.
  const auto part = [&](const Array& k) {
    return misfit(k, top::shard(start), top::shard(wanted), with_halo);
  };
  const Array expected = top::grad(whole)(stiffness);
  const Array split = top::all_gather(top::grad(part)(top::shard(stiffness)));

  const auto error =
      (top::max(top::abs(split - expected)) / top::max(top::abs(expected))).item<double>();
  if (top::replica_index() == 0)
    fmt::print("{} replicas: the gradients differ by {:.1e}\n", top::replica_count(), error);
  return error < 1e-11 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
