// Continues a text with GPT-2, and prints each token as it comes.
#include "model.h"
#include "text.h"

#include <top/threads.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <random>

namespace {

constexpr const char* usage = R"(usage: gpt2 [OPTION...] PROMPT

  --model FOLDER    Holds config.json, vocab.json, merges.txt and model.safetensors
                    (default: openai-community/gpt2, by way of Hugging Face's `hf` command)
  --weights FILE    A .gguf or .safetensors file to use instead of the folder's
  --type TYPE       Quantise the weights to q8_0 or q4_0 first
  --tokens N        The most tokens to write (default: 64)
  --temperature T   Sample, instead of taking the likeliest token
  --seed N
  --device DEVICE
  --threads N
)";

using Flags = std::map<std::string, std::string>;

/// The prompt has the empty name. Nothing if the words are wrong.
std::optional<Flags> parse(std::span<char* const> words) {
  Flags flags{{"--model", ""}, {"--weights", ""},   {"--type", ""},         {"--tokens", "64"},
              {"--seed", "0"}, {"--device", "cpu"}, {"--temperature", "0"}, {"--threads", "0"}};
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (flags.contains(words[i]) && i + 1 < words.size()) {
      flags[words[i]] = words[i + 1];
      ++i;
    } else if (std::string_view(words[i]).starts_with("--") ||
               !flags.emplace("", words[i]).second) {
      return std::nullopt;
    }
  }
  return flags.contains("") ? std::optional(flags) : std::nullopt;
}

template <class T>
T number(const Flags& flags, const std::string& name) {
  const std::string& text = flags.at(name);
  const char* const end = text.data() + text.size();
  T value{};
  const std::from_chars_result result = std::from_chars(text.data(), end, value);
  if (result.ec != std::errc() || result.ptr != end || !(value >= 0))
    throw std::runtime_error(fmt::format("{} takes a number from 0 up, not '{}'", name, text));
  return value;
}

/// Where Hugging Face's client keeps the model, if it has fetched it.
std::optional<std::string> cached_folder() {
  const auto setting = [](const char* name, const std::string& otherwise) {
    const char* value = std::getenv(name); // NOLINT(concurrency-mt-unsafe)
    return value != nullptr ? value : otherwise;
  };
  const std::string cache = setting("XDG_CACHE_HOME", setting("HOME", "") + "/.cache");
  const std::string model =
      setting("HF_HUB_CACHE", setting("HF_HOME", cache + "/huggingface") + "/hub") +
      "/models--openai-community--gpt2";
  std::string revision;
  std::ifstream(model + "/refs/main") >> revision;
  std::string folder = model + "/snapshots/" + revision;
  for (const char* name : {"/config.json", "/vocab.json", "/merges.txt", "/model.safetensors"})
    if (!std::filesystem::exists(folder + name)) return std::nullopt;
  return folder;
}

std::string default_folder() {
  if (const auto folder = cached_folder()) return *folder;
  // NOLINTNEXTLINE(concurrency-mt-unsafe, bugprone-command-processor): the command is fixed.
  const int status = std::system("hf download openai-community/gpt2 config.json vocab.json "
                                 "merges.txt model.safetensors >&2");
  if (const auto folder = cached_folder(); folder && status == 0) return *folder;
  throw std::runtime_error("cannot fetch the model: pip install huggingface_hub, or give --model");
}

std::int32_t choose(std::span<float> logits, float temperature, std::mt19937& random) {
  const auto likeliest = std::ranges::max_element(logits);
  if (temperature == 0) return static_cast<std::int32_t>(likeliest - logits.begin());
  for (const float most = *likeliest; float& each : logits)
    each = std::exp((each - most) / temperature);
  return std::discrete_distribution<std::int32_t>(logits.begin(), logits.end())(random);
}

void continue_text(const Flags& flags) {
  const int wanted = number<int>(flags, "--tokens");
  const auto temperature = number<float>(flags, "--temperature");
  std::mt19937 random(number<int>(flags, "--seed"));
  top::set_thread_count(number<int>(flags, "--threads"));
  const std::string &type = flags.at("--type"), &file = flags.at("--weights");
  if (!type.empty() && type != "q8_0" && type != "q4_0")
    throw std::runtime_error("--type takes q8_0 or q4_0, not '" + type + "'");

  const std::string folder = flags.at("--model").empty() ? default_folder() : flags.at("--model");
  const gpt2::Tokenizer tokenizer(folder);
  std::vector<std::int32_t> prompt = tokenizer.encode(flags.at(""));
  if (prompt.empty()) prompt.push_back(tokenizer.end_of_text());
  gpt2::Weights weights = gpt2::load_weights(file.empty() ? folder + "/model.safetensors" : file,
                                             gpt2::read_heads(folder));
  if (!type.empty()) weights = gpt2::quantized(weights, type == "q8_0" ? top::q8_0 : top::q4_0);
  gpt2::Model model(weights, {.device = flags.at("--device")});

  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  std::vector<float> logits = model.read(prompt);
  const Clock::time_point prompted = Clock::now();
  fmt::print("{}", flags.at(""));
  int written = 0;
  for (; written < wanted; ++written) {
    // The weights may have spare rows that no text stands for.
    logits.resize(std::min(logits.size(), tokenizer.size()));
    const std::int32_t token = choose(logits, temperature, random);
    if (token == tokenizer.end_of_text()) break;
    const std::string& piece = tokenizer.decode(token);
    std::fwrite(piece.data(), 1, piece.size(), stdout);
    if (std::fflush(stdout) != 0 || model.room() == 0) break;
    logits = model.read({&token, 1});
  }
  std::puts("");
  std::fflush(stdout);
  const std::chrono::duration<double> reading = prompted - start, writing = Clock::now() - prompted;
  fmt::print(stderr, "Read {} tokens in {:.2f} s, and wrote {} at {:.0f} a second.\n",
             prompt.size(), reading.count(), written, written / writing.count());
}

} // namespace

int main(int argc, char** argv) {
  try {
    const std::optional<Flags> flags = parse({argv + 1, argv + argc});
    if (!flags) {
      std::fputs(usage, stderr);
      return 2;
    }
    continue_text(*flags);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "gpt2: %s\n", error.what());
    return 1;
  }
}
