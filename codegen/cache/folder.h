// The cache's files. Any number of threads and processes may use them at once, without locks.
#pragma once

#include "cache/key.h"

#include <llvm/Support/MemoryBuffer.h>

namespace top::codegen::cache {

/// The folder that the environment names. Trouble with it is no error, since the caller can always
/// compile instead.
class Folder {
public:
  /// Opens it, and makes it if need be. Throws only for a malformed `TOP_CACHE_SIZE`.
  Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  /// Why it cannot be used, or nothing.
  [[nodiscard]] const std::string& refusal() const { return refusal_; }
  [[nodiscard]] uint64_t largestEntry() const { return capacity_ / 4; }

  /// Null if there is no such entry that can be trusted. Its bytes may be damaged.
  [[nodiscard]] std::unique_ptr<llvm::MemoryBuffer> read(const Key& key) const;
  /// Writes an entry, which appears whole or not at all, and may evict others.
  [[nodiscard]] std::error_code write(const Key& key, llvm::StringRef bytes) const;

private:
  void evict() const;

  int descriptor_ = -1;
  uint64_t capacity_ = 0;
  std::string refusal_;
};

} // namespace top::codegen::cache
