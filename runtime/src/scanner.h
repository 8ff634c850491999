#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace top {

/// Reads tokens from a short text, skipping the white space before each. Failures throw.
class Scanner {
public:
  explicit Scanner(std::string_view text) : text_(text) {}

  [[nodiscard]] bool at(char c);
  [[nodiscard]] bool at_digit();
  bool accept(char c);
  bool accept_word(std::string_view expected);
  void expect(char c);
  void expect_end();

  /// Letters, digits, `_` and `$`; empty if none follow.
  std::string_view word();
  /// Decimal digits without a sign.
  std::int64_t integer();
  /// A string in single or double quotes, where a backslash protects the next character.
  std::string quoted();

  [[noreturn]] void fail(std::string_view message) const;

private:
  /// The next character that is not white space, or zero at the end.
  char peek();

  std::string_view text_;
  std::size_t position_ = 0;
};

/// Untrusted text made fit for a message: quoted, shortened and without control characters.
std::string excerpt(std::string_view text);

} // namespace top
