// Tells three interleaved spirals apart. Each example's gradient is clipped before the batch is
// averaged, so that the few wrong labels in the training set cannot pull harder than the rest.
#include <top/top.h>

using top::Array;

namespace {

constexpr int classes = 3;

struct Layer {
  Array w, b;
};
using Network = std::vector<Layer>;

struct Examples {
  Array points, labels;
};

Examples spirals(const Array& key, int count) {
  const auto [label_key, radius_key, noise_key] = top::random::split<3>(key);
  const Array labels = top::random::randint(label_key, {count}, 0, classes);
  const Array radius = top::random::uniform(radius_key, {count}, top::f32, 0.3, 2);
  const Array angle =
      2.094 * labels.astype(top::f32) + 2 * radius + 0.15 * top::random::normal(noise_key, {count});
  return {top::stack({radius * top::cos(angle), radius * top::sin(angle)}, 1), labels};
}

Layer layer(const Array& key, int inputs, int outputs) {
  return {top::random::normal(key, {inputs, outputs}) / top::sqrt(inputs), top::zeros({outputs})};
}

Array logits(const Network& network, Array x) {
  for (const Layer& each : network) {
    x = top::matmul(x, each.w) + each.b;
    if (&each != &network.back()) x = top::gelu(x);
  }
  return x;
}

/// The loss of one example.
Array loss(const Network& network, const Examples& example) {
  return top::softmax_cross_entropy(logits(network, example.points), example.labels);
}

Network clipped_gradient(const Network& network, const Examples& example) {
  return top::clip_by_global_norm(top::grad(loss)(network, example), 1.0);
}

} // namespace

int main() {
  const auto [train_key, test_key, k1, k2, k3] = top::random::split<5>(top::random::key(0));
  Examples train = spirals(train_key, 256);
  const Examples test = spirals(test_key, 1000);
  train.labels = train.labels.at(top::slice(12)).set(0);

  const top::Adam adam{.learning_rate = 0.02};
  const auto step = top::jit([&](const Network& network, const top::AdamState<Network>& state) {
    // Each leaf of `each` has one more, first, axis: the example.
    const Network each = top::vmap(clipped_gradient, top::in_axes(top::none, 0))(network, train);
    const Network mean = top::tree_map([](const Array& g) { return top::mean(g, 0); }, each);
    return adam.step(network, mean, state);
  });

  Network network{layer(k1, 2, 32), layer(k2, 32, 32), layer(k3, 32, classes)};
  auto state = adam.init(network);
  for (int i = 0; i < 300; ++i) std::tie(network, state) = step(network, state);

  const Array guesses = top::argmax(logits(network, test.points), 1);
  const auto accuracy = top::mean(guesses == test.labels).item<double>();
  fmt::print("accuracy on new points: {:.1f}%\n", 100 * accuracy);
  return accuracy > 0.97 ? 0 : 1;
}
