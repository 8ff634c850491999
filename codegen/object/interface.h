// An object as its callers see it: the names, the workspace and the statuses of each function.
#pragma once

#include "cpu/target.h"

#include <top/codegen/compile.h>

namespace top::codegen::object {

/// What a function returns. A negative number is a broken `EntryInfo::assumptions`.
enum Status : uint8_t {
  succeeded,
  arraysOverlap,
  loopMemoryFull,
  firstCheck, ///< The first of the `EntryInfo::host_calls` has failed.
};

struct Function {
  const EntryInfo* info = nullptr;
  std::string symbol, macro; ///< The latter starts the names of its macros.
  /// Of the arguments, and then of the results.
  std::vector<std::string> parameters, parameterMacros;

  // Offsets in the workspace, once it is aligned. The arena is at its start.
  int64_t scratch = 0, loops = 0;
  /// For each donated argument that does not become a result, where its copy is.
  std::map<int64_t, int64_t> copies;
  /// For one that does, where it waits on its way there, if the caller may have passed its array
  /// as the result of another. The code has not started by then, so this is over the arena.
  std::map<int64_t, int64_t> stopovers;
  int64_t workspaceBytes = 0; ///< With the room to align it.
};

struct Interface {
  ObjectOptions options;
  std::vector<Function> functions;
};

/// For entries that have been emitted. Throws if their names or their sizes will not do.
Interface describe(const ModuleImage& image, const cpu::Target& target,
                   const ObjectOptions& options);

} // namespace top::codegen::object
