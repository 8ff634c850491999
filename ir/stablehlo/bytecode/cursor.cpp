#include "stablehlo/bytecode/cursor.h"

#include <bit>
#include <cstring>

namespace top::ir::hlo::bytecode {

llvm::StringRef Cursor::bytes(uint64_t count) {
  if (count > rest_.size()) damaged("{} bytes are needed, and {} are left", count, rest_.size());
  const llvm::StringRef taken = rest_.take_front(count);
  rest_ = rest_.drop_front(count);
  return taken;
}

llvm::StringRef Cursor::terminated() {
  const size_t length = rest_.find('\0');
  if (length == llvm::StringRef::npos) damaged("a string has no end");
  return bytes(length + 1).drop_back();
}

uint64_t Cursor::varint() {
  static_assert(std::endian::native == std::endian::little);
  const uint8_t first = byte();
  const int more = std::countr_zero(first);
  uint64_t high = 0;
  std::memcpy(&high, bytes(more).data(), more);
  return first == 0 ? high : (high << 8 | first) >> (more + 1);
}

int64_t Cursor::signedVarint() {
  const auto [magnitude, negative] = flagged();
  return static_cast<int64_t>(negative ? ~magnitude : magnitude);
}

std::pair<uint64_t, bool> Cursor::flagged() {
  const uint64_t both = varint();
  return {both >> 1, (both & 1) != 0};
}

size_t Cursor::checkedCount(uint64_t count) const {
  if (count > rest_.size()) damaged("{} bytes cannot hold a list of {}", rest_.size(), count);
  return count;
}

void Cursor::fail(ErrorKind kind, std::string_view message) const {
  throw Error(kind, fmt::format("byte {}: {}", rest_.data() - source_->bytes.data(), message),
              {.file = std::string(source_->name)});
}

} // namespace top::ir::hlo::bytecode
