// A cursor over MLIR text. Each method first skips white space and comments.
#pragma once

#include <top/ir/diagnostics.h>

#include <llvm/ADT/ScopeExit.h>

#include <vector>

namespace top::ir::hlo {

class Scanner {
public:
  Scanner(mlir::MLIRContext* context, llvm::StringRef text, llvm::StringRef fileName);

  [[nodiscard]] mlir::MLIRContext* context() const { return file_.getContext(); }
  [[nodiscard]] llvm::ArrayRef<size_t> lineStarts() const { return lineStarts_; }
  size_t position();
  void seek(size_t position) { position_ = position; }
  mlir::Location location() { return locationAt(position()); }
  [[nodiscard]] mlir::Location locationAt(size_t position) const;

  bool atEnd() { return position() == text_.size(); }
  /// The next character, or 0 at the end.
  char peek();
  /// The next character, even if it is white space.
  [[nodiscard]] char peekAdjacent() const {
    return position_ < text_.size() ? text_[position_] : '\0';
  }
  bool take(llvm::StringRef punctuation);
  void expect(llvm::StringRef punctuation);
  bool takeKeyword(llvm::StringRef keyword);
  void expectKeyword(llvm::StringRef keyword);

  /// An identifier, which may have dots in it. Empty if none is next.
  llvm::StringRef takeWord();
  /// The name after a sigil such as `%`.
  llvm::StringRef name(llvm::StringRef sigil);
  /// A string without its quotes, and with its escapes as they are written.
  llvm::StringRef rawString();
  std::string string();
  /// The text of a decimal or hexadecimal number, with its sign.
  llvm::StringRef number();
  int64_t integer();
  /// Decimal digits alone, as in `0x4xf32`.
  int64_t size();

  /// Moves past the bracket that is next, and all that it encloses.
  void skipBrackets();
  /// The same, and returns that text.
  llvm::StringRef takeBrackets();
  /// Reads items between commas, up to and including `close`.
  void list(llvm::StringRef close, llvm::function_ref<void()> item);

  /// Counts a level of recursion for as long as the result lives.
  [[nodiscard]] auto nest() {
    descend();
    return llvm::scope_exit([this] { --depth_; });
  }

  template <class... Args>
  [[noreturn]] void failAt(size_t position, fmt::format_string<Args...> format, Args&&... args) {
    fail(locationAt(position), ErrorKind::invalid_program, format, std::forward<Args>(args)...);
  }
  [[noreturn]] void expected(std::string_view what);

private:
  void descend();
  llvm::StringRef takeWhile(llvm::function_ref<bool(char)> accept);

  llvm::StringRef text_;
  mlir::StringAttr file_;
  std::vector<size_t> lineStarts_;
  size_t position_ = 0;
  int depth_ = 0;
};

} // namespace top::ir::hlo
