#include "src/scanner.h"

#include <top/error.h>

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <memory>

namespace top {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_word_character(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$';
}

} // namespace

char Scanner::peek() {
  position_ = std::min(text_.find_first_not_of(" \t\r\n", position_), text_.size());
  return position_ < text_.size() ? text_[position_] : '\0';
}

bool Scanner::at(char c) { return peek() == c; }
bool Scanner::at_digit() { return is_digit(peek()); }

bool Scanner::accept(char c) {
  if (!at(c)) return false;
  ++position_;
  return true;
}

bool Scanner::accept_word(std::string_view expected) {
  const std::size_t start = position_;
  if (word() == expected) return true;
  position_ = start;
  return false;
}

void Scanner::expect(char c) {
  if (!accept(c)) fail(fmt::format("expected '{}'", c));
}

void Scanner::expect_end() {
  peek();
  if (position_ < text_.size()) fail("unexpected " + excerpt(text_.substr(position_)));
}

std::string_view Scanner::word() {
  peek();
  const std::size_t start = position_;
  while (position_ < text_.size() && is_word_character(text_[position_])) ++position_;
  return text_.substr(start, position_ - start);
}

std::int64_t Scanner::integer() {
  if (!at_digit()) fail("expected a number that is not negative");
  std::int64_t value = 0;
  const auto [end, status] =
      std::from_chars(&text_[position_], std::to_address(text_.end()), value);
  if (status != std::errc()) fail("a number overflows 64 bits");
  position_ = end - text_.data();
  return value;
}

std::string Scanner::quoted() {
  const char quote = peek();
  if (quote != '\'' && quote != '"') fail("expected a string");
  std::string result;
  for (++position_; position_ < text_.size() && text_[position_] != quote; ++position_) {
    if (text_[position_] == '\\' && position_ + 1 < text_.size()) ++position_;
    result += text_[position_];
  }
  expect(quote);
  return result;
}

void Scanner::fail(std::string_view message) const {
  throw Error(ErrorKind::invalid_argument,
              fmt::format("{} at character {}", message, position_ + 1));
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t limit = 80;
  std::string result = "'";
  for (const char c : text.substr(0, limit))
    result += static_cast<unsigned char>(c) < ' ' || c == '\x7f' ? '?' : c;
  return result + (text.size() > limit ? "...'" : "'");
}

} // namespace top
