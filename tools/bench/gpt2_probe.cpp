// Measures the GPT-2 example for gpt2.py.
//   bench_gpt2 FOLDER WEIGHTS tokens TEXT            prints the tokens
//   bench_gpt2 FOLDER WEIGHTS logits TEXT COUNT OUT  saves the logits of the first COUNT tokens
//   bench_gpt2 FOLDER WEIGHTS perplexity TEXT WINDOW
//   bench_gpt2 FOLDER WEIGHTS speed THREADS PROMPT WRITTEN
#include "model.h"
#include "text.h"

#include <top/runtime/file.h>
#include <top/threads.h>

#include <chrono>
#include <iostream>

namespace {

using Tokens = std::vector<std::int32_t>;

/// Each window starts afresh, and each of its tokens but the first is predicted.
double perplexity(gpt2::Model& model, std::span<const std::int32_t> tokens, std::size_t window) {
  const auto loss = top::jit([](const top::Array& logits, const top::Array& next) {
    return top::mean(top::softmax_cross_entropy(logits, next));
  });
  double total = 0, windows = 0;
  for (; tokens.size() >= window; tokens = tokens.subspan(window), ++windows) {
    model.forget();
    const std::vector<float> logits = model.read(tokens.first(window - 1));
    total += loss(top::array(logits, {window - 1, logits.size() / (window - 1)}),
                  top::array(tokens.subspan(1, window - 1)))
                 .item<double>();
  }
  return std::exp(total / windows);
}

/// Does what llama-bench times: arbitrary tokens, read from an empty context, `step` at a time.
double tokens_per_second(gpt2::Model& model, int count, int step, int vocabulary) {
  Tokens tokens;
  for (int i = 0; i < count; ++i) tokens.push_back(i * 7919 % vocabulary);
  model.forget();
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < count; i += step) model.read(std::span(tokens).subspan(i, step));
  return count / std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void probe(const std::vector<std::string>& words) {
  const std::string &folder = words.at(0), &mode = words.at(2);
  const gpt2::Weights weights = gpt2::load_weights(words.at(1), gpt2::read_heads(folder));
  if (mode == "speed") {
    top::set_thread_count(std::stoi(words.at(3)));
    const int prompt = std::stoi(words.at(4)), written = std::stoi(words.at(5));
    const auto vocabulary = static_cast<int>(weights.tokens.shape(0));
    gpt2::Model model(weights);
    tokens_per_second(model, prompt, prompt, vocabulary);
    std::cout << "ready\n" << std::flush;
    // One round for each line of input, so that rounds can alternate with the peer's.
    for (std::string line; std::getline(std::cin, line);) {
      const double reading = tokens_per_second(model, prompt, prompt, vocabulary);
      std::cout << reading << ' ' << tokens_per_second(model, written, 1, vocabulary) << '\n'
                << std::flush;
    }
    return;
  }
  Tokens tokens = gpt2::Tokenizer(folder).encode(top::read_file(words.at(3)).bytes);
  if (mode == "tokens") {
    fmt::print("{}\n", fmt::join(tokens, " "));
    return;
  }
  gpt2::Model model(weights, {.all_logits = true});
  const std::size_t count = std::stoul(words.at(4));
  if (mode == "perplexity") {
    fmt::print("{}\n", perplexity(model, tokens, count));
    return;
  }
  tokens.resize(std::min(count, tokens.size()));
  top::save(words.at(5), top::array(model.read(tokens)));
}

} // namespace

int main(int argc, char** argv) {
  try {
    probe({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "bench_gpt2: " << error.what() << '\n';
    return 1;
  }
}
