/// @file
/// The choice between copying a file and mapping it.
#pragma once

namespace top {

/// How a file of arrays, or a module, is brought into memory.
struct ReadOptions {
  /// Uses a regular file in place instead of copying it, so that processes share it, and it may be
  /// larger than memory. Nobody may then overwrite or shorten it while what was loaded is in use.
  /// Renaming a new file over it, as Top does when it saves, is safe.
  bool map = false;
};

} // namespace top
