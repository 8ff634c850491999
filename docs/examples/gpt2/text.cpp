#include "text.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <fstream>
#include <numeric>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

namespace gpt2 {
namespace {

constexpr std::string_view end_marker = "<|endoftext|>";
/// Merges stay within the words that this finds.
constexpr std::string_view word_pattern =
    R"('(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

std::ifstream open(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot read " + path);
  return file;
}

/// The files spell each byte as a visible character: itself, or else the next from U+0100 on.
std::string bytes_of(std::string_view spelling) {
  static const std::string by_character = [] {
    std::string bytes(256, '\0');
    std::iota(bytes.begin(), bytes.end(), '\0');
    for (int byte = 0; byte < 256; ++byte)
      if (byte <= ' ' || (byte >= 0x7f && byte <= 0xa0) || byte == 0xad) bytes += bytes[byte];
    return bytes;
  }();
  std::string bytes;
  for (std::size_t i = 0; i < spelling.size(); ++i) {
    unsigned character = static_cast<unsigned char>(spelling[i]);
    if (character >= 0x80) character = (character & 0x3f) << 6 | (spelling.at(++i) & 0x3f);
    bytes += by_character.at(character);
  }
  return bytes;
}

std::uint64_t pair_of(std::int32_t first, std::int32_t second) {
  return static_cast<std::uint64_t>(first) << 32 | static_cast<std::uint64_t>(second);
}

std::vector<std::string_view> words_of(std::string_view text) {
  const auto units = [](std::string_view view) {
    return reinterpret_cast<PCRE2_SPTR>(view.data());
  };
  int error = 0;
  PCRE2_SIZE where = 0;
  const std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> pattern(
      pcre2_compile(units(word_pattern), word_pattern.size(), PCRE2_UTF | PCRE2_UCP, &error, &where,
                    nullptr),
      pcre2_code_free);
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  std::vector<std::string_view> words;
  for (std::size_t start = 0; start < text.size(); start += words.back().size()) {
    // The first match checks the whole text.
    if (pcre2_match(pattern.get(), units(text), text.size(), start,
                    start == 0 ? 0 : PCRE2_NO_UTF_CHECK, match.get(), nullptr) < 0)
      throw std::runtime_error("the text is not UTF-8");
    words.push_back(text.substr(start, pcre2_get_ovector_pointer(match.get())[1] - start));
  }
  return words;
}

} // namespace

int read_heads(const std::string& folder) {
  const auto config = nlohmann::json::parse(open(folder + "/config.json"));
  if (config.value("model_type", "") != "gpt2" || config.value("n_head", 0) < 1)
    throw std::runtime_error(folder + "/config.json does not describe a GPT-2");
  // Any other value would give wrong text, and no error.
  const nlohmann::json fixed{{"activation_function", "gelu_new"},
                             {"layer_norm_epsilon", 1e-5},
                             {"scale_attn_by_inverse_layer_idx", false},
                             {"scale_attn_weights", true},
                             {"tie_word_embeddings", true}};
  for (const auto& [name, value] : fixed.items())
    if (config.value(name, value) != value)
      throw std::runtime_error(
          fmt::format("{}/config.json: {} must be {}", folder, name, value.dump()));
  return config["n_head"];
}

Tokenizer::Tokenizer(const std::string& folder) {
  const auto vocabulary = nlohmann::json::parse(open(folder + "/vocab.json"));
  pieces_.resize(vocabulary.size());
  for (const auto& [spelling, token] : vocabulary.items()) {
    pieces_.at(token) = bytes_of(spelling);
    tokens_[pieces_[token]] = token;
  }
  std::ifstream merges = open(folder + "/merges.txt");
  for (std::string line; std::getline(merges, line);) {
    const std::size_t space = line.find(' ');
    if (line.starts_with("#version") || space == std::string::npos) continue;
    const std::int32_t first = token_of(bytes_of(line.substr(0, space)));
    ranks_.emplace(pair_of(first, token_of(bytes_of(line.substr(space + 1)))), ranks_.size());
  }
}

std::int32_t Tokenizer::token_of(const std::string& piece) const {
  const auto found = tokens_.find(piece);
  if (found == tokens_.end()) throw std::runtime_error("vocab.json lacks '" + piece + "'");
  return found->second;
}

std::int32_t Tokenizer::end_of_text() const { return token_of(std::string(end_marker)); }

void Tokenizer::encode_word(std::string_view word, std::vector<std::int32_t>& tokens) const {
  std::vector<std::int32_t> parts;
  for (const char byte : word) parts.push_back(token_of({byte}));
  for (;;) {
    std::size_t best = 0, lowest = ranks_.size();
    for (std::size_t i = 1; i < parts.size(); ++i) {
      const auto found = ranks_.find(pair_of(parts[i - 1], parts[i]));
      if (found != ranks_.end() && found->second < lowest) best = i, lowest = found->second;
    }
    if (best == 0) break;
    parts[best - 1] = token_of(pieces_[parts[best - 1]] + pieces_[parts[best]]);
    parts.erase(parts.begin() + static_cast<std::ptrdiff_t>(best));
  }
  tokens.insert(tokens.end(), parts.begin(), parts.end());
}

std::vector<std::int32_t> Tokenizer::encode(std::string_view text) const {
  std::vector<std::int32_t> tokens;
  for (;;) {
    const std::size_t marker = text.find(end_marker);
    for (const std::string_view word : words_of(text.substr(0, marker))) encode_word(word, tokens);
    if (marker == std::string_view::npos) return tokens;
    tokens.push_back(end_of_text());
    text.remove_prefix(marker + end_marker.size());
  }
}

} // namespace gpt2
