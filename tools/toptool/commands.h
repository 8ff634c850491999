// The commands of toptool. Each returns its exit status, or throws an `Error`.
#pragma once

#include <span>

namespace top::tool {

inline constexpr int exitFailure = 1;
inline constexpr int exitUsage = 2;

/// Takes the words after `opt` unparsed, since the passes' flags come from MLIR's registry.
int opt(std::span<char* const> words);

} // namespace top::tool
