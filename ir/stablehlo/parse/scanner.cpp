#include "stablehlo/parse/scanner.h"

#include "stablehlo/syntax.h"

namespace top::ir::hlo {
namespace {

bool isWordCharacter(char c) { return llvm::isAlnum(c) || c == '_' || c == '$' || c == '.'; }

} // namespace

Scanner::Scanner(mlir::MLIRContext* context, llvm::StringRef text, llvm::StringRef fileName)
    : text_(text), file_(mlir::StringAttr::get(context, fileName)), lineStarts_{0} {
  text_.consume_front("\xEF\xBB\xBF");
  for (size_t at = text_.find('\n'); at != llvm::StringRef::npos; at = text_.find('\n', at + 1))
    lineStarts_.push_back(at + 1);
}

size_t Scanner::position() {
  while (position_ < text_.size()) {
    if (llvm::isSpace(text_[position_]))
      ++position_;
    else if (text_[position_] == '/' && text_.substr(position_).starts_with("//"))
      position_ = std::min(text_.find('\n', position_), text_.size());
    else
      break;
  }
  return position_;
}

mlir::Location Scanner::locationAt(size_t position) const {
  const auto next = std::ranges::upper_bound(lineStarts_, position);
  return mlir::FileLineColLoc::get(file_, next - lineStarts_.begin(), position - next[-1] + 1);
}

char Scanner::peek() {
  position();
  return peekAdjacent();
}

bool Scanner::take(llvm::StringRef punctuation) {
  if (!text_.substr(position()).starts_with(punctuation)) return false;
  position_ += punctuation.size();
  return true;
}

void Scanner::expect(llvm::StringRef punctuation) {
  if (!take(punctuation)) expected("'" + punctuation.str() + "'");
}

bool Scanner::takeKeyword(llvm::StringRef keyword) {
  const size_t start = position();
  if (take(keyword) && !isWordCharacter(peekAdjacent())) return true;
  position_ = start;
  return false;
}

void Scanner::expectKeyword(llvm::StringRef keyword) {
  if (!takeKeyword(keyword)) expected("'" + keyword.str() + "'");
}

llvm::StringRef Scanner::takeWhile(llvm::function_ref<bool(char)> accept) {
  const llvm::StringRef taken = text_.substr(position_).take_while(accept);
  position_ += taken.size();
  return taken;
}

llvm::StringRef Scanner::takeWord() {
  return llvm::isAlpha(peek()) || peek() == '_' ? takeWhile(isWordCharacter) : "";
}

llvm::StringRef Scanner::name(llvm::StringRef sigil) {
  expect(sigil);
  const llvm::StringRef name = takeWhile([](char c) { return isWordCharacter(c) || c == '-'; });
  if (name.empty()) expected("a name");
  return name;
}

llvm::StringRef Scanner::rawString() {
  if (!take("\"")) expected("a string");
  const size_t start = position_;
  for (size_t at = start; at < text_.size() && text_[at] != '\n'; ++at) {
    if (text_[at] == '\\')
      ++at;
    else if (text_[at] == '"') {
      position_ = at + 1;
      return text_.slice(start, at);
    }
  }
  failAt(start - 1, "this string has no closing quote");
}

std::string Scanner::string() {
  const llvm::StringRef raw = rawString();
  std::string result;
  for (size_t i = 0; i < raw.size(); ++i) {
    if (raw[i] != '\\') {
      result += raw[i];
      continue;
    }
    const char escaped = raw[++i];
    uint8_t byte = 0;
    if (i + 1 < raw.size() && llvm::tryGetHexFromNibbles(escaped, raw[i + 1], byte)) {
      result += static_cast<char>(byte);
      ++i;
    } else if (escaped == 'n')
      result += '\n';
    else
      result += escaped == 't' ? '\t' : escaped;
  }
  return result;
}

llvm::StringRef Scanner::number() {
  const size_t start = position();
  const auto takeOneOf = [&](llvm::StringRef characters) {
    const bool found = characters.contains(peekAdjacent());
    position_ += found ? 1 : 0;
    return found;
  };
  takeOneOf("-");
  const llvm::StringRef digits = takeWhile(llvm::isDigit);
  if (digits.empty()) {
    position_ = start;
    expected("a number");
  }
  if (digits == "0" && takeOneOf("x")) {
    takeWhile(llvm::isHexDigit);
  } else {
    if (takeOneOf(".")) takeWhile(llvm::isDigit);
    if (takeOneOf("eE")) {
      takeOneOf("+-");
      if (takeWhile(llvm::isDigit).empty()) expected("an exponent");
    }
  }
  return text_.slice(start, position_);
}

int64_t Scanner::integer() {
  const size_t start = position();
  const llvm::StringRef text = number();
  int64_t value = 0;
  if (text.getAsInteger(text.contains('x') ? 0 : 10, value))
    failAt(start, "{} is not an integer of 64 bits", text.take_front(40).str());
  return value;
}

int64_t Scanner::size() {
  const size_t start = position();
  if (!llvm::isDigit(peek())) expected("a size");
  int64_t value = 0;
  if (takeWhile(llvm::isDigit).getAsInteger(10, value)) failAt(start, "this size is too large");
  return value;
}

void Scanner::skipBrackets() {
  const size_t start = position();
  size_t open = 0;
  do {
    if (atEnd()) failAt(start, "this bracket is never closed");
    const char next = peekAdjacent();
    if (next == '"') {
      rawString();
      continue;
    }
    if (next == '-' && take("->")) continue;
    if (next == '<' || next == '(' || next == '[' || next == '{')
      ++open;
    else if (open == 0)
      expected("a bracket");
    else if (next == '>' || next == ')' || next == ']' || next == '}')
      --open;
    ++position_;
  } while (open > 0);
}

llvm::StringRef Scanner::takeBrackets() {
  const size_t start = position();
  skipBrackets();
  return text_.slice(start, position_);
}

void Scanner::list(llvm::StringRef close, llvm::function_ref<void()> item) {
  const auto level = nest();
  if (take(close)) return;
  do item();
  while (take(","));
  if (!take(close)) expected("',' or '" + close.str() + "'");
}

void Scanner::descend() {
  if (depth_ == maxDepth) failAt(position(), "nested more than {} levels deep", maxDepth);
  ++depth_;
}

void Scanner::expected(std::string_view what) {
  if (atEnd()) failAt(position_, "expected {}, but the text ends here", what);
  const llvm::StringRef found = text_.substr(position_, 24).take_while([](char c) {
    return llvm::isPrint(c) && !llvm::isSpace(c);
  });
  if (found.empty())
    failAt(position_, "expected {}, found the byte {:#04x}", what,
           static_cast<uint8_t>(peekAdjacent()));
  failAt(position_, "expected {}, found '{}'", what, found.str());
}

} // namespace top::ir::hlo
