// The files of a Hugging Face model that are not weights: its settings and its tokenizer.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace gpt2 {

/// The number of attention heads, from the folder's `config.json`. Throws if that describes a
/// variant of the model.
int read_heads(const std::string& folder);

/// Byte-level byte-pair encoding, from the folder's `vocab.json` and `merges.txt`.
class Tokenizer {
public:
  explicit Tokenizer(const std::string& folder);

  /// Throws unless the text is UTF-8.
  [[nodiscard]] std::vector<std::int32_t> encode(std::string_view text) const;
  /// The token's bytes, which may be part of a character.
  [[nodiscard]] const std::string& decode(std::int32_t token) const { return pieces_.at(token); }
  [[nodiscard]] std::int32_t end_of_text() const;
  [[nodiscard]] std::size_t size() const { return pieces_.size(); }

private:
  void encode_word(std::string_view word, std::vector<std::int32_t>& tokens) const;
  [[nodiscard]] std::int32_t token_of(const std::string& piece) const;

  std::vector<std::string> pieces_;
  std::unordered_map<std::string, std::int32_t> tokens_;
  /// The rank of each merge, by its two tokens.
  std::unordered_map<std::uint64_t, std::size_t> ranks_;
};

} // namespace gpt2
