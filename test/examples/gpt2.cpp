// The GPT-2 example on a tiny model, against the same model written without a cache.
#include "model.h"
#include "text.h"

#include <catch2/catch.hpp>

#include <filesystem>
#include <fstream>
#include <unistd.h>

namespace {

using top::Array;
using Tokens = std::vector<std::int32_t>;
using Named = std::map<std::string, Array>;

constexpr int width = 32, heads = 2, context = 140, vocabulary = 20;

struct Folder {
  Folder() { std::filesystem::create_directories(path); }
  Folder(const Folder&) = delete;
  ~Folder() { std::filesystem::remove_all(path); }

  std::string path = std::filesystem::temp_directory_path() / fmt::format("top-gpt2-{}", getpid());
};

Named random_model() {
  Named model;
  const auto add = [&](const std::string& name, const top::Shape& shape) {
    std::vector<float> values(top::element_count(shape).value());
    for (std::size_t state = model.size(); float& value : values) {
      state = (state * 1103515245 + 12345) % (1U << 31);
      value = static_cast<float>(state >> 16) / 40000 - 0.4F;
    }
    model[name] = top::array(values, shape);
  };
  add("wte.weight", {vocabulary, width});
  add("wpe.weight", {context, width});
  const std::map<std::string, top::Shape> parts{{"ln_f", {width}},
                                                {"h.0.ln_1", {width}},
                                                {"h.0.ln_2", {width}},
                                                {"h.0.attn.c_attn", {width, 3 * width}},
                                                {"h.0.attn.c_proj", {width, width}},
                                                {"h.0.mlp.c_fc", {width, 4 * width}},
                                                {"h.0.mlp.c_proj", {4 * width, width}}};
  for (const auto& [name, shape] : parts) {
    add(name + ".weight", shape);
    add(name + ".bias", {shape.back()});
  }
  return model;
}

Array plain_logits(const Named& model, const Array& tokens) {
  const auto apply = [&](const std::string& name, const Array& x) {
    const Array &w = model.at(name + ".weight"), &b = model.at(name + ".bias");
    return w.rank() == 1 ? top::layer_norm(x, w, b) : top::matmul(x, w) + b;
  };
  Array x = model.at("wte.weight")[tokens] + model.at("wpe.weight");
  const top::Arrays parts =
      top::split(apply("h.0.attn.c_attn", apply("h.0.ln_1", x)), std::int64_t{3} * heads, 1);
  top::Arrays mixed;
  for (int head = 0; head < heads; ++head) {
    const Array scores = top::matmul(parts[head], parts[heads + head].transpose()) / 4;
    const Array masked = top::where(top::tril(top::ones(scores.shape(), top::bool_)), scores, -1e9);
    mixed.push_back(top::matmul(top::softmax(masked), parts[2 * heads + head]));
  }
  x += apply("h.0.attn.c_proj", top::concatenate(mixed, 1));
  x += apply("h.0.mlp.c_proj", top::gelu(apply("h.0.mlp.c_fc", apply("h.0.ln_2", x))));
  return top::matmul(apply("ln_f", x), model.at("wte.weight").transpose());
}

TEST_CASE("the cache gives the logits of the whole text") {
  const Folder folder;
  const Named arrays = random_model();
  top::save(folder.path + "/model.safetensors", arrays);
  Tokens tokens;
  for (int i = 0; i < context; ++i) tokens.push_back(i * i % vocabulary);
  const auto expected = top::jit(plain_logits)(arrays, top::array(tokens)).to_vector<float>();

  const gpt2::Weights weights = gpt2::load_weights(folder.path + "/model.safetensors", heads);
  const bool quantize = GENERATE(false, true);
  gpt2::Model model(quantize ? gpt2::quantized(weights, top::q8_0) : weights);
  std::size_t seen = 0;
  for (const std::size_t count : {5, 1, 1, 132, 1}) {
    const std::vector<float> logits = model.read(std::span(tokens).subspan(seen, count));
    seen += count;
    REQUIRE(logits.size() == vocabulary);
    for (std::size_t i = 0; i < logits.size(); ++i)
      CHECK(std::abs(logits[i] - expected[(seen - 1) * vocabulary + i]) < (quantize ? 0.02 : 1e-5));
  }
  CHECK_THROWS_WITH(model.read(tokens), Catch::Contains("room for 0"));
}

TEST_CASE("the tokenizer merges by rank, within words") {
  const Folder folder;
  std::ofstream(folder.path + "/vocab.json")
      << R"({"a":0,"b":1,"\u0120":2,"1":3,"bb":4,"ab":5,"\u0120a":6,"b1":7,"\u00c3":8,"\u00a9":9,
             "b\u00c3":10,"<|endoftext|>":11})";
  std::ofstream(folder.path + "/merges.txt") << "#version: 0.2\nb 1\nb b\nĠ a\na b\nb Ã\n";
  const gpt2::Tokenizer tokenizer(folder.path);
  CHECK(tokenizer.encode("abb  ab1 bé<|endoftext|>ab") ==
        Tokens{0, 4, 2, 6, 1, 3, 2, 10, 9, 11, 5});
  CHECK(tokenizer.decode(6) == " a");
  CHECK_THROWS_WITH(tokenizer.encode("a\xff"), "the text is not UTF-8");
}

TEST_CASE("variants of the model are refused") {
  const Folder folder;
  const auto heads_with = [&](const std::string& setting) {
    std::ofstream(folder.path + "/config.json")
        << R"({"model_type": "gpt2", "n_head": 3, )" << setting << "}";
    return gpt2::read_heads(folder.path);
  };
  CHECK_THROWS_WITH(gpt2::read_heads(folder.path), Catch::Contains("cannot read"));
  CHECK(heads_with(R"("layer_norm_epsilon": 1e-05)") == 3);
  CHECK_THROWS_WITH(heads_with(R"("activation_function": "relu")"),
                    Catch::Contains(R"(activation_function must be "gelu_new")"));
}

} // namespace
