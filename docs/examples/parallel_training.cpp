// Trains a small network on as many replicas as there are, and resumes from its checkpoint.
//   mpirun -n 4 parallel_training [CHECKPOINT.npz [STEPS]]
#include <top/top.h>

#include <filesystem>

using top::Array;

namespace {

struct Network {
  Array w1, b1, w2, b2;
};

/// All that a job needs to go on, so that one file holds it and is never half of two steps.
struct State {
  Network network;
  top::AdamState<Network> adam;
};

Array loss(const Network& n, const Array& x, const Array& y) {
  const Array guess = top::matmul(top::tanh(top::matmul(x, n.w1) + n.b1), n.w2) + n.b2;
  return top::mean(top::square(guess - y));
}

} // namespace

int main(int argc, char** argv) try {
  const std::string checkpoint = argc > 1 ? argv[1] : "";
  const int steps = argc > 2 ? std::stoi(argv[2]) : 300;
  const bool is_first = top::replica_index() == 0;

  // Every replica draws the same numbers, and `data_parallel` gives each its share of the batch.
  const auto [data_key, k1, k2] = top::random::split<3>(top::random::key(0));
  const Array x = top::random::normal(data_key, {96, 2}, top::f64);
  const Array y = top::sin(top::sum(x, 1, true));
  const top::Adam adam{.learning_rate = 0.02};
  const auto step = top::jit([&](const State& state) {
    const auto [value, slope] = top::data_parallel(top::value_and_grad(loss))(state.network, x, y);
    const auto [network, moments] = adam.step(state.network, slope, state.adam);
    return std::pair{value, State{network, moments}};
  });

  const Network first{top::random::normal(k1, {2, 16}, top::f64), top::zeros({16}, top::f64),
                      0.1 * top::random::normal(k2, {16, 1}, top::f64), top::zeros({1}, top::f64)};
  State state{first, adam.init(first)};
  // Only one replica needs to see the file.
  if (is_first && std::filesystem::exists(checkpoint)) state = top::load(checkpoint, state);
  state = top::collective_broadcast(state);

  int done = state.adam.count.item<int>();
  if (is_first) fmt::print("starting at step {}\n", done);
  for (Array value; done < steps;) {
    std::tie(value, state) = step(state);
    if (++done % 50 != 0 || !is_first) continue;
    if (!checkpoint.empty()) top::save(checkpoint, state);
    fmt::print("step {}: loss {:.9f}\n", done, value.item<double>());
    std::fflush(stdout);
  }
  return loss(state.network, x, y).item<double>() < 0.01 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
