// Reads the numbers and byte strings of MLIR bytecode, and never past the end of its range.
#pragma once

#include <top/ir/diagnostics.h>

namespace top::ir::hlo::bytecode {

/// A file, of which the bytecode may be only a part. Errors count bytes from its start.
struct Source {
  std::string_view name;
  llvm::StringRef bytes;
};

class Cursor {
public:
  Cursor() = default;
  Cursor(const Source& source, llvm::StringRef range) : source_(&source), rest_(range) {}

  [[nodiscard]] bool atEnd() const { return rest_.empty(); }
  [[nodiscard]] llvm::StringRef rest() const { return rest_; }

  llvm::StringRef bytes(uint64_t count);
  /// The next `count` bytes, to be read apart from the others.
  Cursor part(uint64_t count) { return {*source_, bytes(count)}; }
  uint8_t byte() { return bytes(1).front(); }
  /// Text that ends with a zero byte.
  llvm::StringRef terminated();

  /// A number of one to nine bytes. The trailing zero bits of the first count the others.
  uint64_t varint();
  /// A varint whose lowest bit is the sign.
  int64_t signedVarint();
  /// A varint whose lowest bit is a flag.
  std::pair<uint64_t, bool> flagged();
  /// The length of a list. Each element takes a byte at least, which bounds what it can ask for.
  size_t count() { return checkedCount(varint()); }
  [[nodiscard]] size_t checkedCount(uint64_t count) const;

  /// `table[index]`. `what` names an element, for the error.
  template <class Table>
  auto& element(Table& table, uint64_t index, std::string_view what) const {
    if (index >= table.size()) damaged("there is no {} {}, of {}", what, index, table.size());
    return table[index];
  }

  template <class... Args>
  [[noreturn]] void damaged(fmt::format_string<Args...> format, Args&&... args) const {
    fail(ErrorKind::invalid_program, "the bytecode is truncated or damaged: " +
                                         fmt::format(format, std::forward<Args>(args)...));
  }
  [[noreturn]] void fail(ErrorKind kind, std::string_view message) const;

private:
  const Source* source_ = nullptr;
  llvm::StringRef rest_;
};

} // namespace top::ir::hlo::bytecode
