// Saving, loading and optimising trees.
#include "library/expect.h"

#include <cmath>
#include <filesystem>
#include <unistd.h>

namespace top::test {
namespace {

struct Layer {
  Array w, b;
};
struct Model {
  std::vector<Layer> layers;
  Array steps;
  int width = 0;
};

Model model() { return {{{ramp({2, 2}), ones({2}, f16)}, {ramp({2}), zeros({})}}, scalar(7), 2}; }

struct Folder {
  Folder() { std::filesystem::create_directory(path); }
  ~Folder() { std::filesystem::remove_all(path); }
  std::filesystem::path path =
      std::filesystem::temp_directory_path() / fmt::format("top-trees-{}", getpid());
};

} // namespace

TEST_CASE("a saved tree loads as it was") {
  const Folder folder;
  const auto file = folder.path / GENERATE("model.npz", "model.safetensors");
  save(file, model());
  const Model loaded = load(file, tree_map(zeros_like, model()));
  const Arrays expected = tree_leaves(model());
  const Arrays actual = tree_leaves(loaded);
  for (std::size_t i = 0; i < expected.size(); ++i) CHECK_CLOSE(actual[i], expected[i], 0);
  CHECK(loaded.width == 2);
  expect(load_all(file).at("layers.1.b"), "f32=0");
  expect(load(file, Model{.layers = {{}, {}}}).steps, "i32=7");

  save(file, arange(3));
  expect(load(file), "3xi32=0,1,2");
  expect(load(file, zeros({3}, i32)), "3xi32=0,1,2");
}

TEST_CASE("a loaded array is its own, unless its file is mapped") {
  const Folder folder;
  const auto file = folder.path / "a.npy", other = folder.path / "b.npy";
  save(file, arange(3));
  save(other, arange(3) + 5);
  const Arrays own{load(file), load(file, Array()), load_all(file).at("")};
  const Arrays mapped{load(file, {.map = true}), load(file, Array(), {.map = true}),
                      load_all(file, {.map = true}).at("")};
  std::filesystem::copy_file(other, file, std::filesystem::copy_options::overwrite_existing);
  for (const Array& array : mapped) expect(array, "3xi32=5,6,7");
  std::filesystem::resize_file(file, 0);
  for (const Array& array : own) expect(array, "3xi32=0,1,2");
}

TEST_CASE("loading refuses missing, extra and mismatched leaves") {
  const Folder folder;
  const auto file = folder.path / "model.npz";
  save(file, model());
  Model like = model();
  like.layers.push_back(like.layers[0]);
  CHECK_FAILS(invalid_argument, "lacks layers.2.w, layers.2.b", load(file, like));
  like.layers.resize(1);
  CHECK_FAILS(invalid_argument, "has no place for layers.1.b, layers.1.w", load(file, like));
  like = model();
  like.layers[1].w = zeros({2});
  CHECK_FAILS(dtype_mismatch, "layers.1.w is f64[2]", load(file, like));
  like.layers[1].w = zeros({3}, f64);
  CHECK_FAILS(shape_mismatch, "f64[3]", load(file, like));
  CHECK_FAILS(invalid_argument, "5 arrays", load(file));
  CHECK_FAILS(file_error, "absent.npy", load(folder.path / "absent.npy"));
  const std::map<std::string, std::map<std::string, Array>> clash{{"a", {{"b.c", ones({})}}},
                                                                  {"a.b", {{"c", ones({})}}}};
  CHECK_FAILS(invalid_argument, "a.b.c", save(file, clash));
}

// The expected values here follow from the update rules.
TEST_CASE("SGD follows its rule") {
  const bool nesterov = GENERATE(false, true);
  const Sgd sgd{.learning_rate = 0.1, .momentum = 0.5, .nesterov = nesterov};
  Layer params{ones({1}), scalar(3)};
  auto state = sgd.init(params);
  for (const float g : {2.0F, 4.0F})
    std::tie(params, state) = sgd.step(params, {array({g}), scalar(1)}, state);
  expect(state.velocity.w, "1xf32=5");
  expect(params.w, nesterov ? "1xf32=0.05" : "1xf32=0.3");
  expect(params.b, "i32=3");
  CHECK_FAILS(shape_mismatch, "'w'", sgd.step(params, {ones({2}), scalar(1)}, state));
}

TEST_CASE("Adam follows its rule") {
  const Adam adam{.learning_rate = 0.1, .weight_decay = 0.01};
  Layer params{scalar(1.0), ones({}, f16)};
  auto state = adam.init(params);
  double w = 1;
  double mean = 0;
  double variance = 0;
  for (int t = 1; t <= 3; ++t) {
    const double g = t * t - 3;
    // The square of this gradient is too small for a half.
    std::tie(params, state) = adam.step(params, {scalar(g), full({}, 1e-4, f16)}, state);
    mean += 0.1 * (g - mean);
    variance += 0.001 * (g * g - variance);
    w -= 0.1 *
         (mean / (1 - std::pow(0.9, t)) / (std::sqrt(variance / (1 - std::pow(0.999, t))) + 1e-8) +
          0.01 * w);
  }
  CHECK(params.w.item<double>() == Approx(w).epsilon(1e-12));
  CHECK(params.b.dtype() == f16);
  CHECK(params.b.item<double>() == Approx(0.697).margin(2e-3));
  expect(state.count, "i64=3");
}

TEST_CASE("clipping scales a whole tree") {
  const Layer tree{array({3.0F}), scalar(4.0F)};
  expect(global_norm(tree), "f32=5");
  expect(clip_by_global_norm(tree, 1).w, "1xf32=0.6");
  expect(clip_by_global_norm(tree, 9).b, "f32=4");
  expect(clip_by_global_norm(zeros({1}), 0), "1xf32=0");
}

} // namespace top::test
