// Trains a transformer whose weights and optimiser state are split among the replicas, so that none
// ever holds all of them. It resumes from its checkpoint, on any number of replicas.
//   mpirun -n 4 split_transformer [CHECKPOINT [STEPS [WIDTH [LAYERS]]]]
#include <top/top.h>

#include <filesystem>
#include <sys/resource.h>

using top::Array;

namespace {

constexpr int vocabulary = 64, batch = 8, length = 16, heads = 4;

struct Layer {
  Array query, key, value, mix, up, down;
};

struct Model {
  Array embedding, positions;
  std::vector<Layer> layers;
};

struct State {
  Model model;
  top::AdamState<Model> adam;
};

Model random_model(int width, int layers) {
  int seed = 0;
  const auto matrix = [&](int rows, int columns) {
    return top::random::normal(top::random::key(++seed), {rows, columns}) * (0.3 / std::sqrt(rows));
  };
  Model model{matrix(vocabulary, width), matrix(length, width), {}};
  for (int i = 0; i < layers; ++i)
    model.layers.push_back({matrix(width, width), matrix(width, width), matrix(width, width),
                            matrix(width, width), matrix(width, 4 * width),
                            matrix(4 * width, width)});
  return model;
}

Array attend(const Layer& layer, const Array& x) {
  const top::Dim size = x.shape()[2] / heads;
  const auto by_head = [&](const Array& w) {
    return top::reshape(top::matmul(x, w), {batch, length, heads, size});
  };
  const Array scores = top::einsum("bqhd,bkhd->bhqk", by_head(layer.query), by_head(layer.key)) /
                       std::sqrt(size.value());
  const Array weights =
      top::softmax(top::where(top::tril(top::ones({length, length}, top::bool_)), scores, -1e9));
  return top::matmul(
      top::reshape(top::einsum("bhqk,bkhd->bqhd", weights, by_head(layer.value)), x.shape()),
      layer.mix);
}

/// Nothing in the model speaks of replicas.
Array loss(const Model& model, const Array& tokens) {
  Array x = top::take(model.embedding, tokens(top::slice(0, batch), top::slice(0, -1)), 0) +
            model.positions;
  for (const Layer& layer : model.layers) {
    x = x + attend(layer, top::standardize(x));
    x = x + top::matmul(top::gelu(top::matmul(top::standardize(x), layer.up)), layer.down);
  }
  const Array logits = top::einsum("btd,vd->btv", top::standardize(x), model.embedding);
  return top::mean(
      top::softmax_cross_entropy(logits, tokens(top::slice(0, batch), top::slice(1, top::none))));
}

} // namespace

int main(int argc, char** argv) try {
  const std::string checkpoint = argc > 1 ? argv[1] : "";
  const auto number = [&](int position, int usual) {
    return argc > position ? std::stoi(argv[position]) : usual;
  };
  const int steps = number(2, 40);
  const bool is_first = top::replica_index() == 0;

  // Under `jit`, each replica draws only its own part of each matrix.
  const top::Adam adam{.learning_rate = 0.1 / number(3, 32)};
  State state = top::jit([&] {
    const Model model = random_model(number(3, 32), number(4, 2));
    return top::distribute(State{model, adam.init(model)});
  })();
  if (std::filesystem::exists(checkpoint)) state = top::load(checkpoint, state);

  // Each sequence counts in steps of its own size.
  const auto step = top::jit([&](const State& old) {
    const Array key = top::random::fold_in(top::random::key(0), old.adam.count);
    const Array tokens =
        (top::random::randint(key, {batch, 1}, 1, 4) * top::arange(length + 1)) % vocabulary;
    const auto [value, slope] = top::value_and_grad(loss)(old.model, top::distribute(tokens));
    const auto [model, moments] = adam.step(old.model, slope, old.adam);
    return std::pair{value, top::distribute(State{model, moments})};
  });

  int done = state.adam.count.item<int>();
  if (is_first) fmt::print("starting at step {}\n", done);
  for (Array value; done < steps;) {
    std::tie(value, state) = step(state);
    if (++done % 10 != 0) continue;
    if (!checkpoint.empty()) top::save(checkpoint, state);
    if (is_first) fmt::print("step {}: loss {:.3f}\n", done, value.item<double>());
    std::fflush(stdout);
  }
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  const auto most = top::all_reduce(usage.ru_maxrss / 1000, top::Reduction::max).item<int>();
  if (is_first) fmt::print("at most {} MB on a replica\n", most);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
