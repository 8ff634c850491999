// Times a step of data-parallel training on one thread of each replica, and prints JSON.
//   mpirun -n 2 bench_replicas [BATCH [WIDTH]]
#include <top/threads.h>
#include <top/top.h>

#include <algorithm>
#include <chrono>
#include <thread>

namespace {

using top::Array;

struct Layer {
  Array w, b;
};
using Network = std::vector<Layer>;

Array loss(const Network& network, const Array& inputs, const Array& labels) {
  Array x = inputs;
  for (const Layer& layer : network) {
    x = top::matmul(x, layer.w) + layer.b;
    if (&layer != &network.back()) x = top::tanh(x);
  }
  return top::mean(top::softmax_cross_entropy(x, labels));
}

template <class F>
double seconds_of(F work) {
  (void)top::all_reduce(0);
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

} // namespace

int main(int argc, char** argv) try {
  const int batch = argc > 1 ? std::stoi(argv[1]) : 1024,
            width = argc > 2 ? std::stoi(argv[2]) : 256;
  top::set_thread_count(1);
  Network network;
  int seed = 0;
  for (const auto& [in, out] : {std::pair{784, width}, {width, width}, {width, 10}})
    network.push_back(
        {0.05 * top::random::normal(top::random::key(++seed), {in, out}), top::zeros({out})});
  const Array x = top::random::normal(top::random::key(0), {batch, 784});
  const Array labels = top::arange(batch) % 10;
  const top::Slice own{0, batch / top::replica_count()};
  const Array own_x = x[own], own_labels = labels[own];

  const auto step_with = [](const auto& value_and_slope) {
    return top::jit([=](const Network& n, const Array& inputs, const Array& classes) {
      const auto [value, slope] = value_and_slope(n, inputs, classes);
      const auto descend = [](const Array& w, const Array& dw) { return w - 0.1 * dw; };
      return std::pair{value, top::tree_map(descend, n, slope)};
    });
  };
  const auto whole = step_with(top::value_and_grad(loss));
  const auto shared = step_with(top::data_parallel(top::value_and_grad(loss)));
  const auto exchange = top::jit([](const Network& n) { return top::all_reduce(n); });
  constexpr int pings = 1000;
  const auto ping = top::jit([](const Array& start) {
    const auto once = [](const Array&, const Array& sum) { return top::all_reduce(sum); };
    return top::fori_loop(0, pings, once, start);
  });

  // The two take turns, so that a change in the machine's speed meets both. The other replicas
  // sleep while the first takes the whole batch, rather than spin on cores beside it.
  std::vector<double> alone, together, ratios, ceilings, exchanges, latencies;
  double pause = 0;
  for (int round = 0; round < 61; ++round) {
    alone.push_back(seconds_of([&] {
      if (top::replica_index() == 0)
        (void)whole(network, x, labels);
      else
        std::this_thread::sleep_for(std::chrono::duration<double>(pause));
    }));
    pause = top::collective_broadcast(alone.back()).item<double>();
    together.push_back(seconds_of([&] { (void)shared(network, x, labels); }));
    ratios.push_back(alone.back() / together.back());
    // What the cores allow: each replica takes its share, and exchanges no gradient.
    ceilings.push_back(alone.back() / seconds_of([&] {
                         (void)whole(network, own_x, own_labels);
                         (void)top::all_reduce(0);
                       }));
    exchanges.push_back(seconds_of([&] { (void)exchange(network); }));
    latencies.push_back(seconds_of([&] { (void)ping(top::zeros({})); }) / pings);
  }
  const auto bytes = top::ravel(network).first.buffer().byte_size() + sizeof(float);
  if (top::replica_index() != 0) return 0;
  fmt::print("{{\"replicas\": {}, \"one_ms\": {:.2f}, \"all_ms\": {:.2f}, \"speedup\": {:.2f}, "
             "\"ceiling\": {:.2f}, \"reduced_bytes\": {}, \"reduce_ms\": {:.2f}, "
             "\"scalar_reduce_us\": {:.1f}}}\n",
             top::replica_count(), 1e3 * median(alone), 1e3 * median(together), median(ratios),
             median(ceilings), bytes, 1e3 * median(exchanges), 1e6 * median(latencies));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
